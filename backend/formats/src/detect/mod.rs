//! Finds the roles of an input's columns from their names and first values.

mod ais;
mod candidates;
mod clocks;
mod found;
mod objects;
mod positions;
mod times;
pub(crate) mod vocabulary;

use arrow::datatypes::Schema;
use limna_model::names::free_name;
use limna_model::wire::TimeReading;
use limna_model::{ColumnSetting, DecodeSettings, Decoding, Error, Format, Making, MovingPoint, Overrides, Result};

use self::candidates::Candidates;
use self::found::Found;
use crate::chunk::Chunk;
use crate::columns::Columns;
use crate::{Input, check_decoding, kind, read};

/// The first records of an input.
pub struct Sample {
    input: Input,
    decoding: Decoding,
    chunk: Chunk,
    names: Vec<String>,
    format: Format,
    delimiter: u8,
    records: Option<String>,
}

#[derive(Clone, Debug, Default)]
pub struct Detection {
    pub settings: DecodeSettings,
    /// What was found or given for each role, even if some role is missing, as it could be given.
    pub found: Overrides,
    /// What a role could be given: the input's columns, and the paths and joins that were thought of.
    pub choices: Vec<String>,
    pub warnings: Vec<String>,
    /// What a person must settle before the input can be read rightly.
    pub question: Option<String>,
    /// The answers, if the question is about day and month.
    pub time_readings: Vec<TimeReading>,
}

/// The column's setting, which is made if there is none.
fn setting<'a>(decoding: &'a mut Decoding, name: &str) -> &'a mut ColumnSetting {
    let place = decoding.columns.iter().position(|own| own.name == name).unwrap_or_else(|| {
        decoding.columns.push(ColumnSetting { name: name.to_owned(), widen: true, ..ColumnSetting::default() });
        decoding.columns.len() - 1
    });
    &mut decoding.columns[place]
}

impl Sample {
    /// `decoding` is the stream's, [`Decoding::with`] what a person has given. Fails if not one record can be read.
    pub fn read(input: &Input, decoding: &Decoding) -> Result<Self> {
        Self::read_any(input, decoding)?
            .ok_or_else(|| Error::invalid("line 1: there are no records. Check how the data was made or copied."))
    }

    /// None if it has no records, neither good nor bad, and names no columns.
    pub(crate) fn read_any(input: &Input, decoding: &Decoding) -> Result<Option<Self>> {
        check_decoding(decoding)?;
        let mut reader = read::open(input, decoding)?;
        let mut first_reject = None;
        while let Some(chunk) = reader.next_chunk()? {
            first_reject = first_reject.or_else(|| chunk.rejects.first().cloned());
            let may_have_more = chunk.member.is_some() && chunk.places.is_empty();
            if chunk.places.is_empty() && (first_reject.is_some() || chunk.names.is_empty() || may_have_more) {
                continue;
            }
            let (mut columns, mut slots) = (Columns::new(&Schema::empty(), &DecodeSettings::default()), Vec::new());
            columns.resolve(&chunk.names, &mut slots)?;
            return Ok(Some(Self {
                input: input.clone(),
                decoding: decoding.clone(),
                names: slots.iter().map(|&slot| columns.list[slot].name.clone()).collect(),
                chunk,
                format: reader.format,
                delimiter: reader.delimiter,
                records: reader.records,
            }));
        }
        let no_other = |reject: crate::Reject| {
            format!("{}, and no other record can be read either. Correct the records.", reject.describe())
        };
        first_reject.map_or(Ok(None), |reject| Err(Error::invalid(no_other(reject))))
    }

    pub fn format(&self) -> Format {
        self.format
    }

    /// The names that the columns would have in a new table.
    pub fn columns(&self) -> &[String] {
        &self.names
    }

    pub fn has_records(&self) -> bool {
        !self.chunk.places.is_empty() && !self.names.is_empty()
    }

    fn has_no_header(&self) -> bool {
        self.names.iter().all(|name| name.starts_with("column_") || name == "extra_fields")
    }

