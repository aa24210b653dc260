//! Rows as the edges of a network.

use std::collections::HashMap;

use leptos::prelude::*;
use limna_model::units::counted;

use crate::rows::Rows;

const MOST_NODES: usize = 400;
const MOST_EDGES: usize = 5_000;
/// With more, a node tells its name only when it is pointed at.
const MOST_LABELS: usize = 80;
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
    // So that text and dots keep their size on the screen when a large network is shrunk to fit.
    let unit = (width / 1_000.0).max(height / 420.0).max(1.0);
    let (pointed, mut degrees) = (RwSignal::new(None::<usize>), vec![0_u32; names.len()]);
    edges.iter().flatten().for_each(|&node| degrees[node] += 1);
    let line = |&[a, b]: &[usize; 2]| {
        let ([x1, y1], [x2, y2]) = (places[a], places[b]);
        view! { <line x1=x1 y1=y1 x2=x2 y2=y2 class:near=move || pointed.get().is_some_and(|own| own == a || own == b) /> }
    };
    let is_crowded = names.len() > MOST_LABELS;
    let node = |(node, name): (usize, &String)| {
        let ([x, y], radius) = (places[node], (3.0 + f64::from(degrees[node]).sqrt()).min(10.0) * unit);
        view! {
            <g class="node" on:pointerenter=move |_| pointed.set(Some(node)) on:pointerleave=move |_| pointed.set(None)>
                <title>{format!("{name}: {}", counted(u64::from(degrees[node]), "edge"))}</title>
                <circle cx=x cy=y r=radius />
                <text x=x y=y - radius - 4.0 * unit font-size=11.0 * unit>{name.chars().take(24).collect::<String>()}</text>
            </g>
        }
    };
    let label =
        format!("A network of {} and {}", counted(names.len() as u64, "node"), counted(edges.len() as u64, "edge"));
    Ok(view! {
        <svg class="network" class:crowded=is_crowded role="img" aria-label=label viewBox=format!("0 0 {width:.0} {height:.0}") style:max-width=format!("{:.0}px", width * 1.25)>
            <g>{edges.iter().map(line).collect_view()}</g>
            <g>{names.iter().enumerate().map(node).collect_view()}</g>
        </svg>
    }
    .into_any())
}
