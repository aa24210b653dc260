//! Reads a lake's HOCON files into the model, and writes the files that an import declares.

mod generate;
mod load;
mod section;
mod settings;

pub use generate::{Declaration, declare};
pub use load::{Fingerprint, fingerprint, load};

/// The folder of a lake that holds its configuration.
pub const FOLDER: &str = "config";
