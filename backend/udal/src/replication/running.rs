//! Keeps a worker going for each ReplicateAction, from when the lake opens until it closes.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use limna_model::{Context, Result};
use limna_storage::blocking;
use tokio::sync::mpsc;
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use super::storing::Stored;
use super::worker::Worker;
use super::{Job, Order, postgres};
use crate::Lake;
use crate::configuration::Loaded;

const LOOK_EVERY: Duration = Duration::from_millis(100);
const CHECKPOINT_EVERY: Duration = Duration::from_secs(10);
const RETRY_AFTER: Duration = Duration::from_secs(5);
const STORES_AT_THE_END: usize = 4;

#[derive(Default)]
pub(super) struct Running {
    loaded: Option<Arc<Loaded>>,
    tasks: HashMap<String, (Arc<Job>, CancellationToken, JoinHandle<()>)>,
}

/// Starts and stops workers until they are those of the configuration in force.
pub(super) async fn align(lake: &Lake) {
    let mut running = lake.0.replication.running.lock().await;
    let loaded = lake.0.configuration.current();
    if running.loaded.replace(Arc::clone(&loaded)).is_some_and(|known| Arc::ptr_eq(&known, &loaded))
        || lake.0.closing.is_cancelled()
    {
        return;
    }
    let wanted =
        Vec::from_iter(loaded.project.actions().iter().filter_map(|action| Job::of(lake, &loaded.project, action)));
    let is_outdated = |_: &String, (job, ..): &mut (Arc<Job>, _, _)| !wanted.iter().any(|(own, _)| own.is_same_as(job));
    for (_, (_, stop, task)) in Vec::from_iter(running.tasks.extract_if(is_outdated)) {
        stop.cancel();
        task.await.ok();
    }
    for (job, orders) in wanted {
        running.tasks.entry(job.id.clone()).or_insert_with(|| {
            let (job, stop) = (Arc::new(job), lake.0.closing.child_token());
            (Arc::clone(&job), stop.clone(), lake.0.tasks.spawn(persist(job, orders, stop)))
        });
    }
    *lake.0.replication.jobs.lock() =
        running.tasks.values().map(|(job, ..)| (job.id.clone(), Arc::clone(job))).collect();
    postgres::find_orphans(lake, &loaded.project).await;
}

pub(super) async fn keep_up(lake: Lake) {
    while lake.0.pause(LOOK_EVERY).await {
        align(&lake).await;
    }
    // Each job holds the lake, which could else never be dropped.
    lake.0.replication.running.lock().await.tasks.clear();
    lake.0.replication.jobs.lock().clear();
}

async fn persist(job: Arc<Job>, mut orders: mpsc::Receiver<Order>, stop: CancellationToken) {
    while !stop.is_cancelled() {
        let Err(error) = run(&job, &mut orders, &stop).await else { continue };
        if stop.is_cancelled() {
            tracing::debug!("{}: {error}", job.id);
        } else if job.board.lock().error.replace(error.message.clone()).as_ref() != Some(&error.message) {
            tracing::error!("{} has stopped, and tries again. {error}", job.id);
        }
        job.reached.send_replace([None; 2]);
        job.failures.send_replace(Some(error));
        stop.run_until_cancelled(tokio::time::sleep(RETRY_AFTER)).await;
    }
}

async fn on_thread<T: Send + 'static>(
    mut worker: Box<Worker>,
    work: impl FnOnce(&mut Worker) -> Result<T> + Send + 'static,
) -> Result<(Box<Worker>, T)> {
    blocking(move || work(&mut worker).map(|outcome| (worker, outcome))).await
}

async fn run(job: &Arc<Job>, orders: &mut mpsc::Receiver<Order>, stop: &CancellationToken) -> Result<()> {
    let (own_job, own_stop, lake) = (Arc::clone(job), stop.clone(), &job.lake.0);
    let mut worker = blocking(move || Worker::start(own_job, own_stop).map(Box::new)).await?;
    let (mut changes, mut store) = (job.log.changed.subscribe(), None::<JoinHandle<Stored>>);
    let (mut rests_until, mut checkpoint_at, mut order) = (Instant::now(), Instant::now(), None::<Order>);
    while !stop.is_cancelled() && !worker.is_outdated {
        let flush_after = lake.configuration.current().project.global.intake.flush_after;
        let mut stored = None;
        if let Some(task) = store.take_if(|task| task.is_finished()) {
            rests_until = Instant::now() + stored.insert(task.await.or_bug()?).rest(flush_after);
        }
        let may_store = store.is_none() && rests_until <= Instant::now();
        let is_checkpoint_due = checkpoint_at.elapsed() > CHECKPOINT_EVERY.min(flush_after);
        checkpoint_at = if is_checkpoint_due { Instant::now() } else { checkpoint_at };
        let (order_now, has_more, next_store);
        order_now = order.take().or_else(|| orders.try_recv().ok());
        changes.mark_unchanged();
        (worker, (has_more, next_store)) = on_thread(worker, move |worker| {
            stored.map(|stored| worker.settle(stored));
            worker.follow_configuration()?;
            order_now.into_iter().for_each(|order| order(worker));
            let has_more = worker.work()?;
            if is_checkpoint_due {
                worker.save_checkpoint()?;
            }
            Ok((has_more, if may_store { worker.next_store(Some(flush_after))? } else { None }))
        })
        .await?;
        store = store.or(next_store.map(|next| lake.tasks.spawn(next.run(true))));
        let wanted_copies = std::mem::take(&mut job.board.lock().wanted_copies);
        if !wanted_copies.is_empty() {
            postgres::copy_anew(&job.lake, &job.stream, &wanted_copies).await?;
        }
        if !has_more {
            tokio::select! {
                _ = changes.changed() => {}
                next = orders.recv() => order = next,
                () = stop.cancelled() => {}
                () = tokio::time::sleep(LOOK_EVERY.min(flush_after)) => {}
            }
        }
    }
    store_all(worker, store).await
}

async fn store_all(mut worker: Box<Worker>, first: Option<JoinHandle<Stored>>) -> Result<()> {
    let (mut stores, lake, mut outcome) = (FuturesUnordered::from_iter(first), worker.job.lake.clone(), Ok(()));
    loop {
        while let Some(next) = (outcome.is_ok() && stores.len() < STORES_AT_THE_END)
            .then(|| worker.next_store(None))
            .transpose()?
            .flatten()
        {
            stores.push(lake.0.tasks.spawn(next.run(false)));
        }
        let Some(stored) = stores.next().await else { break };
        outcome = worker.settle(stored.or_bug()?).and(outcome);
    }
    let ending = on_thread(worker, |worker| {
        worker.publish(worker.front.feed.position);
        for replica in
            worker.replicas.iter().filter(|own| own.since.is_none() || own.unstored_since.is_none() && own.is_whole())
        {
            replica.table.state.lock().replica = None;
        }
        worker.save_checkpoint()
    });
    ending.await.and(outcome)
}
