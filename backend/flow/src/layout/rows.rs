//! Sugiyama's method within the lanes' columns: sweeps of barycentres for the order, and then the straightest edges
//! that keep it.

use limna_model::wire::Position;

use super::{GAP, LANE_PADDING, Memory, PORT_HEIGHT, ROW, columns, size};
use crate::{Edge, EdgeKind, Graph};

const SWEEPS: usize = 8;
/// How many columns the edges may pass, on average. Beyond that the longest are drawn straight over what lies between,
/// so that the work stays in proportion to the edges.
const PASSES_PER_EDGE: usize = 16;
/// The height that an edge takes in a column that it passes.
const PASSAGE: f64 = 14.0;
const MAX_GAP: f64 = 120.0;

/// A node, or an edge on its way through a column.
#[derive(Clone, Default)]
struct Slot {
    column: usize,
    /// In the columns before and after.
    links: [Vec<usize>; 2],
    /// Its place in its column, and later its height.
    at: f64,
}

struct Slots {
    all: Vec<Slot>,
    /// The first ones are the nodes.
    nodes: usize,
}

pub(super) fn arrange(graph: &Graph) -> Memory {
    let (columns, of_nodes) = columns::assign(graph);
    let all = of_nodes.iter().map(|&column| Slot { column, ..Slot::default() }).collect();
    let (mut slots, mut ways) = (Slots { all, nodes: graph.nodes.len() }, Vec::new());
    let passed = |edge: &Edge| of_nodes[edge.from] + 1..of_nodes[edge.to];
    let (mut lengths, mut room): (Vec<usize>, _) =
        (graph.edges.iter().map(|edge| passed(edge).len()).collect(), Some(PASSES_PER_EDGE * graph.edges.len()));
    lengths.sort_unstable();
    let too_long = lengths.into_iter().find(|&length| {
        room = room.and_then(|room| room.checked_sub(length));
        room.is_none()
    });
    for edge in graph.edges.iter().filter(|edge| edge.kind != EdgeKind::Recursive) {
        let passed =
            Some(passed(edge)).filter(|passed| too_long.is_none_or(|length| passed.len() < length)).unwrap_or(0..0);
        let way = slots.all.len()..slots.all.len() + passed.len();
        slots.all.extend(passed.map(|column| Slot { column, ..Slot::default() }));
        let stops: Vec<usize> = [edge.from].into_iter().chain(way.clone()).chain([edge.to]).collect();
        for pair in stops.windows(2) {
            slots.all[pair[0]].links[1].push(pair[1]);
            slots.all[pair[1]].links[0].push(pair[0]);
        }
        ways.push((edge, way));
    }

    // Each connected part goes below those before it, in the columns that it spans.
    let mut floors = vec![0.0; columns.len()];
    for (first, mut layers) in slots.parts(&columns::order(graph)) {
        slots.untangle(&mut layers);
        slots.straighten(&layers);
        let (floors, members) = (&mut floors[first..first + layers.len()], layers.concat());
        let top = members.iter().map(|&slot| slots.all[slot].at).fold(f64::INFINITY, f64::min);
        let shift = floors.iter().copied().fold(0.0, f64::max) - top;
        members.iter().for_each(|&slot| slots.all[slot].at = (slots.all[slot].at + shift).round());
        floors.fill(members.iter().map(|&slot| slots.all[slot].at + ROW).fold(0.0, f64::max));
    }

    // Steep edges get more room to turn in.
    let is_between_cards =
        |column: usize| columns[column..].iter().take(2).filter(|(_, is_action)| !is_action).count() == 2;
    let mut gaps: Vec<f64> =
        (0..columns.len()).map(|column| if is_between_cards(column) { 3.0 * GAP } else { GAP }).collect();
    for slot in &slots.all {
        let climb = slot.links[1].iter().map(|&next| (slots.all[next].at - slot.at).abs()).fold(0.0, f64::max);
        gaps[slot.column] = gaps[slot.column].max((climb / 6.0).min(MAX_GAP).round());
    }
    let (mut memory, mut lefts) = (Memory::default(), Vec::new());
    for (&(lane, is_action), gap) in columns.iter().zip(gaps) {
        let end = &mut memory.widths[lane as usize];
        lefts.push(end.max(LANE_PADDING));
        *end = end.max(LANE_PADDING) + size(is_action).x + gap;
    }
    let position = |slot: &Slot, x: f64, y: f64| Position {
        lane: columns[slot.column].0,
        x: (lefts[slot.column] + x) as i32,
        y: (slot.at + y) as i32,
    };
    memory.spots =
        graph.nodes.iter().zip(&slots.all).map(|(node, slot)| (node.key.clone(), position(slot, 0.0, 0.0))).collect();
    for (edge, way) in ways.into_iter().filter(|(_, way)| !way.is_empty()) {
        let across = |slot: &Slot| [GAP, size(columns[slot.column].1).x - GAP].map(|x| position(slot, x, PORT_HEIGHT));
        let ends = (graph.nodes[edge.from].key.clone(), graph.nodes[edge.to].key.clone());
        memory.ways.insert(ends, slots.all[way].iter().flat_map(across).collect());
    }
    memory
}

type Layers = Vec<Vec<usize>>;

