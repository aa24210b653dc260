//! Where the rows of a table are.

use arrow::array::{Array, ArrayRef, AsArray, BinaryArray, RecordBatch};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Float64Type, Schema};
use limna_model::names::column_name;
use limna_model::{Context, MovingPoint, Result};
use limna_motion::is_possible_position;

use crate::geometry;

const GEOMETRY_NAMES: [&str; 4] = ["geometry", "geom", "the_geom", "wkb_geometry"];

/// Columns go by their names.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Position {
    Geometry(String),
    Point { lon: String, lat: String },
}

impl Position {
    /// A geometry column, or else the roles, or else numbers with the usual names.
    pub fn find(schema: &Schema, roles: Option<&MovingPoint>) -> Option<Self> {
        let named = |names: &[&str], fits: fn(&DataType) -> bool| {
            let mut fields = schema.fields().iter().filter(|field| fits(field.data_type()));
            fields.find(|field| names.contains(&column_name(field.name()).as_str())).map(|field| field.name().clone())
        };
        let point =
            |lon: &[&str], lat: &[&str], fits| Some(Self::Point { lon: named(lon, fits)?, lat: named(lat, fits)? });
        let is_binary = |own: &DataType| matches!(own, DataType::Binary | DataType::LargeBinary | DataType::BinaryView);
        (named(&GEOMETRY_NAMES, is_binary).map(Self::Geometry))
            .or_else(|| roles.and_then(|roles| point(&[&roles.lon], &[&roles.lat], |_| true)))
            .or_else(|| point(&["lon", "lng", "longitude"], &["lat", "latitude"], DataType::is_numeric))
    }

    pub fn columns(&self) -> Vec<&str> {
        match self {
            Self::Geometry(column) => vec![column],
            Self::Point { lon, lat } => vec![lon, lat],
        }
    }

    fn column(batch: &RecordBatch, name: &str, data_type: &DataType) -> Result<ArrayRef> {
        cast(batch.column(batch.schema_ref().index_of(name).or_bug()?), data_type).or_bug()
    }

    /// For each row its west, south, east and north, if it has a place that can be.
    pub fn bounds(&self, batch: &RecordBatch) -> Result<Vec<Option<[f64; 4]>>> {
        let is_possible = |&[west, south, east, north]: &[f64; 4]| {
            is_possible_position(west, south) && is_possible_position(east, north)
        };
        Ok(match self {
            Self::Geometry(name) => {
                let shapes = Self::column(batch, name, &DataType::Binary)?;
                shapes.as_binary::<i32>().iter().map(|shape| geometry::bounds(shape?).filter(is_possible)).collect()
            }
            Self::Point { lon, lat } => {
                let (lons, lats) =
                    (Self::column(batch, lon, &DataType::Float64)?, Self::column(batch, lat, &DataType::Float64)?);
                let pairs = lons.as_primitive::<Float64Type>().iter().zip(lats.as_primitive::<Float64Type>());
                pairs.map(|(lon, lat)| Some([lon?, lat?, lon?, lat?]).filter(is_possible)).collect()
            }
        })
    }

    /// Each row's place as WKB, or null.
    pub(crate) fn shapes(&self, batch: &RecordBatch) -> Result<BinaryArray> {
        const POINT: [u8; 5] = [1, 1, 0, 0, 0];
        if let Self::Geometry(name) = self {
            let shapes = Self::column(batch, name, &DataType::Binary)?;
            let shapes = shapes.as_binary::<i32>();
            return Ok((0..shapes.len())
                .map(|row| shapes.is_valid(row).then(|| shapes.value(row)).filter(|shape| geometry::is_wkb(shape)))
                .collect());
        }
        let point = |[lon, lat, ..]: [f64; 4]| [&POINT[..], &lon.to_le_bytes(), &lat.to_le_bytes()].concat();
        Ok(self.bounds(batch)?.into_iter().map(|bounds| bounds.map(point)).collect())
    }
}
