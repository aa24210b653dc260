//! Looking back at runs, and taking up one that did not finish.

use limna_metadata::Attempt;
use limna_model::wire::{ActionAttempt, MetricsSample, Role, RunDetail, RunRequest, RunState, RunSummary};
use limna_model::{Context, Error, ErrorKind, Partition, Result};

use super::RunEvents;
use super::run::{Order, Trigger};
use crate::access::Need;
use crate::{Caller, Lake};

const RUNS_PER_PAGE: i64 = 100;
const SAMPLED_RUNS: i64 = 200;

/// What tells a run's request from another's: trigger, name, selector, partitions, and any other configuration.
pub(super) type Signature = (Trigger, Option<String>, Option<String>, Vec<Partition>, Option<String>);

impl Lake {
    /// Newest first. With `actions`, only the runs that one of them had a part in.
    pub async fn runs(
        &self,
        caller: &Caller,
        before: Option<i64>,
        actions: Option<&[&str]>,
        state: Option<RunState>,
    ) -> Result<Vec<RunSummary>> {
        let own = self.acting_for(caller, Need::Read(Role::Analyst))?.is_restricted().then_some(caller.name());
        self.0.repository.runs_before(before.unwrap_or(i64::MAX), actions, own, state, RUNS_PER_PAGE).await
    }

    async fn latest_attempt(&self, run_id: i64) -> Result<Attempt> {
        let attempt = self.0.repository.attempts((run_id, run_id)).await?.pop();
        let seen = attempt.filter(|own| !self.is_restricted() || own.run.caller == self.caller().name);
        seen.ok_or_else(|| Error::not_found(format!("There is no run {run_id}. Runs are kept for 90 days.")))
    }

    pub async fn run_detail(&self, caller: &Caller, run_id: i64) -> Result<RunDetail> {
        let acting = self.acting_for(caller, Need::Read(Role::Analyst))?;
        let (repository, only) = (&acting.0.repository, (run_id, run_id));
        let latest = acting.latest_attempt(run_id).await?;
        let summary = repository.runs_before(run_id + 1, None, None, None, 1).await?.pop();
        let mut metrics = std::collections::HashMap::<_, Vec<_>>::new();
        for listed in repository.metrics(only).await? {
            metrics.entry((listed.id.attempt, listed.action)).or_default().push(listed.metric);
        }
        let actions = repository.action_runs(only).await?.into_iter().map(|run| ActionAttempt {
            metrics: metrics.remove(&(run.id.attempt, run.action.clone())).unwrap_or_default(),
            attempt: run.id.attempt,
            action: run.action,
            state: run.state,
            started_at: run.started_at,
            ended_at: run.ended_at,
            message: run.message,
        });
        let failed = repository.failed_constraints(run_id).await?;
        Ok(RunDetail {
            summary: summary.ok_or_else(|| Error::internal("a run has no summary"))?,
            can_resume: acting.order_to_resume(caller, &latest).await.is_ok(),
            error: latest.error,
            actions: actions.collect(),
            log: repository.log(run_id).await?,
            failed_constraints: failed
                .iter()
                .map(|detail| serde_json::from_str(detail).or_bug())
                .collect::<Result<_>>()?,
        })
    }

    pub async fn metrics_of_action(&self, caller: &Caller, action: &str) -> Result<Vec<MetricsSample>> {
        let (acting, mut samples) = (
            self.acting_for(caller, Need::Read(Role::Analyst))?,
            self.0.repository.metrics_of(action, SAMPLED_RUNS).await?,
        );
        if acting.is_restricted() {
            let own = self
                .0
                .repository
                .runs_before(i64::MAX, Some(&[action]), Some(caller.name()), None, SAMPLED_RUNS)
                .await?;
            samples.retain(|sample| own.iter().any(|run| run.run_id == sample.run_id));
        }
        Ok(samples)
    }

    /// A further attempt, of the actions that have not finished. It goes on if the caller leaves.
    pub async fn resume_run(&self, caller: &Caller, run_id: i64) -> Result<RunEvents> {
        let acting = self.acting_for(caller, Need::Change(Role::Analyst))?;
        acting.audit("resume", &run_id.to_string());
        acting.start(acting.order_to_resume(caller, &acting.latest_attempt(run_id).await?).await?)
    }

    async fn order_to_resume(&self, caller: &Caller, latest: &Attempt) -> Result<Order> {
        let (signature, owner) =
            latest.run.request.split_once('\n').map_or((&*latest.run.request, None), |(own, owner)| (own, Some(owner)));
        let (trigger, name, feed_sel, partitions, guest): Signature = serde_json::from_str(signature).or_bug()?;
        let obstacle = match RunState::from_name(&latest.state) {
            Some(RunState::Running | RunState::Succeeded) => "has neither failed nor been cancelled",
            _ if trigger == Trigger::Rebuild => "is a rebuild, which starts anew. Use `limna rebuild`",
            _ if owner != self.owner() => "is an analyst's, and runs with their rights. Have them resume it",
            _ if guest.is_some() => "read other files of configuration. Repeat its command",
            _ if !self.0.repository.is_last_of_request(latest.id.run_id, &latest.run.request).await? => {
                "has been followed by another of the same actions. Look at that one"
            }
            _ => {
                let mut order = Order::new(
                    caller,
                    trigger,
                    RunRequest { name, feed_sel, detached: true, ..RunRequest::default() },
                )?;
                order.partitions = partitions;
                return Ok(order);
            }
        };
        Err(Error::new(ErrorKind::Conflict, format!("Run {} {obstacle}.", latest.id.run_id)))
    }
}
