use std::fs::File;
use std::io::{self, Cursor, Read};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use bytes::Bytes;
use flate2::read::MultiGzDecoder;
use limna_model::{Context, Error, Format, Result};

/// A message is decoded whole in memory, so it may not unpack without limit as a streamed file may.
const MAX_UNPACKED_MESSAGE_BYTES: u64 = 256 << 20;

/// A file or message that can be read any number of times.
#[derive(Clone, Debug)]
pub struct Input {
    /// A file's name, or for a message that of its stream.
    pub(crate) name: String,
    pub(crate) origin: Origin,
    /// What the sender says a message is. A file is judged by its content.
    pub(crate) stated_format: Option<Format>,
    pub(crate) bytes_read: Arc<AtomicU64>,
}

#[derive(Clone, Debug)]
pub(crate) enum Origin {
    File(PathBuf),
    Message(Bytes),
}

impl Input {
    pub fn file(name: &str, path: PathBuf) -> Self {
        Self { name: name.to_owned(), origin: Origin::File(path), stated_format: None, bytes_read: Arc::default() }
    }

    pub fn message(stream: &str, format: Format, body: Bytes) -> Self {
        let origin = Origin::Message(body);
        Self { name: stream.to_owned(), origin, stated_format: Some(format), bytes_read: Arc::default() }
    }

    /// How far the latest reader has got, in bytes as stored.
    pub fn bytes_read(&self) -> u64 {
        self.bytes_read.load(Ordering::Relaxed)
    }

    /// The content from its start, and whether it had to be unpacked.
    pub(crate) fn open(&self) -> Result<(Box<dyn Read + Send>, bool)> {
        self.bytes_read.store(0, Ordering::Relaxed);
        let (stored, limit): (Box<dyn Read + Send>, u64) = match &self.origin {
            Origin::File(path) => (Box::new(File::open(path).could_not("open the file")?), u64::MAX),
            Origin::Message(body) => (Box::new(Cursor::new(body.clone())), MAX_UNPACKED_MESSAGE_BYTES),
        };
        let mut stored = Counted { inner: stored, count: Arc::clone(&self.bytes_read), limit: u64::MAX };
        let mut magic = Vec::new();
        stored.by_ref().take(4).read_to_end(&mut magic).could_not("read the file")?;
        let whole = Cursor::new(magic.clone()).chain(stored);
        let unpacked: Box<dyn Read + Send> = match magic[..] {
            [0x1f, 0x8b, ..] => Box::new(MultiGzDecoder::new(whole)),
            [0x28, 0xb5, 0x2f, 0xfd] => Box::new(zstd::Decoder::new(whole).could_not("unpack the file")?),
            _ => return Ok((Box::new(whole), false)),
        };
        Ok((Box::new(Counted { inner: unpacked, count: Arc::default(), limit }), true))
    }
}

pub(crate) fn read_error(line: u64, cause: &io::Error) -> Error {
    let remedy = match cause.kind() {
        io::ErrorKind::FileTooLarge => "Send it in smaller parts, or import it as a file.",
        _ => "The file seems damaged or cut off; get it again.",
    };
    Error::invalid(format!("line {line}: reading failed ({cause}). {remedy}"))
}

struct Counted<R> {
    inner: R,
    count: Arc<AtomicU64>,
    limit: u64,
}

impl<R: Read> Read for Counted<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.inner.read(buffer)?;
        if self.count.fetch_add(length as u64, Ordering::Relaxed) > self.limit {
            let message = format!("it unpacks to more than {} MiB", self.limit >> 20);
            return Err(io::Error::new(io::ErrorKind::FileTooLarge, message));
        }
        Ok(length)
    }
}
