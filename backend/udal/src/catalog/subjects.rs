//! What the lake declares, as the subjects of pages.

use std::hash::{DefaultHasher, Hash, Hasher};

use limna_catalog::{Declared, Subject};
use limna_model::wire::{Checked, ColumnSummary, PageKind};
use limna_model::{Action, DataObject, Project};

use crate::configuration::Loaded;
use crate::sql::schema_before_rows;
use crate::{Lake, summary, system};

/// Differs once the configuration or the columns of a table do.
pub(super) fn shape(lake: &Lake, loaded: &Loaded) -> u64 {
    let hash = |own: &dyn Fn(&mut DefaultHasher)| {
        let mut hasher = DefaultHasher::new();
        own(&mut hasher);
        hasher.finish()
    };
    let tables = lake.0.tables.all().into_iter().map(|table| {
        let schema = table.state.lock().visible_schema();
        hash(&|hasher| {
            table.name.hash(hasher);
            schema.fields().iter().for_each(|field| (field.name(), field.data_type()).hash(hasher));
        })
    });
    tables.fold(hash(&|hasher| loaded.version.hash(hasher)), u64::wrapping_add)
}

fn stored_columns(lake: &Lake, project: &Project, object: &DataObject) -> Option<Vec<ColumnSummary>> {
    if object.view().is_some() {
        return lake.columns_of_view(project, object).filter(|columns| !columns.is_empty());
    }
    let schema = lake.0.tables.get(&project.table_of(object)?)?.state.lock().visible_schema();
    Some(summary::columns(&schema_before_rows(project, object, &schema).unwrap_or(schema)))
        .filter(|columns| !columns.is_empty())
}

fn of_object(lake: &Lake, project: &Project, object: &DataObject, survey: &Checked) -> Subject {
    let (metadata, keys) = (&object.settings.metadata, object.primary_key().iter().map(|name| (name.clone(), "key")));
    let of_fixes = object.moving_point().into_iter().flat_map(|own| {
        let required = [(own.id, "moving object"), (own.time, "time"), (own.lon, "longitude"), (own.lat, "latitude")];
        required.into_iter().chain(own.alt.map(|name| (name, "altitude")))
    });
    Subject {
        title: metadata.name.clone(),
        summary: metadata.description.clone(),
        subject_area: metadata.subject_area.clone(),
        tags: metadata.tags.clone(),
        columns: stored_columns(lake, project, object).or_else(|| survey.columns.get(&object.id).cloned()),
        roles: keys.chain(of_fixes).chain(object.partitions().into_iter().map(|name| (name, "partition"))).collect(),
        is_feeder: object.is_stream() && project.intake(&object.id).is_some(),
        ..Subject::new(PageKind::DataObject, &object.id, Some(object.zone))
    }
}

fn of_action(project: &Project, action: &Action) -> Subject {
    let (metadata, zone) = (&action.settings.metadata, project.main_output(action).map(|output| output.zone));
    Subject {
        title: metadata.name.clone(),
        summary: metadata.description.clone(),
        tags: metadata.tags.clone(),
        ..Subject::new(PageKind::Action, &action.id, zone)
    }
}

pub(super) fn declared(lake: &Lake, loaded: &Loaded, survey: &Checked) -> Declared {
    let project = &loaded.project;
    let objects = lake.readable(project).map(|object| of_object(lake, project, object, survey));
    let actions =
        project.actions().iter().filter(|action| lake.sees_action(action)).map(|action| of_action(project, action));
    let system = system::tables_of(lake).map(|(name, source)| Subject {
        columns: Some(summary::columns(&source(lake).schema())),
        ..Subject::new(PageKind::SystemTable, name, None)
    });
    Declared {
        subjects: objects.chain(actions).chain(system).collect(),
        nodes: lake.seen_nodes(loaded).unwrap_or_default(),
        column_lineage: survey.column_lineage.clone(),
    }
}
