//! Subscriptions to a table's new rows.
//!
//! A subscriber has a position and reads on from it at its own pace, from memory or from Delta's files.
//! Nothing is queued for it, so a slow one neither holds up intake nor swells memory.

use std::fmt::{self, Display};
use std::str::FromStr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use arrow::array::{AsArray, RecordBatch};
use arrow::datatypes::{Int64Type, SchemaRef};
use futures::StreamExt;
use futures::stream::BoxStream;
use limna_model::{Context, Error, Result, stored};
use limna_query::RowQuery;
use limna_storage::{DataFile, Sequence, with_origin, with_origin_columns};
use tokio::sync::mpsc;

use crate::container::{State, Table};
use crate::{Caller, Lake};

const EVENT_ROWS: usize = 8_192;
/// The most that one subscriber keeps from being freed while it waits for its reader, unless one message is larger.
const PINNED_BYTES: u64 = 4 << 20;
/// A compiled query has `now()` and the configuration baked in.
const RECOMPILE_AFTER: Duration = Duration::from_secs(1);

#[derive(Clone, Debug)]
pub enum Start {
    Now,
    /// With the rows that the table already has.
    Beginning,
    /// Just after the event with this id.
    After(String),
}

#[derive(Clone, Debug)]
pub enum SubscriptionEvent {
    Insert {
        id: String,
        rows: RecordBatch,
    },
    /// Once: all that was there at the start has been sent.
    CaughtUp {
        id: String,
    },
    /// An import or an action has removed rows, so what the subscriber holds may be out of date.
    Reset {
        id: String,
    },
}

/// Ends after an error, or when the lake closes.
pub type Subscription = BoxStream<'static, Result<SubscriptionEvent>>;

/// A sequence number and a place in it.
type Row = (Sequence, i64);
const WHOLE: i64 = i64::MAX;

/// The last row sent. A file takes its sequence number when its import starts, and may commit after messages
/// with higher ones; so files and messages are each in order, but not with each other.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
struct Position {
    pushed: Row,
    imported: Row,
}

impl Position {
    fn end_of(state: &State) -> Self {
        let pushed = state.visible().next_back().map_or(state.stored.pushed_through, |message| message.record.sequence);
        Self { pushed: (pushed, WHOLE), imported: (state.stored.last_import, WHOLE) }
    }
}

impl Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let text = |(sequence, place): Row| {
            if place == WHOLE { sequence.0.to_string() } else { format!("{}.{place}", sequence.0) }
        };
        write!(f, "{}-{}", text(self.pushed), text(self.imported))
    }
}

impl FromStr for Position {
    type Err = ();

    fn from_str(id: &str) -> Result<Self, ()> {
        let row = |text: &str| {
            let (sequence, place) =
                text.split_once('.').map_or((text, Ok(WHOLE)), |(sequence, place)| (sequence, place.parse()));
            Ok::<_, ()>((Sequence(sequence.parse().map_err(drop)?), place.map_err(drop)?))
        };
        let (pushed, imported) = id.split_once('-').ok_or(())?;
        Ok(Self { pushed: row(pushed)?, imported: row(imported)? })
    }
}

