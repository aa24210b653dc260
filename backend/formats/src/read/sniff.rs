//! Tells a format by its first bytes. A file's name only settles what those leave open.

use std::io::{BufReader, Cursor, Read};

use limna_model::names::file_ending;
use limna_model::{Decoding, Error, ErrorKind, Format, Result};

use super::archive::Zip;
use super::csv::Csv;
use super::json::Json;
use super::nmea::Nmea;
use super::{BUFFER_BYTES, Task, Text, count_lines, csv, format, json, own};
use crate::input::{Archive, Content, Input, read_error, text};
use crate::notes::Notes;
use crate::{Format as _, extract};

pub(super) const HEAD_BYTES: u64 = 64 << 10;
pub(super) const BYTE_ORDER_MARK: &str = "\u{feff}";
/// Each in the order that they are asked in.
const BINARY: [Format; 8] = [
    Format::Blob,
    Format::Parquet,
    Format::Arrow,
    Format::Avro,
    Format::Shapefile,
    Format::Excel,
    Format::GeoPackage,
    Format::GtfsRealtime,
];
const OF_XML: [Format; 4] = [Format::Gpx, Format::Kml, Format::Tcx, Format::Xml];

pub(super) struct Sniffed {
    /// Of an archive, any: its files tell.
    pub(super) format: Format,
    pub(super) is_zip: bool,
    /// How `content` starts. Both are UTF-8 if it is text.
    pub(super) head: Vec<u8>,
    pub(super) is_whole: bool,
    pub(super) content: Text,
}

fn head_of(content: &mut Content) -> Result<Vec<u8>> {
    let mut head = Vec::new();
    let outcome = content.by_ref().take(HEAD_BYTES).read_to_end(&mut head);
    outcome.map_err(|cause| read_error(1 + count_lines(&head), &cause))?;
    Ok(head)
}

/// `rest` is what follows `head`.
fn in_utf8(task: Task<'_>, head: &[u8], rest: Content) -> Result<Content> {
    let (whole, notes) =
        (Cursor::new(head.to_vec()).chain(rest), Some(task.notes).filter(|_| !task.input.is_message()));
    text::as_utf8(head, Box::new(whole), task.decoding.encoding.as_deref(), notes)
}

/// Whatever its format, and without a byte order mark.
pub(super) fn as_text(task: Task<'_>) -> Result<Text> {
    let mut content = task.input.open()?.0;
    let mut content = in_utf8(task, &head_of(&mut content)?, content)?;
    let head = head_of(&mut content)?;
    let start = head.strip_prefix(BYTE_ORDER_MARK.as_bytes()).unwrap_or(&head).to_vec();
    Ok(Box::new(BufReader::with_capacity(BUFFER_BYTES, Cursor::new(start).chain(content))))
}

fn first_taking(formats: &[Format], input: &Input, head: &[u8]) -> Option<Format> {
    formats.iter().copied().find(|format| own(*format).is_some_and(|own| own.takes(&input.name, head)))
}

pub(super) fn sniff(task: Task<'_>) -> Result<Sniffed> {
    let (input, mut content) = (task.input, task.input.open()?.0);
    let mut head = head_of(&mut content)?;
    let is_text_stated = input.stated_format.is_some_and(|own| own.is_text() && own != Format::Kml);
    let is_added = input.stated_format.is_none() && format::added(&input.name, &head).is_some();
    let is_taken_whole = is_added || matches!(input.stated_format, Some(Format::Added | Format::Blob));
    let starts_as_zip = Zip.takes(&input.name, &head) && !is_text_stated && !is_taken_whole;
    let document = if starts_as_zip { zipped_document(input, &head)? } else { None };
    let is_zip = starts_as_zip && document.is_none();
    let binary = match input.stated_format {
        _ if is_added => Some(Format::Added),
        _ if starts_as_zip => document.or(Some(Format::Gtfs)),
        Some(stated) => Some(stated).filter(|own| !own.is_text()),
        None => binary_format(input, &head)?,
    };
    if binary.is_none()
        && ((head.len() as u64) == HEAD_BYTES || std::str::from_utf8(&head).is_err() || head.contains(&0))
    {
        content = in_utf8(task, &head, content)?;
        head = head_of(&mut content)?;
    }
    let is_whole = (head.len() as u64) < HEAD_BYTES;
    if binary.is_none() && head.starts_with(BYTE_ORDER_MARK.as_bytes()) {
        head.drain(..BYTE_ORDER_MARK.len());
    }
    let format = match (binary, input.stated_format) {
        (Some(binary), _) => binary,
        (_, Some(Format::Json | Format::GeoJson | Format::MovingFeatures)) => json::sniff(&head, None),
        (_, Some(Format::Xml)) => first_taking(&OF_XML, input, &head).unwrap_or(Format::Xml),
        (_, Some(stated)) => stated,
        (None, None) => text_format(task, &head, is_whole)?,
    };
    let content: Text = match is_whole {
        true => Box::new(Cursor::new(head.clone())),
        false => Box::new(BufReader::with_capacity(BUFFER_BYTES, Cursor::new(head.clone()).chain(content))),
    };
    Ok(Sniffed { format, is_zip, head, is_whole, content })
}

/// Workbooks and other office documents are zip files too.
fn zipped_document(input: &Input, head: &[u8]) -> Result<Option<Format>> {
    let archive = Archive::of(input)?;
    let is_open_document = memchr::memmem::find(&head[..head.len().min(200)], b"opendocument.spreadsheet").is_some();
    if is_open_document || archive.has(|path| ["xl/workbook.xml", "xl/workbook.bin"].contains(&path)) {
        return Ok(Some(Format::Excel));
    }
    let is_document = archive.has(|path| ["[Content_Types].xml", "mimetype"].contains(&path));
    is_document.then(|| for_an_extractor(input, head)).transpose()
}

