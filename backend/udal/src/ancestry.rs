//! From a version of a table back to the runs and the files that made it.

use std::cmp::Reverse;
use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};

use limna_metadata::RawFile;
use limna_model::wire::{AncestorSource, AncestorWrite, Ancestry, Role};
use limna_model::{Error, Project, Result};
use limna_storage::Cause;

use crate::access::Need;
use crate::lake::Shared;
use crate::pipelines::Objects;
use crate::versions::{self, Version};
use crate::{Caller, Lake};

const LISTED: usize = 500;

struct Past {
    versions: Vec<Version>,
    originals: Vec<(String, RawFile)>,
    seen: HashSet<i64>,
}

impl Past {
    async fn of(lake: &Shared, table_id: &str) -> Result<Self> {
        let has_id = |table: &std::sync::Arc<crate::container::Table>| {
            table.stored().version.as_ref().is_some_and(|(id, _)| id == table_id)
        };
        let (versions, originals) = match lake.tables.all().into_iter().find(has_id) {
            Some(table) => {
                (versions::of_table(lake, &table).await?, lake.repository.files_of_table(&table.name).await?)
            }
            None => (versions::recorded(lake, table_id).await?, Vec::new()),
        };
        Ok(Self { versions, originals, seen: HashSet::new() })
    }
}

/// The id that a SQL name stands for, if it is still declared.
pub(crate) fn id_of(project: &Project, name: &str) -> String {
    project.data_object(name).map_or(name, |object| &object.id).to_owned()
}

impl Lake {
    pub async fn ancestry(&self, caller: &Caller, id: &str, version: i64) -> Result<Ancestry> {
        let acting = self.acting_for(caller, Need::Read(Role::Engineer))?;
        let loaded = acting.loaded().await?;
        let objects = Objects::new(&acting, &loaded.project);
        let object = objects.named(id)?;
        let known = versions::table_of(objects, object).await?.stored().version.clone();
        let (table_id, _) = known
            .filter(|(_, newest)| (0..=*newest).contains(&version))
            .ok_or_else(|| Error::not_found(format!("{id} has no version {version}. system.versions lists them.")))?;

        let (mut open, mut tables) = (vec![(object.id.clone(), table_id, version)], HashMap::new());
        let (mut writes, mut sources) = (Vec::new(), HashMap::new());
        let mut add_source = |object: String, file: Option<&String>, sha256: Option<&String>, at: i64| {
            let latest = sources.entry((object, file.cloned(), sha256.cloned())).or_insert(at);
            *latest = at.max(*latest);
        };
        while let Some((object, table_id, version)) = open.pop() {
            let past = match tables.entry(table_id) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(new) => {
                    let past = Past::of(&acting.0, new.key()).await?;
                    new.insert(past)
                }
            };
            let end = past.versions.partition_point(|own| own.number <= version);
            for own in past.versions[..end].iter().rev().take_while(|own| past.seen.insert(own.number)) {
                let (made, at) = (&own.provenance, own.at);
                if !matches!(made.cause, Cause::Import | Cause::Push | Cause::Compaction) {
                    let (object, action) = (object.clone(), made.action.clone());
                    writes.push(AncestorWrite { object, version: own.number, run_id: made.run_id, action, at });
                }
                for (stream, file) in own.originals(&past.originals) {
                    add_source(id_of(&loaded.project, stream), Some(&file.name), Some(&file.sha256), file.arrived_at);
                }
                for input in &made.inputs {
                    match &input.table {
                        Some((table_id, version)) => open.push((input.object.clone(), table_id.clone(), *version)),
                        None if input.files.is_empty() => add_source(input.object.clone(), None, None, at),
                        None => {
                            input.files.iter().for_each(|file| add_source(input.object.clone(), Some(file), None, at))
                        }
                    }
                }
                if made.starts_over {
                    break;
                }
            }
        }
        let mut sources: Vec<_> = sources
            .into_iter()
            .map(|((object, file, sha256), at)| AncestorSource { object, file, sha256, at })
            .collect();
        let (write_count, source_count) = (writes.len() as u64, sources.len() as u64);
        writes.sort_by_key(|write| Reverse((write.at, write.version)));
        sources.sort_by(|a, b| (b.at, &a.object, &a.file).cmp(&(a.at, &b.object, &b.file)));
        writes.truncate(LISTED);
        sources.truncate(LISTED);
        Ok(Ancestry { writes, write_count, sources, source_count })
    }
}
