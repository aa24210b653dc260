//! Execution modes: which part of its inputs an action takes.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use arrow::datatypes::DataType;
use limna_connectors::files::{FileChanges, ListedFile};
use limna_formats::ddl_name;
use limna_metadata::Memory;
use limna_model::names::sql_name;
use limna_model::settings::{
    ActionType, CompareMode, Condition, Either, ExecutionMode, ObjectType, PartitionDiffMode, SaveMode, Sql,
};
use limna_model::{Context, DataObject, Error, Partition, Result};
use limna_query::spark::{Frame, ROWS, quote_name, quote_text};
use limna_storage::{respell_partition, value_text};
use limna_transform::Variables;
use serde::{Deserialize, Serialize};

use super::kept::Kept;
use super::objects::Cut;
use super::planning::{Step, cut_to};
use super::through_agent::Delivered;
use crate::Lake;
use crate::container::Position;

const SETTING: &str = "executionMode";

/// It is kept with an action's writes, so that a later attempt gives the other outputs the same rows.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Selection {
    pub(super) partitions: Vec<Partition>,
    /// By the input's SQL name.
    pub(super) cuts: BTreeMap<String, Cut>,
    /// A condition on the main input.
    pub(super) filter: Option<String>,
    /// To remember once all is written.
    pub(super) cursors: Option<Cursors>,
    /// To do then with the files that were read.
    pub(super) afterwards: FileChanges,
    /// What an agent has made of its inputs.
    pub(super) delivered: Option<Delivered>,
}

impl Selection {
    pub(super) fn kept(&self) -> impl Iterator<Item = &Kept> {
        let of_inputs = self.cuts.values().filter_map(|cut| if let Cut::Kept(kept) = cut { Some(kept) } else { None });
        of_inputs.chain(self.delivered.iter().flat_map(|own| &own.results))
    }

    pub(super) fn discard_kept(&self, lake: &Lake) {
        self.kept().for_each(|kept| kept.file(lake).discard());
    }
}

/// By the input's address, with a `+` for each earlier input that has the same.
pub(super) type Cursors = BTreeMap<String, Cursor>;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) enum Cursor {
    /// A hash of each file's name, size and time. The newest time alone would miss a file that is moved in.
    Files(BTreeSet<u64>),
    Commits(Position),
    Rows(String),
    /// As a source outside, or an agent, has given it.
    State(String),
}

pub(super) enum Choice {
    Take(Box<Selection>),
    Skip(String),
}

