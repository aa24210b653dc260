//! The two steps that ask first: saving, with the diff and any conflicts, and deleting.

use std::collections::BTreeSet;

use leptos::prelude::*;
use limna_flow::Direction;
use limna_model::names::same_id;
use limna_model::units::counted;
use limna_model::wire::{Edit, Section};

use super::commands::focus;
use super::scene::Scene;
use crate::widgets::{Dialog, Notice, Tone, conflict, diff, failure, open_while};

const NAMED: usize = 12;

#[component]
pub(super) fn SaveDialog() -> impl IntoView {
    let (scene, refusal) = (Scene::get(), RwSignal::new(None::<String>));
    let session = scene.session;
    let close = move || {
        refusal.set(None);
        scene.saving.set(None);
    };
    let is_open = open_while(move || scene.saving.with(Option::is_some), close);
    let edited = Memo::new(move |_| session.edited.get().filter(|_| is_open.get()).unwrap_or_default());
    let save = move |_| {
        let run = scene.saving.get_untracked().flatten();
        session.save(move |outcome| match outcome {
            Err(problem) => drop(refusal.try_set(Some(problem.detail))),
            Ok(()) => {
                scene.saving.try_set(None);
                run.map_or_else(
                    || session.tell(Tone::Success, "Saved. The changes are in force."),
                    |selector| session.run(selector),
                );
            }
        });
    };
    let errors = move || {
        let count = session.problems.with(|all| all.iter().filter(|problem| problem.is_error).count()) as u64;
        (count > 0 && refusal.with(Option::is_none)).then(|| view! {
            <Notice tone=Tone::Warning>{format!("The draft has {}. The list of problems says where.", counted(count, "error"))}</Notice>
        })
    };
    let cannot_save = move || {
        edited.with(|edited| !edited.conflicts.is_empty() || edited.changes.is_empty()) || session.waiting.get() > 0
    };
    view! {
        <Dialog label="Review the changes" is_open=is_open>
            <div class="question wide">
                <h2>"Review the changes"</h2>
                <div class="changes" tabindex="0" role="region" aria-label="Changes">
                    {move || match edited.get() {
                        edited if !edited.conflicts.is_empty() => edited.conflicts.iter().map(|own| conflict(own.clone(), move |file| session.resolve(file))).collect_view().into_any(),
                        edited if edited.changes.is_empty() => view! {
                            <p class="hint">"The draft is the same as the files."</p>
                        }.into_any(),
                        edited => edited.changes.iter().map(diff).collect_view().into_any(),
                    }}
                </div>
                {errors}
                {move || refusal.get().map(failure)}
                <div class="actions">
                    <span class="spacer" />
                    <button class="button" type="button" on:click=move |_| close()>"Keep editing"</button>
                    <button class="button primary" type="button" disabled=cannot_save on:click=save>
                        {move || if scene.saving.get().flatten().is_some() { "Save and run" } else { "Save" }}
                    </button>
                </div>
            </div>
        </Dialog>
    }
}

fn listed(names: &BTreeSet<String>) -> String {
    let more = names.len().checked_sub(NAMED).filter(|more| *more > 0).map(|more| format!("{more} more"));
    names.iter().take(NAMED).cloned().chain(more).collect::<Vec<_>>().join(", ")
}

#[component]
pub(super) fn DeleteDialog() -> impl IntoView {
    let scene = Scene::get();
    let close = move || scene.doomed.set(Vec::new());
    let is_open = open_while(move || !scene.doomed.with(Vec::is_empty), close);
    let names = Memo::new(move |_| scene.doomed.get().into_iter().map(|entry| entry.id).collect::<BTreeSet<_>>());
    let dependants = Memo::new(move |_| {
        let (graph, doomed) = (scene.session.graph.get(), scene.doomed.get());
        let is_cut =
            |id: &String| doomed.iter().any(|entry| entry.section == Section::Connections && same_id(&entry.id, id));
        let users = (0..graph.nodes.len()).filter(|&index| {
            graph.nodes[index].written().is_some_and(|own| own.connection.as_ref().is_some_and(is_cut))
        });
        let own: BTreeSet<usize> = doomed.iter().filter_map(|entry| graph.find(&entry.to_string())).collect();
        let mut reached = BTreeSet::new();
        for start in own.iter().copied().chain(users) {
            // An action that loses its output cannot run either.
            let writers =
                graph.next_to(start, Direction::Upstream).iter().filter(|&&writer| graph.nodes[writer].is_action());
            if !reached.contains(&start) {
                reached.extend(graph.reach(start, Direction::Downstream));
            }
            reached.extend(writers);
        }
        reached.difference(&own).map(|&index| graph.nodes[index].name().to_owned()).collect::<BTreeSet<_>>()
    });
    let delete = move |_| {
        scene.session.edit(vec![Edit::Delete { entries: scene.doomed.get_untracked() }]);
        scene.select(Vec::new());
        close();
        request_animation_frame(|| focus(".nodes"));
    };
    view! {
        <Dialog label="Delete" is_open=is_open>
            <div class="question">
                <h2>{move || format!("Delete {}?", names.with(listed))}</h2>
                {move || match dependants.get() {
                    dependants if dependants.is_empty() => view! { <p>"Nothing depends on this."</p> }.into_any(),
                    dependants => view! {
                        <Notice tone=Tone::Warning>{format!("These depend on it: {}.", listed(&dependants))}</Notice>
                    }.into_any(),
                }}
                <p class="hint">"Only the configuration changes. Stored data stays where it is."</p>
                <div class="actions">
                    <span class="spacer" />
                    <button class="button" type="button" on:click=move |_| close()>"Keep"</button>
                    <button class="button primary" type="button" autofocus on:click=delete>"Delete"</button>
                </div>
            </div>
        </Dialog>
    }
}
