//! What SQL can see of a lake.

use arrow::datatypes::SchemaRef;
use limna_model::{DataObject, DataObjectKind, Project, Result, Zone};
use limna_query::{Catalog, QueryResult, Relation, Source};
use limna_storage::{TableView, with_origin_columns};

use crate::configuration::Target;
use crate::{Caller, Lake, listings};

impl Lake {
    /// Sees each table as it is at this call, whatever arrives or is flushed while it runs.
    pub async fn query(&self, caller: &Caller, sql: &str) -> Result<QueryResult> {
        tracing::debug!(caller = caller.name, sql, "query");
        self.0.counters.count_query();
        let loaded = self.0.configuration.refresh(&self.0.tables).await;
        self.0.engine.query(self.catalog(&loaded.project), sql).await
    }

    pub(crate) fn catalog(&self, project: &Project) -> Catalog {
        let declared = project.data_objects.iter().filter_map(|object| {
            let source = match &object.kind {
                DataObjectKind::Stream(_) => listings::raw_files(self, &object.id),
                DataObjectKind::Table { table_name, moving_point } => {
                    let table = self.0.tables.get(table_name)?;
                    let schema = schema_before_rows(project, object, &table.state.lock().visible_schema());
                    let view = move || {
                        let view = table.state.lock().view();
                        TableView {
                            schema: schema.clone().filter(|_| view.schema.fields().is_empty()).unwrap_or(view.schema),
                            ..view
                        }
                    };
                    Source::Table { view: Box::new(view), roles: moving_point.clone() }
                }
            };
            Some(Relation::in_zone(object.zone, &object.id, source))
        });
        let built_in = [
            Relation::in_zone(Zone::Landing, "files", listings::landing_files(self)),
            Relation::system("rejects", listings::rejects(self)),
        ];
        Catalog::new(declared.chain(built_in).collect())
    }
}

/// The declared columns, if the table has none of its own yet.
pub(crate) fn schema_before_rows(project: &Project, object: &DataObject, own: &SchemaRef) -> Option<SchemaRef> {
    let target = own.fields().is_empty().then(|| Target::of(project, &object.id).ok())??;
    Some(with_origin_columns(&limna_formats::declared_schema(&target.settings?)))
}
