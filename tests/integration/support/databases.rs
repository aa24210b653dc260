//! Throwaway databases, each with its own client as the independent reader.

use std::fs::{self, File};
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;
use tempfile::TempDir;

use super::PATIENCE;

const USER: &str = "limna";

/// Prints rows in the text format of PostgreSQL's COPY.
const SQLITE_CLIENT: &str = r#"
import sqlite3, sys
path, mode, sql = sys.argv[1:]
connection = sqlite3.connect(path)
escapes = str.maketrans({"\\": r"\\", "\t": r"\t", "\n": r"\n"})
if mode == "execute":
    connection.executescript(sql)
else:
    for row in connection.execute(sql):
        print("\t".join(r"\N" if value is None else str(value).translate(escapes) for value in row))
"#;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Postgres,
    MariaDb,
    Sqlite,
}

/// Stopped and deleted when dropped. The servers' zone is not UTC, so that a reliance on it shows.
pub struct Database {
    pub kind: Kind,
    /// Random, which keeps the machine's other users out.
    pub password: String,
    port: u16,
    server: Option<Child>,
    home: TempDir,
}

impl Database {
    pub fn postgres() -> Self {
        Self::postgres_with("replica")
    }

    pub fn postgres_for_replication() -> Self {
        Self::postgres_with("logical")
    }

    fn postgres_with(wal_level: &str) -> Self {
        let mut database = Self::new(Kind::Postgres);
        let password_file = database.write("password", &database.password);
        let mut create = database.as_server_user("initdb");
        create.args(["--auth=scram-sha-256", "--locale=C", "--encoding=UTF8", "--no-sync", "--username", USER]);
        output(create.arg("-D").arg(database.path("data")).arg("--pwfile").arg(password_file)).unwrap();

        database.start("ready to accept connections", |database| {
            let mut server = database.as_server_user("postgres");
            server.arg("-D").arg(database.path("data"));
            server.args(["--listen_addresses=127.0.0.1", "--unix_socket_directories=", "--timezone=Asia/Tokyo"]);
            server.args(["--fsync=off", "--shared_buffers=16MB"]).arg(format!("--wal_level={wal_level}"));
            server
        });
        database
    }

    /// Kills one of PostgreSQL's processes. It then ends all others, and recovers from its log.
    pub fn crash_and_recover(&mut self) {
        let writer = self.rows("SELECT pid FROM pg_stat_activity WHERE backend_type = 'walwriter'");
        let recoveries =
            || fs::read_to_string(self.path("log")).unwrap().matches("ready to accept connections").count();
        let (before, start) = (recoveries(), Instant::now());
        output(Command::new("sh").arg("-c").arg(format!("kill -s KILL {}", writer[0][0].as_str().unwrap()))).unwrap();
        while recoveries() == before {
            assert!(start.elapsed() < PATIENCE, "PostgreSQL did not recover");
            std::thread::sleep(Duration::from_millis(25));
        }
    }

    /// Has PostgreSQL refuse plain connections. Gives the certificate that its own is signed with.
    pub fn require_tls(&self) -> PathBuf {
        let make = |name: &str, more: &str| {
            let request = format!(
                "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN={name} -keyout {name}.key -out {name}.crt {more}"
            );
            output(self.as_server_user("openssl").current_dir(self.path("data")).args(request.split_whitespace()))
                .unwrap();
        };
        make("root", "");
        make(
            "server",
            "-CA root.crt -CAkey root.key -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE",
        );
        self.execute("ALTER SYSTEM SET ssl = on");
        self.execute("COPY (SELECT 'hostssl all all 127.0.0.1/32 scram-sha-256') TO PROGRAM 'cat > pg_hba.conf'; SELECT pg_reload_conf()");
        let start = Instant::now();
        while output(&mut self.client("query", "SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()")).as_deref()
            != Ok("t\n")
        {
            assert!(start.elapsed() < PATIENCE, "PostgreSQL did not take up TLS");
            std::thread::sleep(Duration::from_millis(25));
        }
        self.path("data/root.crt")
    }

    /// Runs a script in PostgreSQL, and goes on after any statement that fails.
    pub fn try_each(&self, script: &str) {
        let mut client = self.client("script", "");
        let mut running = client.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        std::io::Write::write_all(&mut running.stdin.take().unwrap(), script.as_bytes()).ok();
        running.wait().unwrap();
    }

