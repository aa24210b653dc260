//! The configuration in force.

use std::collections::HashMap;
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use arrow::datatypes::Schema;
use limna_config::{Editor, Fingerprint, Parsed, Sources};
use limna_connectors::Confinement;
use limna_formats::check_decoding;
use limna_formats::declared::{CsvLayout, parse_schema};
use limna_model::settings::{FilterType, ObjectType};
use limna_model::wire::Finding;
use limna_model::{DataObject, DecodeSettings, Error, ErrorKind, Result};
use limna_storage::blocking;
use parking_lot::Mutex;

use crate::container::Tables;
use crate::target::{Route, Target};

const LISTED_PROBLEMS: usize = 10;

/// While the files on disk are broken, the last good configuration stays in force. At first that is an empty one.
pub(crate) struct Configuration {
    root: PathBuf,
    sources: Sources,
    confinement: Confinement,
    current: Mutex<Arc<Loaded>>,
    /// The files as last read, good or not.
    latest: Mutex<Arc<Parsed>>,
    has_been_good: AtomicBool,
    reports_problems: AtomicBool,
    /// Of the files as last read. Held while they are read or written.
    fingerprint: tokio::sync::Mutex<Fingerprint>,
}

/// Each table that it keeps under `data/` is open.
pub(crate) struct Loaded {
    parsed: Arc<Parsed>,
    /// By the name that was pushed to.
    pub(crate) routes: Mutex<HashMap<String, Arc<Route>>>,
}

impl Loaded {
    pub(crate) fn parsed(&self) -> Arc<Parsed> {
        Arc::clone(&self.parsed)
    }
}

impl Deref for Loaded {
    type Target = Parsed;

    fn deref(&self) -> &Parsed {
        &self.parsed
    }
}

impl Configuration {
    pub(crate) async fn load(root: &Path, given: &[String], tables: &Tables) -> Result<Self> {
        let (sources, parsed) = (Sources::new(root, given), Arc::new(Parsed::empty()?));
        let configuration = Self {
            root: root.to_owned(),
            sources,
            confinement: tables.confinement.clone(),
            current: Mutex::new(Arc::new(Loaded { parsed: Arc::clone(&parsed), routes: Mutex::default() })),
            latest: Mutex::new(parsed),
            has_been_good: AtomicBool::new(false),
            reports_problems: AtomicBool::new(false),
            fingerprint: Default::default(),
        };
        configuration.read(&mut *configuration.fingerprint.lock().await, tables).await?;
        Ok(configuration)
    }

    pub(crate) fn sources(&self) -> Sources {
        self.sources.confined(self.confinement.allowed().map(|allowed| allowed.variables.clone()))
    }

    /// Once the lake has become hosted, the same files may mean something else.
    pub(crate) async fn read_anew(&self, tables: &Tables) {
        let mut known = self.fingerprint.lock().await;
        *known = Fingerprint::default();
        self.reload(&mut known, tables).await;
    }

    pub(crate) fn current(&self) -> Arc<Loaded> {
        Arc::clone(&self.current.lock())
    }

    pub(crate) fn latest(&self) -> Arc<Parsed> {
        Arc::clone(&self.latest.lock())
    }

    pub(crate) fn problem(&self) -> Option<Error> {
        let errors = &self.latest().errors;
        let mut lines: Vec<String> = errors.iter().take(LISTED_PROBLEMS).map(Finding::to_string).collect();
        lines.extend((errors.len() > LISTED_PROBLEMS).then(|| "`limna run --test config` lists the rest.".to_owned()));
        (!lines.is_empty()).then(|| Error::invalid(lines.join("\n")))
    }

    /// The problem, if no configuration is in force at all.
    pub(crate) fn blocker(&self) -> Option<Error> {
        self.problem().filter(|_| !self.has_been_good.load(Ordering::Relaxed))
    }

    /// Logs the present problem, and each later one.
    pub(crate) fn report_problems(&self) {
        self.reports_problems.store(true, Ordering::Relaxed);
        self.problem().inspect(|problem| tracing::warn!("{problem}"));
    }

