//! From a logical plan to operators, or to the reason why its state would grow without limit.

use std::collections::BTreeSet;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{DataType, Schema, SchemaRef};
use datafusion::catalog::TableProvider;
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::common::{JoinType, NullEquality, plan_err};
use datafusion::datasource::source_as_provider;
use datafusion::error::Result;
use datafusion::execution::SessionState;
use datafusion::logical_expr::physical_planning_context::PhysicalPlanningContext;
use datafusion::logical_expr::{self as logical, Expr, ExprSchemable, LogicalPlan, TableScan, Volatility};
use datafusion::physical_expr::aggregate::LoweredAggregateBuilder;
use limna_functions::events::Detector;

use super::aggregate::Aggregate;
use super::events::Events;
use super::join::Join;
use super::matching::Matcher;
use super::newest::Newest;
use super::operator::{
    Constant, Delta, Expression, Operator, Read, RowByRow, Turn, Union, batch, evaluate, filtered, renamed,
};
use super::rerun::{Rerun, Slot, nullable, run};
use super::rows::{Bag, Codec};
use super::sliding::{End, Sliding};
use super::tally::Tally;
use super::{Followed, History};
use crate::errors::pass_on;
use crate::scan::LakeTable;
use crate::views::GuardedTable;
use crate::windows::{EventTable, Extent, Timeline, WindowEnd, WindowTable};

pub(super) struct Node {
    operator: Box<dyn Operator>,
    inputs: Vec<Node>,
    pub(super) schema: SchemaRef,
    /// Its result has no limit on its size.
    pub(super) grows: bool,
    /// Rows may leave its result.
    pub(super) retracts: bool,
    /// It, or a node below it, depends on earlier rows.
    pub(super) remembers: bool,
    pub(super) slides: bool,
    pub(super) is_sorted: bool,
}

impl Node {
    fn new(operator: impl Operator + 'static, inputs: Vec<Self>, schema: SchemaRef) -> Self {
        let any = |has: fn(&Self) -> bool| inputs.iter().any(has);
        let [grows, retracts, remembers, slides] =
            [any(|own| own.grows), any(|own| own.retracts), any(|own| own.remembers), any(|own| own.slides)];
        Self { operator: Box::new(operator), inputs, schema, grows, retracts, remembers, slides, is_sorted: false }
    }

    /// For one that holds a limited result, from which rows leave.
    fn holding(self) -> Self {
        Self { grows: false, retracts: true, remembers: true, ..self }
    }

    fn then(self, schema: SchemaRef, change: impl FnMut(&RecordBatch) -> Result<RecordBatch> + Send + 'static) -> Self {
        Self::new(RowByRow(change), vec![self], schema)
    }

    pub(super) fn step(&mut self, turn: &Turn<'_>) -> Result<Delta> {
        let inputs = self.inputs.iter_mut().map(|input| input.step(turn)).collect::<Result<_>>()?;
        self.operator.step(turn, inputs)
    }

    pub(super) fn bytes(&self) -> usize {
        self.operator.bytes() + self.inputs.iter().map(Self::bytes).sum::<usize>()
    }

    pub(super) fn next_slide(&self, input: usize, goal: i64) -> Option<i64> {
        let below = self.inputs.iter().filter(|own| own.slides).filter_map(|own| own.next_slide(input, goal));
        below.chain(self.operator.next_slide(input, goal)).min()
    }

    pub(super) fn sorted(&self) -> Option<RecordBatch> {
        self.operator.whole_result().filter(|_| self.is_sorted)
    }

    fn must_be_limited(&self, what: &str) -> Result<()> {
        match self.grows {
            true => plan_err!(
                "{what} would have to keep all that ever arrives. Give each stream a window, such as [PAST 1 HOUR] or \
                 [PARTITION BY id LAST 1]"
            ),
            false => Ok(()),
        }
    }
}

/// Which table without a window is followed in a part of the plan.
#[derive(Clone, Copy)]
enum Follows {
    None,
    /// The first of each branch of a union.
    First {
        history: History,
        only_in_time: bool,
    },
}

pub(super) struct Builder {
    state: Arc<SessionState>,
    followed: Vec<Followed>,
    lookups: BTreeSet<String>,
}

fn provider(scan: &TableScan) -> Option<Arc<dyn TableProvider>> {
    source_as_provider(&scan.source).ok()
}

