use leptos::prelude::*;

use crate::widgets::{Dialog, IconButton};

const SHORTCUTS: [(&str, &[&str]); 10] = [
    ("Search or jump to", &["Ctrl K"]),
    ("Show these shortcuts", &["?"]),
    ("Run the query", &["Ctrl Enter"]),
    ("Complete a name in the query", &["Ctrl Space"]),
    ("Play or pause", &["Space"]),
    ("Step back or forward; with Shift, further", &["←", "→"]),
    ("Go to the start or the end", &["Home", "End"]),
    ("Follow live", &["L"]),
    ("Fit all tracks on the map", &["F"]),
    ("Clear the selection", &["Esc"]),
];

#[component]
pub fn Shortcuts(is_open: RwSignal<bool>) -> impl IntoView {
    let row = |(action, keys): (&'static str, &'static [&'static str])| {
        view! {
            <dt>{action}</dt>
            <dd>{keys.iter().map(|key| view! { <kbd>{*key}</kbd> }).collect_view()}</dd>
        }
    };
    view! {
        <Dialog label="Keyboard shortcuts" is_open=is_open>
            <div class="shortcuts">
                <div class="heading">
                    <h2>"Keyboard shortcuts"</h2>
                    <IconButton icon="x" label="Close" on:click=move |_| is_open.set(false) />
                </div>
                <dl>{SHORTCUTS.map(row)}</dl>
            </div>
        </Dialog>
    }
}
