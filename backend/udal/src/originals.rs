//! Single files as they came: a stream's originals, and those in a folder.

use std::path::PathBuf;

use limna_formats::Input;
use limna_model::names::sql_name;
use limna_model::wire::{FilePreview, Role};
use limna_model::{DataObject, Error, Result};
use limna_storage::blocking;

use crate::access::Need;
use crate::pipelines::Objects;
use crate::{Caller, Lake};

#[derive(Clone, Debug)]
pub struct Original {
    pub name: String,
    pub bytes: u64,
    pub path: PathBuf,
}

impl Lake {
    /// `key` is the checksum of a stream's file, or the name that `system.files` gives a folder's.
    pub async fn original(&self, caller: &Caller, id: &str, key: &str) -> Result<Original> {
        let acting = self.acting_for(caller, Need::Read(Role::Viewer))?;
        acting.audit("download", &format!("{id} {key}"));
        let loaded = acting.0.configuration.current();
        if acting.is_restricted() {
            Objects::new(&acting, &loaded.project).named(id)?;
        }
        if let Some(folder) = loaded.project.data_object(id).filter(|object| object.files().is_some()) {
            let files = Objects::new(&acting, &loaded.project).named_files(folder).await?;
            let missing = || Error::not_found(format!("{id} has no file {key}. system.files lists them."));
            let (_, file) = files.into_iter().find(|(name, _)| name == key).ok_or_else(missing)?;
            return Ok(Original { name: file.name(), bytes: file.bytes, path: file.path });
        }
        let name = sql_name(id);
        let missing =
            || Error::not_found(format!("{id} has no file with that checksum. SELECT * FROM raw.{name} lists them."));
        // A table may have the id of a stream that is gone.
        let is_seen = !acting.is_restricted() || loaded.project.data_object(id).is_some_and(DataObject::is_stream);
        let file =
            acting.0.repository.raw_files(&name, Some(key)).await?.pop().filter(|_| is_seen).ok_or_else(missing)?;
        if file.expired_at.is_some() {
            return Err(Error::not_found(format!("{} has been deleted, as global.retention.raw says.", file.name)));
        }
        let blobs = acting.0.blobs.clone();
        Ok(Original {
            path: blocking(move || blobs.fetch(&file.sha256)).await?,
            bytes: file.bytes.unsigned_abs(),
            name: file.name,
        })
    }

    pub async fn preview_original(&self, caller: &Caller, id: &str, key: &str) -> Result<FilePreview> {
        let Original { name, path, .. } = self.original(caller, id, key).await?;
        blocking(move || limna_formats::preview(&Input::file(&name, path), &Default::default())).await
    }
}
