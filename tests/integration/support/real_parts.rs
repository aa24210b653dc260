//! PostgreSQL for a lake's metadata and SeaweedFS for its tables, and the run of all tests on those.

use std::fs::{self, File};
use std::process::{Child, Command, Stdio};

use serde_json::json;
use tempfile::TempDir;

use super::databases::{Database, output, program};
use crate::pipelines::kit::wait_until;

const METADATA: &str = "LIMNA_TEST_METADATA";
const BUCKET: &str = "lakes";

/// Stopped and deleted when dropped.
pub struct ObjectStore {
    pub port: u16,
    key: String,
    server: Child,
    home: TempDir,
}

impl ObjectStore {
    pub fn start() -> Self {
        let (home, key) = (tempfile::tempdir().unwrap(), format!("{:032x}", fastrand::u128(..)));
        let credentials = json!([{ "accessKey": "limna", "secretKey": key }]);
        let identities = json!({ "identities": [{ "name": "limna", "credentials": credentials, "actions": ["Admin", "Read", "List", "Write"] }] });
        fs::write(home.path().join("s3.json"), identities.to_string()).unwrap();
        let ports = [(); 8].map(|()| super::free_port());
        let names = ["s3", "master", "volume", "filer"]
            .into_iter()
            .flat_map(|own| [format!("-{own}.port"), format!("-{own}.port.grpc")]);
        let log = File::create(home.path().join("log")).unwrap();
        let mut server = Command::new(program("weed"));
        // It would take these for a user of its own.
        server.env_remove("AWS_ACCESS_KEY_ID").env_remove("AWS_SECRET_ACCESS_KEY");
        server.args(
            "server -s3 -ip=127.0.0.1 -ip.bind=127.0.0.1 -dir=. -s3.config=s3.json -s3.port.iceberg=0".split(' '),
        );
        server.args("-master.peers=none -master.telemetry=false -master.volumeSizeLimitMB=1024 -volume.max=32 -volume.minFreeSpace=0".split(' '));
        server.args(["-filer.localSocket=filer.sock", "-s3.localSocket=s3.sock"]);
        server.args(names.zip(ports).map(|(name, port)| format!("{name}={port}")));
        let server =
            server.current_dir(home.path()).stdin(Stdio::null()).stdout(Stdio::null()).stderr(log).spawn().unwrap();
        let mut store = Self { port: ports[0], key, server, home };
        wait_until("SeaweedFS takes a file", || {
            assert!(
                store.server.try_wait().unwrap().is_none(),
                "{}",
                fs::read_to_string(store.home.path().join("log")).unwrap()
            );
            store.put("");
            store.put("/ready")
        });
        store
    }

    fn put(&self, path: &str) -> bool {
        let mut curl = curl(&self.key);
        curl.args(["--request", "PUT", "--header", "Content-Type: text/plain"]);
        // A small file would be kept with its name, before there is a volume for others.
        curl.args((!path.is_empty()).then_some(["--data", &"x".repeat(10_000)]).into_iter().flatten());
        output(curl.arg(format!("http://127.0.0.1:{}/{BUCKET}{path}", self.port))).is_ok()
    }

    /// Configuration that declares it as the connection `far`.
    pub fn connection(&self, key: Option<&str>) -> String {
        format!(
            "connections.far {{ type = S3Connection, bucket = {BUCKET}, endpoint = \"http://127.0.0.1:{}\", accessKeyId = limna, secretAccessKey = \"{}\" }}\n",
            self.port,
            key.unwrap_or(&self.key)
        )
    }

    pub fn write(&self, key: &str, text: &str) {
        let mut curl = curl(&self.key);
        // For some seconds after its start, it holds writes back.
        curl.args(["--max-time", "80", "--request", "PUT", "--header", "Content-Type: text/plain"]);
        curl.args(["--data-binary", text]);
        output(curl.arg(format!("http://127.0.0.1:{}/{BUCKET}/{}", self.port, key.replace('=', "%3D")))).unwrap();
    }

