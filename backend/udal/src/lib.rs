//! The unified data access layer. [`Lake`] is the one way into a lake, for every kind of client.

mod ancestry;
mod archive;
mod catalog;
mod configuration;
mod container;
mod drafts;
mod flush;
mod import;
mod intake;
mod lake;
mod landing;
mod live;
mod metrics;
mod originals;
mod pipelines;
mod profiles;
mod recovery;
mod room;
mod rows;
mod sql;
mod summary;
mod system;
mod target;
mod versions;

pub use import::ImportUpdate;
pub use intake::{MAX_MESSAGE_BYTES, Push};
pub use lake::{Caller, Lake, OpenOptions};
pub use limna_catalog::Attachment;
pub use limna_query::QueryResult;
pub use limna_transform::{Extensions, Options, Transformer, TransformerError};
pub use live::{EventKind, Start, Subscription, SubscriptionEvent};
pub use metrics::Metric;
pub use originals::Original;
pub use pipelines::RunEvents;
pub use rows::ObjectRows;
