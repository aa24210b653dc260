//! Turns an input's chunks into typed batches for one table.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, Float64Array, Int64Array, RecordBatch, RecordBatchOptions};
use arrow::compute::{cast, filter_record_batch};
use arrow::datatypes::{DataType, Float64Type, Schema, SchemaRef};
use limna_model::names::file_stem;
use limna_model::{Context, DecodeSettings, Decoding, Result};
use limna_motion::is_possible_position;

use crate::chunk::{Cell, Cells, Chunk, Reject, Tag};
use crate::columns::{Column, Columns, Role, mismatch};
use crate::convert::{Spelling, convert, without};
use crate::kind::Kind;
use crate::making::Maker;
use crate::numbers::DecimalMark;
use crate::read::{self, Reader};
use crate::time::TimeParser;
use crate::{Input, angle, geometry, type_name};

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
    /// The file in an archive that `slots` is of.
    member: Option<String>,
    /// By the name of the column that each makes.
    makers: Vec<(String, Maker)>,
    time: TimeParser,
    decimal_mark: DecimalMark,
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
            time: TimeParser::of(decoding)?,
            decimal_mark: DecimalMark::new(decoding.decimal_mark)?,
            makers: makers(decoding)?,
            reader: open(input, decoding)?,
            columns: Columns::new(table, settings),
            slots: Vec::new(),
            member: None,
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
        self.decimal_mark = DecimalMark::new(self.columns.settings.decoding.decimal_mark)?;
        self.is_outdated = false;
        Ok(())
    }

    /// What has been passed over or assumed since the latest start.
    pub fn notes(&self) -> Vec<String> {
        let hour = "Some times are in an hour that the clocks show twice, and were read as its first pass. --repeated-hour sets the rule.";
        let mut notes = self.reader.notes.texts();
        notes.extend(self.time.has_assumed_first_pass().then(|| hour.to_owned()));
        notes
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
        if chunk.member != self.member {
            self.member.clone_from(&chunk.member);
            self.slots.clear();
            self.decimal_mark = DecimalMark::new(self.columns.settings.decoding.decimal_mark)?;
        }
        self.columns.resolve(&chunk.names, &mut self.slots)?;
        self.find_decimal_mark(&chunk);
        let mut rejects = std::mem::take(&mut chunk.rejects);
        let mut sources = self.sources(&chunk)?;
        let mut rejected = vec![false; chunk.places.len()];
        let needed_fields = self.needed_fields();
        for ragged in chunk.ragged.iter().filter(|ragged| ragged.fields < needed_fields) {
            rejected[ragged.row] = true;
            rejects.push(chunk.reject(ragged.row, ragged.reason.clone(), self.reader.delimiter));
        }

        // Strict columns go first, so that a record they reject, such as a repeated header, widens nothing.
        sources.sort_by_key(|(slot, _)| !self.columns.list[*slot].is_strict());
        let spelling = Spelling { time: &self.time, decimal_mark: self.decimal_mark, ragged: &chunk.ragged };
        let (mut arrays, has_no_rows) = (BTreeMap::new(), self.handed_out.is_empty() && chunk.places.is_empty());
        for (slot, source) in sources {
            let column = &mut self.columns.list[slot];
            let cells = match source {
                Source::Cells(cells) => cells,
                Source::Array(array) => match take_as_is(&array, column, &self.time, has_no_rows)? {
                    Some(array) => {
                        arrays.insert(slot, without(array, &column.nulls)?);
                        continue;
                    }
                    None => Cells::from_array(&array)?,
                },
            };
            let converted = convert(&cells, column, &rejected, &spelling)?;
            for row in converted.misfits {
                rejected[row] = true;
                let reason = match chunk.ragged.binary_search_by_key(&row, |ragged| ragged.row) {
                    Ok(index) => chunk.ragged[index].reason.clone(),
                    Err(_) => misfit_reason(column, cells.get(row), &self.time),
                };
                rejects.push(chunk.reject(row, reason, self.reader.delimiter));
            }
            arrays.insert(slot, without(converted.array, &column.nulls)?);
        }
        self.note_ragged(&chunk, &rejected);
        self.wrap_longitudes(&mut arrays);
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

    /// Until it is known, a number with a comma is text. So no chunk changes what an earlier one meant.
    fn find_decimal_mark(&mut self, chunk: &Chunk) {
        if self.decimal_mark != DecimalMark::Unknown {
            return;
        }
        let open;
        (self.decimal_mark, open) = DecimalMark::of(chunk);
        if let Some(value) = open.filter(|_| self.handed_out.is_empty()) {
            self.reader.notes.add(format!(
                "The comma in \"{value}\" may mark decimals or thousands, so its column is text. Give --decimal-mark \",\" or \".\"."
            ));
        }
    }

    /// How many of a row's first fields it takes to have all that a role is read from.
    fn needed_fields(&self) -> usize {
        let is_needed = |&slot: &usize| {
            let column = &self.columns.list[slot];
            column.role.is_some() || self.makers.iter().any(|(_, maker)| maker.making.of.contains(&column.name))
        };
        self.slots.iter().rposition(is_needed).map_or(0, |last| last + 1)
    }

    fn note_ragged(&self, chunk: &Chunk, rejected: &[bool]) {
        for ragged in chunk.ragged.iter().filter(|ragged| !rejected[ragged.row]) {
            let what = if ragged.fields < chunk.names.len() {
                "had fewer fields than the header, and got nulls for the last."
            } else {
                "had a doubled separator. What follows it is in extra_fields, since its columns are unsure."
            };
            self.reader.notes.count(1, "row", what, chunk.places[ragged.row].line);
        }
    }

    fn wrap_longitudes(&self, arrays: &mut BTreeMap<usize, ArrayRef>) {
        let of_role = |role| arrays.iter().find(|(slot, _)| self.columns.list[**slot].role == Some(role));
        let degrees =
            |role| of_role(role).and_then(|(&slot, array)| Some((slot, array.as_primitive_opt::<Float64Type>()?)));
        let (true, Some((slot, lons)), Some((_, lats))) =
            (self.columns.settings.decoding.wrap_longitudes, degrees(Role::Lon), degrees(Role::Lat))
        else {
            return;
        };
        let mut count = 0;
        let mut wrap = |(&lon, &lat): (&f64, &f64)| {
            let is_west = lon > 180.0 && lon <= 360.0 && lat.abs() <= 90.0;
            count += u64::from(is_west);
            if is_west { angle::rounded(lon - 360.0) } else { lon }
        };
        let wrapped =
            Float64Array::new(lons.values().iter().zip(lats.values()).map(&mut wrap).collect(), lons.nulls().cloned());
        self.reader.notes.count(count, "longitude", "over 180 became west, as 182 is -178.", 0);
        arrays.insert(slot, Arc::new(wrapped));
    }

    /// The input's own columns, those made of them, and the roles that it leaves to its name or its geometry.
    fn sources<'a>(&mut self, chunk: &'a Chunk) -> Result<Vec<(usize, Source<'a>)>> {
        let mut sources = Vec::new();
        for (index, &slot) in self.slots.iter().enumerate() {
            let source = match chunk.array(index) {
                Some(array) => Source::Array(Arc::clone(array)),
                None => Source::Cells(chunk.cells(index)?),
            };
            sources.push((slot, source));
        }
        let mut made_points = None;
        for (name, maker) in &mut self.makers {
            let own = |name: &String| self.slots.iter().position(|&slot| self.columns.list[slot].name == *name);
            let Some(of) = maker.making.of.iter().map(own).collect::<Option<Vec<usize>>>() else { continue };
            // An input that has the column itself needs none made, unless it is made of itself.
            if own(name).is_some_and(|index| !of.contains(&index) || chunk.is_binary(index)) {
                continue;
            }
            let cells = maker.make(&of.into_iter().map(|index| chunk.cells(index)).collect::<Result<Vec<_>>>()?);
            made_points = made_points.or_else(|| points_of(&cells));
            let slot = self.columns.slot(name, name);
            sources.retain(|(other, _)| *other != slot);
            sources.push((slot, Source::Cells(cells)));
        }
        let Some(roles) = self.columns.settings.roles.clone() else { return Ok(sources) };
        let [id, _, lon, lat] = roles.columns().map(|name| self.columns.slot(name, name));
        let [has_id, has_lon, has_lat] = [id, lon, lat].map(|role| sources.iter().any(|(slot, _)| *slot == role));
        if self.columns.settings.decoding.id_from_file_name && !has_id {
            let stem = file_stem(chunk.member.as_ref().unwrap_or(&self.input.name));
            sources.push((
                id,
                Source::Cells(Cells::from_values(std::iter::repeat_n(Some(stem), chunk.places.len()), Tag::Text)),
            ));
        }
        if !has_lon
            && !has_lat
            && let Some(points) = made_points.or_else(|| points(chunk))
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
    if input.is_message() { Ok(reader) } else { reader.reading_ahead() }
}

