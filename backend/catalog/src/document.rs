//! One markdown file, taken apart.

use crate::columns::{self, Described};
use crate::front_matter::{self, Fault, FrontMatter};
use crate::markdown::{self, Outline, Reference};

#[derive(Debug, Default)]
pub(crate) struct Document {
    /// From the lake's folder.
    pub(crate) file: String,
    /// With line feeds. None if the file cannot be read.
    pub(crate) text: Option<String>,
    pub(crate) front: FrontMatter,
    pub(crate) fault: Option<Fault>,
    /// The text with empty lines in place of the front matter, the title and the columns.
    pub(crate) body: String,
    /// Of the body, but with the references of the columns too.
    pub(crate) outline: Outline,
    /// Each with its plain text.
    pub(crate) columns: Vec<(Described, String)>,
}

pub(crate) fn with_line_feeds(text: &str) -> String {
    text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n")
}

impl Document {
    pub(crate) fn unreadable(file: String, reason: String) -> Self {
        Self { file, fault: Some((1, reason)), ..Self::default() }
    }

    pub(crate) fn parse(file: String, text: &str) -> Self {
        let text = with_line_feeds(text);
        let ((front_lines, front), described) = (front_matter::read(&text), columns::described(&text));
        let (mut front, fault) =
            front.map_or_else(|fault| (FrontMatter::default(), Some(fault)), |front| (front, None));
        let mut lines: Vec<&str> = text.lines().collect();
        lines[..front_lines].fill("");
        let first = lines.iter_mut().find(|line| !line.trim().is_empty());
        if let Some(title) = first.filter(|line| line.starts_with("# ") && front.title.is_none()) {
            front.title = Some(markdown::outline(std::mem::take(title)).plain).filter(|title| !title.is_empty());
        }
        for column in &described {
            column.lines.clone().chain(column.end_mark).for_each(|index| lines[index] = "");
        }
        lines
            .iter_mut()
            .filter(|line| line.trim() == "@endColumn" && !described.is_empty())
            .for_each(|line| *line = "");
        // A heading over nothing but columns would be left with nothing under it.
        for column in &described {
            let above = lines[..column.lines.start].iter().rposition(|line| !line.trim().is_empty());
            let below = lines[column.lines.end..].iter().find(|line| !line.trim().is_empty());
            let is_next_to =
                |above: usize| text.lines().take(column.lines.start).skip(above + 1).all(|line| line.trim().is_empty());
            if let Some(above) = above.filter(|&above| lines[above].starts_with('#') && is_next_to(above))
                && below.is_none_or(|line| line.starts_with('#'))
            {
                lines[above] = "";
            }
        }
        let body = lines.join("\n");
        let mut outline = markdown::outline(&body);
        let with_plain_text = |column: Described| {
            let own = markdown::outline(&column.text);
            outline
                .references
                .extend(own.references.into_iter().map(|own| Reference { line: own.line + column.lines.start, ..own }));
            (column, own.plain)
        };
        let columns = described.into_iter().map(with_plain_text).collect();
        Self { file, text: Some(text), front, fault, body, outline, columns }
    }
}
