//! Which columns hold a row's time, and which format that is in.

use limna_model::wire::TimeReading;
use limna_model::{Error, Result};

use super::candidates::{Candidates, mostly};
use super::clocks::{whole, without_clocks};
use super::vocabulary;
use crate::chunk::Cells;
use crate::time::{self, EPOCH_FORMATS, ORDERS, TimeParser, rfc3339};
use crate::{kind, read};

/// 1980 to 2100. Within this range a number fits one epoch unit only, or else is one of Excel's days.
const PLAUSIBLE_MICROS: std::ops::Range<i64> = 315_532_800_000_000..4_102_444_800_000_000;

const YEAR_FIRST: &str = "year_first";

#[derive(Default)]
pub(super) struct Time {
    pub(super) column: Option<usize>,
    pub(super) format: Option<String>,
    /// The one that a column's name states, with that name.
    pub(super) zone: Option<(String, String)>,
    pub(super) question: Option<String>,
    /// The answers, if the question is about day and month.
    pub(super) readings: Vec<TimeReading>,
    pub(super) warnings: Vec<String>,
}

/// What is known beforehand.
#[derive(Clone, Copy)]
pub(super) struct Wanted<'a> {
    /// The inner is none if the rows are said to have no time.
    pub(super) column: Option<Option<usize>>,
    pub(super) format: Option<&'a str>,
    /// The table's. It settles only what the input leaves open.
    pub(super) usual_format: Option<&'a str>,
}

enum Verdict {
    Sure(String),
    /// Each of these reads every value, and they may disagree.
    Open(Vec<&'static str>),
}

impl Time {
    pub(super) fn find(columns: &mut Candidates<'_>, wanted: Wanted<'_>) -> Result<Self> {
        let candidates = wanted.column.map_or_else(|| without_clocks(columns), |own| own.into_iter().collect());
        let mut found = Self::default();
        for &own in &candidates {
            let is_named = wanted.column.is_some()
                || vocabulary::time_rank(columns.meaning(own)) != Some(vocabulary::UNNAMED_TIME_RANK);
            if wanted.column.is_some() && columns.is_empty(own) {
                return Ok(Self {
                    column: Some(own),
                    format: Some(wanted.format.or(wanted.usual_format).unwrap_or("iso").to_owned()),
                    ..found
                });
            }
            let mut warnings = Vec::new();
            let column = if wanted.column.is_none() && is_named { whole(columns, own, &mut warnings)? } else { own };
            let Some(verdict) = verdict(&columns.cells(column)?, wanted, is_named)? else { continue };
            (found.column, found.warnings) = (Some(column), warnings);
            found.settle(columns, column, verdict, wanted)?;
            return Ok(found);
        }
        let is_waiting =
            |own: &&usize| vocabulary::is_usual_time_name(columns.meaning(**own)) && columns.is_empty(**own);
        if let Some(&column) = candidates.iter().find(is_waiting) {
            (found.column, found.format) = (Some(column), wanted.format.or(wanted.usual_format).map(str::to_owned));
        } else if let Some(&column) = candidates.first().filter(|_| wanted.column.is_some() || wanted.format.is_some())
        {
            let cells = columns.cells(column)?;
            let example = String::from_utf8_lossy(cells.values().flatten().next().unwrap_or_default());
            let question = format!(
                "\"{example}\" in {} cannot be read as a time. Give its format, such as --time-format \"%d/%m/%Y %H:%M:%S\".",
                columns.expression(column)
            );
            (found.column, found.question) = (Some(column), Some(question));
        }
        Ok(found)
    }

