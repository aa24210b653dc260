//! What the palette offers, and the entries that each becomes.

use std::sync::OnceLock;

use limna_model::names::{free_name, same_id, sql_name};
use limna_model::wire::{Edit, Entry, FlowNode, Position, Section};
use limna_model::{Zone, settings};
use serde_json::{Value, json};

use crate::recipes::{AGGREGATE, Aggregate, JOIN, Recipe, with_margin};
use crate::{Direction, Graph, NodeKind};

/// Leaves room in an id for what is put around it.
const LONGEST_STEM: usize = 70;

#[derive(Debug, PartialEq, Eq)]
pub struct Tool {
    pub label: &'static str,
    /// One of Lucide's.
    pub icon: &'static str,
    pub type_name: &'static str,
    pub kind: ToolKind,
    /// What its ids start with.
    stem: &'static str,
    /// Of an action: its transformer's type, and what the id of its output ends with.
    step: &'static str,
    result: &'static str,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ToolKind {
    Source,
    Table,
    Action,
}

/// Edits, and the entries that they make. The first is the one to work on next.
pub struct Added {
    pub entries: Vec<Entry>,
    pub edits: Vec<Edit>,
}

const fn object(label: &'static str, icon: &'static str, type_name: &'static str, stem: &'static str) -> Tool {
    Tool { label, icon, type_name, kind: ToolKind::Source, stem, step: "", result: "" }
}

