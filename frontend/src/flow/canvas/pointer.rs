//! Pressing, dragging and letting go.

use leptos::ev;
use leptos::prelude::*;
use limna_flow::{Direction, Layout, Point, Rect, Tool};
use limna_model::Zone;
use limna_model::wire::Edit;
use web_sys::{Element, MouseEvent, PointerEvent, WheelEvent};

use crate::flow::camera::Camera;
use crate::flow::commands::focus;
use crate::flow::scene::Scene;
use crate::widgets::Offer;

/// Less is a click.
const LEAST_DRAG_PX: f64 = 4.0;

#[derive(Clone, PartialEq)]
pub(in crate::flow) enum Gesture {
    Pan(Camera),
    Frame,
    /// Of the selection, held by this node.
    Move(String),
    /// The same, let go and waiting for the server.
    Moved,
    /// From this side of a node.
    Connect(String, Direction),
    Tool(&'static Tool),
}

/// Its points are in the window.
#[derive(Clone, PartialEq)]
pub(in crate::flow) struct Drag {
    pub(in crate::flow) gesture: Gesture,
    pub(in crate::flow) start: Point,
    pub(in crate::flow) now: Point,
    pub(in crate::flow) has_moved: bool,
}

/// What letting go would do.
#[derive(Clone, Default, PartialEq)]
pub(super) struct Verdict {
    pub(super) text: String,
    pub(super) is_refused: bool,
    pub(super) lane: Option<Zone>,
    pub(super) target: Option<String>,
    edits: Vec<Edit>,
}

impl Drag {
    pub(in crate::flow) fn new(gesture: Gesture, event: &MouseEvent) -> Self {
        Self { gesture, start: point(event), now: point(event), has_moved: false }
    }

