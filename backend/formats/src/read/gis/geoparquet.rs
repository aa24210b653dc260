//! Geometry in Parquet: as WKB or as GeoArrow's nested lists, described by GeoParquet or by Parquet's own type.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BinaryBuilder};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Float64Type};
use geojson::{GeometryValue, Position};
use limna_model::{Error, Result};
use parquet::basic::LogicalType;
use parquet::file::metadata::FileMetaData;
use serde_json::Value;

use crate::projection::Projection;
use crate::read::Task;

/// By their names, with their encodings.
#[derive(Default)]
pub(crate) struct GeometryColumns(HashMap<String, (String, Projection)>);

impl GeometryColumns {
    pub(crate) fn of(footer: &FileMetaData, task: Task<'_>) -> Result<Self> {
        let property = |key: &str| footer.key_value_metadata()?.iter().find(|own| own.key == key)?.value.as_deref();
        let mut described: Vec<(String, String, Value)> = Vec::new();
        for column in footer.schema_descr().columns() {
            let crs = match column.logical_type_ref() {
                Some(LogicalType::Geometry(own)) => own.crs.as_deref(),
                Some(LogicalType::Geography(own)) => own.crs.as_deref(),
                _ => continue,
            };
            let crs = crs.map(|own| {
                own.strip_prefix("projjson:").and_then(property).or(own.strip_prefix("srid:")).unwrap_or(own)
            });
            let crs =
                crs.map_or_else(|| "CRS84".into(), |own| serde_json::from_str(own).unwrap_or_else(|_| own.into()));
            described.push((column.name().to_owned(), "wkb".to_owned(), crs));
        }
        let geo: Value = property("geo").and_then(|own| serde_json::from_str(own).ok()).unwrap_or_default();
        for (name, column) in geo["columns"].as_object().into_iter().flatten() {
            let encoding = column["encoding"].as_str().unwrap_or("wkb").to_lowercase();
            described.push((name.clone(), encoding, column.get("crs").cloned().unwrap_or_else(|| "CRS84".into())));
        }
        let column = |(name, encoding, crs): (String, String, Value)| {
            let presumed = task.decoding.projection.as_deref();
            let projection = Projection::new(system_name(&crs, presumed.is_some())?.as_deref(), presumed, task.notes);
            Ok((name.clone(), (encoding, projection.map_err(|error| error.within(format_args!("the column {name}")))?)))
        };
        described.into_iter().map(column).collect::<Result<_>>().map(Self)
    }

    /// None if it is no geometry, or needs no change. `first` is the number of its first record.
    pub(crate) fn as_wkb(&self, name: &str, array: &ArrayRef, first: u64) -> Result<Option<ArrayRef>> {
        let Some((encoding, projection)) =
            self.0.get(name).filter(|(own, moves)| own != "wkb" || !moves.changes_nothing())
        else {
            return Ok(None);
        };
        let wkb = (encoding == "wkb").then(|| cast(array, &DataType::Binary).ok()).flatten();
        let (mut shapes, mut bytes) = (BinaryBuilder::new(), Vec::new());
        for row in 0..array.len() {
            bytes.clear();
            let written = match &wkb {
                _ if array.is_null(row) => Ok(()),
                Some(wkb) => projection.rewrite(wkb.as_binary::<i32>().value(row), &mut bytes),
                None => native(encoding, array, row)
                    .ok_or_else(|| format!("it is not a {encoding}"))
                    .and_then(|shape| projection.write(shape, &mut bytes)),
            };
            written.map_err(|cause| {
                Error::invalid(format!(
                    "record {}: its {name} cannot be placed ({cause}). Export it as WKB in WGS84.",
                    first + row as u64
                ))
            })?;
            shapes.append_option(array.is_valid(row).then_some(&bytes));
        }
        Ok(Some(Arc::new(shapes.finish())))
    }
}

/// Of PROJJSON, or of text. None if it is not known, or if the settings are to tell.
fn system_name(crs: &Value, is_presumed: bool) -> Result<Option<String>> {
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    let id = crs.get("id").or_else(|| crs.get("ids")?.get(0));
    match (crs, id) {
        (Value::Null, _) => Ok(None),
        (Value::String(_) | Value::Number(_), _) => Ok(Some(text(crs)).filter(|own| own != "0")),
        (_, Some(id)) => Ok(Some(format!("{}:{}", text(&id["authority"]), text(&id["code"])))),
        _ if is_presumed || crs["type"] == "GeographicCRS" => Ok(None),
        _ => Err(Error::invalid(format!(
            "the footer: its crs {} has no EPSG code. Give one with --projection.",
            crs["name"]
        ))),
    }
}

fn native(encoding: &str, array: &ArrayRef, row: usize) -> Option<GeometryValue> {
    fn each<T>(array: &ArrayRef, row: usize, read: fn(&ArrayRef, usize) -> Option<T>) -> Option<Vec<T>> {
        let small = || {
            array
                .as_list_opt::<i32>()
                .map(|own| (own.values(), own.value_offsets()[row] as usize..own.value_offsets()[row + 1] as usize))
        };
        let large = || {
            array
                .as_list_opt::<i64>()
                .map(|own| (own.values(), own.value_offsets()[row] as usize..own.value_offsets()[row + 1] as usize))
        };
        let (items, range) = small().or_else(large)?;
        range.map(|item| read(items, item)).collect()
    }
    fn point(array: &ArrayRef, row: usize) -> Option<Position> {
        if let Some(interleaved) = array.as_fixed_size_list_opt() {
            return Some(interleaved.value(row).as_primitive_opt::<Float64Type>()?.values().to_vec().into());
        }
        let axis =
            |name| Some(array.as_struct_opt()?.column_by_name(name)?.as_primitive_opt::<Float64Type>()?.value(row));
        Some(["x", "y", "z"].into_iter().map_while(axis).collect::<Vec<_>>().into())
    }
    fn line(array: &ArrayRef, row: usize) -> Option<Vec<Position>> {
        each(array, row, point)
    }
    fn lines(array: &ArrayRef, row: usize) -> Option<Vec<Vec<Position>>> {
        each(array, row, line)
    }
    Some(match encoding {
        "point" => GeometryValue::Point { coordinates: point(array, row)? },
        "multipoint" => GeometryValue::MultiPoint { coordinates: line(array, row)? },
        "linestring" => GeometryValue::LineString { coordinates: line(array, row)? },
        "multilinestring" => GeometryValue::MultiLineString { coordinates: lines(array, row)? },
        "polygon" => GeometryValue::Polygon { coordinates: lines(array, row)? },
        "multipolygon" => GeometryValue::MultiPolygon { coordinates: each(array, row, lines)? },
        _ => return None,
    })
}
