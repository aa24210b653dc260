//! Keeps a task running for each source, continuous action and live table that the configuration has.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use futures::future::BoxFuture;
use limna_model::settings::ConnectionSettings;
use limna_model::{Action, DataObject, EventTime, Project};
use tokio_util::task::AbortOnDropHandle;

use super::feed::end_of;
use super::{actions, pace, sources};
use crate::Lake;
use crate::container::Position;

const LOOK_EVERY: Duration = Duration::from_millis(100);

/// With all the settings whose change starts it over.
#[derive(Clone, PartialEq)]
enum Job {
    Pace { id: String, table: String, time: Option<EventTime> },
    Source { id: String, stream: Box<DataObject>, connection: Option<ConnectionSettings> },
    Action { action: Box<Action>, output: Option<Box<DataObject>>, connection: Option<ConnectionSettings> },
}

fn jobs(project: &Project) -> HashMap<(&'static str, String), Job> {
    let mut jobs = HashMap::new();
    let connection = |id: Option<&String>| project.connection(id?).cloned();
    for object in project.data_objects() {
        let is_live = object.is_stream() || project.continuous_writer(&object.id).is_some();
        let Some(table) = project.table_of(object).filter(|_| is_live) else { continue };
        // A stream is known by the table that it fills.
        let id = project.intake(&object.id).map_or(&object.id, |intake| &intake.output_ids()[0]);
        let id = project.data_object(id).unwrap_or(object).id.clone();
        if let Some(source) = object.source() {
            let connection = connection(source.connection_id());
            jobs.insert(
                ("source", table.clone()),
                Job::Source { id: id.clone(), stream: Box::new(object.clone()), connection },
            );
        }
        jobs.insert(("pace", table.clone()), Job::Pace { id, table, time: project.event_time(object) });
    }
    for action in project.actions() {
        let Some(settings) = action.settings.kind.continuous() else { continue };
        let output = project.data_object(&settings.output_id);
        let connection = connection(output.and_then(DataObject::topic).map(|topic| &topic.connection_id));
        jobs.insert(
            ("action", action.id.clone()),
            Job::Action { action: Box::new(action.clone()), output: output.cloned().map(Box::new), connection },
        );
    }
    jobs
}

impl Job {
    /// What a table that was there at the start has already is not counted.
    fn run(self, lake: Lake, is_new: bool) -> BoxFuture<'static, ()> {
        match self {
            Self::Pace { id, table, time } => {
                let (status, table) = (lake.0.live.status(false, &id), lake.0.tables.get(&table));
                let first = table.as_deref().map(end_of).filter(|_| !is_new).unwrap_or(Position::default());
                let first = parking_lot::Mutex::new(Some(first));
                async move {
                    let Some(table) = table else { return };
                    let start = || first.lock().take().unwrap_or_else(|| end_of(&table));
                    status.persist(&lake, || pace::keep(&lake, &table, time.as_ref(), start(), &status)).await;
                }
                .boxed()
            }
            Self::Source { id, stream, .. } => {
                let status = lake.0.live.status(false, &id);
                status.change(|status| status.partner = stream.source().map(|source| source.type_name().to_owned()));
                async move { status.persist(&lake, || sources::run(&lake, &stream, &status)).await }.boxed()
            }
            Self::Action { action, .. } => {
                let status = lake.0.live.status(true, &action.id);
                async move {
                    let Some(settings) = action.settings.kind.continuous() else { return };
                    status.persist(&lake, || actions::run(&lake, settings, &status, false)).await;
                }
                .boxed()
            }
        }
    }
}

pub(crate) fn keep_up(lake: Lake) -> impl Future<Output = ()> + Send {
    let mut loaded = lake.0.configuration.current();
    let start = |lake: &Lake, job: Job, is_new: bool| {
        let running = lake.0.closing.clone().run_until_cancelled_owned(job.clone().run(lake.clone(), is_new));
        (job, AbortOnDropHandle::new(lake.0.tasks.spawn(running)))
    };
    let mut running: HashMap<_, _> =
        jobs(&loaded.project).into_iter().map(|(key, job)| (key, start(&lake, job, false))).collect();
    async move {
        while lake.0.pause(LOOK_EVERY).await {
            if Arc::ptr_eq(&std::mem::replace(&mut loaded, lake.0.configuration.current()), &loaded) {
                continue;
            }
            let (wanted, known) = (jobs(&loaded.project), Vec::from_iter(running.keys().cloned()));
            for (_, (_, task)) in Vec::from_iter(running.extract_if(|key, (job, _)| wanted.get(key) != Some(job))) {
                task.abort();
                task.await.ok();
            }
            drop(lake.0.live.handing_in.write().await);
            for (key, job) in wanted {
                let is_new = !known.contains(&key);
                running.entry(key).or_insert_with(|| start(&lake, job, is_new));
            }
        }
    }
}
