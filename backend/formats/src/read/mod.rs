//! Opens an input with the reader of its format, which cuts it into chunks.

pub(crate) mod archive;
pub(crate) mod blob;
mod csv;
mod excel;
pub(crate) mod format;
mod gis;
mod header;
pub(crate) mod json;
pub(crate) mod nmea;
pub(crate) mod parts;
mod rows;
mod sheet;
pub(crate) mod sniff;
pub(crate) mod splitter;
mod transit;
pub(crate) mod typed;
mod xml;

use std::io::BufRead;
use std::sync::mpsc;

use limna_model::{Context, Decoding, Error, Format, Result};

use self::format::{Coming, Original, RecordWriter, Write};
use self::rows::Sink;
use self::typed::TypedReader;
use crate::changes::reader::Changes;
use crate::chunk::Chunk;
use crate::input::{Input, damaged};
use crate::notes::Notes;

pub(crate) const BUFFER_BYTES: usize = 256 << 10;

pub(crate) type Text = Box<dyn BufRead + Send>;

pub(crate) trait ChunkReader: Send {
    fn next_chunk(&mut self) -> Result<Option<Chunk>>;
}

/// What a reader is asked to read.
#[derive(Clone, Copy)]
pub(crate) struct Task<'a> {
    pub(crate) input: &'a Input,
    pub(crate) decoding: &'a Decoding,
    pub(crate) notes: &'a Notes,
    /// Only the first record is wanted, so a chunk need have no more.
    pub(crate) is_probe: bool,
}

impl Task<'_> {
    /// Whether the part of that name is to be read. `usual` is, if none is named or the name is of another format's.
    fn wants(&self, part: &str, of: &[&str], usual: &[&str]) -> bool {
        let named = self.decoding.part.as_deref().filter(|named| of.contains(named));
        named.map_or(usual.contains(&part), |named| named == part)
    }
}

pub(crate) struct Reader {
    pub(crate) format: Format,
    pub(crate) delimiter: u8,
    /// Where the records of JSON or XML were found.
    pub(crate) records: Option<String>,
    pub(crate) notes: Notes,
    chunks: Box<dyn ChunkReader>,
    is_ahead: bool,
}

impl Reader {
    pub(crate) fn new(task: Task<'_>, format: Format, chunks: impl ChunkReader + 'static) -> Self {
        Self {
            format,
            delimiter: b',',
            records: None,
            notes: task.notes.clone(),
            chunks: Box::new(chunks),
            is_ahead: false,
        }
    }

    /// For a format that goes through its input in one call, and so needs a thread of its own.
    fn pushing(original: &mut Original<'_>, write: Write) -> Result<Self> {
        let Original { task, found, is_whole, .. } = *original;
        let (head, table, unread) = (std::mem::take(&mut original.head), original.table.take(), original.unread.take());
        let (input, decoding, notes, is_probe) =
            (task.input.clone(), task.decoding.clone(), task.notes.clone(), task.is_probe);
        let (sender, ahead) = mpsc::sync_channel(1);
        spawn(move || {
            let task = Task { input: &input, decoding: &decoding, notes: &notes, is_probe };
            let mut original = Original { task, found, head, is_whole, table, unread };
            let mut records = RecordWriter::new(Sink::new(sender, is_probe));
            let outcome = unless_it_panics(|| write(&mut original, &mut records));
            records.sink.finish(outcome.map_err(blame(found, "its content")));
        })?;
        Ok(Self { is_ahead: true, ..Self::new(task, found, ahead) })
    }

    pub(crate) fn next_chunk(&mut self) -> Result<Option<Chunk>> {
        self.chunks.next_chunk()
    }

    /// Cuts the next chunks on a thread of its own, while the caller types this one.
    pub(crate) fn reading_ahead(self) -> Result<Self> {
        if self.is_ahead {
            return Ok(self);
        }
        let (mut chunks, (sender, ahead)) = (self.chunks, mpsc::sync_channel(1));
        spawn(move || {
            loop {
                let chunk = chunks.next_chunk();
                let is_last = !matches!(chunk, Ok(Some(_)));
                if sender.send(chunk).is_err() || is_last {
                    return;
                }
            }
        })?;
        Ok(Self { chunks: Box::new(ahead), is_ahead: true, ..self })
    }
}

fn spawn(read: impl FnOnce() + Send + 'static) -> Result<()> {
    std::thread::Builder::new().name("limna-read".into()).spawn(read).map(drop).could_not("start a thread")
}

impl ChunkReader for mpsc::Receiver<Result<Option<Chunk>>> {
    /// The end is sent as such, so that a thread that has panicked does not pass for it.
    fn next_chunk(&mut self) -> Result<Option<Chunk>> {
        self.recv().map_err(|_| Error::internal("the reader stopped before the end of its input"))?
    }
}

