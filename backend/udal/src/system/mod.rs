//! The `system` tables. `catalog-docs/system/` says what each column means.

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

use limna_query::Source;

pub(crate) use self::intake::{landing_files, raw_files};
pub(crate) use self::replication::members_of;
use crate::Lake;

type Open = fn(&Lake) -> Source;

pub(crate) const TABLES: &[(&str, Open)] = &[
    ("objects", objects::objects),
    ("columns", objects::columns),
    ("files", objects::files),
    ("partitions", objects::partitions),
    ("schema_versions", versions::schema_versions),
    ("extents", profiles::extents),
    ("profiles", profiles::profiles),
    ("histograms", profiles::histograms),
    ("top_values", profiles::top_values),
    ("paths", profiles::paths),
    ("lineage", between::lineage),
    ("column_lineage", between::column_lineage),
    ("keys", between::keys),
    ("joins", between::joins),
    ("duplicate_files", intake::duplicate_files),
    ("batches", batches::batches),
    ("versions", versions::versions),
    ("version_inputs", versions::version_inputs),
    ("checks", runs::checks),
    ("rejects", intake::rejects),
    ("feeds", feeds::feeds),
    ("replication", replication::actions),
    ("replicas", replication::replicas),
    ("runs", runs::runs),
    ("attempts", runs::attempts),
    ("action_runs", runs::action_runs),
    ("metrics", runs::metrics),
];
