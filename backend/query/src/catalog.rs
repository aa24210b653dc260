//! The names that one query can see.

use std::fmt;
use std::sync::{Arc, OnceLock};

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use async_trait::async_trait;
use datafusion::catalog::streaming::StreamingTable;
use datafusion::catalog::{CatalogProvider, SchemaProvider, TableProvider};
use datafusion::error::DataFusionError;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::streaming::PartitionStream;
use futures::TryStreamExt;
use futures::stream::BoxStream;
use limna_model::names::sql_name;
use limna_model::{MovingPoint, Result, Zone};
use limna_storage::TableView;

use crate::scan::LakeTable;

pub(crate) const CATALOG: &str = "limna";
/// The schema in which every data object stands under its plain id.
pub(crate) const ALL_OBJECTS: &str = "public";
const SYSTEM: &str = "system";

pub type Batches = BoxStream<'static, Result<RecordBatch>>;

pub enum Source {
    Table {
        view: Box<dyn Fn() -> TableView + Send + Sync>,
        roles: Option<MovingPoint>,
    },
    /// Rows that are made when asked for, such as a list of files.
    Listing {
        schema: SchemaRef,
        rows: Arc<dyn Fn() -> Batches + Send + Sync>,
    },
}

pub struct Relation {
    /// None for a system table.
    zone: Option<Zone>,
    pub(crate) name: String,
    source: Source,
    /// Taken at first use, so that a query sees one instant of a table however often it names it.
    view: OnceLock<Arc<TableView>>,
}

impl Relation {
    pub fn in_zone(zone: Zone, id: &str, source: Source) -> Self {
        Self { zone: Some(zone), name: sql_name(id), source, view: OnceLock::new() }
    }

    pub fn system(name: &str, source: Source) -> Self {
        Self { zone: None, name: name.to_owned(), source, view: OnceLock::new() }
    }

    fn schema(&self) -> &'static str {
        self.zone.map_or(SYSTEM, Zone::name)
    }

    fn is_in(&self, schema: &str) -> bool {
        self.schema().eq_ignore_ascii_case(schema) || (schema == ALL_OBJECTS && self.zone.is_some())
    }

    pub(crate) fn roles(&self) -> Option<&MovingPoint> {
        match &self.source {
            Source::Table { roles, .. } => roles.as_ref(),
            Source::Listing { .. } => None,
        }
    }

    pub(crate) fn provider(&self, shows_origin: bool) -> Result<Arc<dyn TableProvider>, DataFusionError> {
        Ok(match &self.source {
            Source::Table { view, .. } => {
                let view = Arc::clone(self.view.get_or_init(|| Arc::new(view())));
                Arc::new(LakeTable::new(&self.name, view, shows_origin))
            }
            Source::Listing { schema, rows } => {
                let listing = Listing { schema: Arc::clone(schema), rows: Arc::clone(rows) };
                Arc::new(StreamingTable::try_new(Arc::clone(schema), vec![Arc::new(listing)])?)
            }
        })
    }
}

/// Made for one query. Where two relations share a name, the first has it.
#[derive(Clone)]
pub struct Catalog(Arc<Vec<Relation>>);

impl Catalog {
    pub fn new(relations: Vec<Relation>) -> Self {
        Self(Arc::new(relations))
    }

    pub(crate) fn find(&self, schema: &str, name: &str) -> Option<&Relation> {
        let name = sql_name(name);
        self.0.iter().find(|relation| relation.name == name && relation.is_in(schema))
    }

    /// Says that nothing is called `name`, and what might have been meant.
    pub(crate) fn unknown(&self, name: &str) -> String {
        let last_part = sql_name(name.rsplit('.').next().unwrap_or(name));
        let closeness = |relation: &&Relation| strsim::jaro_winkler(&last_part, &relation.name);
        match self.0.iter().max_by(|a, b| closeness(a).total_cmp(&closeness(b))).filter(|best| closeness(best) > 0.8) {
            Some(best) => format!("There is no data object {name}. Did you mean {}.{}?", best.schema(), best.name),
            None => format!("There is no data object {name}. SHOW TABLES lists them; a file has to be imported first."),
        }
    }
}

impl fmt::Debug for Catalog {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.0.iter().map(|relation| &relation.name)).finish()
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
        self.catalog
            .0
            .iter()
            .filter(|relation| relation.is_in(&self.name))
            .map(|relation| relation.name.clone())
            .collect()
    }

    async fn table(&self, name: &str) -> Result<Option<Arc<dyn TableProvider>>, DataFusionError> {
        self.catalog.find(&self.name, name).map(|relation| relation.provider(false)).transpose()
    }

    fn table_exist(&self, name: &str) -> bool {
        self.catalog.find(&self.name, name).is_some()
    }
}

struct Listing {
    schema: SchemaRef,
    rows: Arc<dyn Fn() -> Batches + Send + Sync>,
}

impl fmt::Debug for Listing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Listing")
    }
}

impl PartitionStream for Listing {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn execute(&self, _: Arc<TaskContext>) -> SendableRecordBatchStream {
        Box::pin(RecordBatchStreamAdapter::new(Arc::clone(&self.schema), (self.rows)().map_err(crate::errors::pass_on)))
    }
}
