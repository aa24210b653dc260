//! Narrows a search to a zone, a tag, a period and an area.

use leptos::prelude::*;
use limna_model::Zone;
use limna_model::wire::SearchRequest;

use crate::map::AreaMap;
use crate::tasks::fetched;
use crate::widgets::{Icon, Select};
use crate::{api, format};

#[component]
pub(super) fn SearchFilters(request: RwSignal<SearchRequest>) -> impl IntoView {
    let contents = fetched(|| Some(api::catalog::contents()));
    let some = |text: String| Some(text.trim().to_owned()).filter(|text| !text.is_empty());
    let any = || (String::new(), "Any".to_owned());
    let zones: Vec<_> = [any()]
        .into_iter()
        .chain(Zone::ALL.map(|zone| (zone.name().to_owned(), format::zone_title(zone).to_owned())))
        .collect();
    let tags = Signal::derive(move || {
        let tags =
            contents.with(|contents| contents.iter().flatten().flat_map(|own| own.tags.clone()).collect::<Vec<_>>());
        [any()].into_iter().chain(tags.into_iter().map(|tag| (tag.clone(), tag))).collect::<Vec<_>>()
    });
    let day = move |label: &'static str, slot: fn(&mut SearchRequest) -> &mut Option<String>| {
        view! {
            <label class="field">
                <span>{label}</span>
                <input placeholder="YYYY-MM-DD" spellcheck="false" on:change=move |event| request.update(|own| *slot(own) = some(event_target_value(&event))) />
            </label>
        }
    };
    let (has_area, area) = (RwSignal::new(false), RwSignal::new(None::<[f64; 4]>));
    Effect::new(move || {
        let text =
            area.get().filter(|_| has_area.get()).map(|area| area.map(|degrees| format!("{degrees:.3}")).join(","));
        request.update(|own| own.area = text);
    });
    view! {
        <div class="search-filters">
            <Select
                label="Zone"
                options=zones
                value=Signal::derive(move || request.with(|own| own.zone.map(|zone| zone.to_string()).unwrap_or_default()))
                on_change=move |name| request.update(|own| own.zone = Zone::from_name(&name))
            />
            <Select
                label="Tag"
                options=tags
                value=Signal::derive(move || request.with(|own| own.tag.clone().unwrap_or_default()))
                on_change=move |tag| request.update(|own| own.tag = some(tag))
            />
            {day("Data from, UTC", |own| &mut own.from)}
            {day("Data until, UTC", |own| &mut own.to)}
            <button class="button" type="button" aria-pressed=move || has_area.get().to_string() on:click=move |_| has_area.update(|has| *has = !*has)>
                <Icon name="scan" />
                "Area"
            </button>
        </div>
        <Show when=move || has_area.get()>
            <div class="search-area">
                <AreaMap area=area />
                <small>"Only what has data in this view. Drag and zoom to change it."</small>
            </div>
        </Show>
    }
}
