//! What a program built on Limna can add to it. The `limna` crate exports these, but for [`host`].

mod arguments;
mod context;
mod data_object;
pub mod host;
mod plan;
mod registry;
mod traits;

pub use arguments::Arguments;
pub use context::Context;
pub use data_object::{DataObject, Reading, Transaction};
pub use limna_model::{Comparison, Predicate};
pub use plan::{Plan, quote_name, quote_text};
pub use registry::{Extensions, Settings};
pub use traits::{
    Action, Blob, Connection, Error, Extractor, Format, Function, Output, Result, Rows, Transformer, in_setting, rows,
};
