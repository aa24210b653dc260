//! Tokens for programs.

use std::time::Duration;

use limna_metadata::{AccountChange, Credential};
use limna_model::names::check_id;
use limna_model::wire::{NewToken, Role, Token};
use limna_model::{Error, ErrorKind, Result};
use limna_storage::now_micros;

use super::caller::{AGENT_SCOPE, METRICS_SCOPE, PUSH_SCOPE, READ_SCOPE};
use super::sessions::{hash_of, micros};
use super::{Caller, Need, random_secret};
use crate::Lake;

const USUAL_LIFE: Duration = Duration::from_secs(90 * 86_400);
const LONGEST_LIFE: Duration = Duration::from_secs(3_650 * 86_400);
const MOST_OF_A_USER: usize = 100;
const MOST_LABEL_CHARS: usize = 100;
const MOST_SCOPES: usize = 100;

/// The start of the secret's hash, which tells nothing of the secret.
pub(super) fn id_of(hash: &str) -> String {
    hash.chars().take(12).collect()
}

fn token_of(own: &Credential) -> Token {
    let Credential { user, label, scopes, created_at, expires_at, .. } = own.clone();
    Token { id: id_of(&own.secret_hash), user, label, scopes, created_at, expires_at, secret: None }
}

fn check_scope(scope: &str) -> Result<()> {
    match scope.strip_prefix(PUSH_SCOPE).or(scope.strip_prefix(AGENT_SCOPE)) {
        Some(name) => check_id(name),
        None if [READ_SCOPE, METRICS_SCOPE].contains(&scope) => Ok(()),
        None => Err(Error::invalid(format!("\"{scope}\" is not a scope. Use read, metrics, push:NAME or agent:NAME."))),
    }
}

fn life_of(new: &NewToken) -> Result<Duration> {
    let Some(text) = &new.expires_in else { return Ok(USUAL_LIFE) };
    // HOCON would take a bare number as milliseconds.
    let life = limna_config::duration(text).filter(|life| *life <= LONGEST_LIFE && text.contains(char::is_alphabetic));
    life.ok_or_else(|| {
        Error::invalid(format!("\"{text}\" is not a span of up to ten years. Write one such as \"30 days\"."))
    })
}

impl Lake {
    /// All for an admin, and else the caller's own.
    pub fn tokens(&self, caller: &Caller) -> Result<Vec<Token>> {
        let (directory, now) = (self.acting_for(caller, Need::Read(Role::Viewer))?.0.access.directory(), now_micros());
        let is_seen = |own: &&Credential| {
            !own.is_session && own.expires_at > now && (caller.role() == Role::Admin || own.user == caller.name)
        };
        let mut tokens: Vec<Token> = directory.credentials.values().filter(is_seen).map(token_of).collect();
        tokens.sort_by(|a, b| (&a.user, a.created_at).cmp(&(&b.user, b.created_at)));
        Ok(tokens)
    }

    pub async fn create_token(&self, caller: &Caller, new: NewToken) -> Result<Token> {
        let user = new.user.as_deref().unwrap_or(&caller.name).to_lowercase();
        let lake =
            self.administering(caller, Need::Change(if user == caller.name { Role::Viewer } else { Role::Admin }))?;
        new.scopes.iter().try_for_each(|scope| check_scope(scope))?;
        if new.label.chars().count() > MOST_LABEL_CHARS || new.scopes.len() > MOST_SCOPES {
            return Err(Error::invalid(format!(
                "A token has up to {MOST_SCOPES} scopes, and a label of up to {MOST_LABEL_CHARS} characters."
            )));
        }
        let (secret, now, life) = (format!("limna_{}", random_secret()), now_micros(), life_of(&new)?);
        let NewToken { label, scopes, .. } = new;
        let credential = Credential {
            secret_hash: hash_of(&secret),
            user,
            is_session: false,
            label,
            scopes,
            created_at: now,
            expires_at: now + micros(life),
        };
        let token = token_of(&credential);
        lake.change_accounts(move |directory| {
            let user = &directory.account(&credential.user)?.user.name;
            if directory
                .credentials
                .values()
                .filter(|own| !own.is_session && own.user == *user && own.expires_at > now)
                .count()
                >= MOST_OF_A_USER
            {
                return Err(Error::new(
                    ErrorKind::Conflict,
                    format!("{user} has {MOST_OF_A_USER} tokens. Revoke one first."),
                ));
            }
            Ok(vec![AccountChange::ForgetExpired(now), AccountChange::Issue(credential)])
        })
        .await?;
        lake.audit("create token", format!("{} for {} {}", token.id, token.user, token.scopes.join(" ")).trim_end());
        Ok(Token { secret: Some(secret), ..token })
    }

    pub async fn revoke_token(&self, caller: &Caller, id: &str) -> Result<()> {
        let (lake, own_id, caller) =
            (self.administering(caller, Need::Change(Role::Viewer))?, id.to_owned(), caller.clone());
        lake.change_accounts(move |directory| {
            let is_it = |own: &&Credential| {
                !own.is_session
                    && id_of(&own.secret_hash) == own_id
                    && (caller.role() == Role::Admin || own.user == caller.name)
            };
            let missing =
                || Error::not_found(format!("There is no token {own_id}. `limna token list` gives their ids."));
            Ok(vec![AccountChange::Withdraw(
                directory.credentials.values().find(is_it).ok_or_else(missing)?.secret_hash.clone(),
            )])
        })
        .await
        .map(|()| lake.audit("revoke token", id))
    }
}
