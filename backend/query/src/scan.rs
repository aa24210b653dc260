//! Presents a table's Parquet files and its batches in memory as one table.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, FieldRef, Schema, SchemaRef};
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::pruning::PrunableStatistics;
use datafusion::common::stats::Precision;
use datafusion::common::{DFSchema, ScalarValue, Statistics, project_schema};
use datafusion::datasource::listing::PartitionedFile;
use datafusion::datasource::memory::MemorySourceConfig;
use datafusion::datasource::physical_plan::parquet::ParquetRowSelection;
use datafusion::datasource::physical_plan::{FileGroup, FileScanConfigBuilder, ParquetSource};
use datafusion::datasource::source::DataSourceExec;
use datafusion::datasource::table_schema::TableSchema;
use datafusion::error::Result;
use datafusion::execution::SessionState;
use datafusion::execution::object_store::ObjectStoreUrl;
use datafusion::logical_expr::utils::conjunction;
use datafusion::logical_expr::{Expr, TableProviderFilterPushDown, TableType};
use datafusion::physical_optimizer::pruning::PruningPredicateBuilder;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::union::UnionExec;
use futures::StreamExt;
use limna_model::stored;
use limna_storage::{DataFile, FEWEST_TILED_ROWS, TableView, ValueRange, conform, files_to_scan, typed_value};

use crate::Source;
use crate::boxing::{Scanned, scan_of};
use crate::errors::pass_on;

pub const STORE_URL: &str = "limna://lake";

pub(crate) struct KeepsOrder;

/// Runs the session's plans on one thread, and reads tables in the order that their rows came in.
pub(crate) fn keep_order(state: &mut SessionState) {
    state.config_mut().options_mut().execution.target_partitions = 1;
    state.config_mut().set_extension(Arc::new(KeepsOrder));
}

#[derive(Debug)]
pub(crate) struct LakeTable {
    pub(crate) name: String,
    view: Arc<TableView>,
    schema: SchemaRef,
}

impl LakeTable {
    pub(crate) fn new(name: &str, view: Arc<TableView>, shows_origin: bool) -> Self {
        let shown = view.schema.fields().iter().filter(|field| shows_origin || !stored::is_hidden(field.name()));
        let fields: Vec<Field> = shown.map(|field| Field::new(field.name(), field.data_type().clone(), true)).collect();
        Self { name: name.to_owned(), view, schema: Arc::new(Schema::new(fields)) }
    }

    /// The files that the bounds in Delta's log do not rule out.
    fn files_for(&self, state: &dyn Session, filters: &[Expr]) -> Result<Vec<&DataFile>> {
        let files = self.view.stored.files.iter().map(AsRef::as_ref);
        let Some(filter) = conjunction(filters.iter().cloned()).filter(|_| files.len() > 0) else {
            return Ok(files.collect());
        };
        let filter = state.create_physical_expr(filter, &DFSchema::try_from(Arc::clone(&self.schema))?)?;
        let Some(predicate) = PruningPredicateBuilder::new().with_file_schema(Arc::clone(&self.schema)).build(filter)
        else {
            return Ok(files.collect());
        };
        let bounds = files.clone().map(|file| Arc::new(self.bounds(file))).collect();
        let may_match = predicate.prune(&PrunableStatistics::new(bounds, Arc::clone(&self.schema)))?;
        Ok(files.zip(may_match).filter_map(|(file, may_match)| may_match.then_some(file)).collect())
    }

    /// Partition values come from the log or the folders, and DataFusion wants their columns last.
    fn scan_files(
        &self,
        state: &dyn Session,
        files: &[&DataFile],
        projection: Option<&Vec<usize>>,
        ranges: Option<Expr>,
        limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let is_constant = |field: &FieldRef| self.view.stored.partition_columns.contains(field.name());
        let (constant, in_files): (Vec<_>, Vec<_>) = self.schema.fields().iter().cloned().partition(is_constant);
        let table =
            TableSchema::builder(Arc::new(Schema::new(in_files))).with_table_partition_cols(constant.clone()).build();
        let wanted = project_schema(&self.schema, projection)?;
        let projection = wanted
            .fields()
            .iter()
            .map(|field| table.table_schema().index_of(field.name()))
            .collect::<Result<_, _>>()?;
        let on_disk = files_to_scan(files.iter().copied(), state.config().get_extension::<KeepsOrder>().is_some());
        let listed = on_disk.iter().map(|file| {
            let mut listed = PartitionedFile::new("", file.bytes).with_extension(file.in_use.clone());
            (listed.object_meta.location, listed.arrow_schema) = (file.location.clone(), file.types.clone());
            if let Some(rows) = file.selection() {
                listed = listed.with_extension(ParquetRowSelection::new(rows));
            }
            for field in &constant {
                listed
                    .partition_values
                    .push(partition_value(file, field)?.map_or_else(|| field.data_type().try_into(), Ok)?);
            }
            Ok(listed)
        });
        let rows = Precision::Exact(files.iter().map(|file| file.rows() as usize).sum());
        let statistics = Statistics::new_unknown(table.table_schema()).with_num_rows(rows);
        let columns = DFSchema::try_from(Arc::clone(table.table_schema()))?;
        let mut source = ParquetSource::new(table).with_table_parquet_options(state.table_options().parquet.clone());
        if let Some(ranges) = ranges {
            source = source.with_predicate(state.create_physical_expr(ranges, &columns)?);
        }
        let config = FileScanConfigBuilder::new(ObjectStoreUrl::parse(STORE_URL)?, Arc::new(source))
            .with_file_group(FileGroup::new(listed.collect::<Result<_>>()?))
            .with_statistics(statistics)
            .with_projection_indices(Some(projection))?
            .with_limit(limit);
        Ok(DataSourceExec::from_data_source(config.build()))
    }

