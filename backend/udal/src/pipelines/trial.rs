//! What can be learnt of a configuration that is not saved, or not whole, without writing anything.

use std::collections::HashSet;
use std::sync::Arc;

use limna_config::Parsed;
use limna_connectors::web::Service;
use limna_connectors::{feeds, outside};
use limna_model::names::sql_name;
use limna_model::settings::{ConnectionType, ObjectType};
use limna_model::units::counted;
use limna_model::wire::{AgentTask, Checked, ConnectionTest, Entry, Finding, RunEvent, RunRequest, RunTest, Section};
use limna_model::{Action, Context, DataObject, Error, Result};
use tokio::sync::mpsc::{self, UnboundedReceiver};

use super::Objects;
use super::checks::{self, Learnt};
use super::run::{Order, Run, Trigger};
use crate::{Caller, Lake, summary};

/// The first error of parsing that is about the entry.
pub(super) fn fault_of<'a>(parsed: &'a Parsed, entry: &Entry) -> Option<&'a Finding> {
    parsed.errors.iter().find(|error| Entry::of_path(&error.path).is_some_and(|(own, _)| own == *entry))
}

/// A dry run of the actions that parsing has found no fault in, nor in anything that they use.
pub(super) fn dry_run(lake: Lake, parsed: Arc<Parsed>) -> Result<(Run, UnboundedReceiver<RunEvent>)> {
    let request = RunRequest { test: Some(RunTest::DryRun), ..RunRequest::default() };
    let faulty: HashSet<Entry> =
        parsed.errors.iter().filter_map(|error| Some(Entry::of_path(&error.path)?.0)).collect();
    let is_usable = |id: &String| {
        parsed
            .project
            .data_object(id)
            .is_some_and(|object| !faulty.contains(&Entry::object(&object.id)) && has_connection(&parsed, object))
    };
    let is_sound = |action: &Action| {
        let mut ends = action.input_ids().iter().chain(action.recursive_input_ids()).chain(action.output_ids());
        lake.sees_action(action) && !faulty.contains(&Entry::action(&action.id)) && ends.all(is_usable)
    };
    let ((events, received), cancel) = (mpsc::unbounded_channel(), lake.0.closing.child_token());
    let mut run = Run::new(
        lake.clone(),
        Order::new(&Caller::system(), Trigger::Command, request)?,
        Arc::clone(&parsed),
        cancel,
        events,
    );
    run.pending = run.lineage.order().into_iter().filter(|&index| is_sound(&parsed.project.actions()[index])).collect();
    Ok((run, received))
}

pub(super) fn has_connection(parsed: &Parsed, object: &DataObject) -> bool {
    let ObjectType::Database(table) = &object.settings.kind else { return true };
    object.agent.is_some()
        || parsed
            .project
            .connection(&table.connection_id)
            .is_some_and(|found| matches!(found.kind, ConnectionType::Database(_)))
}

/// On the query engine's threads, until the caller leaves.
pub(crate) async fn on_engine<T: Send + 'static>(
    lake: &Lake,
    work: impl Future<Output = Result<T>> + Send + 'static,
) -> Result<T> {
    lake.0.engine.spawn(work)?.await.or_bug()?
}

/// As [`on_engine`], within its caller's limits.
pub(crate) async fn as_one_query<T: Send + 'static>(
    lake: &Lake,
    work: impl Future<Output = Result<T>> + Send + 'static,
) -> Result<T> {
    match lake.allowance()? {
        Some(allowance) => allowance.limit(on_engine(lake, work)).await?,
        None => on_engine(lake, work).await,
    }
}

/// The init phase.
pub(crate) async fn check(lake: Lake, parsed: Arc<Parsed>) -> Result<Checked> {
    let (run, mut events) = dry_run(lake.clone(), parsed)?;
    on_engine(&lake, async move {
        let (mut learnt, mut checked) = (Learnt::default(), Checked::default());
        for finding in checks::init(&run, &mut learnt).await.into_iter().map(|error| run.locate(error)) {
            checked.errors.extend((!checked.errors.contains(&finding)).then_some(finding));
        }
        while let Ok(event) = events.try_recv() {
            checked.warnings.extend(if let RunEvent::Warning(warning) = event { Some(warning) } else { None });
        }
        let columns = |object: &DataObject| {
            Some((object.id.clone(), summary::columns(learnt.schemas.get(&sql_name(&object.id))?.as_ref()?)))
        };
        checked.columns = run.lake.readable(run.project()).filter_map(columns).collect();
        checked.column_lineage = learnt.links.into_iter().collect();
        Ok(checked)
    })
    .await
}

