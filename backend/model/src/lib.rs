//! The vocabulary that every part of Limna shares. It does no I/O and also builds for the browser.

mod decoding;
mod error;
mod format;
mod lineage;
pub mod names;
mod partition;
mod predicate;
mod project;
pub mod settings;
pub mod units;
pub mod wire;
mod zone;

pub use decoding::{
    ColumnSetting, ColumnType, DecodeSettings, Decoding, Making, MissingHour, MovingPoint, Overrides, RepeatedHour,
    Take,
};
pub use error::{Context, Error, ErrorKind, Result, Setting, TextPosition};
pub use format::Format;
pub use lineage::Lineage;
pub use partition::Partition;
pub use predicate::{Comparison, Predicate};
pub use project::{Action, DataObject, EventTime, Project};
pub use zone::Zone;

/// Names of the columns and field properties that Limna adds to a stored table.
pub mod stored {
    use crate::ColumnType;

    /// Of a stream of database changes, whatever its source.
    pub const CHANGE_COLUMNS: [(&str, ColumnType); 8] = [
        ("source_table", ColumnType::String),
        ("operation", ColumnType::String),
        ("committed_at", ColumnType::Timestamp),
        ("source_position", ColumnType::String),
        ("before", ColumnType::String),
        ("after", ColumnType::String),
        ("description", ColumnType::String),
        ("is_partial", ColumnType::Boolean),
    ];
    /// The sequence number of the file or message that a row came from.
    pub const SEQUENCE_COLUMN: &str = "_seq";
    /// The row's place in that file or message, from 1, counting rejected records too.
    pub const PLACE_COLUMN: &str = "_row";
    /// Field property: the column's name as the source spelled it.
    pub const ORIGINAL_NAME: &str = "limna.originalName";
    /// Field property: no value has been seen yet, so the stored type is a placeholder.
    pub const UNTYPED: &str = "limna.untyped";

    pub fn is_hidden(column: &str) -> bool {
        column == SEQUENCE_COLUMN || column == PLACE_COLUMN
    }
}
