//! Rows that are needed more than once: in memory while they are few, and else on disk.

use std::fs::File;
use std::io::{BufReader, BufWriter};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use arrow::ipc::reader::StreamReader;
use arrow::ipc::writer::StreamWriter;
use futures::StreamExt;
use limna_model::{Context, Result};
use limna_query::Source;
use limna_storage::conform;
use tempfile::TempPath;

pub(crate) const MEMORY_BYTES: usize = 192 << 20;
const SPILL: &str = "keep rows on disk";

pub type Rows = Box<dyn Iterator<Item = Result<RecordBatch>> + Send>;

/// Blocks.
pub struct Spool {
    scratch: PathBuf,
    rows: Contents,
    writer: Option<StreamWriter<BufWriter<File>>>,
}

struct Contents {
    schema: SchemaRef,
    first: Vec<RecordBatch>,
    rest: Option<TempPath>,
    rows: u64,
    bytes: usize,
}

#[derive(Clone)]
pub struct Spooled(Arc<Contents>);

impl Spool {
    pub fn new(scratch: &Path, schema: &SchemaRef) -> Self {
        let rows = Contents { schema: Arc::clone(schema), first: Vec::new(), rest: None, rows: 0, bytes: 0 };
        Self { scratch: scratch.to_owned(), rows, writer: None }
    }

    pub fn push(&mut self, batch: &RecordBatch) -> Result<()> {
        if batch.num_rows() == 0 {
            return Ok(());
        }
        let batch = conform(batch, &self.rows.schema)?;
        self.rows.rows += batch.num_rows() as u64;
        self.rows.bytes +=
            batch.columns().iter().map(|array| array.to_data().get_slice_memory_size().unwrap_or(0)).sum::<usize>();
        if self.rows.bytes <= MEMORY_BYTES {
            self.rows.first.push(batch);
            return Ok(());
        }
        let writer = match &mut self.writer {
            Some(writer) => writer,
            none => {
                let (file, path) = tempfile::NamedTempFile::new_in(&self.scratch).could_not(SPILL)?.into_parts();
                self.rows.rest = Some(path);
                none.insert(StreamWriter::try_new_buffered(file, &self.rows.schema).could_not(SPILL)?)
            }
        };
        writer.write(&batch).could_not(SPILL)
    }

    pub fn finish(mut self) -> Result<Spooled> {
        self.writer.iter_mut().try_for_each(|writer| writer.finish().and_then(|()| writer.flush())).could_not(SPILL)?;
        Ok(Spooled(Arc::new(self.rows)))
    }
}

impl Spooled {
    pub fn schema(&self) -> &SchemaRef {
        &self.0.schema
    }

    pub fn rows(&self) -> u64 {
        self.0.rows
    }

    pub(crate) fn bytes(&self) -> usize {
        self.0.bytes
    }

    /// In the order in which they came.
    pub fn read(&self) -> Rows {
        let contents = Arc::clone(&self.0);
        let rest = self.0.rest.is_some().then_some(Arc::clone(&contents)).into_iter().flat_map(|contents| -> Rows {
            let open = |path| StreamReader::try_new(BufReader::new(File::open(path)?), None);
            match contents.rest.as_ref().map(open) {
                Some(Ok(batches)) => {
                    Box::new(batches.map(move |batch| conform(&batch.could_not(SPILL)?, &contents.schema)))
                }
                failed => Box::new(failed.and_then(Result::err).into_iter().map(|cause| Err(cause).could_not(SPILL))),
            }
        });
        Box::new((0..contents.first.len()).map(move |index| Ok(contents.first[index].clone())).chain(rest))
    }

    /// As the traits of extensions take them.
    pub fn reader(&self) -> limna_extensions::Rows {
        limna_extensions::host::reader(Arc::clone(self.schema()), self.read())
    }

    pub fn source(&self) -> Source {
        let rows = self.clone();
        Source::stream(limna_formats::with_null_types(self.schema()), move || {
            futures::stream::iter(rows.read()).boxed()
        })
    }
}
