//! The cards of data objects and feeds, and the discs of actions.

use std::collections::HashMap;

use leptos::prelude::*;
use limna_flow::{Node, NodeKind, Rect, Tool};
use limna_model::units::counted;
use limna_model::wire::{ActionStatus, FlowStatus, ObjectKind, RunState};

use super::pointer::Verdict;
use crate::flow::scene::Scene;
use crate::format;
use crate::widgets::{Icon, StateMark, object_icon};
use crate::workbench::Workbench;

/// What the lake says of each data object now, by id.
#[derive(Clone, Copy)]
pub(in crate::flow) struct Facts(pub(in crate::flow) Memo<HashMap<String, ObjectFacts>>);

#[derive(Clone, PartialEq)]
pub(in crate::flow) struct ObjectFacts {
    icon: &'static str,
    note: String,
    pub(super) rate: Option<f64>,
}

impl Facts {
    pub(in crate::flow) fn provide() {
        let workbench = Workbench::get();
        provide_context(Self(Memo::new(move |_| {
            let facts = |object: &limna_model::wire::ObjectSummary| {
                let note = match object.updated_at {
                    None if object.kind == ObjectKind::Table && object.columns.is_empty() => {
                        "not written yet".to_owned()
                    }
                    None => format::size(object),
                    Some(at) => format!("{} · {}", format::size(object), format::ago(at)),
                };
                (
                    object.id.clone(),
                    ObjectFacts {
                        icon: object_icon(object),
                        note,
                        rate: object.rows_per_second.filter(|_| object.kind != ObjectKind::View),
                    },
                )
            };
            workbench.lake.with(|lake| lake.iter().flat_map(|lake| &lake.objects).map(facts).collect())
        })));
    }
}

/// The one that matters most, of a feed.
fn status_of<'a>(node: &Node, status: &'a FlowStatus) -> Option<&'a ActionStatus> {
    let urgency =
        |status: &&ActionStatus| (status.state == RunState::Running, status.state == RunState::Failed, status.ended_at);
    match &node.kind {
        NodeKind::Object(_) => None,
        NodeKind::Action(_) => status.actions.get(node.name()),
        NodeKind::Feed(actions) => actions.iter().filter_map(|id| status.actions.get(id)).max_by_key(urgency),
    }
}

/// The line under a node's name.
pub(in crate::flow) fn note(node: &Node, facts: &HashMap<String, ObjectFacts>, status: &FlowStatus) -> String {
    let rows = |rows: u64| counted(rows, "row");
    match (&node.kind, status_of(node, status)) {
        (NodeKind::Object(_), _) => {
            facts.get(node.name()).map_or_else(|| "not in use yet".to_owned(), |facts| facts.note.clone())
        }
        (NodeKind::Feed(actions), _) => format!("feed of {}", counted(actions.len() as u64, "action")),
        (NodeKind::Action(action), None) => {
            if action.is_streaming { "as data arrives" } else { "not run yet" }.to_owned()
        }
        (_, Some(ActionStatus { state: RunState::Running, started_at: None, .. })) => "waiting".to_owned(),
        (_, Some(ActionStatus { state: RunState::Running, rows: count, .. })) => {
            count.map_or_else(|| "running".to_owned(), |count| rows(count) + "…")
        }
        (_, Some(ActionStatus { state: RunState::Succeeded, rows: Some(count), .. })) => rows(*count),
        (_, Some(status)) => status.state.name().to_owned(),
    }
}

fn element_id(key: &str) -> String {
    format!("node-{}", crate::route::escape(key))
}

#[component]
pub(super) fn Nodes(near_view: Memo<Rect>, is_far: Memo<bool>, verdict: Memo<Option<Verdict>>) -> impl IntoView {
    let scene = Scene::get();
    let keys = Memo::new(move |_| {
        let (picture, within) = (scene.picture.get(), near_view.get());
        let near =
            picture.graph.nodes.iter().zip(&picture.layout.boxes).filter(|(_, own)| !is_far.get() && own.meets(within));
        near.map(|(node, _)| node.key.clone()).collect::<Vec<_>>()
    });
    let shift = Memo::new(move |_| scene.drag.with(|drag| drag.as_ref()?.shift(scene.camera.get_untracked())));
    let target = Memo::new(move |_| {
        verdict.with(|verdict| verdict.as_ref().and_then(|verdict| Some((verdict.target.clone()?, verdict.is_refused))))
    });
    let active = move || {
        scene.selection.get().pop().filter(|key| keys.with(|keys| keys.contains(key))).map(|key| element_id(&key))
    };
    view! {
        <div
            class="nodes"
            role="listbox"
            aria-label="Lineage graph"
            aria-multiselectable="true"
            aria-activedescendant=active
            tabindex="0"
            class:pointed=scene.is_pointed_at
            on:blur=move |_| _ = scene.is_pointed_at.try_set(false)
        >
            <For each=move || keys.get() key=Clone::clone children=move |key| node(scene, key, shift, target) />
        </div>
    }
}

