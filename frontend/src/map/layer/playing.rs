//! Keeps a layer of moving points supplied: chunks are fetched ahead of the cursor, dropped behind it, and grown by live fixes.

use std::cell::RefCell;
use std::pin::pin;
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_array::cast::AsArray;
use arrow_array::types::TimestampMicrosecondType;
use futures::future::{Either, select};
use leptos::prelude::*;
use limna_model::wire::{Detail, FixesRequest};
use limna_motion::{Camera, MICROS_PER_SECOND};
use limna_research::paging::{Frame, Wanted};
use limna_research::{Fixes, Kind, Period, WORLD};

use super::styling::{Styled, style_fixes};
use super::{Layer, Shown, survey};
use crate::api::{self, Answer, Feed, FeedEvent};
use crate::map::chunks::{Chunk, Played, fleet_of};
use crate::rows::Rows;
use crate::tasks::{clock_secs, sleep, spawn_owned};

const LOOK_EVERY_MILLIS: i32 = 25;
/// A subscription that brings more between two looks is an import's, which chunks fetch with less work.
const MOST_LIVE_ROWS: usize = 300_000;
const MOST_DENSITY_CELLS: usize = 100_000;
pub(super) const TOO_MANY: &str = "Too many fixes here to draw each, so this is their density. Zoom in to see them.";
pub(super) const SIMPLIFIED: &str = "Simplified to half a pixel. Zoom in for every fix.";

struct Supply {
    layer: Layer,
    fixes: Fixes,
    styled: Styled,
    max_gap: i64,
    /// What is on the map stays there until its successor is whole.
    successor: RefCell<Option<Vec<Chunk>>>,
    /// The live rows since the latest request was sent, which its answer may lack.
    recent: RefCell<Vec<RecordBatch>>,
}

impl Layer {
    /// None for a layer that is not to be drawn as this kind, or that has yet to be surveyed.
    pub(super) fn styled_as(self, kind: Kind) -> Memo<Option<Styled>> {
        let styled = RwSignal::new(None::<Styled>);
        let is_wanted = Memo::new(move |_| self.kind() == Some(kind) && self.is_visible());
        Effect::new(move || {
            styled.set(None);
            let Some((source, fixes)) = self.source.get().zip(self.fixes.get()).filter(|_| is_wanted.get()) else {
                return;
            };
            let settings = self.in_force.get();
            self.set_loading(true);
            // A range that followed each new fix would have all fetched again and again.
            let is_settled = |known: &Styled| match &known.legend.scale {
                crate::map::colors::Scale::Range([low, high]) => low < high,
                crate::map::colors::Scale::Categories(names) => {
                    names.len() == crate::map::colors::CATEGORY_COLORS || known.legend.sizes.is_some()
                }
                _ => true,
            };
            spawn_owned(self.keep_fresh(async move || {
                if !styled.with_untracked(|known| known.as_ref().is_some_and(is_settled)) {
                    styled.set(Some(style_fixes(&fixes, &source, &settings).await?));
                }
                Ok(())
            }));
        });
        Memo::new(move |_| styled.get().filter(|_| self.survey.max_gap().is_some()))
    }

    pub(super) fn keep_playing(self) {
        let (styled, is_moving) =
            (self.styled_as(Kind::Moving), Memo::new(move |_| self.kind().map(|kind| kind == Kind::Moving)));
        Effect::new(move || {
            if is_moving.get() == Some(false) || !self.is_visible() {
                self.played.set(Played::default());
            }
        });
        Effect::new(move || {
            let (Some(styled), Some(fixes), Some(max_gap)) = (styled.get(), self.fixes.get(), self.survey.max_gap())
            else {
                return;
            };
            let supply = Supply {
                layer: self,
                fixes,
                styled,
                max_gap,
                successor: RefCell::default(),
                recent: RefCell::default(),
            };
            spawn_owned(async move {
                loop {
                    match supply.run().await {
                        Ok(()) => sleep(250).await,
                        Err(problem) if problem.status == 0 => sleep(1_000).await,
                        Err(problem) => return self.fail(problem),
                    }
                    while !self.board.workbench.is_connected.get_untracked() {
                        sleep(250).await;
                    }
                }
            });
        });

        // The chunks under the trail, so far as they are density, and how coarse the coarsest is.
        let coarse = Memo::new(move |_| {
            let (played, look) = (self.played.read(), self.board.stage.look.read());
            let shown = || played.shown(look.cursor, look.trail);
            let densities = shown()
                .filter(|chunk| chunk.density.is_some())
                .map(|chunk| (chunk.period, chunk.renewable_at.to_bits()));
            (shown().map(|chunk| chunk.detail).max(), densities.collect::<Vec<_>>())
        });
        Effect::new(move || {
            let (detail, densities) = coarse.get();
            if is_moving.get() != Some(true) {
                return;
            }
            let played = self.played.read_untracked();
            let parts =
                played.chunks.iter().filter(|chunk| densities.iter().any(|(period, _)| *period == chunk.period));
            match Rows::joined(parts.filter_map(|chunk| chunk.density.as_deref())) {
                Some(rows) => self.show_rows(rows, Kind::Heat),
                None => {
                    self.shown.set(None::<Shown>);
                    self.legend.set(played.legend.clone());
                }
            }
            self.remark.set(
                detail.and_then(|detail| [None, Some(SIMPLIFIED), Some(TOO_MANY)][detail as usize]).map(str::to_owned),
            );
        });
    }
}

