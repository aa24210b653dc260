//! Which map this is, its layers, and the objects of one of them.

mod adding;
mod entry;
mod legend;
mod objects;
mod settings;

use leptos::prelude::*;
use limna_model::wire::{ResourceKind, SavedKind};
use limna_research::MapDocument;

use self::adding::AddLayer;
use self::entry::Entry;
use self::objects::Objects;
use super::address::Origin;
use super::board::Board;
use crate::sharing::ShareButton;
use crate::widgets::{IconButton, Named, Naming, Select};

const SAVED: &str = "saved ";

/// `start` is what the address takes as given, which saving changes.
#[component]
pub fn Sidebar(
    board: Board,
    start: RwSignal<(Origin, MapDocument)>,
    opened: StoredValue<MapDocument>,
) -> impl IntoView {
    let (keeping, origin) = (board.keeping, Memo::new(move |_| start.with(|(origin, _)| origin.clone())));
    let chosen = Signal::derive(move || match origin.get() {
        Origin::Table(id) => id,
        Origin::Saved(name) => format!("{SAVED}{name}"),
        Origin::Blank => String::new(),
    });
    let maps = Signal::derive(move || {
        let tables =
            board.workbench.objects().into_iter().filter(|own| own.moving_point.is_some() || own.id == chosen.get());
        let saved =
            keeping.saved.get().maps.into_iter().map(|name| (format!("{SAVED}{name}"), format!("{name} (saved)")));
        let mut maps: Vec<_> = tables.map(|own| (own.id.clone(), own.id)).chain(saved).collect();
        maps.push((String::new(), "A new map".to_owned()));
        maps
    });
    let open = |choice: String| match choice.strip_prefix(SAVED) {
        Some(name) => Origin::Saved(name.to_owned()).route().go(),
        None if choice.is_empty() => Origin::Blank.route().go(),
        None => Origin::Table(choice).route().go(),
    };
    let saved_name = move || if let Origin::Saved(name) = origin.get() { Some(name) } else { None };
    let save = move |_| {
        let (name, hint) =
            (untrack(saved_name), "Its layers, camera and time are kept as a file in the lake's research/maps/.");
        keeping.naming.set(Some(Naming::new(
            "Save the map",
            hint,
            name.clone().unwrap_or_default(),
            move |named: Named| {
                let map = untrack(|| opened.with_value(|opened| board.document(opened)));
                let named = Named { replaces: named.replaces || Some(&named.name) == name.as_ref(), ..named };
                async move {
                    keeping
                        .save(SavedKind::Maps, &named, map.to_text())
                        .await
                        .map(|()| start.set((Origin::Saved(named.name), map)))
                }
            },
        )));
    };
    // A map whose file is gone is told in full by its address.
    Effect::watch(
        move || saved_name().map(|name| (keeping.saved.with(|saved| saved.maps.contains(&name)), name)),
        move |now, before, _| {
            if matches!((before, now), (Some(Some((true, old))), Some((false, new))) if old == new) {
                start.set((Origin::Blank, MapDocument::default()));
            }
        },
        false,
    );
    let undo = move || {
        let (_, layer) = board.removed.get()?;
        Some(
            view! { <p class="hint removed"><span class="name">{format!("Removed {}", layer.title())}</span><button class="link" type="button" on:click=move |_| board.put_back()>"Undo"</button></p> },
        )
    };
    view! {
        <div class="panel-section map-choice">
            <Select label="Map" options=maps value=chosen on_change=open />
            <Show when=move || keeping.may_keep()><IconButton icon="save" label="Save the map…" on:click=save /></Show>
            {move || saved_name().filter(|_| keeping.may_keep()).map(|name| view! {
                <ShareButton kind=ResourceKind::Map name=name.clone() />
                <IconButton icon="trash-2" label="Delete the saved map…" on:click=move |event| keeping.offer_to_delete(&event, SavedKind::Maps, name.clone()) />
            })}
        </div>
        <div class="layers">
            <div class="heading">
                <h3>"Layers"</h3>
                <AddLayer board=board />
            </div>
            {undo}
            <Show when=move || board.layers.with(Vec::is_empty)>
                <p class="hint">"None yet. Add any table or query whose rows have a place."</p>
            </Show>
            <For each=move || board.layers.get() key=|layer| layer.key children=move |layer| view! { <Entry board=board layer=layer /> } />
        </div>
        {move || board.subject.get().map(|layer| view! { <crate::widgets::Fresh><Objects board=board layer=layer /></crate::widgets::Fresh> })}
    }
}
