//! Whether a line of a table is its header, a title or data.

use limna_model::names::column_name;

use crate::chunk::Tag;
use crate::detect::vocabulary::{self, LAT_WORDS, LON_WORDS};
use crate::kind::{self, Kind};
use crate::time;

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Line {
    pub(super) fields: usize,
    pub(super) filled: usize,
    integers: usize,
    fractions: usize,
    times: usize,
    dates: usize,
    has_lon: bool,
    has_lat: bool,
}

impl Line {
    pub(super) fn of<'a>(values: impl Iterator<Item = &'a [u8]>) -> Self {
        let mut line = Self::default();
        for value in values.map(<[u8]>::trim_ascii) {
            line.fields += 1;
            line.filled += usize::from(!value.is_empty());
            match Kind::of_cell(value, Tag::Bare) {
                Kind::NullWords => {}
                Kind::Integer => line.integers += 1,
                Kind::Date => line.dates += 1,
                _ if kind::degrees(value).is_some() && value.iter().any(u8::is_ascii_digit) => line.fractions += 1,
                _ if let Some(form) = time::form_of(value) => {
                    *(if form.is_midnight && !value.contains(&b':') { &mut line.dates } else { &mut line.times }) += 1;
                }
                _ if value.len() < 40 => {
                    let name = column_name(&String::from_utf8_lossy(value));
                    line.has_lon |= vocabulary::coordinate_rank(&LON_WORDS, &name).is_some();
                    line.has_lat |= vocabulary::coordinate_rank(&LAT_WORDS, &name).is_some();
                }
                _ => {}
            }
        }
        line
    }

    pub(super) fn has_values(&self) -> bool {
        self.integers + self.fractions + self.times + self.dates > 0
    }

    /// A header may have years or dates for names, but hardly fractions, or nothing but numbers.
    pub(super) fn is_data(&self) -> bool {
        let numbers = self.integers + self.fractions;
        self.fractions > 1 || (self.times > 0 && numbers > 0) || (numbers > 0 && numbers + self.dates == self.filled)
    }

    /// The surest sign of a header.
    pub(super) fn names_a_position(&self) -> bool {
        self.has_lon && self.has_lat && !self.has_values()
    }
}

pub(super) const NO_HEADER: &str = "The first line is data, so the columns are named column_1, column_2 and so on.";
