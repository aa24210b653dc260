//! What a person who is not looking at the workbench would want to be told.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use arrow::array::{AsArray, RecordBatch};
use futures::StreamExt;
use limna_model::Result;
use limna_model::names::{quote_identifier, sql_name};
use limna_model::units::counted;
use limna_model::wire::RunState;
use limna_storage::{now_micros, value_text};

use crate::live::CHANGE;
use crate::{Caller, EventKind, Lake, Start, Subscription};

/// All that happens within it is told at once.
const INTERVAL: Duration = Duration::from_secs(3);
const SHOWN_EVENTS: usize = 3;
const SHOWN_COLUMNS: usize = 4;

#[derive(Clone, Debug)]
pub struct Notice {
    pub is_of_fence: bool,
    pub title: String,
    pub text: String,
}

/// The first values of a row, but for its time and place.
fn line(rows: &RecordBatch, row: usize) -> String {
    let columns = rows.schema_ref().fields().iter().zip(rows.columns());
    let told = columns
        .filter(|(own, _)| own.name() != CHANGE && !own.data_type().is_floating() && !own.data_type().is_temporal());
    Vec::from_iter(told.filter_map(|(_, values)| value_text(values, row).ok()?).take(SHOWN_COLUMNS)).join(" · ")
}

impl Lake {
    /// Tells of each run that fails from now on, and of the rows that continuous actions make of `fence_events`. Ends when the lake closes.
    pub async fn give_notices(self, tell: impl Fn(Notice)) {
        let (since, mut failed, mut fences) = (now_micros(), HashSet::new(), HashMap::new());
        loop {
            self.follow_fences(&mut fences).await;
            let gathering = fences.iter_mut().map(|(table, events)| news(table, events));
            let (is_open, gathered) =
                tokio::join!(self.0.pause(INTERVAL), futures::future::join_all(Vec::from_iter(gathering)));
            if !is_open {
                return;
            }
            for (table, notice, has_ended) in gathered {
                notice.into_iter().for_each(&tell);
                fences.retain(|own, _| *own != table || !has_ended);
            }
            self.tell_failures(since, &mut failed, &tell).await.inspect_err(|error| tracing::debug!("{error}")).ok();
        }
    }

    async fn follow_fences(&self, followed: &mut HashMap<String, Subscription>) {
        let parsed = self.0.configuration.current();
        let continuous = parsed.project.actions().iter().filter_map(|action| action.settings.kind.continuous());
        let of_fences =
            continuous.filter(|own| own.sql.as_ref().is_some_and(|sql| sql.to_lowercase().contains("fence_events")));
        for table in Vec::from_iter(of_fences.map(|own| own.output_id.clone())) {
            let sql = format!("SELECT * FROM {}", quote_identifier(&sql_name(&table)));
            // An output that is no table cannot be followed.
            if !followed.contains_key(&table)
                && let Ok(events) = self.subscribe(&Caller::system(), &sql, Start::Now).await
            {
                followed.insert(table, events);
            }
        }
    }

    async fn tell_failures(&self, since: i64, told: &mut HashSet<(i64, i64)>, tell: &impl Fn(Notice)) -> Result<()> {
        for run in self.runs(&Caller::system(), None, None, Some(RunState::Failed)).await? {
            if run.ended_at >= Some(since) && told.insert((run.run_id, run.attempts)) {
                let detail = self.run_detail(&Caller::system(), run.run_id).await?;
                let action = detail.actions.into_iter().rfind(|own| own.state == RunState::Failed);
                let text =
                    action.map(|own| format!("{}: {}", own.action, own.message.unwrap_or_default())).or(detail.error);
                tell(Notice {
                    is_of_fence: false,
                    title: format!("Run {} failed", run.run_id),
                    text: text.unwrap_or_default(),
                });
            }
        }
        Ok(())
    }
}

/// What comes within one interval, and whether the subscription has ended.
async fn news(table: &str, events: &mut Subscription) -> (String, Option<Notice>, bool) {
    let (mut count, mut lines) = (0, Vec::new());
    let gathering = async {
        while let Some(Ok(event)) = events.next().await {
            for rows in event.rows.iter().filter(|_| event.kind == EventKind::Insert) {
                // A late fix takes back the events that it proves wrong.
                let changes = rows.column_by_name(CHANGE).and_then(|own| own.as_string_opt::<i32>());
                let stands = |row: &usize| changes.is_none_or(|own| own.value(*row) != EventKind::Delete.name());
                let new = (0..rows.num_rows()).filter(stands);
                count += new.clone().count() as u64;
                lines.extend(new.take(SHOWN_EVENTS - lines.len()).map(|row| line(rows, row)));
            }
        }
    };
    let has_ended = tokio::time::timeout(INTERVAL, gathering).await.is_ok();
    let title = format!("{} in {table}", counted(count, "fence event"));
    (table.to_owned(), (count > 0).then(|| Notice { is_of_fence: true, title, text: lines.join("\n") }), has_ended)
}
