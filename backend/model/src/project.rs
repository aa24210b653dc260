//! What a lake's configuration declares.

use std::time::Duration;

use crate::names::same_id;
use crate::{Decoding, MovingPoint, Zone};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Project {
    pub data_objects: Vec<DataObject>,
    pub actions: Vec<Action>,
    pub limits: Limits,
}

#[derive(Clone, Debug, PartialEq)]
pub struct DataObject {
    pub id: String,
    pub zone: Zone,
    pub description: Option<String>,
    pub tags: Vec<String>,
    pub kind: DataObjectKind,
}

#[derive(Clone, Debug, PartialEq)]
pub enum DataObjectKind {
    /// Keeps imported files and pushed messages as they came.
    Stream(Decoding),
    Table {
        /// The Delta table's folder under `data/tables`.
        table_name: String,
        moving_point: Option<MovingPoint>,
    },
}

/// Copies the records of a stream into a table as they arrive.
#[derive(Clone, Debug, PartialEq)]
pub struct Action {
    pub id: String,
    pub input_id: String,
    pub output_id: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Limits {
    /// Pushed rows go to Delta once the oldest has waited this long …
    pub flush_after: Duration,
    /// … or once a table's messages and rows take this much memory.
    pub flush_bytes: u64,
    /// The temporary container's size, for all tables together.
    pub container_bytes: u64,
    /// The memory that all running queries share before they spill to disk.
    pub query_bytes: u64,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            flush_after: Duration::from_secs(10),
            flush_bytes: 64 << 20,
            container_bytes: 512 << 20,
            query_bytes: 2 << 30,
        }
    }
}

impl Project {
    pub fn data_object(&self, id: &str) -> Option<&DataObject> {
        self.data_objects.iter().find(|object| same_id(&object.id, id))
    }

    /// The action that reads or writes a data object.
    pub fn action_of(&self, id: &str) -> Option<&Action> {
        self.actions.iter().find(|action| same_id(&action.input_id, id) || same_id(&action.output_id, id))
    }
}

impl DataObject {
    pub fn decoding(&self) -> Option<&Decoding> {
        match &self.kind {
            DataObjectKind::Stream(decoding) => Some(decoding),
            DataObjectKind::Table { .. } => None,
        }
    }

    pub fn table_name(&self) -> Option<&str> {
        match &self.kind {
            DataObjectKind::Table { table_name, .. } => Some(table_name),
            DataObjectKind::Stream(_) => None,
        }
    }

    pub fn moving_point(&self) -> Option<&MovingPoint> {
        match &self.kind {
            DataObjectKind::Table { moving_point, .. } => moving_point.as_ref(),
            DataObjectKind::Stream(_) => None,
        }
    }
}
