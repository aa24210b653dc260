//! PostgreSQL's logical replication: a publication, a slot, snapshots of tables, and the stream of their changes.

mod catalog;
mod pgoutput;
mod rows;
mod snapshot;
mod stream;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use limna_model::settings::{ConnectionType, PostgresSource};
use limna_model::units::counted;
use limna_model::{Error, ErrorKind, Result};
use pgwire_replication::{PgWireError, ReplicationConfig, SslMode, TlsConfig};
use sqlx::ConnectOptions;
use sqlx::postgres::PgSslMode;

pub use self::catalog::{Catalog, Difference, Domains, Sighting, SourceTable};
pub use self::pgoutput::decode_all;
pub use self::snapshot::{Snapshot, TableReader};
pub use self::stream::{ChangeStream, Gathered, StreamPosition};
use super::Dialect;
use super::session::{Server, Session};
use crate::Secrets;
use crate::feeds::Surroundings;
pub use pgwire_replication::Lsn;

/// So that the copy and the changes spell each value alike, and neither is cut short or filtered.
const SESSION_SETTINGS: [(&str, &str); 10] = [
    ("TimeZone", "UTC"),
    ("DateStyle", "ISO"),
    ("IntervalStyle", "postgres"),
    ("extra_float_digits", "3"),
    ("bytea_output", "hex"),
    ("lc_monetary", "C"),
    ("row_security", "off"),
    ("statement_timeout", "0"),
    ("idle_in_transaction_session_timeout", "0"),
    ("idle_session_timeout", "0"),
];
pub const NO_TABLES: &str = "No table matches. Check tables and excludedTables, and the database in the url.";
const OLDEST_VERSION: i64 = 140_000;
/// A lock that is waited for holds up all who come after.
const LOCK_TIMEOUT: &str = "SET LOCAL lock_timeout = '1s'";

#[derive(Clone)]
pub struct Source {
    server: Server,
    settings: PostgresSource,
    secrets: Secrets,
}

/// An ordinary connection to the source.
pub struct Admin {
    session: Session,
    settings: PostgresSource,
}

#[derive(Clone, Debug)]
pub struct Slot {
    pub confirmed: Lsn,
    pub retained_bytes: Option<u64>,
    pub state: String,
}

/// The tables of Limna's own publication, by their oids. None for a publication that the database's owner keeps.
pub struct Publication(Option<BTreeMap<u32, String>>);

impl Publication {
    pub fn lacks(&self, table: &SourceTable) -> bool {
        self.0.as_ref().is_some_and(|own| !own.contains_key(&table.oid))
    }
}

fn text(value: &str) -> Result<String> {
    Dialect::Postgres.text(value)
}

fn quoted(name: &str) -> String {
    Dialect::Postgres.name(name)
}

/// A name for a slot that no other lake has.
pub fn new_slot_name(stream: &str) -> String {
    format!("limna_{stream:.30}_{:.8}", uuid::Uuid::new_v4().simple().to_string())
}

fn lsn(text: Option<&String>) -> Lsn {
    text.and_then(|own| Lsn::parse(own).ok()).unwrap_or(Lsn(0))
}

impl Source {
    /// Fills in the secrets, and makes no connection.
    pub fn new(settings: &PostgresSource, around: Surroundings<'_>) -> Result<Self> {
        let id = &settings.connection_id;
        let Some(ConnectionType::Database(connection)) = around.connection(id) else {
            return Err(Error::invalid(format!("{id} is no JdbcTableConnection. Name one.")));
        };
        let server = Server::new(id, connection, around.secrets, around.lake)?;
        if server.dialect != Dialect::Postgres {
            let remedy = "Take another database's changes from Debezium or GoldenGate.";
            return Err(Error::invalid(format!("{id} is not a connection to PostgreSQL. {remedy}")));
        }
        Ok(Self { server, settings: settings.clone(), secrets: around.secrets.clone() })
    }