/// As [`check`], with the columns of the files and databases that no action reads too.
pub(crate) async fn survey(lake: Lake, parsed: Arc<Parsed>) -> Result<Checked> {
    let mut checked = check(lake.clone(), Arc::clone(&parsed)).await?;
    on_engine(&lake.clone(), async move {
        let is_outside = |object: &&DataObject| {
            object.files().is_some()
                || object.view().is_some()
                || object.settings.kind.is_outside()
                || matches!(object.settings.kind, ObjectType::Database(_))
        };
        for object in parsed.project.data_objects().iter().filter(is_outside) {
            if !checked.columns.contains_key(&object.id)
                && let Ok(Some(columns)) = Objects::new(&lake, &parsed.project).columns(object, &[]).await
            {
                checked.columns.insert(object.id.clone(), summary::columns(&columns));
            }
        }
        Ok(checked)
    })
    .await
}

/// Reaches out as a run would, and changes nothing.
pub(crate) async fn test_connection(lake: Lake, parsed: Arc<Parsed>, entry: Entry) -> Result<ConnectionTest> {
    if let Some(fault) = fault_of(&parsed, &entry) {
        return Ok(ConnectionTest { works: false, message: fault.message.clone() });
    }
    let (run, _) = dry_run(lake.clone(), Arc::clone(&parsed))?;
    on_engine(&lake, async move {
        let outcome = match (entry.section, parsed.project.data_object(&entry.id)) {
            (Section::Connections, _) => outside::test_connection(&entry.id, run.objects().around()).await,
            (Section::DataObjects, Some(object)) if has_connection(&parsed, object) => reach_object(&run, object).await,
            (Section::DataObjects, Some(_)) => Err(Error::invalid("Its connection has a fault. Mend that first.")),
            _ => return Err(Error::not_found(format!("{entry} is no connection or data object."))),
        };
        let works = outcome.is_ok();
        Ok(ConnectionTest {
            works,
            message: run.lake.0.pipelines.secrets.mask(&outcome.unwrap_or_else(|error| error.message)),
        })
    })
    .await
}

async fn reach_object(run: &Run, object: &DataObject) -> Result<String> {
    let objects = run.objects();
    if let Some(agent) = object.agent.as_ref().or(object.source_agent()) {
        let entries = (object.id.as_str(), run.parsed.object_for_agent(object));
        let report = run.lake.0.agents.ask(agent, entries, AgentTask::Test, run.project().global.agent_patience).await;
        let report = report.map_err(|error| Error::invalid(format!("It cannot be tested, since {error}.")))?;
        let outcome = report.fault.map_or(Ok(report.message.unwrap_or_default()), |fault| Err(fault.into_error()));
        let place = format!("On the agent {agent}");
        return outcome.map(|message| format!("{place}: {message}")).map_err(|error| error.within(&place));
    }
    if object.settings.kind.is_outside() {
        objects.outside(object)?.test().await?;
    }
    if let ObjectType::Web(settings) = &object.settings.kind {
        return Ok(format!("It answers {}.", Service::new(settings, &run.lake.0.pipelines.secrets)?.probe().await?));
    }
    if let ObjectType::Mqtt(topic) = &object.settings.kind {
        return outside::test_connection(&topic.connection_id, objects.around()).await;
    }
    if let Some(source) = object.source() {
        return feeds::reach_source(source, run.objects().around()).await;
    }
    let Some(columns) = objects.columns(object, &[]).await? else {
        let is_made_here = !run.project().writers(&object.id).is_empty();
        return if is_made_here {
            Ok("It can be reached, and the first run will make it.".to_owned())
        } else {
            Err(Error::not_found(objects.absence(object)))
        };
    };
    let columns = counted(summary::columns(&columns).len() as u64, "column");
    Ok(match object.files() {
        Some(_) => format!("It has {} with {columns}.", counted(objects.files(object, &[])?.len() as u64, "file")),
        None if object.settings.kind.is_outside() => format!("It answers, and has {columns}."),
        None => format!("The table is there, and has {columns}."),
    })
}
