//! The agent's part in an action: it chooses, reads and transforms rows as any lake would, and keeps them for the server.

use std::sync::Arc;

use futures::TryStreamExt;
use limna_config::Parsed;
use limna_connectors::database::CursorRange;
use limna_formats::with_null_types;
use limna_metadata::AttemptId;
use limna_model::wire::{AgentColumn, AgentDelivery, AgentInput, AgentReport, AgentRun, Phase, RunEvent};
use limna_model::{Context, Error, ErrorKind, Result};
use limna_query::spark::Frame;
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::task::block_in_place;

use super::execution::Feeds;
use super::kept::{KeptFile, KeptWriter};
use super::planning::Step;
use super::run::Run;
use super::selection::{Choice, Cursor, Cursors, Selection};
use super::trial::{dry_run, on_engine};
use crate::Lake;

fn step<'a>(run: &'a Run, id: &str, feeds: &'a Feeds, phase: Phase) -> Result<Step<'a>> {
    let action = run.pending_actions().find(|own| own.id == id);
    Step::new(
        run,
        action.ok_or_else(|| Error::invalid("The order has no such action. Use a server of the agent's version."))?,
        feeds,
        phase,
    )
}

fn warnings(step: &Step<'_>, events: &mut UnboundedReceiver<RunEvent>) -> Vec<String> {
    let told = std::iter::from_fn(|| events.try_recv().ok());
    let told = told.filter_map(|event| if let RunEvent::Warning(own) = event { Some(own.message) } else { None });
    told.chain(step.spark.take_warnings()).collect()
}

fn columns(frame: &Frame) -> Result<Vec<AgentColumn>> {
    let schema = with_null_types(&frame.schema());
    let columns = schema.fields().iter().zip(frame.origins()).map(|(field, origins)| {
        let origins = origins.into_iter().map(|own| (own.object, own.column, own.is_unchanged)).collect();
        Ok(AgentColumn {
            name: field.name().clone(),
            data_type: serde_json::to_value(field.data_type()).or_bug()?,
            origins,
        })
    });
    columns.collect()
}

pub(crate) async fn plan_on_agent(lake: Lake, parsed: Arc<Parsed>, id: String) -> Result<AgentReport> {
    let (run, mut events) = dry_run(lake.clone(), parsed)?;
    on_engine(&lake, async move {
        let (feeds, mut report) = (Feeds::default(), AgentReport::default());
        let step = step(&run, &id, &feeds, Phase::Init)?;
        let inputs = step.traced_inputs(&mut Default::default()).await?;
        for (input, frame) in &inputs {
            report.inputs.push(AgentInput { id: input.id.clone(), columns: columns(frame)? });
        }
        step.check_mode(inputs.first().map(|(_, frame)| frame), None).await?;
        for frame in step.transformed(inputs, &[]).await? {
            step.spark.verify(&frame).await?;
            report.outputs.push(columns(&frame)?);
        }
        Ok(AgentReport { warnings: warnings(&step, &mut events), ..report })
    })
    .await
}

/// A database's cursor is SQL, so unless `trusts_state` it may only be a value.
pub(crate) async fn run_on_agent(
    lake: Lake,
    parsed: Arc<Parsed>,
    id: String,
    (asked, trusts_state): (AgentRun, bool),
) -> Result<AgentReport> {
    let cursors: Option<Cursors> =
        asked.state.as_deref().map(serde_json::from_str).transpose().could_not("read the action's state")?;
    let is_sql = |cursor: &Cursor| matches!(cursor, Cursor::Rows(after) if !CursorRange::is_literal(after));
    if !trusts_state && cursors.iter().flat_map(Cursors::values).any(is_sql) {
        return Err(lake
            .0
            .pipelines
            .secrets
            .confinement
            .refusal("A state that is no plain value is off", "databaseSql"));
    }
    let (mut run, mut events) = dry_run(lake.clone(), parsed)?;
    (run.id, run.order.partitions) =
        (AttemptId { run_id: asked.run_id, attempt: asked.attempt }, asked.partitions.clone());
    (run.run_started_at, run.reference_time) = (asked.run_started_at, asked.reference_time);
    let [file, _] = KeptFile::of_order(&lake, &asked.key);
    run.of_server = Some(OfServer { cursors, reached: asked.reached });
    let outcome = on_engine(&lake, async move {
        let feeds = Feeds::default();
        let step = step(&run, &id, &feeds, Phase::Exec)?;
        step.run_read_hooks("preReadSql", |table| table.pre_read_sql.as_ref()).await?;
        let outcome = match step.select().await? {
            Choice::Skip(reason) => Err(reason),
            Choice::Take(selection) => {
                let outcome = Box::pin(step.keep_results(&selection, &file)).await;
                selection.discard_kept(&run.lake);
                outcome?
            }
        };
        let warnings = warnings(&step, &mut events);
        Ok(AgentReport { warnings, message: outcome.clone().err(), delivery: outcome.ok(), ..AgentReport::default() })
    });
    // To the server, that kind means that a plan came too early.
    outcome.await.map_err(|error| {
        if error.kind == ErrorKind::Busy { Error { kind: ErrorKind::Storage, ..error } } else { error }
    })
}

/// What an execution mode would look up in the lake.
pub(super) struct OfServer {
    pub(super) cursors: Option<Cursors>,
    /// The output's greatest value, and its type.
    pub(super) reached: Option<(String, String)>,
}

impl Step<'_> {
    /// Says why, if there is nothing to read.
    async fn keep_results(&self, selection: &Selection, file: &KeptFile) -> Result<Result<AgentDelivery, String>> {
        let inputs = match self.open_inputs(selection).await? {
            Ok(inputs) => inputs,
            Err(reason) => return Ok(Err(reason)),
        };
        let frames = inputs.iter().map(|(input, _, frame)| (*input, frame.clone())).collect();
        let mut writer = KeptWriter::new(&self.run.lake.0.data.scratch())?;
        for frame in self.transformed(frames, &selection.partitions).await? {
            writer.begin_stream(frame.schema())?;
            let mut batches = self.spark.execute(&frame).await?;
            while let Some(batch) = batches.try_next().await? {
                block_in_place(|| writer.write(&batch))?;
            }
        }
        let counts = self.count_inputs(&inputs).await?;
        let (offsets, (checksum, bytes)) = block_in_place(|| Ok::<_, Error>((writer.finish(file)?, file.checksum()?)))?;
        let state = selection.cursors.as_ref().map(serde_json::to_string).transpose().or_bug()?;
        Ok(Ok(AgentDelivery { checksum, bytes, offsets, state, partitions: selection.partitions.clone(), counts }))
    }
}
