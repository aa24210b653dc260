use std::time::Duration;

use super::{BucketKeys, Entries, KafkaConnection, MqttConnection, ObjectMetadata, Secret, Sql, WithSecrets};

family! {
    pub enum ConnectionType: "Connections" + super::Added {
        /// PostgreSQL, MySQL, MariaDB or SQLite.
        Database(DatabaseConnection) = "JdbcTableConnection",
        /// A folder under which file objects have their paths.
        Files(FileConnection) = "HadoopFileConnection",
        /// A database name and a folder for Delta tables.
        Delta(DeltaConnection) = "DeltaLakeTableConnection",
        /// An MQTT broker.
        Mqtt(MqttConnection) = "MqttConnection",
        /// A Kafka cluster.
        Kafka(KafkaConnection) = "KafkaConnection",
        /// An SFTP server, on which file objects have their paths.
        Sftp(SftpConnection) = "SFtpFileRefConnection",
        /// A bucket on S3 or a service like it, in which file objects have their paths.
        S3(S3Connection) = "S3Connection",
    }
}

family! {
    pub enum AuthMode: "Signing in" {
        /// A name and a password.
        Basic(BasicAuth) = "BasicAuthMode",
        /// For a web service: a token in the `Authorization` header.
        Token(TokenAuth) = "TokenAuthMode",
        /// For a web service: a secret in a header of any name.
        Header(HeaderAuth) = "AuthHeaderMode",
        /// For SFTP: a name and a private key.
        PublicKey(PublicKeyAuth) = "PublicKeyAuthMode",
    }
}

impl ConnectionType {
    /// Whether it has files on another machine.
    pub fn is_remote(&self) -> bool {
        matches!(self, Self::Sftp(_) | Self::S3(_))
    }
}

blocks! {
    pub struct ConnectionSettings [kind: ConnectionType] {
        /// What the catalog shows.
        metadata: ObjectMetadata,
    }

    pub struct DatabaseConnection {
        /// `jdbc:postgresql://HOST:PORT/DB`, `jdbc:mysql://HOST:PORT/DB` or `jdbc:sqlite:PATH`. `jdbc:` may be left out.
        url: WithSecrets,
        /// Makes no difference: the URL says which database it is.
        driver: Option<String>,
        /// The schema of tables that name none.
        db: Option<String>,
        /// A BasicAuthMode.
        auth_mode: Option<AuthMode>,
        /// Run at the start of each connection.
        connection_init_sql: Option<Sql>,
        /// How long to wait for a connection.
        connect_timeout: Duration = "15s",
    }

    pub struct FileConnection {
        /// Put before each relative `path`.
        path_prefix: String,
    }

    pub struct SftpConnection {
        /// The server's name or address.
        host: String,
        /// Its port.
        port: u32 = "22",
        /// The fingerprint of one of the server's keys, as `ssh-keygen -l` prints it: `SHA256:…`. Nothing is sent to a server without it.
        host_key: Option<String>,
        /// A BasicAuthMode or a PublicKeyAuthMode.
        auth_mode: AuthMode,
        /// How long to wait for each answer.
        timeout: Duration = "30s",
    }

    pub struct S3Connection [keys: BucketKeys] {
        /// The bucket's name.
        bucket: String,
    }

    pub struct PublicKeyAuth {
        /// The user's name.
        user: WithSecrets,
        /// The key's text, in OpenSSH's or PEM form, such as `###FILE#PATH###`.
        private_key: Secret,
        /// The key's passphrase, if it has one.
        passphrase: Option<Secret>,
    }

    pub struct DeltaConnection {
        /// Only shown.
        catalog: Option<String>,
        /// The database of tables that name none.
        db: Option<String>,
        /// Put before each relative `path`.
        path_prefix: Option<String>,
    }

    pub struct BasicAuth {
        /// The user's name.
        user: WithSecrets,
        /// The password.
        password: Secret,
    }

    pub struct TokenAuth {
        /// The word before the token.
        token_type: String = "Bearer",
        /// The token.
        token: Secret,
    }

    pub struct HeaderAuth {
        /// The header's name.
        header_name: String = "Authorization",
        /// Its value.
        secret: Secret,
    }

    pub struct Options {
        /// Values for `%{key}`.
        options: Entries<String>,
        /// As `options`, but each is a SQL expression over the run's context.
        runtime_options: Entries<Sql>,
    }
}
