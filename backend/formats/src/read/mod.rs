//! Opens an input with the reader of its format, which cuts it into chunks.

pub(crate) mod archive;
pub(crate) mod blob;
mod csv;
mod excel;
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

use self::rows::Sink;
use self::sniff::Sniffed;
use crate::changes::reader::ChangeReader;
use crate::chunk::Chunk;
use crate::input::Input;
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
    fn new(task: Task<'_>, format: Format, chunks: impl ChunkReader + 'static) -> Self {
        Self {
            format,
            delimiter: b',',
            records: None,
            notes: task.notes.clone(),
            chunks: Box::new(chunks),
            is_ahead: false,
        }
    }

    /// For a reader that goes through its input in one call, and so needs a thread of its own.
    fn pushing(
        task: Task<'_>,
        format: Format,
        read: impl FnOnce(Task<'_>, &mut Sink) -> Result<()> + Send + 'static,
    ) -> Result<Self> {
        let (input, decoding, notes, is_probe) =
            (task.input.clone(), task.decoding.clone(), task.notes.clone(), task.is_probe);
        let (sender, ahead) = mpsc::sync_channel(1);
        spawn(move || {
            let (task, mut sink) =
                (Task { input: &input, decoding: &decoding, notes: &notes, is_probe }, Sink::new(sender, is_probe));
            let outcome = typed::guarded(|| Ok::<_, Error>(read(task, &mut sink)));
            sink.finish(outcome.unwrap_or_else(|cause| Err(crate::input::damaged(format, "its content", cause))));
        })?;
        Ok(Self { is_ahead: true, ..Self::new(task, format, ahead) })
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

fn start(task: Task<'_>) -> Result<Reader> {
    let Sniffed { format, head, is_whole, content, is_zip } = sniff::sniff(task)?;
    match format {
        _ if is_zip => archive::open(task),
        _ if let Some(stated) = task.decoding.format.filter(|own| own.is_of_changes()) => {
            Ok(Reader::new(task, stated, ChangeReader::new(stated, format, &head, content)?))
        }
        Format::Debezium | Format::GoldenGate => {
            Ok(Reader::new(task, format, ChangeReader::new(format, format, &head, content)?))
        }
        Format::Csv => csv::open(task, &head, is_whole, content),
        Format::Json | Format::JsonLines | Format::GeoJson | Format::MovingFeatures => {
            json::open(task, format, &head, content)
        }
        Format::Parquet => Ok(Reader::new(task, format, typed::parquet(task)?)),
        Format::Arrow => Ok(Reader::new(task, format, typed::of_reader(format, &typed::ArrowStream, content)?)),
        Format::Avro => Ok(Reader::new(task, format, typed::of_reader(format, &typed::Avro, content)?)),
        Format::Added => {
            let unknown =
                || Error::invalid("line 1: no added format takes this. Send it with the Content-Type of its format.");
            let reader = limna_extensions::host::format(&task.input.name, &head).ok_or_else(unknown)?;
            Ok(Reader::new(task, format, typed::of_reader(format, reader, content)?))
        }
        Format::Xml => xml::records::open(task, content),
        Format::Gpx => Reader::pushing(task, format, |task, sink| xml::gpx::read(task, content, sink)),
        Format::Kml => Reader::pushing(task, format, |task, sink| xml::kml::read(task, content, sink)),
        Format::Tcx => Reader::pushing(task, format, |task, sink| xml::tcx::read(task, content, sink)),
        Format::Nmea => Reader::pushing(task, format, |task, sink| nmea::read(task, content, sink)),
        Format::GtfsRealtime => {
            Reader::pushing(task, format, |task, sink| transit::realtime::read(task, content, sink))
        }
        Format::Excel => Reader::pushing(task, format, excel::read),
        Format::Shapefile => Reader::pushing(task, format, gis::shapefile::read),
        Format::GeoPackage => Reader::pushing(task, format, gis::geopackage::read),
        Format::Blob => Reader::pushing(task, format, blob::read),
        Format::Gtfs => {
            Err(Error::invalid("line 1: a GTFS feed is a zip file, and this is none. Send the whole feed."))
        }
    }
}

pub(crate) fn count_lines(bytes: &[u8]) -> u64 {
    memchr::memchr_iter(b'\n', bytes).count() as u64
}

fn record_too_large(line: u64, hint: &str) -> Error {
    Error::invalid(format!("line {line}: a record is over the limit of {} MiB. {hint}", crate::MAX_RECORD_BYTES >> 20))
}
