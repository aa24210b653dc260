use std::collections::BTreeMap;

use leptos::ev::SubmitEvent;
use leptos::prelude::*;
use limna_model::wire::{NewUser, Role, User, UserChange};

use crate::api;
use crate::route::{Route, View};
use crate::tasks::fetched;
use crate::widgets::{
    Attempt, Command, Dialog, Icon, IconButton, Menu, Notice, Offer, Select, TextField, Tone, choices, comma_list,
    loaded, open_while,
};
use crate::workbench::Workbench;

fn about(role: Role) -> &'static str {
    match role {
        Role::Viewer => "Reads the application zone, and the maps that are shared with them.",
        Role::Analyst => "Reads access and application, and builds in research. What they promote needs approval.",
        Role::Engineer => "Reads and changes all zones and pipelines.",
        Role::Admin => "Does what an engineer does, and manages users and grants.",
    }
}

#[component]
pub(super) fn Users() -> impl IntoView {
    let (changed, attempt, offer, identity) =
        (Trigger::new(), Attempt::default(), RwSignal::new(None), Workbench::get().identity);
    let users = fetched(move || {
        changed.track();
        Some(api::access::users())
    });
    // One without a name is new.
    let edited = RwSignal::new(None::<User>);
    let is_open = open_while(move || edited.with(Option::is_some), move || edited.set(None));
    let row = move |user: User| {
        let (name, is_self) =
            (StoredValue::new(user.name.clone()), identity.get_untracked().user.as_ref() == Some(&user.name));
        let view_as = move |_| {
            attempt.start(api::access::view_as(Some(name.get_value())), |()| {
                Route::to(View::Lake).go();
                window().location().reload().ok();
            })
        };
        let offer_to_remove = move |event| {
            let remove = move || attempt.start(api::access::remove_user(name.get_value()), move |()| changed.notify());
            let commands = vec![
                Command::new("trash-2", "Remove, with their tokens", remove),
                Command::new("x", "Keep them", || ()),
            ];
            offer.set(Offer::below(&event, format!("Remove {}?", name.get_value()), commands));
        };
        let attributes = user
            .attributes
            .iter()
            .map(|(key, values)| format!("{key}: {}", values.join(", ")))
            .collect::<Vec<_>>()
            .join(" · ");
        let (groups, role, is_from_provider) = (user.groups.join(", "), user.role, user.is_from_provider);
        view! {
            <tr>
                <th scope="row">{name.get_value()}" "{is_from_provider.then(|| view! { <span class="badge">"single sign-on"</span> })}</th>
                <td title=about(role)>{role.name()}</td>
                <td>{groups}</td>
                <td>{attributes}</td>
                <td class="controls">
                    {(!is_self).then(|| view! { <button class="button" type="button" on:click=view_as><Icon name="eye" />"View as"</button> })}
                    <IconButton icon="pencil" label="Change…" on:click=move |_| edited.set(Some(user.clone())) />
                    <IconButton icon="trash-2" label="Remove…" on:click=offer_to_remove />
                </td>
            </tr>
        }
    };
    let table = move |all: Vec<User>| {
        view! {
            <table class="sheet listed" aria-label="Users">
                <thead><tr><th>"Name"</th><th>"Role"</th><th>"Groups"</th><th>"Attributes"</th><td /></tr></thead>
                <tbody>{all.into_iter().map(row).collect_view()}</tbody>
            </table>
        }
    };
    view! {
        <div class="actions">
            <button class="button primary" type="button" on:click=move |_| edited.set(Some(User::default()))><Icon name="plus" />"Add a user…"</button>
        </div>
        {attempt.refusal()}
        {move || loaded(users.get(), table)}
        <Menu offer=offer />
        <Dialog label="User" is_open=is_open>
            {move || edited.get().map(|user| view! { <UserForm user=user changed=changed is_open=is_open /> })}
        </Dialog>
    }
}

