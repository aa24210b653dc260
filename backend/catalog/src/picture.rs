//! Pictures of the lineage.

use std::collections::{BTreeSet, VecDeque};

use limna_flow::{Direction, Graph, Layout, Memory, Node};
use limna_model::wire::{Entry, FlowNode, PageKind, PageLink};

use crate::book::Book;
use crate::links::Addresses;

/// A data object's page shows one action upstream and downstream, with its other end. More would be too small to read.
const STEPS: usize = 2;
const NODES_EACH_WAY: usize = 12;

pub(crate) struct Surroundings(Graph);

impl Surroundings {
    pub(crate) fn new(mut nodes: Vec<FlowNode>) -> Self {
        nodes.iter_mut().for_each(|node| node.position = None);
        Self(Graph::of(&nodes))
    }

    fn find(&self, link: &PageLink) -> Option<usize> {
        let entry = if link.kind == PageKind::Action { Entry::action(&link.name) } else { Entry::object(&link.name) };
        self.0.find(&entry.to_string())
    }

    /// The nearest first.
    fn near(&self, start: usize, direction: Direction) -> BTreeSet<usize> {
        let (mut near, mut open) =
            (BTreeSet::from([start]), VecDeque::from([(start, usize::from(self.0.nodes[start].is_action()))]));
        while let Some((node, steps)) = open.pop_front() {
            for &next in self.0.next_to(node, direction) {
                if steps < STEPS && near.len() <= NODES_EACH_WAY && near.insert(next) {
                    open.push_back((next, steps + 1));
                }
            }
        }
        near
    }
}

fn kind_of(node: &Node) -> PageKind {
    if node.is_action() { PageKind::Action } else { PageKind::DataObject }
}

fn draw(graph: &Graph, addresses: Addresses, own: Option<&str>) -> String {
    let note = |node: &Node| {
        let type_name = node.written().map_or("", |written| &written.type_name);
        if own == Some(&node.key) {
            "This page".to_owned()
        } else {
            type_name.trim_end_matches("DataObject").trim_end_matches("Action").to_owned()
        }
    };
    let link =
        |node: &Node| (own != Some(&node.key)).then(|| addresses.page(&kind_of(node).path_of(node.name()), None));
    limna_flow::svg(graph, &Layout::of(graph, &mut Memory::default()), |token| format!("var(--{token})"), note, link)
}

impl Book {
    /// What lies just before and after a data object or an action.
    pub fn neighbours(&self, link: &PageLink) -> [Vec<PageLink>; 2] {
        let graph = &self.surroundings.0;
        [Direction::Upstream, Direction::Downstream].map(|direction| {
            let next = self.surroundings.find(link).into_iter().flat_map(|at| graph.next_to(at, direction));
            next.filter_map(|&next| self.link(kind_of(&graph.nodes[next]), graph.nodes[next].name())).collect()
        })
    }

    /// As SVG in the workbench's colours. Empty if nothing reads or writes it.
    pub fn lineage(&self, link: &PageLink, addresses: Addresses) -> String {
        let (all, Some(at)) = (&self.surroundings, self.surroundings.find(link)) else { return String::new() };
        let near = &all.near(at, Direction::Upstream) | &all.near(at, Direction::Downstream);
        let nodes: Vec<FlowNode> = near.iter().filter_map(|&node| all.0.nodes[node].written().cloned()).collect();
        if nodes.len() < 2 { String::new() } else { draw(&Graph::of(&nodes), addresses, Some(&all.0.nodes[at].key)) }
    }

    pub(crate) fn whole_lineage(&self, addresses: Addresses) -> String {
        draw(&self.surroundings.0, addresses, None)
    }
}
