//! One attempt of a run, from its request to its report.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, OnceLock};

use limna_config::{Parsed, Sources};
use limna_metadata::{ActionRun, AttemptId, GuestTable, RunRecord};
use limna_model::names::sql_name;
use limna_model::wire::{Finding, Phase, RunEvent, RunReport, RunRequest, RunState, RunTest};
use limna_model::{Action, Context, Error, Lineage, Partition, Project, Result};
use limna_storage::now_micros;
use serde::{Deserialize, Serialize};
use tokio::sync::mpsc::UnboundedSender;
use tokio_util::sync::CancellationToken;

use super::checks::Learnt;
use super::on_agent::OfServer;
use super::open_lineage::Reporter;
use super::past_runs::Signature;
use super::{Objects, checks, execution, rebuild};
use crate::{Caller, Lake};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Trigger {
    Command,
    Cron,
    Change,
    Import,
    /// Of the data object that the request's `name` is.
    Rebuild,
}

#[derive(Clone)]
pub(super) struct Order {
    pub(super) request: RunRequest,
    pub(super) trigger: Trigger,
    pub(super) caller: Caller,
    pub(super) partitions: Vec<Partition>,
    reference_time: Option<i64>,
}

impl Order {
    pub(super) fn new(caller: &Caller, trigger: Trigger, request: RunRequest) -> Result<Self> {
        let time = |text: &String| crate::sql::micros_of(text).map_err(|error| error.within("The reference time"));
        let partition = |values: &std::collections::BTreeMap<String, String>| {
            Partition(values.iter().map(|(column, value)| (column.clone(), Some(value.clone()))).collect())
        };
        let partitions: BTreeSet<Partition> = request.partition_values.iter().map(partition).collect();
        let reference_time = request.reference_time.as_ref().map(time).transpose()?;
        Ok(Self {
            request,
            trigger,
            caller: caller.clone(),
            partitions: partitions.into_iter().collect(),
            reference_time,
        })
    }
}

pub(super) struct Run {
    pub(super) lake: Lake,
    pub(super) order: Order,
    pub(super) parsed: Arc<Parsed>,
    pub(super) lineage: Lineage,
    /// Indexes of the actions that this attempt is to do, each after those that it follows.
    pub(super) pending: Vec<usize>,
    /// What earlier attempts have done, by the action's index.
    pub(super) finished: HashMap<usize, ActionRun>,
    /// Zeros in a test.
    pub(super) id: AttemptId,
    pub(super) run_started_at: i64,
    pub(super) started_at: i64,
    pub(super) reference_time: i64,
    pub(super) cancel: CancellationToken,
    /// Set after init, if OpenLineage events are wanted.
    pub(super) reporter: OnceLock<Reporter>,
    /// On an agent.
    pub(super) of_server: Option<OfServer>,
    events: UnboundedSender<RunEvent>,
}

/// The report of a run that could not even say what went wrong.
pub(super) fn broken(error: Error) -> RunReport {
    let errors = vec![Finding { message: error.message, ..Finding::default() }];
    RunReport { run_id: None, state: RunState::Failed, phase: Phase::Parse, actions: 0, errors }
}

/// An analyst's run counts as one of their queries. At its limit it is cancelled, so that no commit is cut short.
pub(super) async fn within_limits(
    lake: Lake,
    order: Order,
    cancel: CancellationToken,
    events: UnboundedSender<RunEvent>,
) -> RunReport {
    let limited = async {
        let Some(allowance) = lake.allowance()? else { return Ok(run(lake, order, cancel, events).await) };
        let (_turn, expiry) = (allowance.turn().await?, allowance.expiry());
        let mut running = std::pin::pin!(run(lake, order, cancel.clone(), events));
        tokio::select! {
            report = &mut running => Ok(report),
            error = expiry => {
                cancel.cancel();
                Ok(RunReport { errors: broken(error).errors, ..running.await })
            }
        }
    };
    Box::pin(limited).await.unwrap_or_else(broken)
}

async fn run(lake: Lake, order: Order, cancel: CancellationToken, events: UnboundedSender<RunEvent>) -> RunReport {
    let allowed = lake.0.pipelines.secrets.confinement.allowed().map(|allowed| allowed.variables.clone());
    let sources = Sources::new(&lake.0.root, &order.request.config).confined(allowed);
    let is_guest = !order.request.config.is_empty();
    let parsed = if is_guest && sources != lake.0.configuration.sources() {
        lake.0.configuration.parse(&sources).await.map(Arc::new)
    } else {
        lake.0.configuration.refresh(&lake.0.tables).await;
        Ok(lake.0.configuration.latest())
    };
    let parsed = match parsed {
        Ok(parsed) => parsed,
        Err(error) => return broken(error),
    };
    let mut run = Run::new(lake, order, parsed, cancel, events);
    if matches!(run.order.trigger, Trigger::Command) {
        run.parsed
            .warnings
            .iter()
            .filter(|own| run.lake.is_own_finding(own))
            .for_each(|warning| run.tell(RunEvent::Warning(warning.clone())));
    }
    let errors = if run.parsed.errors.is_empty() {
        run.select().err().map(|error| run.locate(error)).into_iter().collect()
    } else {
        run.lake.seen_errors(&run.parsed.errors)
    };
    let report = RunReport {
        run_id: None,
        state: RunState::Succeeded,
        phase: Phase::Parse,
        actions: run.pending.len() as u64,
        errors,
    };
    match run.order.request.test {
        _ if !report.errors.is_empty() => RunReport { state: RunState::Failed, ..report },
        Some(RunTest::Config) => report,
        Some(RunTest::DryRun) => run.check(report).await,
        None => run.attempt(report, is_guest.then(|| sources.describe())).await.unwrap_or_else(broken),
    }
}

