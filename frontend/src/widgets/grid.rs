//! A table of rows, of which only the cells in view exist.

use std::sync::Arc;

use leptos::html;
use leptos::prelude::*;
use limna_research::is_picture;

use super::Fresh;
use super::list::{ROW_PX, rows_in_view};
use crate::rows::Rows;

const MEASURED_ROWS: usize = 50;
const HEAD_PX: i32 = 44;
const PADDING_PX: f64 = 26.0;
const CONTROLS_PX: f64 = 36.0;
const WIDEST_PX: f64 = 520.0;
const SHOWN_CHARACTERS: usize = 2_000;

/// Adds something of its own to each row, in a first column.
pub type RowAction = Arc<dyn Fn(usize) -> AnyView + Send + Sync>;

/// For a grid that is one page of a table, and whose headings are controls.
#[derive(Clone)]
pub struct Headings {
    /// Is given a column's place, and its name and type as they are shown.
    pub content: Arc<dyn Fn(usize, AnyView) -> AnyView + Send + Sync>,
    pub rows_before: usize,
    /// Kept from one page to the next.
    pub scroll_left: StoredValue<f64>,
}

/// For a grid of which one row can be picked, by a click or the arrow keys.
#[derive(Clone, Copy)]
pub struct Picking {
    pub row: Signal<Option<usize>>,
    pub on_pick: Callback<usize>,
}

#[component]
pub fn Grid(
    label: &'static str,
    rows: Arc<Rows>,
    /// With the number of its buttons.
    #[prop(optional_no_strip)]
    action: Option<(u8, RowAction)>,
    #[prop(optional)] headings: Option<Headings>,
) -> impl IntoView {
    view! { <Fresh><Cells label=label rows=Signal::stored(Arc::clone(&rows)) action=action.clone() headings=headings.clone() picking=None /></Fresh> }
}

/// Its cells change in place, so that it stays where it was scrolled to. It is laid out anew only for other columns or many more rows.
#[component]
pub fn LiveGrid(
    label: &'static str,
    rows: Signal<Arc<Rows>>,
    #[prop(optional)] picking: Option<Picking>,
) -> impl IntoView {
    let layout = Memo::new(move |before: Option<&(Vec<String>, u32)>| {
        let (names, digits) =
            rows.with(|rows| (rows.columns.iter().map(|own| own.name.clone()).collect(), (10 * rows.len + 1).ilog10()));
        (names, before.map_or(digits, |before| before.1.max(digits)))
    });
    move || {
        layout.with(
            |_| view! { <Fresh><Cells label=label rows=rows action=None headings=None picking=picking /></Fresh> },
        )
    }
}