    pub fn mariadb() -> Self {
        let mut database = Self::new(Kind::MariaDb);
        let options = [
            "--no-defaults".to_owned(),
            format!("--datadir={}", database.path("data").display()),
            format!("--tmpdir={}", database.home.path().display()),
            "--innodb-log-file-size=4M".to_owned(),
            "--innodb-buffer-pool-size=32M".to_owned(),
            "--innodb-flush-log-at-trx-commit=0".to_owned(),
            "--skip-name-resolve".to_owned(),
        ];
        output(database.as_server_user("mariadb-install-db").args(&options).arg("--skip-test-db")).unwrap();
        let statements = format!(
            "CREATE DATABASE IF NOT EXISTS limna CHARACTER SET utf8mb4;\n\
             GRANT ALL ON limna.* TO {USER}@'127.0.0.1' IDENTIFIED BY '{}';\n",
            database.password
        );
        let init_file = database.write("init.sql", &statements);

        database.start("ready for connections", |database| {
            let mut server = database.as_server_user("mariadbd");
            server.args(&options).args(["--bind-address=127.0.0.1", "--default-time-zone=+09:00"]);
            server.arg(format!("--socket={}", database.path("socket").display()));
            server.arg(format!("--init-file={}", init_file.display()));
            server
        });
        database
    }

