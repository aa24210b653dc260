//! How each agent is doing.

use limna_model::wire::AgentStatus;
use limna_query::Source;

use super::listing::Column::{self, Integer, Text, Time};
use super::listing::whole;
use crate::Lake;

pub(super) fn agents(lake: &Lake) -> Source {
    const COLUMNS: &[(&str, Column<AgentStatus>)] = &[
        ("id", Text(|agent| Some(&agent.id))),
        ("state", Text(|agent| Some(agent.state.name()))),
        ("last_seen", Time(|agent| agent.last_seen)),
        ("running_actions", Integer(|agent| Some(agent.actions.len() as i64))),
        ("streams", Integer(|agent| Some(agent.streams.len() as i64))),
        ("spooled_bytes", Integer(|agent| Some(agent.spooled_bytes.cast_signed()))),
        ("received_bytes", Integer(|agent| Some(agent.received_bytes.cast_signed()))),
        ("last_error", Text(|agent| agent.last_error.as_deref())),
    ];
    whole(lake, COLUMNS, |lake, _| async move { Ok(lake.0.agents.statuses(&lake.0.configuration.current().project)) })
}