    async fn session(&self) -> Result<Session> {
        let mut session = self.server.connect_to_write().await?;
        let version = session.first_value("SHOW server_version_num").await?.and_then(|own| own.parse().ok());
        if version.is_none_or(|own: i64| own < OLDEST_VERSION) {
            return Err(Error::invalid(
                "Replication needs PostgreSQL 14 or later. Take an older one's changes from Debezium.",
            ));
        }
        session.execute(&SESSION_SETTINGS.map(|(name, value)| format!("SET {name} = '{value}';")).concat()).await?;
        Ok(session)
    }

    pub async fn admin(&self) -> Result<Admin> {
        Ok(Admin { session: self.session().await?, settings: self.settings.clone() })
    }

    /// For a connection in the replication protocol, with what the ordinary one has.
    fn replication_config(&self, slot: &str, publication: &str) -> Result<ReplicationConfig> {
        // Two are linked, and the library would panic for want of a choice.
        rustls::crypto::aws_lc_rs::default_provider().install_default().ok();
        let options = self.server.postgres_options().ok_or_else(|| Error::internal("the source is not PostgreSQL"))?;
        // Nothing else tells its password and its files.
        let url = options.clone().host("host").socket("/socket").username("user").to_url_lossy();
        let password = percent_encoding::percent_decode_str(url.password().unwrap_or_default()).decode_utf8_lossy();
        let file = |key: &str| Some(url.query_pairs().find(|(own, _)| own == key)?.1.strip_prefix("file: ")?.into());
        let host = options.get_socket().map_or_else(|| options.get_host().to_owned(), |own| own.display().to_string());
        let mode = match options.get_ssl_mode() {
            _ if host.starts_with('/') => SslMode::Disable,
            PgSslMode::Disable => SslMode::Disable,
            PgSslMode::Allow | PgSslMode::Prefer => SslMode::Prefer,
            PgSslMode::Require => SslMode::Require,
            PgSslMode::VerifyCa => SslMode::VerifyCa,
            PgSslMode::VerifyFull => SslMode::VerifyFull,
        };
        let tls = TlsConfig {
            mode,
            ca_pem_path: file("sslrootcert"),
            sni_hostname: Some(host.clone()),
            client_cert_pem_path: file("sslcert"),
            client_key_pem_path: file("sslkey"),
        };
        let (user, database) = (options.get_username(), options.get_database().unwrap_or(options.get_username()));
        let mut config = ReplicationConfig::new(host, user, password, database, slot, quoted(publication))
            .with_port(options.get_port())
            .with_tls(tls)
            .with_status_interval(Duration::from_millis(500));
        config.options = Some(SESSION_SETTINGS.map(|(name, value)| format!("-c {name}={value}")).join(" "));
        config.application_name = Some("limna".to_owned());
        Ok(config)
    }

    fn broken(&self, cause: &PgWireError) -> Error {
        let message = format!("The replication connection to {} failed: {cause}.", self.server.place());
        self.secrets.mask_error(Error::new(ErrorKind::Storage, message))
    }

    /// Changes nothing. Fails with all that the source lacks.
    pub async fn examine(&self) -> Result<String> {
        let mut admin = self.admin().await?;
        let mut lacks = admin.lacks(true).await?;
        if lacks.is_empty() {
            let mut client =
                pgwire_replication::ReplicationClient::connect_gated(self.replication_config("", "")?).await;
            let answer = match &mut client {
                Ok(client) => client.identify_system().await.map(drop),
                Err(cause) => Err(cause.clone()),
            };
            lacks.extend(answer.err().map(|cause| self.broken(&cause).message));
        }
        let tables = admin.catalog().await?.tables;
        let unfit =
            Vec::from_iter(tables.iter().filter_map(|own| Some(format!("{}: {}", own.name, own.obstacle.as_ref()?))));
        if tables.is_empty() {
            lacks.push(NO_TABLES.to_owned());
        }
        lacks.extend(unfit.iter().take(10).cloned());
        lacks.extend((unfit.len() > 10).then(|| format!("{} more cannot be replicated.", unfit.len() - 10)));
        let ready = counted((tables.len() - unfit.len()) as u64, "table");
        if lacks.is_empty() {
            Ok(format!("It is ready to replicate {ready}."))
        } else {
            Err(Error::invalid(lacks.join("\n")))
        }
    }
}

