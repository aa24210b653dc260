//! The first rows of a query, in a grid.

use std::sync::Arc;

use leptos::prelude::*;
use limna_model::units::counted;

use super::{Empty, Grid, Loading, RowAction, failure};
use crate::api::{self, Answer};
use crate::route::{Route, View};
use crate::rows::Rows;
use crate::tasks::{follow, spawn_owned};

pub const SHOWN_ROWS: usize = 10_000;

/// Makes the buttons of one row.
pub type Buttons = Arc<dyn Fn(&Rows, usize) -> AnyView + Send + Sync>;

/// The rows stay put while more arrive, until the user asks for them.
#[component]
pub fn Listing(
    label: &'static str,
    sql: String,
    /// Differs once the rows may. It is 0 while there are none.
    changes: Signal<u64>,
    empty: (&'static str, &'static str),
    /// With their number.
    #[prop(optional)]
    buttons: Option<(u8, Buttons)>,
    #[prop(optional)] refresh: Option<Trigger>,
) -> impl IntoView {
    let changes = Memo::new(move |_| changes.get());
    let (answer, when_asked) = (RwSignal::new(None::<Answer<Arc<Rows>>>), RwSignal::new(changes.get_untracked()));
    let (in_editor, has_any) =
        (Route::to(View::Sql).with("q", Some(sql.clone())).href(), Memo::new(move |_| changes.get() > 0));
    let refresh = refresh.unwrap_or_default();
    Effect::new(move || {
        refresh.track();
        follow(has_any);
        when_asked.set(changes.get_untracked());
        let request = api::sql(format!("{sql} LIMIT {}", SHOWN_ROWS + 1), SHOWN_ROWS);
        spawn_owned(async move { answer.set(Some(request.await)) });
    });
    let content = move || match answer.get() {
        None => view! { <Loading text="Loading" /> }.into_any(),
        Some(Err(problem)) => view! { <div class="page">{failure(problem.detail)}</div> }.into_any(),
        Some(Ok(rows)) if rows.len == 0 => view! { <Empty icon="table-2" title=empty.0 text=empty.1 /> }.into_any(),
        Some(Ok(rows)) => {
            let own = Arc::clone(&rows);
            let action =
                buttons.clone().map(|(count, buttons)| (count, Arc::new(move |row| buttons(&own, row)) as RowAction));
            view! { <Grid label=label rows=rows action=action /> }.into_any()
        }
    };
    let shown = move || {
        answer
            .get()?
            .ok()
            .map(|rows| format!("{}{}", if rows.is_cut { "The first " } else { "" }, counted(rows.len as u64, "row")))
    };
    let is_stale = move || {
        answer.with(|answer| answer.as_ref().is_some_and(|answer| answer.is_err() || changes.get() != when_asked.get()))
    };
    view! {
        {content}
        <div class="foot">
            <span>{shown}</span>
            <Show when=is_stale>
                <button class="link" type="button" on:click=move |_| refresh.notify()>"Refresh"</button>
            </Show>
            <span class="spacer" />
            <a href=in_editor>"Open in SQL"</a>
        </div>
    }
}
