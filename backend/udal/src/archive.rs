//! Keeps pushed messages in `raw`: their bodies end to end in one blob, and where each lies in another.

use std::collections::BTreeMap;
use std::sync::Arc;

use limna_metadata::{KeyedAnswer, RawFile, RawSource, RawStatus};
use limna_model::{Context, Format, Result};
use limna_storage::{Blob, Blobs, Envelope, LogRecord, Sequence, blocking};
use serde::{Deserialize, Serialize};

use crate::container::{Message, Table};
use crate::intake::body_hash;
use crate::lake::Shared;

#[derive(Serialize, Deserialize)]
struct IndexLine {
    seq: Sequence,
    offset: u64,
    bytes: usize,
    #[serde(flatten)]
    envelope: Envelope,
}

/// The messages of an archive. Blocks.
pub(crate) fn read_archive(blobs: &Blobs, file: &RawFile) -> Result<Vec<LogRecord>> {
    let attempt = format!("read {} in raw", file.name);
    let read = |sha256: &str| std::fs::read(blobs.fetch(sha256)?).could_not(&attempt);
    let (bodies, index) =
        (bytes::Bytes::from(read(&file.sha256)?), read(file.index_sha256.as_deref().unwrap_or(&file.sha256))?);
    let record = |line: serde_json::Result<IndexLine>| {
        let IndexLine { seq, offset, bytes, envelope } = line.could_not(&attempt)?;
        let body = bodies.get(offset as usize..offset as usize + bytes).ok_or("it is cut off").could_not(&attempt)?;
        Ok(LogRecord { sequence: seq, envelope, body: bodies.slice_ref(body) })
    };
    serde_json::Deserializer::from_slice(&index).into_iter().map(record).collect()
}

/// The sequence number of each of an original's messages, with when it arrived. Blocks.
pub(crate) fn arrivals(blobs: &Blobs, file: &RawFile) -> Result<Vec<(Sequence, i64)>> {
    let Some(index) = &file.index_sha256 else {
        return Ok(vec![(Sequence::from_i64(file.first_seq), file.arrived_at)]);
    };
    let attempt = format!("read {} in raw", file.name);
    let index = std::fs::read(blobs.fetch(index)?).could_not(&attempt)?;
    let lines = serde_json::Deserializer::from_slice(&index).into_iter::<IndexLine>();
    lines.map(|line| line.map(|line| (line.seq, line.envelope.arrived_at)).could_not(&attempt)).collect()
}

/// Archives those of the messages that are not archived yet, with their rejects and idempotency keys.
pub(crate) async fn archive(lake: &Shared, table: &Table, messages: &[Arc<Message>]) -> Result<()> {
    let archived_through = table.state.lock().archived_through;
    let fresh = &messages[messages.partition_point(|message| message.record.sequence <= archived_through)..];
    let cursors = fresh.iter().filter_map(|own| {
        own.record.envelope.cursor.as_ref().map(|(owner, value)| (owner, (own.record.sequence, value)))
    });
    for (owner, (sequence, value)) in cursors.collect::<BTreeMap<_, _>>() {
        lake.repository.save_cursor(owner, sequence.as_i64(), value).await?;
    }
    let kind = |message: &Message| (message.record.envelope.stream, message.record.envelope.format);
    for run in fresh.chunk_by(|a, b| kind(a) == kind(b)) {
        let (blobs, messages) = (lake.blobs.clone(), run.to_vec());
        let (bodies, index) = blocking(move || write_blobs(&blobs, &messages)).await?;
        let (first, last) = (&run[0].record, &run[run.len() - 1].record);
        let rejects: Vec<_> = run.iter().flat_map(|message| message.rejected_records()).collect();
        let keys: Vec<_> = run.iter().filter_map(|message| keyed_answer(message)).collect();
        let ending = first.envelope.format.map_or("bin", Format::ending);
        let file = RawFile {
            first_seq: first.sequence.as_i64(),
            last_seq: last.sequence.as_i64(),
            stream: first.envelope.stream,
            table_name: table.name.clone(),
            name: format!("pushed-{}-{}.{ending}", first.sequence.0, last.sequence.0),
            sha256: bodies.sha256.clone(),
            bytes: bodies.bytes.cast_signed(),
            source: RawSource::Push,
            caller: first.envelope.caller.clone(),
            arrived_at: last.envelope.arrived_at,
            status: RawStatus::Loaded,
            added: run.iter().map(|message| message.answer().accepted.cast_signed()).sum(),
            rejected: rejects.len() as i64,
            index_sha256: Some(index.sha256.clone()),
            media_type: first.envelope.format.map(|own| own.media_type().to_owned()),
            ..RawFile::default()
        };
        lake.repository.add_raw_file(&file, &rejects, &keys).await?;
        table.state.lock().archived_through = last.sequence;
    }
    Ok(())
}

fn write_blobs(blobs: &Blobs, messages: &[Arc<Message>]) -> Result<(Blob, Blob)> {
    let (mut bodies, mut index) = (blobs.draft()?, blobs.draft()?);
    for (position, message) in messages.iter().enumerate() {
        let record = &message.record;
        let line = IndexLine {
            seq: record.sequence,
            offset: bodies.bytes(),
            bytes: record.body.len(),
            envelope: record.envelope.clone(),
        };
        index.append(&serde_json::to_vec(&line).or_bug()?)?;
        index.append(b"\n")?;
        bodies.append(&record.body)?;
        // So that an archive of JSON Lines is itself JSON Lines.
        let is_text = record.envelope.format.is_none_or(Format::is_text);
        if is_text && !record.body.ends_with(b"\n") && position + 1 < messages.len() {
            bodies.append(b"\n")?;
        }
    }
    let (bodies, index) = (bodies.finish()?, index.finish()?);
    blobs.keep(&bodies)?;
    blobs.keep(&index)?;
    Ok((bodies, index))
}

fn keyed_answer(message: &Message) -> Option<KeyedAnswer> {
    let (envelope, answer) = (&message.record.envelope, message.answer());
    Some(KeyedAnswer {
        key: envelope.idempotency_key.clone()?,
        body_hash: body_hash(&message.record.body),
        accepted: answer.accepted.cast_signed(),
        rejected: answer.rejected.cast_signed(),
        at: envelope.arrived_at,
    })
}
