//! A replica as queries see it. It is made anew after each whole transaction or message, and never changes.

use std::sync::OnceLock;

use limna_storage::{KeyedView, Stored, TableView, now_micros};

use crate::container::Position;

pub(crate) struct Published {
    pub(crate) view: KeyedView,
    /// In the change log.
    pub(crate) position: Position,
    /// Rows of two generations cannot be compared by their origins.
    pub(crate) generation: u64,
    /// Microseconds since 1970.
    pub(crate) at: i64,
    /// Most are replaced before any query comes.
    as_table: OnceLock<TableView>,
}

impl Published {
    pub(super) fn new(view: KeyedView, position: Position, generation: u64) -> Self {
        Self { view, position, generation, at: now_micros(), as_table: OnceLock::new() }
    }

    pub(super) fn moved_to(&self, view: KeyedView) -> Self {
        Self { at: self.at, ..Self::new(view, self.position, self.generation) }
    }

    pub(crate) fn as_table(&self, stored: &Stored) -> TableView {
        self.as_table.get_or_init(|| self.view.as_table(stored)).clone()
    }
}
