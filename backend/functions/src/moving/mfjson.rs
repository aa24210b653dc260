//! OGC Moving Features JSON, and text.

use arrow::array::timezone::Tz;
use arrow::compute::kernels::cast_utils::string_to_datetime;
use limna_formats::moving::temporal_geometry;
use limna_model::{Context, Error, Result};
use limna_motion::trips::{Built, Position};
use serde_json::Value;

use super::MOVING;
use crate::definition::{Function, Kind, Parameter, TRIP, function};

pub(super) fn functions() -> Vec<Function> {
    vec![
        function("asText", &[MOVING], "As it is printed, in MobilityDB's notation.")
            .example("asText(atTime(trip, '2026-01-01 10:05:00', '2026-01-01 10:05:00'))", "[POINT(0.05 0)@2026-01-01T10:05:00Z]")
            .by_row(|row| row.moving_text(0)),
        function("asMFJSON", &[TRIP], "A `MovingPoint` of OGC Moving Features JSON, or a `MovingGeometryCollection` if it has gaps.")
            .example("asMFJSON(other)", r#"{"type":"MovingPoint","coordinates":[[0.1,0.01],[0.0,0.01]],"datetimes":["2026-01-01T10:00:00Z","2026-01-01T10:10:00Z"],"interpolation":"Linear"}"#)
            .by_row(|row| Ok(temporal_geometry(&row.trip(0)?).to_string())),
        function("fromMFJSON", &[Parameter("json", Kind::Text)], "The reverse. It also reads one `Feature`, in the prism or the trajectory form, and MobilityDB's sequences. `Step` and `Discrete` interpolation give gaps.")
            .also(&["tgeogpointFromMFJSON", "tgeompointFromMFJSON"])
            .example("length(fromMFJSON(asMFJSON(trip)))", "22189.38")
            .by_row(|row| {
                let json: Value = serde_json::from_str(row.text(0)?).map_err(|cause| Error::invalid(format!("This is not JSON: {cause}.")))?;
                let mut trip = Built::default();
                read(&json, "Linear", &mut trip)?;
                Ok(trip)
            }),
    ]
}

fn read(json: &Value, interpolation: &str, trip: &mut Built<Position>) -> Result<()> {
    if let Some(name) =
        json["crs"]["properties"]["name"].as_str().filter(|name| !name.ends_with("CRS84") && !name.ends_with(":4326"))
    {
        return Err(Error::invalid(format!("Its crs is {name}. Only longitude and latitude on WGS84 are read.")));
    }
    let interpolation = json["interpolation"].as_str().unwrap_or(interpolation);
    if let Some(parts) = json["prisms"].as_array().or(json["sequences"].as_array()) {
        return parts.iter().try_for_each(|part| read(part, interpolation, trip));
    }
    match json["type"].as_str() {
        Some("Feature") if json["temporalGeometry"].is_object() => read(&json["temporalGeometry"], interpolation, trip),
        Some("Feature") => {
            read_fixes(&json["geometry"]["coordinates"], &json["properties"]["datetimes"], interpolation, trip)
        }
        Some("MovingPoint" | "MovingGeomPoint" | "MovingGeogPoint") | None => {
            read_fixes(&json["coordinates"], &json["datetimes"], interpolation, trip)
        }
        Some(other) => {
            Err(Error::invalid(format!("This is a {other}. Give one MovingPoint, or one Feature that has it.")))
        }
    }
}

fn read_fixes(coordinates: &Value, datetimes: &Value, interpolation: &str, trip: &mut Built<Position>) -> Result<()> {
    let lists =
        coordinates.as_array().zip(datetimes.as_array()).filter(|(positions, times)| positions.len() == times.len());
    let (positions, times) =
        lists.ok_or_else(|| Error::invalid("It needs lists of coordinates and of datetimes that are equally long."))?;
    if !["Linear", "Step", "Discrete", "None"].contains(&interpolation) {
        return Err(Error::invalid(format!(
            "{interpolation} interpolation is not supported. Linear, Step and Discrete are."
        )));
    }
    let utc: Tz = "+00:00".parse().or_bug()?;
    for (index, (position, time)) in positions.iter().zip(times).enumerate() {
        let unfit = |value: &Value, wanted: &str| {
            Error::invalid(format!("Fix {} has {value}, which is not {wanted}.", index + 1))
        };
        let numbers: Option<Vec<f64>> = position.as_array().and_then(|all| all.iter().map(Value::as_f64).collect());
        let position = match numbers.as_deref() {
            // Published storm tracks count on past 180°.
            Some(&[lon, lat, ref rest @ ..]) if lon.abs() <= 360.0 && lat.abs() <= 90.0 => {
                [limna_motion::wgs84::wrapped(lon), lat, rest.first().copied().unwrap_or(f64::NAN)]
            }
            _ => return Err(unfit(position, "a longitude and a latitude")),
        };
        let micros = match time {
            Value::String(text) => string_to_datetime(&utc, text).ok().map(|time| time.timestamp_micros()),
            millis => millis.as_i64().and_then(|millis| millis.checked_mul(1_000)),
        };
        let micros = micros.ok_or_else(|| unfit(time, "a time in RFC 3339 or in milliseconds"))?;
        let last = trip.times.last().copied().zip(trip.values.last().copied());
        match last {
            // One part may start just where and when the last ends.
            Some((time, held)) if index == 0 && time == micros && held[..2] == position[..2] => continue,
            Some((last, _)) if last >= micros => return Err(unfit(time, "later than the time before it")),
            Some((_, held)) if index > 0 && interpolation == "Step" => trip.push(micros - 1, held),
            _ => {}
        }
        if index == 0 || interpolation != "Linear" {
            trip.leave_gap();
        }
        trip.push(micros, position);
    }
    Ok(())
}
