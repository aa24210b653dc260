//! Who is signed in.

use leptos::ev::SubmitEvent;
use leptos::prelude::*;
use limna_model::wire::PasswordChange;

use super::tokens::Tokens;
use crate::api;
use crate::route::{Route, View};
use crate::widgets::{Attempt, Command, Icon, Menu, Notice, Offer, TextField, Tone};
use crate::workbench::{Workbench, leave_for};

/// For the top bar.
#[component]
pub fn AccountButton() -> impl IntoView {
    let (workbench, offer, attempt) = (Workbench::get(), RwSignal::new(None), Attempt::default());
    let stop_viewing = move |_| {
        attempt.start(api::access::view_as(None), |()| {
            Route::to(View::Admin).go();
            window().location().reload().ok();
        })
    };
    let button = move || {
        let identity = workbench.identity.get();
        let (user, role) = (identity.user?, identity.role);
        let title = format!("Signed in as {user}, {role}");
        let open = move |event| {
            let commands = vec![
                Command::new("key-round", "Password and tokens", || Route::to(View::Account).go()),
                Command::new("log-out", "Sign out", move || {
                    attempt.start(api::access::sign_out(), |()| leave_for("sign-in"))
                }),
            ];
            offer.set(Offer::below(&event, title.clone(), commands));
        };
        Some(match identity.viewed_by {
            Some(_) => view! {
                <span class="status warning viewing" role="status"><Icon name="eye" /><span class="name">{format!("Viewing as {user}, {role}")}</span></span>
                <button class="button" type="button" on:click=stop_viewing>"Stop viewing"</button>
            }
            .into_any(),
            None => view! {
                <button class="button account" type="button" aria-haspopup="menu" on:click=open><Icon name="user" /><span class="name">{user}</span></button>
            }
            .into_any(),
        })
    };
    view! {
        {button}
        <div class="keeping-status">{attempt.refusal()}</div>
        <Menu offer=offer />
    }
}

#[component]
pub fn AccountView() -> impl IntoView {
    let identity = Workbench::get().identity.get_untracked();
    view! {
        <div class="page narrow">
            <div class="heading"><div><h2>{identity.user}</h2><p>{format!("Your role is {}.", identity.role)}</p></div></div>
            {identity.has_password.then(|| view! { <h3>"Password"</h3><Password /> })}
            <h3>"Tokens"</h3>
            <Tokens />
        </div>
    }
}

#[component]
fn Password() -> impl IntoView {
    let ([current, new], attempt, is_changed) =
        ([(); 2].map(|()| RwSignal::new(String::new())), Attempt::default(), RwSignal::new(false));
    let submit = move |event: SubmitEvent| {
        event.prevent_default();
        is_changed.set(false);
        let change = PasswordChange { current: current.get_untracked(), new: new.get_untracked() };
        attempt.start(api::access::change_password(change), move |()| {
            [current, new].iter().for_each(|field| field.set(String::new()));
            is_changed.set(true);
        });
    };
    view! {
        <form class="in-a-row" on:submit=submit>
            <TextField label="Current password" value=current password="current-password" is_required=true />
            <TextField label="New password" value=new password="new-password" is_required=true />
            <button class="button" type="submit">"Change the password"</button>
        </form>
        {attempt.refusal()}
        <Show when=move || is_changed.get()><Notice tone=Tone::Success>"It is changed, and your other sessions have ended."</Notice></Show>
    }
}
