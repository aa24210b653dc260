//! The choices that few files need: which of their tables, and how their text, numbers and coordinates are read.

use leptos::prelude::*;
use limna_model::{MissingHour, Overrides, RepeatedHour};

use super::queue::Imports;
use super::review::{Setting, TextField, from_preview};
use crate::widgets::Select;

#[component]
pub(super) fn Parts() -> impl IntoView {
    let (imports, parts) = (Imports::get(), from_preview(|preview| preview.parts.clone()));
    let chosen = Signal::derive(move || imports.request.with(|own| own.overrides.part.clone().unwrap_or_default()));
    let options = Signal::derive(move || {
        let all = parts.with(|parts| (String::new(), format!("All {}, each as a table of its own", parts.len())));
        [all]
            .into_iter()
            .chain(parts.get().into_iter().map(|part| (part.name.clone(), format!("Only {}", part.name))))
            .collect::<Vec<_>>()
    });
    // The roles were those of another table.
    let choose = move |part: String| {
        imports.correct(|request| {
            let rest = std::mem::take(&mut request.overrides);
            request.overrides = Overrides {
                part: Some(part).filter(|own| !own.is_empty()),
                id: None,
                time: None,
                lon: None,
                lat: None,
                time_format: None,
                ..rest
            };
        });
    };
    let tables = move || {
        let names: Vec<String> = parts.get().into_iter().map(|part| part.table).collect();
        chosen.with(String::is_empty).then(
            || view! { <p class="hint">{format!("They go to {}. The first is shown here.", names.join(", "))}</p> },
        )
    };
    view! {
        <Show when=move || !parts.with(Vec::is_empty)>
            <Select label="Tables in the file" options=options value=chosen on_change=choose />
            {tables}
        </Show>
    }
}

#[component]
pub(super) fn MoreOptions() -> impl IntoView {
    let imports = Imports::get();
    let given = move |read: fn(&Overrides) -> Option<String>| {
        Signal::derive(move || imports.request.with(|own| read(&own.overrides)).unwrap_or_default())
    };
    let text = move |label, placeholder, setting: Setting, choices: &[&str]| {
        let value = Signal::derive(move || setting(&mut imports.request.get().overrides).clone().unwrap_or_default());
        let set = move |text: String| {
            imports.correct(|request| *setting(&mut request.overrides) = Some(text).filter(|own| !own.is_empty()))
        };
        view! { <TextField label=label placeholder=placeholder value=value choices={choices.iter().map(|&own| own.to_owned()).collect::<Vec<_>>()} on_change=set /> }
    };
    let select = move |label, options: &[(&str, &str)], value: Signal<String>, set: fn(&mut Overrides, &str)| {
        let options: Vec<_> = options.iter().map(|&(value, label)| (value.to_owned(), label.to_owned())).collect();
        view! { <Select label=label options=options value=value on_change=move |own: String| imports.correct(|request| set(&mut request.overrides, &own)) /> }
    };
    // Until a file can be previewed, any of these may be what it needs.
    let format = from_preview(|preview| Some(preview.format));
    let has_records =
        Memo::new(move |_| format.get().is_none_or(|own| own.is_json() || own == limna_model::Format::Xml));
    let is_text =
        Memo::new(move |_| format.get().is_none_or(|own| own.is_text() || own == limna_model::Format::Shapefile));
    let starts_open = format.with_untracked(Option::is_none);
    view! {
        <details class="more-options" open=starts_open>
            <summary>"More options"</summary>
            <div class="pair">
                {text("Projection, if not stated", "EPSG:4326", |own| &mut own.projection, &["EPSG:3857", "EPSG:25832", "EPSG:27700", "EPSG:32633"])}
                {select(
                    "Longitudes over 180",
                    &[("", "As they look"), ("true", "West: 182 is −178"), ("false", "No position")],
                    given(|own| own.wrap_longitudes.map(|own| own.to_string())),
                    |own, choice| own.wrap_longitudes = choice.parse().ok(),
                )}
                {select(
                    "An hour that repeats",
                    &[("", "Its first pass"), ("second", "Its second pass"), ("reject", "Reject the row")],
                    given(|own| own.repeated_hour.map(|rule| rule.name().to_owned())),
                    |own, choice| own.repeated_hour = RepeatedHour::ALL.into_iter().find(|rule| rule.name() == choice),
                )}
                {select(
                    "An hour that is skipped",
                    &[("", "Reject the row"), ("forward", "Move it forward")],
                    given(|own| own.missing_hour.map(|rule| rule.name().to_owned())),
                    |own, choice| own.missing_hour = MissingHour::ALL.into_iter().find(|rule| rule.name() == choice),
                )}
                <Show when=move || is_text.get()>
                    {text("Encoding, if not UTF-8", "windows-1252", |own| &mut own.encoding, &["windows-1250", "windows-1251", "shift_jis", "gbk"])}
                    {select(
                        "Decimal mark",
                        &[("", "As the numbers tell"), (".", "Point: 1,234.5"), (",", "Comma: 1.234,5")],
                        given(|own| own.decimal_mark.map(String::from)),
                        |own, choice| own.decimal_mark = choice.chars().next(),
                    )}
                </Show>
                <Show when=move || has_records.get()>
                    {text("Array or element of records", "As found", |own| &mut own.records, &[])}
                    {select(
                        "Each record becomes",
                        &[("", "Columns"), ("true", "One whole document")],
                        given(|own| own.documents.map(|own| own.to_string())),
                        |own, choice| own.documents = choice.parse().ok(),
                    )}
                </Show>
            </div>
        </details>
    }
}
