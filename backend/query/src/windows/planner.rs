//! Plans each table that has a window, and each call of a function of events or of graphs.

use std::sync::{Arc, Mutex, PoisonError};

use arrow::datatypes::DataType;
use datafusion::catalog::TableProvider;
use datafusion::common::{ScalarValue, plan_datafusion_err};
use datafusion::datasource::provider_as_source;
use datafusion::error::Result;
use datafusion::execution::{FunctionRegistry, SessionState};
use datafusion::logical_expr::planner::{PlannedRelation, RelationPlanner, RelationPlannerContext, RelationPlanning};
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder, ident, lit};
use datafusion::sql::sqlparser::ast::{self, FunctionArg, FunctionArgExpr, ObjectName, Spanned, TableFactor};
use limna_formats::time_type;
use limna_model::stored;

use super::syntax::{WINDOW_END, Window, fault_at};
use super::table::{Timeline, WindowEnd, WindowTable};
use super::{Call, EventTable, Extent, events, role};
use crate::catalog::{ALL_OBJECTS, Catalog, Relation};
use crate::fixes::{Fixes, Within};
use crate::graphs::{self, GraphTable};
use crate::table_functions::{named, wait_for};

pub(crate) struct Windows {
    windows: Vec<Window>,
    pub(super) catalog: Catalog,
    pub(super) state: SessionState,
    /// A `FROM` is planned just before its `SELECT`, so this is the window whose end that asks for.
    latest: Mutex<Option<WindowEnd>>,
}

impl std::fmt::Debug for Windows {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_list().entries(&self.windows).finish()
    }
}

pub(super) fn scan(name: &str, table: Arc<dyn TableProvider>) -> Result<LogicalPlan> {
    LogicalPlanBuilder::scan(datafusion::common::TableReference::bare(name), provider_as_source(table), None)?.build()
}

pub(super) fn text_of(argument: &ast::Expr) -> Option<String> {
    if let ast::Expr::Value(value) = argument { value.value.clone().into_string() } else { None }
}

impl RelationPlanner for Windows {
    fn plan_relation(
        &self,
        relation: TableFactor,
        context: &mut dyn RelationPlannerContext,
    ) -> Result<RelationPlanning> {
        let TableFactor::Table { name, alias, args, .. } = &relation else {
            return Ok(RelationPlanning::Original(Box::new(relation)));
        };
        let (place, function) = (name.span().start, name.to_string().to_lowercase());
        let window = self.windows.iter().find(|window| window.table == place);
        let plan = match (args.as_ref().map(|args| &args.args[..]), window) {
            (Some([]), None) if function == WINDOW_END => {
                let latest = self.latest.lock().unwrap_or_else(PoisonError::into_inner).clone();
                let no_window = || fault_at(place, "window_end() needs a table with a window in its FROM.".to_owned());
                scan(WINDOW_END, Arc::new(latest.ok_or_else(no_window)?))?
            }
            (Some(arguments), _) if events::is_function(&function) => {
                let events = EventTable::plan(self, &function, arguments, context)?;
                let (timeline, rows) = (events.timeline.clone(), scan(&function, Arc::new(events))?);
                let position = Some([ident("lon"), ident("lat")]);
                window.map_or(Ok(rows.clone()), |window| {
                    self.window(window, timeline, rows, ident("t"), position, context)
                })?
            }
            (Some(arguments), None) if let Some(usage) = graphs::usage(&function) => {
                scan(&function, Arc::new(GraphTable::plan(&function, Call::new(self, context, usage, arguments)?)?))?
            }
            (_, None) => return Ok(RelationPlanning::Original(Box::new(relation))),
            (None, Some(window)) => self.table(name, window, context)?,
            (Some(arguments), Some(window)) => self.fixes(&function, arguments, window, context)?,
        };
        Ok(RelationPlanning::Planned(Box::new(PlannedRelation::new(plan, alias.clone()))))
    }
}

impl Windows {
    pub(crate) fn new(windows: Vec<Window>, catalog: Catalog, state: SessionState) -> Self {
        Self { windows, catalog, state, latest: Mutex::default() }
    }

    /// With the hidden columns, which settle ties.
    pub(super) fn open(&self, relation: &Relation) -> Result<(Timeline, Arc<dyn TableProvider>)> {
        let source = wait_for(relation.source())?;
        let table = source.provider(&relation.name, true);
        let event_time = relation.event_time.clone().ok_or_else(|| {
            plan_datafusion_err!(
                "No column of {} is named as its time. Add eventTime.column = NAME to its configuration",
                relation.name
            )
        })?;
        let rows = scan(&relation.name, Arc::clone(&table))?;
        if rows.schema().fields().iter().all(|field| stored::is_hidden(field.name())) {
            return Err(plan_datafusion_err!("{} has no columns yet. Ask again once it has a record", relation.name));
        }
        let time = role(rows.schema(), &event_time.column, time_type())?;
        let clock = relation.clock.clone().zip(source.view());
        let (object, delay) = source.rules().map_or((&relation.name, None), |rules| (&rules.table, rules.delay));
        let (name, object) = (relation.name.clone(), object.clone());
        Ok((Timeline { name, object, event_time, given: self.catalog.now, clock, rows, time, delay }, table))
    }

