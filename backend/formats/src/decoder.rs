//! Turns an input's chunks into typed batches for one table.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, Float64Array, Int64Array, RecordBatch, RecordBatchOptions};
use arrow::compute::{cast, filter_record_batch};
use arrow::datatypes::{DataType, Float64Type, Schema, SchemaRef};
use limna_model::names::file_stem;
use limna_model::{Context, DecodeSettings, Decoding, Result};
use limna_motion::is_possible_position;

use crate::chunk::{Body, Cells, Chunk, Reject, Tag};
use crate::columns::{Column, Columns, Role, mismatch};
use crate::convert::convert;
use crate::input::Origin;
use crate::kind::Kind;
use crate::read::{self, Reader};
use crate::time::TimeParser;
use crate::{Input, geometry, type_name};

#[derive(Debug)]
pub struct Decoded {
    /// Has the columns that the input has. The table's others are null for these rows.
    pub batch: RecordBatch,
    /// Each row's place among the input's records.
    pub places: Int64Array,
    pub rejects: Vec<Reject>,
    /// Rows that lack a time or a possible position, if the table has roles.
    pub not_fixes: u64,
}

pub struct Decoder {
    input: Input,
    reader: Reader,
    columns: Columns,
    /// For each of the input's columns, the table's.
    slots: Vec<usize>,
    time: TimeParser,
    /// The type that each column had in the batches handed out so far.
    handed_out: Vec<Kind>,
    is_outdated: bool,
}

enum Source<'a> {
    Cells(Cells<'a>),
    Array(ArrayRef),
}

impl Decoder {
    /// `table` has the columns that are there already.
    pub fn new(input: &Input, settings: &DecodeSettings, table: &Schema) -> Result<Self> {
        let decoding = &settings.decoding;
        Ok(Self {
            input: input.clone(),
            time: TimeParser::new(decoding.time_format.as_deref(), decoding.time_zone.as_deref())?,
            reader: open(input, decoding)?,
            columns: Columns::new(table, settings),
            slots: Vec::new(),
            handed_out: Vec::new(),
            is_outdated: false,
        })
    }

    /// The table's visible columns, widened and added to as the input has needed so far.
    pub fn schema(&self) -> SchemaRef {
        self.columns.schema()
    }

    /// Whether a column has widened since a batch was handed out. Casting that batch would lose spellings
    /// such as `1.50`, so read on to the end to learn all types, and then [`Self::restart`].
    pub fn is_outdated(&self) -> bool {
        self.is_outdated
    }

    /// Starts over, with the types found so far.
    pub fn restart(&mut self) -> Result<()> {
        self.reader = open(&self.input, &self.columns.settings.decoding)?;
        self.handed_out.clear();
        self.slots.clear();
        self.is_outdated = false;
        Ok(())
    }

    /// Makes a column text from here on.
    pub fn widen_to_text(&mut self, name: &str) {
        let slot = self.columns.slot(name, name);
        self.columns.list[slot].kind = Kind::Text;
    }

    /// An error means that the input as a whole cannot be read. Single bad records are rejects.
    /// After an error or the end, only [`Self::restart`] gives more.
    pub fn next_batch(&mut self) -> Result<Option<Decoded>> {
        let Some(mut chunk) = self.reader.next_chunk()? else { return Ok(None) };
        self.columns.resolve(&chunk.names, &mut self.slots)?;
        let mut rejects = std::mem::take(&mut chunk.rejects);
        let mut sources = self.sources(&chunk)?;

        // Strict columns go first, so that a record they reject, such as a repeated header, widens nothing.
        sources.sort_by_key(|(slot, _)| !self.columns.list[*slot].is_strict());
        let mut rejected = vec![false; chunk.places.len()];
        let (mut arrays, has_no_rows) = (BTreeMap::new(), self.handed_out.is_empty() && chunk.places.is_empty());
        for (slot, source) in sources {
            let column = &mut self.columns.list[slot];
            let cells = match source {
                Source::Cells(cells) => cells,
                Source::Array(array) => match take_as_is(&array, column, &self.time, has_no_rows)? {
                    Some(array) => {
                        arrays.insert(slot, array);
                        continue;
                    }
                    None => Cells::from_array(&array)?,
                },
            };
            let converted = convert(&cells, column, &rejected, &self.time)?;
            for row in converted.misfits {
                rejected[row] = true;
                rejects.push(chunk.reject(row, misfit_reason(column, cells.get(row)), self.reader.delimiter));
            }
            arrays.insert(slot, converted.array);
        }
        rejects.sort_by_key(|reject| reject.place);
        self.note_types();

        let fields: Vec<_> = arrays.keys().map(|&slot| self.columns.list[slot].field()).collect();
        let options = RecordBatchOptions::new().with_row_count(Some(rejected.len()));
        let schema = Arc::new(Schema::new(fields));
        let mut batch = RecordBatch::try_new_with_options(schema, arrays.into_values().collect(), &options).or_bug()?;
        if rejected.contains(&true) {
            let kept = BooleanArray::from(rejected.iter().map(|rejected| !rejected).collect::<Vec<_>>());
            batch = filter_record_batch(&batch, &kept).or_bug()?;
        }
        let kept_places = chunk.places.iter().zip(&rejected).filter(|(_, rejected)| !**rejected);
        let places = Int64Array::from_iter_values(kept_places.map(|(place, _)| place.record.cast_signed()));
        Ok(Some(Decoded { not_fixes: self.count_not_fixes(&batch), batch, places, rejects }))
    }

