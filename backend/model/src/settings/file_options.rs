choice! {
    pub enum Malformed { FailFast, Permissive, DropMalformed }
}

choice! {
    pub enum TextCompression { None, Gzip }
}

choice! {
    pub enum ParquetCompression { Snappy, Zstd, Gzip, None, Uncompressed }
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
}
