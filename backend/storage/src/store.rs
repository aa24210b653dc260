//! The object store that Delta and queries use. It names a file by its path, and knows which ones a bucket has.

use std::collections::HashSet;
use std::fmt::{self, Display};
use std::io;
use std::ops::Range;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use object_store::local::LocalFileSystem;
use object_store::path::Path as Location;
use object_store::{
    CopyMode, CopyOptions, Error, GetOptions, GetResult, ListResult, MultipartUpload, ObjectMeta, ObjectStore,
    ObjectStoreExt, PutMode, PutMultipartOptions, PutOptions, PutPayload, PutResult, Result, UploadPart,
};
use parking_lot::Mutex;
use tokio::sync::RwLock;

use crate::bucket::Remote;
use crate::durable;

#[derive(Clone, Debug, Default)]
pub(crate) struct DurableStore {
    /// It never syncs, so it only serves reads.
    local: LocalFileSystem,
    pub(crate) pin: Arc<Pin>,
}

/// Lets a backup copy the files of one instant, while commits go on.
#[derive(Debug, Default)]
pub(crate) struct Pin {
    /// Read-locked during each write.
    pub(crate) gate: RwLock<()>,
    /// During a backup: what has been written since its instant. Nothing is deleted meanwhile.
    pub(crate) later: Mutex<Option<HashSet<Location>>>,
}

impl Pin {
    pub(crate) fn is_held(&self) -> bool {
        self.later.lock().is_some()
    }
}

fn failed(location: &Location, cause: io::Error) -> Error {
    match cause.kind() {
        io::ErrorKind::AlreadyExists => Error::AlreadyExists { path: location.to_string(), source: cause.into() },
        _ => Error::Generic { store: "local", source: cause.into() },
    }
}

impl Remote {
    fn named_as_here(&self) -> impl Fn(ObjectMeta) -> ObjectMeta + use<> {
        let data = self.bucket.data_location.clone();
        move |meta| ObjectMeta { location: data.parts().chain(meta.location.parts()).collect(), ..meta }
    }
}

impl DurableStore {
    fn remote(&self, location: Option<&Location>) -> Option<Remote> {
        Remote::of(&self.local.path_to_filesystem(location?).ok()?)
    }

    /// Passes over a copy on this disk.
    pub(crate) async fn read_kept(&self, path: &std::path::Path) -> Result<GetResult> {
        match Remote::of(path) {
            Some(remote) => remote.bucket.store.get(&remote.key).await,
            None => self.local.get(&Location::from_absolute_path(path)?).await,
        }
    }

    fn listed(&self, prefix: Option<&Location>, after: Option<&Location>) -> BoxStream<'static, Result<ObjectMeta>> {
        let Some(remote) = self.remote(prefix) else {
            return after.map_or_else(|| self.local.list(prefix), |after| self.local.list_with_offset(prefix, after));
        };
        let (store, folder) = (&remote.bucket.store, Some(&remote.key));
        let files =
            self.remote(after).map_or_else(|| store.list(folder), |after| store.list_with_offset(folder, &after.key));
        files.map_ok(remote.named_as_here()).boxed()
    }
}

impl Display for DurableStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the lake's storage")
    }
}

#[async_trait]
impl ObjectStore for DurableStore {
    async fn put_opts(&self, location: &Location, payload: PutPayload, options: PutOptions) -> Result<PutResult> {
        let _writing = self.pin.gate.read().await;
        self.pin.later.lock().iter_mut().for_each(|later| _ = later.insert(location.clone()));
        if let Some(remote) = self.remote(Some(location)) {
            remote.bucket.lease.check().map_err(|cause| failed(location, cause))?;
            return remote.bucket.store.put_opts(&remote.key, payload, options).await;
        }
        let (path, may_replace) = (self.local.path_to_filesystem(location)?, options.mode == PutMode::Overwrite);
        let written = tokio::task::spawn_blocking(move || durable::write(&path, &Bytes::from(payload), may_replace));
        written.await?.map_err(|cause| failed(location, cause))?;
        Ok(PutResult { e_tag: None, version: None })
    }

