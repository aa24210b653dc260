//! A table through one reader's row filters and masks.

mod barrier;
mod masks;
mod table;

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion::catalog::TableProvider;
use datafusion::common::{DFSchema, ScalarValue, plan_datafusion_err};
use datafusion::error::{DataFusionError, Result};
use datafusion::execution::{FunctionRegistry, SessionState};
use datafusion::logical_expr::utils::conjunction;
use datafusion::logical_expr::{Expr, ExprSchemable, ident, lit, try_cast};
use limna_model::names::column_name;
use limna_model::{Error, ErrorKind};
use limna_storage::now_micros;

pub use self::barrier::Barrier;
pub(crate) use self::masks::Mask;
pub(crate) use self::table::GuardedTable;
use crate::Source;
use crate::errors::pass_on;
use crate::windows::instant;

/// Those of a view's rules that apply to one reader. Times and their spans are microseconds.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Rules {
    pub view: String,
    /// The SQL name of its table.
    pub table: String,
    pub time: Option<String>,
    pub position: Option<[String; 2]>,
    /// Columns, each with the values that pass.
    pub among: Vec<(String, Vec<String>)>,
    /// WKT, and whether it is the rows outside that pass.
    pub areas: Vec<(String, bool)>,
    pub from: Option<i64>,
    pub until: Option<i64>,
    pub last: Option<i64>,
    pub delay: Option<i64>,
    pub conditions: Vec<String>,
    /// If there are any, no others are shown.
    pub listed: Vec<String>,
    pub hidden: Vec<String>,
    pub hashed: Vec<String>,
    pub cell_metres: Option<f64>,
}

#[derive(Debug)]
struct Shown {
    field: Field,
    value: Expr,
    is_masked: bool,
    /// Only `with_origin` and windows see it.
    is_origin: bool,
}

pub(crate) struct Guard {
    pub(crate) rules: Rules,
    pub(crate) source: Source,
    table: Arc<dyn TableProvider>,
    /// All that do not depend on the present.
    conditions: Vec<Expr>,
    time: Option<Expr>,
    columns: Vec<Shown>,
}

/// A view's fault could name columns and values that its reader may not know of.
pub(crate) fn withheld(view: &str, error: DataFusionError) -> DataFusionError {
    let is_of_machine = match error.find_root() {
        DataFusionError::External(cause) => {
            cause.downcast_ref::<Error>().is_some_and(|own| own.kind == ErrorKind::Storage)
        }
        DataFusionError::ResourcesExhausted(_) | DataFusionError::ObjectStore(_) | DataFusionError::IoError(_) => true,
        _ => false,
    };
    if is_of_machine {
        return error;
    }
    tracing::warn!("The rules of the view {view} failed: {error}");
    pass_on(Error::invalid(format!(
        "The rules of the view {view} failed on its table. The server's log tells an engineer why."
    )))
}

struct Columns<'a>(&'a Schema);

impl Columns<'_> {
    fn named(&self, name: &str) -> Result<&Field> {
        let found = self.0.fields().iter().find(|own| own.name() == name);
        let found = found.or_else(|| self.0.fields().iter().find(|own| column_name(own.name()) == column_name(name)));
        found.map(AsRef::as_ref).ok_or_else(|| plan_datafusion_err!("Its table has no column {name}. Correct the view"))
    }

    fn names(&self, names: &[String]) -> Result<Vec<&String>> {
        names.iter().map(|name| Ok(self.named(name)?.name())).collect()
    }

    fn typed(&self, name: &str, wanted: DataType) -> Result<Expr> {
        let field = self.named(name)?;
        Ok(if *field.data_type() == wanted { ident(field.name()) } else { try_cast(ident(field.name()), wanted) })
    }

    fn position(&self, rules: &Rules) -> Result<[Expr; 2]> {
        let [lon, lat] = rules.position.as_ref().ok_or_else(|| plan_datafusion_err!("Its table has no positions"))?;
        Ok([self.typed(lon, DataType::Float64)?, self.typed(lat, DataType::Float64)?])
    }
}

impl Guard {
    /// `key` makes the hashes this lake's own.
    pub(crate) fn new(state: &SessionState, source: Source, rules: Rules, key: &str) -> Result<Self> {
        let table = source.provider(&rules.table, true);
        let schema = table.schema();
        let mut guard = Self { rules, source, table, conditions: Vec::new(), time: None, columns: Vec::new() };
        // A table that has had no rows has no columns to check the rules against, and nothing to hide.
        if !guard.source.schema().fields().is_empty() {
            guard.add_conditions(state, &schema)?;
            guard.add_columns(&schema, key)?;
        }
        Ok(guard)
    }

