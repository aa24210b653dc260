//! The end of an import: the original goes to `raw`, and the rows into the table in one commit.

use std::sync::Arc;

use limna_formats::merge_schemas;
use limna_metadata::{RawFile, RawStatus};
use limna_model::names::{column_name, sql_name};
use limna_model::wire::OverlapRule;
use limna_model::{Context, DecodeSettings, Error, Overrides, Result};
use limna_storage::{
    Cause, Change, Envelope, Mark, Provenance, Sequence, Stored, blocking, needs_rewrite, now_micros,
    with_origin_columns,
};

use super::Job;
use super::overlap::Merged;
use super::staging::Staged;
use crate::container::rejected_record;
use crate::flush::{flush, release_log};
use crate::intake::rounded_columns;
use crate::target::{Route, Target};

pub(super) const REJECTS_PER_WRITE: usize = 10_000;

pub(super) fn rule_name(rule: OverlapRule) -> &'static str {
    match rule {
        OverlapRule::Skip => "skip",
        OverlapRule::Append => "append",
        OverlapRule::Replace => "replace",
    }
}

impl Job {
    /// Takes a sequence number for the file, which the log will never give out again.
    pub(super) async fn number(&self, route: &Route) -> Result<RawFile> {
        let (log, arrived_at) = (&self.lake.0.log, now_micros());
        let caller = self.caller.name.clone();
        let envelope =
            Envelope { stream: route.stream, arrived_at, caller, decoding: route.decoding, ..Envelope::default() };
        let record = log.append(envelope, bytes::Bytes::new())?;
        log.wait_durable(record.sequence).await?;
        let is_of_changes = route.settings.decoding.format.is_some_and(limna_model::Format::is_of_changes);
        Ok(RawFile {
            first_seq: record.sequence.as_i64(),
            last_seq: record.sequence.as_i64(),
            stream: route.stream,
            table_name: route.table.name.clone(),
            name: self.received.file_name.clone(),
            sha256: self.received.blob.sha256.clone(),
            bytes: self.received.blob.bytes.cast_signed(),
            source: self.source,
            caller: record.envelope.caller,
            arrived_at,
            decoding: Some(route.decoding),
            overlap: Some(rule_name(if is_of_changes { OverlapRule::Append } else { self.request.overlap }).to_owned()),
            media_type: Some(self.media_type.to_owned()),
            part: self.request.overrides.part.clone(),
            overlap_key: Some(self.request.key.join(",")).filter(|key| !key.is_empty()),
            ..RawFile::default()
        })
    }

    /// The options that a rebuild has to repeat. Those that the configuration spells out are for a person to correct there.
    pub(super) fn own_options(&self, target: &Target) -> Result<Option<String>> {
        let Some(DecodeSettings { decoding, roles }) = &target.settings else { return Ok(None) };
        let given = self.request.overrides.clone().beyond(decoding);
        let role = |given: Option<String>, index: usize| {
            given.filter(|name| roles.as_ref().map_or("", |roles| roles.columns()[index]) != column_name(name))
        };
        let own = Overrides {
            id: role(given.id, 0),
            time: role(given.time, 1),
            lon: role(given.lon, 2),
            lat: role(given.lat, 3),
            ..given
        };
        (own != Overrides::default()).then(|| serde_json::to_string(&own).or_bug()).transpose()
    }

    pub(super) async fn keep_original(&self) -> Result<()> {
        let (blobs, received) = (self.lake.0.blobs.clone(), Arc::clone(&self.received));
        blocking(move || blobs.keep(&received.blob)).await
    }

    /// Lists a file in `raw` that gave no rows, with the reason. False if it is only to be kept, and is already.
    pub(super) async fn keep_unreadable(&self, target: &Target, status: RawStatus, error: &Error) -> Result<bool> {
        let lake = &self.lake.0;
        let same = lake.repository.raw_files(&sql_name(&target.stream_id), Some(&self.received.blob.sha256)).await?;
        if status == RawStatus::Kept
            && same.iter().any(|file| file.status == status && file.name == self.received.file_name)
        {
            return Ok(false);
        }
        lake.configuration.declare(&lake.tables, target, None).await?;
        self.keep_original().await?;
        let route = target.route(&lake.tables, target.settings.clone().unwrap_or_default()).await?;
        let file = RawFile {
            overrides: self.own_options(target)?,
            status,
            error: Some(error.message.clone()),
            ..self.number(&route).await?
        };
        lake.repository.add_raw_file(&file, &[], &[]).await.map(|()| true)
    }

    /// False if pushes have meanwhile changed the table's types, so that the file has to be read again.
    pub(super) async fn commit(
        &self,
        route: &Route,
        base: &Stored,
        file: &RawFile,
        staged: Staged,
        merged: Merged,
    ) -> Result<bool> {
        let (lake, table, sequence) = (&self.lake.0, &route.table, Sequence::from_i64(file.first_seq));
        // With no message in memory across the commit, a replay meets the schemas that the first decoding met.
        let _no_pushes = table.admitting.lock().await;
        flush(lake, table).await?;
        let mut delta = table.delta.lock().await;
        let current = delta.stored();
        let schema = with_origin_columns(&*merge_schemas(&current.schema, &staged.schema)?);
        if needs_rewrite(&base.schema, &current.schema)
            || needs_rewrite(&staged.schema, &schema)
            || !rounded_columns(table, &current.schema, &schema).is_empty()
        {
            return Ok(false);
        }

        lake.repository.add_raw_file(file, &[], &[]).await?;
        let committing = async {
            let mut rejects =
                staged.rejects.read()?.map(|reject| Ok(rejected_record(reject?, sequence, file.arrived_at))).peekable();
            while rejects.peek().is_some() {
                let group = rejects.by_ref().take(REJECTS_PER_WRITE).collect::<Result<Vec<_>>>()?;
                lake.repository.add_rejects(file.first_seq, &group).await?;
            }
            let add = staged.files.into_iter().chain(merged.remainders).collect();
            delta
                .commit(Change {
                    schema,
                    partition_columns: Vec::new(),
                    add,
                    remove: merged.remove,
                    mark: Mark::Import(sequence),
                    provenance: Provenance {
                        cause: Cause::Import,
                        imported: Some([file.first_seq; 2]),
                        ..Provenance::default()
                    },
                })
                .await
        };
        let outcome = committing.await;
        let failure = outcome.err().filter(|_| delta.stored().last_import != sequence);
        if failure.is_none() {
            let mut state = table.state.lock();
            Arc::make_mut(&mut state.imports).insert(sequence, file.replaced > 0);
            state.swap(delta.stored());
            table.changed.send_replace(());
        }
        lake.repository.settle_import(file.first_seq, failure.as_ref().map(|error| error.message.as_str())).await?;
        release_log(lake);
        lake.pages.outdate();
        failure.map_or(Ok(true), Err)
    }
}
