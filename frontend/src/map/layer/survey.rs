//! What is known of all a layer's fixes, of which the browser holds only some.

use std::sync::Arc;

use leptos::prelude::*;
use limna_model::names::quote_text;
use limna_model::units::{count, counted, duration};
use limna_model::wire::RoughExtent;
use limna_motion::{Bounds, MICROS_PER_SECOND, propose_max_gap_secs};
use limna_research::{Fixes, Period};

use super::Layer;
use crate::api::{self, Answer};
use crate::rows::Rows;
use crate::tasks::{now_micros, sleep, spawn_owned};

/// A larger table starts to play by its statistics, and is counted afterwards.
const QUICKLY_COUNTED_ROWS: u64 = 500_000;
/// Counting silences holds all fixes in memory.
const MOST_FIXES_FOR_SILENCES: u64 = 2_000_000;
const LISTED_OBJECTS: usize = 100_000;
const ASSUMED_MAX_GAP_SECS: u64 = 3_600;
const LONGEST_GAP_SECS: u64 = 10_000 * 365 * 86_400;
const BINS: usize = 180;

#[derive(Clone, Copy, Default)]
pub struct Survey {
    /// None until there is a fix.
    pub span: RwSignal<Option<Period>>,
    /// At first it may be the table's rows.
    pub fix_count: RwSignal<u64>,
    /// With whether the table states it.
    pub max_gap_secs: RwSignal<Option<(u64, bool)>>,
    /// `id`, its `fixes`, and the number of all `objects`. None until they are counted.
    pub objects: RwSignal<Option<Arc<Rows>>>,
    /// What the map does not show, in words.
    pub left_out: RwSignal<Vec<String>>,
    /// Of the fixes in view.
    pub histogram: RwSignal<Option<Histogram>>,
}

#[derive(Clone, PartialEq)]
pub struct Histogram {
    pub period: Period,
    pub counts: Vec<u64>,
}

/// A fix from further ahead comes from a wrong clock, and does not stretch the timeline.
pub fn horizon() -> i64 {
    now_micros() + 86_400 * MICROS_PER_SECOND
}

pub fn bounds_in(row: &Rows) -> Option<Bounds> {
    let [south, north, west, east, shifted_west, shifted_east] =
        ["south", "north", "west", "east", "shifted_west", "shifted_east"].map(|name| row.number(0, name));
    let (west, east) = if shifted_east? - shifted_west? < east? - west? - 1e-9 {
        (shifted_west?, shifted_east?)
    } else {
        (west?, east?)
    };
    Some(Bounds { west, south: south?, east, north: north? })
}

fn set_if_new<T: PartialEq + Send + Sync + 'static>(signal: RwSignal<T>, value: T) {
    signal.maybe_update(|known| std::mem::replace(known, value) != *known);
}

impl Survey {
    pub fn max_gap(self) -> Option<i64> {
        self.max_gap_secs.get().map(|(secs, _)| secs.cast_signed() * MICROS_PER_SECOND)
    }

    /// For fixes that have just arrived.
    pub fn widen(self, (first, last): Period) {
        set_if_new(
            self.span,
            Some(self.span.get_untracked().map_or((first, last), |known| (known.0.min(first), known.1.max(last)))),
        );
    }
}

impl Layer {
    pub(super) fn keep_surveyed(self) {
        let needs_survey = Memo::new(move |_| self.has_objects() || self.kind() == Some(limna_research::Kind::Flows));
        Effect::new(move || {
            let Some(fixes) = self.fixes.get().filter(|_| needs_survey.get()) else { return };
            self.survey.objects.set(None);
            spawn_owned(self.keep_fresh(async move || self.take_survey(&fixes).await));
        });

        let (board, is_wanted) = (
            self.board,
            Memo::new(move |_| self.is_visible() && self.has_objects() && self.survey.span.with(Option::is_some)),
        );
        Effect::new(move || {
            let Some((fixes, camera)) = self.fixes.get().zip(board.rested.get()).filter(|_| is_wanted.get()) else {
                return;
            };
            let window = board.window.get();
            spawn_owned(self.keep_fresh(async move || {
                sleep(150).await;
                self.give_way().await;
                let Some(period) = window.or(self.survey.span.get_untracked()) else { return Ok(()) };
                let (rows, mut counts) =
                    (api::sql(fixes.histogram(period, camera.area(), BINS), BINS).await?, vec![0; BINS]);
                for (bin, fixes) in
                    (0..rows.len).filter_map(|row| rows.integer(row, "bin").zip(rows.integer(row, "fixes")))
                {
                    counts[(bin as usize).min(BINS - 1)] += fixes.unsigned_abs();
                }
                self.survey.histogram.set(Some(Histogram { period, counts }));
                Ok(())
            }));
        });
    }

