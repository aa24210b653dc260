//! The rows that a step or a data object would have, computed through whatever is not saved or has not run yet.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use futures::TryStreamExt;
use limna_config::Parsed;
use limna_formats::ddl_name;
use limna_model::names::sql_name;
use limna_model::settings::{ActionType, ContinuousSettings};
use limna_model::wire::{Entry, Phase, Preview, Section};
use limna_model::{Action, DataObject, Error, Result};
use limna_query::spark::{Frame, ROWS, quote_name};
use limna_query::{Batches, Source};
use limna_storage::{blocking, value_text};

use super::execution::Feeds;
use super::planning::Step;
use super::run::Run;
use super::trial::{as_one_query, dry_run, fault_of, has_connection};
use crate::{Lake, summary};

const MAX_ROWS: usize = 1_000;
const SHOWN_CHARS: usize = 2_000;
/// They make one plan, and planning recurses.
const MAX_ACTIONS: usize = 30;

struct Previewer<'a> {
    run: &'a Run,
    feeds: Feeds,
    /// Init reads no data.
    phase: Phase,
    /// By SQL name, the rows that stand in for the stored ones.
    computed: HashMap<String, Frame>,
    has_met_unwritten_table: AtomicBool,
}

pub(crate) async fn preview(
    lake: Lake,
    parsed: Arc<Parsed>,
    entry: Entry,
    steps: Option<usize>,
    rows: usize,
) -> Result<Preview> {
    if rows > MAX_ROWS {
        return Err(Error::invalid(format!("A preview has {MAX_ROWS} rows at most. Ask for fewer.")));
    }
    let is_readable = entry.section == Section::DataObjects && lake.sees_id(&parsed.project, &entry.id);
    if !(is_readable || lake.may_manage(parsed.owner_of(&entry))) {
        return Err(Error::not_found(format!("There is no {entry}.")));
    }
    let action = parsed.project.actions().iter().find(|own| entry.section == Section::Actions && own.id == entry.id);
    if let Some(settings) = action.and_then(|action| action.settings.kind.continuous()) {
        let mut preview = Preview::default();
        let outcome = fill_with_history(&mut preview, &lake, settings, rows).await;
        preview.obstacle = outcome.err().map(|error| lake.0.pipelines.secrets.mask(&error.message));
        return Ok(preview);
    }
    let obstacle = action.and_then(|action| match (&action.settings.kind, &action.settings.agent_id) {
        (ActionType::Replicate(_), _) => {
            Some("It applies changes as they arrive. Look at its output, or at the Replicas view.".to_owned())
        }
        (ActionType::Added(_), _) => Some("It has no steps. Look at its output.".to_owned()),
        (_, agent) => agent
            .as_ref()
            .map(|agent| format!("Its rows leave the agent {agent} only in a run. Run it, and look at its output.")),
    });
    if obstacle.is_some() {
        return Ok(Preview { obstacle, ..Preview::default() });
    }
    let parsed = if entry.section == Section::Actions {
        let entry = entry.clone();
        Arc::new(blocking(move || parsed.with_trial_of(&entry, steps.unwrap_or(usize::MAX))).await?)
    } else {
        parsed
    };
    let (run, _) = dry_run(lake.clone(), Arc::clone(&parsed))?;
    as_one_query(&lake, async move {
        let phase = if rows == 0 { Phase::Init } else { Phase::Exec };
        let (feeds, computed, has_met_unwritten_table) = Default::default();
        let mut previewer = Previewer { run: &run, feeds, phase, computed, has_met_unwritten_table };
        let mut preview = Preview::default();
        let outcome = Box::pin(previewer.fill(&mut preview, &parsed, &entry, rows)).await;
        preview.obstacle = outcome.err().map(|error| run.locate(error).message);
        preview.awaits_rows = previewer.has_met_unwritten_table.into_inner();
        Ok(preview)
    })
    .await
}

/// A continuous query, run once on what its inputs hold.
async fn fill_with_history(
    preview: &mut Preview,
    lake: &Lake,
    settings: &ContinuousSettings,
    rows: usize,
) -> Result<()> {
    let catalog =
        lake.catalog_of_inputs(&lake.0.configuration.current(), &settings.input_ids).within(lake.allowance()?);
    let result = lake.0.engine.query(catalog, &settings.query()).await?;
    preview.columns = summary::columns(&result.schema);
    take_rows(preview, result.batches, rows).await
}

async fn take_rows(preview: &mut Preview, mut batches: Batches, rows: usize) -> Result<()> {
    while preview.rows.len() < rows
        && let Some(batch) = batches.try_next().await?
    {
        for row in 0..batch.num_rows().min(rows - preview.rows.len()) {
            let cell = |column| Ok(value_text(column, row)?.map(|text| summary::shortened(&text, SHOWN_CHARS)));
            preview.rows.push(batch.columns().iter().map(cell).collect::<Result<_>>()?);
        }
    }
    Ok(())
}

