//! The phases prepare and init, which find all that can be found without moving data.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use limna_connectors::web::Service;
use limna_formats::{declared_schema, is_untyped, with_null_types};
use limna_model::names::{same_column, sql_name, suggest};
use limna_model::settings::{ActionType, ContinuousSettings, ObjectType};
use limna_model::wire::{ColumnLink, Phase};
use limna_model::{DataObject, Error, ErrorKind, Partition, Result, stored};
use limna_query::spark::{Frame, Origin, Origins};
use limna_query::{Catalog, Relation, Source};
use limna_storage::{Stored, TableView};
use limna_transform::evolution::{Dropping, evolve, find};
use tokio::task::block_in_place;

use super::action::{blame, metric};
use super::execution::Feeds;
use super::objects::about;
use super::planning::{PlannedOutput, Step};
use super::read_files::{self, in_files, path_columns};
use super::run::Run;
use crate::live;
use crate::target::Target;

pub(super) async fn prepare(run: &Run) -> Vec<Error> {
    let (feeds, mut errors) = (Feeds::default(), Vec::new());
    let written: HashSet<String> =
        run.pending_actions().flat_map(|action| action.output_ids()).map(|id| sql_name(id)).collect();
    let ledgers = match run.lake.0.repository.recall_all(limna_metadata::Memory::Ledger).await {
        Ok(ledgers) => ledgers,
        Err(error) => return vec![error],
    };
    let (mut reached, mut columns) = (HashMap::new(), Vec::new());
    for action in run.pending_actions() {
        let preparing = async {
            let step = Step::new(run, action, &feeds, Phase::Prepare)?;
            let (inputs, outputs) = (step.inputs()?, step.outputs()?);
            for object in inputs.iter().chain(&outputs) {
                columns.extend(object.partitions());
                if !reached.contains_key(&object.id) {
                    let outcome = reach(run, object, written.contains(&sql_name(&object.id))).await;
                    reached.insert(object.id.clone(), outcome.map_err(|error| errors.push(about(object)(error))).ok());
                }
            }
            if let Some(agent) = &action.settings.agent_id {
                let is_unheard = !run.lake.0.is_watched() && run.order.request.test.is_none();
                let message =
                    format!("The agent {agent} can only call a running server. Start one with `limna serve`.");
                errors.extend(is_unheard.then(|| blame(action, Error::invalid(message).in_setting("agentId"))));
            }
            errors.extend(step.check_folders(&ledgers).err().map(|error| blame(action, error)));
            for input in inputs
                .into_iter()
                .filter(|input| !written.contains(&sql_name(&input.id)) && reached[&input.id] == Some(false))
            {
                errors.extend(step.check_absent(input).err());
            }
            if let Some(settings) = action
                .settings
                .kind
                .transforming()
                .filter(|settings| !settings.transformers.is_empty() && action.settings.agent_id.is_none())
            {
                errors.extend(
                    limna_transform::check_transformers(&step.environment(&[])?, settings)
                        .into_iter()
                        .map(|error| blame(action, error)),
                );
            }
            Ok(())
        };
        let outcome: Result<()> = preparing.await;
        errors.extend(outcome.err().map(|error| blame(action, error)));
    }
    let all_objects = run.project().data_objects();
    columns.extend(all_objects.iter().flat_map(DataObject::partitions));
    columns.sort();
    columns.dedup();
    let named = run.order.partitions.iter().flat_map(|partition| &partition.0).map(|(name, _)| name);
    for name in named.filter(|name| !columns.iter().any(|own| same_column(own, name))) {
        errors.push(Error::invalid(format!(
            "No data object is partitioned by {name}. {}",
            suggest(name, columns.iter().map(String::as_str))
        )));
    }
    errors
}

