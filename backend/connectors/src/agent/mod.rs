//! What an agent has of its own: the link to its server, and a stream's messages on their way there.

mod link;
mod spool;

pub use self::link::Link;
pub use self::spool::{MessageSpool, unframe};
