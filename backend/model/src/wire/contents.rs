//! What a data object holds, and how it came to. Times are microseconds since 1970.

use serde::{Deserialize, Serialize};

use super::ColumnSummary;
use crate::names::{quote_identifier, quote_text};
use crate::{Error, Result};

wire_types! {
    #[derive(Default)]
    pub struct Profile {
        /// Of a table: the version that was profiled.
        pub version: Option<i64>,
        pub profiled_at: i64,
        pub rows: u64,
        /// West, south, east and north.
        pub area: Option<[f64; 4]>,
        /// The first and last time.
        pub period: Option<[i64; 2]>,
        pub columns: Vec<ColumnProfile>,
    }

    #[derive(Default)]
    pub struct ColumnProfile {
        pub name: String,
        pub nulls: u64,
        /// Null for lists, maps and structs.
        pub distinct: Option<u64>,
        pub distinct_is_estimate: bool,
        /// As text. A long one is cut, and ends in `…`.
        pub min: Option<String>,
        pub max: Option<String>,
        /// Of numbers and times. The counts are exact.
        pub histogram: Vec<Bin>,
        /// The most frequent first. Empty if no value stands out.
        pub top_values: Vec<TopValue>,
        /// If it holds documents, structs or lists: itself, and then each of the first 1,000 paths into them.
        pub paths: Vec<PathProfile>,
    }

    pub struct PathProfile {
        /// Such as `legs[].port`, where `[]` stands for each item.
        pub path: String,
        /// How often it occurs.
        pub values: u64,
        /// How often it could: the number of the objects that it is a member of, or of the rows.
        pub chances: u64,
        pub types: Vec<TypeCount>,
    }

    pub struct TypeCount {
        /// As JSON Schema has it.
        pub name: String,
        pub values: u64,
    }

    /// From `low` up to, but not including, `high`.
    pub struct Bin {
        pub low: String,
        pub high: String,
        pub rows: u64,
    }

    pub struct TopValue {
        pub value: String,
        pub rows: u64,
        /// Then `rows` is up to 2% too low.
        pub is_estimate: bool,
    }

    pub struct SuggestedJoin {
        pub object: String,
        pub column: String,
        pub other_object: String,
        pub other_column: String,
        /// The share of the column's distinct values that the other has too.
        pub share: f64,
        pub other_share: f64,
        /// The shares come from a sample of the values.
        pub is_estimate: bool,
    }

    #[derive(Copy, Eq)]
    pub enum Outcome {
        Passed,
        Warned,
        Failed,
    }

    /// A constraint or an expectation, as one run found it.
    pub struct Check {
        pub run_id: i64,
        pub attempt: i64,
        pub action: String,
        pub object: String,
        pub name: String,
        pub is_constraint: bool,
        pub requirement: String,
        pub value: Option<f64>,
        pub outcome: Outcome,
        pub at: i64,
    }

    /// All that went into a version of a table. Each list has the newest 500.
    #[derive(Default)]
    pub struct Ancestry {
        pub writes: Vec<AncestorWrite>,
        pub write_count: u64,
        pub sources: Vec<AncestorSource>,
        pub source_count: u64,
    }

    /// A version that an action or a restore made.
    pub struct AncestorWrite {
        pub object: String,
        pub version: i64,
        pub run_id: Option<i64>,
        pub action: Option<String>,
        pub at: i64,
    }

    /// An original in `raw`, a file in a folder, or a database's table.
    #[derive(Eq, Hash)]
    pub struct AncestorSource {
        pub object: String,
        pub file: Option<String>,
        /// Of an original.
        pub sha256: Option<String>,
        pub at: i64,
    }

    #[serde(deny_unknown_fields)]
    pub struct RowFilter {
        pub column: String,
        pub test: Test,
        #[serde(default)]
        pub value: String,
    }

    #[derive(Copy, Eq)]
    pub enum Test {
        Is,
        IsNot,
        Contains,
        AtLeast,
        Above,
        AtMost,
        Below,
        IsNull,
        IsNotNull,
    }

    #[derive(Copy, Default, Eq)]
    pub enum ExportFormat {
        #[default]
        Json,
        Arrow,
        Csv,
        /// CSV in which no cell is taken for a formula.
        Spreadsheet,
        Parquet,
        Geojson,
        Geoparquet,
        /// OGC Moving Features JSON, of rows with a moving point.
        Mfjson,
    }

    #[derive(Default)]
    #[serde(default, deny_unknown_fields)]
    #[cfg_attr(feature = "openapi", derive(utoipa::IntoParams), into_params(parameter_in = Query))]
    pub struct RowsRequest {
        /// Of a table. By default, the newest.
        pub version: Option<i64>,
        /// A column. Without one, rows come as they are stored.
        pub sort: Option<String>,
        /// Without `sort`, a table's latest import or write comes first.
        pub descending: bool,
        /// A JSON array of `RowFilter`, all of which must hold.
        pub filters: Option<String>,
        pub offset: u64,
        pub limit: Option<u64>,
        pub format: ExportFormat,
    }

    /// The start of a file, in the form that suits it.
    #[serde(tag = "kind", rename_all_fields = "camelCase")]
    pub enum FilePreview {
        /// `text` is null if the file is no text, as Parquet is not.
        Table { columns: Vec<ColumnSummary>, rows: Vec<Vec<Option<String>>>, text: Option<String> },
        Text { text: String },
        /// The route of the file itself gives it.
        Image { media_type: String },
        Binary { media_type: Option<String>, hex: String },
    }
}

