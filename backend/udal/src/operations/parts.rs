//! Opens a lake's storage and its metadata repository, where `hosting.conf` says they are.

use std::path::Path;
use std::sync::Arc;

use limna_connectors::Secrets;
use limna_metadata::Repository;
use limna_model::settings::{self, HOSTING_FILE, Hosting};
use limna_model::{Error, Result};
use limna_query::cluster::Cluster;
use limna_storage::{BucketSettings, DataFolder, SharedData, blocking};

const ELSEWHERE: &str = "PostgreSQL";

pub(crate) struct Parts {
    pub(crate) hosting: Hosting,
    /// For those of `hosting` alone, and so never confined.
    pub(crate) secrets: Secrets,
    pub(crate) data: Arc<DataFolder>,
    pub(crate) repository: Repository,
    pub(crate) cluster: Option<Arc<dyn Cluster>>,
}

fn bucket(hosting: &Hosting, secrets: &Secrets) -> Result<Option<BucketSettings>> {
    let (Some(url), access) = (hosting.storage.clone(), &hosting.s3) else { return Ok(None) };
    let settings = limna_connectors::files::bucket_settings(url, &access.keys, secrets)?;
    Ok(Some(BucketSettings { cache_bytes: access.cache_size.0, ..settings }))
}

/// What a cluster's worker reaches of the lake. For one in a bucket, the folder needs only `hosting.conf`.
pub fn shared_data(root: &Path) -> Result<SharedData> {
    let bucket =
        bucket(&limna_config::hosting(root)?, &Secrets::new(root)).map_err(|error| error.within(HOSTING_FILE))?;
    if bucket.is_none() && !root.join("data/format-version").is_file() {
        return Err(Error::not_found(format!(
            "{} is not a lake. Name with --lake DIR the lake's shared folder, or one with its hosting.conf if it is in a bucket.",
            root.display()
        )));
    }
    SharedData::of_worker(root, bucket.as_ref())
}

#[cfg(feature = "cluster")]
async fn cluster(settings: &settings::Cluster, data: &DataFolder) -> Result<Arc<dyn Cluster>> {
    Ok(Arc::new(limna_cluster::Client::new(settings, data).await?))
}

#[cfg(not(feature = "cluster"))]
async fn cluster(_: &settings::Cluster, _: &DataFolder) -> Result<Arc<dyn Cluster>> {
    Err(Error::invalid(
        "This Limna was built without the feature `cluster`. Use one that has it, or remove the setting.",
    ))
}

impl Parts {
    pub(crate) async fn open(root: &Path) -> Result<Self> {
        // The lock comes first, so that a command needs none of the server's variables to find it.
        let (data, secrets) = (DataFolder::open(root)?, Secrets::new(root));
        let (hosting, in_file) = (limna_config::hosting(root)?, |error: Error| error.within(HOSTING_FILE));
        let url = hosting.metadata.as_ref().map(|url| secrets.fill(url)).transpose().map_err(in_file)?;
        let (bucket, place) = (bucket(&hosting, &secrets).map_err(in_file)?, url.as_ref().map(|_| ELSEWHERE));
        data.check_place("metadata", place, data.metadata_database().exists())?;
        let repository = match &url {
            Some(url) => Repository::connect(url).await.map_err(|error| secrets.mask_error(error))?,
            None => Repository::open(&data.metadata_database()).await?,
        };
        data.note_place("metadata", place)?;
        let data = Arc::new(blocking(move || data.with_storage(bucket.as_ref())).await?);
        let cluster = match &hosting.cluster {
            Some(settings) => Some(cluster(settings, &data).await.map_err(in_file)?),
            None => None,
        };
        Ok(Self { hosting, secrets, data, repository, cluster })
    }
}