    /// The settings for a new table.
    pub fn detect(&self, overrides: &Overrides) -> Result<Detection> {
        let mut columns = Candidates::new(self);
        let found = Found::new(&mut columns, overrides, None)?;
        let mut detection = found.detection(&columns, overrides);
        let mut decoding = Decoding {
            format: Some(self.format),
            delimiter: (self.format == Format::Csv).then_some(char::from(self.delimiter)),
            records: self.decoding.records.clone().or(self.records.clone()),
            time_zone: self.decoding.time_zone.clone().or(detection.found.time_zone.clone()).or(Some("UTC".to_owned())),
            columns: Vec::new(),
            ..self.decoding.clone()
        };
        let roles = self.roles(&columns, &found, overrides, &mut detection);
        let made = found.roles().into_iter().skip(if roles.is_some() { 0 } else { 2 }).chain([found.place.geometry]);
        for (column, making) in made.flatten().filter_map(|own| Some((own, columns.making(own)?))) {
            setting(&mut decoding, &columns.names[column]).making = Some(making.clone());
        }
        self.add_conventions(&columns, &found, overrides, &mut decoding, |column| Some(self.names[column].clone()));
        if roles.is_some() {
            (decoding.time_format, decoding.id_from_file_name) = (found.time.format, found.id.is_none());
        }
        Ok(Detection { settings: DecodeSettings { decoding, roles }, ..detection })
    }

    fn roles(
        &self,
        columns: &Candidates<'_>,
        found: &Found,
        given: &Overrides,
        detection: &mut Detection,
    ) -> Option<MovingPoint> {
        let [id, time, lon, lat] = found.roles().map(|column| column.map(|own| columns.names[own].clone()));
        let new_name = |wanted: &str| free_name(wanted, |name| columns.names.iter().any(|taken| taken == name));
        let names_a_coordinate = lon.is_some() || lat.is_some();
        let position =
            lon.zip(lat).or_else(|| found.place.points.is_some().then(|| (new_name("lon"), new_name("lat"))));
        let missing = match (time, position) {
            _ if found.question().is_some() || given.time.as_deref() == Some("") => return None,
            (Some(time), Some((lon, lat))) => {
                if id.is_none() && given.id.is_none() && self.format != Format::Nmea {
                    let warning =
                        "No id column was found, so the rows are one moving object. If that is wrong, give --id.";
                    detection.warnings.push(warning.to_owned());
                }
                let holds = |name: &str, fits: fn(&[u8]) -> bool| {
                    columns.mostly(self.names.iter().position(|own| own == name)?, fits).then(|| name.to_owned())
                };
                return Some(MovingPoint {
                    id: id.unwrap_or_else(|| new_name("object")),
                    time,
                    lon,
                    lat,
                    alt: vocabulary::ALTITUDE_NAMES
                        .iter()
                        .find_map(|alt| holds(alt, |own| kind::degrees(own).is_some())),
                    // Movebank marks outliers so.
                    valid: holds("visible", |value| kind::boolean(value).is_some()),
                    max_gap_seconds: found.max_gap_seconds,
                });
            }
            (None, None) => "a time, a longitude and a latitude (--time, --lon, --lat)",
            (None, _) => "a time (--time, --time-format)",
            _ => "a longitude and a latitude (--lon, --lat)",
        };
        let message = format!("To play on the map, the rows need {missing}.");
        if given.id.is_some() || given.time.is_some() || (given.names_a_role() && found.place.points.is_none()) {
            detection.question = Some(message);
        } else if names_a_coordinate {
            detection.warnings.push(message);
        }
        None
    }

    /// AIS's numbers for "not available", and longitudes to 360. `name` is none for a column whose setting is to stay.
    fn add_conventions(
        &self,
        columns: &Candidates<'_>,
        found: &Found,
        given: &Overrides,
        decoding: &mut Decoding,
        name: impl Fn(usize) -> Option<String>,
    ) {
        let is_ais = ais::is_ais(columns);
        decoding.wrap_longitudes |= given.wrap_longitudes.is_none() && found.place.runs_to_360(is_ais);
        for (column, nulls) in ais::nulls(columns).into_iter().filter(|_| is_ais && self.format != Format::Nmea) {
            if let Some(name) = name(column) {
                setting(decoding, &name).nulls = nulls;
            }
        }
    }

