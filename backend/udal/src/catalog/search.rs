//! Search, with the filters that need profiles.

use std::collections::HashMap;

use limna_model::wire::{Found, PageKind, Role, SearchRequest};
use limna_model::{Error, Result};
use limna_storage::ValueRange;

use crate::access::Need;
use crate::{Caller, Lake};

const DAY_MICROS: i64 = 86_400_000_000;

pub(crate) fn area(text: &str) -> Result<[f64; 4]> {
    let numbers: Option<Vec<f64>> = text.split(',').map(|part| part.trim().parse().ok()).collect();
    let is_possible = |&[west, south, east, north]: &[f64; 4]| {
        limna_motion::is_possible_position(west, south)
            && limna_motion::is_possible_position(east, north)
            && south <= north
    };
    numbers.and_then(|numbers| numbers.try_into().ok()).filter(is_possible).ok_or_else(|| {
        Error::invalid(format!(
            "\"{text}\" is not an area. Write west,south,east,north in degrees, such as 23,37.5,24,38.2."
        ))
    })
}

/// The first and the last instant of a day, or a time twice.
fn span(text: &str) -> Result<[i64; 2]> {
    let value = limna_storage::typed_value("", Some(text), &limna_formats::time_type()).ok();
    match value.and_then(|value| ValueRange::of(&value)) {
        Some(ValueRange::Time(time, _)) => Ok([time, if text.contains(':') { time } else { time + DAY_MICROS - 1 }]),
        _ => Err(Error::invalid(format!(
            "\"{text}\" is not a day or a time. Write one such as 2026-01-31 or 2026-01-31T12:00:00Z."
        ))),
    }
}

impl Lake {
    pub async fn search(&self, caller: &Caller, request: &SearchRequest) -> Result<Found> {
        let acting = self.acting_for(caller, Need::Read(Role::Viewer))?;
        let area = request.area.as_deref().map(area).transpose()?;
        let (from, to) = (request.from.as_deref().map(span).transpose()?, request.to.as_deref().map(span).transpose()?);
        let period = from.or(to).map(|_| [from.map_or(i64::MIN, |from| from[0]), to.map_or(i64::MAX, |to| to[1])]);
        if period.is_some_and(|[from, to]| from > to) {
            return Err(Error::invalid("The period ends before it begins. Swap the two."));
        }
        let book = acting.book().await?;
        if area.is_none() && period.is_none() {
            return Ok(book.search(request, |_| true));
        }
        let loaded = acting.0.configuration.current();
        let traits: HashMap<&String, _> =
            acting.traits(&loaded.project).await?.into_iter().map(|(object, traits)| (&object.id, traits)).collect();
        let mut unprofiled = 0;
        let found = book.search(request, |link| {
            let Some(traits) = traits.get(&link.name).filter(|_| link.kind == PageKind::DataObject) else {
                return false;
            };
            unprofiled += u64::from(traits.is_none());
            traits.as_ref().is_some_and(|traits| traits.coverage.meets(area, period))
        });
        Ok(Found { unprofiled, ..found })
    }
}
