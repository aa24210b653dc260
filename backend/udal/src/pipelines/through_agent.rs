//! The server's part in an action that has an agent. The agent reads and transforms, and the server writes as for any other.
//!
//! The agent keeps no state: what it gives with its rows is stored with their write, and sent back with the next order.

use std::sync::Arc;

use arrow::datatypes::{Field, Schema, SchemaRef};
use limna_formats::ddl_name;
use limna_model::names::sql_name;
use limna_model::settings::ExecutionMode;
use limna_model::wire::{AGENT_BYTES, ActionMetric, AgentColumn, AgentReport, AgentRun, AgentTask};
use limna_model::{Context, Error, Result};
use limna_query::spark::{Frame, Origin, Origins};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::action::metric;
use super::kept::{Kept, KeptFile};
use super::planning::Step;
use super::selection::{Choice, Cursor, Cursors, Selection};

/// The address under which the agent's state is kept.
const STATE: &str = "agent";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Delivered {
    /// For each output.
    pub(super) results: Vec<Kept>,
    pub(super) metrics: Vec<ActionMetric>,
}

fn strange(cause: impl std::fmt::Display) -> Error {
    Error::invalid(format!("The agent's answer makes no sense ({cause}). Use one of the server's version."))
}

fn schema_of(columns: &[AgentColumn]) -> Result<SchemaRef> {
    let field = |own: &AgentColumn| {
        Ok(Field::new(&own.name, serde_json::from_value(own.data_type.clone()).map_err(strange)?, true))
    };
    Ok(Arc::new(Schema::new(columns.iter().map(field).collect::<Result<Vec<_>>>()?)))
}

impl Step<'_> {
    async fn ask_agent(&self, agent: &str, task: AgentTask) -> Result<AgentReport> {
        let (agents, patience) = (&self.run.lake.0.agents, self.run.project().global.agent_patience);
        let entries = (self.action.id.as_str(), self.run.parsed.action_for_agent(self.action));
        let mut report = agents.ask(agent, entries, task, patience).await?;
        report.warnings.drain(..).for_each(|warning| self.spark.warn(warning));
        report
            .fault
            .take()
            .map_or(Ok(report), |fault| Err(fault.into_error().within(format_args!("On the agent {agent}"))))
    }

    /// A frame without rows for each output, and the columns of each input by its SQL name.
    pub(super) async fn plan_through(&self, agent: &str) -> Result<(Vec<Frame>, Vec<(String, SchemaRef)>)> {
        let report = self.ask_agent(agent, AgentTask::Plan).await?;
        let is_input = |id: &String| self.action.input_ids().iter().any(|own| sql_name(own) == sql_name(id));
        let frame = |columns: &Vec<AgentColumn>| {
            let origins = |name: &str| -> Origins {
                let own = columns.iter().filter(|own| own.name == name).flat_map(|own| own.origins.iter().cloned());
                own.filter(|own| is_input(&own.0))
                    .map(|(object, column, is_unchanged)| Origin { object, column, is_unchanged })
                    .collect()
            };
            Frame::traced(schema_of(columns)?, origins)
        };
        if report.outputs.len() != self.action.output_ids().len() {
            return Err(strange("it has other outputs"));
        }
        let inputs = report
            .inputs
            .iter()
            .filter(|own| is_input(&own.id))
            .map(|own| Ok((sql_name(&own.id), schema_of(&own.columns)?)));
        Ok((report.outputs.iter().map(frame).collect::<Result<_>>()?, inputs.collect::<Result<_>>()?))
    }

    pub(super) async fn select_through(&self, agent: &str) -> Result<Choice> {
        let (run, partitions) = (self.run, self.given_partitions());
        let (state, reached) = match &self.action.settings.execution_mode {
            Some(ExecutionMode::State(_)) => match self.cursors().await?.and_then(|mut own| own.remove(STATE)) {
                Some(Cursor::State(state)) => (Some(state), None),
                _ => (self.warn_of_appending_all().await.map(|()| None)?, None),
            },
            Some(ExecutionMode::Compare(mode)) => {
                match self.in_partitions(self.compared_output()?, &mode.compare_col, &partitions).await? {
                    Some((stored, own_type)) => (
                        None,
                        self.greatest(&stored, &mode.compare_col, &own_type)
                            .await?
                            .map(|value| (value, ddl_name(&own_type))),
                    ),
                    None => (None, None),
                }
            }
            _ => (None, None),
        };
        let asked = json!([
            run.id.run_id,
            run.run_started_at,
            run.parsed.action_for_agent(self.action),
            partitions,
            state,
            reached
        ]);
        let key = crate::intake::body_hash(&serde_json::to_vec(&asked).or_bug()?);
        let (run_id, attempt, run_started_at, reference_time) =
            (run.id.run_id, run.id.attempt, run.run_started_at, run.reference_time);
        let asked =
            AgentRun { key: key.clone(), run_id, attempt, run_started_at, reference_time, partitions, state, reached };
        let report = self.ask_agent(agent, AgentTask::Run(asked)).await?;
        let Some(delivery) = report.delivery else { return Ok(Choice::Skip(report.message.unwrap_or_default())) };
        if delivery.offsets.len() != self.action.output_ids().len() {
            return Err(strange("it has other outputs"));
        }
        let (file, mut metrics) =
            (KeptFile::of_delivery(&run.lake, &key, &delivery.checksum), self.metrics_of_inputs(&delivery.counts));
        metrics.push(metric(self.main_output, &format!("{AGENT_BYTES}{agent}"), delivery.bytes));
        Ok(Choice::Take(Box::new(Selection {
            partitions: delivery.partitions,
            cursors: delivery.state.map(|state| Cursors::from([(STATE.to_owned(), Cursor::State(state))])),
            delivered: Some(Delivered {
                results: delivery.offsets.into_iter().map(|offset| file.at(offset)).collect(),
                metrics,
            }),
            ..Selection::default()
        })))
    }
}
