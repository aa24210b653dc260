//! How each ReplicateAction and each of its tables is doing.

use futures::{StreamExt, stream};
use limna_model::wire::{ReplicaState, ReplicaStatus, Replication};
use limna_model::{DataObject, Project};
use limna_query::Source;

use super::listing::Column::{Integer, Number, Text, Time};
use super::listing::{Columns, listing, whole};
use crate::Lake;

pub(super) fn actions(lake: &Lake) -> Source {
    const COLUMNS: Columns<Replication> = &[
        ("action", Text(|own| Some(&own.action))),
        ("stream", Text(|own| Some(&own.stream))),
        ("tables", Integer(|own| Some(own.tables.len() as i64))),
        (
            "failed",
            Integer(|own| Some(own.tables.iter().filter(|own| own.state == ReplicaState::Failed).count() as i64)),
        ),
        ("backlog", Integer(|own| Some(own.backlog.cast_signed()))),
        ("slot", Text(|own| Some(&own.slot.as_ref()?.name))),
        ("slot_state", Text(|own| Some(&own.slot.as_ref()?.state))),
        ("retained_bytes", Integer(|own| Some(own.slot.as_ref()?.retained_bytes?.cast_signed()))),
        ("error", Text(|own| own.error.as_deref())),
    ];
    whole(lake, COLUMNS, |lake, _| async move { Ok(lake.replications()) })
}

pub(super) fn replicas(lake: &Lake) -> Source {
    tables(lake, None)
}

pub(crate) fn members_of(lake: &Lake, project: &Project, object: &DataObject) -> Option<Source> {
    let action = || project.replicator(&object.id).map(|action| action.id.clone()).unwrap_or_default();
    object.is_table_set().then(|| tables(lake, Some(action())))
}

fn tables(lake: &Lake, only: Option<String>) -> Source {
    const COLUMNS: Columns<(String, ReplicaStatus)> = &[
        ("object", Text(|(_, own)| Some(&own.id))),
        ("source_table", Text(|(_, own)| own.source_table.as_deref())),
        ("action", Text(|(action, _)| Some(action))),
        ("state", Text(|(_, own)| Some(own.state.name()))),
        ("row_count", Integer(|(_, own)| Some(own.rows.cast_signed()))),
        ("copied", Integer(|(_, own)| Some(own.copied.cast_signed()))),
        ("inserts", Integer(|(_, own)| Some(own.inserts.cast_signed()))),
        ("updates", Integer(|(_, own)| Some(own.updates.cast_signed()))),
        ("deletes", Integer(|(_, own)| Some(own.deletes.cast_signed()))),
        ("truncates", Integer(|(_, own)| Some(own.truncates.cast_signed()))),
        ("repeats", Integer(|(_, own)| Some(own.repeats.cast_signed()))),
        ("unmatched", Integer(|(_, own)| Some(own.unmatched.cast_signed()))),
        ("delay_seconds", Number(|(_, own)| own.delay_seconds)),
        ("last_change_at", Time(|(_, own)| own.last_change_at)),
        ("error", Text(|(_, own)| own.error.as_deref())),
    ];
    let lake = lake.clone();
    listing(COLUMNS, move || {
        let all = lake.replications().into_iter().filter(|own| only.as_ref().is_none_or(|id| *id == own.action));
        let rows = all.flat_map(|own| own.tables.into_iter().map(move |table| (own.action.clone(), table)));
        stream::iter([Ok(rows.collect())]).boxed()
    })
}
