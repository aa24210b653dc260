//! `neighbours`, `shortest_paths`, `reachable` and `connected_groups`: questions to any table of edges.

mod answers;
mod search;

use std::sync::Arc;

use arrow::compute::concat_batches;
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::{Column, ScalarValue};
use datafusion::error::Result;
use datafusion::execution::TaskContext;
use datafusion::execution::memory_pool::MemoryConsumer;
use datafusion::logical_expr::type_coercion::binary::comparison_coercion;
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder, TableType, cast};
use datafusion::physical_plan::{ExecutionPlan, execute_stream};
use futures::{StreamExt, TryStreamExt};
use limna_formats::time_type;
use limna_model::names::{free_name, same_column, suggest};

use crate::boxing::{Scanned, scan_of};
use crate::errors::explain;
use crate::stopping::Stop;
use crate::windows::Call;
use crate::{Catalog, Source};

/// Beside its row: its place in the graph, and its share of the nodes.
const BYTES_OF_AN_EDGE: usize = 96;

/// The parameters of the function of that name, and a call to show.
pub(crate) fn usage(function: &str) -> Option<(&'static [&'static str], &'static str)> {
    Some(match function {
        "neighbours" => {
            (&["edges", "start", "hops", "source", "target", "directed"], "neighbours('encounters', 'Ada', hops => 2)")
        }
        "shortest_paths" => (
            &["edges", "start", "goal", "weight", "source", "target", "directed"],
            "shortest_paths('legs', 'Oslo', 'Bergen', weight => 'hours')",
        ),
        "reachable" => (
            &["edges", "start", "time", "until", "since", "source", "target", "directed"],
            "reachable('encounters', 'Ada', time => 'began', until => 'ended')",
        ),
        "connected_groups" => (&["edges", "source", "target", "directed"], "connected_groups('encounters')"),
        _ => return None,
    })
}

/// Nodes are given as text.
#[derive(Clone, Debug)]
enum Question {
    Neighbours { start: String, hops: u64 },
    Paths { start: String, goal: Option<String> },
    Reachable { start: String, since: i64 },
    Groups,
}

#[derive(Clone, Debug)]
pub(crate) struct GraphTable {
    /// The two ends, then the weight or the two times if the question has them, and then the columns that are carried along.
    edges: LogicalPlan,
    first_carried: usize,
    question: Question,
    is_directed: bool,
    schema: SchemaRef,
}

struct Planning<'a> {
    call: Call<'a>,
    rows: LogicalPlan,
}

impl Planning<'_> {
    /// With its type.
    fn column(&mut self, parameter: &str, usual: Option<usize>) -> Result<Option<(Column, DataType)>> {
        let (schema, given) = (self.rows.schema(), self.call.value(parameter)?);
        let names = || schema.fields().iter().map(|field| field.name().as_str());
        let at = match given.as_ref().map(|own| own.try_as_str().flatten()) {
            None => usual.filter(|at| *at < schema.fields().len()),
            Some(None) => {
                return Err(self.call.wrong(&format!("{parameter} must be a column's name in single quotes")));
            }
            Some(Some(name)) => Some(names().position(|own| same_column(own, name)).ok_or_else(|| {
                self.call.wrong(&format!(
                    "The edges have no column {name}. {}",
                    suggest(name, names()).trim_end_matches(['.', '?'])
                ))
            })?),
        };
        Ok(at.map(|at| (schema.qualified_field(at).into(), schema.field(at).data_type().clone())))
    }

    fn typed(&mut self, parameter: &str, wanted: &DataType, kind: &str) -> Result<Option<ScalarValue>> {
        let typed = |own: ScalarValue| own.cast_to(wanted).ok().filter(|own| !own.is_null());
        let given = self.call.value(parameter)?.map(typed);
        given.map(|own| own.ok_or_else(|| self.call.wrong(&format!("{parameter} must be {kind}")))).transpose()
    }

    fn node(&mut self, parameter: &str, node_type: &DataType) -> Result<Option<String>> {
        let node =
            self.typed(parameter, node_type, &format!("a node, and those are {}", limna_formats::ddl_name(node_type)))?;
        node.map(|own| Ok(own.cast_to(&DataType::Utf8)?.to_string())).transpose()
    }
}

