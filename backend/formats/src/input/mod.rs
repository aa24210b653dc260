//! Where an input's bytes are, and how they are unpacked.

mod archive;
mod seekable;
pub(crate) mod text;

use std::fs::File;
use std::io::{self, Cursor, Read};
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use flate2::read::MultiGzDecoder;
use limna_model::{Context, Error, Format, Result};
use tempfile::NamedTempFile;

pub(crate) use self::archive::Archive;
pub use self::archive::bundle;
pub(crate) use self::seekable::Seekable;
use crate::limits::{MAX_UNPACKED_MESSAGE_BYTES, unpacks_too_far};
use crate::read::archive::Contents;

pub(crate) type Content = Box<dyn Read + Send>;

/// A file or message that can be read any number of times.
#[derive(Clone, Debug)]
pub struct Input {
    /// A file's name, or for a message that of its stream.
    pub(crate) name: String,
    origin: Origin,
    /// What the sender says a message is. A file is judged by its content.
    pub(crate) stated_format: Option<Format>,
    /// Of a message. It stands in for the time that an AIS sentence lacks.
    pub(crate) arrived_at: Option<i64>,
    /// Of a blob: a JSON object with what its sender says of it.
    pub(crate) about: Option<String>,
    pub(crate) bytes_read: Arc<AtomicU64>,
    /// If it is an archive: what is in it, which takes a look at each file.
    pub(crate) contents: Arc<OnceLock<Arc<Contents>>>,
}

#[derive(Clone, Debug)]
enum Origin {
    File(PathBuf),
    Message(Bytes),
    Member(Arc<Archive>, usize),
}

impl Input {
    fn new(name: &str, origin: Origin) -> Self {
        Self {
            name: name.to_owned(),
            origin,
            stated_format: None,
            arrived_at: None,
            about: None,
            bytes_read: Arc::default(),
            contents: Arc::default(),
        }
    }

    pub fn file(name: &str, path: PathBuf) -> Self {
        Self::new(name, Origin::File(path))
    }

    pub fn message(stream: &str, format: Format, body: Bytes, arrived_at: i64) -> Self {
        Self { stated_format: Some(format), arrived_at: Some(arrived_at), ..Self::new(stream, Origin::Message(body)) }
    }

    #[must_use]
    pub fn described(self, about: Option<String>) -> Self {
        Self { about, ..self }
    }

    /// How far the latest reader has got, in bytes as stored.
    pub fn bytes_read(&self) -> u64 {
        self.bytes_read.load(Ordering::Relaxed)
    }

    /// For a reader that does not go through the bytes in order.
    pub(crate) fn report(&self, done: u64, of: u64) {
        let size = match &self.origin {
            Origin::File(path) => path.metadata().map_or(0, |file| file.len()),
            _ => 0,
        };
        self.bytes_read.store((size as f64 * done as f64 / of.max(1) as f64) as u64, Ordering::Relaxed);
    }

    /// Its sender sees no notes, and so gets nothing assumed on their behalf.
    pub(crate) fn is_message(&self) -> bool {
        matches!(self.origin, Origin::Message(_))
    }

    /// The content from its start, and whether it had to be unpacked.
    pub(crate) fn open(&self) -> Result<(Content, bool)> {
        self.bytes_read.store(0, Ordering::Relaxed);
        let stored: Content = match &self.origin {
            Origin::File(path) => Box::new(File::open(path).could_not("open the file")?),
            Origin::Message(body) => Box::new(Cursor::new(body.clone())),
            Origin::Member(archive, index) => archive.open(*index)?,
        };
        let mut stored = Counted { inner: stored, count: Arc::clone(&self.bytes_read), own: Arc::default() };
        let (mut magic, packed) = (Vec::new(), Arc::clone(&stored.own));
        stored.by_ref().take(4).read_to_end(&mut magic).map_err(|cause| read_error(1, &cause))?;
        let whole = Cursor::new(magic.clone()).chain(stored);
        let inner: Content = match magic[..] {
            [0x1f, 0x8b, ..] => Box::new(MultiGzDecoder::new(whole)),
            // Some packers start with a frame that is to be skipped.
            [0x28, 0xb5, 0x2f, 0xfd] | [0x50..=0x5f, 0x2a, 0x4d, 0x18] => {
                Box::new(zstd::Decoder::new(whole).could_not("unpack the file")?)
            }
            _ => return Ok((Box::new(whole), false)),
        };
        // Else each layer of packing could multiply the limit.
        let shrunk = if let Origin::Member(archive, index) = &self.origin { archive.ratio(*index) } else { 1 };
        Ok((Box::new(Unpacking { inner, unpacked: 0, packed, shrunk, is_message: self.is_message() }), true))
    }

