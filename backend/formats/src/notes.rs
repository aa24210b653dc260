//! What was passed over or assumed in order to read an input. Readers run on threads of their own, so it is shared.

use std::sync::Arc;

use limna_model::units::counted;
use parking_lot::Mutex;

const MAX_NOTES: usize = 30;

#[derive(Clone, Debug, Default)]
pub(crate) struct Notes(Arc<Mutex<Vec<Note>>>);

#[derive(Debug, PartialEq)]
enum Note {
    Said(String),
    Counted { noun: &'static str, what: &'static str, count: u64, first_line: u64 },
}

impl Notes {
    pub(crate) fn add(&self, text: impl Into<String>) {
        let (mut notes, note) = (self.0.lock(), Note::Said(text.into()));
        if notes.len() < MAX_NOTES && !notes.contains(&note) {
            notes.push(note);
        }
    }

    /// Comes out as `3 rows {what} The first is at line 7.` A line of 0 is not told.
    pub(crate) fn count(&self, more: u64, noun: &'static str, what: &'static str, line: u64) {
        let mut notes = self.0.lock();
        match notes.iter_mut().find(|note| matches!(note, Note::Counted { what: known, .. } if *known == what)) {
            Some(Note::Counted { count, .. }) => *count += more,
            _ if more > 0 => notes.push(Note::Counted { noun, what, count: more, first_line: line }),
            _ => {}
        }
    }

    pub(crate) fn texts(&self) -> Vec<String> {
        let text = |note: &Note| match note {
            Note::Said(text) => text.clone(),
            Note::Counted { noun, what, count, first_line: 0 } => format!("{} {what}", counted(*count, noun)),
            Note::Counted { noun, what, count, first_line } => {
                format!("{} {what} The first is at line {first_line}.", counted(*count, noun))
            }
        };
        self.0.lock().iter().map(text).collect()
    }
}
