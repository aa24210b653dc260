//! A file's way in: received, detected, staged, merged with what the table has, and committed.

mod commit;
mod matching;
mod overlap;
mod parts;
mod preview;
mod rebuild;
mod staging;
mod uploads;

use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use futures::StreamExt;
use futures::stream::BoxStream;
use limna_formats::{Detection, Input, Sample};
use limna_metadata::{RawFile, RawSource, RawStatus};
use limna_model::names::sql_name;
use limna_model::units::counted;
use limna_model::wire::{ImportProgress, ImportReport, ImportRequest, OverlapRule};
use limna_model::{Context, DecodeSettings, Decoding, Error, ErrorKind, Result};
use limna_storage::{DataFile, Sequence, Stored, blocking};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use self::overlap::{Merge, Merged, key_columns};
pub(crate) use self::rebuild::{rebuild_stream, take_back};
use self::staging::{Staged, Staging};
pub(crate) use self::uploads::{Received, Uploads};
use crate::container::Table;
use crate::flush::flush;
use crate::target::Target;
use crate::{Caller, Lake};

#[derive(Clone, Debug)]
pub enum ImportUpdate {
    Progress(ImportProgress),
    /// The last update. If the file itself could not be read, its bytes are in `raw` all the same.
    Ended(Box<Result<ImportReport>>),
}

impl Lake {
    /// Imports an upload. Dropping the stream cancels the import, unless it is already committing.
    pub fn import(&self, caller: &Caller, request: ImportRequest) -> Result<BoxStream<'static, ImportUpdate>> {
        let acting = self.uploading(caller)?;
        let job = Job::new(&acting, caller, self.0.uploads.get(caller, &request.upload)?, request, RawSource::Import);
        let (progress, cancel_when_dropped) =
            (job.progress.latest.subscribe(), job.progress.cancel.clone().drop_guard());
        let task = self.0.tasks.spawn(async move {
            let outcome = job.run().await?;
            job.lake.discard_upload(&job.caller, &job.request.upload).ok();
            match outcome {
                Outcome::Imported(report) => {
                    for table in std::iter::once(&*report).chain(&report.others).filter(|own| !own.only_kept) {
                        job.lake.run_after_import(&job.caller, &job.target_named(&table.name).await?.stream_id).await?;
                    }
                    Ok(*report)
                }
                Outcome::OnlyKept(error) => Err(error),
            }
        });
        let updates = futures::stream::unfold(Some((task, progress, cancel_when_dropped)), async |running| {
            let (mut task, mut progress, guard) = running?;
            tokio::select! {
                ended = &mut task => Some((ImportUpdate::Ended(Box::new(ended.or_bug().flatten())), None)),
                Ok(()) = progress.changed() => {
                    let latest = progress.borrow_and_update().clone();
                    Some((ImportUpdate::Progress(latest), Some((task, progress, guard))))
                }
            }
        });
        Ok(updates.boxed())
    }
}

#[derive(Clone)]
struct Progress {
    latest: watch::Sender<ImportProgress>,
    cancel: CancellationToken,
}

impl Progress {
    /// Fails once the import is cancelled, which is how its loops come to stop.
    fn report(&self, step: &str, bytes_read: u64, rows: u64) -> Result<()> {
        self.latest.send_modify(|latest| {
            *latest = ImportProgress { step: step.to_owned(), bytes_read, rows, bytes: latest.bytes }
        });
        if self.cancel.is_cancelled() {
            return Err(Error::new(ErrorKind::Conflict, "the import was cancelled. Nothing was added."));
        }
        Ok(())
    }
}

#[derive(Clone)]
pub(crate) struct Job {
    lake: Lake,
    caller: Caller,
    received: Arc<Received>,
    input: Input,
    /// Known once the job is planned.
    media_type: &'static str,
    request: ImportRequest,
    source: RawSource,
    progress: Progress,
}

/// Either way the original is safe in `raw`.
pub(crate) enum Outcome {
    Imported(Box<ImportReport>),
    OnlyKept(Error),
}

/// Whose fault a failure is decides whether the file is worth keeping.
enum Failure {
    File(Error),
    Request(Error),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Request(error)
    }
}

impl Job {
    pub(crate) fn new(
        lake: &Lake,
        caller: &Caller,
        received: Arc<Received>,
        request: ImportRequest,
        source: RawSource,
    ) -> Self {
        let latest = watch::Sender::new(ImportProgress { bytes: received.blob.bytes, ..ImportProgress::default() });
        let progress = Progress { latest, cancel: lake.0.closing.child_token() };
        let input = Input::file(&received.file_name, received.blob.path().to_owned());
        Self { lake: lake.clone(), caller: caller.clone(), received, input, media_type: "", request, source, progress }
    }

