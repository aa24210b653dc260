//! Short ways to declare a pipeline, to look at what it left, and to hold it at a known point.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use tempfile::TempDir;

use crate::support::{PATIENCE, TestLake};

/// For [`assert_tables`].
pub const LAST_STATES: &str =
    "action, state FROM system.action_runs WHERE run_id = (SELECT max(run_id) FROM system.runs)";

pub fn declare(lake: &TestLake, parts: &[String]) {
    lake.configure(&parts.concat());
}

pub fn object(kind: &str, id: &str, settings: &str) -> String {
    format!("dataObjects.{id} {{\ntype = {kind}DataObject\n{settings}\n}}\n")
}

/// Files of a format such as `Csv`, in `files/ID`.
pub fn folder(format: &str, id: &str, settings: &str) -> String {
    object(&format!("{format}File"), id, &format!("path = \"files/{id}\"\n{settings}"))
}

pub fn csv(id: &str, schema: &str) -> String {
    folder("Csv", id, &format!("schema = \"{schema}\""))
}

pub fn table(id: &str, settings: &str) -> String {
    object("DeltaLakeTable", id, settings)
}

pub fn action(kind: &str, id: &str, settings: &str) -> String {
    format!("actions.{id} {{\ntype = {kind}Action\n{settings}\n}}\n")
}

/// The action `to-OUTPUT`.
pub fn step(kind: &str, input: &str, output: &str, settings: &str) -> String {
    action(kind, &format!("to-{output}"), &format!("inputId = {input}\noutputId = {output}\n{settings}"))
}

pub fn copy(input: &str, output: &str, settings: &str) -> String {
    step("Copy", input, output, settings)
}

/// A table, and the copy that fills it.
pub fn filled(input: &str, output: &str, table_settings: &str, copy_settings: &str) -> String {
    table(output, table_settings) + &copy(input, output, copy_settings)
}

pub fn mode(kind: &str, settings: &str) -> String {
    format!("executionMode {{\ntype = {kind}Mode\n{settings}\n}}\n")
}

pub fn select(query: &str) -> String {
    format!("transformer.sqlCode = \"\"\"{query} \"\"\"\n")
}

/// The rows of each query, as sorted lines of values with spaces between. It takes one call of the program.
///
/// A query is `COLUMNS FROM REST`, and no column may have `, ` in it.
#[track_caller]
pub fn lines_of(lake: &TestLake, queries: &[&str]) -> Vec<Vec<String>> {
    let part = |(index, query): (usize, &&str)| {
        let (columns, rest) = query.split_once(" FROM ").unwrap();
        let texts: Vec<String> =
            columns.split(", ").map(|column| format!("coalesce(CAST({column} AS VARCHAR), 'null')")).collect();
        format!("SELECT {index} AS part, concat_ws(' ', {}) AS line FROM {rest}", texts.join(", "))
    };
    let parts: Vec<String> = queries.iter().enumerate().map(part).collect();
    let mut lines = vec![Vec::new(); queries.len()];
    for row in lake.rows(&parts.join("\nUNION ALL ")).as_array().unwrap() {
        lines[row[0].as_u64().unwrap() as usize].push(row[1].as_str().unwrap().to_owned());
    }
    lines.iter_mut().for_each(|lines| lines.sort());
    lines
}

/// Each check is a query as for [`lines_of`], and its lines in any order with `; ` between.
#[track_caller]
pub fn assert_tables(lake: &TestLake, checks: &[(impl AsRef<str>, impl AsRef<str>)]) {
    let queries: Vec<&str> = checks.iter().map(|(query, _)| query.as_ref()).collect();
    let mut misses = Vec::new();
    for ((query, expected), found) in checks.iter().zip(lines_of(lake, &queries)) {
        let mut expected: Vec<&str> = expected.as_ref().split("; ").filter(|line| !line.is_empty()).collect();
        expected.sort_unstable();
        if found != expected {
            misses.push(format!("{}\n  expected {expected:?}\n  found    {found:?}", query.as_ref()));
        }
    }
    assert!(misses.is_empty(), "{}", misses.join("\n"));
}

