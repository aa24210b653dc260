//! Users whom an OpenID Connect provider vouches for.

use std::net::IpAddr;

use limna_connectors::Secrets;
use limna_connectors::oidc::{Departure, Provider, Vouched};
use limna_metadata::{Account, AccountChange};
use limna_model::settings::{Hosting, Oidc};
use limna_model::wire::{Role, User};
use limna_model::{Error, ErrorKind, Result};

use super::SignedIn;
use super::accounts::checked_name;
use super::caller::Proof;
use crate::Lake;

/// Where the provider sends the browser back to.
pub const RETURN_PATH: &str = "/sign-in/return";

pub(super) fn of(hosting: &Hosting, secrets: &Secrets) -> Result<Option<Provider>> {
    let Some(settings) = &hosting.oidc else { return Ok(None) };
    let no_url = || Error::invalid("hosting.conf has oidc but no url, which the provider sends users back to. Add it.");
    let redirect = format!("{}{RETURN_PATH}", hosting.url.as_ref().ok_or_else(no_url)?.trim_end_matches('/'));
    Provider::new(settings, redirect, secrets).map(Some)
}

fn user_of(vouched: &Vouched, settings: &Oidc) -> Result<User> {
    let refused = |message: String| Error::new(ErrorKind::Forbidden, message);
    let nameless = || {
        refused(format!("The provider's token has no claim {}. Have oidc.nameClaim corrected.", settings.name_claim))
    };
    let name = checked_name(&vouched.texts(&settings.name_claim).pop().ok_or_else(nameless)?)?;
    let (groups, roles) = (vouched.texts(&settings.groups_claim), &settings.roles);
    let mut by_rank = Role::ALL.into_iter().zip([&roles.viewer, &roles.analyst, &roles.engineer, &roles.admin]);
    let role = by_rank.rfind(|(_, giving)| giving.iter().any(|group| group == "*" || groups.contains(group)));
    let (role, _) =
        role.ok_or_else(|| refused(format!("{name} is in no group that has a role in this lake. Ask its admin.")))?;
    let attributes = settings.attributes.iter().map(|claim| (claim.clone(), vouched.texts(claim))).collect();
    Ok(User { name, role, groups, attributes, is_from_provider: true })
}

impl Lake {
    fn provider(&self) -> Result<&Provider> {
        self.0
            .access
            .provider
            .as_ref()
            .ok_or_else(|| Error::not_found("This lake has no provider. Sign in with a password."))
    }

    pub async fn depart_for_provider(&self) -> Result<Departure> {
        self.provider()?.depart().await
    }

    pub async fn return_from_provider(
        &self,
        memento: &str,
        state: &str,
        code: &str,
        from: Option<IpAddr>,
    ) -> Result<SignedIn> {
        let provider = self.provider()?;
        let vouched = provider.arrive(memento, state, code).await?;
        let (subject, user) = (Some(vouched.subject.clone()), user_of(&vouched, &provider.settings));
        let own = subject.clone();
        let changing = self.change_accounts(move |directory| {
            let known = directory.users.values().find(|account| account.subject == own);
            let user = match (user, known) {
                // A new name at the provider must not lead to another's files and grants.
                (Ok(user), Some(known)) => User { name: known.user.name.clone(), ..user },
                (Ok(user), None) if directory.namesake(&user.name).is_some() => {
                    let message =
                        format!("Another user here is called {}. Ask an admin to remove that one.", user.name);
                    return Err(Error::new(ErrorKind::Forbidden, message));
                }
                (user, _) => user?,
            };
            Ok(vec![AccountChange::Set(Account { user, password_hash: None, subject: own })])
        });
        changing.await.inspect_err(|error| self.audit_failed_sign_in("", from, &error.message))?;
        let directory = self.0.access.directory();
        let account = directory
            .users
            .values()
            .find(|account| account.subject == subject)
            .ok_or_else(super::sessions::unidentified)?;
        self.start_session(directory.caller(account, Proof::Password, Vec::new()).at(from), "by the provider").await
    }
}
