//! Rows as text. They stay in Arrow until a cell is shown, so no id or decimal passes through a JavaScript number.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{
    Float64Type, TimestampMicrosecondType, TimestampMillisecondType, TimestampNanosecondType, TimestampSecondType,
};
use arrow_array::{Array, RecordBatch, StructArray};
use arrow_cast::display::{ArrayFormatter, FormatOptions};
use arrow_schema::{DataType, Fields, SchemaRef, TimeUnit};
use limna_model::units;
use limna_model::wire::ColumnSummary;
pub use limna_research::Column;
use limna_research::Source;

use crate::figures::{self, Figure};
use crate::format;
use crate::live::LiveRow;

const SHOWN_ITEMS: usize = 100;

pub struct Rows {
    pub columns: Vec<Column>,
    pub len: usize,
    /// The query has more rows than were fetched.
    pub is_cut: bool,
    cells: Cells,
}

enum Cells {
    /// Each batch with the number of its first row.
    Arrow(Vec<(usize, RecordBatch)>),
    Text(Vec<Vec<Option<String>>>),
    Live(Vec<Arc<LiveRow>>),
}

impl Rows {
    pub fn from_arrow(schema: &SchemaRef, batches: Vec<RecordBatch>, limit: usize) -> Arc<Self> {
        let mut len = 0;
        let numbered = batches.into_iter().map(|batch| {
            len += batch.num_rows();
            (len - batch.num_rows(), batch)
        });
        let cells = Cells::Arrow(numbered.collect());
        Arc::new(Self { columns: columns_of(schema), len: len.min(limit), is_cut: len > limit, cells })
    }

    pub fn from_text(columns: &[ColumnSummary], mut rows: Vec<Vec<Option<String>>>) -> Arc<Self> {
        for (cell, column) in rows.iter_mut().flat_map(|row| row.iter_mut().zip(columns)) {
            if column.type_name == "timestamp" {
                *cell = cell.take().map(|time| time.replace('T', " ").replace('Z', ""));
            }
        }
        let columns =
            columns.iter().map(|column| Column { name: column.name.clone(), type_name: column.type_name.clone() });
        Arc::new(Self { columns: columns.collect(), len: rows.len(), is_cut: false, cells: Cells::Text(rows) })
    }

    pub fn from_live(schema: &SchemaRef, rows: Vec<Arc<LiveRow>>, is_cut: bool) -> Arc<Self> {
        Arc::new(Self { columns: columns_of(schema), len: rows.len(), is_cut, cells: Cells::Live(rows) })
    }

    /// Of results with the same columns. None if there are none.
    pub fn joined<'a>(parts: impl Iterator<Item = &'a Self>) -> Option<Arc<Self>> {
        let of_part = |part: &'a Self| if let Cells::Arrow(batches) = &part.cells { &batches[..] } else { &[] };
        let batches: Vec<RecordBatch> = parts.flat_map(of_part).map(|(_, batch)| batch.clone()).collect();
        Some(Self::from_arrow(&batches.first()?.schema(), batches, usize::MAX))
    }

    fn locate(batches: &[(usize, RecordBatch)], row: usize) -> Option<(&RecordBatch, usize)> {
        let (first, batch) = &batches[batches.partition_point(|(first, _)| *first <= row).checked_sub(1)?];
        (row - first < batch.num_rows()).then_some((batch, row - first))
    }

    /// `source` has these rows' columns.
    pub fn figures(&self, row: usize, source: &Source) -> Vec<Figure> {
        match &self.cells {
            Cells::Text(_) => None,
            Cells::Live(rows) => rows.get(row).map(|own| own.figures.clone()),
            Cells::Arrow(batches) => Self::locate(batches, row).map(|(batch, row)| figures::of_row(batch, row, source)),
        }
        .unwrap_or_default()
    }

    pub fn cell(&self, row: usize, column: usize) -> Option<String> {
        match &self.cells {
            Cells::Text(rows) => rows.get(row)?.get(column)?.clone(),
            Cells::Live(rows) => rows.get(row)?.cells.get(column)?.clone(),
            Cells::Arrow(batches) => {
                let (batch, row) = Self::locate(batches, row)?;
                text(batch.columns().get(column)?, row)
            }
        }
    }

    pub fn named(&self, row: usize, column: &str) -> Option<String> {
        self.cell(row, self.columns.iter().position(|known| known.name == column)?)
    }

    /// As a `data:` URL.
    pub fn photo(&self, row: usize) -> Option<String> {
        self.named(row, limna_research::THUMBNAIL).filter(|text| limna_research::is_picture(text))
    }

    pub fn integer(&self, row: usize, column: &str) -> Option<i64> {
        self.named(row, column)?.parse().ok()
    }

    pub fn number(&self, row: usize, column: &str) -> Option<f64> {
        self.named(row, column)?.parse().ok().filter(|number: &f64| number.is_finite())
    }

    pub fn time(&self, row: usize, column: &str) -> Option<i64> {
        format::parse_time(&self.named(row, column)?)
    }
}

pub fn columns_of(schema: &SchemaRef) -> Vec<Column> {
    let fields = schema.fields().iter();
    fields.map(|field| Column { name: field.name().clone(), type_name: type_name(field.data_type()) }).collect()
}

