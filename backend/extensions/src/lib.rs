//! What all extensions share, and the traits that need nothing else. The `limna` crate exports these, but for [`host`].
//!
//! A format's, a data object's, a transformer's and an action's trait lie with Limna's own types of their kind.

mod arguments;
mod context;
pub mod host;
mod traits;

pub use arguments::Arguments;
pub use context::Context;
pub use traits::{Blob, Connection, Error, Extractor, Function, Result, Rows, Settings, in_setting, rows};