fn makers(decoding: &Decoding) -> Result<Vec<(String, Maker)>> {
    let made = decoding.columns.iter().filter_map(|column| Some((&column.name, column.making.as_ref()?)));
    made.map(|(name, making)| Ok((name.clone(), Maker::new(making, decoding.projection.as_deref())?))).collect()
}

/// Fails if a setting that says how to read cannot be understood.
pub fn check_decoding(decoding: &Decoding) -> Result<()> {
    TimeParser::of(decoding)?;
    DecimalMark::new(decoding.decimal_mark)?;
    decoding.encoding.as_deref().map(crate::input::text::named).transpose()?;
    decoding.projection.as_deref().map(crate::projection::system).transpose()?;
    decoding.records.as_deref().map(crate::documents::Path::parse).transpose()?;
    makers(decoding).map(drop)
}

pub(crate) type Points = Vec<Option<[f64; 2]>>;

pub(crate) fn points_of(cells: &Cells<'_>) -> Option<Points> {
    let point = |cell: &Cell| geometry::point((cell.tag == Tag::Geometry).then(|| cell.bytes(&cells.text))?);
    cells.cells.iter().any(|cell| point(cell).is_some()).then(|| cells.cells.iter().map(point).collect())
}

/// The positions in the chunk's first column of point geometries.
pub(crate) fn points(chunk: &Chunk) -> Option<Points> {
    let of_column = |index: usize| match chunk.array(index) {
        Some(array) => {
            let points: Points = array.as_binary_opt::<i32>()?.iter().map(|wkb| geometry::point(wkb?)).collect();
            points.iter().any(Option::is_some).then_some(points)
        }
        None => points_of(&chunk.cells(index).ok()?),
    };
    (0..chunk.names.len()).find_map(of_column)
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

fn misfit_reason(column: &Column, (value, tag): (&[u8], Tag), time: &TimeParser) -> String {
    let is_on_clock_change = column.kind == Kind::Timestamp && time.falls_on_a_clock_change(value.trim_ascii());
    let excerpt: String = String::from_utf8_lossy(value).chars().take(60).collect();
    let value = if tag == Tag::Geometry { "a geometry".to_owned() } else { format!("\"{excerpt}\"") };
    let wanted = match column.role {
        _ if is_on_clock_change => {
            "one time, since the clocks skip or repeat that hour (--missing-hour, --repeated-hour)".to_owned()
        }
        Some(Role::Time) => "a time in the expected format and zone".to_owned(),
        Some(Role::Lon | Role::Lat) => "a number of degrees".to_owned(),
        _ if column.kind == Kind::Other(DataType::Binary) => "a geometry that can be placed".to_owned(),
        _ => format!("of type {}", type_name(&column.field())),
    };
    format!("{value} in {} is not {wanted}", column.name)
}

#[cfg(test)]
mod tests;
