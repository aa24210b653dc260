//! The scheduler and the worker.

use std::net::{SocketAddr, TcpListener};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use ballista_core::error::BallistaError;
use ballista_core::extension::SessionConfigExt;
use ballista_executor::executor_process::{ExecutorProcessConfig, start_executor_process};
use ballista_scheduler::cluster::BallistaCluster;
use ballista_scheduler::config::{SchedulerConfig, TaskDistributionPolicy};
use ballista_scheduler::scheduler_process::{create_scheduler, start_grpc_service_with_listener};
use datafusion::execution::SessionStateBuilder;
use datafusion::execution::object_store::{ObjectStoreRegistry, ObjectStoreUrl};
use datafusion::execution::runtime_env::RuntimeEnvBuilder;
use datafusion::prelude::SessionConfig;
use datafusion_proto::protobuf::{LogicalPlanNode, PhysicalPlanNode};
use limna_model::{Context, Error, Result};
use limna_query::cluster::{STACK_BYTES, STORE_URL};
use limna_storage::SharedData;

use crate::MOST_MESSAGE_BYTES;
use crate::codec::Codec;
use crate::step::Workplace;
use crate::task::Tasks;

const HEARTBEAT_SECONDS: u64 = 2;
/// A worker that has been silent for so long is lost, and its tasks go to others.
const SILENCE_SECONDS: u64 = 10;

pub(crate) fn host_and_port(address: &str) -> Result<(&str, u16)> {
    let parts = address.rsplit_once(':').and_then(|(host, port)| Some((host, port.parse().ok()?)));
    let parts = parts.filter(|(host, _)| !host.is_empty() && !host.contains('/'));
    parts.ok_or_else(|| {
        Error::invalid(format!("\"{address}\" is not an address. Write HOST:PORT, such as 127.0.0.1:50050."))
    })
}

fn listen(address: impl std::net::ToSocketAddrs + std::fmt::Display) -> Result<(TcpListener, SocketAddr)> {
    let listener = TcpListener::bind(&address).could_not(format_args!("listen on {address}"))?;
    let own = listener.local_addr().could_not("listen")?;
    Ok((listener, own))
}

fn host_of(address: SocketAddr) -> String {
    address.to_string().rsplit_once(':').map_or_else(String::new, |(host, _)| host.to_owned())
}

/// The host by which the other processes are told to reach this one.
fn advertised(address: SocketAddr, given: Option<String>) -> Result<String> {
    if !address.ip().is_loopback() {
        tracing::warn!(
            "Whoever reaches {address} can read and change the lake. Keep it on a network of the cluster's own."
        );
    }
    given.or_else(|| (!address.ip().is_unspecified()).then(|| host_of(address))).ok_or_else(|| {
        Error::invalid(format!(
            "Other machines cannot reach this one as {}. Give its name with --advertise.",
            address.ip()
        ))
    })
}

/// On threads with room for deep plans.
async fn on_own_threads(work: impl Future<Output = Result<()>> + Send + 'static) -> Result<()> {
    let runtime = tokio::runtime::Builder::new_multi_thread().thread_stack_size(STACK_BYTES).enable_all().build();
    let runtime = std::mem::ManuallyDrop::new(runtime.could_not("start the cluster's threads")?);
    runtime.spawn(work).await.or_bug()?
}

/// Calls `is_ready` with its address, and never ends but by an error.
pub async fn run_scheduler(
    address: &str,
    advertise: Option<String>,
    is_ready: impl FnOnce(SocketAddr) + Send + 'static,
) -> Result<()> {
    let ((listener, address), codec) = (listen(address)?, Codec::new().or_bug()?);
    let config = SchedulerConfig {
        external_host: advertised(address, advertise)?,
        bind_port: address.port(),
        task_distribution: TaskDistributionPolicy::RoundRobin,
        executor_timeout_seconds: SILENCE_SECONDS,
        expire_dead_executor_interval_seconds: HEARTBEAT_SECONDS,
        no_executors_grace_period_seconds: 3 * SILENCE_SECONDS,
        finished_job_state_clean_up_interval_seconds: 300,
        grpc_server_max_decoding_message_size: MOST_MESSAGE_BYTES,
        grpc_server_max_encoding_message_size: MOST_MESSAGE_BYTES,
        grpc_client_max_message_size: MOST_MESSAGE_BYTES,
        override_physical_codec: Some(codec.clone()),
        ..SchedulerConfig::default()
    };
    let session = move |config| {
        Ok(SessionStateBuilder::new_from_existing(codec.functions.session().clone()).with_config(config).build())
    };
    let state = BallistaCluster::new_memory(
        config.scheduler_endpoint(),
        Arc::new(session),
        Arc::new(SessionConfig::new_with_ballista),
    );
    on_own_threads(async move {
        let scheduler = create_scheduler::<LogicalPlanNode, PhysicalPlanNode>(state, Arc::new(config)).await;
        let listener = listener.set_nonblocking(true).and_then(|()| tokio::net::TcpListener::from_std(listener));
        let (scheduler, listener) = (scheduler.could_not("start the scheduler")?, listener.could_not("listen")?);
        is_ready(address);
        start_grpc_service_with_listener(listener, scheduler).await.could_not("go on scheduling")
    })
    .await
}

