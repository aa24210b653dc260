//! What was detected in a file, for the user to check and correct before anything is stored.

use leptos::prelude::*;
use limna_model::Overrides;
use limna_model::units::{counted, duration};
use limna_model::wire::{ImportPreview, ObjectKind, OverlapRule, TimeReading};

use super::options::{MoreOptions, Parts};
use super::queue::Imports;
use crate::map::PreviewMap;
use crate::rows::Rows;
use crate::widgets::{Grid, Icon, Loading, Notice, Select, Tone, failure};
use crate::workbench::Workbench;

pub(super) type Setting = fn(&mut Overrides) -> &mut Option<String>;

const TIME_FORMATS: [&str; 8] =
    ["iso", "day_first", "month_first", "year_first", "excel", "epoch_s", "epoch_ms", "%d/%m/%Y %H:%M:%S"];

pub(super) fn from_preview<T: Default + PartialEq + Send + Sync + 'static>(
    read: impl Fn(&ImportPreview) -> T + Send + Sync + 'static,
) -> Memo<T> {
    let preview = Imports::get().preview;
    Memo::new(move |_| preview.with(|preview| preview.as_deref().map(&read).unwrap_or_default()))
}

/// The user's correction, or else what was detected.
fn current(setting: Setting) -> Signal<String> {
    let (imports, detected) =
        (Imports::get(), from_preview(move |preview| setting(&mut preview.roles.clone()).clone()));
    Signal::derive(move || setting(&mut imports.request.get().overrides).clone().or(detected.get()).unwrap_or_default())
}

#[component]
pub(super) fn Review() -> impl IntoView {
    let (imports, workbench) = (Imports::get(), Workbench::get());
    let tables = Memo::new(move |_| {
        workbench
            .objects()
            .into_iter()
            .filter(|object| object.kind == ObjectKind::Table && object.made_from.is_empty() && object.may_manage)
            .map(|object| object.id)
            .collect::<Vec<_>>()
    });
    let (proposed_name, appends) =
        (from_preview(|preview| preview.name.clone()), from_preview(|preview| preview.appends));
    let name = Signal::derive(move || imports.request.get().name.unwrap_or_else(|| proposed_name.get()));
    let (question, warnings) =
        (from_preview(|preview| preview.question.clone()), from_preview(|preview| preview.warnings.clone()));
    let (fixes, max_gap) =
        (from_preview(|preview| preview.fixes.clone()), from_preview(|preview| preview.max_gap_seconds));
    let readings = from_preview(|preview| preview.time_readings.clone());
    let alike = Memo::new(move |_| imports.alike());
    let is_repeat = from_preview(|preview| preview.already_imported);
    let is_blocked = move || question.with(Option::is_some) || imports.objection.with(Option::is_some);
    let set_text = move |setting: Setting| {
        move |text: String| {
            imports.correct(|request| *setting(&mut request.overrides) = Some(text).filter(|text| !text.is_empty()))
        }
    };
    let grid = move || {
        imports.preview.get().map(|preview| view! { <Grid label="First rows" rows=Rows::from_text(&preview.columns, preview.rows.clone()) /> })
    };

    view! {
        <div class="review">
            <form class="review-form" on:submit=move |event| event.prevent_default()>
                <div class="review-fields">
                    <TextField
                        label="Table name"
                        value=name
                        choices=Signal::derive(move || tables.get())
                        on_change=move |name: String| imports.correct(|request| request.name = Some(name))
                    />
                    <p class="hint">{move || if appends.get() { "This table exists. The rows are appended, with columns matched by name." } else { "A new table. Give the name of an existing one to append to it." }}</p>
                    <Parts />
                    <Show when=move || alike.get() != 0>
                        <label class="choice">
                            <input type="checkbox" prop:checked=imports.takes_the_like on:change=move |event| imports.takes_the_like.set(event_target_checked(&event)) />
                            {move || format!("Also take {} of this kind into this table", counted(alike.get() as u64, "waiting file"))}
                        </label>
                    </Show>
                    {move || imports.objection.get().map(|problem| failure(in_form_words(&problem.detail)))}
                    <Show when=move || is_repeat.get()>
                        <Notice tone=Tone::Info>"This very file is in the table already, so importing it adds nothing."</Notice>
                    </Show>
                    <OverlapChoice />
                    <h3>"Moving point"</h3>
                    <div class="pair">
                        <Role label="Object id" setting=|roles| &mut roles.id without="None: one object" />
                        <Role label="Time" setting=|roles| &mut roles.time without="None: a plain table" />
                        <Role label="Longitude" setting=|roles| &mut roles.lon without="None, or a geometry" />
                        <Role label="Latitude" setting=|roles| &mut roles.lat without="None, or a geometry" />
                        <TextField label="Time format" value=current(|roles| &mut roles.time_format) choices=TIME_FORMATS.map(str::to_owned).to_vec() on_change=set_text(|roles| &mut roles.time_format) />
                        <TextField label="Time zone, if not stated" placeholder="UTC" value=current(|roles| &mut roles.time_zone) choices=time_zones() on_change=set_text(|roles| &mut roles.time_zone) />
                    </div>
                    {move || max_gap.get().map(|secs| view! { <p class="hint">{format!("No line is drawn across a silence of over {}.", duration(secs))}</p> })}
                    {move || question.get().map(|question| day_or_month(imports, readings.get()).unwrap_or_else(|| failure(in_form_words(&question))))}
                    {move || warnings.get().into_iter().map(|warning| view! { <Notice tone=Tone::Warning>{in_form_words(&warning)}</Notice> }).collect_view()}
                    <MoreOptions />
                </div>
                <div class="actions">
                    <Show when=move || imports.is_previewing.get()><Loading text="Checking" /></Show>
                    <span class="spacer" />
                    <button class="button" type="button" on:click=move |_| imports.cancel()>"Cancel"</button>
                    <button class="button primary" type="button" disabled=is_blocked on:click=move |_| imports.confirm()><Icon name="check" />"Import"</button>
                </div>
            </form>
            <div class="work">
                <Show when=move || fixes.with(|fixes| !fixes.is_empty())>
                    <div class="review-map"><PreviewMap fixes=fixes /></div>
                </Show>
                {grid}
            </div>
        </div>
    }
}

