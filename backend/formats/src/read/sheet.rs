//! Finds the table on a sheet, between the notes that people write above and below it.

use std::collections::{BTreeMap, HashSet};

use limna_model::Result;
use limna_model::units::counted;

use super::header::{Line, NO_HEADER};
use super::rows::Sink;
use crate::chunk::Tag;
use crate::notes::Notes;

const JUDGED_ROWS: usize = 50;
/// More rows than this at the end are taken for data, however sparse.
const MAX_NOTE_ROWS: usize = 20;

#[derive(Default)]
struct Row {
    /// From 0.
    number: u32,
    cells: Vec<(usize, String, Tag)>,
}

impl Row {
    fn line(&self) -> Line {
        Line::of(self.cells.iter().map(|(_, text, _)| text.as_bytes()))
    }

    fn text(&self) -> String {
        self.cells.iter().map(|(_, text, _)| text.as_str()).collect::<Vec<_>>().join(", ")
    }
}

pub(super) struct Sheet<'a> {
    sink: &'a mut Sink,
    notes: &'a Notes,
    current: Row,
    /// The first rows until the header is found, and after that those that may be notes at the end.
    held: Vec<Row>,
    table: Option<Table>,
}

struct Table {
    /// For each of the sheet's columns, the sink's.
    columns: BTreeMap<usize, usize>,
    width: usize,
    /// Rows of only a few words stand out as notes, since the others have numbers or dates.
    has_values: bool,
    header: String,
    /// The number of its last row, while no empty row has come between any two.
    unbroken_to: Option<u32>,
}

impl<'a> Sheet<'a> {
    pub(super) fn new(sink: &'a mut Sink, notes: &'a Notes) -> Self {
        Self { sink, notes, current: Row::default(), held: Vec::new(), table: None }
    }

    /// Cells come row by row, and none is empty.
    pub(super) fn add(&mut self, row: u32, column: usize, (text, tag): (String, Tag)) -> Result<()> {
        if row != self.current.number || self.current.cells.len() > crate::MAX_COLUMNS {
            self.end_row()?;
        }
        self.current.number = row;
        self.current.cells.push((column, text, tag));
        Ok(())
    }

    /// False if it was empty.
    pub(super) fn finish(mut self) -> Result<bool> {
        self.end_row()?;
        if self.table.is_none() && !self.held.is_empty() {
            self.find_table()?;
        }
        self.note(&self.held, "below");
        Ok(self.table.is_some())
    }

    fn note(&self, rows: &[Row], side: &str) {
        if let Some(first) = rows.first() {
            let start: String = first.text().chars().take(40).collect();
            self.notes.add(format!(
                "Passed over {} of notes {side} the table, from \"{start}\" on.",
                counted(rows.len() as u64, "row")
            ));
        }
    }

    fn end_row(&mut self) -> Result<()> {
        let row = std::mem::take(&mut self.current);
        match &self.table {
            _ if row.cells.is_empty() => Ok(()),
            Some(_) => self.take(row),
            None => {
                self.held.push(row);
                if self.held.len() == JUDGED_ROWS { self.find_table() } else { Ok(()) }
            }
        }
    }

    fn take(&mut self, row: Row) -> Result<()> {
        let is_sparse = |table: &Table| table.has_values && row.cells.len() * 2 <= table.width && table.width > 2;
        let is_apart = |table: &Table| {
            table.width > 1 && row.cells.len() == 1 && table.unbroken_to.is_some_and(|last| row.number > last + 1)
        };
        let may_be_note =
            self.table.as_ref().is_some_and(|own| is_sparse(own) || is_apart(own)) && !row.line().has_values();
        self.held.push(row);
        if may_be_note && self.held.len() <= MAX_NOTE_ROWS {
            return Ok(());
        }
        let Some(table) = &mut self.table else { return Ok(()) };
        table.has_values &= !may_be_note;
        for row in self.held.drain(..) {
            table.unbroken_to = table.unbroken_to.filter(|last| row.number <= last + 1).map(|_| row.number);
            if row.cells.len() == table.width && table.header.starts_with(&row.cells[0].1) && row.text() == table.header
            {
                self.sink.reject(u64::from(row.number) + 1, "it repeats the header", table.header.as_bytes())?;
                continue;
            }
            for (column, text, tag) in &row.cells {
                match table.columns.get(column) {
                    Some(&index) => self.sink.set_at(index, text, *tag),
                    None => self.sink.set(&format!("column_{}", column + 1), text, *tag),
                }
            }
            self.sink.end(u64::from(row.number) + 1, row.cells[0].1.as_bytes())?;
        }
        Ok(())
    }

    fn find_table(&mut self) -> Result<()> {
        let mut rows = std::mem::take(&mut self.held);
        let lines: Vec<Line> = rows.iter().map(Row::line).collect();
        let (start, has_header) = start_of_table(&rows, &lines);
        let mut below = rows.split_off(start);
        let header = if has_header { below.remove(0) } else { Default::default() };
        let mut names: Vec<(usize, String)> =
            header.cells.iter().map(|(column, name, _)| (*column, name.trim().to_owned())).collect();
        // Names that repeat are told apart by the row above them, whose each word spans the columns up to the next.
        let has_repeats = names.iter().map(|(_, name)| name).collect::<HashSet<_>>().len() < names.len();
        if let Some(groups) =
            rows.pop_if(|above| has_repeats && above.number + 1 == header.number && above.cells.len() > 1)
        {
            for (column, name) in &mut names {
                if let Some((_, group, _)) = groups.cells.iter().rfind(|(own, ..)| own <= column) {
                    *name = format!("{} {name}", group.trim());
                }
            }
        }
        self.note(&rows, "above");
        if !has_header {
            self.notes.add(NO_HEADER);
        }
        self.sink.declare(names.iter().map(|(_, name)| name.as_str()));
        self.table = Some(Table {
            columns: names.iter().map(|(column, _)| *column).zip(0..).collect(),
            width: lines[start].filled,
            has_values: lines[start..].iter().any(Line::has_values),
            header: header.text(),
            unbroken_to: below.first().map(|row| row.number),
        });
        below.into_iter().try_for_each(|row| self.take(row))
    }
}

/// With whether that row is a header.
fn start_of_table(rows: &[Row], lines: &[Line]) -> (usize, bool) {
    let widest = lines.iter().map(|line| line.filled).max().unwrap_or(0);
    let is_wide = |line: &Line| line.filled * 2 > widest;
    let Some(first_values) = lines.iter().position(|line| line.has_values() && is_wide(line)) else {
        return (lines.iter().position(is_wide).unwrap_or(0), true);
    };
    let above = &lines[..first_values];
    // Of rows that are as full, the first that no empty row parts from the data.
    let block = |index: usize| rows[index].number as usize - index.min(rows[index].number as usize);
    let words = (0..first_values)
        .filter(|&index| !above[index].has_values() && above[index].filled * 3 > lines[first_values].filled);
    let fullest = words.rev().max_by_key(|&index| (above[index].filled, block(index)));
    match above.iter().position(Line::names_a_position).or(fullest) {
        Some(header) if is_wide(&above[header]) || lines[first_values].is_data() || above[header].filled > 1 => {
            (header, true)
        }
        _ => (first_values, !lines[first_values].is_data()),
    }
}
