use leptos::ev::SubmitEvent;
use leptos::prelude::*;
use limna_model::wire::{NewToken, Token};

use crate::bridge;
use crate::tasks::{Task, fetched};
use crate::widgets::{Attempt, Icon, Notice, TextField, Tone, comma_list, loaded};
use crate::workbench::Workbench;
use crate::{api, format};

#[component]
pub(super) fn Tokens(#[prop(optional)] is_of_all: bool) -> impl IntoView {
    let (changed, attempt, made) = (Trigger::new(), Attempt::default(), RwSignal::new(None::<Token>));
    let identity = Workbench::get().identity;
    let tokens = fetched(move || {
        changed.track();
        Some(api::access::tokens())
    });
    let [user, label, scopes, life] = [(); 4].map(|()| RwSignal::new(String::new()));
    let submit = move |event: SubmitEvent| {
        event.prevent_default();
        let given =
            |field: RwSignal<String>| Some(field.get_untracked().trim().to_owned()).filter(|text| !text.is_empty());
        let (label, scopes) = (given(label).unwrap_or_default(), comma_list(&scopes.get_untracked()));
        attempt.start(
            api::access::create_token(NewToken { user: given(user), label, scopes, expires_in: given(life) }),
            move |token| {
                made.set(Some(token));
                changed.notify();
            },
        );
    };
    let row = move |token: Token| {
        let (id, name) =
            (token.id.clone(), if token.label.is_empty() { token.id.clone() } else { token.label.clone() });
        let revoke = move |_| {
            attempt.start(api::access::revoke_token(id.clone()), move |()| {
                made.set(None);
                changed.notify();
            })
        };
        let label = format!("Revoke {name}");
        view! {
            <tr>
                <th scope="row">{token.label}</th>
                {is_of_all.then(|| view! { <td>{token.user}</td> })}
                <td>{if token.scopes.is_empty() { "all that the user may".to_owned() } else { token.scopes.join(", ") }}</td>
                <td><code>{token.id}</code></td>
                <td class="number">{format::time(token.expires_at / 1_000_000 * 1_000_000)}</td>
                <td class="controls">
                    <button class="icon-button" type="button" title="Revoke" aria-label=label on:click=revoke><Icon name="trash-2" /></button>
                </td>
            </tr>
        }
    };
    let table = move |mut all: Vec<Token>| {
        all.retain(|token| is_of_all || identity.get().user.as_ref() == Some(&token.user));
        if all.is_empty() {
            return view! { <p class="hint">"No tokens yet."</p> }.into_any();
        }
        view! {
            <table class="sheet listed" aria-label="Tokens">
                <thead>
                    <tr><th>"Label"</th>{is_of_all.then(|| view! { <th>"User"</th> })}<th>"Scopes"</th><th>"Id"</th><th class="number">"Expires, UTC"</th><td /></tr>
                </thead>
                <tbody>{all.into_iter().map(row).collect_view()}</tbody>
            </table>
        }
        .into_any()
    };
    view! {
        <form class="in-a-row" on:submit=submit>
            {is_of_all.then(|| view! { <TextField label="User" value=user placeholder="yourself" /> })}
            <TextField label="Label" value=label placeholder="what it is for" is_required=true />
            <TextField label="Scopes" value=scopes placeholder="all that the user may" />
            <TextField label="Expires in" value=life placeholder="90 days" />
            <button class="button primary" type="submit">"Make a token"</button>
        </form>
        <p class="hint">"Scopes limit a token to some of: read, metrics, push:STREAM, agent:NAME."</p>
        {attempt.refusal()}
        {move || made.get().map(|token| view! {
            <Notice tone=Tone::Success>
                <p>"Copy it now. It is not shown again. Send it as Authorization: Bearer, or as the password on the PostgreSQL port."</p>
                <Secret text=token.secret.unwrap_or_default() />
            </Notice>
        })}
        {move || loaded(tokens.get(), table)}
    }
}

/// A browser has a clipboard only for pages that come by HTTPS or from its own machine.
#[component]
fn Secret(text: String) -> impl IntoView {
    let (outcome, work, own) = (RwSignal::new(None), StoredValue::new(None), text.clone());
    let copy = move |_| {
        let text = own.clone();
        work.set_value(Some(Task::spawn(async move { outcome.set(Some(bridge::copy_text(&text).await.is_ok())) })));
    };
    let label = move || match outcome.get() {
        None => "Copy",
        Some(true) => "Copied",
        Some(false) => "The browser refused. Select it instead.",
    };
    view! {
        <div class="secret-row">
            <code class="secret">{text}</code>
            <button class="button" type="button" hidden=!window().is_secure_context() on:click=copy><Icon name="copy" />{label}</button>
        </div>
    }
}
