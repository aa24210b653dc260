//! Some thousand records of an input, split into cells but not yet typed.

use std::borrow::Cow;
use std::ops::Range;

use arrow::array::{Array, ArrayRef};
use arrow::datatypes::DataType;
use limna_model::Result;

use crate::moving::MovingType;
use crate::{TextColumn, documents};

pub(crate) const CHUNK_ROWS: usize = 32_768;
const CHUNK_CELLS: usize = 1 << 20;
const CHUNK_TEXT_BYTES: usize = 8 << 20;
const REJECT_EXCERPT_BYTES: usize = 2_000;

/// A record that could not become a row.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Reject {
    /// Its place among the input's records, from 1.
    pub place: u64,
    /// Where it starts, in a text format.
    pub line: Option<u64>,
    pub reason: String,
    /// Its first 2,000 bytes.
    pub excerpt: String,
}

impl Reject {
    pub(crate) fn new(place: Place, reason: impl Into<String>, record: &[u8]) -> Self {
        let excerpt = String::from_utf8_lossy(&record[..record.len().min(REJECT_EXCERPT_BYTES)]).into_owned();
        Self { place: place.record, line: (place.line > 0).then_some(place.line), reason: reason.into(), excerpt }
    }

    pub(crate) fn within(self, member: Option<&str>) -> Self {
        match member {
            Some(member) => Self { reason: format!("in {member}, {}", self.reason), ..self },
            None => self,
        }
    }

    /// Such as `line 7: it has 3 fields`.
    pub fn describe(&self) -> String {
        match self.line {
            Some(line) => format!("line {line}: {}", self.reason),
            None => format!("record {}: {}", self.place, self.reason),
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Place {
    pub(crate) record: u64,
    /// 0 in a format without lines.
    pub(crate) line: u64,
}

/// What the source says about a cell's type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Tag {
    Null,
    /// Nothing: a field of delimited text.
    Bare,
    /// It is text, even if it looks like a number.
    Text,
    /// It is a number or a truth value.
    Literal,
    /// A geometry as WKB.
    Geometry,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Cell {
    start: u32,
    end: u32,
    pub(crate) tag: Tag,
}

impl Cell {
    pub(crate) const NULL: Self = Self { start: 0, end: 0, tag: Tag::Null };

    /// The limits on chunks and records keep every offset far below 4 GiB.
    pub(crate) fn new(span: Range<usize>, tag: Tag) -> Self {
        Self { start: span.start as u32, end: span.end as u32, tag }
    }

    pub(crate) fn append(text: &mut Vec<u8>, value: &[u8], tag: Tag) -> Self {
        text.extend_from_slice(value);
        Self::new(text.len() - value.len()..text.len(), tag)
    }

    pub(crate) fn bytes(self, text: &[u8]) -> &[u8] {
        &text[self.start as usize..self.end as usize]
    }
}

/// One column's cells with the text that they point into.
#[derive(Debug)]
pub(crate) struct Cells<'a> {
    pub(crate) text: Cow<'a, [u8]>,
    pub(crate) cells: Cow<'a, [Cell]>,
}

impl Cells<'_> {
    pub(crate) fn get(&self, row: usize) -> (&[u8], Tag) {
        (self.cells[row].bytes(&self.text), self.cells[row].tag)
    }

    /// The trimmed values, with none for a null or a word that stands for it.
    pub(crate) fn values(&self) -> impl Iterator<Item = Option<&[u8]>> {
        self.cells
            .iter()
            .map(|cell| Some(cell.bytes(&self.text).trim_ascii()).filter(|v| !crate::kind::is_null_word(v)))
    }

    pub(crate) fn from_values<V: AsRef<[u8]>>(values: impl Iterator<Item = Option<V>>, tag: Tag) -> Self {
        let mut text = Vec::new();
        let cells: Vec<Cell> =
            values.map(|v| v.map_or(Cell::NULL, |v| Cell::append(&mut text, v.as_ref(), tag))).collect();
        Self { text: text.into(), cells: cells.into() }
    }

    /// Spells out typed values, so that they can change type by the rules for text.
    pub(crate) fn from_array(array: &ArrayRef) -> Result<Self> {
        if array.data_type().is_nested() && MovingType::of(array.data_type()).is_none() {
            return Ok(Self::from_values(documents::of_values(array)?.iter(), Tag::Text));
        }
        let is_literal = array.data_type().is_numeric() || array.data_type() == &DataType::Boolean;
        let column = TextColumn::keeping_local_times(array)?;
        let values = (0..array.len()).map(|row| column.get(row));
        Ok(Self::from_values(values, if is_literal { Tag::Literal } else { Tag::Text }))
    }
}

#[derive(Debug)]
pub(crate) enum Body {
    Text {
        text: Vec<u8>,
        columns: Vec<Vec<Cell>>,
        /// Each record as written, where the cells alone do not give it back.
        records: Vec<Cell>,
    },
    Typed(Vec<ArrayRef>),
}

#[derive(Debug)]
pub(crate) struct Chunk {
    /// The input's columns as it spells them. Later chunks may add to the end.
    pub(crate) names: Vec<String>,
    pub(crate) places: Vec<Place>,
    pub(crate) body: Body,
    pub(crate) rejects: Vec<Reject>,
    /// In the order of their rows.
    pub(crate) ragged: Vec<Ragged>,
    /// The file in an archive that it is from. With that, `names` may change altogether.
    pub(crate) member: Option<String>,
}

/// A row with too few or too many fields, whose first ones may be right all the same.
#[derive(Debug)]
pub(crate) struct Ragged {
    pub(crate) row: usize,
    pub(crate) fields: usize,
    /// What to say if it is rejected.
    pub(crate) reason: String,
}

impl Chunk {
    pub(crate) fn new(names: Vec<String>, places: Vec<Place>, body: Body, rejects: Vec<Reject>) -> Self {
        Self { names, places, body, rejects, ragged: Vec::new(), member: None }
    }

