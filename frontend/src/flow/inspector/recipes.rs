//! Filter, join and aggregate without SQL. Each form writes its SQL once it is complete.

use leptos::prelude::*;
use limna_flow::recipes::{
    Aggregate, Condition, Filter, Function, Group, Join, JoinKind, Measure, PERIODS, ROWS_SO_FAR, Recipe, Test,
    with_margin,
};
use limna_model::names::{free_name, same_column, same_id};
use limna_model::wire::ColumnSummary;

use super::controls::{column_boxes, pick};
use super::values::Slot;
use crate::widgets::{Icon, IconButton};

/// A form's state, which follows its SQL and may be ahead of it.
struct State<T: 'static> {
    slot: Slot,
    own: RwSignal<T>,
    /// Leaves out the rows that are not filled in. None if what remains says nothing.
    complete: fn(&T) -> Option<T>,
}

impl<T> Clone for State<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for State<T> {}

impl<T: Recipe + Clone + PartialEq + Send + Sync> State<T> {
    fn new(slot: Slot, empty: T, complete: fn(&T) -> Option<T>) -> Self {
        let own = RwSignal::new(T::read(&slot.text()).unwrap_or_else(|| empty.clone()));
        let follow = move |sql: &String, _: Option<&String>, _: Option<()>| {
            if own.with_untracked(complete).and_then(|own| T::read(&own.sql())) != T::read(sql) {
                own.set(T::read(sql).unwrap_or_else(|| empty.clone()));
            }
        };
        Effect::watch(move || slot.text(), follow, false);
        Self { slot, own, complete }
    }

    fn change(self, change: impl FnOnce(&mut T)) {
        self.own.update(change);
        let written = untrack(|| self.slot.text());
        if let Some(sql) = self
            .own
            .with_untracked(self.complete)
            .map(|own| with_margin(&own.sql(), Some(&written)))
            .filter(|sql| *sql != written)
        {
            self.slot.set(sql);
        }
    }

    fn text(self, read: impl Fn(&T) -> Option<String> + Send + Sync + 'static) -> Signal<String> {
        Memo::new(move |_| self.own.with(&read).unwrap_or_default()).into()
    }
}

fn names(columns: Signal<Vec<ColumnSummary>>) -> Signal<Vec<String>> {
    Signal::derive(move || columns.get().into_iter().map(|column| column.name).collect())
}

fn fixed(labels: impl IntoIterator<Item = &'static str>) -> Signal<Vec<String>> {
    Signal::stored(labels.into_iter().map(str::to_owned).collect())
}

fn type_of(columns: Signal<Vec<ColumnSummary>>, name: &str) -> String {
    columns.with(|columns| {
        columns.iter().find(|own| same_column(&own.name, name)).map(|own| own.type_name.clone()).unwrap_or_default()
    })
}

/// Rows of controls, each with a button that takes it away, and one below that adds a row.
fn rows(
    title: &'static str,
    adding: &'static str,
    count: Signal<usize>,
    row: impl Fn(usize) -> AnyView + Copy + Send + 'static,
    remove: impl Fn(usize) + Copy + Send + 'static,
    add: impl Fn() + 'static,
) -> AnyView {
    let line = move |index: usize| {
        view! {
            <div class="item">
                <div class="control parts">{row(index)}</div><IconButton icon="x" label="Remove" on:click=move |_| remove(index) />
            </div>
        }
    };
    view! {
        <div class="field" role="group" aria-label=title>
            <span>{title}</span>
            <For each=move || 0..count.get() key=|index| *index children=line />
            <button class="link adder" type="button" on:click=move |_| add()><Icon name="plus" />{adding}</button>
        </div>
    }
    .into_any()
}

fn labelled(title: &'static str, control: AnyView) -> AnyView {
    view! { <div class="field"><span>{title}</span>{control}</div> }.into_any()
}

