//! Moving points and moving numbers as SQL has them. Measures are metres and seconds over the ground.

mod approach;
mod areas;
mod cleaning;
mod crossings;
mod lines;
mod measures;
mod shape;
mod stops;
mod temporal;

pub use self::crossings::Crossing;
pub use self::lines::Line;
pub use self::shape::{Location, Shape, ShapeBuilder};
pub use self::stops::Stop;
pub use self::temporal::{ALWAYS, Built, MovingNumber, Position, Span, Temporal, Times, Trip, seconds};