    /// For a format that is not read from start to end.
    pub(crate) fn seekable(&self) -> Result<Seekable> {
        match (&self.origin, self.open()?.1) {
            (Origin::Message(body), false) => Ok(Seekable::of_bytes(body.clone())),
            _ => self.on_disk()?.open(),
        }
    }

    /// The file itself if it is there unpacked, and else a temporary copy.
    pub(crate) fn on_disk(&self) -> Result<OnDisk> {
        let (mut content, is_packed) = self.open()?;
        if let (Origin::File(path), false) = (&self.origin, is_packed) {
            return Ok(OnDisk { path: path.clone(), _copy: None });
        }
        let mut copy = NamedTempFile::new().could_not("make a temporary file")?;
        io::copy(&mut content, &mut copy).map_err(|cause| read_error(1, &cause))?;
        Ok(OnDisk { path: copy.path().to_owned(), _copy: Some(copy) })
    }

    /// The file beside it that differs only in its ending.
    pub(crate) fn companion(&self, ending: &str) -> Option<Self> {
        let name = format!("{}.{ending}", self.name.rsplit_once('.')?.0);
        match &self.origin {
            Origin::Member(archive, _) => archive.members(self).find(|member| member.name.eq_ignore_ascii_case(&name)),
            Origin::File(path) if path.extension().is_some() => {
                let mut paths =
                    [ending.to_owned(), ending.to_uppercase()].into_iter().map(|own| path.with_extension(own));
                paths.find(|path| path.is_file()).map(|path| Self::file(&name, path))
            }
            _ => None,
        }
    }
}

pub(crate) struct OnDisk {
    pub(crate) path: PathBuf,
    _copy: Option<NamedTempFile>,
}

impl OnDisk {
    fn open(self) -> Result<Seekable> {
        Seekable::of_file(File::open(&self.path).could_not("open the file")?, self)
    }
}

pub(crate) fn read_error(line: u64, cause: &io::Error) -> Error {
    Error::invalid(match cause.kind() {
        io::ErrorKind::FileTooLarge => format!("line {line}: {cause}."),
        _ => format!("line {line}: reading failed ({cause}). The file seems damaged or cut off; get it again."),
    })
}

pub(crate) fn damaged(format: Format, place: &str, cause: impl std::fmt::Display) -> Error {
    // Its author says what to do, and Limna cannot tell where it had got to.
    if format == Format::Added {
        return Error::invalid(format!("its format's reader failed: {}.", cause.to_string().trim_end_matches('.')));
    }
    let title = if format == Format::Excel { "as a workbook" } else { format.title() };
    Error::invalid(format!("{place}: not valid {title} ({cause}). It seems damaged or cut off; get it again."))
}

struct Counted {
    inner: Content,
    /// Shared with the input's other readers, which start it over.
    count: Arc<AtomicU64>,
    own: Arc<AtomicU64>,
}

impl Read for Counted {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.inner.read(buffer)?;
        let before = self.own.fetch_add(length as u64, Ordering::Relaxed);
        self.count.store(before + length as u64, Ordering::Relaxed);
        Ok(length)
    }
}

struct Unpacking {
    inner: Content,
    unpacked: u64,
    packed: Arc<AtomicU64>,
    /// How many times smaller an archive had made the packed bytes.
    shrunk: u64,
    is_message: bool,
}

impl Read for Unpacking {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.inner.read(buffer)?;
        self.unpacked += length as u64;
        let refusal = if self.is_message && self.unpacked > MAX_UNPACKED_MESSAGE_BYTES {
            let limit = MAX_UNPACKED_MESSAGE_BYTES >> 20;
            Some(format!("it unpacks to more than {limit} MiB. Send it in smaller parts, or import it as a file"))
        } else {
            let reason = unpacks_too_far(self.unpacked, self.packed.load(Ordering::Relaxed) / self.shrunk);
            reason.map(|reason| format!("{reason}. If that is meant, unpack it first"))
        };
        refusal.map_or(Ok(length), |reason| Err(io::Error::new(io::ErrorKind::FileTooLarge, reason)))
    }
}