impl Supply {
    /// Returns when all has to be fetched anew.
    async fn run(&self) -> Answer<()> {
        self.successor.replace(Some(Vec::new()));
        if self.layer.table.with_untracked(Option::is_none) {
            return self.fetch_chunks().await;
        }
        let mut feed = Feed::new(self.styled.sql.clone(), "now", self.layer.board.workbench.is_connected);
        // No fix is missed if the first request is sent after this. A table that cannot be followed plays as it is.
        match feed.next().await {
            Err(problem) if problem.status != 0 => return self.fetch_chunks().await,
            first => drop(first?),
        }
        let (Either::Left((outcome, _)) | Either::Right((outcome, _))) =
            select(pin!(self.fetch_chunks()), pin!(self.follow(feed))).await;
        outcome
    }

    async fn follow(&self, mut feed: Feed) -> Answer<()> {
        loop {
            let batch = match feed.next().await? {
                FeedEvent::Rows(batch) => batch,
                FeedEvent::CaughtUp => continue,
                FeedEvent::Reset | FeedEvent::Deleted(_) | FeedEvent::Snapshot(_) => return Ok(()),
            };
            let (times, horizon) = (
                batch.column(1).as_primitive::<TimestampMicrosecondType>().values().iter().copied(),
                survey::horizon(),
            );
            let times = times.filter(|&t| t <= horizon);
            times.clone().min().zip(times.max()).into_iter().for_each(|span| self.layer.survey.widen(span));
            self.with_chunks(|chunks| {
                chunks.iter_mut().for_each(|chunk| chunk.add_live(&batch, self.max_gap, |id| self.layer.tint(id)))
            });
            self.recent.borrow_mut().push(batch);
            if self.recent.borrow().iter().map(RecordBatch::num_rows).sum::<usize>() > MOST_LIVE_ROWS {
                return Ok(());
            }
        }
    }

    fn with_chunks(&self, change: impl FnOnce(&mut Vec<Chunk>)) {
        match self.successor.borrow_mut().as_mut() {
            Some(chunks) => change(chunks),
            None => self.layer.played.update(|played| change(&mut played.chunks)),
        }
    }

    fn read_chunks<T>(&self, read: impl FnOnce(&[Chunk]) -> T) -> T {
        match self.successor.borrow().as_ref() {
            Some(chunks) => read(chunks),
            None => self.layer.played.with_untracked(|played| read(&played.chunks)),
        }
    }

    fn wanted(&self) -> Option<(Wanted, Camera)> {
        let (board, survey) = (self.layer.board, self.layer.survey);
        let camera = board.stage.camera.get_untracked().filter(|_| board.is_placed.get_untracked())?;
        let (playback, span) = (board.playback.get_untracked()?, survey.span.get_untracked()?);
        Some((Wanted::new(&playback, untrack(|| board.trail()), span, survey.fix_count.get_untracked()), camera))
    }

