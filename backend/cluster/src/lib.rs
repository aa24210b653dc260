//! Runs the heavy parts of plans on Apache Ballista.
//!
//! The lake's process plans, with its user's rules, and sends what it has planned. So a worker knows no catalog and no user.

mod client;
mod codec;
mod failures;
mod job;
mod placed;
mod placing;
mod processes;
mod step;
mod task;

pub use client::Client;
pub use processes::{WorkerOptions, run_scheduler, run_worker};

/// A plan lists its files, of which there may be very many.
const MOST_MESSAGE_BYTES: u32 = 256 << 20;
/// Each job goes by it, so that a worker can refuse one that it might understand otherwise.
const PROGRAM: &str = concat!("limna ", env!("CARGO_PKG_VERSION"));
