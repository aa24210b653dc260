//! Two formats, whose files have rows, and an extractor, whose files are one row each.

use std::io::{BufRead, Read, Seek, SeekFrom};
use std::sync::Arc;

use limna::arrow::array::{ArrayRef, Float64Array, RecordBatch, TimestampSecondArray};
use limna::{Blob, Extractor, Format, Original, Records, Result};

const MARK: &[u8] = b"PLOT1";

/// A made-up chart plotter's track: a mark, and then for each fix its seconds, longitude and latitude in 32 bits each.
pub(crate) struct Plotter;

impl Format for Plotter {
    fn takes(&self, _name: &str, start: &[u8]) -> bool {
        start.starts_with(MARK)
    }

    fn read(&self, original: &mut Original<'_>) -> Result<Records> {
        let (mut content, mut bytes) = (original.seekable()?, Vec::new());
        content.seek(SeekFrom::Start(MARK.len() as u64))?;
        content.read_to_end(&mut bytes)?;
        let (fixes, []) = bytes.as_chunks::<12>() else { return Err("its last fix is cut short".into()) };
        let numbers = |at: usize| fixes.iter().map(move |fix| i32::from_le_bytes(fix.as_chunks().0[at]));
        let degrees =
            |at| Arc::new(Float64Array::from_iter_values(numbers(at).map(|own| f64::from(own) / 1e7))) as ArrayRef;
        let times = TimestampSecondArray::from_iter_values(numbers(0).map(i64::from)).with_timezone("UTC");
        Ok(Records::in_batches(limna::rows(RecordBatch::try_from_iter([
            ("time", Arc::new(times) as ArrayRef),
            ("lon", degrees(1)),
            ("lat", degrees(2)),
        ])?)))
    }
}

/// A made-up harbour office's diary. After `DIARY`, each line has the name of its table, and then pairs such as `berth=4`.
pub(crate) struct Diary;

impl Format for Diary {
    fn takes(&self, _name: &str, start: &[u8]) -> bool {
        start.starts_with(b"DIARY\n")
    }

    fn tables(&self, original: &mut Original<'_>) -> Result<Vec<String>> {
        let mut names = Vec::new();
        for line in original.text()?.lines().skip(1) {
            let line = line?;
            let new = line.split_whitespace().next().filter(|name| !names.iter().any(|own| own == name));
            names.extend(new.map(str::to_owned));
        }
        Ok(names)
    }

    fn read(&self, _: &mut Original<'_>) -> Result<Records> {
        Ok(Records::one_by_one(|original, records| {
            for (line, number) in original.text()?.lines().zip(1..).skip(1) {
                let line = line?;
                let mut words = line.split_whitespace();
                if words.next().is_none_or(|table| Some(table) != original.table()) {
                    continue;
                }
                let Some(pairs) = words.map(|word| word.split_once('=')).collect::<Option<Vec<_>>>() else {
                    records.reject(Some(number), "it has a word without =", line.as_bytes())?;
                    continue;
                };
                for (name, value) in pairs {
                    if name == "vessel" { records.text(name, value) } else { records.value(name, value) }
                }
                records.end(Some(number))?;
            }
            Ok(())
        }))
    }
}

/// Makes a row of a WAV file, with its length from a plain header of 44 bytes.
pub(crate) struct Recording;

impl Extractor for Recording {
    fn takes(&self, _name: &str, media_type: &str) -> bool {
        media_type == "audio/x-wav"
    }

    fn extract(&self, blob: &Blob<'_>) -> Result<String> {
        let mut header = [0; 44];
        std::fs::File::open(blob.path)?.read_exact(&mut header)?;
        let number = |at: usize| header[at..at + 4].try_into().map(u32::from_le_bytes);
        let (sound_bytes, bytes_per_second) = (number(40)?, number(28)?);
        Ok(format!(r#"{{"seconds": {}}}"#, f64::from(sound_bytes) / f64::from(bytes_per_second)))
    }
}
