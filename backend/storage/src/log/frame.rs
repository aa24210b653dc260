//! One record as bytes. `docs/storage.md` has the layout.

use bytes::{Buf, BufMut, Bytes};
use limna_model::{Context, Result};

use super::{Envelope, LogRecord, Sequence};

pub(super) const MAGIC: [u8; 4] = *b"LMN1";
const HEADER_BYTES: usize = 28;

/// A record that only lacks its sequence number, so that the costly part is done outside the log's lock.
pub(super) struct Unnumbered {
    envelope: Vec<u8>,
    body: Bytes,
    checksum: u32,
}

impl Unnumbered {
    pub(super) fn new(envelope: &Envelope, body: Bytes) -> Result<Self> {
        let envelope = serde_json::to_vec(envelope).or_bug()?;
        u32::try_from(body.len()).or_bug()?;
        let mut checksum = crc32fast::Hasher::new();
        checksum.update(&envelope);
        checksum.update(&body);
        Ok(Self { envelope, body, checksum: checksum.finalize() })
    }

    pub(super) fn into_parts(self, sequence: Sequence) -> [Bytes; 2] {
        let mut head = Vec::with_capacity(HEADER_BYTES + self.envelope.len());
        head.put_slice(&MAGIC);
        head.put_u64_le(sequence.0);
        head.put_u32_le(self.envelope.len() as u32);
        head.put_u32_le(self.body.len() as u32);
        head.put_u32_le(self.checksum);
        head.put_u32_le(crc32fast::hash(&head));
        head.put_slice(&self.envelope);
        [head.into(), self.body]
    }
}

#[expect(clippy::large_enum_variant, reason = "nearly all are whole, and none is kept")]
pub(super) enum Frame {
    Whole {
        record: LogRecord,
        length: usize,
    },
    /// The bytes end before the record does.
    Unfinished,
    /// The header is sound, so the length is known, but the content fails its checksum.
    DamagedContent {
        length: usize,
    },
    DamagedHeader,
}

pub(super) fn read(bytes: &Bytes) -> Frame {
    let Some(header) = bytes.get(..HEADER_BYTES) else { return Frame::Unfinished };
    let mut fields = &header[MAGIC.len()..];
    let sequence = Sequence(fields.get_u64_le());
    let body_start = HEADER_BYTES + fields.get_u32_le() as usize;
    let length = body_start + fields.get_u32_le() as usize;
    let checksum = fields.get_u32_le();
    if !header.starts_with(&MAGIC) || fields.get_u32_le() != crc32fast::hash(&header[..HEADER_BYTES - 4]) {
        return Frame::DamagedHeader;
    }
    let Some(content) = bytes.get(HEADER_BYTES..length) else { return Frame::Unfinished };
    match serde_json::from_slice(&bytes[HEADER_BYTES..body_start]) {
        Ok(envelope) if crc32fast::hash(content) == checksum => {
            Frame::Whole { record: LogRecord { sequence, envelope, body: bytes.slice(body_start..length) }, length }
        }
        _ => Frame::DamagedContent { length },
    }
}
