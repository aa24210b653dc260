//! The zones in one row, with arcs for what is made in one zone from another.

use std::collections::{BTreeMap, HashMap};

use leptos::prelude::*;
use limna_model::wire::{LakeSummary, PageKind};
use limna_model::{Zone, units};

use crate::format;
use crate::route::Route;
use crate::widgets::Icon;
use crate::workbench::Workbench;

const STEP_PX: f64 = 22.0;

/// For each pair of zones: how many objects of the second are made from the first.
fn flows(lake: &LakeSummary) -> BTreeMap<(usize, usize), u64> {
    let zones: HashMap<&String, usize> = lake.objects.iter().map(|object| (&object.id, object.zone as usize)).collect();
    let mut flows = BTreeMap::new();
    for object in &lake.objects {
        let inputs: Vec<usize> =
            object.input.iter().chain(&object.made_from).filter_map(|id| zones.get(id).copied()).collect();
        for from in (0..Zone::ALL.len()).filter(|from| inputs.contains(from) && *from != object.zone as usize) {
            *flows.entry((from, object.zone as usize)).or_default() += 1;
        }
    }
    flows
}

#[component]
pub(super) fn ZoneFlow() -> impl IntoView {
    let workbench = Workbench::get();
    let flows = Memo::new(move |_| workbench.lake.with(|lake| lake.as_deref().map(flows).unwrap_or_default()));
    let arc = |((from, to), count): ((usize, usize), u64)| {
        let (left, steps) = (from.min(to) as f64, from.abs_diff(to) as f64);
        // Arcs that share an end stay apart, and so do the two ways between one pair.
        let (inset, height) = (
            0.75 - 0.06 * steps - if from > to { 0.03 } else { 0.0 },
            STEP_PX * (steps + if from > to { 0.5 } else { 0.0 }),
        );
        let style = format!(
            "left:{:.2}%;width:{:.2}%;height:{height}px",
            (left + inset) / 0.06,
            (steps + 1.0 - 2.0 * inset) / 0.06
        );
        let label =
            format!("{} in {} made from {}", units::counted(count, "data object"), Zone::ALL[to], Zone::ALL[from]);
        view! {
            <div class="zone-arc" data-zone=Zone::ALL[from].name() style=style role="img" aria-label=label.clone()>
                <small title=label.clone()>{units::count(count)}<Icon name=if from < to { "chevron-right" } else { "chevron-left" } /></small>
            </div>
        }
    };
    let tallest = move || {
        flows
            .get()
            .keys()
            .map(|(from, to)| STEP_PX * (from.abs_diff(*to) as f64 + if from > to { 1.0 } else { 0.5 }))
            .fold(0.0, f64::max)
    };
    let station = move |zone: Zone| {
        let state = move || {
            let lake = workbench.lake.get()?;
            let own = || lake.objects.iter().filter(|object| object.zone == zone);
            let waiting = if zone == Zone::Landing { &lake.landing[..] } else { &[] };
            let bytes: u64 = own().map(|object| object.stored_bytes).chain(waiting.iter().map(|file| file.bytes)).sum();
            let counts =
                [(own().count(), "object"), (waiting.len(), "file")].into_iter().filter(|(count, _)| *count > 0);
            let size: Vec<String> = counts
                .map(|(count, noun)| units::counted(count as u64, noun))
                .chain((bytes > 0).then(|| units::bytes(bytes)))
                .collect();
            let latest =
                own().filter_map(|object| object.updated_at).max().map(|at| format!("updated {}", format::ago(at)));
            let none = if workbench.sees(zone) { "empty" } else { "not shared with you" };
            Some(
                view! { <small>{if size.is_empty() { none.to_owned() } else { size.join(" · ") }}</small><small>{latest}</small> },
            )
        };
        view! {
            <a class="zone-station" data-zone=zone.name() href=Route::to_page(&PageKind::Zone.path_of(zone.name())).href() title="What this zone is for">
                <strong>{format::zone_title(zone)}</strong>
                {state}
            </a>
        }
    };
    view! {
        <section class="zone-flow" aria-label="Flow between the zones">
            <div class="zone-arcs" style:height=move || format!("{}px", tallest())>{move || flows.get().into_iter().map(arc).collect_view()}</div>
            <div class="zone-stations">{Zone::ALL.map(station)}</div>
        </section>
    }
}
