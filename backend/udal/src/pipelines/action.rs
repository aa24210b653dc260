//! One action in the exec phase.

use std::sync::Arc;
use std::time::Instant;

use limna_connectors::files::disk_of;
use limna_connectors::object::{Ready, Receipt};
use limna_metadata::{ActionRun, Memory};
use limna_model::settings::{ActionType, DatabaseTable, ObjectType, SaveMode, Sql};
use limna_model::units::counted;
use limna_model::wire::{ActionMetric, ActionReport, Finding, Phase, RunEvent, RunState};
use limna_model::{Action, DataObject, Error, ErrorKind, Partition, Result};
use limna_storage::now_micros;
use tokio::task::block_in_place;

use super::execution::Feeds;
use super::ledger::{Entry, Ledger};
use super::objects::about;
use super::open_lineage;
use super::planning::Step;
use super::run::{Run, settings_hash};
use super::selection::Choice;
use super::write::Staged;
use crate::import::rebuild_stream;
use crate::target::Target;

pub(super) struct Ended {
    pub(super) state: RunState,
    /// To pass on.
    pub(super) partitions: Vec<Partition>,
    pub(super) errors: Vec<Finding>,
    message: Option<String>,
    metrics: Vec<ActionMetric>,
}

impl Ended {
    fn new(state: RunState, message: Option<String>) -> Self {
        Self { state, partitions: Vec::new(), errors: Vec::new(), message, metrics: Vec::new() }
    }

    fn skipped(reason: String) -> Self {
        Self::new(RunState::Skipped, Some(reason))
    }

    fn cancelled() -> Self {
        Self::new(RunState::Cancelled, Some("The run was cancelled.".to_owned()))
    }

    pub(super) fn failed(run: &Run, action: &Action, errors: Vec<Error>) -> Self {
        let errors: Vec<Finding> = errors.into_iter().map(|error| run.locate(blame(action, error))).collect();
        let message = errors.iter().map(|error| error.message.as_str()).collect::<Vec<_>>().join("\n");
        Self { errors, ..Self::new(RunState::Failed, Some(message)) }
    }
}

/// Makes an error one about the action, or names the action in one about a data object.
pub(super) fn blame(action: &Action, error: Error) -> Error {
    let own = format!("actions.{}", action.id);
    match &error.setting {
        Some(setting) if setting.is_whole() && !setting.path.starts_with("actions.") => {
            error.within(format_args!("In the action {}", action.id))
        }
        _ => error.in_setting(own),
    }
}

pub(super) fn metric(object: &DataObject, name: &str, value: u64) -> ActionMetric {
    ActionMetric { data_object: object.id.clone(), name: name.to_owned(), value: Some(value as f64) }
}

/// Runs it, unless the action `blamed` has failed before it, and records how it went.
pub(super) async fn run(run: Arc<Run>, index: usize, feeds: Feeds, blamed: Option<usize>) -> Ended {
    let (action, repository, started) = (&run.project().actions()[index], &run.lake.0.repository, Instant::now());
    let key = run.objects().memory_key(action);
    let mut record = ActionRun {
        id: run.id,
        action: action.id.clone(),
        state: RunState::Running,
        started_at: now_micros(),
        ended_at: None,
        partition_values: "[]".to_owned(),
        message: None,
        settings_hash: settings_hash(action),
    };
    run.lake.0.pipelines.statuses.start(&run, &action.id, false);
    let mut remembered = Vec::new();
    let mut ended = match blamed {
        _ if run.cancel.is_cancelled() => Ended::cancelled(),
        Some(blamed) => Ended::new(
            RunState::Cancelled,
            Some(format!("It follows {}, which did not succeed.", run.project().actions()[blamed].id)),
        ),
        None => {
            let working = async {
                repository.record_action(&record, &[], &key, &[]).await?;
                open_lineage::send(&run, action, RunState::Running, None, &[]).await;
                let step = Step::new(&run, action, &feeds, Phase::Exec)?;
                let ended = step.execute(&mut remembered).await;
                step.pass_on_warnings();
                ended
            };
            let failed = |error| {
                if run.cancel.is_cancelled() { Ended::cancelled() } else { Ended::failed(&run, action, vec![error]) }
            };
            let ended = Box::pin(working).await.unwrap_or_else(failed);
            open_lineage::send(&run, action, ended.state, ended.message.as_deref(), &ended.metrics).await;
            ended
        }
    };
    (record.state, record.ended_at, record.message) = (ended.state, Some(now_micros()), ended.message.clone());
    record.partition_values = serde_json::to_string(&ended.partitions).unwrap_or(record.partition_values);
    if let Err(error) = repository.record_action(&record, &ended.metrics, &key, &remembered).await {
        ended = Ended::failed(&run, action, vec![error]);
    }
    let (millis, message, metrics) =
        (started.elapsed().as_millis() as u64, ended.message.clone(), ended.metrics.clone());
    run.tell(RunEvent::ActionEnded(ActionReport {
        action: action.id.clone(),
        state: ended.state,
        millis,
        message,
        metrics,
    }));
    ended
}

