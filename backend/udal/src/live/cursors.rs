//! How far a source or an action has got. That is stored with each message that it sends, so no crash can part the two.

use limna_model::Result;

use crate::Lake;
use crate::container::Table;

/// `table` is where its messages go.
pub(crate) async fn recall(lake: &Lake, owner: &str, table: Option<&Table>) -> Result<Option<String>> {
    // Memory is asked first: a cursor leaves it only once the database has it.
    let in_memory = table.and_then(|table| {
        table.state.lock().messages().rev().find_map(|message| {
            let (_, value) = message.record.envelope.cursor.as_ref().filter(|(own, _)| own == owner)?;
            Some((message.record.sequence.as_i64(), value.clone()))
        })
    });
    let recorded = lake.0.repository.cursor(owner).await?;
    Ok(in_memory.into_iter().chain(recorded).max_by_key(|(sequence, _)| *sequence).map(|(_, value)| value))
}

/// For progress that came with no message. All that the owner has sent must be durable.
pub(crate) async fn remember(lake: &Lake, owner: &str, value: &str) -> Result<()> {
    lake.0.repository.save_cursor(owner, lake.0.log.durable_through().as_i64(), value).await
}
