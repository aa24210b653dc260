//! One plan's way to the scheduler, and that of its rows back.

use std::fs::File;
use std::io::{BufReader, Seek};
use std::sync::{Arc, PoisonError};
use std::time::Duration;

use arrow::array::{RecordBatch, RecordBatchOptions};
use arrow::ipc::reader::StreamReader;
use arrow::ipc::writer::{FileWriter, StreamWriter};
use ballista_core::client::BallistaClient;
use ballista_core::config::BALLISTA_JOB_NAME;
use ballista_core::serde::protobuf::execute_query_params::Query;
use ballista_core::serde::protobuf::job_status::Status;
use ballista_core::serde::protobuf::operator_metric::Metric;
use ballista_core::serde::protobuf::scheduler_grpc_client::SchedulerGrpcClient;
use ballista_core::serde::protobuf::{
    CancelJobParams, CleanJobDataParams, ExecuteQueryParams, GetJobMetricsParams, KeyValuePair, NamedCount,
    PartitionLocation, RemoveSessionParams,
};
use datafusion::error::Result;
use datafusion::execution::TaskContext;
use datafusion::physical_plan::execute_stream_partitioned;
use futures::TryStreamExt;
use limna_model::{Error, ErrorKind, units};
use limna_query::cluster::{Plan, Stop, WorkLog, pass_on};
use limna_storage::Exchange;
use tokio::runtime::Handle;
use tokio::task::block_in_place;
use tonic::codegen::{Service, http};
use tonic::transport::{Channel, Endpoint};

use crate::client::Link;
use crate::task::{SHUFFLED_BYTES, TASKS_OF};
use crate::{MOST_MESSAGE_BYTES, PROGRAM, failures};

const PATIENCE: Duration = Duration::from_secs(10);
/// A worker may be lost between the end of a job and the reading of its rows, when the scheduler no longer looks after it.
const ATTEMPTS: usize = 3;
const MOST_HANDED_OVER_BYTES: u64 = 8 << 30;

type Scheduler = SchedulerGrpcClient<Channel>;

#[derive(Clone)]
pub(crate) struct Job {
    pub(crate) plan: Plan,
    pub(crate) exchange: Exchange,
    pub(crate) handovers: Vec<Handover>,
}

/// Rows that only this process has, and the name of a file for each of their partitions.
#[derive(Clone)]
pub(crate) struct Handover {
    pub(crate) plan: Plan,
    pub(crate) names: Vec<String>,
}

/// Starts the work when it is dropped.
struct Afterwards<Work: Future<Output = ()> + Send + 'static>(Option<Work>);

impl<Work: Future<Output = ()> + Send + 'static> Drop for Afterwards<Work> {
    fn drop(&mut self) {
        Handle::try_current().ok().zip(self.0.take()).map(|(runtime, work)| runtime.spawn(work));
    }
}

impl Link {
    fn missing(&self, what: &str, remedy: &str) -> Error {
        let message = format!(
            "The cluster at {} {what}, and this work is too large to stay here. {remedy}, or take `cluster` out of hosting.conf.",
            self.scheduler
        );
        Error::new(ErrorKind::Storage, message)
    }

    fn unreachable(&self, cause: &dyn std::error::Error) -> Error {
        let root = std::iter::successors(Some(cause), |own| own.source()).last().unwrap_or(cause);
        self.missing(&format!("does not answer ({root})"), "Start it with `limna cluster scheduler`")
    }

    async fn connect(&self) -> limna_model::Result<Scheduler> {
        let unreachable = |cause| self.unreachable(&cause as &tonic::transport::Error);
        let endpoint = Endpoint::from_shared(format!("http://{}", self.scheduler)).map_err(unreachable)?;
        let endpoint = endpoint.connect_timeout(PATIENCE).http2_keep_alive_interval(PATIENCE).tcp_nodelay(true);
        let mut channel = endpoint.connect().await.map_err(unreachable)?;
        std::future::poll_fn(|context| channel.poll_ready(context)).await.map_err(unreachable)?;
        let mut question = http::Request::new(tonic::body::Body::empty());
        *question.uri_mut() = http::Uri::from_static("/readyz");
        // The scheduler would keep the job waiting for one.
        if !channel.call(question).await.map_err(unreachable)?.status().is_success() {
            return Err(self.missing("has no worker", "Start one with `limna cluster worker`"));
        }
        let most = MOST_MESSAGE_BYTES as usize;
        Ok(Scheduler::new(channel).max_encoding_message_size(most).max_decoding_message_size(most))
    }
}

