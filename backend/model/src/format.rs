//! The formats that Limna reads. They are stored by name with the log, so one may be added but never renamed.

use serde::{Deserialize, Serialize};

macro_rules! formats {
    ($($(#[doc = $doc:literal])* $variant:ident = $name:literal, $title:literal, [$($media:literal),+], [$($ending:literal),*];)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
        #[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
        pub enum Format {$($(#[doc = $doc])* #[serde(rename = $name)] $variant,)*}

        impl Format {
            pub const ALL: [Self; [$($name),*].len()] = [$(Self::$variant),*];

            /// As the configuration has it.
            pub fn name(self) -> &'static str {
                match self {$(Self::$variant => $name,)*}
            }

            pub fn title(self) -> &'static str {
                match self {$(Self::$variant => $title,)*}
            }

            fn media_types(self) -> &'static [&'static str] {
                match self {$(Self::$variant => &[$($media),+],)*}
            }

            /// Of file names, the most usual first.
            pub fn endings(self) -> &'static [&'static str] {
                match self {$(Self::$variant => &[$($ending),*],)*}
            }
        }
    };
}

formats! {
    /// Delimited text, whatever the separator.
    Csv = "csv", "Delimited text", ["text/csv", "text/tab-separated-values", "application/csv"], ["csv", "tsv", "tab", "psv", "txt"];
    Json = "json", "JSON", ["application/json"], ["json"];
    JsonLines = "jsonl", "JSON Lines", ["application/x-ndjson", "application/ndjson", "application/jsonl", "application/jsonlines"], ["jsonl", "ndjson"];
    GeoJson = "geojson", "GeoJSON", ["application/geo+json"], ["geojson"];
    Parquet = "parquet", "Parquet", ["application/vnd.apache.parquet"], ["parquet", "geoparquet"];
    /// An Arrow IPC stream.
    Arrow = "arrow", "Arrow", ["application/vnd.apache.arrow.stream"], ["arrow", "arrows"];
    /// An object container file, which carries its schema.
    Avro = "avro", "Avro", ["application/avro", "avro/binary"], ["avro"];
    Excel = "excel", "Spreadsheet", ["application/vnd.openxmlformats-officedocument.spreadsheetml.sheet", "application/vnd.ms-excel"], ["xlsx", "xlsm", "xlsb", "xls", "ods"];
    Xml = "xml", "XML", ["application/xml", "text/xml"], ["xml"];
    Gpx = "gpx", "GPX", ["application/gpx+xml"], ["gpx"];
    Kml = "kml", "KML", ["application/vnd.google-earth.kml+xml", "application/vnd.google-earth.kmz"], ["kml", "kmz"];
    Tcx = "tcx", "TCX", ["application/vnd.garmin.tcx+xml"], ["tcx"];
    MovingFeatures = "mfjson", "Moving Features JSON", ["application/geo+json"], ["json", "geojson"];
    Shapefile = "shapefile", "Shapefile", ["application/vnd.shp"], ["shp", "zip"];
    GeoPackage = "geopackage", "GeoPackage", ["application/geopackage+sqlite3"], ["gpkg"];
    /// Sentences of AIS and GPS receivers.
    Nmea = "nmea", "NMEA", ["text/x-nmea"], ["nmea", "aivdm", "ais", "nm4", "log", "txt"];
    Gtfs = "gtfs", "GTFS", ["application/zip"], ["zip"];
    GtfsRealtime = "gtfsrt", "GTFS Realtime", ["application/x-protobuf", "application/protobuf", "application/x-google-protobuf"], ["pb", "pbf", "bin"];
    /// Events of database changes, in JSON with or without their schema.
    Debezium = "debezium", "Debezium", ["application/x-ndjson"], ["jsonl"];
    /// The same as Oracle GoldenGate's JSON formatter writes them.
    GoldenGate = "goldengate", "GoldenGate", ["application/x-ndjson"], ["jsonl"];
    /// A file that an extractor describes by one record, such as a photo.
    Blob = "blob", "Photo or other blob", ["image/jpeg", "image/png", "image/webp", "image/heic", "image/tiff"], [];
    /// One that a program built on Limna has added.
    Added = "added", "An added format", ["application/octet-stream"], [];
}

impl Format {
    /// Those that a query's result can have.
    pub const OF_RESULTS: [Self; 5] = [Self::Csv, Self::Json, Self::JsonLines, Self::GeoJson, Self::Arrow];

    /// Reads a `Content-Type` or one entry of an `Accept` header.
    pub fn from_media_type(media_type: &str) -> Option<Self> {
        let essence = media_type.split(';').next().unwrap_or_default().trim().to_ascii_lowercase();
        Self::ALL.into_iter().find(|format| format.media_types().contains(&essence.as_str()))
    }

    pub fn media_type(self) -> &'static str {
        self.media_types()[0]
    }

    /// For a file that Limna names.
    pub fn ending(self) -> &'static str {
        self.endings().first().unwrap_or(&"bin")
    }

    pub fn is_json(self) -> bool {
        matches!(self, Self::Json | Self::JsonLines | Self::GeoJson | Self::MovingFeatures) || self.is_of_changes()
    }

    pub fn is_of_changes(self) -> bool {
        matches!(self, Self::Debezium | Self::GoldenGate)
    }

    pub fn is_xml(self) -> bool {
        matches!(self, Self::Xml | Self::Gpx | Self::Kml | Self::Tcx)
    }

    pub fn is_text(self) -> bool {
        self.is_json() || self.is_xml() || matches!(self, Self::Csv | Self::Nmea)
    }
}
