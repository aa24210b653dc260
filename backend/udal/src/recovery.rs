//! Puts the messages that Delta does not have yet back into the temporary container.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::Schema;
use limna_formats::{Decoded, Input, Reject};
use limna_model::{Context, DecodeSettings, Error, Result};
use limna_storage::{Log, Recovery, Sequence, with_origin_columns};

use crate::container::Tables;
use crate::intake::{Rows, decode};
use crate::room::Room;

pub(crate) async fn replay(tables: &Tables, room: &Arc<Room>) -> Result<Log> {
    let mut recovery = Recovery::start(&tables.data)?;
    let mut decodings = HashMap::new();
    while let Some(records) = recovery.next_segment()? {
        for record in records {
            let Some(format) = record.envelope.format else { continue };
            let (table, settings) = match decodings.entry(record.envelope.decoding) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(new) => {
                    let (table_name, json) = tables.repository.decoding(record.envelope.decoding).await?;
                    let settings: DecodeSettings = serde_json::from_str(&json).could_not("read the log's settings")?;
                    new.insert((tables.get_or_open(&table_name).await?, settings))
                }
            };
            let (sequence, schema) = (record.sequence, table.state.lock().newest_schema());
            if sequence <= table.state.lock().stored.pushed_through {
                continue;
            }
            let input = Input::message(&table.name, format, record.body.clone());
            let rows =
                decode(Some(table), &input, settings, &schema).unwrap_or_else(|error| as_one_reject(&schema, &error));
            let memory = room.hold(record.body.len() as u64);
            table.state.lock().push(Arc::new(rows.into_message(record, memory)?));
            table.show_through(sequence);
        }
    }
    let in_tables = tables.all().into_iter().map(|table| {
        let stored = &table.state.lock().stored;
        stored.pushed_through.max(stored.last_import)
    });
    let highest = in_tables.fold(Sequence::from_i64(tables.repository.highest_sequence().await?), Sequence::max);
    let log = recovery.finish(highest)?;
    log.problems().iter().for_each(|problem| tracing::warn!("{problem}"));
    Ok(log)
}

/// A message that was read once can only fail now if damage took one before it. Its bytes still go to `raw`.
fn as_one_reject(schema: &Schema, error: &Error) -> Rows {
    let reason = format!("the whole message could not be read again after a restart: {error}");
    let part = Decoded {
        batch: RecordBatch::new_empty(Arc::new(Schema::empty())),
        places: Vec::<i64>::new().into(),
        rejects: vec![Reject { place: 1, line: None, reason, excerpt: String::new() }],
        not_fixes: 0,
    };
    Rows { schema: with_origin_columns(schema), parts: vec![part] }
}
