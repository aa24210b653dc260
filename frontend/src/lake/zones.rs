//! The six zones side by side.

use leptos::prelude::*;
use limna_model::Zone;
use limna_model::wire::{LandingFile, ObjectSummary, Role};

use super::agents::Agents;
use super::feeds::Feeds;
use super::zone_flow::ZoneFlow;
use crate::format;
use crate::import::ImportButton;
use crate::route::{Route, View};
use crate::widgets::{Icon, Notice, Tone, fact, object_icon};
use crate::workbench::Workbench;

const SHOWN_PER_ZONE: usize = 5;

/// The icon, what the zone holds, and how something gets there.
fn about(zone: Zone) -> (&'static str, &'static str, &'static str) {
    const BY_SETTING: &str = "Empty. To move a table here, drag it into this lane of the flow.";
    match zone {
        Zone::Landing => (
            "inbox",
            "What has just arrived",
            "Nothing is waiting. Files put in the lake's landing/ folder are taken in.",
        ),
        Zone::Raw => {
            ("archive", "Originals, byte for byte", "Every imported file and pushed message will be kept here.")
        }
        Zone::Adjusted => ("table-2", "Typed and cleaned tables", "An import or a push makes a table here."),
        Zone::Access => {
            ("shield", "What readers are granted", "Empty. In the flow, put a view with rules after a table.")
        }
        Zone::Research => {
            ("flask-conical", "Analysts' own tables", "Empty. Save a result as a table, in the SQL view or on the map.")
        }
        Zone::Application => ("app-window", "Results shaped for applications", BY_SETTING),
    }
}

#[component]
pub(super) fn Zones() -> impl IntoView {
    let workbench = Workbench::get();
    let problems = Memo::new(move |_| {
        workbench.lake.with(|lake| lake.as_ref().map(|lake| lake.problems.clone()).unwrap_or_default())
    });
    let is_empty = Memo::new(move |_| workbench.objects().is_empty());
    let may_import = move || workbench.identity.with(|own| own.may_import);
    let zones = Memo::new(move |_| Zone::ALL.into_iter().filter(|zone| workbench.sees(*zone)).collect::<Vec<_>>());
    let moving = Memo::new(move |_| {
        let tables = workbench.objects().into_iter().filter(crate::map::plays);
        tables.max_by_key(|object| (object.rows_per_second.is_some(), object.rows)).map(|object| object.id)
    });
    view! {
        <div class="page">
            <div class="heading">
                <div>
                    <h2>"Zones"</h2>
                    <p>"Data moves through the lake in this order, and its originals are always kept."</p>
                </div>
                {move || moving.get().map(|id| view! {
                    <a class="button primary" href=Route::to(View::Map).at(&id).href()><Icon name="play" /><span class="name">{format!("Play {id}")}</span></a>
                })}
            </div>
            {move || problems.get().into_iter().map(|problem| view! { <Notice tone=Tone::Warning>{problem}</Notice> }).collect_view()}
            <Show when=move || is_empty.get() && !may_import()>
                <Notice tone=Tone::Info>"Nothing has been shared with you yet. Ask an admin for a grant."</Notice>
            </Show>
            <Show when=move || is_empty.get() && may_import()>
                <div class="welcome">
                    <div class="empty-icon"><Icon name="upload" /></div>
                    <div>
                        <h3>"Drop a file anywhere to begin"</h3>
                        <p>"CSV, Excel, JSON, GPX, Shapefile, Parquet, AIS logs, photos and more. Rows with a time and a position play on the map."</p>
                    </div>
                    <ImportButton is_primary=true />
                </div>
            </Show>
            <Show when=move || !is_empty.get()><ZoneFlow /></Show>
            <div class="zones"><For each=move || zones.get() key=|zone| *zone children=|zone| view! { <ZoneCard zone=zone /> } /></div>
            <Feeds />
            <Agents />
            <Show when=move || workbench.has(Role::Engineer)><WaysIn /></Show>
        </div>
    }
}

