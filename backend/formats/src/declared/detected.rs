//! The files of a pipeline's data object in a format that is read as an import reads it.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow::array::{RecordBatch, RecordBatchOptions, new_null_array};
use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::{Field, Schema, SchemaRef};
use limna_model::names::{column_name, same_column};
use limna_model::{Context, DecodeSettings, Decoding, Error, ErrorKind, Format, Overrides, Result};

use super::Misfits;
use crate::{Decoder, Input, Sample, ddl_name, is_untyped, original_name, parts};

#[derive(Clone, Debug)]
pub struct DetectedFiles {
    decoding: Decoding,
    /// Those of the first file, to which the others are adapted as if appended.
    first: Option<DecodeSettings>,
    /// Of the files that were added. None for one that has no records.
    settings: HashMap<PathBuf, Option<DecodeSettings>>,
    schema: SchemaRef,
}

impl DetectedFiles {
    pub fn new(decoding: Decoding) -> Self {
        Self { decoding, first: None, settings: HashMap::new(), schema: Arc::new(Schema::empty()) }
    }

    fn input(&self, path: &Path) -> Input {
        Input::file(&path.file_name().unwrap_or_default().to_string_lossy(), path.to_owned())
    }

    /// Reads all of it, for its columns and their types.
    pub fn add_file(&mut self, path: &Path) -> Result<()> {
        let input = self.input(path);
        let unknown = |error: Error| match error.kind {
            ErrorKind::UnsupportedType => {
                Error::invalid(format!("{error}. Move it away, or end the path in a pattern."))
            }
            _ => error,
        };
        // Of sheets, the first is read. Of a log's or a map's parts, the one that the first file is mainly about.
        if self.decoding.part.is_none() && self.decoding.format != Some(Format::Excel) {
            self.decoding.part = match &parts(&input, &self.decoding).map_err(unknown)?[..] {
                [main, others @ ..] if main.is_main || others.is_empty() => Some(main.name.clone()),
                [] => None,
                all => {
                    return Err(crate::read::parts::several(&Vec::from_iter(all.iter().map(|own| own.name.clone()))));
                }
            };
        }
        let Some(sample) = Sample::read_any(&input, &self.decoding).map_err(unknown)? else {
            self.settings.insert(path.to_owned(), None);
            return Ok(());
        };
        // Avro has its columns as a pipeline wrote them, with nothing to detect.
        let settings = if self.decoding.format == Some(Format::Avro) {
            DecodeSettings::default()
        } else {
            let given = Overrides { time_format: self.decoding.time_format.clone(), ..Overrides::default() };
            let detection = self
                .first
                .as_ref()
                .map_or_else(|| sample.detect(&given), |first| sample.adapt(&self.schema, first, &given))?;
            detection.question.map_or(Ok(detection.settings), |question| {
                Err(Error::invalid(question.replace("--time-format", "timeFormat =")))
            })?
        };
        let mut decoder = Decoder::new(&input, &settings, &self.schema)?;
        while decoder.next_batch()?.is_some() {}
        self.schema = decoder.schema();
        self.first.get_or_insert_with(|| settings.clone());
        self.settings.insert(path.to_owned(), Some(settings));
        Ok(())
    }

    /// Of all files that were added.
    pub fn schema(&self) -> Schema {
        let column = |field: &Arc<Field>| {
            let name = if self.decoding.format == Some(Format::Avro) { original_name(field) } else { field.name() };
            Field::new(
                name,
                if is_untyped(field) { arrow::datatypes::DataType::Null } else { field.data_type().clone() },
                true,
            )
        };
        Schema::new(self.schema.fields().iter().map(column).collect::<Vec<_>>())
    }

    /// A file's rows, with the wanted columns. Records that cannot be read are counted in `misfits`.
    pub fn read(
        &self,
        path: &Path,
        wanted: &SchemaRef,
        misfits: Arc<Misfits>,
    ) -> Result<impl Iterator<Item = Result<RecordBatch>> + Send + use<>> {
        let mut alone = None;
        if !self.settings.contains_key(path) {
            alone.insert(Self::new(self.decoding.clone())).add_file(path)?;
        }
        let (known, input, wanted) = (alone.as_ref().unwrap_or(self), self.input(path), Arc::clone(wanted));
        let settings = known.settings.get(path).and_then(Option::as_ref);
        let mut decoder = settings.map(|settings| Decoder::new(&input, settings, &known.schema)).transpose()?;
        let mut next = move || {
            let Some(part) = decoder.as_mut().map(Decoder::next_batch).transpose()?.flatten() else { return Ok(None) };
            part.rejects.iter().for_each(|reject| misfits.add(|| format!("{}, {}", input.name, reject.describe())));
            select(&part.batch, &wanted).map(Some)
        };
        let mut has_failed = false;
        Ok(std::iter::from_fn(move || (!has_failed).then(&mut next)?.inspect_err(|_| has_failed = true).transpose()))
    }
}

fn select(batch: &RecordBatch, wanted: &SchemaRef) -> Result<RecordBatch> {
    let column = |field: &Arc<Field>| {
        let (own, name) = (batch.schema_ref().fields(), field.name());
        let by_original = own.iter().position(|own| original_name(own) == name);
        let found = by_original
            .or_else(|| own.iter().position(|own| same_column(own.name(), name) || *own.name() == column_name(name)));
        let Some(array) = found.map(|index| batch.column(index)).filter(|own| own.null_count() < own.len()) else {
            return Ok(new_null_array(field.data_type(), batch.num_rows()));
        };
        cast_with_options(array, field.data_type(), &CastOptions { safe: false, ..CastOptions::default() }).map_err(
            |cause| {
                Error::invalid(format!(
                    "{name} is not of type {} ({cause}). Correct the file or the schema.",
                    ddl_name(field.data_type())
                ))
            },
        )
    };
    let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
    RecordBatch::try_new_with_options(
        Arc::clone(wanted),
        wanted.fields().iter().map(column).collect::<Result<_>>()?,
        &options,
    )
    .or_bug()
}
