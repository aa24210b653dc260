//! Plans and runs queries, on a runtime of their own so that intake never waits for one.

use std::ops::ControlFlow;
use std::sync::{Arc, OnceLock};

use arrow::datatypes::{DataType, SchemaRef};
use datafusion::catalog::{CatalogProviderList, MemoryCatalogProviderList};
use datafusion::common::{SchemaError, plan_err};
use datafusion::error::DataFusionError;
use datafusion::execution::memory_pool::FairSpillPool;
use datafusion::execution::object_store::ObjectStoreUrl;
use datafusion::execution::runtime_env::{RuntimeEnv, RuntimeEnvBuilder};
use datafusion::execution::{FunctionRegistry, SessionState, SessionStateBuilder};
use datafusion::logical_expr::{LogicalPlan, ScalarUDF};
use datafusion::physical_plan::execute_stream;
use datafusion::prelude::{SQLOptions, SessionConfig};
use datafusion::sql::parser::Statement;
use datafusion::sql::sqlparser::ast;
use futures::{FutureExt, StreamExt};
use limna_model::names::same_column;
use limna_model::settings::UserLimits;
use limna_model::{Context, Error, ErrorKind, Result};
use limna_storage::DataFolder;
use tokio::runtime::Runtime;
use tokio::sync::mpsc;
use tokio_util::task::AbortOnDropHandle;

use crate::catalog::{ALL_OBJECTS, Batches, CATALOG, Catalog};
use crate::cluster::{self, Attached, Cluster, Work};
use crate::documents::{self, DocumentPaths};
use crate::errors::explain;
use crate::intervals::ScaledIntervals;
use crate::members::ease_members;
use crate::microseconds::{MicrosecondTimes, Now};
use crate::postgres::{self, Postgres};
use crate::scan::{STORE_URL, keep_order};
use crate::spark::{self, Spark};
use crate::stopping::Stop;
use crate::unnest_keys::HideKeys;
use crate::views::{self, Guard};
use crate::windows::{self, Results, Windows};
use crate::{Allowance, ContinuousQuery, Rules, Source, table_functions};

const READ_ONLY: &str = "SQL only reads here. Add data with an import, a push or an action, or run CREATE TABLE research.NAME AS SELECT … by itself";
const MAX_SQL_BYTES: usize = 256 << 10;
/// Two tables that spell one name differently could else send a mention back and forth for ever.
const MAX_RESPELLINGS: usize = 500;
/// Planning and even dropping a query recurse once for each term of `a + b + …`, which `MAX_SQL_BYTES` bounds.
/// The memory is only reserved until it is used.
pub const STACK_BYTES: usize = 512 << 20;

pub struct Engine {
    runtime: Option<Runtime>,
    base: Arc<SessionState>,
    /// Made when the first action needs it.
    spark: OnceLock<Arc<SessionState>>,
    postgres: OnceLock<Arc<Postgres>>,
}

/// Dropping it stops the query.
pub struct QueryResult {
    pub schema: SchemaRef,
    pub batches: Batches,
}

impl Engine {
    pub fn new(data: &DataFolder, memory_bytes: u64, cluster: Option<Arc<dyn Cluster>>) -> Result<Self> {
        let environment = RuntimeEnvBuilder::new()
            .with_memory_pool(Arc::new(FairSpillPool::new(usize::try_from(memory_bytes).unwrap_or(usize::MAX))))
            .with_temp_file_path(data.scratch())
            .build_arc()
            .could_not("prepare the query engine")?;
        environment.register_object_store(ObjectStoreUrl::parse(STORE_URL).or_bug()?.as_ref(), data.object_store());
        let mut base = base(environment).or_bug()?;
        cluster.into_iter().for_each(|own| base.config_mut().set_extension(Arc::new(Attached(own))));
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .thread_name("limna-query")
            .thread_stack_size(STACK_BYTES)
            .enable_all()
            .build();
        Ok(Self {
            runtime: Some(runtime.could_not("start the query threads")?),
            base: Arc::new(base),
            spark: OnceLock::new(),
            postgres: OnceLock::new(),
        })
    }

