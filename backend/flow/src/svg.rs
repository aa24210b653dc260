//! The picture as a file of its own.

use limna_model::Zone;

use crate::{EdgeKind, Graph, Layout, Node};

const MARGIN: f64 = 24.0;
const HEADING: f64 = 36.0;
/// As many as fit a card.
const NAME_CHARS: usize = 21;

fn escaped(text: &str, most: usize) -> String {
    let cut = text.chars().take(most).chain((text.chars().count() > most).then_some('…')).filter(|c| !c.is_control());
    cut.collect::<String>().replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}

/// `color` gives the value of one of the workbench's tokens, such as `zone-raw`, `note` a node's second line, and `link` where it leads.
pub fn svg(
    graph: &Graph,
    layout: &Layout,
    color: impl Fn(&str) -> String,
    note: impl Fn(&Node) -> String,
    link: impl Fn(&Node) -> Option<String>,
) -> String {
    let (top, width) = (layout.bounds.y - HEADING - MARGIN, layout.bounds.width);
    let height = layout.bounds.bottom() + MARGIN - top;
    let [text, muted, line, surface] = ["text", "text-muted", "border-strong", "surface"].map(&color);
    let mut parts = vec![format!(
        r#"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 {top} {width} {height}" width="{width}" height="{height}" font-family="Inter, system-ui, sans-serif" font-size="12" fill="{text}"><rect y="{top}" width="{width}" height="{height}" fill="{surface}"/>"#
    )];
    for (zone, edges) in Zone::ALL.into_iter().zip(layout.lanes.windows(2)) {
        let (x, width, tint, y) = (edges[0], edges[1] - edges[0], color(&format!("zone-{zone}")), top + 22.0);
        let turn =
            if width < 100.0 { format!(r#" transform="rotate(90 {} {})""#, x + 14.0, y - 4.0) } else { String::new() };
        parts.push(format!(
            r#"<rect x="{x}" y="{top}" width="{}" height="{height}" fill="{tint}" opacity="0.06"/><text x="{}" y="{}" font-weight="600" fill="{muted}"{turn}>{zone}</text>"#,
            width - 1.0,
            x + 14.0,
            y - 4.0
        ));
    }
    for (edge, route) in graph.edges.iter().zip(&layout.routes) {
        let dashes = match edge.kind {
            EdgeKind::Batch => "none",
            EdgeKind::Streaming => "6 4",
            EdgeKind::Recursive => "2 4",
        };
        parts.push(format!(
            r#"<path d="{}" fill="none" stroke="{muted}" stroke-width="1.2" stroke-dasharray="{dashes}"/>"#,
            Layout::curve(route)
        ));
    }
    for (index, node) in graph.nodes.iter().enumerate() {
        let (body, tint) = (layout.body(graph, index), color(&format!("zone-{}", node.lane)));
        let (x, y, anchor, radius, stroke) = match node.is_action() {
            true => (body.center().x, body.bottom() + 14.0, "middle", body.width / 2.0, &line),
            false => (body.x + 10.0, body.y + 22.0, "start", 8.0, &tint),
        };
        let href = link(node);
        parts.extend(href.as_ref().map(|href| format!(r#"<a href="{}">"#, escaped(href, usize::MAX))));
        parts.push(format!(
            r#"<g text-anchor="{anchor}"><title>{}</title><rect x="{}" y="{}" width="{}" height="{}" rx="{radius}" fill="{surface}" stroke="{stroke}"/><text x="{x}" y="{y}" font-weight="600">{}</text><text x="{x}" y="{}" font-size="11" fill="{muted}">{}</text></g>"#,
            escaped(node.name(), usize::MAX),
            body.x,
            body.y,
            body.width,
            body.height,
            escaped(node.name(), NAME_CHARS),
            y + 16.0,
            escaped(&note(node), NAME_CHARS + 6)
        ));
        let (x, y) = (body.center().x - 7.0, body.center().y);
        parts.extend(node.is_action().then(|| {
            format!(r#"<path d="M{x} {y}h14m-5-5 5 5-5 5" fill="none" stroke="{muted}" stroke-width="1.5"/>"#)
        }));
        parts.extend(href.map(|_| "</a>".to_owned()));
    }
    parts.join("\n") + "\n</svg>\n"
}
