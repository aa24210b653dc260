//! Originals, each stored once under its SHA-256.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use limna_model::{Context, Result};
use parking_lot::RwLock;
use sha2::{Digest, Sha256};
use tempfile::{NamedTempFile, TempPath};

use crate::bucket::{self, Remote};
use crate::store::DurableStore;
use crate::{DataFolder, durable};

#[derive(Clone, Debug)]
pub struct Blobs {
    folder: PathBuf,
    scratch: PathBuf,
    /// So that a blob is not deleted just as it comes again.
    deleting: Arc<RwLock<()>>,
    store: Arc<DurableStore>,
}

/// A blob being written.
pub struct BlobDraft {
    file: BufWriter<NamedTempFile>,
    hash: Sha256,
    bytes: u64,
}

/// A whole blob in the scratch folder. It is gone once dropped, unless [`Blobs::keep`] was given it.
#[derive(Debug)]
pub struct Blob {
    pub sha256: String,
    pub bytes: u64,
    path: TempPath,
}

/// A scratch file with the usual permissions, since it may become a file that other programs read.
pub(crate) fn scratch_file(scratch: &Path) -> Result<NamedTempFile> {
    tempfile::Builder::new().make_in(scratch, |name| File::create_new(name)).could_not("make a temporary file")
}

pub fn hex(bytes: &[u8]) -> String {
    bytes
        .iter()
        .flat_map(|byte| [byte >> 4, byte & 15])
        .filter_map(|digit| char::from_digit(digit.into(), 16))
        .collect()
}

impl Blobs {
    pub fn new(data: &DataFolder) -> Self {
        Self {
            folder: data.path().join("blobs"),
            scratch: data.scratch(),
            deleting: Arc::default(),
            store: Arc::clone(&data.store),
        }
    }

    pub fn draft(&self) -> Result<BlobDraft> {
        let file = BufWriter::with_capacity(128 << 10, scratch_file(&self.scratch)?);
        Ok(BlobDraft { file, hash: Sha256::new(), bytes: 0 })
    }

    pub fn keep(&self, blob: &Blob) -> Result<()> {
        let (path, _stays) = (self.path(&blob.sha256), self.deleting.read());
        match bucket::keep(&blob.path, &path) {
            // Whoever linked it first may not have made the name durable yet.
            Err(cause) if cause.kind() == io::ErrorKind::AlreadyExists && path.is_file() => {
                File::options().write(true).open(&path).and_then(|file| file.set_modified(SystemTime::now())).ok();
                path.parent().map_or(Ok(()), durable::sync_folder)
            }
            outcome => outcome,
        }
        .could_not("store the original")
    }

    /// Leaves one that has been kept again within this time. Says whether it is gone.
    pub fn delete_if_older(&self, sha256: &str, age: Duration) -> Result<bool> {
        let (path, _alone) = (self.path(sha256), self.deleting.write());
        let kept_at = match Remote::of(&path) {
            _ if self.store.pin.is_held() => return Ok(false),
            Some(remote) => remote.about().map(|found| found.map(|own| own.last_modified.into())),
            None => path.try_exists().and_then(|exists| exists.then(|| path.metadata()?.modified()).transpose()),
        };
        match kept_at.could_not("delete an original")? {
            Some(kept_at) if kept_at.elapsed().unwrap_or_default() < age => Ok(false),
            _ => bucket::remove(&path).map(|()| true).could_not("delete an original"),
        }
    }

    /// Where it can be read for the next ten minutes, at least. Blocks.
    pub fn fetch(&self, sha256: &str) -> Result<PathBuf> {
        let path = self.path(sha256);
        bucket::fetch(&path).map(|()| path).could_not("fetch the original")
    }

    /// Whether it is there with the bytes that it came with. What a bucket has counts, and not the copy here.
    pub async fn is_sound(&self, sha256: &str) -> Result<bool> {
        let (path, mut hash) = (self.path(sha256), Sha256::new());
        let mut parts = match self.store.read_kept(&path).await {
            Err(object_store::Error::NotFound { .. }) => return Ok(false),
            found => found.could_not("read an original")?.into_stream(),
        };
        while let Some(part) = futures::TryStreamExt::try_next(&mut parts).await.could_not("read an original")? {
            hash.update(&part);
        }
        Ok(hex(&hash.finalize()) == sha256)
    }

    /// `sha256` must come from a [`Blob`], not from a caller.
    fn path(&self, sha256: &str) -> PathBuf {
        self.folder.join(sha256.get(..2).unwrap_or_default()).join(sha256)
    }
}

impl BlobDraft {
    pub fn append(&mut self, bytes: &[u8]) -> Result<()> {
        self.hash.update(bytes);
        self.bytes += bytes.len() as u64;
        self.file.write_all(bytes).could_not("store the original")
    }

    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    pub fn finish(self) -> Result<Blob> {
        let path = self.file.into_inner().could_not("store the original")?.into_temp_path();
        Ok(Blob { sha256: hex(&self.hash.finalize()), bytes: self.bytes, path })
    }
}

impl Blob {
    pub fn path(&self) -> &Path {
        &self.path
    }
}