/// Fails with [`limna_model::ErrorKind::UnsupportedType`] if no reader knows it.
pub(crate) fn open(input: &Input, decoding: &Decoding) -> Result<Reader> {
    start(Task { input, decoding, notes: &Notes::default(), is_probe: false })
}

fn unless_it_panics<T>(read: impl FnOnce() -> limna_extensions::Result<T>) -> limna_extensions::Result<T> {
    typed::guarded(|| Ok::<_, Error>(read()))?
}

/// An error that is not yet in Limna's words is a library's or an added format's, about bytes that it could not read.
fn blame(format: Format, place: &str) -> impl Fn(limna_extensions::Error) -> Error {
    move |error| error.downcast::<Error>().map_or_else(|cause| damaged(format, place, cause), |own| *own)
}

/// Limna's own reader of a format.
fn own(format: Format) -> Option<&'static dyn crate::Format> {
    Some(match format {
        Format::Debezium | Format::GoldenGate => &Changes,
        Format::Csv => &csv::Csv,
        Format::Json | Format::JsonLines | Format::GeoJson | Format::MovingFeatures => &json::Json,
        Format::Parquet => &typed::Parquet,
        Format::Arrow => &typed::ArrowStream,
        Format::Avro => &typed::Avro,
        Format::Xml => &xml::records::Xml,
        Format::Gpx => &xml::gpx::Gpx,
        Format::Kml => &xml::kml::Kml,
        Format::Tcx => &xml::tcx::Tcx,
        Format::Nmea => &nmea::Nmea,
        Format::GtfsRealtime => &transit::realtime::Realtime,
        Format::Excel => &excel::Workbook,
        Format::Shapefile => &gis::shapefile::Shapefile,
        Format::GeoPackage => &gis::geopackage::GeoPackage,
        Format::Blob => &blob::Blob,
        Format::Gtfs | Format::Added => return None,
    })
}

/// An input with the format that reads it.
struct Identified<'a> {
    format: &'static dyn crate::Format,
    original: Original<'a>,
    is_zip: bool,
}

impl<'a> Identified<'a> {
    fn of(task: Task<'a>) -> Result<Self> {
        let sniffed = sniff::sniff(task)?;
        let format: &dyn crate::Format = match sniffed.format {
            _ if sniffed.is_zip => &archive::Zip,
            _ if task.decoding.format.is_some_and(Format::is_of_changes) => &Changes,
            Format::Added => format::added(&task.input.name, &sniffed.head).ok_or_else(|| {
                Error::invalid("line 1: no added format takes this. Send it with the Content-Type of its format.")
            })?,
            other => own(other).ok_or_else(|| {
                Error::invalid("line 1: a GTFS feed is a zip file, and this is none. Send the whole feed.")
            })?,
        };
        Ok(Self { format, is_zip: sniffed.is_zip, original: Original::new(task, sniffed) })
    }

    /// A panic of an added format fails its file. One of Limna's own is a bug, and is not to pass for damage.
    fn ask<T>(
        &mut self,
        call: impl FnOnce(&dyn crate::Format, &mut Original<'_>) -> limna_extensions::Result<T>,
    ) -> Result<T> {
        let found = self.original.found;
        let call = || call(self.format, &mut self.original);
        let outcome = if found == Format::Added { unless_it_panics(call) } else { call() };
        outcome.map_err(blame(found, "the header"))
    }

    fn tables(&mut self) -> Result<Vec<String>> {
        self.ask(|format, original| format.tables(original))
    }
}

fn start(task: Task<'_>) -> Result<Reader> {
    let mut identified = Identified::of(task)?;
    let found = identified.original.found;
    // Limna's own formats choose as they read, which spares them a second look at the file.
    let tables = if found == Format::Added { identified.tables()? } else { Vec::new() };
    identified.original.table = match (&task.decoding.part, &tables[..]) {
        (_, []) => None,
        (None, [only]) => Some(only.clone()),
        (None, _) => return Err(parts::several(&tables)),
        (Some(wanted), _) => match tables.iter().find(|own| own.eq_ignore_ascii_case(wanted)) {
            None => return Reader::pushing(&mut identified.original, Box::new(|_, _| Ok(()))),
            table => table.cloned(),
        },
    };
    match identified.ask(|format, original| format.read(original))?.0 {
        Coming::Chunks(reader) => Ok(reader),
        Coming::Batches(rows) => Ok(Reader::new(task, found, TypedReader::of_file(found, rows))),
        Coming::OneByOne(write) => Reader::pushing(&mut identified.original, write),
    }
}

pub(crate) fn count_lines(bytes: &[u8]) -> u64 {
    memchr::memchr_iter(b'\n', bytes).count() as u64
}

fn record_too_large(line: u64, hint: &str) -> Error {
    Error::invalid(format!("line {line}: a record is over the limit of {} MiB. {hint}", crate::MAX_RECORD_BYTES >> 20))
}
