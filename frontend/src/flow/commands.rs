//! What can be done to the selection, whether by mouse, key or menu.

use leptos::prelude::*;
use limna_flow::{Added, Direction, Node, NodeKind, Point, Showing, Tool, ToolKind};
use limna_model::Zone;
use limna_model::wire::{Edit, Entry, Position};
use wasm_bindgen::JsCast;

use super::scene::Scene;
use crate::widgets::{Command, Offer, Tone};

/// A feed's name as a selector takes it, which is a regular expression with commas between terms.
fn literally(feed: &str) -> String {
    feed.chars()
        .map(
            |c| {
                if c.is_alphanumeric() || "_-".contains(c) {
                    c.to_string()
                } else {
                    format!("\\x{{{:x}}}", u32::from(c))
                }
            },
        )
        .collect()
}

pub(super) fn focus(selector: &str) {
    let found = document().query_selector(selector).ok().flatten();
    found.and_then(|element| element.unchecked_into::<web_sys::HtmlElement>().focus().ok());
}

impl Scene {
    pub(super) fn refuse(self, reason: String) {
        self.session.tell(Tone::Warning, reason);
    }

    /// A part of the graph has a layout of its own, which is not kept.
    fn keeping_positions(self, mut edits: Vec<Edit>) -> Vec<Edit> {
        let is_whole = self.showing.get_untracked() == Showing::default();
        edits.retain(|edit| is_whole || !matches!(edit, Edit::Place { .. }));
        edits
    }

    fn add(self, Added { entries, edits }: Added, selects_all: bool) {
        self.session.edit_then(self.keeping_positions(edits), move |is_made| {
            // The view may have been left meanwhile.
            if is_made && !self.selection.is_disposed() {
                let keys: Vec<String> = entries.iter().map(Entry::to_string).collect();
                keys.iter().rev().for_each(|key| self.go_to(key.clone()));
                if selects_all {
                    self.select(keys);
                }
            }
        });
    }

    /// At a point of the picture.
    pub(super) fn drop_tool(self, tool: &'static Tool, at: Point) {
        let position = self.picture.get_untracked().layout.position_at(at, tool.kind == ToolKind::Action);
        let lane = self.allowed(position.lane);
        self.add(
            self.session.graph.get_untracked().add(tool, lane, Some(position).filter(|own| own.lane == lane)),
            false,
        );
    }

    fn allowed(self, lane: Zone) -> Zone {
        if untrack(|| self.session.is_analysts()) { Zone::Research } else { lane }
    }

    /// After the selected node if it can follow that, and else by itself.
    pub(super) fn use_tool(self, tool: &'static Tool) {
        let (graph, selected) = (self.session.graph.get_untracked(), self.entry.get_untracked());
        let can_be_followed = |key: &String| tool.kind != ToolKind::Source && self.can_follow(tool, key);
        match selected.map(|entry| entry.to_string()).filter(can_be_followed) {
            Some(key) => self.add_next(&key, tool, None),
            None => self.add(graph.add(tool, self.allowed(tool.usual_lane()), None), false),
        }
    }

    pub(super) fn can_follow(self, tool: &Tool, key: &str) -> bool {
        self.session.graph.get_untracked().node(key).and_then(Node::written).is_some_and(|node| tool.can_follow(node))
    }

    pub(super) fn add_next(self, from: &str, tool: &'static Tool, at: Option<Point>) {
        let (graph, picture) = (self.session.graph.get_untracked(), self.picture.get_untracked());
        let Some((index, shown)) = graph.find(from).zip(picture.graph.find(from)) else { return };
        let mut positions = match at {
            Some(at) if tool.kind != ToolKind::Action => vec![picture.layout.position_at(at, false)],
            Some(at) => picture.layout.positions_after(shown, at).to_vec(),
            None => Vec::new(),
        };
        let beside = picture.layout.lane_at(picture.layout.boxes[shown].x).max(graph.nodes[index].lane);
        let wanted =
            positions.last().map_or(beside.max(Zone::Adjusted).max(tool.usual_lane()), |position| position.lane);
        let lane = self.allowed(wanted);
        positions.retain(|_| lane == wanted);
        graph
            .add_next(index, tool, lane, &positions)
            .map_or_else(|reason| self.refuse(reason), |added| self.add(added, false));
    }