impl<'a> Previewer<'a> {
    async fn fill(&mut self, preview: &mut Preview, parsed: &Parsed, entry: &Entry, rows: usize) -> Result<()> {
        let (run, project) = (self.run, self.run.project());
        let spark = run.lake.0.engine.spark(project.global.has_lenient_casts(), run.lake.allowance()?.as_deref())?;
        let fault = |usual: &str| Error::invalid(fault_of(parsed, entry).map_or(usual, |fault| &fault.message));
        let frame = if entry.section == Section::Actions {
            let action = run.pending_actions().find(|action| action.id == entry.id);
            let action = action.ok_or_else(|| fault("One of its data objects has a fault. Mend that first."))?;
            self.compute_upstream_of(action.input_ids()).await?;
            let step = Step::new(run, action, &self.feeds, self.phase)?;
            let (environment, inputs) = (step.environment(&[])?, self.inputs(&step).await?);
            let inputs =
                inputs.into_iter().map(|(input, frame)| (input.id.clone(), frame.with_roles(input.moving_point())));
            let (frame, views) = limna_transform::transform_so_far(
                &environment,
                &action.settings.kind,
                inputs.collect(),
                action.output_ids(),
            )
            .await?;
            preview.views = views.into_iter().map(|(name, frame)| (name, summary::columns(&frame.schema()))).collect();
            frame
        } else {
            let is_usable = |object: &&DataObject| fault_of(parsed, entry).is_none() && has_connection(parsed, object);
            let object =
                project.data_object(&entry.id).filter(is_usable).ok_or_else(|| fault("Its connection has a fault."))?;
            self.compute_upstream_of(std::slice::from_ref(&object.id)).await?;
            self.frame(object).await?
        };
        preview.columns = summary::columns(&frame.schema());
        if rows == 0 {
            return Ok(());
        }
        let batches = spark.execute(&spark.on(&frame, &format!("SELECT * FROM {ROWS} LIMIT {rows}")).await?).await?;
        take_rows(preview, batches, rows).await
    }

    /// Plans the actions before these objects whose stored results would mislead, or are missing.
    async fn compute_upstream_of(&mut self, ids: &[String]) -> Result<()> {
        let (run, project, saved) = (self.run, self.run.project(), self.run.lake.0.configuration.current());
        let saved: HashMap<&String, &Action> =
            saved.project.actions().iter().map(|action| (&action.id, action)).collect();
        let upstream: BTreeSet<usize> = run.lineage.upstream(ids.iter().flat_map(|id| project.writers(id)).copied());
        let mut planned = 0;
        for action in
            run.pending.iter().filter(|index| upstream.contains(index)).map(|&index| &project.actions()[index])
        {
            if action.settings.kind.transforming().is_none()
                || project.is_intake(action)
                || action.settings.agent_id.is_some()
            {
                continue;
            }
            let mut is_stale = saved.get(&action.id).is_none_or(|saved| saved.settings.kind != action.settings.kind)
                || action.input_ids().iter().any(|id| self.computed.contains_key(&sql_name(id)));
            for id in action.output_ids() {
                is_stale = is_stale || run.objects().columns(run.objects().get(id)?, &[]).await?.is_none();
            }
            planned += usize::from(is_stale);
            if planned > MAX_ACTIONS {
                return Err(Error::invalid(format!(
                    "Over {MAX_ACTIONS} actions before it have yet to run. Run them first."
                )));
            }
            if is_stale {
                let frames =
                    self.outputs_of(action).await.map_err(|error| error.within(format_args!("In {}", action.id)))?;
                self.computed.extend(frames);
            }
        }
        Ok(())
    }

    /// With the columns that only the write would add, as a first write would fill them.
    async fn outputs_of(&self, action: &'a Action) -> Result<Vec<(String, Frame)>> {
        let step = Step::new(self.run, action, &self.feeds, self.phase)?;
        let mut frames = Vec::new();
        let results = step.transformed(self.inputs(&step).await?, &[]).await?;
        for output in step.plan(results, &[], vec![None; action.output_ids().len()]).await? {
            let added = output.plan.schema.fields().iter().filter(|field| output.frame.column(field.name()).is_err());
            let is_end_of_history = |name: &str| matches!(&action.settings.kind, ActionType::Historize(own) if own.delimited_column == name);
            let is_start = |name: &str| action.settings.kind.keyed().is_some_and(|keyed| keyed.captured_column == name);
            let item = |field: &Arc<arrow::datatypes::Field>| {
                let value = match field.name() {
                    name if is_end_of_history(name) => "'9999-12-31 00:00:00'",
                    name if is_start(name) => "current_timestamp",
                    _ => "NULL",
                };
                format!(", CAST({value} AS {}) AS {}", ddl_name(field.data_type()), quote_name(field.name()))
            };
            let sql = format!("SELECT *{} FROM {ROWS}", added.map(item).collect::<String>());
            frames.push((sql_name(&output.object.id), step.spark.on(&output.frame, &sql).await?));
        }
        Ok(frames)
    }

    async fn inputs(&self, step: &Step<'_>) -> Result<Vec<(&'a DataObject, Frame)>> {
        let mut inputs = Vec::new();
        for input in step.inputs()? {
            let input = self.run.objects().get(&input.id)?;
            inputs.push((input, self.frame(input).await?));
        }
        Ok(inputs)
    }

    async fn frame(&self, object: &DataObject) -> Result<Frame> {
        if let Some(frame) = self.computed.get(&sql_name(&object.id)) {
            return Ok(frame.clone());
        }
        let objects = self.run.objects();
        let stored = match crate::system::members_of(&self.run.lake, self.run.project(), object) {
            None => objects.rows(object, &[], None).await?.map(|rows| rows.source),
            members => members,
        };
        let least = || objects.schema_setting(object, object.settings.schema_min.as_ref()).ok()?.map(Source::empty);
        let Some(source) = stored.or_else(least) else {
            self.has_met_unwritten_table.store(self.run.project().table_of(object).is_some(), Ordering::Relaxed);
            return Err(Error::not_found(objects.absence(object)).within(&object.id));
        };
        Frame::of(&if self.phase == Phase::Exec { source } else { Source::empty(source.schema()) })
    }
}
