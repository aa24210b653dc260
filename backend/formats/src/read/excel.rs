//! Workbooks of Excel and OpenDocument. A formula gives the value that was saved with it.

use calamine::{Data, ExcelDateTime, Reader, SheetType, Sheets};
use limna_model::names::file_ending;
use limna_model::{Format, Result};

use super::Task;
use super::parts::choose;
use super::rows::Sink;
use super::sheet::Sheet;
use crate::chunk::Tag;
use crate::input::{Input, Seekable, damaged};
use crate::{Original, Records};

fn broken(cause: impl std::fmt::Display) -> limna_model::Error {
    damaged(Format::Excel, "its content", cause)
}

fn open(input: &Input) -> Result<(Sheets<Seekable>, Vec<String>)> {
    let content = input.seekable()?;
    let opened = super::typed::guarded(|| calamine::open_workbook_auto_from_rs(content));
    let workbook = opened.map_err(|_| broken("or it has a password"))?;
    let sheets = workbook.sheets_metadata().iter().filter(|sheet| sheet.typ == SheetType::WorkSheet);
    let names = sheets.map(|sheet| sheet.name.clone()).collect();
    Ok((workbook, names))
}

pub(super) struct Workbook;

impl crate::Format for Workbook {
    /// Only the old kind. The others are zip files, which take a look inside.
    fn takes(&self, name: &str, start: &[u8]) -> bool {
        let is_named_so = || Format::Excel.endings().contains(&&*file_ending(name));
        start.starts_with(&[0xd0, 0xcf, 0x11, 0xe0])
            && (infer::get(start).is_some_and(|own| own.extension() == "xls") || is_named_so())
    }

    fn tables(&self, original: &mut Original<'_>) -> limna_extensions::Result<Vec<String>> {
        Ok(open(original.task.input)?.1)
    }

    fn read(&self, _: &mut Original<'_>) -> limna_extensions::Result<Records> {
        Ok(Records::one_by_one(|original, records| Ok(read(original.task, &mut records.sink)?)))
    }
}

/// Without a `part`, the first sheet that has anything on it.
fn read(task: Task<'_>, sink: &mut Sink) -> Result<()> {
    let (mut workbook, names) = open(task.input)?;
    for name in choose(task, &names, "sheet")? {
        let mut sheet = Sheet::new(sink, task.notes);
        let mut add = |(row, column): (u32, u32), value: Data| {
            text(value).map_or(Ok(()), |own| sheet.add(row, column as usize, own))
        };
        // The whole of a sheet would be in memory at once, with every empty cell between the others.
        macro_rules! stream {
            ($workbook:expr) => {{
                let mut cells = $workbook.worksheet_cells_reader(name).map_err(broken)?;
                let rows = u64::from(cells.dimensions().end.0);
                while let Some(cell) = cells.next_cell().map_err(broken)? {
                    if cell.get_position().0 % 4_096 == 0 && cell.get_position().1 == 0 {
                        task.input.report(u64::from(cell.get_position().0).min(rows), rows);
                    }
                    add(cell.get_position(), cell.get_value().clone().into())?;
                }
            }};
        }
        match &mut workbook {
            Sheets::Xlsx(own) => stream!(own),
            Sheets::Xlsb(own) => stream!(own),
            whole => {
                let (is_ods, range) = (matches!(whole, Sheets::Ods(_)), whole.worksheet_range(name).map_err(broken)?);
                let (top, left) = range.start().unwrap_or_default();
                range.used_cells().try_for_each(|(row, column, value)| {
                    let value = match value {
                        // The library takes the line breaks around a paragraph's tags for text.
                        Data::String(text) if is_ods && text.starts_with('\n') => Data::String(text.trim().to_owned()),
                        other => other.clone(),
                    };
                    add((top + row as u32, left + column as u32), value)
                })?;
            }
        }
        if sheet.finish()? {
            break;
        }
    }
    Ok(())
}

/// Text is typed as in a CSV file, since numbers and dates are often stored as text.
fn text(value: Data) -> Option<(String, Tag)> {
    Some(match value {
        Data::Empty | Data::Error(_) => return None,
        Data::String(text) if text.trim().is_empty() => return None,
        Data::String(text) | Data::DateTimeIso(text) => (text, Tag::Bare),
        Data::Int(number) => (number.to_string(), Tag::Literal),
        Data::Float(number) => (number.to_string(), Tag::Literal),
        Data::Bool(truth) => (truth.to_string(), Tag::Literal),
        Data::DateTime(time) => (written(time), Tag::Text),
        // OpenDocument's time of day: `PT10H30M00S`.
        Data::DurationIso(text) => {
            (text.trim_start_matches("PT").trim_end_matches('S').replace(['H', 'M'], ":"), Tag::Text)
        }
    })
}

fn written(time: ExcelDateTime) -> String {
    let clock = |hour: u64, minute: u64, second: u64, millis: u64| match millis {
        0 => format!("{hour:02}:{minute:02}:{second:02}"),
        _ => format!("{hour:02}:{minute:02}:{second:02}.{millis:03}"),
    };
    if !(0.0..3e6).contains(&time.as_f64()) {
        return time.as_f64().to_string();
    }
    if time.is_duration() || time.as_f64() < 1.0 {
        let millis = (time.as_f64() * 86_400_000.0).round() as u64;
        return clock(millis / 3_600_000, millis / 60_000 % 60, millis / 1_000 % 60, millis % 1_000);
    }
    let (year, month, day, hour, minute, second, millis) = time.to_ymd_hms_milli();
    let date = format!("{year:04}-{month:02}-{day:02}");
    if time.as_f64().fract() == 0.0 {
        date
    } else {
        format!("{date} {}", clock(hour.into(), minute.into(), second.into(), millis.into()))
    }
}