    /// Fails here if the query cannot be planned, and in the stream if it fails while running.
    pub async fn query(&self, catalog: Catalog, sql: &str) -> Result<QueryResult> {
        self.run(self.session(&catalog, sql)?, catalog, sql).await
    }

    /// As [`Self::query`] on one thread, so that the rows of a table's files come in their order.
    pub async fn query_in_order(&self, catalog: Catalog, sql: &str) -> Result<QueryResult> {
        let mut state = self.session(&catalog, sql)?;
        keep_order(&mut state);
        self.run(state, catalog, sql).await
    }

    async fn run(&self, mut state: SessionState, catalog: Catalog, sql: &str) -> Result<QueryResult> {
        let (sql, names, planned_on) = (sql.to_owned(), catalog.clone(), catalog.clone());
        let (turn, mut expiry) = match &catalog.allowance {
            Some(allowance) => (Some(allowance.turn().await?), allowance.expiry().boxed()),
            None => (None, std::future::pending().boxed()),
        };
        let planning = self.spawn(async move {
            let (plan, _) = plan(&mut state, &planned_on, &sql).await?;
            let stop = Stop::default();
            let physical = stop.fit(cluster::physical(&state, &plan).await?)?;
            execute_stream(Arc::clone(&physical), state.task_ctx()).map(|stream| (stream, physical, turn, stop))
        })?;
        let (mut stream, physical, turn, stop) = tokio::select! {
            planned = planning => planned.or_bug()?.map_err(|error| explain(&error, &names))?,
            error = &mut expiry => return Err(error),
        };

        let schema = stream.schema();
        let (sender, receiver) = mpsc::channel(2);
        // Apart from the query's task, which may be in the middle of a join.
        let cause = stop.cause();
        let expiry = self.spawn(expiry.map(move |error| cause.get_or_init(|| error).clone()))?;
        let running = self.spawn(async move {
            // The plan keeps its files from being deleted.
            let _held = (physical, turn);
            let sending = async {
                while let Some(batch) = stream.next().await {
                    if sender.send(batch.map_err(|error| explain(&error, &catalog))).await.is_err() {
                        break;
                    }
                }
            };
            tokio::select! {
                biased;
                error = expiry => Err(error.or_bug()?),
                () = sending => Ok(()),
            }
        })?;
        // A panic must not pass for the end of the rows.
        let batches = futures::stream::unfold(Some((receiver, running, stop)), |state| async move {
            let (mut receiver, running, stop) = state?;
            match receiver.recv().await {
                Some(batch) => Some((batch, Some((receiver, running, stop)))),
                None => running.await.or_bug().flatten().err().map(|error| (Err(error), None)),
            }
        });
        Ok(QueryResult { schema, batches: batches.boxed() })
    }

    /// The columns of its result and the types of its parameters, as far as they can be told. It runs nothing.
    pub async fn describe(&self, catalog: Catalog, sql: &str) -> Result<(SchemaRef, Vec<Option<DataType>>)> {
        let (mut state, sql, planned_on) = (self.session(&catalog, sql)?, sql.to_owned(), catalog.clone());
        let planning = self.spawn(async move {
            let (plan, _) = plan(&mut state, &planned_on, &sql).await?;
            let mut types = plan.get_parameter_types().unwrap_or_default();
            let types =
                (1..=postgres::parameter_count(&sql)).map(|number| types.remove(&format!("${number}")).flatten());
            let types = types.collect();
            // Types are only settled by the analyzer, which fails on a parameter that has none.
            let settled = state.analyzer().execute_and_check(plan.clone(), state.config_options(), |_, _| {});
            Ok((Arc::clone(settled.as_ref().unwrap_or(&plan).schema().inner()), types))
        })?;
        planning.await.or_bug()?.map_err(|error| explain(&error, &catalog))
    }

