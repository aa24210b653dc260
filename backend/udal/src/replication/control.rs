//! Pausing, resuming, reloading and rebuilding.

use std::sync::Arc;

use limna_model::names::{same_id, suggest};
use limna_model::wire::{ReplicationCommand, ReplicationOutcome, Role};
use limna_model::{Error, Result};

use super::worker::Worker;
use super::{Job, jobs, postgres, verify};
use crate::access::Need;
use crate::{Caller, Lake};

/// The tables that an id stands for.
#[derive(Clone)]
pub(super) struct Chosen(Option<String>);

impl Chosen {
    pub(super) fn among(&self, worker: &Worker) -> Vec<usize> {
        let is_it = |&index: &usize| self.0.as_ref().is_none_or(|id| same_id(id, &worker.replicas[index].status.id));
        (0..worker.replicas.len()).filter(is_it).collect()
    }
}

pub(super) fn outcome(id: &str, is_well: bool, message: impl Into<String>) -> ReplicationOutcome {
    ReplicationOutcome { id: id.to_owned(), is_well, message: message.into() }
}

impl Lake {
    /// `id` is that of a table, or for all its tables that of a set, a ReplicateAction or a stream of changes.
    pub async fn control_replication(
        &self,
        caller: &Caller,
        id: &str,
        command: ReplicationCommand,
    ) -> Result<Vec<ReplicationOutcome>> {
        self.acting_for(caller, Need::Change(Role::Engineer))?
            .audit("replication", &format!("{command:?} {id}").to_lowercase());
        let loaded = self.loaded().await?;
        let stream = loaded.project.data_object(id).filter(|own| own.postgres_source().is_some());
        let outcomes = match (command, stream) {
            (ReplicationCommand::Detach, _) => {
                postgres::detach(self, id, stream).await.map(|told| vec![outcome(id, true, told)])
            }
            (ReplicationCommand::Reload, Some(stream)) => postgres::start_anew(self, stream)
                .await
                .map(|()| vec![outcome(id, true, "All its tables are copied anew, with a new slot.")]),
            _ => self.control_tables(id, command).await,
        };
        outcomes.map_err(|error| self.0.pipelines.secrets.mask_error(error))
    }

    async fn control_tables(&self, id: &str, command: ReplicationCommand) -> Result<Vec<ReplicationOutcome>> {
        let (all, loaded, mut outcomes) = (jobs(self).await, self.0.configuration.current(), None::<Vec<_>>);
        for job in &all {
            let chosen = match loaded.project.replicator(id) {
                _ if [&job.id, &job.stream.id, &job.output.id].into_iter().any(|own| same_id(own, id)) => Chosen(None),
                Some(action) if action.id == job.id => Chosen(Some(id.to_owned())),
                _ => continue,
            };
            outcomes.get_or_insert_default().extend(carry_out(job, chosen, command).await?);
        }
        outcomes.ok_or_else(|| {
            let replicated =
                loaded.project.data_objects().iter().filter(|own| loaded.project.replicator(&own.id).is_some());
            let choices =
                suggest(id, all.iter().map(|job| job.id.as_str()).chain(replicated.map(|own| own.id.as_str())));
            Error::not_found(format!("{id} is no replicated table, set, stream or ReplicateAction. {choices}"))
        })
    }
}

async fn carry_out(job: &Arc<Job>, chosen: Chosen, command: ReplicationCommand) -> Result<Vec<ReplicationOutcome>> {
    if matches!(command, ReplicationCommand::Reload | ReplicationCommand::Verify) && !job.is_from_postgres() {
        return Err(Error::invalid(format!(
            "{} is a feed, whose database Limna cannot reach. `limna replication rebuild` applies all that raw has anew.",
            job.stream.id
        )));
    }
    if command == ReplicationCommand::Verify {
        return verify::run(job, chosen).await;
    }
    let ordering = job.ask(move |worker| {
        let indexes = chosen.among(worker);
        if command == ReplicationCommand::Rebuild {
            worker.job.check_log_is_whole()?;
        }
        worker.set_aside(&indexes, |replica| {
            replica.is_paused = command == ReplicationCommand::Pause;
            match command {
                ReplicationCommand::Resume if replica.failure.is_some() => replica.try_again(),
                ReplicationCommand::Rebuild => replica.rebuild(),
                _ => {}
            }
        });
        worker.publish(worker.front.feed.position);
        let sources =
            Vec::from_iter(indexes.iter().filter_map(|&own| worker.replicas[own].status.source_table.clone()));
        worker.save_checkpoint().map(|()| (indexes, sources))
    });
    let (indexes, source_tables) = ordering.await??;
    if command == ReplicationCommand::Reload {
        postgres::copy_anew(&job.lake, &job.stream, &source_tables).await?;
        postgres::synchronize(&job.lake, &job.stream).await?;
    }
    if command != ReplicationCommand::Pause {
        job.level(true).await?;
    }
    let tables = &job.board.lock().tables;
    let told = indexes.iter().filter_map(|&index| tables.get(index)).map(|own| match &own.error {
        Some(error) if command != ReplicationCommand::Pause => outcome(&own.id, false, error),
        _ => outcome(&own.id, true, format!("It is {}.", own.state.name())),
    });
    Ok(told.collect())
}
