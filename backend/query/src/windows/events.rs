//! `fence_events`, `proximity_events` and `silence_events`, as tables. A scan takes all fixes in the order of their times.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::compute::concat_batches;
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::plan_datafusion_err;
use datafusion::error::{DataFusionError, Result};
use datafusion::logical_expr::planner::RelationPlannerContext;
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder, TableType, ident};
use datafusion::physical_plan::{collect, execute_stream};
use datafusion::sql::sqlparser::ast::FunctionArg;
use futures::{StreamExt, TryStreamExt};
use limna_formats::time_type;
use limna_functions::events::{Detector, Rule};
use limna_model::names::free_name;

use super::Call;
use super::planner::Windows;
use super::table::{Timeline, instant};
use crate::boxing::{Scanned, scan_of};
use crate::errors::{explain, pass_on};
use crate::fixes::Fixes;
use crate::table_functions::named;
use crate::{Catalog, Source};

/// Each with its parameters, and a call to show.
const FUNCTIONS: [(&str, &[&str], &str); 3] = [
    (
        "fence_events",
        &["fixes", "areas", "margin", "dwell", "max_gap"],
        "fence_events('ships', 'ports', margin => 50, dwell => INTERVAL '10 minutes')",
    ),
    ("proximity_events", &["fixes", "metres", "max_gap"], "proximity_events('ships', 100)"),
    ("silence_events", &["fixes", "after"], "silence_events('ships', INTERVAL '10 minutes')"),
];

pub(super) fn is_function(name: &str) -> bool {
    FUNCTIONS.iter().any(|(own, ..)| *own == name)
}

/// The geometry first, and then the other columns.
fn areas(rows: LogicalPlan) -> Result<LogicalPlan> {
    let (geometry, others): (Vec<_>, Vec<_>) =
        rows.schema().columns().into_iter().partition(|column| column.name.eq_ignore_ascii_case("geometry"));
    if geometry.len() != 1 {
        return Err(plan_datafusion_err!(
            "The areas need one column called geometry. Make it in a subquery, as in fence_events('ships', (SELECT \
                 name, ST_Buffer(ST_Point(lon, lat), 500) AS geometry FROM ports))"
        ));
    }
    LogicalPlanBuilder::from(rows).project(geometry.into_iter().chain(others).map(Expr::Column))?.build()
}

#[derive(Debug)]
pub(crate) struct EventTable {
    pub(crate) timeline: Timeline,
    /// Id, time, longitude and latitude.
    pub(crate) fixes: LogicalPlan,
    pub(crate) areas: Option<LogicalPlan>,
    pub(crate) rule: Rule,
    pub(crate) max_gap: Option<i64>,
    schema: SchemaRef,
}

