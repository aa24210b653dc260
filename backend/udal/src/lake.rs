//! Making, opening and closing a lake.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use limna_config::Sources;
use limna_connectors::Secrets;
use limna_metadata::Repository;
use limna_model::{Context, Error, ErrorKind, Result};
use limna_query::Engine;
use limna_storage::{Blobs, DataFolder, Log, blocking};
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::access::{self, Access, Caller};
use crate::agents::Agents;
use crate::catalog::{self, Pages};
use crate::configuration::Configuration;
use crate::container::Tables;
use crate::drafts::LatestDraft;
use crate::import::Uploads;
use crate::landing::{self, Landing};
use crate::live::{self, Live};
use crate::metrics::Counters;
use crate::operations::parts::Parts;
use crate::pipelines::{self, Pipelines};
use crate::profiles::{self, Profiles};
use crate::replication::{self, Replication};
use crate::room::Room;
use crate::{flush, recovery, upkeep, versions};

pub(crate) const WATCH_INTERVAL: Duration = Duration::from_millis(500);
const STARTER_FILES: [(&str, &str); 2] = [
    (".gitignore", "/data/\n/landing/\n"),
    (
        "config/lake.conf",
        "# Limna reads every .conf, .json and .properties file in this folder. An import or a first push adds one.\n",
    ),
];

#[derive(Clone, Default)]
pub struct OpenOptions {
    /// Files and folders to read in place of `config/`.
    pub config: Vec<String>,
}

/// A handle on an open lake. End with [`Lake::close`]; if that is missed, the next start replays the log.
#[derive(Clone)]
pub struct Lake(pub(crate) Arc<Shared>, pub(crate) Caller);

pub(crate) struct Shared {
    pub(crate) root: PathBuf,
    pub(crate) access: Access,
    pub(crate) blobs: Blobs,
    pub(crate) log: Log,
    pub(crate) repository: Repository,
    pub(crate) engine: Engine,
    pub(crate) configuration: Configuration,
    pub(crate) latest_draft: LatestDraft,
    pub(crate) tables: Tables,
    pub(crate) room: Arc<Room>,
    pub(crate) flush_wanted: Notify,
    pub(crate) uploads: Uploads,
    pub(crate) pipelines: Pipelines,
    pub(crate) live: Live,
    pub(crate) agents: Agents,
    pub(crate) replication: Replication,
    pub(crate) pages: Pages,
    pub(crate) profiles: Profiles,
    is_watched: AtomicBool,
    pub(crate) landing: Mutex<Landing>,
    pub(crate) counters: Counters,
    pub(crate) tasks: TaskTracker,
    pub(crate) closing: CancellationToken,
    /// Last, so that the lock is the last to go.
    pub(crate) data: Arc<DataFolder>,
}

impl Lake {
    pub fn exists(folder: &Path) -> bool {
        folder.join("data/format-version").is_file()
            || folder.join(STARTER_FILES[1].0).is_file()
            || Sources::of_lake(folder).has_files()
    }

    /// Makes an empty lake. Files that are in the folder stay as they are.
    pub fn init(folder: &Path) -> Result<()> {
        if folder.join("data/format-version").exists() {
            return Err(Error::new(ErrorKind::Conflict, format!("{} is a lake already.", folder.display())));
        }
        let attempt = format!("make a lake in {}", folder.display());
        for subfolder in [limna_config::FOLDER, limna_catalog::FOLDER, landing::FOLDER] {
            fs::create_dir_all(folder.join(subfolder)).could_not(&attempt)?;
        }
        for (name, text) in STARTER_FILES.into_iter().filter(|(name, _)| !folder.join(name).exists()) {
            fs::write(folder.join(name), text).could_not(&attempt)?;
        }
        DataFolder::open(folder).map(drop)
    }

