//! Keeps the small files of many imports and writes in one Parquet file.
//!
//! Subscribers, incremental actions and repeated imports need each write apart. So a bundle's footer lists its members,
//! and each stays a [`DataFile`] with its name, origin and bounds. Only Delta's log and a scan see the bundle.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;

use arrow::datatypes::{Schema, SchemaRef};
use limna_model::{Context, Error, Partition, Result};
use parquet::arrow::arrow_reader::RowSelection;
use serde::{Deserialize, Serialize};

use super::compaction::{MAX_ROWS, MOST_FILES, choose};
use super::statistics::Statistics;
use super::{DataFile, FEWEST_TILED_ROWS, FileWriter, Removed, StagedFile, reading, snapshot};

const KEY: &str = "limna.members";
const LARGEST_MEMBER_BYTES: u64 = 4 << 20;
/// A member counts as so much larger for each column, which keeps the footer of a wide table small.
const BYTES_PER_BOUND: u64 = 4 << 10;

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Member {
    name: String,
    written_at: i64,
    /// As in Delta's log.
    stats: String,
}

/// Where a member's rows are.
#[derive(Clone, Debug)]
pub(super) struct Place {
    bundle: Arc<DataFile>,
    first_row: u64,
}

impl Place {
    pub(super) fn is_first(&self) -> bool {
        self.first_row == 0
    }

    pub(super) fn selection(&self, rows: u64) -> RowSelection {
        let own = self.first_row as usize..(self.first_row + rows) as usize;
        RowSelection::from_consecutive_ranges([own].into_iter(), self.bundle.rows() as usize)
    }
}

impl DataFile {
    /// Its bundle, if it is in one.
    pub fn on_disk(&self) -> &Self {
        self.place.as_ref().map_or(self, |place| &place.bundle)
    }

    /// The members of a bundle, and any other file itself. Blocks.
    pub(super) fn unbundled(self, schema: &Schema) -> Result<Vec<Arc<Self>>> {
        // Whoever reads a file that has expired is told so.
        if !snapshot::is_bundle(&self.name) || !crate::bucket::exists(&self.path).unwrap_or(true) {
            return Ok(vec![Arc::new(self)]);
        }
        let attempt = format!("read the members of {}", self.path.display());
        let listed = reading::footer_value(&self.path, KEY)?.unwrap_or_default();
        let members: Vec<Member> = serde_json::from_str(&listed).could_not(&attempt)?;
        let (bundle, mut end) = (Arc::new(self), 0);
        let share = |rows: u64| bundle.bytes * rows / bundle.rows().max(1);
        let member = |Member { name, written_at, stats }| {
            let statistics = Statistics::from_json(&stats, schema).ok_or("one has no rows").could_not(&attempt)?;
            let first_row = end;
            end += statistics.rows;
            Ok(Arc::new(Self {
                origin: snapshot::origin_in(&name),
                name,
                written_at,
                bytes: share(end) - share(first_row),
                statistics,
                place: Some(Place { bundle: Arc::clone(&bundle), first_row }),
                ..Self::clone(&bundle)
            }))
        };
        members.into_iter().map(member).collect()
    }
}

/// The files to open for the rows of these. With `keeps_order`, a bundle comes again wherever its members are apart.
pub fn files_to_scan<'a>(files: impl IntoIterator<Item = &'a DataFile>, keeps_order: bool) -> Vec<DataFile> {
    let (mut groups, mut latest) = (Vec::<Vec<&DataFile>>::new(), HashMap::<&str, (usize, u64)>::new());
    for file in files {
        let mut at = groups.len();
        if let Some(Place { bundle, first_row }) = &file.place {
            let goes_on = |&&(group, row): &&(usize, u64)| !keeps_order || (group + 1 == at && row < *first_row);
            at = latest.get(bundle.name.as_str()).filter(goes_on).map_or(at, |own| own.0);
            latest.insert(&bundle.name, (at, *first_row));
        }
        groups.resize_with(groups.len().max(at + 1), Vec::new);
        groups[at].push(file);
    }
    let joined = |group: Vec<&DataFile>| {
        let whole = group[0].on_disk();
        let rows = group.iter().filter_map(|own| own.place.as_ref().map(|at| at.first_row..at.first_row + own.rows()));
        if group.iter().map(|own| own.rows()).sum::<u64>() == whole.rows() {
            return whole.clone();
        }
        let removed = Removed::all_but(whole.rows() as usize, rows.flatten().map(|row| row as usize));
        DataFile { removed: Some(Arc::new(removed)), ..whole.clone() }
    };
    groups.into_iter().map(joined).collect()
}

