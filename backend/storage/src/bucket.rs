//! Tables and originals on S3. A file is stored once the bucket has it, and `data/` only keeps copies to read quickly.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};
use std::time::{Duration, SystemTime};

use futures::TryStreamExt;
use limna_model::{Context, Error, Result};
use object_store::aws::AmazonS3Builder;
use object_store::buffered::BufWriter;
use object_store::client::SpawnedReqwestConnector;
use object_store::path::Path as Location;
use object_store::prefix::PrefixStore;
use object_store::{ObjectMeta, ObjectStore, ObjectStoreExt, RetryConfig};
use parking_lot::Mutex;
use tokio::runtime::{Handle, Runtime};

use crate::durable;
use crate::lease::Lease;

/// Those under `data/` that the bucket has.
pub(crate) const FOLDERS: [&str; 2] = ["blobs", "tables"];
const TRIM_EVERY: Duration = Duration::from_secs(60);
/// Whoever was given its path may still open it.
const KEPT_AT_LEAST: Duration = Duration::from_secs(600);
const PART_BYTES: usize = 8 << 20;

/// Readers know a file by its path alone.
static OPEN: Mutex<Vec<Weak<Bucket>>> = Mutex::new(Vec::new());

#[derive(Clone, Default)]
pub struct BucketSettings {
    /// `s3://BUCKET/PREFIX`.
    pub url: String,
    pub endpoint: Option<String>,
    pub region: Option<String>,
    pub key_id: Option<String>,
    pub key: Option<String>,
    pub cache_bytes: u64,
    /// What is not set is not taken from the `AWS_*` variables or the machine's role. Without a key, requests are unsigned.
    pub is_isolated: bool,
}

#[derive(Debug)]
pub(crate) struct Bucket {
    data: PathBuf,
    pub(crate) data_location: Location,
    pub(crate) store: Arc<dyn ObjectStore>,
    pub(crate) lease: Arc<Lease>,
    handle: Handle,
    /// Its own, so that any thread may wait for a request.
    runtime: Option<Runtime>,
}

pub fn client(settings: &BucketSettings, handle: Handle) -> Result<Arc<dyn ObjectStore>> {
    let unfit = || Error::invalid(format!("\"{}\" is not a bucket. Write s3://BUCKET/PREFIX.", settings.url));
    let place = settings.url.strip_prefix("s3://").ok_or_else(unfit)?;
    let (name, prefix) = place.split_once('/').unwrap_or((place, ""));
    // Whoever stores has its own way to try again, and is to tell soon that it cannot.
    let retry = RetryConfig { max_retries: 3, retry_timeout: Duration::from_secs(10), ..RetryConfig::default() };
    let builder = match settings.is_isolated {
        true => AmazonS3Builder::new().with_skip_signature(settings.key.is_none()),
        false => AmazonS3Builder::from_env(),
    };
    let mut builder = builder.with_bucket_name(name).with_retry(retry);
    if let Some(endpoint) = &settings.endpoint {
        builder = builder.with_endpoint(endpoint).with_allow_http(endpoint.starts_with("http://"));
    }
    builder = settings.region.iter().fold(builder, AmazonS3Builder::with_region);
    builder = settings.key_id.iter().fold(builder, AmazonS3Builder::with_access_key_id);
    builder = settings.key.iter().fold(builder, AmazonS3Builder::with_secret_access_key);
    let store = builder.with_http_connector(SpawnedReqwestConnector::new(handle)).build();
    let prefix = Location::parse(prefix).map_err(|_| unfit())?;
    Ok(Arc::new(PrefixStore::new(store.could_not(format_args!("use {}", settings.url))?, prefix)))
}

