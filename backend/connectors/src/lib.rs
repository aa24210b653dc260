//! Outside systems: folders, web services, databases, brokers and Python. Each yields or takes bytes or batches.

mod confinement;
pub mod database;
pub mod feeds;
pub mod files;
pub mod oidc;
pub mod python;
mod secrets;
pub mod web;

pub use confinement::Confinement;
pub use secrets::Secrets;
