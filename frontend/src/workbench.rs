//! What all views share: the lake's state, the address, and the theme.

use std::collections::HashMap;
use std::sync::Arc;

use leptos::ev;
use leptos::prelude::*;
use limna_model::Zone;
use limna_model::names::{same_id, sql_identifier, sql_name};
use limna_model::wire::{FeedStatus, Identity, LakeSummary, ObjectSummary, Role};
use wasm_bindgen::prelude::*;

use crate::api;
use crate::route::{Route, View};
use crate::tasks::{sleep, spawn_owned};

const POLL_MILLIS: i32 = 1_000;
const UNIDENTIFIED: u16 = 401;

#[derive(Clone, Copy)]
pub struct Workbench {
    /// None until the server has answered once.
    pub lake: RwSignal<Option<Arc<LakeSummary>>>,
    /// Once it is known it stays, since the page is loaded anew for another.
    pub identity: Memo<Identity>,
    pub is_connected: RwSignal<bool>,
    /// Changes when the user navigates, and not when a view only notes its state in the address.
    pub route: RwSignal<Route>,
    /// Where each view was left, for the rail to return to.
    pub last_routes: RwSignal<HashMap<View, Route>>,
    pub is_dark: RwSignal<bool>,
}

impl Workbench {
    pub fn provide() -> Self {
        let lake = RwSignal::new(None::<Arc<LakeSummary>>);
        let workbench = Self {
            lake,
            identity: Memo::new(move |_| {
                lake.with(|lake| lake.as_ref().map(|own| own.identity.clone()).unwrap_or_default())
            }),
            is_connected: RwSignal::new(true),
            route: RwSignal::new(Route::current()),
            last_routes: RwSignal::default(),
            is_dark: RwSignal::new(false),
        };
        provide_context(workbench);
        workbench.follow_system_theme();
        workbench.remember(Route::current());
        window_event_listener(ev::hashchange, move |_| {
            workbench.remember(Route::current());
            workbench.route.set(Route::current());
        });
        spawn_owned(async move {
            loop {
                workbench.refresh().await;
                sleep(POLL_MILLIS).await;
            }
        });
        workbench
    }

    pub fn get() -> Self {
        expect_context()
    }

    pub async fn refresh(self) {
        let answer = api::lake().await;
        let known = self.lake.with_untracked(|lake| lake.as_ref().map(|own| own.identity.clone()));
        match &answer {
            Err(problem) if problem.status == UNIDENTIFIED => {
                return leave_for(&format!("sign-in{}", Route::current().href()));
            }
            Ok(lake) if known.is_some_and(|known| known != lake.identity) => return drop(window().location().reload()),
            _ => {}
        }
        if self.is_connected.get_untracked() != answer.is_ok() {
            self.is_connected.set(answer.is_ok());
        }
        if let Ok(lake) = answer {
            limna_model::settings::learn_types(&lake.added_types);
            self.lake.set(Some(Arc::new(lake)));
        }
    }

    /// Whether the lake has users.
    pub fn is_hosted(self) -> bool {
        self.identity.with(|own| own.user.is_some())
    }

    /// At least this role.
    pub fn has(self, role: Role) -> bool {
        self.identity.with(|own| own.role >= role)
    }

    /// An admin who views the lake as another changes nothing.
    pub fn may_change(self, role: Role) -> bool {
        self.identity.with(|own| own.role >= role && own.viewed_by.is_none())
    }

    /// Whether the user can have anything to read there.
    pub fn sees(self, zone: Zone) -> bool {
        let has_any = || self.lake.with(|lake| lake.iter().flat_map(|lake| &lake.objects).any(|own| own.zone == zone));
        self.identity.with(|own| own.role.reads(zone))
            || (zone == Zone::Research && self.has(Role::Analyst))
            || has_any()
    }

    pub fn may_manage(self, id: &str) -> bool {
        self.may_change(Role::Analyst) && self.object(id).is_some_and(|own| own.may_manage)
    }

    /// For what this browser keeps of one user's work in this lake.
    pub fn own_key(self, what: &str) -> String {
        self.lake.with_untracked(|lake| {
            let names = lake.iter().flat_map(|own| [Some(&own.name), own.identity.user.as_ref()]).flatten();
            names.fold(what.to_owned(), |key, name| format!("{key}.{name}"))
        })
    }

    pub fn objects(self) -> Vec<ObjectSummary> {
        self.lake.with(|lake| lake.as_ref().map(|lake| lake.objects.clone()).unwrap_or_default())
    }

    pub fn object(self, id: &str) -> Option<ObjectSummary> {
        self.lake.with(|lake| lake.as_ref()?.objects.iter().find(|object| same_id(&object.id, id)).cloned())
    }

    pub fn feed(self, is_action: bool, id: &str) -> Option<FeedStatus> {
        self.lake
            .with(|lake| lake.as_ref()?.feeds.iter().find(|feed| feed.is_action == is_action && feed.id == id).cloned())
    }

    /// Puts a view's state in the address, without a step for Back.
    pub fn note_in_address(self, route: Route) {
        if Route::current()
            == self
                .last_routes
                .with_untracked(|routes| routes.get(&route.view).cloned())
                .unwrap_or_else(|| route.clone())
            && Route::current() != route
        {
            window()
                .history()
                .and_then(|history| history.replace_state_with_url(&JsValue::NULL, "", Some(&route.href())))
                .ok();
            self.remember(route);
        }
    }

    fn remember(self, route: Route) {
        self.last_routes.update(|routes| drop(routes.insert(route.view, route)));
    }

    pub fn switch_theme(self) {
        let is_dark = !self.is_dark.get_untracked();
        store(
            "theme",
            if is_dark == system_is_dark() {
                ""
            } else if is_dark {
                "dark"
            } else {
                "light"
            },
        );
        self.apply_theme();
    }

    fn follow_system_theme(self) {
        if let Ok(Some(query)) = window().match_media(DARK_QUERY) {
            query.set_onchange(Some(
                Closure::<dyn Fn()>::new(move || self.apply_theme()).into_js_value().unchecked_ref(),
            ));
            // The browser drops the listener together with the query.
            StoredValue::new_local(query);
        }
        self.apply_theme();
    }

    /// The attribute is set first, so that whoever follows the signal reads the new colours.
    fn apply_theme(self) {
        let is_dark =
            stored("theme").filter(|theme| !theme.is_empty()).map_or_else(system_is_dark, |theme| theme == "dark");
        if let Some(root) = document().document_element() {
            root.set_attribute("data-theme", if is_dark { "dark" } else { "light" }).ok();
        }
        self.is_dark.set(is_dark);
    }
}

/// `address` is relative to the workbench's own.
pub fn leave_for(address: &str) {
    window().location().assign(address).ok();
}

const DARK_QUERY: &str = "(prefers-color-scheme: dark)";

fn system_is_dark() -> bool {
    media_matches(DARK_QUERY)
}

pub fn media_matches(query: &str) -> bool {
    window().match_media(query).ok().flatten().is_some_and(|list| list.matches())
}

/// A preference of this browser.
pub fn stored(key: &str) -> Option<String> {
    window().local_storage().ok()??.get_item(&format!("limna.{key}")).ok()?
}

/// False if the browser has no room, or allows none.
pub fn store(key: &str, value: &str) -> bool {
    window()
        .local_storage()
        .ok()
        .flatten()
        .is_some_and(|storage| storage.set_item(&format!("limna.{key}"), value).is_ok())
}

/// `adjusted.ais`
pub fn sql_table(object: &ObjectSummary) -> String {
    format!("{}.{}", object.zone, sql_identifier(&sql_name(&object.id)))
}