    /// Puts the tiles of each file back in the order that their rows came in.
    fn in_order(&self, files: &[&DataFile]) -> Arc<dyn TableProvider> {
        let files: Arc<[DataFile]> = files.iter().copied().cloned().collect();
        let fetch = move |wanted: crate::Wanted| {
            let files = Arc::clone(&files);
            let rows = move || {
                let (files, columns) = (Arc::clone(&files), Arc::clone(&wanted.columns));
                let mut batches = (0..files.len()).flat_map(move |at| {
                    let (read, failed) = files[at]
                        .read(&columns)
                        .map_or_else(|error| (None, Some(Err(error))), |read| (Some(read), None));
                    read.into_iter().flatten().chain(failed)
                });
                futures::stream::iter(std::iter::from_fn(move || tokio::task::block_in_place(|| batches.next())))
                    .boxed()
            };
            Ok(vec![Box::new(rows) as crate::Part])
        };
        Source::fetched(Arc::clone(&self.schema), fetch).provider(&self.name, false)
    }

    /// Only for pruning, which takes nothing but "exact" bounds. A plan would answer `max()` from them.
    fn bounds(&self, file: &DataFile) -> Statistics {
        let mut statistics = Statistics::new_unknown(&self.schema);
        for (column, field) in statistics.column_statistics.iter_mut().zip(self.schema.fields()) {
            let [low, high] = match (file.range(field.name()), field.data_type()) {
                _ if let Ok(Some(value)) = partition_value(file, field) => [value.clone(), value],
                (Some(ValueRange::Integer(low, high)), DataType::Int64) => [low, high].map(ScalarValue::from),
                (Some(ValueRange::Double(low, high)), DataType::Float64) => [low, high].map(ScalarValue::from),
                (Some(ValueRange::Time(low, high)), DataType::Timestamp(_, zone)) => {
                    [low, high].map(|micros| ScalarValue::TimestampMicrosecond(Some(micros), zone.clone()))
                }
                (_, data_type) => match ScalarValue::try_from(data_type) {
                    Ok(unknown) => [unknown.clone(), unknown],
                    Err(_) => continue,
                },
            };
            (column.min_value, column.max_value) = (Precision::Exact(low), Precision::Exact(high));
        }
        statistics
    }
}

fn partition_value(file: &DataFile, field: &Field) -> Result<Option<ScalarValue>> {
    let typed =
        |text| ScalarValue::try_from_array(&typed_value(field.name(), text, field.data_type()).map_err(pass_on)?, 0);
    file.partition.value(field.name()).map(typed).transpose()
}

impl TableProvider for LakeTable {
    fn schema(&self) -> SchemaRef {
        Arc::clone(&self.schema)
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    fn supports_filters_pushdown(&self, filters: &[&Expr]) -> Result<Vec<TableProviderFilterPushDown>> {
        Ok(vec![TableProviderFilterPushDown::Inexact; filters.len()])
    }

    scan_of!(LakeTable);
}

impl LakeTable {
    async fn plan_scan(
        &self,
        state: &dyn Session,
        projection: Option<&Vec<usize>>,
        filters: &[Expr],
        limit: Option<usize>,
    ) -> Scanned {
        let mut parts: Vec<Arc<dyn ExecutionPlan>> = Vec::new();
        let ranges = conjunction(filters.iter().filter_map(limna_functions::implied_ranges));
        let files = self.files_for(state, &[filters, ranges.as_slice()].concat())?;
        let may_be_tiled = self.view.schema.index_of(stored::PLACE_COLUMN).is_ok()
            && files.iter().any(|file| file.rows() >= FEWEST_TILED_ROWS);
        if may_be_tiled && state.config().get_extension::<KeepsOrder>().is_some() {
            parts.push(self.in_order(&files).scan(state, projection, &[], limit).await?);
        } else if !files.is_empty() {
            parts.push(self.scan_files(state, &files, projection, ranges, limit)?);
        }
        if parts.is_empty() || !self.view.batches.is_empty() {
            let schema = project_schema(&self.schema, projection)?;
            let batches = self.view.batches.iter().map(|batch| conform(batch, &schema).map_err(pass_on));
            parts.push(MemorySourceConfig::try_new_exec(&[batches.collect::<Result<_>>()?], schema, None)?);
        }
        if parts.len() > 1 && state.config().get_extension::<KeepsOrder>().is_some() {
            return crate::in_turn::one_after_another(UnionExec::try_new(parts)?);
        }
        UnionExec::try_new(parts)
    }
}
