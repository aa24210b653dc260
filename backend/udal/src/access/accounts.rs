//! Adding, changing and removing users.

use limna_metadata::{Account, AccountChange};
use limna_model::wire::{NewUser, PasswordChange, Role, User, UserChange};
use limna_model::{Error, ErrorKind, Result};

use super::caller::{OWN_NAMES, Proof};
use super::directory::Directory;
use super::{Caller, Need};
use crate::Lake;

const MOST_NAME_BYTES: usize = 80;
const MOST_STANDING_BYTES: usize = 64 << 10;

/// In lower case.
pub(super) fn checked_name(name: &str) -> Result<String> {
    let (name, is_plain) = (name.to_ascii_lowercase(), |c: char| c.is_ascii_alphanumeric() || "._-@+".contains(c));
    if name.len() > MOST_NAME_BYTES
        || !name.starts_with(|c: char| c.is_ascii_alphanumeric())
        || !name.chars().all(is_plain)
    {
        return Err(Error::invalid(format!(
            "\"{name}\" cannot be a user's name. Use up to {MOST_NAME_BYTES} of the letters a to z, digits and . _ - @ +."
        )));
    }
    if OWN_NAMES.contains(&name.as_str()) {
        Err(Error::invalid(format!("Limna keeps the name {name} for itself. Choose another.")))
    } else {
        Ok(name)
    }
}

/// For the audit log.
fn described(user: &User) -> Result<String> {
    let attributes = user.attributes.iter().map(|(name, values)| format!(", {name}={}", values.join("|")));
    let groups = user.groups.iter().map(|group| format!(", group {group}"));
    let text = format!("{}: {}{}", user.name, user.role, groups.chain(attributes).collect::<String>());
    if user.attributes.keys().any(|name| ["", "name", "groups"].contains(&name.as_str())) {
        return Err(Error::invalid(
            "An attribute needs a name other than name and groups, which each user has. Choose another.",
        ));
    }
    if text.len() > MOST_STANDING_BYTES {
        return Err(Error::new(
            ErrorKind::TooLarge,
            "A user's groups and attributes may be 64 KiB at most. Use fewer.",
        ));
    }
    Ok(text)
}

/// From the server's own machine there is always a way back in.
fn keep_an_admin(directory: &Directory, leaving: &User, caller: &Caller) -> Result<()> {
    let is_another = |own: &Account| own.user.role == Role::Admin && own.user.name != leaving.name;
    if leaving.role == Role::Admin && caller.rights().is_some() && !directory.users.values().any(is_another) {
        return Err(Error::new(
            ErrorKind::Conflict,
            format!("{} is the only admin. Make another one first.", leaving.name),
        ));
    }
    Ok(())
}

impl Lake {
    /// In a lake without users, any program on its machine is the owner, and is not to make itself the only one.
    pub(super) fn administering(&self, caller: &Caller, need: Need<'_>) -> Result<Self> {
        self.acting_for(caller, if caller.is_anyone() { Need::Files } else { need })
    }

    pub fn users(&self, caller: &Caller) -> Result<Vec<User>> {
        let directory = self.acting_for(caller, Need::Read(Role::Admin))?.0.access.directory();
        Ok(directory.users.values().map(|account| account.user.clone()).collect())
    }

    async fn hashed(&self, password: Option<String>) -> Result<Option<String>> {
        let Some(password) = password else { return Ok(None) };
        self.0.access.passwords.hash(password).await.map(Some)
    }

    pub async fn add_user(&self, caller: &Caller, new: NewUser) -> Result<User> {
        let lake = self.administering(caller, Need::Change(Role::Admin))?;
        let NewUser { name, role, password, groups, attributes } = new;
        let user = User { name: checked_name(&name)?, role, groups, attributes, is_from_provider: false };
        let (text, password_hash) = (described(&user)?, lake.hashed(password).await?);
        let account = Account { user: user.clone(), password_hash, subject: None };
        lake.change_accounts(move |directory| match directory.namesake(&account.user.name) {
            Some(other) => Err(Error::new(
                ErrorKind::Conflict,
                format!("There is a user {} already. Choose another name.", other.user.name),
            )),
            None => Ok(vec![AccountChange::Set(account)]),
        })
        .await?;
        lake.audit("add user", &text);
        Ok(user)
    }

    /// A new password ends their sessions.
    pub async fn change_user(&self, caller: &Caller, name: &str, change: UserChange) -> Result<User> {
        let lake = self.administering(caller, Need::Change(Role::Admin))?;
        let (new_hash, own, caller) = (lake.hashed(change.password).await?, name.to_owned(), caller.clone());
        let note = if new_hash.is_some() { ", new password" } else { "" };
        lake.change_accounts(move |directory| {
            let Account { user, password_hash, subject } = directory.account(&own)?.clone();
            if user.is_from_provider {
                let message =
                    format!("The provider sets all about {own} at each sign-in. Change it there, or add a grant.");
                return Err(Error::new(ErrorKind::Conflict, message));
            }
            change
                .role
                .filter(|role| *role != Role::Admin)
                .map_or(Ok(()), |_| keep_an_admin(directory, &user, &caller))?;
            let user = User {
                role: change.role.unwrap_or(user.role),
                groups: change.groups.unwrap_or(user.groups),
                attributes: change.attributes.unwrap_or(user.attributes),
                ..user
            };
            described(&user)?;
            let ended: Vec<_> = directory.signing_out(&user.name, None).filter(|_| new_hash.is_some()).collect();
            let account = Account { user, password_hash: new_hash.or(password_hash), subject };
            Ok(ended.into_iter().chain([AccountChange::Set(account)]).collect())
        })
        .await?;
        let user = lake.0.access.directory().account(name)?.user.clone();
        lake.audit("change user", &(described(&user)? + note));
        Ok(user)
    }

    /// What they have made stays.
    pub async fn remove_user(&self, caller: &Caller, name: &str) -> Result<()> {
        let (lake, own, caller) =
            (self.administering(caller, Need::Change(Role::Admin))?, name.to_owned(), caller.clone());
        lake.change_accounts(move |directory| {
            let user = &directory.account(&own)?.user;
            keep_an_admin(directory, user, &caller).map(|()| vec![AccountChange::RemoveUser(user.name.clone())])
        })
        .await
        .map(|()| lake.audit("remove user", name))
    }

    /// Ends their other sessions.
    pub async fn change_password(&self, caller: &Caller, change: PasswordChange) -> Result<()> {
        let lake = self.acting_for(caller, Need::Change(Role::Viewer))?;
        lake.check_password(&caller.name, change.current, caller.address).await.map_err(|error| match error.kind {
            ErrorKind::Unidentified => Error::invalid("The current password is wrong. Type it again."),
            _ => error,
        })?;
        let (password_hash, caller) = (lake.hashed(Some(change.new)).await?, caller.clone());
        lake.change_accounts(move |directory| {
            let kept = caller
                .rights()
                .and_then(|rights| if let Proof::Session(hash) = &rights.proof { Some(hash) } else { None });
            let account = Account { password_hash, ..directory.account(&caller.name)?.clone() };
            Ok(directory.signing_out(&caller.name, kept).chain([AccountChange::Set(account)]).collect())
        })
        .await
        .map(|()| lake.audit("change password", ""))
    }
}
