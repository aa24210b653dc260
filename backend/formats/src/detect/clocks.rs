//! Puts a time together from the columns that have its date, its clock and its offset.

use limna_model::{Result, Take};

use super::candidates::Candidates;
use super::vocabulary::{self, DATE_PARTS};
use crate::{kind, time};

/// The columns that could hold a time, the likeliest first. `10.30.00` beside a date is its clock, and no October 30.
pub(super) fn without_clocks(columns: &Candidates<'_>) -> Vec<usize> {
    let ranked = columns.ranked(vocabulary::time_rank);
    let is_date = |own: usize| vocabulary::DATE_WORDS.iter().any(|word| columns.meaning(own).contains(word));
    let has_date = ranked.iter().any(|&own| is_date(own));
    ranked.into_iter().filter(|&own| !has_date || is_date(own) || !columns.mostly(own, time::is_clock)).collect()
}

/// The column, or one made of it and of those that have the rest.
pub(super) fn whole(columns: &mut Candidates<'_>, column: usize, warnings: &mut Vec<String>) -> Result<usize> {
    let (mut parts, mut take) = (vec![column], None);
    if DATE_PARTS[0].contains(&columns.meaning(column)) {
        parts = numbers_named(columns, &DATE_PARTS);
        if parts.len() < 3 {
            return Ok(column);
        }
    }
    let is_date = |value: &[u8]| time::form_of(value).is_some_and(|form| form.is_midnight && !form.has_zone);
    let has_only_dates = columns.mostly(column, is_date)
        && columns.cells(column)?.values().flatten().all(|value| is_date(value) || time::form_of(value).is_none());
    if has_only_dates || parts.len() == 3 {
        let clock;
        (clock, take) = clock_beside(columns, column, warnings);
        parts.extend(clock);
    }
    let is_half = |value: &[u8]| [b"am", b"pm"].iter().any(|half| value.eq_ignore_ascii_case(*half));
    let has_half =
        parts.iter().any(|&own| columns.mostly(own, |value| value.last().is_some_and(|last| b"mM".contains(last))));
    let half = own_columns(columns).find(|&own| !has_half && columns.mostly(own, is_half));
    // `3 PM` is a clock as it stands.
    take.take_if(|own| *own == Take::Hh && half.is_some());
    parts.extend(half.filter(|_| take.is_none()));
    if let Some(offset) = offset_beside(columns, &parts) {
        let name = &columns.names[offset];
        // After a clock that is a plain number, an offset would be taken for its minutes.
        if take.is_some()
            || (parts.len() > 1 && !has_marks(columns, parts[parts.len() - 1]) && !has_marks(columns, offset))
        {
            warnings.push(format!("The offset in {name} was not applied. If the times are local, give --time-zone."));
        } else {
            warnings.push(format!(
                "The times were read as local, with the offset in {name}. If they are not, give --time without it."
            ));
            parts.push(offset);
        }
    }
    Ok(if parts.len() > 1 { columns.joined("timestamp", &parts, take)?.unwrap_or(column) } else { column })
}

fn own_columns(columns: &Candidates<'_>) -> std::ops::Range<usize> {
    0..columns.sample.names.len()
}

fn has_marks(columns: &Candidates<'_>, column: usize) -> bool {
    columns.mostly(column, |value| value.len() > 4 || !value.iter().all(u8::is_ascii_digit))
}

/// A column for each list of names, as far as there is one.
fn numbers_named(columns: &Candidates<'_>, names: &[&[&str]]) -> Vec<usize> {
    let is_named = |own: usize, names: &[&str]| {
        names.contains(&columns.names[own].as_str()) && columns.mostly(own, |value| kind::degrees(value).is_some())
    };
    names.iter().map_while(|names| own_columns(columns).find(|&own| is_named(own, names))).collect()
}

/// The columns with the time of day, and how to read one that is a number.
fn clock_beside(columns: &Candidates<'_>, date: usize, warnings: &mut Vec<String>) -> (Vec<usize>, Option<Take>) {
    let has_name = |own: usize| vocabulary::is_clock_name(columns.meaning(own));
    let mut others = columns.ranked(vocabulary::time_rank);
    others.retain(|own| *own != date && own_columns(columns).contains(own) && !columns.is_empty(*own));
    // `local_date` goes with `local_time`, and not with `utc_time`.
    others.sort_by_key(|&own| columns.names[own] != columns.names[date].replace("date", "time"));
    // Of plain numbers, only such as `103000.5` are clocks as they stand.
    let is_written = |own: usize| {
        columns.mostly(own, |value| {
            time::is_clock(value)
                && (value.contains(&b':')
                    || (has_name(own)
                        && kind::degrees(value).is_none_or(|_| value.len() > 6 && !value.starts_with(b"0."))))
        })
    };
    if let Some(&clock) = others.iter().find(|&&own| is_written(own)) {
        return (vec![clock], None);
    }
    if let apart @ [_, _, ..] = &numbers_named(columns, &DATE_PARTS[3..])[..] {
        return (apart.to_vec(), None);
    }
    others.retain(|&own| has_name(own));
    let by_number = others.iter().find_map(|&own| Some((vec![own], Some(number_as_clock(columns, own)?))));
    if let (None, Some(&unused)) = (&by_number, others.first()) {
        warnings.push(format!(
            "{0} has only dates, so each fix is at midnight. If {1} has the time of day, give --time {0},{1} and --time-format.",
            columns.expression(date),
            columns.names[unused]
        ));
    }
    by_number.unwrap_or_default()
}

/// None if its numbers are no times of day.
fn number_as_clock(columns: &Candidates<'_>, column: usize) -> Option<Take> {
    let cells = columns.cells(column).ok()?;
    let values = || cells.values().flatten().filter(|value| !kind::is_null_word(value));
    if values().any(|value| kind::any_integer(value).is_none()) {
        let is_fraction = |value: &[u8]| kind::degrees(value).is_some_and(|own| (0.0..1.0).contains(&own));
        return values().all(is_fraction).then_some(Take::DayFraction);
    }
    let (take, to_hhmmss) = match values().map(<[u8]>::len).max()? {
        ..=2 => (Take::Hh, 10_000),
        3 | 4 => (Take::Hhmm, 100),
        5 | 6 => (Take::Hhmmss, 1),
        _ => return None,
    };
    let is_clock = |own: i64| (0..=240_000).contains(&own) && own / 100 % 100 < 60 && own % 100 < 60;
    values().filter_map(kind::any_integer).all(|own| is_clock(own * to_hhmmss)).then_some(take)
}

/// Unless the time is in UTC, has an offset already, or is only a date.
fn offset_beside(columns: &Candidates<'_>, parts: &[usize]) -> Option<usize> {
    let is_utc = parts.iter().any(|&own| ["utc", "gmt"].iter().any(|word| columns.names[own].contains(word)));
    let has_clock =
        parts.len() > 1 || columns.mostly(parts[0], |value| value.contains(&b':') && time::form_of(value).is_some());
    let has_zone = parts.iter().any(|&own| {
        columns.mostly(own, |value| value.ends_with(b"Z") || time::form_of(value).is_some_and(|form| form.has_zone))
    });
    let is_offset = |&own: &usize| match columns.names[own].as_str() {
        "offset" => columns.mostly(own, |value| matches!(value, [b'+' | b'-', ..]) && time::is_zone(value)),
        name => vocabulary::is_zone_name(name) && columns.mostly(own, time::is_zone),
    };
    own_columns(columns).find(is_offset).filter(|_| has_clock && !is_utc && !has_zone)
}
