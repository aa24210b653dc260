//! The types that a program built on Limna adds. They are the same for all lakes of a process.

use std::sync::OnceLock;

use serde::Deserialize;
use serde_json::Value;

use super::{CustomSettings, SaveMode, Table, TableWriting, Transforming, Type};

/// Each with the title of its family.
static TYPES: OnceLock<Vec<(&'static str, Type)>> = OnceLock::new();

/// Only the first call counts.
pub fn add_types(types: Vec<(&'static str, Type)>) {
    TYPES.get_or_init(|| types);
}

/// None until [`add_types`] is called.
pub fn added_types() -> Option<&'static [(&'static str, Type)]> {
    TYPES.get().map(Vec::as_slice)
}

/// For the workbench, which is handed the server's as JSON.
pub fn learn_types(types: &Value) {
    TYPES.get_or_init(|| Vec::deserialize(&*Box::leak(Box::new(types.clone()))).unwrap_or_default());
}

/// Settings that have been checked against their type's description.
#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct Added {
    #[serde(rename = "@type")]
    name: String,
    #[serde(rename = "@values")]
    pub values: Value,
}

impl Added {
    pub fn type_name(&self) -> &str {
        &self.name
    }
}

blocks! {
    pub struct AddedEnds {
        /// The data objects to read.
        input_ids: Vec<String> => Object,
        /// The data objects to write.
        output_ids: Vec<String> => Object,
    }

    pub struct AddedTable {
        /// The table's key.
        table: AddedKey,
        /// What a write does with the rows that are there.
        save_mode: SaveMode = "Overwrite",
        /// Columns whose values count as partitions.
        partitions: Vec<String> => Column,
        /// Lets a write add, lack and widen columns.
        allow_schema_evolution: bool,
    }

    pub struct AddedKey {
        /// The columns that identify a row.
        primary_key: Vec<String> => Column,
    }
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(from = "WrittenObject")]
pub struct AddedObject {
    pub own: Added,
    /// Of a type that was added as a table.
    pub writing: Option<TableWriting>,
    pub partitions: Vec<String>,
}

#[derive(Deserialize)]
struct WrittenObject {
    #[serde(flatten)]
    own: Added,
    #[serde(flatten)]
    table: Option<AddedTable>,
}

impl From<WrittenObject> for AddedObject {
    fn from(WrittenObject { own, table }: WrittenObject) -> Self {
        let Some(AddedTable { table: AddedKey { primary_key }, save_mode, partitions, allow_schema_evolution }) = table
        else {
            return Self { own, writing: None, partitions: Vec::new() };
        };
        let table = Table { name: None, db: None, catalog: None, primary_key, query: None, foreign_keys: Vec::new() };
        Self { own, writing: Some(TableWriting { table, save_mode, allow_schema_evolution }), partitions }
    }
}

impl AddedObject {
    pub fn type_name(&self) -> &str {
        self.own.type_name()
    }
}

/// It is read and written as a CustomDataFrameAction is, whose first input is the main one.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(from = "WrittenAction")]
pub struct AddedAction {
    pub own: Added,
    pub custom: CustomSettings,
}

#[derive(Deserialize)]
struct WrittenAction {
    #[serde(flatten)]
    own: Added,
    #[serde(flatten)]
    ends: AddedEnds,
}

impl From<WrittenAction> for AddedAction {
    fn from(WrittenAction { own, ends: AddedEnds { input_ids, output_ids } }: WrittenAction) -> Self {
        let custom = CustomSettings {
            transforming: Transforming { transformers: Vec::new(), transformer: None, expectations: Vec::new() },
            main_input_id: input_ids.first().cloned(),
            main_output_id: None,
            recursive_input_ids: Vec::new(),
            input_ids_to_ignore_filter: Vec::new(),
            input_ids,
            output_ids,
        };
        Self { own, custom }
    }
}

impl AddedAction {
    pub fn type_name(&self) -> &str {
        self.own.type_name()
    }
}