    /// The input's own columns, and the roles that it leaves to its name or its geometry.
    fn sources<'a>(&mut self, chunk: &'a Chunk) -> Result<Vec<(usize, Source<'a>)>> {
        let mut sources = Vec::new();
        for (index, &slot) in self.slots.iter().enumerate() {
            let source = match chunk.array(index) {
                Some(array) => Source::Array(Arc::clone(array)),
                None => Source::Cells(chunk.cells(index)?),
            };
            sources.push((slot, source));
        }
        let Some(roles) = self.columns.settings.roles.clone() else { return Ok(sources) };
        let [id, _, lon, lat] = roles.columns().map(|name| self.columns.slot(name, name));
        if self.columns.settings.decoding.id_from_file_name && !self.slots.contains(&id) {
            let names = std::iter::repeat_n(Some(file_stem(&self.input.name)), chunk.places.len());
            sources.push((id, Source::Cells(Cells::from_values(names, Tag::Text))));
        }
        if !self.slots.contains(&lon)
            && !self.slots.contains(&lat)
            && let Some(points) = points(chunk)
        {
            for (slot, axis) in [(lon, 0), (lat, 1)] {
                let values: Float64Array = points.iter().map(|point| point.map(|point| point[axis])).collect();
                sources.push((slot, Source::Array(Arc::new(values))));
            }
        }
        Ok(sources)
    }

    fn note_types(&mut self) {
        let kinds: Vec<Kind> = self.columns.list.iter().map(|column| column.kind.clone()).collect();
        let has_changed =
            |(before, now): (&Kind, &Kind)| *before != Kind::Unknown && before.data_type() != now.data_type();
        self.is_outdated |= self.handed_out.iter().zip(&kinds).any(has_changed);
        self.handed_out = kinds;
    }

    fn count_not_fixes(&self, batch: &RecordBatch) -> u64 {
        let Some(roles) = &self.columns.settings.roles else { return 0 };
        let degrees = |name| batch.column_by_name(name)?.as_primitive_opt::<Float64Type>();
        let (Some(time), Some(lon), Some(lat)) =
            (batch.column_by_name(&roles.time), degrees(&roles.lon), degrees(&roles.lat))
        else {
            return batch.num_rows() as u64;
        };
        let is_possible = lon.values().iter().zip(lat.values()).map(|(&lon, &lat)| is_possible_position(lon, lat));
        let nulls: Vec<_> = [time.nulls(), lon.nulls(), lat.nulls()].into_iter().flatten().collect();
        is_possible.enumerate().filter(|&(row, possible)| !possible || nulls.iter().any(|n| n.is_null(row))).count()
            as u64
    }
}

/// Messages are small and many, and are decoded side by side instead.
fn open(input: &Input, decoding: &Decoding) -> Result<Reader> {
    let reader = read::open(input, decoding)?;
    if matches!(input.origin, Origin::File(_)) { reader.reading_ahead() } else { Ok(reader) }
}

/// The positions in the chunk's first column of point geometries.
pub(crate) fn points(chunk: &Chunk) -> Option<Vec<Option<[f64; 2]>>> {
    let of_column = |index: usize| -> Option<Vec<_>> {
        Some(match &chunk.body {
            Body::Typed(arrays) => {
                arrays[index].as_binary_opt::<i32>()?.iter().map(|wkb| geometry::point(wkb?)).collect()
            }
            Body::Text { text, columns, .. } => {
                let geometries =
                    columns[index].iter().map(|cell| (cell.tag == Tag::Geometry).then(|| cell.bytes(text)));
                geometries.map(|wkb| geometry::point(wkb?)).collect()
            }
        })
    };
    (0..chunk.names.len()).filter_map(of_column).find(|points| points.iter().any(Option::is_some))
}

/// A typed column that needs no look at its values. Any other goes by way of text.
fn take_as_is(array: &ArrayRef, column: &mut Column, time: &TimeParser, has_no_rows: bool) -> Result<Option<ArrayRef>> {
    // Writers guess the type of a column of nulls. But the types are all that an input without rows has to tell.
    let tells_type = has_no_rows && column.kind == Kind::Unknown && !array.data_type().is_null();
    if array.logical_null_count() == array.len() && !tells_type {
        return Ok(Some(arrow::array::new_null_array(&column.kind.data_type(), array.len())));
    }
    let is_local_time = matches!(array.data_type(), DataType::Timestamp(_, None));
    let kind = if is_local_time { Kind::Timestamp } else { Kind::of(array.data_type()) };
    let is_inexact_id = column.role == Some(Role::Id) && kind == Kind::Double;
    // Delta has these types too, but they would be a second kind of number for text to be appended to.
    let is_respelled = matches!(array.data_type(), DataType::Float32 | DataType::UInt64);
    if is_respelled || is_inexact_id || (is_local_time && !time.is_utc()) {
        return Ok(None);
    }
    if column.kind.is_open() {
        column.kind = kind.clone();
    }
    if kind == column.kind {
        return Ok(Some(cast(array, &kind.data_type()).or_bug()?));
    }
    if kind.can_widen() && column.kind.can_widen() { Ok(None) } else { Err(mismatch(column, &kind)) }
}

fn misfit_reason(column: &Column, (value, tag): (&[u8], Tag)) -> String {
    let excerpt: String = String::from_utf8_lossy(value).chars().take(60).collect();
    let value = if tag == Tag::Geometry { "a geometry".to_owned() } else { format!("\"{excerpt}\"") };
    let wanted = match column.role {
        Some(Role::Time) => "a time in the expected format and zone".to_owned(),
        Some(Role::Lon | Role::Lat) => "a number of degrees".to_owned(),
        _ => format!("of type {}", type_name(&column.field())),
    };
    format!("{value} in {} is not {wanted}", column.name)
}

#[cfg(test)]
mod tests;
