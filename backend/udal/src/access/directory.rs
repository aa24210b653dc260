//! All users, credentials and grants, in memory.

use std::collections::{BTreeMap, HashMap};

use limna_metadata::{Account, AccountChange, Credential, Repository};
use limna_model::names::owner_name;
use limna_model::wire::{Grant, HolderKind};
use limna_model::{Error, Result};

use super::Caller;
use super::caller::{Proof, Rights};

#[derive(Clone, Default)]
pub(super) struct Directory {
    pub(super) users: BTreeMap<String, Account>,
    /// By the hash of the secret.
    pub(super) credentials: HashMap<String, Credential>,
    pub(super) grants: Vec<Grant>,
}

fn is_about_the_same(own: &Grant, other: &Grant) -> bool {
    *own == Grant { right: own.right, ..other.clone() }
}

impl Directory {
    pub(super) async fn read(repository: &Repository) -> Result<Self> {
        Ok(Self {
            users: repository.accounts().await?.into_iter().map(|own| (own.user.name.clone(), own)).collect(),
            credentials: repository
                .credentials()
                .await?
                .into_iter()
                .map(|own| (own.secret_hash.clone(), own))
                .collect(),
            grants: repository.grants().await?,
        })
    }

    pub(super) fn apply(&mut self, change: AccountChange) {
        match change {
            AccountChange::Set(account) => drop(self.users.insert(account.user.name.clone(), account)),
            AccountChange::RemoveUser(name) => {
                self.users.remove(&name);
                self.credentials.retain(|_, own| own.user != name);
                self.grants.retain(|own| (own.holder_kind, &own.holder) != (HolderKind::User, &name));
            }
            AccountChange::Issue(own) => drop(self.credentials.insert(own.secret_hash.clone(), own)),
            AccountChange::Withdraw(hash) => drop(self.credentials.remove(&hash)),
            AccountChange::ForgetExpired(now) => self.credentials.retain(|_, own| own.expires_at > now),
            AccountChange::Grant(grant) => {
                self.grants.retain(|own| !is_about_the_same(own, &grant));
                self.grants.insert(self.grants.partition_point(|own| *own < grant), grant);
            }
            AccountChange::Revoke(grant) => self.grants.retain(|own| !is_about_the_same(own, &grant)),
        }
    }

    pub(super) fn account(&self, name: &str) -> Result<&Account> {
        let missing = || Error::not_found(format!("There is no user {name}. Check how it is spelt."));
        self.users.get(&name.to_lowercase()).ok_or_else(missing)
    }

    /// The user whose files would have the same name.
    pub(super) fn namesake(&self, name: &str) -> Option<&Account> {
        self.users.values().find(|own| owner_name(&own.user.name) == owner_name(name))
    }

    pub(super) fn caller(&self, account: &Account, proof: Proof, scopes: Vec<String>) -> Caller {
        let holds = |grant: &&Grant| match grant.holder_kind {
            HolderKind::User => grant.holder == account.user.name,
            HolderKind::Group => account.user.groups.contains(&grant.holder),
        };
        Caller::user(Rights::new(account.clone(), self.grants.iter().filter(holds).cloned().collect(), proof, scopes))
    }

    /// Ends each of their sessions, but perhaps one.
    pub(super) fn signing_out(&self, user: &str, kept: Option<&String>) -> impl Iterator<Item = AccountChange> {
        let ended = self
            .credentials
            .values()
            .filter(move |own| own.is_session && own.user == user && Some(&own.secret_hash) != kept);
        ended.map(|own| AccountChange::Withdraw(own.secret_hash.clone()))
    }
}