    /// Imports one table of the file.
    async fn run_alone(&self) -> Result<Outcome> {
        let target = self.target().await?;
        take_back(&self.lake.0, &target).await?;
        let table = self.lake.0.tables.get_or_open(&target.table_name).await?;
        let _one_at_a_time = table.importing.lock().await;
        // The import that this one waited for may have declared the table.
        let target = self.target().await?;
        let file_name = &self.shown_name();
        match self.load(&target, &table).await {
            Ok(report) => {
                self.lake.0.counters.count_import(&report);
                self.lake.audit("import", &format!("{file_name} into {}", target.id));
                Ok(Outcome::Imported(Box::new(report)))
            }
            Err(Failure::File(error)) if error.kind == ErrorKind::UnsupportedType => {
                let already_imported = !self.keep_unreadable(&target, RawStatus::Kept, &error).await?;
                let name = sql_name(&target.stream_id);
                let warnings = vec![format!("{file_name}: {error}. It gives no rows, and is kept in raw.{name}.")];
                Ok(Outcome::Imported(Box::new(ImportReport {
                    name,
                    file_name: file_name.clone(),
                    only_kept: true,
                    already_imported,
                    warnings,
                    ..ImportReport::default()
                })))
            }
            // Nobody is there to correct the options of a file from `landing/`.
            Err(Failure::Request(error)) if self.source == RawSource::Import => Err(error.within(file_name)),
            Err(Failure::File(error) | Failure::Request(error)) if error.kind == ErrorKind::Invalid => {
                self.keep_unreadable(&target, RawStatus::Failed, &error).await?;
                let message = format!("{file_name}, {error} The file is kept in raw.{}.", sql_name(&target.stream_id));
                Ok(Outcome::OnlyKept(Error::invalid(message)))
            }
            Err(Failure::File(error) | Failure::Request(error)) => Err(error.within(file_name)),
        }
    }

    async fn load(&self, target: &Target, table: &Arc<Table>) -> Result<ImportReport, Failure> {
        let lake = &self.lake.0;
        limna_formats::check_decoding(&self.decoding(target))?;
        let sample = self.sample(target).await.map_err(Failure::File)?;
        let schema = table.state.lock().newest_schema();
        let Detection { settings, mut warnings, question, .. } = self.detect(sample, target, &schema).await?;
        let mut report = ImportReport {
            name: target.id.clone(),
            file_name: self.received.file_name.clone(),
            moving_point: settings.roles.clone(),
            part: self.request.overrides.part.clone(),
            ..ImportReport::default()
        };
        // A file may come again to have its overlap dealt with otherwise. Its earlier rows then make way.
        let earlier = self.earlier_imports(target).await?;
        let rule = self.request.overlap;
        if earlier
            .last()
            .is_some_and(|file| rule == OverlapRule::Skip || file.overlap.as_deref() == Some(commit::rule_name(rule)))
        {
            lake.configuration.declare(&lake.tables, target, Some((&settings, &schema))).await?;
            return Ok(ImportReport { already_imported: true, ..report });
        }
        question.map_or(Ok(()), |question| Err(Error::invalid(question)))?;

        let route = target.route(&lake.tables, settings).await?;
        let file = RawFile { overrides: self.own_options(target)?, ..self.number(&route).await? };
        loop {
            flush(lake, table).await?;
            let base = table.stored();
            let staging = self.stage(table, &route.settings, &base.schema, Sequence::from_i64(file.first_seq));
            let (staged, kept) = tokio::join!(staging, self.keep_original());
            let staged = kept.and(staged).map_err(Failure::File)?;

            let is_earlier =
                |stored: &Arc<DataFile>| earlier.iter().any(|file| file.first_seq == stored.sequences().0.as_i64());
            let (superseded, others): (Vec<_>, Vec<_>) = base.files.iter().cloned().partition(is_earlier);
            let superseded_rows: u64 = superseded.iter().map(|file| file.rows()).sum();
            let (staged, mut merged) = self.merge(staged, others, &base.schema, &route.settings).await?;
            merged.remove.extend(superseded.iter().map(|file| file.name.clone()));

            self.progress.report("Committing", self.received.blob.bytes, staged.rows())?;
            lake.configuration.declare(&lake.tables, target, Some((&route.settings, &staged.schema))).await?;
            let Merged { overlap, skipped, replaced, .. } = merged;
            let (added, rejected) = (staged.rows().saturating_sub(superseded_rows), staged.rejects.count);
            let notes = notes(&staged, route.settings.decoding.format == Some(limna_model::Format::Blob));
            let file = RawFile {
                added: staged.rows().cast_signed(),
                rejected: rejected.cast_signed(),
                skipped: skipped.cast_signed(),
                replaced: (replaced + superseded_rows).cast_signed(),
                ..file.clone()
            };
            if self.commit(&route, &base, &file, staged, merged).await? {
                warnings.extend(notes);
                report = ImportReport { added, rejected, overlap, skipped, replaced, warnings, ..report };
                return Ok(report);
            }
        }
    }

