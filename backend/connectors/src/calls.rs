//! Calls the blocking traits of extensions from asynchronous code.

use std::path::PathBuf;
use std::sync::Arc;

use limna_extensions::Context;
use limna_extensions::host::{self, Host};
use limna_model::names::same_id;
use limna_model::settings::{Added, ConnectionType, Secret};
use limna_model::{Project, Result};
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use crate::Secrets;

/// More of them would tell nobody anything.
const MOST_WARNINGS: usize = 100;

#[derive(Clone)]
pub struct Calls {
    secrets: Secrets,
    connections: Arc<[(String, Added)]>,
    warnings: Arc<Mutex<Vec<String>>>,
}

struct Call(Calls, CancellationToken);

impl Calls {
    pub fn new(project: &Project, secrets: &Secrets) -> Self {
        let added = project.connections().iter().filter_map(|(id, own)| match &own.kind {
            ConnectionType::Added(added) => Some((id.clone(), Added::clone(added))),
            _ => None,
        });
        Self { secrets: secrets.clone(), connections: added.collect(), warnings: Arc::default() }
    }

    /// On a thread of its own. Dropping the future cancels the token, and tells the context.
    pub fn run<T, Work>(&self, work: Work) -> impl Future<Output = Result<T>> + Send + use<T, Work>
    where
        T: Send + 'static,
        Work: FnOnce(&Context, &CancellationToken) -> limna_extensions::Result<T> + Send + 'static,
    {
        let (calls, cancel) = (self.clone(), CancellationToken::new());
        async move {
            let _when_dropped = cancel.clone().drop_guard();
            let context = calls.context(&cancel);
            limna_storage::blocking(move || host::guarded(|| work(&context, &cancel))).await
        }
    }

    /// As [`Self::run`], for work that borrows. It blocks the task, and only the token can stop it.
    pub fn run_in_place<T>(
        &self,
        cancel: &CancellationToken,
        work: impl FnOnce(&Context) -> limna_extensions::Result<T>,
    ) -> Result<T> {
        tokio::task::block_in_place(|| host::guarded(|| work(&self.context(cancel))))
    }

    pub fn context(&self, cancel: &CancellationToken) -> Context {
        host::context(Arc::new(Call(self.clone(), cancel.clone())))
    }

    pub fn take_warnings(&self) -> Vec<String> {
        std::mem::take(&mut self.warnings.lock())
    }
}

impl Host for Call {
    fn reveal(&self, secret: &Secret) -> Result<String> {
        self.0.secrets.reveal(secret)
    }

    fn connection(&self, id: &str) -> Option<&Added> {
        self.0.connections.iter().find(|(own, _)| same_id(own, id)).map(|(_, settings)| settings)
    }

    fn check_host(&self, host: &str, port: u16) -> Result<()> {
        self.0.secrets.confinement.check_host(host, port)
    }

    fn path(&self, path: &str) -> Result<PathBuf> {
        let (secrets, whole) = (&self.0.secrets, self.0.secrets.lake().join(path));
        crate::files::check_path(secrets.lake(), &whole).and_then(|()| secrets.confinement.check_path(&whole))?;
        Ok(whole)
    }

    fn is_cancelled(&self) -> bool {
        self.1.is_cancelled()
    }

    fn warn(&self, message: String) {
        let mut warnings = self.0.warnings.lock();
        if warnings.len() < MOST_WARNINGS && !warnings.contains(&message) {
            warnings.push(message);
        }
    }
}
