//! Keeps the profiles of data objects. Those of tables follow their data, and the others are made when they are asked for.

mod sketching;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use arrow::datatypes::SchemaRef;
use futures::TryStreamExt;
use limna_metadata::StoredProfile;
use limna_model::names::{column_name, same_id};
use limna_model::settings::ObjectType;
use limna_model::wire::{Profile, Role, RowsRequest, SuggestedJoin};
use limna_model::{Context, DataObject, Error, Project, Result};
use limna_profile::{JoinColumn, Locator, Sketch, Traits, suggest_joins};
use limna_storage::{Stored, blocking, now_micros};
use parking_lot::Mutex;
use tokio::sync::{Mutex as AsyncMutex, OnceCell};

use crate::access::Need;
use crate::flush::flush;
use crate::pipelines::Objects;
use crate::{Caller, Lake, versions};

const LOOK_EVERY: Duration = Duration::from_secs(1);
/// A table is profiled once it has been quiet for so long, or else after `BUSY_FOR`.
const QUIET_FOR: Duration = Duration::from_secs(2);
const BUSY_FOR: Duration = Duration::from_secs(60);
/// How long a search in a served lake waits for the profiles that are behind.
const PATIENCE: Duration = Duration::from_secs(2);
/// A database does not tell whether its table has changed.
const DATABASE_PROFILE_MICROS: i64 = 600_000_000;
const VIEW_PROFILE_MICROS: i64 = 300_000_000;

/// The state and traits of each subject.
type Known = Mutex<HashMap<String, (String, Arc<Traits>)>>;

#[derive(Default)]
pub(crate) struct Profiles {
    known: OnceCell<Known>,
    /// By subject. Held while it is profiled.
    locks: Mutex<HashMap<String, Arc<AsyncMutex<()>>>>,
}

/// What a profile is made of.
struct Basis {
    subject: String,
    state: String,
    table: Option<Arc<Stored>>,
}

impl Basis {
    fn of_table(stored: Arc<Stored>, object: &DataObject) -> Option<Self> {
        let (subject, version) = stored.version.clone()?;
        let roles = object.settings.moving_point.as_ref().map(|roles| [&roles.time, &roles.lon, &roles.lat]);
        Some(Self { subject, state: format!("{version} {roles:?}"), table: Some(stored) })
    }
}

fn has_rows(object: &DataObject) -> bool {
    // To profile one that is outside would be to read all of its source.
    !object.has_no_rows()
        && !object.settings.kind.is_outside()
        && !matches!(object.settings.kind, ObjectType::Stream(_) | ObjectType::TableSet(_) | ObjectType::Raw(_))
}

impl Lake {
    pub async fn profile(&self, caller: &Caller, id: &str) -> Result<Profile> {
        let acting = self.acting_for(caller, Need::Read(Role::Viewer))?;
        let loaded = acting.loaded().await?;
        let object = Objects::new(&acting, &loaded.project).named(id)?;
        if !has_rows(object) {
            let kind = object.settings.kind.type_name();
            return Err(Error::invalid(format!(
                "{id} is a {kind}, and has no rows to profile. Ask for a table that is made from it."
            )));
        }
        Ok(acting.profile_of(&loaded.project, object, true).await?.unwrap_or_default())
    }

    /// An object outside the lake is only read if it `is_named`. Else it has the profile from when it last was.
    pub(crate) async fn profile_of(
        &self,
        project: &Project,
        object: &DataObject,
        is_named: bool,
    ) -> Result<Option<Profile>> {
        let objects = Objects::new(self, project);
        let subject = match objects.own_table(object).await? {
            _ if !has_rows(object) => return Ok(None),
            Some(table) => {
                if table.stored().version.is_none() {
                    flush(&self.0, &table).await?;
                }
                let Some(basis) = Basis::of_table(table.stored(), object) else { return Ok(None) };
                self.bring_up_to_date(object, &basis).await.map(|()| basis.subject)?
            }
            None if is_named && let Some(basis) = self.basis_of_view(project, object) => {
                self.bring_up_to_date(object, &basis).await.map(|()| basis.subject)?
            }
            None if is_named => {
                let period = object.files().is_none().then(|| now_micros() / DATABASE_PROFILE_MICROS);
                let all = format!("{:?} {:?} {period:?}", object.settings, objects.named_files(object).await?);
                let state = format!("{:032x}", xxhash_rust::xxh3::xxh3_128(all.as_bytes()));
                let basis = Basis { subject: self.subject_outside(project, object), state, table: None };
                self.bring_up_to_date(object, &basis).await.map(|()| basis.subject)?
            }
            None => self.subject_outside(project, object),
        };
        Ok(self.0.repository.profile(&subject).await?.and_then(|json| serde_json::from_str(&json).ok()))
    }

