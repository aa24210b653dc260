//! DataFusion's asynchronous methods, written without `#[async_trait]`.
//!
//! That attribute gives each method bounds on its lifetimes. Under those, rustc proves anew that DataFusion's
//! expressions and plans are `Send`, which takes it five seconds for each method. So the future is boxed in a function
//! that has no bounds.

use std::sync::Arc;

use datafusion::physical_plan::ExecutionPlan;

pub(crate) type Scanned = datafusion::error::Result<Arc<dyn ExecutionPlan>>;

/// `TableProvider::scan`, as a call of the table's own `plan_scan`.
macro_rules! scan_of {
    ($table:ty) => {
        fn scan<'table, 'state, 'projection, 'filters, 'future>(
            &'table self,
            state: &'state dyn datafusion::catalog::Session,
            projection: Option<&'projection Vec<usize>>,
            filters: &'filters [datafusion::prelude::Expr],
            limit: Option<usize>,
        ) -> futures::future::BoxFuture<'future, $crate::boxing::Scanned>
        where
            'table: 'future,
            'state: 'future,
            'projection: 'future,
            'filters: 'future,
        {
            fn boxed<'a>(
                table: &'a $table,
                state: &'a dyn datafusion::catalog::Session,
                projection: Option<&'a Vec<usize>>,
                filters: &'a [datafusion::prelude::Expr],
                limit: Option<usize>,
            ) -> futures::future::BoxFuture<'a, $crate::boxing::Scanned> {
                Box::pin(table.plan_scan(state, projection, filters, limit))
            }
            boxed(self, state, projection, filters, limit)
        }
    };
}
pub(crate) use scan_of;
