//! Limna's side: it installs a program's extensions, finds them, and calls them.

use std::collections::HashSet;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, OnceLock};

use arrow::array::{ArrayRef, RecordBatch};
use arrow::datatypes::SchemaRef;
use limna_model::settings::{
    ActionSettings, Added, ConnectionSettings, Described, ObjectSettings, Secret, Shape, Type, add_types,
};
use limna_model::{Context as _, Error, ErrorKind, Predicate, Result, settings};

use crate::registry::Registered;
use crate::{
    Action, Arguments, Blob, Connection, Context, DataObject, Extensions, Extractor, Format, Function, Plan, Reading,
    Transaction, Transformer,
};

static INSTALLED: OnceLock<Extensions> = OnceLock::new();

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

pub type BatchStep = Arc<dyn Fn(&RecordBatch) -> crate::Result<RecordBatch> + Send + Sync>;

/// What is behind a [`Plan`].
pub trait Planner {
    fn columns(&self) -> SchemaRef;
    fn column(&self, name: &str) -> Result<String>;
    fn expression(&self, text: &str) -> Result<String>;
    fn condition(&self, text: &str) -> Result<String>;
    fn query(&mut self, sql: &str) -> Result<()>;
    fn rename(&mut self, rename: &dyn Fn(&str) -> Option<String>) -> Result<()>;
    fn map(&mut self, each: BatchStep) -> Result<()>;
    fn warn(&self, message: String);
}

pub fn apply(transformer: &dyn Transformer, planner: &mut dyn Planner) -> Result<()> {
    guarded(|| transformer.apply(&mut Plan(planner)))
}

pub fn reading(state: Option<String>, columns: SchemaRef, filters: Vec<Predicate>, limit: Option<usize>) -> Reading {
    Reading { state, columns, filters, limit }
}

/// Its receipt, and how many rows it removes.
pub fn terms(transaction: &Transaction) -> (Option<String>, u64) {
    (transaction.receipt.clone(), transaction.removed)
}

pub fn commit(transaction: Transaction, context: &Context) -> crate::Result<()> {
    (transaction.commit)(context)
}

/// Each of the values has one item, or one for each row. The result has the type that the function promises.
pub fn call(function: &dyn Function, values: &[ArrayRef], rows: usize) -> Result<ArrayRef> {
    guarded(|| match (function.call(Arguments { values, rows })?, function.gives()) {
        (result, _) if result.len() != rows => Err("It must give one value for each row.".into()),
        (result, promised) if *result.data_type() == promised => Ok(result),
        (result, promised) => Ok(arrow::compute::cast(&result, &promised)?),
    })
}

pub(crate) fn installed() -> &'static Extensions {
    static NONE: LazyLock<Extensions> = LazyLock::new(Extensions::default);
    INSTALLED.get().unwrap_or(&NONE)
}

/// Each with the title of the family that `Around` has. Fails for a name that would mean two things.
fn described<Around: Described, T: ?Sized>(added: &[Registered<T>]) -> Result<Vec<(&'static str, Type)>> {
    let Shape::Block(settings::Block { settings: shared, family: Some(family), .. }) = Around::shape() else {
        return Err(Error::internal("a block has no types"));
    };
    let mut names: HashSet<String> = family.types().iter().map(|own| own.name.to_lowercase()).collect();
    let check = |own: &Registered<T>| {
        let Type { name, settings, .. } = &own.described;
        let mut keys: HashSet<&str> = shared.iter().map(|own| own.key.as_str()).chain(["type"]).collect();
        let fault = match settings.iter().find(|own| !keys.insert(&own.key)) {
            Some(taken) => format!("has the setting {}, which Limna gives it too", taken.key),
            None if name.is_empty() || !name.chars().all(|own| own.is_ascii_alphanumeric()) => {
                "has more than letters and digits in its name".to_owned()
            }
            None if !names.insert(name.to_lowercase()) => "has the name of another".to_owned(),
            None => return Ok((family.title, own.described.clone())),
        };
        Err(Error::invalid(format!("The added type \"{name}\" {fault}. Rename that.")))
    };
    added.iter().map(check).collect()
}

