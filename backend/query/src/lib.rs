//! SQL over a lake's data objects, on DataFusion. A query can name nothing but what its [`Catalog`] holds.

mod allowance;
mod bounded;
mod boxing;
mod catalog;
pub mod cluster;
mod continuous;
mod documents;
mod engine;
mod errors;
mod fetched;
mod fixes;
mod graphs;
mod in_turn;
mod intervals;
mod members;
mod microseconds;
pub mod postgres;
mod scan;
pub mod spark;
mod stopping;
mod table_functions;
mod unnest_keys;
mod views;
mod windows;
mod writing;

pub use allowance::Allowance;
pub use catalog::{AsOf, Batches, Catalog, Relation, Source};
pub use continuous::{Arrival, ContinuousQuery, Followed, History, Report};
pub use documents::Mapping;
pub use engine::{Engine, QueryResult};
pub use fetched::{Part, Wanted};
pub use limna_functions::wkb_of_text;
pub use views::Rules;
pub use windows::Results;
pub use writing::{IfExists, Writing};