/// Makes sure that its secrets and connection work. Says whether it has anything to read.
async fn reach(run: &Run, object: &DataObject, is_written: bool) -> Result<bool> {
    let objects = run.objects();
    match &object.settings.kind {
        _ if object.agent.is_some() => Ok(true),
        ObjectType::Kafka(_) | ObjectType::Airbyte(_) | ObjectType::Added(_) => objects.outside(object).map(|_| true),
        ObjectType::Web(settings) => Service::new(settings, &run.lake.0.pipelines.secrets).map(|_| true),
        ObjectType::Database(settings) => {
            let table = objects.database(object)?;
            match (table.find().await?, &settings.create_sql) {
                (None, Some(_)) if run.order.request.test.is_some() => Ok(true),
                (None, Some(sql)) => {
                    table.execute(sql).await.map_err(|error| error.in_setting("createSql"))?;
                    let unmade = || {
                        Error::invalid(format!("It did not make the table {}. Give it that name.", table.name()))
                            .in_setting("createSql")
                    };
                    table.find().await?.map(|_| true).ok_or_else(unmade)
                }
                (found, _) => Ok(found.is_some()),
            }
        }
        ObjectType::Stream(_) | ObjectType::TableSet(_) | ObjectType::Mqtt(_) => Ok(true),
        ObjectType::View(_) => Ok(objects.rows(object, &[], None).await?.is_some()
            || run.project().intake(&run.project().behind(object).id).is_some()),
        ObjectType::Delta(_) => {
            let has_columns = objects
                .table(object)
                .await?
                .is_some_and(|table| !table.state.lock().visible_schema().fields().is_empty());
            Ok(has_columns || run.project().intake(&object.id).is_some())
        }
        _ if is_written => {
            objects.folder(object)?.check_writable(&run.lake.0.root)?;
            run.project().is_remote(object).then(|| objects.files(object, &[])).transpose().map(|_| true)
        }
        _ => Ok(!objects.files(object, &[])?.is_empty()),
    }
}

/// The columns that each data object will have. None if they cannot be known yet.
pub(super) type Carried = HashMap<String, Option<SchemaRef>>;

#[derive(Default)]
pub(super) struct Learnt {
    pub(super) schemas: Carried,
    pub(super) links: BTreeSet<ColumnLink>,
}

pub(super) async fn init(run: &Run, learnt: &mut Learnt) -> Vec<Error> {
    let (mut feeds, mut errors, mut broken) = (Feeds::default(), Vec::new(), HashSet::new());
    for action in run.pending_actions() {
        let mut faults = Vec::new();
        let is_behind_fault = action.input_ids().iter().any(|id| broken.contains(&sql_name(id)));
        let checking = async {
            let step = Step::new(run, action, &feeds, Phase::Init)?;
            faults.extend(step.check_conditions());
            let schemas = if is_behind_fault { Ok(None) } else { step.init(learnt, &mut faults).await };
            let is_unplanned = is_behind_fault || schemas.as_ref().is_err_and(|error| error.kind == ErrorKind::Busy);
            if let Some(settings) = action.settings.kind.transforming().filter(|_| is_unplanned) {
                faults.extend(limna_transform::check_syntax(&step.spark, settings));
            }
            // Exec plans it again, and warns then.
            if run.order.request.test.is_some() {
                step.pass_on_warnings();
            }
            schemas
        };
        let schemas = match Box::pin(checking).await {
            Ok(schemas) => schemas,
            Err(error) if error.kind == ErrorKind::Busy => {
                if run.order.request.test.is_some() {
                    run.warn(action, format!("It could not be checked, since {error}."));
                }
                None
            }
            Err(error) => {
                faults.push(error);
                None
            }
        };
        for (index, id) in action.output_ids().iter().enumerate() {
            broken.extend((schemas.is_none() && (is_behind_fault || !faults.is_empty())).then(|| sql_name(id)));
            learnt.schemas.insert(sql_name(id), schemas.as_ref().and_then(|schemas| schemas[index].clone()));
        }
        errors.extend(faults.into_iter().map(|error| blame(action, error)));
        feeds.add(action, &run.order.partitions, false);
        // So that a cancel gets its turn.
        tokio::task::yield_now().await;
    }
    errors
}

fn unknown_columns(input: &DataObject) -> Error {
    Error::new(ErrorKind::Busy, format!("the columns of {} are not known until it has data", input.id))
}

fn itself(object: &DataObject, column: &str) -> Origins {
    Origins::from([Origin { object: object.id.clone(), column: column.to_owned(), is_unchanged: true }])
}

