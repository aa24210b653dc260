//! The maths of moving points, from tracks to the pixels that show them.
//! It does no I/O, knows no query engine, and also builds for the browser.
//!
//! Times are microseconds since 1970 and positions are doubles until they are relative to the screen.

mod camera;
mod chunk;
mod fleet;
mod gaps;
mod playback;
mod scene;
pub mod sphere;
mod ticks;
pub mod trips;
pub mod wgs84;

pub use camera::{Bounds, Camera, lonlat_from_world, world_from_lonlat, world_px_at};
pub use chunk::{Gatherer, Reading, Window};
pub use fleet::{Fix, Fleet, Link, Pose, Track};
pub use gaps::propose_max_gap_secs;
pub use playback::{Mode, Playback};
pub use scene::{Marker, Scene, SceneSettings, Stroke};
pub use ticks::{Tick, time_ticks, utc_from_local};

pub const MICROS_PER_SECOND: i64 = 1_000_000;

/// Whether the coordinates lie on Earth. AIS says "no position" with (181, 91).
pub fn is_possible_position(lon: f64, lat: f64) -> bool {
    lon.abs() <= 180.0 && lat.abs() <= 90.0
}
