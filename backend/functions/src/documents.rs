//! Functions on JSON documents and on their schemas.

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray};
use arrow::datatypes::DataType;
use datafusion::error::Result;
use datafusion::logical_expr::{EmitTo, GroupsAccumulator};
use limna_formats::ddl_name;
use limna_formats::documents::{self, Path, Structure};
use limna_model::{Context, Error};

use crate::arguments::{Outcome, Row, normalized, refuse};
use crate::definition::{Kind, Parameter, Section, function};
use crate::output::Output;
use crate::pass_on;
use crate::udf::Aggregation;

const DOCUMENT: Parameter = Parameter("document", Kind::Document);
const PAIR: [Parameter; 2] = [Parameter("a", Kind::Document), Parameter("b", Kind::Document)];
const NESTING: [Parameter; 3] =
    [Parameter("outer", Kind::Document), Parameter("path", Kind::Text), Parameter("inner", Kind::Document)];

pub(crate) fn section() -> Section {
    let functions = vec![
        function("to_document", &[Parameter("value", Kind::Value)], "A struct, a list or any other value as JSON, which `from_document` turns back.")
            .example("to_document(struct(1 AS n, 'a' AS id))", r#"{"n":1,"id":"a"}"#)
            .by_row(|row| Ok(row.text(0)?.to_owned())),
        function("merge_documents", &PAIR, "The members of both, with objects merged in turn. Wherever else both have a value, that of `b` stands.")
            .example(r#"merge_documents('{"a":{"x":1},"b":1}', '{"a":{"y":2},"b":2}')"#, r#"{"a":{"x":1,"y":2},"b":2}"#)
            .by_row(|row| Ok(documents::merge(json(row, 0)?, json(row, 1)?))),
        function("nest_document", &NESTING, "`outer`, with `inner` in place of what it has at the path.")
            .example(r#"nest_document('{"id":1}', 'ship.size', '{"m":90}')"#, r#"{"id":1,"ship":{"size":{"m":90}}}"#)
            .by_row(|row| match documents::nest(json(row, 0)?, &Path::parse(row.text(1)?)?, json(row, 2)?) {
                Some(nested) => Ok(nested),
                None => refuse(format!("{} does not lead through objects only. Choose another path.", row.text(1)?)),
            }),
        function("document_includes", &PAIR, "Whether `a` has each member of `b` with its value, and for each item of a list one that includes it.")
            .example(r#"document_includes('{"id":1,"tags":["x","y"]}', '{"tags":["y"]}')"#, "true")
            .by_row(|row| Ok(documents::includes(json(row, 0)?, json(row, 1)?))),
        function("document_schema", &[DOCUMENT], "Aggregate. The JSON Schema that all of them keep to. A member is required if each has it.")
            .example("document_schema(struct(alt AS alt))", r#"{"type":"object","properties":{"alt":{"type":"integer"}},"required":["alt"]}"#)
            .aggregate(DataType::Utf8, &Inferring(|all| all.to_json_schema().to_string())),
        function("document_columns", &[DOCUMENT], "Aggregate. The columns that hold all of them, as `from_document` and a `schema` take them.")
            .example("document_columns(struct(id AS id, [lon, lat] AS at))", "id string, at array<double>")
            .aggregate(DataType::Utf8, &Inferring(columns)),
        function("merge_schemas", &PAIR, "The JSON Schema of the documents of both. Only `type`, `format`, `properties`, `required` and `items` count.")
            .example(r#"merge_schemas('{"type":"integer"}', '{"type":"string"}')"#, r#"{"type":["string","integer"]}"#)
            .by_row(|row| {
                let mut both = schema(row, 0)?;
                both.merge(schema(row, 1)?);
                Ok(both.to_json_schema().to_string())
            }),
        function("nest_schema", &NESTING, "The JSON Schema of what `nest_document` makes of documents of these two.")
            .example(r#"nest_schema('{"type":"object"}', 'n', '{"type":"integer"}')"#, r#"{"type":"object","properties":{"n":{"type":"integer"}},"required":["n"]}"#)
            .by_row(|row| {
                let (mut outer, path) = (schema(row, 0)?, Path::parse(row.text(1)?)?);
                let names: Vec<&str> = path.names().collect();
                if names.len() != path.0.len() || names.len() > 100 {
                    return refuse(format!("{path} does not lead through objects only. Choose another path."));
                }
                outer.nest(&names, schema(row, 2)?);
                Ok(outer.to_json_schema().to_string())
            }),
        function("schema_includes", &PAIR, "Whether the JSON Schema `a` has each path of `b`, with each of its types.")
            .example(r#"schema_includes('{"type":"number"}', '{"type":"integer"}')"#, "true")
            .by_row(|row| Ok(schema(row, 0)?.includes(&schema(row, 1)?))),
    ];
    Section { title: "Documents", is_spatial: false, functions }
}

fn not_json(text: &str) -> Error {
    Error::invalid(format!(
        "\"{}\" is not JSON. to_document() makes a document of other text.",
        text.chars().take(60).collect::<String>()
    ))
}

fn json(row: Row<'_>, at: usize) -> Outcome<&str> {
    let text = row.text(at)?;
    Ok(serde_json::from_str::<&serde_json::value::RawValue>(text).map_err(|_| not_json(text))?.get())
}

fn schema(row: Row<'_>, at: usize) -> Outcome<Structure> {
    let text = row.text(at)?;
    Structure::from_json_schema(&serde_json::from_str(text).map_err(|_| not_json(text))?).or_else(|cause| {
        refuse(format!("this is no schema that can be read: {cause}. document_schema() makes one of documents."))
    })
}

fn columns(all: &Structure) -> String {
    match all.data_type() {
        DataType::Struct(fields) => limna_formats::ddl_columns(&fields),
        other => ddl_name(&other),
    }
}

struct Inferring(fn(&Structure) -> String);

impl Aggregation for Inferring {
    fn start(&self, _: usize) -> Box<dyn GroupsAccumulator> {
        Box::new(Structures { groups: Vec::new(), spell: self.0 })
    }
}

struct Structures {
    groups: Vec<Structure>,
    spell: fn(&Structure) -> String,
}

impl GroupsAccumulator for Structures {
    fn update_batch(
        &mut self,
        values: &[ArrayRef],
        groups: &[usize],
        filter: Option<&BooleanArray>,
        group_count: usize,
    ) -> Result<()> {
        self.groups.resize(group_count, Structure::default());
        let documents = normalized(&values[0], DOCUMENT).map_err(pass_on)?;
        for (row, (text, &group)) in documents.as_string::<i32>().iter().zip(groups).enumerate() {
            let text = text.filter(|_| filter.is_none_or(|filter| filter.is_valid(row) && filter.value(row)));
            if let Some(text) = text.filter(|text| !self.groups[group].add(text)) {
                return Err(pass_on(not_json(text)));
            }
        }
        Ok(())
    }

    fn merge_batch(&mut self, states: &[ArrayRef], groups: &[usize], group_count: usize) -> Result<()> {
        self.groups.resize(group_count, Structure::default());
        for (state, &group) in states[0].as_string::<i32>().iter().zip(groups) {
            self.groups[group]
                .merge(state.map(serde_json::from_str).transpose().or_bug().map_err(pass_on)?.unwrap_or_default());
        }
        Ok(())
    }

    fn evaluate(&mut self, emit_to: EmitTo) -> Result<ArrayRef> {
        let texts =
            emit_to.take_needed(&mut self.groups).into_iter().map(|own| (own.values() > 0).then(|| (self.spell)(&own)));
        String::column(texts.collect()).map_err(pass_on)
    }

    fn state(&mut self, emit_to: EmitTo) -> Result<Vec<ArrayRef>> {
        let states =
            emit_to.take_needed(&mut self.groups).into_iter().map(|own| serde_json::to_string(&own).map(Some).or_bug());
        states.collect::<Result<_, _>>().and_then(String::column).map(|states| vec![states]).map_err(pass_on)
    }

    fn convert_to_state(&self, values: &[ArrayRef], filter: Option<&BooleanArray>) -> Result<Vec<ArrayRef>> {
        let (mut each, rows) = (Self { groups: Vec::new(), spell: self.spell }, values[0].len());
        each.update_batch(values, &(0..rows).collect::<Vec<_>>(), filter, rows)?;
        each.state(EmitTo::All)
    }

    fn size(&self) -> usize {
        self.groups.iter().map(Structure::size).sum::<usize>() * size_of::<(String, Structure)>()
    }
}
