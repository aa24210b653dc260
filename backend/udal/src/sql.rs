//! What SQL can see of a lake.

use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use futures::{FutureExt, StreamExt};
use limna_model::settings::ObjectType;
use limna_model::wire::{Role, SqlRequest};
use limna_model::{DataObject, Error, ErrorKind, Project, Result, Zone};
use limna_query::{AsOf, Catalog, QueryResult, Relation, Source, Writing};
use limna_storage::{TableView, ValueRange, typed_value, with_origin_columns};

use crate::access::Need;
use crate::configuration::Loaded;
use crate::container::Table;
use crate::pipelines::Objects;
use crate::target::Target;
use crate::{Caller, Lake, live, system, versions};

impl Lake {
    /// Sees each table as it is at this call, whatever arrives or is flushed while it runs.
    pub async fn query(&self, caller: &Caller, sql: &str) -> Result<QueryResult> {
        let acting = self.acting_for(caller, Need::Read(Role::Viewer))?;
        acting.audit("query", sql);
        acting.query_reading(sql, None).await.map(|(result, _)| result)
    }

    /// As [`Self::query`], and it also makes and drops the tables of the research zone.
    pub async fn execute(&self, caller: &Caller, request: &SqlRequest) -> Result<QueryResult> {
        let writing = Writing::of(&request.sql).filter(|_| !request.read_only);
        let acting = self
            .acting_for(caller, writing.as_ref().map_or(Need::Read(Role::Viewer), |_| Need::Change(Role::Analyst)))?;
        acting.audit(if request.format.is_some() { "export" } else { "query" }, &request.sql);
        let now =
            request.now.as_deref().map(|text| micros_of(text).map_err(|error| error.within("now"))).transpose()?;
        match writing {
            Some(writing) => acting.write_result(writing, now).await,
            None => acting.query_reading(&request.sql, now).await.map(|(result, _)| result),
        }
    }

    /// The catalog tells what it reads. `now` is the time that windows take as now, in place of each stream's own.
    pub(crate) async fn query_reading(&self, sql: &str, now: Option<i64>) -> Result<(QueryResult, Catalog)> {
        let catalog = self.catalog(&self.0.configuration.refresh(&self.0.tables).await)?.at(now);
        Ok((self.query_on(catalog.clone(), sql).await?, catalog))
    }

    pub(crate) async fn query_on(&self, catalog: Catalog, sql: &str) -> Result<QueryResult> {
        self.0.counters.count_query();
        let result = self.0.engine.query(catalog, sql).await.map_err(|error| {
            let blocker = self.0.configuration.blocker().filter(|_| error.kind == ErrorKind::NotFound);
            blocker.map_or_else(|| self.0.pipelines.secrets.mask_error(error), |blocker| self.tactful(blocker))
        })?;
        Ok(self.without_secrets(result))
    }

    pub(crate) fn without_secrets(&self, result: QueryResult) -> QueryResult {
        let secrets = self.0.pipelines.secrets.clone();
        QueryResult {
            batches: result.batches.map(move |batch| batch.map_err(|error| secrets.mask_error(error))).boxed(),
            ..result
        }
    }

    /// With nothing that the caller may not read, so that to them it does not exist.
    pub(crate) fn catalog(&self, loaded: &Arc<Loaded>) -> Result<Catalog> {
        let project = &loaded.project;
        let declared = self.readable(project).filter_map(|object| {
            if object.view().is_none() {
                return self.declared(loaded, object);
            }
            let table = self.as_system().declared(loaded, project.behind(object))?;
            let view = table.through(object.zone, &object.id, self.guard(project, object));
            Some(view.with_roles(object.moving_point()).with_event_time(project.event_time(object)))
        });
        let mut guests = self.0.pipelines.guests.lock().clone();
        guests.retain(|guest| project.data_object(&guest.id).is_none() && !self.is_restricted());
        let guests = guests.into_iter().map(|guest| {
            let (lake, name) = (self.clone(), guest.table_name);
            Relation::outside(Zone::from_name(&guest.zone).unwrap_or(Zone::Adjusted), &guest.id, move || {
                let (lake, name) = (lake.clone(), name.clone());
                async move { Ok(table_source(&*lake.0.tables.fresh(&name).await?, None)) }.boxed()
            })
        });
        let lake = self.clone();
        let landing = Relation::in_zone(Zone::Landing, "files", move || system::landing_files(&lake));
        let landing = self.may_read_zone(Zone::Landing).then_some(landing);
        let system = system::tables_of(self).map(|(name, source)| {
            let lake = self.clone();
            Relation::system(name, move || source(&lake))
        });
        Ok(Catalog::new(declared.chain(guests).chain(landing).chain(system).collect()).within(self.allowance()?))
    }

    fn declared(&self, loaded: &Arc<Loaded>, object: &DataObject) -> Option<Relation> {
        let relation = self.relation(loaded, object)?;
        let relation = match object.is_stream() {
            true => relation.with_roles(object.moving_point()).with_records(self.records(loaded, object)),
            false => self.with_time(&loaded.project, object, relation),
        };
        let Some(name) = object.table_name() else { return Some(relation) };
        let (lake, id) = (self.clone(), object.id.clone());
        Some(relation.with_past(move |when| past_source(lake.clone(), id.clone(), name.clone(), when).boxed()))
    }

