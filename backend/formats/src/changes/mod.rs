//! The one form that a database's changes have in a lake, whatever their source.
//!
//! A row is a JSON object whose values are spelled out: decimals as digits, times as ISO, bytes as `\x` and hexadecimal.

mod debezium;
mod goldengate;
pub(crate) mod reader;
#[cfg(test)]
mod tests;
mod values;

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanBuilder, RecordBatch, StringBuilder, TimestampMicrosecondBuilder};
use arrow::datatypes::TimestampMicrosecondType;
use arrow::ipc::CompressionType;
use arrow::ipc::writer::{IpcWriteOptions, StreamWriter};
use limna_model::{Context, Result, stored};
use serde::{Deserialize, Serialize};

pub use self::values::{Times, ValueType, bytes_as_text, bytes_from_text, decimal_from_text};

/// A smaller message is not worth packing.
const PACKED_FROM_BYTES: usize = 16 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    /// A row of a first copy or a snapshot.
    Copy,
    Insert,
    /// `after` is the whole row.
    Update,
    /// A column that `after` lacks keeps its value.
    Patch,
    Delete,
    Truncate,
    /// A copy is about to be taken. It precedes every change that the copy will lack.
    BeginCopy,
    /// `source_position` is where the copy stands, and `after` the number of its rows.
    EndCopy,
    /// It only brings a description.
    Describe,
    /// No more changes of the table will come, for the reason in `after`.
    Halt,
    /// Ends a transaction that took several messages. It names no table.
    Commit,
}

impl Operation {
    const NAMES: [(Self, &str); 11] = [
        (Self::Copy, "copy"),
        (Self::Insert, "insert"),
        (Self::Update, "update"),
        (Self::Patch, "patch"),
        (Self::Delete, "delete"),
        (Self::Truncate, "truncate"),
        (Self::BeginCopy, "begin_copy"),
        (Self::EndCopy, "end_copy"),
        (Self::Describe, "describe"),
        (Self::Halt, "halt"),
        (Self::Commit, "commit"),
    ];

    pub fn name(self) -> &'static str {
        Self::NAMES[self as usize].1
    }
}

/// What the source says of a table. It holds from its change on.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Description {
    pub columns: Vec<(String, ValueType)>,
    /// Empty if a row is known by all its values.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key: Option<Vec<String>>,
    /// The table has no other columns. A feed cannot say so, since its partitions overtake each other.
    pub is_complete: bool,
}

impl Description {
    pub fn to_json(&self) -> String {
        serde_json::to_string(self).unwrap_or_default()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Change<'a> {
    pub table: &'a str,
    pub operation: Operation,
    /// Microseconds since 1970.
    pub committed_at: Option<i64>,
    pub position: Option<&'a str>,
    pub before: Option<&'a str>,
    pub after: Option<&'a str>,
    pub description: Option<&'a str>,
    /// Its transaction goes on in a later message.
    pub is_partial: bool,
}

impl<'a> Change<'a> {
    pub fn new(table: &'a str, operation: Operation) -> Self {
        let (committed_at, position, before, after, description, is_partial) = Default::default();
        Self { table, operation, committed_at, position, before, after, description, is_partial }
    }

    /// The batch starts with the columns of [`stored::CHANGE_COLUMNS`]. None for a row that is no change.
    pub fn of(batch: &'a RecordBatch, row: usize) -> Option<Self> {
        let text = |at: usize| {
            batch.column(at).as_string_opt::<i32>().filter(|own| own.is_valid(row)).map(|own| own.value(row))
        };
        let (name, times) = (text(1)?, batch.column(2).as_primitive_opt::<TimestampMicrosecondType>()?);
        Some(Self {
            table: text(0).unwrap_or_default(),
            operation: Operation::NAMES.iter().find(|own| own.1 == name)?.0,
            committed_at: times.is_valid(row).then(|| times.value(row)),
            position: text(3),
            before: text(4),
            after: text(5),
            description: text(6),
            is_partial: batch.column(7).as_boolean_opt().is_some_and(|own| own.is_valid(row) && own.value(row)),
        })
    }
}

#[derive(Default)]
pub struct ChangeWriter {
    texts: [StringBuilder; 6],
    times: TimestampMicrosecondBuilder,
    partial: BooleanBuilder,
    rows: usize,
    bytes: usize,
}

impl ChangeWriter {
    pub fn push(&mut self, change: Change<'_>) {
        let Change { table, operation, position, before, after, description, .. } = change;
        let texts =
            [Some(table).filter(|own| !own.is_empty()), Some(operation.name()), position, before, after, description];
        for (builder, text) in self.texts.iter_mut().zip(texts) {
            builder.append_option(text);
            self.bytes += 4 + text.map_or(0, str::len);
        }
        self.times.append_option(change.committed_at);
        self.partial.append_value(change.is_partial);
        self.rows += 1;
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    fn take_arrays(&mut self) -> Vec<ArrayRef> {
        (self.rows, self.bytes) = (0, 0);
        let mut arrays = Vec::from_iter(self.texts.iter_mut().map(|own| Arc::new(own.finish()) as ArrayRef));
        arrays.insert(2, Arc::new(self.times.finish().with_timezone("UTC")));
        arrays.push(Arc::new(self.partial.finish()));
        arrays
    }

    /// All that it has, as an Arrow stream.
    pub fn take_message(&mut self) -> Result<Vec<u8>> {
        let packing = (self.bytes >= PACKED_FROM_BYTES).then_some(CompressionType::ZSTD);
        let named = stored::CHANGE_COLUMNS.iter().zip(self.take_arrays()).map(|((name, _), array)| (name, array, true));
        let write = || {
            let batch = RecordBatch::try_from_iter_with_nullable(named)?;
            let options =
                IpcWriteOptions::try_new(8, false, arrow::ipc::MetadataVersion::V5)?.try_with_compression(packing)?;
            let mut writer = StreamWriter::try_new_with_options(Vec::new(), batch.schema_ref(), options)?;
            writer.write(&batch).and_then(|()| writer.into_inner())
        };
        write().or_bug()
    }
}

/// Appends text as a JSON string.
pub fn push_quoted(out: &mut String, text: &str) {
    if text.bytes().any(|byte| byte < 0x20 || byte == b'"' || byte == b'\\') {
        out.push_str(&serde_json::Value::from(text).to_string());
    } else {
        out.extend(["\"", text, "\""]);
    }
}
