//! The thread that writes the log. All that is queued when it wakes shares one sync.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::PathBuf;
use std::sync::mpsc::Receiver;

use bytes::Bytes;
use limna_model::{Error, ErrorKind};
use tokio::sync::watch;

use super::{Progress, Sequence, segment_path};
use crate::durable;

const SEGMENT_BYTES: usize = 64 << 20;

pub(super) enum Command {
    Append(Sequence, [Bytes; 2]),
    ReleaseBefore(Sequence),
}

pub(super) struct Writer {
    pub(super) folder: PathBuf,
    pub(super) segments: Vec<Sequence>,
    pub(super) next: Sequence,
    /// The last segment and its length, once it has been written to in this run.
    pub(super) open: Option<(BufWriter<File>, usize)>,
}

impl Writer {
    /// Stops for good at the first failure: after a failed sync, nothing tells what reached the disk.
    pub(super) fn run(mut self, commands: &Receiver<Command>, progress: &watch::Sender<Progress>) {
        while let Ok(first) = commands.recv() {
            if let Err(cause) = self.write_group(std::iter::once(first).chain(commands.try_iter()).collect(), progress)
            {
                let message = format!("Could not write the log: {cause}. Free or repair the disk, and restart Limna.");
                tracing::error!("{message}");
                progress.send_modify(|progress| progress.failure = Some(Error::new(ErrorKind::Storage, message)));
                return;
            }
        }
    }

    fn write_group(&mut self, commands: Vec<Command>, progress: &watch::Sender<Progress>) -> io::Result<()> {
        let (mut release, before) = (None, self.next);
        for command in commands {
            match command {
                Command::Append(sequence, parts) => self.append(sequence, &parts)?,
                Command::ReleaseBefore(sequence) => release = release.max(Some(sequence)),
            }
        }
        if self.next != before {
            self.sync()?;
            progress.send_modify(|progress| progress.durable_before = self.next);
        }
        release.map_or(Ok(()), |sequence| self.release_before(sequence))
    }

    fn append(&mut self, sequence: Sequence, parts: &[Bytes]) -> io::Result<()> {
        if self.open.as_ref().is_none_or(|(_, length)| *length >= SEGMENT_BYTES) {
            self.start_segment()?;
        }
        if let Some((file, length)) = &mut self.open {
            for part in parts {
                file.write_all(part)?;
                *length += part.len();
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
        durable::sync_folder(&self.folder)?;
        self.open = Some((BufWriter::with_capacity(64 << 10, file), 0));
        if self.segments.last() != Some(&self.next) {
            self.segments.push(self.next);
        }
        Ok(())
    }

    /// The last segment always stays, even if empty: its name keeps sequence numbers from going back.
    fn release_before(&mut self, sequence: Sequence) -> io::Result<()> {
        if sequence >= self.next && self.segments.last().is_some_and(|&start| start < self.next) {
            self.start_segment()?;
        }
        while self.segments.get(1).is_some_and(|&following| following <= sequence) {
            fs::remove_file(segment_path(&self.folder, self.segments.remove(0)))?;
        }
        Ok(())
    }
}
