//! Who is asking, and what they may do.
//!
//! Each public method of [`Lake`] starts with [`Lake::acting_for`]. The handle that this gives finds only the data objects
//! that its caller may read, and reads each view by their rules.

mod accounts;
mod audit;
mod caller;
mod directory;
mod grants;
mod passwords;
mod proposals;
mod provider;
mod sessions;
mod sight;
mod tokens;
mod views;

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use limna_connectors::oidc::Provider;
use limna_connectors::{Confinement, Secrets};
use limna_metadata::{AccountChange, Repository};
use limna_model::settings::Hosting;
use limna_model::wire::Role;
use limna_model::{Error, ErrorKind, Result};
use limna_query::Allowance;
use parking_lot::Mutex;
use tokio::sync::{Mutex as AsyncMutex, Semaphore, watch};

use self::audit::Audit;
pub(crate) use self::audit::keep_up;
pub use self::caller::Caller;
pub(crate) use self::caller::Need;
use self::directory::Directory;
use self::passwords::Passwords;
pub use self::proposals::Promoted;
pub use self::provider::RETURN_PATH;
pub use self::sessions::SignedIn;
pub(crate) use self::sight::Sight;
use crate::Lake;

/// What one user may have going at once.
pub(crate) struct Quota {
    pub(crate) queries: Arc<Allowance>,
    pub(crate) subscriptions: Arc<Semaphore>,
}

pub(crate) struct Access {
    pub(crate) hosting: Hosting,
    /// As the metadata repository has it, so that a request asks no database.
    directory: watch::Sender<Arc<Directory>>,
    /// Held from the look at the directory to the end of its change.
    changing: AsyncMutex<()>,
    /// It stays so if the last user is removed, since the server may be open to the world.
    is_hosted: AtomicBool,
    confinement: Confinement,
    passwords: Passwords,
    provider: Option<Provider>,
    hash_key: String,
    quotas: Mutex<HashMap<String, Arc<Quota>>>,
    pub(crate) audit: Audit,
}

/// 244 random bits.
fn random_secret() -> String {
    format!("{}{}", uuid::Uuid::new_v4().simple(), uuid::Uuid::new_v4().simple())
}

/// Any account on the machine could else read past all rules. A group that the owner has chosen keeps what it has.
fn shut_out_others(folder: &std::path::Path) -> std::io::Result<()> {
    let permissions = folder.metadata()?.permissions();
    #[cfg(unix)]
    let permissions =
        std::os::unix::fs::PermissionsExt::from_mode(std::os::unix::fs::PermissionsExt::mode(&permissions) & !0o007);
    std::fs::set_permissions(folder, permissions)
}

impl Access {
    /// `own_secrets` fills in those of `hosting`.
    pub(crate) async fn open(
        hosting: Hosting,
        repository: &Repository,
        own_secrets: &Secrets,
        confinement: Confinement,
    ) -> Result<Self> {
        let directory = Directory::read(repository).await?;
        Ok(Self {
            is_hosted: AtomicBool::new(!directory.users.is_empty() || hosting.oidc.is_some()),
            directory: watch::Sender::new(Arc::new(directory)),
            changing: AsyncMutex::default(),
            confinement,
            passwords: Passwords::default(),
            provider: provider::of(&hosting, own_secrets)?,
            hash_key: repository.lake_key("hash", &random_secret()).await?,
            quotas: Mutex::default(),
            audit: Audit::default(),
            hosting,
        })
    }

    pub(crate) fn is_hosted(&self) -> bool {
        self.is_hosted.load(Ordering::Acquire)
    }

    pub(crate) fn confine_if_hosted(&self, data: &limna_storage::DataFolder) {
        if self.is_hosted() {
            self.confinement.impose(&self.hosting.allow);
            shut_out_others(data.path())
                .unwrap_or_else(|cause| tracing::warn!("Other accounts may be able to read data/: {cause}"));
        }
    }

    fn directory(&self) -> Arc<Directory> {
        Arc::clone(&self.directory.borrow())
    }
}

impl Lake {
    /// Whether callers have to sign in.
    pub fn is_hosted(&self) -> bool {
        self.0.access.is_hosted()
    }

    pub fn hosting(&self) -> &Hosting {
        &self.0.access.hosting
    }

    pub(crate) fn caller(&self) -> &Caller {
        &self.1
    }

    /// A handle that acts for the caller, if they may do what needs this.
    pub(crate) fn acting_for(&self, caller: &Caller, need: Need<'_>) -> Result<Self> {
        if caller.is_anyone() && self.is_hosted() {
            return Err(sessions::unidentified());
        }
        let lake = Self(Arc::clone(&self.0), caller.clone());
        caller.check(need).map_err(|error| lake.refusing(error)).map(|()| lake)
    }

    /// For Limna's own work, and for what is kept for all callers.
    pub(crate) fn as_system(&self) -> Self {
        Self(Arc::clone(&self.0), Caller::system())
    }

    pub(crate) fn refusing(&self, error: Error) -> Error {
        self.audit("refused", &error.message);
        error
    }

    pub(crate) fn forbidden(&self, message: impl Into<String>) -> Error {
        self.refusing(Error::new(ErrorKind::Forbidden, message))
    }

    /// Below an engineer, who sees all.
    pub(crate) fn is_restricted(&self) -> bool {
        self.caller().role() < Role::Engineer
    }

    /// None for one who is no user.
    pub(crate) fn quota(&self) -> Result<Option<Arc<Quota>>> {
        let (access, caller) = (&self.0.access, self.caller());
        if caller.rights().is_none() {
            return Ok(None);
        }
        let (mut quotas, limits) = (access.quotas.lock(), &access.hosting.limits);
        if !quotas.contains_key(&caller.name) {
            let subscriptions = Arc::new(Semaphore::new(limits.subscriptions as usize));
            let queries = Arc::new(self.0.engine.allowance(limits)?);
            quotas.insert(caller.name.clone(), Arc::new(Quota { queries, subscriptions }));
        }
        Ok(quotas.get(&caller.name).cloned())
    }

    pub(crate) fn allowance(&self) -> Result<Option<Arc<Allowance>>> {
        Ok(self.quota()?.map(|quota| Arc::clone(&quota.queries)))
    }

    /// `decide` sees the directory as it is, and no other change comes between. A caller who leaves cannot stop it.
    async fn change_accounts(
        &self,
        decide: impl FnOnce(&Directory) -> Result<Vec<AccountChange>> + Send + 'static,
    ) -> Result<()> {
        let lake = self.clone();
        let changing = self.0.tasks.spawn(async move {
            let (shared, access) = (&lake.0, &lake.0.access);
            let _alone = access.changing.lock().await;
            let mut directory = Directory::clone(&access.directory());
            let changes = decide(&directory)?;
            shared.repository.change_accounts(&changes).await?;
            changes.into_iter().for_each(|change| directory.apply(change));
            let has_become_hosted = !directory.users.is_empty() && !access.is_hosted.swap(true, Ordering::AcqRel);
            access.directory.send_replace(Arc::new(directory));
            if has_become_hosted {
                access.confine_if_hosted(&shared.data);
                shared.configuration.read_anew(&shared.tables).await;
            }
            Ok(())
        });
        limna_model::Context::or_bug(changing.await)?
    }
}