const fn action(
    label: &'static str,
    icon: &'static str,
    type_name: &'static str,
    [stem, result, step]: [&'static str; 3],
) -> Tool {
    Tool { label, icon, type_name, kind: ToolKind::Action, stem, step, result }
}

const COPY: &str = "CopyAction";
const CUSTOM: &str = "CustomDataFrameAction";
const CONTINUOUS: &str = "ContinuousQueryAction";
const TRANSFER: &str = "FileTransferAction";
const REPLICATE: &str = "ReplicateAction";
const STREAM: &str = "StreamDataObject";
const FEED: &str = "feed";
const TABLE_SET: &str = "TableSetDataObject";
pub(crate) const VIEW: &str = "ViewDataObject";
const QUERY: &str = "SQLDfTransformer";

/// Whether an action has a list for its `input` or its `output`.
pub(crate) fn takes_many(type_name: &str, side: &str) -> bool {
    let is_added = || Tool::added().iter().any(|own| own.kind == ToolKind::Action && own.type_name == type_name);
    type_name == CUSTOM || is_added() || (type_name == CONTINUOUS && side == "input")
}

impl Tool {
    const OWN: &[Self] = &[
        Self { kind: ToolKind::Table, ..object("Table", "table-2", "DeltaLakeTableDataObject", "new_table") },
        action("Filter", "funnel", COPY, ["filter", "filtered", "FilterTransformer"]),
        action("Select columns", "columns-3", COPY, ["select", "selected", "WhitelistTransformer"]),
        action("Join", "combine", CUSTOM, [JOIN, "joined", QUERY]),
        action("Aggregate", "sigma", COPY, [AGGREGATE, "totals", QUERY]),
        action("SQL", "terminal", CUSTOM, ["query", "result", QUERY]),
        action("Copy", "copy", COPY, ["copy", "copy", ""]),
        action("Historize", "history", "HistorizeAction", ["historize", "history", ""]),
        action("Deduplicate", "list-checks", "DeduplicateAction", ["deduplicate", "latest", ""]),
        action("Transfer files", "folder-sync", TRANSFER, ["transfer", "files", ""]),
        action("Continuous query", "activity", CONTINUOUS, ["watch", "live", ""]),
        action("Geofence", "fence", CONTINUOUS, ["fence", "events", ""]),
        action("Merge or map", "merge", CONTINUOUS, ["merge", "merged", ""]),
        action("Stream to batch", "boxes", COPY, ["batch", "batches", ""]),
        action("Replicate", "database-zap", REPLICATE, ["mirror", "mirrored", ""]),
        Self { kind: ToolKind::Table, ..object("View with rules", "shield", VIEW, "new_view") },
        object("Set of tables", "database-zap", TABLE_SET, "tables"),
        object("Stream", "files", STREAM, "stream"),
        object("Live feed", "radio", STREAM, FEED),
        object("CSV files", "folder", "CsvFileDataObject", "csv_files"),
        object("JSON files", "folder", "JsonFileDataObject", "json_files"),
        object("Parquet files", "folder", "ParquetFileDataObject", "parquet_files"),
        object("Excel files", "folder", "ExcelFileDataObject", "workbooks"),
        object("XML files", "folder", "XmlFileDataObject", "xml_files"),
        object("Avro files", "folder", "AvroFileDataObject", "avro_files"),
        object("Tracks, maps or photos", "folder", "DetectedFileDataObject", "detected_files"),
        object("Any files", "folder", "RawFileDataObject", "files"),
        object("Database table", "database", "JdbcTableDataObject", "database_table"),
        object("Web service", "globe", "WebserviceFileDataObject", "web_service"),
        object("MQTT topic", "radio-tower", "MqttTopicDataObject", "mqtt_topic"),
        object("Kafka topic", "radio-tower", "KafkaTopicDataObject", "kafka_topic"),
        object("Airbyte source", "plug", "AirbyteDataObject", "airbyte_source"),
    ];

    /// One for each data object and action that the program adds.
    fn added() -> &'static [Self] {
        static ADDED: OnceLock<Vec<Tool>> = OnceLock::new();
        let tool = |(family, own): &(&str, settings::Type)| {
            let label = |ending| own.name.strip_suffix(ending).filter(|own| !own.is_empty()).unwrap_or(own.name);
            let stem = |ending| &*sql_name(label(ending)).leak();
            match *family {
                settings::ObjectType::TITLE => {
                    Some(object(label("DataObject"), "puzzle", own.name, stem("DataObject")))
                }
                settings::ActionType::TITLE => {
                    Some(action(label("Action"), "puzzle", own.name, [stem("Action"), "result", ""]))
                }
                _ => None,
            }
        };
        settings::added_types().map_or(&[], |types| ADDED.get_or_init(|| types.iter().filter_map(tool).collect()))
    }

    pub fn all() -> impl Iterator<Item = &'static Self> + Clone {
        Self::OWN.iter().chain(Self::added())
    }

    pub(crate) fn copy() -> &'static Self {
        Self::OWN.iter().find(|tool| tool.stem == "copy").unwrap_or(&Self::OWN[0])
    }

    /// The one that an entry is most like.
    pub fn of(node: &FlowNode) -> &'static Self {
        let is_step = |tool: &&Self| {
            let is_named = [JOIN, AGGREGATE].contains(&tool.stem);
            node.steps.first().is_some_and(|step| if is_named { step == tool.stem } else { step == tool.step })
        };
        let has_steps = [COPY, CUSTOM].contains(&node.type_name.as_str()) && !node.steps.is_empty();
        let by_type = |tool: &&Self| match has_steps || node.type_name == CUSTOM {
            true => tool.stem == "query",
            false => tool.step.is_empty() && node.type_name.ends_with(tool.type_name),
        };
        let usual = if node.entry.section == Section::Actions { Self::copy() } else { &Self::OWN[0] };
        Self::OWN.iter().filter(|_| has_steps).find(is_step).or_else(|| Self::all().find(by_type)).unwrap_or(usual)
    }

    /// Rows and files do not mix: only a transfer reads a web service or writes to one.
    pub fn can_follow(&self, node: &FlowNode) -> bool {
        let is_any = |type_name: &str, starts: &[&str]| starts.iter().any(|start| type_name.starts_with(start));
        let has_no_files = |type_name: &str| {
            is_any(type_name, &["DeltaLake", "Jdbc", "Mqtt", "Kafka", "Airbyte"])
                || Self::added().iter().any(|own| own.type_name == type_name)
        };
        match (node.entry.section, self.kind) {
            _ if self.stem == FEED => false,
            _ if self.type_name == VIEW => is_any(&node.type_name, &["DeltaLake"]),
            (Section::DataObjects, ToolKind::Action) if self.type_name == REPLICATE => {
                is_any(&node.type_name, &["Stream"])
            }
            (Section::Actions, ToolKind::Source | ToolKind::Table) if node.type_name == REPLICATE => {
                is_any(self.type_name, &["DeltaLake", TABLE_SET])
            }
            _ if [self.type_name, node.type_name.as_str()].contains(&TABLE_SET) => false,
            (Section::DataObjects, ToolKind::Action) if self.type_name == CONTINUOUS || self.stem == "batch" => {
                is_any(&node.type_name, &["DeltaLake", "Stream"])
            }
            (Section::Actions, ToolKind::Source | ToolKind::Table) if node.type_name == CONTINUOUS => {
                is_any(self.type_name, &["DeltaLake", "Stream", "Webservice", "Mqtt", "Kafka"])
            }
            (Section::DataObjects, ToolKind::Action) if self.type_name == TRANSFER => {
                !has_no_files(&node.type_name) && !is_any(&node.type_name, &["Stream", VIEW])
            }
            (Section::DataObjects, ToolKind::Action) => !is_any(&node.type_name, &["Webservice", "Mqtt"]),
            (Section::Actions, ToolKind::Source | ToolKind::Table) if node.type_name == TRANSFER => {
                !has_no_files(self.type_name)
            }
            (Section::Actions, ToolKind::Source | ToolKind::Table) => {
                !is_any(self.type_name, &["Stream", "RawFile", "Detected", "Webservice", "Mqtt", "Airbyte"])
            }
            _ => false,
        }
    }

    /// An analyst's pipelines turn rows of the lake into tables of their own.
    pub fn is_for_analysts(&self) -> bool {
        match self.kind {
            ToolKind::Action => {
                ![CONTINUOUS, TRANSFER, REPLICATE].contains(&self.type_name) && Self::OWN.contains(self)
            }
            _ => *self == Self::OWN[0],
        }
    }

    /// Where it goes if the user points at no lane.
    pub fn usual_lane(&self) -> Zone {
        match self.kind {
            ToolKind::Source if self.type_name == STREAM => Zone::Raw,
            ToolKind::Source => Zone::Landing,
            _ if self.type_name == VIEW => Zone::Access,
            _ => Zone::Adjusted,
        }
    }

    /// The transformer that it starts with.
    pub fn first_step(&self) -> Option<Value> {
        Some(match self.stem {
            _ if self.step.is_empty() => return None,
            "filter" => json!({ "type": self.step, "filterClause": true }),
            JOIN => json!({ "type": self.step, "name": JOIN }),
            AGGREGATE => {
                json!({ "type": self.step, "name": AGGREGATE, "code": with_margin(&Aggregate::default().sql(), None) })
            }
            "query" => json!({ "type": self.step, "code": with_margin("SELECT *\nFROM %{inputViewName}", None) }),
            _ => json!({ "type": self.step }),
        })
    }

    /// What an action starts with, beside its ends and its transformer.
    fn first_settings(&self, input: Option<&str>) -> Value {
        let table = sql_name(input.unwrap_or("input"));
        match self.stem {
            "watch" => {
                let sql = format!(
                    "SELECT RSTREAM window_end(), count(*) AS records\nFROM {table} [RANGE 1 MINUTE SLIDE 1 MINUTE]"
                );
                json!({ "sql": with_margin(&sql, None) })
            }
            "fence" => {
                let areas = "SELECT 'north' AS area, ST_MakeEnvelope(-180, 0, 180, 90) AS geometry";
                json!({ "sql": with_margin(&format!("SELECT *\nFROM fence_events(\n  '{table}',\n  ({areas}),\n  margin => 50\n)"), None) })
            }
            "batch" => json!({
                "executionMode": { "type": "DataObjectStateIncrementalMode" },
                "schedule": { "onInputChange": true, "minRows": 10_000, "maxWait": "1 minute" },
                "saveModeOptions": { "type": "SaveModeGenericOptions", "saveMode": "Append" },
            }),
            _ => json!({}),
        }
    }

    pub fn description(&self) -> &'static str {
        let section = if self.kind == ToolKind::Action { Section::Actions } else { Section::DataObjects };
        let settings::Shape::Block(block) = settings::Shape::of(section) else { return "" };
        match self.stem {
            "filter" => "Keeps the rows for which conditions hold.",
            "select" => "Keeps some of the columns.",
            JOIN => "Adds the columns of another table to the rows that match.",
            AGGREGATE => "Counts, sums and averages, for each group of rows.",
            "fence" => "Tells when objects enter, leave, cross and stay in areas.",
            "merge" => {
                "Passes on the records of any number of streams as they arrive, as they are or under new columns."
            }
            "batch" => "Appends the new rows once there are enough, or they have waited long enough.",
            "query" => "A query on any number of inputs.",
            FEED => "A stream, and the table that its records go into as they arrive.",
            _ => block
                .family
                .iter()
                .flat_map(|family| family.types())
                .find(|own| own.name == self.type_name)
                .map_or("", |own| own.description),
        }
    }
}

