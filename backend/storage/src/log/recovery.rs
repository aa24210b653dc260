//! Reads the log back at start.

use std::collections::VecDeque;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use bytes::{Buf, Bytes};
use limna_model::{Context, Result};

use super::frame::{self, Frame, MAGIC};
use super::{Log, LogRecord, Sequence, segment_path};
use crate::{DataFolder, durable};

const DAMAGED_FOLDER: &str = "damaged";

pub struct Recovery {
    folder: PathBuf,
    /// The sequence number that each segment starts at.
    segments: Vec<Sequence>,
    unread: VecDeque<Sequence>,
    next: Sequence,
}

impl Recovery {
    pub fn start(data: &DataFolder) -> Result<Self> {
        let folder = data.path().join(super::FOLDER);
        durable::create_folder(&folder).could_not("make the log's folder")?;
        let segments = segments(&folder).could_not("list the log")?;
        let next = segments.last().copied().unwrap_or(Sequence(1));
        Ok(Self { folder, unread: segments.iter().copied().collect(), segments, next })
    }

    /// The sound records of the next segment.
    ///
    /// A write that a crash cut short was never acknowledged, and is trimmed. A segment with any other damage is
    /// copied to `log/damaged/` first, and is reported for as long as the copy is there.
    pub fn next_segment(&mut self) -> Result<Option<Vec<LogRecord>>> {
        let Some(start) = self.unread.pop_front() else { return Ok(None) };
        let path = segment_path(&self.folder, start);
        let whole = Bytes::from(fs::read(&path).could_not(format_args!("read {}", path.display()))?);
        let (mut rest, mut records) = (whole.clone(), Vec::new());
        let mut is_damaged = false;
        while !rest.is_empty() {
            let length = match frame::read(&rest) {
                Frame::Whole { record, length } => {
                    self.next = self.next.max(record.sequence.next());
                    records.push(record);
                    rest.advance(length);
                    continue;
                }
                Frame::DamagedContent { length } => length,
                fault
                    if self.unread.is_empty()
                        && (matches!(fault, Frame::Unfinished) || rest.iter().all(|&b| b == 0)) =>
                {
                    break;
                }
                _ => rest[1..].windows(MAGIC.len()).position(|bytes| bytes == MAGIC).map_or(rest.len(), |at| at + 1),
            };
            is_damaged = true;
            rest.advance(length);
        }
        if is_damaged {
            let copy = segment_path(&self.folder.join(DAMAGED_FOLDER), start);
            durable::write(&copy, &whole, true).could_not("keep a copy of the damaged log")?;
            // The damaged records' numbers are unknown, but each took at least a byte.
            self.next = self.next.max(Sequence(start.0 + whole.len() as u64));
        }
        if !rest.is_empty() {
            let file = fs::File::options().write(true).open(&path).could_not("trim the log")?;
            file.set_len((whole.len() - rest.len()) as u64).could_not("trim the log")?;
        }
        // A record that was written but not yet synced is about to be served, so it has to last.
        let file = fs::File::options().write(true).open(&path);
        file.and_then(|file| file.sync_all()).could_not("sync the log")?;
        Ok(Some(records))
    }

    /// Opens the log for writing. No new record gets a number up to `highest_used`.
    pub fn finish(self, highest_used: Sequence) -> Result<Log> {
        Log::start(self.folder, self.segments, self.next.max(highest_used.next()))
    }
}

fn segments(folder: &Path) -> io::Result<Vec<Sequence>> {
    Ok(file_names(folder)?.iter().filter_map(|name| name.strip_suffix(".log")?.parse().ok().map(Sequence)).collect())
}

pub(super) fn copy_through(folder: &Path, last: Sequence, to: &Path) -> io::Result<()> {
    fs::create_dir_all(to)?;
    for start in segments(folder)?.into_iter().filter(|start| *start <= last.next()) {
        let whole = match fs::read(segment_path(folder, start)) {
            // It had been released just before.
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => continue,
            read => Bytes::from(read?),
        };
        let mut end = 0;
        loop {
            match frame::read(&whole.slice(end..)) {
                Frame::Whole { record, length } if record.sequence <= last => end += length,
                Frame::Whole { .. } | Frame::Unfinished => break,
                // Whoever opens the copy is told of the damage.
                _ => break end = whole.len(),
            }
        }
        fs::write(segment_path(to, start), &whole[..end])?;
    }
    Ok(())
}

pub(super) fn damage_reports(folder: &Path) -> Vec<String> {
    let report = |name: String| {
        format!(
            "The log file {name} was damaged on disk. Its sound records were taken in, but some pushed messages may be \
             missing. A copy is in data/log/{DAMAGED_FOLDER}; move it away once you have checked."
        )
    };
    file_names(&folder.join(DAMAGED_FOLDER)).unwrap_or_default().into_iter().map(report).collect()
}

fn file_names(folder: &Path) -> io::Result<Vec<String>> {
    let names = fs::read_dir(folder)?.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned()));
    let mut names = names.collect::<io::Result<Vec<_>>>()?;
    names.sort();
    Ok(names)
}