impl Outcome {
    pub const ALL: [Self; 3] = [Self::Passed, Self::Warned, Self::Failed];

    pub fn name(self) -> &'static str {
        ["passed", "warned", "failed"][self as usize]
    }
}

impl Test {
    pub const ALL: [Self; 9] = [
        Self::Is,
        Self::IsNot,
        Self::Contains,
        Self::AtLeast,
        Self::Above,
        Self::AtMost,
        Self::Below,
        Self::IsNull,
        Self::IsNotNull,
    ];

    pub fn words(self) -> &'static str {
        ["is", "is not", "contains", "is at least", "is above", "is at most", "is below", "is null", "is not null"]
            [self as usize]
    }

    pub fn takes_value(self) -> bool {
        !matches!(self, Self::IsNull | Self::IsNotNull)
    }
}

impl RowFilter {
    /// As a condition on a column of this type.
    pub fn sql(&self, type_name: &str) -> Result<String> {
        let column = quote_identifier(&self.column);
        let operator = match self.test {
            Test::IsNull => return Ok(format!("{column} IS NULL")),
            Test::IsNotNull => return Ok(format!("{column} IS NOT NULL")),
            Test::Contains => {
                let part = quote_text(&self.value.to_lowercase());
                return Ok(format!("contains(lower(CAST({column} AS VARCHAR)), {part})"));
            }
            Test::Is => "=",
            Test::IsNot => "IS DISTINCT FROM",
            Test::AtLeast => ">=",
            Test::Above => ">",
            Test::AtMost => "<=",
            Test::Below => "<",
        };
        Ok(format!("({column} {operator} {})", self.literal(type_name)?))
    }

    fn literal(&self, type_name: &str) -> Result<String> {
        let value = self.value.trim();
        let unfit =
            |wanted: &str| Error::invalid(format!("\"{value}\" cannot be a value of {}. Write {wanted}.", self.column));
        let family = type_name.split('(').next().unwrap_or_default();
        match family {
            "tinyint" | "smallint" | "int" | "bigint" | "float" | "double" | "decimal" => {
                value
                    .parse::<f64>()
                    .ok()
                    .filter(|number| number.is_finite())
                    .ok_or_else(|| unfit("a number, such as 12.5"))?;
                // A bare 0.1 is a double, which neither of these equals.
                Ok(match family {
                    "float" => format!("CAST({value} AS REAL)"),
                    "decimal" if !value.contains(['e', 'E']) => {
                        let scale = value.split_once('.').map_or(0, |(_, decimals)| decimals.len().min(38));
                        format!("CAST('{value}' AS DECIMAL(38, {scale}))")
                    }
                    _ => value.to_owned(),
                })
            }
            "boolean" => {
                value.to_lowercase().parse::<bool>().map(|flag| flag.to_string()).map_err(|_| unfit("true or false"))
            }
            "timestamp" | "date" => {
                let is_day =
                    |day: &str| day.bytes().map(|byte| byte == b'-').eq("0000-00-00".bytes().map(|byte| byte == b'-'));
                value
                    .get(..10)
                    .filter(|day| is_day(day))
                    .ok_or_else(|| unfit("a day or a time, such as 2026-01-31 12:00:00"))?;
                let seconds = if value.len() == "2026-01-31 12:00".len() { ":00" } else { "" };
                Ok(format!("{} {}", family.to_uppercase(), quote_text(&format!("{value}{seconds}"))))
            }
            _ => Ok(quote_text(&self.value)),
        }
    }
}

impl ExportFormat {
    pub fn name(self) -> &'static str {
        ["json", "arrow", "csv", "spreadsheet", "parquet", "geojson", "geoparquet", "mfjson"][self as usize]
    }

    pub fn file_ending(self) -> &'static str {
        match self {
            Self::Spreadsheet => "csv",
            Self::Geoparquet => "parquet",
            Self::Arrow => "arrows",
            Self::Mfjson => "json",
            other => other.name(),
        }
    }

    pub fn format(self) -> crate::Format {
        match self {
            Self::Json | Self::Mfjson => crate::Format::Json,
            Self::Arrow => crate::Format::Arrow,
            Self::Csv | Self::Spreadsheet => crate::Format::Csv,
            Self::Parquet | Self::Geoparquet => crate::Format::Parquet,
            Self::Geojson => crate::Format::GeoJson,
        }
    }
}
