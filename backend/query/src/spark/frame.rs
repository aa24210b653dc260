use std::collections::HashSet;
use std::sync::Arc;

use arrow::datatypes::{Field, Schema, SchemaRef};
use datafusion::catalog::TableProvider;
use datafusion::common::Column;
use datafusion::datasource::provider_as_source;
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder};
use limna_formats::table_schema;
use limna_model::names::{same_column, suggest};
use limna_model::{Context, Error, MovingPoint, Result};

use super::origins::{self, Origins, Traced};
use crate::Source;
use crate::documents::Mapping;

/// Rows that are planned but not yet computed.
#[derive(Clone, Debug)]
pub struct Frame {
    pub(super) plan: LogicalPlan,
    names: Arc<[String]>,
    pub(super) roles: Option<MovingPoint>,
}

impl Frame {
    pub fn of(source: &Source) -> Result<Self> {
        Self::scan(source.provider("", false))
    }

    /// Has no rows, and says for each column where it comes from.
    pub fn traced(schema: SchemaRef, origins: impl Fn(&str) -> Origins) -> Result<Self> {
        let origins = schema.fields().iter().map(|field| origins(field.name())).collect();
        Self::scan(Arc::new(Traced { schema, origins }))
    }

    /// For each column, what it takes from the traced frames that this one was made of.
    pub fn origins(&self) -> Vec<Origins> {
        origins::of(&self.plan)
    }

    /// For the result of code that no plan shows. A column is taken to come from that of its name, or else from all.
    pub fn traced_to(&self, inputs: &[Self]) -> Result<Self> {
        let known = Vec::from_iter(inputs.iter().flat_map(|own| own.names.iter().zip(own.origins())));
        let fields = self.names.iter().zip(self.plan.schema().fields());
        let origins = |name: &str| {
            let has_namesake = known.iter().any(|(own, _)| same_column(own, name));
            let sources = known.iter().filter(|(own, _)| !has_namesake || same_column(own, name));
            origins::changed(sources.flat_map(|(_, origins)| origins).cloned().collect())
        };
        let fields: Vec<_> = fields.map(|(name, field)| field.as_ref().clone().with_name(name)).collect();
        Ok(Self::traced(Arc::new(Schema::new(fields)), origins)?.with_roles_of(self))
    }

    fn scan(table: Arc<dyn TableProvider>) -> Result<Self> {
        let scan = LogicalPlanBuilder::scan("source", provider_as_source(table), None);
        Self::spelled(scan.and_then(LogicalPlanBuilder::build).map_err(super::unplaced)?, str::to_owned)
    }

    pub(super) fn spelled(plan: LogicalPlan, spell: impl Fn(&str) -> String) -> Result<Self> {
        let columns = plan.schema().columns().into_iter().map(|column| (spell(&column.name), column));
        let columns = columns.collect();
        Self::project(plan, columns)
    }

    fn project(plan: LogicalPlan, columns: Vec<(String, Column)>) -> Result<Self> {
        let mut seen = HashSet::new();
        if let Some((name, _)) = columns.iter().find(|(name, _)| !seen.insert(name.to_lowercase())) {
            return Err(Error::invalid(format!(
                "Two columns are named {name}, and case does not count. Rename one with AS, or leave it out."
            )));
        }
        if columns.is_empty() {
            return Err(Error::invalid("No column is left. Keep at least one."));
        }
        let exprs = columns.iter().map(|(name, column)| Expr::Column(column.clone()).alias(name.to_lowercase()));
        let plan = LogicalPlanBuilder::new(plan).project(exprs).and_then(LogicalPlanBuilder::build).or_bug()?;
        Ok(Self { plan, names: columns.into_iter().map(|(name, _)| name).collect(), roles: None })
    }

    pub fn mapping(&self) -> Mapping {
        Mapping::new(self.plan.clone(), &self.names)
    }

    pub fn mapped(rows: Mapping) -> Result<Self> {
        let (plan, names) = rows.finish()?;
        let columns = names.into_iter().zip(plan.schema().columns()).collect();
        Self::project(plan, columns)
    }

    /// Lets `fixes()` read it.
    #[must_use]
    pub fn with_roles(self, roles: Option<MovingPoint>) -> Self {
        Self { roles, ..self }
    }

    pub(super) fn with_roles_of(self, other: &Self) -> Self {
        self.with_roles(other.roles.clone())
    }

    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// With the types that a table would have.
    pub fn schema(&self) -> SchemaRef {
        let fields = self.names.iter().zip(self.plan.schema().fields());
        table_schema(&Schema::new(
            fields.map(|(name, field)| Field::new(name, field.data_type().clone(), true)).collect::<Vec<_>>(),
        ))
    }

    /// The column of that name in any case, as the frame spells it.
    pub fn column(&self, name: &str) -> Result<&String> {
        self.names.iter().find(|own| same_column(own, name)).ok_or_else(|| {
            Error::invalid(format!(
                "There is no column {name}. {}",
                suggest(name, self.names.iter().map(String::as_str))
            ))
        })
    }

    /// Keeps the columns that `rename` gives a name.
    pub fn renamed(&self, rename: impl Fn(&str) -> Option<String>) -> Result<Self> {
        let columns = self
            .names
            .iter()
            .zip(self.plan.schema().columns())
            .filter_map(|(name, column)| Some((rename(name)?, column)));
        Ok(Self::project(self.plan.clone(), columns.collect())?.with_roles_of(self))
    }

    pub fn explain(&self) -> String {
        self.plan.display_indent().to_string()
    }
}
