//! Which columns say where a row is, and in what form.

use limna_model::{Format, Overrides, Result, Take};

use super::candidates::Candidates;
use super::vocabulary::{self, LAT_WORDS, LON_WORDS};
use crate::angle::{self, Axis};
use crate::decoder::{self, Points};
use crate::{geometry, kind};

#[derive(Default)]
pub(super) struct Place {
    pub(super) lon: Option<usize>,
    pub(super) lat: Option<usize>,
    /// The column that is made of WKT.
    pub(super) geometry: Option<usize>,
    /// By those columns, or else by a geometry.
    pub(super) points: Option<Points>,
    pub(super) warnings: Vec<String>,
    pub(super) question: Option<String>,
}

impl Place {
    pub(super) fn find(columns: &mut Candidates<'_>, given: &Overrides) -> Result<Self> {
        let mut place = Self { geometry: from_text(columns)?, ..Self::default() };
        let mut axis = |given: &Option<String>, role, words: &[&str]| match given {
            Some(given) => columns.given(given, role),
            None => Ok(named(columns, words)),
        };
        (place.lon, place.lat) = (axis(&given.lon, "lon", &LON_WORDS)?, axis(&given.lat, "lat", &LAT_WORDS)?);
        let made_points = || decoder::points_of(&columns.cells(place.geometry?).ok()?);
        let own_points = (place.lon.is_none() && place.lat.is_none())
            .then(|| made_points().or_else(|| decoder::points(&columns.sample.chunk)))
            .flatten();
        if own_points.is_none()
            && given.lon.is_none()
            && given.lat.is_none()
            && (place.lon.is_none() || place.lat.is_none())
        {
            place.find_by_other_signs(columns)?;
        }
        let (Some(lon), Some(lat)) = (place.lon, place.lat) else { return Ok(Self { points: own_points, ..place }) };
        if lon == lat {
            place.question = Some("Longitude and latitude are the same column. Give --lon and --lat.".to_owned());
        }
        let [lon, lat] = in_degrees(columns, [lon, lat])?;
        let (lons, lats) = (columns.cells(lon)?, columns.cells(lat)?);
        let point = |(lon, lat): (Option<&[u8]>, Option<&[u8]>)| Some([angle::read(lon?)?.0, angle::read(lat?)?.0]);
        Ok(Self {
            lon: Some(lon),
            lat: Some(lat),
            points: Some(lons.values().zip(lats.values()).map(point).collect()),
            ..place
        })
    }

    fn find_by_other_signs(&mut self, columns: &mut Candidates<'_>) -> Result<()> {
        let is_number = |column: &usize| columns.mostly(*column, |value| kind::degrees(value).is_some());
        let [x, y] = [&vocabulary::EASTING_WORDS[..], &vocabulary::NORTHING_WORDS]
            .map(|words| columns.ranked(|name| vocabulary::grid_rank(words, name)).into_iter().find(is_number));
        let pair = columns
            .ranked(vocabulary::pair_rank)
            .into_iter()
            .find(|&own| columns.mostly(own, |value| angle::pair(value).is_some()));
        if let Some(both) =
            x.zip(y).filter(|_| columns.sample.decoding.projection.is_some()).or_else(|| only_pair(columns))
        {
            (self.lon, self.lat) = (Some(both.0), Some(both.1));
        } else if let Some(column) = pair {
            self.split(columns, column)?;
        } else if let Some((x, y)) = x
            .zip(y)
            .filter(|&(_, y)| columns.mostly(y, |value| kind::degrees(value).is_some_and(|own| own.abs() > 10_000.0)))
        {
            let (x, y) = (&columns.names[x], &columns.names[y]);
            self.warnings.push(format!("{x} and {y} seem to be metres in a projection. To see them on the map, give --projection, such as EPSG:25832."));
        } else if columns.sample.has_no_header() {
            self.find_by_values(columns);
        }
        Ok(())
    }

    fn split(&mut self, columns: &mut Candidates<'_>, column: usize) -> Result<()> {
        let (cells, name) = (columns.cells(column)?, columns.meaning(column));
        let pairs: Vec<[(f64, Option<Axis>); 2]> = cells
            .values()
            .flatten()
            .filter_map(|value| Some(angle::pair(value)?.map(|own| angle::read(own.as_bytes()).unwrap_or((0.0, None)))))
            .collect();
        let is_lon = |side: usize| {
            pairs.iter().filter(|own| own[side].1 == Some(Axis::Lon) || own[side].0.abs() > 90.0).count() * 10
                > pairs.len()
        };
        let by_values = [0, 1].into_iter().find(|&side| is_lon(side) && !is_lon(1 - side));
        let by_name =
            name.find("lat").zip(name.find("lon").or(name.find("lng"))).map(|(lat, lon)| usize::from(lat < lon));
        // GeoJSON has longitude first, and people say latitude first.
        let is_array = columns.mostly(column, |value| value.starts_with(b"["));
        let lon_side = by_values.or(by_name).unwrap_or(usize::from(!is_array));
        let is_sure = by_values.or(by_name).is_some() || (is_array && name == "coordinates");
        let (lon, lat) = (
            columns.deeper("lon", column, &format!("[{}]", lon_side + 1))?,
            columns.deeper("lat", column, &format!("[{}]", 2 - lon_side))?,
        );
        if !is_sure {
            self.warnings.push(format!(
                "{} was read with {} first. If that is wrong, give --lon \"{}\" --lat \"{}\".",
                columns.expression(column),
                ["longitude", "latitude"][lon_side],
                columns.expression(lat),
                columns.expression(lon)
            ));
        }
        (self.lon, self.lat) = (Some(lon), Some(lat));
        Ok(())
    }

