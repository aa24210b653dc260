//! The pointer on the map: drawing and reshaping a shape, and picking what is under it.

use leptos::prelude::*;
use limna_motion::wgs84::Place;
use limna_research::Shape;

use super::board::{Board, SHAPE_OVERLAY};
use super::layer::{Features, Mark};
use crate::figures::Figure;
use crate::tasks::clock_secs;
use crate::widgets::IconButton;

const GRIP_PX: f64 = 8.0;
/// The clicks that end a shape mean nothing more.
const AFTERMATH_SECS: f64 = 0.4;
const MOST_CORNERS: usize = 500;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tool {
    Box,
    Circle,
    Polygon,
    Line,
}

impl Tool {
    fn shape(self, places: Vec<Place>) -> Option<Shape> {
        Some(match self {
            Self::Box => Shape::Box(places.try_into().ok()?),
            Self::Circle => Shape::Circle(places.try_into().ok()?),
            Self::Polygon => Shape::Polygon(places),
            Self::Line => Shape::Line(places),
        })
    }

    fn is_dragged(self) -> bool {
        matches!(self, Self::Box | Self::Circle)
    }

    pub fn hint(self) -> &'static str {
        match self {
            Self::Box => "Drag from one corner to the other.",
            Self::Circle => "Drag from the centre to the edge.",
            Self::Polygon => "Click each corner, and the last one twice.",
            Self::Line => "Click each point, and the last one twice.",
        }
    }
}

#[derive(Clone, Copy)]
pub struct Pen {
    board: Board,
    /// The places that the shape in the making has so far.
    placed: StoredValue<Vec<Place>>,
    /// The shape from before it, which comes back if it is given up.
    replaced: StoredValue<Option<Shape>>,
    /// The handle that is being dragged.
    grip: StoredValue<Option<usize>>,
    ended_at: StoredValue<f64>,
}

impl Pen {
    pub fn new(board: Board) -> Self {
        let (placed, replaced, grip) = Default::default();
        Effect::new(move || {
            let (palette, mut features) = (board.stage.palette.get(), Features::default());
            if let Some(shape) = board.shape.get() {
                let mark = Mark { color: palette.ink, sizes_px: [3.5, 1.6], ..Mark::default() };
                features.add(
                    &if shape.is_area() { Figure::Area(vec![shape.outline()]) } else { Figure::Line(shape.outline()) },
                    &mark,
                );
                shape.handles().iter().for_each(|&place| features.add(&Figure::Point(place), &mark));
                // Left and right of a line are as seen from its start.
                if let Shape::Line(places) = &shape {
                    places.first().inspect(|&&start| {
                        features.add(&Figure::Point(start), &Mark { label: Some("start".to_owned()), ..mark })
                    });
                }
            }
            board
                .stage
                .with_overlays(|overlays| overlays.set(SHAPE_OVERLAY, &features.into_overlay("drawn", &palette)));
        });
        Effect::new(move || {
            let is_over = board.stage.hovered.with(Option::is_some) || board.hovered_row.with(Option::is_some);
            board.stage.set_cursor(if board.tool.with(Option::is_some) {
                "crosshair"
            } else if is_over {
                "pointer"
            } else {
                ""
            });
        });
        Self { board, placed, replaced, grip, ended_at: StoredValue::new(f64::MIN) }
    }

    /// The tool that is in hand is put down.
    pub fn take(self, tool: Tool) {
        let was_in_hand = self.board.tool.get_untracked() == Some(tool);
        self.give_up();
        if !was_in_hand {
            self.replaced.set_value(self.board.shape.try_update(Option::take).flatten());
            self.board.tool.set(Some(tool));
        }
    }

    pub fn give_up(self) {
        if self.board.tool.try_update(Option::take).flatten().is_some() {
            self.placed.set_value(Vec::new());
            self.board.shape.set(self.replaced.get_value());
        }
    }

    /// It goes on if the places so far make no shape.
    pub fn finish(self) {
        let Some(tool) = self.board.tool.get_untracked() else { return };
        if let Some(shape) = tool.shape(self.placed.get_value()).filter(Shape::is_whole) {
            self.give_up();
            self.board.shape.set(Some(shape));
            self.ended_at.set_value(clock_secs());
        }
    }

    pub fn take_back(self) {
        self.placed.update_value(|placed| _ = placed.pop());
        self.board.shape.set(self.board.tool.get_untracked().and_then(|tool| tool.shape(self.placed.get_value())));
    }