    /// The rows as a view shows them. Only with `tells_why` does an error say what is wrong with its rules.
    pub fn guard(&self, source: Source, rules: Rules, key: &str, tells_why: bool) -> Result<Source> {
        let view = rules.view.clone();
        Guard::new(&self.base, source, rules, key).map(Source::guarded).map_err(|error| match tells_why {
            true => Error { position: None, ..explain(&error, &Catalog::new(Vec::new())) }.within(&view),
            false => explain(&views::withheld(&view, error), &Catalog::new(Vec::new())),
        })
    }

    /// None without a cluster.
    pub fn work_of_cluster(&self) -> Option<Work> {
        self.base.config().get_extension::<Attached>().map(|own| own.0.work())
    }

    pub fn allowance(&self, limits: &UserLimits) -> Result<Allowance> {
        Allowance::new(&self.base, limits).or_bug()
    }

    /// For one connection to the PostgreSQL port. The first call blocks.
    pub fn postgres_session(&self, user: &str) -> Result<postgres::Session> {
        let shared = match self.postgres.get() {
            Some(shared) => shared,
            None => {
                let shared = Arc::new(Postgres::new(&self.base).or_bug()?);
                self.postgres.get_or_init(|| shared)
            }
        };
        Arc::clone(shared).session(user).or_bug()
    }

    /// Compiles a query that keeps its result up as rows arrive. It reads the tables that it only looks things up in.
    pub async fn continuous_query(&self, catalog: Catalog, sql: &str) -> Result<ContinuousQuery> {
        let (mut state, sql, planned_on) = (self.session(&catalog, sql)?, sql.to_owned(), catalog.clone());
        keep_order(&mut state);
        catalog.allowance.iter().for_each(|own| state.config_mut().set_extension(Arc::clone(own)));
        // As joins, they can be kept up too.
        state.config_mut().options_mut().optimizer.enable_physical_uncorrelated_scalar_subquery = false;
        let compiling = self.spawn(async move {
            let (plan, results) = plan(&mut state, &planned_on, &sql).await?;
            tokio::task::block_in_place(|| ContinuousQuery::compile(state, &plan, results, !planned_on.is_of_action))
        })?;
        compiling.await.or_bug()?.map_err(|error| explain(&error, &catalog))
    }

    /// The SQL of actions. Use it only within [`Self::spawn`], whose threads have room for deep plans.
    pub fn spark(&self, has_lenient_casts: bool, allowance: Option<&Allowance>) -> Result<Spark> {
        let (base, kept) = allowance.map_or((&self.base, &self.spark), |own| (&own.base, &own.spark));
        let state = match kept.get() {
            Some(state) => state,
            None => {
                let state = Arc::new(spark::session(base).or_bug()?);
                kept.get_or_init(|| state)
            }
        };
        Ok(Spark::new(Arc::clone(state), Arc::clone(base), has_lenient_casts))
    }

    /// Runs blocking work that belongs to a query, such as feeding a [`ContinuousQuery`].
    pub async fn compute<T: Send + 'static>(&self, work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
        self.runtime()?.spawn_blocking(work).await.or_bug()?
    }

    fn session(&self, catalog: &Catalog, sql: &str) -> Result<SessionState> {
        check_length(sql)?;
        Ok(session(catalog.allowance.as_ref().map_or(&self.base, |own| &own.base), &catalog.for_query(sql)))
    }

    fn runtime(&self) -> Result<&Runtime> {
        self.runtime.as_ref().ok_or_else(|| Error::internal("the query engine is gone"))
    }

    /// Runs work on the queries' threads, until the handle is dropped.
    pub fn spawn<T: Send + 'static>(
        &self,
        work: impl Future<Output = T> + Send + 'static,
    ) -> Result<AbortOnDropHandle<T>> {
        Ok(AbortOnDropHandle::new(self.runtime()?.spawn(work)))
    }
}