/// Some of these files that are to become one bundle. They have one partition, and keep their order.
pub fn worth_bundling<'a>(files: impl IntoIterator<Item = &'a Arc<DataFile>>) -> Option<Vec<Arc<DataFile>>> {
    // A larger one may be tiled.
    let is_small = |file: &&Arc<DataFile>| {
        file.place.is_some() || (file.rows() < FEWEST_TILED_ROWS && file.bytes < LARGEST_MEMBER_BYTES)
    };
    let (mut partitions, mut places) = (HashMap::<&Partition, Vec<Vec<_>>>::new(), HashMap::new());
    for file in files.into_iter().filter(is_small) {
        let on_disk = partitions.entry(&file.partition).or_default();
        let at = *places.entry(&file.on_disk().name).or_insert(on_disk.len());
        on_disk.resize_with(on_disk.len().max(at + 1), Vec::new);
        on_disk[at].push(file);
    }
    let size = |members: &Vec<&Arc<DataFile>>| {
        let rows = members.iter().map(|own| own.rows().max(MAX_ROWS / MOST_FILES as u64));
        let bytes = members.iter().map(|own| own.bytes + BYTES_PER_BOUND * own.statistics.nulls.len() as u64);
        (rows.sum(), bytes.sum())
    };
    partitions.into_values().find_map(|on_disk| {
        let chosen = choose(&Vec::from_iter(on_disk.iter().map(size)))?;
        let mut members = Vec::from_iter(on_disk[chosen].iter().flatten().copied().cloned());
        members.sort_by_key(|file| file.order());
        Some(members)
    })
}

/// The files must have one partition. It stops if `go_on` fails. Blocks.
pub fn bundle(
    files: &[Arc<DataFile>],
    schema: &SchemaRef,
    scratch: &Path,
    go_on: impl Fn() -> Result<()>,
) -> Result<StagedFile> {
    let member = |own: &Arc<DataFile>| Member {
        name: own.name.clone(),
        written_at: own.written_at,
        stats: own.statistics.to_json(),
    };
    let members = serde_json::to_string(&Vec::from_iter(files.iter().map(member))).or_bug()?;
    let mut writer = FileWriter::new(scratch).of_one_file(KEY, members);
    for file in files_to_scan(files.iter().map(AsRef::as_ref), true) {
        file.read(schema)?.try_for_each(|batch| writer.write(&go_on().and(batch)?, schema))?;
    }
    let staged = writer.finish()?.pop().filter(|own| own.rows() == files.iter().map(|own| own.rows()).sum::<u64>());
    let staged = staged.ok_or_else(|| Error::internal("a bundle has other rows than its members"))?;
    Ok(StagedFile { name: Some(snapshot::bundle_name()), partition: files[0].partition.clone(), ..staged })
}

/// For each bundle that loses members, those that stay.
pub(super) fn survivors(files: &[Arc<DataFile>], remove: &HashSet<String>) -> Vec<Vec<Arc<DataFile>>> {
    let (leaving, staying): (Vec<_>, Vec<_>) =
        files.iter().filter(|own| own.place.is_some()).partition(|own| remove.contains(&own.name));
    let (broken, mut by_bundle) =
        (HashSet::<&String>::from_iter(leaving.iter().map(|own| &own.on_disk().name)), HashMap::<_, Vec<_>>::new());
    for file in staying.into_iter().filter(|own| broken.contains(&own.on_disk().name)) {
        by_bundle.entry(&file.on_disk().name).or_default().push(Arc::clone(file));
    }
    by_bundle.into_values().collect()
}