    /// Drops what is behind, and gives the chunk that is most needed.
    fn tidy(&self, wanted: &Wanted, camera: &Camera) -> Option<Period> {
        let is_of_length = |chunk: &Chunk| chunk.period.1 - chunk.period.0 == wanted.length;
        if !self.read_chunks(|chunks| chunks.iter().all(is_of_length)) {
            self.successor.replace(Some(Vec::new()));
        }
        let is_wanted = |chunk: &Chunk| wanted.all().any(|period| period == chunk.period);
        if !self.read_chunks(|chunks| chunks.iter().all(is_wanted)) {
            self.with_chunks(|chunks| chunks.retain(is_wanted));
        }
        let budget = self.layer.board.stage.budget.with_value(|budget| budget.fixes);
        let lacks = |period: &Period| {
            !self.read_chunks(|chunks| chunks.iter().any(|own| own.period == *period && own.serves(camera, budget)))
        };
        let is_whole = !wanted.shown.iter().any(lacks);
        let has_nothing = self.layer.played.with_untracked(|played| played.chunk_at(wanted.shown[0].0).is_none());
        if let Some(chunks) =
            self.successor.borrow_mut().take_if(|chunks| is_whole || (has_nothing && !chunks.is_empty()))
        {
            self.layer.played.set(Played { chunks, legend: self.styled.legend.clone(), max_gap: self.max_gap });
            self.layer.legend.set(self.styled.legend.clone());
        }
        self.layer.set_loading(!is_whole);
        let is_due = |chunk: &&Chunk| chunk.is_stale && chunk.renewable_at <= clock_secs();
        wanted
            .all()
            .find(lacks)
            .or_else(|| self.read_chunks(|chunks| chunks.iter().find(is_due).map(|chunk| chunk.period)))
    }

    async fn fetch_chunks(&self) -> Answer<()> {
        loop {
            self.recent.borrow_mut().clear();
            let next = self.wanted().and_then(|(wanted, camera)| Some((self.tidy(&wanted, &camera)?, camera)));
            let Some((period, camera)) = next else {
                sleep(LOOK_EVERY_MILLIS).await;
                continue;
            };
            let budget = self.layer.board.stage.budget.with_value(|budget| budget.fixes);
            let is_small = self.layer.survey.fix_count.get_untracked() <= budget as u64;
            let frame =
                Frame { area: if is_small { WORLD } else { Frame::around(&camera).area }, ..Frame::around(&camera) };
            // A request is cancelled once the view has left it, or needs another more.
            let is_outdated = async {
                while self.wanted().is_some_and(|(wanted, camera)| {
                    let most_needed = self.tidy(&wanted, &camera);
                    let gives_way =
                        most_needed.is_some_and(|own| wanted.shown.contains(&own)) && !wanted.shown.contains(&period);
                    wanted.all().any(|own| own == period) && !gives_way && (is_small || frame.suits(&camera))
                }) {
                    sleep(LOOK_EVERY_MILLIS).await;
                }
            };
            if let Either::Left((chunk, _)) = select(pin!(self.fetch(period, frame, budget)), pin!(is_outdated)).await {
                let chunk = chunk?;
                self.with_chunks(|chunks| {
                    chunks.retain(|own| own.period != period);
                    chunks.insert(chunks.partition_point(|own| own.period < period), chunk);
                });
            } else {
                sleep(LOOK_EVERY_MILLIS).await;
            }
        }
    }

    async fn fetch(&self, period: Period, frame: Frame, budget: usize) -> Answer<Chunk> {
        let start = clock_secs();
        let mut chunk = self.layer.fetch_chunk(&self.fixes, &self.styled, period, frame, budget).await?;
        self.recent.take().iter().for_each(|batch| chunk.add_live(batch, self.max_gap, |id| self.layer.tint(id)));
        Ok(Chunk { is_stale: false, renewable_at: clock_secs() + (3.0 * (clock_secs() - start)).max(1.0), ..chunk })
    }
}

impl Layer {
    pub(super) async fn fetch_chunk(
        self,
        fixes: &Fixes,
        styled: &Styled,
        period: Period,
        frame: Frame,
        budget: usize,
    ) -> Answer<Chunk> {
        let max_gap = untrack(|| self.survey.max_gap()).unwrap_or(0);
        let request = FixesRequest {
            sql: styled.sql.clone(),
            period: period.into(),
            area: frame.area,
            max_gap_seconds: (max_gap / MICROS_PER_SECOND).unsigned_abs(),
            most_fixes: budget,
            zoom: frame.zoom + 0.75,
            color_step: styled.color_step,
        };
        let (detail, batches) = api::research::fixes(&request).await?;
        let mut density = None::<Arc<Rows>>;
        // Between two rounds of fixes, the objects are about where the last round left them.
        for reach in [0, max_gap] {
            if detail == Detail::TooMany && density.as_ref().is_none_or(|rows| rows.len == 0) {
                let sql = fixes.density((period.0.saturating_sub(reach), period.1 - 1), frame.area, frame.zoom);
                density = Some(api::sql(sql, MOST_DENSITY_CELLS).await?);
            }
        }
        Ok(Chunk { density, budget, ..Chunk::new(period, frame, detail, fleet_of(&batches, |id| self.tint(id))) })
    }
}
