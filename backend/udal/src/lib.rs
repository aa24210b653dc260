//! The unified data access layer. [`Lake`] is the one way into a lake, for every kind of client.

mod archive;
mod configuration;
mod container;
mod drafts;
mod flush;
mod import;
mod intake;
mod lake;
mod landing;
mod listings;
mod metrics;
mod pipelines;
mod recovery;
mod room;
mod sql;
mod subscriptions;
mod summary;
mod target;

pub use import::ImportUpdate;
pub use intake::{MAX_MESSAGE_BYTES, Push};
pub use lake::{Caller, Lake, OpenOptions};
pub use limna_query::QueryResult;
pub use limna_transform::{Extensions, Options, Transformer, TransformerError};
pub use listings::Original;
pub use metrics::Metric;
pub use pipelines::RunEvents;
pub use subscriptions::{Start, Subscription, SubscriptionEvent};