#[component]
fn UserForm(user: User, changed: Trigger, is_open: RwSignal<bool>) -> impl IntoView {
    let (is_new, attempt, role) = (user.name.is_empty(), Attempt::default(), RwSignal::new(user.role));
    let [name, groups, password] = [user.name.clone(), user.groups.join(", "), String::new()].map(RwSignal::new);
    // Their signals last as long as the form does, and not only while a row is drawn.
    let owner = StoredValue::new(Owner::current());
    let pair = move |key: String, values: String| {
        owner.get_value().map(|owner| owner.with(|| [key, values].map(RwSignal::new)))
    };
    let pairs = RwSignal::new(
        user.attributes.iter().filter_map(|(key, values)| pair(key.clone(), values.join(", "))).collect::<Vec<_>>(),
    );
    let first = StoredValue::new(user.clone());
    let submit = move |event: SubmitEvent| {
        event.prevent_default();
        // A provider's value may have a comma in it, so a list that was not touched stays as it is.
        let list = |text: RwSignal<String>, before: Option<&Vec<String>>| {
            let text = text.get_untracked();
            before.filter(|own| own.join(", ") == text).cloned().unwrap_or_else(|| comma_list(&text))
        };
        let (first, mut attributes) = (first.get_value(), BTreeMap::<String, Vec<String>>::new());
        for [key, values] in pairs.get_untracked() {
            let key = key.get_untracked().trim().to_owned();
            let values = list(values, first.attributes.get(&key));
            if !(key.is_empty() && values.is_empty()) {
                attributes.entry(key).or_default().extend(values);
            }
        }
        let (name, role, groups) =
            (name.get_untracked().trim().to_owned(), role.get_untracked(), list(groups, Some(&first.groups)));
        let password = Some(password.get_untracked()).filter(|text| !text.is_empty());
        let request = async move {
            match is_new {
                true => api::access::add_user(NewUser { name, role, password, groups, attributes }).await,
                false => {
                    let change =
                        UserChange { role: Some(role), password, groups: Some(groups), attributes: Some(attributes) };
                    api::access::change_user(name, change).await
                }
            }
        };
        attempt.start(request, move |()| {
            changed.notify();
            is_open.set(false);
        });
    };
    let attribute = move |[key, values]: [RwSignal<String>; 2]| {
        view! {
            <div class="in-a-row">
                <TextField label="Attribute" value=key placeholder="fleet" />
                <TextField label="Values" value=values placeholder="north, south" />
                <IconButton icon="x" label="Remove the attribute" on:click=move |_| pairs.update(|all| all.retain(|own| own[0] != key)) />
            </div>
        }
    };
    view! {
        <form class="question" on:submit=submit>
            <h2>{if is_new { "Add a user".to_owned() } else { format!("Change {}", user.name) }}</h2>
            {user.is_from_provider.then(|| view! { <Notice tone=Tone::Info>"The provider sets all this anew at their next sign-in."</Notice> })}
            {is_new.then(|| view! { <TextField label="Name" value=name is_required=true /> })}
            <Select
                label="Role"
                options=choices(Role::ALL)
                value=Signal::derive(move || role.get().to_string())
                on_change=move |name| role.set(Role::from_name(&name).unwrap_or_default())
            />
            <p class="hint">{move || about(role.get())}</p>
            {(!user.is_from_provider).then(|| view! {
                <TextField label="Password" value=password password="new-password" placeholder=if is_new { "Without one, they use only tokens" } else { "Unchanged" } />
            })}
            <TextField label="Groups" value=groups placeholder="With commas between" />
            <For each=move || pairs.get() key=|own| own[0] children=attribute />
            <div class="actions">
                <button class="link" type="button" on:click=move |_| pairs.update(|all| all.extend(pair(String::new(), String::new())))>"Add an attribute"</button>
            </div>
            {attempt.refusal()}
            <div class="actions">
                <button class="button primary" type="submit">"Save"</button>
                <button class="button" type="button" on:click=move |_| is_open.set(false)>"Cancel"</button>
            </div>
        </form>
    }
}
