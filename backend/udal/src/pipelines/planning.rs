//! From an action's inputs to a plan for each output. Init and exec both come this way.

use std::collections::BTreeSet;

use arrow::datatypes::{DataType, SchemaRef};
use limna_formats::ddl_name;
use limna_model::names::{same_column, same_id, sql_name};
use limna_model::settings::SaveMode;
use limna_model::wire::Phase;
use limna_model::{Action, DataObject, Error, Partition, Result};
use limna_query::spark::{Frame, ROWS, Spark, quote_name, quote_text};
use limna_transform::evolution::{check_minimum, find};
use limna_transform::{Environment, Variables};

use super::Objects;
use super::execution::Feeds;
use super::objects::about;
use super::run::Run;
use super::write::WritePlan;

/// One action in one phase of a run.
pub(super) struct Step<'a> {
    pub(super) run: &'a Run,
    pub(super) action: &'a Action,
    pub(super) objects: Objects<'a>,
    pub(super) spark: Spark,
    pub(super) main_input: &'a DataObject,
    pub(super) main_output: &'a DataObject,
    pub(super) feeds: &'a Feeds,
    phase: Phase,
}

pub(super) struct PlannedOutput<'a> {
    pub(super) object: &'a DataObject,
    pub(super) frame: Frame,
    pub(super) plan: WritePlan,
}

impl<'a> Step<'a> {
    pub(super) fn new(run: &'a Run, action: &'a Action, feeds: &'a Feeds, phase: Phase) -> Result<Self> {
        let (project, objects) = (run.project(), run.objects());
        let mut spark =
            run.lake.0.engine.spark(project.global.has_lenient_casts(), run.lake.allowance()?.as_deref())?;
        action.input_ids().iter().try_for_each(|id| objects.get(id).map(drop))?;
        // Of the rows that repeat a key the last wins, so they must come in their order.
        if action
            .output_ids()
            .iter()
            .filter_map(|id| project.data_object(id))
            .any(|output| action.save_mode(output) == SaveMode::Merge)
        {
            spark = spark.keeping_order();
        }
        let (main_input, main_output) = project
            .main_input(action)
            .zip(project.main_output(action))
            .ok_or_else(|| Error::internal("an action has no ends"))?;
        Ok(Self { run, action, objects, spark, main_input, main_output, feeds, phase })
    }

