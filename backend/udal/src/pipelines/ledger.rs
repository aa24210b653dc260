//! What an action has written so far. Each write is entered before it commits, with a way to tell later whether it did.

use std::path::{Path, PathBuf};

use limna_connectors::files::Local;
use limna_connectors::object::Receipt;
use limna_metadata::Memory;
use limna_model::settings::ExecutionMode;
use limna_model::wire::ActionMetric;
use limna_model::{Context, Error, Result};
use limna_storage::blocking;
use limna_transform::quality::Figure;
use serde::{Deserialize, Serialize};

use super::objects::Cut;
use super::planning::Step;
use super::selection::{Choice, Selection};
use crate::container::Tables;

const UNREADABLE: &str = "read what an action had written";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Entry {
    pub(super) output_id: String,
    pub(super) receipt: Receipt,
    pub(super) metrics: Vec<ActionMetric>,
    /// For each expectation of this write's own rows, by its path in the configuration.
    pub(super) figures: Vec<(String, Vec<Figure>)>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Ledger {
    pub(super) run_id: i64,
    /// The folder that the lake was in when its paths were noted.
    pub(super) lake: String,
    pub(super) selection: Selection,
    pub(super) entries: Vec<Entry>,
    /// All is written, and the inputs are marked as read.
    pub(super) is_concluded: bool,
}

/// For when the lake opens. The receipts of a data object outside, or of files on another machine, wait for their action, which has the connection.
pub(super) async fn settle_all(tables: &Tables, root: &Path) -> Result<()> {
    for (key, json) in tables.repository.recall_all(Memory::Ledger).await? {
        let mut ledger: Ledger = serde_json::from_str(&json).could_not(UNREADABLE)?;
        if ledger.lake != root.to_string_lossy() {
            ledger.follow_lake(root);
            tables.repository.remember(&key, &[ledger.as_memory()?]).await?;
        }
        if ledger.entries.iter().all(|entry| matches!(entry.receipt, Receipt::Done | Receipt::Outside(_))) {
            continue;
        }
        match ledger.settle_here(tables).await {
            Ok(()) => tables.repository.remember(&key, &[ledger.as_memory()?]).await?,
            Err(error) => tracing::warn!("{error} The action's next run tries again."),
        }
    }
    Ok(())
}

impl Ledger {
    pub(super) fn has_written(&self, output_id: &str) -> bool {
        self.entries.iter().any(|entry| entry.output_id == output_id && matches!(entry.receipt, Receipt::Done))
    }

    pub(super) fn as_memory(&self) -> Result<(Memory, Option<String>)> {
        Ok((Memory::Ledger, (!self.entries.is_empty()).then(|| serde_json::to_string(self)).transpose().or_bug()?))
    }

    /// A lake that was moved, copied or restored is to finish with its own files, and leave those at the old place alone.
    fn follow_lake(&mut self, root: &Path) {
        let old = std::mem::replace(&mut self.lake, root.to_string_lossy().into_owned());
        let follow = |path: &mut PathBuf| {
            if let Ok(within) = path.strip_prefix(&old) {
                *path = root.join(within);
            }
        };
        self.selection.afterwards.local_paths().for_each(follow);
        for entry in &mut self.entries {
            if let Receipt::Files(changes) = &mut entry.receipt {
                changes.local_paths().for_each(follow);
            }
        }
        for cut in self.selection.cuts.values_mut() {
            if let Cut::Files(files) = cut {
                files.iter_mut().map(|file| &mut file.path).for_each(follow);
            }
        }
    }

    /// Only the last entry can be open.
    fn settle(&mut self, has_committed: bool) {
        match self.entries.last_mut() {
            Some(entry) if has_committed => entry.receipt = Receipt::Done,
            _ => drop(self.entries.pop()),
        }
    }

    /// Settles a write to a table or folder.
    pub(super) async fn settle_here(&mut self, tables: &Tables) -> Result<()> {
        let has_committed = match self.entries.last().map(|entry| entry.receipt.clone()) {
            Some(Receipt::Delta { table_name, sequence }) => {
                tables.get_or_open(&table_name).await?.state.lock().stored.last_import >= sequence
            }
            Some(Receipt::Rebuild { table_name, sequence }) => {
                tables.get_or_open(&table_name).await?.state.lock().stored.last_rebuild >= sequence
            }
            Some(Receipt::Files(changes)) if changes.connection.is_none() => {
                blocking(move || changes.apply(&Local)).await.map(|()| true)?
            }
            Some(Receipt::Missing) => false,
            _ => return Ok(()),
        };
        self.settle(has_committed);
        Ok(())
    }
}

impl Step<'_> {
    pub(super) async fn save(&self, ledger: &Ledger) -> Result<()> {
        self.run.lake.0.repository.remember(&self.objects.memory_key(self.action), &[ledger.as_memory()?]).await
    }

    /// The ledger to go on with: this run's own, or one whose input would else reach some outputs twice or never.
    pub(super) async fn resume(&self) -> Result<Option<Ledger>> {
        if let Some(ledger) = self.take_over().await? {
            return Ok(Some(ledger));
        }
        let (repository, key) = (&self.run.lake.0.repository, self.set_aside_key(self.run.id.run_id));
        let Some(json) = repository.recall(&key, Memory::Ledger).await? else { return Ok(None) };
        let ledger = serde_json::from_str(&json).could_not(UNREADABLE)?;
        self.save(&ledger).await?;
        repository.remember(&key, &[(Memory::Ledger, None)]).await.map(|()| Some(ledger))
    }

    /// Where a half-written ledger waits for its own run, while other runs do the action.
    fn set_aside_key(&self, run_id: i64) -> String {
        format!("{} # {run_id}", self.objects.memory_key(self.action))
    }

    async fn take_over(&self) -> Result<Option<Ledger>> {
        let lake = &self.run.lake.0;
        let Some(json) = lake.repository.recall(&self.objects.memory_key(self.action), Memory::Ledger).await? else {
            return Ok(None);
        };
        let mut ledger: Ledger = serde_json::from_str(&json).could_not(UNREADABLE)?;
        let is_own = ledger.run_id == self.run.id.run_id;
        ledger.settle_here(&lake.tables).await?;
        if let Some(Entry { receipt: Receipt::Files(changes), .. }) = ledger.entries.last() {
            self.objects.apply(changes.clone()).await?;
            ledger.settle(true);
        }
        if let Some(Entry { output_id, receipt: Receipt::Outside(receipt), .. }) = ledger.entries.last() {
            let has_committed = match self.run.project().data_object(output_id) {
                Some(output) => self.objects.outside(output)?.has_committed(receipt.clone()).await,
                None => Ok(false),
            };
            let may_start_over =
                self.run.order.request.restart && self.run.order.trigger == super::run::Trigger::Command;
            ledger.settle(has_committed.or_else(|error| {
                if may_start_over && error.kind == limna_model::ErrorKind::Conflict { Ok(false) } else { Err(error) }
            })?);
        }
        let is_whole = self.outputs()?.iter().all(|output| ledger.has_written(&output.id));
        if !is_own && is_whole {
            self.conclude(&mut ledger).await?;
        }
        let chooses_input = self.action.is_incremental()
            || matches!(self.action.settings.execution_mode, Some(ExecutionMode::PartitionDiff(_)));
        let goes_on = !ledger.entries.is_empty() && (is_own || (!is_whole && chooses_input && !self.run.is_rebuild()));
        if !is_own && (is_whole || goes_on) {
            lake.repository
                .mark_finished(
                    ledger.run_id,
                    &self.action.id,
                    &serde_json::to_string(&ledger.selection.partitions).or_bug()?,
                )
                .await?;
        } else if !is_own && !self.run.is_rebuild() {
            lake.repository.remember(&self.set_aside_key(ledger.run_id), &[ledger.as_memory()?]).await?;
        }
        ledger.run_id = self.run.id.run_id;
        ledger.entries.retain(|_| goes_on);
        self.save(&ledger).await?;
        Ok(goes_on.then_some(ledger))
    }

    /// For a half-written ledger whose fetched rows are gone, as they are from a backup. The state then stays where it was.
    pub(super) async fn fetch_again_if_lost(&self, ledger: &mut Ledger) -> Result<()> {
        if ledger.selection.kept().all(|kept| kept.file(&self.run.lake).0.exists()) {
            return Ok(());
        }
        self.spark.warn(
            "The rows of its last attempt are gone, and are fetched again. Any newer ones among them may come twice."
                .to_owned(),
        );
        let selection = match self.select().await? {
            Choice::Take(selection) => *selection,
            Choice::Skip(reason) => {
                return Err(Error::not_found(format!("The rows of its last attempt are gone. {reason}")));
            }
        };
        ledger.selection = Selection { cursors: ledger.selection.cursors.take(), ..selection };
        Ok(())
    }

    /// Marks the inputs as read. Doing so again does no harm.
    pub(super) async fn conclude(&self, ledger: &mut Ledger) -> Result<()> {
        if std::mem::replace(&mut ledger.is_concluded, true) {
            return Ok(());
        }
        let concluding = async {
            self.objects.apply(ledger.selection.afterwards.clone()).await?;
            ledger.selection.discard_kept(&self.run.lake);
            self.run_read_hooks("postReadSql", |table| table.post_read_sql.as_ref()).await?;
            let cursors = ledger.selection.cursors.as_ref().map(serde_json::to_string).transpose().or_bug()?;
            let remembered: Vec<_> = cursors
                .map(|cursors| (Memory::Cursor, Some(cursors)))
                .into_iter()
                .chain([ledger.as_memory()?])
                .collect();
            self.run.lake.0.repository.remember(&self.objects.memory_key(self.action), &remembered).await
        };
        concluding.await.inspect_err(|_| ledger.is_concluded = false)
    }
}
