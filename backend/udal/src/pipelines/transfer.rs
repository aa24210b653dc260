//! FileTransferAction: bytes from a folder or a web service, to one of those or into a stream.

use std::collections::HashSet;
use std::fs::File;
use std::path::{Path, PathBuf};

use futures::TryStreamExt;
use limna_connectors::files::{Folder, ListedFile};
use limna_connectors::object::{Ready, Receipt, Tally};
use limna_connectors::web::Service;
use limna_formats::declared::FileFormat;
use limna_metadata::RawSource;
use limna_model::names::sql_name;
use limna_model::settings::{ObjectType, TransferSettings};
use limna_model::wire::ImportRequest;
use limna_model::{Context, Error, Partition, Result};
use tempfile::{NamedTempFile, TempPath};
use tokio::task::block_in_place;
use tokio_util::io::ReaderStream;

use super::action::metric;
use super::ledger::Entry;
use super::objects::{Cut, about};
use super::planning::Step;
use super::selection::Selection;
use super::write::Staged;
use crate::Caller;
use crate::import::{Job, Outcome};

const DOWNLOAD_STEM: &str = "result";

/// One file on its way.
struct Parcel {
    name: String,
    partition: Partition,
    path: PathBuf,
    /// A download, which is deleted unless it is kept.
    draft: Option<TempPath>,
}