impl Graph {
    fn free_entry(&self, section: Section, wanted: &str, also_taken: &[Entry]) -> Entry {
        let entries = || self.nodes.iter().filter_map(|node| node.entry()).chain(also_taken);
        Entry {
            section,
            id: free_name(wanted, |id| entries().any(|own| own.section == section && same_id(&own.id, id))),
        }
    }

    /// The action that makes an object, in whose file and feed the next steps belong. An import's own file is left alone.
    fn maker(&self, object: Option<usize>) -> Option<&FlowNode> {
        let writers = self.next_to(object?, Direction::Upstream).iter().filter(|&&own| self.nodes[own].is_action());
        writers.filter_map(|&writer| self.nodes[writer].written()).find(|writer| !writer.is_streaming)
    }

    fn stem(&self, node: usize) -> String {
        self.nodes[node].name().chars().take(LONGEST_STEM).collect()
    }

    pub(crate) fn add_action(&self, tool: &Tool, input: Option<usize>, output: Option<&str>) -> (Entry, Edit) {
        let wanted = input.map_or(tool.stem.to_owned(), |input| format!("{}-{}", tool.stem, self.stem(input)));
        let (entry, maker) = (self.free_entry(Section::Actions, &wanted, &[]), self.maker(input));
        let mut settings = json!({ "type": tool.type_name });
        for (side, id) in [("input", input.map(|input| self.nodes[input].name())), ("output", output)] {
            match id {
                _ if takes_many(tool.type_name, side) => settings[format!("{side}Ids")] = id.into_iter().collect(),
                Some(id) => settings[format!("{side}Id")] = id.into(),
                None => {}
            }
        }
        for (key, value) in
            tool.first_settings(input.map(|input| self.nodes[input].name())).as_object().into_iter().flatten()
        {
            settings[key] = value.clone();
        }
        if let Some(step) = tool.first_step() {
            settings["transformers"] = json!([step]);
        }
        if let Some(feed) = maker.and_then(|maker| maker.feed.as_ref()) {
            settings["metadata"] = json!({ "feed": feed });
        }
        (entry.clone(), Edit::Add { entry, settings, beside: maker.map(|maker| maker.entry.clone()) })
    }