impl Lake {
    /// The start is fixed before this returns: no row that is acknowledged afterwards is missed.
    pub async fn subscribe(&self, caller: &Caller, sql: &str, start: Start) -> Result<Subscription> {
        tracing::debug!(caller = caller.name, sql, "subscribe");
        let loaded = self.0.configuration.refresh(&self.0.tables).await;
        let query = self.0.engine.row_query(self.catalog(&loaded), sql).await?;
        let table =
            loaded.project.data_object(&query.object).and_then(|object| self.0.tables.get(&object.table_name()?));
        let table = table.ok_or_else(|| {
            Error::invalid(format!(
                "{} is not one of the lake's own tables, and only those can be followed. Query it instead.",
                query.object
            ))
        })?;
        let end = Position::end_of(&table.state.lock());
        let position = match &start {
            Start::Now => end,
            Start::Beginning => Position::default(),
            Start::After(id) => id
                .parse()
                .ok()
                .filter(|at: &Position| at.pushed <= end.pushed && at.imported <= end.imported)
                .ok_or_else(|| {
                    Error::invalid(format!(
                        "\"{id}\" is not the id of an event of {}. Leave it out to start at now.",
                        query.object
                    ))
                })?,
        };
        let (events, mut receiver) = mpsc::channel(1);
        let subscriber = Subscriber {
            lake: self.clone(),
            sql: sql.to_owned(),
            query: Arc::new(query),
            compiled: None,
            has_nothing_older: if matches!(start, Start::Beginning) { end.imported.0 } else { Sequence::default() },
            table,
            position,
            events: events.clone(),
        };
        let closing = self.0.closing.clone();
        self.0.tasks.spawn(closing.run_until_cancelled_owned(async move {
            tokio::select! {
                Err(error) = subscriber.run() => drop(events.send(Err(error)).await),
                () = events.closed() => {}
            }
        }));
        Ok(futures::stream::poll_fn(move |context| receiver.poll_recv(context)).boxed())
    }
}

struct Subscriber {
    lake: Lake,
    table: Arc<Table>,
    sql: String,
    query: Arc<RowQuery>,
    /// When, and for which schema of the table.
    compiled: Option<(Instant, SchemaRef)>,
    position: Position,
    /// Rows that imports up to this one removed were never sent, so they call for no reset.
    has_nothing_older: Sequence,
    events: mpsc::Sender<Result<SubscriptionEvent>>,
}

#[derive(Clone, Copy)]
enum Origin {
    Pushed,
    Imported,
}

impl Subscriber {
    async fn run(mut self) -> Result<()> {
        let mut changes = self.table.changed.subscribe();
        let mut catching_up_to = Some(Position::end_of(&self.table.state.lock()));
        loop {
            let is_reached =
                |goal: &mut Position| self.position.pushed >= goal.pushed && self.position.imported >= goal.imported;
            if catching_up_to.take_if(is_reached).is_some() {
                self.send(SubscriptionEvent::CaughtUp { id: self.position.to_string() }).await;
            }
            changes.mark_unchanged();
            if self.position == Position::end_of(&self.table.state.lock()) {
                changes.changed().await.map_err(Error::internal)?;
            } else {
                self.read_on().await?;
            }
        }
    }

    /// Sends what the files have that is new, or if that is nothing, some of the messages in memory.
    async fn read_on(&mut self) -> Result<()> {
        let (schema, stored, imports, messages) = {
            let state = self.table.state.lock();
            let (sequence, place) = self.position.pushed;
            let is_in_memory = self.position.pushed >= (state.stored.pushed_through, WHOLE)
                && self.position.imported == (state.stored.last_import, WHOLE);
            let mut allowance = if is_in_memory { PINNED_BYTES } else { 0 };
            let messages =
                state.visible_from(if place == WHOLE { sequence.next() } else { sequence }).take_while(|message| {
                    let is_allowed = allowance > 0;
                    allowance = allowance.saturating_sub(message.memory.bytes);
                    is_allowed
                });
            let messages: Vec<_> = messages.map(|message| (message.record.sequence, message.batches.clone())).collect();
            (state.visible_schema(), Arc::clone(&state.stored), Arc::clone(&state.imports), messages)
        };
        self.compile_for(schema).await?;

        for (&import, &has_removed) in imports.range(self.position.imported.0..) {
            if has_removed && import > self.position.imported.0.max(self.has_nothing_older) {
                self.position.imported = (import, 0);
                self.send(SubscriptionEvent::Reset { id: self.position.to_string() }).await;
            }
            for file in stored.files.iter().filter(|file| file.sequences().0 == import) {
                self.send_file(file, Origin::Imported).await?;
            }
        }
        self.position.imported = (stored.last_import, WHOLE);
        if self.position.pushed < (stored.pushed_through, WHOLE) {
            for file in stored.files.iter().filter(|file| !imports.contains_key(&file.sequences().0)) {
                self.send_file(file, Origin::Pushed).await?;
            }
            self.position.pushed = (stored.pushed_through, WHOLE);
        }
        for (sequence, batches) in messages {
            for batch in batches {
                self.send_rows(&batch, Origin::Pushed).await?;
            }
            self.position.pushed = (sequence, WHOLE);
        }
        Ok(())
    }

