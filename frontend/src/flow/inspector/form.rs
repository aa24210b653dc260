//! A form for any block of settings, made from their descriptions.

use leptos::prelude::*;
use limna_model::settings::{Block, Holds, Setting, Shape};
use limna_model::wire::Key;
use serde_json::{Value, json};

use super::values::{Form, Slot};
use super::{controls, steps};
use crate::tasks::follow;
use crate::widgets::{Fold, Icon, IconButton};
use crate::workbench::Workbench;

/// Shown even while they are not set.
const USUAL: &[&str] = &[
    "zone",
    "source",
    "table",
    "primaryKey",
    "saveMode",
    "inputIds",
    "outputIds",
    "transformers",
    "metadata",
    "description",
    "feed",
    "connectionId",
    "authMode",
    "hostKey",
    "endpoint",
    "accessKeyId",
    "secretAccessKey",
    "command",
    "config",
    "columnWhitelist",
    "columnBlacklist",
    "code",
    "encryptColumns",
];

/// `saveMode` as "Save mode".
pub(super) fn label(key: &str) -> String {
    let key = key
        .strip_suffix("Ids")
        .map(|key| format!("{key}s"))
        .or(key.strip_suffix("Id").map(str::to_owned))
        .unwrap_or(key.to_owned());
    let letters: Vec<char> = key.chars().collect();
    let is_upper = |at: Option<usize>| at.and_then(|at| letters.get(at)).is_some_and(char::is_ascii_uppercase);
    let spell = |(at, &letter): (usize, &char)| match (
        is_upper(at.checked_sub(1)),
        letter.is_ascii_uppercase(),
        is_upper(Some(at + 1)),
    ) {
        _ if at == 0 => letter.to_ascii_uppercase().to_string(),
        (false, true, true) => format!(" {letter}"),
        (false, true, false) => format!(" {}", letter.to_ascii_lowercase()),
        (true, true, false) if at + 1 < letters.len() => format!(" {}", letter.to_ascii_lowercase()),
        _ => letter.to_string(),
    };
    let words: String = letters.iter().enumerate().map(spell).collect();
    words
        .split(' ')
        .map(|word| {
            if ["sql", "url", "csv", "json"].contains(&word.to_lowercase().as_str()) {
                word.to_uppercase()
            } else {
                word.to_owned()
            }
        })
        .collect::<Vec<_>>()
        .join(" ")
}

pub(super) fn entry(form: Form, shape: &'static Shape) -> AnyView {
    let (Shape::Block(block), slot) = (shape, form.slot(Vec::new())) else { return ().into_any() };
    let type_name =
        Memo::new(move |_| slot.value.with(|settings| settings["type"].as_str().unwrap_or_default().to_owned()));
    let about = move || {
        block
            .family
            .iter()
            .flat_map(|family| family.types())
            .find(|own| own.name == type_name.get())
            .map(|own| own.description.replace('`', ""))
    };
    view! {
        <h3 title=about>{type_name}</h3>
        {move || fields(slot, block, &type_name.get())}
    }
    .into_any()
}

/// What is needed, usual or set comes first, and the rest is folded away.
pub(super) fn fields(slot: Slot, block: &'static Block, type_name: &str) -> AnyView {
    let is_set =
        |setting: &Setting| untrack(|| slot.form.has(&[slot.path(), vec![setting.key.as_str().into()]].concat()));
    let has_agents =
        Workbench::get().lake.with_untracked(|lake| lake.as_ref().is_some_and(|own| !own.agents.is_empty()));
    let is_usual = |key: &str| USUAL.contains(&key) || (has_agents && key == "agentId");
    let (mut first, rest): (Vec<&'static Setting>, Vec<_>) =
        block.settings_of(type_name).partition(|own| own.is_required() || is_usual(&own.key) || is_set(own));
    first.sort_by_key(|own| {
        (own.holds != Some(Holds::Object) && own.key != "zone", own.key != "transformer", own.key == "metadata")
    });
    let (is_open, rest) = (RwSignal::new(false), StoredValue::new(rest));
    let all = move |settings: Vec<&'static Setting>| {
        settings.into_iter().map(|own| field(slot.at(own.key.as_str()), own)).collect_view()
    };
    let count = rest.with_value(Vec::len);
    let folded = if first.is_empty() || count <= 1 {
        all(rest.get_value()).into_any()
    } else {
        view! {
            <Fold is_open=is_open on:click=move |_| is_open.update(|is_open| *is_open = !*is_open)>
                {format!("{count} more settings")}
            </Fold>
            <Show when=move || is_open.get()>{all(rest.get_value())}</Show>
        }
        .into_any()
    };
    view! { <div class="fields">{all(first)}{folded}</div> }.into_any()
}

