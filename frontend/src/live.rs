//! The result of a continuous query, kept up in the browser.

use std::cmp::Ordering;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::{Schema, SchemaRef};
use futures::future::{Either, select};
use leptos::prelude::*;
use limna_model::wire::Problem;
use limna_research::Source;

use crate::api::{Feed, FeedEvent};
use crate::figures::{self, Figure};
use crate::rows::{self, Rows};
use crate::tasks::sleep;

/// Of a larger result, the rows that came last are kept.
const KEPT_ROWS: usize = 20_000;
const SHOW_EVERY_MILLIS: i32 = 250;

type Cells = Arc<[Option<String>]>;

pub struct LiveRow {
    pub cells: Cells,
    pub figures: Vec<Figure>,
}

#[derive(Default)]
struct Held {
    schema: Option<SchemaRef>,
    /// By the order that they came in.
    rows: BTreeMap<u64, Arc<LiveRow>>,
    numbers: HashMap<Cells, Vec<u64>>,
    added: u64,
    /// It began with a snapshot, so it is a table that changes and not a list that grows.
    is_table: bool,
    /// No change has come since the last snapshot, whose order may be the query's own.
    is_in_order: bool,
    has_inserts: bool,
    is_cut: bool,
    has_news: bool,
}

fn cells(batch: &RecordBatch, row: usize) -> Cells {
    batch.columns().iter().map(|column| rows::text(column, row)).collect()
}

/// Numbers by their value.
fn compare(a: &LiveRow, b: &LiveRow) -> Ordering {
    let key = |cell: &Option<String>| cell.as_ref().and_then(|text| text.parse::<f64>().ok()).unwrap_or(f64::INFINITY);
    let mut by_cell = a.cells.iter().zip(b.cells.iter()).map(|(a, b)| key(a).total_cmp(&key(b)).then_with(|| a.cmp(b)));
    by_cell.find(|order| order.is_ne()).unwrap_or(Ordering::Equal)
}

impl Held {
    fn take(&mut self, event: FeedEvent) {
        let is_snapshot = matches!(event, FeedEvent::Snapshot(_));
        match event {
            FeedEvent::Snapshot(batch) => {
                *self = Self { is_table: true, ..Self::default() };
                self.add(&batch);
            }
            FeedEvent::Rows(batch) => {
                self.has_inserts = true;
                self.add(&batch);
            }
            // Where none has ever been added, these are all that the query gives.
            FeedEvent::Deleted(batch) if !self.is_table && !self.has_inserts => self.add(&batch),
            FeedEvent::Deleted(batch) => (0..batch.num_rows()).for_each(|row| self.remove(&cells(&batch, row))),
            FeedEvent::Reset => *self = Self { schema: self.schema.take(), ..Self::default() },
            FeedEvent::CaughtUp => return self.has_news = true,
        }
        (self.is_in_order, self.has_news) = (is_snapshot, true);
    }

    fn add(&mut self, batch: &RecordBatch) {
        if self.schema.replace(batch.schema()).is_some_and(|known| known != batch.schema()) {
            (self.rows, self.numbers) = Default::default();
        }
        let source = Source::new(String::new(), rows::columns_of(batch.schema_ref()));
        self.is_cut |= self.rows.len() + batch.num_rows() > KEPT_ROWS;
        for row in 0..batch.num_rows().min(KEPT_ROWS) {
            let cells = cells(batch, row);
            self.numbers.entry(Arc::clone(&cells)).or_default().push(self.added);
            self.rows.insert(self.added, Arc::new(LiveRow { cells, figures: figures::of_row(batch, row, &source) }));
            self.added += 1;
        }
        while let Some((_, oldest)) = (self.rows.len() > KEPT_ROWS).then(|| self.rows.pop_first()).flatten() {
            self.remove(&oldest.cells);
        }
    }

    /// The earliest that has them.
    fn remove(&mut self, cells: &Cells) {
        let Some(numbers) = self.numbers.get_mut(cells) else { return };
        self.rows.remove(&numbers.remove(0));
        if numbers.is_empty() {
            self.numbers.remove(cells);
        }
    }

    /// A list has its newest first. A table is sorted, so that a row whose values change stays in its place.
    fn shown(&self) -> Arc<Rows> {
        let mut rows: Vec<_> = self.rows.values().cloned().collect();
        match (self.is_table, self.is_in_order) {
            (false, _) => rows.reverse(),
            (true, false) => rows.sort_by(|a, b| compare(a, b)),
            (true, true) => {}
        }
        Rows::from_live(&self.schema.clone().unwrap_or_else(|| Arc::new(Schema::empty())), rows, self.is_cut)
    }
}

/// Shows the result a few times a second, from now on. It returns only if the query fails.
pub async fn keep_up(sql: String, is_server_up: RwSignal<bool>, show: impl Fn(Arc<Rows>)) -> Problem {
    let (mut feed, held) = (Feed::new(sql, "now", is_server_up), std::cell::RefCell::new(Held::default()));
    let reading = async {
        loop {
            match feed.next().await {
                Ok(event) => held.borrow_mut().take(event),
                Err(problem) => return problem,
            }
        }
    };
    let showing = async {
        loop {
            sleep(SHOW_EVERY_MILLIS).await;
            if std::mem::take(&mut held.borrow_mut().has_news) {
                show(held.borrow().shown());
            }
        }
    };
    let (Either::Left((problem, _)) | Either::Right((problem, _))) = select(Box::pin(reading), Box::pin(showing)).await;
    problem
}
