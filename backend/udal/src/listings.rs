//! The tables that list what a lake holds: a stream's originals, the files in `landing/`, and the rejects.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::sync::Arc;

use arrow::array::{ArrayRef, Float64Array, Int64Array, RecordBatch, StringArray, TimestampMicrosecondArray};
use futures::{StreamExt, TryStreamExt, stream};
use limna_metadata::{ListedReject, RawFile};
use limna_model::names::sql_name;
use limna_model::wire::LandingFile;
use limna_model::{Context, Error, Project, Result};
use limna_query::{Batches, Source};

use crate::{Caller, Lake, landing};

/// A file in `raw`, as it came.
#[derive(Clone, Debug)]
pub struct Original {
    pub name: String,
    pub bytes: u64,
    pub path: PathBuf,
}

impl Lake {
    pub async fn original(&self, caller: &Caller, stream: &str, sha256: &str) -> Result<Original> {
        tracing::debug!(caller = caller.name, stream, sha256, "download");
        let file = self.0.repository.raw_files(&sql_name(stream), Some(sha256)).await?.pop().ok_or_else(|| {
            Error::not_found(format!(
                "{stream} has no file with that checksum. SELECT * FROM raw.{} lists them.",
                sql_name(stream)
            ))
        })?;
        Ok(Original { path: self.0.blobs.path(&file.sha256), bytes: file.bytes.unsigned_abs(), name: file.name })
    }
}

/// How one column is read off a row.
pub(crate) enum Column<T> {
    Text(fn(&T) -> Option<&str>),
    Integer(fn(&T) -> Option<i64>),
    Time(fn(&T) -> Option<i64>),
    Number(fn(&T) -> Option<f64>),
}

pub(crate) fn listing<T: Send + 'static>(
    columns: &'static [(&'static str, Column<T>)],
    pages: impl Fn() -> stream::BoxStream<'static, Result<Vec<T>>> + Send + Sync + 'static,
) -> Source {
    let batch = move |rows: &[T]| {
        let arrays = columns.iter().map(|(name, column)| {
            let array: ArrayRef = match column {
                Column::Text(get) => Arc::new(rows.iter().map(get).collect::<StringArray>()),
                Column::Integer(get) => Arc::new(rows.iter().map(get).collect::<Int64Array>()),
                Column::Number(get) => Arc::new(rows.iter().map(get).collect::<Float64Array>()),
                Column::Time(get) => {
                    Arc::new(rows.iter().map(get).collect::<TimestampMicrosecondArray>().with_timezone("UTC"))
                }
            };
            (name, array, true)
        });
        RecordBatch::try_from_iter_with_nullable(arrays).or_bug()
    };
    let schema = batch(&[]).map_or_else(|_| Arc::new(arrow::datatypes::Schema::empty()), |empty| empty.schema());
    let rows = move || -> Batches { pages().and_then(move |rows| std::future::ready(batch(&rows))).boxed() };
    Source::stream(schema, rows)
}

pub(crate) fn raw_files(lake: &Lake, stream_id: &str) -> Source {
    use Column::{Integer, Text, Time};
    const COLUMNS: &[(&str, Column<RawFile>)] = &[
        ("name", Text(|file| Some(&file.name))),
        ("arrived_at", Time(|file| Some(file.arrived_at))),
        ("source", Text(|file| Some(file.source.name()))),
        ("status", Text(|file| Some(file.status.name()))),
        ("bytes", Integer(|file| Some(file.bytes))),
        ("added", Integer(|file| Some(file.added))),
        ("rejected", Integer(|file| Some(file.rejected))),
        ("skipped", Integer(|file| Some(file.skipped))),
        ("replaced", Integer(|file| Some(file.replaced))),
        ("error", Text(|file| file.error.as_deref())),
        ("sha256", Text(|file| Some(&file.sha256))),
        ("caller", Text(|file| Some(&file.caller))),
        ("first_seq", Integer(|file| Some(file.first_seq))),
        ("last_seq", Integer(|file| Some(file.last_seq))),
    ];
    let (repository, name) = (lake.0.repository.clone(), sql_name(stream_id));
    listing(COLUMNS, move || {
        let (repository, name) = (repository.clone(), name.clone());
        stream::once(async move { repository.raw_files(&name, None).await }).boxed()
    })
}

pub(crate) fn landing_files(lake: &Lake) -> Source {
    const COLUMNS: &[(&str, Column<LandingFile>)] = &[
        ("path", Column::Text(|file| Some(&file.path))),
        ("bytes", Column::Integer(|file| Some(file.bytes.cast_signed()))),
        ("state", Column::Text(|file| Some(&file.state))),
    ];
    let lake = lake.clone();
    listing(COLUMNS, move || stream::iter([Ok(landing::files(&lake.0))]).boxed())
}

pub(crate) fn rejects(lake: &Lake) -> Source {
    use Column::{Integer, Text, Time};
    const COLUMNS: &[(&str, Column<ListedReject>)] = &[
        ("object", Text(|reject| Some(&reject.table_name))),
        ("file", Text(|reject| reject.file.as_deref())),
        ("line", Integer(|reject| reject.record.line)),
        ("reason", Text(|reject| Some(&reject.record.reason))),
        ("record", Text(|reject| Some(&reject.record.excerpt))),
        ("arrived_at", Time(|reject| Some(reject.record.at))),
        ("seq", Integer(|reject| Some(reject.record.seq))),
        ("place", Integer(|reject| Some(reject.record.place))),
    ];
    let lake = lake.clone();
    listing(COLUMNS, move || {
        // Memory is read first, and wins: a flush may put the same rejects in the database meanwhile.
        let mut in_memory = Vec::new();
        for table in lake.0.tables.all() {
            let listed = |record| ListedReject { table_name: table.name.clone(), file: None, record };
            in_memory.extend(table.state.lock().visible().flat_map(|message| message.rejected_records()).map(listed));
        }
        let seen: HashSet<i64> = in_memory.iter().map(|reject| reject.record.seq).collect();
        let stored = stream::try_unfold((lake.0.repository.clone(), (0, 0)), async |(repository, after)| {
            let page = repository.rejects_after(after).await?;
            Ok(page.last().map(|last| (last.record.seq, last.record.place)).map(|last| (page, (repository, last))))
        });
        let unseen =
            stored.map_ok(move |page| page.into_iter().filter(|reject| !seen.contains(&reject.record.seq)).collect());
        let loaded = lake.0.configuration.current();
        unseen.chain(stream::iter([Ok(in_memory)])).map_ok(move |page| with_object_ids(page, &loaded.project)).boxed()
    })
}

fn with_object_ids(mut rejects: Vec<ListedReject>, project: &Project) -> Vec<ListedReject> {
    let tables =
        project.data_objects().iter().filter(|object| !object.is_stream() || project.intake(&object.id).is_none());
    let ids: HashMap<String, &String> =
        tables.filter_map(|object| Some((project.table_of(object)?, &object.id))).collect();
    for reject in &mut rejects {
        if let Some(id) = ids.get(&reject.table_name) {
            reject.table_name.clone_from(id);
        }
    }
    rejects
}