pub(super) fn filter(slot: Slot) -> AnyView {
    const WAYS: [&str; 2] = ["Any of them holds", "All of them hold"];
    let (blank, columns) = (|| Condition::new("", Test::ALL[0], "", false), slot.form.columns);
    let complete = |own: &Filter| {
        let is_filled = |own: &&Condition| !(own.column.is_empty() || (own.test.has_value() && own.value.is_empty()));
        Some(Filter { conditions: own.conditions.iter().filter(is_filled).cloned().collect(), ..*own })
    };
    let state = State::new(slot, Filter { conditions: Vec::new(), needs_all: true }, complete);
    if state.own.with(|own| own.conditions.is_empty()) {
        state.own.update(|own| own.conditions.push(blank()));
    }
    let row = move |index: usize| {
        let read = move |part: fn(&Condition) -> &str| {
            state.text(move |own| Some(part(own.conditions.get(index)?).to_owned()))
        };
        let change = move |change: &dyn Fn(&mut Condition)| {
            state.change(|own| {
                let Some(condition) = own.conditions.get_mut(index) else { return };
                change(condition);
                let type_name = untrack(|| type_of(columns, &condition.column));
                let is_numeric = ["int", "bigint", "smallint", "tinyint", "double", "float", "decimal", "boolean"]
                    .iter()
                    .any(|own| type_name.starts_with(own));
                *condition = Condition::new(&condition.column, condition.test, &condition.value, is_numeric);
            });
        };
        let choose_test = move |label: String| {
            change(&|own| own.test = Test::ALL.into_iter().find(|test| test.label == label).unwrap_or(own.test))
        };
        let has_value = move || state.own.with(|own| own.conditions.get(index).is_some_and(|own| own.test.has_value()));
        let value = read(|own| &own.value);
        view! {
            {pick("Column".to_owned(), names(columns), read(|own| &own.column), None, move |name| change(&|own| own.column.clone_from(&name)))}
            {pick("Test".to_owned(), fixed(Test::ALL.map(|test| test.label)), read(|own| own.test.label), None, choose_test)}
            <input
                aria-label="Value"
                placeholder="Value"
                spellcheck="false"
                hidden=move || !has_value()
                prop:value=value
                on:change=move |event| change(&|own| own.value = event_target_value(&event))
            />
        }
        .into_any()
    };
    let count = Signal::derive(move || state.own.with(|own| own.conditions.len()));
    let way = state.text(|own| Some(WAYS[usize::from(own.needs_all)].to_owned()));
    view! {
        {rows("Keep the rows where", "Add a condition", count, row, move |index| state.change(|own| drop(own.conditions.remove(index))), move || state.change(|own| own.conditions.push(blank())))}
        <Show when=move || { count.get() > 1 }>
            <div class="field">
                {pick("How the conditions combine".to_owned(), fixed(WAYS), way, None, move |way| state.change(|own| own.needs_all = way == WAYS[1]))}
            </div>
        </Show>
    }
    .into_any()
}

