//! Asks for the name of something that is about to be saved.

use std::sync::Arc;

use futures::FutureExt;
use futures::future::LocalBoxFuture;
use leptos::html;
use leptos::prelude::*;
use limna_model::Zone;
use limna_model::names::check_id;

use super::{Dialog, Loading, Select, failure, open_while};
use crate::api::Answer;
use crate::tasks::Task;

const CONFLICT: u16 = 409;

#[derive(Clone)]
pub struct Named {
    pub name: String,
    /// The user has agreed to replace what has that name.
    pub replaces: bool,
    pub zone: Zone,
}

#[derive(Clone)]
pub struct Naming {
    title: &'static str,
    hint: &'static str,
    name: String,
    /// For what goes into a zone of the user's choice, and never replaces anything.
    zone: Option<Zone>,
    save: Arc<dyn Fn(Named) -> LocalBoxFuture<'static, Answer<()>> + Send + Sync>,
}

impl Naming {
    pub fn new<Saving: Future<Output = Answer<()>> + 'static>(
        title: &'static str,
        hint: &'static str,
        name: String,
        save: impl Fn(Named) -> Saving + Send + Sync + 'static,
    ) -> Self {
        Self { title, hint, name, zone: None, save: Arc::new(move |named| save(named).boxed_local()) }
    }

    #[must_use]
    pub fn in_zone(self, zone: Zone) -> Self {
        Self { zone: Some(zone), ..self }
    }
}

#[component]
pub fn NamingDialog(naming: RwSignal<Option<Naming>>) -> impl IntoView {
    let is_open = open_while(move || naming.with(Option::is_some), move || naming.set(None));
    view! {
        <Dialog label="Name" is_open=is_open>
            {move || naming.get().map(|own| form(own, naming))}
        </Dialog>
    }
}

fn form(Naming { title, hint, name, zone, save }: Naming, naming: RwSignal<Option<Naming>>) -> impl IntoView {
    let named = RwSignal::new(Named { name: name.clone(), replaces: false, zone: zone.unwrap_or(Zone::Research) });
    let (refusal, is_saving, saving) =
        (RwSignal::new(None::<String>), RwSignal::new(false), StoredValue::new(None::<Task>));
    let field = NodeRef::<html::Input>::new();
    Effect::new(move || {
        _ = field.get().map(|field| request_animation_frame(move || field.focus().map_or((), |()| field.select())))
    });
    let submit = move |event: leptos::ev::SubmitEvent| {
        event.prevent_default();
        refusal.set(check_id(&named.get_untracked().name).err().map(|error| error.message));
        if refusal.with_untracked(Option::is_some) || is_saving.get_untracked() {
            return;
        }
        let work = save(named.get_untracked());
        is_saving.set(true);
        saving.set_value(Some(Task::spawn(async move {
            match work.await {
                Ok(()) => naming.set(None),
                Err(problem) => {
                    named.update(|own| own.replaces = problem.status == CONFLICT && zone.is_none() && !own.replaces);
                    refusal.set(Some(problem.detail));
                    is_saving.set(false);
                }
            }
        })));
    };
    let zones = [Zone::Adjusted, Zone::Access, Zone::Research, Zone::Application];
    let zones = zones.map(|own| (own.name().to_owned(), crate::format::zone_title(own).to_owned())).to_vec();
    let zone_choice = zone.map(|_| {
        let choose = move |name: String| named.update(|own| own.zone = Zone::from_name(&name).unwrap_or(own.zone));
        view! { <Select label="Zone" options=zones value=Signal::derive(move || named.with(|own| own.zone.name().to_owned())) on_change=choose /> }
    });
    let rename = move |event| {
        named.update(|own| (own.name, own.replaces) = (event_target_value(&event).trim().to_owned(), false))
    };
    view! {
        <form class="question" on:submit=submit>
            <h2>{title}</h2>
            <p class="hint">{hint}</p>
            <label class="field">
                <span>"Name"</span>
                <input node_ref=field spellcheck="false" value=name on:input=rename />
            </label>
            {zone_choice}
            {move || refusal.get().map(failure)}
            <div class="actions">
                <button class="button primary" type="submit">{move || if named.with(|own| own.replaces) { "Replace" } else { "Save" }}</button>
                <button class="button" type="button" on:click=move |_| naming.set(None)>"Cancel"</button>
                {move || is_saving.get().then(|| view! { <Loading text="Saving" /> })}
            </div>
        </form>
    }
}
