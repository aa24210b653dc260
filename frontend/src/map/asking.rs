//! What can be asked of the drawn shape.

use leptos::prelude::*;
use limna_model::names::{quote_text, sql_name};
use limna_motion::Playback;
use limna_research::{Kind, LayerSettings, Question, Shape, Subject};

use super::board::Board;
use super::layer::Layer;
use crate::format;
use crate::keeping::create_table;
use crate::widgets::{Icon, IconButton, Named, Naming};

const METRES_PER_NAUTICAL_MILE: f64 = 1_852.0;

fn length(metres: f64) -> String {
    let miles = format::number(metres / METRES_PER_NAUTICAL_MILE);
    if metres < 1_000.0 {
        format!("{metres:.0} m")
    } else {
        format!("{} km · {miles} nmi", format::number(metres / 1_000.0))
    }
}

fn measures(shape: &Shape) -> String {
    let area = match shape.square_metres() {
        small @ ..100_000.0 => format!("{} m²", format::figure(small.round())),
        large @ 1e9.. => format!("{} km²", format::figure((large / 1e6).round())),
        other => format!("{} km²", format::number(other / 1e6)),
    };
    match shape {
        Shape::Line(_) => length(shape.metres()),
        Shape::Circle(_) => format!("Radius {}", length(shape.metres())),
        _ => area,
    }
}

impl Layer {
    /// Its tracks as the map draws them: with its filters, and its longest gap.
    pub fn as_subject(self) -> Option<Subject> {
        let (max_gap_secs, is_stated) = self.survey.max_gap_secs.get()?;
        match self.table.get().filter(|_| is_stated && self.settings.with(|own| own.filters.is_empty())) {
            Some(table) => Some(Subject::Table(table.id)),
            None => Some(Subject::Fixes { fixes: self.fixes.get()?, max_gap_secs }),
        }
    }
}

fn fence_naming(board: Board, shape: &Shape, table: String) -> Naming {
    let (geometry, hint) = (shape.sql(), "It becomes a table in the research zone, and its events show from now on.");
    Naming::new("Save as a geofence", hint, "fence".to_owned(), move |named: Named| {
        let (geometry, table) = (geometry.clone(), table.clone());
        async move {
            create_table(&named, &format!("SELECT {} AS name, {geometry} AS geometry", quote_text(&named.name)))
                .await?;
            board.workbench.refresh().await;
            let (name, fence) = (format!("Events of {}", named.name), format!("research.{}", sql_name(&named.name)));
            let is_earlier = |layer: &Layer| {
                layer.settings.with_untracked(|own| own.name == name || own.table.as_ref() == Some(&named.name))
            };
            board.layers.get_untracked().into_iter().filter(is_earlier).for_each(|layer| board.remove(layer));
            let sql = format!(
                "SELECT id, t, event, seconds, lon, lat\nFROM fence_events({}, {})",
                quote_text(&table),
                quote_text(&fence)
            );
            board.add(LayerSettings { table: Some(named.name), ..LayerSettings::default() });
            let events = board.add(LayerSettings {
                name,
                sql,
                live: true,
                follows_time: true,
                color: Some("event".to_owned()),
                ..LayerSettings::default()
            });
            board.rows_of.set(events.map(|layer| layer.key));
            board.open.set(None);
            board.shape.set(None);
            board.command(Playback::go_live);
            Ok(())
        }
    })
}

#[component]
pub fn Asking(board: Board) -> impl IntoView {
    // Asking again changes the answer's layer, unless its query has been edited since.
    let answers = StoredValue::new(Vec::<(Question, Layer, String)>::new());
    let ask = move |question: Question| {
        let (subject, shape) = (board.subject.get()?.as_subject()?, board.shape.get()?);
        let (sql, [color, size]) =
            (question.sql(&subject, &shape, board.period.get()), question.style().map(|name| name.map(str::to_owned)));
        let is_unedited = |(asked, layer, sql): &(Question, Layer, String)| {
            *asked == question && board.layer(layer.key).is_some() && layer.sql() == *sql
        };
        let layer = match answers.get_value().into_iter().find(is_unedited) {
            Some((_, layer, _)) => {
                layer.settings.update(|own| (own.sql, own.hidden) = (sql.clone(), false));
                layer.runs.update(|runs| *runs += 1);
                layer
            }
            None => board.add(LayerSettings {
                name: question.words().to_owned(),
                sql: sql.clone(),
                kind: Some(Kind::Shapes),
                color,
                size,
                ..LayerSettings::default()
            })?,
        };
        answers.update_value(|answers| answers.retain(|(asked, ..)| *asked != question));
        answers.update_value(|answers| answers.push((question, layer, sql)));
        board.picked.set(None);
        board.open.set(None);
        board.rows_of.set(Some(layer.key));
        Some(())
    };
    let questions = Memo::new(move |_| {
        board.shape.with(|shape| shape.as_ref().map(Question::about)).filter(|_| board.subject.with(Option::is_some))
    });
    let button = move |&question: &Question| {
        view! { <button class="row" type="button" on:click=move |_| _ = untrack(|| ask(question))>{question.words()}<small>{question.terms()}</small></button> }
    };
    let about = move || {
        let subject = board.subject.get()?.title();
        Some(match board.period.get() {
            Some(_) => format!("Of {subject}, in the chosen period"),
            None => format!("Of {subject}, at any time. For a period, drag along the timeline's axis."),
        })
    };
    let fenced =
        Memo::new(move |_| board.subject.get().filter(|layer| layer.has_roles())?.table.get().map(|table| table.id));
    let save_fence = move |_| {
        let naming = board
            .shape
            .get_untracked()
            .zip(fenced.get_untracked())
            .map(|(shape, table)| fence_naming(board, &shape, table));
        board.keeping.naming.set(naming);
    };
    let measured = move || board.shape.with(|shape| shape.as_ref().map(measures));
    let (tool, has_shape) =
        (Memo::new(move |_| board.tool.get()), Memo::new(move |_| board.shape.with(Option::is_some)));
    move || {
        match tool.get() {
        Some(tool) => Some(view! { <div class="asking drawing" role="status"><p>{tool.hint()}</p><strong>{measured}</strong></div> }.into_any()),
        None => has_shape.get().then(|| {
            view! {
                <section class="asking" aria-label="Ask">
                    <div class="heading">
                        <h2>{measured}</h2>
                        <IconButton icon="x" label="Clear the shape" on:click=move |_| board.shape.set(None) />
                    </div>
                    <p class="hint">{move || about().unwrap_or_else(|| "To ask about it, add a layer of moving points.".to_owned())}</p>
                    {move || questions.get().map(|all| all.iter().map(button).collect_view())}
                    <Show when=move || fenced.with(Option::is_some) && board.keeping.may_keep()>
                        <button class="row fence" type="button" on:click=save_fence><Icon name="fence" />"Save as a geofence…"</button>
                    </Show>
                </section>
            }
            .into_any()
        }),
    }
    }
}