    /// The main one first, and the recursive ones last.
    pub(super) fn inputs(&self) -> Result<Vec<&'a DataObject>> {
        let others = self
            .action
            .input_ids()
            .iter()
            .chain(self.action.recursive_input_ids())
            .filter(|id| !same_id(id, &self.main_input.id));
        [Ok(self.main_input)].into_iter().chain(others.map(|id| self.objects.get(id))).collect()
    }

    pub(super) fn outputs(&self) -> Result<Vec<&'a DataObject>> {
        self.action.output_ids().iter().map(|id| self.objects.get(id)).collect()
    }

    /// Before exec, plans are only checked.
    pub(super) fn has_rows(&self) -> bool {
        self.phase == Phase::Exec
    }

    pub(super) fn is_recursive(&self, input: &DataObject) -> bool {
        self.action.recursive_input_ids().iter().any(|id| same_id(id, &input.id))
    }

    /// The partition values that come in: the main input's, or those of another that has changed.
    pub(super) fn given_partitions(&self) -> Vec<Partition> {
        let ids = [&self.main_input.id].into_iter().chain(self.action.input_ids());
        let feeds: Vec<_> = ids.map(|id| self.feeds.of(self.run, id)).collect();
        let from_action = feeds.iter().find(|feed| !feed.is_skipped && !feed.is_start && !feed.partitions.is_empty());
        let main = Some(&feeds[0]).filter(|main| !(main.is_skipped || main.is_start && main.partitions.is_empty()));
        main.or(from_action).map_or_else(|| self.run.order.partitions.clone(), |feed| feed.partitions.clone())
    }

    /// What the values say about the input's own partition columns.
    pub(super) fn partitions_of(&self, input: &DataObject, partitions: &[Partition]) -> Vec<Partition> {
        if self.action.ignores_filter(&input.id) {
            Vec::new()
        } else {
            Partition::narrow_all(partitions, &input.partitions())
        }
    }

    pub(super) fn variables(&self, partitions: &[Partition]) -> Result<Variables> {
        let (run, request) = (self.run, &self.run.order.request);
        let mut feeds = Variables::default();
        for id in self.action.input_ids() {
            let feed = self.feeds.of(run, id);
            let members = Variables::default().flag("isSkipped", feed.is_skipped).flag("isDAGStart", feed.is_start);
            let members = members.partitions("partitionValues", &feed.partitions)?;
            feeds = feeds.group(id, &members)?.group(&sql_name(id), &members)?;
        }
        Variables::default()
            .text("feed", self.action.settings.metadata.feed.as_deref().or(request.feed_sel.as_deref()))
            .text("application", request.name.as_deref().or(Some("limna")))
            .integer("runId", run.id.run_id.max(1))
            .integer("attemptId", run.id.attempt.max(1))
            .text("executionPhase", Some(if self.phase == Phase::Exec { "Exec" } else { "Init" }))
            .time("referenceTimestamp", run.reference_time)
            .time("runStartTime", run.run_started_at)
            .time("attemptStartTime", run.started_at)
            .flag("isStartNode", self.action.input_ids().iter().all(|id| self.feeds.of(run, id).is_start))
            .partitions("partitionValues", partitions)?
            .partitions("givenPartitionValues", &self.given_partitions())?
            .group("inputSubFeeds", &feeds)
    }

    pub(super) fn environment(&self, partitions: &[Partition]) -> Result<Environment> {
        let lake = &self.run.lake.0;
        let python = self.run.project().global.python.clone().or_else(|| std::env::var("LIMNA_PYTHON").ok());
        let python = python.unwrap_or_else(|| "python3".to_owned());
        Ok(Environment {
            spark: self.spark.clone(),
            variables: self.variables(partitions)?,
            secrets: lake.pipelines.secrets.clone(),
            calls: limna_connectors::Calls::new(self.run.project(), &lake.pipelines.secrets),
            lake: lake.root.clone(),
            scratch: lake.data.scratch(),
            python: if python.contains('/') { lake.root.join(python).to_string_lossy().into_owned() } else { python },
            primary_key: self.main_output.primary_key().to_vec(),
            has_rows: self.has_rows(),
        })
    }

    pub(super) fn check_minimum(&self, object: &DataObject, schema: &SchemaRef) -> Result<()> {
        let Some(least) = self.objects.schema_setting(object, object.settings.schema_min.as_ref())? else {
            return Ok(());
        };
        check_minimum(schema, &least).map_err(|error| about(object)(error.in_setting("schemaMin")))
    }

    /// A frame for each output.
    pub(super) async fn transformed(
        &self,
        inputs: Vec<(&DataObject, Frame)>,
        partitions: &[Partition],
    ) -> Result<Vec<Frame>> {
        let (kind, outputs) = (&self.action.settings.kind, self.action.output_ids());
        let (environment, mut views) = (self.environment(partitions)?, Vec::new());
        for (input, frame) in inputs {
            self.check_minimum(input, &frame.schema())?;
            views.push((input.id.clone(), frame.with_roles(input.moving_point())));
        }
        limna_transform::transform(&environment, kind, views, outputs).await
    }

    /// `frames` has each output's rows, and `stored` its columns, or None if it is yet to be made.
    pub(super) async fn plan(
        &self,
        frames: Vec<Frame>,
        partitions: &[Partition],
        stored: Vec<Option<SchemaRef>>,
    ) -> Result<Vec<PlannedOutput<'a>>> {
        let cut_columns: BTreeSet<String> = self
            .inputs()?
            .into_iter()
            .flat_map(|input| self.partitions_of(input, partitions))
            .flat_map(|partition| partition.0)
            .map(|(name, _)| name)
            .collect();
        let mut planned = Vec::new();
        for ((object, frame), stored) in self.outputs()?.into_iter().zip(frames).zip(stored) {
            let mut uncut = object.partitions();
            uncut.retain(|name| !cut_columns.iter().any(|cut| same_column(cut, name)));
            let frame = self.with_partition_columns(object, frame).await?;
            let frame = cut_to(&self.spark, frame, &Partition::narrow_all(partitions, &uncut)).await?;
            let own = Partition::narrow_all(partitions, &cut_columns.iter().cloned().chain(uncut).collect::<Vec<_>>());
            let plan = WritePlan::new(self, object, &frame.schema(), stored.as_ref(), &own)?;
            planned.push(PlannedOutput { object, frame, plan });
        }
        Ok(planned)
    }

    /// Checks that they are there, and makes an empty text in them null, which is all that a folder's name can say.
    async fn with_partition_columns(&self, output: &DataObject, frame: Frame) -> Result<Frame> {
        let in_setting = |error: Error| {
            about(output)(error.within(format_args!("The rows of {}", self.action.id)).in_setting("partitions"))
        };
        let columns = output
            .partitions()
            .iter()
            .map(|name| frame.column(name).cloned().map_err(in_setting))
            .collect::<Result<Vec<_>>>()?;
        let (schema, mut items) = (frame.schema(), Vec::new());
        for field in schema.fields() {
            let name = quote_name(field.name());
            items.push(match field.data_type() {
                _ if !columns.contains(field.name()) || output.is_foreign_table() => name,
                DataType::Utf8 => format!("nullif({name}, '') AS {name}"),
                other if other.is_nested() || *other == DataType::Binary => {
                    return Err(in_setting(Error::invalid(format!(
                        "{} is {}, and cannot name a partition. Choose another column.",
                        field.name(),
                        ddl_name(other)
                    ))));
                }
                _ => name,
            });
        }
        if !columns.is_empty() && columns.len() == items.len() && output.table().is_none() {
            return Err(in_setting(Error::invalid(
                "all columns are partition columns, and none is left for the files. Partition by fewer.",
            )));
        }
        if columns.is_empty() {
            Ok(frame)
        } else {
            self.spark.on(&frame, &format!("SELECT {} FROM {ROWS}", items.join(", "))).await
        }
    }

    pub(super) fn pass_on_warnings(&self) {
        self.spark.take_warnings().into_iter().for_each(|warning| self.run.warn(self.action, warning));
    }
}

