//! Runs of declared actions: parse, prepare, init and exec.
//!
//! A run lives on the query engine's threads, where its blocking work is done in place.

mod action;
mod checks;
mod claims;
mod execution;
mod kept;
mod ledger;
mod objects;
mod on_agent;
mod open_lineage;
mod opened;
mod parquet_files;
mod past_runs;
mod planning;
mod preview;
mod progress;
mod quality;
mod read_files;
mod read_table;
mod rebuild;
mod renames;
mod restore;
mod results;
mod run;
mod schedule;
mod selection;
mod staging;
mod through_agent;
mod transfer;
mod trial;
mod write;

use std::collections::HashMap;

use futures::StreamExt;
use futures::stream::BoxStream;
use limna_connectors::Secrets;
use limna_metadata::GuestTable;
use limna_model::wire::{Role, RunEvent, RunReport, RunRequest, RunState};
use limna_model::{Context, Error, Result};
use parking_lot::Mutex;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use self::claims::Claims;
pub(crate) use self::kept::{KeptFile, check_hex};
pub(crate) use self::objects::Objects;
pub(crate) use self::on_agent::{plan_on_agent, run_on_agent};
pub(crate) use self::preview::preview;
use self::progress::{Recorder, Statuses};
pub(crate) use self::renames::carry_state_over;
pub(crate) use self::results::roles_by_name;
use self::run::{Order, Trigger};
pub(crate) use self::schedule::keep_schedules;
pub(crate) use self::trial::{check, on_engine, survey, test_connection};
use crate::access::Need;
use crate::container::Tables;
use crate::{Caller, Lake};

/// The last is `Ended`. Dropping the stream cancels the run, unless that is detached.
pub type RunEvents = BoxStream<'static, RunEvent>;

pub(crate) struct Pipelines {
    pub(crate) secrets: Secrets,
    pub(crate) guests: Mutex<Vec<GuestTable>>,
    claims: Claims,
    statuses: Statuses,
    /// By run id, each with who started it.
    running: Mutex<HashMap<i64, (CancellationToken, String)>>,
}

impl Pipelines {
    /// Settles what the runs of an earlier process left open.
    pub(crate) async fn open(secrets: Secrets, tables: &Tables) -> Result<Self> {
        tables.repository.fail_running().await?;
        ledger::settle_all(tables, secrets.lake()).await?;
        let guests = Mutex::new(tables.repository.guest_tables().await?);
        Ok(Self {
            secrets,
            guests,
            claims: Claims::default(),
            statuses: Statuses::default(),
            running: Mutex::default(),
        })
    }
}

impl Lake {
    pub fn run(&self, caller: &Caller, request: RunRequest) -> Result<RunEvents> {
        let acting = self.acting_for(caller, Need::Change(Role::Analyst))?;
        if !request.config.is_empty() && caller.check(Need::Files).is_err() {
            return Err(acting.forbidden(
                "Naming files of configuration needs the server's token. Send the one in data/server.json.",
            ));
        }
        acting.audit("run", request.feed_sel.as_deref().unwrap_or("all"));
        self.start(Order::new(caller, Trigger::Command, request)?)
    }

    /// Remakes a data object, and what follows it.
    pub fn rebuild(&self, caller: &Caller, id: &str) -> Result<RunEvents> {
        let acting = self.acting_for(caller, Need::Change(Role::Analyst))?;
        acting.check_manages(id)?;
        acting.audit("rebuild", id);
        let request = RunRequest { name: Some(id.to_owned()), restart: true, ..RunRequest::default() };
        self.start(Order::new(caller, Trigger::Rebuild, request)?)
    }

    fn check_manages(&self, id: &str) -> Result<()> {
        let loaded = self.0.configuration.current();
        if self.is_restricted() && !self.may_manage(Objects::new(self, &loaded.project).named(id)?.owner.as_deref()) {
            return Err(self.forbidden(format!("{id} is not yours. Ask an engineer.")));
        }
        Ok(())
    }

