//! Data objects and actions with the edges between them, and the parts of that which a person asks to see.

use std::collections::{BTreeSet, HashMap, HashSet};

use limna_model::Zone;
use limna_model::names::sql_name;
use limna_model::wire::{Entry, FlowNode, Section};

#[derive(Clone, Debug, PartialEq)]
pub struct Node {
    /// Such as `actions.clean`, or `feeds.voyages`.
    pub key: String,
    pub lane: Zone,
    /// For a data object, the feed that all its writers have, or else all its readers.
    pub feed: Option<String>,
    pub kind: NodeKind,
}

#[derive(Clone, Debug, PartialEq)]
pub enum NodeKind {
    Object(FlowNode),
    Action(FlowNode),
    /// A collapsed feed, with the ids of its actions.
    Feed(Vec<String>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Edge {
    pub from: usize,
    pub to: usize,
    pub kind: EdgeKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum EdgeKind {
    Batch,
    Streaming,
    /// From what an action wrote before back into it. It makes no cycle.
    Recursive,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Upstream,
    Downstream,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Showing {
    /// Only this feed's actions, and what they read and write.
    pub feed: Option<String>,
    /// Only this node, and what lies that way from it.
    pub focus: Option<(String, Direction)>,
    pub collapsed: BTreeSet<String>,
    /// The keys of the sets whose tables are shown. Any other set stands for its tables.
    pub expanded: BTreeSet<String>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Graph {
    pub nodes: Vec<Node>,
    pub edges: Vec<Edge>,
    by_key: HashMap<String, usize>,
    /// For each node its neighbours upstream and downstream, recursive inputs aside.
    neighbours: Vec<[Vec<usize>; 2]>,
}

impl Node {
    pub fn written(&self) -> Option<&FlowNode> {
        match &self.kind {
            NodeKind::Object(written) | NodeKind::Action(written) => Some(written),
            NodeKind::Feed(_) => None,
        }
    }

    pub fn entry(&self) -> Option<&Entry> {
        self.written().map(|written| &written.entry)
    }

    pub fn name(&self) -> &str {
        self.key.split_once('.').map_or(&self.key, |(_, name)| name)
    }

    pub fn is_action(&self) -> bool {
        matches!(self.kind, NodeKind::Action(_))
    }

    /// A view is joined to its table with no action between.
    pub fn as_view(&self) -> Option<&FlowNode> {
        self.written().filter(|own| own.type_name == crate::tools::VIEW)
    }
}

impl Graph {
    pub fn of(written: &[FlowNode]) -> Self {
        let node = |written: &FlowNode| {
            let kind = match written.entry.section {
                Section::Connections => return None,
                Section::DataObjects => NodeKind::Object(written.clone()),
                Section::Actions => NodeKind::Action(written.clone()),
            };
            let lane = written.zone.unwrap_or(Zone::Adjusted);
            Some(Node { key: written.entry.to_string(), lane, feed: written.feed.clone(), kind })
        };
        let nodes: Vec<Node> = written.iter().filter_map(node).collect();
        let objects = nodes.iter().enumerate().filter(|(_, node)| !node.is_action());
        let objects: HashMap<String, usize> = objects.map(|(index, node)| (sql_name(node.name()), index)).collect();
        let mut edges = Vec::new();
        for (index, node) in nodes.iter().enumerate() {
            let NodeKind::Action(action) = &node.kind else { continue };
            let known =
                |ids: &[String]| ids.iter().filter_map(|id| objects.get(&sql_name(id)).copied()).collect::<Vec<_>>();
            let kind = if action.is_streaming { EdgeKind::Streaming } else { EdgeKind::Batch };
            edges.extend(known(&action.inputs).into_iter().map(|from| Edge { from, to: index, kind }));
            edges.extend(known(&action.outputs).into_iter().map(|to| Edge { from: index, to, kind }));
            let kind = EdgeKind::Recursive;
            edges.extend(known(&action.recursive_inputs).into_iter().map(|from| Edge { from, to: index, kind }));
        }
        for (to, node) in nodes.iter().enumerate() {
            let set = node.written().and_then(|own| objects.get(&sql_name(own.set.as_ref()?)));
            edges.extend(set.map(|&from| Edge { from, to, kind: EdgeKind::Streaming }));
            let table = node.as_view().and_then(|own| objects.get(&sql_name(own.inputs.first()?)));
            edges.extend(table.map(|&from| Edge { from, to, kind: EdgeKind::Batch }));
        }
        let mut graph = Self::new(nodes, edges);
        for index in 0..graph.nodes.len() {
            let [before, after] =
                graph.neighbours[index].each_ref().map(|own| own.iter().map(|&other| &graph.nodes[other]));
            if graph.nodes[index].is_action() {
                let lane = after.map(|output| output.lane).min().or_else(|| before.map(|input| input.lane).max());
                graph.nodes[index].lane = lane.unwrap_or(Zone::Adjusted);
            } else {
                let around = if before.len() > 0 { before } else { after };
                let feeds: BTreeSet<_> =
                    around.filter(|own| own.as_view().is_none()).map(|action| action.feed.clone()).collect();
                graph.nodes[index].feed = feeds.first().filter(|_| feeds.len() == 1).cloned().flatten();
            }
        }
        graph
    }

    fn new(nodes: Vec<Node>, mut edges: Vec<Edge>) -> Self {
        let (mut seen, mut neighbours) = (HashSet::new(), vec![[Vec::new(), Vec::new()]; nodes.len()]);
        edges.retain(|edge| edge.from != edge.to && seen.insert((edge.from, edge.to)));
        for edge in edges.iter().filter(|edge| edge.kind != EdgeKind::Recursive) {
            neighbours[edge.to][Direction::Upstream as usize].push(edge.from);
            neighbours[edge.from][Direction::Downstream as usize].push(edge.to);
        }
        let by_key = nodes.iter().enumerate().map(|(index, node)| (node.key.clone(), index)).collect();
        Self { nodes, edges, by_key, neighbours }
    }

    pub fn find(&self, key: &str) -> Option<usize> {
        self.by_key.get(key).copied()
    }

    pub fn node(&self, key: &str) -> Option<&Node> {
        Some(&self.nodes[self.find(key)?])
    }

    pub fn next_to(&self, node: usize, direction: Direction) -> &[usize] {
        &self.neighbours[node][direction as usize]
    }

    /// The node, and all that lies that way from it.
    pub fn reach(&self, node: usize, direction: Direction) -> BTreeSet<usize> {
        self.reach_through(node, direction, |_| true)
    }

    pub(crate) fn reach_through(
        &self,
        node: usize,
        direction: Direction,
        passes: impl Fn(&Node) -> bool,
    ) -> BTreeSet<usize> {
        let (mut reached, mut open) = (BTreeSet::new(), vec![node]);
        while let Some(node) = open.pop() {
            if reached.insert(node) && passes(&self.nodes[node]) {
                open.extend(self.next_to(node, direction));
            }
        }
        reached
    }

    pub fn feeds(&self) -> BTreeSet<&str> {
        self.nodes.iter().filter_map(|node| node.feed.as_deref()).collect()
    }

    /// Leaves every node to the layout.
    pub fn forget_positions(&mut self) {
        for node in &mut self.nodes {
            if let NodeKind::Object(written) | NodeKind::Action(written) = &mut node.kind {
                written.position = None;
            }
        }
    }

    /// The set that a replicated table belongs to.
    pub fn set_of(&self, node: usize) -> Option<usize> {
        self.nodes[node].written()?.set.as_ref()?;
        self.next_to(node, Direction::Upstream).iter().copied().find(|&own| !self.nodes[own].is_action())
    }

    pub fn shown(&self, showing: &Showing) -> Self {
        let focus = showing.focus.as_ref().and_then(|(key, direction)| Some(self.reach(self.find(key)?, *direction)));
        let is_in_feed = |&index: &usize| self.nodes[index].is_action() && self.nodes[index].feed == showing.feed;
        let is_shown = |index: usize| {
            focus.as_ref().is_none_or(|focus| focus.contains(&index))
                && (showing.feed.is_none() || self.neighbours[index].iter().flatten().chain([&index]).any(is_in_feed))
        };
        let (mut nodes, mut groups) = (Vec::<Node>::new(), HashMap::new());
        let stand_in =
            |index: usize| self.set_of(index).filter(|&set| !showing.expanded.contains(&self.nodes[set].key));
        let mut place = |(index, node): (usize, &Node)| {
            if !is_shown(index) || stand_in(index).is_some_and(is_shown) {
                return None;
            }
            let Some(feed) = node.feed.as_ref().filter(|feed| showing.collapsed.contains(*feed)) else {
                nodes.push(node.clone());
                return Some(nodes.len() - 1);
            };
            let at = *groups.entry(feed.clone()).or_insert(nodes.len());
            if at == nodes.len() {
                nodes.push(Node { key: format!("feeds.{feed}"), kind: NodeKind::Feed(Vec::new()), ..node.clone() });
            }
            nodes[at].lane = nodes[at].lane.max(node.lane);
            if let NodeKind::Feed(actions) = &mut nodes[at].kind {
                actions.extend(node.is_action().then(|| node.name().to_owned()));
            }
            Some(at)
        };
        let places: Vec<Option<usize>> = self.nodes.iter().enumerate().map(&mut place).collect();
        let places = Vec::from_iter(
            (0..places.len())
                .map(|index| places[index].or_else(|| places[stand_in(index).filter(|_| is_shown(index))?])),
        );
        let edges =
            self.edges.iter().filter_map(|edge| Some(Edge { from: places[edge.from]?, to: places[edge.to]?, ..*edge }));
        Self::new(nodes, edges.collect())
    }
}

#[cfg(test)]
pub(crate) mod tests {
    use super::*;

    #[test]
    fn a_set_stands_for_its_tables_until_it_is_expanded() {
        let member = |id| FlowNode { set: Some("Clinic".to_owned()), ..object(id, Zone::Adjusted) };
        let [clinic, report] = ["clinic", "report"].map(|id| object(id, Zone::Adjusted));
        let graph = Graph::of(&[member("wards"), clinic, member("beds"), action("count", "beds", "report"), report]);
        let edges = |showing: Showing| {
            let shown = graph.shown(&showing);
            let named =
                shown.edges.iter().map(|edge| [edge.from, edge.to].map(|end| shown.nodes[end].name()).join(">"));
            (shown.nodes.len(), named.collect::<Vec<_>>().join(" "))
        };
        assert_eq!(edges(Showing::default()), (3, "clinic>count count>report".to_owned()));
        let expanded = BTreeSet::from(["dataObjects.clinic".to_owned()]);
        assert_eq!(
            edges(Showing { expanded, ..Showing::default() }),
            (5, "beds>count count>report clinic>wards clinic>beds".to_owned())
        );
    }

    #[test]
    fn a_view_hangs_on_its_table_and_is_not_folded_into_it() {
        let view = FlowNode {
            type_name: "ViewDataObject".to_owned(),
            inputs: vec!["Fixes".to_owned()],
            ..object("ours", Zone::Access)
        };
        let graph = Graph::of(&[
            object("fixes", Zone::Adjusted),
            view,
            object("other", Zone::Adjusted),
            action("copy", "other", ""),
        ]);
        assert_eq!(graph.shown(&Showing::default()).next_to(0, Direction::Downstream), [1]);
        assert_eq!(
            graph.connect(2, 1).unwrap_err(),
            "ours has one input, Fixes. Remove that edge, or use a join or a query."
        );
        assert_eq!(
            graph.connect(3, 1).unwrap_err(),
            "A view shows a table's rows. Have the action write to that table."
        );
        let removal = limna_model::wire::Edit::Remove { entry: Entry::object("ours"), path: vec!["inputId".into()] };
        assert_eq!(graph.disconnect(0, 1), Some(removal));
    }

    pub(crate) fn object(id: &str, zone: Zone) -> FlowNode {
        FlowNode { zone: Some(zone), states_zone: true, entry: Entry::object(id), ..action(id, "", "") }
    }

    pub(crate) fn action(id: &str, inputs: &str, outputs: &str) -> FlowNode {
        let ids = |text: &str| text.split_whitespace().map(str::to_owned).collect();
        FlowNode {
            entry: Entry::action(id),
            type_name: "CustomDataFrameAction".to_owned(),
            zone: None,
            states_zone: false,
            inputs: ids(inputs),
            recursive_inputs: Vec::new(),
            outputs: ids(outputs),
            connection: None,
            steps: Vec::new(),
            is_streaming: false,
            set: None,
            feed: id.split_once('-').map(|(feed, _)| feed.to_owned()),
            position: None,
        }
    }

    #[test]
    fn a_feed_is_shown_alone_or_as_one_node() {
        let objects = ["a", "b", "c", "d"].map(|id| object(id, Zone::Adjusted));
        let actions = [action("x-1", "a", "b"), action("x-2", "B", "c"), action("y-1", "c", "d")];
        let graph = Graph::of(&[&objects[..], &actions].concat());
        let edges = |showing: Showing| {
            let shown = graph.shown(&showing);
            shown
                .edges
                .iter()
                .map(|edge| format!("{}>{}", shown.nodes[edge.from].name(), shown.nodes[edge.to].name()))
                .collect::<Vec<_>>()
        };

        assert_eq!(edges(Showing { feed: Some("y".into()), ..Showing::default() }), ["c>y-1", "y-1>d"]);
        assert_eq!(edges(Showing { collapsed: ["x".into()].into(), ..Showing::default() }), ["x>y-1", "y-1>d"]);
        let focus = Some(("dataObjects.b".to_owned(), Direction::Upstream));
        assert_eq!(edges(Showing { focus, ..Showing::default() }), ["a>x-1", "x-1>b"]);
    }
}
