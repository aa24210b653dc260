//! Catalog pages and search. A page's path is that of its file without `.md`, such as `dataObjects/ships`.

use serde::{Deserialize, Serialize};

use super::{ActionStatus, Check, Conflict, Finding, ObjectSummary};
use crate::Zone;

wire_types! {
    #[derive(Copy, Eq, Hash, PartialOrd, Ord)]
    pub enum PageKind {
        /// Any page that is about none of the others.
        Topic,
        DataObject,
        Action,
        Term,
        Zone,
        SystemTable,
    }

    #[derive(Eq, Hash)]
    pub struct PageLink {
        pub path: String,
        pub kind: PageKind,
        /// The id of a data object or action, and else the title.
        pub name: String,
        pub zone: Option<Zone>,
    }

    #[derive(Default)]
    pub struct Contents {
        /// Changes whenever a page may have.
        pub revision: u64,
        pub pages: Vec<PageLink>,
        pub tags: Vec<String>,
    }

    pub struct Page {
        /// As in the contents.
        pub revision: u64,
        pub link: PageLink,
        pub title: Option<String>,
        /// From the configuration's `metadata`.
        pub summary: Option<String>,
        pub owner: Option<String>,
        pub subject_area: Option<String>,
        pub tags: Vec<String>,
        /// The file that an edit goes to, from the lake's folder.
        pub file: String,
        /// The markdown, with line feeds. Null if there is none, or it cannot be read.
        pub text: Option<String>,
        pub blocks: Vec<Block>,
        pub columns: Vec<PageColumn>,
        /// Broken front matter, broken links, and described columns that do not exist.
        pub problems: Vec<Finding>,
        pub backlinks: Vec<PageLink>,
        /// Null unless the page is about a data object or an action.
        pub facts: Option<Facts>,
    }

    #[serde(tag = "block", rename_all_fields = "camelCase")]
    pub enum Block {
        /// Has no script, no event handler, and nothing that is fetched from another host.
        Html { html: String },
        Sql { sql: String, shown_as: ShownAs },
    }

    #[derive(Copy, Eq)]
    pub enum ShownAs {
        Table,
        Chart,
        Map,
    }

    #[derive(Default)]
    pub struct PageColumn {
        pub name: String,
        /// Null for one that is only described.
        #[serde(rename = "type")]
        pub type_name: Option<String>,
        pub original_name: Option<String>,
        /// Such as `key` or `longitude`.
        pub roles: Vec<String>,
        /// The markdown of its own description.
        pub text: String,
        /// That, or else the description that it inherits.
        pub html: String,
        /// The data object and the column that it inherits from.
        pub inherited_from: Option<(String, String)>,
    }

    pub struct Facts {
        /// The `type` in the configuration.
        #[serde(rename = "type")]
        pub type_name: String,
        /// Null for an action.
        pub object: Option<ObjectSummary>,
        /// Where the data is, or comes from.
        pub source: Option<String>,
        pub version: Option<i64>,
        pub feed: Option<String>,
        /// What lies just upstream and downstream.
        pub before: Vec<PageLink>,
        pub after: Vec<PageLink>,
        /// A picture of its surroundings, as SVG.
        pub lineage: String,
        pub foreign_keys: Vec<DeclaredKey>,
        /// Of the action, or of the one that wrote the object last.
        pub last_run: Option<ActionStatus>,
        /// The latest outcome of each.
        pub checks: Vec<Check>,
    }

    pub struct DeclaredKey {
        pub columns: Vec<String>,
        /// The id of a data object, or else the table as it was named.
        pub other_object: String,
        pub other_columns: Vec<String>,
    }

    #[serde(deny_unknown_fields)]
    pub struct PageEdit {
        /// The page's `text` when the edit began.
        #[serde(default)]
        pub base: Option<String>,
        pub text: String,
    }

    #[serde(deny_unknown_fields)]
    pub struct ColumnEdit {
        pub column: String,
        /// The column's `text` when the edit began.
        #[serde(default)]
        pub base: String,
        /// Markdown. An empty text removes the description.
        pub text: String,
    }

    pub struct SavedPage {
        /// If there is one, nothing was written.
        pub conflict: Option<Conflict>,
        pub page: Page,
    }

    #[derive(Default)]
    #[serde(default, deny_unknown_fields)]
    #[cfg_attr(feature = "openapi", derive(utoipa::IntoParams), into_params(parameter_in = Query))]
    pub struct SearchRequest {
        /// Words, all of which must be found.
        pub q: String,
        pub zone: Option<Zone>,
        pub tag: Option<String>,
        /// Only data objects with data in `west,south,east,north`.
        pub area: Option<String>,
        /// Only data objects with data from this day or time on.
        pub from: Option<String>,
        /// Only data objects with data up to this time, or to the end of this day.
        pub to: Option<String>,
        /// 20 by default, and 200 at most.
        pub limit: Option<usize>,
    }

    #[derive(Default)]
    pub struct Found {
        pub hits: Vec<Hit>,
        pub total: u64,
        /// Data objects that a filter on area or period had to leave out, since they have no profile yet.
        pub unprofiled: u64,
    }

    pub struct Hit {
        pub link: PageLink,
        /// The column whose name matches best, if the page's own does not.
        pub column: Option<String>,
        /// Some of its text, around the match if that is where it is.
        pub excerpt: String,
    }

    #[derive(Default)]
    pub struct CatalogReport {
        pub pages: u64,
        /// Broken links, broken front matter, and pages and columns that are about nothing.
        pub faults: Vec<Finding>,
        pub undocumented: Vec<Finding>,
    }

    pub struct SiteFile {
        pub path: String,
        pub content: String,
    }
}

impl PageKind {
    /// Each kind with a folder of its own.
    pub const FOLDERS: [(Self, &'static str); 5] = [
        (Self::DataObject, "dataObjects"),
        (Self::Action, "actions"),
        (Self::Term, "glossary"),
        (Self::Zone, "zones"),
        (Self::SystemTable, "system"),
    ];

    pub fn path_of(self, name: &str) -> String {
        let folder = Self::FOLDERS.into_iter().find(|(kind, _)| *kind == self);
        folder.map_or_else(|| name.to_owned(), |(_, folder)| format!("{folder}/{name}"))
    }

    pub fn noun(self) -> &'static str {
        ["topic", "data object", "action", "term", "zone", "system table"][self as usize]
    }

    pub fn heading(self) -> &'static str {
        match self {
            Self::Topic => "Topics",
            Self::DataObject => "Data objects",
            Self::Action => "Actions",
            Self::Term => "Glossary",
            Self::Zone => "Zones",
            Self::SystemTable => "System tables",
        }
    }
}
