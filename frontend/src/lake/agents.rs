//! How each agent is doing.

use leptos::prelude::*;
use limna_model::units::bytes;
use limna_model::wire::{AgentState, AgentStatus, Entry};

use crate::format;
use crate::route::{Route, View};
use crate::widgets::Icon;
use crate::workbench::Workbench;

fn links(entries: impl Iterator<Item = Entry>) -> AnyView {
    let link =
        |entry: Entry| view! { <a href=Route::to(View::Flow).at(&entry.to_string()).href()>{entry.id.clone()}</a>" " };
    let links = Vec::from_iter(entries.map(link));
    if links.is_empty() { "–".into_any() } else { links.into_any() }
}

#[component]
pub(super) fn Agents() -> impl IntoView {
    let workbench = Workbench::get();
    let all =
        Memo::new(move |_| workbench.lake.with(|lake| lake.as_ref().map(|own| own.agents.clone()).unwrap_or_default()));
    let row = move |id: String| {
        let name = id.clone();
        let agent: Memo<AgentStatus> =
            Memo::new(move |_| all.get().into_iter().find(|own| own.id == id).unwrap_or_default());
        let (actions, streams) = (Memo::new(move |_| agent.get().actions), Memo::new(move |_| agent.get().streams));
        let state = move || match agent.with(|own| own.state) {
            AgentState::Connected => {
                view! { <span class="status"><span class="live-dot" />"Connected"</span> }.into_any()
            }
            AgentState::Unseen => {
                view! { <span class="status"><Icon name="clock" />"No call since the server started"</span> }.into_any()
            }
            AgentState::Away => {
                view! { <span class="status error"><Icon name="circle-alert" />"Away"</span> }.into_any()
            }
        };
        view! {
            <tr>
                <th scope="row">
                    {name}
                    {move || agent.get().last_error.map(|error| view! { <p class="hint">"Last error: "{error}</p> })}
                </th>
                <td>{state}</td>
                <td>{move || agent.get().last_seen.map_or_else(|| "–".to_owned(), format::time)}</td>
                <td>{move || links(actions.get().iter().map(Entry::action))}</td>
                <td>{move || links(streams.get().iter().map(Entry::object))}</td>
                <td class="number">{move || bytes(agent.get().spooled_bytes)}</td>
                <td class="number">{move || bytes(agent.get().received_bytes)}</td>
            </tr>
        }
    };
    view! {
        <Show when=move || all.with(|all| !all.is_empty())>
            <section class="feeds">
                <h3>"Agents"</h3>
                <table class="sheet" aria-label="Agents">
                    <thead>
                        <tr>
                            <th>"Agent"</th>
                            <th>"State"</th>
                            <th>"Last call"</th>
                            <th>"Running"</th>
                            <th>"Streams"</th>
                            <th class="number" title="What its streams had yet to send at its last call">"Spooled"</th>
                            <th class="number" title="Since the server started">"Received"</th>
                        </tr>
                    </thead>
                    <tbody><For each=move || Vec::from_iter(all.get().into_iter().map(|own| own.id)) key=Clone::clone children=row /></tbody>
                </table>
            </section>
        </Show>
    }
}
