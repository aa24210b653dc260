//! JSON documents: paths into them, the structure that many have together, and the ways to and from rows.

mod algebra;
mod path;
mod structure;
mod writing;

pub(crate) use self::algebra::object;
pub use self::algebra::{includes, merge, nest};
pub use self::path::{Member, Path, Step, as_text, items, members};
pub use self::structure::{JsonType, Structure};
pub use self::writing::{is_document, of_values};