impl GraphTable {
    pub(crate) fn plan(function: &str, mut call: Call<'_>) -> Result<Self> {
        let mut own = Planning { rows: call.rows("edges")?, call };
        let ends = own.column("source", Some(0))?.zip(own.column("target", Some(1))?);
        let ((source, source_type), (target, target_type)) = ends
            .filter(|(source, target)| source != target)
            .ok_or_else(|| own.call.wrong("The edges need two columns for their ends"))?;
        let is_mixed = source_type.is_string() != target_type.is_string();
        let node_type = comparison_coercion(&source_type, &target_type)
            .filter(|own| !is_mixed && !own.is_string() && !own.is_nested());
        let node_type = node_type.filter(|own| !own.is_null()).unwrap_or(DataType::Utf8);
        let mut read = vec![(source.clone(), node_type.clone()), (target.clone(), node_type.clone())];
        let mut fields = vec![("source", node_type.clone()), ("target", node_type.clone()), ("hops", DataType::Int64)];
        let start = own.node("start", &node_type)?.ok_or_else(|| own.call.wrong("It needs the node to start from"));
        let question = match function {
            "neighbours" => {
                let hops = own.typed("hops", &DataType::UInt64, "a whole number, 0 or more")?;
                Question::Neighbours { start: start?, hops: hops.map_or(Ok(1), u64::try_from)? }
            }
            "shortest_paths" => {
                read.extend(own.column("weight", None)?.map(|(column, _)| (column, DataType::Float64)));
                fields.push(("cost", DataType::Float64));
                Question::Paths { start: start?, goal: own.node("goal", &node_type)? }
            }
            "reachable" => {
                let time = own
                    .column("time", None)?
                    .ok_or_else(|| own.call.wrong("It needs the column with each edge's time"))?;
                let until = own.column("until", None)?.unwrap_or_else(|| time.clone());
                if let Some((column, _)) = [&time, &until].into_iter().find(|(_, own)| own.is_numeric()) {
                    return Err(own.call.wrong(&format!("{} has numbers, and no times", column.name)));
                }
                read.extend([(time.0, time_type()), (until.0, time_type())]);
                fields.push(("reached_at", time_type()));
                let since = own.typed("since", &time_type(), "a time")?;
                let since = if let Some(ScalarValue::TimestampMicrosecond(Some(micros), _)) = since {
                    micros
                } else {
                    i64::MIN
                };
                Question::Reachable { start: start?, since }
            }
            _ => {
                fields = vec![("node", node_type.clone()), ("first_node", node_type), ("size", DataType::Int64)];
                Question::Groups
            }
        };
        let is_directed = own.typed("directed", &DataType::Boolean, "true or false")? == Some(true.into());
        let (first_carried, rows) = (read.len(), own.rows);
        let mut fields = Vec::from_iter(fields.into_iter().map(|(name, kind)| Field::new(name, kind, true)));
        let mut read = Vec::from_iter(read.into_iter().map(|(column, kind)| cast(Expr::Column(column), kind)));
        for (column, field) in rows.schema().columns().into_iter().zip(rows.schema().fields()) {
            if column != source && column != target && !matches!(question, Question::Groups) {
                let name = free_name(field.name(), |name| fields.iter().any(|own| own.name() == name));
                fields.push(Field::new(name, field.data_type().clone(), true));
                read.push(Expr::Column(column));
            }
        }
        let read = read.into_iter().enumerate().map(|(at, own)| own.alias(format!("edge_{at}")));
        let edges = LogicalPlanBuilder::from(rows).project(read)?.build()?;
        Ok(Self { edges, first_carried, question, is_directed, schema: Arc::new(Schema::new(fields)) })
    }

    /// All edges are held in memory, and count against the query's.
    async fn ask(self, edges: Arc<dyn ExecutionPlan>, context: Arc<TaskContext>) -> Result<arrow::array::RecordBatch> {
        let (stop, memory) = (Stop::default(), MemoryConsumer::new("a graph's edges").register(context.memory_pool()));
        let (mut rows, mut batches) = (execute_stream(stop.fit(Arc::clone(&edges))?, context)?, Vec::new());
        while let Some(batch) = rows.try_next().await? {
            memory.try_grow(2 * batch.get_array_memory_size() + BYTES_OF_AN_EDGE * batch.num_rows())?;
            batches.push(batch);
        }
        let edges = concat_batches(&edges.schema(), &std::mem::take(&mut batches))?;
        tokio::task::block_in_place(|| self.answer(&edges))
    }
}

impl TableProvider for GraphTable {
    fn schema(&self) -> SchemaRef {
        Arc::clone(&self.schema)
    }

    fn table_type(&self) -> TableType {
        TableType::View
    }

    scan_of!(GraphTable);
}

impl GraphTable {
    async fn plan_scan(
        &self,
        state: &dyn Session,
        projection: Option<&Vec<usize>>,
        _: &[Expr],
        limit: Option<usize>,
    ) -> Scanned {
        let (table, edges, context) = (self.clone(), state.create_physical_plan(&self.edges).await?, state.task_ctx());
        let rows = move || {
            // A plan can be run only once.
            let edges = datafusion::physical_plan::execution_plan::reset_plan_states(Arc::clone(&edges));
            let (table, context) = (table.clone(), Arc::clone(&context));
            let answer = futures::stream::once(async move { table.ask(edges?, context).await });
            answer.map_err(|error| explain(&error, &Catalog::new(Vec::new()))).boxed()
        };
        Source::stream(self.schema(), rows).provider("", false).scan(state, projection, &[], limit).await
    }
}
