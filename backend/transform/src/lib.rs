//! What actions compute: transformers, merges by key, and checks. Knows nothing of runs, or of where rows are kept.

pub mod evolution;
mod extensions;
pub mod merge;
pub mod quality;
mod spool;
mod steps;
mod variables;

pub use extensions::{Extensions, Options, Transformer, TransformerError};
pub use spool::{Spool, Spooled};
pub use steps::{Environment, check_syntax, check_transformers, transform, transform_so_far};
pub use variables::Variables;
