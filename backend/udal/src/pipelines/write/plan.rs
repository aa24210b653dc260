//! What a write does to its object's columns and rows, decided before any row moves.

use std::sync::Arc;

use arrow::datatypes::{Schema, SchemaRef};
use limna_connectors::object::Replace;
use limna_formats::ddl_name;
use limna_model::names::same_column;
use limna_model::settings::{ExecutionMode, ObjectType, SaveMode};
use limna_model::{DataObject, Error, Partition, Result, stored};
use limna_transform::evolution::{Dropping, evolve, find, fit};
use limna_transform::merge::{Merge, Request};
use limna_transform::quality::Constraints;

use crate::pipelines::objects::about;
use crate::pipelines::planning::Step;
use crate::pipelines::read_files::{in_files, path_columns};

pub(in crate::pipelines) struct WritePlan {
    pub(super) mode: SaveMode,
    /// The object's columns from this write on.
    pub(in crate::pipelines) schema: SchemaRef,
    /// The incoming columns, with the object's types and spelling.
    pub(in crate::pipelines) incoming: SchemaRef,
    /// As `schema` spells them.
    pub(super) partition_columns: Vec<String>,
    /// The partitions that are written make way too, if any do.
    pub(super) replace: Replace,
    pub(super) merge: Option<Merge>,
    pub(super) constraints: Constraints,
    /// These forbid the write, but leave its columns known.
    pub(in crate::pipelines) faults: Vec<Error>,
}

impl Step<'_> {
    /// A rebuild starts from nothing. So does a stream's table that an action has just taken over, since raw has it all.
    pub(in crate::pipelines) async fn starts_anew(&self, output: &DataObject) -> Result<bool> {
        let was_taken_in =
            |stored: Arc<limna_storage::Stored>| stored.schema.field_with_name(stored::SEQUENCE_COLUMN).is_ok();
        Ok(self.run.is_rebuild()
            || (self.main_input.is_stream() && self.objects.stored(output).await?.is_some_and(was_taken_in)))
    }

    /// The columns that a write has to agree with. Text files have none.
    pub(in crate::pipelines) async fn stored_schema(&self, output: &DataObject) -> Result<Option<SchemaRef>> {
        let is_judged = match &output.settings.kind {
            _ if output.is_foreign_table() => true,
            ObjectType::Delta(_) => !self.starts_anew(output).await?,
            ObjectType::Parquet(_) => {
                !(self.run.is_rebuild() || self.action.save_mode(output).overwrites() && output.partitions().is_empty())
            }
            _ => false,
        };
        let columns = output.partitions();
        if let Some(stored) = self.objects.stored(output).await?.filter(|stored| is_judged && !stored.files.is_empty())
        {
            let is_alike = stored.partition_columns.len() == columns.len()
                && stored.partition_columns.iter().zip(&columns).all(|(a, b)| same_column(a, b));
            if !is_alike && self.replacing(output, &self.given_partitions()).ok() != Some(Replace::All) {
                let message = format!(
                    "The table is partitioned by [{}]. Changing that needs an overwrite of all of it, or a new table.",
                    stored.partition_columns.join(", ")
                );
                return Err(about(output)(Error::invalid(message).in_setting("partitions")));
            }
        }
        let columns = if is_judged { self.objects.columns(output, &[]).await? } else { None };
        let marked = self.objects.stored(output).await?.filter(|_| columns.is_some()).map(|stored| {
            Arc::new(Schema::new(
                stored
                    .schema
                    .fields()
                    .iter()
                    .filter(|field| !stored::is_hidden(field.name()))
                    .cloned()
                    .collect::<Vec<_>>(),
            ))
        });
        Ok(marked
            .filter(|schema| !schema.fields().is_empty())
            .or_else(|| columns.filter(|_| output.table_name().is_none()).map(|own| limna_formats::table_schema(&own))))
    }

    fn replacing(&self, output: &DataObject, partitions: &[Partition]) -> Result<Replace> {
        let (mode, columns) = (self.action.save_mode(output), output.partitions());
        let named = Partition::narrow_all(partitions, &columns);
        // In init they are yet to be chosen.
        let may_get_values = !self.has_rows()
            && (!self.feeds.of(self.run, &self.main_input.id).is_start
                || matches!(self.action.settings.execution_mode, Some(ExecutionMode::PartitionDiff(_))));
        Ok(match mode {
            _ if self.run.is_rebuild() => Replace::All,
            _ if !mode.overwrites() => Replace::Nothing,
            _ if columns.is_empty() || (partitions.is_empty() && self.run.project().may_wipe(&output.id)) => {
                Replace::All
            }
            SaveMode::OverwriteOptimized if named.is_empty() && !may_get_values => {
                return Err(Error::invalid(format!(
                    "With no partition values this would wipe all of {0}. Give some, or list {0} in global.allowOverwriteAllPartitionsWithoutPartitionValues.",
                    output.id
                )));
            }
            SaveMode::OverwriteOptimized => Replace::Partitions(named),
            _ => Replace::Partitions(Vec::new()),
        })
    }
}