impl Admin {
    /// What the server and the user lack, each with its remedy. A slot that is yet to be made needs room too.
    pub async fn lacks(&mut self, needs_slot: bool) -> Result<Vec<String>> {
        let publication = self.settings.publication.as_deref().map(text).transpose()?.unwrap_or("NULL".to_owned());
        let wanted = 1 + u8::from(needs_slot);
        let checks = format!(
            "SELECT CASE WHEN current_setting('wal_level') <> 'logical' THEN
               format('wal_level is %s. Run ALTER SYSTEM SET wal_level = logical, and restart PostgreSQL.', current_setting('wal_level')) END,
             CASE WHEN pg_is_in_recovery() THEN 'This server is a standby. Connect to the primary.' END,
             CASE WHEN NOT (rolreplication OR rolsuper OR EXISTS (SELECT FROM pg_roles r WHERE rolname = 'rds_replication' AND pg_has_role(r.oid, 'member')))
               THEN format('The user may not replicate. Run ALTER ROLE %I REPLICATION.', current_user) END,
             CASE WHEN (SELECT count(*) FROM pg_replication_slots) + {wanted} > current_setting('max_replication_slots')::int
               THEN 'There are too few free replication slots: Limna keeps one, and takes another while it copies. Raise max_replication_slots.' END,
             CASE WHEN (SELECT count(*) FROM pg_stat_replication) + {wanted} > current_setting('max_wal_senders')::int
               THEN 'There are too few free WAL senders: Limna keeps one, and takes another while it copies. Raise max_wal_senders.' END,
             CASE WHEN {publication}::text IS NULL AND NOT has_database_privilege(current_database(), 'CREATE')
               THEN format('The user may not make a publication. Run GRANT CREATE ON DATABASE %I TO %I, or name one in publication.', current_database(), current_user) END,
             CASE WHEN {publication}::text IS NOT NULL AND NOT EXISTS (SELECT FROM pg_publication WHERE pubname = {publication}
                 AND pubinsert AND pubupdate AND pubdelete AND pubtruncate)
               THEN format('There is no publication %I of all four kinds of change. Have the owner run CREATE PUBLICATION.', {publication}::text) END
             FROM pg_roles WHERE rolname = current_user"
        );
        Ok(self.session.texts(&checks).await?.into_iter().flatten().flatten().collect())
    }

    pub async fn catalog(&mut self) -> Result<Catalog> {
        catalog::read(&mut self.session, &self.settings, None).await
    }

    pub async fn slot(&mut self, name: &str) -> Result<Option<Slot>> {
        let sql = format!(
            "SELECT confirmed_flush_lsn, pg_wal_lsn_diff(pg_current_wal_lsn(), restart_lsn), wal_status
             FROM pg_replication_slots WHERE slot_name = {}",
            text(name)?
        );
        Ok(self.session.texts(&sql).await?.pop().map(|row| Slot {
            confirmed: lsn(row[0].as_ref()),
            retained_bytes: row[1].as_ref().and_then(|own| own.parse().ok()),
            state: row[2].clone().unwrap_or_default(),
        }))
    }

    /// A publication of Limna's own has the slot's name, and must be older than the slot. Gives where the slot starts.
    pub async fn make_slot(&mut self, name: &str) -> Result<Lsn> {
        self.drop_slot(name).await?;
        if self.settings.publication.is_none() {
            let publication = format!("CREATE PUBLICATION {} WITH (publish_via_partition_root)", quoted(name));
            self.session.execute(&publication).await?;
        }
        let sql = format!("SELECT lsn FROM pg_create_logical_replication_slot({}, 'pgoutput')", text(name)?);
        Ok(lsn(self.session.first_value(&sql).await?.as_ref()))
    }

