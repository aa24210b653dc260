//! A lake in a temporary folder, driven through the `limna` program.

pub mod brokers;
pub mod databases;
pub mod real_parts;
pub mod relay;
mod server;
pub mod ssh;

use std::fs;
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU16, Ordering};
use std::time::{Duration, Instant};

use serde_json::Value;
use tempfile::TempDir;

pub use self::server::{Event, Http, Reply, Server};

/// Only a test that is about to fail waits this long.
pub const PATIENCE: Duration = Duration::from_secs(90);

pub struct TestLake {
    folder: TempDir,
    /// Of `hosting.conf`: where its metadata and its tables are.
    parts: String,
    /// The URL of what is else in `data/`.
    pub in_bucket: Option<String>,
}

pub struct Ran {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        let text = |bytes: Vec<u8>| String::from_utf8(bytes).unwrap();
        let ran = Self {
            status: output.status.code().unwrap_or(-1),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        };
        assert!(!ran.stderr.contains("Internal error"), "{}", ran.stderr);
        ran
    }
}

pub fn limna() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_limna"));
    command.env_remove("LIMNA_LAKE").env_remove("LIMNA_LOG");
    command
}

/// Below those that the system hands out, so that no other test gets it while its server is down.
pub fn free_port() -> u16 {
    static NEXT: LazyLock<AtomicU16> = LazyLock::new(|| AtomicU16::new(fastrand::u16(20_000..30_000)));
    let mut ports = std::iter::repeat_with(|| NEXT.fetch_add(1, Ordering::Relaxed));
    ports.find(|&port| TcpListener::bind(("127.0.0.1", port)).is_ok()).unwrap()
}

pub fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).unwrap().to_owned()
}

/// The folder of real files beside the checkout. Without it, the test says that it skipped.
pub fn shared_data() -> Option<PathBuf> {
    let folder = repository().join("../shared/data");
    if !folder.is_dir() {
        // Past the test runner's capture, so that the skip is seen.
        let test = std::thread::current().name().unwrap_or_default().to_owned();
        std::io::Write::write_all(
            &mut std::io::stderr(),
            format!("skipped {test}: there is no ../shared/data\n").as_bytes(),
        )
        .unwrap();
    }
    folder.is_dir().then_some(folder)
}

pub async fn eventually(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    let start = Instant::now();
    while !holds().await {
        assert!(start.elapsed() < PATIENCE, "waited in vain until {what}");
        tokio::time::sleep(Duration::from_millis(25)).await;
    }
}

impl TestLake {
    /// On the embedded defaults, or on the real parts if the tests are being run on those.
    pub fn new() -> Self {
        let lake = Self::vacant();
        let hosting = lake.path().join("hosting.conf");
        std::fs::remove_file(&hosting).ok();
        assert!(limna().arg("init").arg(lake.path()).output().unwrap().status.success());
        lake.host("");
        lake
    }

    /// A folder to restore into.
    pub fn vacant() -> Self {
        let (parts, in_bucket) = real_parts::for_new_lake().unzip();
        let lake = Self { folder: tempfile::tempdir().unwrap(), parts: parts.unwrap_or_default(), in_bucket };
        lake.host("");
        lake
    }

    /// For a test that damages or obstructs the files in `data/`. Call it before the lake is first opened.
    pub fn without_bucket(mut self) -> Self {
        self.in_bucket = None;
        self.parts = self.parts.lines().filter(|line| line.starts_with("metadata")).collect();
        self.host("");
        self
    }

    /// Writes `hosting.conf`.
    pub fn host(&self, settings: &str) {
        if !(self.parts.is_empty() && settings.is_empty()) {
            self.write("hosting.conf", format!("{}\n{settings}", self.parts));
        }
    }

    /// A path or a URL, for another program to read.
    pub fn table_place(&self, table: &str) -> PathBuf {
        self.in_bucket.as_ref().map_or_else(|| self.path().join("data"), PathBuf::from).join("tables").join(table)
    }

    /// `settings` go into `global.intake`. Compaction comes so often that a short test meets it.
    pub fn with_intake(settings: &str) -> Self {
        let lake = Self::new();
        lake.write("config/lake.conf", format!("global.intake {{ {settings} }}\nglobal.upkeepInterval = 50ms"));
        lake
    }

    /// With a space and an accent, which a URL has to escape.
    pub fn path(&self) -> PathBuf {
        self.folder.path().join("test låke")
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path().join(name)).unwrap()
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = limna();
        command.args(arguments).arg("--lake").arg(self.path());
        command
    }

    pub fn run(&self, arguments: &[&str]) -> Ran {
        self.command(arguments).output().unwrap().into()
    }

    pub fn try_import(&self, file_name: &str, content: impl AsRef<[u8]>, options: &[&str]) -> Ran {
        let path = self.write(&format!("incoming/{file_name}"), content);
        self.run(&[&["import", path.to_str().unwrap()], options].concat())
    }

    #[track_caller]
    pub fn import(&self, file_name: &str, content: impl AsRef<[u8]>, options: &[&str]) -> Ran {
        let ran = self.try_import(file_name, content, options);
        assert_eq!(ran.status, 0, "{}", ran.stderr);
        ran
    }

    #[track_caller]
    pub fn sql(&self, query: &str) -> Value {
        let ran = self.run(&["sql", query, "--format", "json"]);
        assert_eq!(ran.status, 0, "{}", ran.stderr);
        serde_json::from_str(&ran.stdout).unwrap()
    }

    /// The rows without their keys.
    #[track_caller]
    pub fn rows(&self, query: &str) -> Value {
        without_keys(&self.sql(query))
    }

    pub fn serve(&self) -> Server {
        Server::start(self.command(&["serve", "--listen", "127.0.0.1:0"]))
    }
}

pub fn without_keys(rows: &Value) -> Value {
    rows.as_array().unwrap().iter().map(|row| row.as_object().unwrap().values().cloned().collect::<Value>()).collect()
}

#[track_caller]
pub fn assert_mentions(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "\"{part}\" is not in: {text}");
    }
}

/// JSON Lines of one ship's fixes, a second apart, each with its number `n`.
pub fn fixes(numbers: impl IntoIterator<Item = u32>) -> String {
    let line = |n: u32| {
        let time = limna_formats::rfc3339((1_600_000_000 + i64::from(n)) * 1_000_000);
        format!("{{\"mmsi\": 1, \"time\": \"{time}\", \"lon\": 10.5, \"lat\": 59.5, \"n\": {n}}}\n")
    };
    numbers.into_iter().map(line).collect()
}

/// Runs a script of `tests/peers/` on some JSON, and gives the JSON that it prints.
#[track_caller]
pub fn peer(script: &str, lake: &TestLake, input: &Value) -> Value {
    let python = std::env::var("LIMNA_PYTHON").expect("./dev test sets LIMNA_PYTHON");
    let input = lake.write("peer-input.json", input.to_string());
    let output = Command::new(python)
        .env("PYTHONUTF8", "1")
        .arg(repository().join("tests/peers").join(script))
        .arg(input)
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    serde_json::from_slice(&output.stdout).unwrap()
}
