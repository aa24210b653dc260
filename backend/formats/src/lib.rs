//! Bytes to Arrow batches and back. Detects formats, types and roles, and knows no storage.
//!
//! A reader cuts its input into chunks of cells without judging them. The [`Decoder`] then gives every
//! format's cells their names and types by the same rules.

mod chunk;
mod columns;
mod convert;
pub mod declared;
mod decoder;
mod detect;
pub mod geometry;
mod input;
mod kind;
pub mod moving;
mod pattern;
mod position;
mod preview;
mod read;
mod respell;
mod time;
mod types;
mod write;

pub use chunk::Reject;
pub use columns::{column_settings, declared_schema, merge_schemas, original_name, type_name};
pub use decoder::{Decoded, Decoder};
pub use detect::{Detection, Sample};
pub use input::Input;
pub use pattern::TimePattern;
pub use position::Position;
pub use preview::{picture_type, preview};
pub use respell::respell;
pub use time::{check_time_settings, rfc3339};
pub use types::{ddl_name, is_untyped, list_of, map_of, table_schema, time_type, with_null_types};
pub use write::{Export, ResultWriter, TextColumn};

/// The most columns that an input or a table may have.
pub const MAX_COLUMNS: usize = 2_000;
/// The size of the largest single record.
pub const MAX_RECORD_BYTES: usize = 64 << 20;
