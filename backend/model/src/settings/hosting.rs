use std::time::Duration;

use super::{Bytes, Secret, WithSecrets};

/// In the lake's folder, where only whoever runs the server can change it.
pub const HOSTING_FILE: &str = "hosting.conf";
/// In an agent's folder: its connections, and what its server may ask of it.
pub const AGENT_FILE: &str = "agent.conf";

blocks! {
    pub struct Hosting {
        /// Where users reach the lake, such as `https://example.org/lake`. Its path is the prefix of all routes.
        url: Option<String>,
        /// Serves HTTPS, and TLS on the PostgreSQL port.
        tls: Option<Tls>,
        /// Keeps the metadata in PostgreSQL: `postgres://USER:PASSWORD@HOST/DATABASE`.
        metadata: Option<WithSecrets>,
        /// Keeps tables and originals in a bucket: `s3://BUCKET/PREFIX`.
        storage: Option<String>,
        /// How to reach that bucket. What is not set is taken from the `AWS_*` variables.
        s3: BucketAccess,
        /// Sends large queries, and the heavy part of actions, to a cluster.
        cluster: Option<Cluster>,
        /// Signs users in with an OpenID Connect provider.
        oidc: Option<Oidc>,
        /// What the configuration may reach once the lake has users.
        allow: Allowed,
        /// What each user's queries may take.
        limits: UserLimits,
        /// How long a sign-in lasts.
        session_length: Duration = "12 hours",
        /// How long the audit log is kept.
        audit_retention: Duration = "400 days",
    }

    pub struct Tls {
        /// A PEM file with the certificate, and then those that lead to its root.
        certificate: String,
        /// A PEM file with the private key.
        key: String,
    }

    pub struct BucketKeys {
        /// The URL of a service other than AWS.
        endpoint: Option<String>,
        /// The bucket's region.
        region: Option<String>,
        /// The key's id.
        access_key_id: Option<WithSecrets>,
        /// The key.
        secret_access_key: Option<Secret>,
    }

    pub struct BucketAccess [keys: BucketKeys] {
        /// How much of the bucket is also kept in `data/`. What was used in the last ten minutes stays in any case.
        cache_size: Bytes = "20 GiB",
    }

    pub struct Cluster {
        /// `HOST:PORT` of `limna cluster scheduler`.
        scheduler: String,
        /// Work that reads less of the tables' files than this stays in the lake's own process.
        threshold: Bytes = "64 MiB",
        /// How many tasks each step is cut into. Twice the cores of all workers is a good number.
        partitions: u32 = "16",
    }

    pub struct Oidc {
        /// The provider's URL, below which `/.well-known/openid-configuration` is.
        issuer: String,
        /// The id that the provider knows this lake by.
        client_id: String,
        /// Its secret, unless it is a public client.
        client_secret: Option<Secret>,
        /// Shown on the button.
        title: String = "single sign-on",
        /// Asked for beside `openid`, `profile` and `email`.
        scopes: Vec<String>,
        /// The claim of the ID token that names the user.
        name_claim: String = "preferred_username",
        /// The claim that lists their groups. A dot leads into an object.
        groups_claim: String = "groups",
        /// Claims to keep as attributes, for row filters.
        attributes: Vec<String>,
        /// The groups that give each role. The highest counts, and one who has none is refused.
        roles: GroupRoles,
    }

    pub struct GroupRoles {
        /// Groups of admins.
        admin: Vec<String>,
        /// Groups of engineers.
        engineer: Vec<String>,
        /// Groups of analysts.
        analyst: Vec<String>,
        /// Groups of viewers. `"*"` stands for everyone.
        viewer: Vec<String>,
    }

    pub struct Allowed {
        /// Folders to read and write, with all below them. A relative one starts at the lake's.
        folders: Vec<String>,
        /// Hosts to connect to or listen on, as `HOST` or `HOST:PORT`. `*` stands for any characters.
        hosts: Vec<String>,
        /// Python transformers. They can do all that the server's account can.
        python: bool,
        /// The commands that an AirbyteDataObject may run, each with spaces between its words. `*` stands for any characters.
        programs: Vec<String>,
        /// SQLite databases. Their SQL can open any file that the server's account can.
        sqlite: bool,
        /// The variables that `###ENV#NAME###` and `${NAME}` may read. `*` stands for any characters.
        variables: Vec<String>,
        /// The folders in which `###FILE#PATH###` may read.
        secret_folders: Vec<String>,
    }

    pub struct Agent {
        /// What the server may ask for. The agent's own connections need no entry in `hosts` or `variables`.
        allow: AllowedOfAgent,
        /// The most that each stream keeps on disk while the server is away. Its source then has to wait.
        spool_size: Bytes = "10 GiB",
    }

    pub struct AllowedOfAgent [reach: Allowed] {
        /// What may be read through a connection, as `CONNECTION:NAME`, where that is a table with any `db.` before it, a topic or a path.
        /// An added type is listed by its name. `*` stands for any characters.
        objects: Vec<String>,
        /// SQL for a database to run, as in `table.query`. It can do all that the connection's user can.
        database_sql: bool,
    }

    pub struct UserLimits {
        /// A query is stopped after this long.
        query_time: Duration = "2 minutes",
        /// The memory that one user's queries share before they spill to disk, or fail.
        query_memory: Bytes = "512 MiB",
        /// How many of one user's queries run at once. Others wait their turn.
        concurrent_queries: u32 = "4",
        /// How many subscriptions one user may have open.
        subscriptions: u32 = "64",
    }
}
