//! Extractors, which map a file that is no table to one document about it.

mod photo;

use std::path::Path;
use std::sync::Arc;

/// Its text is shown to the user.
pub type ExtractorError = Box<dyn std::error::Error + Send + Sync>;

/// A file that an [`Extractor`] is to describe.
#[non_exhaustive]
#[derive(Clone, Copy, Debug)]
pub struct Blob<'a> {
    /// As it was imported.
    pub name: &'a str,
    /// Found from its content, such as `image/jpeg`. `application/octet-stream` or `text/plain` if it is not known.
    pub media_type: &'a str,
    /// Where its bytes are for the time of the call.
    pub path: &'a Path,
}

/// Makes a row of a file that is no table, such as a recording.
pub trait Extractor: Send + Sync + 'static {
    /// Asked before Limna's own readers.
    fn takes(&self, name: &str, media_type: &str) -> bool;

    /// A JSON object, whose members become columns. `time`, `lon` and `lat` put the file on the map, and
    /// `thumbnail`, a `data:` URL of a JPEG or PNG, shows it there. It must be the same each time, for a rebuild's sake.
    fn extract(&self, blob: &Blob<'_>) -> Result<String, ExtractorError>;
}

/// Those that a program has added. Limna's own come after them.
#[derive(Clone, Default)]
pub struct Extractors(Vec<Arc<dyn Extractor>>);

impl std::fmt::Debug for Extractors {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} extractors", self.0.len())
    }
}

impl Extractors {
    pub fn add(&mut self, extractor: impl Extractor) {
        self.0.push(Arc::new(extractor));
    }

    pub(crate) fn find(&self, name: &str, media_type: &str) -> Option<&dyn Extractor> {
        let built_in: &dyn Extractor = &photo::Photo;
        self.0.iter().map(AsRef::as_ref).chain([built_in]).find(|own| own.takes(name, media_type))
    }
}
