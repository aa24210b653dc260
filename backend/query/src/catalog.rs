//! The names that one query can see.

use std::collections::HashSet;
use std::fmt;
use std::sync::Arc;

use arrow::array::{AsArray, BooleanArray, RecordBatch};
use arrow::datatypes::SchemaRef;
use datafusion::catalog::{CatalogProvider, SchemaProvider, TableProvider};
use datafusion::datasource::ViewTable;
use datafusion::error::DataFusionError;
use datafusion::logical_expr::{LogicalPlan, TableType};
use futures::future::BoxFuture;
use futures::stream::BoxStream;
use futures::{FutureExt, StreamExt};
use limna_model::names::{closest, sql_name, suggest};
use limna_model::{Context, Error, EventTime, MovingPoint, Result, Zone};
use limna_storage::TableView;
use tokio::sync::OnceCell;

use crate::errors::pass_on;
use crate::fetched::{Fetch, FetchedTable};
use crate::scan::LakeTable;
use crate::views::{Guard, GuardedTable};
use crate::{Allowance, Part, Wanted};

pub(crate) const CATALOG: &str = "limna";
/// The schema in which every data object stands under its plain id.
pub(crate) const ALL_OBJECTS: &str = "public";
const SYSTEM: &str = "system";

pub type Batches = BoxStream<'static, Result<RecordBatch>>;

/// Where a relation's rows come from.
#[derive(Clone)]
pub struct Source(Rows);

#[derive(Clone)]
enum Rows {
    Table { view: Arc<TableView>, shows_origin: bool },
    Fetched { schema: SchemaRef, fetch: Fetch },
    Plan(Arc<LogicalPlan>),
    Guarded(Arc<Guard>),
}

impl Source {
    /// A table of the lake, whose hidden columns only `with_origin` shows.
    pub fn table(view: TableView) -> Self {
        Self(Rows::Table { view: Arc::new(view), shows_origin: false })
    }

    /// Parquet files with all their columns.
    pub fn files(view: TableView) -> Self {
        Self(Rows::Table { view: Arc::new(view), shows_origin: true })
    }

    pub fn fetched(schema: SchemaRef, fetch: impl Fn(Wanted) -> Result<Vec<Part>> + Send + Sync + 'static) -> Self {
        Self(Rows::Fetched { schema, fetch: Arc::new(fetch) })
    }

    /// Rows that come as one stream, whatever is wanted of them.
    pub fn stream(schema: SchemaRef, rows: impl Fn() -> Batches + Send + Sync + 'static) -> Self {
        let rows = Arc::new(rows);
        Self::fetched(schema, move |_| {
            let rows = Arc::clone(&rows);
            Ok(vec![Box::new(move || rows())])
        })
    }

    pub fn batch(batch: RecordBatch) -> Self {
        Self::stream(batch.schema(), move || futures::stream::iter([Ok(batch.clone())]).boxed())
    }

    pub fn empty(schema: SchemaRef) -> Self {
        Self::fetched(schema, |_| Ok(Vec::new()))
    }

    pub(crate) fn plan(plan: LogicalPlan) -> Self {
        Self(Rows::Plan(Arc::new(plan)))
    }

    pub(crate) fn view(&self) -> Option<Arc<TableView>> {
        match &self.0 {
            Rows::Table { view, .. } => Some(Arc::clone(view)),
            Rows::Guarded(guard) => guard.source.view(),
            _ => None,
        }
    }

    pub(crate) fn guarded(guard: Guard) -> Self {
        Self(Rows::Guarded(Arc::new(guard)))
    }

    pub(crate) fn rules(&self) -> Option<&crate::Rules> {
        if let Rows::Guarded(guard) = &self.0 { Some(&guard.rules) } else { None }
    }

