//! Decodes all of a stream's originals again, beside its table, and swaps the result in by one commit.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use arrow::datatypes::{Schema, SchemaRef};
use limna_formats::{Input, Sample};
use limna_metadata::{RawFile, RawSource, RawStatus, RejectedRecord};
use limna_model::names::sql_name;
use limna_model::wire::{ImportProgress, OverlapRule};
use limna_model::{Context, DecodeSettings, Error, ErrorKind, Format, Overrides, Result};
use limna_storage::{Cause, Change, FileWriter, Mark, Provenance, Sequence, StagedFile, needs_rewrite, with_origin};
use tokio::sync::watch;
use tokio::task::block_in_place;
use tokio_util::sync::CancellationToken;

use super::Progress;
use super::commit::{REJECTS_PER_WRITE, rule_name};
use super::overlap::{Merge, key_columns};
use super::staging::Staging;
use crate::archive::read_archive;
use crate::container::{Table, rejected_record};
use crate::flush::flush;
use crate::intake::decode;
use crate::lake::Shared;
use crate::target::Target;

/// Rounds of catching up before pushes have to wait for the last.
const FREE_ROUNDS: usize = 3;

pub(crate) struct Rebuilt {
    pub(crate) rows: u64,
    pub(crate) rejected: u64,
    pub(crate) warnings: Vec<String>,
}

/// Unless `is_forced`, only if some originals went into another table than the stream has now.
pub(crate) async fn rebuild_stream(
    lake: &Shared,
    target: &Target,
    is_forced: bool,
    cancel: &CancellationToken,
) -> Result<Option<Rebuilt>> {
    let (table, stream) = (lake.tables.get_or_open(&target.table_name).await?, sql_name(&target.stream_id));
    let _one_at_a_time = table.rebuilding.lock().await;
    flush(lake, &table).await?;
    // Messages may still wait in the table that the stream had before.
    let stream_id = lake.repository.stream_id(&stream).await?;
    for other in lake.tables.all() {
        if other.state.lock().visible().next().is_some_and(|message| message.record.envelope.stream == stream_id) {
            flush(lake, &other).await?;
        }
    }
    if !is_forced && !lake.repository.has_files_elsewhere(&stream, &table.name).await? {
        return Ok(None);
    }
    if lake.repository.has_expired_files(&stream).await? {
        let cause = format!(
            "{} cannot be read again, since global.retention.raw has deleted some of its originals.",
            target.stream_id
        );
        return Err(Error::new(
            ErrorKind::Conflict,
            cause + " Keep it with the table that it had, or use a new stream.",
        ));
    }
    let progress = Progress { latest: watch::Sender::new(ImportProgress::default()), cancel: cancel.clone() };
    let mut schema = Arc::new(Schema::empty());
    loop {
        lake.repository.start_rebuild(stream_id).await?;
        let mut pass = Pass::new(lake, target, schema, progress.clone());
        match pass.run(&table, &stream).await? {
            Some(rebuilt) => return Ok(Some(rebuilt)),
            None => schema = pass.schema,
        }
    }
}

/// A table that an action wrote, and that a plain copy now fills again, must first have the stream's own rows.
pub(crate) async fn take_back(lake: &Shared, target: &Target) -> Result<()> {
    let table = lake.tables.get_or_open(&target.table_name).await?;
    if table.state.lock().stored.files.iter().any(|file| file.origin.is_some()) {
        Box::pin(rebuild_stream(lake, target, false, &lake.closing)).await?;
    }
    Ok(())
}

fn writer(lake: &Shared, target: &Target) -> FileWriter {
    let roles = target.settings.as_ref().and_then(|settings| settings.roles.as_ref());
    FileWriter::new(&lake.data.scratch()).tiled_by(roles.map(limna_model::MovingPoint::position_columns))
}

/// One go over the originals. A type that widens ends it, since a cast would lose how values were spelled.
struct Pass<'a> {
    lake: &'a Shared,
    target: &'a Target,
    settings: DecodeSettings,
    progress: Progress,
    schema: SchemaRef,
    has_widened: bool,
    files: Vec<StagedFile>,
    /// The rows of pushed messages since the last file.
    pushed: FileWriter,
    /// What each original has now come to.
    outcomes: BTreeMap<i64, RawFile>,
    warnings: Vec<String>,
}

impl<'a> Pass<'a> {
    fn new(lake: &'a Shared, target: &'a Target, schema: SchemaRef, progress: Progress) -> Self {
        let (settings, pushed) = (target.settings.clone().unwrap_or_default(), writer(lake, target));
        Self {
            lake,
            target,
            settings,
            progress,
            schema,
            has_widened: false,
            files: Vec::new(),
            pushed,
            outcomes: BTreeMap::new(),
            warnings: Vec::new(),
        }
    }

