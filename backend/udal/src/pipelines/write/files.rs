//! Writes rows to a folder, as one new file for each partition.

use std::collections::HashSet;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use limna_connectors::files::Folder;
use limna_connectors::object::{DataObject, Replace, Tally, Transaction, Writing};
use limna_extensions::host;
use limna_formats::declared::{FileFormat, RowWriter};
use limna_model::settings::SaveMode;
use limna_model::{Context, Error, Partition, Result};
use limna_storage::{PartitionFile, Partitioned, conform, now_micros};
use tempfile::TempPath;

use super::makes_way;
use crate::pipelines::Objects;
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

pub(super) struct FolderWrite<'a> {
    objects: Objects<'a>,
    output: &'a PlannedOutput<'a>,
    folder: Folder,
    format: FileFormat,
}

impl Step<'_> {
    pub(super) fn folder_write<'a>(&'a self, output: &'a PlannedOutput<'_>) -> Result<FolderWrite<'a>> {
        let format =
            FileFormat::of(&output.object.settings.kind).ok_or_else(|| Error::internal("files that take no rows"))?;
        Ok(FolderWrite { objects: self.objects, output, folder: self.objects.folder(output.object)?, format })
    }
}

impl DataObject for FolderWrite<'_> {
    fn write(&self, _: &limna_extensions::Context, writing: Writing<'_>) -> limna_extensions::Result<Transaction> {
        let (Self { folder, format, output, .. }, incoming) = (self, writing.rows.schema());
        let schema = in_files(&writing.columns, &path_columns(output.object, None));
        let create = || {
            let (file, path) = folder.draft()?.into_parts();
            Ok(Draft { writer: RowWriter::new(file, format, &schema)?, schema: Arc::clone(&schema), path })
        };
        let (mut open, mut tally) = (Partitioned::new(&output.plan.partition_columns, create), Tally::default());
        for batch in host::batches(writing.rows).filter(|own| own.as_ref().map_or(true, |own| own.num_rows() > 0)) {
            let batch = batch?;
            tally.inserted += batch.num_rows() as u64;
            open.write(&batch)?;
        }
        let mut stored = folder.list()?;
        // A file without rows still tells its readers the columns.
        if tally.inserted == 0 && (writing.replace == Replace::All || stored.is_empty()) {
            open.write(&RecordBatch::new_empty(incoming))?;
        }
        let (mut changes, mut drafts, mut written, now) = (folder.changes(), Vec::new(), HashSet::new(), now_micros());
        for (partition, draft) in open.finish()? {
            let partition: Partition = partition.narrowed(&folder.partition_columns);
            // Names sort as the files were written.
            let path = folder.place(&partition, &format!("part-{now}-{:05}.{}", tally.files, format.ending()));
            (tally.files, tally.bytes) =
                (tally.files + 1, tally.bytes + draft.metadata().could_not("write a file")?.len());
            written.insert(partition);
            drafts.push(folder.publish(&mut changes, draft, path)?);
        }
        stored.retain(|file| makes_way(&writing.replace, &file.partition, written.contains(&file.partition)));
        changes.delete(stored);
        if output.plan.mode == SaveMode::OverwritePreserveDirectories {
            changes.keep_empty_folders();
        }
        Ok(self.objects.write_of(changes, drafts, tally)?.into())
    }
}
