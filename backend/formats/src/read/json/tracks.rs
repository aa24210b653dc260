//! Records that hold a whole track as parallel lists: Moving Features JSON in both its forms, and their kin.

use std::collections::HashMap;

use limna_model::names::{column_name, free_name};
use serde_json::Value;

use super::Unfolded;
use crate::detect::vocabulary;
use crate::documents::{Member, Step, as_text, items, members, object};
use crate::notes::Notes;
use crate::projection::Projection;
use crate::time::TimeParser;

const TIME_LISTS: [&str; 6] = ["datetimes", "timestamps", "times", "coordTimes", "time", "timestamp"];
const POSITION_LISTS: [&str; 4] = ["coordinates", "path", "positions", "coords"];
/// These are about the record, and not about its fixes.
const NOT_OF_FIXES: [&str; 7] =
    ["temporalGeometry", "temporalProperties", "coordinateProperties", "crs", "trs", "time", "bbox"];

fn get<'a>(object: &'a str, name: &str) -> Option<&'a str> {
    Step::Name(name.to_owned()).find(object)
}

/// Lists of lists, as a track in several stretches has, end to end.
fn joined(list: &str, depth: usize) -> Option<Vec<&str>> {
    let own = items(list)?;
    let brackets = own.first().map_or(0, |first| {
        first.bytes().take_while(|byte| b"[ \r\n\t".contains(byte)).filter(|&byte| byte == b'[').count()
    });
    if brackets <= depth {
        Some(own)
    } else {
        own.into_iter().map(items).collect::<Option<Vec<_>>>().map(|parts| parts.concat())
    }
}

#[derive(Default)]
struct Track {
    /// Each has a value for each of the first fixes.
    series: Vec<(String, Vec<String>)>,
    length: usize,
}

impl Track {
    fn add<V: AsRef<str>>(&mut self, name: &str, values: impl IntoIterator<Item = V>) {
        let name = free_name(name, |name| self.series.iter().any(|(own, _)| own.eq_ignore_ascii_case(name)));
        self.series.push((name, values.into_iter().map(|value| value.as_ref().to_owned()).collect()));
    }

    fn add_positions(&mut self, positions: &[&str], projection: &Projection) -> Result<(), String> {
        if positions.len() != self.length {
            return Err(format!("it has {} times for {} positions", self.length, positions.len()));
        }
        let mut axes = [const { Vec::new() }; 3];
        for position in positions {
            let mut numbers: Vec<String> = items(position).unwrap_or_default().into_iter().map(str::to_owned).collect();
            if let ([x, y, ..], false) = (&mut numbers[..], projection.changes_nothing()) {
                let moved = x.parse().ok().zip(y.parse().ok()).and_then(|(x, y)| projection.point([x, y]));
                [*x, *y] = moved
                    .ok_or_else(|| format!("{position} has no place in its projection"))?
                    .map(|own| format!("{own:?}"));
            }
            numbers.resize(3, "null".to_owned());
            axes.iter_mut().zip(numbers).for_each(|(axis, number)| axis.push(number));
        }
        let used = ["lon", "lat", "alt"]
            .into_iter()
            .zip(axes)
            .filter(|(name, own)| *name != "alt" || own.iter().any(|own| own != "null"));
        used.for_each(|(name, values)| self.add(name, values));
        Ok(())
    }

    /// Each has times of its own, and goes to the fixes that are at those.
    fn add_temporal_properties(&mut self, groups: &str, times: &[&str], notes: &Notes) {
        let parser = TimeParser::new(Some("epoch_ms"), None).ok();
        let instant = |time: &str| parser.as_ref()?.parse(as_text(time)?.as_bytes());
        let fixes: HashMap<i64, usize> =
            times.iter().enumerate().filter_map(|(fix, time)| Some((instant(time)?, fix))).collect();
        for group in items(groups).unwrap_or_default().into_iter().take(crate::MAX_COLUMNS) {
            let own_times = get(group, "datetimes").and_then(items).unwrap_or_default();
            for (name, property) in members(group).unwrap_or_default() {
                let Some(values) =
                    get(property, "values").and_then(items).filter(|_| self.series.len() <= crate::MAX_COLUMNS)
                else {
                    continue;
                };
                let mut aligned = vec!["null"; self.length];
                for (index, value) in values.into_iter().enumerate() {
                    match own_times.get(index).and_then(|time| fixes.get(&instant(time)?)) {
                        Some(&fix) => aligned[fix] = value,
                        None => notes.count(
                            1,
                            "value",
                            "of temporalProperties had no fix at its time, and is only in the original.",
                            0,
                        ),
                    }
                }
                self.add(&name, aligned);
            }
        }
    }
}

