//! Recognizes a format by its first bytes and cuts it into chunks.

mod csv;
pub(crate) mod json;
pub(crate) mod splitter;
pub(crate) mod typed;

use std::io::{BufRead, BufReader, Cursor, Read};
use std::sync::mpsc;

use limna_model::{Context, Decoding, Error, Format, Result};

use crate::chunk::Chunk;
use crate::input::{Input, read_error};

const HEAD_BYTES: u64 = 64 << 10;
pub(crate) const BUFFER_BYTES: usize = 256 << 10;
const SUPPORTED: &str = "Limna reads CSV, TSV, JSON, JSON Lines, GeoJSON and Parquet, plain, gzipped or in zstd.";

pub(crate) type Text = Box<dyn BufRead + Send>;

trait ChunkReader: Send {
    fn next_chunk(&mut self) -> Result<Option<Chunk>>;
}

pub(crate) struct Reader {
    pub(crate) format: Format,
    pub(crate) delimiter: u8,
    /// What was passed over or assumed in order to read the input.
    pub(crate) notes: Vec<String>,
    chunks: Box<dyn ChunkReader>,
}

impl Reader {
    pub(crate) fn next_chunk(&mut self) -> Result<Option<Chunk>> {
        self.chunks.next_chunk()
    }

    /// Cuts the next chunks on a thread of its own, while the caller types this one.
    pub(crate) fn reading_ahead(self) -> Result<Self> {
        let (mut chunks, (sender, ahead)) = (self.chunks, mpsc::sync_channel(1));
        let cut = move || loop {
            let chunk = chunks.next_chunk();
            let is_last = !matches!(chunk, Ok(Some(_)));
            if sender.send(chunk).is_err() || is_last {
                return;
            }
        };
        std::thread::Builder::new().name("limna-read".into()).spawn(cut).could_not("start a thread")?;
        Ok(Self { chunks: Box::new(ahead), ..self })
    }
}

impl ChunkReader for mpsc::Receiver<Result<Option<Chunk>>> {
    /// The end is sent as such, so that a thread that has panicked does not pass for it.
    fn next_chunk(&mut self) -> Result<Option<Chunk>> {
        self.recv().map_err(|_| Error::internal("the reader stopped before the end of its input"))?
    }
}

pub(crate) fn open(input: &Input, decoding: &Decoding) -> Result<Reader> {
    let (mut content, is_packed) = input.open()?;
    let mut head = Vec::new();
    let outcome = content.by_ref().take(HEAD_BYTES).read_to_end(&mut head);
    outcome.map_err(|cause| read_error(1 + count_lines(&head), &cause))?;
    let is_whole = (head.len() as u64) < HEAD_BYTES;
    if head.starts_with("\u{feff}".as_bytes()) {
        head.drain(..3);
    }
    let format = match input.stated_format {
        Some(Format::Json | Format::GeoJson) => json::sniff(&head, None),
        Some(stated) => stated,
        None => sniff(&head, &input.name, decoding.format)?,
    };
    let layout = (format == Format::Csv).then(|| csv::Layout::sniff(&head, is_whole, decoding.delimiter));
    let text: Text = Box::new(BufReader::with_capacity(BUFFER_BYTES, Cursor::new(head).chain(content)));
    let mut notes = Vec::new();
    let chunks: Box<dyn ChunkReader> = match (format, layout) {
        (_, Some(layout)) => Box::new(csv::CsvReader::new(text, layout, &mut notes)?),
        (Format::Parquet, _) => Box::new(typed::parquet(input, is_packed.then_some(text))?),
        (Format::Arrow, _) => Box::new(typed::arrow_stream(text)),
        _ => Box::new(json::JsonReader::new(text, format)),
    };
    // The sender of a message sees no notes, and so must not need any.
    if input.stated_format.is_some() && !notes.is_empty() {
        return Err(Error::invalid(
            "line 1: this is not a header. Start each CSV message with the names of its columns.",
        ));
    }
    Ok(Reader { format, delimiter: layout.map_or(b',', |layout| layout.delimiter), notes, chunks })
}

fn sniff(head: &[u8], file_name: &str, usual: Option<Format>) -> Result<Format> {
    let name = file_name.to_lowercase();
    let by_ending = match limna_model::names::without_packing(&name).rsplit('.').next() {
        Some("tsv" | "tab" | "txt") => Some(Format::Csv),
        Some("ndjson") => Some(Format::JsonLines),
        ending => Format::ALL.into_iter().find(|format| Some(format.name()) == ending),
    };
    let unreadable = |cause: &str, remedy: &str| Err(Error::invalid(format!("line 1: {cause}. {remedy}")));
    let expected = by_ending.or(usual);
    match head.trim_ascii_start() {
        [] => unreadable("the file is empty", "Check how it was made or copied."),
        [b'P', b'A', b'R', b'1', ..] if head.contains(&0) || by_ending == Some(Format::Parquet) => Ok(Format::Parquet),
        [0xff, 0xff, 0xff, 0xff, ..] => Ok(Format::Arrow),
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => unreadable("the text is UTF-16", "Save it as UTF-8."),
        _ if by_ending == Some(Format::Parquet) => {
            unreadable("it does not start as Parquet does", "Get the file again.")
        }
        _ if head[..head.len().min(1_024)].contains(&0) => unreadable("this is neither text nor Parquet", SUPPORTED),
        [b'<', b'?' | b'!' | b'a'..=b'z' | b'A'..=b'Z', ..] => unreadable("this is XML or HTML", SUPPORTED),
        [b'{', ..] => Ok(json::sniff(head, expected)),
        // A header may start with a bracket too: `[time],[lon]`.
        [b'[', rest @ ..] if expected != Some(Format::Csv) || rest.trim_ascii_start().starts_with(b"{") => {
            Ok(Format::Json)
        }
        _ => Ok(by_ending.filter(|&format| format != Format::Arrow).unwrap_or(Format::Csv)),
    }
}

pub(crate) fn count_lines(bytes: &[u8]) -> u64 {
    memchr::memchr_iter(b'\n', bytes).count() as u64
}

fn record_too_large(line: u64, hint: &str) -> Error {
    Error::invalid(format!("line {line}: a record is over the limit of {} MiB. {hint}", crate::MAX_RECORD_BYTES >> 20))
}