    async fn put_multipart_opts(
        &self,
        location: &Location,
        _: PutMultipartOptions,
    ) -> Result<Box<dyn MultipartUpload>> {
        Ok(Box::new(GatheredUpload { store: self.clone(), location: location.clone(), parts: Vec::new() }))
    }

    async fn copy_opts(&self, from: &Location, to: &Location, options: CopyOptions) -> Result<()> {
        let mode = if matches!(options.mode, CopyMode::Overwrite) { PutMode::Overwrite } else { PutMode::Create };
        self.put_opts(to, self.get(from).await?.bytes().await?.into(), mode.into()).await.map(drop)
    }

    async fn get_opts(&self, location: &Location, options: GetOptions) -> Result<GetResult> {
        match self.local.get_opts(location, options.clone()).await {
            Err(Error::NotFound { .. }) if let Some(remote) = self.remote(Some(location)) => {
                let found = remote.bucket.store.get_opts(&remote.key, options).await?;
                Ok(GetResult { meta: remote.named_as_here()(found.meta), ..found })
            }
            found => found,
        }
    }

    async fn get_ranges(&self, location: &Location, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        match self.local.get_ranges(location, ranges).await {
            Err(Error::NotFound { .. }) if let Some(remote) = self.remote(Some(location)) => {
                remote.bucket.store.get_ranges(&remote.key, ranges).await
            }
            found => found,
        }
    }

    fn delete_stream(&self, locations: BoxStream<'static, Result<Location>>) -> BoxStream<'static, Result<Location>> {
        let store = self.clone();
        let delete = move |location: Location| {
            let store = store.clone();
            async move {
                match store.remote(Some(&location)) {
                    // Only a table's log is cleared this way, and its next clearing finds the file again.
                    _ if store.pin.is_held() => Ok(()),
                    Some(remote) => remote.bucket.store.delete(&remote.key).await,
                    None => store.local.delete(&location).await,
                }
                .map(|()| location)
            }
        };
        locations.and_then(delete).boxed()
    }

    fn list(&self, prefix: Option<&Location>) -> BoxStream<'static, Result<ObjectMeta>> {
        self.listed(prefix, None)
    }

    fn list_with_offset(&self, prefix: Option<&Location>, offset: &Location) -> BoxStream<'static, Result<ObjectMeta>> {
        self.listed(prefix, Some(offset))
    }

    async fn list_with_delimiter(&self, prefix: Option<&Location>) -> Result<ListResult> {
        let Some(remote) = self.remote(prefix) else { return self.local.list_with_delimiter(prefix).await };
        let (found, data) =
            (remote.bucket.store.list_with_delimiter(Some(&remote.key)).await?, &remote.bucket.data_location);
        Ok(ListResult {
            common_prefixes: found
                .common_prefixes
                .iter()
                .map(|own| data.parts().chain(own.parts()).collect())
                .collect(),
            objects: found.objects.into_iter().map(remote.named_as_here()).collect(),
        })
    }
}

/// Only Delta's checkpoints are written in parts, and they are small enough to gather.
#[derive(Debug)]
struct GatheredUpload {
    store: DurableStore,
    location: Location,
    parts: Vec<Bytes>,
}

#[async_trait]
impl MultipartUpload for GatheredUpload {
    fn put_part(&mut self, part: PutPayload) -> UploadPart {
        self.parts.extend(part);
        Box::pin(async { Ok(()) })
    }

    async fn complete(&mut self) -> Result<PutResult> {
        self.store.put(&self.location, self.parts.drain(..).collect()).await
    }

    async fn abort(&mut self) -> Result<()> {
        self.parts.clear();
        Ok(())
    }
}
