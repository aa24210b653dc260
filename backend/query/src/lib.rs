//! SQL over a lake's data objects, on DataFusion. A query can name nothing but what its [`Catalog`] holds.

mod catalog;
mod continuous;
mod documents;
mod engine;
mod errors;
mod fetched;
mod fixes;
mod members;
mod microseconds;
mod scan;
pub mod spark;
mod table_functions;
mod unnest_keys;
mod windows;
mod writing;

pub use catalog::{AsOf, Batches, Catalog, Relation, Source};
pub use continuous::{Arrival, ContinuousQuery, Followed, History, Report};
pub use documents::Mapping;
pub use engine::{Engine, QueryResult};
pub use fetched::{Part, Wanted};
pub use windows::Results;
pub use writing::{IfExists, Writing};
