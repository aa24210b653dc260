use leptos::prelude::*;
use limna_model::wire::PreviewFix;
use limna_motion::{Fleet, MICROS_PER_SECOND};

use super::chunks::Played;
use super::frame::Look;
use super::stage::{Stage, StageView};

/// Whole tracks, standing still: enough to see whether the roles are right.
#[component]
pub fn PreviewMap(fixes: Memo<Vec<PreviewFix>>) -> impl IntoView {
    let (stage, played) = (Stage::new(), RwSignal::default());
    stage.playing.set(vec![(0, played)]);
    let has_map = Memo::new(move |_| stage.camera.with(Option::is_some));
    Effect::new(move || {
        let mut fleet = Fleet::default();
        fixes.with(|fixes| fleet.extend(fixes.iter().map(|fix| (fix.id.as_str(), fix.t, fix.lon, fix.lat))));
        let (first, last) = fleet.span().unwrap_or_default();
        // The fixes are thinned out, so the table's own longest gap would cut every line.
        let max_gap = fleet.propose_max_gap_secs().map_or(last - first, |secs| secs.cast_signed() * MICROS_PER_SECOND);
        if let Some(bounds) = fleet.bounds().filter(|_| has_map.get()) {
            stage.fit(bounds, false);
        }
        stage.look.set(Look { cursor: last, trail: last - first + 1, ..Look::default() });
        played.set(Played::whole(fleet, max_gap));
    });
    view! { <StageView stage=stage /> }
}

/// What it shows is the area: west, south, east and north.
#[component]
pub fn AreaMap(area: RwSignal<Option<[f64; 4]>>) -> impl IntoView {
    const WHOLE_WORLD: [f64; 3] = [10.0, 20.0, 0.0];
    let stage = Stage::new();
    let has_map = Memo::new(move |_| stage.camera.with(Option::is_some));
    Effect::new(move || {
        if has_map.get() {
            stage.jump_to(WHOLE_WORLD);
        }
    });
    Effect::new(move || {
        area.set(stage.camera.get().filter(|camera| camera.width_px > 0.0).map(|camera| camera.area()))
    });
    view! { <StageView stage=stage /> }
}