/// SQL for a value of the column's type.
fn literal(schema: &SchemaRef, column: &str, text: &str) -> Result<String> {
    let data_type = find(schema.fields(), column).map_or(&DataType::Utf8, |field| field.data_type());
    limna_storage::typed_value(column, Some(text), data_type)?;
    Ok(format!("CAST({} AS {})", quote_text(text), ddl_name(data_type)))
}

/// The rows in any of the partitions, or all.
pub(super) async fn cut_to(spark: &Spark, frame: Frame, partitions: &[Partition]) -> Result<Frame> {
    let schema = frame.schema();
    let has_value = |(column, value): &(String, Option<String>)| {
        let name = quote_name(frame.column(column)?);
        value.as_ref().map_or_else(
            || Ok(format!("{name} IS NULL")),
            |text| Ok(format!("{name} = {}", literal(&schema, column, text)?)),
        )
    };
    let is_in =
        |partition: &Partition| Ok(partition.0.iter().map(has_value).collect::<Result<Vec<_>>>()?.join(" AND "));
    let conditions = partitions.iter().map(is_in).collect::<Result<Vec<_>>>()?;
    if conditions.is_empty() {
        Ok(frame)
    } else {
        spark.on(&frame, &format!("SELECT * FROM {ROWS} WHERE {}", any_of(&conditions))).await
    }
}

/// Balanced, since planning recurses once for each level.
fn any_of(conditions: &[String]) -> String {
    match conditions.split_at(conditions.len() / 2) {
        ([], only) => only.concat(),
        (left, right) => format!("({} OR {})", any_of(left), any_of(right)),
    }
}
