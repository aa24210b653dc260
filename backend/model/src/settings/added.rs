//! The types that a program built on Limna adds. They are the same for all lakes of a process.

use std::sync::OnceLock;

use serde::Deserialize;
use serde_json::Value;

use super::{CustomSettings, Transforming, Type};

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
}

/// It is read and written as a CustomDataFrameAction is, whose first input is the main one.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(from = "Written")]
pub struct AddedAction {
    pub own: Added,
    pub custom: CustomSettings,
}

#[derive(Deserialize)]
struct Written {
    #[serde(flatten)]
    own: Added,
    #[serde(flatten)]
    ends: AddedEnds,
}

impl From<Written> for AddedAction {
    fn from(Written { own, ends: AddedEnds { input_ids, output_ids } }: Written) -> Self {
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
