//! Rows as JSON objects and GeoJSON features.

use std::sync::Arc;

use arrow::array::{Array, RecordBatch};
use arrow::datatypes::{DataType, FieldRef, Schema};
use arrow::error::ArrowError;
use arrow::json::writer::{Encoder, EncoderFactory, EncoderOptions, NullableEncoder, make_encoder};
use limna_model::names::free_name;
use limna_model::{Error, Result};

use super::text::{TextColumn, binary};
use crate::geometry;
use crate::moving::{MovingColumn, MovingType, temporal_geometry};

/// Where the geometry of a feature comes from.
#[derive(Clone, Copy)]
pub(super) enum Shape {
    Column(usize),
    Point {
        lon: usize,
        lat: usize,
    },
    /// A moving point, which makes it a moving feature.
    Moving(usize),
}

impl Shape {
    pub(super) fn find_moving(schema: &Schema) -> Result<Self> {
        let is_moving = |field: &FieldRef| MovingType::of(field.data_type()) == Some(MovingType::Point);
        schema.fields().iter().position(is_moving).map(Self::Moving).ok_or_else(|| {
            Error::invalid("Moving Features JSON needs a column of moving points. Select from tracks('…').")
        })
    }

    pub(super) fn find(schema: &Schema) -> Result<Self> {
        let fields = schema.fields();
        let is_binary = |field: &FieldRef| {
            matches!(field.data_type(), DataType::Binary | DataType::BinaryView | DataType::LargeBinary)
        };
        let number = |names: [&str; 2]| {
            let is_number = |field: &FieldRef| field.data_type().is_floating() || field.data_type().is_integer();
            fields.iter().position(|field| names.contains(&field.name().as_str()) && is_number(field))
        };
        let point =
            number(["lon", "longitude"]).zip(number(["lat", "latitude"])).map(|(lon, lat)| Self::Point { lon, lat });
        fields.iter().position(is_binary).map(Self::Column).or(point).ok_or_else(|| {
            Error::invalid("GeoJSON needs a geometry column, or numbers named lon and lat. Select from fixes('…'), or a track's trajectory(trip).")
        })
    }
}

pub(super) struct RowWriter {
    /// `"name":` for each column. A name that repeats gets `_2`, or a JSON reader would drop one of the values.
    keys: Vec<String>,
    shape: Option<Shape>,
    options: EncoderOptions,
}

impl RowWriter {
    pub(super) fn new(schema: &Schema, shape: Option<Shape>) -> Self {
        let mut names: Vec<String> = Vec::new();
        for field in schema.fields() {
            names.push(free_name(field.name(), |name| names.iter().any(|taken| taken == name)));
        }
        let keys = names.into_iter().map(|name| format!("{}:", serde_json::Value::from(name))).collect();
        let options = EncoderOptions::default().with_explicit_nulls(true).with_encoder_factory(Arc::new(OwnEncoders));
        Self { keys, shape, options }
    }

    /// Calls `before_row` ahead of each row, to write what separates them.
    pub(super) fn write(
        &self,
        batch: &RecordBatch,
        out: &mut Vec<u8>,
        mut before_row: impl FnMut(&mut Vec<u8>),
    ) -> Result<()> {
        let columns = batch.schema_ref().fields().iter().zip(batch.columns());
        let encoders = columns.map(|(field, array)| {
            make_encoder(field, array, &self.options).map_err(|cause| {
                Error::invalid(format!(
                    "The column {} cannot be written as JSON ({cause}). Cast it to text.",
                    field.name()
                ))
            })
        });
        let mut encoders = encoders.collect::<Result<Vec<_>>>()?;
        for row in 0..batch.num_rows() {
            before_row(out);
            if let Some(shape) = self.shape {
                let key = if matches!(shape, Shape::Moving(_)) { "temporalGeometry" } else { "geometry" };
                out.extend_from_slice(format!(r#"{{"type":"Feature","{key}":"#).as_bytes());
                write_shape(shape, batch, &mut encoders, row, out);
                out.extend_from_slice(br#","properties":"#);
            }
            out.push(b'{');
            let members = (0..encoders.len())
                .filter(|&index| !matches!(self.shape, Some(Shape::Column(at) | Shape::Moving(at)) if at == index));
            for (position, index) in members.enumerate() {
                out.extend_from_slice(if position > 0 { b"," } else { b"" });
                out.extend_from_slice(self.keys[index].as_bytes());
                write_value(&mut encoders[index], row, out);
            }
            out.extend_from_slice(if self.shape.is_some() { b"}}" } else { b"}" });
        }
        Ok(())
    }
}

fn write_value(encoder: &mut NullableEncoder<'_>, row: usize, out: &mut Vec<u8>) {
    if encoder.is_null(row) { out.extend_from_slice(b"null") } else { encoder.encode(row, out) }
}

fn write_shape(shape: Shape, batch: &RecordBatch, encoders: &mut [NullableEncoder<'_>], row: usize, out: &mut Vec<u8>) {
    match shape {
        Shape::Point { lon, lat } if !encoders[lon].is_null(row) && !encoders[lat].is_null(row) => {
            out.extend_from_slice(br#"{"type":"Point","coordinates":["#);
            encoders[lon].encode(row, out);
            out.push(b',');
            encoders[lat].encode(row, out);
            out.extend_from_slice(b"]}");
        }
        Shape::Point { .. } => out.extend_from_slice(b"null"),
        Shape::Moving(index) => {
            let trip = MovingColumn::new(batch.column(index)).and_then(|column| column.trip(row).ok()?);
            write_json(&trip.as_ref().map(temporal_geometry), out);
        }
        Shape::Column(index) => write_json(&binary(batch.column(index), row).and_then(geometry::to_geojson), out),
    }
}

fn write_json(value: &impl serde::Serialize, out: &mut Vec<u8>) {
    if serde_json::to_writer(&mut *out, value).is_err() {
        out.extend_from_slice(b"null");
    }
}

/// Times in UTC, decimals as strings so that no reader rounds them, and geometry as GeoJSON.
#[derive(Debug)]
struct OwnEncoders;

impl EncoderFactory for OwnEncoders {
    fn make_default_encoder<'a>(
        &self,
        _field: &'a FieldRef,
        array: &'a dyn Array,
        _options: &'a EncoderOptions,
    ) -> Result<Option<NullableEncoder<'a>>, ArrowError> {
        use DataType::*;
        if !matches!(
            array.data_type(),
            Timestamp(..)
                | Decimal32(..)
                | Decimal64(..)
                | Decimal128(..)
                | Decimal256(..)
                | Binary
                | LargeBinary
                | BinaryView
        ) {
            return Ok(None);
        }
        let text = TextColumn::new(array).map_err(|error| ArrowError::JsonError(error.message))?;
        Ok(Some(NullableEncoder::new(Box::new(OwnEncoder { array, text }), array.nulls().cloned())))
    }
}

struct OwnEncoder<'a> {
    array: &'a dyn Array,
    text: TextColumn<'a>,
}

impl Encoder for OwnEncoder<'_> {
    fn encode(&mut self, row: usize, out: &mut Vec<u8>) {
        match binary(self.array, row).and_then(geometry::to_geojson) {
            Some(shape) => write_json(&shape, out),
            None => write_json(&self.text.get(row), out),
        }
    }
}
