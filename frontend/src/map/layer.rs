//! Fills the stage with a table's fixes, and keeps it filled. History and live rows come by one subscription.

use arrow_array::RecordBatch;
use arrow_array::cast::AsArray;
use arrow_array::types::{Float64Type, TimestampMicrosecondType};
use leptos::prelude::*;
use limna_model::names::{other_fix_columns, quote_identifier, quote_text};
use limna_model::units::{count, counted};
use limna_model::wire::ObjectSummary;
use limna_motion::Fleet;

use super::colors::{CATEGORY_COLORS, Scale};
use super::stage::Stage;
use crate::api::{self, Answer, Feed, FeedEvent};
use crate::format;
use crate::workbench::Workbench;

/// The most that the browser holds. Beyond it, the oldest are left out.
const MAX_FIXES: usize = 2_000_000;

#[derive(Clone, Debug, PartialEq)]
pub enum Progress {
    /// How many of the fixes have come, out of how many.
    Loading(u64, u64),
    Following,
    Failed(String),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ColorColumn {
    /// As `fixes()` names it.
    pub name: String,
    pub is_numeric: bool,
}

pub fn color_columns(object: &ObjectSummary) -> Vec<ColorColumn> {
    let Some(roles) = &object.moving_point else { return Vec::new() };
    let usable = |(own_name, name): (&str, String)| match object
        .columns
        .iter()
        .find(|column| column.name == own_name)?
        .type_name
        .as_str()
    {
        "string" | "boolean" | "date" => Some(ColorColumn { name, is_numeric: false }),
        other => ["bigint", "double", "decimal"]
            .iter()
            .any(|number| other.starts_with(number))
            .then_some(ColorColumn { name, is_numeric: true }),
    };
    other_fix_columns(object.columns.iter().map(|column| column.name.as_str()), roles)
        .into_iter()
        .filter_map(usable)
        .collect()
}

#[derive(Clone, Copy)]
pub struct Layer {
    pub progress: RwSignal<Progress>,
    pub scale: RwSignal<Scale>,
    /// What the map does not show, in words.
    pub left_out: RwSignal<Vec<String>>,
    /// The fixes that the subscription has brought.
    received: StoredValue<u64>,
}

impl Layer {
    pub fn new() -> Self {
        Self {
            progress: RwSignal::new(Progress::Loading(0, 0)),
            scale: RwSignal::default(),
            left_out: RwSignal::default(),
            received: StoredValue::new(0),
        }
    }

    /// Never returns unless it fails.
    pub async fn follow(self, workbench: Workbench, stage: Stage, id: String, color: Option<ColorColumn>) {
        loop {
            if let Err(problem) = self.load_until_reset(workbench, stage, &quote_text(&id), color.as_ref()).await {
                self.progress.set(Progress::Failed(problem.detail));
                if problem.status != 0 {
                    return;
                }
                crate::tasks::sleep(1_000).await;
            }
        }
    }

    /// Counts what is left out again whenever the table has gained rows that the subscription did not bring.
    pub async fn recount(self, workbench: Workbench, id: String) {
        let (mut counted_for, mut unseen_before) = (0, 0);
        loop {
            crate::tasks::sleep(1_000).await;
            let rows = untrack(|| workbench.object(&id))
                .filter(|_| self.progress.get_untracked() == Progress::Following)
                .map_or(0, |object| object.rows);
            let unseen = rows.saturating_sub(self.received.get_value());
            // Rows that are missing only once were still on their way.
            let lasting = unseen.min(std::mem::replace(&mut unseen_before, unseen));
            if lasting > counted_for && self.survey(&quote_text(&id)).await.is_ok() {
                counted_for = lasting;
            }
        }
    }

    async fn load_until_reset(
        self,
        workbench: Workbench,
        stage: Stage,
        id: &str,
        color: Option<&ColorColumn>,
    ) -> Answer<()> {
        self.progress.set(Progress::Loading(0, 0));
        let (source, total) = self.survey(id).await?;
        let mut scale = scale(&source, color).await?;
        let value = color.map_or_else(
            || "NULL".to_owned(),
            |color| {
                format!(
                    "CAST({} AS {})",
                    quote_identifier(&color.name),
                    if color.is_numeric { "DOUBLE" } else { "VARCHAR" }
                )
            },
        );
        let mut feed = Feed::new(
            format!("SELECT id, t, lon, lat, {value} AS value FROM {source}"),
            "start",
            workbench.is_connected,
        );

        // What is on the map stays there until its successor is whole.
        let mut loading = Some(Fleet::default());
        self.received.set_value(0);
        loop {
            let event = feed.next().await?;
            if let FeedEvent::Rows(batch) = &event {
                self.received.update_value(|received| *received += batch.num_rows() as u64);
            }
            match (event, &mut loading) {
                (FeedEvent::Reset | FeedEvent::Deleted(_) | FeedEvent::Snapshot(_), _) => return Ok(()),
                (FeedEvent::Rows(batch), Some(fleet)) => {
                    add(fleet, &batch, &mut scale);
                    self.progress.set(Progress::Loading(fleet.fix_count() as u64, total));
                    continue;
                }
                (FeedEvent::Rows(batch), None) => stage.fleet.update(|fleet| add(fleet, &batch, &mut scale)),
                (FeedEvent::CaughtUp, _) => {
                    if let Some(fleet) = loading.take() {
                        stage.fleet.set(fleet);
                    }
                    self.progress.set(Progress::Following);
                }
            }
            if self.scale.with_untracked(|shown| *shown != scale) {
                self.scale.set(scale.clone());
            }
            if stage.fleet.with_untracked(Fleet::fix_count) > MAX_FIXES * 11 / 10 {
                stage.fleet.update(|fleet| fleet.keep_newest(MAX_FIXES));
                self.left_out.update(|notes| notes.retain(|note| *note != too_many()));
                self.left_out.update(|notes| notes.push(too_many()));
            }
        }
    }

