//! Rows as the edges of a network.

use std::collections::HashMap;

use leptos::html;
use leptos::prelude::*;
use limna_model::units::counted;

use super::IconButton;
use crate::rows::Rows;

const MOST_NODES: usize = 400;
const MOST_EDGES: usize = 5_000;
/// With more in view, a node tells its name only when it is pointed at.
const MOST_LABELS: f64 = 40.0;
const MOST_ZOOM: f64 = 8.0;
const EDGE_PX: f64 = 64.0;
const MARGIN_PX: f64 = 48.0;

/// The ends are the columns `source` and `target`, or else the first two.
pub fn network(rows: &Rows) -> Result<AnyView, String> {
    let at = |name: &str| rows.columns.iter().position(|own| own.name == name);
    let ends = at("source").zip(at("target")).map_or([0, 1], <[usize; 2]>::from);
    if rows.columns.len() < 2 {
        return Err("A network needs two columns, with the ends of each edge.".to_owned());
    }
    let (mut numbers, mut names, mut edges) = (HashMap::new(), Vec::new(), Vec::new());
    for row in 0..rows.len {
        let [source, target] = ends.map(|column| {
            let name = rows.cell(row, column)?;
            Some(*numbers.entry(name.clone()).or_insert_with(|| {
                names.push(name);
                names.len() - 1
            }))
        });
        edges.extend(source.zip(target).map(<[usize; 2]>::from));
        if names.len() > MOST_NODES || edges.len() > MOST_EDGES {
            return Err(format!(
                "A network has {MOST_NODES} nodes and 5,000 edges at most. Ask for a part, as with neighbours()."
            ));
        }
    }
    let places = limna_flow::network_layout(names.len(), &edges)
        .into_iter()
        .map(|own| own.map(|axis| axis * EDGE_PX + MARGIN_PX));
    let places = Vec::from_iter(places);
    let [width, height] = [0, 1].map(|axis| places.iter().map(|own| own[axis]).fold(0.0, f64::max) + MARGIN_PX);
    let (zoom, frame) = (RwSignal::new(1.0_f64), NodeRef::<html::Div>::new());
    // So that text and dots keep their size on the screen when a large network is shrunk to fit.
    let unit = move || (width / 1_000.0).max(height / 380.0).max(1.0) / zoom.get();
    let (pointed, mut degrees) = (RwSignal::new(None::<usize>), vec![0_u32; names.len()]);
    edges.iter().flatten().for_each(|&node| degrees[node] += 1);
    let line = |&[a, b]: &[usize; 2]| {
        let ([x1, y1], [x2, y2]) = (places[a], places[b]);
        view! { <line x1=x1 y1=y1 x2=x2 y2=y2 class:near=move || pointed.get().is_some_and(|own| own == a || own == b) /> }
    };
    let radius = |node: usize| (3.0 + f64::from(degrees[node]).sqrt()).min(10.0);
    let dot = |(node, name): (usize, &String)| {
        let ([x, y], radius) = (places[node], radius(node));
        view! {
            <circle cx=x cy=y r=move || radius * unit() on:pointerenter=move |_| pointed.set(Some(node)) on:pointerleave=move |_| pointed.set(None)>
                <title>{format!("{name}: {}", counted(u64::from(degrees[node]), "edge"))}</title>
            </circle>
        }
    };
    let label = |(node, name): (usize, &String)| {
        let ([x, y], above) = (places[node], radius(node) + 4.0);
        view! {
            <text x=x y=move || y - above * unit() class:pointed=move || pointed.get() == Some(node)>{name.chars().take(24).collect::<String>()}</text>
        }
    };
    let zoom_by = move |factor: f64| {
        let (Some(frame), before) = (frame.get_untracked(), zoom.get_untracked()) else { return };
        let after = (before * factor).clamp(1.0, MOST_ZOOM);
        let keeping_middle =
            |start: i32, size: i32| ((f64::from(start + size / 2) * after / before) as i32 - size / 2).max(0);
        let left = keeping_middle(frame.scroll_left(), frame.client_width());
        let top = keeping_middle(frame.scroll_top(), frame.client_height());
        zoom.set(after);
        request_animation_frame(move || {
            frame.set_scroll_left(left);
            frame.set_scroll_top(top);
        });
    };
    let (count, size) = (names.len(), move || format!("{}%", zoom.get() * 100.0));
    let about = format!("A network of {} and {}", counted(count as u64, "node"), counted(edges.len() as u64, "edge"));
    // A small one is not blown up to fill the room.
    let (shown_width, shown_height) = (width.max(800.0), height.max(300.0));
    let area = format!(
        "{:.0} {:.0} {shown_width:.0} {shown_height:.0}",
        (width - shown_width) / 2.0,
        (height - shown_height) / 2.0
    );
    Ok(view! {
        <div class="network">
            <div class="frame" node_ref=frame tabindex="0">
                <svg class:crowded=move || { count as f64 / zoom.get().powi(2) > MOST_LABELS } role="img" aria-label=about viewBox=area style:width=size style:height=size>
                    <g>{edges.iter().map(line).collect_view()}</g>
                    <g>{names.iter().enumerate().map(dot).collect_view()}</g>
                    <g font-size=move || 11.0 * unit()>{names.iter().enumerate().map(label).collect_view()}</g>
                </svg>
            </div>
            <div class="zoom">
                <IconButton icon="minus" label="Zoom out" on:click=move |_| zoom_by(0.5) prop:disabled=move || zoom.get() <= 1.0 />
                <IconButton icon="plus" label="Zoom in" on:click=move |_| zoom_by(2.0) prop:disabled=move || { zoom.get() >= MOST_ZOOM } />
            </div>
        </div>
    }
    .into_any())
}