    /// With no position it is left to the layout, in `lane`.
    pub fn add(&self, tool: &Tool, lane: Zone, position: Option<Position>) -> Added {
        if tool.stem == FEED {
            return self.add_feed(lane, position);
        }
        let (entry, add) = if tool.kind == ToolKind::Action {
            self.add_action(tool, None, None)
        } else {
            let entry = self.free_entry(Section::DataObjects, tool.stem, &[]);
            (
                entry.clone(),
                Edit::Add { entry, settings: json!({ "type": tool.type_name, "zone": lane.name() }), beside: None },
            )
        };
        Added { edits: vec![add, Edit::Place { entries: vec![(entry.clone(), position)] }], entries: vec![entry] }
    }

    /// Named as a first push names them.
    fn add_feed(&self, lane: Zone, position: Option<Position>) -> Added {
        let table = self.free_entry(Section::DataObjects, FEED, &[]);
        let stream = self.free_entry(Section::DataObjects, &format!("{}-source", table.id), &[]);
        let load = self.free_entry(Section::Actions, &format!("load-{}", table.id), &[]);
        let add = |entry: &Entry, settings| Edit::Add { entry: entry.clone(), settings, beside: None };
        let edits = vec![
            add(&stream, json!({ "type": STREAM, "zone": lane.name() })),
            add(&table, json!({ "type": Tool::OWN[0].type_name, "zone": lane.max(Zone::Adjusted).name() })),
            add(&load, json!({ "type": COPY, "inputId": stream.id, "outputId": table.id })),
            Edit::Place { entries: vec![(stream.clone(), position)] },
        ];
        Added { entries: vec![stream, load, table], edits }
    }

