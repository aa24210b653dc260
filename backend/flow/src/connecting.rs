//! Making and breaking edges, and moving nodes between lanes: why not, or else the edits.

use limna_model::Zone;
use limna_model::names::same_id;
use limna_model::wire::{Edit, FlowNode, Key, Position};

use crate::tools::takes_many;
use crate::{Direction, EdgeKind, Graph, Node, NodeKind, Tool};

impl Graph {
    /// The objects whose zones bear on a node from one side: up to the first that state theirs.
    fn zones_beyond(&self, node: usize, direction: Direction) -> impl Iterator<Item = &Node> {
        let states_zone = |node: &Node| node.written().is_some_and(|written| written.states_zone);
        let reached = self.reach_through(node, direction, move |node| !states_zone(node));
        // One that states no zone moves down the lanes by itself, but not up.
        let counts = move |node: &&Node| !node.is_action() && (direction == Direction::Upstream || states_zone(node));
        reached.into_iter().map(|index| &self.nodes[index]).filter(counts)
    }

    fn against_zones<'a>(
        sources: impl Iterator<Item = (&'a str, Zone)>,
        sinks: &[(&'a str, Zone)],
    ) -> Result<(), String> {
        for (source, from) in sources {
            if let Some((sink, to, rule)) =
                sinks.iter().find_map(|(sink, to)| Some((sink, to, from.rule_against(*to)?)))
            {
                return Err(format!("{rule}: {source} is in {from}, and {sink} in {to}."));
            }
        }
        Ok(())
    }

    /// Between two data objects, it puts a copy.
    pub fn connect(&self, from: usize, to: usize) -> Result<Vec<Edit>, String> {
        let (source, sink) = (&self.nodes[from], &self.nodes[to]);
        if source.is_action() && sink.is_action() {
            return Err("An action writes to a data object. Put a table between the two.".to_owned());
        }
        if self.next_to(from, Direction::Downstream).contains(&to) {
            return Err("They are connected already.".to_owned());
        }
        if self.reach(to, Direction::Downstream).contains(&from) {
            return Err(format!("That would make a cycle: {} is made from {}.", source.name(), sink.name()));
        }
        let zones = |node, direction| self.zones_beyond(node, direction).map(|node| (node.name(), node.lane));
        Self::against_zones(zones(from, Direction::Upstream), &zones(to, Direction::Downstream).collect::<Vec<_>>())?;
        match (&source.kind, &sink.kind) {
            (NodeKind::Action(_), _) if sink.as_view().is_some() => {
                Err("A view shows a table's rows. Have the action write to that table.".to_owned())
            }
            _ if let Some(view) = sink.as_view() => Ok(vec![attach(view, "input", &view.inputs, source.name())?]),
            (_, NodeKind::Action(action)) => Ok(vec![attach(action, "input", &action.inputs, source.name())?]),
            (NodeKind::Action(action), _) => Ok(vec![attach(action, "output", &action.outputs, sink.name())?]),
            _ => Ok(vec![self.add_action(Tool::copy(), Some(from), Some(sink.name())).1]),
        }
    }

    pub fn disconnect(&self, from: usize, to: usize) -> Option<Edit> {
        let edge = self.edges.iter().find(|edge| (edge.from, edge.to) == (from, to))?;
        let (action, key, ids, other) = match (&self.nodes[from].kind, &self.nodes[to].kind) {
            (NodeKind::Action(action), _) => (action, "outputId", &action.outputs, to),
            (_, NodeKind::Action(action)) if edge.kind == EdgeKind::Recursive => {
                (action, "recursiveInputId", &action.recursive_inputs, from)
            }
            (_, NodeKind::Action(action)) => (action, "inputId", &action.inputs, from),
            _ => self.nodes[to].as_view().map(|view| (view, "inputId", &view.inputs, from))?,
        };
        let index = ids.iter().position(|id| same_id(id, self.nodes[other].name()))?;
        let path = if takes_many(&action.type_name, key.trim_end_matches("Id")) {
            vec![Key::Name(format!("{key}s")), index.into()]
        } else {
            vec![key.into()]
        };
        Some(Edit::Remove { entry: action.entry.clone(), path })
    }

    /// A data object that is put in another lane goes to that zone.
    pub fn place(&self, moves: &[(usize, Position)]) -> Result<Vec<Edit>, String> {
        let lane = |node: &Node| {
            moves.iter().find(|(own, _)| self.nodes[*own].key == node.key).map_or(node.lane, |(_, to)| to.lane)
        };
        let mut edits = Vec::new();
        for &(index, position) in moves {
            let NodeKind::Object(object) = &self.nodes[index].kind else { continue };
            if position.lane == self.nodes[index].lane {
                continue;
            }
            let beyond = |direction| {
                let objects =
                    self.next_to(index, direction).iter().flat_map(move |&action| self.zones_beyond(action, direction));
                objects.map(|node| (node.name(), lane(node))).collect::<Vec<_>>()
            };
            let own = [(object.entry.id.as_str(), position.lane)];
            Self::against_zones(beyond(Direction::Upstream).into_iter(), &own)?;
            Self::against_zones(own.into_iter(), &beyond(Direction::Downstream))?;
            let (entry, value) = (object.entry.clone(), position.lane.name().into());
            edits.push(Edit::Set { entry, path: vec!["zone".into()], value, overrides: false });
        }
        let entries =
            moves.iter().filter_map(|&(index, position)| Some((self.nodes[index].entry()?.clone(), Some(position))));
        edits.push(Edit::Place { entries: entries.collect() });
        Ok(edits)
    }
}

pub(crate) fn attach(action: &FlowNode, side: &str, present: &[String], id: &str) -> Result<Edit, String> {
    let (entry, value) = (action.entry.clone(), id.into());
    match present.first() {
        _ if takes_many(&action.type_name, side) => {
            Ok(Edit::Push { entry, path: vec![Key::Name(format!("{side}Ids"))], value })
        }
        Some(other) => {
            Err(format!("{} has one {side}, {other}. Remove that edge, or use a join or a query.", entry.id))
        }
        None => Ok(Edit::Set { entry, path: vec![Key::Name(format!("{side}Id"))], value, overrides: false }),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::graph::tests::{action, object};

    #[test]
    fn cycles_and_flows_against_the_zones_are_refused_with_the_reason() {
        let graph = Graph::of(&[
            object("fixes", Zone::Adjusted),
            object("study", Zone::Research),
            object("report", Zone::Application),
            object("clean", Zone::Adjusted),
            FlowNode { states_zone: false, ..object("loose", Zone::Adjusted) },
            action("sum", "loose", "report"),
            action("tidy", "fixes", "clean"),
        ]);
        let index = |name: &str| graph.nodes.iter().position(|node| node.name() == name).unwrap();
        let refusal = |from, to| graph.connect(index(from), index(to)).err();

        assert_eq!(refusal("clean", "tidy").unwrap(), "That would make a cycle: clean is made from tidy.");
        assert_eq!(
            refusal("report", "tidy").unwrap(),
            "Data flows down the zones: report is in application, and clean in adjusted."
        );
        assert_eq!(
            refusal("study", "loose").unwrap(),
            "Only research may depend on research: study is in research, and report in application."
        );
        assert_eq!((refusal("report", "study"), refusal("clean", "sum")), (None, None));
        let to_raw = Position { lane: Zone::Raw, x: 0, y: 0 };
        assert!(graph.place(&[(index("clean"), to_raw)]).is_err());
        assert!(graph.place(&[(index("clean"), to_raw), (index("fixes"), to_raw)]).is_ok());
    }
}