    /// Those who read a view by the same rules share its profile.
    fn subject_outside(&self, project: &Project, object: &DataObject) -> String {
        let address = Objects::new(self, project).address(project.behind(object));
        object.view().map_or(address.clone(), |_| format!("view {:x} of {address}", self.rules_hash(project, object)))
    }

    /// Rules that go by the present let other rows pass as time does.
    fn basis_of_view(&self, project: &Project, view: &DataObject) -> Option<Basis> {
        let table = self.0.tables.get(&project.behind(view).table_name().filter(|_| view.view().is_some())?)?;
        let state = format!("{:?} {}", table.stored().version, now_micros() / VIEW_PROFILE_MICROS);
        Some(Basis { subject: self.subject_outside(project, view), state, table: None })
    }

    async fn known_profiles(&self) -> Result<&Known> {
        let read = async || {
            let rows = self.0.repository.profile_traits().await?;
            let entry = |(subject, state, traits): (_, _, String)| {
                Some((subject, (state, Arc::new(serde_json::from_str(&traits).ok()?))))
            };
            blocking(move || Ok(Mutex::new(rows.into_iter().filter_map(entry).collect()))).await
        };
        self.0.profiles.known.get_or_try_init(read).await
    }

    async fn is_up_to_date(&self, basis: &Basis) -> Result<bool> {
        Ok(self.known_profiles().await?.lock().get(&basis.subject).is_some_and(|(state, _)| *state == basis.state))
    }

    async fn bring_up_to_date(&self, object: &DataObject, basis: &Basis) -> Result<()> {
        if self.is_up_to_date(basis).await? {
            return Ok(());
        }
        let lock = Arc::clone(self.0.profiles.locks.lock().entry(basis.subject.clone()).or_default());
        let _one_at_a_time = lock.lock().await;
        if self.is_up_to_date(basis).await? {
            return Ok(());
        }
        let (sketch, schema) = match &basis.table {
            Some(stored) => {
                let locator = Locator::of(&stored.schema, object.moving_point().as_ref());
                (sketching::sketch_table(&self.0, &basis.subject, stored, &locator).await?, Arc::clone(&stored.schema))
            }
            None => self.sketch_whole(object).await?,
        };
        let version = basis.table.as_ref().and_then(|stored| Some(stored.version.as_ref()?.1));
        let (profile, traits) =
            (Profile { version, profiled_at: now_micros(), ..sketch.profile(&schema) }, sketch.traits(&schema));
        let stored = StoredProfile {
            state: basis.state.clone(),
            profile: serde_json::to_string(&profile).or_bug()?,
            traits: serde_json::to_string(&traits).or_bug()?,
        };
        self.0.repository.set_profile(&basis.subject, &stored).await?;
        self.known_profiles().await?.lock().insert(basis.subject.clone(), (stored.state, Arc::new(traits)));
        Ok(())
    }

    async fn sketch_whole(&self, object: &DataObject) -> Result<(Sketch, SchemaRef)> {
        // It may be part of a query that has its turn already.
        let mut rows = self.rows_where(&object.id, &RowsRequest::default(), &[], None).await?.result;
        let (mut sketch, locator) = (Sketch::default(), Locator::of(&rows.schema, object.moving_point().as_ref()));
        while let Some(batch) = rows.batches.try_next().await? {
            crate::lake::check_open(&self.0.closing)?;
            let locator = locator.clone();
            sketch =
                blocking(move || sketch.add_rows(&batch, &locator).and(sketch.add_values(&batch)).map(|()| sketch))
                    .await?;
        }
        Ok((sketch.finish(), rows.schema))
    }

    fn basis_of_table(&self, object: &DataObject) -> Option<Basis> {
        Basis::of_table(self.0.tables.get(&object.table_name()?)?.stored(), object)
    }

