//! Lists of any length, of which only the part in view exists.

use std::ops::Range;

use leptos::html;
use leptos::prelude::*;

pub(super) const ROW_PX: f64 = 28.0;
const SPARE_ROWS: usize = 8;

/// The rows that can be in view at a scroll position, in a box as tall as the screen.
pub(super) fn rows_in_view(scroll_top: f64, len: usize) -> Range<usize> {
    let height = window().inner_height().ok().and_then(|height| height.as_f64()).unwrap_or(1_000.0);
    let first = ((scroll_top / ROW_PX) as usize).min(len).saturating_sub(SPARE_ROWS);
    first..len.min(first + (height / ROW_PX) as usize + 2 * SPARE_ROWS)
}

/// `row` makes the content of one row. Items that are equal keep their elements, and so the focus.
#[component]
pub fn List<T, V>(
    label: &'static str,
    items: Memo<Vec<T>>,
    row: impl Fn(T) -> V + Clone + Send + 'static,
) -> impl IntoView
where
    T: Clone + Eq + std::hash::Hash + Send + Sync + 'static,
    V: IntoView + 'static,
{
    let (scroller, scroll_top) = (NodeRef::<html::Div>::new(), RwSignal::new(0.0));
    let shown = Memo::new(move |_| rows_in_view(scroll_top.get(), items.with(Vec::len)));
    let each = move || items.with(|items| items.get(shown.get()).map(<[T]>::to_vec).unwrap_or_default());
    let on_scroll =
        move |_| scroll_top.set(scroller.get_untracked().map_or(0.0, |element| f64::from(element.scroll_top())));
    view! {
        <div class="list" node_ref=scroller on:scroll=on_scroll>
            <ul
                aria-label=label
                style:height=move || format!("{}px", items.with(Vec::len) as f64 * ROW_PX)
                style:padding-top=move || format!("{}px", shown.get().start as f64 * ROW_PX)
            >
                <For each=each key=Clone::clone children=move |item| view! { <li>{row(item)}</li> } />
            </ul>
        </div>
    }
}
