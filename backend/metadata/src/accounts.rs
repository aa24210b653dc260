//! Users, their sessions and tokens, and grants.

use limna_model::wire::{Grant, HolderKind, ResourceKind, Right, User};
use limna_model::{Context, Result};

use crate::database::{Query, Row, query, query_as, query_scalar};
use crate::{READ, Repository, WRITE};

/// The migration says what each field means.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Account {
    pub user: User,
    pub password_hash: Option<String>,
    pub subject: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Credential {
    pub secret_hash: String,
    pub user: String,
    pub is_session: bool,
    pub label: String,
    pub scopes: Vec<String>,
    pub created_at: i64,
    pub expires_at: i64,
}

pub enum AccountChange {
    Set(Account),
    /// With their sessions, tokens and grants.
    RemoveUser(String),
    Issue(Credential),
    /// By the hash of its secret.
    Withdraw(String),
    ForgetExpired(i64),
    /// In place of any other right of that holder to that resource.
    Grant(Grant),
    Revoke(Grant),
}

fn about(sql: &'static str, grant: &Grant) -> Query<Row> {
    query(sql).bind(grant.holder_kind.name()).bind(&grant.holder).bind(grant.resource_kind.name()).bind(&grant.resource)
}

fn statements(change: &AccountChange) -> Result<Vec<Query<Row>>> {
    Ok(match change {
        AccountChange::Set(Account { user, password_hash, subject }) => {
            let sql = "INSERT INTO users VALUES ($1, $2, $3, $4)
                       ON CONFLICT (name) DO UPDATE SET standing = $2, password_hash = $3, subject = $4";
            vec![
                query(sql)
                    .bind(&user.name)
                    .bind(serde_json::to_string(user).or_bug()?)
                    .bind(password_hash)
                    .bind(subject),
            ]
        }
        AccountChange::RemoveUser(name) => vec![
            query("DELETE FROM users WHERE name = $1").bind(name),
            query("DELETE FROM grants WHERE holder_kind = 'user' AND holder = $1").bind(name),
        ],
        AccountChange::Issue(own) => {
            let insert = query("INSERT INTO credentials VALUES ($1, $2, $3, $4, $5, $6, $7)");
            let insert = insert.bind(&own.secret_hash).bind(&own.user).bind(own.is_session).bind(&own.label);
            vec![insert.bind(own.scopes.join(" ")).bind(own.created_at).bind(own.expires_at)]
        }
        AccountChange::Withdraw(hash) => vec![query("DELETE FROM credentials WHERE secret_hash = $1").bind(hash)],
        AccountChange::ForgetExpired(now) => vec![query("DELETE FROM credentials WHERE expires_at <= $1").bind(now)],
        AccountChange::Grant(grant) => {
            let sql = "INSERT INTO grants VALUES ($1, $2, $3, $4, $5)
                       ON CONFLICT (holder_kind, holder, resource_kind, resource) DO UPDATE SET granted = $5";
            vec![about(sql, grant).bind(grant.right.name())]
        }
        AccountChange::Revoke(grant) => {
            vec![about(
                "DELETE FROM grants WHERE (holder_kind, holder, resource_kind, resource) = ($1, $2, $3, $4)",
                grant,
            )]
        }
    })
}

impl Repository {
    /// All or nothing.
    pub async fn change_accounts(&self, changes: &[AccountChange]) -> Result<()> {
        let mut transaction = self.writer.begin().await.could_not(WRITE)?;
        for change in changes {
            for statement in statements(change)? {
                statement.execute(&mut transaction).await.could_not(WRITE)?;
            }
        }
        transaction.commit().await.could_not(WRITE)
    }

    pub async fn accounts(&self) -> Result<Vec<Account>> {
        let rows = query_as("SELECT standing, password_hash, subject FROM users").fetch_all(&self.readers).await;
        let account = |(standing, password_hash, subject): (String, _, _)| {
            Ok(Account { user: serde_json::from_str(&standing).could_not(READ)?, password_hash, subject })
        };
        rows.could_not(READ)?.into_iter().map(account).collect()
    }

    pub async fn credentials(&self) -> Result<Vec<Credential>> {
        let credential = |row: Row| {
            Ok(Credential {
                secret_hash: row.try_get("secret_hash")?,
                user: row.try_get("user_name")?,
                is_session: row.try_get("is_session")?,
                label: row.try_get("label")?,
                scopes: row.try_get::<String>("scopes")?.split_whitespace().map(str::to_owned).collect(),
                created_at: row.try_get("created_at")?,
                expires_at: row.try_get("expires_at")?,
            })
        };
        query("SELECT * FROM credentials").try_map(credential).fetch_all(&self.readers).await.could_not(READ)
    }

    pub async fn grants(&self) -> Result<Vec<Grant>> {
        let grant = |(holder_kind, holder, resource_kind, resource, right): (String, _, String, _, String)| {
            let (holder_kind, resource_kind) =
                (HolderKind::from_name(&holder_kind)?, ResourceKind::from_name(&resource_kind)?);
            Some(Grant { holder_kind, holder, resource_kind, resource, right: Right::from_name(&right)? })
        };
        let rows = query_as("SELECT * FROM grants ORDER BY 1, 2, 3, 4").fetch_all(&self.readers).await;
        Ok(rows.could_not(READ)?.into_iter().filter_map(grant).collect())
    }

    /// The lake's key of this name, which is `fresh` at the first call.
    pub async fn lake_key(&self, name: &str, fresh: &str) -> Result<String> {
        let read = async || {
            query_scalar("SELECT value FROM lake_keys WHERE name = $1").bind(name).fetch_optional(&self.readers).await
        };
        if let Some(known) = read().await.could_not(READ)? {
            return Ok(known);
        }
        let insert = query("INSERT INTO lake_keys VALUES ($1, $2)").bind(name).bind(fresh);
        insert.execute(&self.writer).await.map(|()| fresh.to_owned()).could_not(WRITE)
    }
}
