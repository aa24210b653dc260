//! A file or message that several readers can each be at their own place in.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::sync::Arc;

use bytes::Bytes;
use limna_model::{Context, Result};
use parking_lot::Mutex;

use super::OnDisk;

const BUFFER_BYTES: u64 = 64 << 10;

#[derive(Clone)]
pub(crate) struct Seekable {
    file: Option<Arc<(Mutex<File>, OnDisk)>>,
    pub(crate) length: u64,
    place: u64,
    /// The bytes from `buffer_start` on. Without a file, all of them.
    buffer: Bytes,
    buffer_start: u64,
}

impl Seekable {
    pub(super) fn of_bytes(bytes: Bytes) -> Self {
        Self { file: None, length: bytes.len() as u64, place: 0, buffer: bytes, buffer_start: 0 }
    }

    pub(super) fn of_file(file: File, on_disk: OnDisk) -> Result<Self> {
        let length = file.metadata().could_not("open the file")?.len();
        Ok(Self { file: Some(Arc::new((Mutex::new(file), on_disk))), length, ..Self::of_bytes(Bytes::new()) })
    }

    /// Fewer at the end.
    pub(crate) fn bytes_at(&self, start: u64, most: u64) -> io::Result<Bytes> {
        let start = start.min(self.length);
        let length = most.min(self.length - start) as usize;
        let Some(shared) = &self.file else { return Ok(self.buffer.slice(start as usize..start as usize + length)) };
        let (mut file, mut bytes) = (shared.0.lock(), vec![0; length]);
        file.seek(SeekFrom::Start(start))?;
        file.read_exact(&mut bytes)?;
        Ok(bytes.into())
    }
}

impl io::BufRead for Seekable {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.place >= self.length {
            return Ok(&[]);
        }
        if !(self.buffer_start..self.buffer_start + self.buffer.len() as u64).contains(&self.place) {
            (self.buffer, self.buffer_start) = (self.bytes_at(self.place, BUFFER_BYTES)?, self.place);
        }
        Ok(&self.buffer[(self.place - self.buffer_start) as usize..])
    }

    fn consume(&mut self, amount: usize) {
        self.place += amount as u64;
    }
}

impl Read for Seekable {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        let length = io::BufRead::fill_buf(self)?.read(into)?;
        self.place += length as u64;
        Ok(length)
    }
}

impl Seek for Seekable {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let place = match to {
            SeekFrom::Start(place) => Some(place),
            SeekFrom::End(offset) => self.length.checked_add_signed(offset),
            SeekFrom::Current(offset) => self.place.checked_add_signed(offset),
        };
        self.place = place.ok_or_else(|| io::Error::new(io::ErrorKind::InvalidInput, "it points before its start"))?;
        Ok(self.place)
    }
}

impl parquet::file::reader::Length for Seekable {
    fn len(&self) -> u64 {
        self.length
    }
}

impl parquet::file::reader::ChunkReader for Seekable {
    type T = Self;

    fn get_read(&self, start: u64) -> parquet::errors::Result<Self> {
        Ok(Self { place: start, ..self.clone() })
    }

    fn get_bytes(&self, start: u64, length: usize) -> parquet::errors::Result<Bytes> {
        let bytes = self.bytes_at(start, length as u64)?;
        if bytes.len() < length {
            return Err(parquet::errors::ParquetError::EOF("it points past its end".to_owned()));
        }
        Ok(bytes)
    }
}
