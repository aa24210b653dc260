//! What actions compute: transformers, merges by key, and checks. Knows nothing of runs, or of where rows are kept.

pub mod evolution;
pub mod merge;
pub mod quality;
mod spool;
mod steps;
mod variables;

pub use spool::{Spool, Spooled};
pub use steps::{Environment, act, check_syntax, check_transformers, transform, transform_so_far};
pub use variables::Variables;

/// A step's `options` and `runtimeOptions`.
type Options = std::collections::BTreeMap<String, String>;
