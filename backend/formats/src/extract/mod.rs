//! Extractors, which map a file that is no table to one document about it.

mod photo;

use limna_extensions::{Extractor, host};

/// Those that a program has added come before Limna's own.
pub(crate) fn find(name: &str, media_type: &str) -> Option<&'static dyn Extractor> {
    let built_in: &dyn Extractor = &photo::Photo;
    host::EXTRACTORS.all().iter().map(AsRef::as_ref).chain([built_in]).find(|own| own.takes(name, media_type))
}