impl Step<'_> {
    /// Only files can wait for a commit. The other outputs take each file at once, and know one that comes again.
    pub(super) async fn stage_transfer(
        &self,
        settings: &TransferSettings,
        selection: &Selection,
    ) -> Result<(Staged, Entry)> {
        let output = self.main_output;
        let folder = output.files().map(|_| self.objects.folder(output)).transpose()?;
        let scratch = self.run.lake.0.data.scratch();
        let draft = || {
            folder
                .as_ref()
                .map_or_else(|| NamedTempFile::new_in(&scratch).could_not("keep a download"), |folder| folder.draft())
        };
        let files = match selection.cuts.get(&sql_name(&self.main_input.id)) {
            Some(Cut::Files(files)) => {
                Some(self.objects.at_hand(self.main_input, files.clone()).await.map_err(about(self.main_input))?)
            }
            _ => None,
        };
        let parcels = self.parcels(settings, selection, files.as_ref(), draft).await?;
        let bytes = parcels.iter().map(|parcel| parcel.path.metadata().map_or(0, |metadata| metadata.len())).sum();
        let metrics =
            vec![metric(output, "files_written", parcels.len() as u64), metric(output, "bytes_written", bytes)];
        let ready = match &output.settings.kind {
            ObjectType::Web(service) => {
                let service = Service::new(service, &self.run.lake.0.pipelines.secrets).map_err(about(output))?;
                for parcel in &parcels {
                    let identity =
                        format!("{} {} {} {}", self.run.run_started_at, self.action.id, parcel.partition, parcel.name);
                    let key = format!("{:032x}", xxhash_rust::xxh3::xxh3_128(identity.as_bytes()));
                    service
                        .upload(&parcel.partition, &parcel.path, &key)
                        .await
                        .map_err(|error| about(output)(error.within(&parcel.name)))?;
                }
                Ready::done(Tally::default())
            }
            ObjectType::Stream(_) => {
                for parcel in &parcels {
                    self.import(&parcel.name, &parcel.path).await?;
                }
                Ready::done(Tally::default())
            }
            _ => block_in_place(|| self.land(settings, parcels)).map_err(about(output))?,
        };
        Ok((
            Staged::Ready(ready),
            Entry { output_id: output.id.clone(), receipt: Receipt::Done, metrics, figures: Vec::new() },
        ))
    }

    async fn parcels(
        &self,
        settings: &TransferSettings,
        selection: &Selection,
        files: Option<&(Folder, Vec<ListedFile>)>,
        draft: impl Fn() -> Result<NamedTempFile>,
    ) -> Result<Vec<Parcel>> {
        let input = self.main_input;
        let mut parcels = Vec::new();
        if let Some((folder, files)) = files {
            let extractor = settings.filename_extractor_regex.as_deref().map(regex::Regex::new).transpose().or_bug()?;
            for file in files {
                let shown = folder.show(file);
                let extracted = extractor.as_ref().map(|extractor| {
                    let found = extractor
                        .captures(&shown)
                        .map(|found| found.get(1).unwrap_or(found.get_match()).as_str().replace(['/', '\\'], "_"));
                    let unusable = || {
                        Error::invalid(format!("It finds no name in {shown}. Correct it."))
                            .in_setting("filenameExtractorRegex")
                    };
                    found.filter(|name| !name.is_empty() && !name.starts_with('.')).ok_or_else(unusable)
                });
                let name = extracted.transpose()?.unwrap_or_else(|| file.name());
                parcels.push(Parcel { name, partition: file.partition.clone(), path: file.path.clone(), draft: None });
            }
        } else if let ObjectType::Web(service) = &input.settings.kind {
            let service = Service::new(service, &self.run.lake.0.pipelines.secrets).map_err(about(input))?;
            for partition in service.partitions(&self.partitions_of(input, &selection.partitions)) {
                for (page, number) in
                    service.download(&partition, &draft).await.map_err(about(input))?.into_iter().zip(1..)
                {
                    let name =
                        if number == 1 { DOWNLOAD_STEM.to_owned() } else { format!("{DOWNLOAD_STEM}-{number:05}") };
                    parcels.push(Parcel {
                        name: name + &self.ending(),
                        partition: partition.clone(),
                        path: page.to_path_buf(),
                        draft: Some(page),
                    });
                }
            }
        }
        // A file from no partition lands in the one that the run names.
        if let [only] = &selection.partitions[..] {
            for parcel in &mut parcels {
                let lacking: Vec<_> =
                    only.0.iter().filter(|(name, _)| parcel.partition.value(name).is_none()).cloned().collect();
                parcel.partition.0.extend(lacking);
            }
        }
        Ok(parcels)
    }

    /// That which the output's files have, with its dot.
    fn ending(&self) -> String {
        let name = match &self.main_output.settings.kind {
            ObjectType::Raw(raw) => raw.file_name.rsplit_once('.').map(|(_, ending)| ending.trim_end_matches('*')),
            ObjectType::Stream(stream) => stream.format.map(limna_model::Format::ending),
            kind if let Some(format) = kind.detected().and_then(|own| own.format) => Some(format.ending()),
            kind => FileFormat::of(kind).map(|format| format.name()),
        };
        name.map(|name| format!(".{name}")).unwrap_or_default()
    }

    fn land(&self, settings: &TransferSettings, parcels: Vec<Parcel>) -> Result<Ready> {
        let folder = self.objects.folder(self.main_output)?;
        let (mut changes, mut drafts, mut paths, mut downloaded) =
            (folder.changes(), Vec::new(), HashSet::new(), HashSet::new());
        for Parcel { name, partition, path, draft } in parcels {
            self.check_cancelled()?;
            let own = partition.narrowed(&folder.partition_columns);
            if let Some(column) = folder.partition_columns.iter().find(|column| own.value(column).is_none()) {
                return Err(Error::invalid(format!(
                    "{name} has no value for the partition column {column}. Name one with --partition-values."
                )));
            }
            // The output would not read it under a name that its pattern does not take.
            let name = [name.clone(), name.clone() + &self.ending()]
                .into_iter()
                .find(|name| folder.takes(name))
                .unwrap_or(name);
            let target = folder.place(&own, &name);
            if !paths.insert(target.clone()) {
                return Err(Error::invalid(format!(
                    "Two files would land as {name}. Give the output the input's partitions, or set filenameExtractorRegex."
                )));
            }
            if !settings.overwrite && folder.has(&target)? {
                return Err(Error::invalid(format!("{name} is there already. Remove it, or set overwrite = true.")));
            }
            downloaded.extend(draft.is_some().then_some(own));
            let copy = || {
                let mut copy = folder.draft()?;
                File::open(&path)
                    .and_then(|mut original| std::io::copy(&mut original, copy.as_file_mut()))
                    .could_not(format_args!("copy {name}"))?;
                Ok::<_, Error>(copy.into_temp_path())
            };
            let draft = draft.map_or_else(copy, Ok)?;
            drafts.push(folder.publish(&mut changes, draft, target)?);
        }
        let is_old_page = |file: &ListedFile| {
            downloaded.contains(&file.partition) && file.name().starts_with(&format!("{DOWNLOAD_STEM}-"))
        };
        changes.delete(folder.list()?.into_iter().filter(is_old_page));
        self.objects.write_of(changes, drafts, Tally::default())
    }

    async fn import(&self, name: &str, path: &Path) -> Result<()> {
        let (lake, caller) = (self.run.lake.clone(), Caller::system());
        let content = ReaderStream::with_capacity(
            tokio::fs::File::open(path).await.could_not(format_args!("read {name}"))?,
            1 << 20,
        );
        let upload = lake
            .upload(&caller, name, content.map_err(|cause| Error::invalid(format!("Could not read {name}: {cause}"))))
            .await?;
        let request = ImportRequest {
            upload: upload.id.clone(),
            name: Some(self.main_output.id.clone()),
            ..ImportRequest::default()
        };
        let job = Job::new(&lake, &caller, lake.0.uploads.get(&caller, &upload.id)?, request, RawSource::Import);
        lake.discard_upload(&caller, &upload.id)?;
        // A task of its own, so that a cancel cannot stop it in the middle of its commit.
        match lake.0.tasks.spawn(async move { job.run().await }).await.or_bug()?? {
            Outcome::Imported(report) => {
                report.warnings.iter().for_each(|warning| self.run.warn(self.action, format!("{name}: {warning}")))
            }
            Outcome::OnlyKept(error) => return Err(error),
        }
        Ok(())
    }
}
