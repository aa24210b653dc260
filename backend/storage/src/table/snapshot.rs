//! Reads one version of a Delta table from its log.

use std::path::Path;
use std::sync::Arc;

use arrow::datatypes::Schema;
use deltalake_core::kernel::engine::arrow_conversion::TryFromKernel;
use deltalake_core::kernel::scalars::ScalarExt;
use deltalake_core::{DeltaResult, DeltaTableError};
use limna_model::{Partition, stored};

use super::{DataFile, Origin, Replicated, Statistics, Stored, count_rows};
use crate::Sequence;

pub(super) const PUSH_MARKER: &str = "limna.push";
pub(super) const IMPORT_MARKER: &str = "limna.import";
pub(super) const REMOVAL_MARKER: &str = "limna.removal";
pub(super) const REBUILD_MARKER: &str = "limna.rebuild";
pub(super) const REPLICA_PROPERTY: &str = "limna.replica";
pub(super) const REPLICA_MARKERS: [&str; 4] =
    ["limna.replica.pushed", "limna.replica.imported", "limna.replica.copied", "limna.replica.floor"];

/// An action's rows have no hidden columns. Their origin is in the name of their file instead.
pub(super) fn file_name(origin: Option<Origin>) -> String {
    let unique = uuid::Uuid::new_v4();
    match origin {
        Some((sequence, first_row)) => format!("rows-{}-{first_row}-{unique}.parquet", sequence.0),
        None => format!("part-{unique}.parquet"),
    }
}

pub(super) fn bundle_name() -> String {
    format!("bundle-{}.parquet", uuid::Uuid::new_v4())
}

pub(super) fn origin_in(name: &str) -> Option<Origin> {
    let mut parts = name.strip_prefix("rows-")?.split('-');
    Some((Sequence(parts.next()?.parse().ok()?), parts.next()?.parse().ok()?))
}

fn is_unique_after(prefix: &str, name: &str) -> bool {
    let unique = name.strip_prefix(prefix).and_then(|name| name.strip_suffix(".parquet"));
    unique.is_some_and(|unique| uuid::Uuid::try_parse(unique).is_ok())
}

pub(super) fn is_bundle(name: &str) -> bool {
    is_unique_after("bundle-", name)
}

pub(super) fn is_own_file(name: &str) -> bool {
    origin_in(name).is_some() || is_unique_after("part-", name) || is_bundle(name)
}

pub(super) fn version_of(table: &deltalake_core::DeltaTable) -> Option<(String, i64)> {
    let snapshot = table.snapshot().ok()?;
    Some((snapshot.metadata().id().to_owned(), snapshot.version().try_into().ok()?))
}

pub(super) async fn read(table: &deltalake_core::DeltaTable, folder: &Path) -> DeltaResult<Stored> {
    let (snapshot, log) = (table.snapshot()?, table.log_store());
    let schema = Arc::new(Schema::try_from_kernel(snapshot.schema().as_ref())?);
    let partition_columns = snapshot.metadata().partition_columns().to_vec();
    let unsupported =
        |what: &str| DeltaTableError::generic(format!("it has {what}, which Limna cannot read. Write it without"));
    if snapshot.metadata().configuration().get("delta.columnMapping.mode").is_some_and(|mode| mode != "none") {
        return Err(unsupported("column mapping"));
    }
    let has_origin_columns = schema.field_with_name(stored::SEQUENCE_COLUMN).is_ok();
    let (mut files, mut foreign_rows) = (Vec::new(), 0);
    for entry in snapshot.log_data().iter() {
        if entry.deletion_vector_descriptor().is_some() {
            return Err(unsupported("deletion vectors"));
        }
        let name = entry.path().into_owned();
        let statistics = match entry.stats().and_then(|json| Statistics::from_json(&json, &schema)) {
            Some(statistics) => statistics,
            None => Statistics::of_rows(count_rows(&folder.join(&name)).map_err(DeltaTableError::generic)?),
        };
        let values = entry.partition_values();
        let value = |column: &String| {
            let values = values.as_ref()?;
            let index = values.fields().iter().position(|field| field.name() == column)?;
            Some(&values.values()[index]).filter(|value| !value.is_null()).map(|value| value.serialize())
        };
        let partition = super::respell_partition(
            &Partition(partition_columns.iter().map(|column| (column.clone(), value(column))).collect()),
            &schema,
        );
        let mut origin = origin_in(&name);
        if origin.is_none() && !has_origin_columns && !is_bundle(&name) {
            origin = Some((Stored::FOREIGN, foreign_rows + 1));
            foreign_rows += statistics.rows.cast_signed();
        }
        let file = DataFile::outside(&folder.join(&name), entry.size().unsigned_abs(), statistics.rows, partition);
        let (file, written_at) = (file.map_err(DeltaTableError::generic)?, entry.modification_time() * 1_000);
        let file = DataFile { name, written_at, origin, statistics, ..file };
        files.extend(file.unbundled(&schema).map_err(DeltaTableError::generic)?);
    }
    files.sort_by_key(|file| file.order());
    let marked = async |marker| {
        snapshot.transaction_version(&log, marker).await.map(|version| Sequence::from_i64(version.unwrap_or(0)))
    };
    let at_least = if foreign_rows > 0 { Stored::FOREIGN } else { Sequence::default() };
    let mut replicated = None;
    if let Some(shape) = snapshot.metadata().configuration().get(REPLICA_PROPERTY) {
        let [pushed, imported, copied, floor] = REPLICA_MARKERS;
        replicated = Some(Replicated {
            pushed: marked(pushed).await?,
            imported: marked(imported).await?,
            copied: marked(copied).await?,
            floor: marked(floor).await?.0,
            shape: shape.clone(),
        });
    }
    Ok(Stored {
        replicated,
        version: version_of(table),
        schema,
        partition_columns,
        files,
        pushed_through: marked(PUSH_MARKER).await?,
        last_import: marked(IMPORT_MARKER).await?.max(at_least),
        last_removal: marked(REMOVAL_MARKER).await?,
        last_rebuild: marked(REBUILD_MARKER).await?,
    })
}
