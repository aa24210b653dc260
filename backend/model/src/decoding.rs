//! How bytes become rows. These types are stored as JSON with the log, so a field may be added but never renamed.

use serde::{Deserialize, Serialize};

use crate::{Format, stored};

/// Declares a choice that stands both in the configuration and in the API.
macro_rules! words {
    ($(#[doc = $about:literal] pub enum $name:ident {$($(#[$mark:meta])* $variant:ident = $word:literal,)*})*) => {$(
        #[doc = $about]
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
        #[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
        pub enum $name {$($(#[$mark])* #[serde(rename = $word)] $variant,)*}

        impl $name {
            pub const ALL: [Self; [$($word),*].len()] = [$(Self::$variant),*];

            pub fn name(self) -> &'static str {
                match self {$(Self::$variant => $word,)*}
            }
        }
    )*};
}

words! {
    /// The types that a column can be declared to have.
    pub enum ColumnType {
        Boolean = "boolean",
        Bigint = "bigint",
        Double = "double",
        Date = "date",
        Timestamp = "timestamp",
        String = "string",
    }

    /// Which instant a time means in the hour that the clocks show twice.
    pub enum RepeatedHour {
        First = "first",
        Second = "second",
        Reject = "reject",
    }

    /// What becomes of a time in the hour that the clocks skip.
    pub enum MissingHour {
        Reject = "reject",
        /// It is read as if the clock had not been put forward yet.
        Forward = "forward",
    }

    /// What a made column takes from its source.
    pub enum Take {
        /// The shape that WKT or hexadecimal WKB spells.
        Geometry = "geometry",
        /// Of an x and a y in the stream's projection.
        Longitude = "longitude",
        Latitude = "latitude",
        /// Degrees that are written as ten million times their value.
        DegreesE7 = "degreesE7",
        /// Garmin's unit, of which 180 degrees have 2^31.
        Semicircles = "semicircles",
        /// Degrees west or south that are written without a sign.
        Negated = "negated",
        /// A date and a clock whose leading zeros may be gone, as in `2020-06-24 930`.
        Hhmm = "hhmm",
        Hhmmss = "hhmmss",
        Hh = "hh",
        /// A date and a spreadsheet's part of a day, as in `2020-06-24 0.5`.
        DayFraction = "dayFraction",
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct ColumnSetting {
    pub name: String,
    /// The name in the source, where it differs.
    pub from: Option<String>,
    pub column_type: Option<ColumnType>,
    /// Whether a value that does not fit widens the type. If not, its record is rejected.
    pub widen: bool,
    pub making: Option<Making>,
    /// Numbers that mean "not available".
    pub nulls: Vec<f64>,
}

/// How a column that an input lacks is made of some that it has.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Making {
    /// Their values are joined, with a space between.
    pub of: Vec<String>,
    /// Leads into a document or a pair of numbers, as `position.lat` or `[2]` does.
    pub path: Option<String>,
    pub take: Option<Take>,
}

/// What a stream's settings say about reading its files and messages.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Decoding {
    /// The usual format. Content that is plainly of another format is read as that.
    pub format: Option<Format>,
    /// The usual separator, used whenever the first lines contain it.
    pub delimiter: Option<char>,
    pub part: Option<String>,
    pub records: Option<String>,
    pub documents: bool,
    pub encoding: Option<String>,
    pub decimal_mark: Option<char>,
    pub time_format: Option<String>,
    pub time_zone: Option<String>,
    pub repeated_hour: Option<RepeatedHour>,
    pub missing_hour: Option<MissingHour>,
    pub projection: Option<String>,
    pub wrap_longitudes: bool,
    /// Each file is one moving object, named after the file.
    pub id_from_file_name: bool,
    pub columns: Vec<ColumnSetting>,
}

impl Decoding {
    /// A change log has the same columns, whatever its tables have.
    #[must_use]
    pub fn for_changes(self, format: Format) -> Self {
        let columns = stored::CHANGE_COLUMNS.map(|(name, kind)| ColumnSetting {
            name: name.to_owned(),
            column_type: Some(kind),
            ..ColumnSetting::default()
        });
        Self { format: Some(format), columns: columns.into(), ..self }
    }

    /// With the options that say how to read in place of its own. Roles and the time format are detection's to apply.
    #[must_use]
    pub fn with(self, given: &Overrides) -> Self {
        let given = given.clone();
        Self {
            part: given.part.or(self.part),
            records: given.records.or(self.records),
            documents: given.documents.unwrap_or(self.documents),
            encoding: given.encoding.or(self.encoding),
            decimal_mark: given.decimal_mark.or(self.decimal_mark),
            time_zone: given.time_zone.or(self.time_zone),
            repeated_hour: given.repeated_hour.or(self.repeated_hour),
            missing_hour: given.missing_hour.or(self.missing_hour),
            projection: given.projection.or(self.projection),
            wrap_longitudes: given.wrap_longitudes.unwrap_or(self.wrap_longitudes),
            ..self
        }
    }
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
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct DecodeSettings {
    pub decoding: Decoding,
    pub roles: Option<MovingPoint>,
}

/// A person's corrections to what would be detected. Columns go by their original or their Limna name, or by a path.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema, utoipa::IntoParams), into_params(parameter_in = Query))]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct Overrides {
    /// The column that names the moving object. An empty text says that all rows are of one object.
    pub id: Option<String>,
    /// The column with the time of a fix, or several with commas between. An empty text says that the rows are not fixes.
    pub time: Option<String>,
    pub lon: Option<String>,
    pub lat: Option<String>,
    /// `iso`, `day_first`, `month_first`, `year_first`, `excel`, `epoch_s`, `epoch_ms`, `epoch_us`, `epoch_ns`, or a pattern such as `%d/%m/%Y %H:%M`.
    pub time_format: Option<String>,
    /// The zone of times that state none, such as `Europe/Oslo` or `+02:00`.
    pub time_zone: Option<String>,
    pub repeated_hour: Option<RepeatedHour>,
    pub missing_hour: Option<MissingHour>,
    /// The one sheet, layer or other table to take from a file that has several.
    pub part: Option<String>,
    /// The path of the JSON array, or the name of the XML element, that has the records. An empty text says that there is none.
    pub records: Option<String>,
    /// Keeps each JSON or XML record whole, in a column `document`.
    pub documents: Option<bool>,
    /// Of text that is not UTF-8 and does not say what it is, such as `windows-1251`.
    pub encoding: Option<String>,
    /// `.` or `,`.
    pub decimal_mark: Option<char>,
    /// The system of the coordinates, such as `EPSG:25832`, unless the file states one.
    pub projection: Option<String>,
    /// Reads longitudes from 180 to 360 as west.
    pub wrap_longitudes: Option<bool>,
}

impl Overrides {
    /// Id, time, longitude and latitude.
    pub fn roles(&self) -> [&Option<String>; 4] {
        [&self.id, &self.time, &self.lon, &self.lat]
    }

    pub fn names_a_role(&self) -> bool {
        self.roles().iter().any(|given| given.is_some())
    }

    /// Without the options that say what `own` says already.
    #[must_use]
    pub fn beyond(self, own: &Decoding) -> Self {
        fn other<T: PartialEq>(given: Option<T>, own: Option<T>) -> Option<T> {
            given.filter(|given| Some(given) != own.as_ref())
        }
        let own = own.clone();
        Self {
            time_format: other(self.time_format, own.time_format.or(Some("iso".to_owned()))),
            time_zone: other(self.time_zone, own.time_zone.or(Some("UTC".to_owned()))),
            repeated_hour: other(self.repeated_hour, own.repeated_hour),
            missing_hour: other(self.missing_hour, own.missing_hour),
            part: other(self.part, own.part),
            records: other(self.records, own.records),
            documents: other(self.documents, Some(own.documents)),
            encoding: other(self.encoding, own.encoding),
            decimal_mark: other(self.decimal_mark, own.decimal_mark),
            projection: other(self.projection, own.projection),
            wrap_longitudes: other(self.wrap_longitudes, Some(own.wrap_longitudes)),
            ..self
        }
    }
}
