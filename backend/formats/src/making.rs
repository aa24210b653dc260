//! Columns that are made of others: a time from a date and a clock, a latitude from a pair or a document.

use limna_model::{Making, Result, Take};

use crate::chunk::{Cell, Cells, Tag};
use crate::documents::{Path, Step};
use crate::notes::Notes;
use crate::projection::Projection;
use crate::{angle, geometry, kind};

pub(crate) struct Maker {
    pub(crate) making: Making,
    path: Option<Path>,
    /// With the system that the latest value stated for itself.
    projection: (Option<String>, Projection),
    presumed: Option<String>,
}

impl Maker {
    pub(crate) fn new(making: &Making, projection: Option<&str>) -> Result<Self> {
        Ok(Self {
            making: making.clone(),
            path: making.path.as_deref().map(Path::parse).transpose()?,
            projection: (None, Projection::new(None, projection, &Notes::default())?),
            presumed: projection.map(str::to_owned),
        })
    }

    /// A row that lacks a source is null. What cannot be made stays as it was written, and is then a misfit.
    pub(crate) fn make(&mut self, sources: &[Cells<'_>]) -> Cells<'static> {
        let (mut text, mut joined) = (Vec::new(), Vec::new());
        let mut cell = |row: usize| {
            joined.clear();
            let mut tag = Tag::Bare;
            for source in sources {
                let (value, own) = source.get(row);
                if own == Tag::Geometry {
                    return Cell::append(&mut text, value, own);
                }
                if kind::is_null_word(value.trim_ascii()) {
                    return Cell::NULL;
                }
                joined.extend((!joined.is_empty()).then_some(b' '));
                joined.extend_from_slice(value.trim_ascii());
            }
            if let Some(path) = &self.path {
                let Some((part, own)) = part(&joined, path) else { return Cell::NULL };
                (joined, tag) = (part, own);
            }
            match self.making.take.and_then(|take| self.take(take, &joined)) {
                Some((taken, tag)) => Cell::append(&mut text, &taken, tag),
                None => Cell::append(&mut text, &joined, tag),
            }
        };
        let cells: Vec<Cell> = (0..sources.first().map_or(0, |source| source.cells.len())).map(&mut cell).collect();
        Cells { text: text.into(), cells: cells.into() }
    }

    fn take(&mut self, take: Take, value: &[u8]) -> Option<(Vec<u8>, Tag)> {
        let degrees = match take {
            Take::Geometry => {
                let (shape, stated) = geometry::from_text(value)?;
                if stated != self.projection.0 {
                    let projection = Projection::new(stated.as_deref(), self.presumed.as_deref(), &Notes::default());
                    self.projection = (stated, projection.ok()?);
                }
                let mut wkb = Vec::new();
                return self.projection.1.write(shape, &mut wkb).ok().map(|()| (wkb, Tag::Geometry));
            }
            Take::DegreesE7 => kind::any_integer(value)? as f64 / 1e7,
            Take::Semicircles => angle::rounded(kind::any_integer(value)? as f64 * 180.0 / 2_f64.powi(31)),
            Take::Negated => -angle::read(value)?.0.abs(),
            Take::Hh | Take::Hhmm | Take::Hhmmss | Take::DayFraction => {
                return with_clock(take, value).map(|own| (own, Tag::Bare));
            }
            Take::Longitude | Take::Latitude => {
                let (x, y) = value.split_at(memchr::memchr(b' ', value)?);
                let point = self.projection.1.point([kind::degrees(x)?, kind::degrees(y.trim_ascii())?])?;
                point[usize::from(take == Take::Latitude)]
            }
        };
        Some((format!("{degrees:?}").into_bytes(), Tag::Literal))
    }
}

/// With its last word, which is a number, spelled as a clock.
fn with_clock(take: Take, value: &[u8]) -> Option<Vec<u8>> {
    let (date, number) = value.split_at(memchr::memrchr(b' ', value)? + 1);
    let [hour, minute, second] = match take {
        Take::DayFraction => {
            let seconds = (kind::degrees(number).filter(|own| (0.0..1.0).contains(own))? * 86_400.0).round() as i64;
            [seconds / 3_600, seconds / 60 % 60, seconds % 60]
        }
        Take::Hh => [kind::any_integer(number)?, 0, 0],
        _ => {
            let packed = kind::any_integer(number)?.checked_mul(if take == Take::Hhmm { 100 } else { 1 })?;
            [packed / 10_000, packed / 100 % 100, packed % 100]
        }
    };
    Some([date, format!("{hour:02}:{minute:02}:{second:02}").as_bytes()].concat())
}

fn part(value: &[u8], path: &Path) -> Option<(Vec<u8>, Tag)> {
    let text = std::str::from_utf8(value).ok()?;
    match (path.find(text), &path.0[..]) {
        (Some("null"), _) => None,
        (Some(quoted), _) if quoted.starts_with('"') => {
            Some((serde_json::from_str::<String>(quoted).ok()?.into_bytes(), Tag::Text))
        }
        (Some(other), _) => Some((other.into(), if other.starts_with(['{', '[']) { Tag::Text } else { Tag::Literal })),
        (None, &[Step::Place(place @ (1 | 2))]) if text != "[]" => {
            Some((angle::pair(value).map_or(text, |both| both[place as usize - 1]).into(), Tag::Bare))
        }
        (None, _) => None,
    }
}
