//! Historize and Deduplicate against a model in memory, under random changes.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;

use super::kit::{assert_tables, columns_of, declare, folder, step, table};
use crate::support::TestLake;

const KEY: [&str; 2] = ["Ship Id", "portCode"];
/// The other columns of each round's input: one comes, and later another goes.
const ROUNDS: [&[&str]; 7] = [
    &["Name", "Call Sign"],
    &["Name", "Call Sign"],
    &["Name", "Call Sign"],
    &["maxSpeed", "Name", "Call Sign"],
    &["Name", "Call Sign", "maxSpeed"],
    &["Name", "maxSpeed"],
    &["Name", "maxSpeed"],
];
/// These get the input of the round before.
const RERUNS: [usize; 2] = [2, 6];
const VALUES: &[&str] = &["Name", "Call Sign", "maxSpeed"];

/// A column that is null is absent.
type Row = BTreeMap<&'static str, String>;

fn project(row: &Row, columns: &[&str]) -> Vec<String> {
    columns.iter().map(|column| row.get(*column).map_or("null", String::as_str).to_owned()).collect()
}

/// The last row of each key.
fn winners(batch: &[Row]) -> BTreeMap<Vec<String>, &Row> {
    batch.iter().map(|row| (project(row, &KEY), row)).collect()
}

fn time_of(round: usize) -> String {
    format!("2024-01-{:02}T12:00:00Z", round + 1)
}

fn just_before(round: usize) -> String {
    format!("2024-01-{:02}T11:59:59.999Z", round + 1)
}

/// Few values, so that keys repeat and return and values change back.
fn randomise(row: &mut Row, column: &'static str, random: &mut Rng) {
    let choices: &[&str] = match column {
        "Ship Id" => &["", "1", "2", "3", "4", "5", "6", "7", "8", "9"],
        "portCode" => &["", "osl", "bgo"],
        "op" => &["I", "U", "D"],
        _ => &["", "a", "b", "A"],
    };
    let value = choices[random.usize(..choices.len())];
    if value.is_empty() {
        row.remove(column);
    } else {
        row.insert(column, value.to_owned());
    }
}

fn change(batch: &mut Vec<Row>, values: &[&'static str], random: &mut Rng) {
    batch.retain(|_| random.u8(..5) > 0);
    for row in batch.iter_mut() {
        row.retain(|column, _| KEY.contains(column) || values.contains(column));
        randomise(row, "op", random);
        for column in values {
            if random.u8(..4) == 0 {
                randomise(row, column, random);
            }
        }
    }
    while batch.len() < 30 {
        let mut row = Row::new();
        for column in KEY.iter().chain(values).chain(&["op"]) {
            randomise(&mut row, column, random);
        }
        batch.insert(random.usize(..=batch.len()), row);
    }
}

/// In two files, since the order of their names decides among repeated keys.
fn deliver(lake: &TestLake, id: &str, batch: &[Row], columns: &[&str]) {
    let (early, late) = batch.split_at(batch.len() / 2);
    for (name, rows) in [("b.csv", late), ("a.csv", early)] {
        let lines: Vec<String> = rows.iter().map(|row| project(row, columns).join(",").replace("null", "")).collect();
        lake.write(&format!("files/{id}/{name}"), format!("{}\n{}\n", columns.join(","), lines.join("\n")));
    }
}

#[derive(Clone, Copy)]
enum Rules {
    /// With the columns that are compared.
    Snapshots(&'static [&'static str]),
    Increments,
    Changes,
    Newest,
    NewestWhenChanged,
}

struct Version {
    row: Row,
    captured: usize,
    closed: Option<usize>,
}

struct Model {
    id: &'static str,
    rules: Rules,
    table_settings: &'static str,
    settings: &'static str,
    versions: Vec<Version>,
}

impl Model {
    fn new(id: &'static str, rules: Rules, table_settings: &'static str, settings: &'static str) -> Self {
        Self { id, rules, table_settings, settings, versions: Vec::new() }
    }

    fn is_history(&self) -> bool {
        !matches!(self.rules, Rules::Newest | Rules::NewestWhenChanged)
    }

    fn declaration(&self) -> String {
        let kind = if self.is_history() { "Historize" } else { "Deduplicate" };
        let input = if matches!(self.rules, Rules::Changes) { "changes" } else { "snapshots" };
        let table_settings = format!("table.primaryKey = [\"ship id\", PORTCODE]\n{}", self.table_settings);
        table(self.id, &table_settings) + &step(kind, input, self.id, self.settings)
    }

    fn apply(&mut self, batch: &[Row], round: usize) {
        let incoming = winners(batch);
        let mut unchanged = BTreeSet::new();
        for version in self.versions.iter_mut().filter(|version| version.closed.is_none()) {
            let key = project(&version.row, &KEY);
            let stays = match (incoming.get(&key), self.rules) {
                (None, rules) => !matches!(rules, Rules::Snapshots(_)),
                (Some(_), Rules::Changes | Rules::Newest) => false,
                (Some(row), Rules::Snapshots(compared)) => project(row, compared) == project(&version.row, compared),
                (Some(row), _) => project(row, VALUES) == project(&version.row, VALUES),
            };
            if stays {
                unchanged.insert(key);
            } else {
                version.closed = Some(round);
            }
        }
        for (key, row) in incoming {
            let is_deletion = matches!(self.rules, Rules::Changes) && row["op"] == "D";
            if !unchanged.contains(&key) && !is_deletion {
                self.versions.push(Version { row: row.clone(), captured: round, closed: None });
            }
        }
        if !self.is_history() {
            self.versions.retain(|version| version.closed.is_none());
        }
    }

