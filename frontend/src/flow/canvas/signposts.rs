//! From afar, the names of as many feeds as there is room for, each beside its first node.

use leptos::prelude::*;
use limna_flow::Direction;

use crate::flow::scene::Scene;

const SPACING_PX: f64 = 22.0;

#[component]
pub(super) fn Signposts() -> impl IntoView {
    let scene = Scene::get();
    let scale = Memo::new(move |_| scene.camera.with(|camera| (camera.across, camera.zoom)));
    move || {
        let (picture, (across, zoom)) = (scene.picture.get(), scale.get());
        let nodes = picture.graph.nodes.iter().zip(&picture.layout.boxes).enumerate();
        let starts = nodes.filter(|(index, (node, _))| {
            node.feed.is_some() || picture.graph.next_to(*index, Direction::Upstream).is_empty()
        });
        let mut starts: Vec<_> =
            starts.map(|(_, (node, frame))| (node.feed.as_deref().unwrap_or(node.name()), frame)).collect();
        starts.sort_by(|a, b| a.0.cmp(b.0).then(a.1.x.total_cmp(&b.1.x)).then(a.1.y.total_cmp(&b.1.y)));
        starts.dedup_by_key(|start| start.0);
        starts.sort_by(|a, b| a.1.y.total_cmp(&b.1.y));
        starts.dedup_by(|below, above| (below.1.y - above.1.y) * zoom < SPACING_PX);
        let post = |(name, frame): (&str, &limna_flow::Rect)| {
            view! {
                <span
                    class="signpost name"
                    style=format!("left:{:.0}px;top:{:.0}px", frame.x * across, frame.center().y * zoom)
                >
                    {name.to_owned()}
                </span>
            }
        };
        starts.into_iter().map(post).collect_view()
    }
}