impl Step<'_> {
    /// Stops at the next wait once the run is cancelled. What commits must not go through this.
    pub(super) async fn unless_cancelled<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        self.run
            .cancel
            .run_until_cancelled(work)
            .await
            .unwrap_or_else(|| self.check_cancelled().and(Err(Error::internal("cancelled"))))
    }

    pub(super) fn check_cancelled(&self) -> Result<()> {
        if self.run.cancel.is_cancelled() {
            Err(Error::new(ErrorKind::Conflict, "The run was cancelled."))
        } else {
            Ok(())
        }
    }

    /// `remembered` is stored together with the action's end.
    async fn execute(&self, remembered: &mut Vec<(Memory, Option<String>)>) -> Result<Ended> {
        let loaded = self.load_streams().await?;
        if self.run.project().is_intake(self.action) {
            return Ok(Ended {
                partitions: self.given_partitions(),
                metrics: loaded,
                ..Ended::new(RunState::Succeeded, None)
            });
        }
        let (lake, kind) = (&self.run.lake, &self.action.settings.kind);
        if kind.continuous().is_some() || kind.replicating().is_some() {
            let rows = match kind.continuous() {
                Some(settings) => self.unless_cancelled(crate::live::catch_up(lake, self.action, settings)).await?,
                None => self.unless_cancelled(Box::pin(crate::replication::catch_up(lake, self.action))).await?,
            };
            let metrics = vec![metric(self.main_output, "records_written", rows)];
            return Ok(Ended { metrics, ..Ended::new(RunState::Succeeded, None) });
        }
        let follows_changes = self.action.settings.schedule.as_ref().is_some_and(|schedule| schedule.on_input_change);
        let seen = if follows_changes && self.run.order.partitions.is_empty() {
            self.objects.fingerprint(self.action).await?
        } else {
            None
        };
        let mut seen = seen.map(|seen| (Memory::SeenInputs, Some(seen)));
        let mut ledger = match self.resume().await? {
            Some(ledger) => ledger,
            None => {
                if let Some(reason) = self.reason_to_skip()? {
                    remembered.extend(seen.filter(|_| self.action.settings.execution_condition.is_some()));
                    return Ok(Ended::skipped(reason));
                }
                self.run_read_hooks("preReadSql", |table| table.pre_read_sql.as_ref()).await?;
                match self.unless_cancelled(self.select()).await? {
                    Choice::Take(selection) => Ledger {
                        run_id: self.run.id.run_id,
                        lake: lake.0.root.to_string_lossy().into_owned(),
                        selection: *selection,
                        entries: Vec::new(),
                        is_concluded: false,
                    },
                    Choice::Skip(reason) => {
                        remembered.extend(seen);
                        return Ok(Ended::skipped(reason));
                    }
                }
            }
        };
        // An attempt that goes on with an earlier choice of rows has not seen the newer ones.
        seen.take_if(|_| !ledger.entries.is_empty());
        let written = self.write_all(&mut ledger).await;
        if ledger.entries.is_empty() {
            ledger.selection.discard_kept(lake);
        }
        if let Some(reason) = written? {
            remembered.extend(seen);
            return Ok(Ended::skipped(reason));
        }
        self.conclude(&mut ledger).await?;
        self.keep_house().await?;
        let (metrics, mut misses) = self.unless_cancelled(self.judge(&ledger)).await?;
        let is_repeatable = |output: &&DataObject| {
            let is_feed_of_changes = matches!(&self.action.settings.kind, ActionType::Historize(history) if history.merge_mode_cdc_column.is_some());
            let mode = self.action.save_mode(output);
            (mode.overwrites() || mode == SaveMode::Merge)
                && !is_feed_of_changes
                && self.action.recursive_input_ids().is_empty()
        };
        let takes_all = !self.action.consumes_input()
            && matches!(self.action.settings.execution_mode, None | Some(limna_model::settings::ExecutionMode::All(_)));
        if misses.is_empty() || (takes_all && self.outputs()?.iter().all(is_repeatable)) {
            remembered.push((Memory::Ledger, None));
        } else if let Some(last) = misses.last_mut() {
            last.message += " The next attempt only checks again; --restart goes on to new rows.";
        }
        remembered.extend(seen.filter(|_| misses.is_empty()));
        let ended = if misses.is_empty() {
            Ended::new(RunState::Succeeded, None)
        } else {
            Ended::failed(self.run, self.action, misses)
        };
        Ok(Ended { partitions: ledger.selection.partitions, metrics, ..ended })
    }

    /// Makes sure that the table of each stream that it reads has all of `raw`.
    async fn load_streams(&self) -> Result<Vec<ActionMetric>> {
        let (mut metrics, project) = (Vec::new(), self.run.project());
        for input in self.inputs()? {
            let Some(stream) = project
                .intake(&input.id)
                .map(|intake| &intake.input_ids()[0])
                .or(input.is_stream().then_some(&input.id))
            else {
                continue;
            };
            let is_forced = self.run.is_rebuild() && super::rebuild::decodes_again(self.run, self.action, input);
            let Some(rebuilt) =
                rebuild_stream(&self.run.lake.0, &Target::of(project, stream)?, is_forced, &self.run.cancel).await?
            else {
                continue;
            };
            let rejects = (rebuilt.rejected > 0)
                .then(|| format!("{} of {stream} went to system.rejects.", counted(rebuilt.rejected, "record")));
            rebuilt.warnings.into_iter().chain(rejects).for_each(|warning| self.run.warn(self.action, warning));
            metrics = ["count", "records_written", "rows_inserted"]
                .map(|name| metric(self.main_output, name, rebuilt.rows))
                .into();
        }
        Ok(metrics)
    }

    pub(super) fn reason_to_skip(&self) -> Result<Option<String>> {
        let Some(condition) = &self.action.settings.execution_condition else {
            // Its own mode tells whether it is behind its one input, as after a failure.
            if self.action.input_ids().len() == 1 && self.action.is_incremental() {
                return Ok(None);
            }
            let skipped = self
                .action
                .input_ids()
                .iter()
                .find(|id| self.feeds.of(self.run, id).is_skipped && !self.run.is_rebuild());
            return Ok(skipped.map(|id| format!("Its input {id} was skipped.")));
        };
        let holds = self.variables(&self.given_partitions())?.holds(&self.spark, condition.expression());
        let holds = holds.map_err(|error| error.in_setting("executionCondition"))? || self.run.is_rebuild();
        Ok((!holds).then(|| format!("Its executionCondition does not hold{}.", condition.explanation())))
    }

    pub(super) async fn run_read_hooks(&self, key: &str, hook: fn(&DatabaseTable) -> Option<&Sql>) -> Result<()> {
        for input in self.inputs()?.into_iter().filter(|input| input.agent.is_none()) {
            if let ObjectType::Database(table) = &input.settings.kind
                && let Some(sql) = hook(table)
            {
                self.objects
                    .database(input)?
                    .execute(sql)
                    .await
                    .map_err(|error| about(input)(error.in_setting(key)))?;
            }
        }
        Ok(())
    }

    /// Writes the outputs that the ledger lacks. None commits before all are staged. Says why, if there is nothing to read.
    async fn write_all(&self, ledger: &mut Ledger) -> Result<Option<String>> {
        if self.outputs()?.iter().all(|output| ledger.has_written(&output.id)) {
            return Ok(None);
        }
        self.unless_cancelled(self.fetch_again_if_lost(ledger)).await?;
        let staging = async {
            match &self.action.settings.kind {
                ActionType::Transfer(settings) => Ok(Ok(vec![self.stage_transfer(settings, &ledger.selection).await?])),
                _ => self.stage_rows(ledger).await,
            }
        };
        let staged = match self.unless_cancelled(staging).await? {
            Ok(staged) => staged,
            Err(reason) => return Ok(Some(reason)),
        };
        self.check_cancelled()?;
        let (afterwards, disk) =
            (&ledger.selection.afterwards, disk_of(&ledger.selection.afterwards, self.objects.around())?);
        if let Some(file) = block_in_place(|| afterwards.first_changed(&*disk))?.filter(|_| ledger.entries.is_empty()) {
            let message = format!(
                "{} changed while it was read, so nothing was written. Run again once it is whole.",
                file.name()
            );
            return Err(Error::new(ErrorKind::Conflict, message));
        }
        for (staged, entry) in staged {
            let outcome = self.commit(staged, entry, ledger).await;
            if let Err(error) = outcome {
                // Another action may write the table next, and its marker would then tell nothing.
                let settled = ledger.settle_here(&self.run.lake.0.tables).await;
                return self.save(ledger).await.and(Err(error)).or_else(|error| settled.and(Err(error)));
            }
        }
        self.save(ledger).await.map(|()| None)
    }

    /// Enters the write, lets it commit, and marks it as done in the ledger at hand.
    async fn commit(&self, staged: Staged, mut entry: Entry, ledger: &mut Ledger) -> Result<()> {
        let output = self.objects.get(&entry.output_id)?;
        let ready = self.unless_cancelled(staged.make_ready(self, output, &mut entry)).await;
        let Ready { commit, receipt, .. } = ready.map_err(about(output))?;
        entry.receipt = receipt;
        let is_open = !matches!(entry.receipt, Receipt::Done);
        ledger.entries.push(entry);
        if is_open && let Err(error) = self.save(ledger).await {
            ledger.entries.pop();
            return Err(error);
        }
        let calls = self.objects.calls();
        let outcome = calls.run(move |context, _| commit(context)).await;
        self.pass_on_warnings_of(&calls, output);
        outcome.map_err(about(output))?;
        ledger.entries.iter_mut().for_each(|entry| entry.receipt = Receipt::Done);
        Ok(())
    }
}