fn lake_table(plan: &LogicalPlan) -> Option<String> {
    let LogicalPlan::TableScan(scan) = plan else { return None };
    let table = provider(scan)?;
    if let Some(view) = table.downcast_ref::<GuardedTable>() {
        return view.followed().cloned();
    }
    Some(table.downcast_ref::<LakeTable>()?.name.clone()).filter(|name| !name.is_empty())
}

fn has_window(plan: &LogicalPlan) -> bool {
    let is_window =
        |own: Arc<dyn TableProvider>| own.is::<WindowTable>() || own.is::<EventTable>() || own.is::<WindowEnd>();
    let found = plan.apply_with_subqueries(|node| match node {
        LogicalPlan::TableScan(scan) if provider(scan).is_some_and(is_window) => Ok(TreeNodeRecursion::Stop),
        _ => Ok(TreeNodeRecursion::Continue),
    });
    matches!(found, Ok(TreeNodeRecursion::Stop))
}

fn changes(plan: &LogicalPlan, follows: Follows) -> bool {
    has_window(plan) || (matches!(follows, Follows::First { .. }) && first_table(plan).is_some())
}

fn first_table(plan: &LogicalPlan) -> Option<String> {
    let branches = if matches!(plan, LogicalPlan::Union(_)) { usize::MAX } else { 1 };
    lake_table(plan).or_else(|| plan.inputs().into_iter().take(branches).find_map(first_table))
}

/// How far down the sort is that gives the plan's result its order.
fn depth_of_sort(plan: &LogicalPlan) -> Option<usize> {
    match plan {
        LogicalPlan::Sort(_) => Some(0),
        LogicalPlan::Projection(_) | LogicalPlan::Limit(_) | LogicalPlan::SubqueryAlias(_) => {
            Some(depth_of_sort(plan.inputs()[0])? + 1)
        }
        _ => None,
    }
}

/// Or calls any other function that gives another answer the next time.
pub(super) fn asks_the_time(plan: &LogicalPlan) -> Result<bool> {
    let is_fickle = |expr: &Expr| {
        Ok(matches!(expr, Expr::ScalarFunction(call) if call.func.signature().volatility != Volatility::Immutable))
    };
    let found = plan.apply_with_subqueries(|node| {
        node.apply_expressions(|expr| {
            Ok(if expr.exists(is_fickle)? { TreeNodeRecursion::Stop } else { TreeNodeRecursion::Continue })
        })
    });
    Ok(found? == TreeNodeRecursion::Stop)
}

impl Builder {
    pub(super) fn new(state: Arc<SessionState>) -> Self {
        Self { state, followed: Vec::new(), lookups: BTreeSet::new() }
    }

    pub(super) fn finish(self) -> (Vec<Followed>, Vec<String>) {
        (self.followed, self.lookups.into_iter().collect())
    }

    pub(super) fn root(&mut self, plan: &LogicalPlan) -> Result<Node> {
        let follows = if has_window(plan) {
            Follows::None
        } else {
            Follows::First { history: History::All, only_in_time: false }
        };
        let optimized = self.state.optimize(plan)?;
        let root = match depth_of_sort(&optimized).filter(|_| changes(&optimized, follows)) {
            Some(depth) => Node { is_sorted: true, ..self.rerun(&optimized, follows, depth)? },
            None => self.node(&optimized, follows)?,
        };
        // The optimizer drops a table from which no row can pass.
        if let Some(object) = first_table(plan).filter(|_| self.followed.is_empty()) {
            self.follow(&object, &Arc::new(Schema::empty()), History::Nothing);
        }
        if self.followed.is_empty() {
            return plan_err!(
                "This reads none of the lake's own tables first, so nothing can arrive for it. Run it as an ordinary query"
            );
        }
        Ok(root)
    }

    fn follow(&mut self, object: &str, reads: &SchemaRef, history: History) -> usize {
        let at = self.followed.iter().position(|own| own.object == object).unwrap_or_else(|| {
            self.followed.push(Followed {
                object: object.to_owned(),
                reads: Arc::clone(reads),
                event_time: None,
                delay: None,
                history,
            });
            self.followed.len() - 1
        });
        let own = &mut self.followed[at];
        let more = reads.fields().iter().filter(|field| own.reads.index_of(field.name()).is_err());
        own.reads = Arc::new(Schema::new(own.reads.fields().iter().chain(more).cloned().collect::<Vec<_>>()));
        own.history = own.history.max(history);
        at
    }