impl Drop for Engine {
    fn drop(&mut self) {
        // An ordinary drop would block, which another runtime's thread may not.
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}

/// With all of Limna's settings, rules and functions.
pub(crate) fn base(environment: Arc<RuntimeEnv>) -> Result<SessionState, DataFusionError> {
    let mut config = SessionConfig::new()
        .with_default_catalog_and_schema(CATALOG, ALL_OBJECTS)
        .with_create_default_catalog_and_schema(false)
        .with_information_schema(true);
    let options = config.options_mut();
    options.execution.time_zone = Some("UTC".to_owned());
    // It fails on a plan that takes a struct apart in steps, with "duplicate unqualified field name".
    options.optimizer.enable_leaf_expression_pushdown = false;
    options.sql_parser.collect_spans = true;
    options.sql_parser.map_string_types_to_utf8view = false;
    let mut builder = SessionStateBuilder::new_with_default_features();
    builder
        .expr_planners()
        .get_or_insert_default()
        .splice(0..0, [Arc::new(DocumentPaths) as _, Arc::new(ScaledIntervals) as _]);
    let mut base = builder
        .with_config(config)
        .with_runtime_env(environment)
        .with_type_planner(Arc::new(MicrosecondTimes))
        .with_relation_planners(vec![Arc::new(HideKeys)])
        .with_analyzer_rule(Arc::new(HideKeys))
        .with_physical_optimizer_rule(Arc::new(limna_functions::IndexedJoins))
        .build();
    limna_functions::register(&mut base)?;
    documents::register(&mut base)?;
    crate::bounded::register(&mut base)?;
    base.register_udf(Arc::new(ScalarUDF::from(Now::default())))?;
    limna_functions::register_added(&mut base)?;
    base.register_function_rewrite(Arc::new(MicrosecondTimes))?;
    Ok(base)
}

pub(crate) fn check_length(sql: &str) -> Result<()> {
    if sql.len() > MAX_SQL_BYTES {
        let message =
            format!("The query is over {} KiB. Import long lists as a table, and join it.", MAX_SQL_BYTES >> 10);
        return Err(Error::new(ErrorKind::TooLarge, message));
    }
    Ok(())
}

/// For one query, which starts now.
pub(crate) fn session(base: &SessionState, catalog: &Catalog) -> SessionState {
    let catalogs = MemoryCatalogProviderList::new();
    catalogs.register_catalog(CATALOG.to_owned(), Arc::new(catalog.clone()));
    let mut state = base.clone();
    state.register_catalog_list(Arc::new(catalogs));
    state.execution_props_mut().mark_start_execution(Arc::clone(base.config_options()));
    table_functions::register(&mut state, catalog);
    documents::register_tables(&mut state, catalog);
    state
}

/// The one way from a caller's SQL text to a plan.
pub(crate) async fn plan(
    state: &mut SessionState,
    catalog: &Catalog,
    sql: &str,
) -> Result<(LogicalPlan, Results), DataFusionError> {
    let mut sql = sql.to_owned();
    if let Some(session) = &catalog.postgres {
        let plain = catalog.for_query(&sql).without_session();
        if let Some(adapted) = session.adapt(state, &plain, &sql)? {
            (*state, sql) = adapted;
        }
    }
    let (mut statement, windows, results) =
        windows::parse(&sql, state.config_options().sql_parser.recursion_limit.get())?;
    state.register_relation_planner(Arc::new(Windows::new(windows, catalog.clone(), state.clone())))?;
    if !is_reading(&statement) {
        return plan_err!("{READ_ONLY}");
    }
    ease_members(&mut statement);
    let mut respellings = 0..MAX_RESPELLINGS;
    let plan = loop {
        match state.statement_to_plan(statement.clone()).await {
            Err(error) if respellings.next().is_some() && respell_missing_column(&mut statement, &error) => {}
            Err(error) if documents::unnest_documents(&mut statement, &error) => {}
            Err(error) if name_repeated_column(&mut statement, &error).is_some() => {}
            outcome => break outcome?,
        }
    };
    refuse_writes(&plan).map(|()| (plan, results))
}

pub(crate) fn refuse_writes(plan: &LogicalPlan) -> Result<(), DataFusionError> {
    let reading = SQLOptions::new().with_allow_ddl(false).with_allow_dml(false).with_allow_statements(false);
    reading.verify_plan(plan).or_else(|_| plan_err!("{READ_ONLY}"))
}

/// Refuses the statements that name a path before anything looks at that path.
fn is_reading(statement: &Statement) -> bool {
    match statement {
        Statement::Statement(_) => true,
        Statement::Explain(explain) => is_reading(&explain.statement),
        _ => false,
    }
}

/// DataFusion refuses `SELECT 1, 1`, and `SELECT t, t::date`. This names the later one after its place.
fn name_repeated_column(statement: &mut Statement, error: &DataFusionError) -> Option<()> {
    let (Statement::Statement(statement), message) = (statement, error.find_root().message()) else { return None };
    let place = message.strip_prefix("Projections require unique")?.rsplit(" at position ").next()?;
    let place: usize = place.split(' ').next()?.parse().ok()?;
    let ast::Statement::Query(query) = statement.as_mut() else { return None };
    let ast::SetExpr::Select(select) = query.body.as_mut() else { return None };
    let is_one = |item: &ast::SelectItem| {
        matches!(item, ast::SelectItem::UnnamedExpr(_) | ast::SelectItem::ExprWithAlias { .. })
    };
    let item = select.projection.get_mut(..=place).filter(|items| items.iter().all(is_one))?.last_mut()?;
    let ast::SelectItem::UnnamedExpr(expr) = item.clone() else { return None };
    *item = ast::SelectItem::ExprWithAlias { expr, alias: format!("column_{}", place + 1).as_str().into() };
    Some(())
}

/// DataFusion only matches a name as it stands or in lower case. This gives one that matched nothing its column's case.
fn respell_missing_column(statement: &mut Statement, error: &DataFusionError) -> bool {
    let DataFusionError::SchemaError(cause, _) = error.find_root() else { return false };
    let SchemaError::FieldNotFound { field, valid_fields } = cause.as_ref() else { return false };
    // What stands where a table would may be a column with a path after it.
    let is_table =
        |name: &str| valid_fields.iter().filter_map(|own| own.relation.as_ref()).any(|own| own.table() == name);
    let owners = field.relation.iter().flat_map(|own| [own.catalog(), own.schema(), Some(own.table())]).flatten();
    let mut written = owners.filter(|name| !is_table(name)).chain([field.name()]);
    let Some((written, spelling)) = written.find_map(|written| {
        let mut spellings = valid_fields.iter().map(|column| column.name());
        Some((written, spellings.find(|name| *name != written && same_column(name, written))?))
    }) else {
        return false;
    };
    match statement {
        Statement::Explain(explain) => respell_missing_column(&mut explain.statement, error),
        Statement::Statement(statement) => ast::visit_expressions_mut(statement.as_mut(), |expr| {
            let names = match expr {
                ast::Expr::Identifier(name) => std::slice::from_mut(name),
                ast::Expr::CompoundIdentifier(parts) => parts,
                _ => &mut [],
            };
            // The error's own position tells this mention from one that means an alias of that spelling.
            let place = field.spans().first().map(|span| (span.start.line, span.start.column));
            let is_mention = |name: &&mut ast::Ident| {
                (if name.quote_style.is_some() { name.value.clone() } else { name.value.to_ascii_lowercase() })
                    == written
                    && place.is_none_or(|place| (name.span.start.line, name.span.start.column) >= place)
            };
            names.iter_mut().rfind(is_mention).map_or(ControlFlow::Continue(()), |name| {
                (name.value, name.quote_style) = (spelling.to_owned(), Some('"'));
                ControlFlow::Break(())
            })
        })
        .is_break(),
        _ => false,
    }
}
