//! The queries that are open, and those that were run. Both are kept in this browser, for each lake.

use std::sync::Arc;

use leptos::prelude::*;
use limna_model::wire::{Problem, SqlRequest};
use serde::{Deserialize, Serialize};

use crate::rows::Rows;
use crate::tasks::{Task, clock_secs, now_micros};
use crate::workbench::{Workbench, store, stored};
use crate::{api, live};

const SHOWN_ROWS: usize = 100_000;
const MOST_TABS: usize = 20;
const REMEMBERED_RUNS: usize = 100;
const LONGEST_REMEMBERED_BYTES: usize = 16 << 10;

#[derive(Clone)]
pub(super) enum Outcome {
    None,
    Running,
    Rows { rows: Arc<Rows>, secs: Option<f64> },
    Live,
    Failed(Problem),
}

#[derive(Clone, Copy)]
pub(super) struct Tab {
    pub(super) key: usize,
    /// That of the saved query which it was opened from, or saved as.
    pub(super) name: RwSignal<Option<String>>,
    pub(super) text: RwSignal<String>,
    pub(super) is_live: RwSignal<bool>,
    /// The text that the outcome is of.
    pub(super) ran: RwSignal<String>,
    pub(super) outcome: RwSignal<Outcome>,
    pub(super) live_rows: RwSignal<Arc<Rows>>,
    running: StoredValue<Option<Task>>,
}

impl PartialEq for Tab {
    fn eq(&self, other: &Self) -> bool {
        self.key == other.key
    }
}

#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct Run {
    pub(super) sql: String,
    /// Microseconds since 1970.
    pub(super) at: i64,
}

#[derive(Default, Serialize, Deserialize)]
struct Kept {
    tabs: Vec<(Option<String>, String)>,
    current: usize,
    history: Vec<Run>,
}

#[derive(Clone, Copy)]
pub(super) struct Tabs {
    workbench: Workbench,
    /// Never empty.
    pub(super) all: RwSignal<Vec<Tab>>,
    pub(super) current: RwSignal<Tab>,
    /// The latest first.
    pub(super) history: RwSignal<Vec<Run>>,
    owner: StoredValue<Option<Owner>>,
}

impl Tab {
    fn new(key: usize, name: Option<String>, text: String) -> Self {
        let ((is_live, ran, running), live_rows) =
            (Default::default(), RwSignal::new(Rows::from_text(&[], Vec::new())));
        Self {
            key,
            name: RwSignal::new(name),
            text: RwSignal::new(text),
            outcome: RwSignal::new(Outcome::None),
            is_live,
            ran,
            live_rows,
            running,
        }
    }

    /// A live query leaves its rows as they were at that moment.
    pub(super) fn stop(self) {
        self.running.set_value(None);
        let rows = Some(self.live_rows.get_untracked())
            .filter(|rows| matches!(self.outcome.get_untracked(), Outcome::Live) && !rows.columns.is_empty());
        self.outcome.set(rows.map_or(Outcome::None, |rows| Outcome::Rows { rows, secs: None }));
    }
}

impl Tabs {
    /// `first` is the text of the one tab that there is at first.
    pub(super) fn restore(workbench: Workbench, first: String) -> Self {
        let key = workbench.own_key("sql");
        let Kept { mut tabs, current, history } =
            stored(&key).and_then(|json| serde_json::from_str(&json).ok()).unwrap_or_default();
        tabs.extend(tabs.is_empty().then_some((None, first)));
        let all: Vec<Tab> = tabs.into_iter().enumerate().map(|(key, (name, text))| Tab::new(key, name, text)).collect();
        let current = RwSignal::new(all[current.min(all.len() - 1)]);
        let tabs = Self {
            workbench,
            all: RwSignal::new(all),
            current,
            history: RwSignal::new(history),
            owner: StoredValue::new(Owner::current()),
        };
        Effect::new(move || {
            let all = tabs.all.get();
            let current = all.iter().position(|tab| *tab == tabs.current.get()).unwrap_or(0);
            let kept = Kept {
                tabs: all.iter().map(|tab| (tab.name.get(), tab.text.get())).collect(),
                current,
                history: tabs.history.get(),
            };
            store(&key, &serde_json::to_string(&kept).unwrap_or_default());
        });
        tabs
    }

    pub(super) fn has_room(self) -> bool {
        self.all.with(Vec::len) < MOST_TABS
    }

    /// Goes to the tab that has this text, or else to a new one. With no room for that, it takes the current one's place.
    pub(super) fn open(self, name: Option<String>, text: String) -> Tab {
        let all = self.all.get_untracked();
        let known = all
            .iter()
            .copied()
            .find(|tab| !text.is_empty() && tab.text.with_untracked(|own| own.trim() == text.trim()));
        let key = all.iter().map(|tab| tab.key + 1).max().unwrap_or(0);
        let tab = known
            .unwrap_or_else(|| self.owner.get_value().unwrap_or_default().with(|| Tab::new(key, name.clone(), text)));
        if known.is_none() {
            if !untrack(|| self.has_room()) {
                self.close(self.current.get_untracked());
            }
            self.all.update(|all| all.push(tab));
        }
        tab.name.update(|own| *own = name.or(own.take()));
        self.current.set(tab);
        tab
    }

    /// Its text stays in the history.
    pub(super) fn close(self, tab: Tab) {
        let (all, is_current) = (self.all.get_untracked(), self.current.get_untracked() == tab);
        let place = all.iter().position(|own| *own == tab).unwrap_or(0);
        let Some(&next) = all.get(place + 1).or(all[..place].last()) else { return };
        self.remember(tab.text.get_untracked());
        tab.stop();
        tab.outcome.set(Outcome::None);
        if is_current {
            self.current.set(next);
        }
        self.all.update(|all| all.retain(|own| *own != tab));
    }

    fn remember(self, sql: String) {
        if !sql.trim().is_empty() && sql.len() <= LONGEST_REMEMBERED_BYTES {
            self.history.update(|runs| {
                runs.retain(|run| run.sql != sql);
                runs.insert(0, Run { sql, at: now_micros() });
                runs.truncate(REMEMBERED_RUNS);
            });
        }
    }

    /// A query that a link has brought is run `read_only`.
    pub(super) fn run(self, tab: Tab, read_only: bool) {
        let (sql, start) = (tab.text.get_untracked(), clock_secs());
        self.remember(sql.clone());
        tab.outcome.set(Outcome::Running);
        tab.ran.set(sql.clone());
        let show = move |rows| {
            tab.live_rows.set(rows);
            tab.outcome.maybe_update(|outcome| !matches!(std::mem::replace(outcome, Outcome::Live), Outcome::Live));
        };
        tab.running.set_value(Some(Task::spawn(async move {
            let answer = match tab.is_live.get_untracked() {
                true => Err(live::keep_up(sql, self.workbench.is_connected, show).await),
                false => api::execute(&SqlRequest { sql, read_only, ..SqlRequest::default() }, SHOWN_ROWS).await,
            };
            tab.outcome.set(
                answer.map_or_else(Outcome::Failed, |rows| Outcome::Rows { rows, secs: Some(clock_secs() - start) }),
            );
        })));
    }
}
