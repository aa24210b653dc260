//! A table that takes overwrites and merges, and a data object that the query engine reads by itself.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::ErrorKind;

use limna::arrow::array::{BooleanArray, RecordBatch, RecordBatchReader, new_null_array};
use limna::arrow::compute::{cast, filter_record_batch};
use limna::arrow::datatypes::SchemaRef;
use limna::arrow::ipc::reader::StreamReader;
use limna::arrow::ipc::writer::StreamWriter;
use limna::{Context, DataObject, Output, Reading, Replace, Result, Scan, Transaction, Writing, value_text};

limna::settings! {
    pub struct Register {
        /// The file.
        path: String,
    }

    pub struct Manifest {
        /// A text file with the path of a Parquet file on each line.
        list: String,
    }
}

impl Register {
    fn open(&self, context: &Context) -> Result<Option<StreamReader<File>>> {
        match File::open(context.path(&self.path)?) {
            Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(None),
            file => Ok(Some(StreamReader::try_new(file?, None)?)),
        }
    }
}

fn text(rows: &RecordBatch, column: &str, row: usize) -> Option<String> {
    value_text(rows.column_by_name(column)?, row).ok()?
}

fn key_of(rows: &RecordBatch, key: &[String], row: usize) -> Vec<Option<String>> {
    key.iter().map(|column| text(rows, column, row)).collect()
}

fn with_columns(rows: &RecordBatch, columns: &SchemaRef) -> Result<RecordBatch> {
    let arrays = columns.fields().iter().map(|field| match rows.column_by_name(field.name()) {
        Some(values) => cast(values, field.data_type()),
        None => Ok(new_null_array(field.data_type(), rows.num_rows())),
    });
    Ok(RecordBatch::try_new(columns.clone(), arrays.collect::<std::result::Result<_, _>>()?)?)
}

impl DataObject for Register {
    fn place(&self, _: &Context) -> Result<Option<String>> {
        Ok(Some(self.path.clone()))
    }

    fn columns(&self, context: &Context) -> Result<Option<SchemaRef>> {
        Ok(self.open(context)?.map(|rows| RecordBatchReader::schema(&rows)))
    }

    fn read(&self, context: &Context, _: &Reading, output: &mut Output<'_>) -> Result<Option<String>> {
        self.open(context)?.into_iter().flatten().try_for_each(|batch| output(batch?)).map(|()| None)
    }

    fn check_write(&self, _: &SchemaRef) -> Result<()> {
        Ok(())
    }

    /// Makes the whole file anew. An updated row is left out like a deleted one, and added again.
    fn write(&self, context: &Context, writing: Writing<'_>) -> Result<Transaction> {
        let mut writer = StreamWriter::try_new(Vec::new(), &writing.columns)?;
        let (key, deleted, updated) = writing.edits.map(|own| (own.key, own.deleted, own.updated)).unwrap_or_default();
        let (mut edited, mut replaced) = (HashSet::new(), 0);
        for (rows, stays) in [(deleted, false), (updated, true)] {
            for batch in rows.into_iter().flatten() {
                let batch = batch?;
                edited.extend((0..batch.num_rows()).map(|row| key_of(&batch, &key, row)));
                stays.then(|| writer.write(&batch)).transpose()?;
            }
        }
        for batch in self.open(context)?.into_iter().flatten() {
            let batch = with_columns(&batch?, &writing.columns)?;
            let makes_way = |row| match &writing.replace {
                Replace::Nothing => false,
                Replace::All => true,
                Replace::Partitions(all) => {
                    all.iter().any(|own| own.0.iter().all(|(column, value)| text(&batch, column, row) == *value))
                }
            };
            let rows = || 0..batch.num_rows();
            replaced += rows().filter(|&row| makes_way(row)).count() as u64;
            let stays = rows().map(|row| Some(!makes_way(row) && !edited.contains(&key_of(&batch, &key, row))));
            writer.write(&filter_record_batch(&batch, &BooleanArray::from_iter(stays))?)?;
        }
        for batch in writing.rows {
            writer.write(&with_columns(&batch?, &writing.columns)?)?;
        }
        let (content, path) = (writer.into_inner()?, context.path(&self.path)?);
        let draft = path.with_extension("new");
        let commit = move |_: &Context| Ok(fs::write(&draft, content).and_then(|()| fs::rename(draft, path))?);
        Ok(Transaction::new(commit).removing(replaced))
    }
}

impl DataObject for Manifest {
    fn scan(&self, context: &Context) -> Result<Option<Scan>> {
        let list = fs::read_to_string(context.path(&self.list)?);
        let list = list.map_err(|cause| format!("{} cannot be read ({cause}). Correct list.", self.list))?;
        Ok(Some(Scan::parquet(list.lines().map(|line| context.path(line)).collect::<Result<_>>()?)))
    }
}