pub(super) fn join(slot: Slot, step: usize) -> AnyView {
    const SO_FAR: &str = "The rows so far";
    let form = slot.form;
    let complete = |own: &Join| {
        let keys: Vec<_> =
            own.keys.iter().filter(|(left, right)| !left.is_empty() && !right.is_empty()).cloned().collect();
        (!keys.is_empty() && !own.left.is_empty() && !own.right.is_empty()).then(|| Join { keys, ..own.clone() })
    };
    let (left, right, keys, columns) = (String::new(), String::new(), vec![Default::default()], Vec::new());
    let state = State::new(slot, Join { left, right, kind: JoinKind::Inner, keys, columns }, complete);
    let inputs = Memo::new(move |_| {
        let node = form
            .scene
            .session
            .graph
            .get()
            .node(&form.entry.get_value().to_string())
            .and_then(|node| node.written().cloned());
        (step > 0)
            .then(|| ROWS_SO_FAR.to_owned())
            .into_iter()
            .chain(node.into_iter().flat_map(|node| node.inputs))
            .collect::<Vec<_>>()
    });
    let columns_of = move |table: &str| match form.views.get().into_iter().find(|(name, _)| same_id(name, table)) {
        Some((_, columns)) => columns,
        None if table == ROWS_SO_FAR => form.columns.get(),
        None => Vec::new(),
    };
    let side = move |read: fn(&Join) -> &String| -> Signal<Vec<ColumnSummary>> {
        Memo::new(move |_| columns_of(&state.own.with(|own| read(own).clone()))).into()
    };
    let (left, right) = (side(|own| &own.left), side(|own| &own.right));
    let named = move |name: &str, taken: &[(String, String)]| {
        let is_taken = |name: &str| {
            left.get_untracked()
                .iter()
                .map(|own| &own.name)
                .chain(taken.iter().map(|own| &own.1))
                .any(|own| same_column(own, name))
        };
        (name.to_owned(), free_name(name, is_taken))
    };
    // Until it has a key, it proposes the first two inputs, and the columns that the left one lacks.
    let proposed = Memo::new(move |_| (inputs.get(), left.get(), right.get()));
    Effect::new(move || {
        let (inputs, left, right) = proposed.get();
        if state.own.with_untracked(complete).is_none() {
            state.own.update(|own| {
                let is_input = |table: &str| inputs.iter().any(|input| same_id(input, table));
                if !is_input(&own.left) || !is_input(&own.right) {
                    (own.left, own.right) = (
                        inputs.first().cloned().unwrap_or_default(),
                        inputs.last().filter(|_| inputs.len() > 1).cloned().unwrap_or_default(),
                    );
                }
                let lacking =
                    right.iter().filter(|column| !left.iter().any(|own| same_column(&own.name, &column.name)));
                own.columns = lacking.map(|column| (column.name.clone(), column.name.clone())).collect();
            });
        }
    });
    let table = move |title: &'static str, read: fn(&Join) -> &String, write: fn(&mut Join, String)| {
        let shown = move |table: &String| {
            if table == ROWS_SO_FAR {
                SO_FAR.to_owned()
            } else {
                inputs.get().into_iter().find(|id| same_id(id, table)).unwrap_or_else(|| table.clone())
            }
        };
        let choose = move |table: String| {
            state.change(|own| {
                write(own, if table == SO_FAR { ROWS_SO_FAR.to_owned() } else { table });
                own.keys = vec![Default::default()];
            });
        };
        labelled(
            title,
            pick(
                title.to_owned(),
                Signal::derive(move || inputs.get().iter().map(shown).collect()),
                state.text(move |own| Some(shown(read(own)))),
                None,
                choose,
            ),
        )
    };
    let key = move |index: usize| {
        let choose_left = move |name: String| {
            state.change(|own| {
                let same =
                    right.get_untracked().into_iter().find(|own| same_column(&own.name, &name)).map(|own| own.name);
                if let Some(key) = own.keys.get_mut(index) {
                    *key = (name, Some(key.1.clone()).filter(|own| !own.is_empty()).or(same).unwrap_or_default());
                }
            });
        };
        let choose_right =
            move |name: String| state.change(|own| own.keys.get_mut(index).map_or((), |key| key.1 = name));
        view! {
            {pick("Left column".to_owned(), names(left), state.text(move |own| Some(own.keys.get(index)?.0.clone())), None, choose_left)}
            {pick("Right column".to_owned(), names(right), state.text(move |own| Some(own.keys.get(index)?.1.clone())), None, choose_right)}
        }
        .into_any()
    };
    let toggle = move |name: String, is_chosen: bool| {
        state.change(|own| {
            own.columns.retain(|(own, _)| !same_column(own, &name));
            own.columns.extend(is_chosen.then(|| named(&name, &own.columns)));
        });
    };
    let choose_kind = move |label: String| {
        state.change(|own| own.kind = JoinKind::ALL.into_iter().find(|kind| kind.label() == label).unwrap_or(own.kind))
    };
    let chosen = Signal::derive(move || state.own.with(|own| own.columns.iter().map(|own| own.0.clone()).collect()));
    let count = Signal::derive(move || state.own.with(|own| own.keys.len()));
    view! {
        <Show when=move || { inputs.with(Vec::len) < 2 }><small>"Drag an edge from each of two data objects to this action."</small></Show>
        <div class="parts">
            {table("Left table", |own| &own.left, |own, table| own.left = table)}
            {table("Right table", |own| &own.right, |own, table| own.right = table)}
        </div>
        {rows("Where these are equal", "Add a pair", count, key, move |index| state.change(|own| drop(own.keys.remove(index))), move || state.change(|own| own.keys.push(Default::default())))}
        {labelled("Keep of the left table", pick("Rows to keep".to_owned(), fixed(JoinKind::ALL.map(JoinKind::label)), state.text(|own| Some(own.kind.label().to_owned())), None, choose_kind))}
        <Show when=move || state.own.with(|own| own.kind != JoinKind::Anti) && !right.with(Vec::is_empty)>
            {labelled("Add from the right table", column_boxes("Columns to add".to_owned(), right, chosen, toggle))}
        </Show>
    }
    .into_any()
}

