//! From rows of edges to a graph, and from what is found in it back to rows.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, Float64Array, Int64Array, RecordBatch, TimestampMicrosecondArray, UInt32Array,
};
use arrow::compute::{cast, concat, rank, take};
use arrow::datatypes::{DataType, Float64Type, TimestampMicrosecondType};
use datafusion::error::Result;
use limna_model::Error;
use petgraph::graph::NodeIndex;

use super::search::{self, Graph, Step};
use super::{GraphTable, Question};
use crate::errors::pass_on;

struct Network {
    graph: Graph,
    /// Their values in order, so that a tie does not depend on the order of the rows.
    nodes: ArrayRef,
    names: ArrayRef,
}

impl Network {
    /// A row with a null end is no edge, though its other end is a node.
    fn of(edges: &RecordBatch, is_directed: bool) -> Result<Self> {
        let (ends, rows) = (concat(&[edges.column(0), edges.column(1)])?, edges.num_rows());
        if u32::try_from(ends.len()).is_err() {
            return Err(pass_on(Error::invalid("A graph has 2 billion edges at most. Filter them in a subquery.")));
        }
        let ranks = rank(&ends, None)?;
        let mut firsts = Vec::from_iter((0..ends.len() as u32).filter(|&at| ends.is_valid(at as usize)));
        firsts.sort_unstable_by_key(|&at| ranks[at as usize]);
        firsts.dedup_by_key(|at| ranks[*at as usize]);
        let (mut graph, mut by_rank) = (Graph::with_capacity(firsts.len(), rows), vec![None; ends.len() + 1]);
        firsts.iter().for_each(|&at| by_rank[ranks[at as usize] as usize] = Some(graph.add_node(())));
        for row in 0..rows {
            if let [Some(source), Some(target)] = [row, rows + row].map(|at| by_rank[ranks[at] as usize]) {
                graph.add_edge(source, target, row as u32);
                if !is_directed {
                    graph.add_edge(target, source, row as u32);
                }
            }
        }
        let nodes = take(&ends, &UInt32Array::from(firsts), None)?;
        Ok(Self { graph, names: cast(&nodes, &DataType::Utf8)?, nodes })
    }

    fn find(&self, name: &str) -> Option<NodeIndex> {
        self.names.as_string::<i32>().iter().position(|own| own == Some(name)).map(NodeIndex::new)
    }

    fn values(&self, nodes: impl Iterator<Item = NodeIndex>) -> Result<ArrayRef> {
        Ok(take(&self.nodes, &UInt32Array::from_iter_values(nodes.map(|own| own.index() as u32)), None)?)
    }

    /// Fails for the first edge whose row `is_fit` refuses.
    fn check(&self, is_fit: impl Fn(usize) -> bool, need: &str) -> Result<()> {
        let Some(edge) = self.graph.raw_edges().iter().find(|own| !is_fit(own.weight as usize)) else { return Ok(()) };
        let [source, target] =
            [edge.source(), edge.target()].map(|own| self.names.as_string::<i32>().value(own.index()));
        Err(pass_on(Error::invalid(format!(
            "The edge from {source} to {target} needs {need}. Mend or leave out such edges in a subquery."
        ))))
    }
}

impl GraphTable {
    pub(super) fn answer(&self, edges: &RecordBatch) -> Result<RecordBatch> {
        let network = Network::of(edges, self.is_directed)?;
        let graph = &network.graph;
        let columns = match &self.question {
            Question::Groups => {
                let members = search::groups(graph);
                let sizes = Int64Array::from_iter_values(members.iter().map(|own| own.2 as i64));
                let (nodes, firsts) = (members.iter().map(|own| own.0), members.iter().map(|own| own.1));
                vec![network.values(nodes)?, network.values(firsts)?, Arc::new(sizes)]
            }
            Question::Neighbours { start, hops } => {
                let mut steps =
                    network.find(start).map(|start| search::cheapest(graph, start, |_| 1.0)).unwrap_or_default();
                steps.retain(|step| step.hops <= *hops);
                self.of_steps(&network, edges, &steps, None)?
            }
            Question::Paths { start, goal } => {
                let weights = (self.first_carried > 2).then(|| edges.column(2).as_primitive::<Float64Type>());
                let is_fit =
                    |row| weights.is_none_or(|own| own.is_valid(row) && (0.0..f64::INFINITY).contains(&own.value(row)));
                network.check(is_fit, "a weight of 0 or more")?;
                let weight = |row: u32| weights.map_or(1.0, |own| own.value(row as usize));
                let mut steps =
                    network.find(start).map(|start| search::cheapest(graph, start, weight)).unwrap_or_default();
                if let Some(goal) = goal {
                    steps = network.find(goal).map(|goal| search::way_to(goal, &steps)).unwrap_or_default();
                }
                let costs = Float64Array::from_iter_values(steps.iter().map(|step| step.label));
                self.of_steps(&network, edges, &steps, Some(Arc::new(costs)))?
            }
            Question::Reachable { start, since } => {
                let [from, until] = [2, 3].map(|at| edges.column(at).as_primitive::<TimestampMicrosecondType>());
                network.check(
                    |row| from.is_valid(row) && (until.is_null(row) || until.value(row) >= from.value(row)),
                    "a time that is not after its end",
                )?;
                let period = |row: u32| {
                    let row = row as usize;
                    (from.value(row), if until.is_valid(row) { until.value(row) } else { i64::MAX })
                };
                let steps =
                    network.find(start).map(|start| search::earliest(graph, start, *since, period)).unwrap_or_default();
                let times = TimestampMicrosecondArray::from_iter_values(steps.iter().map(|step| step.label));
                self.of_steps(&network, edges, &steps, Some(Arc::new(times.with_timezone("UTC"))))?
            }
        };
        let typed = columns.iter().zip(self.schema.fields()).map(|(column, field)| cast(column, field.data_type()));
        Ok(RecordBatch::try_new(Arc::clone(&self.schema), typed.collect::<Result<_, _>>()?)?)
    }

    fn of_steps<T>(
        &self,
        network: &Network,
        edges: &RecordBatch,
        steps: &[Step<T>],
        labels: Option<ArrayRef>,
    ) -> Result<Vec<ArrayRef>> {
        let (sources, targets) = (steps.iter().map(|own| own.source), steps.iter().map(|own| own.target));
        let hops = Int64Array::from_iter_values(steps.iter().map(|own| own.hops as i64));
        let rows = UInt32Array::from_iter_values(steps.iter().map(|own| own.row));
        let carried = edges.columns()[self.first_carried..].iter().map(|column| Ok(take(column, &rows, None)?));
        let own = [network.values(sources)?, network.values(targets)?, Arc::new(hops)];
        own.into_iter().chain(labels).map(Ok).chain(carried).collect()
    }
}
