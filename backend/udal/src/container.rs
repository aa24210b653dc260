//! The temporary container: for each table, its Delta version and the messages that came after it.
//!
//! Both are swapped under one lock, which is why a query sees each row exactly once.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::sync::Arc;
use std::time::Instant;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use limna_connectors::Confinement;
use limna_formats::Reject;
use limna_metadata::{RawStatus, RejectedRecord, Repository};
use limna_model::Result;
use limna_model::wire::PushAnswer;
use limna_storage::{DataFolder, DeltaTable, History, Log, LogRecord, Sequence, Stored, TableView, ValueRange};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::sync::{Mutex as AsyncMutex, watch};

use crate::metrics::Rate;
use crate::replication::Published;
use crate::room::Held;

/// How far into a table. A file takes its sequence number when its import starts, and may commit after messages with
/// higher ones. So messages are in order among themselves, and so are imports and writes, but not with each other.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Position {
    pub(crate) pushed: Sequence,
    pub(crate) imported: Sequence,
}

impl Position {
    /// False for a cursor in a table that has since been deleted and begun anew.
    pub(crate) fn is_within(self, end: Self) -> bool {
        self.pushed <= end.pushed && self.imported <= end.imported
    }

    pub(crate) fn furthest(self, other: Self) -> Self {
        Self { pushed: self.pushed.max(other.pushed), imported: self.imported.max(other.imported) }
    }

    pub(crate) fn nearest(self, other: Self) -> Self {
        Self { pushed: self.pushed.min(other.pushed), imported: self.imported.min(other.imported) }
    }

    pub(crate) fn end_of(stored: &Stored) -> Self {
        Self { pushed: stored.pushed_through, imported: stored.last_import }
    }
}

/// A pushed message with its rows.
pub(crate) struct Message {
    pub(crate) record: LogRecord,
    /// The table's schema once this message is in it.
    pub(crate) schema: SchemaRef,
    pub(crate) batches: Vec<RecordBatch>,
    pub(crate) rejects: Vec<Reject>,
    pub(crate) taken_at: Instant,
    pub(crate) memory: Held,
}

impl Message {
    pub(crate) fn answer(&self) -> PushAnswer {
        let accepted = self.batches.iter().map(|batch| batch.num_rows() as u64).sum();
        PushAnswer { accepted, rejected: self.rejects.len() as u64 }
    }

    pub(crate) fn rejected_records(&self) -> impl Iterator<Item = RejectedRecord> {
        self.rejects
            .iter()
            .map(|reject| rejected_record(reject.clone(), self.record.sequence, self.record.envelope.arrived_at))
    }

    fn key(&self) -> Option<(i64, String)> {
        Some((self.record.envelope.stream, self.record.envelope.idempotency_key.clone()?))
    }
}

pub(crate) fn rejected_record(reject: Reject, sequence: Sequence, at: i64) -> RejectedRecord {
    let Reject { place, line, reason, excerpt } = reject;
    RejectedRecord {
        seq: sequence.as_i64(),
        place: place.cast_signed(),
        at,
        line: line.map(u64::cast_signed),
        reason,
        excerpt,
    }
}

/// Locks are taken in the order of the fields.
pub(crate) struct Table {
    pub(crate) name: String,
    pub(crate) history: History,
    pub(crate) rebuilding: AsyncMutex<()>,
    /// Held throughout an import, and while the table is being declared.
    pub(crate) importing: AsyncMutex<()>,
    /// Held while a message takes its place in the log, and while an import commits.
    pub(crate) admitting: AsyncMutex<()>,
    pub(crate) delta: AsyncMutex<DeltaTable>,
    pub(crate) state: Mutex<State>,
    /// Fires when there are new rows to see.
    pub(crate) changed: watch::Sender<()>,
}

pub(crate) struct State {
    pub(crate) stored: Arc<Stored>,
    /// Of a replicated table that has changed since the lake was opened. It takes the place of `stored` for readers.
    pub(crate) replica: Option<Arc<Published>>,
    /// In the order of the log.
    messages: VecDeque<Arc<Message>>,
    /// How many of them are durable, and so may be seen.
    visible: usize,
    pub(crate) message_bytes: u64,
    by_key: HashMap<(i64, String), Arc<Message>>,
    pub(crate) archived_through: Sequence,
    /// The files that were imported or the writes of actions, and for each whether it removed rows.
    pub(crate) imports: Arc<BTreeMap<Sequence, bool>>,
    pub(crate) rate: Rate,
    /// The ticks that are in the log, and not yet in the metadata repository.
    pub(crate) ticks: VecDeque<(Sequence, i64)>,
    /// The repository has the ticks up to this one.
    pub(crate) ticked_through: Sequence,
    /// The longitude and latitude of what was last sent to it.
    pub(crate) position_columns: Option<[String; 2]>,
    /// When it last got a version that the metadata repository has yet to hear of.
    pub(crate) unrecorded_since: Option<Instant>,
    /// Why the latest flush failed, and when.
    pub(crate) failure: Option<(String, Instant)>,
}

