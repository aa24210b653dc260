use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

use serde_json::{Value, json};
use tempfile::TempDir;

use super::{APPENDS, BY_STATE, test_connection};
use crate::pipelines::kit::{
    action, assert_error, assert_tables, declare, filled, has_commits, mode, object, select, step, table, wait_until,
};
use crate::support::databases::Database;
use crate::support::relay::Relay;
use crate::support::{Ran, Server, TestLake, assert_mentions, limna};

const KEY: &str = "the quay's own key of 32 letters";
const ON_QUAY: &str = "agentId = quay\n";

/// The folder of the agent `quay`.
pub(super) struct Quay {
    pub(super) folder: TempDir,
    token: String,
}

impl Quay {
    /// Gives the lake a user, and the agent a token of theirs.
    pub(super) fn of(lake: &TestLake, settings: &str) -> Self {
        lake.add_user("keeper --role admin");
        let quay = Self {
            folder: tempfile::tempdir().unwrap(),
            token: lake.admin("token create --user keeper --scope agent:quay"),
        };
        quay.write("agent.conf", settings);
        quay
    }

    fn write(&self, name: &str, text: &str) {
        let path = self.folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).and_then(|()| fs::write(path, text)).unwrap();
    }

    pub(super) fn command(&self, url: &str) -> Command {
        let mut command = limna();
        command.args(["agent", "--server", url, "--name", "quay"]).current_dir(&self.folder);
        command.env("LIMNA_TOKEN", &self.token).env("SHIP_KEY", KEY);
        command
    }

    pub(super) fn start(&self, url: &str) -> Server {
        Server::announced_by("Connected to ", self.command(url))
    }
}

/// By Linux's own account.
fn listens(process: u32) -> bool {
    let sockets =
        fs::read_dir(format!("/proc/{process}/fd")).unwrap().filter_map(|own| fs::read_link(own.ok()?.path()).ok());
    let sockets = Vec::from_iter(sockets.map(|own| own.display().to_string()));
    let all = ["tcp", "tcp6"].map(|own| fs::read_to_string(format!("/proc/net/{own}")).unwrap_or_default()).concat();
    let mut lines = all.lines().map(|line| Vec::from_iter(line.split_whitespace()));
    lines.any(|fields| fields[3] == "0A" && sockets.contains(&format!("socket:[{}]", fields[9])))
}

fn has(bytes: &[u8], text: &str) -> bool {
    String::from_utf8_lossy(bytes).contains(text)
}

fn any_file_has(folder: &Path, text: &str) -> bool {
    let mut paths = fs::read_dir(folder).unwrap().map(|own| own.unwrap().path());
    paths.any(
        |own| if own.is_dir() { any_file_has(&own, text) } else { fs::read(own).is_ok_and(|bytes| has(&bytes, text)) },
    )
}

