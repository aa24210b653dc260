//! What a program built on Limna can add to it. The `limna` crate exports these, but for [`host`].

mod context;
pub mod host;
mod registry;
mod traits;

pub use context::Context;
pub use registry::{Extensions, Settings};
pub use traits::{
    Action, Blob, Connection, DataObject, Error, Extractor, Format, Function, Output, Result, Rows, Transformer, rows,
};