    /// A query and its lines.
    fn check(&self, columns: &[&str]) -> (String, String) {
        let times = match self.id {
            "renamed" => "valid_from, valid_to",
            _ if self.is_history() => "dl_ts_captured, dl_ts_delimited",
            _ => "dl_ts_captured",
        };
        let line = |version: &Version| {
            let mut values = project(&version.row, columns);
            values.push(time_of(version.captured));
            if self.is_history() {
                values.push(version.closed.map_or("9999-12-31T00:00:00Z".to_owned(), just_before));
            }
            values.join(" ")
        };
        let lines: Vec<String> = self.versions.iter().map(line).collect();
        (format!("\"{}\", {times} FROM {}", columns.join("\", \""), self.id), lines.join("; "))
    }
}

fn follow(seed: u64, models: &mut [Model]) -> TestLake {
    let lake = TestLake::new();
    let mut parts = vec![folder("Csv", "snapshots", ""), folder("Csv", "changes", "")];
    parts.extend(models.iter().map(Model::declaration));
    declare(&lake, &parts);

    let (mut random, mut batch, mut seen) = (Rng::with_seed(seed), Vec::new(), KEY.to_vec());
    for (round, values) in ROUNDS.into_iter().enumerate() {
        if !RERUNS.contains(&round) {
            change(&mut batch, values, &mut random);
        }
        assert!(winners(&batch).len() < batch.len(), "no key is repeated");
        deliver(&lake, "snapshots", &batch, &[&KEY[..], values].concat());
        deliver(&lake, "changes", &batch, &[&KEY[..], values, &["op"]].concat());
        lake.succeed(&["--reference-time", &time_of(round)]);

        for &column in values {
            if !seen.contains(&column) {
                seen.push(column);
            }
        }
        models.iter_mut().for_each(|model| model.apply(&batch, round));
        let checks: Vec<(String, String)> = models.iter().map(|model| model.check(&seen)).collect();
        println!("round {round}");
        assert_tables(&lake, &checks);
    }
    lake
}

const EVOLVING: &str = "allowSchemaEvolution = true";

#[test]
fn historizing_snapshots_matches_the_model() {
    let everything = Rules::Snapshots(VALUES);
    let lake = follow(
        1,
        &mut [
            Model::new("plain", everything, "", ""),
            Model::new("merged", everything, EVOLVING, "mergeModeEnable = true"),
            Model::new("parted", everything, "partitions = [portCode]", ""),
            Model::new("renamed", everything, "", "capturedColumn = valid_from, delimitedColumn = valid_to"),
            Model::new("white", Rules::Snapshots(&["Name"]), "", "historizeWhitelist = [NAME]"),
            Model::new("black", Rules::Snapshots(&["Call Sign", "maxSpeed"]), "", "historizeBlacklist = [name]"),
        ],
    );
    assert_eq!(columns_of(&lake, "plain"), [&KEY[..], VALUES, &["dl_ts_captured", "dl_ts_delimited"]].concat());
    assert_eq!(columns_of(&lake, "renamed"), [&KEY[..], VALUES, &["valid_from", "valid_to"]].concat());
    assert!(columns_of(&lake, "merged").iter().any(|column| column == "dl_hash"));
}

#[test]
fn historizing_increments_and_changes_matches_the_model() {
    let changes = "mergeModeEnable = true, mergeModeCDCColumn = op, mergeModeCDCDeletedValue = D";
    let lake = follow(
        2,
        &mut [
            Model::new("growing", Rules::Increments, "", "executionMode.type = DataObjectStateIncrementalMode"),
            Model::new("captured", Rules::Changes, EVOLVING, changes),
        ],
    );
    let columns = columns_of(&lake, "captured");
    let has = |name: &str| columns.iter().any(|column| column == name);
    assert!(has("dl_dummy") && !has("op") && !has("dl_operation"), "{columns:?}");
}

#[test]
fn deduplicating_matches_the_model() {
    let when_changed = "mergeModeEnable = true, updateCapturedColumnOnlyWhenChanged = true";
    let lake = follow(
        3,
        &mut [
            Model::new("plain", Rules::Newest, "", ""),
            Model::new("merged", Rules::Newest, EVOLVING, "mergeModeEnable = true"),
            Model::new("parted", Rules::Newest, "partitions = [Name]", ""),
            Model::new("calm", Rules::NewestWhenChanged, EVOLVING, when_changed),
        ],
    );
    assert_eq!(columns_of(&lake, "plain"), [&KEY[..], VALUES, &["dl_ts_captured"]].concat());
}
