//! The start of any file, in the form that suits what it holds. Its name is only a hint.

use std::fmt::Write;
use std::io::Read;

use arrow::datatypes::Schema;
use limna_model::wire::{ColumnSummary, FilePreview};
use limna_model::{Context, Decoding, Format, Overrides, Result};

use crate::{Decoder, Input, Sample, TextColumn, original_name, type_name};

const TEXT_BYTES: u64 = 64 << 10;
const HEX_BYTES: usize = 512;
const ROWS: usize = 200;
const CELL_CHARS: usize = 500;

/// Only of the kinds of picture that cannot hold a script.
pub fn picture_type(start: &[u8]) -> Option<&'static str> {
    let found = infer::get(start)?.mime_type();
    ["image/png", "image/jpeg", "image/gif", "image/webp", "image/avif"].contains(&found).then_some(found)
}

/// Blocks.
pub fn preview(input: &Input, decoding: &Decoding) -> Result<FilePreview> {
    let mut start = Vec::new();
    let (bytes, is_packed) = input.open()?;
    if let Err(cause) = bytes.take(TEXT_BYTES).read_to_end(&mut start)
        && start.is_empty()
    {
        return Err(cause).could_not("read the file");
    }
    if let Some(media_type) = picture_type(&start).filter(|_| !is_packed) {
        return Ok(FilePreview::Image { media_type: media_type.to_owned() });
    }
    let media_type = infer::get(&start)
        .filter(|found| found.matcher_type() != infer::MatcherType::Text)
        .map(|found| found.mime_type());
    let is_text = !start.contains(&0) && media_type != Some("application/pdf");
    let text = is_text.then(|| String::from_utf8_lossy(&start).into_owned());
    Ok(match (table(input, decoding), text) {
        (Some((columns, rows)), text) => FilePreview::Table { columns, rows, text },
        (None, Some(text)) => FilePreview::Text { text },
        (None, None) => FilePreview::Binary { media_type: media_type.map(str::to_owned), hex: hex(&start) },
    })
}

type TextRows = Vec<Vec<Option<String>>>;

fn table(input: &Input, decoding: &Decoding) -> Option<(Vec<ColumnSummary>, TextRows)> {
    // Any text passes for CSV with one column.
    let part = crate::parts(input, decoding).ok()?.into_iter().next().map(|first| first.name);
    let sample = Sample::read(input, &Decoding { part, ..decoding.clone() })
        .ok()
        .filter(|sample| !matches!(sample.format(), Format::Csv | Format::Xml) || sample.columns().len() > 1)?;
    let settings = sample.detect(&Overrides::default()).ok()?.settings;
    let batch = Decoder::new(input, &settings, &Schema::empty()).ok()?.next_batch().ok()??.batch;
    let columns = batch.schema_ref().fields().iter().map(|field| {
        let name = original_name(field).to_owned();
        ColumnSummary { name: name.clone(), type_name: type_name(field), original_name: name }
    });
    let cells = batch.columns().iter().map(|array| TextColumn::new(array).ok()).collect::<Option<Vec<_>>>()?;
    let row =
        |row| cells.iter().map(|column| column.get(row).map(|text| text.chars().take(CELL_CHARS).collect())).collect();
    let rows: TextRows = (0..batch.num_rows().min(ROWS)).map(row).collect();
    (!rows.is_empty()).then(|| (columns.collect(), rows))
}

fn hex(bytes: &[u8]) -> String {
    let mut text = String::new();
    for (index, line) in bytes.chunks(16).take(HEX_BYTES / 16).enumerate() {
        let digits: Vec<String> = line.iter().map(|byte| format!("{byte:02x}")).collect();
        let letters: String =
            line.iter().map(|&byte| if byte.is_ascii_graphic() { char::from(byte) } else { '.' }).collect();
        writeln!(text, "{:04x}  {:47}  {letters}", index * 16, digits.join(" ")).ok();
    }
    text
}
