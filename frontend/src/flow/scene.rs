//! What the view shows of the graph, from where, and what is selected in it.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use leptos::html;
use leptos::prelude::*;
use limna_flow::{Direction, Graph, Layout, Memory, Point, Showing};
use limna_model::wire::{ColumnLink, Entry};

use super::camera::{Camera, READABLE_ZOOM};
use super::canvas::Drag;
use super::session::Session;
use crate::route::{Route, View};
use crate::widgets::Offer;
use crate::workbench::Workbench;

/// What stays while other views are open.
#[derive(Clone, Copy, Default)]
pub(super) struct Viewpoint {
    /// Of the whole graph, and of the part that was last shown.
    memories: StoredValue<(Memory, Showing, Memory)>,
}

#[derive(Default, PartialEq)]
pub(super) struct Picture {
    pub(super) graph: Graph,
    pub(super) layout: Layout,
}

/// A column's lineage.
#[derive(Default, PartialEq)]
pub(super) struct Trace {
    pub(super) upstream: Vec<ColumnLink>,
    pub(super) downstream: Vec<ColumnLink>,
    /// By key, each node on it with its columns.
    pub(super) nodes: HashMap<String, BTreeSet<String>>,
}

impl Trace {
    pub(super) fn has_edge(&self, from: &str, to: &str) -> bool {
        let is_along = |link: &ColumnLink| match (from.strip_prefix("dataObjects."), to.strip_prefix("dataObjects.")) {
            (Some(input), _) => input == link.from_object && to.strip_prefix("actions.") == Some(&link.action),
            (_, output) => output == Some(&link.to_object) && from.strip_prefix("actions.") == Some(&link.action),
        };
        self.upstream.iter().chain(&self.downstream).any(is_along)
    }
}

#[derive(Clone, Copy)]
pub(super) struct Scene {
    pub(super) session: Session,
    viewpoint: Viewpoint,
    pub(super) showing: RwSignal<Showing>,
    pub(super) picture: Memo<Arc<Picture>>,
    arrangements: RwSignal<usize>,
    /// Keys. The last is the one that the keyboard is on.
    pub(super) selection: RwSignal<Vec<String>>,
    pub(super) selected_edge: RwSignal<Option<(String, String)>>,
    /// The entry, if just one is selected.
    pub(super) entry: Memo<Option<Entry>>,
    /// The transformer that is open in the inspector.
    pub(super) step: RwSignal<Option<usize>>,
    pub(super) column: RwSignal<Option<String>>,
    pub(super) trace: Memo<Option<Trace>>,
    pub(super) canvas: NodeRef<html::Div>,
    /// The graph has its focus from the mouse, and needs no ring to say so.
    pub(super) is_pointed_at: RwSignal<bool>,
    pub(super) size: RwSignal<Point>,
    pub(super) camera: RwSignal<Camera>,
    pub(super) drag: RwSignal<Option<Drag>>,
    pub(super) offer: RwSignal<Option<Offer>>,
    /// Entries that are about to be deleted.
    pub(super) doomed: RwSignal<Vec<Entry>>,
    /// While the changes are shown: the run to start once they are saved.
    pub(super) saving: RwSignal<Option<Option<Option<String>>>>,
    /// The file and line in the text view, if that is open.
    pub(super) text: RwSignal<Option<(String, u64)>>,
}

impl Scene {
    pub(super) fn provide(session: Session) -> Self {
        let (viewpoint, showing, arrangements) =
            (expect_context::<Viewpoint>(), RwSignal::<Showing>::default(), RwSignal::new(0));
        let picture = Memo::new(move |_| {
            arrangements.track();
            let (showing, mut memories) = (showing.get(), viewpoint.memories.write_value());
            let (whole, known, part) = &mut *memories;
            if *known != showing {
                (*known, *part) = (showing.clone(), Memory::default());
            }
            let (mut graph, is_whole) = (session.graph.get().shown(&showing), showing == Showing::default());
            if !is_whole {
                graph.forget_positions();
            }
            Arc::new(Picture { layout: Layout::of(&graph, if is_whole { whole } else { part }), graph })
        });
        let (selection, column) = (RwSignal::<Vec<String>>::default(), RwSignal::new(None::<String>));
        let entry = Memo::new(move |_| {
            let [key] = &selection.get()[..] else { return None };
            let (entry, _) = Entry::of_path(key)?;
            let is_listed =
                || session.edited.get().is_some_and(|edited| edited.flow.nodes.iter().any(|node| node.entry == entry));
            (session.graph.get().find(key).is_some() || is_listed()).then_some(entry)
        });
        let trace =
            Memo::new(move |_| Some(trace(&session.checked.get().column_lineage, (entry.get()?.id, column.get()?))));
        let scene = Self {
            session,
            viewpoint,
            showing,
            picture,
            arrangements,
            selection,
            selected_edge: RwSignal::new(None),
            entry,
            step: RwSignal::new(None),
            column,
            trace,
            canvas: NodeRef::new(),
            is_pointed_at: RwSignal::new(false),
            size: RwSignal::default(),
            camera: RwSignal::new(Camera { x: 0.0, y: 0.0, zoom: 1.0, across: 1.0 }),
            drag: RwSignal::new(None),
            offer: RwSignal::new(None),
            doomed: RwSignal::default(),
            saving: RwSignal::new(None),
            text: RwSignal::new(None),
        };
        provide_context(scene);
        scene.follow_address();
        scene
    }

