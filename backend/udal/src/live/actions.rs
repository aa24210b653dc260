//! Continuous actions: a query whose results go to a table, a stream, a topic or a web service.

use std::sync::Arc;
use std::time::{Duration, Instant};

use arrow::array::RecordBatch;
use arrow::datatypes::Schema;
use limna_connectors::feeds::{Publisher, Surroundings};
use limna_formats::ResultWriter;
use limna_model::settings::{ContinuousSettings, StartFrom};
use limna_model::wire::FeedState;
use limna_model::{Action, Context, DataObject, DecodeSettings, Decoding, Error, ErrorKind, Format, Project, Result};
use serde::{Deserialize, Serialize};

use super::changelog::{as_rows, change_column, output_schema, undoing};
use super::cursors;
use super::event::{EventKind, Mark, SubscriptionEvent, are_within};
use super::feed::CHUNK_ROWS;
use super::follower::{Asked, Follower, rest};
use super::status::Status;
use crate::Lake;
use crate::container::Position;
use crate::intake::route;
use crate::pipelines::Objects;
use crate::target::{Route, Target};

/// Progress that gives no rows is stored this often. After a crash, that much is gone through again.
const REMEMBER_EVERY: Duration = Duration::from_secs(10);

#[derive(Serialize, Deserialize)]
struct Cursor {
    /// The names of the tables that the mark's positions are in.
    tables: Vec<String>,
    mark: String,
}

enum Output {
    Stream(String),
    Table(Arc<Route>),
    Outside(Box<Publisher>),
}

fn publisher(lake: &Lake, project: &Project, output: &DataObject) -> Result<Publisher> {
    Publisher::new(output, Surroundings { project, secrets: &lake.0.pipelines.secrets, lake: &lake.0.root })
}

/// Makes no connection.
pub(crate) fn check_output(lake: &Lake, project: &Project, output: &DataObject, columns: &Schema) -> Result<()> {
    if output.is_published_to() { publisher(lake, project, output)?.check(columns) } else { Ok(()) }
}

impl Output {
    async fn open(lake: &Lake, project: &Project, output: &DataObject) -> Result<Self> {
        let Some(table_name) = output.table_name() else {
            return Ok(match output.is_stream() {
                true => Self::Stream(output.id.clone()),
                false => Self::Outside(Box::new(publisher(lake, project, output)?)),
            });
        };
        let (id, settings) =
            (output.id.clone(), DecodeSettings { decoding: Decoding::default(), roles: output.moving_point() });
        let target = Target { stream_id: id.clone(), id, table_name, is_connected: true, ..Target::default() };
        let route = target.route(&lake.0.tables, settings).await?;
        if route.table.stored().files.iter().any(|file| file.origin.is_some()) {
            return Err(Error::invalid(format!(
                "{} has the rows of a run. Give this action a table of its own.",
                output.id
            )));
        }
        Ok(Self::Table(Arc::new(route)))
    }

    async fn route(&self, lake: &Lake) -> Result<Option<Arc<Route>>> {
        Ok(match self {
            Self::Stream(id) => Some(route(&lake.0, id, None).await?),
            Self::Table(route) => Some(Arc::clone(route)),
            Self::Outside(_) => None,
        })
    }

    /// In the lake, rows and cursor are one write. Outside, the cursor follows the receipt, so a crash may repeat rows.
    async fn send(&mut self, lake: &Lake, rows: &RecordBatch, id: &str, (owner, cursor): (&str, &str)) -> Result<()> {
        if let Self::Outside(publisher) = self {
            publisher.publish(rows, id).await?;
            return cursors::remember(lake, owner, cursor).await;
        }
        let (route, body) = (
            self.route(lake).await?.ok_or("an output has no table").or_bug()?,
            ResultWriter::encode(Format::Arrow, rows)?,
        );
        lake.pass_on(route, (Format::Arrow, body.into()), Some((owner.to_owned(), cursor.to_owned()))).await.map(drop)
    }
}