impl Slots {
    /// For each connected part its first column, and its slots by column in the order that a walk meets them.
    fn parts(&self, order: &[usize]) -> Vec<(usize, Layers)> {
        let (mut parts, mut is_seen) = (Vec::new(), vec![false; self.all.len()]);
        for &start in order {
            let (mut members, mut open) = (Vec::new(), vec![start]);
            while let Some(slot) = open.pop() {
                if !std::mem::replace(&mut is_seen[slot], true) {
                    members.push(slot);
                    open.extend(self.all[slot].links.iter().flatten().rev());
                }
            }
            let columns = || members.iter().map(|&slot| self.all[slot].column);
            let Some((first, last)) = columns().min().zip(columns().max()) else { continue };
            let mut layers = vec![Vec::new(); last - first + 1];
            members.iter().for_each(|&slot| layers[self.all[slot].column - first].push(slot));
            parts.push((first, layers));
        }
        parts
    }

    fn number(&mut self, layer: &[usize]) {
        layer.iter().enumerate().for_each(|(place, &slot)| self.all[slot].at = place as f64);
    }

    /// The mean of its neighbours on these sides, or else its own.
    fn pull(&self, slot: usize, sides: &[usize]) -> f64 {
        let neighbours = || sides.iter().flat_map(|&side| &self.all[slot].links[side]).map(|&other| self.all[other].at);
        match neighbours().count() {
            0 => self.all[slot].at,
            count => neighbours().sum::<f64>() / count as f64,
        }
    }

    fn untangle(&mut self, layers: &mut Layers) {
        layers.iter().for_each(|layer| self.number(layer));
        let mut best = (self.crossings(layers), layers.clone());
        for sweep in 0..SWEEPS {
            if best.0 == 0 {
                break;
            }
            for index in in_turn(sweep, layers.len()) {
                // One with no neighbour on that side keeps its place.
                let layer = &mut layers[index];
                let is_drawn = |slot: usize| !self.all[slot].links[sweep % 2].is_empty();
                let mut drawn: Vec<(f64, usize)> = layer
                    .iter()
                    .filter(|&&slot| is_drawn(slot))
                    .map(|&slot| (self.pull(slot, &[sweep % 2]), slot))
                    .collect();
                drawn.sort_by(|a, b| a.0.total_cmp(&b.0));
                layer
                    .iter_mut()
                    .filter(|slot| is_drawn(**slot))
                    .zip(drawn)
                    .for_each(|(place, (_, slot))| *place = slot);
                self.number(layer);
            }
            let crossings = self.crossings(layers);
            if crossings < best.0 {
                best = (crossings, layers.clone());
            }
        }
        *layers = best.1;
    }

    /// Counts inversions with a Fenwick tree.
    fn crossings(&self, layers: &Layers) -> usize {
        let mut crossings = 0;
        for pair in layers.windows(2) {
            let mut tree = vec![0; pair[1].len() + 1];
            for slot in pair[0].iter().rev().map(|&slot| &self.all[slot]) {
                let next =
                    || slot.links[1].iter().map(|&next| &self.all[next]).filter(|next| next.column == slot.column + 1);
                for end in next() {
                    let before =
                        std::iter::successors(Some(end.at as usize), |at| at.checked_sub(1).map(|less| at & less));
                    crossings += before.map(|at| tree[at]).sum::<usize>();
                }
                for end in next() {
                    let mut at = end.at as usize + 1;
                    while let Some(count) = tree.get_mut(at) {
                        (*count, at) = (*count + 1, at + (at & at.wrapping_neg()));
                    }
                }
            }
        }
        crossings
    }

    fn straighten(&mut self, layers: &Layers) {
        layers.iter().for_each(|layer| self.settle(layer, &vec![0.0; layer.len()]));
        for sweep in 0..=SWEEPS {
            for layer in in_turn(sweep, layers.len()).map(|index| &layers[index]) {
                let side =
                    |slot: usize| if self.all[slot].links[sweep % 2].is_empty() { 1 - sweep % 2 } else { sweep % 2 };
                let wanted: Vec<f64> = layer.iter().map(|&slot| self.pull(slot, &[side(slot)])).collect();
                self.settle(layer, &wanted);
            }
        }
    }

    /// The heights nearest to those wanted that keep order and distance, by pooling neighbours that would collide.
    fn settle(&mut self, layer: &[usize], wanted: &[f64]) {
        let distance = |pair: &[usize]| match (pair[0] < self.nodes, pair[1] < self.nodes) {
            (true, true) => ROW,
            (true, false) => ROW - PORT_HEIGHT,
            (false, true) => PORT_HEIGHT + PASSAGE,
            (false, false) => PASSAGE,
        };
        let offsets: Vec<f64> = [0.0]
            .into_iter()
            .chain(layer.windows(2).map(distance))
            .scan(0.0, |sum, step| {
                *sum += step;
                Some(*sum)
            })
            .collect();
        let mut pools: Vec<(f64, usize)> = Vec::new();
        for (wanted, offset) in wanted.iter().zip(&offsets) {
            let mut pool = (wanted - offset, 1);
            while let Some(above) = pools.pop_if(|above| above.0 / above.1 as f64 > pool.0 / pool.1 as f64) {
                pool = (pool.0 + above.0, pool.1 + above.1);
            }
            pools.push(pool);
        }
        let bases = pools.into_iter().flat_map(|(sum, count)| std::iter::repeat_n(sum / count as f64, count));
        layer.iter().zip(bases.zip(offsets)).for_each(|(&slot, (base, offset))| self.all[slot].at = base + offset);
    }
}

/// Left to right, and then back.
fn in_turn(sweep: usize, count: usize) -> impl Iterator<Item = usize> {
    (0..count).map(move |index| if sweep.is_multiple_of(2) { index } else { count - 1 - index })
}
