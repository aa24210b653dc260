//! Fetches the layers that stand still.

use std::sync::Arc;

use leptos::prelude::*;
use limna_model::units::{count, counted};
use limna_model::wire::Detail;
use limna_motion::{Bounds, Camera};
use limna_research::paging::Frame;
use limna_research::{Kind, LayerSettings, Narrowing, Period, Source};

use super::playing::{SIMPLIFIED, TOO_MANY};
use super::styling::legend_of;
use super::survey::bounds_in;
use super::{Layer, Shown};
use crate::api::{self, Answer};
use crate::live;
use crate::map::colors::Scale;
use crate::rows::Rows;
use crate::tasks::{follow, spawn_owned};

const MOST_ROWS: usize = 30_000;
/// Each brings its thumbnail, of some 5 kB.
const MOST_PHOTOS: usize = 2_000;
const MOST_CELLS: usize = 100_000;
const MOST_FLOWS: usize = 1_000;

pub(super) fn times(shown: &Option<Shown>) -> Vec<(i64, usize)> {
    let Some(Shown::Rows(rows, Source { time: Some(time), .. }, _)) = shown else { return Vec::new() };
    let mut times: Vec<_> = (0..rows.len).filter_map(|row| Some((rows.time(row, time)?, row))).collect();
    times.sort_unstable();
    times
}

fn bounds_of(rows: &Rows) -> Option<Bounds> {
    let source = Source::new(String::new(), rows.columns.clone());
    let places =
        |row| rows.figures(row, &source).iter().flat_map(|figure| figure.places().to_vec()).collect::<Vec<_>>();
    Bounds::of_places((0..rows.len).flat_map(places))
}

impl Layer {
    pub(super) fn show_rows(self, rows: Arc<Rows>, kind: Kind) {
        let settings = self.in_force.get_untracked();
        let plain = if settings.live { Scale::Ink } else { Scale::Plain(self.key) };
        self.legend.set(legend_of(&rows, kind, &settings, plain));
        self.shown.set(Some(Shown::Rows(Arc::clone(&rows), Source::new(String::new(), rows.columns.clone()), kind)));
    }

    /// A brushed period narrows the layers of tables of fixes. A query states its own.
    fn period(self) -> Memo<Option<Period>> {
        Memo::new(move |_| self.board.period.get().filter(|_| self.has_roles()))
    }

    pub(super) fn keep_still(self) {
        let is_live = Memo::new(move |_| self.settings.with(|own| own.live));
        let kind = Memo::new(move |_| {
            Some(self.kind().unwrap_or(Kind::Shapes)).filter(|_| self.is_visible() && !is_live.get())
        });
        // Until it proves to have too many rows, a layer of shapes is fetched whole and once.
        let (is_large, period) = (RwSignal::new(false), self.period());
        Effect::new(move || {
            follow(self.source);
            follow(period);
            is_large.set(false);
        });
        let (is_large, mark_large) = (Memo::new(move |_| is_large.get()), move || is_large.set(true));
        let measures =
            Memo::new(move |_| self.in_force.with(|own| own.kind.is_some_and(Kind::is_summary).then(|| own.clone())));
        Effect::new(move || {
            let Some((source, kind)) =
                self.source.get().zip(kind.get().filter(|kind| ![Kind::Moving, Kind::Tracks].contains(kind)))
            else {
                return;
            };
            let is_by_view = is_large.get() || (kind.is_summary() && !(kind == Kind::Cells && source.cell.is_some()));
            let camera = if is_by_view { self.board.framed.get() } else { Some(Camera::default()) };
            let (settings, period) = (measures.get().unwrap_or_default(), period.get());
            let max_gap = if kind == Kind::Flows && source.points.len() < 2 {
                self.survey.max_gap_secs.get()
            } else {
                Some((0, true))
            };
            self.set_loading(true);
            spawn_owned(self.keep_fresh(async move || {
                if is_by_view && !untrack(|| self.has_objects()) && self.bounds.with_untracked(Option::is_none) {
                    self.bounds.set(bounds_in(&*api::sql(source.extent(kind), 1).await?));
                }
                let Some((camera, (max_gap_secs, _))) = camera.zip(max_gap) else { return Ok(()) };
                let narrowing = Narrowing { area: is_by_view.then(|| Frame::around(&camera).area), period };
                let rows = match kind {
                    Kind::Heat => api::sql(source.heat(&settings, narrowing, &camera), MOST_CELLS).await?,
                    Kind::Cells => api::sql(source.cells(&settings, narrowing, &camera), MOST_ROWS).await?,
                    Kind::Flows => api::sql(source.flows(&settings, period, max_gap_secs, &camera), MOST_FLOWS).await?,
                    _ => {
                        api::sql(source.rows(narrowing), if source.has_photos { MOST_PHOTOS } else { MOST_ROWS })
                            .await?
                    }
                };
                if rows.is_cut && !is_by_view && untrack(|| self.kind()).is_some() {
                    mark_large();
                    return Ok(());
                }
                if !is_by_view && !untrack(|| self.has_objects()) {
                    self.bounds.set(bounds_of(&rows));
                }
                self.show_fetched(rows, kind, &source, narrowing, &camera).await
            }));
        });
        let style = Memo::new(move |_| self.in_force.with(|own| (own.color.clone(), own.size.clone())));
        Effect::new(move || {
            follow(style);
            if let Some(Shown::Rows(rows, _, Kind::Shapes)) = self.shown.get_untracked() {
                self.show_rows(rows, Kind::Shapes);
            }
        });
        self.keep_tracks(period);
        self.keep_live(is_live);
    }

