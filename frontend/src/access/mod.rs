//! The admin's view of users, grants, tokens and the audit log, and each user's of their own account.

mod account;
mod audit;
mod tokens;
mod users;

use leptos::prelude::*;

pub use self::account::{AccountButton, AccountView};
use self::audit::Audit;
use self::tokens::Tokens;
use self::users::Users;
use crate::route::{Route, View};
use crate::sharing::Grants;
use crate::workbench::Workbench;

/// Each with its name in the address, its label, and what it is for.
const TABS: [[&str; 3]; 4] = [
    ["users", "Users", "A role says what a user may do. Groups and attributes are for grants and row filters."],
    ["grants", "Grants", "A grant widens a role. Revoking one ends the subscriptions that rested on it."],
    ["tokens", "Tokens", "A token lets a program act as a user, within its scopes and until it expires."],
    ["audit", "Audit log", "Sign-ins, queries, exports, changes and refusals, the newest first."],
];

#[component]
pub fn AdminView() -> impl IntoView {
    let route = Workbench::get().route;
    let tab = Memo::new(move |_| {
        TABS.into_iter().find(|own| route.get().object().as_deref() == Some(own[0])).unwrap_or(TABS[0])
    });
    let link = move |[name, label, _]: [&'static str; 3]| {
        view! { <a href=Route::to(View::Admin).at(name).href() aria-current=move || (tab.get()[0] == name).then_some("page")>{label}</a> }
    };
    let content = move || match tab.get()[0] {
        "grants" => view! { <div class="page narrow"><Grants /></div> }.into_any(),
        "tokens" => view! { <div class="page narrow"><Tokens is_of_all=true /></div> }.into_any(),
        "audit" => view! { <Audit /> }.into_any(),
        _ => view! { <div class="page narrow"><Users /></div> }.into_any(),
    };
    view! {
        <div class="work">
            <div class="object-heading">
                <div class="heading"><h2>"Administration"</h2></div>
                <p>{move || tab.get()[2]}</p>
                <nav class="tabs" aria-label="Parts of the administration">{TABS.map(link)}</nav>
            </div>
            {content}
        </div>
    }
}
