//! What actions compute: transformers, merges by key, and checks. Knows nothing of runs, or of where rows are kept.

pub mod evolution;
pub mod merge;
mod plan;
pub mod quality;
mod spool;
mod steps;
mod variables;

pub use limna_query::spark::{quote_name, quote_text};
pub use plan::{ADDED_ACTIONS, ADDED_TRANSFORMERS, Action, Plan, Transformer};
pub use spool::{Rows, Spool, Spooled};
pub use steps::{Environment, check_syntax, check_transformers, transform, transform_so_far};
pub use variables::Variables;

/// A step's `options` and `runtimeOptions`.
type Options = std::collections::BTreeMap<String, String>;