fn node(
    scene: Scene,
    key: String,
    shift: Memo<Option<limna_flow::Point>>,
    target: Memo<Option<(String, bool)>>,
) -> impl IntoView {
    let (Facts(facts), session, own) = (expect_context(), scene.session, StoredValue::new(key.clone()));
    let shown = Memo::new(move |_| {
        let picture = scene.picture.get();
        let index = own.with_value(|key| picture.graph.find(key))?;
        Some((picture.graph.nodes[index].clone(), picture.layout.boxes[index]))
    });
    let of_node = move |read: &dyn Fn(&Node) -> String| shown.with(|shown| shown.as_ref().map(|(node, _)| read(node)));
    let is_selected = Memo::new(move |_| scene.selection.with(|keys| own.with_value(|key| keys.contains(key))));
    let columns = Memo::new(move |_| {
        scene.trace.with(|trace| {
            Some(
                own.with_value(|key| trace.as_ref()?.nodes.get(key).cloned())?
                    .into_iter()
                    .collect::<Vec<_>>()
                    .join(", "),
            )
        })
    });
    let text = Memo::new(move |_| {
        columns
            .get()
            .filter(|columns| !columns.is_empty())
            .or_else(|| of_node(&|node| facts.with(|facts| note(node, facts, &session.status.get()))))
    });
    let state =
        Memo::new(move |_| shown.with(|shown| Some(status_of(&shown.as_ref()?.0, &session.status.get())?.state)));
    let problem = Memo::new(move |_| {
        let entry = shown.with(|shown| shown.as_ref()?.0.entry().cloned())?;
        session.problems_by_entry.with(|problems| {
            problems.get(&entry)?.first().map(|problem| (problem.is_error, problem.finding.message.clone()))
        })
    });
    let icon = Memo::new(move |_| {
        shown.with(|shown| match shown.as_ref().map(|(node, _)| (node, &node.kind)) {
            Some((node, NodeKind::Object(written))) => {
                facts.with(|facts| facts.get(node.name()).map_or(Tool::of(written).icon, |facts| facts.icon))
            }
            Some((_, NodeKind::Action(written))) => Tool::of(written).icon,
            _ => "layers",
        })
    });
    let place = move || {
        let (frame, by) = (
            shown.with(|shown| shown.as_ref().map(|shown| shown.1))?,
            is_selected.get().then(|| shift.get()).flatten().unwrap_or_default(),
        );
        Some(format!(
            "left:{}px;top:{}px;width:{}px;height:{}px",
            frame.x + by.x,
            frame.y + by.y,
            frame.width,
            frame.height
        ))
    };
    let aim = move || {
        target.with(|target| {
            target
                .as_ref()
                .filter(|(key, _)| own.with_value(|own| own == key))
                .map(|target| if target.1 { "refused" } else { "taken" })
        })
    };
    let (section, name) =
        key.split_once('.').map(|(section, name)| (section.to_owned(), name.to_owned())).unwrap_or_default();
    let has_ports = section != "feeds";
    view! {
        <div
            class="node"
            role="option"
            id=element_id(&key)
            title=name.clone()
            data-key=key
            data-kind=section
            data-zone=move || of_node(&|node| node.lane.to_string())
            data-aim=aim
            data-problem=move || problem.get().map(|(is_error, _)| if is_error { "error" } else { "warning" })
            class:lit=move || columns.with(Option::is_some)
            aria-selected=move || is_selected.get().to_string()
            style=place
        >
            <span class="body">
                <Icon name=icon />
                {has_ports.then(|| view! {
                    <span class="port" data-port="in" /><span class="port" data-port="out" title="Drag to connect, or click for the next step" />
                })}
                {move || match problem.get() {
                    Some((is_error, message)) => {
                        let (icon, label) = if is_error { ("circle-alert", "has an error") } else { ("triangle-alert", "has a warning") };
                        view! { <span class="problem-mark" role="img" aria-label=label title=message><Icon name=icon /></span> }.into_any()
                    }
                    None => state.get().map(|state| view! { <StateMark state=state /> }).into_any(),
                }}
            </span>
            <strong class="name">{name.clone()}</strong>
            <small class="name" title=text>{text}</small>
        </div>
    }
}
