//! Zip files. A member is read by its number and is never written under its own name, so its path leads nowhere.

use std::fs::File;
use std::io::{self, Cursor, Read, Seek, Write};
use std::path::Path;
use std::sync::{Arc, mpsc};

use limna_model::{Context, Error, Result};
use zip::ZipArchive;
use zip::write::SimpleFileOptions;

use super::{Content, Input, Origin, Seekable};
use crate::limits::{MAX_ARCHIVE_DEPTH, MAX_ARCHIVE_FILES, MAX_UNPACKED_MESSAGE_BYTES, unpacks_too_far};

const PIECE_BYTES: u64 = 256 << 10;

pub(crate) struct Archive {
    zip: ZipArchive<Seekable>,
    /// The files in it, by their paths.
    files: Vec<Member>,
    depth: usize,
    /// The size of the outermost archive, and what it and those around this one unpack to.
    sizes: (u64, u64),
}

struct Member {
    path: String,
    index: usize,
    bytes: u64,
    packed_bytes: u64,
}

impl std::fmt::Debug for Archive {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Archive")
    }
}

fn broken(cause: impl std::fmt::Display) -> Error {
    Error::invalid(format!("the zip file cannot be read ({cause}). It seems damaged or cut off; get it again."))
}

impl Archive {
    /// Refuses by the sizes that it states, before anything is unpacked. No more than those is ever read.
    pub(crate) fn of(input: &Input) -> Result<Arc<Self>> {
        let outer = if let Origin::Member(outer, _) = &input.origin { Some(outer) } else { None };
        let depth = outer.map_or(1, |outer| outer.depth + 1);
        if depth > MAX_ARCHIVE_DEPTH {
            return Err(Error::invalid(format!(
                "archives lie within each other over the limit of {MAX_ARCHIVE_DEPTH} deep. Unpack the outer one first."
            )));
        }
        let content = input.seekable()?;
        let (packed, mut unpacked) = outer.map_or((content.length, 0), |outer| outer.sizes);
        let zip = ZipArchive::new(content).map_err(broken)?;
        if zip.len() > MAX_ARCHIVE_FILES {
            let message = format!("the zip file has over the limit of {MAX_ARCHIVE_FILES} files. Split it.");
            return Err(Error::invalid(message));
        }
        let mut files = Vec::new();
        for index in 0..zip.len() {
            let entry = zip.by_index_data(index).map_err(broken)?;
            let path = entry.name().map_err(broken)?.replace('\\', "/");
            if entry.encrypted() {
                return Err(Error::invalid(format!("{path} in the zip file has a password. Unpack it first.")));
            }
            unpacked = unpacked.saturating_add(entry.size());
            let is_clutter = |part: &str| part == "__MACOSX" || (part.starts_with('.') && !matches!(part, "." | ".."));
            if entry.is_file() && entry.size() > 0 && !path.split('/').any(is_clutter) {
                files.push(Member { path, index, bytes: entry.size(), packed_bytes: entry.compressed_size() });
            }
        }
        if input.is_message() && unpacked > MAX_UNPACKED_MESSAGE_BYTES {
            let limit = MAX_UNPACKED_MESSAGE_BYTES >> 20;
            return Err(Error::invalid(format!("it unpacks to more than {limit} MiB. Import it as a file.")));
        }
        if let Some(reason) = unpacks_too_far(unpacked, packed) {
            return Err(Error::invalid(format!("{reason}. If that is meant, unpack it first.")));
        }
        files.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(Arc::new(Self { zip, files, depth, sizes: (packed, unpacked) }))
    }

    pub(crate) fn has(&self, is_wanted: impl Fn(&str) -> bool) -> bool {
        self.files.iter().any(|file| is_wanted(&file.path))
    }

    /// Each is named by its path. `like` is the archive itself.
    pub(crate) fn members<'a>(self: &'a Arc<Self>, like: &'a Input) -> impl Iterator<Item = Input> + 'a {
        self.files.iter().enumerate().map(|(index, file)| {
            // Every KMZ calls its one file so.
            let own = (file.path == "doc.kml").then(|| format!("{}.kml", limna_model::names::file_stem(&like.name)));
            Input::new(own.as_ref().unwrap_or(&file.path), Origin::Member(Arc::clone(self), index))
        })
    }

    pub(super) fn ratio(&self, index: usize) -> u64 {
        (self.files[index].bytes / self.files[index].packed_bytes.max(1)).max(1)
    }

    /// The library's reader borrows the archive, so it lives on a thread, which also lets unpacking run ahead.
    pub(super) fn open(&self, index: usize) -> Result<Content> {
        let (mut zip, Member { index, bytes, .. }) = (self.zip.clone(), &self.files[index]);
        let (index, stated, (sender, pieces)) = (*index, *bytes, mpsc::sync_channel(1));
        let mut pass_on = move |sender: &mpsc::SyncSender<io::Result<Vec<u8>>>| {
            let (mut file, mut total) = (zip.by_index(index)?, 0);
            loop {
                let mut piece = Vec::new();
                let length = file.by_ref().take(PIECE_BYTES).read_to_end(&mut piece)?;
                total += length as u64;
                if total > stated {
                    return Err(io::Error::other("it unpacks to more than it says"));
                }
                if sender.send(Ok(piece)).is_err() || length == 0 {
                    return Ok(());
                }
            }
        };
        let unpack = move || pass_on(&sender).unwrap_or_else(|cause| drop(sender.send(Err(cause))));
        std::thread::Builder::new().name("limna-unzip".into()).spawn(unpack).could_not("start a thread")?;
        Ok(Box::new(Pipe { pieces, piece: Cursor::default(), has_ended: false }))
    }
}

/// An empty piece is the end, so that a thread that has died does not pass for it.
struct Pipe {
    pieces: mpsc::Receiver<io::Result<Vec<u8>>>,
    piece: Cursor<Vec<u8>>,
    has_ended: bool,
}

impl Read for Pipe {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        if self.piece.position() == self.piece.get_ref().len() as u64 && !self.has_ended {
            self.piece = Cursor::new(self.pieces.recv().map_err(|_| io::Error::other("unpacking stopped"))??);
            self.has_ended = self.piece.get_ref().is_empty();
        }
        self.piece.read(into)
    }
}

/// Puts files that only make sense together into one zip, unpacked. The same files always give the same bytes.
pub fn bundle(files: &[(&str, &Path)], into: impl Write + Seek) -> Result<()> {
    const ATTEMPT: &str = "put the files together";
    let (mut files, mut zip) = (files.to_vec(), zip::ZipWriter::new(into));
    files.sort();
    if let Some(pair) = files.windows(2).find(|pair| pair[0].0 == pair[1].0) {
        return Err(Error::invalid(format!("Two of the files are called {}. Leave one out.", pair[0].0)));
    }
    for (name, path) in files {
        let mut file = File::open(path).could_not(ATTEMPT)?;
        let options = SimpleFileOptions::default()
            .compression_method(zip::CompressionMethod::Stored)
            .last_modified_time(zip::DateTime::default())
            .large_file(file.metadata().could_not(ATTEMPT)?.len() >= u64::from(u32::MAX));
        zip.start_file(name, options).could_not(ATTEMPT)?;
        io::copy(&mut file, &mut zip).could_not(ATTEMPT)?;
    }
    zip.finish().map(drop).could_not(ATTEMPT)
}
