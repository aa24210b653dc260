//! Outside systems: folders, web services, databases, brokers and Python. Each yields or takes bytes or batches.

pub mod database;
pub mod feeds;
pub mod files;
pub mod python;
mod secrets;
pub mod web;

pub use secrets::Secrets;
