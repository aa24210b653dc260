//! What a change does to a replica's rows. All of this blocks.

use std::path::Path;

use limna_formats::changes::{Change, Description, Operation};
use limna_model::{Error, Result};
use limna_storage::{Cell, KeyedRows, KeyedView, Row, Sequence};

use super::columns::{Columns, Rules, Values};
use super::displaced::Displaced;

/// The message that a change came in, and its place there. A row keeps that of its latest change.
#[derive(Clone, Copy, Debug)]
pub(super) struct Origin(pub(super) Sequence, pub(super) i64);

pub(super) struct Rows {
    pub(super) keyed: KeyedRows,
    pub(super) columns: Columns,
    pub(super) displaced: Displaced,
    /// Why no row can be found, if so.
    keyless: Option<Error>,
}

fn into_row(values: Values, Origin(sequence, place): Origin) -> Row {
    let origin = [sequence.as_i64(), place].map(Cell::Integer);
    values.into_iter().map(Option::unwrap_or_default).chain(origin).collect()
}

impl Rows {
    pub(super) fn new(view: KeyedView, rules: Rules, stated_key: Option<Vec<String>>, scratch: &Path) -> Self {
        let columns = Columns::new(&view.schema, rules, stated_key);
        let key = columns.key();
        let keyed = KeyedRows::new(view, key.clone().unwrap_or_default(), scratch);
        Self { keyed, columns, displaced: Displaced::default(), keyless: key.err() }
    }

    /// Says whether the columns had changed.
    fn follow_columns(&mut self) -> Result<bool> {
        if !std::mem::take(&mut self.columns.has_changed) {
            return Ok(false);
        }
        if !self.displaced.is_empty() {
            return Err(Error::invalid(
                "Its columns changed while rows were exchanging keys. Give the action their types.",
            ));
        }
        let key = self.columns.key();
        self.keyless = key.clone().err();
        self.keyed.reshape(self.columns.schema(), key.unwrap_or_default()).map(|()| true).map_err(|mut error| {
            error.message = error
                .message
                .replace("Cast it in the query.", "Give the action's types one that holds all its values.");
            error
        })
    }

    pub(super) fn describe(&mut self, description: &Description, is_export: bool) -> Result<bool> {
        let looks_renamed = self.columns.describe(description, is_export)?;
        self.follow_columns().map(|_| looks_renamed)
    }

    fn read(&mut self, rows: [Option<&str>; 2]) -> Result<[Option<Values>; 2]> {
        loop {
            let [before, after] = rows.map(|row| row.map(|row| self.columns.read(row)).transpose());
            let values = [before?, after?];
            if !self.follow_columns()? {
                return Ok(values);
            }
        }
    }

    /// For a row that is known to be new.
    pub(super) fn append(&mut self, row: &str, origin: Origin) -> Result<()> {
        let [_, values] = self.read([None, Some(row)])?;
        self.keyed.add(into_row(values.unwrap_or_default(), origin))
    }

    /// A row with just the key of the one that a change is to.
    fn old_key(&self, before: Option<&Values>, after: Option<&Values>) -> Result<Row> {
        self.keyless.clone().map_or(Ok(()), Err)?;
        let mut like = vec![Cell::Null; self.columns.len()];
        if self.columns.is_known_by_all_values() {
            let remedy = "Have the source send it, as by REPLICA IDENTITY FULL, or give the table a primaryKey.";
            let before = before
                .ok_or_else(|| Error::invalid(format!("It has no key, and the change lacks the old row. {remedy}")))?;
            return Ok(before.iter().map(|own| own.clone().unwrap_or_default()).collect());
        }
        for &column in self.keyed.key() {
            let mut given = [before, after].into_iter().flatten().filter_map(|values| values[column].as_ref());
            like[column] = given.find(|own| **own != Cell::Null).cloned().ok_or_else(|| {
                let name = self.columns.name(column);
                Error::invalid(format!("The change has no value for the key column {name}. Check the primaryKey, and that the source logs it."))
            })?;
        }
        Ok(like)
    }

    /// Reads in one go the stored rows that these changes will need.
    pub(super) fn fetch_for<'a>(&mut self, changes: impl Iterator<Item = &'a Change<'a>>) -> Result<()> {
        let patches = Vec::from_iter(changes.filter(|own| own.operation == Operation::Patch));
        if patches.len() < 2 {
            return Ok(());
        }
        // A copy, since the columns must not change before their turn.
        let (mut columns, mut keys) = (self.columns.clone(), Vec::new());
        for change in patches {
            let [before, after] = [change.before, change.after].map(|row| row.map(|row| columns.read(row)).transpose());
            let (before, after) = (before?, after?);
            if !columns.has_changed && after.iter().flatten().any(Option::is_none) {
                keys.push(self.old_key(before.as_ref(), after.as_ref())?);
            }
        }
        self.keyed.fetch(&keys)
    }

    /// False for an update or a delete that found no row.
    pub(super) fn apply(&mut self, change: &Change<'_>, origin: Origin) -> Result<bool> {
        let operation = change.operation;
        if operation == Operation::Truncate {
            self.keyed.clear();
            self.displaced = Displaced::default();
        }
        if matches!(operation, Operation::Truncate | Operation::Describe) {
            return Ok(true);
        }
        let is_new = matches!(operation, Operation::Insert | Operation::Copy);
        let [before, after] = self.read([change.before.filter(|_| !is_new), change.after])?;
        if is_new && self.columns.is_known_by_all_values() {
            return self.keyed.add(into_row(after.unwrap_or_default(), origin)).map(|()| true);
        }
        let old_key = self.old_key(before.as_ref(), after.as_ref())?;
        let after = after.filter(|_| operation != Operation::Delete);
        let leaves_key = after.as_ref().is_none_or(|after| {
            self.keyed.key().iter().any(|&at| after[at].as_ref().is_some_and(|own| *own != old_key[at]))
        });
        let displaced = leaves_key.then(|| self.displaced.take(&old_key, self.keyed.key(), before.as_ref())).flatten();
        let was_displaced = displaced.is_some();
        let Some(mut after) = after else { return Ok(was_displaced || self.keyed.remove(&old_key)?) };
        if operation == Operation::Patch && after.iter().any(Option::is_none) {
            let old = if was_displaced { displaced } else { self.keyed.get(&old_key)? };
            let old = old.map(|row| row.into_iter().map(Some).collect());
            for (value, old) in after.iter_mut().zip(old.or(before).unwrap_or_default()) {
                *value = value.take().or(old);
            }
        }
        let (was_there, row) = (was_displaced || self.keyed.remove(&old_key)?, into_row(after, origin));
        if leaves_key
            && !self.columns.is_known_by_all_values()
            && let Some(other) = self.keyed.get(&row)?
        {
            self.keyed.remove(&row)?;
            if was_there {
                self.displaced.keep(other, self.keyed.key())?;
            }
        }
        self.keyed.add(row).map(|()| was_there || is_new)
    }
}
