//! Which format a column's times are in.

use limna_model::Result;
use limna_model::wire::TimeReading;

use crate::chunk::Cells;
use crate::time::{EPOCH_FORMATS, TimeParser, rfc3339};

const TRIED_VALUES: usize = 200;
/// 1980 to 2100. Within this range a number fits one epoch unit only.
const PLAUSIBLE_EPOCH_MICROS: std::ops::Range<i64> = 315_532_800_000_000..4_102_444_800_000_000;
const DATES: [&str; 11] = [
    "%d/%m/%Y", "%m/%d/%Y", "%d-%m-%Y", "%m-%d-%Y", "%d.%m.%Y", "%Y/%m/%d", "%Y.%m.%d", "%d %b %Y", "%d-%b-%Y",
    "%d/%m/%y", "%m/%d/%y",
];
const CLOCKS: [&str; 5] = [" %H:%M:%S%.f", " %H:%M", " %I:%M:%S %p", " %I:%M %p", ""];

pub(super) enum Verdict {
    Sure(String),
    /// More than one format reads every value, and they disagree. Holds the question, and its two answers.
    Ambiguous(String, [TimeReading; 2]),
    None,
}

/// Whether `parser` reads at least half of the column's first values.
pub(super) fn mostly_reads(parser: &TimeParser, cells: &Cells<'_>) -> bool {
    mostly(cells, |value| parser.parse(value).is_some())
}

pub(super) fn mostly(cells: &Cells<'_>, fits: impl Fn(&[u8]) -> bool) -> bool {
    let verdicts: Vec<bool> = cells.values().flatten().take(TRIED_VALUES).map(fits).collect();
    !verdicts.is_empty() && verdicts.iter().filter(|fits| **fits).count() * 2 >= verdicts.len()
}

/// Plain numbers are tried as epoch times only if `may_be_epoch`: an id would pass for one.
pub(super) fn time_reading(name: &str, cells: &Cells<'_>, may_be_epoch: bool) -> Result<Verdict> {
    if mostly_reads(&TimeParser::new(None, None)?, cells) {
        return Ok(Verdict::Sure("iso".to_owned()));
    }
    for (format, _) in EPOCH_FORMATS.into_iter().filter(|_| may_be_epoch) {
        let parser = TimeParser::new(Some(format), None)?;
        if mostly(cells, |value| parser.parse(value).is_some_and(|micros| PLAUSIBLE_EPOCH_MICROS.contains(&micros))) {
            return Ok(Verdict::Sure(format.to_owned()));
        }
    }
    // Of day-first and month-first, the right one reads more values as soon as one day is past the 12th.
    let mut readings = Vec::new();
    for format in DATES.iter().flat_map(|date| CLOCKS.map(|clock| format!("{date}{clock}"))) {
        let parser = TimeParser::new(Some(&format), None)?;
        if mostly_reads(&parser, cells) {
            let times: Vec<Option<i64>> = cells.values().map(|value| parser.parse(value?)).collect();
            readings.push((times.iter().flatten().count(), format, times));
        }
    }
    readings.sort_by_key(|(read, ..)| std::cmp::Reverse(*read));
    Ok(match &readings[..] {
        [] => Verdict::None,
        [(read, first, times), (as_many, second, others), ..] if read == as_many => {
            let differing =
                cells.values().zip(times.iter().zip(others)).filter_map(|(value, (a, b))| Some((value?, (*a)?, (*b)?)));
            let (value, a, b) = differing.max_by_key(|(_, a, b)| a != b).unwrap_or_default();
            let text = String::from_utf8_lossy(value);
            let question = format!(
                "\"{text}\" in {name} could be {} or {}. Give the time format: --time-format \"{first}\" or \"{second}\".",
                rfc3339(a),
                rfc3339(b)
            );
            let answers = [(first, a), (second, b)].map(|(format, time)| TimeReading {
                text: text.to_string(),
                format: format.clone(),
                time,
            });
            Verdict::Ambiguous(question, answers)
        }
        [(_, format, _), ..] => Verdict::Sure(format.clone()),
    })
}