    pub fn sqlite() -> Self {
        let database = Self::new(Kind::Sqlite);
        database.execute("PRAGMA user_version = 1");
        database
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    /// Of PostgreSQL, which may be reached through another port.
    pub fn url_at(&self, port: u16) -> String {
        format!("postgres://{USER}:{}@127.0.0.1:{port}/postgres", self.password)
    }

    /// Configuration that declares it as the connection `db`.
    pub fn connection(&self) -> String {
        self.connection_with_password(&self.password)
    }

    pub fn connection_with_password(&self, password: &str) -> String {
        let sign_in = format!("authMode {{ type = BasicAuthMode, user = {USER}, password = \"{password}\" }}");
        let (url, sign_in) = match self.kind {
            Kind::Postgres => (format!("postgresql://127.0.0.1:{}/postgres", self.port), sign_in),
            Kind::MariaDb => (format!("mysql://127.0.0.1:{}/limna", self.port), sign_in),
            Kind::Sqlite => (format!("sqlite:{}", self.path("data.db").display()), String::new()),
        };
        format!("connections.db {{\n  type = JdbcTableConnection\n  url = \"jdbc:{url}\"\n  {sign_in}\n}}\n")
    }

    /// Runs statements. In every database, double quotes make a name, a backslash is itself, and times are UTC.
    #[track_caller]
    pub fn execute(&self, statements: &str) {
        output(&mut self.client("execute", statements)).unwrap();
    }

    /// Each value is text or null.
    #[track_caller]
    pub fn rows(&self, query: &str) -> Value {
        let null = if self.kind == Kind::MariaDb { "NULL" } else { "\\N" };
        let value = |field: &str| if field == null { Value::Null } else { Value::String(unescape(field)) };
        let text = output(&mut self.client("query", query)).unwrap();
        text.lines().map(|line| line.split('\t').map(value).collect::<Value>()).collect()
    }

    pub fn has_table(&self, name: &str) -> bool {
        let names = match self.kind {
            Kind::Sqlite => "SELECT name FROM sqlite_master",
            _ => "SELECT table_name FROM information_schema.tables",
        };
        self.rows(names).as_array().unwrap().iter().any(|row| row[0] == name)
    }

    /// SQL that gives a time as `2020-06-04 10:00:00.000`.
    pub fn time_as_text(&self, column: &str) -> String {
        match self.kind {
            Kind::Postgres => format!("to_char({column}, 'YYYY-MM-DD HH24:MI:SS.MS')"),
            Kind::MariaDb => format!("left(date_format({column}, '%Y-%m-%d %H:%i:%s.%f'), 23)"),
            Kind::Sqlite => format!("strftime('%Y-%m-%d %H:%M:%f', {column})"),
        }
    }

    fn new(kind: Kind) -> Self {
        let home = tempfile::tempdir().unwrap();
        // Neither server runs as root.
        if kind != Kind::Sqlite && home.path().metadata().unwrap().uid() == 0 {
            let id = |option: &str| -> u32 {
                output(Command::new("id").args([option, "nobody"])).unwrap().trim().parse().unwrap()
            };
            chown(home.path(), Some(id("-u")), Some(id("-g"))).unwrap();
        }
        fs::set_permissions(home.path(), fs::Permissions::from_mode(0o700)).unwrap();
        Self { kind, password: format!("{:032x}", fastrand::u128(..)), port: 0, server: None, home }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.home.path().join(name)
    }

    fn write(&self, name: &str, content: &str) -> PathBuf {
        let (path, owner) = (self.path(name), self.home.path().metadata().unwrap());
        fs::write(&path, content).unwrap();
        chown(&path, Some(owner.uid()), Some(owner.gid())).unwrap();
        path
    }

    fn as_server_user(&self, name: &str) -> Command {
        let owner = self.home.path().metadata().unwrap();
        let mut command = Command::new(program(name));
        command.uid(owner.uid()).gid(owner.gid()).current_dir(self.home.path()).stdin(Stdio::null());
        command
    }

    /// Tries more than once, since another test may take the port between its choice and its use.
    fn start(&mut self, ready: &str, command: impl Fn(&Self) -> Command) {
        let log_file = self.path("log");
        let log = || String::from_utf8_lossy(&fs::read(&log_file).unwrap()).into_owned();
        for _ in 0..3 {
            self.port = super::free_port();
            let file = File::create(&log_file).unwrap();
            let mut server = command(self);
            server.arg(format!("--port={}", self.port)).stdout(file.try_clone().unwrap()).stderr(file);
            self.server = Some(server.spawn().unwrap());
            let start = Instant::now();
            while self.server.as_mut().unwrap().try_wait().unwrap().is_none() {
                if log().contains(ready) {
                    return;
                }
                assert!(start.elapsed() < PATIENCE, "the database did not get ready: {}", log());
                std::thread::sleep(Duration::from_millis(25));
            }
            self.server = None;
        }
        panic!("the database did not start: {}", log());
    }

    fn client(&self, mode: &str, sql: &str) -> Command {
        let address = ["--host=127.0.0.1".to_owned(), format!("--port={}", self.port)];
        match self.kind {
            Kind::Postgres => {
                let sql = if mode == "query" { format!("COPY ({sql}) TO STDOUT") } else { sql.to_owned() };
                let mut client = Command::new(program("psql"));
                client.env("PGPASSWORD", &self.password).env("PGTZ", "UTC").env("PGCLIENTENCODING", "UTF8");
                client.args(["--no-psqlrc", "--quiet", "--no-password"]).args(address);
                client.args(["--username", USER, "--dbname=postgres"]);
                if mode != "script" {
                    client.args(["--set=ON_ERROR_STOP=1", "--command"]).arg(sql);
                }
                client
            }
            Kind::MariaDb => {
                let modes = "ANSI_QUOTES,NO_BACKSLASH_ESCAPES,STRICT_ALL_TABLES";
                let mut client = Command::new(program("mariadb"));
                client.env("MYSQL_PWD", &self.password);
                client.args(["--no-defaults", "--batch", "--binary-mode", "--skip-column-names", "--protocol=tcp"]);
                client.args(address).arg(format!("--user={USER}"));
                client.args(["--database=limna", "--default-character-set=utf8mb4"]);
                client.arg(format!("--init-command=SET time_zone = '+00:00', sql_mode = '{modes}'"));
                client.args(["--execute", sql]);
                client
            }
            Kind::Sqlite => {
                let mut client = python(SQLITE_CLIENT);
                client.arg(self.path("data.db")).args([mode, sql]);
                client
            }
        }
    }
}

impl Drop for Database {
    fn drop(&mut self) {
        let Some(server) = &mut self.server else { return };
        // A killed PostgreSQL would leave its children and its shared memory behind.
        let signal = if self.kind == Kind::Postgres { "QUIT" } else { "KILL" };
        Command::new("sh").arg("-c").arg(format!("kill -s {signal} {}", server.id())).status().ok();
        server.wait().ok();
    }
}

/// The rows that DuckDB gives for a query.
#[track_caller]
pub fn duckdb_rows(query: &str) -> Value {
    let script = "import duckdb, json, sys; print(json.dumps(duckdb.sql(sys.argv[1]).fetchall()))";
    let text = output(python(script).arg(query)).unwrap();
    // After any progress bar.
    serde_json::from_str(text.lines().last().unwrap()).unwrap()
}

pub fn python(script: &str) -> Command {
    let python = std::env::var("LIMNA_PYTHON")
        .expect("./dev test sets LIMNA_PYTHON to a Python with tests/peers/requirements.txt");
    let mut command = Command::new(python);
    command.args(["-X", "utf8", "-c", script]);
    command
}

/// Debian keeps the servers off an ordinary user's PATH.
pub fn program(name: &str) -> PathBuf {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let versions = fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
    let mut versions: Vec<PathBuf> = versions.map(|version| version.path().join("bin")).collect();
    versions.sort_by(|a, b| b.cmp(a));
    let folders = std::env::split_paths(&path).chain(versions).chain([PathBuf::from("/usr/sbin")]);
    let found = folders.map(|folder| folder.join(name)).find(|file| file.is_file());
    found.unwrap_or_else(|| panic!("{name} was not found: ./dev test installs it"))
}

pub fn output(command: &mut Command) -> Result<String, String> {
    let done = command.output().unwrap();
    let stdout = String::from_utf8_lossy(&done.stdout).into_owned();
    if done.status.success() {
        return Ok(stdout);
    }
    Err(format!("{} failed: {}{stdout}", command.get_program().display(), String::from_utf8_lossy(&done.stderr)))
}

fn unescape(field: &str) -> String {
    let parts: Vec<String> = field.split("\\\\").map(|part| part.replace("\\t", "\t").replace("\\n", "\n")).collect();
    parts.join("\\")
}