#[test]
fn a_table_comes_exactly_once_through_a_cut_link_and_the_death_of_each_side() {
    let (source, lake) = (Database::postgres(), TestLake::new());
    let add = |numbers: &str| {
        format!("INSERT INTO crew SELECT n, 'name ' || md5(n::text), n % 7 FROM generate_series({numbers}) n;")
    };
    source.execute(&format!("CREATE TABLE crew (id bigint PRIMARY KEY, name text, rank int); {}", add("1, 160000")));
    let password = source.url_at(0).split([':', '@']).nth(2).unwrap().to_owned();
    let quay = Quay::of(&lake, &(source.connection() + "allow { objects = [\"db:crew\"], variables = [SHIP_KEY] }"));
    let steps = r####"transformers = [
        { type = FilterTransformer, filterClause = "rank <> 3" }
        { type = EncryptColumnsTransformer, encryptColumns = [name], key = "###ENV#SHIP_KEY###" }]"####;
    let crew = object("JdbcTable", "crew", "connectionId = db, incrementalOutputExpr = id");
    declare(&lake, &[crew, filled("crew", "sealed", APPENDS, &[ON_QUAY, BY_STATE, steps].concat())]);
    let (mut server, mut logs) = (lake.serve(), String::new());
    let link = Relay::to(&server.url);
    let agent = quay.start(&link.url);
    assert!(listens(server.process_id()) && !listens(agent.process_id()));

    let pass_a_part = || {
        link.cut();
        link.restore(2_200_000);
    };
    let wait_for_stall = || {
        wait_until("the link has stalled", || link.is_stalled());
        assert!(!has_commits(&lake, "sealed"));
    };
    pass_a_part();
    let mut run = lake.command(&["run"]).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    wait_for_stall();
    // Had the agent to read again, it would find these, and the first run would have them.
    source.execute(&add("160001, 160100"));
    pass_a_part();
    wait_for_stall();
    agent.kill();
    pass_a_part();
    let _agent = quay.start(&link.url);
    wait_for_stall();
    logs += &server.log();
    server.kill();
    assert!(!run.wait().unwrap().success());
    server = lake.serve();
    link.cut();
    link.lead_to(&server.url);
    link.restore(usize::MAX);
    lake.succeed(&[]);

    let delivered =
        lake.rows("SELECT value FROM system.metrics WHERE name = 'bytes_from#quay'")[0][0].as_f64().unwrap() as usize;
    assert!(link.sent().len() < delivered + (4 << 20), "{} bytes were sent of {delivered}", link.sent().len());
    assert_tables(
        &lake,
        &[
            ("max(id), count(*) - count(DISTINCT id) FROM sealed", "160000 0"),
            ("run_id, attempt FROM system.attempts", "1 1; 1 2"),
        ],
    );
    lake.succeed(&[]);
    logs += &server.log();
    server.stop();
    for secret in [&password, KEY] {
        assert!(!any_file_has(&lake.path(), secret) && !has(&link.sent(), secret) && !logs.contains(secret));
    }
    assert!(any_file_has(quay.folder.path(), &password));

    let opening =
        format!("transformers = [{{ type = DecryptColumnsTransformer, decryptColumns = [name], key = \"{KEY}\" }}]");
    declare(&lake, &[table("sealed", ""), filled("sealed", "opened", "", &opening)]);
    lake.succeed(&[]);
    let digest = "md5(string_agg(concat(id, ' ', name, ' ', rank), ',' ORDER BY id))";
    assert_eq!(
        lake.rows(&format!("SELECT {digest} FROM opened")),
        source.rows(&format!("SELECT {digest} FROM crew WHERE rank <> 3"))
    );
    assert_tables(&lake, &[("count(*) FROM sealed WHERE name LIKE 'name %'", "0")]);
}

#[tokio::test]
async fn an_agent_joins_and_the_lake_historizes_with_lineage_and_metrics_as_for_any_action() {
    let lake = TestLake::new();
    let quay = Quay::of(&lake, "allow.folders = [out]");
    let file = |id: &str, schema: &str| object("CsvFile", id, &format!("path = \"out/{id}\", schema = \"{schema}\""));
    let queries = "transformer.sqlCode { named = \"select name, n from calls join ships using (ship)\", totals = \"select sum(n) n from calls\" }";
    let parts = [
        file("calls", "ship bigint, n bigint"),
        file("ships", "ship bigint, name string"),
        table("named", "") + &table("totals", "") + &table("history", "table.primaryKey = [ship]"),
        action(
            "CustomDataFrame",
            "join",
            &format!("inputIds = [calls, ships], outputIds = [named, totals]\n{ON_QUAY}{queries}"),
        ),
        step("Historize", "ships", "history", ON_QUAY),
        filled("calls", "rising", APPENDS, &(mode("DataFrameIncremental", "compareCol = n") + ON_QUAY)),
    ];
    declare(&lake, &parts);
    assert_error(&lake.fail(&[]), &["can only call a running server"]);
    let server = lake.serve();
    let (keeper, _agent) = (server.with_token(&lake.admin("token create --user keeper")), quay.start(&server.url));
    quay.write("out/calls/a.csv", "ship,n\n1,1\n2,2\n");
    quay.write("out/ships/a.csv", "ship,name\n1,Auk\n2,Brant\n");
    lake.succeed(&["--restart"]);
    quay.write("out/calls/b.csv", "ship,n\n1,4\n");
    quay.write("out/ships/a.csv", "ship,name\n1,Auk\n2,Coot\n");
    lake.succeed(&[]);

    let of_last_run = "name, value FROM system.metrics WHERE run_id = (SELECT max(run_id) FROM system.runs) AND name LIKE 'count#%' AND action = 'to-rising'";
    let checks = [
        ("name, n FROM named", "Auk 1; Auk 4; Coot 2"),
        ("n FROM totals", "7"),
        ("name, dl_ts_delimited > now() FROM history", "Auk true; Brant false; Coot true"),
        ("n FROM rising", "1; 2; 4"),
        (
            "from_object, from_column, to_column FROM system.column_lineage WHERE to_object = 'named'",
            "calls n n; ships name name",
        ),
        ("id, state, received_bytes > 0 FROM system.agents", "quay connected true"),
    ];
    assert_tables(&lake, &checks);
    assert_eq!(crate::pipelines::kit::lines_of(&lake, &[of_last_run])[0].len(), 2);
    assert_mentions(&test_connection(&keeper, "dataObjects", "calls").await, &["works: On the agent quay", "2 files"]);
    assert_eq!(lake.path().join("data/fetched").read_dir().unwrap().count(), 0);
}

