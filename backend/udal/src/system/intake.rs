//! What has come in: a stream's originals, the files in `landing/`, the rejects, and files that came twice.

use std::collections::{HashMap, HashSet};

use futures::{StreamExt, TryStreamExt, stream};
use limna_metadata::{ListedReject, RawFile};
use limna_model::Project;
use limna_model::names::sql_name;
use limna_model::wire::LandingFile;
use limna_query::Source;

use super::listing::Column::{self, Integer, Text, Time};
use super::listing::{listing, whole};
use crate::ancestry::id_of;
use crate::{Lake, landing};

pub(crate) fn raw_files(lake: &Lake, stream_id: &str) -> Source {
    const COLUMNS: &[(&str, Column<RawFile>)] = &[
        ("name", Text(|file| Some(&file.name))),
        ("arrived_at", Time(|file| Some(file.arrived_at))),
        ("source", Text(|file| Some(file.source.name()))),
        ("status", Text(|file| Some(if file.expired_at.is_some() { "expired" } else { file.status.name() }))),
        ("media_type", Text(|file| file.media_type.as_deref())),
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
        ("path", Text(|file| Some(&file.path))),
        ("bytes", Integer(|file| Some(file.bytes.cast_signed()))),
        ("state", Text(|file| Some(&file.state))),
    ];
    let lake = lake.clone();
    listing(COLUMNS, move || stream::iter([Ok(landing::files(&lake.0))]).boxed())
}

pub(super) fn rejects(lake: &Lake) -> Source {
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
        // They are records as they came, and so for those who may read the stream.
        let streams = lake.readable(&loaded.project).filter(|object| object.is_stream());
        let tables: Option<HashSet<String>> =
            lake.is_restricted().then(|| streams.filter_map(|own| loaded.project.table_of(own)).collect());
        let seen = move |mut page: Vec<ListedReject>| {
            page.retain(|reject| tables.as_ref().is_none_or(|tables| tables.contains(&reject.table_name)));
            with_object_ids(page, &loaded.project)
        };
        unseen.chain(stream::iter([Ok(in_memory)])).map_ok(seen).boxed()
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

pub(super) fn duplicate_files(lake: &Lake) -> Source {
    const COLUMNS: &[(&str, Column<(String, RawFile)>)] = &[
        ("sha256", Text(|(_, file)| Some(&file.sha256))),
        ("object", Text(|(stream, _)| Some(stream))),
        ("name", Text(|(_, file)| Some(&file.name))),
        ("bytes", Integer(|(_, file)| Some(file.bytes))),
        ("arrived_at", Time(|(_, file)| Some(file.arrived_at))),
        ("status", Text(|(_, file)| Some(file.status.name()))),
    ];
    whole(lake, COLUMNS, |lake, _| async move {
        let (loaded, files) = (lake.0.configuration.current(), lake.0.repository.duplicate_files().await?);
        Ok(files.into_iter().map(|(stream, file)| (id_of(&loaded.project, &stream), file)).collect())
    })
}
