//! `fixes('N')`, `valid_fixes('N')`, `with_origin('N')` and `as_of('N', version)`.

use std::sync::Arc;

use arrow::datatypes::DataType;
use datafusion::catalog::{TableFunctionArgs, TableFunctionImpl, TableProvider};
use datafusion::common::{ScalarValue, exec_datafusion_err, plan_datafusion_err, plan_err};
use datafusion::datasource::{ViewTable, provider_as_source};
use datafusion::error::Result;
use datafusion::execution::SessionState;
use datafusion::logical_expr::{Expr, LogicalPlanBuilder, ident, lit, try_cast};
use limna_model::names::{column_name, other_fix_columns};
use limna_model::{Error, MovingPoint};

use crate::catalog::{ALL_OBJECTS, AsOf, Catalog, Relation};
use crate::errors::pass_on;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Rows {
    /// Those with a time and a possible position.
    Fixes,
    /// The fixes that the `valid` role does not mark as outliers.
    ValidFixes,
    /// All, with the hidden columns that lead back to `raw`.
    WithOrigin,
}

pub(crate) fn register(state: &mut SessionState, catalog: &Catalog) {
    for (name, rows) in [("fixes", Rows::Fixes), ("valid_fixes", Rows::ValidFixes), ("with_origin", Rows::WithOrigin)] {
        state.register_udtf(name, Arc::new(OfObject { name, rows, catalog: catalog.clone() }));
    }
    state.register_udtf("as_of", Arc::new(Past(catalog.clone())));
}

/// A table function cannot wait, and opening a database's table or an old version does.
fn wait_for<T>(opening: impl Future<Output = T>) -> T {
    tokio::task::block_in_place(|| tokio::runtime::Handle::current().block_on(opening))
}

fn named<'a>(catalog: &'a Catalog, name: &str) -> Result<&'a Relation> {
    let (schema, id) = name.split_once('.').unwrap_or((ALL_OBJECTS, name));
    catalog.find(schema, id).ok_or_else(|| pass_on(Error::not_found(catalog.unknown(name))))
}

#[derive(Debug)]
struct Past(Catalog);

impl TableFunctionImpl for Past {
    fn call_with_args(&self, args: TableFunctionArgs<'_, '_>) -> Result<Arc<dyn TableProvider>> {
        let wrong_call = || {
            plan_datafusion_err!(
                "as_of takes a table and a version or a time, as in as_of('ships', 3) or as_of('ships', '2026-01-31 12:00:00')"
            )
        };
        let [Expr::Literal(name, _), Expr::Literal(when, _)] = args.exprs() else { return Err(wrong_call()) };
        let relation = named(&self.0, name.try_as_str().flatten().ok_or_else(wrong_call)?)?;
        let when = match when {
            ScalarValue::Int64(Some(version)) => AsOf::Version(*version),
            time if !time.data_type().is_numeric() => match time.cast_to(&limna_formats::time_type()) {
                Ok(ScalarValue::TimestampMicrosecond(Some(micros), _)) => AsOf::Time(micros),
                _ => return Err(wrong_call()),
            },
            _ => return Err(wrong_call()),
        };
        let Some(open) = &relation.open_past else {
            return plan_err!("{} has no versions, since it is no Delta table. Query it as it is", relation.name);
        };
        Ok(wait_for(open(when)).map_err(pass_on)?.provider(&relation.name, false))
    }
}

#[derive(Debug)]
struct OfObject {
    name: &'static str,
    rows: Rows,
    catalog: Catalog,
}

impl TableFunctionImpl for OfObject {
    fn call_with_args(&self, args: TableFunctionArgs<'_, '_>) -> Result<Arc<dyn TableProvider>> {
        let relation = self.relation(args.exprs())?;
        let table = wait_for(relation.provider(self.rows == Rows::WithOrigin))?;
        if self.rows == Rows::WithOrigin {
            return Ok(table);
        }
        let Some(roles) = &relation.roles else {
            return plan_err!(
                "{} has no fixes, since no columns are named as its time and position. Add \
                 movingPoint {{ id, time, lon, lat }} to its configuration",
                relation.name
            );
        };
        let mut plan = LogicalPlanBuilder::scan(relation.name.as_str(), provider_as_source(table), None)?;
        if let Some(valid) = roles.valid.as_ref().filter(|_| self.rows == Rows::ValidFixes) {
            let state = args.session().as_any().downcast_ref::<SessionState>();
            let condition =
                state.ok_or_else(|| exec_datafusion_err!("no session"))?.create_logical_expr(valid, plan.schema());
            let condition = condition.map_err(|cause| {
                plan_datafusion_err!(
                    "movingPoint.valid of {} is not a condition on it: {}",
                    relation.name,
                    cause.message()
                )
            })?;
            plan = plan.filter(condition.is_not_false())?;
        }
        Ok(Arc::new(ViewTable::new(fixes(plan, &relation.name, roles)?.build()?, None)))
    }
}

impl OfObject {
    fn relation(&self, args: &[Expr]) -> Result<&Relation> {
        let [Expr::Literal(value, _)] = args else { return Err(self.wrong_call()) };
        named(&self.catalog, value.try_as_str().flatten().ok_or_else(|| self.wrong_call())?)
    }

    fn wrong_call(&self) -> datafusion::error::DataFusionError {
        plan_datafusion_err!("{0} takes the name of a data object in single quotes, as in {0}('ships')", self.name)
    }
}

fn fixes(table: LogicalPlanBuilder, name: &str, roles: &MovingPoint) -> Result<LogicalPlanBuilder> {
    let schema = Arc::clone(table.schema());
    let role =
        |column: &str, wanted: DataType| match schema.fields().iter().find(|field| column_name(field.name()) == column)
        {
            Some(field) if *field.data_type() == wanted => Ok(ident(field.name())),
            Some(field) => Ok(try_cast(ident(field.name()), wanted)),
            None => plan_err!(
                "movingPoint of {name} names the column {column}, which it does not have. Correct its configuration"
            ),
        };
    let (id, t) = (role(&roles.id, DataType::Utf8)?, role(&roles.time, limna_formats::time_type())?);
    let (lon, lat) = (role(&roles.lon, DataType::Float64)?, role(&roles.lat, DataType::Float64)?);
    let is_fix = t
        .clone()
        .is_not_null()
        .and(lon.clone().between(lit(-180.0), lit(180.0)))
        .and(lat.clone().between(lit(-90.0), lit(90.0)));
    let others = other_fix_columns(schema.fields().iter().map(|field| field.name().as_str()), roles);
    let leading = [id.alias("id"), t.alias("t"), lon.alias("lon"), lat.alias("lat")];
    table
        .filter(is_fix)?
        .project(leading.into_iter().chain(others.into_iter().map(|(column, name)| ident(column).alias(name))))
}
