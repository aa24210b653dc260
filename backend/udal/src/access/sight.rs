//! Which parts of the lake a handle's caller sees.

use std::collections::{BTreeMap, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;
use std::time::Duration;

use limna_config::Parsed;
use limna_model::wire::{Finding, FlowNode, ResourceKind, Right, Role, Section};
use limna_model::{Action, DataObject, Error, ErrorKind, Project, Result, Zone};

use super::Caller;
use super::grants::resource_of;
use crate::Lake;
use crate::configuration::Loaded;

const BROKEN: &str = "The lake's configuration has a fault. Ask an engineer to mend it.";
/// For a session's end and an edit of the configuration. Any other change is told at once.
const LOOK_EVERY: Duration = Duration::from_millis(500);

impl Lake {
    /// The analyst whose file the caller's new entries go into.
    pub(crate) fn owner(&self) -> Option<&str> {
        self.caller().rights().filter(|_| self.is_restricted()).map(|rights| rights.owner.as_str())
    }

    fn owns(&self, owner: Option<&str>) -> bool {
        owner.is_some() && owner == self.owner() && self.caller().role() >= Role::Analyst
    }

    fn has(&self, object: &DataObject, right: Right) -> bool {
        let set = object.replica_of().map(|own| limna_model::names::sql_name(&own.set_id));
        !self.is_restricted()
            || self.owns(object.owner.as_deref())
            || self.is_granted(ResourceKind::Zone, object.zone.name(), right)
            || set
                .into_iter()
                .chain([resource_of(object)])
                .any(|own| self.is_granted(ResourceKind::Object, &own, right))
    }

    pub(crate) fn may_read(&self, object: &DataObject) -> bool {
        self.caller().role().reads(object.zone) || self.has(object, Right::Read)
    }

    pub(crate) fn may_read_zone(&self, zone: Zone) -> bool {
        self.caller().role().reads(zone) || self.is_granted(ResourceKind::Zone, zone.name(), Right::Read)
    }

    /// To import into it, or push to it.
    pub(crate) fn may_feed(&self, object: &DataObject) -> bool {
        self.has(object, Right::Write)
    }

    /// To change or rebuild what is this owner's.
    pub(crate) fn may_manage(&self, owner: Option<&str>) -> bool {
        !self.is_restricted() || self.owns(owner)
    }

    pub(crate) fn sees_action(&self, action: &Action) -> bool {
        self.may_manage(action.owner.as_deref())
    }

    pub(crate) fn readable<'a>(&self, project: &'a Project) -> impl Iterator<Item = &'a DataObject> {
        project.data_objects().iter().filter(|object| self.may_read(object))
    }

    pub(crate) fn sees_id(&self, project: &Project, id: &str) -> bool {
        !self.is_restricted() || project.data_object(id).is_some_and(|object| self.may_read(object))
    }

    pub(crate) fn readable_ids(&self, project: &Project) -> HashSet<String> {
        self.readable(project).map(|object| object.id.clone()).collect()
    }

    /// The configuration in force. A broken one is not taken for an empty one.
    pub(crate) async fn loaded(&self) -> Result<Arc<Loaded>> {
        self.0.configuration.usable(&self.0.tables).await.map_err(|error| self.tactful(error))
    }

    /// A fault of the configuration quotes its files.
    pub(crate) fn tactful(&self, error: Error) -> Error {
        if self.is_restricted() { Error::new(error.kind, BROKEN) } else { error }
    }

    pub(crate) fn is_own_finding(&self, finding: &Finding) -> bool {
        self.owner().is_none_or(|owner| finding.file.as_ref() == Some(&limna_config::file_of_owner(owner)))
    }

    /// Those in others' files become one that says nothing of them.
    pub(crate) fn seen_errors(&self, errors: &[Finding]) -> Vec<Finding> {
        let (mut own, others): (Vec<_>, Vec<_>) = errors.iter().cloned().partition(|error| self.is_own_finding(error));
        if own.is_empty() && !others.is_empty() {
            own.push(Finding { message: BROKEN.to_owned(), ..Finding::default() });
        }
        own
    }

    pub(crate) fn seen_nodes(&self, parsed: &Parsed) -> Option<Vec<FlowNode>> {
        let mut nodes = parsed.nodes()?;
        if self.is_restricted() {
            let is_own = |node: &FlowNode| self.owns(parsed.owner_of(&node.entry));
            let is_seen = |id: &String| self.sees_id(&parsed.project, id);
            nodes
                .retain(|node| is_own(node) || (node.entry.section == Section::DataObjects && is_seen(&node.entry.id)));
            for node in nodes.iter_mut().filter(|node| !is_own(node)) {
                node.inputs.retain(is_seen);
                (node.connection, node.set) = (None, node.set.take().filter(is_seen));
            }
        }
        Some(nodes)
    }
}

