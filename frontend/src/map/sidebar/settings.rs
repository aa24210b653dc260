//! How a layer is drawn, and which of its rows.

use leptos::prelude::*;
use limna_model::wire::RowFilter;
use limna_research::{Column, Kind, LayerSettings, Source};

use crate::map::layer::Layer;
use crate::tasks::fetched;
use crate::widgets::{Dialog, FilterForm, IconButton, Select, filter_words, open_while};

type Fits = fn(&Column) -> bool;
type Choice = fn(&mut LayerSettings) -> &mut Option<String>;

fn kind_name(kind: Kind, source: &Source) -> &'static str {
    match kind {
        Kind::Moving => "Moving points",
        Kind::Tracks => "Whole tracks",
        Kind::Shapes if source.geometry.is_some() => "Shapes",
        Kind::Shapes if source.trip.is_some() => "Lines",
        Kind::Shapes => "Points",
        Kind::Heat => "Heat map",
        Kind::Cells => "H3 cells",
        Kind::Flows => "Flows",
    }
}

#[component]
pub fn Settings(layer: Layer) -> impl IntoView {
    let (kind, source) = (
        Memo::new(move |_| layer.kind()),
        Memo::new(move |before: Option<&Source>| layer.source.get().or(before.cloned()).unwrap_or_default()),
    );
    let kinds = Memo::new(move |_| layer.settings.with(|own| source.with(|source| source.kinds(own))));
    let named = move |kind: Kind| source.with(|source| kind_name(kind, source).to_owned());
    let column_choice = move |label: &'static str, none: &'static str, fits: Fits, choice: Choice| {
        let options = Signal::derive(move || {
            let names = source.get().columns.into_iter().filter(fits).map(|own| (own.name.clone(), own.name));
            [(String::new(), none.to_owned())].into_iter().chain(names).collect::<Vec<_>>()
        });
        let value = Signal::derive(move || choice(&mut layer.in_force.get()).take().unwrap_or_default());
        let choose =
            move |name: String| layer.settings.update(|own| *choice(own) = Some(name).filter(|name| !name.is_empty()));
        view! { <Select label=label options=options value=value on_change=choose /> }
    };
    let has_ends = Memo::new(move |_| source.with(|own| own.points.len() > 1));
    let choices = move || {
        let ([color, size, label], plain, number): ([Choice; 3], Fits, Fits) =
            ([|own| &mut own.color, |own| &mut own.size, |own| &mut own.label], Column::is_plain, Column::is_numeric);
        let all = match kind.get()? {
            Kind::Heat => vec![("Weigh by", "Count", number, size)],
            Kind::Cells => vec![("Colour by", "Count", number, color)],
            Kind::Flows if has_ends.get() => {
                vec![("Colour by", "None", number, color), ("Size by", "Count", number, size)]
            }
            Kind::Flows => Vec::new(),
            kind => vec![
                ("Colour by", if kind == Kind::Shapes { "None" } else { "Object" }, plain, color),
                ("Size by", "None", number, size),
                ("Label", "None", plain, label),
            ],
        };
        Some(all.into_iter().map(|(label, none, fits, choice)| column_choice(label, none, fits, choice)).collect_view())
    };
    let choose_kind = move |name: String| {
        layer.settings.update(|own| own.kind = Kind::ALL.into_iter().find(|&kind| untrack(|| named(kind)) == name))
    };
    view! {
        <div class="layer-settings">
            <Show when=move || layer.settings.with(|own| own.table.is_none())>
                <label class="field">
                    <span>"Name"</span>
                    <input prop:value=move || layer.title() on:change=move |event| layer.settings.update(|own| own.name = event_target_value(&event)) />
                </label>
            </Show>
            <Show when=move || kinds.with(|all| all.len() > 1)>
                <Select
                    label="Show as"
                    options=Signal::derive(move || kinds.get().into_iter().map(|kind| (named(kind), named(kind))).collect::<Vec<_>>())
                    value=Signal::derive(move || kind.get().map(named).unwrap_or_default())
                    on_change=choose_kind
                />
            </Show>
            {choices}
            <Filters layer=layer source=source />
            <Show when=move || kind.get() == Some(Kind::Shapes) && source.with(|own| own.time.is_some())>
                <label class="choice">
                    <input type="checkbox" prop:checked=move || layer.settings.with(|own| own.follows_time) on:change=move |event| layer.settings.update(|own| own.follows_time = event_target_checked(&event)) />
                    "Show each row from its time on"
                </label>
            </Show>
        </div>
    }
}

#[component]
fn Filters(layer: Layer, source: Memo<Source>) -> impl IntoView {
    let filtered = RwSignal::new(None::<Column>);
    let is_open = open_while(move || filtered.with(Option::is_some), move || filtered.set(None));
    let options = Signal::derive(move || {
        let columns = source.get().columns.into_iter().filter(|own| own.is_plain() || own.type_name == "timestamp");
        [(String::new(), "Add one…".to_owned())]
            .into_iter()
            .chain(columns.map(|own| (own.name.clone(), own.name)))
            .collect::<Vec<_>>()
    });
    let table = Memo::new(move |_| layer.settings.with(|own| own.table.clone()).filter(|_| is_open.get()));
    let profile = fetched(move || table.get().map(|id| async move { crate::api::objects::profile(id).await.ok() }));
    let add = Callback::new(move |filters: Vec<RowFilter>| {
        layer.settings.update(|own| own.filters.extend(filters));
        filtered.set(None);
    });
    let form = move || {
        let Column { name, type_name } = filtered.get()?;
        let values = profile
            .get()
            .flatten()
            .and_then(|all| Some((all.rows, all.columns.into_iter().find(|own| own.name == name)?)));
        Some(view! { <FilterForm column=name type_name=type_name values=values add=add /> })
    };
    let chip = move |(place, filter): (usize, RowFilter)| {
        view! {
            <span class="badge" title=filter_words(&filter)>
                <span class="name">{filter_words(&filter)}</span>
                <IconButton icon="x" label="Remove the filter" on:click=move |_| layer.settings.update(|own| drop(own.filters.remove(place))) />
            </span>
        }
    };
    view! {
        <Select
            label="Filter"
            options=options
            value=Signal::derive(move || filtered.get().map(|own| own.name).unwrap_or_default())
            on_change=move |name: String| filtered.set(source.with_untracked(|own| own.column(&name).ok().cloned()))
        />
        <div class="chips">{move || layer.settings.get().filters.into_iter().enumerate().map(chip).collect_view()}</div>
        <Dialog label="Filter" is_open=is_open>{form}</Dialog>
    }
}
