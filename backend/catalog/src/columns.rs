//! The `@column` marks of a page. One runs on until the next, an `@endColumn`, or a line that starts with `#`.

use std::ops::Range;

use limna_model::names::same_column;
use limna_model::{Error, Result};

use crate::{front_matter, markdown};

const MARK: &str = "@column";
const END_MARK: &str = "@endColumn";

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Described {
    pub(crate) name: String,
    pub(crate) text: String,
    /// From 0, without the empty lines after it.
    pub(crate) lines: Range<usize>,
    /// The line of its `@endColumn`.
    pub(crate) end_mark: Option<usize>,
}

/// The name, and the rest of the line.
fn mark(line: &str) -> Option<(&str, &str)> {
    let rest = line.trim_start().strip_prefix(MARK)?.strip_prefix([' ', '\t'])?.trim_start();
    let (name, text) = match rest.chars().next()? {
        quote @ ('`' | '"' | '\'') => rest[1..].split_once(quote)?,
        _ => rest.split_once([' ', '\t']).unwrap_or((rest, "")),
    };
    Some((name, text))
}

fn ends_description(line: &str) -> bool {
    line.starts_with('#') || line.trim() == END_MARK || mark(line).is_some()
}

pub(crate) fn described(text: &str) -> Vec<Described> {
    let (lines, code): (Vec<&str>, _) = (text.lines().collect(), markdown::fenced_lines(text));
    let is_prose = |index: usize| !code.iter().any(|block| block.contains(&index));
    let mut columns = Vec::new();
    for start in front_matter::read(text).0..lines.len() {
        let Some((name, first)) = mark(lines[start]).filter(|_| is_prose(start)) else { continue };
        let next = (start + 1..lines.len())
            .find(|&index| ends_description(lines[index]) && is_prose(index))
            .unwrap_or(lines.len());
        let end = (start..next).rfind(|&index| !lines[index].trim().is_empty()).unwrap_or(start) + 1;
        let text = [&[first], &lines[start + 1..end]].concat().join("\n").trim().to_owned();
        let end_mark = lines.get(next).filter(|line| line.trim() == END_MARK).map(|_| next);
        columns.push(Described { name: name.to_owned(), text, lines: start..end, end_mark });
    }
    columns
}

/// Empty if the page has none.
pub fn column_description(page: &str, column: &str) -> String {
    described(page).into_iter().find(|own| same_column(&own.name, column)).map(|own| own.text).unwrap_or_default()
}

/// The page with one column's description set, and nothing else changed. An empty description is removed.
pub fn describe_column(page: &str, column: &str, description: &str) -> Result<String> {
    let quote = ['`', '"', '\''].into_iter().find(|&quote| !column.contains([quote, '\n', '\r']) && !column.is_empty());
    let quote = quote.ok_or_else(|| Error::invalid("A column with such a name cannot be described. Rename it."))?;
    let (description, code) = (description.trim(), markdown::fenced_lines(description.trim()));
    let escaped = |(index, line): (usize, &str)| match index > 0
        && ends_description(line)
        && !code.iter().any(|block| block.contains(&index))
    {
        true => format!("\\{}", line.trim_start()),
        false => line.to_owned(),
    };
    let description = description.lines().enumerate().map(escaped).collect::<Vec<_>>().join("\n");
    let gap = if code.first().is_some_and(|block| block.start == 0) { "\n" } else { " " };
    let entry = format!("{MARK} {quote}{column}{quote}{gap}{description}");

    let (before, mut lines): (_, Vec<&str>) = (described(page), page.lines().collect());
    match (before.iter().find(|own| same_column(&own.name, column)), before.last()) {
        (Some(own), _) if description.is_empty() => {
            // Without the mark that ends it, the text after it would join the column before.
            let is_alone = !before.iter().any(|other| other.end_mark.is_none() && other.lines.end <= own.lines.start);
            let mut gone = own.lines.start..own.end_mark.filter(|_| is_alone).map_or(own.lines.end, |line| line + 1);
            let is_empty = |index: usize| lines.get(index).is_some_and(|line| line.trim().is_empty());
            if gone.start > 0 && is_empty(gone.start - 1) && (is_empty(gone.end) || gone.end == lines.len()) {
                gone.start -= 1;
            }
            lines.drain(gone);
        }
        (None, _) if description.is_empty() => {}
        (Some(own), _) => drop(lines.splice(own.lines.clone(), [entry.as_str()])),
        (None, Some(last)) => drop(lines.splice(last.lines.end..last.lines.end, ["", &entry])),
        (None, None) => {
            lines.extend(lines.last().filter(|line| !line.trim().is_empty()).map(|_| ""));
            lines.push(&entry);
        }
    }
    let page: String = lines.iter().flat_map(|line| [line, "\n"]).collect();

    let others = |all: &[Described]| -> Vec<_> {
        all.iter()
            .filter(|own| !same_column(&own.name, column))
            .map(|own| (own.name.clone(), own.text.clone()))
            .collect()
    };
    let after = described(&page);
    let own = after.iter().find(|own| same_column(&own.name, column));
    if others(&before) != others(&after) || !(description.is_empty() || own.is_some_and(|own| own.text == description))
    {
        return Err(Error::invalid("A code block in this description or in the page is not closed. End it with ```."));
    }
    Ok(page)
}