    /// Of rows that are fetched: only those whose texts in these columns all pass, before any query sees them.
    #[must_use]
    pub fn narrowed(self, tests: Vec<(&'static str, Arc<HashSet<String>>)>) -> Self {
        let Rows::Fetched { schema, fetch } = self.0 else { return Self::empty(self.schema()) };
        let tests = Arc::new(tests);
        Self::fetched(Arc::clone(&schema), move |wanted| {
            let narrow = |part: Part| {
                let tests = Arc::clone(&tests);
                Box::new(move || {
                    let tests = Arc::clone(&tests);
                    part()
                        .map(move |batch| {
                            tests.iter().try_fold(batch?, |rows, (name, texts)| among(&rows, name, texts))
                        })
                        .boxed()
                }) as Part
            };
            Ok(fetch(Wanted { columns: Arc::clone(&schema), limit: None, ..wanted })?.into_iter().map(narrow).collect())
        })
    }

    /// The columns that `*` gives.
    pub fn schema(&self) -> SchemaRef {
        self.provider("", false).schema()
    }

    pub(crate) fn provider(&self, name: &str, with_origin: bool) -> Arc<dyn TableProvider> {
        match &self.0 {
            Rows::Table { view, shows_origin } => {
                Arc::new(LakeTable::new(name, Arc::clone(view), *shows_origin || with_origin))
            }
            Rows::Fetched { schema, fetch } => {
                Arc::new(FetchedTable { schema: Arc::clone(schema), fetch: Arc::clone(fetch) })
            }
            Rows::Plan(plan) => Arc::new(ViewTable::new(LogicalPlan::clone(plan), None)),
            Rows::Guarded(guard) => Arc::new(GuardedTable::new(name, Arc::clone(guard), with_origin)),
        }
    }
}

fn among(rows: &RecordBatch, column: &str, texts: &HashSet<String>) -> Result<RecordBatch> {
    let values =
        rows.column_by_name(column).and_then(|own| own.as_string_opt::<i32>()).ok_or("no such text").or_bug()?;
    let passes: BooleanArray = values.iter().map(|value| value.map(|own| texts.contains(own))).collect();
    arrow::compute::filter_record_batch(rows, &passes).or_bug()
}

type Open = Box<dyn Fn() -> BoxFuture<'static, Result<Source>> + Send + Sync>;
type OpenPast = Box<dyn Fn(AsOf) -> BoxFuture<'static, Result<Source>> + Send + Sync>;

pub(crate) type Clock = Arc<dyn Fn(Arc<TableView>) -> BoxFuture<'static, Result<Option<i64>>> + Send + Sync>;

#[derive(Clone, Copy, Debug)]
pub enum AsOf {
    Version(i64),
    /// Microseconds since 1970.
    Time(i64),
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Place {
    Zone(Zone),
    System,
    /// An input or earlier result of an action.
    Step,
}

pub struct Relation {
    place: Place,
    pub(crate) name: String,
    pub(crate) roles: Option<MovingPoint>,
    /// Opening it takes files or a connection, and may fail.
    is_outside: bool,
    open: Open,
    pub(crate) open_past: Option<OpenPast>,
    pub(crate) event_time: Option<EventTime>,
    pub(crate) clock: Option<Clock>,
    /// What windows read of a stream, whose own rows are its files.
    records: Option<Box<Relation>>,
    /// Taken at first use, so that a query sees one instant of a table however often it names it.
    source: OnceCell<Source>,
}

impl Relation {
    fn new(place: Place, id: &str, open: Open) -> Self {
        Self {
            place,
            name: sql_name(id),
            roles: None,
            is_outside: false,
            open,
            open_past: None,
            event_time: None,
            clock: None,
            records: None,
            source: OnceCell::new(),
        }
    }

    fn at_hand(place: Place, id: &str, source: impl Fn() -> Source + Send + Sync + 'static) -> Self {
        Self::new(place, id, Box::new(move || Box::pin(std::future::ready(Ok(source())))))
    }

    pub fn in_zone(zone: Zone, id: &str, source: impl Fn() -> Source + Send + Sync + 'static) -> Self {
        Self::at_hand(Place::Zone(zone), id, source)
    }

    pub fn outside(
        zone: Zone,
        id: &str,
        open: impl Fn() -> BoxFuture<'static, Result<Source>> + Send + Sync + 'static,
    ) -> Self {
        Self { is_outside: true, ..Self::new(Place::Zone(zone), id, Box::new(open)) }
    }

