//! Deletes the partitions that an output is not to keep. Doing so again does no harm, so it needs no ledger.

use std::sync::Arc;

use limna_connectors::object::Replace;
use limna_model::settings::Housekeeping;
use limna_model::{DataObject, Partition, Result};
use limna_storage::{Cause, Change, Mark, Provenance};
use limna_transform::Spool;

use crate::pipelines::objects::about;
use crate::pipelines::opened::WholeWrite;
use crate::pipelines::planning::Step;

impl Step<'_> {
    /// Only a condition that is false deletes.
    pub(in crate::pipelines) fn is_retained(&self, object: &DataObject, partition: &Partition) -> Result<bool> {
        let Some(Housekeeping::Retention(retention)) = &object.settings.housekeeping_mode else { return Ok(true) };
        let variables = self
            .variables(&[])?
            .time("now", self.run.reference_time)
            .text("dataObjectId", Some(&object.id))
            .partition("elements", partition)?;
        let truth = variables.truth(&self.spark, &retention.retention_condition);
        Ok(truth.map_err(|error| about(object)(error.in_setting("housekeepingMode.retentionCondition")))?
            != Some(false))
    }

    pub(in crate::pipelines) async fn keep_house(&self) -> Result<()> {
        for object in self.outputs()?.into_iter().filter(|output| output.settings.housekeeping_mode.is_some()) {
            let mut expired = Vec::new();
            for partition in self.objects.partitions(&self.spark, object).await? {
                expired.extend((!self.is_retained(object, &partition)?).then_some(partition));
            }
            if !expired.is_empty() {
                self.delete(object, expired).await.map_err(about(object))?;
            }
        }
        Ok(())
    }

    async fn delete(&self, object: &DataObject, partitions: Vec<Partition>) -> Result<()> {
        if object.files().is_some() {
            let mut changes = self.objects.folder(object)?.changes();
            changes.delete(self.objects.files(object, &partitions)?);
            return self.objects.apply(changes).await;
        }
        if let Some((table, stored)) = self.objects.table(object).await?.zip(self.objects.stored(object).await?) {
            let expired =
                stored.files.iter().filter(|file| partitions.iter().any(|partition| partition.covers(&file.partition)));
            let change = Change {
                schema: Arc::clone(&stored.schema),
                partition_columns: stored.partition_columns.clone(),
                add: Vec::new(),
                remove: expired.map(|file| file.name.clone()).collect(),
                mark: Mark::Written(stored.last_import.next()),
                provenance: Provenance {
                    cause: Cause::Housekeeping,
                    run_id: Some(self.run.id.run_id),
                    action: Some(self.action.id.clone()),
                    ..Provenance::default()
                },
            };
            return super::delta::commit(&self.run.lake, object, &table, change).await;
        }
        let Some(columns) = self.objects.columns(object, &[]).await? else { return Ok(()) };
        let rows = Spool::new(&self.run.lake.0.data.scratch(), &columns).finish()?;
        let write = WholeWrite { columns, replace: Replace::Partitions(partitions), edits: None, rows };
        let commit = self.objects.outside(object)?.write(write).await?.commit;
        self.objects.calls().run(move |context, _| commit(context)).await
    }
}