impl EventTable {
    pub(super) fn plan(
        windows: &Windows,
        function: &str,
        arguments: &[FunctionArg],
        context: &mut dyn RelationPlannerContext,
    ) -> Result<Self> {
        let (_, parameters, example) = FUNCTIONS.into_iter().find(|(own, ..)| *own == function).unwrap_or(FUNCTIONS[0]);
        let mut call = Call::new(windows, context, (parameters, example), arguments)?;
        let name = call.text("fixes").ok_or_else(|| call.wrong("It needs the name of a table of fixes"))?;
        let relation = named(&windows.catalog, &name)?.records();
        let (timeline, table) = windows.open(relation)?;
        let fixes = Fixes::new(relation, table)?.valid(&windows.state)?.rows()?;
        let fixes = LogicalPlanBuilder::from(fixes).project(["id", "t", "lon", "lat"].map(ident))?.build()?;
        let of_roles = relation.roles.as_ref().and_then(|roles| roles.max_gap_seconds);
        let max_gap =
            call.micros("max_gap")?.or(of_roles.map(|seconds| seconds.min(1 << 40).cast_signed() * 1_000_000));

        let mut fields = vec![("id", DataType::Utf8), ("t", time_type()), ("event", DataType::Utf8)];
        fields.extend(["lon", "lat", "seconds"].map(|name| (name, DataType::Float64)));
        let (rule, areas) = match function {
            "fence_events" => {
                let margin_metres = call.amount("margin", false)?.unwrap_or(0.0);
                (Rule::Fences { margin_metres, dwell: call.micros("dwell")? }, Some(areas(call.rows("areas")?)?))
            }
            "proximity_events" if max_gap.is_none() => {
                return Err(plan_datafusion_err!(
                    "It must know how long to wait for an object's next fix. Set movingPoint.maxGap on {name}, or add \
                     max_gap => INTERVAL '10 minutes'"
                ));
            }
            "proximity_events" => {
                fields.splice(5.., [("metres", DataType::Float64), ("other", DataType::Utf8)]);
                (
                    Rule::Proximity {
                        metres: call.amount("metres", false)?.ok_or_else(|| call.wrong("It needs the metres"))?,
                    },
                    None,
                )
            }
            _ => (
                Rule::Silence {
                    after: call.micros("after")?.ok_or_else(|| call.wrong("It needs the length of a silence"))?,
                },
                None,
            ),
        };
        let mut fields: Vec<Field> = fields.into_iter().map(|(name, kind)| Field::new(name, kind, true)).collect();
        for field in areas.iter().flat_map(|areas| &areas.schema().fields()[1..]) {
            let name = free_name(field.name(), |name| fields.iter().any(|own| own.name() == name));
            fields.push(Field::new(name, field.data_type().clone(), true));
        }
        Ok(Self { timeline, fixes, areas, rule, max_gap, schema: Arc::new(Schema::new(fields)) })
    }
}

impl TableProvider for EventTable {
    fn schema(&self) -> SchemaRef {
        Arc::clone(&self.schema)
    }

    fn table_type(&self) -> TableType {
        TableType::View
    }

    scan_of!(EventTable);
}

impl EventTable {
    async fn plan_scan(
        &self,
        state: &dyn Session,
        projection: Option<&Vec<usize>>,
        _: &[Expr],
        limit: Option<usize>,
    ) -> Scanned {
        let mut areas = None;
        if let Some(plan) = &self.areas {
            let plan = state.create_physical_plan(plan).await?;
            areas = Some(concat_batches(&plan.schema(), &collect(plan, state.task_ctx()).await?)?);
        }
        let now = self.timeline.now(state).await?;
        // Of fixes at one instant the first is then the one to keep, and no event is ever taken back.
        let fixes = LogicalPlanBuilder::from(self.fixes.clone())
            .filter(ident("t").lt_eq(instant(now)))?
            .sort(["t", "lon", "lat"].map(|name| ident(name).sort(true, false)))?;
        let (fixes, context) = (state.create_physical_plan(&fixes.build()?).await?, state.task_ctx());
        let (rule, max_gap, schema) = (self.rule, self.max_gap, self.schema());
        let rows = move || {
            let started = Detector::new(rule, max_gap, areas.clone())
                .map_err(pass_on)
                .and_then(|detector| Ok((detector, execute_stream(Arc::clone(&fixes), Arc::clone(&context))?)));
            let schema = Arc::clone(&schema);
            let events = futures::stream::try_unfold(Some(started), move |started| {
                let schema = Arc::clone(&schema);
                async move {
                    let Some((mut detector, mut fixes)) = started.transpose()? else { return Ok(None) };
                    let batch = fixes.try_next().await?;
                    match &batch {
                        Some(batch) => detector.add_in_order(batch),
                        None => detector.pass(now),
                    }
                    let [found, _] = detector.events().map_err(pass_on)?;
                    Ok(Some((RecordBatch::try_new(schema, found)?, batch.map(|_| Ok((detector, fixes))))))
                }
            });
            events.map_err(|error: DataFusionError| explain(&error, &Catalog::new(Vec::new()))).boxed()
        };
        Source::stream(self.schema(), rows).provider("", false).scan(state, projection, &[], limit).await
    }
}
