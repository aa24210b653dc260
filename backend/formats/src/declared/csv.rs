use std::borrow::Cow;
use std::fs::File;
use std::io::{BufRead, BufReader, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use arrow::array::{BooleanArray, RecordBatch, RecordBatchOptions};
use arrow::compute::filter_record_batch;
use arrow::datatypes::{Field, Schema, SchemaRef};
use limna_model::names::{free_name, same_column};
use limna_model::settings::{CsvOptions, Malformed};
use limna_model::units::counted;
use limna_model::{Context, Error, Result};

use super::values::{TimeSpelling, Values, misfit};
use super::{BATCH_BYTES, BATCH_ROWS, open_text};
use crate::MAX_COLUMNS;
use crate::chunk::Tag;
use crate::kind::Kind;
use crate::read::splitter::Splitter;
use crate::read::{BUFFER_BYTES, Text, count_lines};

const SMALLEST_PART_BYTES: u64 = 16 << 20;

/// How many rows did not fit and were let through or left out, and what was wrong with the first.
#[derive(Debug, Default)]
pub struct Misfits(Mutex<Option<(u64, String)>>);

impl Misfits {
    pub(super) fn add(&self, describe: impl FnOnce() -> String) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).get_or_insert_with(|| (0, describe())).0 += 1;
    }

    pub fn take(&self) -> Option<(u64, String)> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).take()
    }
}

/// How the CSV files of one data object are read.
#[derive(Clone, Debug)]
pub struct CsvLayout {
    options: CsvOptions,
    /// Files may lack columns, and rows may lack fields.
    is_relaxed: bool,
    /// The columns of `schema` that are in the files.
    declared: Option<SchemaRef>,
    is_latin: bool,
    dates: TimeSpelling,
    times: TimeSpelling,
}

/// A file, or whole lines of one.
#[derive(Clone, Debug)]
pub struct CsvPart {
    path: PathBuf,
    bytes: Option<Range<u64>>,
}

impl CsvLayout {
    pub fn new(options: &CsvOptions, is_relaxed: bool, declared: Option<SchemaRef>) -> Result<Self> {
        let spelling = |pattern: &Option<String>, key| {
            TimeSpelling::new(pattern.as_deref()).map_err(|error| error.in_setting(key))
        };
        Ok(Self {
            dates: spelling(&options.date_format, "csvOptions.dateFormat")?,
            times: spelling(&options.timestamp_format, "csvOptions.timestampFormat")?,
            is_latin: !options.encoding.to_lowercase().starts_with("utf"),
            options: options.clone(),
            is_relaxed,
            declared,
        })
    }

    fn splitter(&self, text: Text) -> Splitter {
        let CsvOptions { delimiter, quote, escape, comment, .. } = self.options;
        Splitter::with_marks(text, delimiter as u8, quote as u8, escape.map(|c| c as u8), comment.map(|c| c as u8))
    }

