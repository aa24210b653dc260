//! A result as bars, lines or dots: its columns of numbers by its first column.

use leptos::prelude::*;

use crate::format;
use crate::rows::Rows;

const MOST_SERIES: usize = 8;
const MOST_BARS: usize = 30;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ChartKind {
    Line,
    Bar,
    Scatter,
}

fn number(rows: &Rows, row: usize, column: usize) -> Option<f64> {
    rows.cell(row, column)?.parse().ok().filter(|value: &f64| value.is_finite())
}

fn color(series: usize) -> String {
    format!("color:var(--data-{})", series + 1)
}

/// From round number to round number, with 0 between them.
fn scale(values: impl Iterator<Item = f64>) -> [f64; 2] {
    let (least, most) = values.fold((0.0_f64, 0.0_f64), |(least, most), value| (least.min(value), most.max(value)));
    let step = if most > least { 10_f64.powf((most - least).log10().floor()) / 2.0 } else { 1.0 };
    let low = (least / step).floor() * step;
    [low, ((most / step).ceil() * step).max(low + step)]
}

fn share(value: f64, [from, to]: [f64; 2]) -> f64 {
    if to > from { (value - from) / (to - from) * 100.0 } else { 50.0 }
}

fn bars(rows: &Rows, series: &[usize]) -> AnyView {
    let shown = 0..rows.len.min(MOST_BARS);
    let range = scale(shown.clone().flat_map(|row| series.iter().filter_map(move |&column| number(rows, row, column))));
    let bar = |row: usize, (place, &column): (usize, &usize)| {
        let value = number(rows, row, column);
        let [start, end] = [f64::min, f64::max].map(|end| share(end(value.unwrap_or(0.0), 0.0), range));
        view! {
            <div style=format!("{};padding-left:{:.1}%", color(place), start * 0.85)>
                <span style=format!("width:{:.1}cqw", (end - start) * 0.85) />
                <small>{value.map_or_else(|| "null".to_owned(), format::figure)}</small>
            </div>
        }
    };
    let group = |row: usize| {
        let name = rows.cell(row, 0).unwrap_or_else(|| "null".to_owned());
        view! { <dt class="name" title=name.clone()>{name.clone()}</dt><dd>{series.iter().enumerate().map(|own| bar(row, own)).collect_view()}</dd> }
    };
    let more = (rows.len > MOST_BARS)
        .then(|| view! { <small>{format!("The first {MOST_BARS} rows. The table has all.")}</small> });
    view! { <dl class="bars">{shown.map(group).collect_view()}</dl>{more} }.into_any()
}

fn lines(rows: &Rows, series: &[usize], is_time: bool, kind: ChartKind) -> AnyView {
    let across = |row| {
        if is_time { format::parse_time(&rows.cell(row, 0)?).map(|micros| micros as f64) } else { number(rows, row, 0) }
    };
    let mut places: Vec<(f64, usize)> = (0..rows.len).filter_map(|row| Some((across(row)?, row))).collect();
    places.sort_by(|a, b| a.0.total_cmp(&b.0));
    let span = [places.first(), places.last()].map(|end| end.map_or(0.0, |end| end.0));
    let range =
        scale(places.iter().flat_map(|&(_, row)| series.iter().filter_map(move |&column| number(rows, row, column))));
    let line = |(place, &column): (usize, &usize)| {
        let (mut path, mut is_joined) = (String::new(), false);
        for &(x, row) in &places {
            let point =
                number(rows, row, column).map(|y| format!("{:.2} {:.2}", share(x, span), 100.0 - share(y, range)));
            // A null is a gap, and a line of no length shows as a dot.
            path.extend(
                point.as_ref().map(|point| if is_joined { format!("L{point}") } else { format!("M{point}h0") }),
            );
            is_joined = point.is_some() && kind == ChartKind::Line;
        }
        view! { <path d=path style=color(place) /> }
    };
    let marks = |[from, to]: [f64; 2], text: &dyn Fn(f64) -> String| {
        [from, from.midpoint(to), to].map(|value| view! { <small>{text(value)}</small> })
    };
    let along = |value: f64| if is_time { format::time(value as i64) } else { format::number(value) };
    let label = format!(
        "{} over {}, from {} to {}",
        if kind == ChartKind::Line { "Lines" } else { "Dots" },
        rows.columns[0].name,
        format::figure(range[0]),
        format::figure(range[1])
    );
    view! {
        <div class="lines" class:dots=kind == ChartKind::Scatter>
            <div class="up">{marks(range, &format::figure)}</div>
            <svg role="img" aria-label=label viewBox="0 0 100 100" preserveAspectRatio="none">{series.iter().enumerate().map(line).collect_view()}</svg>
            <div class="along">{marks(span, &along)}</div>
        </div>
    }
    .into_any()
}

/// Without a kind: lines if the first column is a time or a number, and else bars.
pub fn chart(rows: &Rows, kind: Option<ChartKind>) -> Result<AnyView, String> {
    let series: Vec<usize> = (1..rows.columns.len()).filter(|&column| rows.columns[column].is_numeric()).collect();
    if series.is_empty() || series.len() > MOST_SERIES {
        return Err(format!(
            "A chart needs a first column to go by, and then 1 to {MOST_SERIES} columns of numbers. Select those."
        ));
    }
    let (first, key) = (&rows.columns[0], |(place, &column): (usize, &usize)| {
        view! { <small><span class="swatch" style=color(place) />{rows.columns[column].name.clone()}</small> }
    });
    let is_time = ["timestamp", "date"].contains(&first.type_name.as_str());
    let has_axis = is_time || first.is_numeric();
    let kind = kind.unwrap_or(if has_axis { ChartKind::Line } else { ChartKind::Bar });
    if kind != ChartKind::Bar && !has_axis {
        return Err(format!(
            "This chart goes by the first column, and {} is no time or number. Put one first, or choose bars.",
            first.name
        ));
    }
    let by = format!("by {}{}", first.name, if first.type_name == "timestamp" { ", UTC" } else { "" });
    Ok(view! {
        <figure class="chart">
            <figcaption>{series.iter().enumerate().map(key).collect_view()}<small>{by}</small></figcaption>
            {if kind == ChartKind::Bar { bars(rows, &series) } else { lines(rows, &series, is_time, kind) }}
        </figure>
    }
    .into_any())
}
