//! Text in any encoding as UTF-8.

use std::io::{self, Cursor, Read};

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};
use encoding_rs_io::DecodeReaderBytesBuilder;
use limna_model::{Error, Result};

use super::Content;
use crate::notes::Notes;

const JUDGED_BYTES: u64 = 64 << 10;

pub(crate) fn named(label: &str) -> Result<&'static Encoding> {
    Encoding::for_label_no_replacement(label.as_bytes()).ok_or_else(|| {
        Error::invalid(format!("\"{label}\" is not an encoding. Use a name such as windows-1251, latin2 or shift_jis."))
    })
}

/// By a byte order mark, or by the zeros that UTF-16 has in every other byte of ASCII.
pub(crate) fn wide_encoding(head: &[u8]) -> Option<&'static Encoding> {
    let pairs = || head.chunks_exact(2).take(64);
    let has_zeros = |at: usize| {
        pairs().len() >= 4
            && pairs().filter(|pair| pair[at] == 0 && matches!(pair[1 - at], b'\t' | b'\n' | b'\r' | b' '..)).count()
                * 10
                >= pairs().len() * 9
    };
    let marked = Encoding::for_bom(head).map(|(encoding, _)| encoding).filter(|&encoding| encoding != UTF_8);
    marked.or_else(|| [(1, UTF_16LE), (0, UTF_16BE)].into_iter().find(|&(at, _)| has_zeros(at)).map(|(_, own)| own))
}

fn stated_by_xml(head: &[u8]) -> Option<&'static Encoding> {
    let declaration = head.strip_prefix(b"<?xml")?.split(|&byte| byte == b'>').next()?;
    let after = &declaration[memchr::memmem::find(declaration, b"encoding")?..];
    Encoding::for_label_no_replacement(after.split(|byte| b"\"'".contains(byte)).nth(1)?)
}

fn decoded(content: Content, encoding: &'static Encoding) -> Content {
    Box::new(DecodeReaderBytesBuilder::new().encoding(Some(encoding)).strip_bom(true).bom_override(true).build(content))
}

/// `content` starts with `head`. Without `notes` to tell it in, no encoding is assumed.
pub(crate) fn as_utf8(head: &[u8], content: Content, declared: Option<&str>, notes: Option<&Notes>) -> Result<Content> {
    if let Some(wide) = wide_encoding(head) {
        return Ok(decoded(content, wide));
    }
    let is_narrow = |own: &&'static Encoding| ![UTF_8, UTF_16LE, UTF_16BE].contains(own);
    Ok(match (stated_by_xml(head).filter(is_narrow).map(Ok).or(declared.map(named)).transpose()?, notes) {
        (Some(stated), _) if !is_narrow(&stated) => content,
        (Some(other), _) => Box::new(Undecided { inner: content, other: Some(other), notes: None }),
        (None, Some(notes)) => {
            Box::new(Undecided { inner: content, other: Some(WINDOWS_1252), notes: Some(notes.clone()) })
        }
        (None, None) => content,
    })
}

/// ASCII is the same in both, so the choice waits for the first byte that is not, however late that comes.
struct Undecided {
    inner: Content,
    /// What it is if not UTF-8. None once that is settled.
    other: Option<&'static Encoding>,
    notes: Option<Notes>,
}

impl Read for Undecided {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        let length = self.inner.read(into)?;
        let Some(other) = self.other.take_if(|_| !into[..length].is_ascii()) else { return Ok(length) };
        let mut ahead = into[..length].to_vec();
        let is_whole = (self.inner.by_ref().take(JUDGED_BYTES).read_to_end(&mut ahead)? as u64) < JUDGED_BYTES;
        let (mut right, mut wrong) = (0, 0);
        for piece in ahead.utf8_chunks() {
            right += piece.valid().chars().filter(|letter| !letter.is_ascii()).count();
            let is_cut_off = !is_whole && piece.invalid().as_ptr_range().end == ahead.as_ptr_range().end;
            wrong += usize::from(!piece.invalid().is_empty() && !is_cut_off);
        }
        let rest = std::mem::replace(&mut self.inner, Box::new(io::empty()));
        self.inner = Box::new(Cursor::new(ahead).chain(rest));
        if wrong > right {
            self.inner = decoded(std::mem::replace(&mut self.inner, Box::new(io::empty())), other);
            if let Some(notes) = &self.notes {
                notes.add(
                    "The text is not UTF-8, and was read as Windows-1252. If its letters look wrong, give --encoding.",
                );
            }
        }
        self.inner.read(into)
    }
}
