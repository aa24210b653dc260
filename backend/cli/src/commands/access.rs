use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use axum::body::Body;
use axum::http::Method;
use limna_model::Format;
use limna_model::settings::HOSTING_FILE;
use limna_model::wire::{Grant, HolderKind, NewToken, NewUser, ResourceKind, Right, Role, Token, User, UserChange};

use crate::arguments::access as given;
use crate::client::Client;
use crate::output::{print, printable};

pub(super) enum Order {
    AddUser(NewUser),
    ChangeUser(String, UserChange),
    RemoveUser(String),
    CreateToken(NewToken),
    RevokeToken(String),
    Grant(Grant),
    Revoke(Grant),
    ListUsers,
    ListTokens,
    ListGrants,
}

/// Before the lake is opened, so that it is not held while someone types.
fn change_of(role: Option<Role>, details: &given::UserDetails) -> Result<UserChange> {
    let mut line = String::new();
    if details.password_stdin {
        std::io::stdin().read_line(&mut line).context("Could not read the password")?;
    }
    let attributes = details.attributes.as_ref().map(|pairs| {
        let mut all = BTreeMap::<_, Vec<_>>::new();
        for (name, value) in pairs.iter().filter(|(name, _)| !name.is_empty()) {
            all.entry(name.clone()).or_default().push(value.clone());
        }
        all
    });
    Ok(UserChange {
        role,
        password: details.password_stdin.then(|| line.trim_end_matches(['\r', '\n']).to_owned()),
        groups: details.groups.as_ref().map(|groups| groups.iter().filter(|own| !own.is_empty()).cloned().collect()),
        attributes,
    })
}

pub(super) fn about_user(command: given::User) -> Result<(PathBuf, Order)> {
    Ok(match command {
        given::User::Add { role, details } => {
            let UserChange { password, groups, attributes, .. } = change_of(None, &details)?;
            let (groups, attributes) = (groups.unwrap_or_default(), attributes.unwrap_or_default());
            (details.lake.folder(), Order::AddUser(NewUser { name: details.name, role, password, groups, attributes }))
        }
        given::User::Set { role, details } => {
            let change = change_of(role, &details)?;
            ensure!(
                change != UserChange::default(),
                "Say what to change, with --role, --password-stdin, --group or --attribute."
            );
            (details.lake.folder(), Order::ChangeUser(details.name, change))
        }
        given::User::Remove { name, lake } => (lake.folder(), Order::RemoveUser(name)),
        given::User::List(lake) => (lake.folder(), Order::ListUsers),
    })
}

pub(super) fn about_token(command: given::Token) -> (PathBuf, Order) {
    match command {
        given::Token::Create { user, scopes, expires, label, lake } => {
            (lake.folder(), Order::CreateToken(NewToken { user: Some(user), label, scopes, expires_in: expires }))
        }
        given::Token::Revoke { id, lake } => (lake.folder(), Order::RevokeToken(id)),
        given::Token::List(lake) => (lake.folder(), Order::ListTokens),
    }
}

pub(super) fn about_grant(command: given::Grant) -> (PathBuf, Order) {
    fn chosen<Kind: Copy, const N: usize>(kinds: [Kind; N], names: [Option<String>; N]) -> (Kind, String) {
        kinds.into_iter().zip(names).find_map(|(kind, name)| Some((kind, name?))).unwrap_or((kinds[0], String::new()))
    }
    let grant_of = |given::GrantAbout { holder, resource: on, .. }, right| {
        let (holder_kind, holder) = chosen(HolderKind::ALL, [holder.user, holder.group]);
        let (resource_kind, resource) = chosen(ResourceKind::ALL, [on.zone, on.object, on.map, on.query]);
        Grant { holder_kind, holder, resource_kind, resource, right }
    };
    match command {
        given::Grant::Add { about, write } => {
            (about.lake.folder(), Order::Grant(grant_of(about, if write { Right::Write } else { Right::Read })))
        }
        given::Grant::Remove(about) => (about.lake.folder(), Order::Revoke(grant_of(about, Right::Read))),
        given::Grant::List(lake) => (lake.folder(), Order::ListGrants),
    }
}