    async fn run(&mut self, table: &Table, stream: &str) -> Result<Option<Rebuilt>> {
        for _ in 0..FREE_ROUNDS {
            if !self.catch_up(table, stream).await? {
                return Ok(None);
            }
        }
        let (_no_imports, _no_pushes) = (table.importing.lock().await, table.admitting.lock().await);
        if !self.catch_up(table, stream).await? {
            return Ok(None);
        }
        self.commit(table).await.map(Some)
    }

    /// False if a type has widened.
    async fn catch_up(&mut self, table: &Table, stream: &str) -> Result<bool> {
        flush(self.lake, table).await?;
        let originals = self.lake.repository.raw_files(stream, None).await?;
        for (index, file) in originals.iter().enumerate().filter(|(_, file)| file.status != RawStatus::Pending) {
            if self.outcomes.contains_key(&file.first_seq) {
                continue;
            }
            let is_same = |other: &&RawFile| {
                other.sha256 == file.sha256
                    && other.part == file.part
                    && other.source != RawSource::Push
                    && other.first_seq != file.first_seq
            };
            let (before, after) = originals.split_at(index);
            let is_loaded = |other: &RawFile| other.status == RawStatus::Loaded;
            let mut outcome = RawFile {
                table_name: table.name.clone(),
                added: 0,
                rejected: 0,
                skipped: 0,
                replaced: 0,
                ..file.clone()
            };
            match file.source {
                RawSource::Push => self.add_archive(&mut outcome).await.map_err(|error| error.within(&file.name))?,
                // A file that came more than once counts as it last came.
                _ if after.iter().filter(is_same).any(|later| is_loaded(later) || !is_loaded(file)) => {}
                _ if !is_loaded(file) && before.iter().filter(is_same).any(is_loaded) => {}
                _ => match self.add_file(&mut outcome, before).await {
                    Err(error) if error.kind == ErrorKind::UnsupportedType && !is_loaded(file) => {}
                    Err(error) if error.kind == ErrorKind::Invalid && !is_loaded(file) => {
                        self.warnings.push(format!("{} still cannot be read: {error}", file.name));
                        outcome.error = Some(error.message);
                    }
                    added => added
                        .map_err(|error| error.within(format_args!("Nothing was changed, because of {}", file.name)))?,
                },
            }
            if self.has_widened {
                return Ok(false);
            }
            self.outcomes.insert(file.first_seq, outcome);
        }
        Ok(true)
    }

    async fn add_archive(&mut self, outcome: &mut RawFile) -> Result<()> {
        let mut rejects = Vec::new();
        block_in_place(|| {
            for record in read_archive(&self.lake.blobs, outcome)? {
                self.progress.report("Reading", 0, 0)?;
                let format = record.envelope.format.unwrap_or(Format::JsonLines);
                let input =
                    Input::message(&self.target.table_name, format, record.body.clone(), record.envelope.arrived_at)
                        .described(record.envelope.about.clone());
                let rows = decode(None, &input, &self.settings, &self.schema)
                    .unwrap_or_else(|error| crate::intake::Rows::rejected(&self.schema, &error, &record.body));
                self.has_widened |= needs_rewrite(&self.schema, &rows.schema);
                self.schema = rows.schema;
                for part in rows.parts {
                    outcome.added += part.places.len() as i64;
                    rejects.extend(
                        part.rejects
                            .into_iter()
                            .map(|reject| rejected_record(reject, record.sequence, record.envelope.arrived_at)),
                    );
                    self.pushed.write(&with_origin(&part.batch, record.sequence, part.places)?, &self.schema)?;
                }
            }
            Ok::<_, Error>(())
        })?;
        outcome.rejected = rejects.len() as i64;
        self.keep_rejects(outcome.first_seq, rejects.into_iter().map(Ok)).await
    }

