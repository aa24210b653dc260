//! The versions of tables. A table's log is the truth, and the metadata repository keeps a copy that does not expire.

use std::sync::Arc;

use limna_metadata::{RawFile, RawSource, TableVersion};
use limna_model::wire::ColumnSummary;
use limna_model::{Context, DataObject, Error, Result};
use limna_query::AsOf;
use limna_storage::{Provenance, Stored};

use crate::container::Table;
use crate::lake::Shared;
use crate::pipelines::Objects;
use crate::summary;

const VERSIONS_PER_WRITE: usize = 500;

pub(crate) struct Version {
    pub(crate) number: i64,
    pub(crate) at: i64,
    pub(crate) rows: i64,
    pub(crate) bytes: i64,
    pub(crate) provenance: Provenance,
    /// If they differ from those before.
    pub(crate) columns: Option<Vec<ColumnSummary>>,
}

impl Version {
    /// Those of a table's originals, which are in order, that went straight into this version.
    pub(crate) fn originals<'a>(
        &self,
        files: &'a [(String, RawFile)],
    ) -> impl Iterator<Item = &'a (String, RawFile)> + use<'a> {
        let ranges = [(true, self.provenance.pushed), (false, self.provenance.imported)];
        ranges.into_iter().filter_map(|(is_pushed, range)| Some((is_pushed, range?))).flat_map(
            move |(is_pushed, [first, last])| {
                let from_first = &files[files.partition_point(|(_, file)| file.first_seq < first)..];
                let within = from_first.iter().take_while(move |(_, file)| file.first_seq <= last);
                within.filter(move |(_, file)| (file.source == RawSource::Push) == is_pushed && file.error.is_none())
            },
        )
    }
}

pub(crate) async fn table_of(objects: Objects<'_>, object: &DataObject) -> Result<Arc<Table>> {
    let none = || Error::invalid(format!("{} has no versions, since it is no Delta table.", object.id));
    objects.own_table(object).await?.ok_or_else(none)
}

/// Copies what is new in the table's log, and gives the table's id if it has one yet.
pub(crate) async fn record(lake: &Shared, table: &Table) -> Result<Option<String>> {
    let Some((id, newest)) = table.stored().version.clone() else { return Ok(None) };
    let (first, mut versions) = (lake.repository.last_version(&id).await?.map_or(0, |last| last + 1), Vec::new());
    for number in first..=newest {
        if let Some(commit) = table.history.commit(number).await? {
            versions.push(TableVersion {
                version: number,
                committed_at: commit.at,
                rows: commit.rows.cast_signed(),
                bytes: commit.bytes.cast_signed(),
                provenance: serde_json::to_string(&commit.provenance).or_bug()?,
                columns: commit
                    .schema
                    .map(|schema| serde_json::to_string(&summary::columns(&schema)))
                    .transpose()
                    .or_bug()?,
            });
        }
        if versions.len() == VERSIONS_PER_WRITE || number == newest {
            lake.repository.add_versions(&id, &std::mem::take(&mut versions)).await?;
        }
    }
    let mut state = table.state.lock();
    if state.stored.version.as_ref().is_some_and(|(_, now)| *now == newest) {
        state.unrecorded_since = None;
    }
    Ok(Some(id))
}

/// Oldest first.
pub(crate) async fn of_table(lake: &Shared, table: &Table) -> Result<Vec<Version>> {
    match record(lake, table).await? {
        Some(id) => recorded(lake, &id).await,
        None => Ok(Vec::new()),
    }
}

pub(crate) async fn recorded(lake: &Shared, table_id: &str) -> Result<Vec<Version>> {
    let mut known = None;
    let version = |own: TableVersion| {
        let is_new = own.columns.is_some() && known != own.columns;
        if is_new {
            known.clone_from(&own.columns);
        }
        Ok(Version {
            number: own.version,
            at: own.committed_at,
            rows: own.rows,
            bytes: own.bytes,
            provenance: serde_json::from_str(&own.provenance)?,
            columns: own.columns.as_deref().filter(|_| is_new).map(serde_json::from_str).transpose()?,
        })
    };
    lake.repository
        .versions(table_id)
        .await?
        .into_iter()
        .map(version)
        .collect::<serde_json::Result<_>>()
        .could_not("read a table's versions")
}

pub(crate) async fn stored_as_of(lake: &Shared, table: &Table, when: AsOf) -> Result<Arc<Stored>> {
    let present = table.stored();
    let Some((id, newest)) = &present.version else {
        return Err(Error::not_found("It has no version yet. Bring it data first."));
    };
    let number = match when {
        AsOf::Version(number) => number,
        AsOf::Time(time) => {
            record(lake, table).await?;
            let too_early = || Error::not_found("It had no version at that time. system.versions lists them.");
            lake.repository.version_at(id, time).await?.ok_or_else(too_early)?
        }
    };
    match number {
        _ if number == *newest => Ok(present),
        _ if (0..*newest).contains(&number) => table.history.version(number).await,
        _ => Err(Error::not_found(format!("There is no version {number}. Choose one from 0 to {newest}."))),
    }
}
