//! The replication view: for each ReplicateAction its figures, its charts and its tables.

mod charts;
mod orders;
mod tables;

use leptos::prelude::*;
use limna_model::units::{bytes, count};
use limna_model::wire::{Entry, ReplicaState, Replication};

use self::charts::Charts;
use self::orders::Orders;
use self::tables::Tables;
use crate::api;
use crate::format;
use crate::route::{Route, View};
use crate::tasks::{now_micros, sleep, spawn_owned};
use crate::widgets::{Empty, Icon, Loading, Menu, fact, failure};

const POLL_MILLIS: i32 = 1_000;
/// The figures are of so many microseconds before now.
const RECENT: i64 = 10_000_000;

#[component]
pub fn ReplicationView() -> impl IntoView {
    let all = RwSignal::new(None::<Vec<Replication>>);
    spawn_owned(async move {
        loop {
            if let Ok(now) = api::replication::status().await {
                all.set(Some(now));
            }
            sleep(POLL_MILLIS).await;
        }
    });
    let actions =
        Memo::new(move |_| all.with(|all| Some(Vec::from_iter(all.as_ref()?.iter().map(|own| own.action.clone())))));
    let section = move |action: String| {
        let own = Memo::new(move |_| {
            all.with(|all| all.iter().flatten().find(|own| own.action == action).cloned().unwrap_or_default())
        });
        view! { <ActionSection replication=own /> }
    };
    let content = move || {
        match actions.get() {
        None => view! { <Loading text="Asking how the tables are doing" /> }.into_any(),
        Some(actions) if actions.is_empty() => view! {
            <Empty icon="database-zap" title="Nothing is replicated" text="Give a stream a PostgresSource, or the format debezium or goldengate, and add the step Replicate to it.">
                <a class="button" href=Route::to(View::Flow).href()>"Open the flow"</a>
            </Empty>
        }
        .into_any(),
        Some(actions) => view! { <div class="page replication">{actions.into_iter().map(section).collect_view()}</div> }.into_any(),
    }
    };
    view! { <div class="work">{content}</div> }
}

fn figures(own: &Replication) -> impl IntoView + use<> {
    let now = now_micros();
    let recent = || own.history.iter().filter(|sample| now - sample.at <= RECENT + 1_000_000);
    let changes: u64 = recent().map(|sample| sample.changes).sum();
    let delay = |seconds: f64| if changes == 0 { "–".to_owned() } else { format::elapsed((seconds * 1e6) as i64) };
    let mean =
        recent().map(|sample| sample.mean_delay_seconds * sample.changes as f64).sum::<f64>() / changes.max(1) as f64;
    let states = ReplicaState::ALL.into_iter().filter_map(|state| {
        let tables = own.tables.iter().filter(|table| table.state == state).count() as u64;
        (tables > 0).then(|| format!("{} {}", count(tables), state.name()))
    });
    let tiles = [
        Some((
            "Tables",
            Some(Vec::from_iter(states).join(" · ")).filter(|own| !own.is_empty()).unwrap_or("none yet".to_owned()),
        )),
        Some(("Changes", format::rate(changes as f64 * 1e6 / RECENT as f64))),
        Some(("Mean delay", delay(mean))),
        Some(("Worst p99", delay(recent().map(|sample| sample.p99_delay_seconds).fold(0.0, f64::max)))),
        Some(("Backlog", count(own.backlog))),
        own.slot.as_ref().map(|slot| {
            ("Log kept by PostgreSQL", slot.retained_bytes.map_or_else(|| format!("slot {}", slot.state), bytes))
        }),
    ];
    tiles.into_iter().flatten().map(|(name, value)| view! { <div>{fact(name, value)}</div> }).collect_view()
}

#[component]
fn ActionSection(replication: Memo<Replication>) -> impl IntoView {
    let Replication { action, stream, .. } = replication.get_untracked();
    let (orders, error) = (Orders::new(replication), Memo::new(move |_| replication.with(|own| own.error.clone())));
    let lineage = Route::to(View::Flow).at(&Entry::action(&action).to_string()).href();
    view! {
        <section aria-label=action.clone()>
            <div class="heading">
                <div class="actions">
                    <h2 class="name"><a href=lineage>{action.clone()}</a></h2>
                    <small>"from "<a href=Route::to(View::Lake).at(&stream).href()>{stream.clone()}</a></small>
                </div>
                <button class="button" type="button" on:click=move |event| orders.offer_for_all(&event)>"All tables"<Icon name="chevron-down" /></button>
            </div>
            {move || error.get().map(failure)}
            <dl class="soundness">{move || replication.with(figures)}</dl>
            <Charts replication=replication />
            {orders.outcome()}
            <Tables replication=replication orders=orders />
            <Menu offer=orders.offer />
        </section>
    }
}