    async fn add_file(&mut self, outcome: &mut RawFile, earlier: &[RawFile]) -> Result<()> {
        let (scratch, sequence) = (self.lake.data.scratch(), Sequence::from_i64(outcome.first_seq));
        let overrides: Overrides =
            outcome.overrides.as_deref().map(serde_json::from_str).transpose().or_bug()?.unwrap_or_default();
        let rule = [OverlapRule::Append, OverlapRule::Replace]
            .into_iter()
            .find(|&rule| outcome.overlap.as_deref() == Some(rule_name(rule)));
        let key: Vec<String> = outcome.overlap_key.iter().flat_map(|key| key.split(',')).map(str::to_owned).collect();
        let (settings, staged, merged) = block_in_place(|| {
            let input = Input::file(&outcome.name, self.lake.blobs.fetch(&outcome.sha256)?);
            let detection = Sample::read(&input, &self.settings.decoding.clone().with(&overrides))?.adapt(
                &self.schema,
                &self.settings,
                &overrides,
            )?;
            detection.question.map_or(Ok(()), |question| Err(Error::invalid(question)))?;
            let (settings, base, progress) = (detection.settings, Arc::clone(&self.schema), self.progress.clone());
            let staging = Staging {
                input,
                settings: settings.clone(),
                table: None,
                base,
                sequence,
                scratch: scratch.clone(),
                progress,
            };
            let mut staged = staging.run()?;

            self.end_pushed_file()?;
            // It came again while this ran, and takes the place of its earlier rows.
            let superseded: HashSet<i64> = earlier
                .iter()
                .filter(|other| {
                    other.sha256 == outcome.sha256 && other.part == outcome.part && other.source != RawSource::Push
                })
                .map(|other| other.first_seq)
                .collect();
            self.files.retain(|file| {
                !file.as_data_file().is_ok_and(|file| superseded.contains(&file.sequences().0.as_i64()))
            });
            let stored = self.files.iter().map(|file| file.as_data_file().map(Arc::new)).collect::<Result<_>>()?;
            let rule = rule.unwrap_or(OverlapRule::Skip);
            let key = key_columns(&key, settings.roles.as_ref(), rule)?;
            let merge = Merge {
                stored,
                stored_schema: Arc::clone(&self.schema),
                rule,
                key,
                scratch,
                progress: self.progress.clone(),
            };
            merge.run(&mut staged).map(|merged| (settings, staged, merged))
        })?;
        *outcome = RawFile {
            status: RawStatus::Loaded,
            error: None,
            added: staged.rows().cast_signed(),
            rejected: staged.rejects.count.cast_signed(),
            skipped: merged.skipped.cast_signed(),
            replaced: merged.replaced.cast_signed(),
            decoding: Some(self.target.route(&self.lake.tables, settings).await?.decoding),
            ..outcome.clone()
        };
        self.files.retain(|file| !merged.remove.contains(file.path().to_string_lossy().as_ref()));
        self.files.extend(staged.files.into_iter().chain(merged.remainders));
        self.has_widened |= needs_rewrite(&self.schema, &staged.schema);
        self.schema = staged.schema;
        let at = outcome.arrived_at;
        self.keep_rejects(
            outcome.first_seq,
            staged.rejects.read()?.map(|reject| Ok(rejected_record(reject?, sequence, at))),
        )
        .await
    }

    async fn keep_rejects(
        &mut self,
        raw_file: i64,
        rejects: impl Iterator<Item = Result<RejectedRecord>>,
    ) -> Result<()> {
        let mut rejects = rejects.peekable();
        while rejects.peek().is_some() {
            let group = rejects.by_ref().take(REJECTS_PER_WRITE).collect::<Result<Vec<_>>>()?;
            self.lake.repository.add_rebuilt_rejects(raw_file, &group).await?;
        }
        Ok(())
    }

    fn end_pushed_file(&mut self) -> Result<()> {
        let pushed = std::mem::replace(&mut self.pushed, writer(self.lake, self.target));
        self.files.extend(pushed.finish()?);
        Ok(())
    }

    async fn commit(&mut self, table: &Table) -> Result<Rebuilt> {
        block_in_place(|| self.end_pushed_file())?;
        let (outcomes, mut delta): (Vec<RawFile>, _) =
            (self.outcomes.values().cloned().collect(), table.delta.lock().await);
        let (before, rows) = (delta.stored(), self.files.iter().map(StagedFile::rows).sum());
        let rebuilt = Rebuilt {
            rows,
            rejected: outcomes.iter().map(|file| file.rejected.unsigned_abs()).sum(),
            warnings: std::mem::take(&mut self.warnings),
        };
        if self.schema.fields().is_empty() {
            return Ok(rebuilt);
        }
        let newest = |is_pushed: bool, known: Sequence| {
            let own = outcomes
                .iter()
                .filter(|file| (file.source == RawSource::Push) == is_pushed && file.status == RawStatus::Loaded);
            own.map(|file| Sequence::from_i64(file.last_seq)).fold(known, Sequence::max)
        };
        let (sequence, pushed_through) = (before.last_rebuild.next(), newest(true, before.pushed_through));
        let last_import = newest(false, before.last_import);
        let [pushed, imported] = [pushed_through, last_import].map(|last| Some([0, last.as_i64()]));
        let change = Change {
            schema: Arc::clone(&self.schema),
            partition_columns: Vec::new(),
            add: std::mem::take(&mut self.files),
            remove: before.files.iter().map(|file| file.name.clone()).collect(),
            mark: Mark::Rebuilt { sequence, pushed_through, last_import },
            provenance: Provenance {
                cause: Cause::Rebuild,
                starts_over: true,
                pushed,
                imported,
                ..Provenance::default()
            },
        };
        self.lake.repository.propose_rebuild(sequence.as_i64(), &outcomes).await?;
        let outcome = delta.commit(change).await;
        let settled = self.lake.repository.settle_rebuild(&table.name, delta.stored().last_rebuild.as_i64()).await;
        table.state.lock().archived_through = delta.stored().pushed_through;
        self.lake.tables.announce(table, delta.stored()).await?;
        let loaded = self.lake.configuration.current();
        delta.vacuum(loaded.project.data_object(&self.target.id).and_then(|own| loaded.project.retention(own)));
        outcome.and(settled).map(|()| rebuilt)
    }
}
