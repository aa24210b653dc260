//! What widens a role: an admin's grants, and the sharing of what one has made.

use limna_metadata::AccountChange;
use limna_model::names::sql_name;
use limna_model::wire::{Grant, HolderKind, ResourceKind, Right, Role, SavedKind};
use limna_model::{DataObject, Error, ErrorKind, Result, Zone};

use super::{Caller, Need};
use crate::Lake;
use crate::pipelines::Objects;

const MOST_GRANTS: usize = 100_000;
const MOST_GROUP_BYTES: usize = 256;

/// With its owner, so that what an analyst has shared never comes to stand for another's object of that id.
pub(super) fn resource_of(object: &DataObject) -> String {
    object.owner.iter().map(|owner| format!("{owner}/")).chain([sql_name(&object.id)]).collect()
}

fn kind_of(saved: SavedKind) -> ResourceKind {
    if saved == SavedKind::Maps { ResourceKind::Map } else { ResourceKind::Query }
}

impl Lake {
    pub(super) fn is_granted(&self, kind: ResourceKind, resource: &str, right: Right) -> bool {
        let grants = self.caller().rights().into_iter().flat_map(|rights| &rights.grants);
        grants.into_iter().any(|own| own.resource_kind == kind && own.resource == resource && own.right >= right)
    }

    pub(crate) fn may_use_saved(&self, kind: SavedKind, name: &str, right: Right) -> bool {
        !self.is_restricted() || self.is_granted(kind_of(kind), name, right)
    }

    /// Forgets who had a map or query of this name. The caller gets it, if they have just made one.
    pub(crate) async fn reset_saved(&self, kind: SavedKind, name: &str, is_made: bool) -> Result<()> {
        let (resource_kind, resource, holder) = (kind_of(kind), name.to_owned(), self.caller().name.clone());
        let own = Grant { holder_kind: HolderKind::User, holder, resource_kind, resource, right: Right::Write };
        let is_made = is_made && self.caller().rights().is_some();
        self.change_accounts(move |directory| {
            let earlier = directory
                .grants
                .iter()
                .filter(|other| (other.resource_kind, &other.resource) == (resource_kind, &own.resource));
            Ok(earlier
                .cloned()
                .map(AccountChange::Revoke)
                .chain(is_made.then(|| AccountChange::Grant(own.clone())))
                .collect())
        })
        .await
    }

    fn may_share(&self, grant: &Grant) -> bool {
        let is_own = |owner: &str| grant.resource.strip_prefix(owner).is_some_and(|rest| rest.starts_with('/'));
        match (grant.resource_kind, self.caller().role()) {
            (_, Role::Admin) | (ResourceKind::Map | ResourceKind::Query, Role::Engineer) => true,
            (ResourceKind::Zone, _) | (_, Role::Viewer) => false,
            (ResourceKind::Object, _) => self.owner().is_some_and(is_own),
            (kind, _) => self.is_granted(kind, &grant.resource, Right::Write),
        }
    }

    /// Those that the caller could revoke.
    pub fn grants(&self, caller: &Caller) -> Result<Vec<Grant>> {
        let lake = self.acting_for(caller, Need::Read(Role::Viewer))?;
        Ok(lake.0.access.directory().grants.iter().filter(|grant| lake.may_share(grant)).cloned().collect())
    }

    /// With its holder and resource spelt as they are kept. One that is revoked may be of an object that is gone.
    async fn checked(&self, mut grant: Grant, must_exist: bool) -> Result<Grant> {
        let loaded = self.loaded().await?;
        match grant.resource_kind {
            ResourceKind::Zone => {
                let zones = Zone::ALL.map(Zone::name);
                let unknown = || {
                    Error::invalid(format!("There is no zone {}. Use one of: {}.", grant.resource, zones.join(", ")))
                };
                grant.resource = Zone::from_name(&grant.resource).ok_or_else(unknown)?.name().to_owned();
            }
            ResourceKind::Object => match Objects::new(self, &loaded.project).named(&grant.resource) {
                Ok(object) => grant.resource = resource_of(object),
                Err(error) if must_exist => return Err(error),
                Err(_) => grant.resource = sql_name(&grant.resource),
            },
            ResourceKind::Map | ResourceKind::Query => {}
        }
        if !self.may_share(&grant) {
            let what = format!("{} {}", grant.resource_kind, grant.resource);
            return Err(self.forbidden(format!("The {what} is not yours to share. Ask whoever made it, or an admin.")));
        }
        let saved = [SavedKind::Maps, SavedKind::Queries]
            .into_iter()
            .find(|own| must_exist && kind_of(*own) == grant.resource_kind);
        if let Some(kind) = saved {
            self.saved_text(self.caller(), kind, &grant.resource).await?;
        }
        if grant.holder_kind == HolderKind::User {
            grant.holder = self.0.access.directory().account(&grant.holder)?.user.name.clone();
        } else if grant.holder.is_empty() || grant.holder.len() > MOST_GROUP_BYTES {
            return Err(Error::invalid(format!("A group's name has 1 to {MOST_GROUP_BYTES} characters. Correct it.")));
        }
        Ok(grant)
    }

    pub async fn grant(&self, caller: &Caller, grant: Grant) -> Result<Grant> {
        let lake = self.administering(caller, Need::Change(Role::Analyst))?;
        let grant = lake.checked(grant, true).await?;
        let own = grant.clone();
        lake.change_accounts(move |directory| match directory.grants.len() < MOST_GRANTS {
            true => Ok(vec![AccountChange::Grant(own)]),
            false => Err(Error::new(
                ErrorKind::Conflict,
                format!("The lake has {MOST_GRANTS} grants. Grant to groups instead."),
            )),
        })
        .await?;
        lake.audit("grant", &grant.to_string());
        Ok(grant)
    }

    /// Whichever right it gave.
    pub async fn revoke(&self, caller: &Caller, grant: Grant) -> Result<()> {
        let lake = self.administering(caller, Need::Change(Role::Analyst))?;
        let grant = lake.checked(grant, false).await?;
        let text = grant.to_string();
        lake.change_accounts(move |directory| {
            let has = |right| directory.grants.contains(&Grant { right, ..grant.clone() });
            let missing = Error::not_found("There is no such grant. `limna grant list` shows those that there are.");
            if Right::ALL.into_iter().any(has) { Ok(vec![AccountChange::Revoke(grant)]) } else { Err(missing) }
        })
        .await
        .map(|()| lake.audit("revoke", &text))
    }
}