    pub fn read(&self, key: &str) -> String {
        output(curl(&self.key).arg(format!("http://127.0.0.1:{}/{BUCKET}/{}", self.port, key.replace('=', "%3D"))))
            .unwrap()
    }

    pub fn keys_below(&self, folder: &str) -> Vec<String> {
        keys_at(&format!("http://127.0.0.1:{}", self.port), &self.key, &format!("{folder}/"))
    }

    /// For `hosting.conf`. The store may be reached through another port.
    pub fn settings_at(&self, port: u16, prefix: &str) -> String {
        format!(
            "storage = \"s3://{BUCKET}/{prefix}\"\n\
             s3 {{ endpoint = \"http://127.0.0.1:{port}\", region = us-east-1, accessKeyId = limna, secretAccessKey = \"{}\" }}\n",
            self.key
        )
    }
}

impl Drop for ObjectStore {
    fn drop(&mut self) {
        self.server.kill().ok();
        self.server.wait().ok();
    }
}

fn curl(key: &str) -> Command {
    let mut curl = Command::new("curl");
    curl.args([
        "--fail",
        "--silent",
        "--show-error",
        "--noproxy",
        "*",
        "--max-time",
        "10",
        "--user",
        &format!("limna:{key}"),
    ]);
    curl.args(["--aws-sigv4", "aws:amz:us-east-1:s3", "--header", "x-amz-content-sha256: UNSIGNED-PAYLOAD"]);
    curl
}

/// The first thousand, each from that folder.
pub fn keys_below(url: &str) -> Vec<String> {
    let [endpoint, key] = ["AWS_ENDPOINT_URL", "AWS_SECRET_ACCESS_KEY"].map(|name| std::env::var(name).unwrap());
    keys_at(&endpoint, &key, url.strip_prefix(&format!("s3://{BUCKET}/")).unwrap())
}

fn keys_at(endpoint: &str, key: &str, prefix: &str) -> Vec<String> {
    let listed =
        output(curl(key).arg(format!("{endpoint}/{BUCKET}?list-type=2&prefix={}", prefix.replace('/', "%2F"))))
            .unwrap();
    listed.split(&format!("<Key>{prefix}")).skip(1).map(|rest| rest.split('<').next().unwrap().to_owned()).collect()
}

/// Settings that give a lake a schema and a prefix of its own, and the URL of that. None on the embedded defaults.
pub(super) fn for_new_lake() -> Option<(String, String)> {
    let (database, name) = (std::env::var(METADATA).ok()?, format!("lake_{:x}", fastrand::u64(..)));
    output(Command::new(program("psql")).args([
        "--no-psqlrc",
        &database,
        "--command",
        &format!("CREATE SCHEMA {name}"),
    ]))
    .unwrap();
    let place = format!("s3://{BUCKET}/{name}");
    Some((format!("metadata = \"{database}?options=-csearch_path%3D{name}\"\nstorage = \"{place}\""), place))
}

/// `LIMNA_TEST_ONLY` narrows it to the tests whose names have one of its words.
#[test]
#[ignore = "it runs all the others again, so ./dev test starts it after those"]
fn all_tests_pass_with_metadata_in_postgresql_and_data_on_s3() {
    let (database, store) = (Database::postgres(), ObjectStore::start());
    let mut tests = Command::new(std::env::current_exe().unwrap());
    tests.args(std::env::var("LIMNA_TEST_ONLY").unwrap_or_default().split_whitespace());
    tests.env(METADATA, database.url_at(database.port())).envs([
        ("AWS_ENDPOINT_URL", format!("http://127.0.0.1:{}", store.port).as_str()),
        ("AWS_ALLOW_HTTP", "true"),
        ("AWS_REGION", "us-east-1"),
        ("AWS_ACCESS_KEY_ID", "limna"),
        ("AWS_SECRET_ACCESS_KEY", &store.key),
    ]);
    assert!(tests.status().unwrap().success());
    let used = database.rows("SELECT count(*) > 0 FROM information_schema.tables WHERE table_name = 'raw_files'");
    assert_eq!(used, json!([["t"]]), "no lake kept its metadata in PostgreSQL");
}
