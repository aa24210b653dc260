//! Which replica a source's table goes to, and what is remembered of each between two starts. All of this blocks.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use limna_model::names::{column_name, free_name, same_id, sql_name};
use limna_model::settings::ObjectType;
use limna_model::wire::ReplicaStatus;
use limna_model::{Context, DataObject, Error, Result};
use serde::{Deserialize, Serialize};

use super::Job;
use super::columns::Rules;
use super::replica::{Lane, Replica, Shape};
use super::worker::Worker;
use crate::container::Position;
use crate::live::wait_for;

const LONGEST_NAME: usize = 50;
const DECLARE_AGAIN_AFTER: Duration = Duration::from_secs(1);

/// A replica's own commits say what it has. This says what it lacks, so that a quiet table needs no commit to keep up.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Checkpoint {
    /// What the positions hold for: the stream, and the choice of its tables.
    basis: String,
    pub(super) front: Position,
    /// By SQL name.
    tables: BTreeMap<String, Remembered>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Remembered {
    #[serde(skip_serializing_if = "Option::is_none")]
    since: Option<Position>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    is_paused: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    halt: Option<String>,
    /// With the fingerprint of the rules that it failed under.
    #[serde(skip_serializing_if = "Option::is_none")]
    failure: Option<(String, u64)>,
}

impl Checkpoint {
    fn basis(job: &Job) -> String {
        format!("{} {:?} {:?}", job.stream_name(), job.settings.choice.tables, job.settings.choice.excluded_tables)
    }

    fn owner(job: &Job) -> String {
        format!("replication into {}", sql_name(&job.output.id))
    }

    pub(super) fn recall(job: &Job) -> Result<Self> {
        let json = wait_for(job.lake.0.repository.cursor(&Self::owner(job)))?.map(|(_, json)| json);
        let mut known: Self =
            serde_json::from_str(json.as_deref().unwrap_or("{}")).could_not("read a replication's checkpoint")?;
        if known.basis != Self::basis(job) {
            known.front = Position::default();
            known
                .tables
                .values_mut()
                .for_each(|own| *own = Remembered { is_paused: own.is_paused, ..Remembered::default() });
        }
        Ok(known)
    }

    /// The log before this is of no more use to any table.
    pub(super) fn oldest_needed(&self) -> Position {
        self.tables.values().filter_map(|own| own.since).fold(self.front, Position::nearest)
    }
}

/// A table's own name, without its schema's, as an id can have it.
pub(super) fn short_name(source_table: &str) -> String {
    plain_name(source_table.rsplit('.').next().unwrap_or(source_table))
}

fn plain_name(name: &str) -> String {
    let spelled =
        name.chars().map(|own| if own.is_ascii() { own.to_string() } else { format!("u{:x}", u32::from(own)) });
    let plain = column_name(&spelled.collect::<String>());
    if plain.is_empty() { "table".to_owned() } else { format!("{plain:.LONGEST_NAME$}") }
}

impl Worker {
    pub(super) fn save_checkpoint(&mut self) -> Result<()> {
        let remembered = |own: &Replica| {
            let failure = own.failure.clone().map(|failure| (failure, own.rules.fingerprint()));
            (
                sql_name(&own.status.id),
                Remembered { since: own.since, is_paused: own.is_paused, halt: own.halt.clone(), failure },
            )
        };
        let mut tables = self.checkpoint.tables.clone();
        tables.extend(self.replicas.iter().map(remembered));
        let now = Checkpoint { basis: Checkpoint::basis(&self.job), front: self.front.feed.position, tables };
        if now != self.checkpoint {
            let json = serde_json::to_string(&now).or_bug()?;
            wait_for(crate::live::remember(&self.job.lake, &Checkpoint::owner(&self.job), &json))?;
            self.checkpoint = now;
        }
        Ok(())
    }

    /// Takes in the tables that have been declared, and new settings of those that it has.
    pub(super) fn follow_configuration(&mut self) -> Result<()> {
        let loaded = self.job.lake.0.configuration.current();
        if self.loaded.replace(Arc::clone(&loaded)).is_some_and(|known| Arc::ptr_eq(&known, &loaded)) {
            return Ok(());
        }
        let output = self.job.output.id.clone();
        let is_own = |object: &&DataObject| match object.replica_of() {
            Some(replica) => same_id(&replica.set_id, &output),
            None => same_id(&object.id, &output) && !object.is_table_set(),
        };
        self.replicas.iter_mut().for_each(|own| own.is_declared = !self.job.output.is_table_set());
        for object in loaded.project.data_objects().iter().filter(is_own) {
            let source_table = object.replica_of().map(|own| own.table.clone());
            let known = source_table
                .as_ref()
                .map_or((!self.replicas.is_empty()).then_some(0), |own| self.by_source.get(own).copied().flatten());
            let Some(index) = known else {
                let name = object.table_name().unwrap_or_default();
                self.add(&object.id, &name, source_table, Some(object))?;
                continue;
            };
            let replica = &mut self.replicas[index];
            if object.table_name().as_ref() != Some(&replica.table.name) {
                self.is_outdated = true;
            }
            let rules = Rules::of(
                &self.job.settings,
                Some(object),
                replica.status.source_table.as_deref().unwrap_or_default(),
            )?;
            (replica.is_declared, replica.status.id) = (true, object.id.clone());
            let has_stated_key = replica.rows.as_ref().is_some_and(|rows| rows.columns.stated_key.is_some());
            if std::mem::replace(&mut replica.rules, rules).fingerprint() != replica.rules.fingerprint()
                && !has_stated_key
            {
                replica.try_again();
            }
            self.touched.insert(index);
        }
        Ok(())
    }