    /// A view of it, with its past and its clock.
    pub fn through(
        self,
        zone: Zone,
        id: &str,
        guard: impl Fn(Source) -> Result<Source> + Clone + Send + Sync + 'static,
    ) -> Self {
        let (open, past_guard) = (self.open, guard.clone());
        let open: Open = Box::new(move || {
            open()
                .map({
                    let guard = guard.clone();
                    move |source| guard(source?)
                })
                .boxed()
        });
        // An error about a version starts with the name of its table.
        let (id_of_view, table) = (id.to_owned(), self.name);
        let renamed = move |error: Error| match error.message.split_once(": ").filter(|(own, _)| sql_name(own) == table)
        {
            Some((_, cause)) => Error::new(error.kind, cause).within(&id_of_view),
            None => error,
        };
        let open_past = self.open_past.map(|open| {
            Box::new(move |when| {
                let (guard, renamed) = (past_guard.clone(), renamed.clone());
                open(when).map(move |source| guard(source.map_err(renamed)?)).boxed()
            }) as OpenPast
        });
        Self { is_outside: self.is_outside, open_past, clock: self.clock, ..Self::new(Place::Zone(zone), id, open) }
    }

    pub fn system(name: &str, source: impl Fn() -> Source + Send + Sync + 'static) -> Self {
        Self::at_hand(Place::System, name, source)
    }

    pub(crate) fn step(name: &str, source: Source) -> Self {
        Self::at_hand(Place::Step, name, move || source.clone())
    }

    #[must_use]
    pub fn with_roles(self, roles: Option<MovingPoint>) -> Self {
        Self { roles, ..self }
    }

    /// For a table that has versions.
    #[must_use]
    pub fn with_past(self, open: impl Fn(AsOf) -> BoxFuture<'static, Result<Source>> + Send + Sync + 'static) -> Self {
        Self { open_past: Some(Box::new(open)), ..self }
    }

    #[must_use]
    pub fn with_event_time(self, event_time: Option<EventTime>) -> Self {
        Self { event_time, ..self }
    }

    /// For a table of the lake: tells its now at an instant.
    #[must_use]
    pub fn with_clock(
        self,
        clock: impl Fn(Arc<TableView>) -> BoxFuture<'static, Result<Option<i64>>> + Send + Sync + 'static,
    ) -> Self {
        Self { clock: Some(Arc::new(clock)), ..self }
    }

    #[must_use]
    pub fn with_records(self, records: Option<Self>) -> Self {
        Self { records: records.map(Box::new), ..self }
    }

    pub(crate) fn records(&self) -> &Self {
        self.records.as_deref().unwrap_or(self)
    }

    pub(crate) async fn source(&self) -> Result<&Source, DataFusionError> {
        self.source.get_or_try_init(&self.open).await.map_err(pass_on)
    }

    fn schema(&self) -> &'static str {
        match self.place {
            Place::Zone(zone) => zone.name(),
            Place::System => SYSTEM,
            Place::Step => ALL_OBJECTS,
        }
    }

    /// SQL that is copied into an action may name its input with a zone.
    fn is_in(&self, schema: &str) -> bool {
        self.schema().eq_ignore_ascii_case(schema)
            || (schema == ALL_OBJECTS && self.place != Place::System)
            || (self.place == Place::Step && Zone::from_name(schema).is_some())
    }

    pub(crate) async fn provider(&self, with_origin: bool) -> Result<Arc<dyn TableProvider>, DataFusionError> {
        Ok(self.source().await?.provider(&self.name, with_origin))
    }
}

/// Made for one query. Where two relations share a name, the first has it.
#[derive(Clone)]
pub struct Catalog {
    relations: Arc<Vec<Relation>>,
    /// The query as a SQL name. Listing all columns must not open, and fail on, what it does not mention.
    mentions: Arc<str>,
    pub(crate) now: Option<i64>,
    /// It holds just an action's inputs.
    pub(crate) is_of_action: bool,
    pub(crate) allowance: Option<Arc<Allowance>>,
    pub(crate) postgres: Option<Arc<crate::postgres::Session>>,
}

impl Catalog {
    pub fn new(relations: Vec<Relation>) -> Self {
        let (mentions, now, is_of_action, allowance, postgres) = Default::default();
        Self { relations: Arc::new(relations), mentions, now, is_of_action, allowance, postgres }
    }

    /// Its queries count against a user's limits.
    #[must_use]
    pub fn within(self, allowance: Option<Arc<Allowance>>) -> Self {
        Self { allowance, ..self }
    }

    #[must_use]
    pub fn for_postgres(self, session: Arc<crate::postgres::Session>) -> Self {
        Self { postgres: Some(session), ..self }
    }

    pub fn of_action(inputs: Vec<Relation>) -> Self {
        Self { is_of_action: true, ..Self::new(inputs) }
    }

    /// Windows take this time as now, in place of each stream's own.
    #[must_use]
    pub fn at(self, now: Option<i64>) -> Self {
        Self { now, ..self }
    }

