//! Spark SQL, which is what actions speak.
//!
//! DataFusion matches names exactly. So within a plan every name is in lower case, and a [`Frame`] keeps the spellings.

mod calls;
mod frame;
mod functions;
mod json;
mod origins;
mod own_dialect;
mod parse;
mod row_expression;
mod semantics;
mod syntax;
mod using;

use std::sync::{Arc, Mutex, PoisonError};

use arrow::array::RecordBatch;
use arrow::compute::concat_batches;
use arrow::datatypes::SchemaRef;
use datafusion::error::DataFusionError;
use datafusion::execution::{FunctionRegistry, SessionState, SessionStateBuilder};
use datafusion::sql::parser::Statement;
use datafusion::sql::sqlparser::ast;
use futures::{StreamExt, TryStreamExt};
use limna_model::{Context, Error, Result};
use limna_storage::{Layout, StagedFile, conform};

pub use self::frame::Frame;
pub use self::origins::{Origin, Origins};
use self::parse::Text;
pub use self::row_expression::RowExpression;
use crate::cluster::{self, Attached, Work, WorkLog};
use crate::engine::{self, check_length};
use crate::errors::explain;
use crate::{Batches, Catalog, Relation, Source};

/// A view also answers to its name with this after it.
pub const VIEW_SUFFIX: &str = "_sdltemp";
/// The name of the frame in [`Spark::on`].
pub const ROWS: &str = "`the rows`";

/// A column's name as Spark SQL writes it.
pub fn quote_name(name: &str) -> String {
    format!("`{}`", name.replace('`', "``"))
}

/// A text as Spark SQL writes it.
pub fn quote_text(text: &str) -> String {
    format!("'{}'", text.replace('\\', "\\\\").replace('\'', "\\'"))
}

/// A person's expression, safe to put into a longer statement once [`Spark::check`] has passed it.
pub fn enclose(expression: &str) -> String {
    format!("({expression}\n)")
}

pub(crate) fn session(base: &SessionState) -> Result<SessionState, DataFusionError> {
    let own: [Arc<dyn datafusion::logical_expr::planner::ExprPlanner>; 2] =
        [Arc::new(semantics::SparkRules), Arc::new(datafusion_spark::planner::SparkFunctionPlanner)];
    let planners = own.into_iter().chain(base.expr_planners().iter().cloned()).collect();
    let mut state = SessionStateBuilder::new_from_existing(base.clone()).with_expr_planners(planners).build();
    let options = state.config_mut().options_mut();
    options.sql_parser.default_null_ordering = "nulls_min".to_owned();
    options.catalog.information_schema = false;
    for function in datafusion_spark::all_default_scalar_functions().into_iter().chain(functions::all()) {
        state.register_udf(function)?;
    }
    // Their `avg` takes only doubles.
    for function in datafusion_spark::all_default_aggregate_functions().into_iter().filter(|own| own.name() != "avg") {
        state.register_udaf(function)?;
    }
    // Spark has a `length` of its own.
    limna_functions::register(&mut state)?;
    crate::bounded::register(&mut state)?;
    state.register_udf(Arc::new(crate::documents::FromText::json().into()))?;
    limna_functions::register_added(&mut state)?;
    state.register_function_rewrite(Arc::new(semantics::SparkRules))?;
    Ok(state)
}

#[derive(Clone)]
pub struct Spark {
    base: Arc<SessionState>,
    /// That of ad hoc SQL.
    plain: Arc<SessionState>,
    has_lenient_casts: bool,
    keeps_order: bool,
    warnings: Arc<Mutex<Vec<String>>>,
    work: Arc<WorkLog>,
}

impl Spark {
    pub(crate) fn new(base: Arc<SessionState>, plain: Arc<SessionState>, has_lenient_casts: bool) -> Self {
        Self { base, plain, has_lenient_casts, keeps_order: false, warnings: Arc::default(), work: Arc::default() }
    }

    /// Runs plans on one core, so that rows come in the same order each time.
    #[must_use]
    pub fn keeping_order(&self) -> Self {
        Self { keeps_order: true, ..self.clone() }
    }

    /// Each row as one document in `column`, after the columns to `keep`.
    pub fn documents(&self, frame: &Frame, column: &str, keep: &[String]) -> Result<Frame> {
        Frame::mapped(frame.mapping().into_documents(&self.plain, column, keep)?)
    }

    pub fn warn(&self, message: String) {
        let mut warnings = self.warnings.lock().unwrap_or_else(PoisonError::into_inner);
        if !warnings.contains(&message) {
            warnings.push(message);
        }
    }

    pub fn take_warnings(&self) -> Vec<String> {
        std::mem::take(&mut self.warnings.lock().unwrap_or_else(PoisonError::into_inner))
    }

    /// Plans a query that can see these frames, and nothing else. The first of a name has it.
    pub async fn query(&self, sql: &str, views: &[(String, Frame)]) -> Result<Frame> {
        check_length(sql)?;
        self.plan(sql, views).await.map_err(|error| error.in_sql(sql))
    }

    /// For a query whose inputs are not known yet.
    pub fn check_syntax(&self, sql: &str) -> Result<()> {
        check_length(sql).and_then(|()| Text::new(sql, &[])?.query()).map(drop).map_err(|error| error.in_sql(sql))
    }