    /// After a data object, an action with its output in `lane`, or a view. After an action, just an output.
    /// `positions` are those of the new entries, in their order.
    pub fn add_next(&self, from: usize, tool: &Tool, lane: Zone, positions: &[Position]) -> Result<Added, String> {
        let source = &self.nodes[from];
        let inputs =
            if source.is_action() { self.next_to(from, Direction::Upstream) } else { std::slice::from_ref(&from) };
        for input in inputs.iter().map(|&input| &self.nodes[input]) {
            if let Some(rule) = input.lane.rule_against(lane) {
                return Err(format!("{rule}: {} is in {}, so it cannot feed {lane}.", input.name(), input.lane));
            }
        }
        let (result, type_name) = match (&source.kind, tool.type_name) {
            (NodeKind::Action(action), _) => (Tool::of(action).result, tool.type_name),
            (_, TRANSFER) => (tool.result, "RawFileDataObject"),
            (_, VIEW) => ("view", VIEW),
            _ => (tool.result, Tool::OWN[0].type_name),
        };
        let stem = inputs.first().map_or_else(|| self.stem(from), |&input| self.stem(input));
        let output = self.free_entry(Section::DataObjects, &format!("{stem}_{result}"), &[]);
        let beside =
            if source.is_action() { source.written() } else { self.maker(Some(from)) }.map(|own| own.entry.clone());
        let mut settings = json!({ "type": type_name, "zone": lane.name() });
        if type_name == VIEW {
            settings["inputId"] = source.name().into();
        }
        let mut added =
            Added { edits: vec![Edit::Add { entry: output.clone(), settings, beside }], entries: vec![output.clone()] };
        if let NodeKind::Action(action) = &source.kind {
            added.edits.push(crate::connecting::attach(action, "output", &action.outputs, &output.id)?);
        } else if type_name != VIEW {
            let (entry, add) = self.add_action(tool, Some(from), Some(&output.id));
            added.entries.insert(0, entry);
            added.edits.push(add);
        }
        added.edits.push(Edit::Place {
            entries: added.entries.iter().cloned().zip(positions.iter().copied().map(Some)).collect(),
        });
        Ok(added)
    }

    /// Each node with the position for its copy.
    pub fn duplicate(&self, nodes: &[(usize, Position)]) -> Added {
        let (mut entries, mut pairs, mut places) = (Vec::new(), Vec::new(), Vec::new());
        for &(index, position) in nodes {
            let Some(original) = self.nodes[index].entry() else { continue };
            let copy = self.free_entry(original.section, &format!("{}_copy", self.stem(index)), &entries);
            pairs.push((original.clone(), copy.id.clone()));
            places.push((copy.clone(), Some(position)));
            entries.push(copy);
        }
        Added { entries, edits: vec![Edit::Duplicate { entries: pairs }, Edit::Place { entries: places }] }
    }
}