fn follower(asked: Asked, known: Option<Cursor>, start_from: StartFrom) -> Result<(Follower, Mark)> {
    let compiled = asked.compile()?;
    let durable = asked.lake.0.log.durable_through();
    let known = known.and_then(|cursor| Some((cursor.mark.parse::<Mark>().ok()?, cursor.tables)));
    let positions = compiled.tables.iter().zip(compiled.ends()).map(|(table, end)| {
        let own = known
            .as_ref()
            .and_then(|(mark, tables)| mark.positions.get(tables.iter().position(|own| *own == table.name)?));
        let own = own.copied().filter(|own| own.is_within(Position { pushed: durable, ..end }));
        own.unwrap_or(if start_from == StartFrom::Now { end } else { Position::default() })
    });
    let positions: Vec<Position> = positions.collect();
    let same = known.map(|(mark, _)| mark).filter(|mark| mark.positions == positions);
    let (is_resumed, mark) = (same.is_some(), same.unwrap_or(Mark { positions, ..Mark::default() }));
    Ok((Follower::new(asked, compiled, mark.clone(), is_resumed)?, mark))
}

fn with_remedy(mut error: Error) -> Error {
    if error.kind == ErrorKind::Invalid {
        error.message +=
            " The action waits at that message, and loses nothing. Mend its query, as with try_cast or nullif.";
    }
    error
}

/// Gives the events that go out as one, and the mark at which it has nothing more to do, if it has not.
fn gather(follower: &mut Follower, one_at_a_time: bool) -> Result<(Vec<SubscriptionEvent>, Option<Mark>)> {
    let (mut events, mut rows) = (Vec::new(), 0);
    while let Some(event) = follower.next().map_err(with_remedy)? {
        rows += event.rows.as_ref().map_or(0, RecordBatch::num_rows);
        // The query may start over with other columns between two steps.
        let is_last = one_at_a_time || rows >= CHUNK_ROWS || (follower.mark().is_some() && follower.is_outdated());
        events.push(event);
        if is_last {
            return Ok((events, None));
        }
    }
    Ok((events, follower.mark()))
}

