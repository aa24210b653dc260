//! Rows to documents, documents to flat rows, and their lists to tables. Table functions and transformers share these.

use arrow::datatypes::DataType;
use datafusion::common::{Column, UnnestOptions};
use datafusion::execution::{FunctionRegistry, SessionState};
use datafusion::functions::core::{get_field, named_struct};
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder, ScalarUDF, ident, lit};
use limna_formats::ddl_name;
use limna_formats::moving::MovingType;
use limna_model::names::{free_name, same_column, suggest};
use limna_model::{Context, Error, Result};

use super::functions::{FromText, Numbered, type_of};

/// Planned rows, with their columns' names as they are to be spelled.
#[derive(Clone)]
pub struct Mapping {
    plan: LogicalPlan,
    columns: Vec<Mapped>,
    /// Counts the projections, whose columns must not take each other's names.
    steps: usize,
}

#[derive(Clone)]
struct Mapped {
    /// The members that lead to it. Its name is these, joined.
    path: Vec<String>,
    value: Expr,
    data_type: DataType,
}

impl Mapped {
    fn name(&self) -> String {
        self.path.join("_")
    }

    fn member(&self, name: &str, data_type: &DataType) -> Self {
        let path = self.path.iter().cloned().chain([name.to_owned()]).collect();
        Self { path, value: get_field().call(vec![self.value.clone(), lit(name)]), data_type: data_type.clone() }
    }

    /// Itself, unless it is a struct. A moving point is one value.
    fn members(&self) -> Vec<Self> {
        match &self.data_type {
            DataType::Struct(fields) if MovingType::of(&self.data_type).is_none() => {
                fields.iter().map(|own| self.member(own.name(), own.data_type())).collect()
            }
            _ => vec![self.clone()],
        }
    }

    fn leaves(&self) -> Vec<Self> {
        self.members()
            .into_iter()
            .flat_map(|own| if own.path.len() == self.path.len() { vec![own] } else { own.leaves() })
            .collect()
    }

    fn is_at(&self, path: &[&str]) -> bool {
        self.path.len() == path.len() && self.path.iter().zip(path).all(|(own, wanted)| same_column(own, wanted))
    }
}

impl Mapping {
    pub(crate) fn new(plan: LogicalPlan, names: &[String]) -> Self {
        let own = plan.schema().iter().zip(names);
        let columns = own.map(|(own, name)| Mapped {
            path: vec![name.clone()],
            value: Expr::Column(Column::from(own)),
            data_type: own.1.data_type().clone(),
        });
        Self { columns: columns.collect(), plan, steps: 0 }
    }

    fn find(&self, name: &str) -> Result<usize> {
        let names: Vec<String> = self.columns.iter().map(Mapped::name).collect();
        let found = names.iter().position(|own| same_column(own, &name.replace('.', "_")));
        found.ok_or_else(|| {
            Error::invalid(format!("There is no column {name}. {}", suggest(name, names.iter().map(String::as_str))))
        })
    }

    /// Computes each column once, so that what follows can refer to it often.
    fn settled(mut self) -> Result<Self> {
        self.steps += 1;
        let mut values = Vec::new();
        for (index, column) in self.columns.iter_mut().enumerate() {
            let name = format!("mapped_{}_{index}", self.steps);
            values.push(std::mem::replace(&mut column.value, ident(&name)).alias(name));
        }
        let plan = LogicalPlanBuilder::new(self.plan).project(values).and_then(LogicalPlanBuilder::build).or_bug()?;
        Ok(Self { plan, ..self })
    }

    /// With the names as they are spelled. In the plan they are in lower case.
    pub(crate) fn finish(self) -> Result<(LogicalPlan, Vec<String>)> {
        let (own, mut names) = (self.settled()?, Vec::<String>::new());
        for column in &own.columns {
            names.push(free_name(&column.name(), |name| names.iter().any(|own| same_column(own, name))));
        }
        let values = own.columns.into_iter().zip(&names).map(|(column, name)| column.value.alias(name.to_lowercase()));
        Ok((LogicalPlanBuilder::new(own.plan).project(values).and_then(LogicalPlanBuilder::build).or_bug()?, names))
    }

    /// Each row as one document, after the columns to `keep`.
    pub(crate) fn into_documents(self, functions: &SessionState, name: &str, keep: &[String]) -> Result<Self> {
        let row =
            named_struct().call(self.columns.iter().flat_map(|own| [lit(own.name()), own.value.clone()]).collect());
        let value = functions.udf("to_document").or_bug()?.call(vec![row]);
        let mut columns =
            keep.iter().map(|name| Ok(self.columns[self.find(name)?].clone())).collect::<Result<Vec<_>>>()?;
        columns.push(Mapped { path: vec![name.to_owned()], value, data_type: DataType::Utf8 });
        Ok(Self { columns, ..self })
    }

