//! All that the mouse does, by keyboard.

use leptos::ev;
use leptos::prelude::*;
use limna_flow::{Direction, Point};
use web_sys::{Element, KeyboardEvent};

use super::ZOOM_STEP;
use super::pointer::{self, Drag, Gesture};
use crate::flow::commands::focus;
use crate::flow::scene::Scene;

const NUDGE: f64 = 24.0;

pub(super) fn listen(scene: Scene) {
    let listener = window_event_listener(ev::keydown, move |event| {
        let is_within = |selector: &str| {
            let target = event.target().and_then(|target| wasm_bindgen::JsCast::dyn_into::<Element>(target).ok());
            target.is_some_and(|target| matches!(target.closest(selector), Ok(Some(_))))
        };
        let is_typing = is_within("input:not([type=checkbox]), textarea, [contenteditable]");
        let is_taken = !is_within("dialog")
            && (in_view(scene, &event, is_typing) || (is_within(".nodes") && on_graph(scene, &event)));
        if is_taken {
            event.prevent_default();
        }
    });
    on_cleanup(move || listener.remove());
}

/// Those that work wherever the focus is. Says whether the key was one.
fn in_view(scene: Scene, event: &KeyboardEvent, is_typing: bool) -> bool {
    let (session, has_control) = (scene.session, event.ctrl_key() || event.meta_key());
    match (event.key().to_lowercase().as_str(), has_control) {
        ("s", true) => {
            focus(".nodes");
            scene.saving.set(Some(None));
        }
        ("escape", _) if scene.drag.with_untracked(Option::is_some) => scene.drag.set(None),
        _ if is_typing => return false,
        ("z", true) if !event.shift_key() => session.undo(),
        ("z" | "y", true) => session.redo(),
        ("/", false) => focus(".flow-search input"),
        ("f2", _) => focus(".entry-name"),
        _ => return false,
    }
    true
}

fn on_graph(scene: Scene, event: &KeyboardEvent) -> bool {
    let has_control = event.ctrl_key() || event.meta_key() || event.alt_key();
    let (current, may_edit) = (scene.selection.get_untracked().pop(), untrack(|| scene.session.may_edit()));
    let way = match event.key().as_str() {
        "ArrowLeft" => Some(Point { x: -1.0, y: 0.0 }),
        "ArrowRight" => Some(Point { x: 1.0, y: 0.0 }),
        "ArrowUp" => Some(Point { x: 0.0, y: -1.0 }),
        "ArrowDown" => Some(Point { x: 0.0, y: 1.0 }),
        _ => None,
    };
    if let Some(drag) = scene.drag.get_untracked().filter(|drag| matches!(drag.gesture, Gesture::Connect(..))) {
        match way.and_then(|way| neighbour(scene, pointer::node_at(scene, drag.now).as_deref(), way)) {
            Some(key) => point_at(scene, drag.gesture, &key),
            None if event.key() == "Enter" => pointer::release(scene),
            None => {}
        }
        return event.key() != "Tab";
    }
    match (way, event.key().to_lowercase().as_str(), current) {
        (Some(way), _, Some(_)) if has_control && may_edit => {
            // Far enough to get into the next lane.
            let reach = if event.shift_key() { 8.0 * NUDGE } else { NUDGE };
            let edits = scene.movement(Point { x: way.x * reach, y: way.y * reach });
            let follow = move |_| _ = (!scene.selection.is_disposed()).then(|| scene.reveal_selection());
            edits.map_or_else(|reason| scene.refuse(reason), |edits| scene.session.edit_then(edits, follow));
        }
        (Some(way), _, current) => {
            let Some(next) = neighbour(scene, current.as_deref(), way) else { return true };
            let mut keys = if event.shift_key() { scene.selection.get_untracked() } else { Vec::new() };
            keys.retain(|key| *key != next);
            scene.select([keys, vec![next]].concat());
            scene.reveal_selection();
        }
        (_, "a", _) if has_control => {
            scene.select(scene.picture.get_untracked().graph.nodes.iter().map(|node| node.key.clone()).collect())
        }
        (_, "d", Some(_)) if has_control && may_edit => scene.duplicate(),
        _ if has_control => return false,
        (_, "delete" | "backspace", _) if may_edit => scene.delete(),
        (_, "enter", Some(key)) => match key.strip_prefix("feeds.") {
            Some(feed) => scene.set_collapsed(feed, false),
            None => focus(".flow-inspector"),
        },
        (_, "c", Some(key)) if may_edit => point_at(scene, Gesture::Connect(key.clone(), Direction::Downstream), &key),
        (_, "n", Some(key)) if may_edit => scene.offer_next(key, None),
        (_, "u", _) => scene.focus_on(Direction::Upstream),
        (_, "d", _) => scene.focus_on(Direction::Downstream),
        (_, "f", _) => scene.fit(0.0),
        (_, "+" | "=", _) => scene.zoom_by(ZOOM_STEP, None),
        (_, "-", _) => scene.zoom_by(1.0 / ZOOM_STEP, None),
        (_, "escape", _) => scene.select(Vec::new()),
        _ => return false,
    }
    true
}

/// As if the mouse had dragged an edge onto the node.
fn point_at(scene: Scene, gesture: Gesture, key: &str) {
    scene.reveal(key);
    let picture = scene.picture.get_untracked();
    if let Some(index) = picture.graph.find(key) {
        let now = scene.to_window(picture.layout.body(&picture.graph, index).center());
        scene.drag.set(Some(Drag { gesture, start: now, now, has_moved: true }));
    }
}

/// The nearest node that way, with straight ahead counting as nearer. From none, the one at the view's top left.
fn neighbour(scene: Scene, from: Option<&str>, way: Point) -> Option<String> {
    let (picture, view) = (scene.picture.get_untracked(), untrack(|| scene.in_view()));
    let middle = |index: usize| picture.layout.body(&picture.graph, index).center();
    let start = from.and_then(|key| picture.graph.find(key)).map(middle);
    let distance = |index: usize| {
        let Some(start) = start else { return Some((middle(index).x - view.x).hypot(middle(index).y - view.y)) };
        let (across, down) = (middle(index).x - start.x, middle(index).y - start.y);
        let (ahead, aside) = (across * way.x + down * way.y, (across * way.y + down * way.x).abs());
        (ahead > 1.0).then_some(ahead + 3.0 * aside)
    };
    let nearest = (0..picture.graph.nodes.len())
        .filter_map(|index| Some((index, distance(index)?)))
        .min_by(|a, b| a.1.total_cmp(&b.1));
    nearest.map(|(index, _)| picture.graph.nodes[index].key.clone())
}
