//! Tests of the real program, as one binary so that they link once.

#![allow(clippy::unwrap_used, unreachable_pub)]

mod catalog;
#[cfg(feature = "cluster")]
mod cluster;
mod command_line;
mod crashes;
mod files;
mod graphs;
mod hosted;
mod http;
mod imports;
mod landing;
mod live;
mod moving;
mod open_storage;
mod pipelines;
mod reach;
mod released;
mod replication;
mod research;
mod sql;
mod streams;
mod subscriptions;
mod support;
mod tutorial;
mod upkeep;
