//! Keeps the count of a live table's late and early records, and writes its ticks.

use std::sync::Arc;
use std::time::{Duration, Instant};

use arrow::datatypes::Schema;
use bytes::Bytes;
use limna_model::wire::FeedState;
use limna_model::{EventTime, Result};
use limna_storage::{Envelope, Sequence, now_micros};

use super::clock::Clock;
use super::feed::{Feed, end_of};
use super::status::Status;
use crate::Lake;
use crate::container::{Position, Table};
use crate::flush::release_log;

const LOOK_EVERY: Duration = Duration::from_millis(250);

/// Counts what came after `start`.
pub(super) async fn keep(
    lake: &Lake,
    table: &Arc<Table>,
    time: Option<&EventTime>,
    start: Position,
    status: &Arc<Status>,
) -> Result<()> {
    let (mut changes, tick_after) = (table.changed.subscribe(), time.and_then(|time| time.tick_after));
    // Finding its now may read a file, which a table that never gets a row is spared.
    if tick_after.is_none() && end_of(table) == start {
        changes.changed().await.ok();
    }
    let (own_lake, own_table, time) = (lake.clone(), Arc::clone(table), time.cloned());
    let opening = lake.0.engine.compute(move || {
        let (view, mut clock) =
            (own_table.state.lock().view(), time.map(|time| Clock::new(&own_lake, &own_table, time)));
        clock.iter_mut().try_for_each(|clock| clock.seek(&view, start))?;
        Ok(Feed::new(&own_lake, &own_table, &Schema::empty(), clock, start))
    });
    let (mut feed, mut schema) = (opening.await?, table.state.lock().visible_schema());
    let mut moved_at = Instant::now();
    loop {
        changes.mark_unchanged();
        let limit = Position { pushed: lake.0.log.durable_through(), imported: Sequence(u64::MAX) };
        if std::mem::replace(&mut schema, table.state.lock().visible_schema()) != schema {
            feed = Feed::new(lake, table, &Schema::empty(), feed.clock, feed.position);
        }
        let (rows, own_status);
        own_status = Arc::clone(status);
        (feed, rows) =
            lake.0.engine.compute(move || read_on(&mut feed, limit, &own_status).map(|rows| (feed, rows))).await?;
        moved_at = if rows > 0 { Instant::now() } else { moved_at };
        if let Some(now) = feed.now().filter(|_| tick_after.is_some_and(|after| moved_at.elapsed() >= after)) {
            let passed = std::mem::replace(&mut moved_at, Instant::now()).elapsed();
            let (lake, table) = (lake.clone(), Arc::clone(table));
            // A task of its own, so that a change of settings cannot stop it between the log and the database.
            let ticking = lake
                .0
                .tasks
                .clone()
                .spawn(async move { tick(&lake, &table, now.saturating_add(passed.as_micros() as i64)).await });
            ticking.await.map_err(limna_model::Error::internal)??;
        }
        tokio::time::sleep(
            tick_after.map_or(LOOK_EVERY, |after| (after / 4).clamp(Duration::from_millis(10), LOOK_EVERY)),
        )
        .await;
        if tick_after.is_none() {
            changes.changed().await.ok();
        }
    }
}

/// Gives the number of rows that it has read.
fn read_on(feed: &mut Feed, limit: Position, status: &Status) -> Result<u64> {
    let (mut all, mut pushed) = (0, 0);
    while let Some(step) = feed.peek(limit)? {
        let step = feed.widen(step, limit.pushed)?;
        feed.begin(step);
        while let Some((rows, _)) = feed.next_chunk(step)? {
            all += rows.num_rows() as u64;
            pushed += if step.is_import { 0 } else { rows.num_rows() as u64 };
        }
    }
    let (now, arrived_at) =
        (feed.now(), feed.table.state.lock().visible().next_back().map(|own| own.record.envelope.arrived_at));
    let [late, early] =
        feed.clock.as_mut().map_or([0; 2], |clock| [&mut clock.late, &mut clock.early].map(std::mem::take));
    status.change(|status| {
        (status.now, status.late, status.early) = (now, status.late + late, status.early + early);
        if pushed > 0 {
            status.lag_seconds = now.map(|now| arrived_at.unwrap_or_else(now_micros).saturating_sub(now) as f64 / 1e6);
            status.state = if status.partner.is_none() { FeedState::Running } else { status.state };
        }
    });
    if pushed > 0 {
        status.count(pushed);
    }
    Ok(all)
}

async fn tick(lake: &Lake, table: &Table, time: i64) -> Result<()> {
    let (lake, arrived_at) = (&lake.0, now_micros());
    let time = time.min(arrived_at);
    let sequence = {
        // Under the lock, so that whoever reads up to a durable number finds each tick before it.
        let mut state = table.state.lock();
        let envelope = Envelope { arrived_at, tick: Some((table.name.clone(), time)), ..Envelope::default() };
        let sequence = lake.log.append(envelope, Bytes::new())?.sequence;
        state.ticks.push_back((sequence, time));
        sequence
    };
    lake.log.wait_durable(sequence).await?;
    let unrecorded = table.state.lock().ticks.clone();
    for (sequence, time) in unrecorded.into_iter().filter(|(own, _)| *own <= sequence) {
        lake.repository.add_tick(&table.name, sequence.as_i64(), time).await?;
        let mut state = table.state.lock();
        state.ticks.retain(|(own, _)| *own > sequence);
        state.ticked_through = state.ticked_through.max(sequence);
    }
    table.show_through(sequence);
    release_log(lake);
    Ok(())
}
