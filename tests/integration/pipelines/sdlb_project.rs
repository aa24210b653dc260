//! Projects in the layout of Smart Data Lake Builder, run as they are in a folder that was never made a lake.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

use super::web::{Answer, Service};
use crate::support::{Ran, assert_mentions, limna, repository, without_keys};

/// In the second, GUL is renamed, SEL is the same, OLD has gone and TER has its first berth.
const REGISTERS: [&str; 2] = [
    "Code,Name,Berths\nGUL,Gull Bay,12\nSEL,\"Seal Rock, North\",3\nOLD,Old Quay,1\nTER,Tern Point,0\n",
    "Code,Name,Berths\nGUL,Gullhaven,12\nSEL,\"Seal Rock, North\",3\nTER,Tern Point,2\n",
];

/// AUK1 leaves 20 hours after it came on 1 March, and DUNLIN4 stays for 3. SEL is outside the second run.
const LATER_CALLS: &str = r#"[
  {"harbourCode": "GUL", "callSign": "AUK1", "reportNo": 2, "arrivedAt": 1709330400, "leftAt": 1709402400},
  {"harbourCode": "TER", "callSign": "DUNLIN4", "reportNo": 1, "arrivedAt": 1709280000, "leftAt": 1709290800},
  {"harbourCode": "SEL", "callSign": "EIDER5", "reportNo": 1, "arrivedAt": 1709280000, "leftAt": 1709290800}
]"#;

struct Project {
    folder: TempDir,
}