impl WritePlan {
    /// `partitions` are those that the rows have been cut to.
    pub(in crate::pipelines) fn new(
        step: &Step<'_>,
        output: &DataObject,
        rows: &SchemaRef,
        stored: Option<&SchemaRef>,
        partitions: &[Partition],
    ) -> Result<Self> {
        let (mode, is_foreign) = (step.action.save_mode(output), output.is_foreign_table());
        let mut replace = step.replacing(output, partitions)?;
        if stored.is_none() && output.table_name().is_some() {
            replace = Replace::All;
        }
        let may_evolve = output.table().is_some_and(|table| table.allow_schema_evolution);
        let evolve_if_allowed = |stored: &Schema, new: &Schema, dropping| match may_evolve {
            true => evolve(stored, new, dropping),
            false => fit(
                stored,
                new,
                is_foreign,
                &format!("Correct the query, or set allowSchemaEvolution = true on {}.", output.id),
            ),
        };
        let request = Request {
            spark: &step.spark,
            action: step.action,
            key: output.primary_key(),
            stored,
            incoming: rows,
            evolve_if_allowed: &evolve_if_allowed,
            reference_time: step.run.reference_time,
            partitions,
            is_incremental: step.action.is_incremental(),
        };
        let merge = (mode == SaveMode::Merge).then(|| Merge::plan(&request)).transpose()?;
        let schema = match (&merge, stored) {
            (Some(merge), _) => Arc::clone(&merge.schema),
            _ if output.files().is_some() => of_files(step, output, rows, stored.filter(|_| replace != Replace::All))?,
            // A database has defaults for the columns that are left out.
            (_, Some(stored)) if is_foreign && !may_evolve => {
                let given = stored.fields().iter().filter(|field| find(rows.fields(), field.name()).is_some());
                let has_all = rows.fields().iter().all(|field| find(stored.fields(), field.name()).is_some());
                let given =
                    if has_all { Schema::new(given.cloned().collect::<Vec<_>>()) } else { Schema::clone(stored) };
                evolve_if_allowed(&given, rows, Dropping::default()).map(|_| Arc::clone(stored))?
            }
            (_, Some(stored)) if is_foreign || replace != Replace::All => {
                evolve_if_allowed(stored, rows, Dropping::default())?
            }
            _ => Arc::clone(rows),
        };
        let as_stored = rows
            .fields()
            .iter()
            .map(|field| find(schema.fields(), field.name()).unwrap_or(field).as_ref().clone().with_nullable(true));
        let incoming = Arc::new(Schema::new(as_stored.collect::<Vec<_>>()));
        let partition_columns =
            output.partitions().iter().filter_map(|name| Some(find(schema.fields(), name)?.name().clone())).collect();

        // A table has the partition 2 where a command says 02. A folder has the names that it was given.
        if let (Replace::Partitions(named), Some(_)) = (&mut replace, output.table()) {
            named.iter_mut().for_each(|own| *own = limna_storage::respell_partition(own, &schema));
        }
        check_partition_values(step, output, &schema, partitions)?;
        let constraints = Constraints::compile(&step.spark, output, rows);
        let faults = [
            constraints.as_ref().map(drop).map_err(Error::clone),
            step.check_minimum(output, &schema),
            check_types(step, output, &schema),
        ];
        let faults = faults.into_iter().filter_map(Result::err).collect();
        Ok(Self {
            mode,
            schema,
            incoming,
            partition_columns,
            replace,
            merge,
            constraints: constraints.unwrap_or_default(),
            faults,
        })
    }

