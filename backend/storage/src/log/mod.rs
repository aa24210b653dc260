//! The lake's one write-ahead log: pushed messages as they came, until `raw` and Delta have them.

mod frame;
mod recovery;
mod writer;

use std::collections::VecDeque;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, mpsc};
use std::thread::JoinHandle;

use bytes::Bytes;
use limna_model::{Context, Error, ErrorKind, Format, Result};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::sync::watch;

pub use self::recovery::Recovery;
use self::writer::{Command, Writer};

const FOLDER: &str = "log";

/// Orders all that enters a lake. It starts at 1 and never goes back.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Sequence(pub u64);

impl Sequence {
    #[must_use]
    pub fn next(self) -> Self {
        Self(self.0 + 1)
    }

    /// As tables and the metadata database hold it.
    pub fn as_i64(self) -> i64 {
        self.0.cast_signed()
    }

    pub fn from_i64(number: i64) -> Self {
        Self(number.unsigned_abs())
    }
}

/// What the log says about a record, beside its bytes.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Envelope {
    /// The stream's permanent id.
    pub stream: i64,
    /// Microseconds since 1970.
    pub arrived_at: i64,
    pub caller: String,
    /// The version of the decoding settings.
    pub decoding: i64,
    /// The message's content type. None for the empty record with which a file takes its sequence number.
    pub format: Option<Format>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub idempotency_key: Option<String>,
    /// Who sent it, and how far that one has got in its own input with this message.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cursor: Option<(String, String)>,
    /// For a blob: a JSON object with what its sender says of it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub about: Option<String>,
    /// For an empty record: a silent table's name, and the time that its now moves to.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tick: Option<(String, i64)>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LogRecord {
    pub sequence: Sequence,
    pub envelope: Envelope,
    pub body: Bytes,
}

struct Progress {
    durable_before: Sequence,
    failure: Option<Error>,
    /// The numbers that the latest failures cost, each with its failure.
    lost: VecDeque<(Range<Sequence>, Error)>,
}

impl Progress {
    fn resume_at(&mut self, next: Sequence) {
        const REMEMBERED: usize = 100;
        self.lost.extend(self.failure.take().map(|failure| (self.durable_before..next, failure)));
        self.lost.drain(..self.lost.len().saturating_sub(REMEMBERED));
        self.durable_before = next;
    }

    /// None while it is on its way.
    fn fate(&self, sequence: Sequence) -> Option<Result<()>> {
        match self.lost.iter().find(|(numbers, _)| numbers.contains(&sequence)) {
            Some((_, failure)) => Some(Err(failure.clone())),
            None if self.durable_before > sequence => Some(Ok(())),
            None => self.failure.clone().map(Err),
        }
    }
}

/// The queue to the writer is bounded by its callers, who hold room in the temporary container for each record.
pub struct Log {
    folder: PathBuf,
    queue: Mutex<Queue>,
    progress: watch::Receiver<Progress>,
    /// A backup holds a clone.
    holds: Arc<()>,
}

struct Queue {
    next: Sequence,
    writer: Option<(mpsc::Sender<Command>, JoinHandle<()>)>,
}

fn segment_path(folder: &Path, start: Sequence) -> PathBuf {
    folder.join(format!("{:020}.log", start.0))
}

impl Log {
    fn start(folder: PathBuf, segments: Vec<Sequence>, next: Sequence) -> Result<Self> {
        let (sender, commands) = mpsc::channel();
        let (report, progress) =
            watch::channel(Progress { durable_before: next, failure: None, lost: VecDeque::new() });
        let writer = Writer { folder: folder.clone(), segments, next, open: None, unsynced: Vec::new() };
        let thread = std::thread::Builder::new().name("limna-log".into()).spawn(move || writer.run(&commands, &report));
        let writer = Some((sender, thread.could_not("start the log's writer")?));
        Ok(Self { folder, queue: Mutex::new(Queue { next, writer }), progress, holds: Arc::default() })
    }

    /// Numbers the record and queues it. It is not durable until [`Self::wait_durable`] says so.
    pub fn append(&self, envelope: Envelope, body: Bytes) -> Result<LogRecord> {
        let unnumbered = frame::Unnumbered::new(&envelope, body.clone())?;
        let mut queue = self.queue.lock();
        self.progress.borrow().failure.clone().map_or(Ok(()), Err)?;
        let sequence = queue.next;
        let command = Command::Append(sequence, unnumbered.into_parts(sequence));
        queue.writer.as_ref().and_then(|(sender, _)| sender.send(command).ok()).ok_or_else(|| self.failure())?;
        queue.next = sequence.next();
        Ok(LogRecord { sequence, envelope, body })
    }

    /// Returns once this record and all before it are on disk.
    pub async fn wait_durable(&self, sequence: Sequence) -> Result<()> {
        let mut progress = self.progress.clone();
        let fate = progress
            .wait_for(|progress| progress.fate(sequence).is_some())
            .await
            .ok()
            .and_then(|own| own.fate(sequence));
        fate.unwrap_or_else(|| Err(self.failure()))
    }

    /// Tries to go on after a failure. First forget all records after [`Self::durable_through`], which are lost. Blocks.
    pub fn resume(&self) {
        let ((tried, done), queue) = (mpsc::channel(), self.queue.lock());
        queue.writer.as_ref().and_then(|(sender, _)| sender.send(Command::Resume(queue.next, tried)).ok());
        drop(queue);
        done.recv().ok();
    }

