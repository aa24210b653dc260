//! The entries that a server sends an agent, and how the agent joins them to its own file.

use hocon::HoconValue;
use limna_model::names::free_name;
use limna_model::settings::{AGENT_FILE, Agent, Described, SaveMode};
use limna_model::wire::{Entry, Section};
use limna_model::{Action, Context, DataObject, Error, Result};
use serde_json::{Map, Value, json};

use crate::Parsed;
use crate::foreign::same_key;
use crate::load::project;
use crate::owned::Owners;
use crate::trial::{put, text};
use crate::validate::{Validation, empty_block, fields};

/// Those of an action that say which rows it makes. The others are about writing them, which the server does.
const OF_READING: [&str; 8] = [
    "transformer",
    "transformers",
    "mainInputId",
    "mainOutputId",
    "inputIdsToIgnoreFilter",
    "executionMode",
    "metadata",
    // Some need an input to be counted before it is filtered.
    "expectations",
];
const TABLE: &str = "DeltaLakeTableDataObject";

/// With no substitutions, by which a server could read the agent's own settings.
fn as_hocon(value: &Value) -> HoconValue {
    match value {
        Value::Object(members) => {
            HoconValue::Object(members.iter().map(|(key, own)| (key.clone(), as_hocon(own))).collect())
        }
        Value::Array(items) => HoconValue::Array(items.iter().map(as_hocon).collect()),
        Value::String(own) => text(own),
        other => text(&other.to_string()),
    }
}

impl Parsed {
    fn some_settings(&self, entry: &Entry, is_sent: impl Fn(&str) -> bool) -> Map<String, Value> {
        let all = if let Some(Value::Object(all)) = self.settings(entry) { all } else { Map::new() };
        all.into_iter().filter(|(key, _)| is_sent(key)).collect()
    }

    /// A stream gets an action and a table that only make it whole.
    pub fn object_for_agent(&self, object: &DataObject) -> Value {
        let (id, entry) = (&object.id, Entry::object(&object.id));
        if !object.is_stream() {
            return json!({ "dataObjects": { id: self.some_settings(&entry, |key| key != "zone") } });
        }
        let table = free_name("rows", |own| own.eq_ignore_ascii_case(id));
        let mut stream = self.some_settings(&entry, |key| ["type", "source", "format"].contains(&key));
        // The agent only has to know that each is a line.
        stream.extend(object.is_change_log().then(|| ("format".to_owned(), "jsonl".into())));
        json!({
            "dataObjects": { id: stream, &table: { "type": TABLE } },
            "actions": { "take": { "type": "CopyAction", "inputId": id, "outputId": table } },
        })
    }

    /// Each output stands as a table that is never written.
    pub fn action_for_agent(&self, action: &Action) -> Value {
        let (declared, mut objects) = (|id: &String| self.project.data_object(id), Map::new());
        for input in action.input_ids().iter().filter_map(declared) {
            objects.insert(input.id.clone(), self.object_for_agent(input)["dataObjects"][&input.id].take());
        }
        for output in action.output_ids().iter().filter_map(declared) {
            let mode = if action.save_mode(output) == SaveMode::Merge { "Merge" } else { "Overwrite" };
            let table = json!({ "primaryKey": output.primary_key() });
            objects.insert(
                output.id.clone(),
                json!({ "type": TABLE, "table": table, "saveMode": mode, "partitions": output.partitions() }),
            );
        }
        let mut own = self.some_settings(&Entry::action(&action.id), |key| OF_READING.contains(&key));
        own.get_mut("executionMode")
            .and_then(Value::as_object_mut)
            .map(|mode| mode.shift_remove("alternativeOutputId"));
        let ends = [
            ("type", "CustomDataFrameAction".into()),
            ("inputIds", json!(action.input_ids())),
            ("outputIds", json!(action.output_ids())),
        ];
        own.extend(ends.map(|(key, value)| (key.to_owned(), value)));
        let options =
            Map::from_iter(self.project.global.spark_options.iter().map(|(key, own)| (key.clone(), json!(own))));
        json!({ "dataObjects": objects, "actions": { &action.id: own }, "sparkOptions": options })
    }

    /// Of an agent's own file, with what its server has sent. Fails with the first fault.
    pub fn with_order(&self, entries: &Value) -> Result<Self> {
        let mut root = self.root.clone().unwrap_or_else(empty_block);
        for section in [Section::DataObjects, Section::Actions] {
            for (id, settings) in entries[section.key()].as_object().into_iter().flatten() {
                put(&mut root, &Entry { section, id: id.clone() }, as_hocon(settings));
            }
        }
        if let (HoconValue::Object(root), Some(options)) = (&mut root, entries.get("sparkOptions"))
            && let HoconValue::Object(global) = root.entry("global".to_owned()).or_insert_with(empty_block)
        {
            global.insert("sparkOptions".to_owned(), as_hocon(options));
        }
        let mut validation = Validation::default();
        let project = project(&root, &Owners::new(), &mut validation)?;
        validation.errors.into_iter().next().map_or(Ok(Self { project, ..Self::empty()? }), Err)
    }

    /// Of an agent's own file. Any fault in it is an error, since it might lift a limit.
    pub fn agent_settings(&self) -> Result<Agent> {
        let all = self.root.as_ref().and_then(fields).unwrap_or_default();
        let own = all.into_iter().filter(|(key, _)| !same_key(key, "connections") && *key != "global");
        let own = HoconValue::Object(own.map(|(key, value)| (key.to_owned(), value.clone())).collect());
        let mut validation = Validation::default();
        let checked = validation.check(&own, &Agent::shape(), "");
        let faults =
            Vec::from_iter(self.errors.iter().map(ToString::to_string).chain(validation.of_whole_file(&self.places)));
        match checked.filter(|_| faults.is_empty()) {
            Some(checked) => serde_json::from_value(checked).or_bug(),
            None => Err(Error::invalid(faults.join("\n")).within(format_args!("Mend {AGENT_FILE}"))),
        }
    }
}