    fn add(
        &mut self,
        id: &str,
        table_name: &str,
        source_table: Option<String>,
        object: Option<&DataObject>,
    ) -> Result<usize> {
        let table = wait_for(self.job.lake.0.tables.get_or_open(table_name))?;
        let stored = table.stored();
        let source_table =
            source_table.or_else(|| Shape::of(&stored)?.source_table.filter(|own| self.job.settings.choice.takes(own)));
        let rules = Rules::of(&self.job.settings, object, source_table.as_deref().unwrap_or_default())?;
        let (known, front) = (self.checkpoint.tables.get(&sql_name(id)).cloned(), self.front.feed.position);
        let position = match &known {
            Some(Remembered { since: Some(since), .. }) if stored.replicated.is_some() => *since,
            Some(own) if stored.replicated.is_some() || own.halt.is_some() => self.checkpoint.front,
            // No change has named it before.
            None if object.is_none() && stored.replicated.is_none() => front,
            _ => Position::default(),
        };
        let (index, known) = (self.replicas.len(), known.unwrap_or_default());
        let status =
            ReplicaStatus { id: id.to_owned(), source_table: source_table.clone(), ..ReplicaStatus::default() };
        let mut replica = Replica::new(&self.job, table, status, rules, position);
        (replica.is_declared, replica.is_paused, replica.halt) = (object.is_some(), known.is_paused, known.halt);
        replica.failure = known.failure.filter(|(_, rules)| *rules == replica.rules.fingerprint()).map(|own| own.0);
        replica.since = Some(replica.position);
        if replica.may_move() && (front.is_within(replica.position) || replica.failure.is_some()) {
            replica.lane = Some(Lane::Front);
        }
        if replica.is_outdated() && replica.failure.is_none() {
            replica.rebuild();
        }
        replica.prepare();
        self.by_source.extend(source_table.map(|own| (own, Some(index))));
        self.replicas.push(replica);
        self.touched.insert(index);
        Ok(index)
    }

    /// None for a table that is left out.
    pub(super) fn replica_of(&mut self, source_table: &str) -> Result<Option<usize>> {
        if let Some(&known) = self.by_source.get(source_table) {
            return Ok(known.filter(|_| !self.has_choice || self.job.settings.choice.takes(source_table)));
        }
        let found = match &self.job.output.settings.kind {
            _ if !self.job.settings.choice.takes(source_table) => None,
            ObjectType::TableSet(set) => {
                let prefix = set.prefix.clone().unwrap_or_else(|| format!("{:.39}_", sql_name(&self.job.output.id)));
                let id = self.free_id(&prefix, source_table);
                Some(self.add(&id, &sql_name(&id), Some(source_table.to_owned()), None)?)
            }
            _ => {
                let replica = self.replicas.first_mut().ok_or_else(|| Error::invalid("Its output is not declared."))?;
                self.touched.insert(0);
                if let Some(first) = &replica.status.source_table {
                    replica.fail(&Error::invalid(format!(
                        "Its stream has the tables {first} and {source_table}. Choose one with the action's tables, or write to a TableSetDataObject."
                    )));
                    return Ok(None);
                }
                let object = self.loaded.as_ref().and_then(|own| own.project.data_object(&self.job.output.id));
                let rules = Rules::of(&self.job.settings, object, source_table)?;
                replica.status.source_table = Some(source_table.to_owned());
                if std::mem::replace(&mut replica.rules, rules).fingerprint() != replica.rules.fingerprint()
                    && replica.rows.is_some()
                {
                    replica.rebuild();
                }
                Some(0)
            }
        };
        self.by_source.insert(source_table.to_owned(), found);
        Ok(found)
    }

    /// With the name of its schema only where that tells it from another.
    fn free_id(&self, prefix: &str, source_table: &str) -> String {
        let project = &self.job.lake.0.configuration.current().project;
        let is_taken = |id: &str| {
            let name = sql_name(id);
            project.data_object(id).is_some()
                || self.replicas.iter().any(|own| own.table.name == name)
                || (self.job.lake.0.tables.get(&name)).is_some_and(|own| {
                    Shape::of(&own.stored()).is_none_or(|shape| shape.source_table.as_deref() != Some(source_table))
                })
        };
        let short = format!("{prefix}{}", short_name(source_table));
        if is_taken(&short) { free_name(&format!("{prefix}{}", plain_name(source_table)), is_taken) } else { short }
    }

    /// A table can be queried and stored once the configuration has it.
    pub(super) fn declare(&mut self) {
        let lacking = self.replicas.iter().filter(|own| !own.is_declared);
        let lacking = Vec::from_iter(
            lacking.map(|own| (own.status.id.clone(), own.status.source_table.clone().unwrap_or_default())),
        );
        if lacking.is_empty() || self.undeclared.as_ref().is_some_and(|(_, at)| at.elapsed() < DECLARE_AGAIN_AFTER) {
            return;
        }
        let lake = &self.job.lake.0;
        let outcome = wait_for(lake.configuration.declare_replicas(&lake.tables, &self.job.output.id, lacking));
        self.undeclared =
            outcome.and_then(|()| self.follow_configuration()).err().map(|error| (error.message, Instant::now()));
    }
}