    fn add_conditions(&mut self, state: &SessionState, schema: &SchemaRef) -> Result<()> {
        let (rules, columns) = (&self.rules, Columns(schema));
        for (name, values) in &rules.among {
            let field = columns.named(name)?;
            let typed = |value: &String| ScalarValue::from(value.as_str()).cast_to(field.data_type()).ok().map(lit);
            let values: Vec<Expr> = values.iter().filter_map(typed).collect();
            self.conditions.push(if values.is_empty() {
                lit(false)
            } else {
                ident(field.name()).in_list(values, false)
            });
        }
        for (area, is_outside) in &rules.areas {
            let (area, [lon, lat]) = (limna_functions::wkb_of_text(area).map_err(pass_on)?, columns.position(rules)?);
            let is_position =
                lon.clone().between(lit(-180.0), lit(180.0)).and(lat.clone().between(lit(-90.0), lit(90.0)));
            let point = state.udf("st_point")?.call(vec![lon, lat]);
            let is_inside = state.udf("st_intersects")?.call(vec![lit(ScalarValue::Binary(Some(area))), point]);
            self.conditions.extend([is_position, if *is_outside { !is_inside } else { is_inside }]);
        }
        let named = DFSchema::try_from(Arc::clone(schema))?;
        for text in &rules.conditions {
            let condition = state.create_logical_expr(text, &named)?;
            if condition.get_type(&named)? != DataType::Boolean {
                return Err(plan_datafusion_err!("{text} is neither true nor false. Write a condition"));
            }
            self.conditions.push(condition);
        }
        if rules.from.or(rules.until).or(rules.last).or(rules.delay).is_some() {
            let name = rules.time.as_ref().ok_or_else(|| plan_datafusion_err!("Its table has no time"))?;
            self.time = Some(columns.typed(name, limna_formats::time_type())?);
        }
        Ok(())
    }

    fn add_columns(&mut self, schema: &SchemaRef, key: &str) -> Result<()> {
        let (rules, columns, visible) = (&self.rules, Columns(schema), self.source.schema());
        let [listed, hidden, hashed] = [&rules.listed, &rules.hidden, &rules.hashed].map(|names| columns.names(names));
        let (listed, hidden, hashed) = (listed?, hidden?, hashed?);
        let mut coarse = Vec::new();
        if let Some((metres, names)) = rules.cell_metres.zip(rules.position.as_ref()) {
            coarse.extend(columns.names(names)?.into_iter().zip(masks::coarsened(columns.position(rules)?, metres)));
        }
        for field in schema.fields() {
            let (name, is_origin) = (field.name(), visible.index_of(field.name()).is_err());
            let is_left_out = hidden.contains(&name)
                || !(listed.is_empty() || listed.contains(&name) || is_origin)
                || (!coarse.is_empty() && field.data_type().is_binary());
            let masked = match coarse.iter().find(|(own, _)| *own == name) {
                _ if is_left_out => continue,
                _ if hashed.contains(&name) => Some((masks::hashed(name, field.data_type(), key), DataType::Utf8)),
                found => found.map(|(_, value)| (value.clone(), DataType::Float64)),
            };
            let is_masked = masked.is_some();
            let (value, data_type) = masked.unwrap_or_else(|| (ident(name), field.data_type().clone()));
            self.columns.push(Shown { field: Field::new(name, data_type, true), value, is_masked, is_origin });
        }
        Ok(())
    }

    /// What a row must pass at this moment. None if all do.
    fn condition(&self) -> Option<Expr> {
        let (rules, ago) = (&self.rules, |span: i64| now_micros().saturating_sub(span));
        let of_time = self.time.iter().flat_map(|time| {
            let from = rules.from.max(rules.last.map(ago)).map(|from| time.clone().gt_eq(instant(from)));
            let until = rules.until.map(|until| time.clone().lt(instant(until)));
            [from, until, rules.delay.map(|delay| time.clone().lt_eq(instant(ago(delay))))]
        });
        conjunction(self.conditions.iter().cloned().chain(of_time.flatten()))
    }
}
