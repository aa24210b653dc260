//! What a lake's process and a cluster's workers both reach: its `data/` folder, or its bucket.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use futures::{StreamExt, TryStreamExt};
use limna_model::{Context, Result};
use object_store::ObjectStore;
use object_store::local::LocalFileSystem;
use object_store::path::Path as Location;
use tempfile::TempPath;
use tokio::runtime::Handle;

use crate::{BucketSettings, bucket};

const EXCHANGE: &str = "tmp/exchange";

#[derive(Clone, Debug)]
pub struct SharedData {
    store: Arc<dyn ObjectStore>,
    /// Where this process has `data/`. Each may have it elsewhere.
    data: PathBuf,
    is_bucket: bool,
}

impl SharedData {
    /// Takes no lock, since a worker changes no table.
    pub fn of_worker(lake: &Path, settings: Option<&BucketSettings>) -> Result<Self> {
        let store = settings.map(|settings| bucket::client(settings, Handle::current())).transpose()?;
        Self::new(lake.join("data"), store)
    }

    pub(crate) fn new(data: PathBuf, bucket: Option<Arc<dyn ObjectStore>>) -> Result<Self> {
        let local = || LocalFileSystem::new_with_prefix(&data).could_not(format_args!("open {}", data.display()));
        let (is_bucket, store) = (bucket.is_some(), bucket.map_or_else(|| local().map(|own| Arc::new(own) as _), Ok)?);
        Ok(Self { store, data, is_bucket })
    }

    pub fn object_store(&self) -> Arc<dyn ObjectStore> {
        Arc::clone(&self.store)
    }

    /// Where [`Self::object_store`] has a [`crate::DataFile::location`]. None for a file that only this process has.
    pub fn locate(&self, file: &Location) -> Option<Location> {
        let data = Location::from_absolute_path(&self.data).ok()?;
        let within = Location::from_iter(file.prefix_match(&data)?);
        within.as_ref().starts_with("tables/").then_some(within)
    }

    /// The files of one job.
    pub fn exchange(&self, job: &str) -> Exchange {
        Exchange { shared: self.clone(), job: job.to_owned() }
    }
}

/// Files that one process hands another.
#[derive(Clone, Debug)]
pub struct Exchange {
    shared: SharedData,
    job: String,
}

impl Exchange {
    pub fn new_name() -> String {
        uuid::Uuid::new_v4().simple().to_string()
    }

    pub fn job(&self) -> &str {
        &self.job
    }

    pub fn location(&self, name: &str) -> Location {
        Location::from(EXCHANGE).join(format!("{}-{name}", self.job))
    }

    pub async fn put(&self, name: &str, finished: &Path) -> Result<()> {
        let sending =
            async { bucket::upload(self.shared.object_store(), self.location(name), File::open(finished)?).await };
        sending.await.could_not("write to the storage that the cluster shares")
    }

    pub(crate) async fn take(&self, name: &str, scratch: &Path) -> Result<TempPath> {
        let location = self.location(name);
        let taking = async {
            if self.shared.is_bucket {
                let mut draft = tempfile::Builder::new().make_in(scratch, |name| File::create_new(name))?;
                bucket::download(&*self.shared.store, &location, &mut draft).await?;
                return Ok::<_, io::Error>(draft.into_temp_path());
            }
            let original = self.shared.data.join(location.as_ref());
            Ok(tempfile::Builder::new().make_in(scratch, |name| fs::hard_link(&original, name))?.into_temp_path())
        };
        taking.await.could_not("find what a worker has written. See that its --lake is this lake")
    }

    /// Deletes its files. With an empty name for the job, those of all.
    pub async fn clear(self) {
        let files = self.shared.store.list(Some(&EXCHANGE.into())).map_ok(|file| file.location);
        let is_own =
            move |file: &Location| std::future::ready(file.filename().is_some_and(|own| own.starts_with(&self.job)));
        self.shared.store.delete_stream(files.try_filter(is_own).boxed()).count().await;
    }
}