    /// The settings for appending this input to a table: its own, but with a role taken from other columns where the
    /// input has none of the table's name for it.
    pub fn adapt(&self, table: &Schema, settings: &DecodeSettings, overrides: &Overrides) -> Result<Detection> {
        let mut settings =
            DecodeSettings { decoding: settings.decoding.clone().with(overrides), roles: settings.roles.clone() };
        let mut columns = Candidates::new(self);
        let Some(roles) = settings.roles.clone() else {
            if overrides.roles().iter().any(|given| given.as_deref().is_some_and(|own| !own.is_empty())) {
                return Err(Error::invalid(
                    "the table has no roles to correct. Add movingPoint to its configuration, or use a new name.",
                ));
            }
            return Ok(Detection { settings, ..Found::default().detection(&columns, overrides) });
        };
        let (mut of_table, mut slots) = (Columns::new(table, &settings), Vec::new());
        of_table.resolve(&self.chunk.names, &mut slots)?;
        let in_table: Vec<&String> = slots.iter().map(|&slot| &of_table.list[slot].name).collect();
        let renamed = |making: &Making, from: &[&String], to: &[&String]| {
            let of = making.of.iter().map(|name| Some(to[from.iter().position(|own| *own == name)?].clone()));
            Some(Making { of: of.collect::<Option<_>>()?, ..making.clone() })
        };
        let in_sample: Vec<&String> = self.names.iter().collect();
        let mut matched = roles.columns().map(|role| in_table.iter().position(|own| *own == role));
        for (role, own) in roles.columns().into_iter().zip(&mut matched) {
            let making =
                settings.decoding.columns.iter().find(|own| own.name == role).and_then(|own| own.making.as_ref());
            let making = making.filter(|making| own.is_none() || making.of.iter().any(|source| source == role));
            if let Some(making) = making.and_then(|own| renamed(own, &in_table, &in_sample)) {
                *own = Some(columns.add(role, making, "")?);
            }
        }
        let usual_format = settings.decoding.time_format.clone();
        let find = |columns: &mut Candidates<'_>, matched: [Option<usize>; 4]| {
            let [id, time, lon, lat] = [0, 1, 2, 3]
                .map(|role| overrides.roles()[role].clone().or(matched[role].map(|own| columns.names[own].clone())));
            Found::new(columns, &Overrides { id, time, lon, lat, ..overrides.clone() }, usual_format.as_deref())
        };
        let mut found = find(&mut columns, matched)?;
        // What goes by the time's name here may be only a part of it.
        if overrides.time.is_none() && matched[1].is_some_and(|own| columns.making(own).is_none()) {
            let freely = find(&mut columns, [matched[0], None, matched[2], matched[3]])?;
            let has_it_as_part = |making: &Making| {
                making.path.is_none() && matched[1].is_some_and(|own| making.of.contains(&self.names[own]))
            };
            if freely.time.column.and_then(|own| columns.making(own)).is_some_and(has_it_as_part)
                && (found.question().is_some()
                    || table.fields().iter().all(|own| !vocabulary::is_zone_name(own.name())))
            {
                found = freely;
            }
        }

        let mut detection = found.detection(&columns, overrides);
        for (index, (role, column)) in roles.columns().into_iter().zip(found.roles()).enumerate() {
            let is_given = overrides.roles()[index].is_some();
            let is_new = |&own: &usize| in_table.get(own).is_none_or(|name| table.field_with_name(name).is_err());
            let Some(column) = column.filter(|own| matched[index] != Some(*own) && (is_given || is_new(own))) else {
                continue;
            };
            if !is_given && matched[index].is_none() {
                let shown = self.chunk.names.get(column).cloned().unwrap_or_else(|| columns.expression(column));
                detection.warnings.push(format!("The file has no column {role}, so its {shown} was taken for it."));
            }
            let own = setting(&mut settings.decoding, role);
            match columns.making(column) {
                Some(making) => own.making = renamed(making, &in_sample, &in_table),
                None => (own.from, own.making) = (Some(self.chunk.names[column].clone()), None),
            }
            // The first setting that names a source gets it.
            settings.decoding.columns.sort_by_key(|own| own.name != role);
        }
        if let Some((column, making)) =
            found.place.geometry.and_then(|own| Some((own, columns.making(own)?))).filter(|_| found.place.lon.is_none())
        {
            setting(&mut settings.decoding, &columns.names[column]).making = renamed(making, &in_sample, &in_table);
        }
        if found.id.is_none() && !settings.decoding.id_from_file_name {
            settings.decoding.id_from_file_name = true;
            detection.warnings.push(format!("The file has no column {}, so its rows are named after it.", roles.id));
        }
        let declared: Vec<String> = settings.decoding.columns.iter().map(|own| own.name.clone()).collect();
        let undeclared = |column: usize| Some(in_table[column].clone()).filter(|name| !declared.contains(name));
        self.add_conventions(&columns, &found, overrides, &mut settings.decoding, undeclared);
        // For the table's own column its configuration stands, which a person may have corrected.
        let is_new = |name: &str| table.fields().iter().all(|own| crate::original_name(own) != name);
        if let Some((zone, _)) = found.time.zone.filter(|(_, name)| overrides.time_zone.is_none() && is_new(name)) {
            settings.decoding.time_zone = Some(zone);
        }
        settings.decoding.time_format = found.time.format.or(usual_format);
        Ok(Detection { settings, ..detection })
    }
}
