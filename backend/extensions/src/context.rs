use std::any::TypeId;
use std::path::PathBuf;
use std::sync::Arc;

use limna_model::settings::Secret;

use crate::host::{CONNECTIONS, Host};
use crate::{Connection, Result, Settings};

/// The lake that a call is made for.
#[derive(Clone)]
pub struct Context(pub(crate) Arc<dyn Host>);

impl Context {
    /// With any `###ENV#NAME###` filled in. From then on it is kept out of all that Limna shows.
    pub fn reveal(&self, secret: &Secret) -> Result<String> {
        Ok(self.0.reveal(secret)?)
    }

    /// Fails unless the connection of that id is of this type.
    pub fn connection<T: Connection + Settings>(&self, id: &str) -> Result<T> {
        let wanted = CONNECTIONS.all().iter().find(|own| own.of == TypeId::of::<T>());
        let wanted = wanted.ok_or("Its type of connection is not registered.")?.described.name;
        let found = self.0.connection(id).filter(|own| own.type_name() == wanted);
        Ok(T::deserialize(&found.ok_or_else(|| format!("There is no {wanted} {id}. Name one."))?.values)?)
    }

    /// Call it before connecting. It fails if a hosted lake's administrator, or an agent, has not allowed that host.
    pub fn check_host(&self, host: &str, port: u16) -> Result<()> {
        Ok(self.0.check_host(host, port)?)
    }

    /// A path of the settings, from the lake's folder. It fails as [`Self::check_host`] does.
    pub fn path(&self, path: &str) -> Result<PathBuf> {
        Ok(self.0.path(path)?)
    }

    /// Fails once nobody waits for the result. Call it during long waits, and pass its error on.
    pub fn check_wanted(&self) -> Result<()> {
        if self.0.is_cancelled() { Err("It was cancelled.".into()) } else { Ok(()) }
    }

    /// Shown with the run, if it comes from a plan, or from an action's `read`, `write` or commit.
    pub fn warn(&self, message: impl Into<String>) {
        self.0.warn(message.into());
    }
}
