//! A Parquet file's checksum, in its own footer. Changed bytes in a page mostly still decode, as other values.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;

use limna_model::{Context, Result};
use parquet::file::metadata::KeyValue;
use xxhash_rust::xxh3::Xxh3;

use super::reading::footer_value;

const KEY: &str = "limna.checksum";

pub(super) struct Summing<W> {
    pub(super) inner: W,
    bytes: u64,
    sum: Box<Xxh3>,
}

impl<W> Summing<W> {
    pub(super) fn new(inner: W) -> Self {
        Self { inner, bytes: 0, sum: Box::default() }
    }

    fn text(&self) -> String {
        format!("{} {:016x}", self.bytes, self.sum.digest())
    }

    /// Of all that has been written so far.
    pub(super) fn for_footer(&self) -> KeyValue {
        KeyValue::new(KEY.to_owned(), self.text())
    }
}

impl<W: Write> Write for Summing<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let written = self.inner.write(bytes)?;
        self.sum.update(&bytes[..written]);
        self.bytes += written as u64;
        Ok(written)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.inner.flush()
    }
}

/// Another program's file has none, and passes. Blocks.
pub(super) fn holds(path: &Path) -> Result<bool> {
    let Some(stated) = footer_value(path, KEY)? else { return Ok(true) };
    let (bytes, mut found) = (stated.split(' ').next().and_then(|own| own.parse().ok()), Summing::new(io::sink()));
    let summing = File::open(path).and_then(|file| io::copy(&mut file.take(bytes.unwrap_or(0)), &mut found));
    summing.could_not("read a data file").map(|_| found.text() == stated)
}
