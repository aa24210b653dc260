//! Makes a table of any list.

use std::sync::Arc;

use arrow::array::{
    ArrayRef, BooleanArray, Float64Array, Int64Array, RecordBatch, StringArray, TimestampMicrosecondArray,
};
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use limna_model::{Comparison, Context, DataObject, Predicate, Project, Result};
use limna_query::Source;

use crate::Lake;
use crate::configuration::Loaded;
use crate::pipelines::Objects;

/// How one column is read off a row.
pub(super) enum Column<T> {
    Text(fn(&T) -> Option<&str>),
    Integer(fn(&T) -> Option<i64>),
    Time(fn(&T) -> Option<i64>),
    Number(fn(&T) -> Option<f64>),
    Flag(fn(&T) -> Option<bool>),
}

pub(super) type Columns<T> = &'static [(&'static str, Column<T>)];
pub(super) type Pages<T> = BoxStream<'static, Result<Vec<T>>>;

fn batch<T>(columns: Columns<T>, rows: &[T]) -> Result<RecordBatch> {
    let arrays = columns.iter().map(|(name, column)| {
        let array: ArrayRef = match column {
            Column::Text(get) => Arc::new(rows.iter().map(get).collect::<StringArray>()),
            Column::Integer(get) => Arc::new(rows.iter().map(get).collect::<Int64Array>()),
            Column::Number(get) => Arc::new(rows.iter().map(get).collect::<Float64Array>()),
            Column::Flag(get) => Arc::new(rows.iter().map(get).collect::<BooleanArray>()),
            Column::Time(get) => {
                Arc::new(rows.iter().map(get).collect::<TimestampMicrosecondArray>().with_timezone("UTC"))
            }
        };
        (name, array, true)
    });
    RecordBatch::try_from_iter_with_nullable(arrays).or_bug()
}

/// The values of `object` that can pass, if the filter limits them.
fn named_objects(filter: &Predicate) -> Option<Vec<String>> {
    match filter {
        Predicate::Compare { column, operator: Comparison::Equal, value } if column == "object" => {
            Some(vec![value.clone()])
        }
        Predicate::All(parts) => parts.iter().find_map(named_objects),
        Predicate::Any(parts) => parts.iter().map(named_objects).collect::<Option<Vec<_>>>().map(|all| all.concat()),
        _ => None,
    }
}

/// `pages` is told the objects that the query names, if it names any.
fn filtered<T: Send + 'static>(
    columns: Columns<T>,
    pages: impl Fn(Option<Vec<String>>) -> Pages<T> + Send + Sync + 'static,
) -> Source {
    let schema =
        batch(columns, &[]).map_or_else(|_| Arc::new(arrow::datatypes::Schema::empty()), |empty| empty.schema());
    let pages = Arc::new(pages);
    Source::fetched(schema, move |wanted| {
        let (pages, named) = (Arc::clone(&pages), wanted.filters.iter().find_map(named_objects));
        Ok(vec![Box::new(move || {
            pages(named.clone()).and_then(move |rows| std::future::ready(batch(columns, &rows))).boxed()
        })])
    })
}

pub(super) fn listing<T: Send + 'static>(
    columns: Columns<T>,
    pages: impl Fn() -> Pages<T> + Send + Sync + 'static,
) -> Source {
    filtered(columns, move |_| pages())
}

pub(super) fn whole<T: Send + 'static, Rows: Future<Output = Result<Vec<T>>> + Send + 'static>(
    lake: &Lake,
    columns: Columns<T>,
    rows: fn(Lake, Option<Vec<String>>) -> Rows,
) -> Source {
    let lake = lake.clone();
    filtered(columns, move |named| stream::once(rows(lake.clone(), named)).boxed())
}

/// One data object that a query asks about.
pub(super) struct Asked {
    pub(super) lake: Lake,
    loaded: Arc<Loaded>,
    index: usize,
    /// The query names it. Only then is one outside the lake read whole.
    pub(super) is_named: bool,
}

impl Asked {
    pub(super) fn all(lake: &Lake, named: Option<Vec<String>>) -> Vec<Self> {
        let loaded = lake.0.configuration.current();
        let wanted = loaded
            .project
            .data_objects()
            .iter()
            .enumerate()
            .filter(|(_, own)| lake.may_read(own) && named.as_ref().is_none_or(|named| named.contains(&own.id)));
        wanted
            .map(|(index, _)| Self {
                lake: lake.clone(),
                loaded: Arc::clone(&loaded),
                index,
                is_named: named.is_some(),
            })
            .collect()
    }

    pub(super) fn project(&self) -> &Project {
        &self.loaded.project
    }

    pub(super) fn object(&self) -> &DataObject {
        &self.project().data_objects()[self.index]
    }

    pub(super) fn objects(&self) -> Objects<'_> {
        Objects::new(&self.lake, self.project())
    }
}

/// Each row comes with its object's id.
pub(super) fn by_object<T: Send + 'static, Rows: Future<Output = Result<Vec<T>>> + Send + 'static>(
    lake: &Lake,
    columns: Columns<(String, T)>,
    rows: fn(Asked) -> Rows,
) -> Source {
    let lake = lake.clone();
    let with_id = move |asked: Asked| async move {
        let id = asked.object().id.clone();
        let found = rows(asked).await.map_err(|error| limna_model::Error { setting: None, ..error }.within(&id))?;
        Ok(found.into_iter().map(|row| (id.clone(), row)).collect())
    };
    filtered(columns, move |named| stream::iter(Asked::all(&lake, named)).then(with_id).boxed())
}