    fn settle(&mut self, columns: &Candidates<'_>, column: usize, verdict: Verdict, wanted: Wanted<'_>) -> Result<()> {
        let cells = columns.cells(column)?;
        let has_no_zone = || mostly(&cells, |value| time::form_of(value).is_some_and(|form| !form.has_zone));
        self.zone = columns.originals(column).find_map(|name| Some((time::zone_in_name(name)?, name.clone())));
        if self.zone.is_none()
            && columns.expression(column).contains("local")
            && columns.sample.decoding.time_zone.as_deref().is_none_or(|zone| zone == "UTC")
            && has_no_zone()
        {
            self.warnings.push(format!(
                "{} seems to be local time, and was read as UTC. Give --time-zone.",
                columns.expression(column)
            ));
        }
        let mut formats = match verdict {
            Verdict::Sure(format) => vec![format],
            Verdict::Open(formats) => {
                in_whole_input(columns, column, formats)?.into_iter().map(str::to_owned).collect()
            }
        };
        if wanted.format.is_none() && wanted.usual_format.is_none_or(|usual| formats.iter().all(|own| own != usual)) {
            self.consider_a_short_year_first(&cells, &mut formats);
        }
        let usual = wanted.usual_format.filter(|usual| {
            TimeParser::new(Some(usual), None).is_ok_and(|parser| mostly(&cells, |value| parser.parse(value).is_some()))
        });
        // Where dates have dots, the day comes first.
        let is_dotted = || mostly(&cells, |value| value.iter().find(|byte| !byte.is_ascii_digit()) == Some(&b'.'));
        self.format = match (&formats[..], usual) {
            ([one], _) => Some(one.clone()),
            (_, Some(usual)) => {
                self.warnings.push(format!(
                    "No date tells whether the day or the month is first, so they were read as the table's: {usual}. If that is wrong, give --time-format."
                ));
                Some(usual.to_owned())
            }
            ([first, ..], _) if is_dotted() && formats.iter().all(|own| own != YEAR_FIRST) => Some(first.clone()),
            _ => None,
        };
        if self.format.is_none() {
            self.ask(&cells, &columns.expression(column), formats)?;
        }
        Ok(())
    }

    /// `21/05/13` is seldom in 2021. But it may be if the dates then lie close together, and else years apart.
    fn consider_a_short_year_first(&mut self, cells: &Cells<'_>, formats: &mut Vec<String>) {
        let span = |format: &str| {
            let parser = TimeParser::new(Some(format), None).ok()?;
            let times =
                cells.values().flatten().filter(|own| time::form_of(own).is_some()).map(|own| parser.parse(own));
            let times: Vec<i64> = times.collect::<Option<_>>().unwrap_or_default();
            times.iter().min().zip(times.iter().max()).map(|(first, last)| (*first, last - first))
        };
        let is_open =
            ["day_first", "month_first"].contains(&formats[0].as_str()) && formats.iter().all(|own| own != YEAR_FIRST);
        let Some(((start, usual), (other_start, other))) =
            is_open.then(|| span(&formats[0]).zip(span(YEAR_FIRST))).flatten()
        else {
            return;
        };
        if other.saturating_mul(10) < usual {
            formats.push(YEAR_FIRST.to_owned());
        } else if other == usual && start != other_start && formats.len() == 1 {
            self.warnings.push(format!(
                "The times were read as starting on {}. If the year is first, give --time-format {YEAR_FIRST}.",
                &rfc3339(start)[..10]
            ));
        }
    }