    async fn take_survey(self, fixes: &Fixes) -> Answer<()> {
        let (survey, table) = (self.survey, self.table.get_untracked().filter(|own| own.moving_point.is_some()));
        let max_gap = match table.as_ref().and_then(|own| own.moving_point.as_ref()?.max_gap_seconds) {
            Some(stated) => (stated.min(LONGEST_GAP_SECS), true),
            None => {
                let rows = api::sql(fixes.intervals(), usize::MAX).await?;
                let proposed =
                    propose_max_gap_secs((0..rows.len).filter_map(|row| rows.integer(row, "micros")).collect());
                (proposed.unwrap_or(ASSUMED_MAX_GAP_SECS), false)
            }
        };
        set_if_new(survey.max_gap_secs, Some(max_gap));
        if let Some(table) =
            table.as_ref().filter(|own| own.rows > QUICKLY_COUNTED_ROWS && survey.span.with_untracked(Option::is_none))
            && let RoughExtent { period: Some([first, last]), area: Some([west, south, east, north]) } =
                api::research::rough_extent(&table.id).await?
            && last <= horizon()
        {
            survey.fix_count.set(table.rows);
            survey.span.set(Some((first, last)));
            self.bounds.set(Some(Bounds { west, south, east, north }));
            self.give_way().await;
        }

        let span_before = survey.span.get_untracked();
        let totals = api::sql(fixes.totals(horizon()), 1).await?;
        let number = |name| totals.integer(0, name);
        let span = number("first").zip(number("last"));
        match span {
            Some(span) if survey.span.get_untracked() != span_before => survey.widen(span),
            _ => set_if_new(survey.span, span),
        }
        let [fix_count, ahead] = ["fixes", "ahead"].map(|name| number(name).unwrap_or(0).unsigned_abs());
        set_if_new(self.bounds, bounds_in(&totals));
        set_if_new(survey.fix_count, fix_count);
        if fix_count == 0 {
            self.set_loading(false);
        }
        self.give_way().await;

        let objects = api::sql(fixes.objects(), LISTED_OBJECTS).await?;
        let mut notes = self.rows_left_out(fixes).await?;
        notes.extend(
            (ahead > 0 && ahead < fix_count).then(|| format!("{} dated more than a day ahead", counted(ahead, "fix"))),
        );
        notes.extend(silences(fixes, fix_count, max_gap).await?);
        notes.extend(
            objects
                .is_cut
                .then(|| format!("From the list, all but the first {} objects", count(LISTED_OBJECTS as u64))),
        );
        survey.objects.set(Some(objects));
        set_if_new(survey.left_out, notes);
        Ok(())
    }

    async fn rows_left_out(self, fixes: &Fixes) -> Answer<Vec<String>> {
        let reasons = match (
            self.table.get_untracked().filter(|own| own.moving_point.is_some()),
            self.source.get_untracked(),
        ) {
            (Some(table), _) => {
                let sql = format!(
                    "SELECT (SELECT count(*) FROM with_origin({id})) AS all_rows, (SELECT count(*) FROM fixes({id})) AS fixes, \
                     count(*) AS valid, count(id) AS named FROM valid_fixes({id})",
                    id = quote_text(&table.id)
                );
                let counts = api::sql(sql, 1).await?;
                let [rows, fixes, valid, named] =
                    ["all_rows", "fixes", "valid", "named"].map(|name| counts.integer(0, name).unwrap_or(0));
                vec![
                    (rows - fixes, "row", "without a time or a position"),
                    (fixes - valid, "fix", "marked as outliers"),
                    (valid - named, "fix", "without an id"),
                ]
            }
            (None, Some(source)) if source.trip.is_none() => {
                // In one query, or else the rows that arrive between two would count.
                let sql = format!(
                    "SELECT (SELECT count(*) FROM (\n{}\n)) - fixes AS n FROM ({})",
                    source.sql,
                    fixes.totals(horizon())
                );
                vec![(
                    api::sql(sql, 1).await?.integer(0, "n").unwrap_or(0),
                    "row",
                    "without an id, a time or a position",
                )]
            }
            _ => Vec::new(),
        };
        let note = |(number, noun, why): (i64, &str, &str)| {
            (number > 0).then(|| format!("{} {why}", counted(number.unsigned_abs(), noun)))
        };
        Ok(reasons.into_iter().filter_map(note).collect())
    }
}

async fn silences(fixes: &Fixes, fix_count: u64, (secs, is_stated): (u64, bool)) -> Answer<Option<String>> {
    let how_many = match fix_count {
        ..=MOST_FIXES_FOR_SILENCES => match api::sql(fixes.silences(secs), 1).await?.integer(0, "silences") {
            Some(number @ 1..) => counted(number.unsigned_abs(), "silence"),
            _ => return Ok(None),
        },
        _ => "any silence".to_owned(),
    };
    Ok(Some(format!(
        "Lines across {how_many} of over {}{}",
        duration(secs),
        if is_stated { "" } else { " (estimated, as no maxGap is set)" }
    )))
}