    async fn compile_for(&mut self, schema: SchemaRef) -> Result<()> {
        if self.compiled.as_ref().is_none_or(|(at, known)| at.elapsed() > RECOMPILE_AFTER || *known != schema) {
            let catalog = self.lake.catalog(&self.lake.0.configuration.current());
            self.query = Arc::new(self.lake.0.engine.row_query(catalog, &self.sql).await?);
            self.compiled = Some((Instant::now(), schema));
        }
        Ok(())
    }

    fn last_sent(&mut self, origin: Origin) -> &mut Row {
        match origin {
            Origin::Pushed => &mut self.position.pushed,
            Origin::Imported => &mut self.position.imported,
        }
    }

    async fn send_file(&mut self, file: &DataFile, origin: Origin) -> Result<()> {
        if (file.sequences().1, WHOLE) <= *self.last_sent(origin) {
            return Ok(());
        }
        let (file, reads) = (file.clone(), Arc::clone(&self.query.reads));
        let mut batches = self.lake.0.engine.compute(move || read_with_origin(&file, &reads)).await?;
        loop {
            let next;
            (next, batches) = self.lake.0.engine.compute(move || Ok((batches.next().transpose()?, batches))).await?;
            let Some(batch) = next else { return Ok(()) };
            self.send_rows(&batch, origin).await?;
        }
    }

    async fn send_rows(&mut self, batch: &RecordBatch, origin: Origin) -> Result<()> {
        let column = |name| batch.column_by_name(name).and_then(|array| array.as_primitive_opt::<Int64Type>());
        let origins = column(stored::SEQUENCE_COLUMN).zip(column(stored::PLACE_COLUMN));
        let (sequences, places) = origins.ok_or_else(|| Error::internal("a row has no origin"))?;
        let row = |index| (Sequence::from_i64(sequences.value(index)), places.value(index));
        let last_sent = *self.last_sent(origin);
        let first_new = (0..batch.num_rows()).find(|&index| row(index) > last_sent).unwrap_or(batch.num_rows());
        for start in (first_new..batch.num_rows()).step_by(EVENT_ROWS) {
            let (part, query) = (batch.slice(start, EVENT_ROWS.min(batch.num_rows() - start)), Arc::clone(&self.query));
            *self.last_sent(origin) = row(start + part.num_rows() - 1);
            let rows = self.lake.0.engine.compute(move || query.apply(&part)).await?;
            if rows.num_rows() > 0 {
                self.send(SubscriptionEvent::Insert { id: self.position.to_string(), rows }).await;
            }
        }
        Ok(())
    }

    /// If the reader has left, the task that runs this is about to drop it.
    async fn send(&self, event: SubscriptionEvent) {
        self.events.send(Ok(event)).await.ok();
    }
}

/// An action's rows have no hidden columns, and are numbered as they are read.
fn read_with_origin(
    file: &DataFile,
    reads: &SchemaRef,
) -> Result<impl Iterator<Item = Result<RecordBatch>> + Send + use<>> {
    let (mut origin, schema) = (file.origin, with_origin_columns(reads));
    Ok(file.read(&schema)?.map(move |batch| {
        let Some((sequence, place)) = &mut origin else { return batch };
        let batch = batch?;
        let (first, visible) = (*place, Vec::from_iter(0..batch.num_columns() - 2));
        *place += batch.num_rows() as i64;
        with_origin(&batch.project(&visible).or_bug()?, *sequence, (first..*place).collect())
    }))
}