    /// Reads the files again if they have changed.
    pub(crate) async fn refresh(&self, tables: &Tables) -> Arc<Loaded> {
        self.reload(&mut *self.fingerprint.lock().await, tables).await;
        self.current()
    }

    /// As [`Self::refresh`], for work that must not take a broken configuration for an empty one.
    pub(crate) async fn usable(&self, tables: &Tables) -> Result<Arc<Loaded>> {
        let loaded = self.refresh(tables).await;
        self.blocker().map_or(Ok(loaded), Err)
    }

    async fn reload(&self, known: &mut Fingerprint, tables: &Tables) {
        if self.sources.fingerprint(&self.latest().included).unwrap_or_default() == *known {
            return;
        }
        let problem = self.read(known, tables).await.err().or_else(|| self.problem());
        if let Some(problem) = problem.filter(|_| self.reports_problems.load(Ordering::Relaxed)) {
            tracing::warn!("{problem} The configuration from before stays in force.");
        }
    }

    async fn read(&self, known: &mut Fingerprint, tables: &Tables) -> Result<()> {
        // Taken first, so that an edit during the reading is seen next time.
        *known = self.sources.fingerprint(&self.latest().included).unwrap_or_default();
        let mut parsed = self.parse(&self.sources()).await?;
        let objects = parsed.project.data_objects().iter().filter(|_| parsed.errors.is_empty());
        for (id, name) in
            objects.filter_map(|object| Some((object.id.clone(), parsed.project.table_of(object)?))).collect::<Vec<_>>()
        {
            // A table outside may come and go. Whoever uses it is told.
            if let Err(error) = tables.get_or_open(&name).await
                && !name.contains('/')
            {
                parsed.errors.push(parsed.places.locate(error.in_setting(format_args!("dataObjects.{id}"))));
            }
        }
        let parsed = Arc::new(parsed);
        if parsed.errors.is_empty() {
            *self.current.lock() = Arc::new(Loaded { parsed: Arc::clone(&parsed), routes: Mutex::default() });
            self.has_been_good.store(true, Ordering::Relaxed);
        }
        *self.latest.lock() = parsed;
        Ok(())
    }

    /// No reading of the files comes between the first write and the last.
    pub(crate) async fn save(&self, tables: &Tables, editor: Editor) -> Result<()> {
        let mut fingerprint = self.fingerprint.lock().await;
        blocking(move || editor.save()).await?;
        self.read(&mut fingerprint, tables).await
    }

    /// Writes whatever the target lacks of its stream, table and action. Without `found`, only a bare stream.
    pub(crate) async fn declare(
        &self,
        tables: &Tables,
        target: &Target,
        found: Option<(&DecodeSettings, &Schema)>,
    ) -> Result<()> {
        let mut fingerprint = self.fingerprint.lock().await;
        self.reload(&mut fingerprint, tables).await;
        let Some(declaration) = target.missing_entries(&self.current().project, found) else { return Ok(()) };
        if target.owner.is_some() && self.problem().is_some() {
            return Err(Error::new(
                ErrorKind::Conflict,
                "Nothing new can be declared until an engineer has mended the configuration.",
            ));
        }
        self.write(&mut fingerprint, tables, move |root| limna_config::declare(root, declaration)).await
    }

    /// Each is an id, and the table's name in the source.
    pub(crate) async fn declare_replicas(
        &self,
        tables: &Tables,
        set_id: &str,
        replicas: Vec<(String, String)>,
    ) -> Result<()> {
        let mut fingerprint = self.fingerprint.lock().await;
        self.reload(&mut fingerprint, tables).await;
        let (loaded, set_id) = (self.current(), set_id.to_owned());
        if let Some((id, table)) = replicas.iter().find(|(id, _)| loaded.project.data_object(id).is_some()) {
            return Err(Error::new(
                ErrorKind::Conflict,
                format!("The replica of {table} is called {id}, and another data object has taken that id. Rename it."),
            ));
        }
        self.write(&mut fingerprint, tables, move |root| limna_config::declare_replicas(root, &set_id, &replicas)).await
    }