impl State {
    /// The schema that the next message is decoded against.
    pub(crate) fn newest_schema(&self) -> SchemaRef {
        Arc::clone(self.messages.back().map_or(&self.stored.schema, |message| &message.schema))
    }

    pub(crate) fn visible_schema(&self) -> SchemaRef {
        let stored = self.replica.as_ref().map_or(&self.stored.schema, |own| &own.view.schema);
        Arc::clone(self.visible().next_back().map_or(stored, |message| &message.schema))
    }

    pub(crate) fn is_replica(&self) -> bool {
        self.replica.is_some() || self.stored.replicated.is_some()
    }

    /// Without those of the messages in memory.
    pub(crate) fn stored_rows(&self) -> u64 {
        self.replica.as_ref().map_or_else(|| self.stored.rows(), |own| own.view.rows())
    }

    pub(crate) fn visible(&self) -> impl DoubleEndedIterator<Item = &Arc<Message>> {
        self.messages.range(..self.visible)
    }

    pub(crate) fn visible_from(&self, sequence: Sequence) -> impl Iterator<Item = &Arc<Message>> {
        let start = self.messages.partition_point(|message| message.record.sequence < sequence);
        self.messages.range(start.min(self.visible)..self.visible)
    }

    /// Shows the messages up to one that has become durable.
    pub(crate) fn show(&mut self, through: Sequence) {
        self.visible = self.visible.max(self.messages.partition_point(|message| message.record.sequence <= through));
    }

    /// Up to the last rows that can be seen. That of a replica is in its change log.
    pub(crate) fn end(&self) -> Position {
        let of_files =
            || self.stored.replicated.as_ref().map(|own| Position { pushed: own.pushed, imported: own.imported });
        if let Some(position) =
            self.replica.as_ref().map(|own| own.position).or_else(of_files).filter(|_| self.visible == 0)
        {
            return position;
        }
        let pushed = self.visible().next_back().map_or(self.stored.pushed_through, |message| message.record.sequence);
        Position { pushed, imported: self.stored.last_import }
    }

    pub(crate) fn messages(&self) -> impl DoubleEndedIterator<Item = &Arc<Message>> {
        self.messages.iter()
    }

    /// The first and last sequence number in memory, seen or not.
    pub(crate) fn held(&self) -> Option<(Sequence, Sequence)> {
        Some((self.messages.front()?.record.sequence, self.messages.back()?.record.sequence))
    }

    pub(crate) fn view(&self) -> TableView {
        if let Some(replica) = &self.replica {
            return replica.as_table(&self.stored);
        }
        let batches = self.visible().flat_map(|message| &message.batches).cloned().collect();
        TableView { schema: self.visible_schema(), stored: Arc::clone(&self.stored), batches }
    }

    pub(crate) fn with_key(&self, stream: i64, key: &str) -> Option<Arc<Message>> {
        self.by_key.get(&(stream, key.to_owned())).cloned()
    }

    pub(crate) fn push(&mut self, message: Arc<Message>) {
        self.by_key.extend(message.key().map(|key| (key, Arc::clone(&message))));
        self.message_bytes += message.memory.bytes;
        self.messages.push_back(message);
    }

    /// Moves on to a new Delta version, and lets go of the messages that it contains.
    pub(crate) fn swap(&mut self, stored: Arc<Stored>) {
        while let Some(message) = self.messages.pop_front_if(|message| message.record.sequence <= stored.pushed_through)
        {
            self.visible -= 1;
            self.message_bytes -= message.memory.bytes;
            message.key().and_then(|key| self.by_key.remove(&key));
        }
        // Something else has written it, and it is a replica no more.
        self.replica.take_if(|_| stored.replicated.is_none() && stored.version != self.stored.version);
        (self.stored, self.unrecorded_since) = (stored, Some(Instant::now()));
    }

    /// Whether the column has integers that a double would round, such as 18-digit ids.
    pub(crate) fn has_long_integers(&self, column: &str) -> bool {
        let batches = self.messages.iter().flat_map(|message| &message.batches);
        let in_memory = batches.filter_map(|batch| ValueRange::of(batch.column_by_name(column)?));
        let mut ranges = self.stored.files.iter().filter_map(|file| file.range(column)).chain(in_memory);
        ranges.any(|range| matches!(range, ValueRange::Integer(low, high) if low.unsigned_abs().max(high.unsigned_abs()) > 1 << 53))
    }
}

impl Table {
    pub(crate) fn stored(&self) -> Arc<Stored> {
        Arc::clone(&self.state.lock().stored)
    }

    /// While the log is failing: lets go of what it did not get, which nobody has been told was taken.
    pub(crate) fn forget_lost(&self, log: &Log) {
        let mut state = self.state.lock();
        let (true, last) = (log.has_failed(), log.durable_through()) else { return };
        while let Some(message) = state.messages.pop_back_if(|message| message.record.sequence > last) {
            state.message_bytes -= message.memory.bytes;
            message.key().and_then(|key| state.by_key.remove(&key));
        }
        state.ticks.retain(|(sequence, _)| *sequence <= last);
    }