    /// Plans a query of our own making on one frame, which goes by [`ROWS`].
    pub async fn on(&self, frame: &Frame, sql: &str) -> Result<Frame> {
        let planned = self.plan(sql, &[(ROWS.trim_matches('`').to_owned(), frame.clone())]).await;
        planned.map(|result| result.with_roles_of(frame)).map_err(|error| Error { position: None, ..error })
    }

    /// Plans a person's expression as the one column of a frame, with errors that point into it.
    pub async fn check(&self, frame: &Frame, expression: &str) -> Result<Frame> {
        let checking = async {
            check_length(expression)?;
            Text::new(expression, frame.names())?.expression()?;
            let sql = format!("SELECT (\n{expression}\n) AS value FROM {ROWS}");
            self.plan(&sql, &[(ROWS.trim_matches('`').to_owned(), frame.clone())]).await.map_err(|mut error| {
                error.position = error
                    .position
                    .filter(|at| at.line > 1)
                    .map(|at| limna_model::TextPosition { line: at.line - 1, ..at });
                error
            })
        };
        checking.await.map_err(|error| error.in_sql(expression))
    }

    /// As [`Self::check`], and it must be true or false. Gives it enclosed.
    pub async fn condition(&self, frame: &Frame, expression: &str) -> Result<String> {
        let schema = self.check(frame, expression).await?.plan.schema().clone();
        row_expression::check_truth(schema.field(0).data_type()).map_err(|error| error.in_sql(expression))?;
        Ok(enclose(expression))
    }

    async fn plan(&self, sql: &str, views: &[(String, Frame)]) -> Result<Frame> {
        let columns: Vec<String> = views.iter().flat_map(|(_, frame)| frame.names()).cloned().collect();
        let text = Text::new(sql, &columns)?;
        text.warnings.iter().for_each(|warning| self.warn(warning.clone()));
        let mut query = text.query()?;
        syntax::translate(&mut query, self.has_lenient_casts)?;

        let step = |(name, frame): &(String, Frame)| {
            Relation::step(name, Source::plan(frame.plan.clone())).with_roles(frame.roles.clone())
        };
        let catalog = Catalog::new(views.iter().map(step).collect());
        let state = engine::session(&self.base, &catalog);
        let planned = state.statement_to_plan(Statement::Statement(Box::new(ast::Statement::Query(query)))).await;
        let plan = planned.and_then(|plan| engine::refuse_writes(&plan).map(|()| plan));
        Frame::spelled(plan.map_err(|error| explain(&error, &catalog))?, |name| text.spelling(name))
    }

    fn state(&self) -> SessionState {
        let mut state = engine::session(&self.base, &Catalog::new(Vec::new()));
        state.config_mut().set_extension(Arc::clone(&self.work));
        if self.keeps_order {
            crate::scan::keep_order(&mut state);
        }
        state
    }

    /// Finds what only the last steps of planning do, such as types that do not go together.
    pub async fn verify(&self, frame: &Frame) -> Result<()> {
        self.state().create_physical_plan(&frame.plan).await.map(drop).map_err(unplaced)
    }

    /// What a cluster has done for this and its clones.
    pub fn work_of_cluster(&self) -> Work {
        self.work.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// Has a cluster's workers write the rows, with the columns `incoming`. None if that is for this process to do.
    pub async fn write_on_cluster(
        &self,
        frame: &Frame,
        incoming: SchemaRef,
        layout: Layout,
    ) -> Result<Option<Vec<StagedFile>>> {
        let state = self.state();
        let writing = async {
            if state.config().get_extension::<Attached>().is_none() {
                return Ok(None);
            }
            let local = state.create_physical_plan(&frame.plan).await?;
            let Some((cluster, plan)) = cluster::offer(&state, &frame.plan, &local).await? else { return Ok(None) };
            cluster.write(&plan, vec![frame.schema(), incoming], layout, state.task_ctx()).await
        };
        writing.await.map_err(unplaced)
    }

    /// The rows, with [`Frame::schema`]. Dropping the stream stops the work.
    pub async fn execute(&self, frame: &Frame) -> Result<Batches> {
        let (state, schema) = (self.state(), frame.schema());
        let plan = cluster::physical(&state, &frame.plan).await.map_err(unplaced)?;
        let stop = crate::stopping::Stop::default();
        let plan = stop.fit(plan).map_err(unplaced)?;
        let plan = if self.keeps_order { crate::in_turn::one_after_another(plan).map_err(unplaced)? } else { plan };
        Ok(stop.run(plan, state.task_ctx()).map(move |batch| conform(&batch.map_err(unplaced)?, &schema)).boxed())
    }

    /// For a result that is known to be small.
    pub async fn collect(&self, frame: &Frame) -> Result<RecordBatch> {
        let batches: Vec<RecordBatch> = self.execute(frame).await?.try_collect().await?;
        concat_batches(&frame.schema(), &batches).or_bug()
    }
}

/// A plan is made of many queries, so a position in it says nothing.
fn unplaced(error: DataFusionError) -> Error {
    cluster::explained(&error)
}