/// None if the record is not such a one. `shape` is a feature's geometry, and `unnamed` names an object that has no id.
pub(super) fn unfold(
    record: &[Member<'_>],
    shape: Option<&str>,
    unnamed: impl FnOnce() -> String,
    projection: &Projection,
    notes: &Notes,
) -> Result<Option<Unfolded>, String> {
    // Most records have no list or object at all, and end here.
    let nested = |wanted: &str| {
        record
            .iter()
            .find(|(name, value)| value.starts_with(['[', '{']) && name.eq_ignore_ascii_case(wanted))
            .map(|own| own.1)
    };
    let is_line = |shape: &&str| memchr::memmem::find(shape.as_bytes(), b"LineString\"").is_some();
    let line = shape.filter(is_line);
    if line.is_none() && !record.iter().any(|(_, value)| value.starts_with(['[', '{'])) {
        return Ok(None);
    }
    let listed = |names: &[&'static str]| {
        names.iter().find_map(|&name| Some((name, nested(name).filter(|own| own.starts_with('['))?)))
    };
    let (mut track, mut used) = (Track::default(), Vec::new());
    let (times, positions) = if let Some(moving) = nested("temporalGeometry") {
        let prisms = get(moving, "prisms").and_then(items).unwrap_or_else(|| vec![moving]);
        if prisms.iter().any(|prism| get(prism, "type") != Some("\"MovingPoint\"")) {
            return Ok(None);
        }
        let all = |name| {
            prisms.iter().flat_map(|prism| get(prism, name).and_then(items).unwrap_or_default()).collect::<Vec<_>>()
        };
        (all("datetimes"), Some(all("coordinates")))
    } else {
        let positions = line
            .and_then(|line| get(line, "coordinates"))
            .or_else(|| listed(&POSITION_LISTS).inspect(|own| used.push(own.0)).map(|own| own.1));
        let times = listed(&TIME_LISTS).inspect(|own| used.push(own.0)).map(|own| own.1);
        let times = times.or_else(|| get(nested("coordinateProperties")?, "times")).and_then(|own| joined(own, 0));
        if times.is_none() && !positions.is_some_and(has_times_within) {
            return Ok(None);
        }
        let positions = positions
            .and_then(|own| joined(own, 1))
            .filter(|own| own.first().is_some_and(|first| first.starts_with('[')));
        let within =
            || positions.iter().flatten().map(|position| Step::Place(4).find(position).unwrap_or("null")).collect();
        (times.unwrap_or_else(within), positions)
    };
    let is_series = |words: &[&str]| {
        let is_one = |(name, value): &Member<'_>| {
            value.starts_with('[') && vocabulary::coordinate_rank(words, &column_name(name)).is_some()
        };
        record.iter().any(is_one)
    };
    let is_stated = used.contains(&"datetimes") || nested("temporalGeometry").is_some();
    let has_positions = match &positions {
        Some(positions) => positions.len() == times.len() || is_stated,
        None => is_series(&vocabulary::LON_WORDS) && is_series(&vocabulary::LAT_WORDS),
    };
    if times.is_empty() || !has_positions {
        return Ok(None);
    }
    track.length = times.len();
    track.add("timestamp", &times);
    let own_crs = nested("crs").and_then(super::crs_name).map(|name| Projection::new(Some(&name), None, notes));
    let own_crs = own_crs.transpose().map_err(|error| format!("its crs: {error}"))?;
    positions.map(|positions| track.add_positions(&positions, own_crs.as_ref().unwrap_or(projection))).transpose()?;
    if let Some(groups) = nested("temporalProperties") {
        track.add_temporal_properties(groups, &times, notes);
    }
    let mut constants = Vec::new();
    let of_fixes = ["coordinateProperties", "point_properties"]
        .into_iter()
        .filter_map(nested)
        .flat_map(|own| members(own).unwrap_or_default());
    for (name, value) in
        record.iter().cloned().chain(of_fixes.filter(|(name, _)| name != "times")).take(crate::MAX_COLUMNS)
    {
        let is_left =
            used.iter().any(|own| own.eq_ignore_ascii_case(&name)) || value == "{}" || name == "point_properties";
        match joined(value, 0)
            .filter(|own| own.len() > 1 && own.len() + 1 >= track.length && own.len() <= track.length)
            .or_else(|| items(value))
        {
            _ if is_left || (NOT_OF_FIXES.contains(&name.as_ref()) && value.starts_with(['[', '{'])) => {}
            // A value for each step holds from the fix at its start.
            Some(values) if values.len() == track.length || (values.len() > 1 && values.len() + 1 == track.length) => {
                track.add(&name, values)
            }
            Some(values) if values.len() == 1 => constants.push((name.into_owned(), values[0].to_owned())),
            _ => constants.push((name.into_owned(), value.to_owned())),
        }
    }
    Ok(Some(rows(track, named(constants, unnamed))))
}

/// As kepler.gl has a trip: a time after each position's height.
fn has_times_within(positions: &str) -> bool {
    let first = positions.split(']').next().unwrap_or_default();
    first.split(',').nth(3).and_then(|time| time.trim().parse::<f64>().ok()).is_some_and(|time| time > 1e8)
}

/// Puts an id first, unless there is one by a usual name.
fn named(mut constants: Vec<(String, String)>, unnamed: impl FnOnce() -> String) -> Vec<(String, String)> {
    if constants.iter().all(|(name, _)| vocabulary::id_rank(&column_name(name)).is_none()) {
        let own =
            constants.iter().position(|(name, value)| name == "id" && value != "null").map(|at| constants.remove(at).1);
        let by_name =
            || constants.iter().find(|(name, value)| name == "name" && value != "null").map(|(_, value)| value.clone());
        let id = own.or_else(by_name).unwrap_or_else(|| Value::from(unnamed()).to_string());
        constants.insert(0, ("object_id".to_owned(), id));
    }
    constants
}

fn rows(track: Track, mut constants: Vec<(String, String)>) -> Unfolded {
    for (name, _) in &mut constants {
        *name = free_name(name, |name| track.series.iter().any(|(own, _)| own.eq_ignore_ascii_case(name)));
    }
    Box::new((0..track.length).map(move |fix| {
        let series =
            track.series.iter().map(|(name, values)| (name.as_str(), values.get(fix).map_or("null", String::as_str)));
        object(constants.iter().map(|(name, value)| (name.as_str(), value.as_str())).chain(series))
    }))
}
