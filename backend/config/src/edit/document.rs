//! One file's text, and the smallest changes to it that add or remove something.

use serde_json::Value as Json;

use super::spans::{self, Block, List, Span, Value, is_space};
use crate::generate::word;

const INDENT: &str = "  ";
/// A longer block or list gets a line for each member.
const SHORT_CHARS: usize = 90;

pub(super) struct Document {
    pub(super) name: String,
    pub(super) text: String,
    pub(super) root: Block,
}

/// A span and its new text.
pub(super) type Splice = (Span, String);

impl Document {
    pub(super) fn new(name: String, text: String) -> Self {
        Self { name, root: spans::scan(&text), text }
    }

    /// The spans must not overlap.
    pub(super) fn splice(&mut self, mut splices: Vec<Splice>) {
        splices.sort_by_key(|(span, _)| std::cmp::Reverse((span.start, span.end)));
        splices.dedup();
        splices.into_iter().for_each(|(span, text)| self.text.replace_range(span, &text));
        self.root = spans::scan(&self.text);
    }

    pub(super) fn line_of(&self, at: usize) -> u64 {
        1 + self.text[..at].matches('\n').count() as u64
    }

    fn line_start(&self, at: usize) -> usize {
        self.text[..at].rfind('\n').map_or(0, |end| end + 1)
    }

    /// Before its `\n` or `\r\n`.
    fn line_end(&self, at: usize) -> usize {
        self.text[at..]
            .find('\n')
            .map_or(self.text.len(), |end| at + self.text[at..at + end].trim_end_matches('\r').len())
    }

    fn next_line(&self, at: usize) -> usize {
        self.text[at..].find('\n').map_or(self.text.len(), |end| at + end + 1)
    }

    /// For the line that a position is in.
    pub(super) fn writer(&self, at: usize) -> Writer {
        let line = &self.text[self.line_start(at)..];
        let is_windows = self.text.find('\n').is_some_and(|end| self.text[..end].ends_with('\r'));
        Writer {
            margin: line[..line.len() - line.trim_start_matches([' ', '\t']).len()].to_owned(),
            line_end: if is_windows { "\r\n" } else { "\n" },
        }
    }

    /// Puts a member after the one that starts at `start` and ends with `value`. `spaced` leaves a blank line between.
    pub(super) fn after(
        &self,
        start: usize,
        value: &Value,
        spaced: bool,
        member: impl Fn(&Writer) -> String,
    ) -> Splice {
        let (writer, end) = (self.writer(start), value.span.end);
        let line_end = self.line_end(end);
        let trail = self.text[end..line_end].trim_start_matches(is_space).trim_start_matches(',').trim_start();
        let starts_line = self.text[self.line_start(start)..start].chars().all(is_space);
        let ends_line = trail.is_empty() || trail.starts_with('#') || trail.starts_with("//");
        if !(starts_line && ends_line) {
            return (end..end, format!(", {}", member(&writer)));
        }
        let gap = if spaced { writer.line_end } else { "" };
        (line_end..line_end, format!("{gap}{}{}", writer.new_line(), member(&writer)))
    }

    /// Puts the first member into a block or list.
    fn first_member(&self, inside: &Span, padding: &str, member: impl Fn(&Writer) -> String) -> Splice {
        let outer = self.writer(inside.start);
        let (inner, is_spread) = (outer.deeper(), self.text[inside.clone()].contains('\n'));
        let text = member(&inner);
        if is_spread {
            let at = self
                .line_end(self.line_start(inside.end) - 1 - usize::from(outer.line_end.len() > 1))
                .max(inside.start);
            (at..at, format!("{}{text}", inner.new_line()))
        } else if text.contains('\n') || text.starts_with('{') {
            (inside.clone(), format!("{}{text}{}", inner.new_line(), outer.new_line()))
        } else {
            (inside.clone(), format!("{padding}{text}{padding}"))
        }
    }

    pub(super) fn add_field(&self, block: &Block, spaced: bool, field: impl Fn(&Writer) -> String) -> Splice {
        if block.inside == (0..self.text.len()) {
            let (writer, end) = (Writer { margin: String::new(), ..self.writer(0) }, self.text.len());
            let unended = !self.text.is_empty() && !self.text.ends_with('\n');
            let gap = writer.line_end.repeat(usize::from(unended) + usize::from(spaced && end > 0));
            return (end..end, format!("{gap}{}{}", field(&writer), writer.line_end));
        }
        match block.fields.last() {
            Some(last) => self.after(last.start, &last.value, spaced, field),
            None => self.first_member(&block.inside, " ", field),
        }
    }

