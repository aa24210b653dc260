//! JSON documents in SQL: paths into them, their items, and the mappings between them and tables.

mod functions;
mod mapping;
mod paths;
mod tables;

pub(crate) use self::functions::{FromText, register, unnest_documents};
pub use self::mapping::Mapping;
pub(crate) use self::paths::{DocumentPaths, member_function};
pub(crate) use self::tables::register_tables;
