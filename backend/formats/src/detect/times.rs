//! Which columns hold a row's time, and which format that is in.

use limna_model::wire::TimeReading;
use limna_model::{Error, Result};

use super::candidates::{Candidates, mostly};
use super::vocabulary;
use crate::chunk::Cells;
use crate::time::{self, EPOCH_FORMATS, ORDERS, TimeParser, rfc3339};
use crate::{kind, read};

/// 1980 to 2100. Within this range a number fits one epoch unit only, or else is one of Excel's days.
const PLAUSIBLE_MICROS: std::ops::Range<i64> = 315_532_800_000_000..4_102_444_800_000_000;

#[derive(Default)]
pub(super) struct Time {
    pub(super) column: Option<usize>,
    pub(super) format: Option<String>,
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
            found.settle(columns, column, verdict, wanted.usual_format)?;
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

    fn settle(&mut self, columns: &Candidates<'_>, column: usize, verdict: Verdict, usual: Option<&str>) -> Result<()> {
        let cells = columns.cells(column)?;
        let has_no_zone = || mostly(&cells, |value| time::form_of(value).is_some_and(|form| !form.has_zone));
        if columns.expression(column).contains("local")
            && columns.sample.decoding.time_zone.as_deref().is_none_or(|zone| zone == "UTC")
            && has_no_zone()
        {
            self.warnings.push(format!(
                "{} seems to be local time, and was read as UTC. Give --time-zone.",
                columns.expression(column)
            ));
        }
        let formats = match verdict {
            Verdict::Sure(format) => vec![format],
            Verdict::Open(formats) => {
                in_whole_input(columns, column, formats)?.into_iter().map(str::to_owned).collect()
            }
        };
        let usual = usual.filter(|usual| {
            TimeParser::new(Some(usual), None).is_ok_and(|parser| mostly(&cells, |value| parser.parse(value).is_some()))
        });
        // Where dates have dots, the day comes first.
        let is_dotted = || mostly(&cells, |value| value.iter().find(|byte| !byte.is_ascii_digit()) == Some(&b'.'));
        self.format = match (&formats[..], usual) {
            ([one], _) => Some(one.clone()),
            (_, Some(usual)) => Some(usual.to_owned()),
            ([first, ..], _) if is_dotted() => Some(first.clone()),
            _ => None,
        };
        if self.format.is_none() {
            self.ask(&cells, &columns.expression(column), formats)?;
        }
        Ok(())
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

/// The columns that could hold a time, the likeliest first. `10.30.00` beside a date is its clock, and no October 30.
fn without_clocks(columns: &Candidates<'_>) -> Vec<usize> {
    let ranked = columns.ranked(vocabulary::time_rank);
    let is_date = |own: usize| ["date", "datum", "dato"].iter().any(|word| columns.meaning(own).contains(word));
    let has_date = ranked.iter().any(|&own| is_date(own));
    ranked.into_iter().filter(|&own| !has_date || is_date(own) || !columns.mostly(own, time::is_clock)).collect()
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
    if !(is_named || !is_number) || !mostly(cells, |value| time::form_of(value).is_some()) {
        let by_pattern = usual.map(|usual| reads(usual, i64::MIN..i64::MAX)).transpose()?;
        return Ok(usual.filter(|_| by_pattern == Some(true)).map(|usual| Verdict::Sure(usual.to_owned())));
    }
    let is_by_order = |value: &&[u8]| !time::is_iso(value) && time::form_of(value).is_some_and(|form| form.is_by_order);
    let Some(by_order) = cells.values().flatten().find(is_by_order) else {
        let other = cells.values().flatten().find(|value| !time::is_iso(value) && time::form_of(value).is_some());
        let format = match other {
            None => "iso",
            Some(value) if value.iter().take(4).all(u8::is_ascii_digit) => "year_first",
            Some(value) if value[0].is_ascii_digit() => "day_first",
            Some(_) => "month_first",
        };
        return Ok(Some(Verdict::Sure(format.to_owned())));
    };
    // Only with dashes is a short year ever first.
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
    let originals =
        making.of.iter().filter_map(|name| Some(&sample.chunk.names[sample.names.iter().position(|own| own == name)?]));
    let (mut reader, mut maker) =
        (read::open(&sample.input, &sample.decoding)?, crate::making::Maker::new(making, None)?);
    // What is wrong further on is for the import proper to tell.
    while let (2.., Ok(Some(chunk))) = (formats.len(), reader.next_chunk()) {
        let sources = originals.clone().map(|name| chunk.cells(chunk.names.iter().position(|own| own == name)?).ok());
        if let Some(sources) = sources.collect::<Option<Vec<_>>>() {
            formats = best(formats, &maker.make(&sources))?;
        }
    }
    Ok(formats)
}

/// The column, or one made of it and of those that have the rest: the clock beside a date, and the offset beside both.
fn whole(columns: &mut Candidates<'_>, column: usize, warnings: &mut Vec<String>) -> Result<usize> {
    let own_columns = 0..columns.sample.names.len();
    let named = |names: &[&str]| {
        own_columns.clone().find(|&own| {
            names.contains(&columns.names[own].as_str())
                && columns.mostly(own, |value| kind::integer(value).is_some() || kind::degrees(value).is_some())
        })
    };
    let mut parts = vec![column];
    if vocabulary::DATE_PARTS[0].contains(&columns.meaning(column)) {
        parts = vocabulary::DATE_PARTS.iter().map_while(|names| named(names)).collect();
        if parts.len() < 3 {
            return Ok(column);
        }
    }
    let is_date = |value: &[u8]| time::form_of(value).is_some_and(|form| form.is_midnight && !form.has_zone);
    let has_only_dates = columns.mostly(column, is_date)
        && columns.cells(column)?.values().flatten().all(|value| is_date(value) || time::form_of(value).is_none());
    if has_only_dates || parts.len() == 3 {
        let is_clock = |&own: &usize| {
            let has_name = vocabulary::time_rank(columns.meaning(own)) != Some(vocabulary::UNNAMED_TIME_RANK);
            own != column
                && own_columns.contains(&own)
                && columns.mostly(own, |value| time::is_clock(value) && (has_name || value.contains(&b':')))
        };
        // `local_date` goes with `local_time`, and not with `utc_time`.
        let twin = columns.names[column].replace("date", "time");
        let clocks: Vec<usize> = columns.ranked(vocabulary::time_rank).into_iter().filter(is_clock).collect();
        parts.extend(clocks.iter().find(|&&own| columns.names[own] == twin).or(clocks.first()));
    }
    let is_utc = parts.iter().any(|&own| ["utc", "gmt"].iter().any(|word| columns.names[own].contains(word)));
    let has_clock =
        parts.len() > 1 || columns.mostly(column, |value| value.contains(&b':') && time::form_of(value).is_some());
    let has_zone = parts.iter().any(|&own| {
        columns.mostly(own, |value| value.ends_with(b"Z") || time::form_of(value).is_some_and(|form| form.has_zone))
    });
    let is_offset = |&own: &usize| match columns.names[own].as_str() {
        "offset" => columns.mostly(own, |value| matches!(value, [b'+' | b'-', ..]) && time::is_zone(value)),
        name => vocabulary::is_zone_name(name) && columns.mostly(own, time::is_zone),
    };
    if let Some(offset) = own_columns.clone().find(is_offset).filter(|_| has_clock && !is_utc && !has_zone) {
        warnings.push(format!(
            "The times were read as local, with the offset in {}. If they are not, give --time without it.",
            columns.names[offset]
        ));
        parts.push(offset);
    }
    Ok(if parts.len() > 1 { columns.joined("timestamp", &parts, None)?.unwrap_or(column) } else { column })
}
