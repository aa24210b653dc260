//! The thread that writes the log. All that is queued when it wakes shares one sync.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::PathBuf;
use std::sync::mpsc::{Receiver, Sender};

use bytes::Bytes;
use limna_model::{Error, ErrorKind};
use tokio::sync::watch;

use super::{Progress, Sequence, segment_path};
use crate::durable;

const SEGMENT_BYTES: u64 = 64 << 20;
/// With less room than this, the log would fail again at once.
const PROBE_BYTES: usize = 1 << 20;

pub(super) enum Command {
    Append(Sequence, [Bytes; 2]),
    ReleaseBefore(Sequence),
    /// Goes on after a failure, with this number. The sender hangs up once that has been tried.
    Resume(Sequence, Sender<()>),
}

pub(super) struct Writer {
    pub(super) folder: PathBuf,
    pub(super) segments: Vec<Sequence>,
    pub(super) next: Sequence,
    /// The last segment and its length, once it has been written to in this run.
    pub(super) open: Option<(BufWriter<File>, u64)>,
    /// The segments with records that are not acknowledged, each with its length before those.
    pub(super) unsynced: Vec<(Sequence, u64)>,
}

impl Writer {
    /// After a failure nothing tells what reached the disk, so all that was not acknowledged is taken out again.
    pub(super) fn run(mut self, commands: &Receiver<Command>, progress: &watch::Sender<Progress>) {
        while let Ok(first) = commands.recv() {
            let group: Vec<Command> = std::iter::once(first).chain(commands.try_iter()).collect();
            if progress.borrow().failure.is_some() {
                self.recover(group, progress);
            } else if let Err(cause) = self.write_group(group, progress) {
                let message = format!(
                    "Could not write the log: {cause}. Nothing was taken. Free or repair the disk, and send it again."
                );
                tracing::error!("{message}");
                self.take_back().ok();
                progress.send_modify(|progress| progress.failure = Some(Error::new(ErrorKind::Storage, message)));
            }
        }
    }

    fn write_group(&mut self, commands: Vec<Command>, progress: &watch::Sender<Progress>) -> io::Result<()> {
        let (mut release, before) = (None, self.next);
        for command in commands {
            match command {
                Command::Append(sequence, parts) => self.append(sequence, &parts)?,
                Command::ReleaseBefore(sequence) => release = release.max(Some(sequence)),
                Command::Resume(..) => {}
            }
        }
        if self.next != before {
            self.sync()?;
            self.unsynced.clear();
            progress.send_modify(|progress| progress.durable_before = self.next);
        }
        release.map_or(Ok(()), |sequence| self.release_before(sequence))
    }

    fn recover(&mut self, commands: Vec<Command>, progress: &watch::Sender<Progress>) {
        for command in commands {
            match command {
                Command::Append(..) => {}
                // This may be what makes room.
                Command::ReleaseBefore(sequence) => drop(self.take_back().and_then(|()| self.remove_before(sequence))),
                Command::Resume(next, _tried) if self.take_back().and_then(|()| self.probe()).is_ok() => {
                    self.next = next;
                    progress.send_modify(|progress| progress.resume_at(next));
                    tracing::info!("The log can be written again.");
                }
                Command::Resume(..) => {}
            }
        }
    }

    fn take_back(&mut self) -> io::Result<()> {
        // Dropped whole, it would write what it still holds.
        drop(self.open.take().map(|(file, _)| file.into_parts()));
        while let Some(&(start, length)) = self.unsynced.last() {
            let file = File::options().write(true).open(segment_path(&self.folder, start))?;
            file.set_len(length).and_then(|()| file.sync_all())?;
            self.unsynced.pop();
        }
        Ok(())
    }

    fn probe(&self) -> io::Result<()> {
        let mut file = tempfile::tempfile_in(&self.folder)?;
        file.write_all(&vec![0; PROBE_BYTES]).and_then(|()| file.sync_data())
    }

    fn append(&mut self, sequence: Sequence, parts: &[Bytes]) -> io::Result<()> {
        if self.open.as_ref().is_none_or(|(_, length)| *length >= SEGMENT_BYTES) {
            self.start_segment()?;
        }
        if let Some(((file, length), &start)) = self.open.as_mut().zip(self.segments.last()) {
            if self.unsynced.last().is_none_or(|(own, _)| *own != start) {
                self.unsynced.push((start, *length));
            }
            for part in parts {
                file.write_all(part)?;
                *length += part.len() as u64;
            }
        }
        self.next = sequence.next();
        Ok(())
    }

    fn sync(&mut self) -> io::Result<()> {
        let Some((file, _)) = &mut self.open else { return Ok(()) };
        file.flush()?;
        file.get_ref().sync_data()
    }

    fn start_segment(&mut self) -> io::Result<()> {
        self.sync()?;
        let file = File::options().create(true).append(true).open(segment_path(&self.folder, self.next))?;
        if self.segments.last() != Some(&self.next) {
            self.segments.push(self.next);
        }
        durable::sync_folder(&self.folder)?;
        let length = file.metadata()?.len();
        self.open = Some((BufWriter::with_capacity(64 << 10, file), length));
        Ok(())
    }

    /// The last segment always stays, even if empty: its name keeps sequence numbers from going back.
    fn release_before(&mut self, sequence: Sequence) -> io::Result<()> {
        if sequence >= self.next && self.segments.last().is_some_and(|&start| start < self.next) {
            self.start_segment()?;
        }
        self.remove_before(sequence)
    }

    fn remove_before(&mut self, sequence: Sequence) -> io::Result<()> {
        while self.segments.get(1).is_some_and(|&following| following <= sequence) {
            fs::remove_file(segment_path(&self.folder, self.segments.remove(0)))?;
        }
        Ok(())
    }
}
