//! The operation messages of GoldenGate's JSON formatter.

use super::reader::{Event, Members};
use super::{Description, Operation, Times};

pub(super) fn event(members: &Members<'_>) -> Result<Event, String> {
    let operation = match members.text("op_type").as_deref() {
        Some("I") => Operation::Insert,
        // It may have only the columns that changed.
        Some("U") => Operation::Patch,
        Some("D") => Operation::Delete,
        Some("T") => Operation::Truncate,
        Some(other) => return Err(format!("its op_type \"{other}\" is none of I, U, D and T")),
        None => return Err("it has no op_type, and so is no GoldenGate event".to_owned()),
    };
    let key = members.get("primary_keys").map(serde_json::from_str::<Vec<String>>).transpose();
    let key = key.map_err(|_| "its primary_keys are not a list of names")?.filter(|names| !names.is_empty());
    Ok(Event {
        table: members.text("table").unwrap_or_default(),
        operation,
        committed_at: members.text("op_ts").and_then(|time| Times::in_zone("UTC").ok()?.time(&time)),
        position: members.text("pos"),
        before: members.row("before")?.map(str::to_owned),
        after: members.row("after")?.map(str::to_owned),
        description: key.map(|key| Description { key: Some(key), ..Description::default() }.to_json()),
    })
}