    pub(super) fn add_item(&self, list: &List, item: &Json) -> Splice {
        match list.items.last() {
            Some(last) => self.after(last.span.start, last, false, |writer| writer.value(item)),
            None => self.first_member(&list.inside, "", |writer| writer.value(item)),
        }
    }

    /// Takes out a member with its comma, and its lines if nothing else is on them. Comments around it stay.
    pub(super) fn removal(&self, start: usize, value: &Value) -> Vec<Splice> {
        let near_comma = value.comma.filter(|&comma| comma < self.line_end(value.span.end));
        let end = near_comma.map_or(value.span.end, |comma| comma + 1);
        let (first, after_last) = (self.line_start(start), self.next_line(end));
        let before = self.text[first..start].trim_end_matches(is_space);
        let after = self.text[end..self.line_end(end)].trim_start_matches(is_space);
        let span = if before.is_empty() && after.is_empty() {
            let previous = self.line_start(first.saturating_sub(1));
            let (above, below) = (&self.text[previous..first], &self.text[after_last..self.next_line(after_last)]);
            let is_blank = |line: &str| !line.is_empty() && line.trim().is_empty();
            if is_blank(above) && ["", "}"].contains(&below.trim()) {
                previous..after_last
            } else if is_blank(below) && above.trim_end().ends_with('{') {
                first..after_last + below.len()
            } else {
                first..after_last
            }
        } else if value.comma.is_none() && before.ends_with(',') {
            first + before.len() - 1..end
        } else {
            start..self.line_end(end) - after.len()
        };
        let far_comma = value.comma.filter(|_| near_comma.is_none()).map(|comma| comma..comma + 1);
        [span].into_iter().chain(far_comma).map(|span| (span, String::new())).collect()
    }
}

/// Writes values as a person would, at some depth in a file.
pub(super) struct Writer {
    margin: String,
    line_end: &'static str,
}

impl Writer {
    fn deeper(&self) -> Self {
        let step = if self.margin.starts_with('\t') { "\t" } else { INDENT };
        Self { margin: format!("{}{step}", self.margin), ..*self }
    }

    fn new_line(&self) -> String {
        format!("{}{}", self.line_end, self.margin)
    }

    pub(super) fn field(&self, key: &[&str], value: &Json) -> String {
        let key: Vec<String> = key.iter().map(|key| word(key)).collect();
        format!("{}{}{}", key.join("."), if value.is_object() { " " } else { " = " }, self.value(value))
    }

    /// With a line for each setting, so that a later change is a diff of one line.
    pub(super) fn entry(&self, id: &str, settings: &Json) -> String {
        let inner = self.deeper();
        let fields = settings.as_object().into_iter().flatten().map(|(key, value)| inner.field(&[key], value));
        format!("{} {}", word(id), self.spread("{", fields.collect(), "}"))
    }

    pub(super) fn section(&self, name: &str, entry: impl Fn(&Self) -> String) -> String {
        format!("{name} {}", self.spread("{", vec![entry(&self.deeper())], "}"))
    }

    fn spread(&self, open: &str, members: Vec<String>, close: &str) -> String {
        let lines: String = members.iter().map(|member| format!("{}{member}", self.deeper().new_line())).collect();
        format!("{open}{lines}{}{close}", self.new_line())
    }

    pub(super) fn value(&self, value: &Json) -> String {
        let is_short = |members: &[String]| {
            members.iter().map(|member| member.len() + 2).sum::<usize>() < SHORT_CHARS
                && members.iter().all(|member| !member.contains('\n') && !member.starts_with('{'))
        };
        match value {
            Json::String(text) if text.contains('\n') && !text.contains("\"\"\"") && !text.contains('\r') => {
                format!("\"\"\"{text}\"\"\"")
            }
            Json::String(text) => word(text),
            Json::Array(items) => {
                let items: Vec<String> = items.iter().map(|item| self.deeper().value(item)).collect();
                if is_short(&items) { format!("[{}]", items.join(", ")) } else { self.spread("[", items, "]") }
            }
            Json::Object(fields) if !fields.is_empty() => {
                let fields: Vec<String> =
                    fields.iter().map(|(key, value)| self.deeper().field(&[key], value)).collect();
                // A query is likely to come, and to take several lines.
                let is_query = value["type"] == "SQLDfTransformer";
                if is_short(&fields) && !is_query {
                    format!("{{ {} }}", fields.join(", "))
                } else {
                    self.spread("{", fields, "}")
                }
            }
            other => other.to_string(),
        }
    }
}