impl Job {
    pub(crate) fn tidy_when_dropped(&self) -> impl Sized + use<> {
        Afterwards(Some(self.exchange.clone().clear()))
    }

    /// All its rows are on this disk before the first is given, so that no loss of a worker can cut them short.
    pub(crate) async fn run(
        &self,
        link: &Link,
        context: &Arc<TaskContext>,
    ) -> Result<impl Iterator<Item = Result<RecordBatch>> + Send + use<>> {
        let scheduler = link.connect().await.map_err(pass_on)?;
        self.hand_over(link, context).await?;
        let mut attempts = 1..ATTEMPTS;
        let mut rows = loop {
            match self.attempt(link, scheduler.clone(), context).await? {
                Ok(rows) => break rows,
                Err(cause) if attempts.next().is_some() => {
                    tracing::warn!("A job is run again, since its rows are lost: {cause}")
                }
                Err(cause) => return Err(pass_on(failures::unpacked(&cause))),
            }
        };
        rows.rewind()?;
        Ok(StreamReader::try_new(BufReader::new(rows), None)?.map(|batch| Ok(batch?)))
    }

    async fn hand_over(&self, link: &Link, context: &Arc<TaskContext>) -> Result<()> {
        let (stop, mut sent_bytes) = (Stop::default(), 0);
        for Handover { plan, names } in &self.handovers {
            let partitions = execute_stream_partitioned(stop.fit(Arc::clone(plan))?, Arc::clone(context))?;
            let writing = partitions.into_iter().zip(names).map(async |(mut rows, name)| {
                let mut file = FileWriter::try_new(tempfile::NamedTempFile::new_in(&link.scratch)?, &plan.schema())?;
                let room = (MOST_HANDED_OVER_BYTES - sent_bytes) / names.len() as u64;
                while let Some(batch) = rows.try_next().await? {
                    block_in_place(|| file.write(&batch))?;
                    if file.get_mut().stream_position()? > room {
                        let message = format!(
                            "The query would hand the cluster more than {} from outside the lake's tables. Store those rows in a table first.",
                            units::bytes(MOST_HANDED_OVER_BYTES)
                        );
                        return Err(pass_on(Error::new(ErrorKind::TooLarge, message)));
                    }
                }
                let mut file = file.into_inner()?;
                self.exchange.put(name, file.path()).await.map_err(pass_on)?;
                Ok(file.stream_position()?)
            });
            let sizes = futures::future::try_join_all(Vec::from_iter(writing)).await?;
            sent_bytes = MOST_HANDED_OVER_BYTES.min(sent_bytes + sizes.iter().sum::<u64>());
        }
        Ok(())
    }

    fn request(&self, link: &Link, context: &TaskContext, session: &str) -> Result<tonic::Request<ExecuteQueryParams>> {
        let entries = link.configured(context.session_config()).options().entries();
        let settings = entries.into_iter().map(|own| (own.key, own.value));
        let settings = settings.chain([(BALLISTA_JOB_NAME.to_owned(), Some(PROGRAM.to_owned()))]);
        let mut request = tonic::Request::new(ExecuteQueryParams {
            query: Some(Query::PhysicalPlan(link.codec.encode(&self.plan)?)),
            settings: settings.map(|(key, value)| KeyValuePair { key, value }).collect(),
            session_id: session.to_owned(),
            operation_id: Exchange::new_name(),
        });
        ballista_core::version::insert_version_header(request.metadata_mut());
        Ok(request)
    }

    /// The inner error is that of fetching the rows of a job that has succeeded.
    async fn attempt(
        &self,
        link: &Link,
        mut scheduler: Scheduler,
        context: &TaskContext,
    ) -> Result<Result<File, String>> {
        let session = Exchange::new_name();
        let refused = |cause: tonic::Status| pass_on(failures::unpacked(cause.message()));
        let mut news =
            scheduler.execute_query_push(self.request(link, context, &session)?).await.map_err(refused)?.into_inner();
        let (mut ending, mut is_over) = (None, None);
        loop {
            let told = news.message().await.map_err(|cause| pass_on(link.unreachable(&cause)))?;
            let told = told.and_then(|own| own.status);
            let told = told.ok_or_else(|| pass_on(link.missing("has stopped", "Start it again")))?;
            let job_id = told.job_id;
            if ending.is_none() {
                let (sender, receiver) = tokio::sync::oneshot::channel::<()>();
                let ends = end(scheduler.clone(), job_id.clone(), session.clone(), receiver);
                (ending, is_over) = (Some(Afterwards(Some(ends))), Some(sender));
            }
            match told.status {
                Some(Status::Failed(job)) => return Err(pass_on(failures::unpacked(&job.error))),
                Some(Status::Successful(job)) => {
                    is_over.map(|sender| sender.send(()));
                    record(link, context, &mut scheduler, job_id, &job.partition_location).await;
                    return self.fetch(link, job.partition_location).await;
                }
                _ => {}
            }
        }
    }

