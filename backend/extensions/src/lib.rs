//! What a program built on Limna can add to it. The `limna` crate exports these, but for [`host`].

mod arguments;
mod context;
pub mod host;
mod plan;
mod registry;
mod traits;

pub use arguments::Arguments;
pub use context::Context;
pub use plan::{Plan, quote_name, quote_text};
pub use registry::{Extensions, Settings};
pub use traits::{
    Action, Blob, Connection, DataObject, Error, Extractor, Format, Function, Output, Result, Rows, Transformer,
    in_setting, rows,
};
