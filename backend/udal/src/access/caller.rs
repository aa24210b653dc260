//! Who is asking.

use std::net::IpAddr;
use std::sync::Arc;

use limna_metadata::Account;
use limna_model::names::{owner_name, same_id};
use limna_model::wire::{Grant, Identity, ResourceKind, Right, Role};
use limna_model::{Error, ErrorKind, Result};

/// It is recorded with all that enters the lake. A user's rights are those of the moment at which it was made.
#[derive(Clone, Debug)]
pub struct Caller {
    pub(crate) name: String,
    standing: Standing,
    pub(super) address: Option<IpAddr>,
}

#[derive(Clone, Debug)]
enum Standing {
    Anyone,
    HasFiles,
    System,
    User(Arc<Rights>),
}

#[derive(Debug)]
pub(super) struct Rights {
    pub(super) account: Account,
    pub(super) owner: String,
    /// To them or to one of their groups.
    pub(super) grants: Vec<Grant>,
    pub(super) proof: Proof,
    /// Without any, all that the user may.
    pub(super) scopes: Vec<String>,
}

/// What makes them that user, for as long as it holds.
#[derive(Clone, Debug)]
pub(super) enum Proof {
    /// The hash of its secret.
    Session(String),
    Token(String),
    Password,
    /// An admin looks at the lake as they would.
    ViewedBy(Caller),
    /// Their action is due.
    Schedule,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Need<'a> {
    /// At least this role.
    Read(Role),
    Change(Role),
    /// Whether they may write that stream is for its owner and its grants to say.
    Push(&'a str),
    /// To take the orders of that agent, and to deliver its rows.
    Agent(&'a str),
    Metrics,
    /// To name files on the server's machine.
    Files,
    Nothing,
}

pub(super) const READ_SCOPE: &str = "read";
pub(super) const METRICS_SCOPE: &str = "metrics";
pub(super) const PUSH_SCOPE: &str = "push:";
pub(super) const AGENT_SCOPE: &str = "agent:";
/// No user can have these.
pub(super) const OWN_NAMES: [&str; 2] = ["owner", "limna"];

impl Rights {
    pub(super) fn new(account: Account, grants: Vec<Grant>, proof: Proof, scopes: Vec<String>) -> Self {
        Self { owner: owner_name(&account.user.name), account, grants, proof, scopes }
    }
}

impl Caller {
    /// Whoever can reach a lake that has no users.
    pub fn owner() -> Self {
        Self { name: OWN_NAMES[0].to_owned(), standing: Standing::Anyone, address: None }
    }

    /// One who has shown that they can read the lake's folder, as by the server's token. They could do anything anyway.
    pub fn owner_of_files() -> Self {
        Self { standing: Standing::HasFiles, ..Self::owner() }
    }

    /// Limna itself, acting on what it finds.
    pub fn system() -> Self {
        Self { name: OWN_NAMES[1].to_owned(), standing: Standing::System, address: None }
    }

    pub(super) fn user(rights: Rights) -> Self {
        Self { name: rights.account.user.name.clone(), standing: Standing::User(Arc::new(rights)), address: None }
    }

    /// For the audit log.
    #[must_use]
    pub fn at(self, address: Option<IpAddr>) -> Self {
        Self { address, ..self }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub(super) fn rights(&self) -> Option<&Rights> {
        if let Standing::User(rights) = &self.standing { Some(rights) } else { None }
    }

    pub(super) fn is_anyone(&self) -> bool {
        matches!(self.standing, Standing::Anyone)
    }

    pub(super) fn is_system(&self) -> bool {
        matches!(self.standing, Standing::System)
    }

    pub(crate) fn role(&self) -> Role {
        self.rights().map_or(Role::Admin, |rights| rights.account.user.role)
    }

    pub(crate) fn need_to_import(&self) -> Need<'static> {
        let is_to_feed = |own: &Grant| {
            own.right == Right::Write && matches!(own.resource_kind, ResourceKind::Zone | ResourceKind::Object)
        };
        let has_any = self.rights().is_some_and(|rights| rights.grants.iter().any(is_to_feed));
        Need::Change(if has_any { Role::Viewer } else { Role::Analyst })
    }

    pub(super) fn viewer(&self) -> Option<&Self> {
        if let Proof::ViewedBy(admin) = &self.rights()?.proof { Some(admin) } else { None }
    }

    pub fn identity(&self) -> Identity {
        Identity {
            user: self.rights().map(|_| self.name.clone()),
            role: self.role(),
            viewed_by: self.viewer().map(|admin| admin.name.clone()),
            has_password: self.rights().is_some_and(|rights| rights.account.password_hash.is_some()),
            may_import: self.check(self.need_to_import()).is_ok(),
        }
    }

    /// A configuration can read files and start programs, unless the lake is hosted and so confined.
    pub(crate) fn check_may_edit(&self) -> Result<()> {
        let message = "A configuration can read files and start programs, so editing it needs the server's token. \
                       It is in the lake's data/server.json.";
        if self.is_anyone() {
            Err(Error::new(ErrorKind::Forbidden, message))
        } else {
            self.check(Need::Read(Role::Analyst))
        }
    }

    pub(crate) fn check(&self, need: Need<'_>) -> Result<()> {
        let refuse = |message: String| Err(Error::new(ErrorKind::Forbidden, message));
        if matches!(need, Need::Files) && (self.is_anyone() || self.rights().is_some()) {
            return refuse(
                "This needs the server's token. Send the one in data/server.json, or use the limna command there."
                    .into(),
            );
        }
        if matches!(need, Need::Agent(_)) && self.is_anyone() {
            return refuse(
                "An agent needs a token. Add a user, and make one with `limna token create --scope agent:NAME`.".into(),
            );
        }
        let Some(Rights { scopes, .. }) = self.rights() else { return Ok(()) };
        let is_in_scope = |scope: &String| match need {
            Need::Read(_) => scope == READ_SCOPE,
            Need::Metrics => scope == READ_SCOPE || scope == METRICS_SCOPE,
            Need::Push(stream) => scope.strip_prefix(PUSH_SCOPE).is_some_and(|own| same_id(own, stream)),
            Need::Agent(agent) => scope.strip_prefix(AGENT_SCOPE).is_some_and(|own| same_id(own, agent)),
            Need::Change(_) | Need::Files => false,
            Need::Nothing => true,
        };
        if !scopes.is_empty() && !scopes.iter().any(is_in_scope) {
            return refuse(format!("This token is only for {}. Use another.", scopes.join(", ")));
        }
        if self.viewer().is_some() && matches!(need, Need::Change(_) | Need::Push(_) | Need::Agent(_)) {
            return refuse(format!("Nothing can be changed while viewing as {}. Stop that first.", self.name));
        }
        let least = match need {
            Need::Read(role) | Need::Change(role) => role,
            Need::Metrics | Need::Agent(_) => Role::Engineer,
            _ => Role::Viewer,
        };
        if self.role() < least {
            return refuse(format!("This needs the role {least}, and yours is {}. Ask an admin.", self.role()));
        }
        Ok(())
    }
}