    async fn write(
        &self,
        fingerprint: &mut Fingerprint,
        tables: &Tables,
        write: impl FnOnce(&Path) -> Result<()> + Send + 'static,
    ) -> Result<()> {
        let blocked = |problem: Error| {
            Error::new(ErrorKind::Conflict, format!("Nothing new can be declared until this is mended. {problem}"))
        };
        self.problem().map(blocked).map_or(Ok(()), Err)?;
        if !self.sources.reads_own_folder() {
            return Err(blocked(Error::invalid(
                "A new table is declared in config/, which --config leaves out. Add it there.",
            )));
        }
        let root = self.root.clone();
        blocking(move || write(&root)).await?;
        self.reload(fingerprint, tables).await;
        self.problem().map(blocked).map_or(Ok(()), Err)
    }

    /// The parse phase, with the settings that only the readers of formats can judge.
    pub(crate) async fn parse(&self, sources: &Sources) -> Result<Parsed> {
        let (root, sources, confinement) = (self.root.clone(), sources.clone(), self.confinement.clone());
        blocking(move || {
            let mut parsed = limna_config::load(&sources)?;
            let faults = parsed.project.data_objects().iter().flat_map(|object| {
                check_formats(object, &root, &confinement)
                    .into_iter()
                    .map(|error| error.in_setting(format_args!("dataObjects.{}", object.id)))
            });
            let of_actions = parsed.project.actions().iter().filter_map(|action| {
                let error = crate::replication::check(action.settings.kind.replicating()?).err()?;
                Some(error.in_setting(format_args!("actions.{}", action.id)))
            });
            parsed.errors.extend(faults.chain(of_actions).map(|error| parsed.places.locate(error)));
            Ok(parsed)
        })
        .await
    }
}

fn check_formats(object: &DataObject, root: &Path, confinement: &Confinement) -> Vec<Error> {
    let schemas = [
        ("schema", object.files().and_then(|files| files.schema.as_ref())),
        ("schemaMin", object.settings.schema_min.as_ref()),
    ];
    // One that is out of reach is refused when it is used, so that the rest of the lake goes on.
    let is_at_hand = |text: &&String| object.agent.is_none() && confinement.check_schema(text).is_ok();
    let within_reach = schemas.map(|(key, text)| (key, text.filter(is_at_hand)));
    let of_schemas =
        within_reach.into_iter().filter_map(|(key, text)| Some(parse_schema(text?, root).err()?.in_setting(key)));
    let own = match &object.settings.kind {
        ObjectType::Stream(_) => check_decoding(&object.decoding().unwrap_or_default()),
        kind if let Some(decoding) = kind.detected() => check_decoding(&decoding),
        ObjectType::Csv(csv) | ObjectType::RelaxedCsv(csv) => CsvLayout::new(&csv.csv_options, false, None).map(drop),
        ObjectType::Delta(delta) if let Some(path) = &delta.path => {
            limna_connectors::files::check_path(root, &root.join(path)).map_err(|error| error.in_setting("path"))
        }
        ObjectType::View(view) => view.filters.iter().enumerate().try_for_each(|(index, filter)| {
            check_filter(&filter.kind).map_err(|error| error.in_setting(format_args!("filters[{index}]")))
        }),
        _ => Ok(()),
    };
    of_schemas.chain(own.err()).collect()
}

fn check_filter(filter: &FilterType) -> Result<()> {
    match filter {
        FilterType::Area(own) => limna_query::wkb_of_text(&own.area).map(drop),
        FilterType::Period(own) => {
            own.from.iter().chain(&own.until).try_for_each(|time| crate::sql::micros_of(time).map(drop))
        }
        FilterType::Attribute(_) | FilterType::Condition(_) => Ok(()),
    }
}
