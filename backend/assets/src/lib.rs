//! The built front end. A release build has it inside; a development build reads it from the build folder,
//! so that a change to it shows on reload without a relink or a restart.

use std::borrow::Cow;
use std::path::{Component, Path};

static EMBEDDED: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/embedded.rs"));

/// The file at a path such as `js/bridge.js`.
pub fn get(path: &str) -> Option<Cow<'static, [u8]>> {
    if !EMBEDDED.is_empty() {
        return EMBEDDED.iter().find(|(name, _)| *name == path).map(|(_, content)| Cow::Borrowed(*content));
    }
    let stays_inside = Path::new(path).components().all(|part| matches!(part, Component::Normal(_)));
    stays_inside.then(|| std::fs::read(Path::new(env!("LIMNA_SITE")).join(path)).ok())?.map(Cow::Owned)
}