    async fn show_fetched(
        self,
        rows: Arc<Rows>,
        kind: Kind,
        source: &Source,
        narrowing: Narrowing,
        camera: &Camera,
    ) -> Answer<()> {
        let is_of_points =
            kind == Kind::Shapes && source.geometry.is_none() && source.trip.is_none() && !source.points.is_empty();
        if rows.is_cut && is_of_points {
            self.show_rows(
                api::sql(source.heat(&LayerSettings::default(), narrowing, camera), MOST_CELLS).await?,
                Kind::Heat,
            );
            self.remark.set(Some(TOO_MANY.replace("fixes", "points")));
        } else {
            let cut = format!(
                "Only the {} {} are drawn. Zoom in, or add a filter.",
                if kind.is_summary() { "largest" } else { "first" },
                count(rows.len as u64)
            );
            let shown = Source::new(String::new(), rows.columns.clone());
            let unplaced =
                (0..rows.len).filter(|&row| source.has_photos && rows.figures(row, &shown).is_empty()).count();
            let unplaced = (unplaced > 0).then(|| format!("{} without a position.", counted(unplaced as u64, "photo")));
            self.remark.set(rows.is_cut.then_some(cut).or(unplaced));
            self.show_rows(rows, kind);
        }
        self.set_loading(false);
        Ok(())
    }

    fn keep_tracks(self, period: Memo<Option<Period>>) {
        let (styled, has_fixes) =
            (self.styled_as(Kind::Tracks), Memo::new(move |_| self.survey.span.with(Option::is_some)));
        Effect::new(move || {
            let Some((styled, fixes)) = styled.get().zip(self.fixes.get()).filter(|_| has_fixes.get()) else { return };
            let (Some(camera), period) = (self.board.framed.get(), period.get()) else { return };
            self.set_loading(true);
            spawn_owned(self.keep_fresh(async move || {
                let Some((from, to)) = period.or(self.survey.span.get_untracked()) else { return Ok(()) };
                let budget = self.board.stage.budget.with_value(|budget| budget.fixes);
                let chunk = self.fetch_chunk(&fixes, &styled, (from, to + 1), Frame::around(&camera), budget).await?;
                self.remark.set(
                    (chunk.detail != Detail::Every)
                        .then(|| if chunk.density.is_some() { TOO_MANY } else { SIMPLIFIED }.to_owned()),
                );
                match chunk.density {
                    Some(rows) => self.show_rows(rows, Kind::Heat),
                    None => {
                        self.legend.set(styled.legend.clone());
                        self.shown.set(Some(Shown::Tracks(Arc::new(chunk.fleet))));
                    }
                }
                self.set_loading(false);
                Ok(())
            }));
        });
    }

    fn keep_live(self, is_live: Memo<bool>) {
        let query = Memo::new(move |_| {
            let filtered = self.settings.with(|own| !own.filters.is_empty()).then(|| self.source.get()).flatten();
            (is_live.get() && self.is_visible())
                .then(|| (filtered.map_or_else(|| self.sql(), |own| own.sql), self.runs.get()))
        });
        Effect::new(move || {
            let Some((sql, _)) = query.get() else { return };
            self.shown.set(None);
            let show = move |rows: Arc<Rows>| {
                if !rows.columns.is_empty()
                    && self
                        .described
                        .with_untracked(|known| known.as_ref().is_none_or(|own| own.columns != rows.columns))
                {
                    self.described.set(Some(Source::new(untrack(|| self.sql()), rows.columns.clone())));
                }
                self.bounds.set(bounds_of(&rows));
                self.remark
                    .set(rows.is_cut.then(|| format!("Only the latest {} rows are kept.", count(rows.len as u64))));
                self.show_rows(rows, Kind::Shapes);
                self.set_loading(false);
            };
            spawn_owned(async move { self.fail(live::keep_up(sql, self.board.workbench.is_connected, show).await) });
        });
    }
}