    /// Reads a column of JSON text as the columns or the type that `schema` gives.
    pub fn parsed(self, column: &str, schema: &str) -> Result<Self> {
        self.parsed_as(column, type_of(schema)?)
    }

    pub fn parsed_as(mut self, column: &str, data_type: DataType) -> Result<Self> {
        let index = self.find(column)?;
        let own = &mut self.columns[index];
        if !own.data_type.is_string() {
            return Err(Error::invalid(format!(
                "{column} is {}, and not the text of documents. Name another column.",
                ddl_name(&own.data_type)
            )));
        }
        own.value = ScalarUDF::from(FromText::document(Some(data_type.clone()))).call(vec![own.value.clone()]);
        own.data_type = data_type;
        self.settled()
    }

    /// A struct's members in its place, under their own names.
    pub fn spread(mut self, column: &str) -> Result<Self> {
        let index = self.find(column)?;
        let members = self.columns[index]
            .members()
            .into_iter()
            .map(|own| Mapped { path: own.path[own.path.len() - 1..].to_vec(), ..own });
        self.columns.splice(index..=index, members.collect::<Vec<_>>());
        Ok(self)
    }

    /// With the members of all structs as columns. Lists stay.
    #[must_use]
    pub fn flattened(self) -> Self {
        Self { columns: self.columns.iter().flat_map(Mapped::leaves).collect(), ..self }
    }

    /// Without the lists at these paths, such as `legs` or `cargo.items`.
    #[must_use]
    pub fn without(mut self, lists: &[&str]) -> Self {
        self.columns.retain(|own| !lists.iter().any(|list| own.is_at(&list.split('.').collect::<Vec<_>>())));
        self
    }

    /// A row for each item of the list at `path`: its parent's `keys`, its position in each list on the way, and its own
    /// members, flat. Without keys, it has all of its parent's single values. `inner` are the paths of lists to leave out.
    pub fn children(self, path: &str, keys: &[String], inner: &[&str]) -> Result<Self> {
        let (mut own, steps) = (self.flattened(), path.split('.').collect::<Vec<_>>());
        let mut kept = match keys {
            [] => own.columns.iter().filter(|own| !own.data_type.is_nested()).cloned().collect(),
            _ => keys.iter().map(|key| Ok(own.columns[own.find(key)?].clone())).collect::<Result<Vec<_>>>()?,
        };
        let mut done = 0;
        while done < steps.len() {
            let lists = || own.columns.iter().filter(|own| matches!(own.data_type, DataType::List(_)));
            let Some(list) =
                lists().find(|own| steps[done..].get(..own.path.len()).is_some_and(|start| own.is_at(start))).cloned()
            else {
                let names: Vec<String> = lists()
                    .map(|list| {
                        steps[..done]
                            .iter()
                            .map(|own| (*own).to_owned())
                            .chain(list.path.clone())
                            .collect::<Vec<_>>()
                            .join(".")
                    })
                    .collect();
                return Err(Error::invalid(format!(
                    "There is no list {path}. {}",
                    suggest(path, names.iter().map(String::as_str))
                )));
            };
            let DataType::List(item) = list.data_type.clone() else { break };
            let (name, value) = (
                list.path[list.path.len() - 1].clone(),
                ScalarUDF::from(Numbered::default()).call(vec![list.value.clone()]),
            );
            done += list.path.len();
            own.columns = kept.into_iter().chain([Mapped { value, ..list }]).collect();
            own = own.settled()?;
            let pair = own.columns.pop().ok_or_else(|| Error::internal("a list is gone"))?;
            let (unnested, options) = (
                pair.value.try_as_col().cloned().into_iter().collect(),
                UnnestOptions::new().with_preserve_nulls(false),
            );
            own.plan = LogicalPlanBuilder::new(own.plan)
                .unnest_columns_with_options(unnested, options)
                .and_then(LogicalPlanBuilder::build)
                .or_bug()?;
            kept = std::mem::take(&mut own.columns);
            kept.push(Mapped { path: vec![format!("{name}_index")], ..pair.member("position", &DataType::Int64) });
            let leaves = Mapped { path: Vec::new(), ..pair.member("item", item.data_type()) }.leaves();
            own.columns = leaves
                .into_iter()
                .map(|leaf| if leaf.path.is_empty() { Mapped { path: vec![name.clone()], ..leaf } } else { leaf })
                .collect();
        }
        let within: Vec<&str> = inner.iter().filter_map(|list| list.strip_prefix(path)?.strip_prefix('.')).collect();
        own = own.without(&within);
        Ok(Self { columns: kept.into_iter().chain(own.columns).collect(), ..own })
    }
}
