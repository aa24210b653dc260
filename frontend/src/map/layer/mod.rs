//! One layer of the map: its settings, what is known of its rows, and the work that keeps it drawn.

mod features;
mod playing;
mod still;
mod styling;
mod survey;

use std::collections::HashMap;
use std::sync::Arc;

use leptos::prelude::*;
use limna_model::TextPosition;
use limna_model::wire::{ObjectSummary, Problem};
use limna_motion::{Bounds, Fleet};
use limna_research::{Fixes, Kind, LayerSettings, Source};

pub use self::features::{Features, Mark};
pub use self::survey::{Histogram, Survey};
use super::board::Board;
use super::chunks::Played;
use super::colors::Legend;
use crate::api::{self, Answer};
use crate::rows::Rows;
use crate::tasks::{clock_secs, follow, sleep, spawn_owned};

/// Work that is done again as a table grows takes at most one part in so many of the time.
const REST_TIMES: f64 = 6.0;
/// Beyond so many, an object's colour comes from its id.
const MOST_TINTED: usize = 4_096;

/// What a layer that stands still has fetched.
#[derive(Clone)]
pub enum Shown {
    /// With their columns' roles, and how they are drawn.
    Rows(Arc<Rows>, Source, Kind),
    Tracks(Arc<Fleet>),
}

#[derive(Clone, Copy)]
pub struct Layer {
    pub key: usize,
    board: Board,
    pub settings: RwSignal<LayerSettings>,
    /// Without the columns and the kind that its rows do not allow.
    pub in_force: Memo<LayerSettings>,
    /// With its filters. None until its columns are known.
    pub source: Memo<Option<Source>>,
    pub fixes: Memo<Option<Fixes>>,
    pub table: Memo<Option<ObjectSummary>>,
    /// Raise it to run the query again.
    pub runs: RwSignal<u32>,
    pub failure: RwSignal<Option<Problem>>,
    pub is_loading: RwSignal<bool>,
    pub survey: Survey,
    pub bounds: RwSignal<Option<Bounds>>,
    pub played: RwSignal<Played>,
    pub shown: RwSignal<Option<Shown>>,
    pub legend: RwSignal<Legend>,
    /// How what is drawn differs from the rows, in words.
    pub remark: RwSignal<Option<String>>,
    /// The times of the shown rows, in order and each with its row.
    pub times: Memo<Vec<(i64, usize)>>,
    described: RwSignal<Option<Source>>,
    tints: StoredValue<HashMap<String, usize>>,
}

impl PartialEq for Layer {
    fn eq(&self, other: &Self) -> bool {
        self.key == other.key
    }
}

fn in_force(mut settings: LayerSettings, source: &Source) -> LayerSettings {
    let kinds = source.kinds(&settings);
    settings.kind = settings.kind.filter(|kind| kinds.contains(kind)).or(kinds.first().copied());
    let is_summary = settings.kind.is_some_and(Kind::is_summary);
    let is_usable = |name: &String, as_number: bool| {
        source.column(name).is_ok_and(|own| if as_number { own.is_numeric() } else { own.is_plain() })
    };
    settings.color = settings.color.filter(|name| is_usable(name, is_summary) && settings.kind != Some(Kind::Heat));
    settings.size = settings.size.filter(|name| is_usable(name, true) && settings.kind != Some(Kind::Cells));
    settings.label = settings.label.filter(|name| is_usable(name, false) && !is_summary);
    LayerSettings { name: String::new(), ..settings }
}

impl Layer {
    pub fn start(board: Board, key: usize, settings: LayerSettings) -> Self {
        let (settings, described) = (RwSignal::new(settings), RwSignal::new(None::<Source>));
        let (runs, failure, bounds, played, shown, legend, remark, tints) = Default::default();
        let in_force = Memo::new(move |_| described.with(|source| source.iter().fold(settings.get(), in_force)));
        let filtered = Memo::new(move |_| Some(described.get()?.filtered(&settings.get())));
        let source = Memo::new(move |_| filtered.get()?.ok());
        let layer = Self {
            key,
            board,
            settings,
            in_force,
            source,
            fixes: Memo::new(move |_| source.get().filter(|_| !settings.with(|own| own.live))?.fixes()),
            table: Memo::new(move |_| board.workbench.object(&settings.with(|own| own.table.clone())?)),
            is_loading: RwSignal::new(true),
            survey: Survey::default(),
            times: Memo::new(move |_| RwSignal::<Option<Shown>>::with(&shown, still::times)),
            runs,
            failure,
            bounds,
            played,
            shown,
            legend,
            remark,
            described,
            tints,
        };
        Effect::new(move || {
            _ = filtered
                .get()
                .and_then(Result::err)
                .map(|why| layer.fail(Problem { status: 400, ..api::problem(&why) }))
        });
        layer.keep_described();
        layer.keep_surveyed();
        layer.keep_playing();
        layer.keep_still();
        layer.keep_drawn();
        layer
    }

