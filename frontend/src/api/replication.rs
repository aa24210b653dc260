//! How replicated tables are doing, and what they can be told.

use limna_model::Format;
use limna_model::wire::{Replication, ReplicationCommand, ReplicationOutcome, ReplicationRequest};

use super::{Answer, Body, get};
use crate::route::escape;

pub async fn status() -> Answer<Vec<Replication>> {
    get("api/v1/replication").await
}

/// Ends once it is done.
pub async fn control(id: String, command: ReplicationCommand) -> Answer<Vec<ReplicationOutcome>> {
    let path = format!("api/v1/replication/{}", escape(&id));
    Body::fetch("POST", &path, Format::Json, Some(&ReplicationRequest { command })).await?.json().await
}