/// What a subscriber could read when it began.
pub(crate) struct Sight {
    caller: Caller,
    /// By id, a hash of each one's rules.
    objects: BTreeMap<String, u64>,
    loaded: Arc<Loaded>,
}

fn hash_of(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

impl Sight {
    /// One who sees all can hide nothing from it, so only the views that their query names count.
    pub(crate) fn of(lake: &Lake, sql: &str) -> Self {
        let (loaded, words) = (lake.0.configuration.current(), limna_model::names::sql_name(sql));
        let counts = |own: &&DataObject| {
            lake.is_restricted() || (own.view().is_some() && words.contains(&limna_model::names::sql_name(&own.id)))
        };
        let objects = lake.readable(&loaded.project).filter(counts);
        let objects = objects.map(|own| (own.id.clone(), lake.rules_hash(&loaded.project, own))).collect();
        Self { caller: lake.caller().clone(), objects, loaded }
    }

    /// The same for two subscribers who would be sent the same.
    pub(crate) fn key(&self) -> String {
        let rights = self.caller.rights().map(|rights| format!("{:?}", (&rights.account.user, &rights.grants)));
        format!("{} {:x}", self.caller.name, hash_of((&self.objects, rights)))
    }

    pub(crate) fn check(&mut self, lake: &Lake) -> Result<()> {
        let (now, loaded) = (Lake(Arc::clone(&lake.0), lake.renewed(&self.caller)?), lake.0.configuration.current());
        let has_lost = self.caller.rights().zip(now.caller().rights()).is_some_and(|(before, after)| {
            let is_of_data = |kind| matches!(kind, ResourceKind::Zone | ResourceKind::Object);
            let mut of_data = before.grants.iter().filter(|own| is_of_data(own.resource_kind));
            before.account.user != after.account.user
                || !of_data.all(|own| now.is_granted(own.resource_kind, &own.resource, Right::Read))
        });
        let has_changed = |(id, rules): (&String, &u64)| {
            loaded
                .project
                .data_object(id)
                .is_some_and(|own| !now.may_read(own) || now.rules_hash(&loaded.project, own) != *rules)
        };
        if has_lost || (!Arc::ptr_eq(&loaded, &self.loaded) && self.objects.iter().any(has_changed)) {
            return Err(Error::new(ErrorKind::Forbidden, "What you may read has changed. Subscribe again."));
        }
        self.loaded = loaded;
        Ok(())
    }

    /// Ends once it no longer holds.
    pub(crate) async fn lapse(&mut self, lake: &Lake) -> Error {
        let mut changes = lake.0.access.directory.subscribe();
        loop {
            tokio::time::timeout(LOOK_EVERY, changes.changed()).await.ok();
            if let Err(error) = self.check(lake) {
                return error;
            }
        }
    }
}

impl Lake {
    pub(crate) fn rules_hash(&self, project: &Project, object: &DataObject) -> u64 {
        object.view().map_or(0, |view| hash_of(format!("{:?}", self.rules(project, object, view))))
    }
}
