use std::collections::HashSet;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use limna_connectors::files::Folder;
use limna_formats::declared::{FileFormat, RowWriter};
use limna_model::settings::SaveMode;
use limna_model::{Context, Error, Partition, Result};
use limna_storage::{PartitionFile, Partitioned};
use limna_storage::{conform, now_micros};
use tempfile::TempPath;

use super::{Sink, Staged, Tally, WritePlan};
use crate::pipelines::planning::{PlannedOutput, Step};
use crate::pipelines::read_files::{in_files, path_columns};

struct Draft {
    writer: RowWriter,
    schema: SchemaRef,
    path: TempPath,
}

impl PartitionFile for Draft {
    type Closed = TempPath;

    fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        self.writer.write(&conform(batch, &self.schema)?)
    }

    fn close(self) -> Result<TempPath> {
        self.writer.finish().map(|()| self.path)
    }
}

struct FileSink<'a> {
    plan: &'a WritePlan,
    folder: Folder,
    ending: String,
    drafts: Partitioned<'a, Draft>,
    rows: u64,
}

impl Step<'_> {
    pub(super) fn file_sink<'a>(&self, output: &'a PlannedOutput<'_>) -> Result<Box<dyn Sink + 'a>> {
        let (plan, folder) = (&output.plan, self.objects.folder(output.object)?);
        let format =
            FileFormat::of(&output.object.settings.kind).ok_or_else(|| Error::internal("files that take no rows"))?;
        let (schema, ending, place) =
            (in_files(&plan.schema, &path_columns(output.object, None)), format.ending(), folder.clone());
        let create = move || {
            let (file, path) = place.draft()?.into_parts();
            Ok(Draft { writer: RowWriter::new(file, &format, &schema)?, schema: Arc::clone(&schema), path })
        };
        Ok(Box::new(FileSink {
            plan,
            folder,
            ending,
            drafts: Partitioned::new(&plan.partition_columns, create),
            rows: 0,
        }))
    }
}

impl Sink for FileSink<'_> {
    fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        self.rows += batch.num_rows() as u64;
        if batch.num_rows() == 0 { Ok(()) } else { self.drafts.write(batch) }
    }

    fn finish(mut self: Box<Self>) -> Result<(Staged, Tally)> {
        let mut stored = self.folder.list()?;
        // A file without rows still tells its readers the columns.
        if self.rows == 0 && (self.plan.replaces_all() || stored.is_empty()) {
            self.drafts.write(&RecordBatch::new_empty(Arc::clone(&self.plan.incoming)))?;
        }
        let (mut changes, mut tally) = (self.folder.changes(), Tally { inserted: self.rows, ..Tally::default() });
        let (mut drafts, mut written, now) = (Vec::new(), HashSet::new(), now_micros());
        for (partition, draft) in self.drafts.finish()? {
            let partition: Partition = partition.narrowed(&self.folder.partition_columns);
            // Names sort as the files were written.
            let path = self.folder.place(&partition, &format!("part-{now}-{:05}.{}", tally.files, self.ending));
            (tally.files, tally.bytes) =
                (tally.files + 1, tally.bytes + draft.metadata().could_not("write a file")?.len());
            written.insert(partition);
            drafts.push(self.folder.publish(&mut changes, draft, path)?);
        }
        stored.retain(|file| self.plan.replace.removes(&file.partition, written.contains(&file.partition)));
        changes.delete(stored);
        if self.plan.mode == SaveMode::OverwritePreserveDirectories {
            changes.keep_empty_folders();
        }
        Ok((Staged::Files { changes, drafts }, tally))
    }
}
