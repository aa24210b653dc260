//! What whoever runs a lake does with it as a whole.

mod backup;
mod check;
pub(crate) mod parts;
