//! Constraints on rows, and expectations of figures.

mod constraints;
mod expectations;

pub use constraints::Constraints;
pub use expectations::{Figure, judge, measure, ratio};
