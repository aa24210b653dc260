//! The lake view: the zones, and for one data object its rows, schema, versions, files and rejects.

mod agents;
mod feeds;
mod files;
mod object;
mod rows;
mod tabs;
mod versions;
mod zone_flow;
mod zones;

use leptos::prelude::*;
use limna_model::names::same_id;
use limna_model::wire::ObjectKind;
use limna_model::{Zone, units};

use self::object::ObjectPage;
use self::zones::Zones;
use crate::route::{Route, View};
use crate::widgets::{Edge, Empty, Fresh, Icon, List, Panel, object_icon};
use crate::workbench::Workbench;

#[derive(Clone, PartialEq, Eq, Hash)]
enum Entry {
    Zone(Zone),
    Object { id: String, icon: &'static str },
}

#[component]
pub fn LakeView() -> impl IntoView {
    let workbench = Workbench::get();
    let named = Memo::new(move |_| workbench.route.with(|route| route.object().filter(|_| route.view == View::Lake)));
    let shown = Memo::new(move |_| named.get().map(|id| workbench.object(&id).map(|object| object.id).ok_or(id)));
    let entries = Memo::new(move |_| {
        let mut objects = workbench.objects();
        objects.sort_by_key(|object| object.id.to_lowercase());
        let in_zone = |zone: Zone| {
            let own = objects.iter().filter(move |object| object.zone == zone);
            [Entry::Zone(zone)]
                .into_iter()
                .chain(own.map(|object| Entry::Object { id: object.id.clone(), icon: object_icon(object) }))
        };
        Zone::ALL.into_iter().filter(|zone| workbench.sees(*zone)).flat_map(in_zone).collect::<Vec<_>>()
    });
    let row = move |entry| {
        match entry {
        Entry::Zone(zone) => {
            view! { <div class="row zone" data-zone=zone.name()><span class="zone-mark" />{crate::format::zone_title(zone)}</div> }
                .into_any()
        }
        Entry::Object { id, icon } => {
            let id = StoredValue::new(id);
            let object = Memo::new(move |_| {
                let counted = workbench
                    .object(&id.get_value())
                    .filter(|object| matches!(object.kind, ObjectKind::Table | ObjectKind::Stream));
                counted.map(|object| (object.rows, object.rows_per_second.is_some()))
            });
            let is_current = move || named.get().is_some_and(|named| same_id(&named, &id.get_value()));
            view! {
                <a class="row indented" href=Route::to(View::Lake).at(&id.get_value()).href() title=id.get_value() aria-current=move || is_current().then_some("page")>
                    <Icon name=icon />
                    <span class="name">{id.get_value()}</span>
                    <Show when=move || object.get().is_some_and(|(_, is_live)| is_live)>
                        <span class="live-dot" role="img" aria-label="live" />
                    </Show>
                    <small>{move || object.get().map(|(rows, _)| units::count(rows))}</small>
                </a>
            }
            .into_any()
        }
    }
    };
    let page = move || {
        match shown.get() {
        None => view! { <Zones /> }.into_any(),
        Some(Ok(id)) => view! { <Fresh><ObjectPage id=id.clone() /></Fresh> }.into_any(),
        Some(Err(id)) => view! {
            <Empty icon="database" title="No such data object" text=format!("Nothing in this lake is called {id}. It may have been renamed or removed.")>
                <a class="button" href=Route::to(View::Lake).href()>"Show the zones"</a>
            </Empty>
        }
        .into_any(),
    }
    };
    view! {
        <Panel label="Data objects" edge=Edge::Left usual_px=248.0>
            <div class="panel-top">
                <a class="row" href=Route::to(View::Lake).href() aria-current=move || named.with(Option::is_none).then_some("page")>
                    <Icon name="database" />
                    <span class="name">"All zones"</span>
                </a>
            </div>
            <List label="Data objects by zone" items=entries row=row />
        </Panel>
        <div class="work">{page}</div>
    }
}