#[test]
fn an_agent_does_only_what_its_own_settings_allow() {
    let (source, lake) = (Database::sqlite(), TestLake::new());
    source.execute("CREATE TABLE crew (id bigint, name text); CREATE TABLE wages (id bigint)");
    let quay = Quay::of(&lake, &(source.connection() + "allow { objects = [\"db:crew\"], folders = [\".\"] }"));
    let server = lake.serve();
    let _agent = quay.start(&server.url);
    let refuses = |kind: &str, settings: &str, steps: &str, parts: &[&str]| {
        declare(&lake, &[object(kind, "far", settings), filled("far", "near", "", &format!("{ON_QUAY}{steps}"))]);
        assert_error(&lake.fail(&["--restart"]), parts);
    };
    let (crew, on_it) = ("connectionId = db, table.name = crew", "On the agent quay");
    refuses(
        "JdbcTable",
        "connectionId = db, table.name = wages",
        "",
        &[on_it, "db:wages", "allow.objects in agent.conf"],
    );
    for sql in [
        "table.query = \"select * from wages\"",
        "preReadSql = \"drop table wages\"",
        "incrementalOutputExpr = \"(select 1)\"",
    ] {
        refuses("JdbcTable", &format!("{crew}, {sql}"), "", &[on_it, "allow.databaseSql"]);
    }
    refuses("JdbcTable", "connectionId = other", "", &[on_it, "There is no connection other"]);
    for path in ["agent.conf", "data/spools", "../"] {
        refuses("RawFile", &format!("path = \"{path}\""), "", &[on_it, "far"]);
    }
    let encrypting =
        "transformers = [{ type = EncryptColumnsTransformer, encryptColumns = [name], key = \"###ENV#SHIP_KEY###\" }]";
    refuses("JdbcTable", crew, encrypting, &[on_it, "allow.variables"]);
    refuses("JdbcTable", crew, "transformers = [{ type = PythonTransformer, code = pass }]", &[on_it, "allow.python"]);
    refuses("Airbyte", "command = [\"true\"], streamName = any", "", &[on_it, "allow.programs"]);
    refuses("JdbcTable", crew, &select("select nmae from far"), &[on_it, "nmae", "line"]);
    refuses("DeltaLakeTable", "", "", &["An agent cannot read far"]);
    assert!(source.has_table("wages") && !has_commits(&lake, "near"));
}

#[tokio::test]
async fn a_refused_token_stops_the_agent_and_fails_its_action_with_the_cause() {
    let lake = TestLake::new();
    let quay = Quay::of(&lake, "allow.folders = [out]");
    declare(
        &lake,
        &[
            "global.agentPatience = 1s\n".to_owned(),
            object("CsvFile", "far", "path = out"),
            filled("far", "near", "", ON_QUAY),
        ],
    );
    let server = lake.serve();
    assert_error(&lake.fail(&[]), &["to-near", "the agent quay has been silent for 1s", "limna agent --name quay"]);
    let others = lake.admin("token create --user keeper --scope agent:pier");
    for (token, cause) in [(others.as_str(), "only for agent:pier"), ("limna_guessed", "token")] {
        let ran = Ran::from(quay.command(&server.url).env("LIMNA_TOKEN", token).output().unwrap());
        assert_eq!(ran.status, 1);
        assert_mentions(&ran.stderr, &["refuses", cause]);
        assert_error(&lake.fail(&[]), &["to-near", "Its last call was refused", cause]);
    }
    assert_mentions(&server.with_token(&quay.token).refusal("SELECT 1", 403).await, &["only for agent:quay"]);
    let state: Value = lake.rows("SELECT id, state FROM system.agents");
    assert_eq!(state, json!([["quay", "unseen"]]));
}