    /// Of each object that may have rows: its traits, if it has been profiled.
    pub(crate) async fn traits<'a>(&self, project: &'a Project) -> Result<Vec<(&'a DataObject, Option<Arc<Traits>>)>> {
        let objects = self.readable(project).filter(|object| has_rows(object));
        let all: Vec<_> = objects.map(|object| (object, self.basis_of_table(object))).collect();
        let catching_up = async {
            for (object, basis) in &all {
                if let Some(basis) = basis {
                    // It then counts as having none, and asking for its profile tells why.
                    self.bring_up_to_date(object, basis).await.ok();
                }
            }
        };
        tokio::time::timeout(if self.0.is_watched() { PATIENCE } else { Duration::MAX }, catching_up).await.ok();
        let known = self.known_profiles().await?.lock();
        let with_traits = |(object, basis): (&'a DataObject, Option<Basis>)| {
            let outside = || object.table_name().is_none().then(|| self.subject_outside(project, object));
            let subject = basis.map(|basis| basis.subject).or_else(outside)?;
            Some((object, known.get(&subject).map(|(_, traits)| Arc::clone(traits))))
        };
        Ok(all.into_iter().filter_map(with_traits).collect())
    }

    /// Of one object, or of all.
    pub async fn joins(&self, caller: &Caller, id: Option<&str>) -> Result<Vec<SuggestedJoin>> {
        let acting = self.acting_for(caller, Need::Read(Role::Viewer))?;
        let loaded = acting.loaded().await?;
        let id =
            id.map(|id| Objects::new(&acting, &loaded.project).named(id)).transpose()?.map(|object| object.id.clone());
        let keyed = |(object, traits): (&DataObject, Option<Arc<Traits>>)| {
            let sole_key = Some(object.primary_key()).filter(|key| key.len() == 1).into_iter().flatten();
            let keys: Vec<String> =
                sole_key.map(|name| column_name(name)).chain(object.moving_point().map(|roles| roles.id)).collect();
            Some((object.id.clone(), keys, traits?))
        };
        let all: Vec<_> = acting.traits(&loaded.project).await?.into_iter().filter_map(keyed).collect();
        blocking(move || {
            let mut columns = Vec::new();
            for (object, keys, traits) in &all {
                let is_key = |name: &str| keys.contains(&column_name(name));
                columns.extend(traits.signatures.iter().map(|signature| JoinColumn {
                    object,
                    signature,
                    is_key: is_key(&signature.column),
                }));
            }
            let wanted: Vec<_> =
                columns.iter().copied().filter(|own| id.as_ref().is_none_or(|id| same_id(id, own.object))).collect();
            Ok(suggest_joins(&wanted, &columns))
        })
        .await
    }
}

/// Records the new versions of tables, and profiles them, one table at a time.
pub(crate) async fn keep_up(lake: Lake) {
    // By object: the state that was last tried, and when.
    let mut tried: HashMap<String, (String, Instant)> = HashMap::new();
    while lake.0.pause(LOOK_EVERY).await {
        let loaded = lake.0.configuration.current();
        for object in loaded.project.data_objects() {
            let Some(table) = loaded.project.table_of(object).and_then(|name| lake.0.tables.get(&name)) else {
                continue;
            };
            let Some(basis) = Basis::of_table(table.stored(), object) else { continue };
            let (state, since) = tried.entry(object.id.clone()).or_insert_with(|| (String::new(), Instant::now()));
            let is_quiet = table.state.lock().unrecorded_since.is_none_or(|at| at.elapsed() > QUIET_FOR);
            let is_fed = table.state.lock().rate.rows_per_second().is_some();
            if *state == basis.state || !((is_quiet && !is_fed) || since.elapsed() > BUSY_FOR) {
                continue;
            }
            let upkeep = async {
                versions::record(&lake.0, &table).await?;
                if object.is_stream() { Ok(()) } else { lake.bring_up_to_date(object, &basis).await }
            };
            match lake.0.closing.run_until_cancelled(upkeep).await {
                None => return,
                Some(outcome) => {
                    outcome.unwrap_or_else(|error| tracing::warn!("{} could not be profiled. {error}", object.id))
                }
            }
            (*state, *since) = (basis.state, Instant::now());
        }
    }
}
