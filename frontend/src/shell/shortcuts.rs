use leptos::prelude::*;

use crate::widgets::{Dialog, IconButton};

type Shortcut = (&'static str, &'static [&'static str]);

const SHORTCUTS: [(&str, &[Shortcut]); 5] = [
    (
        "Flow",
        &[
            ("Go to a node; with Shift, add it", &["←", "↑", "→", "↓"]),
            ("Move the selection; with Shift, further", &["Ctrl", "Arrow"]),
            ("Connect: arrows choose, Enter confirms", &["C"]),
            ("Add the next step", &["N"]),
            ("Go to the inspector, and back", &["Enter", "Esc"]),
            ("Rename", &["F2"]),
            ("Select all, duplicate", &["Ctrl A", "Ctrl D"]),
            ("Delete", &["Del"]),
            ("Undo, redo", &["Ctrl Z", "Ctrl Y"]),
            ("Review and save", &["Ctrl S"]),
            ("Show only upstream, downstream", &["U", "D"]),
            ("Find a node", &["/"]),
            ("Zoom, fit", &["+", "−", "F"]),
        ],
    ),
    (
        "Anywhere",
        &[("Search or jump to", &["Ctrl K"]), ("Show these shortcuts", &["?"]), ("Clear the selection", &["Esc"])],
    ),
    ("SQL", &[("Run the query", &["Ctrl Enter"]), ("Complete a name in the query", &["Ctrl Space"])]),
    ("Docs", &[("Save a page or a description", &["Ctrl Enter"]), ("Leave a description as it was", &["Esc"])]),
    (
        "Map",
        &[
            ("Play or pause", &["Space"]),
            ("Step back or forward; with Shift, further", &["←", "→"]),
            ("Go to the start or the end", &["Home", "End"]),
            ("Follow live", &["L"]),
            ("Play backwards", &["R"]),
            ("Start, or end, the period at the cursor", &["[", "]"]),
            ("Draw a box, circle, polygon or line", &["B", "C", "P", "M"]),
            ("Take the view as the area", &["V"]),
            ("End a polygon or line, or take a corner back", &["Enter", "⌫"]),
            ("Fit all tracks on the map", &["F"]),
        ],
    ),
];

#[component]
pub fn Shortcuts(is_open: RwSignal<bool>) -> impl IntoView {
    let row = |&(action, keys): &Shortcut| {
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
                <div class="groups">{SHORTCUTS.map(|(title, own)| view! { <section><h3>{title}</h3><dl>{own.iter().map(row).collect_view()}</dl></section> })}</div>
            </div>
        </Dialog>
    }
}
