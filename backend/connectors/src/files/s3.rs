//! A bucket, whose keys are taken for paths.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;
use std::sync::{Arc, LazyLock};

use futures::{StreamExt, TryStreamExt};
use limna_extensions::{Connection, Context};
use limna_model::settings::{BucketKeys, S3Connection};
use limna_model::{Context as _, Error, Result};
use limna_storage::{BucketSettings, bucket_client};
use object_store::buffered::BufWriter;
use object_store::path::Path as Key;
use object_store::{ObjectMeta, ObjectStore, ObjectStoreExt};
use tokio::io::AsyncWriteExt;
use tokio::runtime::{Builder, Runtime};

use super::disk::{Disk, Remote, Stamp, remote_text};
use crate::Secrets;

const PART_BYTES: u64 = 8 << 20;

/// Their own, so that any thread may wait for a request.
static THREADS: LazyLock<io::Result<Runtime>> =
    LazyLock::new(|| Builder::new_multi_thread().worker_threads(2).thread_name("limna-s3").enable_all().build());

#[derive(Debug)]
pub(super) struct S3 {
    store: Arc<dyn ObjectStore>,
    threads: &'static Runtime,
}

/// With the secrets filled in.
pub fn bucket_settings(url: String, keys: &BucketKeys, secrets: &Secrets) -> Result<BucketSettings> {
    Ok(BucketSettings {
        url,
        endpoint: keys.endpoint.clone(),
        region: keys.region.clone(),
        key_id: keys.access_key_id.as_ref().map(|id| secrets.fill(id)).transpose()?,
        key: keys.secret_access_key.as_ref().map(|key| secrets.reveal(key)).transpose()?,
        ..BucketSettings::default()
    })
}

fn key(path: &Path) -> io::Result<Key> {
    Key::parse(remote_text(path)).map_err(io::Error::other)
}

/// A listing and a single look agree only on the second. The tag tells apart two files of one second.
fn stamp_of(found: &ObjectMeta) -> Stamp {
    let tag = xxhash_rust::xxh3::xxh3_64(found.e_tag.as_deref().unwrap_or_default().trim_matches('"').as_bytes());
    Stamp { bytes: found.size, modified: found.last_modified.timestamp().unsigned_abs() * 1_000_000_000 + tag % 1_000 }
}

fn refused(cause: object_store::Error) -> io::Error {
    // The outer ones only count the attempts.
    let causes = std::iter::successors(Some(&cause as &dyn std::error::Error), |own| own.source());
    let cause = causes.last().map(ToString::to_string).unwrap_or_default();
    io::Error::other(format!("The request to S3 failed: {cause}. Check the connection's endpoint, bucket and key."))
}

impl S3 {
    /// Makes no connection.
    pub(super) fn new(settings: &S3Connection, secrets: &Secrets) -> Result<Self> {
        let (S3Connection { keys, bucket }, confinement) = (settings, &secrets.confinement);
        let is_name =
            |name: &str| !name.is_empty() && name.chars().all(|own| own.is_ascii_alphanumeric() || ".-_".contains(own));
        let region = keys.region.as_deref().unwrap_or("us-east-1");
        if let Some((key, _)) =
            [("bucket", bucket.as_str()), ("region", region)].into_iter().find(|(_, own)| !is_name(own))
        {
            return Err(Error::invalid("It must be a plain name, without s3:// or a path.").in_setting(key));
        }
        if keys.access_key_id.is_some() != keys.secret_access_key.is_some() {
            return Err(Error::invalid("accessKeyId and secretAccessKey go together. Set both."));
        }
        let endpoint = keys.endpoint.clone().unwrap_or_else(|| format!("https://s3.{region}.amazonaws.com"));
        let endpoint = url::Url::parse(&endpoint).map_err(|_| Error::invalid("It is not a URL. Write https://HOST."));
        endpoint.and_then(|own| confinement.check_url(&own)).map_err(|error| error.in_setting("endpoint"))?;
        // The server's own key is not for whoever can edit a hosted lake.
        let is_isolated = keys.access_key_id.is_some() || confinement.check_variable("AWS_SECRET_ACCESS_KEY").is_err();
        let settings = BucketSettings { is_isolated, ..bucket_settings(format!("s3://{bucket}"), keys, secrets)? };
        let threads = THREADS.as_ref().could_not("start threads for S3")?;
        Ok(Self { store: bucket_client(&settings, threads.handle().clone())?, threads })
    }

