//! The draft, with its history. It outlives the view, and through the browser's storage the page.

use std::collections::HashMap;
use std::sync::Arc;

use futures::channel::mpsc::{UnboundedSender, unbounded};
use futures::future::LocalBoxFuture;
use futures::{FutureExt, StreamExt};
use leptos::prelude::*;
use limna_flow::recipes::JOIN;
use limna_flow::{Graph, Tool};
use limna_model::wire::{
    Checked, Draft, DraftFile, Edit, Edited, Entry, Finding, Flow, FlowStatus, Role, RunState, Section,
};

use crate::api::{self, Answer};
use crate::tasks::{Task, clock_secs, sleep, spawn_owned};
use crate::widgets::Tone;
use crate::workbench::{Workbench, store, stored};

const UNDO_STEPS: usize = 200;
const POLL_MILLIS: i32 = 400;
const CHECK_DELAY_MILLIS: i32 = 150;
/// Typing on in one place within this time is one step to undo.
const TYPING_SECS: f64 = 3.0;

#[derive(Clone, PartialEq)]
pub(super) struct Message {
    pub(super) tone: Tone,
    pub(super) text: String,
    pub(super) run_id: Option<i64>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Problem {
    pub(super) is_error: bool,
    pub(super) finding: Finding,
}

#[derive(Clone, Copy)]
pub struct Session {
    workbench: Workbench,
    /// None until the server has answered once.
    pub(super) edited: RwSignal<Option<Arc<Edited>>>,
    pub(super) graph: Memo<Arc<Graph>>,
    /// Changes with the pipelines, and not with the positions. None while edits are under way.
    pub(super) settled: Memo<Option<Arc<(Draft, String)>>>,
    pub(super) checked: RwSignal<Arc<Checked>>,
    pub(super) is_checking: RwSignal<bool>,
    /// Errors first.
    pub(super) problems: Memo<Vec<Problem>>,
    pub(super) problems_by_entry: Memo<HashMap<Entry, Vec<Problem>>>,
    pub(super) status: RwSignal<Arc<FlowStatus>>,
    pub(super) message: RwSignal<Option<Message>>,
    pub(super) undone: RwSignal<Vec<Draft>>,
    pub(super) done: RwSignal<Vec<Draft>>,
    /// Each change works on the answer to the one before.
    queue: StoredValue<UnboundedSender<LocalBoxFuture<'static, ()>>, LocalStorage>,
    pub(super) waiting: RwSignal<usize>,
    typing: StoredValue<(String, f64)>,
    run: StoredValue<Option<Task>>,
}

/// A join has no query until its key is chosen, and its form shows none.
fn in_the_forms_words(finding: &Finding, flow: &Flow) -> Finding {
    let step = || {
        let (entry, rest) =
            Entry::of_path(&finding.path).filter(|_| finding.message.starts_with("It needs the setting code"))?;
        let index: usize = rest.strip_prefix("transformers[")?.strip_suffix(']')?.parse().ok()?;
        flow.nodes.iter().find(|node| node.entry == entry)?.steps.get(index)
    };
    match step() {
        Some(name) if name == JOIN => {
            Finding { message: "The join needs a pair of columns that are equal.".to_owned(), ..finding.clone() }
        }
        _ => finding.clone(),
    }
}

impl Session {
    pub fn provide(workbench: Workbench) {
        let (edited, checked) = (RwSignal::new(None::<Arc<Edited>>), RwSignal::new(Arc::<Checked>::default()));
        let (waiting, (sender, mut queue)) = (RwSignal::new(0), unbounded::<LocalBoxFuture<'static, ()>>());
        let graph = Memo::new(move |last: Option<&Arc<Graph>>| match (edited.get(), last) {
            (Some(edited), Some(last)) if !edited.flow.is_readable && !last.nodes.is_empty() => Arc::clone(last),
            (edited, _) => Arc::new(edited.map(|edited| Graph::of(&edited.flow.nodes)).unwrap_or_default()),
        });
        let settled = Memo::new(move |_| {
            let edited = edited.get().filter(|_| waiting.get() == 0)?;
            let files = edited.draft.files.iter().filter(|file| file.name != "layout.json").cloned().collect();
            Some(Arc::new((Draft { files }, edited.flow.version.clone())))
        });
        let problems = Memo::new(move |_| {
            let (Some(edited), checked) = (edited.get(), checked.get()) else { return Vec::new() };
            let flow = &edited.flow;
            let lists = [
                (true, &edited.flow.errors),
                (true, &checked.errors),
                (false, &edited.flow.warnings),
                (false, &checked.warnings),
            ];
            let all = lists.into_iter().flat_map(|(is_error, list)| {
                list.iter().map(move |own| Problem { is_error, finding: in_the_forms_words(own, flow) })
            });
            let mut seen = std::collections::HashSet::new();
            all.filter(|problem| seen.insert(problem.clone())).collect::<Vec<_>>()
        });
        let problems_by_entry = Memo::new(move |_| {
            let mut by_entry = HashMap::<Entry, Vec<Problem>>::new();
            for problem in problems.get() {
                if let Some((entry, _)) = Entry::of_path(&problem.finding.path) {
                    by_entry.entry(entry).or_default().push(problem);
                }
            }
            by_entry
        });
        spawn_owned(async move {
            while let Some(work) = queue.next().await {
                work.await;
                waiting.update(|count| *count -= 1);
            }
        });
        provide_context(Self {
            workbench,
            edited,
            graph,
            settled,
            checked,
            is_checking: RwSignal::new(false),
            problems,
            problems_by_entry,
            status: RwSignal::default(),
            message: RwSignal::new(None),
            undone: RwSignal::default(),
            done: RwSignal::default(),
            queue: StoredValue::new_local(sender),
            waiting,
            typing: StoredValue::default(),
            run: StoredValue::new(None),
        });
        provide_context(super::scene::Viewpoint::default());
    }

    pub(super) fn get() -> Self {
        expect_context()
    }

    /// While the view is open: follows the files and the runs, and checks each draft.
    pub(super) fn keep_up(self) {
        self.sync();
        spawn_owned(async move {
            loop {
                if let Ok(status) = api::flow::status().await {
                    let known =
                        self.edited.with_untracked(|edited| edited.as_ref().map(|edited| edited.flow.version.clone()));
                    if known.as_ref() != Some(&status.version) && self.waiting.get_untracked() == 0 {
                        self.sync();
                    }
                    if *self.status.get_untracked() != status {
                        self.status.set(Arc::new(status));
                    }
                }
                sleep(POLL_MILLIS).await;
            }
        });
        // Columns become known when a table gets its first rows.
        let columns = Memo::new(move |_| {
            self.workbench.lake.with(|lake| {
                lake.iter().flat_map(|lake| &lake.objects).map(|object| object.columns.len()).sum::<usize>()
            })
        });
        let checked_for = StoredValue::new(None);
        Effect::new(move || {
            let Some(state) = self.settled.get().map(|settled| (settled, columns.get())) else { return };
            self.is_checking.set(checked_for.get_value().as_ref() != Some(&state));
            if self.is_checking.get_untracked() {
                spawn_owned(async move {
                    sleep(CHECK_DELAY_MILLIS).await;
                    match api::flow::check(state.0.0.clone()).await {
                        Ok(checked) => self.checked.set(Arc::new(checked)),
                        Err(problem) => self.tell(Tone::Error, problem.detail),
                    }
                    checked_for.set_value(Some(state));
                    self.is_checking.set(false);
                });
            }
        });
    }

    pub(super) fn tell(self, tone: Tone, text: impl Into<String>) {
        self.message.set(Some(Message { tone, text: text.into(), run_id: None }));
    }

    pub(super) fn may_edit(self) -> bool {
        self.edited.with(|edited| edited.as_ref().is_some_and(|edited| edited.flow.may_edit))
    }

    /// Their entries are all in `research`, and they see no other's settings.
    pub(super) fn is_analysts(self) -> bool {
        !self.workbench.has(Role::Engineer)
    }

    /// An analyst sees no action but their own. What the lake does not know of is new in their draft.
    pub(super) fn may_change(self, entry: &Entry) -> bool {
        let is_own = || {
            entry.section == Section::Actions
                || untrack(|| self.workbench.object(&entry.id)).is_none_or(|own| own.may_manage)
        };
        self.may_edit() && (!self.is_analysts() || is_own())
    }

    pub(super) fn offers(self, tool: &Tool) -> bool {
        !self.is_analysts() || tool.is_for_analysts()
    }

    /// A viewer only looks at the graph.
    pub(super) fn builds(self) -> bool {
        self.workbench.has(Role::Analyst)
    }

    pub(super) fn may_run(self) -> bool {
        self.workbench.may_change(Role::Analyst)
    }

    pub(super) fn is_changed(self) -> bool {
        self.edited.with(|edited| edited.as_ref().is_some_and(|edited| !edited.draft.files.is_empty()))
    }

    fn storage_key(self) -> String {
        self.workbench.own_key("draft")
    }

    pub(super) fn draft(self) -> Draft {
        self.edited.with_untracked(|edited| edited.as_ref().map(|edited| edited.draft.clone()).unwrap_or_default())
    }

    fn in_turn(self, work: impl Future<Output = Answer<()>> + 'static) {
        self.waiting.update(|count| *count += 1);
        let work = async move { work.await.unwrap_or_else(|problem| self.tell(Tone::Error, problem.detail)) };
        self.queue.with_value(|queue| queue.unbounded_send(work.boxed_local()).ok());
    }

    async fn show(self, draft: Draft, edits: Vec<Edit>) -> Answer<()> {
        let edited = api::flow::edit(draft, edits).await?;
        if !store(&self.storage_key(), &serde_json::to_string(&edited.draft).unwrap_or_default()) {
            self.tell(Tone::Warning, "This browser cannot keep the draft, so a reload would lose it. Save it first.");
        }
        self.edited.set(Some(Arc::new(edited)));
        Ok(())
    }

    /// Takes in what has been saved meanwhile.
    pub(super) fn sync(self) {
        self.in_turn(async move {
            if untrack(|| self.may_edit()) {
                return self.show(self.draft(), Vec::new()).await;
            }
            let flow = api::flow::saved().await?;
            let kept = stored(&self.storage_key()).and_then(|text| serde_json::from_str::<Draft>(&text).ok());
            let kept = kept.filter(|draft| flow.may_edit && !draft.files.is_empty());
            let restored = match kept {
                Some(draft) => Some(self.show(draft, Vec::new()).await),
                None => None,
            };
            if !matches!(restored, Some(Ok(()))) {
                self.edited.set(Some(Arc::new(Edited { flow, ..Edited::default() })));
            }
            restored.unwrap_or(Ok(()))
        });
    }

    /// One step to undo. `then` hears whether it was made.
    fn step(
        self,
        change: impl FnOnce(Draft) -> (Draft, Vec<Edit>) + 'static,
        typed_in: String,
        then: impl FnOnce(bool) + 'static,
    ) {
        self.in_turn(async move {
            let before = self.draft();
            let (draft, edits) = change(before.clone());
            self.message.set(None);
            let outcome = self.show(draft, edits).await;
            let (place, at) = self.typing.get_value();
            let goes_on = !typed_in.is_empty() && place == typed_in && clock_secs() - at < TYPING_SECS;
            if before != self.draft() {
                self.typing.set_value((typed_in, clock_secs()));
                self.undone.set(Vec::new());
                self.done.update(|done| {
                    done.extend((!goes_on).then_some(before));
                    done.drain(..done.len().saturating_sub(UNDO_STEPS));
                });
            }
            then(outcome.is_ok());
            outcome
        });
    }

    pub(super) fn edit(self, edits: Vec<Edit>) {
        self.edit_then(edits, |_| {});
    }

    pub(super) fn edit_then(self, edits: Vec<Edit>, then: impl FnOnce(bool) + 'static) {
        self.step(|draft| (draft, edits), String::new(), then);
    }

    /// `place` names the field or file.
    pub(super) fn type_in(self, place: String, edit: Edit) {
        self.step(|draft| (draft, vec![edit]), place, |_| {});
    }

    pub(super) fn discard(self) {
        self.step(|_| Default::default(), String::new(), |_| {});
    }

    pub(super) fn resolve(self, file: DraftFile) {
        let replace = |mut draft: Draft| {
            draft.files.retain(|own| own.name != file.name);
            draft.files.push(file);
            (draft, Vec::new())
        };
        self.step(replace, String::new(), |_| {});
    }

    fn travel(self, from: RwSignal<Vec<Draft>>, to: RwSignal<Vec<Draft>>) {
        self.in_turn(async move {
            let (Some(wanted), present) = (from.with_untracked(|drafts| drafts.last().cloned()), self.draft()) else {
                return Ok(());
            };
            self.show(wanted, Vec::new()).await?;
            self.typing.set_value(Default::default());
            from.update(|drafts| drop(drafts.pop()));
            to.update(|drafts| drafts.push(present));
            Ok(())
        });
    }

    pub(super) fn undo(self) {
        self.travel(self.done, self.undone);
    }

    pub(super) fn redo(self) {
        self.travel(self.undone, self.done);
    }

    pub(super) fn save(self, then: impl FnOnce(Answer<()>) + 'static) {
        self.in_turn(async move {
            let outcome = api::flow::save(self.draft()).await;
            let shown = self.show(if outcome.is_ok() { Draft::default() } else { self.draft() }, Vec::new()).await;
            if outcome.is_ok() {
                self.done.set(Vec::new());
                self.undone.set(Vec::new());
                self.workbench.refresh().await;
            }
            then(outcome);
            shown
        });
    }

    /// Of the saved files. With no selector, all actions.
    pub(super) fn run(self, selector: Option<String>) {
        self.message.set(None);
        self.run.set_value(Some(Task::spawn(async move {
            let report = match api::runs::run(selector).await {
                Ok(report) => report,
                Err(problem) => return self.tell(Tone::Error, problem.detail),
            };
            self.workbench.refresh().await;
            let (tone, text) = match (report.state, report.errors.first()) {
                (RunState::Succeeded, _) => (Tone::Success, "The run succeeded.".to_owned()),
                (_, Some(error)) => (Tone::Error, format!("The run failed. {}", error.message)),
                (_, None) => (Tone::Info, "The run was cancelled.".to_owned()),
            };
            self.message.set(Some(Message { tone, text, run_id: report.run_id }));
        })));
    }
}