    #[inline]
    fn value<'a>(&self, mut field: &'a [u8]) -> Option<Cow<'a, [u8]>> {
        if self.options.ignore_leading_white_space {
            field = field.trim_ascii_start();
        }
        if self.options.ignore_trailing_white_space {
            field = field.trim_ascii_end();
        }
        if field.is_empty() || self.options.null_value.as_ref().is_some_and(|null| null.as_bytes() == field) {
            return None;
        }
        let from_latin = || field.iter().map(|&byte| char::from(byte)).collect::<String>().into_bytes().into();
        Some(if self.is_latin && !field.is_ascii() { from_latin() } else { field.into() })
    }

    /// The file's own names for its columns, and the file from its first row on.
    fn open(&self, path: &Path) -> Result<(Vec<String>, Splitter)> {
        let mut splitter = self.splitter(open_text(path)?.0);
        let mut names: Vec<String> = Vec::new();
        if splitter.next_record()?.is_some() {
            if splitter.field_count > MAX_COLUMNS {
                return Err(Error::invalid(format!("line 1: more than {MAX_COLUMNS} columns. Check the delimiter.")));
            }
            let is_title = splitter.field_count > 2 && splitter.values().skip(1).all(<[u8]>::is_empty);
            if is_title && self.options.header {
                return Err(Error::invalid(
                    "line 1: this is a title, and no header. Remove it, or import the file, which passes over titles.",
                ));
            }
            for (index, field) in splitter.values().enumerate() {
                let name = match self.value(field.trim_ascii()).filter(|_| self.options.header) {
                    Some(name) => String::from_utf8(name.into_owned()).map_err(|_| {
                        Error::invalid("line 1: the header is not UTF-8 text. Set csvOptions.encoding.")
                    })?,
                    None => format!("_c{index}"),
                };
                names.push(free_name(&name, |name| names.iter().any(|taken| same_column(taken, name))));
            }
        }
        Ok((names, if self.options.header { splitter } else { self.splitter(open_text(path)?.0) }))
    }

    /// Adds the file's columns to those found so far.
    pub fn find_columns(&self, path: &Path, found: &Schema) -> Result<Schema> {
        let (names, mut splitter) = self.open(path)?;
        let mut kinds = vec![if self.options.infer_schema { Kind::Unknown } else { Kind::Text }; names.len()];
        while kinds.iter().any(|kind| *kind != Kind::Text) && splitter.next_record()?.is_some() {
            for (kind, field) in kinds.iter_mut().zip(splitter.values()).filter(|(kind, _)| **kind != Kind::Text) {
                *kind = self.value(field).map_or_else(|| kind.clone(), |value| kind.join(&self.kind_of(&value)));
            }
            splitter.drop_record();
        }
        let mut fields: Vec<Field> = found.fields().iter().map(|field| field.as_ref().clone()).collect();
        let as_field = |name: &str, kind: Kind| {
            Field::new(
                name,
                if kind == Kind::Unknown { arrow::datatypes::DataType::Null } else { kind.data_type() },
                true,
            )
        };
        for (name, kind) in names.iter().zip(kinds) {
            match fields.iter_mut().find(|field| same_column(field.name(), name)) {
                Some(field) if field.data_type().is_null() => *field = as_field(field.name(), kind),
                Some(field) => *field = as_field(field.name(), Kind::of(field.data_type()).join(&kind)),
                None => fields.push(as_field(name, kind)),
            }
        }
        Ok(Schema::new(fields))
    }

    fn kind_of(&self, value: &[u8]) -> Kind {
        match Kind::of_cell(value, Tag::Bare) {
            _ if self.times.by_pattern(value).is_some() => Kind::Timestamp,
            _ if self.dates.by_pattern(value).is_some() => Kind::Date,
            Kind::NullWords if value.trim_ascii().is_empty() => Kind::Unknown,
            Kind::NullWords => Kind::Text,
            kind => kind,
        }
    }

    /// Cuts a large file where a line ends outside quotes, so that its parts can be read side by side.
    pub fn split(&self, path: &Path, size: u64, most: usize) -> Result<Vec<CsvPart>> {
        let count = (size / SMALLEST_PART_BYTES).min(most as u64);
        let has_plain_quotes = self.options.escape.is_none() && self.options.comment.is_none();
        if count < 2 || !has_plain_quotes || open_text(path)?.1 {
            return Ok(vec![CsvPart { path: path.to_owned(), bytes: None }]);
        }
        let cut = || {
            let mut file = BufReader::with_capacity(BUFFER_BYTES, File::open(path)?);
            let (mut starts, mut at, mut quotes) = (vec![0], 0, 0);
            while (starts.len() as u64) < count {
                let buffer = file.fill_buf()?;
                let is_far_enough = at >= size / count * starts.len() as u64;
                let line_end = memchr::memchr(b'\n', buffer).filter(|_| is_far_enough);
                let length = line_end.map_or(buffer.len(), |end| end + 1);
                if length == 0 {
                    break;
                }
                quotes += memchr::memchr_iter(self.options.quote as u8, &buffer[..length]).count();
                at += length as u64;
                file.consume(length);
                starts.extend((line_end.is_some() && quotes % 2 == 0).then_some(at));
            }
            std::io::Result::Ok(starts)
        };
        let starts = cut().could_not("read the file")?;
        let ends = starts.iter().skip(1).copied().chain([u64::MAX]);
        Ok(starts
            .iter()
            .zip(ends)
            .map(|(&start, end)| CsvPart { path: path.to_owned(), bytes: Some(start..end) })
            .collect())
    }

    /// For each wanted column, its field in the file's rows; and how many fields a row has.
    fn match_columns(&self, names: &[String], wanted: &Schema) -> Result<(Vec<Option<usize>>, usize)> {
        let find = |names: &[String], name: &str| names.iter().position(|own| same_column(own, name));
        let by =
            |names: &[String]| (wanted.fields().iter().map(|field| find(names, field.name())).collect(), names.len());
        let Some(declared) = &self.declared else { return Ok(by(names)) };
        let declared: Vec<String> = declared.fields().iter().map(|field| field.name().clone()).collect();
        let missing = declared.iter().find(|name| find(names, name).is_none());
        let is_in_order =
            declared.iter().enumerate().all(|(index, name)| find(names, name).is_none_or(|own| own == index));
        match missing {
            _ if !self.options.header => Ok(by(&declared)),
            Some(_) if !self.is_relaxed && names.len() == declared.len() && is_in_order => Ok(by(&declared)),
            Some(name) if !self.is_relaxed && !names.is_empty() => Err(Error::invalid(format!(
                "line 1: the header lacks the column {name}, and has {}. Correct the schema, or use a RelaxedCsvFileDataObject.",
                names.join(", ")
            ))),
            _ => Ok(by(names)),
        }
    }

    /// The part's rows, with the wanted columns.
    pub fn read(
        &self,
        part: &CsvPart,
        wanted: &SchemaRef,
        misfits: Arc<Misfits>,
    ) -> Result<impl Iterator<Item = Result<RecordBatch>> + Send + use<>> {
        let (names, mut splitter) = self.open(&part.path)?;
        if let Some(bytes) = &part.bytes {
            let mut file = File::open(&part.path).could_not("open the file")?;
            file.seek(SeekFrom::Start(bytes.start)).could_not("read the file")?;
            // The parser itself passes over a byte order mark.
            splitter =
                self.splitter(Box::new(BufReader::with_capacity(BUFFER_BYTES, file.take(bytes.end - bytes.start))));
            if bytes.start == 0 && self.options.header {
                splitter.next_record()?;
            }
        }
        let (fields, width) = self.match_columns(&names, wanted)?;
        let values = wanted.fields().iter().map(|field| Values::new(field.data_type(), &self.dates, &self.times));
        let values = values.collect::<Result<_>>()?;
        let mut rows = Rows {
            layout: self.clone(),
            part: part.clone(),
            splitter,
            wanted: Arc::clone(wanted),
            fields,
            width,
            values,
            misfits,
        };
        Ok(std::iter::from_fn(move || rows.next_batch().transpose()))
    }
}

