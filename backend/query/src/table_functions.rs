//! `fixes('N')`, `valid_fixes('N')`, `tracks('N')`, `with_origin('N')` and `as_of('N', version)`.

use std::sync::Arc;

use datafusion::catalog::{TableFunctionArgs, TableFunctionImpl, TableProvider};
use datafusion::common::{ScalarValue, exec_datafusion_err, plan_datafusion_err, plan_err};
use datafusion::datasource::ViewTable;
use datafusion::error::Result;
use datafusion::execution::SessionState;
use datafusion::logical_expr::Expr;
use limna_model::Error;

use crate::catalog::{ALL_OBJECTS, AsOf, Catalog, Relation};
use crate::errors::pass_on;
use crate::fixes::{Fixes, Within};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Rows {
    /// Those with a time and a possible position.
    Fixes,
    /// The fixes that the `valid` role does not mark as outliers.
    ValidFixes,
    /// One for each object, with its valid fixes as a moving point.
    Tracks,
    /// All, with the hidden columns that lead back to `raw`.
    WithOrigin,
}

pub(crate) fn register(state: &mut SessionState, catalog: &Catalog) {
    for (name, rows) in [
        ("fixes", Rows::Fixes),
        ("valid_fixes", Rows::ValidFixes),
        ("tracks", Rows::Tracks),
        ("with_origin", Rows::WithOrigin),
    ] {
        state.register_udtf(name, Arc::new(OfObject { name, rows, catalog: catalog.clone() }));
    }
    state.register_udtf("as_of", Arc::new(Past(catalog.clone())));
}

/// A table function cannot wait, and opening a database's table or an old version does.
pub(crate) fn wait_for<T>(opening: impl Future<Output = T>) -> T {
    tokio::task::block_in_place(|| tokio::runtime::Handle::current().block_on(opening))
}

pub(crate) fn named<'a>(catalog: &'a Catalog, name: &str) -> Result<&'a Relation> {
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
        // Without its name, since a past version gets no new rows.
        Ok(wait_for(open(when)).map_err(pass_on)?.provider("", false))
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
        let (name, rest) = args
            .exprs()
            .split_first()
            .filter(|(_, rest)| rest.is_empty() || self.rows == Rows::Tracks)
            .ok_or_else(|| self.wrong_call())?;
        let relation = named(
            &self.catalog,
            name.as_literal().and_then(ScalarValue::try_as_str).flatten().ok_or_else(|| self.wrong_call())?,
        )?;
        let table = wait_for(relation.provider(self.rows == Rows::WithOrigin))?;
        if self.rows == Rows::WithOrigin {
            return Ok(table);
        }
        let state =
            args.session().as_any().downcast_ref::<SessionState>().ok_or_else(|| exec_datafusion_err!("no session"))?;
        let fixes = Fixes::new(relation, table)?;
        let plan = match self.rows {
            Rows::Tracks => {
                let within =
                    Within::from_arguments(rest).map_err(|fault| plan_datafusion_err!("{}. {fault}", self.usage()))?;
                fixes.valid(state)?.tracks(state, within)?
            }
            Rows::ValidFixes => fixes.valid(state)?.rows()?,
            _ => fixes.rows()?,
        };
        Ok(Arc::new(ViewTable::new(plan, None)))
    }
}

impl OfObject {
    fn wrong_call(&self) -> datafusion::error::DataFusionError {
        plan_datafusion_err!("{}", self.usage())
    }

    fn usage(&self) -> String {
        let more = ", and perhaps a period, an area and the metres of the longest step, as in tracks('ships') or \
                    tracks('ships', '2026-01-01', '2026-01-02', ST_MakeEnvelope(8, 53, 9, 54), 2000)";
        let example =
            if self.rows == Rows::Tracks { more.to_owned() } else { format!(", as in {}('ships')", self.name) };
        format!("{} takes the name of a data object in single quotes{example}", self.name)
    }
}