fn by_ending(name: &str) -> Option<Format> {
    let ending = file_ending(name);
    Format::ALL.into_iter().find(|format| format.endings().contains(&ending.as_str()))
}

/// None for text.
fn binary_format(input: &Input, head: &[u8]) -> Result<Option<Format>> {
    let (expected, start) = (by_ending(&input.name), &head[..head.len().min(1_024)]);
    // Some exports leave a stray zero in their text.
    let controls = start.iter().filter(|byte| byte.is_ascii_control() && !byte.is_ascii_whitespace()).count();
    let has_zero = start.contains(&0) && !(expected.is_some_and(Format::is_text) && controls * 50 < start.len());
    let unreadable = |cause: String, remedy: &str| Err(Error::invalid(format!("line 1: {cause}. {remedy}")));
    Ok(Some(match head {
        _ if head.trim_ascii().is_empty() => {
            return unreadable("the file is empty".to_owned(), "Check how it was made or copied.");
        }
        _ if let Some(format) = first_taking(&BINARY, input, head) => format,
        _ if let Some(own @ (Format::Parquet | Format::Avro | Format::GeoPackage | Format::Shapefile)) = expected => {
            return unreadable(format!("it does not start as {} does", own.title()), "Get the file again.");
        }
        _ if text::wide_encoding(head).is_some() => return Ok(None),
        _ if has_zero
            && expected.is_some_and(|own| (own.is_text() && own != Format::Nmea) || own == Format::Excel)
            && infer::get(head).is_none() =>
        {
            return unreadable(
                "this is not text, nor a format that Limna reads".to_owned(),
                "Check how the file was made or copied.",
            );
        }
        _ if (has_zero && !Nmea.takes(&input.name, head)) || head.starts_with(b"%PDF-") => {
            for_an_extractor(input, head)?
        }
        _ => return Ok(None),
    }))
}

fn for_an_extractor(input: &Input, head: &[u8]) -> Result<Format> {
    let media_type = guess(&input.name, head);
    if extract::find(&input.name, media_type).is_some() {
        return Ok(Format::Blob);
    }
    Err(Error::new(ErrorKind::UnsupportedType, format!("no reader knows this file, which is {media_type}")))
}

fn text_format(task: Task<'_>, head: &[u8], is_whole: bool) -> Result<Format> {
    let by_ending = by_ending(&task.input.name);
    let expected = by_ending.or(task.decoding.format);
    Ok(match head.trim_ascii_start() {
        [] => return Err(Error::invalid("line 1: the file is empty. Check how it was made or copied.")),
        [b'<', b'?' | b'!' | b'_' | b'a'..=b'z' | b'A'..=b'Z' | 0x80.., ..]
            if by_ending != Some(Format::Csv) || !csv::is_table(head, is_whole) =>
        {
            match first_taking(&OF_XML, task.input, head) {
                Some(format) => format,
                None if by_ending.is_some() => {
                    return Err(Error::invalid(
                        "line 1: this is a web page, perhaps an error in place of the file. Get it again.",
                    ));
                }
                None => for_an_extractor(task.input, head)?,
            }
        }
        [b'{', ..] => json::sniff(head, expected),
        _ if Nmea.takes(&task.input.name, head) => Format::Nmea,
        // A header may start with a bracket too: `[time],[lon]`.
        [b'[', rest @ ..] if expected != Some(Format::Csv) || rest.trim_ascii_start().starts_with(b"{") => {
            let is_json = by_ending.is_some_and(Format::is_json) || Json.takes(&task.input.name, head);
            if is_json { Format::Json } else { table_or_not(task, head)? }
        }
        _ if let Some(json) = by_ending.filter(|own| own.is_json()) => json,
        _ => table_or_not(task, head)?,
    })
}

fn table_or_not(task: Task<'_>, head: &[u8]) -> Result<Format> {
    let is_table = task.decoding.format == Some(Format::Csv) || Csv.takes(&task.input.name, head);
    if is_table { Ok(Format::Csv) } else { for_an_extractor(task.input, head) }
}

/// Of content that may be of no format that Limna reads.
pub(crate) fn guess(name: &str, head: &[u8]) -> &'static str {
    let is_text = !head[..head.len().min(1_024)].contains(&0);
    match (infer::get(head).map(|found| found.mime_type()), file_ending(name).as_str()) {
        (_, "svg") if is_text => "image/svg+xml",
        (Some(known), _) => known,
        (None, "md") if is_text => "text/markdown",
        _ if is_text => "text/plain",
        _ => "application/octet-stream",
    }
}

/// What a file is, by its content. Of a packed one, what is inside. Blocks.
pub fn media_type(input: &Input) -> &'static str {
    let task = Task { input, decoding: &Decoding::default(), notes: &Notes::default(), is_probe: true };
    match sniff(task) {
        Ok(Sniffed { is_zip: true, .. }) => "application/zip",
        Ok(Sniffed { format: Format::Blob | Format::Excel, head, .. }) => guess(&input.name, &head),
        Ok(known) => known.format.media_type(),
        Err(_) => input
            .open()
            .and_then(|(mut content, _)| head_of(&mut content))
            .map_or("application/octet-stream", |head| guess(&input.name, &head)),
    }
}