    async fn fetch(&self, link: &Link, mut parts: Vec<PartitionLocation>) -> Result<Result<File, String>> {
        let schema = self.plan.schema();
        let mut file = StreamWriter::try_new(tempfile::tempfile_in(&link.scratch)?, &schema)?;
        parts.retain(|part| part.partition_stats.as_ref().is_none_or(|own| own.num_rows != 0));
        parts.sort_by_key(|part| (part.partition_id.as_ref().map(|own| own.partition_id), part.map_partition_id));
        for part in parts {
            let (layout, most) = (part.layout(), MOST_MESSAGE_BYTES as usize);
            let (Some(worker), Some(partition)) = (part.executor_meta, part.partition_id) else {
                return Ok(Err("the scheduler did not say where they are".to_owned()));
            };
            let opening = async {
                let mut client =
                    BallistaClient::try_new(&worker.host, worker.port as u16, most, false, None, 1, 0, 0, 0).await?;
                client.fetch_partition(&worker.id, &partition.into(), part.file_id, layout, false).await
            };
            let mut rows = match opening.await {
                Ok(rows) => rows,
                Err(cause) => return Ok(Err(cause.to_string())),
            };
            loop {
                let batch = match rows.try_next().await {
                    Ok(Some(batch)) => batch,
                    Ok(None) => break,
                    Err(cause) => return Ok(Err(cause.to_string())),
                };
                // The names and metadata of its fields may not have come through.
                let options =
                    RecordBatchOptions::new().with_row_count(Some(batch.num_rows())).with_match_field_names(false);
                let batch = RecordBatch::try_new_with_options(Arc::clone(&schema), batch.columns().to_vec(), &options)?;
                block_in_place(|| file.write(&batch))?;
            }
        }
        Ok(Ok(file.into_inner()?))
    }
}

/// Stops a job that nobody waits for any more, and frees what it has left on the workers.
async fn end(
    mut scheduler: Scheduler,
    job_id: String,
    session_id: String,
    has_succeeded: tokio::sync::oneshot::Receiver<()>,
) {
    if has_succeeded.await.is_err() {
        scheduler.cancel_job(CancelJobParams { job_id: job_id.clone() }).await.ok();
    }
    scheduler.clean_job_data(CleanJobDataParams { job_id, remove_stage_ids: Vec::new() }).await.ok();
    scheduler.remove_session(RemoveSessionParams { session_id }).await.ok();
}

async fn record(
    link: &Link,
    context: &TaskContext,
    scheduler: &mut Scheduler,
    job_id: String,
    results: &[PartitionLocation],
) {
    let counts: Vec<NamedCount> = match scheduler.get_job_metrics(GetJobMetricsParams { job_id }).await {
        Ok(answer) => {
            let metrics =
                answer.into_inner().stages.into_iter().flat_map(|own| own.operators).flat_map(|own| own.metrics);
            metrics.filter_map(|own| if let Metric::Count(count) = own.metric? { Some(count) } else { None }).collect()
        }
        // Ballista cannot add up those of a union with a constant row. Then only the last step is counted.
        Err(_) => {
            let workers = results.iter().filter_map(|own| own.executor_meta.as_ref());
            workers.map(|own| NamedCount { name: format!("{TASKS_OF}{}:{}", own.host, own.port), value: 1 }).collect()
        }
    };
    let of_session = context.session_config().get_extension::<WorkLog>();
    for log in of_session.as_deref().into_iter().chain([&link.work]) {
        let mut work = log.lock().unwrap_or_else(PoisonError::into_inner);
        work.jobs += 1;
        for count in &counts {
            match count.name.strip_prefix(TASKS_OF) {
                Some(worker) => *work.tasks.entry(worker.to_owned()).or_default() += count.value,
                None if count.name == SHUFFLED_BYTES => work.shuffled_bytes += count.value,
                None => {}
            }
        }
    }
}
