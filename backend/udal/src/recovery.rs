//! Puts the messages that Delta does not have yet back into the temporary container.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;

use limna_formats::Input;
use limna_model::{Context, DecodeSettings, Result};
use limna_storage::{Log, Recovery, Sequence};

use crate::container::Tables;
use crate::intake::{Rows, decode};
use crate::room::Room;

pub(crate) async fn replay(tables: &Tables, room: &Arc<Room>) -> Result<Log> {
    let mut recovery = Recovery::start(&tables.data)?;
    let mut decodings = HashMap::new();
    while let Some(records) = recovery.next_segment()? {
        for record in records {
            if let Some((name, time)) = &record.envelope.tick {
                tables.repository.add_tick(name, record.sequence.as_i64(), *time).await?;
                let table = tables.open_anywhere(name).await?;
                let ticked_through = &mut table.state.lock().ticked_through;
                *ticked_through = record.sequence.max(*ticked_through);
            }
            let Some(format) = record.envelope.format else { continue };
            let (table, settings) = match decodings.entry(record.envelope.decoding) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(new) => {
                    let (table_name, json) = tables.repository.decoding(record.envelope.decoding).await?;
                    let settings: DecodeSettings = serde_json::from_str(&json).could_not("read the log's settings")?;
                    new.insert((tables.open_anywhere(&table_name).await?, settings))
                }
            };
            let (sequence, schema) = (record.sequence, table.state.lock().newest_schema());
            if sequence <= table.state.lock().stored.pushed_through {
                continue;
            }
            let input = Input::message(&table.name, format, record.body.clone(), record.envelope.arrived_at)
                .described(record.envelope.about.clone());
            let rows = decode(Some(table), &input, settings, &schema)
                .unwrap_or_else(|error| Rows::rejected(&schema, &error, &record.body));
            let memory = room.hold(record.body.len() as u64);
            table.state.lock().push(Arc::new(rows.into_message(record, memory)?));
            table.show_through(sequence);
        }
    }
    let in_tables = tables.all().into_iter().map(|table| {
        let state = table.state.lock();
        state.stored.pushed_through.max(state.stored.last_import).max(state.ticked_through)
    });
    let highest = in_tables.fold(Sequence::from_i64(tables.repository.highest_sequence().await?), Sequence::max);
    let log = recovery.finish(highest)?;
    log.problems().iter().for_each(|problem| tracing::warn!("{problem}"));
    Ok(log)
}