    fn ask(&mut self, cells: &Cells<'_>, name: &str, formats: Vec<String>) -> Result<()> {
        let parsers = formats.iter().map(|format| TimeParser::new(Some(format), None)).collect::<Result<Vec<_>>>()?;
        let readings = cells
            .values()
            .flatten()
            .filter_map(|value| Some((value, parsers.iter().map(|own| own.parse(value)).collect::<Option<Vec<_>>>()?)));
        let telling = readings.enumerate().min_by_key(|(row, (_, times))| (times[0] == times[1], *row));
        let (_, (value, times)) = telling.ok_or_else(|| Error::invalid(format!("{name} has dates both with the day first and with the month first. Write them alike, or give --time-format.")))?;
        let text = String::from_utf8_lossy(value).into_owned();
        let instants: Vec<String> = times.iter().map(|&time| rfc3339(time)).collect();
        self.question = Some(format!(
            "\"{text}\" in {name} could be {}. Give --time-format {}.",
            instants.join(" or "),
            formats.join(" or ")
        ));
        self.readings = formats
            .into_iter()
            .zip(times)
            .map(|(format, time)| TimeReading { text: text.clone(), format, time })
            .collect();
        Ok(())
    }
}

/// Plain numbers are tried only if the column `is_named` as a time: an id would pass for one.
fn verdict(cells: &Cells<'_>, wanted: Wanted<'_>, is_named: bool) -> Result<Option<Verdict>> {
    let is_number = mostly(cells, |value| kind::degrees(value).is_some());
    let reads = |format: &str, range: std::ops::Range<i64>| {
        let parser = TimeParser::new(Some(format), None)?;
        Ok::<_, Error>(
            (is_named || !is_number)
                && mostly(cells, |value| parser.parse(value).is_some_and(|micros| range.contains(&micros))),
        )
    };
    if let Some(format) = wanted.format {
        return Ok(reads(format, i64::MIN..i64::MAX)?.then(|| Verdict::Sure(format.to_owned())));
    }
    let usual = wanted.usual_format.filter(|usual| ORDERS.iter().all(|(order, _)| order != usual) && *usual != "iso");
    let of_numbers = EPOCH_FORMATS.iter().map(|(name, _)| *name).chain(["excel"]).filter(|_| is_number);
    for (format, range) in of_numbers
        .map(|own| (own, PLAUSIBLE_MICROS))
        .chain(usual.filter(|_| is_number).map(|own| (own, i64::MIN..i64::MAX)))
    {
        if reads(format, range)? {
            return Ok(Some(Verdict::Sure(format.to_owned())));
        }
    }
    if (is_number && !is_named) || !mostly(cells, |value| time::form_of(value).is_some()) {
        let by_pattern = usual.map(|usual| reads(usual, i64::MIN..i64::MAX)).transpose()?;
        return Ok(usual.filter(|_| by_pattern == Some(true)).map(|usual| Verdict::Sure(usual.to_owned())));
    }
    let is_by_order = |value: &&[u8]| !time::is_iso(value) && time::form_of(value).is_some_and(|form| form.is_by_order);
    let Some(by_order) = cells.values().flatten().find(is_by_order) else {
        let other = cells.values().flatten().find(|value| !time::is_iso(value) && time::form_of(value).is_some());
        let format = match other {
            None => "iso",
            Some(value) if value.iter().take(4).all(u8::is_ascii_digit) => YEAR_FIRST,
            Some(value) if value[0].is_ascii_digit() => "day_first",
            Some(_) => "month_first",
        };
        return Ok(Some(Verdict::Sure(format.to_owned())));
    };
    // With dashes a short year is often first.
    let formats = ORDERS.iter().map(|(name, _)| *name).take(if by_order.get(2) == Some(&b'-') { 3 } else { 2 });
    Ok(Some(Verdict::Open(best(formats.collect(), cells)?)))
}

/// The right order reads more values as soon as one day is past the 12th.
fn best(formats: Vec<&'static str>, cells: &Cells<'_>) -> Result<Vec<&'static str>> {
    let count = |format| {
        TimeParser::new(Some(format), None)
            .map(|own| cells.values().flatten().filter(|value| own.parse(value).is_some()).count())
    };
    let counts = formats.iter().map(|format| count(format)).collect::<Result<Vec<_>>>()?;
    let most = counts.iter().max().copied();
    Ok(formats.into_iter().zip(counts).filter(|&(_, count)| Some(count) == most).map(|(format, _)| format).collect())
}

/// Reads on until one of the formats is left, or to the end.
fn in_whole_input(
    columns: &Candidates<'_>,
    column: usize,
    mut formats: Vec<&'static str>,
) -> Result<Vec<&'static str>> {
    if formats.len() == 1 {
        return Ok(formats);
    }
    let sample = columns.sample;
    let own = limna_model::Making { of: vec![columns.names[column].clone()], ..Default::default() };
    let making = columns.making(column).unwrap_or(&own);
    let (mut reader, mut maker) =
        (read::open(&sample.input, &sample.decoding)?, crate::making::Maker::new(making, None)?);
    // What is wrong further on is for the import proper to tell.
    while let (2.., Ok(Some(chunk))) = (formats.len(), reader.next_chunk()) {
        let sources =
            columns.originals(column).map(|name| chunk.cells(chunk.names.iter().position(|own| own == name)?).ok());
        if let Some(sources) = sources.collect::<Option<Vec<_>>>() {
            formats = best(formats, &maker.make(&sources))?;
        }
    }
    Ok(formats)
}