    fn follow_time(&mut self, timeline: &Timeline) -> Result<usize> {
        if !timeline.is_in_lake() {
            return plan_err!(
                "{} is not one of the lake's own tables, and only those can be followed. Query it instead",
                timeline.name
            );
        }
        let input = self.follow(&timeline.object, &Arc::new(Schema::empty()), History::Recent(0));
        self.followed[input].event_time = Some(timeline.event_time.clone());
        Ok(input)
    }

    fn expressions<'a>(&self, all: impl IntoIterator<Item = &'a Expr>, input: &LogicalPlan) -> Result<Vec<Expression>> {
        all.into_iter().map(|own| self.state.create_physical_expr(own.clone(), input.schema())).collect()
    }

    fn constant(&mut self, plan: &LogicalPlan) -> Result<RecordBatch> {
        plan.apply_with_subqueries(|node| {
            self.lookups.extend(lake_table(node));
            Ok(TreeNodeRecursion::Continue)
        })?;
        run(&self.state, plan)
    }

    #[recursive::recursive]
    fn node(&mut self, plan: &LogicalPlan, follows: Follows) -> Result<Node> {
        let schema = nullable(plan);
        if !changes(plan, follows) {
            return Ok(Node { remembers: true, ..Node::new(Constant(Some(self.constant(plan)?)), Vec::new(), schema) });
        }
        let own = Arc::clone(&schema);
        Ok(match plan {
            LogicalPlan::TableScan(scan) => self.scan(plan, scan, follows)?,
            LogicalPlan::SubqueryAlias(alias) => {
                self.node(&alias.input, follows)?.then(schema, move |rows| renamed(&own, rows))
            }
            LogicalPlan::Filter(filter) => {
                let condition = self.state.create_physical_expr(filter.predicate.clone(), filter.input.schema())?;
                self.node(&filter.input, follows)?.then(schema, move |rows| filtered(&condition, rows))
            }
            LogicalPlan::Projection(projection) => {
                let columns = self.expressions(&projection.expr, &projection.input)?;
                self.node(&projection.input, follows)?
                    .then(schema, move |rows| batch(&own, evaluate(&columns, rows)?, rows.num_rows()))
            }
            LogicalPlan::Union(union) => Node::new(
                Union(own),
                union.inputs.iter().map(|input| self.node(input, follows)).collect::<Result<_>>()?,
                schema,
            ),
            LogicalPlan::Unnest(unnest) => {
                let ((slot, rows), state) = (Slot::replacing(&unnest.input)?, Arc::clone(&self.state));
                let plan = LogicalPlan::Unnest(logical::Unnest { input: Arc::new(rows), ..unnest.clone() });
                self.node(&unnest.input, follows)?
                    .then(schema, move |rows| slot.fill(rows).and_then(|()| run(&state, &plan)))
            }
            LogicalPlan::Aggregate(aggregate) if !matches!(aggregate.group_expr[..], [Expr::GroupingSet(_)]) => {
                self.aggregate(aggregate, schema, follows)?
            }
            LogicalPlan::Join(join) if !join.null_aware => self.join(join, schema, follows)?,
            LogicalPlan::Explain(_) | LogicalPlan::Analyze(_) | LogicalPlan::RecursiveQuery(_) => {
                return plan_err!("EXPLAIN and WITH RECURSIVE cannot be continuous. Run it as an ordinary query");
            }
            _ => self.rerun(plan, follows, 0)?,
        })
    }

    fn scan(&mut self, plan: &LogicalPlan, scan: &TableScan, follows: Follows) -> Result<Node> {
        let (table, schema) = (source_as_provider(&scan.source)?, nullable(plan));
        if let Some(window) = table.downcast_ref::<WindowTable>() {
            return self.window(window, scan, schema);
        }
        if let Some(events) = table.downcast_ref::<EventTable>() {
            return self.events(events, scan, schema);
        }
        if let Some(WindowEnd { timeline, slide }) = table.downcast_ref() {
            let end =
                End { input: self.follow_time(timeline)?, slide: *slide, schema: Arc::clone(&schema), shown: None };
            return Ok(Node::new(end, Vec::new(), schema).holding());
        }
        let (Some(object), Follows::First { history, only_in_time }) = (lake_table(plan), follows) else {
            return plan_err!("{} cannot be followed", scan.table_name);
        };
        let read = |builder: &mut Self, schema: SchemaRef| {
            let read =
                Read { input: builder.follow(&object, &schema, history), schema: Arc::clone(&schema), only_in_time };
            Node { grows: true, ..Node::new(read, Vec::new(), schema) }
        };
        let Some(view) = table.downcast_ref::<GuardedTable>() else { return Ok(read(self, schema)) };
        let (reads, apply) = view.row_by_row(Arc::clone(&self.state), Arc::clone(&schema), &scan.filters)?;
        let rows = read(self, reads);
        self.followed
            .iter_mut()
            .filter(|own| own.object == object)
            .for_each(|own| own.delay = own.delay.max(view.guard.rules.delay));
        Ok(rows.then(schema, apply))
    }

    fn window(&mut self, window: &WindowTable, scan: &TableScan, schema: SchemaRef) -> Result<Node> {
        let (more, history) = match window.extent {
            Extent::Between(..) => (Vec::new(), History::All),
            Extent::Past { range, slide } => (vec![window.time.clone()], History::Recent(range + slide.unwrap_or(0))),
            Extent::Last(_) => {
                ([window.keys.clone(), window.tie_breakers(), vec![window.time.clone()]].concat(), History::All)
            }
        };
        let more = more.into_iter().enumerate().map(|(at, own)| own.alias(format!("window {at}")));
        let rows = window
            .candidates(&scan.filters)?
            .project(window.columns(scan.projection.as_ref())?.into_iter().chain(more))?;
        let input = self.follow_time(&window.timeline)?;
        let rows = self.node(&self.state.optimize(&rows.build()?)?, Follows::First { history, only_in_time: false })?;
        Ok(match window.extent {
            Extent::Between(_, to) => {
                let own = Arc::clone(&schema);
                Node { grows: to.is_none(), ..rows.then(schema, move |rows| renamed(&own, rows)) }
            }
            Extent::Past { range, slide } => Node {
                slides: slide.is_some(),
                ..Node::new(Sliding::new(input, range, slide, &schema), vec![rows], schema).holding()
            },
            Extent::Last(_) if rows.retracts => {
                return plan_err!(
                    "A late fix may take an event back, which [LAST n] could not make up for. Use a window of time, or \
                     have an action write the events to a table"
                );
            }
            Extent::Last(count) => {
                Node::new(Newest::new(input, count, &schema, window.keys.len(), &rows.schema)?, vec![rows], schema)
                    .holding()
            }
        })
    }

    fn events(&mut self, events: &EventTable, scan: &TableScan, schema: SchemaRef) -> Result<Node> {
        if events.areas.as_ref().is_some_and(has_window) {
            return plan_err!(
                "The areas of a continuous query cannot have a window. Join on ST_DWithin, or use proximity_events"
            );
        }
        let areas = events.areas.as_ref().map(|areas| self.constant(&self.state.optimize(areas)?)).transpose()?;
        let operator = Events {
            input: self.follow_time(&events.timeline)?,
            detector: Detector::new(events.rule, events.max_gap, areas).map_err(pass_on)?,
            allowed_lateness: events.timeline.event_time.allowed_lateness,
            columns: scan.projection.clone().unwrap_or_else(|| (0..schema.fields().len()).collect()),
            schema: Arc::clone(&schema),
        };
        let follows = Follows::First { history: History::AsItCame, only_in_time: true };
        let fixes = self.node(&self.state.optimize(&events.fixes)?, follows)?;
        Ok(Node { grows: true, ..Node::new(operator, vec![fixes], schema).holding() })
    }

    fn aggregate(&mut self, aggregate: &logical::Aggregate, schema: SchemaRef, follows: Follows) -> Result<Node> {
        let (input, columns) = (self.node(&aggregate.input, follows)?, aggregate.input.schema());
        for key in &aggregate.group_expr {
            let kind = key.get_type(columns)?;
            if kind.is_temporal() || kind.is_floating() || kind == DataType::Binary {
                input.must_be_limited(&format!("Grouping by {}", key.human_display()))?;
            }
        }
        let (properties, context, mut tallies) =
            (self.state.execution_props(), PhysicalPlanningContext::default(), Vec::new());
        for function in &aggregate.aggr_expr {
            let lowered =
                LoweredAggregateBuilder::new(function, columns, &input.schema, properties, &context).build()?;
            let tally = Tally::new(lowered, &input.schema, input.retracts)?;
            let is_distinct =
                matches!(function.clone().unalias(), Expr::AggregateFunction(call) if call.params.distinct);
            let arguments = if is_distinct { "DISTINCT …" } else { "" };
            tally.hoards().map_or(Ok(()), |name| input.must_be_limited(&format!("{name}({arguments})")))?;
            tallies.push(tally);
        }
        let keys = self.expressions(&aggregate.group_expr, &aggregate.input)?;
        Ok(Node::new(Aggregate::new(keys, tallies, &input.schema, &schema)?, vec![input], schema).holding())
    }

    fn join(&mut self, join: &logical::Join, schema: SchemaRef, follows: Follows) -> Result<Node> {
        let (sides, follows) = ([&join.left, &join.right], [follows, Follows::None]);
        let both = join.left.schema().join(join.right.schema())?;
        let keys = [
            self.expressions(join.on.iter().map(|(left, _)| left), &join.left)?,
            self.expressions(join.on.iter().map(|(_, right)| right), &join.right)?,
        ];
        let left = nullable(&join.left);
        let matcher = Matcher {
            key_codec: Codec::new(keys[0].iter().map(|key| key.data_type(&left)).collect::<Result<Vec<_>>>()?)?,
            keys,
            nulls_match: join.null_equality == NullEquality::NullEqualsNull,
            filter: join.filter.clone().map(|filter| self.state.create_physical_expr(filter, &both)).transpose()?,
            both: Arc::new(Schema::new([&left.fields()[..], &nullable(&join.right).fields()[..]].concat())),
            left_columns: left.fields().len(),
            join_type: join.join_type,
            schema: Arc::clone(&schema),
        };
        // What becomes of a table's own rows depends on the whole stream, unless they only come with a partner.
        let may_look_up = |side: usize| {
            let join_type = if side == 0 { join.join_type.swap() } else { join.join_type };
            matches!(
                join_type,
                JoinType::Inner | JoinType::Left | JoinType::LeftSemi | JoinType::LeftAnti | JoinType::LeftMark
            )
        };
        if let Some(side) = (0..2).find(|&side| !changes(sides[side], follows[side]) && may_look_up(side)) {
            let mut table = matcher.index(side, self.constant(sides[side])?)?;
            return Ok(self
                .node(sides[1 - side], follows[1 - side])?
                .then(schema, move |rows| matcher.join(&mut table, rows)));
        }
        let inputs = vec![self.node(sides[0], follows[0])?, self.node(sides[1], follows[1])?];
        inputs.iter().try_for_each(|input| input.must_be_limited("This join"))?;
        Ok(Node::new(Join::new(matcher, [&inputs[0].schema, &inputs[1].schema])?, inputs, schema).holding())
    }

    /// It takes in the nodes down to `depth` too.
    fn rerun(&mut self, plan: &LogicalPlan, follows: Follows, depth: usize) -> Result<Node> {
        let (mut nodes, mut inputs) = (Vec::new(), Vec::new());
        let plan = self.with_slots(plan, follows, depth, &mut nodes, &mut inputs)?;
        let (state, schema) = (Arc::clone(&self.state), nullable(&plan));
        Ok(Node::new(Rerun { state, plan, inputs, result: None, is_outdated: true }, nodes, schema).holding())
    }

    fn with_slots(
        &mut self,
        plan: &LogicalPlan,
        mut follows: Follows,
        depth: usize,
        nodes: &mut Vec<Node>,
        slots: &mut Vec<(Slot, Bag)>,
    ) -> Result<LogicalPlan> {
        let mut inputs = Vec::new();
        for input in plan.inputs() {
            let follows = std::mem::replace(&mut follows, Follows::None);
            if depth > 0 {
                inputs.push(self.with_slots(input, follows, depth - 1, nodes, slots)?);
                continue;
            }
            let (node, (slot, rows)) = (self.node(input, follows)?, Slot::replacing(input)?);
            node.must_be_limited(match plan {
                LogicalPlan::Sort(_) => "ORDER BY",
                LogicalPlan::Limit(_) => "LIMIT",
                LogicalPlan::Window(_) => "A function with OVER",
                _ => "This query",
            })?;
            slots.push((slot, Bag::new(&node.schema)?));
            nodes.push(node);
            inputs.push(rows);
        }
        let mut inputs = inputs.into_iter();
        let replaced = plan
            .clone()
            .map_children(|own| Ok(datafusion::common::tree_node::Transformed::yes(inputs.next().unwrap_or(own))));
        replaced?.data.recompute_schema()
    }
}