impl Project {
    fn copy_of(name: &str) -> Self {
        let project = Self { folder: tempfile::tempdir().unwrap() };
        copy_folder(&repository().join("tests/projects").join(name), project.folder.path());
        project
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn limna(&self) -> Command {
        let mut command = limna();
        command.current_dir(self.folder.path());
        command
    }

    fn run_command(&self, arguments: &[&str]) -> Command {
        let mut command = self.limna();
        command.args(["run", "--config", "config,envConfig/dev.conf", "--feed-sel", ".*"]).args(arguments);
        command
    }

    #[track_caller]
    fn succeed(&self, office: &Service, arguments: &[&str]) -> Ran {
        let ran = Ran::from(self.run_command(arguments).env("HARBOUR_OFFICE_URL", &office.url).output().unwrap());
        assert_eq!(ran.status, 0, "{}", ran.stderr);
        ran
    }

    /// With neither the run's `--config` nor its environment.
    #[track_caller]
    fn rows(&self, query: &str) -> Value {
        let ran = Ran::from(self.limna().args(["sql", query, "--format", "json"]).output().unwrap());
        assert_eq!(ran.status, 0, "{}", ran.stderr);
        without_keys(&serde_json::from_str::<Value>(&ran.stdout).unwrap())
    }
}

fn copy_folder(from: &Path, to: &Path) {
    fs::create_dir_all(to).unwrap();
    for entry in from.read_dir().unwrap() {
        let entry = entry.unwrap();
        if entry.path().is_dir() {
            copy_folder(&entry.path(), &to.join(entry.file_name()));
        } else {
            fs::copy(entry.path(), to.join(entry.file_name())).unwrap();
        }
    }
}

#[test]
fn a_project_with_every_construct_of_the_tutorial_runs_unedited() {
    let office = Service::start(|call| Answer::ok(REGISTERS[call.number.min(1)]));
    let project = Project::copy_of("harbour");
    let stays = || {
        project.rows(
            "SELECT harbour, callsign, callday, stay FROM application.btl_stays
             ORDER BY harbourcode, callday, callsign",
        )
    };

    let first = project.succeed(&office, &["--partition-values", "harbourcode=GUL,SEL"]);
    assert_mentions(&first.stderr, &["warning", "spark.sql.shuffle.partitions"]);
    assert_eq!(office.targets(), ["/register/harbours.csv"]);
    assert_eq!(fs::read_to_string(project.path("stg-harbours/result.csv")).unwrap(), REGISTERS[0]);
    assert!(project.path("store/int-harbours/_delta_log").is_dir());
    // Of AUK1's three reports for 29 February, the one in the middle of the file has the highest number.
    assert_eq!(
        stays(),
        json!([
            ["Gull Bay", "AUK1", "20240229", 13.5],
            ["Gull Bay", "BRANT2", "20240229", 1.5],
            ["Gull Bay", "AUK1", "20240301", null],
            ["Seal Rock, North", "COOT3", "20240301", 12.0],
        ])
    );
    assert_eq!(project.rows("SELECT count(*) FROM adjusted.int_calls"), json!([[4]]));

    fs::write(project.path("stg-calls/calls.json"), LATER_CALLS).unwrap();
    project.succeed(&office, &["--partition-values", "harbourcode=GUL,TER"]);
    assert_eq!(
        project.rows(
            "SELECT code, name, berths, dl_ts_delimited = TIMESTAMP '9999-12-31 00:00:00' AS is_open
             FROM adjusted.int_harbours ORDER BY code, dl_ts_captured"
        ),
        json!([
            ["GUL", "Gull Bay", 12, false],
            ["GUL", "Gullhaven", 12, true],
            ["OLD", "Old Quay", 1, false],
            ["SEL", "Seal Rock, North", 3, true],
            ["TER", "Tern Point", 2, true],
        ])
    );
    assert_eq!(
        stays(),
        json!([
            ["Gullhaven", "AUK1", "20240229", 13.5],
            ["Gullhaven", "BRANT2", "20240229", 1.5],
            ["Gullhaven", "AUK1", "20240301", 20.0],
            ["Seal Rock, North", "COOT3", "20240301", 12.0],
            ["Tern Point", "DUNLIN4", "20240301", 3.0],
        ])
    );
    assert_eq!(
        project.rows("SELECT harbourcode, callday, calls, long_stays FROM application.btl_harbour_days ORDER BY 1, 2"),
        json!([
            ["GUL", "20240229", 2, 1],
            ["GUL", "20240301", 1, 1],
            ["SEL", "20240301", 1, 1],
            ["TER", "20240301", 1, 0],
        ])
    );
    assert_eq!(
        project.rows("SELECT state, count(*) FROM system.action_runs GROUP BY state"),
        json!([["succeeded", 8]])
    );
}

#[test]
fn a_project_is_checked_without_a_download_or_a_write() {
    let office = Service::start(|_| Answer::ok(REGISTERS[0]));
    let project = Project::copy_of("harbour");
    for depth in ["config", "dry-run"] {
        project.succeed(&office, &["--test", depth]);
    }
    assert!(office.targets().is_empty());
    assert!(!project.path("store").exists() && !project.path("stg-harbours").exists());

    let unset = Ran::from(project.run_command(&["--test", "config"]).output().unwrap());
    assert_eq!(unset.status, 1);
    assert_mentions(&unset.stderr, &["harbours.conf", "line 5", "HARBOUR_OFFICE_URL"]);
}

#[test]
fn all_unsupported_parts_of_a_project_are_listed_at_once() {
    let project = Project::copy_of("unsupported");
    let ran = Ran::from(project.run_command(&["--test", "config"]).output().unwrap());
    assert_eq!(ran.status, 1);

    // Each with the nearest way to do the same, where that is beyond doubt.
    let parts: [(&str, &[&str]); 10] = [
        ("objects.conf", &["org.example.harbour.TideGaugeDataObject"]),
        ("objects.conf", &["hdfs"]),
        ("objects.conf", &["HiveTableDataObject", "DeltaLakeTableDataObject"]),
        ("objects.conf", &["IcebergTableDataObject", "DeltaLakeTableDataObject"]),
        ("objects.conf", &["postWriteSql"]),
        ("objects.conf", &["JmsDataObject"]),
        ("actions.conf", &["SparkStreamingMode"]),
        ("actions.conf", &["ScalaClassSparkDfTransformer"]),
        ("actions.conf", &["PythonCodeDfTransformer", "PythonTransformer"]),
        ("actions.conf", &["CustomFileAction"]),
    ];
    let errors: Vec<&str> = ran.stderr.split("error: ").skip(1).filter(|text| text.contains(".conf, line ")).collect();
    for (file, words) in parts {
        let text = fs::read_to_string(project.path("config").join(file)).unwrap();
        let line = text.lines().position(|line| line.contains(words[0])).unwrap() + 1;
        let place = format!("{file}, line {line}:");
        let error = errors.iter().find(|error| error.contains(&place));
        assert_mentions(error.unwrap_or_else(|| panic!("nothing about {place} in: {}", ran.stderr)), words);
    }
    // An action is not blamed for naming an object that was refused.
    assert_eq!(errors.len(), parts.len(), "{}", ran.stderr);
}
