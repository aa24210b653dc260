//! Reads a table's Parquet files without a query. All of it blocks.

use std::fs::File;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::compute::{concat_batches, take_record_batch};
use arrow::datatypes::SchemaRef;
use limna_model::{Context, Result, stored};
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder, RowSelection,
};

use super::conform;
use super::tiles::{self, Tiling};

const BATCH_ROWS: usize = 8_192;

pub(super) type Batches = Box<dyn Iterator<Item = Result<RecordBatch>> + Send>;

struct Opened {
    path: PathBuf,
    file: File,
    footer: ArrowReaderMetadata,
    selection: Option<RowSelection>,
}

impl Opened {
    fn new(path: &Path) -> Result<Self> {
        let attempt = format!("read {}", path.display());
        let file = crate::bucket::fetch(path).and_then(|()| File::open(path)).could_not(&attempt)?;
        Ok(Self {
            footer: ArrowReaderMetadata::load(&file, ArrowReaderOptions::new()).could_not(&attempt)?,
            file,
            path: path.to_owned(),
            selection: None,
        })
    }

    fn value(&self, key: &str) -> Option<&String> {
        self.footer.metadata().file_metadata().key_value_metadata()?.iter().find(|own| own.key == key)?.value.as_ref()
    }

    fn tiling(&self) -> Option<Tiling> {
        let tiling: Tiling = serde_json::from_str(self.value(tiles::KEY)?).ok()?;
        // Another program may have rewritten the file and kept the key.
        (tiling.windows.iter().sum::<usize>() == self.footer.metadata().num_row_groups()).then_some(tiling)
    }

    fn rows<'a>(&self, columns: impl Iterator<Item = &'a str>, row_groups: Range<usize>) -> Result<Batches> {
        let attempt = format!("read {}", self.path.display());
        let builder = ParquetRecordBatchReaderBuilder::new_with_metadata(
            self.file.try_clone().could_not(&attempt)?,
            self.footer.clone(),
        );
        let projection = ProjectionMask::roots(
            builder.parquet_schema(),
            columns.filter_map(|name| builder.schema().index_of(name).ok()),
        );
        let builder =
            builder.with_projection(projection).with_row_groups(row_groups.collect()).with_batch_size(BATCH_ROWS);
        let builder = self.selection.iter().cloned().fold(builder, |builder, rows| builder.with_row_selection(rows));
        Ok(Box::new(builder.build().could_not(&attempt)?.map(move |batch| batch.could_not(&attempt))))
    }

    fn all_rows(&self, schema: &SchemaRef) -> Result<Batches> {
        let (rows, schema) =
            (self.rows(names(schema), 0..self.footer.metadata().num_row_groups())?, Arc::clone(schema));
        Ok(Box::new(rows.map(move |batch| conform(&batch?, &schema))))
    }

    fn window_in_order(&self, schema: &SchemaRef, row_groups: Range<usize>) -> Result<Batches> {
        let columns = names(schema).chain([stored::SEQUENCE_COLUMN, stored::PLACE_COLUMN]);
        let parts: Vec<RecordBatch> = self.rows(columns, row_groups)?.collect::<Result<_>>()?;
        let Some(first) = parts.first() else { return Ok(Box::new(std::iter::empty())) };
        let window = concat_batches(first.schema_ref(), &parts).or_bug()?;
        let order = tiles::arrival_order(&window).unwrap_or_else(|| (0..window.num_rows() as u32).collect());
        let window = conform(&window, schema)?;
        let part = move |start: usize| {
            let rows = order.slice(start, BATCH_ROWS.min(order.len() - start));
            if window.num_columns() == 0 {
                Ok(window.slice(start, rows.len()))
            } else {
                take_record_batch(&window, &rows).or_bug()
            }
        };
        Ok(Box::new((0..parts.iter().map(RecordBatch::num_rows).sum()).step_by(BATCH_ROWS).map(part)))
    }
}

fn names(schema: &SchemaRef) -> impl Iterator<Item = &str> {
    schema.fields().iter().map(|field| field.name().as_str())
}

/// The rows of a file in the order that they came in, with just the columns of `schema`.
pub(super) fn read_parquet(
    path: &Path,
    schema: &SchemaRef,
) -> Result<impl Iterator<Item = Result<RecordBatch>> + Send + use<>> {
    let (opened, schema) = (Opened::new(path)?, Arc::clone(schema));
    let has_origin = opened.footer.schema().index_of(stored::PLACE_COLUMN).is_ok();
    let Some(tiling) = opened.tiling().filter(|tiling| has_origin && tiling.windows.iter().any(|&tiles| tiles > 1))
    else {
        return opened.all_rows(&schema);
    };
    let windows =
        tiling.windows.into_iter().scan(0, |start, tiles| Some(std::mem::replace(start, *start + tiles)..*start));
    Ok(Box::new(windows.flat_map(move |groups| {
        opened.window_in_order(&schema, groups).unwrap_or_else(|error| Box::new(std::iter::once(Err(error))))
    })) as Batches)
}

pub(super) fn read_as_stored(path: &Path, schema: &SchemaRef, selection: Option<RowSelection>) -> Result<Batches> {
    Opened { selection, ..Opened::new(path)? }.all_rows(schema)
}

pub(super) fn tiled_by(path: &Path) -> Result<Option<[String; 2]>> {
    Ok(Opened::new(path)?.tiling().map(|tiling| tiling.columns))
}

pub(super) fn footer_value(path: &Path, key: &str) -> Result<Option<String>> {
    Ok(Opened::new(path)?.value(key).cloned())
}

pub(super) fn count_rows(path: &Path) -> Result<u64> {
    Ok(Opened::new(path)?.footer.metadata().file_metadata().num_rows().unsigned_abs())
}
