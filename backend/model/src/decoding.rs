//! How bytes become rows. These types are stored as JSON with the log, so a field may be added but never renamed.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "lowercase")]
pub enum Format {
    /// Delimited text, whatever the separator.
    Csv,
    Json,
    #[serde(rename = "jsonl")]
    JsonLines,
    GeoJson,
    Parquet,
    /// An Arrow IPC stream.
    Arrow,
}

impl Format {
    pub const ALL: [Self; 6] = [Self::Csv, Self::Json, Self::JsonLines, Self::GeoJson, Self::Parquet, Self::Arrow];

    /// The name in the configuration, and the usual file ending.
    pub fn name(self) -> &'static str {
        match self {
            Self::Csv => "csv",
            Self::Json => "json",
            Self::JsonLines => "jsonl",
            Self::GeoJson => "geojson",
            Self::Parquet => "parquet",
            Self::Arrow => "arrow",
        }
    }

    pub fn title(self) -> &'static str {
        match self {
            Self::Csv => "Delimited text",
            Self::Json => "JSON",
            Self::JsonLines => "JSON Lines",
            Self::GeoJson => "GeoJSON",
            Self::Parquet => "Parquet",
            Self::Arrow => "Arrow",
        }
    }

    /// Reads a `Content-Type` or one entry of an `Accept` header.
    pub fn from_media_type(media_type: &str) -> Option<Self> {
        let essence = media_type.split(';').next().unwrap_or_default().trim().to_ascii_lowercase();
        Some(match essence.as_str() {
            "text/tab-separated-values" | "application/csv" => Self::Csv,
            "application/ndjson" | "application/jsonl" | "application/jsonlines" => Self::JsonLines,
            other => return Self::ALL.into_iter().find(|format| format.media_type() == other),
        })
    }

    pub fn media_type(self) -> &'static str {
        match self {
            Self::Csv => "text/csv",
            Self::Json => "application/json",
            Self::JsonLines => "application/x-ndjson",
            Self::GeoJson => "application/geo+json",
            Self::Parquet => "application/vnd.apache.parquet",
            Self::Arrow => "application/vnd.apache.arrow.stream",
        }
    }
}

/// The types that a column can be declared to have.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ColumnType {
    Boolean,
    Bigint,
    Double,
    Date,
    Timestamp,
    String,
}

impl ColumnType {
    pub const ALL: [Self; 6] = [Self::Boolean, Self::Bigint, Self::Double, Self::Date, Self::Timestamp, Self::String];

    pub fn name(self) -> &'static str {
        match self {
            Self::Boolean => "boolean",
            Self::Bigint => "bigint",
            Self::Double => "double",
            Self::Date => "date",
            Self::Timestamp => "timestamp",
            Self::String => "string",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ColumnSetting {
    pub name: String,
    /// The name in the source, where it differs.
    pub from: Option<String>,
    pub column_type: Option<ColumnType>,
    /// Whether a value that does not fit widens the type. If not, its record is rejected.
    pub widen: bool,
}

/// What a stream's settings say about reading its files and messages.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Decoding {
    /// The usual format. Content that is plainly of another format is read as that.
    pub format: Option<Format>,
    /// The usual separator, used whenever the first lines contain it.
    pub delimiter: Option<char>,
    pub time_format: Option<String>,
    pub time_zone: Option<String>,
    /// Each file is one moving object, named after the file.
    pub id_from_file_name: bool,
    pub columns: Vec<ColumnSetting>,
}

/// The columns that make a table's rows the fixes of moving objects.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "camelCase")]
pub struct MovingPoint {
    pub id: String,
    pub time: String,
    pub lon: String,
    pub lat: String,
    pub alt: Option<String>,
    /// A SQL condition that is false for outliers.
    pub valid: Option<String>,
    /// The longest silence to draw or measure across.
    pub max_gap_seconds: Option<u64>,
}

impl MovingPoint {
    pub fn position_columns(&self) -> [String; 2] {
        [self.lon.clone(), self.lat.clone()]
    }

    /// Id, time, longitude and latitude.
    pub fn columns(&self) -> [&str; 4] {
        [&self.id, &self.time, &self.lon, &self.lat]
    }
}

/// All settings that decide which rows a file or message gives.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct DecodeSettings {
    pub decoding: Decoding,
    pub roles: Option<MovingPoint>,
}

/// A person's corrections to what would be detected. Columns go by their original or their Limna name.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema, utoipa::IntoParams), into_params(parameter_in = Query))]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct Overrides {
    /// The column that names the moving object. An empty text says that all rows are of one object.
    pub id: Option<String>,
    /// The column with the time of a fix. An empty text says that the rows are not fixes.
    pub time: Option<String>,
    pub lon: Option<String>,
    pub lat: Option<String>,
    /// `iso`, `epoch_s`, `epoch_ms`, `epoch_us`, `epoch_ns`, or a pattern such as `%d/%m/%Y %H:%M`.
    pub time_format: Option<String>,
    /// The zone of times that state none, such as `Europe/Oslo` or `+02:00`.
    pub time_zone: Option<String>,
}