    /// With Limna's own publication. Whoever reads the slot is cut off first.
    pub async fn drop_slot(&mut self, name: &str) -> Result<()> {
        let slot = format!("FROM pg_replication_slots WHERE slot_name = {}", text(name)?);
        self.session.execute(&format!("SELECT pg_terminate_backend(active_pid, 10000) {slot}")).await?;
        self.session.execute(&format!("SELECT pg_drop_replication_slot(slot_name) {slot}")).await?;
        self.session.execute(&format!("DROP PUBLICATION IF EXISTS {}", quoted(name))).await.map(drop)
    }

    /// Why no table can be replicated, if someone has altered the publication.
    pub async fn fault_of_publication(&mut self, slot: &str) -> Result<Option<String>> {
        let sql = format!(
            "SELECT format('The publication no longer sends each kind of change. Run ALTER PUBLICATION %I SET (publish = %L).',
               pubname, 'insert, update, delete, truncate')
             FROM pg_publication WHERE pubname = {} AND NOT (pubinsert AND pubupdate AND pubdelete AND pubtruncate)",
            text(self.settings.publication.as_deref().unwrap_or(slot))?
        );
        self.session.first_value(&sql).await
    }

    pub async fn publication(&mut self, slot: &str) -> Result<Publication> {
        if self.settings.publication.is_some() {
            return Ok(Publication(None));
        }
        let sql = format!(
            "SELECT prrelid, prrelid::regclass FROM pg_publication_rel JOIN pg_publication p ON p.oid = prpubid WHERE pubname = {}",
            text(slot)?
        );
        let listed = self.session.texts(&sql).await?.into_iter();
        Ok(Publication(Some(
            listed.filter_map(|row| Some((row[0].as_ref()?.parse().ok()?, row[1].clone()?))).collect(),
        )))
    }

    /// Makes Limna's own publication hold just the tables that can be replicated, since PostgreSQL refuses to update a
    /// published table that has no key.
    pub async fn publish(&mut self, slot: &str, catalog: &Catalog, publication: &Publication) -> Result<()> {
        let fit = || catalog.tables.iter().filter(|own| own.obstacle.is_none());
        let wanted = BTreeSet::from_iter(fit().map(|own| own.oid));
        let leaving =
            publication.0.iter().flatten().filter(|(oid, _)| !wanted.contains(oid)).map(|(_, name)| name.clone());
        let joining = fit().filter(|own| publication.lacks(own)).map(|own| own.sql.clone());
        for (verb, tables) in [("DROP", Vec::from_iter(leaving)), ("ADD", Vec::from_iter(joining))] {
            // Few enough for their locks.
            for some in tables.chunks(50) {
                let change = format!("ALTER PUBLICATION {} {verb} TABLE ONLY {}", quoted(slot), some.join(", ONLY "));
                self.session.execute(&change).await?;
            }
        }
        Ok(())
    }

    /// Puts a mark into the stream of changes, after all that has been committed.
    pub async fn mark(&mut self, slot: &str, mark: &str) -> Result<()> {
        let emit = format!("SELECT pg_logical_emit_message(true, {}, {}::text)", text(slot)?, text(mark)?);
        self.session.execute(&emit).await.map(drop)
    }

    /// Reads a table anew, and puts a mark where it is just so. `note` hears of it before the stream can.
    /// Nothing is done if another session is altering the table.
    pub async fn mark_table(
        &mut self,
        (slot, mark): (&str, &str),
        table: &SourceTable,
        note: impl FnOnce(SourceTable),
    ) -> Result<()> {
        let locking = format!("BEGIN; {LOCK_TIMEOUT}; LOCK TABLE ONLY {} IN ACCESS SHARE MODE", table.sql);
        if self.session.execute(&locking).await.is_err() {
            return self.session.execute("ROLLBACK").await.map(drop);
        }
        if let Some(now) = catalog::read(&mut self.session, &self.settings, Some(table.oid)).await?.tables.pop() {
            note(now);
            self.mark(slot, mark).await?;
        }
        self.session.execute("COMMIT").await.map(drop)
    }
}
