//! What the map asks for, and what the research zone keeps.

use serde::{Deserialize, Serialize};

use crate::Zone;

wire_types! {
    #[serde(deny_unknown_fields)]
    pub struct FixesRequest {
        /// Its columns are `id`, `t`, `lon`, `lat`, the numbers `color` and `size`, and `label`. The last three may be null.
        pub sql: String,
        /// Microseconds since 1970, up to but not with the second.
        pub period: [i64; 2],
        /// West, south, east and north. West is east of east if that spans 180°.
        pub area: [f64; 4],
        pub max_gap_seconds: u64,
        /// At most 2 million.
        pub most_fixes: usize,
        /// More fixes than that are simplified, to within half a pixel at this zoom.
        pub zoom: f64,
        /// Simplifying keeps each fix at which `color` has changed by more than this.
        #[serde(default)]
        pub color_step: f32,
    }

    #[derive(Copy, Eq, PartialOrd, Ord)]
    pub enum Detail {
        Every,
        Simplified,
        /// Even simplified they are more than was asked for, so none are sent.
        TooMany,
    }

    /// Bounds on a table's fixes from its statistics, which may be wider than the fixes are. Null where those do not tell.
    #[derive(Default)]
    pub struct RoughExtent {
        /// Microseconds since 1970.
        pub period: Option<[i64; 2]>,
        /// West, south, east and north.
        pub area: Option<[f64; 4]>,
    }

    #[derive(Copy, Eq, Hash)]
    pub enum SavedKind {
        Queries,
        Maps,
    }

    /// The names of what the lake's folder `research/` holds.
    #[derive(Default)]
    pub struct Research {
        pub queries: Vec<String>,
        pub maps: Vec<String>,
        pub basemaps: Vec<String>,
    }

    #[serde(deny_unknown_fields)]
    pub struct SavedText {
        pub text: String,
        /// When saving: whether it may take the place of one that has its name.
        #[serde(default)]
        pub replaces: bool,
    }

    #[serde(deny_unknown_fields)]
    pub struct Promotion {
        pub sql: String,
        /// The id of the table that the action writes.
        pub name: String,
        pub zone: Zone,
    }
}

impl Detail {
    pub const HEADER: &str = "limna-detail";
    pub const ALL: [Self; 3] = [Self::Every, Self::Simplified, Self::TooMany];

    pub fn name(self) -> &'static str {
        ["every", "simplified", "too-many"][self as usize]
    }
}

impl SavedKind {
    pub fn name(self) -> &'static str {
        ["queries", "maps"][self as usize]
    }

    pub fn noun(self) -> &'static str {
        ["query", "map"][self as usize]
    }

    pub fn file_ending(self) -> &'static str {
        ["sql", "json"][self as usize]
    }
}
