//! A lake's side of a cluster.

use std::path::PathBuf;
use std::sync::{Arc, PoisonError};

use arrow::array::AsArray;
use arrow::datatypes::SchemaRef;
use async_trait::async_trait;
use datafusion::error::Result;
use datafusion::execution::TaskContext;
use datafusion::prelude::SessionConfig;
use limna_model::{Context, settings};
use limna_query::cluster::{Cluster, Plan, Work, WorkLog, pass_on};
use limna_storage::{DataFolder, Layout, Parcel, SharedData, StagedFile};

use crate::codec::Codec;
use crate::processes::host_and_port;
use crate::step::{Role, StepExec, Writing};

#[derive(Debug)]
pub struct Client(Arc<Link>);

#[derive(Debug)]
pub(crate) struct Link {
    pub(crate) scheduler: String,
    pub(crate) threshold: u64,
    partitions: usize,
    pub(crate) shared: SharedData,
    pub(crate) scratch: PathBuf,
    pub(crate) codec: Arc<Codec>,
    pub(crate) work: WorkLog,
}

impl Client {
    /// It connects for each job, so a lake opens, and does its small work, while the cluster is down.
    pub async fn new(settings: &settings::Cluster, data: &DataFolder) -> limna_model::Result<Self> {
        host_and_port(&settings.scheduler).map_err(|error| error.within("cluster.scheduler"))?;
        let shared = data.shared()?;
        shared.exchange("").clear().await;
        Ok(Self(Arc::new(Link {
            scheduler: settings.scheduler.clone(),
            threshold: settings.threshold.0,
            partitions: settings.partitions as usize,
            shared,
            scratch: data.scratch(),
            codec: Codec::new().or_bug()?,
            work: WorkLog::default(),
        })))
    }
}

impl Link {
    pub(crate) fn configured(&self, config: &SessionConfig) -> SessionConfig {
        let mut config = config.clone().with_target_partitions(self.partitions).with_round_robin_repartition(false);
        let optimizer = &mut config.options_mut().optimizer;
        optimizer.repartition_file_min_size = optimizer.repartition_file_min_size.min(self.threshold as usize);
        // Each of these passes values from one part of a plan to another through memory.
        optimizer.enable_physical_uncorrelated_scalar_subquery = false;
        config.set_bool("datafusion.optimizer.enable_dynamic_filter_pushdown", false)
    }
}

#[async_trait]
impl Cluster for Client {
    fn wants(&self, plan: &Plan, config: &SessionConfig) -> Option<SessionConfig> {
        self.0.is_heavy(plan).then(|| self.0.configured(config))
    }

    fn place(&self, plan: &Plan) -> Result<Option<Plan>> {
        self.0.place(plan, true).map(|placed| Some(placed).filter(|own| !Arc::ptr_eq(own, plan)))
    }

    async fn write(
        &self,
        plan: &Plan,
        schemas: Vec<SchemaRef>,
        layout: Layout,
        context: Arc<TaskContext>,
    ) -> Result<Option<Vec<StagedFile>>> {
        let Some(mut job) = self.0.job(plan) else { return Ok(None) };
        let (schema, _tidy) = (Arc::clone(&layout.schema), job.tidy_when_dropped());
        job.plan =
            StepExec::over(job.plan, Role::Write(Writing { job: job.exchange.job().to_owned(), schemas, layout }));
        let mut files = Vec::new();
        for batch in job.run(&self.0, &context).await? {
            for text in batch?.column(0).as_string::<i32>().iter().flatten() {
                let parcel: Parcel = serde_json::from_str(text).or_bug().map_err(pass_on)?;
                files.push(parcel.receive(&job.exchange, &schema, &self.0.scratch).await.map_err(pass_on)?);
            }
        }
        Ok(Some(files))
    }

    fn work(&self) -> Work {
        self.0.work.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }
}