fn type_name(data_type: &DataType) -> String {
    match data_type {
        _ if data_type.is_integer() => "bigint".to_owned(),
        _ if data_type.is_floating() => "double".to_owned(),
        _ if data_type.is_numeric() => "decimal".to_owned(),
        DataType::Utf8 | DataType::Utf8View | DataType::LargeUtf8 => "string".to_owned(),
        DataType::Date32 | DataType::Date64 => "date".to_owned(),
        DataType::Dictionary(_, values) => type_name(values),
        DataType::Struct(members) => struct_name(members).to_owned(),
        other => other.to_string().split('(').next().unwrap_or_default().to_lowercase(),
    }
}

fn struct_name(members: &Fields) -> &'static str {
    match members.iter().map(|member| member.name().as_str()).collect::<Vec<_>>()[..] {
        ["t", "lon", "lat", "alt", "gaps"] => "moving point",
        ["t", "value", "is_step", "gaps"] => "moving number",
        ["start_time", "end_time"] => "period",
        _ => "struct",
    }
}

pub fn text(array: &dyn Array, row: usize) -> Option<String> {
    if array.is_null(row) || array.data_type() == &DataType::Null {
        return None;
    }
    let special = match array.data_type() {
        DataType::Timestamp(TimeUnit::Second, _) => array.as_primitive::<TimestampSecondType>().value_as_datetime(row),
        DataType::Timestamp(TimeUnit::Millisecond, _) => {
            array.as_primitive::<TimestampMillisecondType>().value_as_datetime(row)
        }
        DataType::Timestamp(TimeUnit::Microsecond, _) => {
            array.as_primitive::<TimestampMicrosecondType>().value_as_datetime(row)
        }
        DataType::Timestamp(TimeUnit::Nanosecond, _) => {
            array.as_primitive::<TimestampNanosecondType>().value_as_datetime(row)
        }
        DataType::Binary => return Some(binary(array.as_binary::<i32>().value(row))),
        DataType::List(_) => return Some(list(&array.as_list::<i32>().value(row))),
        DataType::Struct(_) => return Some(record(array.as_struct(), row)),
        _ => None,
    };
    special.map(|time| time.to_string()).or_else(|| {
        let options = FormatOptions::new().with_null("null");
        Some(
            ArrayFormatter::try_new(array, &options)
                .and_then(|formatter| formatter.value(row).try_to_string())
                .unwrap_or_else(|_| "…".to_owned()),
        )
    })
}

fn or_null(array: &dyn Array, row: usize) -> String {
    text(array, row).unwrap_or_else(|| "null".to_owned())
}

fn list(items: &dyn Array) -> String {
    let shown = (0..items.len().min(SHOWN_ITEMS)).map(|row| or_null(items, row));
    let rest =
        (items.len() > SHOWN_ITEMS).then(|| format!("and {} more", units::count((items.len() - SHOWN_ITEMS) as u64)));
    format!("[{}]", shown.chain(rest).collect::<Vec<_>>().join(", "))
}

fn value_range(moving: &StructArray, row: usize) -> Option<String> {
    let values = moving.column_by_name("value")?.as_list_opt::<i32>()?.value(row);
    let values = values.as_primitive_opt::<Float64Type>()?.values().iter().copied();
    Some(format!(
        " of {} to {}",
        format::number(values.clone().reduce(f64::min)?),
        format::number(values.reduce(f64::max)?)
    ))
}

/// A moving value is summed up, since it may have millions of instants.
fn record(array: &StructArray, row: usize) -> String {
    let times = || Some(array.column(0).as_list_opt::<i32>()?.value(row)).filter(|times| !times.is_empty());
    match struct_name(array.fields()) {
        "period" => format!("{} to {}", or_null(array.column(0), row), or_null(array.column(1), row)),
        "moving point" | "moving number" if let Some(times) = times() => {
            let instants = units::counted(times.len() as u64, "instant");
            format!(
                "{instants}{}, {} to {}",
                value_range(array, row).unwrap_or_default(),
                or_null(&times, 0),
                or_null(&times, times.len() - 1)
            )
        }
        _ => {
            let members = array.fields().iter().zip(array.columns());
            let members: Vec<_> =
                members.map(|(member, own)| format!("{}: {}", member.name(), or_null(own, row))).collect();
            format!("{{{}}}", members.join(", "))
        }
    }
}

/// Gives a point's place, the shape of another geometry, or else just the size.
fn binary(bytes: &[u8]) -> String {
    if let Some((&[1, 1, 0, 0, 0], rest)) = bytes.split_first_chunk()
        && let (&[x, y], []) = rest.as_chunks()
    {
        return format!("POINT({} {})", f64::from_le_bytes(x), f64::from_le_bytes(y));
    }
    const SHAPES: [&str; 7] =
        ["Point", "LineString", "Polygon", "MultiPoint", "MultiLineString", "MultiPolygon", "GeometryCollection"];
    let shape = match *bytes {
        [1, low, high, 0, 0, _, _, _, _, ..] | [0, 0, 0, high, low, _, _, _, _, ..] => {
            SHAPES.get(usize::from(u16::from_le_bytes([low, high]) % 1_000).wrapping_sub(1))
        }
        _ => None,
    };
    format!("{}, {}", shape.unwrap_or(&"Binary"), units::bytes(bytes.len() as u64))
}
