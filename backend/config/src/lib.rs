//! Reads a lake's HOCON files into the model, writes the files that an import declares, and edits them.

mod edit;
mod files;
mod foreign;
mod generate;
mod load;
mod outline;
mod places;
mod positions;
mod reference;
mod rules;
mod selector;
mod syntax;
mod trial;
mod validate;

pub use edit::{Editor, merge, replace_file};
pub use files::{Fingerprint, Sources};
pub use generate::{Declaration, declare, declare_replicas};
pub use load::{Parsed, duration, load};
pub use places::Places;
pub use reference::reference_page;
pub use rules::timetable;
pub use selector::select;

/// The folder of a lake that holds its configuration.
pub const FOLDER: &str = "config";
