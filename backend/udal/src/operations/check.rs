//! Reads all that a lake has stored, and says what is damaged.

use std::collections::HashSet;
use std::sync::Arc;

use limna_metadata::RawStatus;
use limna_model::wire::{CheckReport, Role};
use limna_model::{Error, Result};
use limna_storage::{DeltaTable, blocking};

use crate::access::Need;
use crate::container::Table;
use crate::{Caller, Lake};

impl Lake {
    /// It changes nothing, and all else goes on meanwhile.
    pub async fn check(&self, caller: &Caller) -> Result<CheckReport> {
        let lake = self.acting_for(caller, Need::Read(Role::Admin))?;
        lake.audit("check", "");
        lake.0.configuration.refresh(&lake.0.tables).await;
        let mut report = CheckReport { faults: lake.0.log.problems(), ..CheckReport::default() };
        report.faults.extend(lake.0.configuration.problem().map(|problem| problem.message));
        let of_metadata = lake.0.repository.faults().await.unwrap_or_else(|error| vec![error.message]);
        report.faults.extend(
            of_metadata.iter().map(|fault| format!("The metadata database is damaged: {fault}. Restore a backup.")),
        );
        lake.check_originals(&mut report).await?;
        let mut tables = lake.0.tables.all();
        tables.sort_by(|a, b| a.name.cmp(&b.name));
        for table in tables.iter().filter(|table| table.stored().version.is_some()) {
            let remedy =
                |error: Error| format!("The table {}: {error} Use `limna rebuild`, or restore a backup.", table.name);
            let faults = lake.check_table(table, &mut report).await;
            report.faults.extend(faults.unwrap_or_else(|error| vec![error]).into_iter().map(remedy));
        }
        Ok(report)
    }

    async fn check_originals(&self, report: &mut CheckReport) -> Result<()> {
        let (mut after, mut sound) = (0, HashSet::new());
        while let files = self.0.repository.raw_files_after(after).await?
            && let Some((_, last)) = files.last()
        {
            after = last.first_seq;
            for (stream, file) in
                files.iter().filter(|(_, own)| own.expired_at.is_none() && own.status != RawStatus::Pending)
            {
                report.originals += 1;
                for sha256 in [&file.sha256].into_iter().chain(&file.index_sha256) {
                    if sound.contains(sha256) || self.0.blobs.is_sound(sha256).await? {
                        sound.insert(sha256.clone());
                    } else {
                        let place = format!("blobs/{}/{sha256}", &sha256[..2]);
                        report.faults.push(format!(
                            "{} in raw.{stream} is missing or has changed. Put {place} back from a backup.",
                            file.name
                        ));
                    }
                }
            }
        }
        Ok(())
    }

    /// As its log has it now, which is what the next start would find.
    async fn check_table(&self, table: &Table, report: &mut CheckReport) -> Result<Vec<Error>> {
        let known = table.stored();
        let stored = DeltaTable::open(&self.0.data, &table.name).await?.stored();
        let number = |stored: &limna_storage::Stored| stored.version.as_ref().map(|(_, number)| *number);
        if number(&stored) < number(&known) {
            return Err(Error::invalid("its log has lost commits."));
        }
        report.tables += 1;
        report.data_files += known.files.len() as u64;
        report.rows += known.rows();
        let mut faults = Vec::new();
        for file in &known.files {
            let (file, schema) = (Arc::clone(file), Arc::clone(&known.schema));
            faults.extend(blocking(move || file.verify(&schema)).await.err());
        }
        faults.dedup();
        Ok(faults)
    }
}
