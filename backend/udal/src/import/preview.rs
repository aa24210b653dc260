//! What an import would do, found out without changing anything.

use std::sync::Arc;

use arrow::array::{Array, AsArray, RecordBatch};
use arrow::datatypes::{Float64Type, Schema, TimestampMicrosecondType};
use limna_formats::{Decoded, Decoder, TextColumn};
use limna_metadata::RawSource;
use limna_model::names::id_for_file;
use limna_model::units::counted;
use limna_model::wire::{ImportPreview, ImportRequest, Overlap, OverlapRule, PreviewFix};
use limna_model::{MovingPoint, Result};
use limna_motion::is_possible_position;
use limna_storage::{Sequence, blocking, conform};

use super::Job;
use super::parts::Plan;
use crate::flush::flush;
use crate::target::Target;
use crate::{Caller, Lake, summary};

const SHOWN_ROWS: usize = 50;
const SHOWN_FIXES: usize = 10_000;

impl Lake {
    /// Reads the file's first records; and all of it if the table has rows that it might repeat.
    pub async fn preview_import(&self, caller: &Caller, request: ImportRequest) -> Result<ImportPreview> {
        let (acting, received) = (self.uploading(caller)?, self.0.uploads.get(caller, &request.upload)?);
        let job = Job::new(
            &acting,
            caller,
            received,
            ImportRequest { overlap: OverlapRule::Append, ..request },
            RawSource::Import,
        );
        let _stop_when_left = job.progress.cancel.clone().drop_guard();
        let Plan { jobs, all } = job.plan().await?;
        let preview =
            jobs[0].preview(&jobs[0].target().await?).await.map_err(|error| error.within(jobs[0].shown_name()))?;
        // With several tables, the name to correct is the one that they all start with.
        let name = if jobs.len() > 1 {
            job.request.name.clone().unwrap_or_else(|| id_for_file(&job.received.file_name))
        } else {
            preview.name.clone()
        };
        Ok(ImportPreview { name, parts: all, ..preview })
    }
}

impl Job {
    async fn preview(&self, target: &Target) -> Result<ImportPreview> {
        let table = self.lake.0.tables.get(&target.table_name);
        let base = table.as_ref().map_or_else(|| Arc::new(Schema::empty()), |table| table.state.lock().newest_schema());
        let sample = self.sample(target).await?;
        let format = sample.format();
        let mut detection = self.detect(sample, target, &base).await?;

        let (input, settings) = (self.input.clone(), detection.settings.clone());
        let (schema, first, notes) = blocking(move || {
            let mut decoder = Decoder::new(&input, &settings, &base)?;
            let first = decoder.next_batch()?;
            Ok((decoder.schema(), first, decoder.notes()))
        })
        .await?;
        let batch = first
            .as_ref()
            .map_or_else(|| Ok(RecordBatch::new_empty(Arc::clone(&schema))), |part| conform(&part.batch, &schema))?;
        detection.warnings.extend(notes.into_iter().chain(first.as_ref().and_then(reject_warning)));

        let already_imported = !self.earlier_imports(target).await?.is_empty();
        let mut overlap = Overlap::default();
        if let Some(table) = table.filter(|_| detection.question.is_none() && !already_imported) {
            flush(&self.lake.0, &table).await?;
            let stored = table.stored();
            if !stored.files.is_empty() {
                let staged = self.stage(&table, &detection.settings, &stored.schema, Sequence::default()).await?;
                overlap =
                    self.merge(staged, stored.files.clone(), &stored.schema, &detection.settings).await?.1.overlap;
            }
        }
        let roles = detection.settings.roles.as_ref();
        let columns = batch.columns().iter().map(|array| TextColumn::new(array)).collect::<Result<Vec<_>>>()?;
        let row = |row: usize| {
            columns.iter().map(|column| column.get(row).map(|text| crate::summary::shortened(&text, 200))).collect()
        };
        Ok(ImportPreview {
            name: target.id.clone(),
            appends: target.settings.is_some(),
            already_imported,
            format,
            parts: Vec::new(),
            file_columns: detection.choices,
            columns: summary::columns(&schema),
            rows: (0..batch.num_rows().min(SHOWN_ROWS)).map(row).collect(),
            roles: detection.found,
            max_gap_seconds: roles.and_then(|roles| roles.max_gap_seconds),
            fixes: roles.and_then(|roles| fixes(&batch, roles)).unwrap_or_default(),
            overlap,
            warnings: detection.warnings,
            question: detection.question,
            time_readings: detection.time_readings,
        })
    }
}

fn reject_warning(part: &Decoded) -> Option<String> {
    let (first, read) = (part.rejects.first()?, part.rejects.len() + part.places.len());
    Some(format!(
        "{} of the first {} will be rejected, such as {}.",
        part.rejects.len(),
        counted(read as u64, "record"),
        first.describe()
    ))
}

/// Evenly spread over the batch.
fn fixes(batch: &RecordBatch, roles: &MovingPoint) -> Option<Vec<PreviewFix>> {
    let ids = TextColumn::new(batch.column_by_name(&roles.id)?).ok()?;
    let times = batch.column_by_name(&roles.time)?.as_primitive_opt::<TimestampMicrosecondType>()?;
    let degrees = |name| batch.column_by_name(name)?.as_primitive_opt::<Float64Type>();
    let (lons, lats) = (degrees(&roles.lon)?, degrees(&roles.lat)?);
    let fix = |row: usize| {
        let is_whole = times.is_valid(row) && lons.is_valid(row) && lats.is_valid(row);
        let fix = PreviewFix { id: ids.get(row)?, t: times.value(row), lon: lons.value(row), lat: lats.value(row) };
        (is_whole && is_possible_position(fix.lon, fix.lat)).then_some(fix)
    };
    Some((0..batch.num_rows()).step_by(batch.num_rows().div_ceil(SHOWN_FIXES).max(1)).filter_map(fix).collect())
}