    pub fn kind(self) -> Option<Kind> {
        self.source.with(Option::is_some).then(|| self.in_force.with(|own| own.kind))?
    }

    pub fn is_visible(self) -> bool {
        !self.settings.with(|own| own.hidden)
    }

    pub fn title(self) -> String {
        self.settings.with(|own| own.title().to_owned())
    }

    /// Whether its objects can be listed and asked about.
    pub fn has_objects(self) -> bool {
        self.fixes.with(Option::is_some)
            && (matches!(self.kind(), Some(Kind::Moving | Kind::Tracks)) || self.has_roles())
    }

    /// Photos do not move, and one without a time is to be shown all the same.
    pub fn has_roles(self) -> bool {
        let has_photos = |table: &ObjectSummary| table.columns.iter().any(|own| own.name == limna_research::THUMBNAIL);
        self.table.with(|table| table.as_ref().is_some_and(|own| own.moving_point.is_some() && !has_photos(own)))
    }

    /// Its rows before any filter.
    pub fn sql(self) -> String {
        self.settings.with(|own| Source::unfiltered(own, self.has_roles()))
    }

    pub fn rows(self) -> Option<Arc<Rows>> {
        if let Some(Shown::Rows(rows, ..)) = self.shown.get() { Some(rows) } else { None }
    }

    /// Which colour an object has when each has its own.
    pub fn tint(self, id: &str) -> usize {
        let of_id = || id.bytes().fold(0_usize, |hash, byte| hash.wrapping_mul(31).wrapping_add(byte.into())) % 1_009;
        let tint = |tints: &mut HashMap<String, usize>| match (tints.get(id), tints.len()) {
            (Some(&tint), _) => tint,
            (None, known @ ..MOST_TINTED) => *tints.entry(id.to_owned()).or_insert(known),
            (None, _) => of_id(),
        };
        self.tints.try_update_value(tint).unwrap_or(0)
    }

    fn fail(self, problem: Problem) {
        self.failure.set(Some(problem));
        self.set_loading(false);
    }

    fn set_loading(self, is_loading: bool) {
        self.is_loading.maybe_update(|known| std::mem::replace(known, is_loading) != is_loading);
    }

    /// What is not needed for the picture waits for what is.
    pub async fn give_way(self) {
        while self.is_loading.get_untracked() && untrack(|| self.is_visible()) {
            sleep(100).await;
        }
    }

    /// Does the work, and does it again whenever the table has changed or the connection was lost.
    pub async fn keep_fresh(self, work: impl AsyncFn() -> Answer<()>) {
        let revision = || self.table.with_untracked(|table| table.as_ref().map(|own| (own.rows, own.updated_at)));
        loop {
            let (seen, start) = (revision(), clock_secs());
            let problem = work().await.err();
            let was_cut_off = problem.as_ref().is_some_and(|problem| problem.status == 0);
            problem.filter(|_| !was_cut_off).into_iter().for_each(|problem| self.fail(problem));
            sleep(((clock_secs() - start) * REST_TIMES * 1_000.0).max(500.0) as i32).await;
            while !(self.board.workbench.is_connected.get_untracked() && (was_cut_off || revision() != seen)) {
                sleep(200).await;
            }
        }
    }

    fn keep_described(self) {
        let asked = Memo::new(move |_| {
            let columns =
                self.table.with(|table| table.as_ref().map(|own| (own.columns.clone(), own.moving_point.clone())));
            (self.sql(), self.settings.with(|own| own.live), self.runs.get(), columns)
        });
        let choices = Memo::new(move |_| {
            (asked.get(), self.settings.with(|own| LayerSettings { name: String::new(), ..own.clone() }))
        });
        Effect::new(move || {
            follow(choices);
            if self.source.with_untracked(Option::is_some) {
                self.failure.set(None);
            }
        });
        Effect::new(move || {
            let (sql, is_live, ..) = asked.get();
            self.failure.set(None);
            self.described.set(None);
            self.set_loading(true);
            spawn_owned(async move {
                // A continuous query tells its columns with its first rows.
                while !is_live && self.described.with_untracked(Option::is_none) {
                    match api::sql(format!("SELECT * FROM (\n{sql}\n) LIMIT 0"), 0).await {
                        Ok(rows) => self.described.set(Some(Source::new(sql.clone(), rows.columns.clone()))),
                        Err(problem) if problem.status == 0 => sleep(1_000).await,
                        Err(problem) => {
                            let position = problem
                                .position
                                .map(|at| TextPosition { line: at.line.saturating_sub(1).max(1), ..at });
                            self.shown.set(None);
                            self.played.set(Played::default());
                            return self.fail(Problem { position, ..problem });
                        }
                    }
                }
            });
        });
    }
}
