//! The lineage graph as a picture and an editor: its layout, what may be connected, and the edits that gestures stand
//! for. It does no I/O and also builds for the browser.

mod connecting;
mod graph;
mod layout;
mod network;
pub mod recipes;
mod svg;
mod tools;

pub use graph::{Direction, Edge, EdgeKind, Graph, Node, NodeKind, Showing};
pub use layout::{Layout, Memory, Point, Rect};
pub use network::network_layout;
pub use svg::svg;
pub use tools::{Added, Tool, ToolKind};
