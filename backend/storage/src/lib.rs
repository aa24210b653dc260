//! What a lake keeps under `data/`: blobs, Delta tables and the log. Knows no SQL text and no HTTP.
//!
//! Every call that stores something returns only once it would survive a power cut.

mod backup;
mod blobs;
mod bucket;
pub mod durable;
mod folder;
mod lease;
mod log;
mod shared;
mod store;
mod table;

pub use backup::{Manifest, Pinned, files_below};
pub use blobs::{Blob, BlobDraft, Blobs, hex};
pub use bucket::{BucketSettings, client as bucket_client};
pub use folder::{DataFolder, FORMAT_VERSION};
pub use log::{Envelope, Log, LogRecord, Recovery, Sequence};
pub use shared::{Exchange, SharedData};
pub use table::{
    Cause, Cell, Change, Commit, DataFile, DeltaTable, FEWEST_TILED_ROWS, FileWriter, History, InUse, KeyedRows,
    KeyedView, Layout, Mark, Origin, Parcel, PartitionFile, Partitioned, Provenance, Removed, Replicated, Row,
    StagedFile, Stored, Storing, TableFile, TableView, ValueRange, VersionInput, Written, bundle, cell_at, compact,
    conform, files_to_scan, needs_rewrite, read_ahead, respell_partition, split_by_partition, typed_value, value_text,
    with_origin, with_origin_columns, with_partition, worth_bundling, worth_compacting,
};

/// Runs blocking work without holding up the runtime's threads.
pub async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> limna_model::Result<T> + Send + 'static,
) -> limna_model::Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(limna_model::Error::internal)?
}

/// Microseconds since 1970.
pub fn now_micros() -> i64 {
    chrono::DateTime::<chrono::Utc>::from(std::time::SystemTime::now()).timestamp_micros()
}