    /// Returns at once. The run ends as soon as the writes that are committing have.
    pub fn cancel_run(&self, caller: &Caller, run_id: i64) -> Result<()> {
        let acting = self.acting_for(caller, Need::Change(Role::Analyst))?;
        let running = self.0.pipelines.running.lock().get(&run_id).cloned();
        let own = running.filter(|(_, starter)| !acting.is_restricted() || *starter == caller.name);
        own.map(|(cancel, _)| cancel.cancel()).inspect(|()| acting.audit("cancel", &run_id.to_string())).ok_or_else(|| {
            Error::not_found(format!(
                "Run {run_id} is not running. SELECT * FROM system.runs WHERE state = 'running' lists those that are."
            ))
        })
    }

    fn start(&self, order: Order) -> Result<RunEvents> {
        // Each action adds a few events, and one of progress each second while it runs.
        let ((events, mut told), (passed_on, mut received)) = (mpsc::unbounded_channel(), mpsc::unbounded_channel());
        let cancel = self.0.closing.child_token();
        let cancel_when_dropped = (!order.request.detached).then(|| cancel.clone().drop_guard());
        // The actions outside an analyst's file are nobody's, whoever starts them.
        let acting = Some(Self(std::sync::Arc::clone(&self.0), order.caller.clone())).filter(Self::is_restricted);
        let running = self.0.engine.spawn(run::within_limits(
            acting.unwrap_or_else(|| self.as_system()),
            order,
            cancel,
            events,
        ))?;
        let mut recorder = Recorder::new(self.as_system());
        // The lake waits for this before it closes.
        self.0.tasks.spawn(async move {
            while let Some(event) = told.recv().await {
                recorder.record(&event).await;
                passed_on.send(event).ok();
            }
            let end = RunEvent::Ended(running.await.or_bug().unwrap_or_else(run::broken));
            recorder.record(&end).await;
            passed_on.send(end).ok();
        });
        Ok(futures::stream::poll_fn(move |context| {
            let _held = &cancel_when_dropped;
            received.poll_recv(context)
        })
        .boxed())
    }

    async fn run_to_end(&self, order: Order) -> Result<RunReport> {
        let mut events = self.start(order)?;
        while let Some(event) = events.next().await {
            if let RunEvent::Ended(report) = event {
                return Ok(report);
            }
        }
        Err(Error::internal("a run left no report"))
    }

    /// Where a stream's rows reach their table only by an action, an import includes that action.
    pub(crate) async fn run_after_import(&self, caller: &Caller, stream_id: &str) -> Result<()> {
        crate::replication::after_import(&self.as_system(), stream_id).await?;
        let project = &self.0.configuration.current().project;
        let owner = project.data_object(stream_id).and_then(|stream| stream.owner.as_deref());
        let is_own = owner.is_none() && caller.role() >= Role::Engineer;
        let caller = &if is_own { caller.clone() } else { self.caller_for(owner)? };
        let readers = project.readers(stream_id).iter().map(|&index| &project.actions()[index]);
        let following =
            readers.filter(|action| action.settings.schedule.as_ref().is_some_and(|schedule| schedule.on_input_change));
        let ids: Vec<&str> =
            following.filter(|action| action.owner.as_deref() == owner).map(|action| action.id.as_str()).collect();
        if ids.is_empty() || project.intake(stream_id).is_some() {
            return Ok(());
        }
        let report = self.run_to_end(Order::new(caller, Trigger::Import, request_for(&ids))?).await?;
        let causes: Vec<String> = report.errors.iter().map(ToString::to_string).collect();
        match report.state {
            RunState::Succeeded => Ok(()),
            _ if !self.may_manage(owner) => {
                Err(Error::invalid("The file is kept, but did not reach its table. Ask an engineer."))
            }
            _ => Err(Error::invalid(format!(
                "The file is kept in {stream_id}, but did not reach its table. Mend this, and use `limna run`. {}",
                causes.join("\n")
            ))),
        }
    }
}

/// A new run of just these actions.
fn request_for(action_ids: &[&str]) -> RunRequest {
    RunRequest { feed_sel: Some(format!("ids:{}", action_ids.join("|"))), restart: true, ..RunRequest::default() }
}