pub struct WorkerOptions {
    pub scheduler: String,
    /// The port after this one is taken too. With 0, any two free ones are.
    pub listen: String,
    /// The host by which others reach it.
    pub advertise: Option<String>,
    pub cores: Option<usize>,
    pub memory_bytes: Option<u64>,
    pub scratch: Option<PathBuf>,
}

/// Unlike DataFusion's own, it has no store for the whole of the worker's disk.
#[derive(Debug)]
struct OnlyTheLake(SharedData);

impl ObjectStoreRegistry for OnlyTheLake {
    fn register_store(
        &self,
        _: &url::Url,
        _: Arc<dyn object_store::ObjectStore>,
    ) -> Option<Arc<dyn object_store::ObjectStore>> {
        None
    }

    fn get_store(&self, url: &url::Url) -> datafusion::error::Result<Arc<dyn object_store::ObjectStore>> {
        match url.as_str() == ObjectStoreUrl::parse(STORE_URL)?.as_str() {
            true => Ok(self.0.object_store()),
            false => datafusion::common::exec_err!("A worker reads only its lake, and not {url}"),
        }
    }
}

/// Calls `is_ready` with its address once the scheduler knows it, and ends at Ctrl-C or a request to terminate.
pub async fn run_worker(
    options: WorkerOptions,
    shared: SharedData,
    is_ready: impl FnOnce(&str) + Send + 'static,
) -> Result<()> {
    let (scheduler_host, scheduler_port) = host_and_port(&options.scheduler)?;
    let is_any_port = host_and_port(&options.listen)?.1 == 0;
    // Ballista binds them itself, and cannot be asked which it was given.
    let (for_rows, rows) = listen(options.listen.as_str())?;
    let (for_tasks, tasks) =
        listen(SocketAddr::new(rows.ip(), if is_any_port { 0 } else { rows.port().wrapping_add(1) }))?;
    let host = advertised(rows, options.advertise)?;
    let parent = options.scratch.unwrap_or_else(std::env::temp_dir);
    let scratch = tempfile::Builder::new().prefix("limna-worker-").tempdir_in(&parent);
    let scratch = scratch.could_not(format_args!("make a folder in {}", parent.display()))?;
    let (address, codec) = (format!("{host}:{}", rows.port()), Codec::new().or_bug()?);
    let environment = RuntimeEnvBuilder::new()
        .with_temp_file_path(scratch.path())
        .with_object_store_registry(Arc::new(OnlyTheLake(shared.clone())))
        .build_arc()
        .could_not("prepare the worker")?;
    let place = Arc::new(Workplace { shared, scratch: scratch.path().to_owned() });
    let config = ExecutorProcessConfig {
        bind_host: host_of(rows),
        external_host: Some(host),
        port: rows.port(),
        grpc_port: tasks.port(),
        scheduler_host: scheduler_host.to_owned(),
        scheduler_port,
        vcores: options.cores.unwrap_or(0),
        memory_pool_size: options.memory_bytes,
        work_dir: Some(scratch.path().to_string_lossy().into_owned()),
        executor_heartbeat_interval_seconds: HEARTBEAT_SECONDS,
        grpc_max_decoding_message_size: MOST_MESSAGE_BYTES,
        grpc_max_encoding_message_size: MOST_MESSAGE_BYTES,
        override_execution_engine: Some(Arc::new(Tasks { address: address.clone() })),
        override_function_registry: Some(Arc::new(codec.functions.session().into())),
        override_runtime_producer: Some(Arc::new(move |_| Ok(Arc::clone(&environment)))),
        override_config_producer: Some(Arc::new(move || {
            SessionConfig::new_with_ballista().with_extension(Arc::clone(&place))
        })),
        override_physical_codec: Some(codec),
        ..ExecutorProcessConfig::default()
    };
    drop((for_rows, for_tasks));
    let (health, scheduler) = (config.health.clone(), options.scheduler);
    on_own_threads(async move {
        tokio::spawn(async move {
            while !health.is_ready() {
                tokio::time::sleep(Duration::from_millis(20)).await;
            }
            is_ready(&address);
        });
        start_executor_process(Arc::new(config)).await.map_err(|cause| match cause {
            BallistaError::GrpcConnectionError(_) => Error::invalid(format!(
                "No scheduler answers at {scheduler}. Start one with `limna cluster scheduler`, or name it with --scheduler."
            )),
            cause => Error::invalid(format!("The worker has stopped: {cause}")),
        })
    })
    .await
}
