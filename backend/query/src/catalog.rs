//! The names that one query can see.

use std::fmt;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use async_trait::async_trait;
use datafusion::catalog::{CatalogProvider, SchemaProvider, TableProvider};
use datafusion::datasource::ViewTable;
use datafusion::error::DataFusionError;
use datafusion::logical_expr::{LogicalPlan, TableType};
use futures::StreamExt;
use futures::future::BoxFuture;
use futures::stream::BoxStream;
use limna_model::names::{closest, sql_name, suggest};
use limna_model::{EventTime, MovingPoint, Result, Zone};
use limna_storage::TableView;
use tokio::sync::OnceCell;

use crate::errors::pass_on;
use crate::fetched::{Fetch, FetchedTable};
use crate::scan::LakeTable;
use crate::{Part, Wanted};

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
        if let Rows::Table { view, .. } = &self.0 { Some(Arc::clone(view)) } else { None }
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
        }
    }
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
}

impl Catalog {
    pub fn new(relations: Vec<Relation>) -> Self {
        Self { relations: Arc::new(relations), mentions: "".into(), now: None, is_of_action: false }
    }

    pub fn of_action(inputs: Vec<Relation>) -> Self {
        Self { is_of_action: true, ..Self::new(inputs) }
    }

    /// Windows take this time as now, in place of each stream's own.
    #[must_use]
    pub fn at(self, now: Option<i64>) -> Self {
        Self { now, ..self }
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

#[async_trait]
impl SchemaProvider for Schema {
    fn table_names(&self) -> Vec<String> {
        let relations = self.catalog.relations.iter().filter(|relation| relation.is_in(&self.name));
        relations.map(|relation| relation.name.clone()).collect()
    }

    async fn table(&self, name: &str) -> Result<Option<Arc<dyn TableProvider>>, DataFusionError> {
        match self.catalog.find(&self.name, name) {
            Some(relation) if !relation.is_outside || self.catalog.mentions.contains(&relation.name) => {
                relation.provider(false).await.map(Some)
            }
            _ => Ok(None),
        }
    }

    async fn table_type(&self, name: &str) -> Result<Option<TableType>, DataFusionError> {
        Ok(self.table_exist(name).then_some(TableType::Base))
    }

    fn table_exist(&self, name: &str) -> bool {
        self.catalog.find(&self.name, name).is_some()
    }
}