pub(super) fn aggregate(slot: Slot) -> AnyView {
    let columns = slot.form.columns;
    let complete = |own: &Aggregate| {
        let groups: Vec<_> = own.groups.iter().filter(|group| !group.column.is_empty()).cloned().collect();
        let measures: Vec<_> =
            own.measures.iter().filter(|own| !(own.function.has_column() && own.column.is_empty())).cloned().collect();
        (!groups.is_empty() || !measures.is_empty()).then_some(Aggregate { groups, measures })
    };
    let state = State::new(slot, Aggregate::default(), complete);
    let group = move |index: usize| {
        let column = state.text(move |own| Some(own.groups.get(index)?.column.clone()));
        let change = move |new: Group| state.change(|own| own.groups.get_mut(index).map_or((), |group| *group = new));
        let period = state.text(move |own| Some(own.groups.get(index)?.period?.to_owned()));
        let choose_period = move |name: String| {
            change(Group { column: column.get_untracked(), period: PERIODS.into_iter().find(|own| *own == name) })
        };
        view! {
            {pick("Column to group by".to_owned(), names(columns), column, None, move |column| change(Group { column, period: None }))}
            <Show when=move || ["timestamp", "date"].contains(&type_of(columns, &column.get()).as_str())>
                {pick("Period".to_owned(), fixed(PERIODS), period, Some("Exact time"), choose_period)}
            </Show>
        }
        .into_any()
    };
    let measure = move |index: usize| {
        let read =
            move |part: fn(&Measure) -> &str| state.text(move |own| Some(part(own.measures.get(index)?).to_owned()));
        // A name that was typed stays, and one that was proposed follows.
        let change = move |function: Option<Function>, column: Option<String>| {
            state.change(|own| {
                let Some(old) = own.measures.get_mut(index) else { return };
                let new = Measure::new(function.unwrap_or(old.function), &column.unwrap_or_else(|| old.column.clone()));
                let is_proposed = old.name == Measure::new(old.function, &old.column).name;
                *old = if is_proposed { new } else { Measure { name: old.name.clone(), ..new } };
            });
        };
        let rename = move |event| {
            let name = event_target_value(&event).trim().to_owned();
            state.change(|own| {
                own.measures.get_mut(index).filter(|_| !name.is_empty()).map_or((), |own| own.name = name)
            });
        };
        let (column, name) = (read(|own| &own.column), read(|own| &own.name));
        let choose = move |label: String| change(Function::ALL.into_iter().find(|own| own.label == label), None);
        view! {
            {pick("Function".to_owned(), fixed(Function::ALL.map(|own| own.label)), read(|own| own.function.label), None, choose)}
            <Show when=move || state.own.with(|own| own.measures.get(index).is_some_and(|own| own.function.has_column()))>
                {pick("Column to measure".to_owned(), names(columns), column, None, move |column| change(None, Some(column)))}
            </Show>
            <input aria-label="Name of the result" title="Name of the result" spellcheck="false" prop:value=name on:change=rename />
        }
        .into_any()
    };
    let (groups, measures) = (
        Signal::derive(move || state.own.with(|own| own.groups.len())),
        Signal::derive(move || state.own.with(|own| own.measures.len())),
    );
    let add_group = move || state.change(|own| own.groups.push(Group { column: String::new(), period: None }));
    let add_measure = move || state.change(|own| own.measures.push(Measure::new(Function::ALL[2], "")));
    view! {
        {rows("For each", "Add a group", groups, group, move |index| state.change(|own| drop(own.groups.remove(index))), add_group)}
        {rows("Compute", "Add a measure", measures, measure, move |index| state.change(|own| drop(own.measures.remove(index))), add_measure)}
    }
    .into_any()
}