fn field(slot: Slot, setting: &'static Setting) -> AnyView {
    if setting.key == "transformers" {
        return borrowed(slot, steps::steps(slot));
    }
    let (name, about) = (label(&setting.key), setting.description.replace('`', ""));
    let is_block = matches!(plain(&setting.shape, slot), Shape::Block(_) | Shape::Entries(_))
        || matches!(&setting.shape, Shape::List(item) if matches!(**item, Shape::Block(_)));
    if matches!(setting.shape, Shape::Flag) {
        return view! {
            <div class="setting" title=about>{borrowed(slot, controls::flag(slot, name, setting.default))}{slot.problems(|_| true)}</div>
        }.into_any();
    }
    let (shape, title) = (&setting.shape, name.clone());
    let control = move || untrack(|| control(slot, plain(shape, slot), name.clone(), Some(setting)));
    let is_either = |shape: &Shape| matches!(shape, Shape::Either(..));
    let control = if is_either(shape) || matches!(shape, Shape::Optional(inner) if is_either(inner)) {
        let is_spread = Memo::new(move |_| slot.value.with(Value::is_object));
        let either = move || {
            follow(is_spread);
            control()
        };
        either.into_any()
    } else {
        control()
    };
    let has_field = move |rest: &str| {
        let (Shape::Block(block), key) = (plain(shape, slot), rest[1..].split(['.', '[']).next().unwrap_or_default())
        else {
            return is_block;
        };
        slot.value.with(|value| {
            block.settings_of(value["type"].as_str().unwrap_or_default()).any(|own| own.key.eq_ignore_ascii_case(key))
        })
    };
    view! {
        <div class="setting field" class:block=is_block role=is_block.then_some("group") aria-label=is_block.then(|| title.clone())>
            <span title=about.clone()>{title.clone()}</span>
            {borrowed(slot, control)}
            {slot.problems(move |rest| !has_field(rest))}
            {(!is_block).then(|| view! { <small>{about.clone()}</small> })}
        </div>
    }
    .into_any()
}

