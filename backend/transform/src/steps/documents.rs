//! The transformers between rows and JSON documents.

use arrow::datatypes::DataType;
use limna_extensions::{Result, in_setting};
use limna_model::settings::{FromDocumentsStep, ToDocumentsStep, ToTablesStep};
use limna_query::spark::Frame;

use crate::{Plan, Transformer};

pub(super) struct ToDocuments<'a>(pub(super) &'a ToDocumentsStep);

impl Transformer for ToDocuments<'_> {
    fn apply(&self, plan: &mut Plan<'_>) -> Result<()> {
        let documents = plan.environment.spark.documents(plan.rows(), &self.0.column, &self.0.keep);
        plan.set_rows(documents).map_err(in_setting("keep"))
    }
}

pub(super) struct ToRows<'a>(pub(super) &'a FromDocumentsStep);

impl Transformer for ToRows<'_> {
    fn apply(&self, plan: &mut Plan<'_>) -> Result<()> {
        let FromDocumentsStep { column, schema, flatten } = self.0;
        let members = plan.environment.schema(schema).map_err(|error| error.in_setting("schema"))?;
        let parsed = plan.rows().mapping().parsed_as(column, DataType::Struct(members.fields().clone()));
        let rows = parsed.and_then(|rows| rows.spread(column)).map_err(|error| error.in_setting("column"))?;
        plan.set_rows(Frame::mapped(if *flatten { rows.flattened() } else { rows }))
    }
}

pub(super) struct ToTables<'a>(pub(super) &'a ToTablesStep);

impl Transformer for ToTables<'_> {
    fn apply(&self, plan: &mut Plan<'_>) -> Result<()> {
        let step = self.0;
        if step.key.is_empty() {
            return Err(in_setting("key")("Children need their parent's key. Name its columns.".into()));
        }
        let mut rows = plan.rows().mapping();
        for (column, schema) in &step.documents {
            let parsed = rows
                .parsed(column, schema)
                .and_then(|rows| if column == "document" { rows.spread(column) } else { Ok(rows) });
            rows = parsed.map_err(|error| error.in_setting(format_args!("documents.{column}")))?;
        }
        let table = |name: &String, rows| {
            let mut branch = plan.branch();
            branch.set_rows(rows).map(|()| (name.clone(), branch))
        };
        let lists: Vec<&str> = step.children.iter().map(|(_, path)| path.as_str()).collect();
        let mut tables = vec![table(&step.parent, Frame::mapped(rows.clone().flattened().without(&lists)))?];
        for (name, path) in &step.children {
            let children = rows.clone().children(path, &step.key, &lists).and_then(Frame::mapped);
            tables.push(table(name, children).map_err(in_setting(&format!("children.{name}")))?);
        }
        plan.set_results(tables);
        Ok(())
    }
}