impl Bucket {
    /// Fails as a conflict while another server has it. Blocks.
    pub(crate) fn open(data: &Path, settings: &BucketSettings) -> Result<Arc<Self>> {
        let mut runtime = tokio::runtime::Builder::new_multi_thread();
        let runtime = runtime.worker_threads(2).thread_name("limna-bucket").enable_all().build();
        let runtime = runtime.could_not("start the bucket's threads")?;
        let (handle, data_location) =
            (runtime.handle().clone(), Location::from_absolute_path(data).could_not("use the lake's path")?);
        let store = client(settings, handle.clone())?;
        let lease = Arc::new(Lease::new(Arc::clone(&store), data, &settings.url)?);
        let bucket =
            Arc::new(Self { data: data.to_owned(), data_location, store, lease, handle, runtime: Some(runtime) });
        let lease = Arc::clone(&bucket.lease);
        bucket.wait(async move { Ok(lease.take().await) }).could_not("reach the bucket")??;
        bucket.handle.spawn(Arc::clone(&bucket.lease).keep());
        let (data, cache_bytes) = (data.to_owned(), settings.cache_bytes);
        bucket.handle.spawn(async move {
            loop {
                let data = data.clone();
                tokio::task::spawn_blocking(move || trim(&data, cache_bytes, KEPT_AT_LEAST)).await.ok();
                tokio::time::sleep(TRIM_EVERY).await;
            }
        });
        let mut open = OPEN.lock();
        open.retain(|own| own.strong_count() > 0);
        open.push(Arc::downgrade(&bucket));
        Ok(bucket)
    }

    fn wait<T: Send + 'static>(&self, work: impl Future<Output = io::Result<T>> + Send + 'static) -> io::Result<T> {
        let (sender, outcome) = std::sync::mpsc::channel();
        self.handle.spawn(async move { sender.send(work.await).ok() });
        outcome.recv().map_err(io::Error::other)?
    }

    /// Lets another server take it at once. Blocks.
    pub(crate) fn release(&self) {
        let lease = Arc::clone(&self.lease);
        self.wait(async move { lease.release().await }).ok();
    }
}

impl Drop for Bucket {
    fn drop(&mut self) {
        // An ordinary drop would block, which another runtime's thread may not.
        self.runtime.take().into_iter().for_each(Runtime::shutdown_background);
    }
}

pub(crate) async fn upload(store: Arc<dyn ObjectStore>, key: Location, mut file: File) -> io::Result<()> {
    let mut writer = BufWriter::with_capacity(store, key, PART_BYTES).with_max_concurrency(4);
    loop {
        let mut part = Vec::new();
        if tokio::task::block_in_place(|| (&mut file).take(PART_BYTES as u64).read_to_end(&mut part))? == 0 {
            return tokio::io::AsyncWriteExt::shutdown(&mut writer).await;
        }
        writer.put(part.into()).await?;
    }
}

pub(crate) async fn download(store: &dyn ObjectStore, key: &Location, file: &mut impl Write) -> io::Result<()> {
    let mut parts = store.get(key).await?.into_stream();
    while let Some(part) = parts.try_next().await? {
        tokio::task::block_in_place(|| file.write_all(&part))?;
    }
    Ok(())
}

/// A file or folder under `data/` that a bucket has. All calls block.
pub(crate) struct Remote {
    pub(crate) bucket: Arc<Bucket>,
    pub(crate) key: Location,
    path: PathBuf,
}

impl Remote {
    pub(crate) fn of(path: &Path) -> Option<Self> {
        let open: Vec<Arc<Bucket>> = OPEN.lock().iter().filter_map(Weak::upgrade).collect();
        open.into_iter().find_map(|bucket| {
            let within =
                path.strip_prefix(&bucket.data).ok().filter(|own| FOLDERS.iter().any(|top| own.starts_with(top)))?;
            let key = Location::from_iter(within.iter().map(|part| part.to_string_lossy().into_owned()));
            Some(Self { key, path: path.to_owned(), bucket })
        })
    }

    fn ask<T: Send + 'static, Work: Future<Output = io::Result<T>> + Send + 'static>(
        &self,
        work: impl FnOnce(Arc<dyn ObjectStore>, Location) -> Work,
    ) -> io::Result<T> {
        self.bucket.wait(work(Arc::clone(&self.bucket.store), self.key.clone()))
    }

    pub(crate) fn upload(&self, finished: &Path) -> io::Result<()> {
        self.bucket.lease.check()?;
        let file = File::open(finished)?;
        self.ask(|store, key| upload(store, key, file))
    }