/// Without what only says that it may be absent, or have either of two forms.
fn plain(shape: &'static Shape, slot: Slot) -> &'static Shape {
    match shape {
        Shape::Optional(inner) => plain(inner, slot),
        Shape::Either(single, block) => {
            plain(if slot.value.with_untracked(Value::is_object) { block } else { single }, slot)
        }
        other => other,
    }
}

/// A value from a template or substitution says so, and cannot be changed until it is overridden.
pub(super) fn borrowed(slot: Slot, control: AnyView) -> AnyView {
    let origin = Memo::new(move |_| slot.origin());
    let note = move || {
        let origin = origin.get()?;
        let (text, place) = (format!("{}, line {}", origin.file, origin.line), (origin.file, origin.line));
        Some(view! {
            <p class="origin">
                "From " <code>{origin.written}</code> " in "
                <button class="link" type="button" on:click=move |_| slot.form.scene.text.set(Some(place.clone()))>{text}</button>
                ". "
                <button class="link" type="button" on:click=move |_| slot.override_here()>"Override here"</button>
            </p>
        })
    };
    let is_locked = move || origin.with(Option::is_some);
    view! { <div class="control" class:locked=is_locked inert=is_locked>{control}</div>{note} }.into_any()
}

fn control(slot: Slot, shape: &'static Shape, name: String, setting: Option<&'static Setting>) -> AnyView {
    let (holds, default) = (setting.and_then(|own| own.holds), setting.and_then(|own| own.default));
    match (shape, holds) {
        (Shape::Block(block), _) => self::block(slot, block, name, setting.is_some_and(|own| !own.is_required())),
        (Shape::List(item), _) if matches!(**item, Shape::Block(_)) => blocks(slot, item, name),
        (Shape::List(_), Some(Holds::Column)) => controls::some_columns(slot, name),
        (Shape::List(_), _) => controls::words(slot, name, holds),
        (Shape::Entries(item), _) => entries(slot, item, name),
        (Shape::Sql, _) => controls::code(slot, name, "step"),
        (_, Some(Holds::Code)) => controls::code(slot, name, "plain"),
        (Shape::Choice(choices), _) => {
            controls::choice(slot, name, Signal::stored(choices.iter().map(|&own| own.to_owned()).collect()), default)
        }
        (_, Some(Holds::Object | Holds::Connection)) => {
            controls::choice(slot, name, controls::known(slot.form, holds), None)
        }
        _ => controls::text(slot, name, shape, default, holds),
    }
}

pub(super) fn block(slot: Slot, block: &'static Block, name: String, is_optional: bool) -> AnyView {
    let Some(family) = block.family.as_ref().filter(|family| family.types().len() > 1 || is_optional) else {
        return fields(slot, block, "");
    };
    let type_name = Memo::new(move |_| {
        let only = || {
            family
                .types()
                .first()
                .filter(|_| family.types().len() == 1 && slot.value.with(Value::is_object))
                .map(|own| own.name.to_owned())
        };
        slot.value.with(|value| value["type"].as_str().map(str::to_owned)).or_else(only).unwrap_or_default()
    });
    let retype = move |chosen: String| match chosen.as_str() {
        "" => slot.remove(),
        name => slot.retype(name, |key| block.settings_of(name).any(|own| own.key == key)),
    };
    let names = Signal::stored(family.types().iter().map(|own| own.name.to_owned()).collect());
    let about = move || {
        family
            .types()
            .iter()
            .find(|own| own.name == type_name.get())
            .map(|own| view! { <small>{own.description.replace('`', "")}</small> })
    };
    view! {
        {borrowed(slot.at("type"), controls::pick(format!("Type of {}", name.to_lowercase()), names, type_name.into(), is_optional.then_some("None"), retype))}
        {about}
        {move || Some(type_name.get()).filter(|name| !name.is_empty()).map(|name| fields(slot, block, &name))}
    }
    .into_any()
}

fn blocks(slot: Slot, item: &'static Shape, name: String) -> AnyView {
    let Shape::Block(shape) = item else { return ().into_any() };
    let (own, add) = (StoredValue::new(name.clone()), format!("Add to {}", name.to_lowercase()));
    let card = move |index: usize| {
        let item = slot.at(index);
        view! {
            <div class="item">
                <div class="control">{block(item, shape, own.get_value(), false)}{item.problems(|_| false)}</div>
                <IconButton icon="x" label="Remove" on:click=move |_| slot.remove_item(index) />
            </div>
        }
    };
    let first = move || {
        shape
            .family
            .as_ref()
            .and_then(|family| family.types().first())
            .map_or(json!({}), |own| json!({ "type": own.name }))
    };
    view! {
        <For each=move || 0..slot.len() key=|index| *index children=card />
        <button class="link adder" type="button" on:click=move |_| slot.push(first())><Icon name="plus" />{add}</button>
    }
    .into_any()
}

/// Where the values are no blocks, `a.b = 1` means the key `a.b`.
fn keys_in(value: &Value, are_blocks: bool) -> Vec<Vec<Key>> {
    let below = |(key, value): (&String, &Value)| {
        let inner = if value.is_object() && !are_blocks { keys_in(value, false) } else { vec![Vec::new()] };
        inner.into_iter().map(|rest| [vec![key.as_str().into()], rest].concat()).collect::<Vec<_>>()
    };
    value.as_object().into_iter().flatten().flat_map(below).collect()
}

fn entries(slot: Slot, item: &'static Shape, name: String) -> AnyView {
    let are_blocks = matches!(item, Shape::Block(_));
    let line = move |key: Vec<Key>| {
        let (own, name, is_open) =
            (slot.form.slot([slot.path(), key.clone()].concat()), Key::joined(&key), RwSignal::new(!are_blocks));
        let title = name.clone();
        let heading = match are_blocks {
            true => view! {
                <Fold is_open=is_open on:click=move |_| is_open.update(|is_open| *is_open = !*is_open)>
                    <code>{title}</code>
                </Fold>
            }
            .into_any(),
            false => view! { <code>{title}</code> }.into_any(),
        };
        view! {
            <div class="item">
                <div class="control">
                    {heading}
                    <Show when=move || is_open.get()>{borrowed(own, control(own, item, name.clone(), None))}</Show>
                    {own.problems(move |_| !is_open.get() || !are_blocks)}
                </div>
                <IconButton icon="x" label="Remove" on:click=move |_| own.remove() />
            </div>
        }
    };
    let owner = Owner::current().unwrap_or_default();
    let add = move |key: String| {
        if slot.value.with_untracked(|value| value.get(&key).is_none()) {
            owner.with(|| slot.at(key.as_str())).set(if are_blocks { json!({}) } else { json!("") });
        }
    };
    view! {
        <For each=move || slot.value.with(|value| keys_in(value, are_blocks)) key=Clone::clone children=line />
        {controls::adder(format!("Add to {}", name.to_lowercase()), "Type a name, and press Enter", add)}
    }
    .into_any()
}