/// Ends with an error, or with `stops_when_idle` once it has got through its inputs.
pub(super) async fn run(
    lake: &Lake,
    settings: &ContinuousSettings,
    status: &Status,
    stops_when_idle: bool,
) -> Result<()> {
    let loaded = lake.0.configuration.current();
    let objects = Objects::new(lake, &loaded.project);
    let object = objects.named(&settings.output_id)?;
    let (mut output, address) = (Output::open(lake, &loaded.project, object).await?, objects.address(object));
    let (owner, is_outside) = (format!("action into {address}"), object.is_published_to());
    status.change(|status| status.partner = Some(object.settings.kind.type_name().to_owned()));
    let known = cursors::recall(lake, &owner, output.route(lake).await?.as_ref().map(|route| &*route.table)).await?;
    let known = known.map(|json| serde_json::from_str(&json).could_not("read the action's cursor")).transpose()?;
    let has_columns = |id: &String| {
        let table =
            loaded.project.data_object(id).and_then(|input| lake.0.tables.get(&loaded.project.table_of(input)?));
        table.is_none_or(|table| !table.state.lock().visible_schema().fields().is_empty())
    };
    // If it had to wait for an input's first rows, now was before them.
    let mut start_from = settings.start_from.unwrap_or(if is_outside { StartFrom::Now } else { StartFrom::Start });
    while !settings.input_ids.iter().all(has_columns) {
        if stops_when_idle {
            return Ok(());
        }
        status.works();
        start_from = if has_columns(&settings.input_ids[0]) { start_from } else { StartFrom::Start };
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
    let cancel = lake.0.closing.child_token();
    let _stops = cancel.clone().drop_guard();
    let asked =
        Asked { lake: lake.clone(), sql: settings.query(), input_ids: Some(settings.input_ids.clone()), cancel };
    let (mut follower, start) = lake.0.engine.compute(move || follower(asked, known, start_from)).await?;
    let (tables, goal) = (follower.compiled.tables.clone(), follower.compiled.ends());
    let cursor = |mark: &Mark| {
        serde_json::to_string(&Cursor {
            tables: tables.iter().map(|own| own.name.clone()).collect(),
            mark: mark.to_string(),
        })
        .or_bug()
    };
    let reach = |mark: &Mark| status.reach(tables.iter().cloned().zip(mark.positions.iter().copied()).collect());
    cursors::remember(lake, &owner, &cursor(&start)?).await?;
    // So that the output can be queried and followed before its first row.
    if !is_outside && !has_columns(&settings.output_id) {
        let nothing = RecordBatch::new_empty(output_schema(&follower.compiled.query));
        output.send(lake, &nothing, "", (&owner, &cursor(&start)?)).await?;
    }
    reach(&start);
    let mut remembered = (start, Instant::now());
    loop {
        let (changes, events, idle_at);
        changes = follower.compiled.changes();
        (follower, (events, idle_at)) =
            lake.0.engine.compute(move || gather(&mut follower, is_outside).map(|own| (follower, own))).await?;
        if events.iter().any(|event| event.kind == EventKind::Reset) {
            status
                .complain("Rows of an input were replaced. What came of the old ones stays in the output.".to_owned());
        }
        let (schema, change) = (output_schema(&follower.compiled.query), change_column(&follower.compiled.query));
        let change = change.filter(|_| !is_outside);
        for part in events.chunk_by(|_, next| change.is_none() || next.kind != EventKind::Snapshot) {
            let undone = match change.as_ref().filter(|_| part[0].kind == EventKind::Snapshot) {
                Some(change) => undoing(lake, &settings.output_id, change).await?,
                None => None,
            };
            // No basis is 0, so a crash between the two brings the snapshot again.
            let undone = undone.map(|rows| (rows, Mark { basis: 0, ..part[0].mark.clone() }));
            let own = (as_rows(part, &schema)?, part[part.len() - 1].mark.clone());
            for (rows, mark) in undone.into_iter().chain([own]).filter(|(rows, _)| rows.num_rows() > 0) {
                let (id, cursor) = (format!("{address}/{mark}"), cursor(&mark)?);
                while let Err(error) = output.send(lake, &rows, &id, (&owner, &cursor)).await {
                    match error.kind {
                        ErrorKind::Busy => {}
                        _ if is_outside && !stops_when_idle => status.rest_after(lake, error).await,
                        _ => return Err(error),
                    }
                }
                status.count(rows.num_rows() as u64);
                remembered = (mark, Instant::now());
            }
        }
        status.works();
        let Some(mark) = idle_at.as_ref().or(events.last().map(|last| &last.mark)) else { continue };
        reach(mark);
        let stops =
            stops_when_idle && mark.within.is_none() && (idle_at.is_some() || are_within(&goal, &mark.positions));
        if *mark != remembered.0 && (stops || remembered.1.elapsed() > REMEMBER_EVERY) {
            cursors::remember(lake, &owner, &cursor(mark)?).await?;
            remembered = (mark.clone(), Instant::now());
        }
        if stops {
            return Ok(());
        }
        if idle_at.is_some() {
            rest(changes).await;
        }
    }
}

/// For a run: returns once the action has got through what its inputs have. Gives the number of rows that it wrote meanwhile.
pub(crate) async fn catch_up(lake: &Lake, action: &Action, settings: &ContinuousSettings) -> Result<u64> {
    let loaded = lake.0.configuration.current();
    if !loaded.project.actions().contains(action) {
        return Err(Error::invalid(
            "A continuous action runs only from the lake's own configuration. Move it to config/.",
        ));
    }
    let status = lake.0.live.status(true, &action.id);
    let before = status.read().unwrap_or_default();
    if !lake.0.is_watched() {
        Box::pin(run(lake, settings, &status, true)).await?;
    }
    loop {
        let now = status.read().unwrap_or_default();
        if now.state == FeedState::Retrying {
            return Err(Error::invalid(now.last_error.unwrap_or_default()));
        }
        if !lake.0.is_watched() || now.backlog == Some(0) || (now.backlog.is_none() && now.state == FeedState::Running)
        {
            return Ok(now.rows - before.rows);
        }
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
}
