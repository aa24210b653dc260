//! The file with the nodes that people have placed by hand. It is apart from the configuration, so that moving a node
//! changes no pipeline.

use std::collections::BTreeMap;

use limna_model::wire::Position;
use limna_model::{Error, Result};

pub const FILE: &str = "layout.json";

/// By entry, as in `actions.clean`.
pub(crate) type Positions = BTreeMap<String, Position>;

pub(crate) fn read(text: Option<&str>) -> Result<Positions> {
    let broken =
        |cause| Error::invalid(format!("{FILE} has no positions that can be read: {cause}. Correct or delete it."));
    text.map_or_else(|| Ok(Positions::new()), |text| serde_json::from_str(text).map_err(broken))
}

/// A line for each node, so that a diff shows just those that moved.
pub(crate) fn write(positions: &Positions) -> String {
    let line = |(entry, Position { lane, x, y }): (&String, &Position)| {
        format!("\n  {}: {{ \"lane\": \"{lane}\", \"x\": {x}, \"y\": {y} }}", serde_json::Value::from(entry.as_str()))
    };
    format!("{{{}\n}}\n", positions.iter().map(line).collect::<Vec<_>>().join(","))
}
