//! The commands for one table or for all, and what came of the latest.

use leptos::prelude::*;
use limna_model::units::counted;
use limna_model::wire::{ReplicaState, Replication, ReplicationCommand, ReplicationOutcome};
use web_sys::MouseEvent;

use crate::api::{self, Answer};
use crate::widgets::{Command, Loading, Notice, Offer, Tone, failure};

const MOST_TOLD: usize = 10;

#[derive(Clone)]
enum Latest {
    Underway(String),
    Ended(ReplicationCommand, Answer<Vec<ReplicationOutcome>>),
}

#[derive(Clone, Copy)]
pub(super) struct Orders {
    replication: Memo<Replication>,
    pub(super) offer: RwSignal<Option<Offer>>,
    latest: RwSignal<Option<Latest>>,
}

impl Orders {
    pub(super) fn new(replication: Memo<Replication>) -> Self {
        Self { replication, offer: RwSignal::default(), latest: RwSignal::default() }
    }

    fn command(
        self,
        id: &str,
        command: ReplicationCommand,
        (icon, label, doing): (&'static str, &'static str, &'static str),
    ) -> Command {
        let id = id.to_owned();
        Command::new(icon, label, move || {
            self.latest.set(Some(Latest::Underway(format!("{doing} {id}"))));
            let asking = api::replication::control(id.clone(), command);
            leptos::task::spawn_local(
                async move { _ = self.latest.try_set(Some(Latest::Ended(command, asking.await))) },
            );
        })
    }

    /// Those that make sense for tables in these states.
    fn commands(self, id: &str, states: &[ReplicaState]) -> Vec<Command> {
        let (any, reaches_source) =
            (|state| states.contains(&state), self.replication.with_untracked(|own| own.reaches_source));
        let all = [
            (
                states.iter().any(|own| *own != ReplicaState::Paused),
                ReplicationCommand::Pause,
                ("pause", "Pause", "Pausing"),
            ),
            (any(ReplicaState::Paused), ReplicationCommand::Resume, ("play", "Resume", "Resuming")),
            (
                any(ReplicaState::Failed) && !any(ReplicaState::Paused),
                ReplicationCommand::Resume,
                ("play", "Try again", "Resuming"),
            ),
            (
                reaches_source && any(ReplicaState::Streaming),
                ReplicationCommand::Verify,
                ("list-checks", "Verify against the source", "Verifying"),
            ),
            (
                reaches_source && !states.is_empty(),
                ReplicationCommand::Reload,
                ("rotate-cw", "Copy from the source anew", "Copying"),
            ),
            (!states.is_empty(), ReplicationCommand::Rebuild, ("history", "Rebuild from raw", "Rebuilding")),
        ];
        all.into_iter().filter(|own| own.0).map(|(_, command, words)| self.command(id, command, words)).collect()
    }

    pub(super) fn offer_for_table(self, event: &MouseEvent, id: &str, state: ReplicaState) {
        self.offer.set(Offer::below(event, id, self.commands(id, &[state])));
    }

    pub(super) fn offer_for_all(self, event: &MouseEvent) {
        let own = self.replication.get_untracked();
        let mut commands = self.commands(&own.action, &Vec::from_iter(own.tables.iter().map(|table| table.state)));
        let words = ("plug", "Start over with a new slot", "Giving up the slot of");
        commands.extend(own.reaches_source.then(|| self.command(&own.stream, ReplicationCommand::Reload, words)));
        self.offer.set(Offer::below(event, "All tables", commands));
    }

    pub(super) fn outcome(self) -> impl IntoView {
        let line = |own: &ReplicationOutcome| view! { <p>{format!("{}: {}", own.id, own.message)}</p> };
        move || {
            Some(match self.latest.get()? {
                Latest::Underway(doing) => view! { <Loading text=doing /> }.into_any(),
                Latest::Ended(_, Err(problem)) => failure(problem.detail),
                Latest::Ended(command, Ok(outcomes)) => {
                    let (unwell, all) = (
                        Vec::from_iter(outcomes.iter().filter(|own| !own.is_well)),
                        counted(outcomes.len() as u64, "table"),
                    );
                    let more = (unwell.len() > MOST_TOLD)
                        .then(|| view! { <p>{format!("And {} more.", unwell.len() - MOST_TOLD)}</p> });
                    let (tone, told) = match &outcomes[..] {
                        _ if !unwell.is_empty() => (
                            Tone::Warning,
                            (unwell.into_iter().take(MOST_TOLD).map(line).collect_view(), more).into_any(),
                        ),
                        [only] => (Tone::Success, line(only).into_any()),
                        _ if command == ReplicationCommand::Verify => {
                            (Tone::Success, format!("All {all} equal their source.").into_any())
                        }
                        _ => (Tone::Success, format!("Done for {all}.").into_any()),
                    };
                    view! { <div role="status"><Notice tone=tone>{told}</Notice></div> }.into_any()
                }
            })
        }
    }
}
