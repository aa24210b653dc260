//! Writes that survive a power cut. `object_store`'s local store never syncs, so it only serves reads here.

use std::fmt::{self, Display};
use std::fs::{self, File};
use std::io::{self, Write};
use std::ops::Range;
use std::path::Path;

use async_trait::async_trait;
use bytes::Bytes;
use futures::stream::BoxStream;
use object_store::local::LocalFileSystem;
use object_store::path::Path as Location;
use object_store::{
    CopyMode, CopyOptions, GetOptions, GetResult, ListResult, MultipartUpload, ObjectMeta, ObjectStore, ObjectStoreExt,
    PutMode, PutMultipartOptions, PutOptions, PutPayload, PutResult, UploadPart,
};

fn parent(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

/// Makes a new or removed name in the folder durable. Windows does so by itself, and cannot open a folder.
pub fn sync_folder(folder: &Path) -> io::Result<()> {
    if cfg!(unix) { File::open(folder)?.sync_all() } else { Ok(()) }
}

pub fn create_folder(folder: &Path) -> io::Result<()> {
    if folder.is_dir() {
        return Ok(());
    }
    create_folder(parent(folder))?;
    fs::create_dir_all(folder)?;
    sync_folder(parent(folder))
}

/// Gives a finished file another name, under which it is whole or absent whatever happens.
pub(crate) fn link(finished: &Path, name: &Path) -> io::Result<()> {
    File::options().write(true).open(finished)?.sync_all()?;
    create_folder(parent(name))?;
    match fs::hard_link(finished, name) {
        // A table with a path of its own may be on another disk. Nothing refers to the name until this returns.
        Err(cause) if cause.kind() == io::ErrorKind::CrossesDevices => {
            fs::copy(finished, name)?;
            File::options().write(true).open(name)?.sync_all()?;
        }
        outcome => outcome?,
    }
    sync_folder(parent(name))
}

pub(crate) fn write(path: &Path, content: &[u8], may_replace: bool) -> io::Result<()> {
    create_folder(parent(path))?;
    let mut draft = tempfile::Builder::new().prefix(".draft").make_in(parent(path), |name| File::create_new(name))?;
    draft.write_all(content)?;
    draft.as_file().sync_all()?;
    if may_replace { draft.persist(path) } else { draft.persist_noclobber(path) }?;
    sync_folder(parent(path))
}

#[derive(Debug, Default)]
pub(crate) struct DurableStore(LocalFileSystem);

impl Display for DurableStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the lake's folder")
    }
}

#[async_trait]
impl ObjectStore for DurableStore {
    async fn put_opts(
        &self,
        location: &Location,
        payload: PutPayload,
        options: PutOptions,
    ) -> object_store::Result<PutResult> {
        let path = self.0.path_to_filesystem(location)?;
        let may_replace = options.mode == PutMode::Overwrite;
        let written = tokio::task::spawn_blocking(move || write(&path, &Bytes::from(payload), may_replace)).await?;
        written.map_err(|cause| match cause.kind() {
            io::ErrorKind::AlreadyExists => {
                object_store::Error::AlreadyExists { path: location.to_string(), source: cause.into() }
            }
            _ => object_store::Error::Generic { store: "local", source: cause.into() },
        })?;
        Ok(PutResult { e_tag: None, version: None })
    }

    async fn put_multipart_opts(
        &self,
        location: &Location,
        _: PutMultipartOptions,
    ) -> object_store::Result<Box<dyn MultipartUpload>> {
        Ok(Box::new(GatheredUpload { location: location.clone(), parts: Vec::new() }))
    }

    async fn copy_opts(&self, from: &Location, to: &Location, options: CopyOptions) -> object_store::Result<()> {
        let mode = if matches!(options.mode, CopyMode::Overwrite) { PutMode::Overwrite } else { PutMode::Create };
        self.put_opts(to, self.get(from).await?.bytes().await?.into(), mode.into()).await.map(drop)
    }

    async fn get_opts(&self, location: &Location, options: GetOptions) -> object_store::Result<GetResult> {
        self.0.get_opts(location, options).await
    }

    async fn get_ranges(&self, location: &Location, ranges: &[Range<u64>]) -> object_store::Result<Vec<Bytes>> {
        self.0.get_ranges(location, ranges).await
    }

    fn delete_stream(
        &self,
        locations: BoxStream<'static, object_store::Result<Location>>,
    ) -> BoxStream<'static, object_store::Result<Location>> {
        self.0.delete_stream(locations)
    }

    fn list(&self, prefix: Option<&Location>) -> BoxStream<'static, object_store::Result<ObjectMeta>> {
        self.0.list(prefix)
    }

    fn list_with_offset(
        &self,
        prefix: Option<&Location>,
        offset: &Location,
    ) -> BoxStream<'static, object_store::Result<ObjectMeta>> {
        self.0.list_with_offset(prefix, offset)
    }

    async fn list_with_delimiter(&self, prefix: Option<&Location>) -> object_store::Result<ListResult> {
        self.0.list_with_delimiter(prefix).await
    }
}

/// Only Delta's checkpoints are written in parts, and they are small enough to gather.
#[derive(Debug)]
struct GatheredUpload {
    location: Location,
    parts: Vec<Bytes>,
}

#[async_trait]
impl MultipartUpload for GatheredUpload {
    fn put_part(&mut self, part: PutPayload) -> UploadPart {
        self.parts.extend(part);
        Box::pin(async { Ok(()) })
    }

    async fn complete(&mut self) -> object_store::Result<PutResult> {
        DurableStore::default().put(&self.location, self.parts.drain(..).collect()).await
    }

    async fn abort(&mut self) -> object_store::Result<()> {
        self.parts.clear();
        Ok(())
    }
}
