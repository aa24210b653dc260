//! Bytes to Arrow batches and back. Detects formats, types and roles, and knows no storage.
//!
//! A reader cuts its input into chunks of cells without judging them. The [`Decoder`] then gives every
//! format's cells their names and types by the same rules.

mod angle;
pub mod changes;
mod chunk;
mod columns;
mod convert;
pub mod declared;
mod decoder;
mod detect;
pub mod documents;
mod extract;
pub mod geometry;
mod input;
mod kind;
mod limits;
mod making;
pub mod moving;
mod notes;
mod numbers;
mod position;
mod preview;
pub mod projection;
mod read;
mod respell;
mod time;
mod types;
mod write;

pub use chunk::Reject;
pub use columns::{column_settings, declared_schema, merge_schemas, original_name, type_name};
pub use decoder::{Decoded, Decoder, check_decoding};
pub use detect::{Detection, Sample};
pub use input::{Input, bundle};
pub use limits::{MAX_COLUMNS, MAX_RECORD_BYTES};
pub use position::Position;
pub use preview::{picture_type, preview};
pub use read::format::{ADDED_FORMATS, Format, Original, RecordWriter, Records};
pub use read::nmea::whole_messages;
pub use read::parts::{Part, Shape, parts};
pub use read::sniff::media_type;
pub use respell::respell;
pub use time::{TimePattern, rfc3339};
pub use types::{ddl_columns, ddl_name, is_untyped, list_of, map_of, table_schema, time_type, with_null_types};
pub use write::{Export, ResultWriter, TextColumn};
