use anyhow::{Result, anyhow};
use arrow::array::RecordBatch;
use arrow::buffer::Buffer;
use arrow::datatypes::Schema;
use arrow::ipc::reader::StreamDecoder;
use futures::TryStreamExt;
use limna_formats::TextColumn;
use limna_formats::moving::MovingType;
use limna_model::units::{count, counted};
use limna_model::wire::SqlRequest;
use limna_model::{Format, TextPosition};

use crate::arguments::{OutputFormat, Sql};
use crate::client::{Answer, Client, Refused};
use crate::output::{print, printable};

/// The columns are made as wide as this many rows need. A longer value further down juts out.
const MEASURED_ROWS: usize = 1_000;
const MAX_PADDED_WIDTH: usize = 80;

pub(super) async fn run(client: &Client, options: Sql) -> Result<()> {
    let format = match options.format {
        OutputFormat::Table | OutputFormat::Arrow => Format::Arrow,
        OutputFormat::Csv => Format::Csv,
        OutputFormat::Json => Format::Json,
        OutputFormat::Jsonl => Format::JsonLines,
        OutputFormat::Geojson => Format::GeoJson,
    };
    let answer = client
        .post(
            "/api/v1/sql",
            format.media_type(),
            &SqlRequest { sql: options.query.clone(), now: options.now, ..SqlRequest::default() },
        )
        .await;
    let answer = answer.map_err(|error| point_into(error, &options.query))?;
    if options.format == OutputFormat::Table {
        return print_table(answer).await;
    }
    answer.parts().try_for_each(async |part| print(part)).await?;
    if matches!(format, Format::Json | Format::GeoJson) { print("\n") } else { Ok(()) }
}

/// Adds the line of the query that an error is about, with a mark under the place.
pub(super) fn point_into(error: anyhow::Error, query: &str) -> anyhow::Error {
    let position = error.downcast_ref::<Refused>().and_then(|refused| refused.0.position);
    let Some(TextPosition { line, column }) = position.filter(|position| position.line > 0) else { return error };
    let text = query.lines().nth(line as usize - 1).unwrap_or_default().replace('\t', " ");
    let margin = format!("line {line}: ");
    anyhow!("{error}\n{margin}{text}\n{}^", " ".repeat(margin.len() + (column as usize).saturating_sub(1)))
}

async fn print_table(answer: Answer) -> Result<()> {
    let (mut parts, mut decoder) = (answer.parts(), StreamDecoder::new());
    let (mut layout, mut waiting, mut total) = (None, Vec::new(), 0);
    loop {
        let part = parts.try_next().await?;
        let mut bytes = Buffer::from(part.clone().unwrap_or_default());
        while let Some(batch) = decoder.decode(&mut bytes)? {
            total += batch.num_rows() as u64;
            waiting.extend(rows(&batch)?);
        }
        if let Some(schema) =
            decoder.schema().filter(|_| layout.is_none() && (part.is_none() || waiting.len() >= MEASURED_ROWS))
        {
            print(layout.insert(Layout::measure(&schema, &waiting)).heading(&schema))?;
        }
        if let Some(layout) = &layout {
            print(waiting.drain(..).map(|row| layout.line(&row)).collect::<String>())?;
        }
        if part.is_none() {
            eprintln!("({})", counted(total, "row"));
            return Ok(());
        }
    }
}

fn rows(batch: &RecordBatch) -> Result<Vec<Vec<String>>> {
    let columns = batch.columns().iter().map(|array| TextColumn::new(array)).collect::<Result<Vec<_>, _>>()?;
    let moves: Vec<bool> = batch.columns().iter().map(|array| MovingType::of(array.data_type()).is_some()).collect();
    let cell = |at: usize, row| match columns[at].get(row) {
        Some(text) if moves[at] => ends_of(text),
        Some(text) => printable(&text),
        None => "NULL".to_owned(),
    };
    Ok((0..batch.num_rows()).map(|row| (0..columns.len()).map(|at| cell(at, row)).collect()).collect())
}

/// A whole track would fill the terminal. The other formats have all of it.
fn ends_of(moving: String) -> String {
    match moving.split(", ").collect::<Vec<_>>()[..] {
        [first, ref between @ .., last] if between.len() > 1 => {
            format!("{first}, … {} more …, {last}", count(between.len() as u64))
        }
        _ => moving,
    }
}

/// Each column's width, and whether it is of numbers.
struct Layout(Vec<(usize, bool)>);

impl Layout {
    fn measure(schema: &Schema, rows: &[Vec<String>]) -> Self {
        let columns = schema.fields().iter().enumerate().map(|(index, field)| {
            let texts = rows.iter().map(|row| &row[index]).chain([field.name()]);
            (
                texts.map(|text| text.chars().count()).max().unwrap_or(0).min(MAX_PADDED_WIDTH),
                field.data_type().is_numeric(),
            )
        });
        Self(columns.collect())
    }

    fn heading(&self, schema: &Schema) -> String {
        let names: Vec<String> = schema.fields().iter().map(|field| printable(field.name())).collect();
        self.line(&names) + &self.line(&self.0.iter().map(|(width, _)| "─".repeat(*width)).collect::<Vec<_>>())
    }

    fn line(&self, cells: &[String]) -> String {
        let padded = cells.iter().zip(&self.0).map(|(text, &(width, is_number))| {
            if is_number { format!("{text:>width$}") } else { format!("{text:<width$}") }
        });
        padded.collect::<Vec<_>>().join("  ").trim_end().to_owned() + "\n"
    }
}