impl Step<'_> {
    pub(super) async fn select(&self) -> Result<Choice> {
        if let Some(agent) = &self.action.settings.agent_id {
            return self.select_through(agent).await;
        }
        let mut selection = Selection { partitions: self.given_partitions(), ..Selection::default() };
        let mode = self.action.settings.execution_mode.as_ref();
        let starts_anew = self.starts_anew(self.main_output).await?;
        // What is marked as read must be written whole. A copied file may still land in the partition that is named.
        if self.action.consumes_input() && self.action.settings.kind.transforming().is_some() {
            selection.partitions = self.partitions_of(self.main_input, &selection.partitions);
        }
        let choosing = async {
            match mode {
                Some(ExecutionMode::State(_)) => self.since_cursors(&mut selection, starts_anew).await,
                _ if starts_anew => Ok(None),
                Some(ExecutionMode::Compare(mode)) => self.above_greatest(mode, &mut selection).await,
                Some(ExecutionMode::PartitionDiff(mode)) => self.missing_partitions(mode, &mut selection).await,
                Some(ExecutionMode::All(_)) => {
                    selection.partitions.clear();
                    Ok(None)
                }
                Some(ExecutionMode::NeedsPartitionValues(_)) if selection.partitions.is_empty() => {
                    Err(needs_partition_values())
                }
                _ => Ok(None),
            }
        };
        if let Some(reason) = choosing.await.map_err(|error| error.in_setting(SETTING))? {
            selection.discard_kept(&self.run.lake);
            return Ok(Choice::Skip(reason));
        }
        self.check_expected_partitions(&selection.partitions).await?;
        let input = self.main_input;
        if input.files().is_some() {
            // Listed once, so that just the files that were read are moved.
            let files = match selection.cuts.remove(&sql_name(&input.id)) {
                Some(Cut::Files(files)) => files,
                _ => self.objects.files(input, &self.partitions_of(input, &selection.partitions))?,
            };
            if files.is_empty() && selection.cursors.is_none() {
                return Ok(Choice::Skip(format!("{} has no files to read.", input.id)));
            }
            selection.afterwards = self.after_reading(&files).map_err(|error| error.in_setting(SETTING))?;
            selection.cuts.insert(sql_name(&input.id), Cut::Files(files));
        }
        // Fetched once, so that each output and each count has the same rows.
        for input in self.inputs()?.into_iter().filter(|input| input.settings.kind.is_outside()) {
            if !selection.cuts.contains_key(&sql_name(&input.id))
                && !self.objects.outside(input)?.has_scan().await.map_err(super::objects::about(input))?
                && let Some((kept, ..)) = self.fetch(input, None).await?
            {
                selection.cuts.insert(sql_name(&input.id), Cut::Kept(kept));
            }
        }
        Ok(Choice::Take(Box::new(selection)))
    }

    /// The init phase's part. `frame` is the main input, unless the action copies files.
    pub(super) async fn check_mode(&self, frame: Option<&Frame>, output: Option<&Frame>) -> Result<()> {
        let checking = async {
            let variables = self.variables(&[])?;
            match &self.action.settings.execution_mode {
                Some(ExecutionMode::Compare(mode)) => {
                    self.applies(&variables, mode.apply_condition.as_ref())?;
                    let compared = output.filter(|_| mode.alternative_output_id.is_none());
                    compared
                        .map(|output| {
                            output
                                .column(&mode.compare_col)
                                .map_err(|error| error.within("The output").in_setting("compareCol"))
                        })
                        .transpose()?;
                    frame.map(|frame| look_back(mode, frame)).transpose().map(drop)
                }
                Some(ExecutionMode::PartitionDiff(mode)) => {
                    let variables = diff_variables(variables, &[], &[], &[])?;
                    self.applies(&variables, mode.apply_condition.as_ref())?;
                    self.refine(mode, &variables)?;
                    self.failed_condition(mode, &variables).map(drop)
                }
                Some(ExecutionMode::Move(_)) => self.after_reading(&[]).map(drop),
                Some(ExecutionMode::NeedsPartitionValues(_)) => {
                    let is_start = self.action.input_ids().iter().all(|id| self.feeds.of(self.run, id).is_start);
                    if is_start && self.run.order.partitions.is_empty() && !self.run.is_rebuild() {
                        Err(needs_partition_values())
                    } else {
                        Ok(())
                    }
                }
                _ => Ok(()),
            }
        };
        checking.await.map_err(|error| error.in_setting(SETTING))
    }

    /// None if there is no condition.
    fn applies(&self, variables: &Variables, condition: Option<&Either<Sql, Condition>>) -> Result<Option<bool>> {
        condition
            .map(|condition| variables.holds(&self.spark, condition.expression()))
            .transpose()
            .map_err(|error| error.in_setting("applyCondition"))
    }

    pub(super) fn compared_output(&self) -> Result<&DataObject> {
        let alternative = self.action.settings.execution_mode.as_ref().and_then(ExecutionMode::alternative_output_id);
        alternative.map_or(Ok(self.main_output), |id| self.objects.get(id))
    }

    pub(super) async fn in_partitions(
        &self,
        object: &DataObject,
        column: &str,
        partitions: &[Partition],
    ) -> Result<Option<(Frame, DataType)>> {
        let partitions = Partition::narrow_all(partitions, &object.partitions());
        let Some(rows) = self.objects.rows(object, &partitions, None).await? else { return Ok(None) };
        let frame = cut_to(&self.spark, rows.frame(&self.spark).await?, &partitions).await?;
        let name = frame.column(column).map_err(|error| error.within(&object.id).in_setting("compareCol"))?;
        let data_type = frame.schema().field_with_name(name).or_bug()?.data_type().clone();
        Ok(Some((frame, data_type)))
    }

    pub(super) async fn greatest(&self, frame: &Frame, column: &str, as_type: &DataType) -> Result<Option<String>> {
        let sql = format!("SELECT max(CAST({} AS {})) FROM {ROWS}", quote_name(column), ddl_name(as_type));
        value_text(self.spark.collect(&self.spark.on(frame, &sql).await?).await?.column(0), 0)
    }

    async fn above_greatest(&self, mode: &CompareMode, selection: &mut Selection) -> Result<Option<String>> {
        if self.applies(&self.variables(&selection.partitions)?, mode.apply_condition.as_ref())? == Some(false) {
            return Ok(None);
        }
        let (column, nothing) =
            (&mode.compare_col, || Some(format!("{} has no rows with a {}.", self.main_input.id, mode.compare_col)));
        let Some((input, own_type)) = self.in_partitions(self.main_input, column, &selection.partitions).await? else {
            return Ok(nothing());
        };
        let stored = match self.run.of_server.as_ref().map(|own| &own.reached) {
            None => self.in_partitions(self.compared_output()?, column, &selection.partitions).await?,
            Some(None) => None,
            Some(Some((value, own_type))) => {
                let sql = format!("SELECT CAST({} AS {own_type}) AS {}", quote_text(value), quote_name(column));
                let frame = self.spark.query(&sql, &[]).await?;
                Some((frame.clone(), frame.schema().field(0).data_type().clone()))
            }
        };
        // Where one side is text, as in a CSV file, the other says how to order it.
        let data_type =
            stored.as_ref().map(|(_, stored)| stored).filter(|_| own_type == DataType::Utf8).unwrap_or(&own_type);
        let typed = |value: &str| format!("CAST({value} AS {})", ddl_name(data_type));
        let greatest = async |frame: &Frame| self.greatest(frame, column, data_type).await;
        let Some(newest) = greatest(&input).await? else { return Ok(nothing()) };
        let (name, through) = (typed(&quote_name(column)), typed(&quote_text(&newest)));
        let reached = if let Some((stored, _)) = &stored { greatest(stored).await? } else { None };
        let Some(reached) = reached else {
            selection.filter = Some(format!("{name} <= {through} OR {name} IS NULL"));
            return Ok(None);
        };
        if *data_type == DataType::Utf8 && newest.parse::<f64>().is_ok() {
            self.spark.warn(format!(
                "{column} is compared as text, in which 10 is below 9. Give it a type, by a schema or a cast."
            ));
        }
        let from = format!("{}{}", typed(&quote_text(&reached)), look_back(mode, &input)?);
        if !Variables::default().holds(&self.spark, &format!("{through} > {from}"))? {
            return Ok(Some(format!("{} has no {column} above {reached}.", self.main_input.id)));
        }
        selection.filter = Some(format!("{name} > {from} AND {name} <= {through}"));
        Ok(None)
    }

    /// An action that has been renamed keeps its cursors.
    pub(super) async fn cursors(&self) -> Result<Option<Cursors>> {
        if let Some(of_server) = &self.run.of_server {
            return Ok(of_server.cursors.clone());
        }
        let (repository, key) = (&self.run.lake.0.repository, self.objects.memory_key(self.action));
        let mut known = repository.recall(&key, Memory::Cursor).await?;
        if known.is_none() {
            let is_declared = |id: &str| self.run.project().actions().iter().any(|action| sql_name(&action.id) == id);
            let is_former = |other: &str| {
                other
                    .split_once(' ')
                    .zip(key.split_once(' '))
                    .is_some_and(|((id, ends), (_, own))| ends == own && !is_declared(id))
            };
            if let Some((former, json)) =
                repository.recall_all(Memory::Cursor).await?.into_iter().find(|(other, _)| is_former(other))
            {
                repository.remember(&key, &[(Memory::Cursor, Some(json.clone()))]).await?;
                repository.remember(&former, &[(Memory::Cursor, None)]).await?;
                known = Some(json);
            }
        }
        known.map(|json| serde_json::from_str(&json)).transpose().could_not("read the action's state")
    }

    /// For an action that has no state yet.
    pub(super) async fn warn_of_appending_all(&self) -> Result<()> {
        let output = self.main_output;
        let appends_alone = self.action.settings.kind.transforming().is_some()
            && self.action.save_mode(output) == SaveMode::Append
            && self.run.project().writers(&output.id).len() == 1;
        if appends_alone && !output.settings.kind.is_outside() && self.has_data(output).await? {
            self.spark.warn(format!(
                "It has no state yet, so all of {} is appended to the rows that {} has.",
                self.main_input.id, output.id
            ));
        }
        Ok(())
    }

    /// A stated main input is the only one that is followed. Otherwise all are that can be.
    async fn since_cursors(&self, selection: &mut Selection, starts_anew: bool) -> Result<Option<String>> {
        let known = self.cursors().await?.filter(|_| !starts_anew);
        if known.is_none() && !starts_anew {
            self.warn_of_appending_all().await?;
        }
        let (mut cursors, mut has_news) = (known.unwrap_or_default(), self.run.is_rebuild());
        let has_main = matches!(&self.action.settings.kind, ActionType::Custom(own) if own.main_input_id.is_some());
        let is_followed = |input: &&DataObject| {
            let has_state =
                !matches!(&input.settings.kind, ObjectType::Database(table) if table.incremental_output_expr.is_none());
            input.id == self.main_input.id
                || (has_state && !has_main && !self.is_recursive(input) && !self.action.ignores_filter(&input.id))
        };
        // One cursor stands for all partitions, so none may be left out.
        if self.action.settings.kind.transforming().is_some() || !self.main_input.partitions().is_empty() {
            selection.partitions.clear();
        }
        let mut addresses = std::collections::HashSet::new();
        for input in self.inputs()?.into_iter().filter(is_followed) {
            let mut address = self.objects.address(input);
            while !addresses.insert(address.clone()) {
                address.push('+');
            }
            let (cut, next) = self.since(input, cursors.get(&address)).await?;
            has_news |= next.is_some();
            cursors.extend(next.map(|next| (address, next)));
            selection.cuts.insert(sql_name(&input.id), cut);
        }
        selection.cursors = Some(cursors);
        Ok((!has_news).then(|| format!("{} has nothing new.", self.main_input.id)))
    }

    /// What is new, and the cursor after it if there is anything.
    async fn since(&self, input: &DataObject, cursor: Option<&Cursor>) -> Result<(Cut, Option<Cursor>)> {
        if input.settings.kind.is_outside() {
            let known = if let Some(Cursor::State(state)) = cursor { Some(state.clone()) } else { None };
            // Limna's own sources start from their first row. Another may start from now, which must then be remembered.
            let may_mark_start = known.is_none() && matches!(input.settings.kind, ObjectType::Added(_));
            match self.fetch(input, known).await? {
                Some((kept, 0, state)) if state.is_none() || !may_mark_start => return Ok((Cut::Kept(kept), None)),
                Some((kept, _, Some(state))) => return Ok((Cut::Kept(kept), Some(Cursor::State(state)))),
                Some((kept, ..)) => kept.file(&self.run.lake).discard(),
                None if self.objects.columns(input, &[]).await?.is_some() => {}
                None => return Err(Error::not_found(self.objects.absence(input))),
            }
            return Err(Error::invalid(format!(
                "{} gives no state that tells its new rows. Use DataFrameIncrementalMode, or no mode.",
                input.id
            )));
        }
        if let ObjectType::Database(_) = input.settings.kind {
            let (table, after) = (
                self.objects.database(input)?,
                if let Some(Cursor::Rows(after)) = cursor { Some(after.clone()) } else { None },
            );
            let found = table.find().await?.ok_or_else(|| Error::not_found(self.objects.absence(input)))?;
            return Ok(match table.beyond(&found, after).await.map_err(super::objects::about(input))? {
                Some(range) => (Cut::Rows(range.clone()), Some(Cursor::Rows(range.through))),
                None => (
                    Cut::Rows(limna_connectors::database::CursorRange { after: None, through: "NULL".to_owned() }),
                    None,
                ),
            });
        }
        if let Some(stored) = self.objects.stored(input).await? {
            if stored.files.iter().any(|file| file.is_foreign()) {
                return Err(Error::invalid(format!(
                    "Another program writes {}, so Limna cannot tell its new rows. Use DataFrameIncrementalMode.",
                    input.id
                )));
            }
            let through = Position::end_of(&stored);
            let after = match cursor {
                Some(Cursor::Commits(after)) if after.is_within(through) => *after,
                _ => Position::default(),
            };
            return Ok((Cut::Commits { after, through }, (after != through).then_some(Cursor::Commits(through))));
        }
        let (folder, mut files) = (self.objects.folder(input)?, self.objects.files(input, &[])?);
        let stamp = |file: &ListedFile| {
            let name = file.path.strip_prefix(&folder.root).unwrap_or(&file.path).to_string_lossy();
            xxhash_rust::xxh3::xxh3_64(format!("{name} {} {}", file.bytes, file.modified).as_bytes())
        };
        let next = Cursor::Files(files.iter().map(stamp).collect());
        if let Some(Cursor::Files(known)) = cursor {
            files.retain(|file| !known.contains(&stamp(file)));
        }
        let next = (!files.is_empty()).then_some(next);
        Ok((Cut::Files(files), next))
    }

    async fn missing_partitions(&self, mode: &PartitionDiffMode, selection: &mut Selection) -> Result<Option<String>> {
        let output = self.compared_output()?;
        let mut columns = self.main_input.partitions();
        columns.truncate(mode.partition_col_nb.map_or(usize::MAX, |count| count as usize));
        columns.retain(|column| output.partitions().iter().any(|own| own.eq_ignore_ascii_case(column)));
        let listed = async |object| {
            let (mut seen, all) = (BTreeSet::new(), self.objects.partitions(&self.spark, object).await?);
            Ok::<Vec<Partition>, Error>(
                all.iter()
                    .map(|partition| partition.narrowed(&columns))
                    .filter(|partition| seen.insert(partition.clone()))
                    .collect(),
            )
        };
        let (has, reached) = (listed(self.main_input).await?, listed(output).await?);
        // Each side spells a value by its own type, so the folder `month=01` may have become the partition 1.
        let mut schemas = Vec::new();
        for object in [self.main_input, output]
            .into_iter()
            .filter(|object| object.table().is_some() || object.files().is_some_and(|files| files.schema.is_some()))
        {
            schemas.extend(self.objects.columns(object, &[]).await?);
        }
        let respell = |partition: &Partition| {
            schemas.iter().fold(partition.clone(), |partition, schema| respell_partition(&partition, schema))
        };
        let known: BTreeSet<Partition> = reached.iter().map(respell).collect();
        let missing = has.iter().filter(|partition| !known.contains(&respell(partition)));
        let missing: Vec<Partition> = missing
            .take(mode.nb_of_partition_values_per_run.map_or(usize::MAX, |count| count as usize))
            .cloned()
            .collect();
        let with =
            |selected: &[Partition]| diff_variables(self.variables(&selection.partitions)?, &has, &reached, selected);
        if !self.applies(&with(&missing)?, mode.apply_condition.as_ref())?.unwrap_or(selection.partitions.is_empty()) {
            return Ok(None);
        }
        let selected = self.refine(mode, &with(&missing)?)?.unwrap_or(missing);
        self.failed_condition(mode, &with(&selected)?)?.map_or(Ok(()), Err)?;
        selection.partitions = selected;
        Ok(selection
            .partitions
            .is_empty()
            .then(|| format!("{} lacks no partition of {}.", output.id, self.main_input.id)))
    }

    fn refine(&self, mode: &PartitionDiffMode, variables: &Variables) -> Result<Option<Vec<Partition>>> {
        let selected =
            mode.select_expression.as_ref().map(|expression| variables.evaluate_partitions(&self.spark, expression));
        selected.transpose().map_err(|error| error.in_setting("selectExpression"))
    }

    fn failed_condition(&self, mode: &PartitionDiffMode, variables: &Variables) -> Result<Option<Error>> {
        let single = mode.fail_condition.iter().map(|condition| ("failCondition".to_owned(), condition.clone()));
        let listed = mode
            .fail_conditions
            .iter()
            .enumerate()
            .map(|(index, condition)| (format!("failConditions[{index}]"), Either::Block(condition.clone())));
        let mut failed = None;
        for (key, condition) in single.chain(listed) {
            if variables.holds(&self.spark, condition.expression()).map_err(|error| error.in_setting(&key))? {
                let message = format!("A condition for failing holds{}. Nothing was written.", condition.explanation());
                failed.get_or_insert(Error::invalid(message).in_sql(condition.expression()).in_setting(&key));
            }
        }
        Ok(failed)
    }

    /// Partitions that the command names must be in the inputs that the run starts from.
    async fn check_expected_partitions(&self, partitions: &[Partition]) -> Result<()> {
        let input = self.main_input;
        let wanted = self.partitions_of(input, partitions);
        let is_given = partitions == self.run.order.partitions && self.feeds.of(self.run, &input.id).is_start;
        if wanted.is_empty()
            || !is_given
            || matches!(input.settings.kind, ObjectType::Web(_))
            || input.is_foreign_table()
        {
            return Ok(());
        }
        let present = self.objects.partitions(&self.spark, input).await?;
        for partition in wanted.iter().filter(|wanted| !present.iter().any(|own| wanted.covers(own))) {
            let condition = input.settings.expected_partitions_condition.as_deref().unwrap_or("true");
            let is_expected =
                self.variables(partitions)?.partition("elements", partition)?.holds(&self.spark, condition);
            if is_expected
                .map_err(|error| super::objects::about(input)(error.in_setting("expectedPartitionsCondition")))?
            {
                let message = format!(
                    "{} has no partition {partition}. Check the partition values, or set its expectedPartitionsCondition.",
                    input.id
                );
                return Err(Error::invalid(message));
            }
        }
        Ok(())
    }

    fn after_reading(&self, files: &[ListedFile]) -> Result<FileChanges> {
        let input = self.objects.folder(self.main_input)?;
        let mut changes = input.changes();
        match &self.action.settings.execution_mode {
            Some(ExecutionMode::Move(mode)) if let Some(path) = &mode.archive_path => {
                let (root, archive) = (&input.root, input.beside(path, &self.run.lake.0.root));
                let archive = archive.and_then(|own| match own == *root {
                    true => Err(Error::invalid("It is the input's own folder. Choose another.")),
                    false => Ok(own),
                });
                let archive = archive.map_err(|error| error.in_setting("archivePath"))?;
                for file in files {
                    let own = file.path.parent().unwrap_or(root);
                    let folder = if mode.archive_inside_partition {
                        own.join(path)
                    } else {
                        archive.join(own.strip_prefix(root).unwrap_or(Path::new("")))
                    };
                    changes.archive(file.clone(), folder);
                }
            }
            _ if self.action.consumes_input() => changes.delete(files.iter().cloned()),
            _ => return Ok(FileChanges::default()),
        }
        Ok(changes)
    }
}