    pub(super) fn get() -> Self {
        expect_context()
    }

    fn follow_address(self) {
        let workbench = Workbench::get();
        let read = move |route: &Route| {
            let focus = [("upstream", Direction::Upstream), ("downstream", Direction::Downstream)];
            let [collapsed, expanded] = ["collapsed", "expanded"]
                .map(|name| route.parameter(name).and_then(|all| serde_json::from_str(&all).ok()).unwrap_or_default());
            let focus = focus.into_iter().find_map(|(name, direction)| Some((route.parameter(name)?, direction)));
            self.showing.set(Showing { feed: route.parameter("feed"), focus, collapsed, expanded });
            self.selection.set(route.object().into_iter().collect());
            self.column.set(route.parameter("column"));
        };
        workbench.route.with_untracked(read);
        let is_own = move || workbench.route.get();
        Effect::watch(
            is_own,
            move |route, _, _| (route.view == View::Flow).then(|| (read(route), self.reveal_selection())),
            false,
        );
        Effect::new(move || {
            let (showing, route) = (self.showing.get(), Route::to(View::Flow));
            let route = self.entry.get().iter().fold(route, |route, entry| route.at(&entry.to_string()));
            let focus =
                |wanted| showing.focus.clone().filter(|(_, direction)| *direction == wanted).map(|(key, _)| key);
            let [collapsed, expanded] = [&showing.collapsed, &showing.expanded]
                .map(|all| serde_json::to_string(all).ok().filter(|_| !all.is_empty()));
            let route =
                route.with("upstream", focus(Direction::Upstream)).with("downstream", focus(Direction::Downstream));
            if self.session.edited.with(Option::is_some) {
                workbench.note_in_address(
                    route
                        .with("feed", showing.feed)
                        .with("collapsed", collapsed)
                        .with("expanded", expanded)
                        .with("column", self.column.get()),
                );
            }
        });
    }

    pub(super) fn select(self, keys: Vec<String>) {
        self.selected_edge.set(None);
        if self.selection.get_untracked() != keys {
            self.column.set(None);
            self.step.set(None);
            self.selection.set(keys);
        }
    }

    /// Shows the whole graph if the entry is not in this part of it.
    pub(super) fn go_to(self, key: String) {
        let whole = self.session.graph.get_untracked();
        if let Some(index) = whole.find(&key).filter(|_| self.picture.get_untracked().graph.find(&key).is_none()) {
            let expanded = whole.set_of(index).map(|set| whole.nodes[set].key.clone()).into_iter().collect();
            self.showing.set(Showing { expanded, ..Showing::default() });
        }
        self.select(vec![key]);
        self.reveal_selection();
    }

    pub(super) fn note_rename(self, old: &Entry, new: &Entry) {
        self.viewpoint.memories.update_value(|(whole, _, part)| {
            [whole, part].into_iter().for_each(|memory| memory.rename(&old.to_string(), &new.to_string()));
        });
    }

    pub(super) fn arrange_anew(self) {
        self.viewpoint.memories.set_value(Default::default());
        self.arrangements.update(|count| *count += 1);
        self.fit(READABLE_ZOOM);
    }
}

type Column = (String, String);

fn trace(links: &[ColumnLink], start: Column) -> Trace {
    let ends = |link: &ColumnLink| {
        [(link.from_object.clone(), link.from_column.clone()), (link.to_object.clone(), link.to_column.clone())]
    };
    let follow = |near: usize| {
        let mut by_end = HashMap::<Column, Vec<&ColumnLink>>::new();
        links.iter().for_each(|link| by_end.entry(ends(link)[near].clone()).or_default().push(link));
        let (mut found, mut open) = (Vec::new(), std::collections::VecDeque::from([start.clone()]));
        while let Some(column) = open.pop_front() {
            for link in by_end.remove(&column).unwrap_or_default() {
                open.push_back(ends(link)[1 - near].clone());
                found.push(link.clone());
            }
        }
        found
    };
    let (upstream, downstream, mut nodes) = (follow(1), follow(0), HashMap::<String, BTreeSet<String>>::new());
    for (object, column) in upstream.iter().chain(&downstream).flat_map(ends).chain([start.clone()]) {
        nodes.entry(Entry::object(object).to_string()).or_default().insert(column);
    }
    nodes.extend(
        upstream.iter().chain(&downstream).map(|link| (Entry::action(&link.action).to_string(), BTreeSet::new())),
    );
    Trace { upstream, downstream, nodes }
}