impl<'a> Step<'a> {
    /// The run has claimed these folders, so a draft in one is a killed run's, unless a ledger still names it.
    fn check_folders(&self, ledgers: &[(String, String)]) -> Result<()> {
        let folders = |objects: Vec<&'a DataObject>| {
            objects
                .into_iter()
                .filter_map(|object| Some((object, self.objects.folder(object.files().and(Some(object))?).ok()?)))
        };
        for (output, folder) in folders(self.outputs()?) {
            for (input, own) in folders(self.inputs()?)
                .filter(|(input, own)| own.identity() == folder.identity() && !self.is_recursive(input))
            {
                if block_in_place(|| own.list())?.iter().any(|file| folder.takes(&file.name())) {
                    return Err(Error::invalid(format!(
                        "{} would take the place of the files of {}. Give it a folder of its own.",
                        output.id, input.id
                    )));
                }
            }
            if self.run.order.request.test.is_none() {
                block_in_place(|| {
                    folder.remove_old_drafts(|name| ledgers.iter().any(|(_, ledger)| ledger.contains(name)))
                });
            }
        }
        Ok(())
    }

    /// An input may be empty where that is an everyday thing.
    fn check_absent(&self, input: &DataObject) -> Result<()> {
        let waits_for_files = self.action.is_incremental()
            || self.action.settings.schedule.is_some()
            || matches!(self.action.settings.kind, ActionType::Transfer(_));
        let is_allowed = match input.files() {
            Some(files) => {
                files.schema.is_some()
                    || (waits_for_files
                        && (self.run.project().is_remote(input) || self.objects.folder(input)?.root.is_dir()))
            }
            None => false,
        };
        let stands_in = self.action.settings.kind.continuous().is_some()
            || input.id != self.main_input.id && input.settings.schema_min.is_some();
        if is_allowed || stands_in { Ok(()) } else { Err(about(input)(Error::not_found(self.objects.absence(input)))) }
    }

    fn check_conditions(&self) -> Vec<Error> {
        let mut outcomes =
            vec![self.reason_to_skip().map(drop), self.fails_action(&metric(self.main_output, "count", 0)).map(drop)];
        let any_partition =
            |object: &DataObject| Partition(object.partitions().into_iter().map(|name| (name, None)).collect());
        for output in self.outputs().unwrap_or_default() {
            outcomes.push(self.is_retained(output, &any_partition(output)).map(drop));
        }
        outcomes.into_iter().filter_map(Result::err).collect()
    }

    async fn carried_schema(&self, object: &DataObject, carried: &mut Carried) -> Result<Option<SchemaRef>> {
        if let Some(schema) = carried.get(&sql_name(&object.id)) {
            return Ok(schema.clone());
        }
        let schema = if object.is_stream() || self.run.project().intake(&object.id).is_some() {
            self.stream_schema(object).await?
        } else {
            let partitions = self.partitions_of(object, &self.run.order.partitions);
            self.objects.columns(object, &partitions).await?
        };
        Ok(carried.entry(sql_name(&object.id)).or_insert(schema).clone())
    }

    /// What its table has, or will have once it is decoded with the present settings.
    async fn stream_schema(&self, object: &DataObject) -> Result<Option<SchemaRef>> {
        let (lake, target) = (&self.run.lake.0, Target::of(self.run.project(), &object.id)?);
        let present = lake.tables.get_or_open(&target.table_name).await?.state.lock().visible_schema();
        let mut fields: Vec<_> =
            present.fields().iter().filter(|field| !stored::is_hidden(field.name())).cloned().collect();
        if lake.repository.has_files_elsewhere(&sql_name(&target.stream_id), &target.table_name).await? {
            return Err(Error::new(ErrorKind::Busy, format!("{} has yet to be read from raw", target.stream_id)));
        }
        let is_decoded_anew = fields.is_empty() || self.run.is_rebuild();
        for declared in
            declared_schema(&target.settings.unwrap_or_default()).fields().iter().filter(|_| is_decoded_anew)
        {
            match fields.iter_mut().find(|field| field.name() == declared.name()) {
                Some(field) if !is_untyped(declared) => *field = Arc::clone(declared),
                Some(_) => {}
                None => fields.push(Arc::clone(declared)),
            }
        }
        Ok((!fields.is_empty()).then(|| Arc::new(Schema::new(fields))))
    }

    /// Each with its columns, and no rows.
    pub(super) async fn traced_inputs(&self, carried: &mut Carried) -> Result<Vec<(&'a DataObject, Frame)>> {
        let mut inputs = Vec::new();
        for input in self.inputs()? {
            let least = || {
                self.objects
                    .schema_setting(input, input.settings.schema_min.as_ref())
                    .ok()?
                    .filter(|_| input.id != self.main_input.id)
            };
            let Some(schema) = self.carried_schema(input, carried).await?.or_else(least) else {
                if self.is_recursive(input) {
                    return Err(about(input)(Error::invalid(
                        "It is read before it is first written, so its columns are unknown. Give it a schemaMin.",
                    )));
                }
                return Err(unknown_columns(input));
            };
            let nulls_stay_open = if input.table().is_some() { schema } else { with_null_types(&schema) };
            inputs.push((input, Frame::traced(nulls_stay_open, |column| itself(input, column)).map_err(about(input))?));
        }
        Ok(inputs)
    }

    /// The columns of each output. A fault that leaves those known goes into `faults`, so that the followers are checked too.
    async fn init(&self, learnt: &mut Learnt, faults: &mut Vec<Error>) -> Result<Option<Vec<Option<SchemaRef>>>> {
        let Learnt { schemas: carried, links } = learnt;
        if let Some(settings) = self.action.settings.kind.continuous() {
            return Ok(Some(vec![Some(self.continuous_schema(settings, carried).await?)]));
        }
        if self.action.settings.kind.replicating().is_some() {
            return Ok(Some(vec![self.carried_schema(self.main_output, carried).await?]));
        }
        let is_intake = self.run.project().is_intake(self.action);
        if is_intake || self.action.settings.kind.transforming().is_none() {
            let schema = if is_intake {
                self.carried_schema(self.main_input, carried).await?
            } else {
                faults.extend(self.check_mode(None, None).await.err());
                self.schema_after_transfer().await?
            };
            for field in schema.iter().flat_map(|schema| schema.fields()) {
                links.extend(self.links(itself(self.main_input, field.name()), self.main_output, field.name()));
            }
            return Ok(Some(vec![schema]));
        }
        let (frames, main_input) = match &self.action.settings.agent_id {
            Some(agent) => {
                let (frames, inputs) = self.plan_through(agent).await?;
                carried.extend(inputs.into_iter().map(|(name, schema)| (name, Some(schema))));
                (frames, None)
            }
            None => {
                let inputs = self.traced_inputs(carried).await?;
                let main_input = inputs[0].1.clone();
                (self.transformed(inputs, &self.run.order.partitions).await?, Some(main_input))
            }
        };
        let mut stored = Vec::new();
        for output in self.outputs()? {
            let by_earlier_action = carried
                .get(&sql_name(&output.id))
                .cloned()
                .flatten()
                .filter(|_| output.table().is_some() && !self.is_recursive(output));
            stored.push(if by_earlier_action.is_some() && !self.run.is_rebuild() {
                by_earlier_action
            } else {
                self.stored_schema(output).await?
            });
        }
        let mut schemas = Vec::new();
        for output in self.plan(frames, &self.run.order.partitions, stored).await? {
            self.spark.verify(&output.frame).await?;
            for (origins, field) in output.frame.origins().into_iter().zip(output.plan.incoming.fields()) {
                let is_stored = find(output.plan.schema.fields(), field.name()).is_some();
                links.extend(self.links(origins, output.object, field.name()).filter(|_| is_stored));
            }
            let written = Frame::of(&Source::empty(Arc::clone(&output.plan.incoming)))?;
            let whole = Frame::of(&Source::empty(Arc::clone(&output.plan.schema)))?;
            faults.extend(output.plan.faults.iter().cloned());
            faults.extend(self.check_expectations(output.object, &written, &whole).await);
            if output.object.id == self.main_output.id {
                faults.extend(self.check_mode(main_input.as_ref(), Some(&whole)).await.err());
            }
            schemas.push(Some(self.schema_when_read(&output).await?));
        }
        Ok(Some(schemas))
    }

    /// Compiles the query on empty tables with the columns that its inputs will have.
    async fn continuous_schema(&self, settings: &ContinuousSettings, carried: &mut Carried) -> Result<SchemaRef> {
        let (lake, project, mut inputs) = (&self.run.lake, self.run.project(), Vec::new());
        for input in self.inputs()? {
            let schema = self.carried_schema(input, carried).await?.ok_or_else(|| unknown_columns(input))?;
            let source = match project.table_of(input) {
                Some(_) => Source::table(TableView { schema, stored: Arc::new(Stored::empty()), batches: Vec::new() }),
                None => Source::empty(schema),
            };
            inputs.push(lake.with_time(
                project,
                input,
                Relation::in_zone(input.zone, &input.id, move || source.clone()),
            ));
        }
        let query = lake.0.engine.continuous_query(Catalog::of_action(inputs), &settings.query()).await;
        let schema = live::output_schema(&query.map_err(|error| match &settings.sql {
            Some(sql) => error.in_sql(sql).in_setting("sql"),
            None => Error { position: None, ..error }.in_setting(if settings.columns.is_empty() {
                "inputIds"
            } else {
                "columns"
            }),
        })?);
        live::check_output(lake, project, self.main_output, &schema).map_err(about(self.main_output))?;
        Ok(limna_formats::table_schema(&schema))
    }

    fn links(&self, origins: Origins, output: &DataObject, column: &str) -> impl Iterator<Item = ColumnLink> {
        // One that comes through both changed and unchanged sorts as changed first.
        let mut origins: Vec<Origin> = origins.into_iter().collect();
        origins.dedup_by(|later, first| (&later.object, &later.column) == (&first.object, &first.column));
        origins.into_iter().map(move |origin| ColumnLink {
            from_object: origin.object,
            from_column: origin.column,
            is_unchanged: origin.is_unchanged,
            to_object: output.id.clone(),
            to_column: column.to_owned(),
            action: self.action.id.clone(),
        })
    }

    /// A copy has the columns of its originals, where those are at hand.
    async fn schema_after_transfer(&self) -> Result<Option<SchemaRef>> {
        let (input, output) = (self.main_input, self.main_output);
        if output.files().is_none() || self.run.project().readers(&output.id).is_empty() {
            return Ok(None);
        }
        let is_at_hand = input.files().is_some() && self.feeds.of(self.run, &input.id).is_start;
        let originals = if is_at_hand {
            self.objects
                .folder(input)?
                .sample(self.objects.files(input, &self.partitions_of(input, &self.run.order.partitions))?)
        } else {
            Vec::new()
        };
        let own = self.objects.columns(output, &[]).await.ok().flatten();
        // A download may well mend what the last one got wrong.
        if originals.is_empty() {
            return Ok(own.filter(|_| {
                is_at_hand
                    || self.run.order.request.test.is_some()
                    || output.files().is_some_and(|files| files.schema.is_some())
            }));
        }
        let (folder, originals) = self.objects.at_hand(input, originals).await.map_err(about(input))?;
        let copied = read_files::rows(self.objects, output, folder, originals).await.map_err(about(output))?;
        Ok(match (own, copied.map(|rows| rows.source.schema())) {
            (Some(own), Some(copied)) => Some(
                evolve(&limna_formats::table_schema(&own), &limna_formats::table_schema(&copied), Dropping::default())
                    .unwrap_or(copied),
            ),
            (own, copied) => copied.or(own),
        })
    }

    /// Files give back less than they were given: CSV has only text, and JSON few types.
    async fn schema_when_read(&self, output: &PlannedOutput<'_>) -> Result<SchemaRef> {
        let (object, written) = (output.object, &output.plan.schema);
        if object.settings.kind.is_outside()
            && object.table().is_none()
            && !self.run.project().readers(&object.id).is_empty()
        {
            return Ok(self.objects.columns(object, &[]).await?.unwrap_or_else(|| Arc::clone(written)));
        }
        let Some(files) = object.files().filter(|_| !self.run.project().readers(&object.id).is_empty()) else {
            return Ok(Arc::clone(written));
        };
        let declared = self.objects.schema_setting(object, files.schema.as_ref())?;
        let from_path = path_columns(object, declared.as_ref());
        let read_as = |data_type: &DataType| match (&object.settings.kind, data_type) {
            _ if declared.is_some() => data_type.clone(),
            (ObjectType::Csv(csv) | ObjectType::RelaxedCsv(csv), _) if !csv.csv_options.infer_schema => DataType::Utf8,
            (
                ObjectType::Json(_),
                DataType::Date32 | DataType::Timestamp(..) | DataType::Decimal128(..) | DataType::Binary,
            ) => DataType::Utf8,
            _ => data_type.clone(),
        };
        let has_names = declared.is_some()
            || !matches!(&object.settings.kind, ObjectType::Csv(csv) | ObjectType::RelaxedCsv(csv) if !csv.csv_options.header);
        let own = in_files(written, &from_path);
        let as_read = |(index, field): (usize, &Arc<Field>)| {
            Arc::new(Field::new(
                if has_names { field.name().clone() } else { format!("_c{index}") },
                read_as(field.data_type()),
                true,
            ))
        };
        let mut fields: Vec<_> = own.fields().iter().enumerate().map(as_read).chain(from_path).collect();
        if !output.plan.replaces_all()
            && let Ok(Some(stored)) = self.objects.columns(object, &[]).await
        {
            let known = fields.clone().into();
            fields.extend(stored.fields().iter().filter(|field| find(&known, field.name()).is_none()).cloned());
        }
        Ok(Arc::new(Schema::new(fields)))
    }
}