fn path_of(collection: &str, name: &str) -> Result<String> {
    let escaped = serde_urlencoded::to_string([("", name)])?;
    Ok(format!("/api/v1/{collection}/{}", &escaped[1..]))
}

fn print_table<const N: usize>(head: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> Result<()> {
    let rows =
        Vec::from_iter([head.map(str::to_owned)].into_iter().chain(rows).map(|row| row.map(|cell| printable(&cell))));
    let widths: [usize; N] =
        std::array::from_fn(|column| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0));
    rows.iter().try_for_each(|row| {
        let cells = Vec::from_iter(row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}")));
        print(format!("{}\n", cells.join("  ").trim_end()))
    })
}

fn to_the_second(micros: i64) -> String {
    limna_formats::rfc3339(micros - micros % 1_000_000)
}

pub(super) async fn run(client: &Client, order: Order) -> Result<()> {
    let json = Format::Json.media_type();
    let delete = async |path: String| client.send(client.request(Method::DELETE, &path), Body::empty()).await.map(drop);
    match order {
        Order::AddUser(new) => {
            let others: Vec<User> = client.get("/api/v1/users").await?.json().await?;
            let user: User = client.post("/api/v1/users", json, &new).await?.json().await?;
            if others.is_empty() {
                eprintln!(
                    "Everyone now signs in, and feeds and data objects reach only what {HOSTING_FILE} allows, \
                     as in: allow {{ hosts = [\"broker.example.org:8883\"], folders = [\"/srv/incoming\"] }}"
                );
            }
            let note = if new.password.is_some() { "" } else { ", with no password" };
            print(format!("Added the {} {}{note}\n", user.role, user.name))
        }
        Order::ChangeUser(name, change) => {
            let user: User =
                client.send_json(Method::PATCH, &path_of("users", &name)?, json, &change).await?.json().await?;
            print(format!("Changed the {} {}\n", user.role, user.name))
        }
        Order::RemoveUser(name) => {
            delete(path_of("users", &name)?).await.and_then(|()| print(format!("Removed {name}\n")))
        }
        Order::CreateToken(new) => {
            let token: Token = client.post("/api/v1/tokens", json, &new).await?.json().await?;
            eprintln!(
                "Its id is {}, and it expires at {}. It is shown only this once.",
                token.id,
                to_the_second(token.expires_at)
            );
            print(format!("{}\n", token.secret.unwrap_or_default()))
        }
        Order::RevokeToken(id) => delete(path_of("tokens", &id)?).await.and_then(|()| print(format!("Revoked {id}\n"))),
        Order::Grant(grant) => {
            let grant: Grant = client.post("/api/v1/grants", json, &grant).await?.json().await?;
            print(format!("Granted {}\n", printable(&grant.to_string())))
        }
        Order::Revoke(grant) => {
            client.post("/api/v1/grants/revoke", json, &grant).await.and_then(|_| print("Revoked\n"))
        }
        Order::ListUsers => {
            let row = |own: User| {
                let attributes = own
                    .attributes
                    .iter()
                    .flat_map(|(name, values)| values.iter().map(move |value| format!("{name}={value}")));
                [own.name, own.role.to_string(), own.groups.join(", "), Vec::from_iter(attributes).join(", ")]
            };
            let users: Vec<User> = client.get("/api/v1/users").await?.json().await?;
            print_table(["name", "role", "groups", "attributes"], users.into_iter().map(row))
        }
        Order::ListTokens => {
            let row = |own: Token| [own.id, own.user, to_the_second(own.expires_at), own.scopes.join(", "), own.label];
            let tokens: Vec<Token> = client.get("/api/v1/tokens").await?.json().await?;
            print_table(["id", "user", "expires", "scopes", "label"], tokens.into_iter().map(row))
        }
        Order::ListGrants => {
            let row = |own: Grant| {
                [
                    format!("{} {}", own.holder_kind, own.holder),
                    own.right.to_string(),
                    format!("{} {}", own.resource_kind, own.resource),
                ]
            };
            let grants: Vec<Grant> = client.get("/api/v1/grants").await?.json().await?;
            print_table(["to", "right", "on"], grants.into_iter().map(row))
        }
    }
}
