//! The scales of a layer's colours and sizes, and the columns that carry them.

use limna_model::names::{quote_text, sql_identifier};
use limna_research::{COUNT, Fixes, Kind, LayerSettings, Source};

use crate::api::{self, Answer};
use crate::map::colors::{CATEGORY_COLORS, Legend, Scale, range_of};
use crate::rows::Rows;

/// The scales of fixes are those of the first so many.
const SAMPLED_FIXES: usize = 1_000_000;

/// How a layer's fixes are asked for.
#[derive(Clone, PartialEq)]
pub struct Styled {
    /// For a request for fixes.
    pub sql: String,
    pub color_step: f32,
    pub legend: Legend,
}

pub async fn style_fixes(fixes: &Fixes, source: &Source, settings: &LayerSettings) -> Answer<Styled> {
    let cast = |name: &Option<String>, to: &str| {
        format!("CAST({} AS {to})", name.as_deref().map_or("NULL".to_owned(), sql_identifier))
    };
    let sample = |value: &str| format!("({} LIMIT {SAMPLED_FIXES})", fixes.with(&[(value, "value")]));
    let range = async |name: &Option<String>| -> Answer<([f32; 2], bool)> {
        let sql = format!(
            "SELECT approx_percentile_cont(value, 0.01) AS low, approx_percentile_cont(value, 0.99) AS high, count(*) - count(value) AS nulls FROM {}",
            sample(&format!("nanvl({}, NULL)", cast(name, "DOUBLE")))
        );
        let row = api::sql(sql, 1).await?;
        Ok((["low", "high"].map(|end| row.number(0, end).unwrap_or(0.0) as f32), row.integer(0, "nulls") > Some(0)))
    };
    let mut legend = Legend { color_title: settings.color.clone().unwrap_or_default(), ..Legend::default() };
    let (mut color, mut color_step) = (cast(&None, "REAL"), 0.5);
    match settings.color.as_ref().and_then(|name| source.column(name).ok()) {
        None => {}
        Some(column) if column.is_numeric() => {
            let (ends @ [low, high], has_nulls) = range(&settings.color).await?;
            (legend.scale, legend.has_other) = (Scale::Range(ends), has_nulls);
            (color, color_step) = (cast(&settings.color, "REAL"), (high - low) / 4.0);
        }
        Some(_) => {
            let text = cast(&settings.color, "VARCHAR");
            let sql =
                format!("SELECT value FROM {} GROUP BY 1 ORDER BY value IS NULL, count(*) DESC, 1", sample(&text));
            let rows = api::sql(sql, CATEGORY_COLORS).await?;
            let mut names: Vec<String> = (0..rows.len).filter_map(|row| rows.cell(row, 0)).collect();
            names.sort();
            let cases: String =
                names.iter().zip(0..).map(|(name, place)| format!("WHEN {} THEN {place} ", quote_text(name))).collect();
            if !names.is_empty() {
                color = format!("CAST(CASE {text} {cases}END AS REAL)");
            }
            (legend.has_other, legend.scale) = (rows.is_cut || names.len() < rows.len, Scale::Categories(names));
        }
    }
    if let Some(name) = &settings.size {
        legend.sizes = Some((name.clone(), range(&settings.size).await?.0));
    }
    let sql = fixes.with(&[
        (&color, "color"),
        (&cast(&settings.size, "REAL"), "size"),
        (&cast(&settings.label, "VARCHAR"), "label"),
    ]);
    Ok(Styled { sql, color_step, legend })
}

/// The columns of fetched rows that give their colour and their size.
pub fn styling_columns(kind: Kind, settings: &LayerSettings, rows: &Rows) -> [Option<String>; 2] {
    let measure = |name: &str| rows.columns.iter().any(|own| own.name == name).then(|| name.to_owned());
    let or_count = |name: &str| measure(name).or_else(|| measure(COUNT));
    match kind {
        Kind::Heat => [or_count("total"), None],
        Kind::Cells => [or_count("mean"), None],
        Kind::Flows => [measure("mean"), or_count("total")],
        _ => [settings.color.clone(), settings.size.clone()],
    }
}

/// `plain` is the scale if no column gives the colour.
pub fn legend_of(rows: &Rows, kind: Kind, settings: &LayerSettings, plain: Scale) -> Legend {
    let [color, size] = styling_columns(kind, settings, rows);
    let numbers = |name: &str| (0..rows.len).filter_map(|row| rows.number(row, name)).collect::<Vec<_>>().into_iter();
    let title = |name: &str| match name {
        "mean" if kind.is_summary() => format!("mean {}", settings.color.as_deref().unwrap_or_default()),
        "total" if kind.is_summary() => format!("total {}", settings.size.as_deref().unwrap_or_default()),
        other => other.to_owned(),
    };
    let scale = match color.as_ref().and_then(|name| rows.columns.iter().find(|own| own.name == *name)) {
        None => plain,
        Some(own) if kind.is_summary() && own.name != "mean" => {
            Scale::Counts(numbers(&own.name).fold(1.0, f64::max) as f32)
        }
        Some(own) if own.is_numeric() => Scale::Range(range_of(numbers(&own.name))),
        Some(own) => Scale::of_texts((0..rows.len).filter_map(|row| rows.named(row, &own.name))),
    };
    Legend {
        color_title: color.as_deref().map(title).unwrap_or_default(),
        has_other: color
            .is_some_and(|name| (0..rows.len).any(|row| scale.value(rows.named(row, &name).as_deref()).is_nan())),
        scale,
        sizes: size.map(|name| (title(&name), range_of(numbers(&name)))),
    }
}
