//! SQL over a lake's data objects, on DataFusion. A query can name nothing but what its [`Catalog`] holds.

mod catalog;
mod engine;
mod errors;
mod microseconds;
mod row_query;
mod scan;
mod table_functions;

pub use catalog::{Batches, Catalog, Relation, Source};
pub use engine::{Engine, QueryResult};
pub use row_query::RowQuery;
