//! A map as its file has it.

use limna_model::wire::RowFilter;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::Shape;

const VERSION: u32 = 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Kind {
    Moving,
    Tracks,
    /// Points, lines and polygons.
    Shapes,
    Heat,
    Cells,
    Flows,
}

impl Kind {
    pub const ALL: [Self; 6] = [Self::Moving, Self::Tracks, Self::Shapes, Self::Heat, Self::Cells, Self::Flows];

    /// Whether it draws groups of rows.
    pub fn is_summary(self) -> bool {
        matches!(self, Self::Heat | Self::Cells | Self::Flows)
    }
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

fn as_lines<S: Serializer>(text: &str, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(text.split('\n'))
}

fn from_lines<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    Ok(Vec::<String>::deserialize(deserializer)?.join("\n"))
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct LayerSettings {
    /// Without one, it goes by its table's.
    #[serde(skip_serializing_if = "is_default")]
    pub name: String,
    #[serde(skip_serializing_if = "is_default")]
    pub table: Option<String>,
    /// For a layer without a table.
    #[serde(skip_serializing_if = "is_default", serialize_with = "as_lines", deserialize_with = "from_lines")]
    pub sql: String,
    /// The query is continuous.
    #[serde(skip_serializing_if = "is_default")]
    pub live: bool,
    /// Without one, the first that its columns allow.
    #[serde(skip_serializing_if = "is_default")]
    pub kind: Option<Kind>,
    #[serde(skip_serializing_if = "is_default")]
    pub hidden: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub color: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub size: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub label: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub filters: Vec<RowFilter>,
    /// A row with a time shows only from then on.
    #[serde(skip_serializing_if = "is_default")]
    pub follows_time: bool,
}

impl LayerSettings {
    pub fn title(&self) -> &str {
        [self.name.as_str(), self.table.as_deref().unwrap_or_default()]
            .into_iter()
            .find(|own| !own.is_empty())
            .unwrap_or("Query")
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct MapDocument {
    version: u32,
    /// Longitude, latitude and zoom.
    #[serde(skip_serializing_if = "is_default")]
    pub camera: Option<[f64; 3]>,
    /// RFC 3339, or `live`.
    #[serde(skip_serializing_if = "is_default")]
    pub time: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub speed: Option<u64>,
    /// Seconds, or `all`.
    #[serde(skip_serializing_if = "is_default")]
    pub trail: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub period: Option<[String; 2]>,
    #[serde(skip_serializing_if = "is_default")]
    pub loops: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub skips_empty: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub time_zone: Option<String>,
    /// `streets`, `lake:NAME`, or the URL of a style. Without one, the offline basemap.
    #[serde(skip_serializing_if = "is_default")]
    pub basemap: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub shape: Option<Shape>,
    /// The place among the layers of the one whose objects are listed and asked about, if that is not the first with any.
    #[serde(skip_serializing_if = "is_default")]
    pub subject: Option<usize>,
    /// The id of one of its objects.
    #[serde(skip_serializing_if = "is_default")]
    pub selected: Option<String>,
    /// The place of the layer whose rows are open.
    #[serde(skip_serializing_if = "is_default")]
    pub rows_of: Option<usize>,
    /// The topmost first.
    pub layers: Vec<LayerSettings>,
}

impl MapDocument {
    pub fn of_layers(layers: Vec<LayerSettings>) -> Self {
        Self { version: VERSION, layers, ..Self::default() }
    }

    pub fn to_text(&self) -> String {
        serde_json::to_string_pretty(self).unwrap_or_default() + "\n"
    }

    pub fn from_text(text: &str) -> Result<Self, String> {
        let text = text.trim_start_matches('\u{feff}');
        let version = serde_json::from_str::<serde_json::Value>(text).ok().and_then(|json| json["version"].as_u64());
        if version.is_some_and(|version| version > u64::from(VERSION)) {
            return Err("A later version of Limna saved it. Update this one.".to_owned());
        }
        serde_json::from_str(text)
            .map_err(|cause| format!("Its file has a fault: {cause}. Correct it in the lake's research/maps/."))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SAVED: &str = r#"{
  "version": 1,
  "time": "live",
  "layers": [
    {
      "name": "Stops",
      "sql": [
        "SELECT *",
        "FROM stops"
      ],
      "kind": "heat"
    },
    {
      "table": "ships",
      "color": "kind"
    }
  ]
}
"#;

    #[test]
    fn a_file_has_only_what_is_set_and_a_line_for_each_line_of_sql() {
        let map = MapDocument::from_text(SAVED).unwrap();
        assert_eq!((map.layers[0].sql.as_str(), map.layers[1].title()), ("SELECT *\nFROM stops", "ships"));
        assert_eq!(map.to_text(), SAVED);
    }

    #[test]
    fn a_fault_names_its_line_and_a_later_version_says_so() {
        let fault = MapDocument::from_text(&SAVED.replace("color", "colour")).unwrap_err();
        assert!(fault.contains("`colour`") && fault.contains("line 15"), "{fault}");
        assert!(MapDocument::from_text(r#"{"version": 2, "globe": true}"#).unwrap_err().contains("later version"));
    }
}
