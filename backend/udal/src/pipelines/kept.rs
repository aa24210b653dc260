//! Rows that cannot be fetched a second time alike, on disk until all of their action's outputs have them. All of this blocks.

use std::fs::{self, File};
use std::io::{BufReader, BufWriter, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use arrow::ipc::CompressionType;
use arrow::ipc::reader::StreamReader;
use arrow::ipc::writer::{IpcWriteOptions, StreamWriter};
use bytes::Bytes;
use futures::{StreamExt, stream};
use limna_formats::with_null_types;
use limna_model::{Context, Error, ErrorKind, Result};
use limna_query::Source;
use limna_storage::conform;
use limna_storage::durable::{create_folder, sync_folder};
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;

use crate::Lake;

const FOLDER: &str = "data/fetched";
const KEEP: &str = "keep fetched rows on disk";
/// What a run that was never resumed has left goes after this long.
const KEPT_FOR: Duration = Duration::from_secs(7 * 86_400);

/// For a part of a file's name that another process has given.
pub(crate) fn check_hex(text: &str) -> Result<()> {
    let is_fit = text.len() == 32 && text.bytes().all(|own| own.is_ascii_hexdigit());
    if is_fit {
        Ok(())
    } else {
        Err(Error::invalid("A checksum or key has 32 hexadecimal digits. Use an agent of the server's version."))
    }
}

/// One Arrow stream in a kept file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Kept {
    pub(super) name: String,
    pub(super) offset: u64,
}

#[derive(Clone)]
pub(crate) struct KeptFile(pub(crate) PathBuf);

impl Kept {
    pub(super) fn file(&self, lake: &Lake) -> KeptFile {
        KeptFile::named(lake, &self.name)
    }

    pub(super) fn source(&self, lake: &Lake) -> Result<Source> {
        let (path, offset) = (self.file(lake).0, self.offset);
        let open = move || {
            let mut file = File::open(&path).could_not(KEEP)?;
            file.seek(SeekFrom::Start(offset)).could_not(KEEP)?;
            StreamReader::try_new(BufReader::new(file), None).could_not(KEEP)
        };
        Ok(Source::stream(with_null_types(&open()?.schema()), move || match open() {
            Ok(batches) => stream::iter(batches.map(|batch| batch.could_not(KEEP))).boxed(),
            Err(error) => stream::iter([Err(error)]).boxed(),
        }))
    }
}

impl KeptFile {
    pub(super) fn named(lake: &Lake, name: &str) -> Self {
        Self(lake.0.root.join(FOLDER).join(name))
    }

    /// On the server.
    pub(crate) fn of_delivery(lake: &Lake, key: &str, checksum: &str) -> Self {
        Self::named(lake, &format!("{key}-{checksum}.arrows"))
    }

    /// On the agent: the rows, and the report that goes with them.
    pub(crate) fn of_order(lake: &Lake, key: &str) -> [Self; 2] {
        ["arrows", "json"].map(|ending| Self::named(lake, &format!("{key}.{ending}")))
    }

    pub(super) fn at(&self, offset: u64) -> Kept {
        Kept { name: self.0.file_name().unwrap_or_default().to_string_lossy().into_owned(), offset }
    }

    pub(crate) fn discard(self) {
        fs::remove_file(self.0).ok();
    }

    /// Makes it, and clears away what is old.
    fn folder(&self) -> Result<&Path> {
        let folder = self.0.parent().unwrap_or(&self.0);
        create_folder(folder).could_not(KEEP)?;
        let is_old = |own: &fs::DirEntry| {
            own.metadata().and_then(|own| own.modified()).is_ok_and(|at| at.elapsed().unwrap_or_default() > KEPT_FOR)
        };
        fs::read_dir(folder).could_not(KEEP)?.flatten().filter(is_old).for_each(|own| Self(own.path()).discard());
        Ok(folder)
    }