    fn table(
        &self,
        name: &ObjectName,
        window: &Window,
        context: &mut dyn RelationPlannerContext,
    ) -> Result<LogicalPlan> {
        let reference = context.object_name_to_table_reference(name.clone())?;
        let relation =
            named(&self.catalog, &format!("{}.{}", reference.schema().unwrap_or(ALL_OBJECTS), reference.table()))
                .or_else(|error| {
                    if reference.schema().is_some() { Err(error) } else { named(&self.catalog, reference.table()) }
                })?
                .records();
        let (timeline, _) = self.open(relation)?;
        let (rows, time) = (timeline.rows.clone(), timeline.time.clone());
        let axis = |column: &str| role(rows.schema(), column, DataType::Float64).ok();
        let position = relation.roles.as_ref().and_then(|roles| Some([axis(&roles.lon)?, axis(&roles.lat)?]));
        LogicalPlanBuilder::from(self.window(window, timeline, rows, time, position, context)?)
            .alias(reference)?
            .build()
    }

    fn fixes(
        &self,
        function: &str,
        arguments: &[FunctionArg],
        window: &Window,
        context: &mut dyn RelationPlannerContext,
    ) -> Result<LogicalPlan> {
        let name = match (function, arguments) {
            ("fixes" | "valid_fixes" | "tracks", [FunctionArg::Unnamed(FunctionArgExpr::Expr(name))]) => text_of(name),
            _ => None,
        };
        let name = name.ok_or_else(|| {
            let message =
                "A window follows a table, fixes('N'), valid_fixes('N'), tracks('N') or a function of events.";
            fault_at(window.table, message.to_owned())
        })?;
        let relation = named(&self.catalog, &name)?.records();
        let (timeline, table) = self.open(relation)?;
        let all = Fixes::new(relation, Arc::clone(&table))?;
        let fixes = if function == "fixes" { all } else { all.valid(&self.state)? };
        let position = Some([ident("lon"), ident("lat")]);
        let rows = self.window(window, timeline, fixes.rows()?, ident("t"), position, context)?;
        if function != "tracks" {
            return Ok(rows);
        }
        let roles = relation.roles.clone().map(|roles| limna_model::MovingPoint {
            id: "id".to_owned(),
            time: "t".to_owned(),
            lon: "lon".to_owned(),
            lat: "lat".to_owned(),
            ..roles
        });
        let renamed = Relation::step(&relation.name, crate::Source::plan(rows)).with_roles(roles);
        Fixes::new(&renamed, wait_for(renamed.provider(false))?)?.tracks(&self.state, Within::default())
    }

    fn window(
        &self,
        window: &Window,
        timeline: Timeline,
        rows: LogicalPlan,
        time: Expr,
        position: Option<[Expr; 2]>,
        context: &mut dyn RelationPlannerContext,
    ) -> Result<LogicalPlan> {
        let keys =
            window.keys.iter().map(|key| context.sql_to_expr(key.clone(), rows.schema())).collect::<Result<_>>()?;
        let mut rows = LogicalPlanBuilder::from(rows);
        if let Some(area) = &window.area {
            let position = position.ok_or_else(|| {
                let message =
                    format!("WITHIN needs positions. Add movingPoint to the configuration of {}.", timeline.name);
                fault_at(window.table, message)
            })?;
            let point = self.state.udf("st_point")?.call(position.into());
            rows = rows.filter(
                self.state.udf("st_intersects")?.call(vec![lit(ScalarValue::Binary(Some(area.clone()))), point]),
            )?;
        }
        let slide = if let Extent::Past { slide, .. } = window.extent { slide } else { None };
        *self.latest.lock().unwrap_or_else(PoisonError::into_inner) =
            Some(WindowEnd { timeline: timeline.clone(), slide });
        let (name, rows) = (timeline.name.clone(), rows.build()?);
        let shown = rows.schema().fields().iter().filter(|field| !stored::is_hidden(field.name()));
        let shown = shown.map(|field| field.as_ref().clone().with_nullable(true)).collect::<Vec<_>>();
        let schema = Arc::new(arrow::datatypes::Schema::new(shown));
        scan(&name, Arc::new(WindowTable { timeline, rows, time, keys, extent: window.extent, schema }))
    }
}