    /// For the session itself to keep.
    pub(crate) fn without_session(self) -> Self {
        Self { postgres: None, ..self }
    }

    pub(crate) fn for_query(&self, sql: &str) -> Self {
        Self { mentions: sql_name(sql).into(), ..self.clone() }
    }

    /// What the queries that were planned on it read: each name, and for a table of the lake its id and version.
    pub fn read(&self) -> Vec<(String, Option<(String, i64)>)> {
        let read = |relation: &Relation| {
            let source = relation.source.get().or(relation.records().source.get())?;
            let name = if relation.place == Place::System {
                format!("{SYSTEM}.{}", relation.name)
            } else {
                relation.name.clone()
            };
            Some((name, source.view().and_then(|view| view.stored.version.clone())))
        };
        self.relations.iter().filter_map(read).collect()
    }

    pub(crate) fn find(&self, schema: &str, name: &str) -> Option<&Relation> {
        let name = sql_name(name);
        let is_it = |relation: &&Relation, name: &str| relation.name == name && relation.is_in(schema);
        let without_suffix = || {
            let name = name.strip_suffix(crate::spark::VIEW_SUFFIX)?;
            self.relations.iter().find(|relation| relation.place == Place::Step && is_it(relation, name))
        };
        self.relations.iter().find(|relation| is_it(relation, &name)).or_else(without_suffix)
    }

    /// Says that nothing is called `name`, and what might have been meant.
    pub(crate) fn unknown(&self, name: &str) -> String {
        let last_part = sql_name(name.rsplit('.').next().unwrap_or(name));
        let names = self.relations.iter().map(|relation| relation.name.as_str());
        if self.is_of_action {
            return format!("{name} is not among the action's inputIds. Add it there, or correct the name.");
        }
        if self.relations.iter().all(|relation| relation.place == Place::Step) {
            return format!("There is no input {name} here. {}", suggest(&last_part, names));
        }
        match closest(&last_part, names).and_then(|best| self.relations.iter().find(|relation| relation.name == best)) {
            Some(best) => format!("There is no data object {name}. Did you mean {}.{}?", best.schema(), best.name),
            None => format!("There is no data object {name}. SHOW TABLES lists them; a file has to be imported first."),
        }
    }
}

impl fmt::Debug for Catalog {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.relations.iter().map(|relation| &relation.name)).finish()
    }
}

impl CatalogProvider for Catalog {
    fn schema_names(&self) -> Vec<String> {
        Zone::ALL.map(Zone::name).into_iter().chain([SYSTEM]).map(str::to_owned).collect()
    }

    fn schema(&self, name: &str) -> Option<Arc<dyn SchemaProvider>> {
        Some(Arc::new(Schema { catalog: self.clone(), name: name.to_owned() }))
    }
}

#[derive(Debug)]
struct Schema {
    catalog: Catalog,
    name: String,
}

type Found = Result<Option<Arc<dyn TableProvider>>, DataFusionError>;

impl Schema {
    fn find<'a>(&'a self, name: &'a str) -> BoxFuture<'a, Found> {
        Box::pin(async {
            match self.catalog.find(&self.name, name) {
                Some(relation) if self.catalog.mentions.contains(&relation.name) => {
                    relation.provider(false).await.map(Some)
                }
                Some(relation) if !relation.is_outside => Ok(relation.provider(false).await.ok()),
                _ => Ok(None),
            }
        })
    }
}

/// Without `#[async_trait]`, for the reason that [`crate::boxing`] gives.
impl SchemaProvider for Schema {
    fn table_names(&self) -> Vec<String> {
        let relations = self.catalog.relations.iter().filter(|relation| relation.is_in(&self.name));
        relations.map(|relation| relation.name.clone()).collect()
    }

    fn table<'schema: 'future, 'name: 'future, 'future>(&'schema self, name: &'name str) -> BoxFuture<'future, Found> {
        self.find(name)
    }

    fn table_type<'schema: 'future, 'name: 'future, 'future>(
        &'schema self,
        name: &'name str,
    ) -> BoxFuture<'future, Result<Option<TableType>, DataFusionError>> {
        Box::pin(std::future::ready(Ok(self.table_exist(name).then_some(TableType::Base))))
    }

    fn table_exist(&self, name: &str) -> bool {
        self.catalog.find(&self.name, name).is_some()
    }
}
