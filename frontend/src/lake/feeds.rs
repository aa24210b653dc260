//! How each source and continuous action is doing.

use leptos::prelude::*;
use limna_model::units::count;
use limna_model::wire::{Entry, FeedState, FeedStatus};

use crate::format;
use crate::route::{Route, View};
use crate::widgets::Icon;
use crate::workbench::Workbench;

fn partner(feed: &FeedStatus) -> &'static str {
    match feed.partner.as_deref() {
        None => "pushes",
        Some("MqttSource") => "from MQTT",
        Some("PostgresSource") => "from PostgreSQL",
        Some("KafkaSource") => "from Kafka",
        Some("WebSocketSource") => "from a WebSocket",
        Some("TcpSource") => "from TCP",
        Some("HttpSource") => "from a URL",
        Some("MqttTopicDataObject") => "query to MQTT",
        Some("KafkaTopicDataObject") => "query to Kafka",
        Some("WebserviceFileDataObject") => "query to a webhook",
        Some("StreamDataObject") => "query to a stream",
        Some(_) => "query to a table",
    }
}

#[component]
pub(super) fn Feeds() -> impl IntoView {
    let workbench = Workbench::get();
    // A table that an action fills is told of by that action.
    let keys = Memo::new(move |_| {
        let is_own = |feed: &&FeedStatus| {
            feed.is_action || workbench.object(&feed.id).is_some_and(|own| own.written_by.is_empty())
        };
        workbench
            .lake
            .get()
            .iter()
            .flat_map(|lake| &lake.feeds)
            .filter(is_own)
            .map(|feed| (feed.is_action, feed.id.clone()))
            .collect::<Vec<_>>()
    });
    let row = move |(is_action, id): (bool, String)| {
        let link = if is_action {
            Route::to(View::Flow).at(&Entry::action(&id).to_string())
        } else {
            Route::to(View::Lake).at(&id)
        };
        let (name, feed) = (id.clone(), Memo::new(move |_| workbench.feed(is_action, &id).unwrap_or_default()));
        let cell = move |text: fn(&FeedStatus) -> Option<String>| view! { <td class="number">{move || feed.with(text).unwrap_or_else(|| "–".to_owned())}</td> };
        let state = move || match feed.with(|feed| feed.state) {
            FeedState::Running => view! { <span class="status"><span class="live-dot" />"Running"</span> }.into_any(),
            FeedState::Waiting => view! { <span class="status"><Icon name="clock" />"Waiting"</span> }.into_any(),
            FeedState::Retrying => {
                view! { <span class="status error"><Icon name="circle-alert" />"Retrying"</span> }.into_any()
            }
        };
        view! {
            <tr>
                <th scope="row">
                    <a href=link.href()>{name}</a>" "<small>{move || feed.with(partner)}</small>
                    {move || feed.get().last_error.map(|error| view! { <p class="hint">"Last error: "{error}</p> })}
                </th>
                <td>{state}</td>
                {cell(|feed| Some(format::rate(feed.rows_per_second)))}
                {cell(|feed| feed.lag_seconds.map(|seconds| format::elapsed((seconds * 1e6) as i64)))}
                {cell(|feed| feed.now.map(|_| count(feed.late)))}
                {cell(|feed| feed.now.map(|_| count(feed.early)))}
                {cell(|feed| feed.backlog.map(count))}
                {cell(|feed| Some(count(feed.errors)))}
            </tr>
        }
    };
    let heading = |name: &'static str, about: &'static str| view! { <th class="number" title=about>{name}</th> };
    view! {
        <Show when=move || keys.with(|keys| !keys.is_empty())>
            <section class="feeds">
                <h3>"Live feeds"</h3>
                <table class="sheet" aria-label="Live feeds">
                    <thead>
                        <tr>
                            <th>"Feed"</th>
                            <th>"State"</th>
                            {heading("Rate", "Rows a second, over the last ten")}
                            {heading("Lag", "How old the newest record was when the latest message came")}
                            {heading("Late", "Records that came later than eventTime.allowedLateness")}
                            {heading("Early", "Records whose clock was further ahead than eventTime.maxAhead")}
                            {heading("Backlog", "Input rows that the action has yet to get through")}
                            {heading("Errors", "Since the server started")}
                        </tr>
                    </thead>
                    <tbody><For each=move || keys.get() key=Clone::clone children=row /></tbody>
                </table>
            </section>
        </Show>
    }
}
