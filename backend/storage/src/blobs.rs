//! Originals, each stored once under its SHA-256.

use std::fmt::Write as _;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use limna_model::{Context, Result};
use sha2::{Digest, Sha256};
use tempfile::{NamedTempFile, TempPath};

use crate::{DataFolder, durable};

#[derive(Clone, Debug)]
pub struct Blobs {
    folder: PathBuf,
    scratch: PathBuf,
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
        Self { folder: data.path().join("blobs"), scratch: data.scratch() }
    }

    pub fn draft(&self) -> Result<BlobDraft> {
        let file = BufWriter::with_capacity(128 << 10, scratch_file(&self.scratch)?);
        Ok(BlobDraft { file, hash: Sha256::new(), bytes: 0 })
    }

    pub fn keep(&self, blob: &Blob) -> Result<()> {
        let path = self.path(&blob.sha256);
        match durable::link(&blob.path, &path) {
            // Whoever linked it first may not have made the name durable yet.
            Err(cause) if cause.kind() == io::ErrorKind::AlreadyExists && path.is_file() => {
                path.parent().map_or(Ok(()), durable::sync_folder)
            }
            outcome => outcome,
        }
        .could_not("store the original")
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
