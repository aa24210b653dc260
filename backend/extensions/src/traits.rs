//! All of these may block. A panic in one fails its action or query, and no more.

use std::any::Any;
use std::path::Path;

use arrow::array::{ArrayRef, RecordBatch, RecordBatchIterator, RecordBatchReader};
use arrow::datatypes::DataType;
use limna_model::settings::Described;
use serde::de::DeserializeOwned;

use crate::{Arguments, Context, host};

/// Its text is shown to the user, so say what to do about it.
pub type Error = Box<dyn std::error::Error + Send + Sync>;
pub type Result<T> = std::result::Result<T, Error>;

/// For `map_err`. Limna then shows the error at that setting's line and field.
pub fn in_setting(key: &str) -> impl Fn(Error) -> Error {
    move |error| host::fault(error).in_setting(key).into()
}

/// Batches with the same columns, which are read as they are asked for.
pub type Rows = Box<dyn RecordBatchReader + Send>;

/// Rows that are at hand already.
pub fn rows(batch: RecordBatch) -> Rows {
    let columns = batch.schema();
    Box::new(RecordBatchIterator::new([Ok(batch)], columns))
}

/// A struct that `limna::settings!` has declared.
pub trait Settings: Described + DeserializeOwned + 'static {}

impl<T: Described + DeserializeOwned + 'static> Settings for T {}

/// The way to an outside system, which data objects share.
pub trait Connection: Send + Sync + 'static {
    /// Signs in and changes nothing. The text tells the user that it works.
    fn test(&self, context: &Context) -> Result<String>;
}

/// A SQL function that gives one value for each row, and the same for the same arguments.
pub trait Function: Any + Send + Sync {
    /// How it is called, such as `beaufort(knots)`, for the editor and for errors.
    fn usage(&self) -> String;

    /// What it gives, in a sentence for the editor.
    fn about(&self) -> String;

    /// What arguments of the given types are to be cast to, or None if it does not take them. `NULL` has a type of its own.
    fn takes(&self, given: &[DataType]) -> Option<Vec<DataType>>;

    fn gives(&self) -> DataType;

    fn call(&self, arguments: Arguments<'_>) -> Result<ArrayRef>;
}

/// A file that an [`Extractor`] is to describe.
#[non_exhaustive]
#[derive(Clone, Copy, Debug)]
pub struct Blob<'a> {
    /// As it was imported.
    pub name: &'a str,
    /// Found from its content, such as `image/jpeg`. `application/octet-stream` or `text/plain` if it is not known.
    pub media_type: &'a str,
    /// Where its bytes are for the time of the call.
    pub path: &'a Path,
}

/// Makes a row of a file that is no table, such as a recording.
pub trait Extractor: Send + Sync + 'static {
    /// Asked before Limna's own readers.
    fn takes(&self, name: &str, media_type: &str) -> bool;

    /// A JSON object, whose members become columns. `time`, `lon` and `lat` put the file on the map, and
    /// `thumbnail`, a `data:` URL of a JPEG or PNG, shows it there. It must be the same each time, for a rebuild's sake.
    fn extract(&self, blob: &Blob<'_>) -> Result<String>;
}