    /// What a continuous action can read: its inputs, with streams as their records.
    pub(crate) fn catalog_of_inputs(&self, loaded: &Arc<Loaded>, ids: &[String]) -> Catalog {
        let inputs = ids.iter().filter_map(|id| loaded.project.data_object(id));
        Catalog::of_action(inputs.filter_map(|input| self.records(loaded, input)).collect())
    }

    fn records(&self, loaded: &Arc<Loaded>, object: &DataObject) -> Option<Relation> {
        if !object.is_stream() {
            return Some(self.with_time(&loaded.project, object, self.relation(loaded, object)?));
        }
        let table = self.0.tables.get(&loaded.project.table_of(object)?)?;
        let declared = schema_before_rows(&loaded.project, object, &table.state.lock().visible_schema());
        let relation = Relation::in_zone(object.zone, &object.id, move || table_source(&table, declared.clone()));
        Some(self.with_time(&loaded.project, object, relation))
    }

    /// Adds its roles and its clock.
    pub(crate) fn with_time(&self, project: &Project, object: &DataObject, relation: Relation) -> Relation {
        let of_stream = || Target::of(project, &object.id).ok().filter(|_| object.is_stream())?.settings?.roles;
        let (time, lake) = (project.event_time(object), self.clone());
        let relation = relation.with_roles(object.moving_point().or_else(of_stream)).with_event_time(time.clone());
        let Some((name, time)) = project.table_of(object).zip(time) else { return relation };
        relation.with_clock(move |view| live::now_of(lake.clone(), name.clone(), time.clone(), view).boxed())
    }

    fn relation(&self, loaded: &Arc<Loaded>, object: &DataObject) -> Option<Relation> {
        let (lake, id) = (self.clone(), object.id.clone());
        Some(match &object.settings.kind {
            _ if object.has_no_rows() => return None,
            ObjectType::Stream(_) => Relation::in_zone(object.zone, &object.id, move || system::raw_files(&lake, &id)),
            ObjectType::Delta(delta) if delta.path.is_none() => {
                let table = self.0.tables.get(&object.table_name()?)?;
                let declared = schema_before_rows(&loaded.project, object, &table.state.lock().visible_schema());
                Relation::in_zone(object.zone, &object.id, move || table_source(&table, declared.clone()))
            }
            _ => {
                let loaded = Arc::clone(loaded);
                Relation::outside(object.zone, &object.id, move || {
                    outside_source(lake.clone(), Arc::clone(&loaded), id.clone()).boxed()
                })
            }
        })
    }
}

pub(crate) fn micros_of(time: &str) -> Result<i64> {
    match typed_value("", Some(time), &limna_formats::time_type()).ok().and_then(|value| ValueRange::of(&value)) {
        Some(ValueRange::Time(micros, _)) => Ok(micros),
        _ => Err(Error::invalid(format!("\"{time}\" is not a time. Write one such as 2026-01-31T12:00:00Z."))),
    }
}

/// `declared` are its columns while it has none of its own.
fn table_source(table: &Table, declared: Option<SchemaRef>) -> Source {
    let view = table.state.lock().view();
    Source::table(TableView {
        schema: declared.filter(|_| view.schema.fields().is_empty()).unwrap_or(view.schema),
        ..view
    })
}

async fn past_source(lake: Lake, id: String, table_name: String, when: AsOf) -> Result<Source> {
    let table = lake.0.tables.fresh(&table_name).await?;
    let stored = versions::stored_as_of(&lake.0, &table, when).await.map_err(|error| error.within(id))?;
    Ok(Source::table(TableView { schema: Arc::clone(&stored.schema), stored, batches: Vec::new() }))
}

pub(crate) async fn outside_source(lake: Lake, loaded: Arc<Loaded>, id: String) -> Result<Source> {
    let objects = Objects::new(&lake, &loaded.project);
    let object = objects.get(&id)?;
    if let Some(members) = system::members_of(&lake, &loaded.project, object) {
        return Ok(members);
    }
    let opening = async {
        if let Some(name) = object.table_name() {
            return Ok(table_source(&*lake.0.tables.fresh(&name).await?, None));
        }
        let rows = objects.rows(object, &[], None).await?;
        rows.map(|rows| rows.source).ok_or_else(|| Error::not_found(objects.absence(object)))
    };
    opening.await.map_err(|error: Error| Error { setting: None, ..error }.within(&id))
}

/// The declared columns, if the table has none of its own yet.
pub(crate) fn schema_before_rows(project: &Project, object: &DataObject, own: &SchemaRef) -> Option<SchemaRef> {
    let is_taken_in =
        object.is_stream() || project.intake(&object.id).is_some() || project.writers(&object.id).is_empty();
    let target = (own.fields().is_empty() && is_taken_in).then(|| Target::of(project, &object.id).ok())??;
    Some(with_origin_columns(&limna_formats::declared_schema(&target.settings?)))
}
