//! Finds the roles of an input's columns from their names and first values.

mod objects;
mod times;
mod vocabulary;

use arrow::datatypes::Schema;
use limna_model::names::{column_name, free_name};
use limna_model::wire::TimeReading;
use limna_model::{ColumnSetting, DecodeSettings, Decoding, Error, Format, MovingPoint, Overrides, Result};

use self::times::{Verdict, mostly, mostly_reads, time_reading};
use crate::chunk::{Cells, Chunk};
use crate::columns::Columns;
use crate::time::TimeParser;
use crate::{Input, decoder, kind, read};

/// The first records of an input.
pub struct Sample {
    chunk: Chunk,
    names: Vec<String>,
    format: Format,
    delimiter: u8,
    notes: Vec<String>,
}

#[derive(Clone, Debug, Default)]
pub struct Detection {
    pub settings: DecodeSettings,
    /// The input's columns that were found or given for each role, even if some role is missing.
    pub found: Overrides,
    pub warnings: Vec<String>,
    /// What a person must settle before the input can be read rightly.
    pub question: Option<String>,
    /// The answers, if the question is about day and month.
    pub time_readings: Vec<TimeReading>,
}

/// The sample's column for each role.
#[derive(Default)]
struct Found {
    id: Option<usize>,
    time: Option<usize>,
    lon: Option<usize>,
    lat: Option<usize>,
    has_points: bool,
    time_format: Option<String>,
    max_gap_seconds: Option<u64>,
    question: Option<String>,
    time_readings: Vec<TimeReading>,
}