    /// No record is released until the result is dropped.
    pub fn hold(&self) -> impl Sized + Send + use<> {
        Arc::clone(&self.holds)
    }

    /// Copies the records up to this durable one into another `data/` folder. Blocks.
    pub fn copy_through(&self, last: Sequence, data: &Path) -> Result<()> {
        recovery::copy_through(&self.folder, last, &data.join(FOLDER)).could_not("copy the log")
    }

    /// This record and all before it are on disk.
    pub fn durable_through(&self) -> Sequence {
        Sequence(self.progress.borrow().durable_before.0.saturating_sub(1))
    }

    /// The number that the next record will get.
    pub fn next_sequence(&self) -> Sequence {
        self.queue.lock().next
    }

    /// Says that no record before this one is needed any more.
    pub fn release_before(&self, sequence: Sequence) {
        if let Some((sender, _)) = self.queue.lock().writer.as_ref().filter(|_| Arc::strong_count(&self.holds) == 1) {
            sender.send(Command::ReleaseBefore(sequence)).ok();
        }
    }

    pub fn has_failed(&self) -> bool {
        self.progress.borrow().failure.is_some()
    }

    /// Damage and failures that a person should know of.
    pub fn problems(&self) -> Vec<String> {
        let failure = self.progress.borrow().failure.clone();
        recovery::damage_reports(&self.folder).into_iter().chain(failure.map(|error| error.message)).collect()
    }

    /// Finishes what is queued, and refuses more.
    pub fn close(&self) {
        let writer = self.queue.lock().writer.take();
        if let Some((sender, thread)) = writer {
            drop(sender);
            thread.join().ok();
        }
    }

    fn failure(&self) -> Error {
        let closing = || Error::new(ErrorKind::Storage, "Limna is shutting down. Send it again once it is back.");
        self.progress.borrow().failure.clone().unwrap_or_else(closing)
    }
}

impl Drop for Log {
    fn drop(&mut self) {
        self.close();
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;
    use crate::DataFolder;

    fn reopen(data: &DataFolder) -> (Log, Vec<(u64, Bytes)>) {
        let mut recovery = Recovery::start(data).unwrap();
        let mut records = Vec::new();
        while let Some(segment) = recovery.next_segment().unwrap() {
            records.extend(segment.into_iter().map(|record| (record.sequence.0, record.body)));
        }
        (recovery.finish(Sequence(0)).unwrap(), records)
    }

    fn append(log: &Log, body: &'static str) -> u64 {
        let envelope = Envelope { stream: 1, caller: "owner".into(), decoding: 1, ..Envelope::default() };
        log.append(envelope, body.into()).unwrap().sequence.0
    }

    /// A closed log of three equally long records, with its one segment's path and bytes.
    fn three_records() -> (tempfile::TempDir, DataFolder, PathBuf, Vec<u8>) {
        let lake = tempfile::tempdir().unwrap();
        let data = DataFolder::open(lake.path()).unwrap();
        let (log, _) = reopen(&data);
        assert_eq!(["one", "two", "six"].map(|body| append(&log, body)), [1, 2, 3]);
        log.close();
        let path = segment_path(&data.path().join("log"), Sequence(1));
        let bytes = fs::read(&path).unwrap();
        (lake, data, path, bytes)
    }

    #[test]
    fn a_tail_torn_anywhere_is_trimmed_without_complaint() {
        let (_lake, data, path, whole) = three_records();
        let two_records = whole.len() / 3 * 2;
        let zero_filled = [&whole[..two_records], &[0; 100]].concat();
        for torn in (two_records..whole.len()).map(|length| &whole[..length]).chain([&zero_filled[..]]) {
            fs::write(&path, torn).unwrap();
            let (log, records) = reopen(&data);
            assert_eq!(records, [(1, "one".into()), (2, "two".into())]);
            assert_eq!((log.problems(), fs::read(&path).unwrap().len()), (Vec::new(), two_records));
        }
    }

    #[test]
    fn a_flipped_bit_anywhere_costs_one_record_and_is_reported_and_kept() {
        let (_lake, data, path, whole) = three_records();
        for at in 0..whole.len() {
            let mut damaged = whole.clone();
            damaged[at] ^= 0x10;
            fs::write(&path, &damaged).unwrap();
            let (log, records) = reopen(&data);
            let lost = (at / (whole.len() / 3) + 1) as u64;
            let numbers: Vec<u64> = records.iter().map(|(sequence, _)| *sequence).collect();
            assert_eq!(numbers, (1..=3).filter(|&number| number != lost).collect::<Vec<_>>(), "byte {at}");
            assert_eq!(log.problems().len(), 1);
            assert!(log.next_sequence().0 > 3);
            assert_eq!(fs::read(segment_path(&data.path().join("log/damaged"), Sequence(1))).unwrap(), damaged);
        }
    }

    #[test]
    fn numbers_go_on_after_the_log_is_emptied() {
        let (_lake, data, _, _) = three_records();
        let (log, _) = reopen(&data);
        log.release_before(Sequence(3));
        log.close();
        let (log, records) = reopen(&data);
        assert_eq!(records.len(), 3, "a segment stays while one of its records is needed");
        log.release_before(Sequence(4));
        log.close();
        let (log, records) = reopen(&data);
        assert_eq!((records.len(), append(&log, "four")), (0, 4));
    }
}