    pub(in crate::pipelines) fn replaces_all(&self) -> bool {
        self.replace == Replace::All
    }
}

fn of_files(step: &Step<'_>, output: &DataObject, rows: &SchemaRef, stored: Option<&SchemaRef>) -> Result<SchemaRef> {
    let declared = step.objects.schema_setting(output, output.files().and_then(|files| files.schema.as_ref()))?;
    let from_path = path_columns(output, declared.as_ref());
    let own = in_files(rows, &from_path);
    let partitions = output.partitions().into_iter().filter_map(|name| find(rows.fields(), &name).cloned());
    let own = match (declared, stored) {
        (Some(declared), _) => fit(
            &in_files(&declared, &from_path),
            &own,
            false,
            &format!("Correct the query, or the schema of {}.", output.id),
        )?,
        // Files may differ, as long as they can be read together.
        (None, Some(stored)) => evolve(&in_files(stored, &from_path), &own, Dropping::default()).map(|_| own)?,
        (None, None) => own,
    };
    Ok(Arc::new(Schema::new(own.fields().iter().cloned().chain(partitions).collect::<Vec<_>>())))
}

fn check_partition_values(
    step: &Step<'_>,
    output: &DataObject,
    schema: &Schema,
    partitions: &[Partition],
) -> Result<()> {
    let columns = output.partitions();
    let mut named = partitions.iter().flat_map(|partition| &partition.0).map(|(name, _)| name);
    if let Some(name) = named
        .find(|name| !columns.iter().any(|own| same_column(own, name)))
        .filter(|_| step.action.save_mode(output).overwrites())
    {
        step.spark.warn(format!(
            "{} is not partitioned by {name}, so it is overwritten with the rows of just this run's values.",
            output.id
        ));
    }
    // Its readers would look for a folder of the one spelling, and find the other.
    for given in Partition::narrow_all(partitions, &columns)
        .into_iter()
        .filter(|_| output.files().is_some_and(|files| files.schema.is_none()))
    {
        let own = limna_storage::respell_partition(&given, schema);
        if own != given && step.run.order.partitions.iter().any(|named| named.narrowed(&columns) == given) {
            return Err(Error::invalid(format!("{} names the partition {given} as {own}. Write it so.", output.id)));
        }
    }
    Ok(())
}

fn check_types(step: &Step<'_>, output: &DataObject, schema: &Schema) -> Result<()> {
    for name in output.primary_key().iter().filter(|name| find(schema.fields(), name).is_none()) {
        step.spark.warn(format!("The primaryKey of {} names {name}, which is not among its columns.", output.id));
    }
    let misfit = schema.fields().iter().find_map(|field| match &output.settings.kind {
        ObjectType::Csv(_) | ObjectType::RelaxedCsv(_) | ObjectType::Excel(_) | ObjectType::Xml(_)
            if field.data_type().is_nested() =>
        {
            Some(format!(
                "The column {} is {}, which {} cannot hold. Flatten it, or cast it to text (a trip, by asText).",
                field.name(),
                ddl_name(field.data_type()),
                output.settings.kind.detected().and_then(|own| own.format).map_or("CSV", |own| if own.is_xml() {
                    "XML"
                } else {
                    "a sheet"
                })
            ))
        }
        ObjectType::Delta(_) if stored::is_hidden(field.name()) => {
            Some(format!("Limna keeps the name {} for itself. Rename the column.", field.name()))
        }
        _ => None,
    });
    match (misfit, &output.settings.kind) {
        (Some(message), _) => Err(Error::invalid(message)),
        (None, kind) if kind.is_outside() || output.is_foreign_table() => {
            step.objects.outside(output)?.check_write(&Arc::new(schema.clone())).map_err(about(output))
        }
        _ => Ok(()),
    }
}