    /// Takes the lake's lock and brings back all that was acknowledged. Fails as `Busy` if the lock is held.
    pub async fn open(folder: &Path, options: OpenOptions) -> Result<Self> {
        if !Self::exists(folder) && (options.config.is_empty() || !folder.is_dir()) {
            return Err(Error::not_found(format!(
                "{} is not a lake. Make one with `limna init DIR`, and name it with --lake DIR.",
                std::path::absolute(folder).unwrap_or_else(|_| folder.to_owned()).display()
            )));
        }
        let root = folder.canonicalize().could_not("find the lake")?;
        if root.join("backup.json").is_file() {
            let message = format!("{} is a backup. Make a lake of it with `limna restore`.", folder.display());
            return Err(Error::new(ErrorKind::Conflict, message));
        }
        let (Parts { hosting, secrets: own_secrets, data, repository, cluster }, secrets) =
            (Parts::open(&root).await?, Secrets::new(&root));
        let access = Access::open(hosting, &repository, &own_secrets, secrets.confinement.clone()).await?;
        let tables = Tables {
            data: Arc::clone(&data),
            repository: repository.clone(),
            open: Mutex::new(HashMap::new()),
            opening: Default::default(),
            confinement: secrets.confinement.clone(),
        };
        access.confine_if_hosted(&data);
        let configuration = Configuration::load(&root, &options.config, &tables).await?;
        let room = Arc::new(Room::default());
        let log = recovery::replay(&tables, &room).await?;
        let pipelines = Pipelines::open(secrets, &tables).await?;
        let shared = Arc::new(Shared {
            access,
            pipelines,
            engine: Engine::new(&data, configuration.current().project.global.query.memory_limit.0, cluster)?,
            blobs: Blobs::new(&data),
            root,
            log,
            repository,
            configuration,
            latest_draft: LatestDraft::default(),
            tables,
            room,
            flush_wanted: Notify::new(),
            uploads: Uploads::default(),
            live: Live::default(),
            agents: Agents::default(),
            replication: Replication::default(),
            pages: Pages::default(),
            profiles: Profiles::default(),
            is_watched: AtomicBool::new(false),
            landing: Mutex::default(),
            counters: Counters::default(),
            tasks: TaskTracker::new(),
            closing: CancellationToken::new(),
            data,
        });
        let lake = Self(shared, Caller::system());
        lake.0.tasks.spawn(flush::run(lake.clone()));
        lake.0.tasks.spawn(access::keep_up(lake.clone()));
        replication::start(&lake).await;
        Ok(lake)
    }

    /// From now on, takes in the files that appear in `landing/`, follows edits to the configuration and the catalog,
    /// and keeps up tables, schedules, profiles, sources and continuous actions.
    pub fn watch(&self) {
        self.0.is_watched.store(true, Ordering::Relaxed);
        self.0.tasks.spawn(catalog::keep_up(self.clone()));
        self.0.tasks.spawn(profiles::keep_up(self.clone()));
        self.0.tasks.spawn(upkeep::run(self.clone()));
        self.0.configuration.report_problems();
        self.0.tasks.spawn(pipelines::keep_schedules(self.clone()));
        self.0.tasks.spawn(live::keep_up(self.clone()));
        // A fresh clone of a lake lacks the folder. If it cannot be made, there is nothing in it to watch.
        fs::create_dir_all(self.0.root.join(landing::FOLDER)).ok();
        let lake = self.clone();
        self.0.tasks.spawn(async move {
            while lake.0.pause(WATCH_INTERVAL).await {
                lake.0.configuration.refresh(&lake.0.tables).await;
            }
        });
        let lake = self.clone();
        self.0.tasks.spawn(async move {
            while lake.0.pause(WATCH_INTERVAL).await {
                landing::take_in_whole_files(&lake).await;
            }
        });
    }

    /// Cancels imports, runs and subscriptions, and commits what is in memory.
    pub async fn close(self) -> Result<()> {
        self.0.closing.cancel();
        self.0.tasks.close();
        self.0.tasks.wait().await;
        let mut outcome = self.0.access.audit.store(&self.0).await;
        for table in self.0.tables.all() {
            outcome = outcome.and(flush::flush(&self.0, &table).await);
            if table.state.lock().unrecorded_since.is_some() {
                // The table's log has them for another 30 days.
                versions::record(&self.0, &table).await.inspect_err(|error| tracing::warn!("{error}")).ok();
            }
        }
        flush::release_log(&self.0);
        self.0.repository.close().await;
        blocking(move || {
            self.0.log.close();
            self.0.data.release();
            outcome
        })
        .await
    }

    pub fn folder(&self) -> &Path {
        &self.0.root
    }
}

impl Shared {
    pub(crate) fn is_watched(&self) -> bool {
        self.is_watched.load(Ordering::Relaxed)
    }

    /// Sleeps, and says whether the lake is still open.
    pub(crate) async fn pause(&self, duration: Duration) -> bool {
        self.closing.run_until_cancelled(tokio::time::sleep(duration)).await.is_some()
    }
}

pub(crate) fn check_open(closing: &CancellationToken) -> Result<()> {
    if closing.is_cancelled() { Err(Error::new(ErrorKind::Busy, "The lake is closing.")) } else { Ok(()) }
}
