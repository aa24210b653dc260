//! What a worker adds to each task: indexes for its joins, a way to stop them, figures, and errors in our words.

use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use ballista_core::JobId;
use ballista_core::config::BALLISTA_JOB_NAME;
use ballista_core::extension::SessionConfigExt;
use ballista_core::serde::protobuf::ShuffleWritePartition;
use ballista_executor::execution_engine::{DefaultExecutionEngine, ExecutionEngine, QueryStageExecutor};
use datafusion::error::Result;
use datafusion::execution::TaskContext;
use datafusion::physical_plan::metrics::{Count, ExecutionPlanMetricsSet, MetricBuilder, MetricsSet};
use datafusion::prelude::SessionConfig;
use limna_model::Error;
use limna_query::cluster::{Plan, Stop, indexed, pass_on};

use crate::{PROGRAM, failures};

/// Before a worker's address, it names the count of that worker's tasks.
pub(crate) const TASKS_OF: &str = "limna tasks of ";
pub(crate) const SHUFFLED_BYTES: &str = "limna shuffled bytes";

pub(crate) struct Tasks {
    pub(crate) address: String,
}

impl ExecutionEngine for Tasks {
    fn create_query_stage_exec(
        &self,
        job: JobId,
        stage: usize,
        task: usize,
        partitions: Vec<usize>,
        plan: Plan,
        folder: &str,
        config: &SessionConfig,
    ) -> Result<Arc<dyn QueryStageExecutor>> {
        let (stop, figures, name) =
            (Stop::default(), ExecutionPlanMetricsSet::new(), format!("task {task} of step {stage} of job {job}"));
        let plan = stop.fit(indexed(plan)?)?;
        MetricBuilder::new(&figures).global_counter(format!("{TASKS_OF}{}", self.address)).add(1);
        Ok(Arc::new(Task {
            inner: DefaultExecutionEngine::new()
                .create_query_stage_exec(job, stage, task, partitions, plan, folder, config)?,
            name,
            sender: config.ballista_config().settings().get(BALLISTA_JOB_NAME).cloned().unwrap_or_default(),
            shuffled_bytes: MetricBuilder::new(&figures).global_counter(SHUFFLED_BYTES),
            figures,
            _stop: stop,
        }))
    }
}

struct Task {
    inner: Arc<dyn QueryStageExecutor>,
    name: String,
    /// The program that planned it.
    sender: String,
    shuffled_bytes: Count,
    figures: ExecutionPlanMetricsSet,
    _stop: Stop,
}

impl fmt::Debug for Task {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}

impl fmt::Display for Task {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}

#[async_trait]
impl QueryStageExecutor for Task {
    async fn execute_query_stage(&self, task: usize, context: Arc<TaskContext>) -> Result<Vec<ShuffleWritePartition>> {
        if self.sender != PROGRAM {
            let message = format!(
                "A worker is {PROGRAM}, and the lake's process is {}. Run one version everywhere.",
                self.sender
            );
            return Err(failures::packed(pass_on(Error::invalid(message))));
        }
        tracing::info!("Starting {self}");
        let written = self.inner.execute_query_stage(task, context).await.map_err(failures::packed)?;
        self.shuffled_bytes.add(written.iter().map(|own| own.num_bytes as usize).sum());
        Ok(written)
    }

    fn collect_plan_metrics(&self) -> Vec<MetricsSet> {
        let mut sets = self.inner.collect_plan_metrics();
        if let Some(first) = sets.first_mut() {
            self.figures.clone_inner().iter().for_each(|own| first.push(Arc::clone(own)));
        }
        sets
    }
}
