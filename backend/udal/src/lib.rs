//! The unified data access layer. [`Lake`] is the one way into a lake, for every kind of client.

mod archive;
mod configuration;
mod container;
mod flush;
mod import;
mod intake;
mod lake;
mod landing;
mod listings;
mod metrics;
mod recovery;
mod room;
mod sql;
mod subscriptions;
mod summary;

pub use import::ImportUpdate;
pub use intake::{MAX_MESSAGE_BYTES, Push};
pub use lake::{Caller, Lake};
pub use limna_query::QueryResult;
pub use listings::Original;
pub use metrics::Metric;
pub use subscriptions::{Start, Subscription, SubscriptionEvent};
