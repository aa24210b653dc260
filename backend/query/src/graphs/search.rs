//! The searches. An edge's weight in the graph is the number of its row.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};

use petgraph::algo::{dijkstra, kosaraju_scc};
use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::EdgeRef;

pub(super) type Graph = DiGraph<(), u32>;

/// The edge by which a node is reached.
#[derive(Clone, Copy)]
pub(super) struct Step<T> {
    pub(super) source: NodeIndex,
    pub(super) target: NodeIndex,
    pub(super) row: u32,
    pub(super) hops: u64,
    /// The cost or the time at the target.
    pub(super) label: T,
}

/// Breadth first along the edges that give a node its label, so that of the ways that are as good, one with the fewest hops is taken.
fn tree<T: Copy + PartialOrd>(
    graph: &Graph,
    start: NodeIndex,
    label: impl Fn(NodeIndex) -> Option<T>,
    along: impl Fn(T, u32) -> Option<T>,
) -> Vec<Step<T>> {
    let (mut is_seen, mut steps, mut level, mut hops) = (vec![false; graph.node_count()], Vec::new(), vec![start], 0);
    is_seen[start.index()] = true;
    while !level.is_empty() {
        let first_of_level = steps.len();
        hops += 1;
        for edge in level.iter().flat_map(|&node| graph.edges(node)) {
            let (source, target, row) = (edge.source(), edge.target(), *edge.weight());
            let reached = label(source).and_then(|own| along(own, row)).filter(|own| Some(*own) == label(target));
            if let Some(label) = reached.filter(|_| !std::mem::replace(&mut is_seen[target.index()], true)) {
                steps.push(Step { source, target, row, hops, label });
            }
        }
        steps[first_of_level..].sort_unstable_by_key(|step| step.target);
        level = steps[first_of_level..].iter().map(|step| step.target).collect();
    }
    steps.sort_by(|a, b| a.label.partial_cmp(&b.label).unwrap_or(std::cmp::Ordering::Equal));
    steps
}

/// Cheapest first.
pub(super) fn cheapest(graph: &Graph, start: NodeIndex, weight: impl Fn(u32) -> f64) -> Vec<Step<f64>> {
    let costs = dijkstra(graph, start, None, |edge| weight(*edge.weight()));
    tree(graph, start, |node| costs.get(&node).copied(), |cost, row| Some(cost + weight(row)))
}

/// Earliest first. An edge can be taken at any time within its period, and takes no time.
pub(super) fn earliest(
    graph: &Graph,
    start: NodeIndex,
    since: i64,
    period: impl Fn(u32) -> (i64, i64),
) -> Vec<Step<i64>> {
    let along = |time: i64, row| Some(period(row)).filter(|(_, until)| time <= *until).map(|(from, _)| from.max(time));
    // petgraph's search cannot have an edge's cost depend on when it is reached.
    let (mut times, mut open) = (vec![None; graph.node_count()], BinaryHeap::from([Reverse((since, start))]));
    while let Some(Reverse((time, node))) = open.pop() {
        if times[node.index()].is_none() {
            times[node.index()] = Some(time);
            open.extend(
                graph.edges(node).filter_map(|edge| Some(Reverse((along(time, *edge.weight())?, edge.target())))),
            );
        }
    }
    tree(graph, start, |node| times[node.index()], along)
}

/// From the start on.
pub(super) fn way_to<T: Copy>(goal: NodeIndex, steps: &[Step<T>]) -> Vec<Step<T>> {
    let by_target: HashMap<NodeIndex, Step<T>> = steps.iter().map(|step| (step.target, *step)).collect();
    let back = std::iter::successors(by_target.get(&goal), |step| by_target.get(&step.source));
    Vec::from_iter(back.copied()).into_iter().rev().collect()
}

/// Each node with the least of its group and the group's size, largest group first. Within one, each reaches all others.
pub(super) fn groups(graph: &Graph) -> Vec<(NodeIndex, NodeIndex, usize)> {
    let mut groups = kosaraju_scc(graph);
    groups.iter_mut().for_each(|own| own.sort_unstable());
    groups.sort_unstable_by_key(|own| (Reverse(own.len()), own[0]));
    groups.iter().flat_map(|own| own.iter().map(|node| (*node, own[0], own.len()))).collect()
}
