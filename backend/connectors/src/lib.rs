//! Outside systems: folders, web services, databases, brokers and child processes. Each yields or takes bytes or batches.

pub mod agent;
mod airbyte;
mod calls;
mod child;
mod confinement;
pub mod database;
pub mod feeds;
pub mod files;
pub mod object;
pub mod oidc;
pub mod outside;
pub mod python;
mod secrets;
pub mod web;

pub use calls::Calls;
pub use confinement::Confinement;
pub use secrets::Secrets;
