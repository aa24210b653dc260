use leptos::prelude::*;
use limna_model::names::quote_text;

use crate::tasks::now_micros;
use crate::widgets::{Fresh, Listing, TextField};
use crate::workbench::Workbench;

const FRESH_MICROS: u64 = 5_000_000;

#[component]
pub(super) fn Audit() -> impl IntoView {
    let ([user, words], lake) = ([(); 2].map(|()| RwSignal::new(String::new())), Workbench::get().lake);
    let query = move || {
        let [user, words] =
            [user, words].map(|own| Some(own.get_untracked().trim().to_lowercase()).filter(|text| !text.is_empty()));
        let conditions = [
            user.map(|name| format!("lower(user_name) = {}", quote_text(&name))),
            words.map(|text| format!("contains(lower(concat_ws(' ', event, detail)), {})", quote_text(&text))),
        ];
        let conditions = conditions.into_iter().flatten().collect::<Vec<_>>().join(" AND ");
        let filter = if conditions.is_empty() { conditions } else { format!(" WHERE {conditions}") };
        format!("SELECT * EXCEPT (id) FROM system.audit{filter} ORDER BY id DESC")
    };
    let sql = RwSignal::new(query());
    let submit = move |event: leptos::ev::SubmitEvent| {
        event.prevent_default();
        sql.set(query());
    };
    // Nothing tells when the log has grown, so the rows count as stale after a while.
    let changes = Signal::derive(move || lake.with(|_| now_micros().unsigned_abs() / FRESH_MICROS));
    view! {
        <form class="in-a-row audit-filter" on:submit=submit>
            <TextField label="User" value=user />
            <TextField label="Words in the event or its detail" value=words />
            <button class="button" type="submit">"Filter"</button>
        </form>
        {move || {
            let sql = sql.get();
            view! { <Fresh><Listing label="Audit log" sql=sql.clone() changes=changes empty=("No entries", "Nothing in the log fits the filter.") /></Fresh> }
        }}
    }
}
