//! Originals, each stored once under its SHA-256.

use std::fmt::Write as _;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use limna_model::{Context, Result};
use parking_lot::RwLock;
use sha2::{Digest, Sha256};
use tempfile::{NamedTempFile, TempPath};

use crate::{DataFolder, durable};

#[derive(Clone, Debug)]
pub struct Blobs {
    folder: PathBuf,
    scratch: PathBuf,
    /// So that a blob is not deleted just as it comes again.
    deleting: Arc<RwLock<()>>,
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

impl Blobs {
    pub fn new(data: &DataFolder) -> Self {
        Self { folder: data.path().join("blobs"), scratch: data.scratch(), deleting: Arc::default() }
    }

    pub fn draft(&self) -> Result<BlobDraft> {
        let file = BufWriter::with_capacity(128 << 10, scratch_file(&self.scratch)?);
        Ok(BlobDraft { file, hash: Sha256::new(), bytes: 0 })
    }

    pub fn keep(&self, blob: &Blob) -> Result<()> {
        let (path, _stays) = (self.path(&blob.sha256), self.deleting.read());
        match durable::link(&blob.path, &path) {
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
        match path.metadata().and_then(|file| file.modified()) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(true),
            Ok(kept_at) if kept_at.elapsed().unwrap_or_default() < age => Ok(false),
            found => found.and_then(|_| std::fs::remove_file(path)).map(|()| true).could_not("delete an original"),
        }
    }

    /// `sha256` must come from a [`Blob`], not from a caller.
    pub fn path(&self, sha256: &str) -> PathBuf {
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
        let mut sha256 = String::new();
        self.hash.finalize().iter().try_for_each(|byte| write!(sha256, "{byte:02x}")).or_bug()?;
        Ok(Blob { sha256, bytes: self.bytes, path })
    }
}

impl Blob {
    pub fn path(&self) -> &Path {
        &self.path
    }
}
