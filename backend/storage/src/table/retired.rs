//! Knows which files are still being read although they have left their table.

use std::collections::HashSet;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use super::DataFile;

/// A file is not deleted while this, or a clone of it, is alive.
#[derive(Clone, Debug, Default)]
pub struct InUse(Arc<Option<Scratch>>);

type Scratch = Box<dyn std::fmt::Debug + Send + Sync>;

impl InUse {
    /// For a scratch file or folder, which goes when the last clone does.
    pub fn owning(scratch: impl std::fmt::Debug + Send + Sync + 'static) -> Self {
        Self(Arc::new(Some(Box::new(scratch))))
    }
}

type Readers = Weak<Option<Scratch>>;

#[derive(Clone, Debug, Default)]
pub(super) struct Retired(Arc<Mutex<Vec<(String, Readers)>>>);

impl Retired {
    pub(super) fn watch<'a>(&self, files: impl IntoIterator<Item = &'a Arc<DataFile>>) {
        let mut watched = self.0.lock();
        watched.retain(|(_, readers)| readers.strong_count() > 0);
        watched.extend(files.into_iter().map(|file| (file.on_disk().name.clone(), Arc::downgrade(&file.in_use.0))));
    }

    /// No file comes into use during the call.
    pub(super) fn with_those_in_use(&self, act: impl FnOnce(&HashSet<&str>)) {
        let watched = self.0.lock();
        act(&watched.iter().filter(|(_, readers)| readers.strong_count() > 0).map(|(name, _)| name.as_str()).collect());
    }
}
