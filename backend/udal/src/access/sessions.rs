//! From a password, a cookie or a token to a caller.

use std::net::IpAddr;
use std::time::Duration;

use limna_metadata::{AccountChange, Credential};
use limna_model::wire::Role;
use limna_model::{Error, ErrorKind, Result};
use limna_storage::{hex, now_micros};
use sha2::{Digest, Sha256};

use super::caller::Proof;
use super::directory::Directory;
use super::{Caller, Need, random_secret};
use crate::Lake;

/// A further sign-in ends the oldest.
const MOST_SESSIONS: usize = 50;

/// What a browser is to keep, and for how long.
pub struct SignedIn {
    pub secret: String,
    pub lasts: Duration,
}

pub(super) fn unidentified() -> Error {
    Error::new(
        ErrorKind::Unidentified,
        "Sign in, or send a valid token as Authorization: Bearer. It may have expired, or been revoked.",
    )
}

pub(super) fn hash_of(secret: &str) -> String {
    hex(&Sha256::digest(secret))
}

pub(super) fn micros(span: Duration) -> i64 {
    span.as_micros().min(1 << 60) as i64
}

impl Directory {
    fn holder_of(&self, hash: &str, is_session: bool) -> Result<Caller> {
        let is_valid = |own: &&Credential| own.is_session == is_session && own.expires_at > now_micros();
        let credential = self.credentials.get(hash).filter(is_valid).ok_or_else(unidentified)?;
        let proof = if is_session { Proof::Session } else { Proof::Token }(hash.to_owned());
        Ok(self.caller(self.users.get(&credential.user).ok_or_else(unidentified)?, proof, credential.scopes.clone()))
    }
}

impl Lake {
    pub fn caller_of_session(&self, secret: &str) -> Result<Caller> {
        self.0.access.directory().holder_of(&hash_of(secret), true)
    }

    pub fn caller_of_token(&self, secret: &str) -> Result<Caller> {
        self.0.access.directory().holder_of(&hash_of(secret), false)
    }

    /// One of the user's tokens serves as their password too.
    pub async fn caller_of_password(&self, name: &str, password: String, from: Option<IpAddr>) -> Result<Caller> {
        let caller = match self.caller_of_token(&password) {
            Ok(caller) if caller.name.eq_ignore_ascii_case(name) => caller.at(from),
            _ => self.check_password(name, password, from).await?,
        };
        self.acting_for(&caller, Need::Read(Role::Viewer))?.audit("sign-in", "on the PostgreSQL port");
        Ok(caller)
    }

    pub(super) async fn check_password(&self, name: &str, password: String, from: Option<IpAddr>) -> Result<Caller> {
        let (name, directory) = (name.trim().to_lowercase(), self.0.access.directory());
        let account = directory.users.get(&name);
        let hash = account.and_then(|own| own.password_hash.clone());
        let is_right = self.0.access.passwords.verify(&name, from, password, hash).await?;
        account
            .filter(|_| is_right)
            .map(|account| directory.caller(account, Proof::Password, Vec::new()).at(from))
            .ok_or_else(|| {
                // What was typed as a name that nobody has may well be a password.
                self.audit_failed_sign_in(account.map_or("", |_| &name), from, "wrong name or password");
                Error::new(ErrorKind::Unidentified, "The name or the password is wrong.")
            })
    }

    pub async fn sign_in(&self, name: &str, password: String, from: Option<IpAddr>) -> Result<SignedIn> {
        let caller = self.check_password(name, password, from).await?;
        self.start_session(caller, "by password").await
    }