    /// How far the selection is from where it was, in the picture.
    pub(super) fn shift(&self, Camera { across, zoom, .. }: Camera) -> Option<Point> {
        let is_moving = self.has_moved && matches!(self.gesture, Gesture::Move(_) | Gesture::Moved);
        is_moving.then(|| Point { x: (self.now.x - self.start.x) / across, y: (self.now.y - self.start.y) / zoom })
    }
}

fn point(event: &MouseEvent) -> Point {
    Point { x: event.client_x().into(), y: event.client_y().into() }
}

pub(super) fn node_at(scene: Scene, window: Point) -> Option<String> {
    let (picture, at) = (scene.picture.get_untracked(), scene.to_picture(window));
    let index = picture.layout.boxes.iter().rposition(|own| own.meets(Rect::between(at, at).grown(4.0)))?;
    Some(picture.graph.nodes[index].key.clone())
}

fn attribute(event: &MouseEvent, name: &str) -> Option<String> {
    event_target::<Element>(event).closest(&format!("[{name}]")).ok()??.get_attribute(name)
}

pub(super) fn press(scene: Scene, event: &PointerEvent) {
    if event.button() > 1 {
        return;
    }
    // The field that had the focus commits its value first.
    event.prevent_default();
    focus(".nodes");
    scene.is_pointed_at.set(true);
    let (adds, may_edit) =
        (event.shift_key() || event.ctrl_key() || event.meta_key(), untrack(|| scene.session.may_edit()));
    let node = attribute(event, "data-key")
        .or_else(|| node_at(scene, point(event)).filter(|_| attribute(event, "data-from").is_none()));
    let mut selection = scene.selection.get_untracked();
    let gesture = match (node.filter(|_| event.button() == 0), attribute(event, "data-port")) {
        (Some(key), Some(side)) => {
            Gesture::Connect(key, if side == "in" { Direction::Upstream } else { Direction::Downstream })
        }
        (Some(key), None) if adds => {
            let was_selected = selection.contains(&key);
            selection.retain(|own| *own != key);
            selection.extend((!was_selected).then_some(key));
            return scene.select(selection);
        }
        (Some(key), None) if may_edit => {
            if !selection.contains(&key) {
                scene.select(vec![key.clone()]);
            }
            Gesture::Move(key)
        }
        (Some(key), None) => return scene.select(vec![key]),
        (None, _) if let Some(edge) = attribute(event, "data-from").zip(attribute(event, "data-to")) => {
            scene.select(Vec::new());
            return scene.selected_edge.set(Some(edge));
        }
        (None, _) if adds => Gesture::Frame,
        (None, _) => Gesture::Pan(scene.camera.get_untracked()),
    };
    scene.drag.set(Some(Drag::new(gesture, event)));
}

pub(super) fn open(scene: Scene, event: &MouseEvent) {
    let Some(key) = node_at(scene, point(event)) else { return };
    if let Some(feed) = key.strip_prefix("feeds.") {
        scene.set_collapsed(feed, false);
    } else if scene.can_expand(&key) {
        scene.toggle_expanded(&key);
    }
}

pub(super) fn offer_commands(scene: Scene, event: &MouseEvent) {
    let Some(key) = node_at(scene, point(event)) else { return };
    event.prevent_default();
    if !scene.selection.get_untracked().contains(&key) {
        scene.select(vec![key]);
    }
    let (Point { x, y }, commands) = (point(event), [scene.ways_to_run(), scene.commands()].concat());
    scene.offer.set(Some(Offer { title: "The selection".to_owned(), at: (x, y), commands }));
}

/// As in drawing programs, the wheel scrolls, and zooms with Ctrl or a pinch.
pub(super) fn turn_wheel(scene: Scene, event: &WheelEvent) {
    event.prevent_default();
    let unit = if event.delta_mode() == WheelEvent::DOM_DELTA_PIXEL { 1.0 } else { 20.0 };
    let (across, down) = (event.delta_x() * unit, event.delta_y() * unit);
    if event.ctrl_key() || event.meta_key() {
        scene.zoom_by((-down.clamp(-25.0, 25.0) / 100.0).exp(), Some(scene.to_picture(point(event))));
    } else {
        let (across, down) = if event.shift_key() && across == 0.0 { (down, 0.0) } else { (across, down) };
        scene.camera.update(|camera| (camera.x, camera.y) = (camera.x - across, camera.y - down));
    }
}

fn is_on_canvas(scene: Scene, window: Point) -> bool {
    let at = scene.to_picture(window);
    untrack(|| scene.in_view()).meets(Rect::between(at, at))
}

fn judge(scene: Scene, drag: &Drag) -> Option<Verdict> {
    let lane = is_on_canvas(scene, drag.now)
        .then(|| scene.picture.get_untracked().layout.lane_at(scene.to_picture(drag.now).x));
    let of = |outcome: Result<Vec<Edit>, String>, text: String| match outcome {
        Ok(edits) => Verdict { text, edits, ..Verdict::default() },
        Err(text) => Verdict { text, is_refused: true, ..Verdict::default() },
    };
    match &drag.gesture {
        Gesture::Tool(tool) => Some(Verdict { lane, text: tool.label.to_owned(), ..Verdict::default() }),
        Gesture::Move(_) => Some(of(scene.movement(drag.shift(scene.camera.get_untracked())?), String::new())),
        Gesture::Connect(own, side) => Some(match node_at(scene, drag.now).filter(|other| other != own) {
            Some(other) => {
                let (from, to) = if *side == Direction::Downstream { (own, &other) } else { (&other, own) };
                let is_copy = from.starts_with("dataObjects.") && to.starts_with("dataObjects.");
                let verdict = of(scene.connection(from, to), if is_copy { "Copy" } else { "Connect" }.to_owned());
                Verdict { target: Some(other), ..verdict }
            }
            None => Verdict { lane: lane.filter(|_| *side == Direction::Downstream), ..Verdict::default() },
        }),
        _ => None,
    }
}

pub(super) fn release(scene: Scene) {
    let Some(drag) = scene.drag.get_untracked().filter(|drag| drag.gesture != Gesture::Moved) else { return };
    let (verdict, at) = (judge(scene, &drag).unwrap_or_default(), scene.to_picture(drag.now));
    scene.drag.set(None);
    match drag.gesture.clone() {
        Gesture::Pan(_) if !drag.has_moved => scene.select(Vec::new()),
        Gesture::Move(key) if !drag.has_moved => {
            scene.select(vec![key]);
            scene.reveal_selection();
        }
        Gesture::Connect(key, Direction::Downstream) if !drag.has_moved => scene.offer_next(key, None),
        _ if !drag.has_moved => {}
        _ if verdict.is_refused => scene.refuse(verdict.text),
        Gesture::Frame => {
            let (picture, frame) = (scene.picture.get_untracked(), Rect::between(scene.to_picture(drag.start), at));
            let inside = picture.graph.nodes.iter().zip(&picture.layout.boxes).filter(|(_, own)| own.meets(frame));
            scene.select(inside.map(|(node, _)| node.key.clone()).collect());
        }
        Gesture::Move(_) => {
            scene.drag.set(Some(Drag { gesture: Gesture::Moved, ..drag }));
            scene.session.edit_then(verdict.edits, move |_| {
                let is_over =
                    scene.drag.try_update(|drag| drag.take_if(|drag| drag.gesture == Gesture::Moved).is_some());
                // Its lane may have grown or moved.
                if is_over == Some(true) {
                    scene.reveal_selection();
                }
            });
        }
        Gesture::Connect(..) if verdict.target.is_some() => scene.session.edit(verdict.edits),
        Gesture::Connect(key, _) if verdict.lane.is_some() => scene.offer_next(key, Some(at)),
        Gesture::Tool(tool) if verdict.lane.is_some() => {
            match node_at(scene, drag.now).filter(|key| scene.can_follow(tool, key)) {
                Some(key) => scene.add_next(&key, tool, None),
                None => scene.drop_tool(tool, at),
            }
        }
        _ => {}
    }
}

/// Follows a drag wherever in the window it goes.
pub(super) fn follow(scene: Scene) -> Memo<Option<Verdict>> {
    let on_move = move |event: PointerEvent| {
        let Some(mut drag) = scene.drag.get_untracked().filter(|drag| drag.gesture != Gesture::Moved) else { return };
        drag.now = point(&event);
        let (across, down) = (drag.now.x - drag.start.x, drag.now.y - drag.start.y);
        drag.has_moved |= across.hypot(down) >= LEAST_DRAG_PX;
        if let Gesture::Pan(from) = drag.gesture {
            scene.camera.set(Camera { x: from.x + across, y: from.y + down, ..from });
        }
        scene.drag.set(Some(drag));
    };
    let listeners = [
        window_event_listener(ev::pointermove, on_move),
        window_event_listener(ev::pointerup, move |_| release(scene)),
        window_event_listener(ev::pointercancel, move |_| scene.drag.set(None)),
    ];
    on_cleanup(move || listeners.into_iter().for_each(WindowListenerHandle::remove));
    Memo::new(move |_| judge(scene, &scene.drag.get().filter(|drag| drag.has_moved)?))
}

/// The edge or frame that is being drawn.
#[component]
pub(super) fn Marks(verdict: Memo<Option<Verdict>>) -> impl IntoView {
    let scene = Scene::get();
    let mark = move || {
        let drag = scene
            .drag
            .get()
            .filter(|drag| drag.has_moved && matches!(drag.gesture, Gesture::Connect(..) | Gesture::Frame))?;
        let (picture, at) = (scene.picture.get(), scene.to_picture(drag.now));
        let Gesture::Connect(key, side) = drag.gesture else {
            let Rect { x, y, width, height } = Rect::between(scene.to_picture(drag.start), at);
            return Some(("frame", format!("M{x} {y}h{width}v{height}h-{width}z")));
        };
        let port = picture.layout.port(&picture.graph, picture.graph.find(&key)?, side);
        let class = if verdict.get().is_some_and(|verdict| verdict.is_refused) { "drawn refused" } else { "drawn" };
        Some((class, Layout::curve(&if side == Direction::Downstream { [port, at] } else { [at, port] })))
    };
    let mark = Memo::new(move |_| mark());
    view! { <path class=move || mark.get().map(|mark| mark.0) d=move || mark.get().map(|mark| mark.1) /> }
}