    /// The first two neighbours that have fractions of degrees. Only a value over 90 tells which is which.
    fn find_by_values(&mut self, columns: &Candidates<'_>) {
        let within = |column: usize, limit: f64| {
            let fits = |value: &[u8]| angle::read(value).is_some_and(|(degrees, _)| degrees.abs() <= limit);
            columns.cells(column).is_ok_and(|cells| {
                cells.values().flatten().filter(|value| !fits(value)).count() * 100 <= cells.cells.len()
            })
        };
        let is_angle = |column: usize| within(column, 180.0) && columns.mostly(column, is_precise);
        let Some(second) = (1..columns.sample.names.len()).find(|&own| is_angle(own - 1) && is_angle(own)) else {
            return;
        };
        match [second - 1, second].map(|own| within(own, 90.0)) {
            [false, true] => (self.lon, self.lat) = (Some(second - 1), Some(second)),
            [true, false] => (self.lon, self.lat) = (Some(second), Some(second - 1)),
            [false, false] => {}
            [true, true] => {
                let has_time = (0..columns.names.len()).any(|own| {
                    columns.mostly(own, |value| value.contains(&b':') && crate::time::form_of(value).is_some())
                });
                let (first, second) = (&columns.names[second - 1], &columns.names[second]);
                self.question = has_time.then(|| {
                    format!("There is no header to tell which of {first} and {second} is the longitude. Give --lon and --lat, or --time \"\" for a plain table.")
                });
            }
        }
    }

    fn count(&self, fits: impl Fn(f64, f64) -> bool) -> usize {
        self.points.iter().flatten().flatten().filter(|[lon, lat]| fits(*lon, *lat)).count()
    }

    /// Without AIS's way of saying "not available".
    fn total(&self) -> usize {
        self.count(|_, lat| lat != 91.0)
    }

    /// Whether longitudes run from 0 to 360, or may come to. A stray 200 among those of one harbour is a fault instead.
    pub(super) fn runs_to_360(&self, is_ais: bool) -> bool {
        let beyond =
            self.count(|lon, lat| lon > 180.0 && lon <= 360.0 && lat.abs() <= 90.0 && !(is_ais && lon == 181.0));
        let is_in_the_pacific = !is_ais && self.count(|lon, _| (120.0..=180.0).contains(&lon)) > 0;
        self.count(|lon, _| lon < 0.0) == 0 && (is_in_the_pacific || (beyond > 1 && beyond * 10 > self.total()))
    }

    pub(super) fn doubt(&self, columns: &Candidates<'_>) -> Option<String> {
        let (lon, lat, total) = (columns.expression(self.lon?), columns.expression(self.lat?), self.total());
        let swapped = |reason: &str| {
            Some(format!(
                "Longitude and latitude look swapped: {reason}. If they are, give --lon \"{lat}\" --lat \"{lon}\"."
            ))
        };
        let is_over = |degrees: f64| degrees.abs() > 90.0 && degrees != 91.0 && degrees != 181.0;
        let too_far = self.count(|lon, lat| !is_over(lon) && is_over(lat) && lat.abs() <= 180.0);
        if too_far * 10 > total && too_far > self.count(|lon, _| is_over(lon)) * 10 {
            swapped(&format!("{lat} has values over 90, and {lon} has not"))
        } else if self.count(|lon, lat| (-90.0..-65.0).contains(&lat) && (0.0..65.0).contains(&lon)) * 10 > total * 9 {
            swapped("the positions are in Antarctica, and would be in the Americas")
        } else if self.count(|lon, lat| lon.abs() > 1_000.0 && lat.abs() > 1_000.0) * 2 > total {
            Some(format!("{lon} and {lat} are not degrees. If they are metres, give --projection, such as EPSG:25832."))
        } else if self.count(|lon, lat| lon == 0.0 && lat == 0.0) > 0 {
            Some(
                "Some fixes are at (0, 0), which receivers write for none. movingPoint.valid can leave them out."
                    .to_owned(),
            )
        } else {
            None
        }
    }
}

fn is_precise(value: &[u8]) -> bool {
    value.iter().rposition(|byte| b".,".contains(byte)).is_some_and(|mark| value.len() - mark > 2)
        && angle::read(value).is_some()
}

