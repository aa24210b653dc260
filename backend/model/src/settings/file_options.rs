use crate::{Decoding, MissingHour, RepeatedHour};

choice! {
    pub enum Malformed { FailFast, Permissive, DropMalformed }
}

choice! {
    pub enum TextCompression { None, Gzip }
}

choice! {
    pub enum ParquetCompression { Snappy, Zstd, Gzip, None, Uncompressed }
}

choice! {
    pub enum AvroCompression { Snappy, Deflate, Zstandard, Uncompressed }
}

blocks! {
    pub struct CsvOptions {
        /// The first line names the columns. Without it they are `_c0`, `_c1` and so on.
        header: bool = "true",
        /// The separator.
        delimiter: char = ",",
        /// Encloses a field, which may then hold separators and line breaks.
        quote: char = "\"",
        /// Stands before a quote within a quoted field. A doubled quote always works.
        escape: Option<char>,
        /// Lines that start with it are passed over.
        comment: Option<char>,
        /// Finds the types from all values. Without this or `schema`, every column is text.
        infer_schema: bool,
        /// The text that stands for null, as an empty field does.
        null_value: Option<String>,
        /// A pattern such as `dd.MM.yyyy`.
        date_format: Option<String>,
        /// A pattern such as `dd.MM.yyyy HH:mm`.
        timestamp_format: Option<String>,
        /// `UTF-8`, or for reading also `ISO-8859-1`.
        encoding: String = "UTF-8",
        /// A row that does not fit fails the action, gets nulls, or is left out. The last two are counted in a warning.
        mode: Malformed = "FailFast",
        /// Trims the start of each field.
        ignore_leading_white_space: bool,
        /// Trims the end of each field.
        ignore_trailing_white_space: bool,
        /// Writes every field in quotes.
        quote_all: bool,
        /// Of the files written. Gzip and zstd are always read.
        compression: TextCompression = "None",
        /// Makes no difference: a quoted field may always span lines.
        multi_line: bool,
    }

    pub struct JsonOptions {
        /// Reads numbers and truth values as text.
        primitives_as_string: bool,
        /// Of the files written. Gzip and zstd are always read.
        compression: TextCompression = "None",
        /// Makes no difference: both layouts are always read.
        multi_line: bool = "true",
    }

    pub struct ParquetOptions {
        /// Of the files written.
        compression: ParquetCompression = "Snappy",
        /// Makes no difference: the columns of all files are always merged.
        merge_schema: bool,
    }

    pub struct AvroOptions {
        /// Of the files written.
        compression: AvroCompression = "Snappy",
    }

    pub struct ExcelOptions {
        /// By default the first is read, and `Sheet1` is written.
        sheet_name: Option<String>,
    }

    pub struct XmlOptions {
        /// The element of a record. By default it is found, and `ROW` is written.
        row_tag: Option<String>,
        /// The outermost element of the files written.
        root_tag: String = "ROWS",
    }

    pub struct Reading {
        /// The sheet, layer or other table to take from a file that has several.
        part: Option<String>,
        /// The path of the JSON array, or the name of the XML element, that has the records. `""` says that there is none.
        records: Option<String>,
        /// Keeps each JSON or XML record whole, in a column `document`.
        documents: bool,
        /// Of text that is not UTF-8 and does not say what it is. By default, `windows-1252`.
        encoding: Option<String>,
        /// `.` or `,`. By default each file's numbers tell.
        decimal_mark: Option<char>,
        /// `iso`, `day_first`, `month_first`, `year_first`, `excel`, `epoch_s`, `epoch_ms`, `epoch_us`, `epoch_ns`, or a pattern.
        time_format: Option<String>,
        /// The zone of times that state none.
        time_zone: Option<String>,
        /// For a time in the hour that the clocks show twice. By default, `first`.
        repeated_hour: Option<RepeatedHour>,
        /// For a time in the hour that the clocks skip. By default, `reject`.
        missing_hour: Option<MissingHour>,
        /// The system of the coordinates, as an EPSG code, a PROJ string or WKT, unless a file states its own.
        projection: Option<String>,
        /// Reads longitudes from 180 to 360 as west.
        wrap_longitudes: bool,
    }
}

impl From<Reading> for Decoding {
    fn from(own: Reading) -> Self {
        Self {
            part: own.part,
            records: own.records,
            documents: own.documents,
            encoding: own.encoding,
            decimal_mark: own.decimal_mark,
            time_format: own.time_format,
            time_zone: own.time_zone,
            repeated_hour: own.repeated_hour,
            missing_hour: own.missing_hour,
            projection: own.projection,
            wrap_longitudes: own.wrap_longitudes,
            ..Self::default()
        }
    }
}