    /// Lets queries and subscribers see the messages up to one that has become durable.
    pub(crate) fn show_through(&self, sequence: Sequence) {
        self.state.lock().show(sequence);
        self.changed.send_replace(());
    }
}

/// The open tables, by their folder's name. One stays open even if the configuration drops it, so that it is flushed.
pub(crate) struct Tables {
    pub(crate) data: Arc<DataFolder>,
    pub(crate) repository: Repository,
    pub(crate) open: Mutex<HashMap<String, Arc<Table>>>,
    pub(crate) opening: AsyncMutex<()>,
    pub(crate) confinement: Confinement,
}

impl Tables {
    pub(crate) fn all(&self) -> Vec<Arc<Table>> {
        self.open.lock().values().cloned().collect()
    }

    pub(crate) fn get(&self, name: &str) -> Option<Arc<Table>> {
        self.check_reach(name).ok().and_then(|()| self.open.lock().get(name).cloned())
    }

    fn check_reach(&self, name: &str) -> Result<()> {
        if name.contains('/') { self.confinement.check_path(name) } else { Ok(()) }
    }

    pub(crate) async fn get_or_open(&self, name: &str) -> Result<Arc<Table>> {
        self.check_reach(name)?;
        self.open_anywhere(name).await
    }

    /// Also one that is out of the configuration's reach now, but has rows in the log.
    pub(crate) async fn open_anywhere(&self, name: &str) -> Result<Arc<Table>> {
        let known = || self.open.lock().get(name).cloned();
        if let Some(table) = known() {
            return Ok(table);
        }
        let _one_at_a_time = self.opening.lock().await;
        if let Some(table) = known() {
            return Ok(table);
        }
        let delta = DeltaTable::open(&self.data, name).await?;
        self.repository.settle_rebuild(name, delta.stored().last_rebuild.as_i64()).await?;
        let state = State {
            stored: delta.stored(),
            replica: None,
            messages: VecDeque::new(),
            visible: 0,
            message_bytes: 0,
            by_key: HashMap::new(),
            archived_through: Sequence::from_i64(self.repository.archived_through(name).await?),
            imports: Arc::new(self.settle_imports(name, &delta.stored()).await?),
            rate: Rate::default(),
            ticks: VecDeque::new(),
            ticked_through: Sequence::from_i64(
                self.repository.last_tick(name, i64::MAX).await?.map_or(0, |tick| tick.0),
            ),
            position_columns: None,
            unrecorded_since: None,
            failure: None,
        };
        let table = Arc::new(Table {
            name: name.to_owned(),
            history: delta.history(),
            rebuilding: AsyncMutex::default(),
            importing: AsyncMutex::default(),
            admitting: AsyncMutex::default(),
            delta: AsyncMutex::new(delta),
            state: Mutex::new(state),
            changed: watch::Sender::default(),
        });
        self.open.lock().insert(name.to_owned(), Arc::clone(&table));
        Ok(table)
    }

    /// As [`Self::get_or_open`], with what another program has committed to a table that has a path of its own.
    pub(crate) async fn fresh(&self, name: &str) -> Result<Arc<Table>> {
        let table = self.get_or_open(name).await?;
        if name.contains('/') {
            let mut delta = table.delta.lock().await;
            if delta.refresh().await? {
                self.announce(&table, delta.stored()).await?;
            }
        }
        Ok(table)
    }

    /// Shows a version that came by neither a push nor an import. The caller holds `delta`.
    pub(crate) async fn announce(&self, table: &Table, stored: Arc<Stored>) -> Result<()> {
        let imports = self.settle_imports(&table.name, &stored).await;
        let mut state = table.state.lock();
        state.swap(stored);
        state.imports = Arc::new(imports?);
        table.changed.send_replace(());
        Ok(())
    }

    /// A file that was pending at a crash counts as imported exactly if the table's log has its mark.
    async fn settle_imports(&self, name: &str, stored: &Stored) -> Result<BTreeMap<Sequence, bool>> {
        let writes = stored.files.iter().filter_map(|file| Some((file.origin?.0, false)));
        let removal = (stored.last_removal > Sequence::default()).then_some((stored.last_removal, true));
        let mut imports: BTreeMap<Sequence, bool> = writes.chain(removal).collect();
        for file in self.repository.imports(name).await? {
            let sequence = Sequence::from_i64(file.first_seq);
            if file.status == RawStatus::Pending {
                let error = (sequence != stored.last_import)
                    .then_some("Limna stopped before the rows were stored. Import it again.");
                self.repository.settle_import(file.first_seq, error).await?;
                if error.is_some() {
                    continue;
                }
            }
            imports.insert(sequence, file.replaced > 0);
        }
        Ok(imports)
    }
}
