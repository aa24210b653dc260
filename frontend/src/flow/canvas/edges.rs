//! The edges one by one, and from afar the whole picture as a few paths.

use std::fmt::Write;

use leptos::prelude::*;
use limna_flow::{EdgeKind, Layout, Point, Rect};
use limna_model::Zone;
use limna_model::wire::RunState;

use super::Facts;
use crate::flow::scene::{Picture, Scene};
use crate::format;

fn is_within(route: &[Point], within: Rect) -> bool {
    route.windows(2).any(|pair| Rect::between(pair[0], pair[1]).grown(1.0).meets(within))
}

/// By the keys of its ends, and the `d` of its path.
#[derive(Clone, PartialEq)]
struct Line {
    from: String,
    to: String,
    kind: EdgeKind,
    route: Vec<Point>,
}

#[component]
pub(super) fn Edges(near_view: Memo<Rect>) -> impl IntoView {
    let scene = Scene::get();
    let shift = Memo::new(move |_| scene.drag.with(|drag| drag.as_ref()?.shift(scene.camera.get_untracked())));
    let lines = move || {
        let (picture, within) = (scene.picture.get(), near_view.get());
        let near = picture.graph.edges.iter().zip(&picture.layout.routes).filter(|(_, route)| is_within(route, within));
        let key = |index: usize| picture.graph.nodes[index].key.clone();
        near.map(|(edge, route)| Line { from: key(edge.from), to: key(edge.to), kind: edge.kind, route: route.clone() })
            .collect::<Vec<_>>()
    };
    let identity = |line: &Line| (line.from.clone(), line.to.clone(), line.kind, Layout::curve(&line.route));
    view! { <g><For each=lines key=identity children=move |line| edge(scene, line, shift) /></g> }
}

fn edge(scene: Scene, line: Line, shift: Memo<Option<Point>>) -> impl IntoView {
    let (Facts(facts), own) = (expect_context(), StoredValue::new(line.clone()));
    let is_selected = move || {
        own.with_value(|line| scene.selection.with(|keys| [&line.from, &line.to].map(|key| keys.contains(key))))
    };
    let is_selected = Memo::new(move |_| is_selected());
    let path = Memo::new(move |_| {
        let (route, is_moved) = (own.with_value(|line| line.route.clone()), is_selected.get());
        let Some(by) = is_moved.contains(&true).then(|| shift.get()).flatten() else { return Layout::curve(&route) };
        let moved =
            |end: Point, is_moved: bool| if is_moved { Point { x: end.x + by.x, y: end.y + by.y } } else { end };
        Layout::curve(&[moved(route[0], is_moved[0]), moved(route[route.len() - 1], is_moved[1])])
    });
    let is_running = Memo::new(move |_| {
        let (status, line) = (scene.session.status.get(), own.read_value());
        let mut actions =
            [&line.from, &line.to].into_iter().filter_map(|key| status.actions.get(key.strip_prefix("actions.")?));
        actions.any(|action| action.state == RunState::Running && action.started_at.is_some())
    });
    let rate = Memo::new(move |_| {
        let table = own.with_value(|line| {
            line.to.strip_prefix("dataObjects.").filter(|_| line.kind == EdgeKind::Streaming).map(str::to_owned)
        })?;
        facts.with(|facts| facts.get(&table)?.rate).map(format::rate)
    });
    let is_lit = move || {
        scene.trace.with(|trace| {
            own.with_value(|line| trace.as_ref().is_some_and(|trace| trace.has_edge(&line.from, &line.to)))
        })
    };
    let is_picked = move || {
        scene.selected_edge.with(|edge| {
            own.with_value(|line| edge.as_ref().is_some_and(|(from, to)| (from, to) == (&line.from, &line.to)))
        })
    };
    let start = line.route[0];
    view! {
        <g
            class="edge"
            data-from=line.from
            data-to=line.to
            class:streaming=line.kind == EdgeKind::Streaming
            class:recursive=line.kind == EdgeKind::Recursive
            class:near=move || is_selected.get().contains(&true)
            class:running=is_running
            class:lit=is_lit
            class:picked=is_picked
        >
            <path class="reach" d=path />
            <path d=path />
            {move || rate.get().map(|rate| view! { <text x=start.x + 4.0 y=start.y - 8.0>{rate}</text> })}
        </g>
    }
}

/// The `d` of a path with a rectangle for each of these nodes.
pub(super) fn outlines(picture: &Picture, is_wanted: impl Fn(usize) -> bool) -> String {
    (0..picture.graph.nodes.len()).filter(|&index| is_wanted(index)).fold(String::new(), |mut path, index| {
        let Rect { x, y, width, height } = picture.layout.body(&picture.graph, index);
        write!(path, "M{x:.0} {y:.0}h{width}v{height}h-{width}z").ok();
        path
    })
}

#[component]
pub(super) fn Shapes(within: Memo<Rect>) -> impl IntoView {
    let scene = Scene::get();
    let edges = move || {
        let (picture, within) = (scene.picture.get(), within.get());
        picture
            .layout
            .routes
            .iter()
            .filter(|route| is_within(route, within))
            .map(|route| Layout::curve(route))
            .collect::<String>()
    };
    let nodes = move |is_wanted: &dyn Fn(&limna_flow::Node) -> bool| {
        let (picture, within) = (scene.picture.get(), within.get());
        outlines(&picture, |index| picture.layout.boxes[index].meets(within) && is_wanted(&picture.graph.nodes[index]))
    };
    let lane = move |zone: Zone| view! { <path class="shapes" data-zone=zone.name() d=move || nodes(&|node| node.lane == zone) /> };
    let marked = move || {
        let keys: std::collections::HashSet<String> = scene.selection.get().into_iter().collect();
        scene.trace.with(|trace| {
            nodes(&|node| {
                keys.contains(&node.key) || trace.as_ref().is_some_and(|trace| trace.nodes.contains_key(&node.key))
            })
        })
    };
    view! {
        <g>
            <path class="far-edges" d=edges />
            {Zone::ALL.map(lane)}
            <path class="shapes marked" d=marked />
        </g>
    }
}
