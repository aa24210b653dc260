//! Limna's side: it keeps a program's extensions, finds them, and calls them.

use std::any::TypeId;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use arrow::array::{ArrayRef, RecordBatch, RecordBatchIterator, RecordBatchReader};
use arrow::datatypes::SchemaRef;
use arrow::error::ArrowError;
use limna_model::settings::{Added, Secret, Type};
use limna_model::{Context as _, Error, ErrorKind, Result};
use serde_json::Value;

use crate::{Arguments, Blob, Connection, Context, Extractor, Function, Settings};

pub static CONNECTIONS: Installed<Registered<dyn Connection>> = Installed::none();
pub static FUNCTIONS: Installed<(&str, Box<dyn Function>)> = Installed::none();
pub static EXTRACTORS: Installed<Box<dyn Extractor>> = Installed::none();

/// What the program has added of one kind. It is the same for all lakes of a process.
pub struct Installed<T>(OnceLock<Vec<T>>);

impl<T> Installed<T> {
    pub const fn none() -> Self {
        Self(OnceLock::new())
    }

    pub fn set(&self, all: Vec<T>) -> Result<()> {
        self.0.set(all).map_err(|_| Error::invalid("Extensions can be installed only once in a process."))
    }

    pub fn all(&self) -> &[T] {
        self.0.get().map_or(&[], Vec::as_slice)
    }
}

/// A type with settings.
pub struct Registered<T: ?Sized> {
    pub described: Type,
    pub(crate) of: TypeId,
    make: Make<T>,
}

type Make<T> = Box<dyn Fn(&Value) -> serde_json::Result<Box<T>> + Send + Sync>;

impl<T: ?Sized + 'static> Registered<T> {
    pub fn new<Own: Settings>(name: &'static str, description: &'static str, boxed: fn(Own) -> Box<T>) -> Self {
        let make = Box::new(move |values: &Value| Own::deserialize(values).map(boxed));
        Self { described: Type::new::<Own>(name, description), of: TypeId::of::<Own>(), make }
    }

    /// Gives it these settings too, which Limna reads.
    #[must_use]
    pub fn with<Shared: Settings>(mut self) -> Self {
        self.described.settings.splice(..0, Type::new::<Shared>("", "").settings);
        self
    }
}

impl<T: ?Sized> Installed<Registered<T>> {
    pub fn make(&self, settings: &Added) -> Result<Box<T>> {
        let found = self.all().iter().find(|own| own.described.name == settings.type_name());
        (found.ok_or("a type is not registered").or_bug()?.make)(&settings.values).or_bug()
    }
}

/// What is behind a [`Context`].
pub trait Host: Send + Sync {
    fn reveal(&self, secret: &Secret) -> Result<String>;
    fn connection(&self, id: &str) -> Option<&Added>;
    fn check_host(&self, host: &str, port: u16) -> Result<()>;
    fn path(&self, path: &str) -> Result<PathBuf>;
    fn is_cancelled(&self) -> bool;
    fn warn(&self, message: String);
}

pub fn context(host: Arc<dyn Host>) -> Context {
    Context(host)
}

/// Each of the values has one item, or one for each row. The result has the type that the function promises.
pub fn call(function: &dyn Function, values: &[ArrayRef], rows: usize) -> Result<ArrayRef> {
    guarded(|| match (function.call(Arguments { values, rows })?, function.gives()) {
        (result, _) if result.len() != rows => Err("It must give one value for each row.".into()),
        (result, promised) if *result.data_type() == promised => Ok(result),
        (result, promised) => Ok(arrow::compute::cast(&result, &promised)?),
    })
}

pub fn blob<'a>(name: &'a str, media_type: &'a str, path: &'a Path) -> Blob<'a> {
    Blob { name, media_type, path }
}

/// Limna's batches as the traits take them.
pub fn reader<'a>(
    columns: SchemaRef,
    batches: impl Iterator<Item = Result<RecordBatch>> + Send + 'a,
) -> Box<dyn RecordBatchReader + Send + 'a> {
    let batches = batches.map(|batch| batch.map_err(|error| ArrowError::ExternalError(Box::new(error))));
    Box::new(RecordBatchIterator::new(batches, columns))
}

/// The reverse of [`reader`].
pub fn batches(mut rows: impl RecordBatchReader) -> impl Iterator<Item = Result<RecordBatch>> {
    std::iter::from_fn(move || guarded(|| Ok(rows.next().transpose()?)).transpose())
}

/// An error of Limna's own comes back as it went in, also through Arrow.
pub fn fault(error: crate::Error) -> Error {
    match error.downcast::<Error>().map_err(|other| other.downcast::<ArrowError>().map(|own| *own)) {
        Ok(own) => *own,
        Err(Ok(ArrowError::ExternalError(inner))) => fault(inner),
        Err(Ok(other)) => Error::invalid(other.to_string()),
        Err(Err(other)) => Error::invalid(other.to_string()),
    }
}

pub fn guarded<T>(call: impl FnOnce() -> crate::Result<T>) -> Result<T> {
    let outcome = catch_unwind(AssertUnwindSafe(call));
    outcome.map_err(|_| Error::new(ErrorKind::Internal, "Its code panicked. The log says where."))?.map_err(fault)
}
