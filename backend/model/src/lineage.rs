//! The graph of actions: one follows another if it reads what the other writes.

use std::collections::{BTreeSet, HashMap, VecDeque};

use petgraph::Direction;
use petgraph::algo::kosaraju_scc;
use petgraph::graph::{DiGraph, NodeIndex};

use crate::Project;

/// Actions go by their index in [`Project::actions`].
pub struct Lineage(DiGraph<(), ()>);

impl Lineage {
    pub fn of(project: &Project) -> Self {
        let mut graph = DiGraph::new();
        let nodes: Vec<NodeIndex> = project.actions().iter().map(|_| graph.add_node(())).collect();
        for (action, &node) in project.actions().iter().zip(&nodes) {
            let table = |id| project.data_object(id).map_or(id, |input| project.behind(input).id.as_str());
            let before: BTreeSet<&usize> =
                action.input_ids().iter().flat_map(|id| project.writers(table(id))).collect();
            graph.extend_with_edges(before.into_iter().map(|&writer| (nodes[writer], node)));
        }
        Self(graph)
    }

    fn next_to(&self, action: usize, direction: Direction) -> impl Iterator<Item = usize> {
        self.0.neighbors_directed(NodeIndex::new(action), direction).map(NodeIndex::index)
    }

    /// The actions that write an input of this one.
    pub fn before(&self, action: usize) -> impl Iterator<Item = usize> {
        self.next_to(action, Direction::Incoming)
    }

    pub fn after(&self, action: usize) -> impl Iterator<Item = usize> {
        self.next_to(action, Direction::Outgoing)
    }

    /// Each action after all that it follows, and otherwise as declared. Those in or behind a cycle are left out.
    pub fn order(&self) -> Vec<usize> {
        let mut waits_for: Vec<usize> = (0..self.0.node_count()).map(|action| self.before(action).count()).collect();
        let mut ready: BTreeSet<usize> = (0..waits_for.len()).filter(|&action| waits_for[action] == 0).collect();
        let mut order = Vec::new();
        while let Some(action) = ready.pop_first() {
            order.push(action);
            for next in self.after(action) {
                waits_for[next] -= 1;
                ready.extend((waits_for[next] == 0).then_some(next));
            }
        }
        order
    }

    /// These actions and all that follow them.
    pub fn downstream(&self, starts: impl IntoIterator<Item = usize>) -> BTreeSet<usize> {
        self.reach(starts, Direction::Outgoing)
    }

    pub fn upstream(&self, ends: impl IntoIterator<Item = usize>) -> BTreeSet<usize> {
        self.reach(ends, Direction::Incoming)
    }

    fn reach(&self, starts: impl IntoIterator<Item = usize>, direction: Direction) -> BTreeSet<usize> {
        let (mut reached, mut open): (_, Vec<usize>) = (BTreeSet::new(), starts.into_iter().collect());
        while let Some(action) = open.pop() {
            if reached.insert(action) {
                open.extend(self.next_to(action, direction));
            }
        }
        reached
    }

    /// One shortest cycle for each knot in the graph, as the actions along it.
    pub fn cycles(&self) -> Vec<Vec<usize>> {
        let knots =
            kosaraju_scc(&self.0).into_iter().filter(|knot| knot.len() > 1 || self.0.contains_edge(knot[0], knot[0]));
        let mut cycles: Vec<_> = knots.filter_map(|knot| self.way_back(knot.into_iter().min()?.index())).collect();
        cycles.sort();
        cycles
    }

    fn way_back(&self, start: usize) -> Option<Vec<usize>> {
        let (mut came_from, mut open) = (HashMap::new(), VecDeque::from([start]));
        while let Some(action) = open.pop_front() {
            for next in self.after(action) {
                if next == start {
                    let mut cycle: Vec<usize> =
                        std::iter::successors(Some(action), |at| came_from.get(at).copied()).collect();
                    cycle.reverse();
                    return Some(cycle);
                }
                came_from.entry(next).or_insert_with(|| {
                    open.push_back(next);
                    action
                });
            }
        }
        None
    }
}