fn named(columns: &Candidates<'_>, words: &[&str]) -> Option<usize> {
    columns.ranked(|name| vocabulary::coordinate_rank(words, name)).into_iter().find(|&column| {
        // `x` and `y` are as often metres or pixels.
        let limit = if columns.meaning(column).len() == 1 { 180.0 } else { f64::INFINITY };
        let is_angle = |value: &[u8]| angle::read(value).is_some_and(|(degrees, _)| degrees.abs() <= limit);
        !is_a_size(columns, column)
            && ((columns.is_empty(column) && limit.is_infinite()) || columns.mostly(column, is_angle))
    })
}

/// In German, longitude and latitude are also a ship's length and width.
fn is_a_size(columns: &Candidates<'_>, column: usize) -> bool {
    ["länge", "breite"].iter().any(|word| columns.meaning(column).ends_with(word))
        && !columns.mostly(column, is_precise)
}

/// As `buoy_lon` and `buoy_lat`, if no other place is named.
fn only_pair(columns: &Candidates<'_>) -> Option<(usize, usize)> {
    let [lons, lats] = [&LON_WORDS[..], &LAT_WORDS]
        .map(|words| columns.ranked(|name| vocabulary::owner_of_coordinate(words, name).map(|_| 0)));
    let (&[lon], &[lat]) = (&lons[..], &lats[..]) else { return None };
    let is_angle = |column| !is_a_size(columns, column) && columns.mostly(column, |value| angle::read(value).is_some());
    let is_pair = vocabulary::owner_of_coordinate(&LON_WORDS, columns.meaning(lon))
        == vocabulary::owner_of_coordinate(&LAT_WORDS, columns.meaning(lat));
    (is_pair && is_angle(lon) && is_angle(lat)).then_some((lon, lat))
}

/// A column of WKT or of hexadecimal WKB, as a geometry.
fn from_text(columns: &mut Candidates<'_>) -> Result<Option<usize>> {
    let is_shape = |value: &[u8]| {
        value.len() > 8 && (value.ends_with(b")") || value.starts_with(b"01")) && geometry::from_text(value).is_some()
    };
    let is_text = |&column: &usize| {
        !columns.is_binary(column)
            && columns.sample.chunk.array(column).is_none_or(|array| array.data_type().is_string())
    };
    let found = (0..columns.sample.names.len()).filter(is_text).find(|&column| columns.mostly(column, is_shape));
    // A file with shapes of its own needs no second set.
    let has_own =
        columns.sample.format != Format::Csv && (0..columns.sample.names.len()).any(|column| columns.is_binary(column));
    found.filter(|_| !has_own).map_or(Ok(None), |column| columns.joined("geometry", &[column], Some(Take::Geometry)))
}

/// The columns themselves, or those made of them where they are not plain degrees.
fn in_degrees(columns: &mut Candidates<'_>, both: [usize; 2]) -> Result<[usize; 2]> {
    let exceeds = |columns: &Candidates<'_>, column, limit: f64| {
        columns.mostly(column, |value| kind::degrees(value).is_some_and(|own| own.abs() > limit))
    };
    let is_projected = columns.sample.decoding.projection.is_some();
    let mut made = both;
    for (axis, (name, take, letters)) in
        [("lon", Take::Longitude, b"EWew"), ("lat", Take::Latitude, b"NSns")].into_iter().enumerate()
    {
        let column = both[axis];
        let is_side =
            |&other: &usize| columns.mostly(other, |value| matches!(value, [letter] if letters.contains(letter)));
        let beside = [column + 1, both[0].max(both[1]) + 1, both[0].max(both[1]) + 2, column.wrapping_sub(1)];
        let side = beside
            .into_iter()
            .filter(|&own| own < columns.sample.names.len() && vocabulary::may_be_a_side(&columns.names[own]))
            .find(is_side);
        let (meaning, is_large) = (columns.meaning(column), both.iter().any(|&own| exceeds(columns, own, 1_000.0)));
        let has_word = |words: [&str; 2]| meaning.split('_').any(|word| words.contains(&word));
        let [positive, negative] =
            [[["e", "east"], ["w", "west"]], [["n", "north"], ["s", "south"]]][axis].map(has_word);
        let has_no_sign = || {
            columns
                .cells(column)
                .is_ok_and(|own| own.values().flatten().all(|value| kind::degrees(value).is_none_or(|own| own >= 0.0)))
        };
        let form = match meaning {
            _ if is_large && meaning.ends_with("e7") => Some(Take::DegreesE7),
            "position_lat" | "position_long" if is_large && !is_projected => Some(Take::Semicircles),
            _ => (negative && !positive && side.is_none() && !is_large && has_no_sign()).then_some(Take::Negated),
        };
        let other = if form.is_some() {
            let making = columns
                .making(column)
                .cloned()
                .unwrap_or(limna_model::Making { of: vec![columns.names[column].clone()], ..Default::default() });
            Some(columns.add(name, limna_model::Making { take: form, ..making }, "")?)
        } else if is_projected {
            columns.joined(name, &both, Some(take))?
        } else if let Some(side) = side {
            columns.joined(&columns.names[column].clone(), &[column, side], None)?
        } else {
            None
        };
        made[axis] = other.unwrap_or(column);
    }
    Ok(made)
}