    pub(super) async fn start_session(&self, caller: Caller, how: &str) -> Result<SignedIn> {
        let (secret, lasts, now) = (random_secret(), self.hosting().session_length, now_micros());
        let credential = Credential {
            secret_hash: hash_of(&secret),
            user: caller.name.clone(),
            is_session: true,
            label: String::new(),
            scopes: Vec::new(),
            created_at: now,
            expires_at: now + micros(lasts),
        };
        let lake = self.acting_for(&caller, Need::Nothing)?;
        let checked = caller.rights().and_then(|rights| rights.account.password_hash.clone());
        lake.change_accounts(move |directory| {
            // The password may have been changed while it was being checked.
            directory
                .users
                .get(&credential.user)
                .filter(|own| own.password_hash == checked)
                .ok_or_else(unidentified)?;
            let mut others = Vec::from_iter(
                directory.credentials.values().filter(|own| own.is_session && own.user == credential.user),
            );
            others.sort_by_key(|own| std::cmp::Reverse(own.created_at));
            let oldest =
                others.into_iter().skip(MOST_SESSIONS - 1).map(|own| AccountChange::Withdraw(own.secret_hash.clone()));
            Ok(oldest.chain([AccountChange::ForgetExpired(now), AccountChange::Issue(credential.clone())]).collect())
        })
        .await?;
        lake.audit("sign-in", how);
        Ok(SignedIn { secret, lasts })
    }

    /// Ends the caller's session, if they have one.
    pub async fn sign_out(&self, caller: &Caller) -> Result<()> {
        let lake = self.acting_for(caller.viewer().unwrap_or(caller), Need::Nothing)?;
        let Some(Proof::Session(hash)) = lake.caller().rights().map(|rights| rights.proof.clone()) else {
            return Ok(());
        };
        lake.change_accounts(|_| Ok(vec![AccountChange::Withdraw(hash)])).await.map(|()| lake.audit("sign-out", ""))
    }

    /// As [`Self::viewing_as`], for its start, which the audit log records.
    pub fn view_as(&self, caller: &Caller, user: &str) -> Result<Caller> {
        self.viewing_as(caller, user)
            .inspect(|viewing| Self(std::sync::Arc::clone(&self.0), viewing.clone()).audit("view as", ""))
    }

    /// That user, for an admin who can then read all that they can, and change nothing.
    pub fn viewing_as(&self, caller: &Caller, user: &str) -> Result<Caller> {
        let admin = caller.viewer().unwrap_or(caller);
        let directory = self.acting_for(admin, Need::Read(Role::Admin))?.0.access.directory();
        Ok(directory.caller(directory.account(user)?, Proof::ViewedBy(admin.clone()), Vec::new()).at(admin.address))
    }

    /// The same caller with the rights that they have now.
    pub fn renewed(&self, caller: &Caller) -> Result<Caller> {
        let (Some(rights), directory) = (caller.rights(), self.0.access.directory()) else {
            return self.acting_for(caller, Need::Nothing).map(|_| caller.clone());
        };
        let renewed = match &rights.proof {
            Proof::Session(hash) => directory.holder_of(hash, true),
            Proof::Token(hash) => directory.holder_of(hash, false),
            Proof::ViewedBy(admin) => self.viewing_as(&self.renewed(admin)?, &caller.name),
            Proof::Password | Proof::Schedule => {
                let account =
                    directory.users.get(&caller.name).filter(|own| own.password_hash == rights.account.password_hash);
                account.map(|own| directory.caller(own, rights.proof.clone(), Vec::new())).ok_or_else(unidentified)
            }
        };
        renewed.map(|own| own.at(caller.address))
    }

    /// Who an action of this owner runs as.
    pub(crate) fn caller_for(&self, owner: Option<&str>) -> Result<Caller> {
        let (Some(owner), directory) = (owner, self.0.access.directory()) else { return Ok(Caller::system()) };
        let gone = || {
            Error::invalid(format!(
                "{} is the file of no user. Move its entries, or delete it.",
                limna_config::file_of_owner(owner)
            ))
        };
        Ok(directory.caller(directory.namesake(owner).ok_or_else(gone)?, Proof::Schedule, Vec::new()))
    }
}