struct Rows {
    layout: CsvLayout,
    part: CsvPart,
    splitter: Splitter,
    wanted: SchemaRef,
    fields: Vec<Option<usize>>,
    width: usize,
    values: Vec<Values>,
    misfits: Arc<Misfits>,
}

impl Rows {
    fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        let (mut kept, mut bytes) = (Vec::with_capacity(BATCH_ROWS), 0);
        while kept.len() < BATCH_ROWS && bytes < BATCH_BYTES {
            self.splitter.used = 0;
            let Some(record) = self.splitter.next_record().map_err(|error| self.in_part(error))? else { break };
            if self.splitter.field_count == 1 && self.width > 1 && self.splitter.record().trim_ascii().is_empty() {
                continue;
            }
            bytes += self.splitter.used;
            let fault = self.push_row().or_else(|| record.has_open_quote.then(|| "a quote is never closed".to_owned()));
            kept.push(fault.is_none() || self.layout.options.mode == Malformed::Permissive);
            fault.map_or(Ok(()), |fault| self.report(record.line, &fault))?;
        }
        if kept.is_empty() {
            return Ok(None);
        }
        let columns = self.values.iter_mut().map(Values::finish).collect::<Result<_>>()?;
        let options = RecordBatchOptions::new().with_row_count(Some(kept.len()));
        let batch = RecordBatch::try_new_with_options(Arc::clone(&self.wanted), columns, &options).or_bug()?;
        Ok(Some(if kept.contains(&false) {
            filter_record_batch(&batch, &BooleanArray::from(kept)).or_bug()?
        } else {
            batch
        }))
    }

    /// Says what is wrong with the row, if anything.
    fn push_row(&mut self) -> Option<String> {
        let (found, expected) = (self.splitter.field_count, self.width);
        let is_short = found < expected && !self.layout.is_relaxed;
        let is_long = found > expected && self.splitter.values().skip(expected).any(|field| !field.is_empty());
        let mut fault = (is_short || is_long)
            .then(|| format!("it has {} where {expected} are expected", counted(found as u64, "field")));
        for ((values, index), column) in self.values.iter_mut().zip(&self.fields).zip(self.wanted.fields()) {
            let value = index.and_then(|index| self.layout.value(self.splitter.value(index)?));
            if !values.push(value.as_deref()) && fault.is_none() {
                fault = Some(misfit(&value.unwrap_or_default(), column.name(), column.data_type()));
            }
        }
        fault
    }

    fn report(&self, line: u64, fault: &str) -> Result<()> {
        let located = || format!("line {}: {fault}", line + self.lines_before());
        if self.layout.options.mode == Malformed::FailFast {
            let remedy = match self.width {
                1 if self.splitter.field_count > 1 => {
                    "Check csvOptions.delimiter, and that the header is the first line."
                }
                _ => "Correct the file or its settings, or set csvOptions.mode.",
            };
            return Err(Error::invalid(format!("{}. {remedy}", located())));
        }
        let name = self.part.path.file_name().unwrap_or_default().display();
        self.misfits.add(|| format!("{name}, {}", located()));
        Ok(())
    }

    fn in_part(&self, error: Error) -> Error {
        match self.lines_before() {
            0 => error,
            lines => error.within(format_args!("counting from after line {lines}")),
        }
    }

    /// Only counted when there is something to tell.
    fn lines_before(&self) -> u64 {
        let Some((bytes, file)) = self.part.bytes.as_ref().zip(File::open(&self.part.path).ok()) else { return 0 };
        let (mut before, mut lines) = (BufReader::with_capacity(BUFFER_BYTES, file.take(bytes.start)), 0);
        while let Ok(buffer @ [_, ..]) = before.fill_buf() {
            let length = buffer.len();
            lines += count_lines(buffer);
            before.consume(length);
        }
        lines
    }
}