#[component]
fn WaysIn() -> impl IntoView {
    let (location, workbench) = (window().location(), Workbench::get());
    let root = [location.origin(), location.pathname()].map(Result::unwrap_or_default).concat();
    let token = if untrack(|| workbench.is_hosted()) { r#" -H "Authorization: Bearer $TOKEN""# } else { "" };
    let push = format!(
        "curl {}/api/v1/streams/ships{token} -H 'Content-Type: application/x-ndjson' --data-binary @fixes.jsonl",
        root.trim_end_matches('/')
    );
    let share = ("Share it with a team", "limna user add NAME --role admin --password-stdin".to_owned());
    let share = (!untrack(|| workbench.is_hosted())).then_some(share);
    let ways = [
        ("Import a file", "limna import positions.csv --name ships".to_owned()),
        ("Use the watched folder", "cp positions.csv landing/".to_owned()),
        ("Push a live feed", push),
        ("Replay a recording", "limna replay positions.csv --to ships --speed 60".to_owned()),
    ];
    view! {
        <section class="ways-in">
            <h3>"From a terminal in the lake's folder"</h3>
            <dl>{ways.into_iter().chain(share).map(|(what, command)| fact(what, view! { <code>{command}</code> })).collect_view()}</dl>
        </section>
    }
}

#[component]
fn ZoneCard(zone: Zone) -> impl IntoView {
    let workbench = Workbench::get();
    let (title, (icon, holds, hint)) = (format::zone_title(zone), about(zone));
    let objects = Memo::new(move |_| {
        workbench.objects().into_iter().filter(|object| object.zone == zone && object.set.is_none()).collect::<Vec<_>>()
    });
    let waiting = Memo::new(move |_| {
        workbench.lake.with(|lake| {
            lake.as_ref().filter(|_| zone == Zone::Landing).map(|lake| lake.landing.clone()).unwrap_or_default()
        })
    });
    let count = move || objects.with(Vec::len) + waiting.with(Vec::len);
    let is_to_fill = move || workbench.has(if zone == Zone::Research { Role::Analyst } else { Role::Engineer });
    let hidden = move || {
        objects.with(Vec::len).saturating_sub(SHOWN_PER_ZONE) + waiting.with(Vec::len).saturating_sub(SHOWN_PER_ZONE)
    };
    let ids = move || objects.get().into_iter().take(SHOWN_PER_ZONE).map(|object| object.id);
    let object_row = move |id: String| {
        let href = Route::to(View::Lake).at(&id).href();
        view! { <a class="card-row" href=href>{move || workbench.object(&id).as_ref().map(object_summary)}</a> }
    };
    view! {
        <section class="zone-card" data-zone=zone.name() aria-label=title>
            <header>
                <span class="zone-icon"><Icon name=icon /></span>
                <div>
                    <h3>{title}</h3>
                    <p>{holds}</p>
                </div>
            </header>
            <For each=ids key=Clone::clone children=object_row />
            {move || waiting.get().into_iter().take(SHOWN_PER_ZONE).map(waiting_file).collect_view()}
            {move || (hidden() > 0).then(|| view! { <p class="hint">{format!("and {} more", hidden())}</p> })}
            {move || (count() == 0).then(|| view! { <p class="hint">{if is_to_fill() { hint } else { "Nothing here is for you yet." }}</p> })}
        </section>
    }
}

fn object_summary(object: &ObjectSummary) -> impl IntoView + use<> {
    let state = match (format::live(object), object.updated_at) {
        (Some(live), _) => view! { <span class="live-dot" />{live} }.into_any(),
        (None, at) => at.map(format::ago).into_any(),
    };
    let size = [format::size(object)].into_iter().chain(object.tags.iter().cloned()).collect::<Vec<_>>().join(" · ");
    view! {
        <Icon name=object_icon(object) />
        <div>
            <span class="name">{object.id.clone()}</span>
            <small class="name">{size}</small>
        </div>
        <small class="state">{state}</small>
    }
}

fn waiting_file(file: LandingFile) -> impl IntoView {
    view! {
        <div class="card-row">
            <Icon name="file" />
            <div>
                <span class="name">{file.path}</span>
                <small>{file.state}</small>
            </div>
        </div>
    }
}
