//! What is under the pointer.

use leptos::prelude::*;
use limna_model::wire::Detail;

use super::board::Board;
use super::colors::Scale;
use super::inspector::speed_text;
use super::layer::Shown;
use crate::format;
use crate::rows::Rows;

const WIDTH_PX: f64 = 240.0;
const TOLD_COLUMNS: usize = 8;

/// A row's values with their columns' names, apart from its place. Times are in the map's zone.
pub fn told(board: Board, rows: &Rows, row: usize) -> Vec<(String, String)> {
    let is_place = |name: &str, type_name: &str| {
        ["binary", "moving point"].contains(&type_name) || name.ends_with("lon") || name.ends_with("lat")
    };
    let columns = rows.columns.iter().enumerate().filter(|(_, column)| !is_place(&column.name, &column.type_name));
    let value = |(at, column): (usize, &crate::rows::Column)| {
        let text = rows.cell(row, at).filter(|text| !limna_research::is_picture(text))?;
        let short = match column.type_name.as_str() {
            "timestamp" => format::parse_time(&text).map(|t| board.zone.with(|zone| zone.time(t))),
            "double" => text.parse().ok().map(format::number),
            _ => None,
        };
        Some((column.name.clone(), short.unwrap_or(text)))
    };
    columns.filter_map(value).take(TOLD_COLUMNS).collect()
}

fn of_object(board: Board) -> Option<([f64; 2], AnyView)> {
    let (((key, id), marker), cursor) = (board.stage.hovered.get()?, board.playback.get()?.cursor);
    let played = board.layer(key)?.played.read();
    let (pose, is_exact) = (played.pose_at(&id, cursor)?, played.chunk_at(cursor)?.detail == Detail::Every);
    let value = match &played.legend.scale {
        _ if marker.value.is_nan() => None,
        Scale::Categories(names) => names.get(marker.value as usize).cloned(),
        _ => Some(format::number(marker.value.into())),
    };
    let lines = [
        value.map(|value| format!("{}: {value}", played.legend.color_title)),
        speed_text(&pose),
        is_exact.then(|| format!("Latest fix {} before", format::span(cursor - pose.fix.t))),
    ];
    let lines = lines.into_iter().flatten().map(|line| view! { <span class="name">{line}</span> }).collect_view();
    Some((marker.at.map(f64::from), view! { <strong class="name">{id}</strong>{lines} }.into_any()))
}

fn of_row(board: Board) -> Option<([f64; 2], AnyView)> {
    let ((key, row), pixel) = board.hovered_row.get()?;
    let layer = board.layer(key)?;
    let photo = layer.rows().and_then(|rows| rows.photo(row)).map(|url| view! { <img class="photo" src=url alt="" /> });
    let values = match layer.shown.get()? {
        Shown::Rows(rows, ..) => told(board, &rows, row),
        Shown::Tracks(fleet) => vec![("id".to_owned(), fleet.tracks().get(row)?.id.clone())],
    };
    let lines = values
        .into_iter()
        .map(|(name, value)| view! { <div class="name"><span>{name}</span>" "{value}</div> })
        .collect_view();
    Some((pixel, view! { <strong class="name">{layer.title()}</strong>{photo}{lines} }.into_any()))
}

#[component]
pub fn Tooltip(board: Board) -> impl IntoView {
    move || {
        let ([x, y], content) =
            of_object(board).or_else(|| of_row(board)).filter(|_| board.tool.with(Option::is_none))?;
        let camera = board.stage.camera.get_untracked()?;
        let style = format!("left:{x:.0}px;top:{:.0}px", y.min(camera.height_px - 64.0).max(64.0));
        Some(
            view! { <div class="tooltip" class:flipped={x > camera.width_px - WIDTH_PX} role="tooltip" style=style>{content}</div> },
        )
    }
}
