//! Reads a lake's HOCON files into the model, writes the files that an import declares, and edits them.

mod agent;
mod edit;
mod files;
mod foreign;
mod generate;
mod hosting;
mod load;
mod outline;
mod owned;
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
pub use hosting::hosting;
pub use load::{Parsed, duration, load};
pub use owned::file_of_owner;
pub use places::Places;
pub use positions::FILE as POSITIONS_FILE;
pub use reference::reference_page;
pub use rules::timetable;
pub use selector::select;

/// The folder of a lake that holds its configuration.
pub const FOLDER: &str = "config";
