//! Grants: all of them for an admin, and those of one map, query or table for whoever shares it.

use leptos::ev::SubmitEvent;
use leptos::prelude::*;
use limna_model::Zone;
use limna_model::names::same_id;
use limna_model::wire::{Grant, HolderKind, Research, ResourceKind, Right};

use crate::api;
use crate::tasks::fetched;
use crate::widgets::{Attempt, Dialog, Icon, IconButton, Select, TextField, choices, loaded};
use crate::workbench::Workbench;

/// An analyst's object has its owner and a slash before it.
fn is_of(grant: &Grant, kind: ResourceKind, name: &str) -> bool {
    grant.resource_kind == kind
        && match kind {
            ResourceKind::Object => grant.resource.rsplit('/').next().is_some_and(|id| same_id(id, name)),
            _ => grant.resource == name,
        }
}

#[component]
pub fn ShareButton(kind: ResourceKind, name: String, #[prop(optional)] has_text: bool) -> impl IntoView {
    let (is_open, name) = (RwSignal::new(false), StoredValue::new(name));
    let hint = match kind {
        ResourceKind::Object => "Write lets them import into it and push to it.",
        _ => "It runs with each reader's own rights, so they see only the rows that they may.",
    };
    let open = move |_| is_open.set(true);
    untrack(|| Workbench::get().is_hosted()).then(|| view! {
        {match has_text {
            true => view! { <button class="button" type="button" on:click=open><Icon name="share-2" />"Share…"</button> }.into_any(),
            false => view! { <IconButton icon="share-2" label="Share…" on:click=open /> }.into_any(),
        }}
        <Show when=move || is_open.get()>
            <Dialog label="Share" is_open=is_open>
                <div class="question">
                    <div class="heading">
                        <h2>{format!("Share {}", name.get_value())}</h2>
                        <IconButton icon="x" label="Close" on:click=move |_| is_open.set(false) />
                    </div>
                    <p class="hint">{hint}</p>
                    <Grants only=(kind, name.get_value()) />
                </div>
            </Dialog>
        </Show>
    })
}

#[component]
pub fn Grants(#[prop(optional)] only: Option<(ResourceKind, String)>) -> impl IntoView {
    let (changed, attempt, is_of_all, only) =
        (Trigger::new(), Attempt::default(), only.is_none(), StoredValue::new(only));
    let grants = fetched(move || {
        changed.track();
        Some(api::access::grants())
    });
    let row = move |grant: Grant| {
        let (own, label) = (grant.clone(), format!("Revoke {grant}"));
        let revoke = move |_| attempt.start(api::access::revoke(own.clone()), move |()| changed.notify());
        view! {
            <tr>
                <th scope="row">{grant.holder}" "<small>{grant.holder_kind.name()}</small></th>
                {is_of_all.then(|| view! { <td>{grant.resource}" "<small>{grant.resource_kind.name()}</small></td> })}
                <td>{grant.right.name()}</td>
                <td class="controls">
                    <button class="icon-button" type="button" title="Revoke" aria-label=label on:click=revoke><Icon name="trash-2" /></button>
                </td>
            </tr>
        }
    };
    let table = move |mut all: Vec<Grant>| {
        all.retain(|grant| only.with_value(|only| only.as_ref().is_none_or(|(kind, name)| is_of(grant, *kind, name))));
        if all.is_empty() {
            return view! { <p class="hint">"No grants yet. Each user has what their role gives."</p> }.into_any();
        }
        view! {
            <table class="sheet listed" aria-label="Grants">
                <thead><tr><th>"To"</th>{is_of_all.then(|| view! { <th>"On"</th> })}<th>"Right"</th><td /></tr></thead>
                <tbody>{all.into_iter().map(row).collect_view()}</tbody>
            </table>
        }
        .into_any()
    };
    view! {
        <NewGrant only=only.get_value() attempt=attempt changed=changed />
        {attempt.refusal()}
        {move || loaded(grants.get(), table)}
    }
}

#[component]
fn NewGrant(only: Option<(ResourceKind, String)>, attempt: Attempt, changed: Trigger) -> impl IntoView {
    let (workbench, is_of_all) = (Workbench::get(), only.is_none());
    let (kind, resource) = only.unwrap_or((ResourceKind::Zone, Zone::Access.name().to_owned()));
    let (holder_kind, holder, right) =
        (RwSignal::new(HolderKind::User), RwSignal::new(String::new()), RwSignal::new(Right::Read));
    let (kind, resource) = (RwSignal::new(kind), RwSignal::new(resource));
    let saved = fetched(move || is_of_all.then(api::research::list));
    let resources = Memo::new(move |_| {
        let Research { maps, queries, .. } = saved.get().and_then(Result::ok).unwrap_or_default();
        match kind.get() {
            ResourceKind::Zone => choices(Zone::ALL),
            ResourceKind::Object => choices(workbench.objects().into_iter().map(|own| own.id)),
            ResourceKind::Map => choices(maps),
            ResourceKind::Query => choices(queries),
        }
    });
    let choose_kind = move |name: String| {
        kind.set(ResourceKind::from_name(&name).unwrap_or(ResourceKind::Zone));
        resource.set(resources.get_untracked().into_iter().next().unwrap_or_default().0);
    };
    let submit = move |event: SubmitEvent| {
        event.prevent_default();
        let grant = untrack(|| Grant {
            holder_kind: holder_kind.get(),
            holder: holder.get().trim().to_owned(),
            resource_kind: kind.get(),
            resource: resource.get(),
            right: right.get(),
        });
        attempt.start(api::access::grant(grant), move |()| {
            holder.set(String::new());
            changed.notify();
        });
    };
    view! {
        <form class="in-a-row" on:submit=submit>
            <Select
                label="To"
                options=choices(HolderKind::ALL)
                value=Signal::derive(move || holder_kind.get().to_string())
                on_change=move |name| holder_kind.set(HolderKind::from_name(&name).unwrap_or(HolderKind::User))
            />
            <TextField label="Name" value=holder is_required=true />
            {is_of_all.then(|| view! {
                <Select label="On" options=choices(ResourceKind::ALL) value=Signal::derive(move || kind.get().to_string()) on_change=choose_kind />
                <Select label="Which" options=resources value=resource on_change=move |name| resource.set(name) />
            })}
            <Select
                label="Right"
                options=choices(Right::ALL)
                value=Signal::derive(move || right.get().to_string())
                on_change=move |name| right.set(Right::from_name(&name).unwrap_or(Right::Read))
            />
            <button class="button primary" type="submit" disabled=move || resource.with(String::is_empty)>"Grant"</button>
        </form>
    }
}
