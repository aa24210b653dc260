//! Parquet files as one table, from their footers. All of this blocks.

use std::path::PathBuf;
use std::sync::Arc;

use arrow::datatypes::{FieldRef, Schema, SchemaRef};
use limna_formats::declared::{ParquetFooter, parquet_footer};
use limna_formats::with_null_types;
use limna_model::{Context, Error, Partition, Result};
use limna_storage::{DataFile, InUse, Stored, TableView};
use limna_transform::evolution::{Dropping, evolve, find};

use super::read_files::in_files;

pub(super) struct ParquetFile {
    pub(super) path: PathBuf,
    pub(super) bytes: u64,
    pub(super) shown: String,
    /// The values of the columns that come from its path. None if it is only to tell the columns.
    pub(super) constants: Option<Partition>,
}

pub(super) fn of_paths(paths: Vec<PathBuf>) -> Result<Option<TableView>> {
    let file = |path: PathBuf| {
        let shown = path.display().to_string();
        let found = std::path::absolute(path).and_then(|path| Ok((path.metadata()?.len(), path)));
        let (bytes, path) = found.could_not(format_args!("open {shown}"))?;
        Ok(ParquetFile { path, bytes, shown, constants: Some(Partition::default()) })
    };
    view(paths.into_iter().map(file).collect::<Result<_>>()?, None, Vec::new(), &InUse::default())
}

/// None if there are no columns.
pub(super) fn view(
    listed: Vec<ParquetFile>,
    declared: Option<SchemaRef>,
    from_path: Vec<FieldRef>,
    in_use: &InUse,
) -> Result<Option<TableView>> {
    let (mut found, mut files) = (Arc::new(Schema::empty()), Vec::new());
    for ParquetFile { path, bytes, shown, constants } in listed {
        let add = || {
            let ParquetFooter { schema, rows, in_utc } = parquet_footer(&path)?;
            // The scan matches names exactly, and would give nulls.
            let respelled = |field: &FieldRef| {
                find(found.fields(), field.name()).filter(|known| known.name() != field.name()).cloned()
            };
            if let Some(known) = schema.fields().iter().find_map(respelled) {
                return Err(Error::invalid(format!(
                    "it spells the column {} in another case than the files before it. Write them alike.",
                    known.name()
                )));
            }
            let joined = evolve(&found, &schema, Dropping::default());
            found = joined.or_else(|error| declared.as_ref().map(|_| Arc::clone(&found)).ok_or(error))?;
            let file = constants.map(|constants| DataFile::outside(&path, bytes, rows, constants)).transpose()?;
            Ok(file.map(|file| Arc::new(file.read_as(in_utc).kept_by(in_use.clone()))))
        };
        files.extend(add().map_err(|error: Error| error.within(shown))?);
    }
    let as_in_files = |field: &FieldRef| {
        Arc::new(field.as_ref().clone().with_name(find(found.fields(), field.name()).unwrap_or(field).name()))
    };
    let own: Vec<FieldRef> = match declared {
        Some(declared) => declared.fields().iter().map(as_in_files).collect(),
        None => in_files(&with_null_types(&found), &from_path).fields().to_vec(),
    };
    if own.is_empty() {
        return Ok(None);
    }
    let partition_columns = from_path.iter().map(|field| field.name().clone()).collect();
    let schema = Arc::new(Schema::new([own, from_path].concat()));
    let stored = Arc::new(Stored { schema: Arc::clone(&schema), partition_columns, files, ..Stored::empty() });
    Ok(Some(TableView { schema, stored, batches: Vec::new() }))
}
