//! The rows of one data object, sorted, filtered and in pages.

use std::sync::Arc;

use arrow::datatypes::Schema;
use limna_model::names::{quote_identifier, suggest};
use limna_model::wire::{ExportFormat, Role, RowFilter, RowsRequest};
use limna_model::{Error, MovingPoint, Result};
use limna_query::{Allowance, AsOf, Catalog, QueryResult, Relation, Source};
use limna_storage::{Stored, TableView};

use crate::access::Need;
use crate::flush::flush;
use crate::pipelines::{Objects, on_engine};
use crate::sql::{outside_source, schema_before_rows};
use crate::{Caller, Lake, summary, system, versions};

pub struct ObjectRows {
    pub result: QueryResult,
    /// Of a table. Asking for it again gives pages that fit together.
    pub version: Option<i64>,
    pub roles: Option<MovingPoint>,
}

/// Leaves out the files that lie wholly before or after the page, and gives the offset that is left.
fn cut_to_page(stored: &mut Stored, offset: u64, limit: Option<u64>) -> u64 {
    let (end, mut passed, mut left) = (limit.map_or(u64::MAX, |limit| offset.saturating_add(limit)), 0, offset);
    stored.files.retain(|file| {
        let start = passed;
        passed += file.rows();
        left -= if passed <= offset { file.rows() } else { 0 };
        passed > offset && start < end
    });
    left
}

fn select(table: &str, schema: &Schema, request: &RowsRequest, filters: &[RowFilter], offset: u64) -> Result<String> {
    let columns = summary::columns(schema);
    let column = |name: &str| {
        let names = columns.iter().map(|own| own.name.as_str());
        columns
            .iter()
            .find(|own| own.name == name)
            .ok_or_else(|| Error::invalid(format!("There is no column {name}. {}", suggest(name, names))))
    };
    let mut sql = format!("SELECT * FROM {}", quote_identifier(table));
    for (filter, joint) in filters.iter().zip(["WHERE"].into_iter().chain(std::iter::repeat("AND"))) {
        sql += &format!(" {joint} {}", filter.sql(&column(&filter.column)?.type_name)?);
    }
    if let Some(sort) = &request.sort {
        sql += &format!(
            " ORDER BY {} {} NULLS LAST",
            quote_identifier(&column(sort)?.name),
            if request.descending { "DESC" } else { "ASC" }
        );
        // Rows that tie would else fall on two pages, or on none.
        let others = schema.fields().iter().filter(|field| field.name() != sort && !field.data_type().is_nested());
        sql.extend(
            others
                .filter(|_| request.limit.is_some() || offset > 0)
                .map(|field| format!(", {}", quote_identifier(field.name()))),
        );
    }
    let at_most = |number: u64| number.min(1 << 60);
    sql.extend(request.limit.map(|limit| format!(" LIMIT {}", at_most(limit))));
    Ok(format!("{sql} OFFSET {}", at_most(offset)))
}

impl Lake {
    pub async fn rows(&self, caller: &Caller, id: &str, request: &RowsRequest) -> Result<ObjectRows> {
        let acting = self.acting_for(caller, Need::Read(Role::Viewer))?;
        let is_export = request.format != ExportFormat::Arrow || request.limit.is_none();
        let detail = format!("{id} {}", request.filters.as_deref().unwrap_or_default());
        if is_export {
            acting.audit("export", detail.trim_end())
        } else {
            acting.audit_seldom("rows", detail.trim_end())
        }
        let unfit = |cause| {
            Error::invalid(format!("The filters are not a JSON array of RowFilter: {cause}. See /api/v1/openapi.json."))
        };
        let filters: Vec<RowFilter> =
            serde_json::from_str(request.filters.as_deref().unwrap_or("[]")).map_err(unfit)?;
        acting.rows_where(id, request, &filters, acting.allowance()?).await
    }

    pub(crate) async fn rows_where(
        &self,
        id: &str,
        request: &RowsRequest,
        filters: &[RowFilter],
        allowance: Option<Arc<Allowance>>,
    ) -> Result<ObjectRows> {
        let loaded = self.loaded().await?;
        let objects = Objects::new(self, &loaded.project);
        let (named, secrets) = (objects.named(id)?, &self.0.pipelines.secrets);
        let (object, mut offset, mut version) = (loaded.project.behind(named), request.offset, None);
        let source = if object.table_name().is_some() || request.version.is_some() {
            let table = versions::table_of(objects, if object.table_name().is_some() { object } else { named }).await?;
            // A replica's rows in memory are in no version, and are not worth writing its files anew for.
            let present = (request.version.is_none() && loaded.project.replicator(&object.id).is_some())
                .then(|| table.state.lock().view());
            let mut stored = match request.version {
                Some(version) => versions::stored_as_of(&self.0, &table, AsOf::Version(version))
                    .await
                    .map_err(|error| error.within(id))?,
                None if let Some(view) = &present => Arc::clone(&view.stored),
                None => flush(&self.0, &table).await.map(|()| table.stored())?,
            };
            version = stored.version.as_ref().filter(|_| present.is_none()).map(|(_, version)| *version);
            if request.descending && request.sort.is_none() {
                Arc::make_mut(&mut stored).files.sort_by_key(|file| std::cmp::Reverse(file.sequences().0));
            }
            if request.sort.is_none() && filters.is_empty() && named.view().is_none() {
                offset = cut_to_page(Arc::make_mut(&mut stored), offset, request.limit);
            }
            let schema = schema_before_rows(&loaded.project, object, &stored.schema)
                .unwrap_or_else(|| Arc::clone(&stored.schema));
            Source::table(TableView { schema, stored, batches: present.map_or_else(Vec::new, |view| view.batches) })
        } else if object.is_stream() {
            system::raw_files(self, id)
        } else {
            let opening = outside_source(self.as_system(), Arc::clone(&loaded), object.id.clone());
            on_engine(self, opening).await.map_err(|error| secrets.mask_error(error))?
        };
        if source.schema().fields().is_empty() {
            return Err(Error::not_found(objects.absence(named)).within(id));
        }
        let source = self.guard(&loaded.project, named)(source)?;
        let sql = select(&limna_model::names::sql_name(id), &source.schema(), request, filters, offset)?;
        let catalog = Catalog::new(vec![Relation::in_zone(named.zone, id, move || source.clone())]).within(allowance);
        self.0.counters.count_query();
        let result = match request.sort {
            Some(_) => self.0.engine.query(catalog, &sql).await,
            None => self.0.engine.query_in_order(catalog, &sql).await,
        };
        let result = result.map_err(|error| Error { position: None, ..secrets.mask_error(error) })?;
        Ok(ObjectRows { result: self.without_secrets(result), version, roles: named.moving_point() })
    }
}
