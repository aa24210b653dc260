//! Whether a page's subject can be trusted, and what else is known of it.

use leptos::prelude::*;
use limna_model::units::{self, count};
use limna_model::wire::{Facts, ObjectKind, Outcome, Page, PageLink, Profile};

use super::page::part;
use crate::api::Answer;
use crate::format;
use crate::route::{Route, View};
use crate::widgets::{Icon, StateMark, fact, page_icon};
use crate::workbench::{Workbench, sql_table};

/// None until it is there.
pub(super) type Profiled = RwSignal<Option<Answer<Profile>>>;

pub(super) fn outcome_mark(outcome: Outcome) -> impl IntoView {
    let (state, icon) =
        [("succeeded", "circle-check"), ("warning", "triangle-alert"), ("failed", "circle-alert")][outcome as usize];
    view! { <span class="state-mark" data-state=state role="img" aria-label=outcome.name() title=outcome.name()><Icon name=icon /></span> }
}

#[component]
pub(super) fn Soundness(page: Memo<Page>) -> impl IntoView {
    let (workbench, facts) = (Workbench::get(), part(page, |page| page.facts.clone()));
    let tiles = move || {
        let Facts { object, last_run, checks, .. } = facts.get()?;
        // The lake's own summary is newer, and makes the ages move on.
        workbench.lake.track();
        let object = object
            .map(|own| workbench.object(&own.id).unwrap_or(own))
            .filter(|own| matches!(own.kind, ObjectKind::Table | ObjectKind::Stream));
        let tile = |name: &'static str, value: AnyView| view! { <div>{fact(name, value)}</div> };
        let of_object = object.into_iter().flat_map(|own| {
            let freshness = match (format::live(&own), own.updated_at) {
                (Some(live), _) => view! { <span class="live-dot" />{live} }.into_any(),
                (_, Some(at)) => {
                    view! { <span title=format!("{} UTC", format::time(at))>{format::ago(at)}</span> }.into_any()
                }
                _ => "never".into_any(),
            };
            let rejects = Route::to(View::Lake).at(own.output.as_ref().unwrap_or(&own.id)).at("rejects");
            let rejected = if own.rejected == 0 {
                "none".into_any()
            } else {
                view! { <a href=rejects.href()>{count(own.rejected)}</a> }.into_any()
            };
            [
                Some(tile("Updated", freshness)),
                Some(tile(if own.kind == ObjectKind::Table { "Rows" } else { "Files" }, count(own.rows).into_any())),
                own.made_from.is_empty().then(|| tile("Rejects", rejected)),
            ]
        });
        let run = last_run.map(|run| {
            let (href, when) = (
                Route::to(View::Runs).at(&run.run_id.to_string()).href(),
                run.ended_at.map_or_else(|| "now".to_owned(), format::ago),
            );
            tile("Last run", view! { <StateMark state=run.state /><a href=href>{when}</a> }.into_any())
        });
        let checked = checks.iter().map(|check| check.outcome).max_by_key(|outcome| *outcome as u8).map(|worst| {
            let passed = checks.iter().filter(|check| check.outcome == Outcome::Passed).count();
            tile("Checks", view! { {outcome_mark(worst)}{format!("{passed} of {} passed", checks.len())} }.into_any())
        });
        let tiles: Vec<_> = of_object.chain([run, checked]).flatten().collect();
        (!tiles.is_empty()).then(|| view! { <dl class="soundness">{tiles}</dl> })
    };
    move || tiles()
}

fn links(title: &'static str, links: Vec<PageLink>) -> Option<impl IntoView> {
    let link = |link: PageLink| {
        view! { <a class="row" href=Route::to_page(&link.path).href()><Icon name=page_icon(link.kind) /><span class="name">{link.name}</span></a> }
    };
    (!links.is_empty())
        .then(|| view! { <h3>{title}</h3><div class="page-links">{links.into_iter().map(link).collect_view()}</div> })
}

fn degrees([from, to]: [f64; 2], [negative, positive]: [char; 2]) -> String {
    [from, to].map(|own| format!("{:.2}°{}", own.abs(), if own < 0.0 { negative } else { positive })).join(" to ")
}

#[component]
pub(super) fn About(page: Memo<Page>, profile: Profiled) -> impl IntoView {
    let general = move || {
        let Page { owner, subject_area, facts, file, text, .. } = page.get();
        let (facts, code) = (facts.as_ref(), |text: String| view! { <code>{text}</code> });
        let object = facts.and_then(|facts| facts.object.as_ref());
        let path =
            |name: &'static str, path: String| view! { <div class="long">{fact(name, code(path))}</div> }.into_any();
        let version = object.zip(facts.and_then(|facts| facts.version));
        [
            owner.map(|owner| fact("Owner", owner)),
            subject_area.map(|area| fact("Subject area", area)),
            facts.map(|facts| {
                fact("Type", facts.type_name.trim_end_matches("DataObject").trim_end_matches("Action").to_owned())
            }),
            facts.and_then(|facts| facts.feed.clone()).map(|feed| fact("Feed", feed)),
            object.filter(|own| own.kind.has_rows()).map(|own| path("In SQL", sql_table(own))),
            object.filter(|own| own.stored_bytes > 0).map(|own| fact("On disk", units::bytes(own.stored_bytes))),
            version.map(|(own, version)| {
                fact("Version", view! { <a href=Route::to(View::Lake).at(&own.id).at("versions").href()>{version}</a> })
            }),
            facts.and_then(|facts| facts.source.clone()).map(|source| path("Source", source)),
            Some(path(if text.is_some() { "Page's file" } else { "Page's file, once it is written" }, file)),
        ]
    };
    let extent = move || {
        let Profile { area, period, .. } =
            profile.get()?.ok().filter(|own| own.area.is_some() || own.period.is_some())?;
        let period = period.map(|[first, last]| {
            [("From", first), ("Until", last)]
                .map(|(name, at)| fact(name, view! { <span class="name">{format::time(at)}</span> }))
        });
        let area = area.map(|[west, south, east, north]| {
            [
                fact("Longitude", degrees([west, east], ['W', 'E'])),
                fact("Latitude", degrees([south, north], ['S', 'N'])),
            ]
        });
        Some(view! { <h3>"Extent "<small>"UTC"</small></h3><dl class="facts">{period}{area}</dl> })
    };
    let around = part(page, |page| {
        let (before, after) =
            page.facts.as_ref().map(|facts| (facts.before.clone(), facts.after.clone())).unwrap_or_default();
        [("Upstream", before), ("Downstream", after), ("Linked from", page.backlinks.clone())]
    });
    view! {
        <div class="inspector" tabindex="0">
            <h3>"About"</h3>
            <dl class="facts">{general}</dl>
            {extent}
            {move || around.get().map(|(title, own)| links(title, own))}
        </div>
    }
}