    /// Counts what will be left out. Gives the `FROM` and `WHERE` of the rest, and about how many those are.
    async fn survey(self, id: &str) -> Answer<(String, u64)> {
        let sql = format!(
            "SELECT (SELECT count(*) FROM with_origin({id})) AS all_rows, (SELECT count(*) FROM fixes({id})) AS fixes, \
             count(*) AS valid, count(id) AS named FROM valid_fixes({id})"
        );
        let counts = api::sql(sql, 1).await?;
        let [rows, fixes, valid, named] =
            ["all_rows", "fixes", "valid", "named"].map(|name| counts.integer(0, name).unwrap_or(0).unsigned_abs());
        let reasons = [
            (rows - fixes, "row", "without a time or a position"),
            (fixes - valid, "fix", "marked as outliers"),
            (valid - named, "fix", "without an id"),
        ];
        let mut notes: Vec<String> = reasons
            .into_iter()
            .filter(|(number, ..)| *number > 0)
            .map(|(number, noun, why)| format!("{} {why}", counted(number, noun)))
            .collect();
        let mut source = format!("valid_fixes({id}) WHERE id IS NOT NULL");
        if named > MAX_FIXES as u64 {
            let share = 1.0 - MAX_FIXES as f64 / named as f64;
            let sql = format!(
                "SELECT CAST(approx_percentile_cont(CAST(CAST(t AS BIGINT) AS DOUBLE), {share:.12}) AS BIGINT) AS oldest FROM {source}"
            );
            let oldest = api::sql(sql, 1).await?.integer(0, "oldest").unwrap_or(0);
            source += &format!(" AND t >= '{}'", format::rfc3339(oldest));
            notes.push(too_many());
        }
        self.left_out.set(notes);
        Ok((source, named.min(MAX_FIXES as u64)))
    }
}

fn too_many() -> String {
    format!("All but the newest {} or so fixes", count(MAX_FIXES as u64))
}

/// The commonest values get the colours, and a few extreme numbers do not squeeze all others into one.
async fn scale(source: &str, color: Option<&ColorColumn>) -> Answer<Scale> {
    let Some(ColorColumn { name, is_numeric }) = color else { return Ok(Scale::ByObject) };
    let column = quote_identifier(name);
    if *is_numeric {
        let percentile = |share: f64| format!("approx_percentile_cont(CAST({column} AS DOUBLE), {share})");
        let ends = api::sql(format!("SELECT {}, {} FROM {source}", percentile(0.01), percentile(0.99)), 1).await?;
        let [low, high] = [0, 1].map(|end| ends.cell(0, end).and_then(|text| text.parse().ok()).unwrap_or(0.0));
        return Ok(Scale::Range(low, high));
    }
    let sql = format!(
        "SELECT CAST({column} AS VARCHAR) FROM {source} AND {column} IS NOT NULL GROUP BY 1 ORDER BY count(*) DESC, 1 LIMIT {CATEGORY_COLORS}"
    );
    let names = api::sql(sql, CATEGORY_COLORS).await?;
    Ok(Scale::Categories((0..names.len).filter_map(|row| names.cell(row, 0)).collect()))
}

fn add(fleet: &mut Fleet, batch: &RecordBatch, scale: &mut Scale) {
    let [ids, times, lons, lats, values] = batch.columns() else { return };
    let (ids, times) = (ids.as_string::<i32>(), times.as_primitive::<TimestampMicrosecondType>());
    let (lons, lats, values) =
        (lons.as_primitive::<Float64Type>(), lats.as_primitive::<Float64Type>(), scale.values(values));
    fleet.extend(
        (0..batch.num_rows())
            .map(|row| (ids.value(row), times.value(row), lons.value(row), lats.value(row), values[row])),
    );
}