    /// For a data object the actions, and for an action what it can write to.
    pub(super) fn offer_next(self, from: String, at: Option<Point>) {
        let picture = self.picture.get_untracked();
        let Some(index) = picture.graph.find(&from).filter(|&index| picture.graph.nodes[index].entry().is_some())
        else {
            return;
        };
        let (node, port) =
            (&picture.graph.nodes[index], picture.layout.port(&picture.graph, index, Direction::Downstream));
        let fits = |tool: &&Tool| {
            untrack(|| self.session.offers(tool)) && node.written().is_some_and(|written| tool.can_follow(written))
        };
        let command = |tool: &'static Tool| {
            let from = from.clone();
            Command::new(tool.icon, tool.label, move || self.add_next(&from, tool, at))
        };
        let (point, commands) = (self.to_window(at.unwrap_or(port)), Tool::all().filter(fits).map(command).collect());
        self.offer.set(Some(Offer { title: format!("After {}", node.name()), at: (point.x, point.y), commands }));
    }

    pub(super) fn connection(self, from: &str, to: &str) -> Result<Vec<Edit>, String> {
        let graph = self.session.graph.get_untracked();
        let (from, to) =
            graph.find(from).zip(graph.find(to)).ok_or("Expand the feed, to connect to something in it.")?;
        graph.connect(from, to)
    }

    /// The selected nodes by their index in the whole graph, each where it would be if it were moved so far.
    fn shifted(self, by: Point) -> Vec<(usize, Position)> {
        let (graph, picture) = (self.session.graph.get_untracked(), self.picture.get_untracked());
        let shifted = |key: &String| {
            let (index, shown) = (graph.find(key)?, picture.graph.find(key)?);
            let middle = picture.layout.body(&picture.graph, shown).center();
            Some((
                index,
                picture
                    .layout
                    .position_at(Point { x: middle.x + by.x, y: middle.y + by.y }, graph.nodes[index].is_action()),
            ))
        };
        self.selection.get_untracked().iter().filter_map(shifted).collect()
    }

    pub(super) fn movement(self, by: Point) -> Result<Vec<Edit>, String> {
        let edits = self.keeping_positions(self.session.graph.get_untracked().place(&self.shifted(by))?);
        if edits.is_empty() {
            Err("A part of the graph lays itself out. Show all of it to place nodes by hand.".to_owned())
        } else {
            Ok(edits)
        }
    }

    pub(super) fn duplicate(self) {
        let picture = self.picture.get_untracked();
        let own: Vec<_> = self
            .selection
            .get_untracked()
            .iter()
            .filter_map(|key| Some(picture.layout.boxes[picture.graph.find(key)?]))
            .collect();
        let is_free = |down: &f64| {
            own.iter().all(|own| {
                !picture
                    .layout
                    .boxes
                    .iter()
                    .any(|other| other.grown(12.0).meets(limna_flow::Rect { y: own.y + down, ..*own }))
            })
        };
        let down = (1..).map(|rows| f64::from(rows) * 48.0).find(is_free).unwrap_or_default();
        if !own.is_empty() {
            self.add(self.session.graph.get_untracked().duplicate(&self.shifted(Point { x: 0.0, y: down })), true);
        }
    }

    pub(super) fn delete(self) {
        let graph = self.session.graph.get_untracked();
        match self.selected_edge.get_untracked() {
            Some((from, to)) => {
                let edit = graph.find(&from).zip(graph.find(&to)).and_then(|(from, to)| graph.disconnect(from, to));
                self.selected_edge.set(None);
                self.session.edit(edit.into_iter().collect());
            }
            None => self
                .doomed
                .set(self.selection.get_untracked().iter().filter_map(|key| Some(Entry::of_path(key)?.0)).collect()),
        }
    }

    pub(super) fn rename(self, entry: Entry, id: String) {
        let renamed = Entry { id: id.clone(), ..entry.clone() };
        self.note_rename(&entry, &renamed);
        self.session.edit_then(vec![Edit::Rename { entry: entry.clone(), id }], move |is_made| {
            if is_made && self.selection.try_get_untracked() == Some(vec![entry.to_string()]) {
                self.select(vec![renamed.to_string()]);
            }
        });
    }

    pub(super) fn tidy(self) {
        let graph = self.session.graph.get_untracked();
        let placed = graph.nodes.iter().filter_map(|node| node.written()).filter(|node| node.position.is_some());
        let entries: Vec<_> = placed.map(|node| (node.entry.clone(), None)).collect();
        if entries.is_empty() {
            return self.arrange_anew();
        }
        self.session.edit_then(vec![Edit::Place { entries }], move |_| {
            if !self.selection.is_disposed() {
                self.arrange_anew();
            }
        });
    }

    pub(super) fn focus_on(self, direction: Direction) {
        let focus = self.entry.get_untracked().map(|entry| (entry.to_string(), direction));
        self.showing.update(|showing| showing.focus = focus.filter(|focus| showing.focus.as_ref() != Some(focus)));
    }

    pub(super) fn set_collapsed(self, feed: &str, is_collapsed: bool) {
        self.showing.update(|showing| {
            showing.collapsed.remove(feed);
            showing.collapsed.extend(is_collapsed.then(|| feed.to_owned()));
        });
        self.select(is_collapsed.then(|| format!("feeds.{feed}")).into_iter().collect());
    }

    /// Whether the node is a set that has tables.
    pub(super) fn can_expand(self, key: &str) -> bool {
        let graph = self.session.graph.get_untracked();
        graph.find(key).is_some_and(|set| {
            graph.next_to(set, Direction::Downstream).iter().any(|&own| graph.set_of(own) == Some(set))
        })
    }

    pub(super) fn toggle_expanded(self, key: &str) {
        self.showing.update(|showing| {
            if !showing.expanded.remove(key) {
                showing.expanded.insert(key.to_owned());
            }
        });
    }

    /// A run is of the saved files, so any changes are shown and saved first.
    pub(super) fn run(self, selector: Option<String>) {
        if untrack(|| self.session.is_changed()) {
            self.saving.set(Some(Some(selector)))
        } else {
            self.session.run(selector)
        }
    }

    pub(super) fn ways_to_run(self) -> Vec<Command> {
        let (picture, graph, keys) =
            (self.picture.get_untracked(), self.session.graph.get_untracked(), self.selection.get_untracked());
        let actions = |direction: Direction| {
            let around = |key: &String| match (graph.find(key), picture.graph.node(key).map(|node| &node.kind)) {
                (_, Some(NodeKind::Feed(actions))) => actions.clone(),
                (Some(index), _) if graph.nodes[index].is_action() => vec![graph.nodes[index].name().to_owned()],
                (Some(index), _) => graph
                    .next_to(index, direction)
                    .iter()
                    .filter(|&&other| graph.nodes[other].is_action())
                    .map(|&action| graph.nodes[action].name().to_owned())
                    .collect(),
                _ => Vec::new(),
            };
            Some(keys.iter().flat_map(around).collect::<Vec<_>>().join("|")).filter(|ids| !ids.is_empty())
        };
        let of_node = keys.last().and_then(|key| picture.graph.node(key)?.feed.clone());
        let feed = of_node.or(self.showing.get_untracked().feed);
        let (writers, readers) = (actions(Direction::Upstream), actions(Direction::Downstream));
        let ways = [
            writers.as_ref().map(|ids| ("play", "Run the selection".to_owned(), Some(format!("ids:{ids}")))),
            writers.map(|ids| {
                ("arrow-left-to-line", "Run with all upstream".to_owned(), Some(format!("endWithActionIds:{ids}")))
            }),
            readers.map(|ids| {
                ("arrow-right-to-line", "Run all downstream".to_owned(), Some(format!("startFromActionIds:{ids}")))
            }),
            feed.map(|feed| ("layers", format!("Run the feed {feed}"), Some(format!("feeds:{}", literally(&feed))))),
            Some(("workflow", "Run everything".to_owned(), None)),
        ];
        ways.into_iter()
            .flatten()
            .map(|(icon, label, selector)| Command::new(icon, label, move || self.run(selector.clone())))
            .collect()
    }

    /// Besides running.
    pub(super) fn commands(self) -> Vec<Command> {
        let (picture, may_edit) = (self.picture.get_untracked(), untrack(|| self.session.may_edit()));
        let node = self.entry.get_untracked().and_then(|entry| picture.graph.node(&entry.to_string()));
        let next = node.map(|node| node.key.clone()).filter(|_| may_edit);
        let may_edit =
            may_edit && self.entry.get_untracked().is_none_or(|entry| untrack(|| self.session.may_change(&entry)));
        let commands = [
            next.map(|key| Command::new("plus", "Add the next step", move || self.offer_next(key.clone(), None))),
            node.map(|_| {
                Command::new("arrow-left-to-line", "Show only upstream", move || self.focus_on(Direction::Upstream))
            }),
            node.map(|_| {
                Command::new("arrow-right-to-line", "Show only downstream", move || {
                    self.focus_on(Direction::Downstream)
                })
            }),
            node.map(|node| node.key.clone()).filter(|key| self.can_expand(key)).map(|key| {
                let is_expanded = self.showing.with_untracked(|showing| showing.expanded.contains(&key));
                let (icon, label) = if is_expanded {
                    ("fold-vertical", "Hide its tables")
                } else {
                    ("unfold-vertical", "Show its tables")
                };
                Command::new(icon, label, move || self.toggle_expanded(&key))
            }),
            node.and_then(|node| node.feed.clone()).map(|feed| {
                Command::new("fold-vertical", "Collapse its feed", move || self.set_collapsed(&feed, true))
            }),
            (may_edit
                && self.selection.with_untracked(|keys| keys.iter().any(|key| picture.graph.find(key).is_some())))
            .then(|| Command::new("copy", "Duplicate", move || self.duplicate())),
            may_edit.then(|| Command::new("trash-2", "Delete", move || self.delete())),
        ];
        commands.into_iter().flatten().collect()
    }
}