#[component]
fn Cells(
    label: &'static str,
    rows: Signal<Arc<Rows>>,
    action: Option<(u8, RowAction)>,
    headings: Option<Headings>,
    picking: Option<Picking>,
) -> impl IntoView {
    let (present, rows) = (rows, rows.get_untracked());
    let (rows_before, kept_left) = headings.as_ref().map_or((0, None), |own| (own.rows_before, Some(own.scroll_left)));
    let buttons_px = 16.0 + ROW_PX * f64::from(action.as_ref().map_or(1, |(buttons, _)| *buttons));
    let gutter_px = (text_px(&(rows_before + rows.len).to_string()) + PADDING_PX).max(buttons_px);
    let mut edges = vec![gutter_px];
    for column in 0..rows.columns.len() {
        edges.push(edges[column] + width(&rows, column, if headings.is_some() { CONTROLS_PX } else { 0.0 }));
    }
    let headings = StoredValue::new(headings);
    let (len, column_count, total_px) =
        (Memo::new(move |_| present.with(|rows| rows.len)), rows.columns.len(), edges[rows.columns.len()]);
    let (rows, edges, action) = (StoredValue::new(rows), StoredValue::new(edges), StoredValue::new(action));

    let (scroller, scroll) = (NodeRef::<html::Div>::new(), RwSignal::new((0.0, 0.0)));
    let shown_rows = Memo::new(move |_| rows_in_view(scroll.get().1, len.get()));
    let shown_columns = Memo::new(move |_| {
        let (left, screen) =
            (scroll.get().0, window().inner_width().ok().and_then(|width| width.as_f64()).unwrap_or(2_000.0));
        edges.with_value(|edges| {
            edges.partition_point(|&x| x <= left).saturating_sub(1)
                ..edges.partition_point(|&x| x < left + screen).min(column_count)
        })
    });
    let place = move |column: usize| {
        edges.with_value(|edges| format!("left:{}px;width:{}px", edges[column], edges[column + 1] - edges[column]))
    };
    let is_numeric = move |column: usize| rows.with_value(|rows| rows.columns[column].is_numeric());
    let gutter = format!("width:{gutter_px}px");

    let heading = move |column: usize| {
        let (name, type_name) =
            rows.with_value(|rows| (rows.columns[column].name.clone(), shown_type(&rows.columns[column].type_name)));
        let plain = view! { <span title=name.clone()>{name.clone()}</span><small>{type_name}</small> }.into_any();
        let content = match headings.get_value() {
            Some(own) => (own.content)(column, plain),
            None => plain,
        };
        view! { <div role="columnheader" aria-colindex=column + 2 class:number=is_numeric(column) style=place(column)>{content}</div> }
    };
    let cell = move |row: usize, column: usize| {
        let text = Memo::new(move |_| {
            present
                .with(|rows| rows.cell(row, column))
                .map(|text| if is_picture(&text) { text } else { text.chars().take(SHOWN_CHARACTERS).collect() })
        });
        let title = move || text.get().filter(|text| text.len() > 24 && !is_picture(text));
        let content = move || match text.get() {
            Some(url) if is_picture(&url) => view! { <img src=url alt="Thumbnail" /> }.into_any(),
            other => other.unwrap_or_else(|| "null".to_owned()).into_any(),
        };
        view! {
            <div role="cell" aria-colindex=column + 2 class:number=is_numeric(column) class:null=move || text.with(Option::is_none) style=place(column) title=title>
                {content}
            </div>
        }
    };
    let line = move |row: usize| {
        let first = action.with_value(|action| {
            action.as_ref().map_or_else(|| (rows_before + row + 1).into_any(), |(_, action)| action(row))
        });
        view! {
            <div
                role="row"
                aria-rowindex=row + 2
                aria-current=move || picking.filter(|own| own.row.get() == Some(row)).map(|_| "true")
                style:top=format!("{}px", row as f64 * ROW_PX)
                on:click=move |_| picking.into_iter().for_each(|own| own.on_pick.run(row))
            >
                <div role="rowheader" aria-colindex="1" style:width=format!("{gutter_px}px")>{first}</div>
                <For each=move || shown_columns.get() key=|column| *column children=move |column| cell(row, column) />
            </div>
        }
    };
    let on_scroll = move |_| {
        if let Some(element) = scroller.get_untracked() {
            scroll.set((f64::from(element.scroll_left()), f64::from(element.scroll_top())));
            kept_left.inspect(|left| left.set_value(f64::from(element.scroll_left())));
        }
    };
    Effect::new(move || {
        scroller.get().zip(kept_left).inspect(|(element, left)| element.set_scroll_left(left.get_value() as i32));
    });
    Effect::new(move || {
        let Some((element, row)) = scroller.get().zip(picking.and_then(|own| own.row.get())) else { return };
        let (top, room) = ((row as f64 * ROW_PX) as i32, element.client_height() - HEAD_PX - ROW_PX as i32);
        element.set_scroll_top(element.scroll_top().max(top - room).min(top));
    });
    let on_key = move |event: web_sys::KeyboardEvent| {
        let Some(Picking { row, on_pick }) = picking else { return };
        let next = match event.key().as_str() {
            "ArrowDown" => row.get_untracked().map_or(0, |row| row + 1),
            "ArrowUp" => row.get_untracked().unwrap_or(0).saturating_sub(1),
            _ => return,
        };
        event.prevent_default();
        (next < len.get_untracked()).then(|| on_pick.run(next));
    };
    view! {
        <div class="grid" class:picks=picking.is_some() on:keydown=on_key class:with-controls=kept_left.is_some() role="table" aria-label=label aria-rowcount=move || len.get() + 1 aria-colcount=column_count + 1 tabindex="0" node_ref=scroller on:scroll=on_scroll>
            <div class="grid-head" role="row" aria-rowindex="1" style:width=format!("{total_px}px")>
                <div role="columnheader" aria-colindex="1" style=gutter><span class="unseen">"Row"</span></div>
                <For each=move || shown_columns.get() key=|column| *column children=heading />
            </div>
            <div class="grid-body" role="rowgroup" style:width=format!("{total_px}px") style:height=move || format!("{}px", len.get() as f64 * ROW_PX)>
                <For each=move || shown_rows.get() key=|row| *row children=line />
            </div>
        </div>
    }
}

fn shown_type(type_name: &str) -> String {
    if type_name == "timestamp" { "timestamp, UTC".to_owned() } else { type_name.to_owned() }
}

/// From rows spread over the whole result, since its longest numbers are often its last.
fn width(rows: &Rows, column: usize, controls_px: f64) -> f64 {
    let heading = &rows.columns[column];
    let spread = (0..rows.len).step_by(rows.len.div_ceil(MEASURED_ROWS).max(1));
    let measured = (0..rows.len.min(MEASURED_ROWS)).chain(spread).chain(rows.len.checked_sub(1));
    let cells = measured.map(|row| {
        text_px(&rows.cell(row, column).filter(|text| !is_picture(text)).unwrap_or_else(|| "null".to_owned()))
    });
    let longest = cells
        .fold((text_px(&heading.name) * 1.05).max(text_px(&shown_type(&heading.type_name))) + controls_px, f64::max);
    (longest + PADDING_PX).min(WIDEST_PX).round()
}

/// An upper bound for the UI font. Measuring each text would take longer than showing it.
fn text_px(text: &str) -> f64 {
    let character_px = |character: char| match character {
        '.' | ',' | ':' | ' ' | 'i' | 'j' | 'l' | 'I' => 4.2,
        'f' | 'r' | 't' => 5.5,
        'm' | 'w' | 'M' | 'W' | '@' | '%' => 13.0,
        '0'..='9' | '-' => 9.0,
        'A'..='Z' => 10.0,
        '\u{2e80}'.. => 14.0,
        _ => 8.2,
    };
    text.chars().take(200).map(character_px).sum()
}
