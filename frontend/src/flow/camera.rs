//! From where the picture is seen.

use leptos::prelude::*;
use limna_flow::{Point, Rect};

use super::scene::Scene;

const ZOOMS: (f64, f64) = (0.002, 2.0);
/// The least at which names are easy to read.
pub(super) const READABLE_ZOOM: f64 = 0.7;
/// Below this they could not be read at all, and nodes are plain shapes.
pub(super) const FAR_ZOOM: f64 = 0.35;
/// Around a fitted picture, in pixels. The lanes' titles take the top.
const MARGIN: Point = Point { x: 12.0, y: 56.0 };

/// Where on the canvas the picture's origin is, and its scale.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Camera {
    pub(super) x: f64,
    pub(super) y: f64,
    pub(super) zoom: f64,
    /// The scale from left to right. From afar it shrinks no further than to fit, or a tall graph would be a thread.
    pub(super) across: f64,
}

impl Scene {
    /// Where a point of the window is in the picture.
    pub(super) fn to_picture(self, client: Point) -> Point {
        let (camera, corner) = (self.camera.get_untracked(), self.corner());
        Point { x: (client.x - corner.x - camera.x) / camera.across, y: (client.y - corner.y - camera.y) / camera.zoom }
    }

    pub(super) fn to_window(self, point: Point) -> Point {
        let (camera, corner) = (self.camera.get_untracked(), self.corner());
        Point { x: corner.x + camera.x + point.x * camera.across, y: corner.y + camera.y + point.y * camera.zoom }
    }

    fn corner(self) -> Point {
        let frame = self.canvas.get_untracked().map(|canvas| canvas.get_bounding_client_rect());
        frame.map(|frame| Point { x: frame.left(), y: frame.top() }).unwrap_or_default()
    }

    /// The part of the picture that is on screen.
    pub(super) fn in_view(self) -> Rect {
        let (Camera { x, y, zoom, across }, size) = (self.camera.get(), self.size.get());
        Rect { x: -x / across, y: -y / zoom, width: size.x / across, height: size.y / zoom }
    }

    fn room(self) -> Point {
        let size = self.size.get_untracked();
        Point { x: size.x - 2.0 * MARGIN.x, y: size.y - 1.5 * MARGIN.y }
    }

    fn across_at(self, zoom: f64) -> f64 {
        zoom.max((self.room().x / self.picture.get_untracked().layout.bounds.width).min(FAR_ZOOM))
    }

    /// Puts a point of the picture at one of the canvas.
    fn pin(self, point: Point, at: Point, zoom: f64) {
        let across = self.across_at(zoom);
        self.camera.set(Camera {
            x: (at.x - point.x * across).round(),
            y: (at.y - point.y * zoom).round(),
            zoom,
            across,
        });
    }

    pub(super) fn look_at(self, middle: Point, zoom: f64) {
        let size = self.size.get_untracked();
        self.pin(middle, Point { x: size.x / 2.0, y: size.y / 2.0 }, zoom);
    }

    /// Keeps a point of the picture where it is, by default the middle.
    pub(super) fn zoom_by(self, factor: f64, around: Option<Point>) {
        let (around, camera) =
            (around.unwrap_or_else(|| untrack(|| self.in_view()).center()), self.camera.get_untracked());
        let at = Point { x: camera.x + around.x * camera.across, y: camera.y + around.y * camera.zoom };
        self.pin(around, at, (camera.zoom * factor).clamp(ZOOMS.0, ZOOMS.1));
    }

    /// What does not fit at the `least` zoom is shown from its top left.
    pub(super) fn fit(self, least: f64) {
        let (bounds, room) = (self.picture.get_untracked().layout.bounds, self.room());
        let zoom = (room.x / bounds.width).min(room.y / bounds.height.max(1.0)).clamp(least.max(ZOOMS.0), 1.0);
        let spare = Point { x: room.x - bounds.width * self.across_at(zoom), y: room.y - bounds.height * zoom };
        let at = Point { x: MARGIN.x + spare.x.max(0.0) / 2.0, y: MARGIN.y + spare.y.max(0.0) * 0.3 };
        self.pin(Point { x: bounds.x, y: bounds.y }, at, zoom);
    }

    pub(super) fn start_view(self) {
        self.fit(READABLE_ZOOM);
        self.reveal_selection();
    }

    pub(super) fn reveal_selection(self) {
        self.selection.get_untracked().last().inspect(|key| self.reveal(key));
    }

    /// Moves no further than it has to.
    pub(super) fn reveal(self, key: &str) {
        let (picture, view) = (self.picture.get_untracked(), untrack(|| self.in_view()));
        let Some(node) = picture.graph.find(key).map(|index| picture.layout.boxes[index]) else { return };
        let zoom = self.camera.get_untracked().zoom;
        if !view.meets(node.grown(view.width.min(view.height) / 2.0)) || zoom < FAR_ZOOM {
            return self.look_at(node.center(), zoom.max(READABLE_ZOOM));
        }
        let wanted = node.grown(MARGIN.x / zoom).joined(Rect { y: node.y - MARGIN.y / zoom, ..node });
        let shift = |start: f64, end: f64| (start.max(0.0) + end.min(0.0)) * zoom;
        self.camera.update(|camera| {
            camera.x += shift(view.x - wanted.x, view.right() - wanted.right()).round();
            camera.y += shift(view.y - wanted.y, view.bottom() - wanted.bottom()).round();
        });
    }
}
