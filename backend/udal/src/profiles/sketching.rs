//! Reads into sketches those files of a table that have none yet.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use arrow::datatypes::{Schema, SchemaRef};
use limna_model::{Error, Result, stored};
use limna_profile::{Locator, Sketch};
use limna_storage::{DataFile, Stored, blocking};
use tokio_util::sync::CancellationToken;

use crate::lake::{Shared, check_open};

/// Smaller files share a sketch, since a feed makes one every few seconds.
const SMALL_FILE_ROWS: u64 = 50_000;
const SEGMENT_ROWS: u64 = 1_000_000;
const SEGMENT_FILES: usize = 1_000;

/// Some files and their sketch, which is of no use once one of them is gone.
#[derive(Default)]
struct Segment {
    /// Of the sketch that is stored for some or all of them.
    id: Option<i64>,
    is_stored: bool,
    files: Vec<String>,
    rows: u64,
    sketch: Sketch,
}

impl Segment {
    fn has_room(&self) -> bool {
        self.rows < SEGMENT_ROWS.min(SMALL_FILE_ROWS * self.files.len() as u64) && self.files.len() < SEGMENT_FILES
    }
}

/// Blocks.
fn sketch_of(file: &DataFile, schema: &SchemaRef, locator: &Locator, closing: &CancellationToken) -> Result<Sketch> {
    let mut fields: Vec<_> = schema.fields().iter().filter(|field| !stored::is_hidden(field.name())).cloned().collect();
    fields.sort_by_key(|field| !locator.columns().contains(&field.name().as_str()));
    let (mut columns, mut rows) = (Sketch::default(), Sketch::default());
    for (part, fields) in fields.chunks(Sketch::COLUMNS_AT_ONCE).enumerate() {
        columns.add_columns(file.read_in_any_order(&Arc::new(Schema::new(fields.to_vec())))?.map(|batch| {
            let batch = check_open(closing).and(batch)?;
            if part == 0 {
                rows.add_rows(&batch, locator)?;
            }
            Ok(batch)
        }))?;
    }
    columns.merge(rows);
    Ok(columns)
}

pub(super) async fn sketch_table(lake: &Shared, table_id: &str, stored: &Stored, locator: &Locator) -> Result<Sketch> {
    let (repository, roles) = (&lake.repository, locator.columns().join("\n"));
    let rows_of: HashMap<&String, u64> = stored.files.iter().map(|file| (&file.name, file.rows())).collect();
    let (mut total, mut covered, mut dropped, mut open) =
        (Sketch::default(), HashSet::new(), Vec::new(), Segment::default());
    for entry in repository.sketches(table_id).await? {
        let rows: Option<u64> =
            entry.files.iter().map(|name| rows_of.get(name).filter(|_| !covered.contains(name))).sum();
        let bytes =
            if rows.is_some() && entry.roles == roles { repository.sketch(entry.id).await? } else { Vec::new() };
        let Some((sketch, rows)) = Sketch::from_bytes(&bytes).filter(|sketch| sketch.fits(&stored.schema)).zip(rows)
        else {
            dropped.push(entry.id);
            continue;
        };
        covered.extend(entry.files.iter().cloned());
        let segment = Segment { id: Some(entry.id), is_stored: true, files: entry.files, rows, sketch };
        total.merge(if segment.has_room() { std::mem::replace(&mut open, segment) } else { segment }.sketch);
    }
    if !dropped.is_empty() {
        repository.replace_sketches(table_id, &dropped, None).await?;
    }

    let mut close = async |segment: Segment| {
        if !segment.is_stored && !segment.files.is_empty() {
            let bytes = segment.sketch.to_bytes()?;
            repository
                .replace_sketches(table_id, segment.id.as_slice(), Some((&segment.files, &roles, &bytes)))
                .await?;
        }
        total.merge(segment.sketch);
        Ok::<_, Error>(())
    };
    for file in &stored.files {
        if covered.contains(&file.name) {
            continue;
        }
        let (own, schema, locator, closing) =
            (Arc::clone(file), Arc::clone(&stored.schema), locator.clone(), lake.closing.clone());
        let sketch = blocking(move || sketch_of(&own, &schema, &locator, &closing)).await?;
        if file.rows() >= SMALL_FILE_ROWS {
            close(Segment { files: vec![file.name.clone()], sketch, ..Segment::default() }).await?;
            continue;
        }
        open.files.push(file.name.clone());
        open.sketch.merge(sketch);
        (open.rows, open.is_stored) = (open.rows + file.rows(), false);
        if !open.has_room() {
            close(std::mem::take(&mut open)).await?;
        }
    }
    close(open).await?;
    Ok(total)
}
