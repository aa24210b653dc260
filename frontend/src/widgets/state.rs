//! How a run or an action went, never by colour alone.

use leptos::prelude::*;
use limna_model::wire::RunState;

use super::Icon;

#[component]
pub fn StateMark(#[prop(into)] state: Signal<RunState>) -> impl IntoView {
    let icon = Signal::derive(move || match state.get() {
        RunState::Running => "loader-circle",
        RunState::Succeeded => "circle-check",
        RunState::Skipped => "circle-minus",
        RunState::Failed => "circle-alert",
        RunState::Cancelled => "ban",
    });
    let name = move || state.get().name();
    view! { <span class="state-mark" data-state=name role="img" aria-label=name title=name><Icon name=icon /></span> }
}