impl Sample {
    /// Fails if the input cannot be read, or has not one readable record.
    pub fn read(input: &Input, decoding: &Decoding) -> Result<Self> {
        let mut reader = read::open(input, decoding)?;
        let mut first_reject = None;
        while let Some(chunk) = reader.next_chunk()? {
            first_reject = first_reject.or_else(|| chunk.rejects.first().cloned());
            if chunk.places.is_empty() && (first_reject.is_some() || chunk.names.is_empty()) {
                continue;
            }
            let (mut columns, mut slots) = (Columns::new(&Schema::empty(), &DecodeSettings::default()), Vec::new());
            columns.resolve(&chunk.names, &mut slots)?;
            let names = slots.iter().map(|&slot| columns.list[slot].name.clone()).collect();
            return Ok(Self { chunk, names, format: reader.format, delimiter: reader.delimiter, notes: reader.notes });
        }
        Err(Error::invalid(match first_reject {
            Some(reject) => {
                format!("{}, and no other record can be read either. Correct the records.", reject.describe())
            }
            None => "line 1: there are no records. Check how the data was made or copied.".to_owned(),
        }))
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

    /// The settings for a new table.
    pub fn detect(&self, overrides: &Overrides) -> Result<Detection> {
        let found = self.find(overrides, None)?;
        let name = |column: Option<usize>| column.map(|column| self.names[column].clone());
        let new_name = |wanted: &str| free_name(wanted, |name| self.names.iter().any(|taken| taken == name));
        let mut detection = self.detection(&found, overrides);
        let decoding = &mut detection.settings.decoding;
        decoding.format = Some(self.format);
        decoding.delimiter = (self.format == Format::Csv).then_some(char::from(self.delimiter));
        decoding.time_zone = Some(overrides.time_zone.clone().unwrap_or_else(|| "UTC".to_owned()));

        let position = name(found.lon).zip(name(found.lat));
        let position = position.or_else(|| found.has_points.then(|| (new_name("lon"), new_name("lat"))));
        match (name(found.time), position) {
            _ if found.question.is_some() || overrides.time.as_deref() == Some("") => {}
            (Some(time), Some((lon, lat))) => {
                if found.id.is_none() && overrides.id.is_none() {
                    let warning =
                        "No id column was found, so the rows are one moving object. If that is wrong, give --id.";
                    detection.warnings.push(warning.to_owned());
                }
                decoding.time_format = found.time_format;
                decoding.id_from_file_name = found.id.is_none();
                let holds = |name: &str, fits: fn(&[u8]) -> bool| {
                    let column = self.names.iter().position(|own| own == name)?;
                    mostly(&self.chunk.cells(column).ok()?, fits).then(|| name.to_owned())
                };
                detection.settings.roles = Some(MovingPoint {
                    id: name(found.id).unwrap_or_else(|| new_name("object")),
                    time,
                    lon,
                    lat,
                    alt: vocabulary::ALTITUDE_NAMES.iter().find_map(|alt| holds(alt, |v| kind::degrees(v).is_some())),
                    // Movebank marks outliers so.
                    valid: holds("visible", |value| kind::boolean(value).is_some()),
                    max_gap_seconds: found.max_gap_seconds,
                });
            }
            (time, position) => {
                let missing = match (time, position) {
                    (None, None) => "a time, a longitude and a latitude (--time, --lon, --lat)",
                    (None, _) => "a time (--time, --time-format)",
                    _ => "a longitude and a latitude (--lon, --lat)",
                };
                let message = format!("To play on the map, the rows need {missing}.");
                if [&overrides.id, &overrides.time, &overrides.lon, &overrides.lat].iter().any(|given| given.is_some())
                {
                    detection.question = Some(message);
                } else if found.lon.is_some() || found.lat.is_some() {
                    detection.warnings.push(message);
                }
            }
        }
        Ok(detection)
    }

    /// The settings for appending this input to a table: its own, but with a role taken from a column of another
    /// name where the input has none of the table's name for it.
    pub fn adapt(&self, table: &Schema, settings: &DecodeSettings, overrides: &Overrides) -> Result<Detection> {
        let mut settings = settings.clone();
        settings.decoding.time_zone = overrides.time_zone.clone().or(settings.decoding.time_zone);
        let Some(roles) = settings.roles.clone() else {
            if [&overrides.id, &overrides.time, &overrides.lon, &overrides.lat].iter().any(|given| given.is_some()) {
                return Err(Error::invalid(
                    "the table has no roles to correct. Add movingPoint to its configuration, or use a new name.",
                ));
            }
            return Ok(Detection { settings, ..self.detection(&Found::default(), overrides) });
        };
        let (mut columns, mut slots) = (Columns::new(table, &settings), Vec::new());
        columns.resolve(&self.chunk.names, &mut slots)?;
        let matched = roles.columns().map(|role| slots.iter().position(|&slot| columns.list[slot].name == role));
        let given = [&overrides.id, &overrides.time, &overrides.lon, &overrides.lat];
        let [id, time, lon, lat] =
            [0, 1, 2, 3].map(|role| given[role].clone().or(matched[role].map(|c| self.names[c].clone())));
        let wanted = Overrides { id, time, lon, lat, ..overrides.clone() };
        let found = self.find(&wanted, settings.decoding.time_format.as_deref())?;

        let mut detection = self.detection(&found, overrides);
        let by_role = [found.id, found.time, found.lon, found.lat];
        for (index, (role, column)) in roles.columns().into_iter().zip(by_role).enumerate() {
            let is_new = |column: &usize| table.field_with_name(&columns.list[slots[*column]].name).is_err();
            let Some(column) = column.filter(|c| matched[index] != Some(*c) && (given[index].is_some() || is_new(c)))
            else {
                continue;
            };
            let original = &self.chunk.names[column];
            if given[index].is_none() {
                detection.warnings.push(format!("The file has no column {role}, so its {original} was taken for it."));
            }
            let declared = &mut settings.decoding.columns;
            let earlier = declared.iter().position(|setting| setting.name == role).map(|at| declared.remove(at));
            let plain = ColumnSetting { name: role.to_owned(), from: None, column_type: None, widen: true };
            declared.insert(0, ColumnSetting { from: Some(original.clone()), ..earlier.unwrap_or(plain) });
        }
        if found.id.is_none() && !settings.decoding.id_from_file_name {
            settings.decoding.id_from_file_name = true;
            detection.warnings.push(format!("The file has no column {}, so its rows are named after it.", roles.id));
        }
        settings.decoding.time_format = found.time_format.or(settings.decoding.time_format);
        Ok(Detection { settings, ..detection })
    }

    fn detection(&self, found: &Found, overrides: &Overrides) -> Detection {
        let name = |column: Option<usize>| column.map(|column| self.names[column].clone());
        let roles = Overrides {
            id: name(found.id),
            time: name(found.time),
            lon: name(found.lon),
            lat: name(found.lat),
            time_format: found.time_format.clone(),
            time_zone: overrides.time_zone.clone(),
        };
        Detection {
            found: roles,
            warnings: self.notes.clone(),
            question: found.question.clone(),
            time_readings: found.time_readings.clone(),
            ..Detection::default()
        }
    }

    fn find(&self, given: &Overrides, usual_time_format: Option<&str>) -> Result<Found> {
        TimeParser::new(given.time_format.as_deref(), given.time_zone.as_deref())?;
        let mut found = Found {
            lon: self.column(given.lon.as_deref())?.unwrap_or_else(|| self.coordinate(&vocabulary::LON_WORDS)),
            lat: self.column(given.lat.as_deref())?.unwrap_or_else(|| self.coordinate(&vocabulary::LAT_WORDS)),
            ..Found::default()
        };
        let given_id = self.column(given.id.as_deref())?;
        let given_time = self.column(given.time.as_deref())?;
        found.has_points = found.lon.is_none() && found.lat.is_none() && decoder::points(&self.chunk).is_some();
        let has_position = found.has_points || (found.lon.is_some() && found.lat.is_some());
        if found.lon.is_some() && found.lon == found.lat {
            found.question = Some("Longitude and latitude are the same column. Give --lon and --lat.".to_owned());
        }
        if has_position || given_time.is_some() {
            self.find_time(&mut found, given_time, given.time_format.as_deref(), usual_time_format)?;
        }
        let Some(time) = found.time.filter(|_| found.question.is_none()) else {
            found.id = given_id.unwrap_or_else(|| self.ranked(vocabulary::id_rank).into_iter().next());
            return Ok(found);
        };
        let parser = TimeParser::new(found.time_format.as_deref(), given.time_zone.as_deref())?;
        let times: Vec<Option<i64>> = self.chunk.cells(time)?.values().map(|value| parser.parse(value?)).collect();
        found.id = given_id.unwrap_or_else(|| self.find_id(&found, &times));
        let ids = found.id.map(|id| self.chunk.cells(id)).transpose()?;
        found.max_gap_seconds = objects::propose_max_gap_secs(ids.as_ref(), &times);
        Ok(found)
    }

    fn find_time(
        &self,
        found: &mut Found,
        given: Option<Option<usize>>,
        format: Option<&str>,
        usual: Option<&str>,
    ) -> Result<()> {
        let candidates =
            given.map_or_else(|| self.ranked(vocabulary::time_rank), |column| column.into_iter().collect());
        let expected = format
            .or(usual)
            .map(|format| Ok::<_, Error>((format, TimeParser::new(Some(format), None)?)))
            .transpose()?;
        for &column in &candidates {
            let (name, cells) = (&self.names[column], self.chunk.cells(column)?);
            let is_named = given.is_some() || vocabulary::time_rank(name) != Some(vocabulary::UNNAMED_TIME_RANK);
            let reading = match &expected {
                Some((format, parser))
                    if mostly_reads(parser, &cells) && (is_named || !format.starts_with("epoch")) =>
                {
                    Verdict::Sure((*format).to_owned())
                }
                _ if given.is_some() && self.is_empty(column) => {
                    Verdict::Sure(format.or(usual).unwrap_or("iso").to_owned())
                }
                _ if format.is_some() => Verdict::None,
                _ => time_reading(name, &cells, is_named)?,
            };
            match reading {
                Verdict::None => continue,
                Verdict::Ambiguous(question, answers) => {
                    (found.question, found.time_readings) = (Some(question), answers.to_vec())
                }
                Verdict::Sure(_) if given.is_none() && self.has_clock_beside(&cells) => {
                    let question = "Date and time are in separate columns. Join them into one, or give --time \"\" for a plain table.";
                    found.question = Some(question.to_owned());
                }
                Verdict::Sure(format) => found.time_format = Some(format),
            }
            found.time = Some(column);
            return Ok(());
        }
        let is_waiting =
            |column: &&usize| vocabulary::is_usual_time_name(&self.names[**column]) && self.is_empty(**column);
        if let Some(&column) = candidates.iter().find(is_waiting) {
            (found.time, found.time_format) = (Some(column), format.or(usual).map(str::to_owned));
        } else if let Some(&column) = candidates.first().filter(|_| given.is_some() || format.is_some()) {
            let cells = self.chunk.cells(column)?;
            let example = String::from_utf8_lossy(cells.values().flatten().next().unwrap_or_default()).into_owned();
            found.time = Some(column);
            found.question = Some(format!(
                "\"{example}\" in {} cannot be read as a time. Give its format, such as --time-format \"%d/%m/%Y %H:%M:%S\".",
                self.names[column]
            ));
        }
        Ok(())
    }

    /// Whether `dates` has no time of day while another column has nothing else: then every fix would be at midnight.
    fn has_clock_beside(&self, dates: &Cells<'_>) -> bool {
        let is_clock = |value: &[u8]| matches!(value, [_, b':', _, _, ..] | [_, _, b':', _, _, ..]);
        let is_date = |value: &[u8]| !value.contains(&b':') && kind::degrees(value).is_none();
        mostly(dates, is_date)
            && (0..self.names.len()).filter_map(|c| self.chunk.cells(c).ok()).any(|c| mostly(&c, is_clock))
    }

    fn find_id(&self, found: &Found, times: &[Option<i64>]) -> Option<usize> {
        let filled = |column: usize| {
            let is_free = ![found.time, found.lon, found.lat].contains(&Some(column)) && !self.chunk.is_binary(column);
            let cells = self.chunk.cells(column).ok().filter(|_| is_free)?;
            (cells.values().flatten().count() * 2 >= times.len()).then_some(cells)
        };
        let by_name = self.ranked(vocabulary::id_rank).into_iter().find(|&column| filled(column).is_some());
        let vague = self.ranked(vocabulary::vague_id_rank);
        let by_values = |columns: &mut dyn Iterator<Item = usize>| {
            let counted =
                columns.filter_map(|column| Some((objects::separates_objects(&filled(column)?, times)?, column)));
            counted.min().map(|(_, column)| column)
        };
        by_name
            .or_else(|| by_values(&mut vague.iter().copied()))
            .or_else(|| by_values(&mut (0..self.names.len())))
            .or_else(|| {
                vague.iter().copied().find(|&c| filled(c).is_some_and(|cells| !objects::is_row_number(&cells, times)))
            })
            // A feed's first message may not know its object yet.
            .or_else(|| {
                self.ranked(vocabulary::id_rank).into_iter().chain(vague.iter().copied()).find(|&c| self.is_empty(c))
            })
    }

    fn is_empty(&self, column: usize) -> bool {
        self.chunk.cells(column).is_ok_and(|cells| cells.values().flatten().next().is_none())
    }

    fn coordinate(&self, words: &[&str]) -> Option<usize> {
        self.ranked(|name| vocabulary::coordinate_rank(words, name)).into_iter().find(|&column| {
            // `x` and `y` are as often metres or pixels.
            let limit = if self.names[column].len() == 1 { 180.0 } else { f64::INFINITY };
            self.chunk.cells(column).is_ok_and(|cells| {
                let is_empty = cells.values().flatten().next().is_none();
                (is_empty && limit.is_infinite())
                    || mostly(&cells, |value| kind::degrees(value).is_some_and(|d| d.abs() <= limit))
            })
        })
    }

    /// The columns that have a rank, best first.
    fn ranked(&self, rank: impl Fn(&str) -> Option<usize>) -> Vec<usize> {
        let mut ranked: Vec<_> = self.names.iter().enumerate().filter_map(|(c, name)| Some((rank(name)?, c))).collect();
        ranked.sort_unstable();
        ranked.into_iter().map(|(_, column)| column).collect()
    }

    /// None if no name was given, and no column for an empty name.
    fn column(&self, given: Option<&str>) -> Result<Option<Option<usize>>> {
        let Some(given) = given else { return Ok(None) };
        if given.is_empty() {
            return Ok(Some(None));
        }
        let exact = self.names.iter().position(|name| name == given);
        let original = || self.chunk.names.iter().position(|name| name == given);
        match exact.or_else(original).or_else(|| self.names.iter().position(|name| *name == column_name(given))) {
            Some(column) => Ok(Some(Some(column))),
            None => {
                Err(Error::invalid(format!("there is no column \"{given}\". Use one of: {}.", self.names.join(", "))))
            }
        }
    }
}