impl Run {
    pub(super) fn new(
        lake: Lake,
        order: Order,
        parsed: Arc<Parsed>,
        cancel: CancellationToken,
        events: UnboundedSender<RunEvent>,
    ) -> Self {
        let now = now_micros();
        Self {
            lineage: Lineage::of(&parsed.project),
            pending: Vec::new(),
            finished: HashMap::new(),
            id: AttemptId::default(),
            run_started_at: now,
            started_at: now,
            reference_time: now,
            reporter: OnceLock::new(),
            of_server: None,
            lake,
            order,
            parsed,
            cancel,
            events,
        }
    }

    pub(super) fn project(&self) -> &Project {
        &self.parsed.project
    }

    pub(super) fn objects(&self) -> Objects<'_> {
        Objects::new(&self.lake, self.project())
    }

    pub(super) fn pending_actions(&self) -> impl Iterator<Item = &Action> {
        self.pending.iter().map(|&index| &self.project().actions()[index])
    }

    pub(super) fn is_rebuild(&self) -> bool {
        self.order.trigger == Trigger::Rebuild
    }

    pub(super) fn tell(&self, event: RunEvent) {
        // Nobody listens to a preview.
        self.events.send(event).ok();
    }

    pub(super) fn locate(&self, error: Error) -> Finding {
        let finding = self.parsed.places.locate(error);
        let mask = |text: &String| self.lake.0.pipelines.secrets.mask(text);
        if !self.lake.is_own_finding(&finding) {
            return Finding { message: mask(&finding.message), ..Finding::default() };
        }
        Finding { message: mask(&finding.message), text: finding.text.as_ref().map(mask), ..finding }
    }

    pub(super) fn warn(&self, action: &Action, message: impl Into<String>) {
        self.tell(RunEvent::Warning(
            self.locate(Error::invalid(message).in_setting(format_args!("actions.{}", action.id))),
        ));
    }

    fn select(&mut self) -> Result<()> {
        let request = &self.order.request;
        let selected = match (&request.name, &request.feed_sel) {
            (Some(id), _) if self.is_rebuild() => rebuild::select(self, id)?,
            // Its error lists the feeds and actions that there are.
            (_, Some(selector)) => match limna_config::select(self.project(), &self.lineage, selector) {
                Err(_) if self.lake.is_restricted() => Default::default(),
                selected => selected?,
            },
            _ => (0..self.project().actions().len()).collect(),
        };
        let owner_of = |index: &usize| self.project().actions()[*index].owner.as_deref();
        let own = self
            .lineage
            .order()
            .into_iter()
            .filter(|index| selected.contains(index) && owner_of(index) == self.lake.owner());
        let pending: Vec<usize> = own.collect();
        let cause = match selected.iter().find_map(owner_of) {
            _ if !pending.is_empty() => None,
            _ if self.lake.is_restricted() => {
                Some("That names none of your own actions. Only an engineer runs the others.")
            }
            Some(_) if request.feed_sel.is_some() || self.is_rebuild() => {
                Some("That names only an analyst's actions, which run with their rights. Have them start it.")
            }
            _ => None,
        };
        self.pending = pending;
        cause.map_or(Ok(()), |cause| Err(Error::invalid(cause)))
    }

    /// The phases prepare and init.
    async fn check(&self, mut report: RunReport) -> RunReport {
        let checking = async {
            for phase in [Phase::Prepare, Phase::Init] {
                let errors = if phase == Phase::Prepare {
                    checks::prepare(self).await
                } else {
                    let mut learnt = Learnt::default();
                    let mut errors = checks::init(self, &mut learnt).await;
                    errors.extend(Reporter::attach(self, learnt).err());
                    errors
                };
                report.phase = phase;
                for finding in errors.into_iter().map(|error| self.locate(error)) {
                    report.errors.extend((!report.errors.contains(&finding)).then_some(finding));
                }
                if !report.errors.is_empty() {
                    return RunState::Failed;
                }
            }
            RunState::Succeeded
        };
        let state = self.cancel.run_until_cancelled(checking).await.unwrap_or(RunState::Cancelled);
        RunReport { state, ..report }
    }

    /// `guest` names the configuration, if it is not the lake's own.
    async fn attempt(mut self, report: RunReport, guest: Option<String>) -> Result<RunReport> {
        let (lake, request) = (self.lake.clone(), &self.order.request);
        let (trigger, partitions) = (self.order.trigger, self.order.partitions.clone());
        let signature: Signature = (trigger, request.name.clone(), request.feed_sel.clone(), partitions, guest.clone());
        let record = RunRecord {
            // Each analyst resumes only their own.
            request: serde_json::to_string(&signature).or_bug()?
                + &lake.owner().map(|own| format!("\n{own}")).unwrap_or_default(),
            name: request.name.clone(),
            feed_sel: request.feed_sel.clone(),
            partition_values: Partition::describe_all(&self.order.partitions),
            caller: self.order.caller.name.clone(),
            trigger: format!("{trigger:?}").to_lowercase(),
        };
        (self.id, self.run_started_at) =
            lake.0.repository.begin_attempt(&record, !request.restart, self.started_at).await?;
        let id = self.id;
        lake.0.pipelines.running.lock().insert(id.run_id, (self.cancel.clone(), record.caller));
        let report = RunReport { run_id: Some(id.run_id), ..report };
        let (report, reference_time) = match self.claim_and_execute(report.clone(), guest.is_some()).await {
            Ok(ended) => ended,
            Err(error) => (RunReport { state: RunState::Failed, errors: broken(error).errors, ..report }, None),
        };
        let error = Some(report.errors.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n"))
            .filter(|text| !text.is_empty());
        lake.0.pipelines.running.lock().remove(&id.run_id);
        lake.0.repository.end_attempt(id, report.state, reference_time, error.as_deref(), now_micros()).await?;
        Ok(report)
    }

    async fn claim_and_execute(mut self, report: RunReport, is_guest: bool) -> Result<(RunReport, Option<i64>)> {
        let lake = self.lake.clone();
        self.leave_out_finished().await?;
        let (AttemptId { run_id, attempt }, finished_before) = (self.id, self.finished.len() as u64);
        self.tell(RunEvent::Started { run_id, attempt, actions: report.actions, finished_before });

        let places: HashMap<String, &String> =
            self.pending_actions().flat_map(|action| self.objects().places(action)).collect();
        let on_wait = |place: &str| {
            self.tell(RunEvent::Note { text: format!("Waiting for another run that uses {}…", places[place]) })
        };
        let claiming = lake.0.pipelines.claims.claim(places.keys().cloned().collect(), on_wait);
        let Some(_claim) = self.cancel.run_until_cancelled(claiming).await else {
            return Ok((RunReport { state: RunState::Cancelled, ..report }, None));
        };
        self.pending_actions().for_each(|action| lake.0.pipelines.statuses.start(&self, &action.id, true));
        // After the wait, so that it is later than that of the run before.
        self.reference_time = self.order.reference_time.unwrap_or_else(now_micros);
        let (mut report, reference_time) = (self.check(report).await, self.reference_time);
        if report.state == RunState::Succeeded {
            if is_guest {
                self.register_guests().await?;
            }
            (report.state, report.errors) = execution::execute(Arc::new(self)).await;
            report.phase = Phase::Exec;
            lake.0.pages.outdate();
        }
        Ok((report, Some(reference_time)))
    }

    async fn leave_out_finished(&mut self) -> Result<()> {
        let earlier = self.lake.0.repository.finished_actions(self.id.run_id).await?;
        let mut earlier: HashMap<String, ActionRun> =
            earlier.into_iter().map(|run| (run.action.clone(), run)).collect();
        for index in std::mem::take(&mut self.pending) {
            let action = &self.parsed.project.actions()[index];
            match earlier.remove(&action.id) {
                None => self.pending.push(index),
                Some(run) => {
                    if run.settings_hash != settings_hash(action) {
                        self.warn(
                            action,
                            format!(
                                "It has been edited since it finished in attempt {}. To run it again, use --restart.",
                                run.id.attempt
                            ),
                        );
                    }
                    self.finished.insert(index, run);
                }
            }
        }
        Ok(())
    }

    /// Lets SQL find the tables, which the lake's own configuration does not declare.
    async fn register_guests(&self) -> Result<()> {
        let outputs =
            self.pending_actions().flat_map(Action::output_ids).filter_map(|id| self.project().data_object(id));
        for (object, table_name) in outputs.filter_map(|object| Some((object, object.table_name()?))) {
            let guest = GuestTable { id: sql_name(&object.id), zone: object.zone.name().to_owned(), table_name };
            self.lake.0.repository.add_guest_table(&guest).await?;
        }
        *self.lake.0.pipelines.guests.lock() = self.lake.0.repository.guest_tables().await?;
        Ok(())
    }
}

pub(super) fn settings_hash(action: &Action) -> String {
    format!("{:016x}", xxhash_rust::xxh3::xxh3_64(format!("{:?}", action.settings.kind).as_bytes()))
}