/// Checks metrics of the last run, each given with its data object and name.
#[track_caller]
pub fn assert_metrics(lake: &TestLake, expected: &[(&str, &str, f64)]) {
    let all = lake.rows(
        "SELECT data_object, name, value FROM system.metrics WHERE run_id = (SELECT max(run_id) FROM system.runs)",
    );
    for &(object, name, value) in expected {
        let row = all.as_array().unwrap().iter().find(|row| row[0] == object && row[1] == name);
        assert_eq!(row.and_then(|row| row[2].as_f64()), Some(value), "{name} of {object} in {all}");
    }
}

/// Checks that one and the same error has all the parts.
#[track_caller]
pub fn assert_error(stderr: &str, parts: &[&str]) {
    let has_all = |error: &str| parts.iter().all(|part| error.contains(part));
    assert!(stderr.split("error: ").skip(1).any(has_all), "no error has all of {parts:?}:\n{stderr}");
}

/// The column names of a table that has rows.
#[track_caller]
pub fn columns_of(lake: &TestLake, table: &str) -> Vec<String> {
    lake.sql(&format!("SELECT * FROM {table} LIMIT 1"))[0].as_object().unwrap().keys().cloned().collect()
}

/// The sorted paths of all files under a folder of the lake, from that folder.
pub fn files_in(lake: &TestLake, folder: &str) -> Vec<String> {
    if let Some((bucket, tables)) = lake.in_bucket.as_ref().zip(folder.strip_prefix("data/tables")) {
        return crate::support::real_parts::keys_below(&format!("{bucket}/tables{tables}/"));
    }
    let root = lake.path().join(folder);
    let (mut open, mut files) = (vec![root.clone()], Vec::new());
    while let Some(path) = open.pop() {
        if path.is_dir() {
            open.extend(path.read_dir().unwrap().map(|entry| entry.unwrap().path()));
        } else if path.is_file() {
            files.push(path.strip_prefix(&root).unwrap().to_str().unwrap().replace('\\', "/"));
        }
    }
    files.sort();
    files
}

pub fn has_commits(lake: &TestLake, table: &str) -> bool {
    !files_in(lake, &format!("data/tables/{table}/_delta_log")).is_empty()
}

/// Runs a script with the path as its argument, and gives what it prints.
#[track_caller]
pub fn python(script: &str, path: &Path) -> String {
    let python = std::env::var("LIMNA_PYTHON").expect("./dev test sets LIMNA_PYTHON");
    let output = Command::new(python).env("PYTHONUTF8", "1").args(["-c", script]).arg(path).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < PATIENCE, "waited in vain until {what}");
        std::thread::sleep(Duration::from_millis(25));
    }
}

/// Holds an action in its transformer. Dropping it lets the action go, so that a failed test leaves no process behind.
pub struct Gate(TempDir);

impl Gate {
    pub fn new() -> Self {
        let gate = Self(tempfile::tempdir().unwrap());
        fs::write(gate.0.path().join("closed"), "").unwrap();
        gate
    }

    /// The setting for an action whose rows have one column, `n bigint`.
    pub fn transformers(&self) -> String {
        let folder = serde_json::Value::from(self.0.path().to_str().unwrap());
        format!(
            r#"transformers = [{{
              type = PythonTransformer
              schema = "n bigint"
              options.folder = {folder}
              code = """
                import pathlib, time
                def transform(table, options):
                    folder = pathlib.Path(options["folder"])
                    (folder / "reached").touch()
                    while (folder / "closed").exists():
                        time.sleep(0.02)
                    return table
              """
            }}]
            "#
        )
    }

    pub fn is_reached(&self) -> bool {
        self.0.path().join("reached").exists()
    }

    #[track_caller]
    pub fn wait_until_reached(&self) {
        wait_until("an action is at the gate", || self.is_reached());
    }

    pub fn open(&self) {
        fs::remove_file(self.0.path().join("closed")).unwrap();
    }
}
