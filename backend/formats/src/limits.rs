//! What one input may come to. Each is far above real use, and keeps memory and time in bounds.

/// The most columns that an input or a table may have.
pub const MAX_COLUMNS: usize = 2_000;
/// The size of the largest single record.
pub const MAX_RECORD_BYTES: usize = 64 << 20;
/// Of the objects, arrays or elements of one record.
pub(crate) const MAX_NESTING: usize = 100;
/// A message is decoded whole in memory, so it may not unpack as far as a streamed file may.
pub(crate) const MAX_UNPACKED_MESSAGE_BYTES: u64 = 256 << 20;
pub(crate) const MAX_ARCHIVE_FILES: usize = 100_000;
/// Archives within archives. A workbook is one too.
pub(crate) const MAX_ARCHIVE_DEPTH: usize = 3;
/// The tables of one file.
pub(crate) const MAX_PARTS: usize = 200;

const MAX_UNPACKING_RATIO: u64 = 200;
const ALWAYS_UNPACKED_BYTES: u64 = 256 << 20;

/// The reason to refuse so much from so little. Text packs to a tenth or a thirtieth.
pub(crate) fn unpacks_too_far(unpacked: u64, packed: u64) -> Option<String> {
    (unpacked > ALWAYS_UNPACKED_BYTES.max(packed.saturating_mul(MAX_UNPACKING_RATIO))).then(|| {
        format!(
            "it unpacks to over {} MiB and over {MAX_UNPACKING_RATIO} times its size, which is the limit",
            ALWAYS_UNPACKED_BYTES >> 20
        )
    })
}