    fn wait<T, Work>(&self, work: impl FnOnce(Arc<dyn ObjectStore>) -> Work) -> io::Result<T>
    where
        T: Send + 'static,
        Work: Future<Output = object_store::Result<T>> + Send + 'static,
    {
        let ((sender, outcome), work) = (std::sync::mpsc::channel(), work(Arc::clone(&self.store)));
        self.threads.spawn(async move { sender.send(work.await).ok() });
        outcome.recv().map_err(io::Error::other)?.map_err(refused)
    }
}

impl Connection for S3 {
    fn test(&self, _: &Context) -> limna_extensions::Result<String> {
        self.wait(async |store| store.list(None).try_next().await)?;
        Ok("The bucket is there, and can be listed.".to_owned())
    }
}

impl Disk for S3 {
    fn entries(&self, folder: &Path) -> io::Result<Vec<(String, Option<Stamp>)>> {
        let folder = key(folder)?;
        let above = folder.clone();
        let listed = self.wait(async move |store| store.list_with_delimiter(Some(&above)).await)?;
        // Some programs mark a folder with an empty file of its name.
        let files = listed.objects.iter().filter(|own| own.location != folder);
        let all = files
            .map(|own| (&own.location, Some(stamp_of(own))))
            .chain(listed.common_prefixes.iter().map(|own| (own, None)));
        Ok(all.filter_map(|(key, stamp)| Some((key.filename()?.to_owned(), stamp))).collect())
    }

    fn stamp(&self, path: &Path) -> io::Result<Option<Stamp>> {
        let key = key(path)?;
        self.wait(async move |store| match key.filename() {
            None => Ok(None),
            Some(_) => match store.head(&key).await {
                Err(object_store::Error::NotFound { .. }) => Ok(None),
                found => found.map(|own| Some(stamp_of(&own))),
            },
        })
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        let (from, to) = (key(from)?, key(to)?);
        self.wait(async move |store| store.rename(&from, &to).await)
    }

    fn remove(&self, file: &Path) -> io::Result<()> {
        let key = key(file)?;
        self.wait(async move |store| store.delete(&key).await)
    }

    /// A folder goes with its last file.
    fn remove_folder(&self, _: &Path) -> io::Result<()> {
        Ok(())
    }
}

impl Remote for S3 {
    fn download(&self, path: &Path, into: &mut dyn Write) -> io::Result<()> {
        let (key, (sender, mut parts)) = (key(path)?, tokio::sync::mpsc::channel(16));
        let mut content = self.wait(async move |store| store.get(&key).await)?.into_stream();
        self.threads.spawn(async move {
            while let Some(part) = content.next().await
                && sender.send(part).await.is_ok()
            {}
        });
        while let Some(part) = futures::executor::block_on(tokio::task::unconstrained(parts.recv())) {
            into.write_all(&part.map_err(refused)?)?;
        }
        Ok(())
    }

    fn upload(&self, copy: &Path, path: &Path) -> io::Result<()> {
        let (key, mut file) = (key(path)?, File::open(copy)?);
        self.wait(async move |store| {
            let mut writer = BufWriter::new(store, key).with_max_concurrency(4);
            let sending = async {
                loop {
                    let mut part = Vec::new();
                    if Read::take(&mut file, PART_BYTES).read_to_end(&mut part)? == 0 {
                        return Ok(());
                    }
                    writer.put(part.into()).await.map_err(refused)?;
                }
            };
            Ok(match sending.await {
                Ok(()) => writer.shutdown().await,
                Err(cause) => writer.abort().await.map_err(refused).and(Err(cause)),
            })
        })?
    }
}