    /// With its length.
    pub(super) fn checksum(&self) -> Result<(String, u64)> {
        let (mut file, mut hash) =
            (BufReader::with_capacity(1 << 20, File::open(&self.0).could_not(KEEP)?), xxhash_rust::xxh3::Xxh3::new());
        let (mut part, mut bytes) = (vec![0; 1 << 20], 0);
        while let length @ 1.. = file.read(&mut part).could_not(KEEP)? {
            hash.update(&part[..length]);
            bytes += length as u64;
        }
        Ok((format!("{:032x}", hash.digest128()), bytes))
    }

    pub(crate) fn part_at(&self, offset: u64, most: u64) -> Result<Bytes> {
        let (mut file, mut part) = (File::open(&self.0).could_not(KEEP)?, Vec::new());
        file.seek(SeekFrom::Start(offset)).and_then(|_| file.take(most).read_to_end(&mut part)).could_not(KEEP)?;
        if part.is_empty() { Err("they are cut short").could_not(KEEP) } else { Ok(part.into()) }
    }

    /// Only if it ends there. Gives its length.
    pub(crate) fn append_at(&self, offset: u64, part: &[u8]) -> Result<u64> {
        if offset == 0 {
            self.folder()?;
        }
        let mut file = File::options().create(true).append(true).open(&self.0).could_not(KEEP)?;
        let held = file.metadata().could_not(KEEP)?.len();
        if held == offset { file.write_all(part).could_not(KEEP).map(|()| held + part.len() as u64) } else { Ok(held) }
    }

    /// Makes it durable, or deletes it if it is not what was sent.
    pub(crate) fn confirm(self, checksum: &str) -> Result<()> {
        if self.checksum()?.0 != checksum {
            self.discard();
            return Err(Error::new(
                ErrorKind::Conflict,
                "The agent's rows were damaged on their way, so nothing was written. Run again.",
            ));
        }
        let folder = self.folder()?;
        File::options()
            .write(true)
            .open(&self.0)
            .and_then(|own| own.sync_all())
            .and_then(|()| sync_folder(folder))
            .could_not(KEEP)
    }
}

/// Writes streams one after another. Nothing is left if it is dropped.
pub(super) struct KeptWriter {
    draft: NamedTempFile,
    stream: Option<(StreamWriter<BufWriter<File>>, SchemaRef)>,
    offsets: Vec<u64>,
}

impl KeptWriter {
    pub(super) fn new(scratch: &Path) -> Result<Self> {
        Ok(Self { draft: NamedTempFile::new_in(scratch).could_not(KEEP)?, stream: None, offsets: Vec::new() })
    }

    fn end_stream(&mut self) -> Result<()> {
        self.stream.take().map_or(Ok(()), |(mut own, _)| own.finish().and_then(|()| own.flush())).could_not(KEEP)
    }

    pub(super) fn begin_stream(&mut self, schema: SchemaRef) -> Result<()> {
        self.end_stream()?;
        self.offsets.push(self.draft.stream_position().could_not(KEEP)?);
        let options = IpcWriteOptions::default().try_with_compression(Some(CompressionType::ZSTD)).or_bug()?;
        let file = BufWriter::new(self.draft.as_file().try_clone().could_not(KEEP)?);
        self.stream =
            Some((StreamWriter::try_new_with_options(file, &schema, options).could_not(KEEP)?, Arc::clone(&schema)));
        Ok(())
    }

    pub(super) fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        let (stream, schema) = self.stream.as_mut().ok_or("no stream has begun").or_bug()?;
        stream.write(&conform(batch, schema)?).could_not(KEEP)
    }

    /// Gives where each stream starts.
    pub(super) fn finish(mut self, file: &KeptFile) -> Result<Vec<u64>> {
        self.end_stream()?;
        let folder = file.folder()?;
        self.draft.as_file().sync_all().could_not(KEEP)?;
        self.draft.persist(&file.0).could_not(KEEP)?;
        sync_folder(folder).could_not(KEEP).map(|()| self.offsets)
    }
}