/// For the whole process, before a lake is opened.
pub fn install(extensions: Extensions) -> Result<()> {
    let types = [
        described::<ConnectionSettings, _>(&extensions.connections)?,
        described::<ObjectSettings, _>(&extensions.data_objects)?,
        described::<ActionSettings, _>(&extensions.actions)?,
        described::<settings::Transformer, _>(&extensions.transformers)?,
    ];
    add_types(types.concat());
    INSTALLED.set(extensions).map_err(|_| Error::invalid("Extensions can be installed only once in a process."))
}

fn made<T: ?Sized>(registered: &[Registered<T>], settings: &Added) -> Result<Box<T>> {
    let found = registered.iter().find(|own| own.described.name == settings.type_name());
    (found.ok_or("a type is not registered").or_bug()?.make)(&settings.values).or_bug()
}

pub fn connection(settings: &Added) -> Result<Box<dyn Connection>> {
    made(&installed().connections, settings)
}

pub fn data_object(settings: &Added) -> Result<Box<dyn DataObject>> {
    made(&installed().data_objects, settings)
}

pub fn action(settings: &Added) -> Result<Box<dyn Action>> {
    made(&installed().actions, settings)
}

pub fn transformer(settings: &Added) -> Result<Box<dyn Transformer>> {
    made(&installed().transformers, settings)
}

pub fn format(name: &str, start: &[u8]) -> Option<&'static dyn Format> {
    let takes = |own: &&dyn Format| guarded(|| Ok(own.takes(name, start))).unwrap_or(false);
    installed().formats.iter().map(AsRef::as_ref).find(takes)
}

pub fn functions() -> &'static [(&'static str, Box<dyn Function>)] {
    &installed().functions
}

pub fn extractors() -> impl Iterator<Item = &'static dyn Extractor> {
    installed().extractors.iter().map(AsRef::as_ref)
}

pub fn blob<'a>(name: &'a str, media_type: &'a str, path: &'a Path) -> Blob<'a> {
    Blob { name, media_type, path }
}

/// An error of Limna's own comes back as it went in, also through Arrow.
pub fn fault(error: crate::Error) -> Error {
    match error.downcast::<Error>().map_err(|other| other.downcast::<arrow::error::ArrowError>().map(|own| *own)) {
        Ok(own) => *own,
        Err(Ok(arrow::error::ArrowError::ExternalError(inner))) => fault(inner),
        Err(Ok(other)) => Error::invalid(other.to_string()),
        Err(Err(other)) => Error::invalid(other.to_string()),
    }
}

pub fn guarded<T>(call: impl FnOnce() -> crate::Result<T>) -> Result<T> {
    let outcome = catch_unwind(AssertUnwindSafe(call));
    outcome.map_err(|_| Error::new(ErrorKind::Internal, "Its code panicked. The log says where."))?.map_err(fault)
}

#[cfg(test)]
mod tests {
    use super::*;

    limna_model::blocks! {
        pub struct Named {
            /// A step has this already.
            name: String,
        }
    }

    impl Transformer for Named {
        fn apply(&self, _: &mut Plan<'_>) -> crate::Result<()> {
            Ok(())
        }
    }

    impl Connection for Named {
        fn test(&self, _: &Context) -> crate::Result<String> {
            Ok(self.name.clone())
        }
    }

    #[test]
    fn a_name_that_would_mean_two_things_is_refused() {
        let refusal = |extensions| install(extensions).unwrap_err().message;
        let none = Extensions::default;
        assert!(refusal(none().with_transformer::<Named>("Own", "")).contains("has the setting name"));
        assert!(refusal(none().with_connection::<Named>("kafkaConnection", "")).contains("the name of another"));
        assert!(refusal(none().with_connection::<Named>("my.Own", "")).contains("letters and digits"));
    }
}
