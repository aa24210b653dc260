//! The graph of a configuration, and drafts of it.

use std::collections::BTreeMap;
use std::fmt::{self, Display};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{ColumnSummary, Finding};
use crate::Zone;

/// How a stand-in for a secret starts.
pub const HIDDEN: &str = "###HIDDEN#";

wire_types! {
    #[derive(Copy, Eq, Hash, PartialOrd, Ord)]
    pub enum Section {
        Connections,
        DataObjects,
        Actions,
    }

    /// A connection, data object or action.
    #[derive(Eq, Hash, PartialOrd, Ord)]
    pub struct Entry {
        pub section: Section,
        pub id: String,
    }

    /// One step of the path to a setting.
    #[derive(Eq, Hash)]
    #[serde(untagged)]
    pub enum Key {
        Index(usize),
        Name(String),
    }

    /// Where a person has put a node: its top left corner, from the left edge of a lane.
    #[derive(Copy, Eq)]
    pub struct Position {
        pub lane: Zone,
        pub x: i32,
        pub y: i32,
    }

    #[derive(Default)]
    pub struct Flow {
        /// Those with faults too.
        pub nodes: Vec<FlowNode>,
        /// False if a file is not HOCON. The nodes are then those of the configuration in force.
        pub is_readable: bool,
        pub errors: Vec<Finding>,
        pub warnings: Vec<Finding>,
        pub files: Vec<String>,
        /// Changes whenever a saved file does.
        pub version: String,
        /// Whether the caller may send drafts.
        pub may_edit: bool,
    }

    pub struct FlowNode {
        pub entry: Entry,
        #[serde(rename = "type")]
        pub type_name: String,
        /// Of a data object: as stated, or else as placed.
        pub zone: Option<Zone>,
        pub states_zone: bool,
        /// Of an action or a view: ids of data objects, as it spells them.
        pub inputs: Vec<String>,
        pub recursive_inputs: Vec<String>,
        pub outputs: Vec<String>,
        /// Of a data object: its connection's id, or its source's.
        pub connection: Option<String>,
        /// Of an action: the name of each transformer, or else its type. Of a view: the type of each rule.
        pub steps: Vec<String>,
        /// Of an action: it passes on a stream's rows as they arrive.
        pub is_streaming: bool,
        /// Of a replicated table: the id of its set.
        pub set: Option<String>,
        pub feed: Option<String>,
        pub position: Option<Position>,
    }

    /// The files that differ from the saved ones. The server keeps no draft: each request brings it.
    #[derive(Default)]
    pub struct Draft {
        pub files: Vec<DraftFile>,
    }

    /// Both texts have stand-ins for the secrets that are saved.
    pub struct DraftFile {
        pub name: String,
        /// The saved text that the draft was made from. Null for a new file.
        pub base: Option<String>,
        pub text: String,
    }

    #[serde(tag = "edit", rename_all_fields = "camelCase")]
    pub enum Edit {
        /// Into the file of `beside`, or else `config/pipelines.conf`.
        Add { entry: Entry, settings: Value, beside: Option<Entry> },
        /// Refused for a value that comes from elsewhere, unless it `overrides`.
        Set { entry: Entry, path: Vec<Key>, value: Value, #[serde(default)] overrides: bool },
        Remove { entry: Entry, path: Vec<Key> },
        /// Adds an item to the end of a list.
        Push { entry: Entry, path: Vec<Key>, value: Value },
        /// Exchanges the item at the path with the next.
        Swap { entry: Entry, path: Vec<Key> },
        /// References follow, and stored data stays where it is.
        Rename { entry: Entry, id: String },
        /// Each with the id of its copy. Copies refer to each other where the originals do.
        Duplicate { entries: Vec<(Entry, String)> },
        /// Actions lose their connections to them.
        Delete { entries: Vec<Entry> },
        /// Null leaves a node to the automatic layout.
        Place { entries: Vec<(Entry, Option<Position>)> },
        /// `from` is the text that it was typed over. What has changed since that is merged in.
        Write { file: String, text: String, #[serde(default)] from: Option<String> },
    }

    #[derive(Default)]
    #[serde(default, deny_unknown_fields)]
    pub struct EditRequest {
        pub draft: Draft,
        /// All or none are made.
        pub edits: Vec<Edit>,
    }

    #[derive(Default)]
    pub struct Edited {
        /// With what has been saved meanwhile merged in, where that is possible.
        pub draft: Draft,
        pub flow: Flow,
        pub changes: Vec<FileChange>,
        pub conflicts: Vec<Conflict>,
    }

    pub struct FileChange {
        pub file: String,
        /// The hunks of a unified diff.
        pub patch: String,
    }

    /// The draft and someone else have changed the same lines.
    pub struct Conflict {
        /// The draft's lines and the saved ones, for each such place.
        pub places: Vec<(String, String)>,
        /// Either of these, put into the draft, resolves it. Both have all the other changes.
        pub keeping_draft: DraftFile,
        pub keeping_saved: DraftFile,
    }

    #[serde(deny_unknown_fields)]
    pub struct EntryRequest {
        #[serde(default)]
        pub draft: Draft,
        pub entry: Entry,
    }

    pub struct EntrySettings {
        /// With substitutions resolved, each single value as text, and secrets hidden.
        pub settings: Value,
        /// Of the values that are not plainly written in the entry.
        pub origins: Vec<Origin>,
        pub file: Option<String>,
        pub line: Option<u64>,
    }

    pub struct Origin {
        pub path: Vec<Key>,
        /// Such as `${defaults}`.
        pub written: String,
        /// Where it is defined. For a variable of the environment, where it is used.
        pub file: String,
        pub line: u64,
    }

    #[serde(deny_unknown_fields)]
    pub struct TextRequest {
        #[serde(default)]
        pub draft: Draft,
        pub file: String,
    }

    /// What the init phase finds.
    #[derive(Default)]
    pub struct Checked {
        pub errors: Vec<Finding>,
        pub warnings: Vec<Finding>,
        /// The columns that each data object will have, where they are known.
        pub columns: BTreeMap<String, Vec<ColumnSummary>>,
        pub column_lineage: Vec<ColumnLink>,
    }

    /// The values of one column are computed from those of another.
    #[derive(Eq, PartialOrd, Ord)]
    pub struct ColumnLink {
        pub from_object: String,
        pub from_column: String,
        pub to_object: String,
        pub to_column: String,
        pub action: String,
        /// The values are passed on as they are.
        #[serde(default)]
        pub is_unchanged: bool,
    }

    #[serde(deny_unknown_fields)]
    pub struct PreviewRequest {
        #[serde(default)]
        pub draft: Draft,
        pub entry: Entry,
        /// Of an action: after how many of its transformers. By default, all.
        #[serde(default)]
        pub steps: Option<usize>,
        /// At most 1,000. With none, no data is read.
        pub rows: usize,
    }

    #[derive(Default)]
    pub struct Preview {
        pub columns: Vec<ColumnSummary>,
        /// The first rows, as text.
        pub rows: Vec<Vec<Option<String>>>,
        /// What a further step could read, by name.
        pub views: Vec<(String, Vec<ColumnSummary>)>,
        /// Why there are no rows to show.
        pub obstacle: Option<String>,
        /// The obstacle is a table that has had no rows yet, so a later preview may have some.
        pub awaits_rows: bool,
    }

    pub struct ConnectionTest {
        pub works: bool,
        pub message: String,
    }
}

impl Section {
    pub const ALL: [Self; 3] = [Self::Connections, Self::DataObjects, Self::Actions];

    pub fn key(self) -> &'static str {
        match self {
            Self::Connections => "connections",
            Self::DataObjects => "dataObjects",
            Self::Actions => "actions",
        }
    }
}

impl Entry {
    pub fn object(id: impl Into<String>) -> Self {
        Self { section: Section::DataObjects, id: id.into() }
    }

    pub fn action(id: impl Into<String>) -> Self {
        Self { section: Section::Actions, id: id.into() }
    }

    /// The entry that a path such as `actions.clean.transformers[0]` lies in, and the rest of the path.
    pub fn of_path(path: &str) -> Option<(Self, &str)> {
        let (section, rest) = path.split_once('.')?;
        let (id, rest) = rest.split_once('.').unwrap_or((rest, ""));
        let section = Section::ALL.into_iter().find(|own| own.key() == section)?;
        Some((Self { section, id: id.to_owned() }, rest))
    }
}

impl Display for Entry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.section.key(), self.id)
    }
}

impl Key {
    /// `transformers[0].code`, as a finding has it.
    pub fn joined(path: &[Self]) -> String {
        let step = |text: String, key: &Self| match key {
            Self::Index(index) => format!("{text}[{index}]"),
            Self::Name(name) if text.is_empty() => name.clone(),
            Self::Name(name) => format!("{text}.{name}"),
        };
        path.iter().fold(String::new(), step)
    }

    pub fn follow<'a>(path: &[Self], value: &'a Value) -> Option<&'a Value> {
        path.iter().try_fold(value, |value, key| match key {
            Self::Index(index) => value.get(index),
            Self::Name(name) => value.get(name),
        })
    }
}

impl From<&str> for Key {
    fn from(name: &str) -> Self {
        Self::Name(name.to_owned())
    }
}

impl From<usize> for Key {
    fn from(index: usize) -> Self {
        Self::Index(index)
    }
}