fn day_or_month(imports: Imports, readings: Vec<TimeReading>) -> Option<AnyView> {
    let question = format!("Which day is \"{}\"?", readings.first()?.text);
    let answer = move |TimeReading { format, time, .. }| {
        let choose = move |_| imports.correct(|request| request.overrides.time_format = Some(format.clone()));
        view! { <button class="button" type="button" on:click=choose>{crate::format::date(time)}</button> }
    };
    Some(
        view! {
            <Notice tone=Tone::Error>
                <p>{question}</p>
                <div class="actions">{readings.into_iter().map(answer).collect_view()}</div>
            </Notice>
        }
        .into_any(),
    )
}

/// The server words its advice for the command line.
pub(super) fn in_form_words(text: &str) -> String {
    let options = [
        (" (--time, --lon, --lat)", ""),
        (" (--time, --time-format)", ""),
        (" (--lon, --lat)", ""),
        ("--time-format ", ""),
        ("--time \"\"", "no time"),
        ("--time-zone", "the time zone"),
        ("--time without", "the time without"),
        ("--projection", "the projection"),
        ("--encoding", "the encoding"),
        ("--decimal-mark", "the decimal mark"),
        (" --records names another array, or \"\" for none.", " More options can name another array."),
        ("--records names", "More options can name"),
        ("--records", "the option for the records"),
        ("--repeated-hour sets", "More options has"),
        (" (--missing-hour, --repeated-hour)", ""),
        (" (--documents keeps records whole)", ""),
        ("--id", "the object id"),
        ("--lon and --lat", "two columns"),
        ("--lon ", "as longitude "),
        (" --lat ", " and as latitude "),
    ];
    options.into_iter().fold(text.to_owned(), |text, (option, words)| text.replace(option, words))
}

fn time_zones() -> Vec<String> {
    let zones = js_sys::Intl::supported_values_of(js_sys::Intl::SupportedValuesKey::TimeZone);
    ["UTC".to_owned()].into_iter().chain(zones.iter().filter_map(|zone| zone.as_string())).collect()
}

#[component]
fn Role(label: &'static str, setting: Setting, without: &'static str) -> impl IntoView {
    let imports = Imports::get();
    let options = from_preview(move |preview| {
        let columns = preview.file_columns.iter().map(|name| (name.clone(), name.clone()));
        [(String::new(), without.to_owned())].into_iter().chain(columns).collect::<Vec<_>>()
    });
    let choose = move |column: String| imports.correct(|request| *setting(&mut request.overrides) = Some(column));
    view! { <Select label=label options=options value=current(setting) on_change=choose /> }
}

#[component]
pub(super) fn TextField(
    label: &'static str,
    #[prop(optional)] placeholder: &'static str,
    value: Signal<String>,
    #[prop(into)] choices: Signal<Vec<String>>,
    on_change: impl Fn(String) + 'static,
) -> impl IntoView {
    let (list, value) = (limna_model::names::column_name(label), Memo::new(move |_| value.get()));
    view! {
        <label class="field">
            <span>{label}</span>
            <input list=list.clone() placeholder=placeholder spellcheck="false" autocomplete="off" prop:value=value on:change=move |event| on_change(event_target_value(&event).trim().to_owned()) />
        </label>
        <datalist id=list>{move || choices.get().into_iter().map(|choice| view! { <option value=choice /> }).collect_view()}</datalist>
    }
}

#[component]
fn OverlapChoice() -> impl IntoView {
    let imports = Imports::get();
    let (overlap, has_key) =
        (from_preview(|preview| preview.overlap), from_preview(|preview| !preview.fixes.is_empty()));
    let choice = move |rule: OverlapRule, text: &'static str| {
        view! {
            <label class="choice">
                <input type="radio" name="overlap" prop:checked=move || imports.request.with(|request| request.overlap == rule) on:change=move |_| imports.request.update(|request| request.overlap = rule) />
                {text}
            </label>
        }
    };
    let summary = move || {
        let overlap = overlap.get();
        let repeats =
            (overlap.repeats > 0).then(|| format!("{} already in the table", counted(overlap.repeats, "row")));
        let changed = (overlap.changed > 0)
            .then(|| format!("{} with a stored id and time but other values", counted(overlap.changed, "row")));
        repeats.into_iter().chain(changed).collect::<Vec<_>>().join(", and ")
    };
    view! {
        <Show when=move || !summary().is_empty()>
            <fieldset class="overlap">
                <legend>{summary}</legend>
                {choice(OverlapRule::Skip, "Skip exact repeats")}
                {choice(OverlapRule::Append, "Append every row")}
                <Show when=move || has_key.get()>{choice(OverlapRule::Replace, "Replace rows with the same id and time")}</Show>
            </fieldset>
        </Show>
    }
}
