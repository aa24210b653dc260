//! Lets a join be stopped. A task is only cancelled where it waits, and a join can multiply one batch for hours without.

use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use arrow::array::RecordBatch;
use arrow::datatypes::DataType;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::error::Result;
use datafusion::execution::TaskContext;
use datafusion::logical_expr::{ColumnarValue, Operator, Volatility, create_udf};
use datafusion::physical_expr::ScalarFunctionExpr;
use datafusion::physical_plan::coop::CooperativeExec;
use datafusion::physical_plan::expressions::BinaryExpr;
use datafusion::physical_plan::joins::utils::JoinFilter;
use datafusion::physical_plan::joins::{CrossJoinExec, HashJoinExec, NestedLoopJoinExec, NestedLoopJoinExecBuilder};
use datafusion::physical_plan::stream::RecordBatchReceiverStream;
use datafusion::physical_plan::{ExecutionPlan, execute_stream};
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use limna_model::Error;
use tokio::runtime::{Handle, RuntimeFlavor};

use crate::errors::pass_on;

const MAKE_WAY_EVERY: Duration = Duration::from_millis(100);

/// Once it has a cause, the joins of its plan fail with that. Dropping it gives one.
#[derive(Default)]
pub struct Stop(Arc<OnceLock<Error>>);

impl Drop for Stop {
    fn drop(&mut self) {
        self.0.get_or_init(|| Error::invalid("The query was stopped."));
    }
}

/// The runtime hands this thread's other tasks to a new one.
fn make_way() {
    if Handle::try_current().is_ok_and(|own| own.runtime_flavor() == RuntimeFlavor::MultiThread) {
        tokio::task::block_in_place(|| std::thread::sleep(Duration::from_micros(500)));
    }
}

impl Stop {
    pub(crate) fn cause(&self) -> Arc<OnceLock<Error>> {
        Arc::clone(&self.0)
    }

    /// A condition that no pair passes would else keep the join from ever giving a batch.
    fn watched(&self, filter: &JoinFilter) -> Result<Option<JoinFilter>> {
        let (cause, made_way_at) = (self.cause(), Mutex::new(Instant::now()));
        let goes_on = move |_: &[ColumnarValue]| {
            let mut last = made_way_at.lock().unwrap_or_else(PoisonError::into_inner);
            if last.elapsed() > MAKE_WAY_EVERY {
                *last = Instant::now();
                drop(last);
                make_way();
            }
            cause.get().map_or_else(|| Ok(ColumnarValue::Scalar(true.into())), |error| Err(pass_on(error.clone())))
        };
        let function = create_udf("goes_on", Vec::new(), DataType::Boolean, Volatility::Volatile, Arc::new(goes_on));
        let call = ScalarFunctionExpr::try_new(function.into(), Vec::new(), filter.schema(), Arc::default())?;
        let both = BinaryExpr::new(Arc::new(call), Operator::And, Arc::clone(filter.expression()));
        Ok(Some(JoinFilter::new(Arc::new(both), filter.column_indices().to_vec(), Arc::clone(filter.schema()))))
    }

    pub fn fit(&self, plan: Arc<dyn ExecutionPlan>) -> Result<Arc<dyn ExecutionPlan>> {
        let fitted = plan.transform_up(|plan| {
            let (nested, hashed) = (plan.downcast_ref::<NestedLoopJoinExec>(), plan.downcast_ref::<HashJoinExec>());
            let join: Arc<dyn ExecutionPlan> = match (nested, hashed) {
                (Some(join), _) if let Some(filter) = join.filter() => {
                    Arc::new(NestedLoopJoinExecBuilder::from(join).with_filter(self.watched(filter)?).build()?)
                }
                (_, Some(join)) if let Some(filter) = join.filter() => {
                    join.builder().with_filter(self.watched(filter)?).build_exec()?
                }
                (None, None) if !plan.is::<CrossJoinExec>() => return Ok(Transformed::no(plan)),
                _ => plan,
            };
            Ok(Transformed::yes(Arc::new(CooperativeExec::new(join)) as _))
        });
        fitted.map(|own| own.data)
    }

    /// Runs a fitted plan in a task of its own, so that the caller can leave while a join is at work.
    pub(crate) fn run(
        self,
        plan: Arc<dyn ExecutionPlan>,
        context: Arc<TaskContext>,
    ) -> BoxStream<'static, Result<RecordBatch>> {
        let mut running = RecordBatchReceiverStream::builder(plan.schema(), 1);
        let sender = running.tx();
        running.spawn(async move {
            let mut batches = execute_stream(Arc::clone(&plan), context)?;
            while let Some(batch) = batches.try_next().await?
                && sender.send(Ok(batch)).await.is_ok()
            {}
            Ok(())
        });
        let until_dropped = move |_: &Result<RecordBatch>| {
            let _held = &self;
        };
        running.build().inspect(until_dropped).boxed()
    }
}