    fn download(&self) -> io::Result<()> {
        let mut draft =
            tempfile::Builder::new().make_in(self.bucket.data.join("tmp"), |name| File::create_new(name))?;
        let draft = self.ask(async move |store, key| download(&*store, &key, &mut draft).await.map(|()| draft))?;
        match durable::link(draft.path(), &self.path) {
            Err(cause) if cause.kind() == io::ErrorKind::AlreadyExists => Ok(()),
            outcome => outcome,
        }
    }

    /// None if the bucket lacks it.
    pub(crate) fn about(&self) -> io::Result<Option<ObjectMeta>> {
        self.ask(async |store, key| match store.head(&key).await {
            Err(object_store::Error::NotFound { .. }) => Ok(None),
            found => Ok(Some(found?)),
        })
    }

    /// The files straight in this folder.
    pub(crate) fn list(&self) -> io::Result<Vec<ObjectMeta>> {
        self.ask(async |store, key| Ok(store.list_with_delimiter(Some(&key)).await?.objects))
    }
}

/// Gives a finished file the name under which it is kept, wherever that is. Blocks, as those below do.
pub(crate) fn keep(finished: &Path, name: &Path) -> io::Result<()> {
    Remote::of(name).map_or(Ok(()), |remote| remote.upload(finished))?;
    durable::link(finished, name)
}

/// Sees to it that a kept file is on this disk for the next ten minutes.
pub(crate) fn fetch(path: &Path) -> io::Result<()> {
    let Some(remote) = Remote::of(path) else { return Ok(()) };
    match File::options().write(true).open(path) {
        Ok(copy) => copy.set_modified(SystemTime::now()),
        Err(_) => remote.download(),
    }
}

pub(crate) fn exists(path: &Path) -> io::Result<bool> {
    Remote::of(path).map_or_else(|| path.try_exists(), |remote| Ok(remote.about()?.is_some()))
}

/// One that is gone already is no error.
pub(crate) fn remove(path: &Path) -> io::Result<()> {
    let removed = fs::remove_file(path)
        .or_else(|cause| if cause.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(cause) });
    let Some(remote) = Remote::of(path) else { return removed };
    remote.bucket.lease.check()?;
    remote.ask(async |store, key| Ok(store.delete(&key).await?))
}

/// Deletes the copies that have gone unused the longest, until the rest fit.
fn trim(data: &Path, most_bytes: u64, kept_at_least: Duration) {
    let within = |folder: PathBuf| fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let copies = FOLDERS.into_iter().flat_map(|top| within(data.join(top))).flat_map(within).filter_map(|path| {
        let about = path.metadata().ok().filter(|own| own.is_file() && own.len() > 0)?;
        Some((about.modified().ok()?.elapsed().unwrap_or_default(), about.len(), path))
    });
    let (mut copies, mut bytes) = (Vec::from_iter(copies), 0);
    copies.sort();
    for (age, length, path) in copies {
        bytes += length;
        if bytes > most_bytes && age > kept_at_least {
            fs::remove_file(path).ok();
        }
    }
}

#[test]
fn the_oldest_copies_go_until_the_rest_fit_but_never_a_fresh_one() {
    let data = tempfile::tempdir().unwrap();
    let copies = [("tables/a/new", 1), ("blobs/ab/fresh", 5), ("tables/a/older", 20), ("blobs/ab/oldest", 30)];
    for (name, minutes) in copies {
        durable::write(&data.path().join(name), &[0; 100], false).unwrap();
        let file = File::options().write(true).open(data.path().join(name)).unwrap();
        file.set_modified(SystemTime::now() - Duration::from_secs(60 * minutes)).unwrap();
    }
    let left = || copies.map(|(name, _)| data.path().join(name).exists());

    trim(data.path(), 350, KEPT_AT_LEAST);
    assert_eq!(left(), [true, true, true, false]);
    trim(data.path(), 0, KEPT_AT_LEAST);
    assert_eq!(left(), [true, true, false, false]);
}