    pub fn take_view(self) {
        const INSET_PX: f64 = 12.0;
        self.give_up();
        let corners = |camera: limna_motion::Camera| {
            [[INSET_PX; 2], [camera.width_px - INSET_PX, camera.height_px - INSET_PX]].map(|at| camera.place_at(at))
        };
        self.board.shape.set(self.board.stage.camera.get_untracked().map(|camera| Shape::Box(corners(camera))));
    }

    /// True keeps the map from panning or zooming.
    pub fn on_pointer(self, kind: &str, pixel: [f64; 2]) -> bool {
        let board = self.board;
        let Some(camera) = board.stage.camera.get_untracked() else { return false };
        let place = camera.place_at(pixel).map(|degrees| (degrees * 1e6).round() / 1e6);
        let is_near = |own: &Place| {
            let [x, y] = camera.pixel_of(*own);
            (x - pixel[0]).hypot(y - pixel[1]) <= GRIP_PX
        };
        let mut placed = self.placed.get_value();
        match (board.tool.get_untracked(), kind) {
            (_, "drag") => board.follows.set(false),
            (_, "click" | "double") if clock_secs() - self.ended_at.get_value() < AFTERMATH_SECS => return true,
            (Some(tool), "down") if tool.is_dragged() => {
                self.placed.set_value(vec![placed.first().copied().unwrap_or(place)]);
                return true;
            }
            (Some(tool), "up") if tool.is_dragged() && placed.first().is_some_and(|start| !is_near(start)) => {
                self.placed.set_value(vec![placed[0], place]);
                self.finish();
            }
            (Some(tool), "click") if !tool.is_dragged() => {
                let closes = tool == Tool::Polygon && placed.first().is_some_and(is_near);
                if closes || placed.last().is_some_and(is_near) || placed.len() >= MOST_CORNERS {
                    self.finish();
                } else {
                    placed.push(place);
                    board.shape.set(tool.shape(placed.clone()));
                    self.placed.set_value(placed);
                }
            }
            (Some(tool), "move") if !placed.is_empty() => board.shape.set(tool.shape([placed, vec![place]].concat())),
            (Some(_), _) => return kind == "double",
            (None, "down") => {
                self.grip
                    .set_value(board.shape.with_untracked(|shape| shape.as_ref()?.handles().iter().position(is_near)));
                return self.grip.get_value().is_some();
            }
            (None, "up") => self.grip.set_value(None),
            (None, "move") if let Some(grip) = self.grip.get_value() => board.shape.update(|shape| {
                // The handle stays on its own copy of the world.
                let handle = shape.as_mut().and_then(|shape| shape.handles_mut().get_mut(grip));
                handle.into_iter().for_each(|handle| {
                    *handle = [handle[0] + limna_motion::wgs84::wrapped(place[0] - handle[0]), place[1]]
                });
            }),
            (None, _) => self.point(kind, pixel),
        }
        false
    }

    fn point(self, kind: &str, pixel @ [x, y]: [f64; 2]) {
        let (board, object) = (self.board, self.board.stage.hovered.get_untracked().map(|(object, _)| object));
        let found = (kind != "leave" && object.is_none())
            .then(|| untrack(|| board.stage.with_overlays(|overlays| overlays.feature_at(x, y))))
            .flatten();
        let row = found.and_then(|found| Some((found.first()?.parse().ok()?, found.get(1)?.parse().ok()?)));
        board.hovered_row.maybe_update(|known| std::mem::replace(known, row.map(|row| (row, pixel))) != *known);
        if kind != "click" {
            return;
        }
        board.picked.set(None);
        match (object, row) {
            (Some((key, id)), _) => {
                untrack(|| board.layer(key)).into_iter().for_each(|layer| board.select(layer, Some(id.clone())))
            }
            (None, Some((key, row))) if let Some(layer) = untrack(|| board.layer(key)) => {
                board.pick(layer, row);
                if untrack(|| layer.rows()).is_some() {
                    board.rows_of.set(Some(key));
                }
            }
            _ => board.selected.set(None),
        }
    }
}

#[component]
pub fn Tools(pen: Pen) -> impl IntoView {
    let button = move |(tool, icon, label): (Tool, &'static str, &'static str)| {
        view! { <IconButton icon=icon label=label attr:aria-pressed=move || (pen.board.tool.get() == Some(tool)).to_string() on:click=move |_| pen.take(tool) /> }
    };
    let tools = [
        (Tool::Box, "square", "Draw a box"),
        (Tool::Circle, "circle", "Draw a circle"),
        (Tool::Polygon, "pentagon", "Draw a polygon"),
        (Tool::Line, "ruler", "Draw a line, to measure or to cross"),
    ];
    view! { <div class="map-buttons" role="group" aria-label="Ask by drawing">{tools.map(button)}</div> }
}