fn needs_partition_values() -> Error {
    Error::invalid("It needs partition values, and none came in. Give some with --partition-values.")
}

fn diff_variables(
    variables: Variables,
    input: &[Partition],
    output: &[Partition],
    selected: &[Partition],
) -> Result<Variables> {
    let variables = variables.partitions("inputPartitionValues", input)?.partitions("outputPartitionValues", output)?;
    variables
        .partitions("selectedPartitionValues", selected)?
        .partitions("selectedInputPartitionValues", selected)?
        .partitions("selectedOutputPartitionValues", selected)
}

/// SQL to put after the greatest value.
fn look_back(mode: &CompareMode, input: &Frame) -> Result<String> {
    let (name, schema) =
        (input.column(&mode.compare_col).map_err(|error| error.in_setting("compareCol"))?, input.schema());
    let Some(text) = &mode.look_back else { return Ok(String::new()) };
    let number = text.parse::<f64>().ok().filter(|number| number.is_finite() && *number >= 0.0);
    let (sql, wanted) = match schema.field_with_name(name).or_bug()?.data_type() {
        time if time.is_temporal() => {
            let duration = limna_config::duration(text).filter(|_| number.is_none());
            (
                duration.map(|duration| format!(" - INTERVAL '{} microseconds'", duration.as_micros())),
                "a duration, such as \"2 hours\"",
            )
        }
        own if own.is_numeric() => (number.map(|number| format!(" - {number}")), "a number"),
        _ => (None, "left out, unless a schema makes the column a time or a number"),
    };
    sql.ok_or_else(|| Error::invalid(format!("For the column {name} it must be {wanted}.")).in_setting("lookBack"))
}
