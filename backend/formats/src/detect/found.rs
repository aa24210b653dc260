//! Puts together what was found for each role.

use limna_model::{Format, Overrides, Result};

use super::candidates::Candidates;
use super::positions::Place;
use super::times::{Time, Wanted};
use super::{Detection, objects, vocabulary};
use crate::time::TimeParser;

#[derive(Default)]
pub(super) struct Found {
    pub(super) id: Option<usize>,
    pub(super) time: Time,
    pub(super) place: Place,
    pub(super) max_gap_seconds: Option<u64>,
}

impl Found {
    pub(super) fn new(columns: &mut Candidates<'_>, given: &Overrides, usual_format: Option<&str>) -> Result<Self> {
        let zone = columns.sample.decoding.time_zone.clone();
        TimeParser::new(given.time_format.as_deref(), zone.as_deref())?;
        columns.add_nested()?;
        let given_id = given.id.as_deref().map(|own| columns.given(own, "id")).transpose()?;
        let given_time = given.time.as_deref().map(|own| columns.given(own, "timestamp")).transpose()?;
        let mut found = Self { place: Place::find(columns, given)?, ..Self::default() };
        if found.place.points.is_some() || given_time.is_some() {
            found.time =
                Time::find(columns, Wanted { column: given_time, format: given.time_format.as_deref(), usual_format })?;
        }
        // Each photo stands by itself, and no line leads from one to the next.
        let is_blob = columns.sample.format == Format::Blob;
        let given_id = given_id.or(is_blob.then_some(Some(0)));
        let Some(time) = found.time.column.filter(|_| found.question().is_none() && !is_blob) else {
            found.id = given_id.unwrap_or_else(|| columns.ranked(vocabulary::id_rank).into_iter().next());
            return Ok(found);
        };
        let parser = TimeParser::new(found.time.format.as_deref(), zone.as_deref())?;
        let times: Vec<Option<i64>> = columns.cells(time)?.values().map(|value| parser.parse(value?)).collect();
        found.id = given_id.unwrap_or_else(|| objects::find_id(columns, &found.roles(), &times));
        let ids = found.id.map(|id| columns.cells(id)).transpose()?;
        found.max_gap_seconds = objects::propose_max_gap_secs(ids.as_ref(), &times);
        Ok(found)
    }

    /// Id, time, longitude and latitude.
    pub(super) fn roles(&self) -> [Option<usize>; 4] {
        [self.id, self.time.column, self.place.lon, self.place.lat]
    }

    pub(super) fn question(&self) -> Option<&String> {
        self.place.question.as_ref().or(self.time.question.as_ref())
    }

    fn doubt_of_the_id(&self, columns: &Candidates<'_>) -> Option<String> {
        let id = self.id.filter(|_| self.time.column.is_some())?;
        let has_gaps = columns.cells(id).ok()?.values().any(|value| value.is_none());
        let name = columns.expression(id);
        has_gaps
            .then(|| format!("Some rows have no {name}, and so are in no track. If another column has it, give --id."))
    }

    /// All but the settings.
    pub(super) fn detection(&self, columns: &Candidates<'_>, given: &Overrides) -> Detection {
        let [id, time, lon, lat] = self.roles().map(|column| column.map(|own| columns.expression(own)));
        let mut choices = Vec::new();
        for choice in (0..columns.names.len()).map(|own| columns.expression(own)) {
            choices.extend((!choices.contains(&choice)).then_some(choice));
        }
        let time_zone = given.time_zone.clone().or(self.time.zone.clone().map(|(zone, _)| zone));
        let is_plain_table = given.time.as_deref() == Some("");
        Detection {
            found: Overrides { id, time, lon, lat, time_format: self.time.format.clone(), time_zone, ..given.clone() },
            choices,
            warnings: self
                .place
                .warnings
                .iter()
                .chain(&self.time.warnings)
                .cloned()
                .chain(self.place.doubt(columns))
                .chain(self.doubt_of_the_id(columns))
                .collect(),
            question: self.question().filter(|_| !is_plain_table).cloned(),
            time_readings: self.time.readings.clone(),
            ..Detection::default()
        }
    }
}