    pub(crate) fn is_full(records: usize, columns: usize, text_bytes: usize) -> bool {
        records >= CHUNK_ROWS || records * columns >= CHUNK_CELLS || text_bytes >= CHUNK_TEXT_BYTES
    }

    pub(crate) fn array(&self, column: usize) -> Option<&ArrayRef> {
        match &self.body {
            Body::Typed(arrays) => arrays.get(column),
            Body::Text { .. } => None,
        }
    }

    pub(crate) fn is_binary(&self, column: usize) -> bool {
        match &self.body {
            Body::Typed(arrays) => arrays[column].data_type() == &DataType::Binary,
            Body::Text { columns, .. } => columns[column].iter().any(|cell| cell.tag == Tag::Geometry),
        }
    }

    pub(crate) fn cells(&self, column: usize) -> Result<Cells<'_>> {
        match &self.body {
            Body::Text { text, columns, .. } => Ok(Cells { text: text.into(), cells: (&columns[column]).into() }),
            Body::Typed(arrays) => Cells::from_array(&arrays[column]),
        }
    }

    pub(crate) fn reject(&self, row: usize, reason: String, delimiter: u8) -> Reject {
        let mut fields: Vec<Vec<u8>> = match &self.body {
            Body::Text { text, records, .. } if !records.is_empty() => vec![records[row].bytes(text).to_vec()],
            Body::Text { text, columns, .. } => columns.iter().map(|cells| cells[row].bytes(text).to_vec()).collect(),
            Body::Typed(arrays) => {
                let text = |array: &ArrayRef| TextColumn::new(array).ok()?.get(row);
                arrays.iter().map(|array| text(array).unwrap_or_default().into_bytes()).collect()
            }
        };
        if let Ok(ragged) = self.ragged.binary_search_by_key(&row, |own| own.row) {
            fields.truncate(self.ragged[ragged].fields);
        }
        Reject::new(self.places[row], reason, &fields.join(&delimiter)).within(self.member.as_deref())
    }
}
