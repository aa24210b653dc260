//! Where each node and edge goes.
//!
//! The first picture is laid out as a whole. From then on nodes stay where they are, and only new ones look for room.

mod columns;
mod rows;

use std::collections::HashMap;
use std::fmt::Write;

use limna_model::Zone;
use limna_model::wire::Position;

use crate::{Direction, Graph, Node};

const LANE_PADDING: f64 = 16.0;
const EMPTY_LANE: f64 = 48.0;
/// From the top of a node to the line through its ports.
const PORT_HEIGHT: f64 = 26.0;
const ACTION_SIZE: f64 = 36.0;
const ROW: f64 = 92.0;
const GAP: f64 = 12.0;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Point {
    pub x: f64,
    pub y: f64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Rect {
    pub x: f64,
    pub y: f64,
    pub width: f64,
    pub height: f64,
}

impl Rect {
    pub fn between(a: Point, b: Point) -> Self {
        Self { x: a.x.min(b.x), y: a.y.min(b.y), width: (a.x - b.x).abs(), height: (a.y - b.y).abs() }
    }

    pub fn right(self) -> f64 {
        self.x + self.width
    }

    pub fn bottom(self) -> f64 {
        self.y + self.height
    }

    pub fn center(self) -> Point {
        Point { x: self.x + self.width / 2.0, y: self.y + self.height / 2.0 }
    }

    pub fn meets(self, other: Self) -> bool {
        self.x < other.right() && other.x < self.right() && self.y < other.bottom() && other.y < self.bottom()
    }

    #[must_use]
    pub fn grown(self, by: f64) -> Self {
        Self { x: self.x - by, y: self.y - by, width: self.width + 2.0 * by, height: self.height + 2.0 * by }
    }

    #[must_use]
    pub fn joined(self, other: Self) -> Self {
        let far = Point { x: self.right().max(other.right()), y: self.bottom().max(other.bottom()) };
        Self::between(Point { x: self.x.min(other.x), y: self.y.min(other.y) }, far)
    }
}

/// What the layouts so far have chosen. With a new one, all is laid out anew.
#[derive(Clone, Debug, Default)]
pub struct Memory {
    spots: HashMap<String, Position>,
    /// For an edge that passes other columns: where, as long as its ends stay.
    ways: HashMap<(String, String), Vec<Position>>,
    widths: [f64; 6],
}

impl Memory {
    pub fn rename(&mut self, old: &str, new: &str) {
        self.spots.extend(self.spots.get(old).copied().map(|spot| (new.to_owned(), spot)));
        let own = |key: &String| if key == old { new.to_owned() } else { key.clone() };
        let ways: Vec<_> = self.ways.iter().map(|((from, to), way)| ((own(from), own(to)), way.clone())).collect();
        self.ways.extend(ways);
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Layout {
    /// The left edge of each zone's lane, and the right edge of the last.
    pub lanes: [f64; 7],
    /// For each node, with its label.
    pub boxes: Vec<Rect>,
    /// For each edge, from port to port.
    pub routes: Vec<Vec<Point>>,
    pub bounds: Rect,
}

fn size(is_action: bool) -> Point {
    if is_action { Point { x: 112.0, y: 80.0 } } else { Point { x: 164.0, y: 2.0 * PORT_HEIGHT } }
}

/// From the left edge of its lane.
fn local(node: &Node, spot: Position) -> Rect {
    let size = size(node.is_action());
    Rect { x: spot.x.into(), y: spot.y.into(), width: size.x, height: size.y }
}

fn by_hand(node: &Node) -> Option<Position> {
    let position = node.written()?.position?;
    let lane = if node.is_action() { position.lane } else { node.lane };
    Some(Position {
        lane,
        x: position.x.clamp(LANE_PADDING as i32, 1_000_000),
        y: position.y.clamp(-1_000_000, 1_000_000),
    })
}

impl Layout {
    pub fn of(graph: &Graph, memory: &mut Memory) -> Self {
        let is_known = |node: &&Node| memory.spots.contains_key(&node.key);
        // So much is new that it is another graph.
        let is_new = graph.nodes.iter().filter(is_known).count() * 2
            < graph.nodes.iter().filter(|node| by_hand(node).is_none()).count();
        if is_new {
            *memory = rows::arrange(graph);
            let placed: Vec<_> = graph.nodes.iter().filter_map(|node| Some((by_hand(node)?, node))).collect();
            let mut follows = vec![false; graph.nodes.len()];
            for index in columns::order(graph).into_iter().filter(|&index| by_hand(&graph.nodes[index]).is_none()) {
                let (node, spot) = (&graph.nodes[index], memory.spots[&graph.nodes[index].key]);
                let is_covered = placed
                    .iter()
                    .any(|&(taken, other)| taken.lane == spot.lane && local(other, taken).meets(local(node, spot)));
                let is_past_it = |other: &Node| {
                    by_hand(other).is_some_and(|own| own.lane == spot.lane && local(other, own).right() > spot.x.into())
                };
                // Else the edge from a node that was placed by hand would lead backwards.
                follows[index] = graph.next_to(index, Direction::Upstream).iter().any(|&other| {
                    is_past_it(&graph.nodes[other]) || (follows[other] && graph.nodes[other].lane == spot.lane)
                });
                if is_covered || follows[index] {
                    memory.spots.remove(&node.key);
                }
            }
        }
        let remembered = |node: &Node| {
            memory.spots.get(&node.key).copied().filter(|spot| node.is_action() || spot.lane == node.lane)
        };
        let mut spots: Vec<Option<Position>> =
            graph.nodes.iter().map(|node| by_hand(node).or_else(|| remembered(node))).collect();
        for index in columns::order(graph) {
            if spots[index].is_none() {
                let node = &graph.nodes[index];
                let spot = find_room(graph, index, &spots);
                spots[index] = Some(*memory.spots.entry(node.key.clone()).insert_entry(spot).get());
                memory.ways.retain(|(from, to), _| *from != node.key && *to != node.key);
            }
        }
        Self::from_spots(graph, &spots.into_iter().flatten().collect::<Vec<_>>(), memory)
    }

    fn from_spots(graph: &Graph, spots: &[Position], memory: &mut Memory) -> Self {
        let mut layout = Self::default();
        for (node, &spot) in graph.nodes.iter().zip(spots) {
            let width = &mut memory.widths[spot.lane as usize];
            *width = width.max(local(node, spot).right() + LANE_PADDING);
        }
        if graph.nodes.is_empty() {
            memory.widths.fill(size(false).x + 2.0 * LANE_PADDING);
        }
        for (index, width) in memory.widths.iter().enumerate() {
            layout.lanes[index + 1] = layout.lanes[index] + width.max(EMPTY_LANE);
        }
        let shifted = |(node, &spot): (&Node, &Position)| Rect { x: layout.point(spot).x, ..local(node, spot) };
        layout.boxes = graph.nodes.iter().zip(spots).map(shifted).collect();
        let has_stayed = |index: usize| memory.spots.get(&graph.nodes[index].key) == Some(&spots[index]);
        for edge in &graph.edges {
            let way = memory.ways.get(&(graph.nodes[edge.from].key.clone(), graph.nodes[edge.to].key.clone()));
            let way = way.filter(|_| has_stayed(edge.from) && has_stayed(edge.to)).into_iter().flatten();
            let ends = [(edge.from, Direction::Downstream), (edge.to, Direction::Upstream)]
                .map(|(node, side)| layout.port(graph, node, side));
            let route = [ends[0]].into_iter().chain(way.map(|&spot| layout.point(spot))).chain([ends[1]]).collect();
            layout.routes.push(route);
        }
        let passed = layout.routes.iter().flatten().map(|&point| Rect::between(point, point));
        let all = layout.boxes.iter().copied().chain(passed).reduce(Rect::joined).unwrap_or_default();
        layout.bounds = Rect { x: 0.0, width: layout.lanes[6], ..all };
        layout
    }

    fn point(&self, spot: Position) -> Point {
        Point { x: self.lanes[spot.lane as usize] + f64::from(spot.x), y: spot.y.into() }
    }

    /// The card of a data object, or the disc of an action.
    pub fn body(&self, graph: &Graph, node: usize) -> Rect {
        let whole = self.boxes[node];
        let middle = Point { x: whole.center().x, y: whole.y + PORT_HEIGHT };
        if graph.nodes[node].is_action() { Rect::between(middle, middle).grown(ACTION_SIZE / 2.0) } else { whole }
    }

    pub fn port(&self, graph: &Graph, node: usize, side: Direction) -> Point {
        let body = self.body(graph, node);
        Point { x: if side == Direction::Upstream { body.x } else { body.right() }, y: body.center().y }
    }

    pub fn lane_at(&self, x: f64) -> Zone {
        Zone::ALL[self.lanes[1..6].partition_point(|&edge| edge <= x)]
    }

    /// For a node whose ports are to be level with the point, and its middle near it. It keeps to a grid.
    pub fn position_at(&self, middle: Point, is_action: bool) -> Position {
        let (lane, snap) = (self.lane_at(middle.x), |length: f64| (length / 4.0).round() as i32 * 4);
        let x = (middle.x - size(is_action).x / 2.0 - self.lanes[lane as usize]).max(LANE_PADDING);
        Position { lane, x: snap(x), y: snap(middle.y - PORT_HEIGHT) }
    }

    /// For an action and its output after a node, with the output as near to the point as they both fit.
    pub fn positions_after(&self, from: usize, middle: Point) -> [Position; 2] {
        let (lane, action_width) = (self.lane_at(middle.x), size(true).x + GAP);
        let least = (self.boxes[from].right() + GAP - self.lanes[lane as usize]).max(LANE_PADDING) + action_width;
        let output = self.position_at(middle, false);
        let output = Position { x: output.x.max(least as i32), ..output };
        [Position { x: output.x - action_width as i32, ..output }, output]
    }

    /// As the `d` of an SVG path. It leaves and enters each point level.
    pub fn curve(route: &[Point]) -> String {
        let mut path = route.first().map(|start| format!("M{:.0} {:.0}", start.x, start.y)).unwrap_or_default();
        for pair in route.windows(2) {
            let (from, to) = (pair[0], pair[1]);
            let (pull, dip) = if to.x >= from.x { ((to.x - from.x) / 2.0, 0.0) } else { (70.0, -60.0) };
            let (start, end) = (from.x + pull, to.x - pull);
            // Writing to a string cannot fail.
            write!(path, "C{start:.0} {:.0} {end:.0} {:.0} {:.0} {:.0}", from.y + dip, to.y + dip, to.x, to.y).ok();
        }
        path
    }
}

/// Level with a neighbour and after it, or else the first free row below that.
fn find_room(graph: &Graph, index: usize, spots: &[Option<Position>]) -> Position {
    let node = &graph.nodes[index];
    let placed = |direction| {
        graph.next_to(index, direction).iter().filter_map(|&other| Some((&graph.nodes[other], spots[other]?)))
    };
    let before = placed(Direction::Upstream).filter(|(_, spot)| spot.lane == node.lane);
    let x = before.map(|(other, spot)| local(other, spot).right() + GAP).fold(LANE_PADDING, f64::max);
    let y = placed(Direction::Upstream).chain(placed(Direction::Downstream)).next().map_or(0, |(_, spot)| spot.y);
    let mut spot = Position { lane: node.lane, x: x as i32, y };
    let others = graph
        .nodes
        .iter()
        .zip(spots)
        .filter_map(|(other, spot)| Some(local(other, spot.filter(|spot| spot.lane == node.lane)?)));
    // On a level edge that crosses its lane, it would seem to be part of that.
    let crossing = graph.edges.iter().filter_map(|edge| {
        let (from, to) = spots[edge.from].zip(spots[edge.to])?;
        let is_across = from.lane < node.lane && node.lane < to.lane && f64::from(from.y.abs_diff(to.y)) < ROW;
        is_across.then(|| local(node, Position { y: from.y.midpoint(to.y), ..spot }))
    });
    let mut others: Vec<Rect> = others.chain(crossing).collect();
    others.sort_by(|a, b| a.y.total_cmp(&b.y));
    for other in others {
        if other.grown(GAP / 2.0).meets(local(node, spot)) {
            spot.y = (other.y + ROW) as i32;
        }
    }
    spot
}

#[cfg(test)]
mod tests;
