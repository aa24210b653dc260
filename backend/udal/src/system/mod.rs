//! The `system` tables. `catalog-docs/system/` says what each column means.

mod agents;
mod audit;
mod batches;
mod between;
mod feeds;
mod intake;
mod listing;
mod objects;
mod profiles;
mod replication;
mod runs;
mod versions;

use std::sync::Arc;

use limna_model::wire::Role;
use limna_query::Source;

use self::Seen::{ByObject, From, Narrowed};
pub(crate) use self::intake::{landing_files, raw_files};
pub(crate) use self::replication::members_of;
use crate::Lake;

type Open = fn(&Lake) -> Source;

/// Who sees which of a table's rows.
#[derive(Clone, Copy)]
enum Seen {
    /// It lists only the objects that its caller may read.
    ByObject,
    /// Those whose columns of these names all have the id of such an object.
    Narrowed(&'static [&'static str]),
    /// All, for this role and those above. For others it does not exist.
    From(Role),
}

const TABLES: &[(&str, Open, Seen)] = &[
    ("objects", objects::objects, ByObject),
    ("columns", objects::columns, ByObject),
    ("files", objects::files, ByObject),
    ("partitions", objects::partitions, ByObject),
    ("schema_versions", versions::schema_versions, ByObject),
    ("extents", profiles::extents, ByObject),
    ("profiles", profiles::profiles, ByObject),
    ("histograms", profiles::histograms, ByObject),
    ("top_values", profiles::top_values, ByObject),
    ("paths", profiles::paths, ByObject),
    ("lineage", between::lineage, Narrowed(&["from_object", "to_object"])),
    ("column_lineage", between::column_lineage, Narrowed(&["from_object", "to_object"])),
    ("keys", between::keys, ByObject),
    ("joins", between::joins, ByObject),
    ("duplicate_files", intake::duplicate_files, From(Role::Engineer)),
    ("batches", batches::batches, From(Role::Engineer)),
    ("versions", versions::versions, ByObject),
    ("version_inputs", versions::version_inputs, Narrowed(&["input_object"])),
    ("checks", runs::checks, From(Role::Engineer)),
    ("rejects", intake::rejects, ByObject),
    ("feeds", feeds::feeds, From(Role::Engineer)),
    ("agents", agents::agents, From(Role::Engineer)),
    ("replication", replication::actions, From(Role::Engineer)),
    ("replicas", replication::replicas, From(Role::Engineer)),
    ("runs", runs::runs, From(Role::Engineer)),
    ("attempts", runs::attempts, From(Role::Engineer)),
    ("action_runs", runs::action_runs, From(Role::Engineer)),
    ("metrics", runs::metrics, From(Role::Engineer)),
    ("audit", audit::audit, From(Role::Admin)),
];

/// Those that the lake's caller sees.
pub(crate) fn tables_of(lake: &Lake) -> impl Iterator<Item = (&'static str, impl Fn(&Lake) -> Source + use<>)> + use<> {
    let role = lake.caller().role();
    TABLES.iter().filter(move |(.., seen)| !matches!(seen, From(least) if role < *least)).map(|&(name, open, seen)| {
        let source = move |lake: &Lake| match seen {
            Narrowed(columns) if lake.is_restricted() => {
                let ids = Arc::new(lake.readable_ids(&lake.0.configuration.current().project));
                open(lake).narrowed(columns.iter().map(|column| (*column, Arc::clone(&ids))).collect())
            }
            _ => open(lake),
        };
        (name, source)
    })
}