    /// Of a job that is planned.
    async fn target(&self) -> Result<Target> {
        self.target_named(self.request.name.as_deref().unwrap_or_default()).await
    }

    async fn target_named(&self, name: &str) -> Result<Target> {
        let loaded = self.lake.loaded().await?;
        let owner = self.lake.admit_to(&loaded.project, name).await?;
        Target::of(&loaded.project, name)?
            .owned_by(owner.as_deref())
            .and_then(|target| target.admit(&loaded.project).map(|_| target))
    }

    fn shown_name(&self) -> String {
        let file = &self.received.file_name;
        self.request.overrides.part.as_ref().map_or_else(|| file.clone(), |part| format!("{file} ({part})"))
    }

    fn decoding(&self, target: &Target) -> Decoding {
        target.settings.clone().unwrap_or_default().decoding.with(&self.request.overrides)
    }

    async fn sample(&self, target: &Target) -> Result<Sample> {
        let (input, decoding, is_new) = (self.input.clone(), self.decoding(target), target.settings.is_none());
        blocking(move || {
            let sample = Sample::read(&input, &decoding)?;
            if is_new && !sample.has_records() {
                return Err(Error::invalid(
                    "line 1: there are names of columns but no records. Check how the file was made.",
                ));
            }
            Ok(sample)
        })
        .await
    }

    async fn detect(&self, sample: Sample, target: &Target, table: &SchemaRef) -> Result<Detection> {
        let (declared, overrides, table) = (target.settings.clone(), self.request.overrides.clone(), Arc::clone(table));
        blocking(move || match declared {
            Some(settings) => sample.adapt(&table, &settings, &overrides),
            None => sample.detect(&overrides),
        })
        .await
    }

    async fn earlier_imports(&self, target: &Target) -> Result<Vec<RawFile>> {
        let mut files =
            self.lake.0.repository.raw_files(&sql_name(&target.stream_id), Some(&self.received.blob.sha256)).await?;
        files.retain(|file| {
            file.status == RawStatus::Loaded
                && file.source != RawSource::Push
                && file.table_name == target.table_name
                && file.part == self.request.overrides.part
        });
        // One that a restore has undone is new again.
        let stored = self
            .lake
            .0
            .tables
            .get(&target.table_name)
            .map_or_else(|| Arc::new(Stored::empty()), |table| table.stored());
        let is_stored = |file: &RawFile| stored.files.iter().any(|own| own.sequences().0.as_i64() == file.first_seq);
        files.retain(|file| file.first_seq > stored.last_removal.as_i64() || is_stored(file));
        Ok(files)
    }

    async fn stage(
        &self,
        table: &Arc<Table>,
        settings: &DecodeSettings,
        base: &SchemaRef,
        sequence: Sequence,
    ) -> Result<Staged> {
        let staging = Staging {
            input: self.input.clone(),
            settings: settings.clone(),
            table: Some(Arc::clone(table)),
            base: Arc::clone(base),
            sequence,
            scratch: self.lake.0.data.scratch(),
            progress: self.progress.clone(),
        };
        blocking(move || staging.run()).await
    }

    async fn merge(
        &self,
        mut staged: Staged,
        stored: Vec<Arc<DataFile>>,
        stored_schema: &SchemaRef,
        settings: &DecodeSettings,
    ) -> Result<(Staged, Merged)> {
        // A change that equals an earlier one may well be a new one. Whoever applies them can tell.
        let is_of_changes = settings.decoding.format.is_some_and(limna_model::Format::is_of_changes);
        let (rule, stored) =
            if is_of_changes { (OverlapRule::Append, Vec::new()) } else { (self.request.overlap, stored) };
        let key = key_columns(&self.request.key, settings.roles.as_ref(), rule)?;
        let merge = Merge {
            stored,
            stored_schema: Arc::clone(stored_schema),
            rule,
            key,
            scratch: self.lake.0.data.scratch(),
            progress: self.progress.clone(),
        };
        blocking(move || merge.run(&mut staged).map(|merged| (staged, merged))).await
    }
}

fn notes(staged: &Staged, is_blob: bool) -> Vec<String> {
    let rejects = staged.rejects.first.as_ref().map(|first| {
        format!(
            "{} went to system.rejects. The first is at {}.",
            counted(staged.rejects.count, "record"),
            first.describe()
        )
    });
    let not_fixes = (staged.not_fixes > 0).then(|| {
        if is_blob {
            let which = if staged.rows() == 1 {
                "It has".to_owned()
            } else {
                format!("{} with", counted(staged.not_fixes, "file"))
            };
            return format!("{which} no time or no position. The timeline needs the one, and the map the other.");
        }
        format!(
            "{} without a time or a possible position: in the table, but not on the map.",
            counted(staged.not_fixes, "row")
        )
    });
    staged.notes.iter().cloned().chain(rejects).chain(not_fixes).collect()
}
