//! Data objects, and their columns, files and partitions.

use std::collections::BTreeMap;

use limna_model::Result;
use limna_model::wire::{ObjectKind, ObjectSummary, PageColumn, PageKind};
use limna_query::Source;

use super::listing::Column::{Integer, Text, Time};
use super::listing::{Asked, Columns, by_object, whole};
use crate::Lake;
use crate::catalog::source_of;

struct Listed {
    summary: ObjectSummary,
    type_name: String,
    source: Option<String>,
    /// Its owner, subject area, tags and description.
    labels: [Option<String>; 4],
    version: Option<i64>,
}

impl Listed {
    /// None for an object outside the lake, which is not counted.
    fn counted(&self, kinds: &[ObjectKind], count: u64) -> Option<i64> {
        kinds.contains(&self.summary.kind).then_some(count.cast_signed())
    }
}

pub(super) fn objects(lake: &Lake) -> Source {
    const STORED: &[ObjectKind] = &[ObjectKind::Table, ObjectKind::Stream];
    const COLUMNS: Columns<Listed> = &[
        ("object", Text(|own| Some(&own.summary.id))),
        ("zone", Text(|own| Some(own.summary.zone.name()))),
        ("type", Text(|own| Some(&own.type_name))),
        ("source", Text(|own| own.source.as_deref())),
        ("owner", Text(|own| own.labels[0].as_deref())),
        ("subject_area", Text(|own| own.labels[1].as_deref())),
        ("tags", Text(|own| own.labels[2].as_deref())),
        ("description", Text(|own| own.labels[3].as_deref())),
        ("row_count", Integer(|own| own.counted(&[ObjectKind::Table], own.summary.rows))),
        ("bytes", Integer(|own| own.counted(STORED, own.summary.stored_bytes))),
        ("rejected", Integer(|own| own.counted(STORED, own.summary.rejected))),
        ("updated_at", Time(|own| own.summary.updated_at)),
        ("version", Integer(|own| own.version)),
    ];
    whole(lake, COLUMNS, |lake, named| async move {
        let (book, mut rows) = (lake.fresh_book().await?, Vec::new());
        for asked in Asked::all(&lake, named) {
            let (project, object) = (asked.project(), asked.object());
            let table = object.table_name().and_then(|name| lake.0.tables.get(&name));
            rows.push(Listed {
                summary: lake.summary_of(project, object).await?,
                type_name: object.settings.kind.type_name().to_owned(),
                source: source_of(project, object).filter(|_| !lake.is_restricted()),
                labels: book.labels(&PageKind::DataObject.path_of(&object.id)),
                version: table.and_then(|table| Some(table.stored().version.as_ref()?.1)),
            });
        }
        Ok(rows)
    })
}

struct Described {
    object: String,
    position: i64,
    column: PageColumn,
    roles: String,
    description: Option<String>,
}

pub(super) fn columns(lake: &Lake) -> Source {
    const COLUMNS: Columns<Described> = &[
        ("object", Text(|own| Some(&own.object))),
        ("position", Integer(|own| Some(own.position))),
        ("column_name", Text(|own| Some(&own.column.name))),
        ("type", Text(|own| own.column.type_name.as_deref())),
        ("original_name", Text(|own| Some(own.column.original_name.as_ref().unwrap_or(&own.column.name)))),
        ("roles", Text(|own| Some(own.roles.as_str()).filter(|roles| !roles.is_empty()))),
        ("description", Text(|own| own.description.as_deref())),
        ("inherited_from", Text(|own| own.column.inherited_from.as_ref().map(|(object, _)| object.as_str()))),
    ];
    whole(lake, COLUMNS, |lake, named| async move {
        let (book, mut rows) = (lake.whole_book().await?, Vec::new());
        for id in Asked::all(&lake, named).iter().map(|asked| &asked.object().id) {
            for ((column, description), position) in
                book.described_columns(&PageKind::DataObject.path_of(id)).into_iter().zip(1..)
            {
                rows.push(Described {
                    object: id.clone(),
                    position,
                    roles: column.roles.join(", "),
                    column,
                    description,
                });
            }
        }
        Ok(rows)
    })
}

/// A file, or all those of a partition.
#[derive(Default)]
struct Stock {
    name: String,
    partition: Option<String>,
    files: i64,
    /// A folder's files are not counted.
    rows: Option<i64>,
    bytes: i64,
    written_at: i64,
}

async fn files_of(asked: Asked) -> Result<Vec<Stock>> {
    let file = |name, partition: &limna_model::Partition, rows, bytes: u64, written_at| {
        let partition = Some(partition.to_string()).filter(|_| !partition.0.is_empty());
        Stock { name, partition, files: 1, rows, bytes: bytes.cast_signed(), written_at }
    };
    if let Some(table) = asked.objects().own_table(asked.object()).await? {
        let stored = table.stored();
        return Ok(limna_storage::files_to_scan(stored.files.iter().map(AsRef::as_ref), false)
            .iter()
            .map(|own| {
                file(own.name.clone(), &own.partition, Some(own.rows().cast_signed()), own.bytes, own.written_at)
            })
            .collect());
    }
    let files = asked.objects().named_files(asked.object()).await?;
    Ok(files
        .into_iter()
        .map(|(name, own)| file(name, &own.partition, None, own.bytes, (own.modified / 1_000).cast_signed()))
        .collect())
}

pub(super) fn files(lake: &Lake) -> Source {
    const COLUMNS: Columns<(String, Stock)> = &[
        ("object", Text(|(id, _)| Some(id))),
        ("name", Text(|(_, file)| Some(&file.name))),
        ("partition_values", Text(|(_, file)| file.partition.as_deref())),
        ("row_count", Integer(|(_, file)| file.rows)),
        ("bytes", Integer(|(_, file)| Some(file.bytes))),
        ("written_at", Time(|(_, file)| Some(file.written_at))),
    ];
    by_object(lake, COLUMNS, files_of)
}

pub(super) fn partitions(lake: &Lake) -> Source {
    const COLUMNS: Columns<(String, Stock)> = &[
        ("object", Text(|(id, _)| Some(id))),
        ("partition_values", Text(|(_, all)| all.partition.as_deref())),
        ("files", Integer(|(_, all)| Some(all.files))),
        ("row_count", Integer(|(_, all)| all.rows)),
        ("bytes", Integer(|(_, all)| Some(all.bytes))),
        ("written_at", Time(|(_, all)| Some(all.written_at))),
    ];
    by_object(lake, COLUMNS, |asked| async move {
        let mut partitions: BTreeMap<String, Stock> = BTreeMap::new();
        for file in files_of(asked).await? {
            let Some(values) = file.partition.clone() else { continue };
            let all = partitions.entry(values).or_default();
            let (rows, written_at) =
                (file.rows.map(|rows| rows + all.rows.unwrap_or(0)), all.written_at.max(file.written_at));
            *all = Stock { files: all.files + 1, rows, bytes: all.bytes + file.bytes, written_at, ..file };
        }
        Ok(partitions.into_values().collect())
    })
}
