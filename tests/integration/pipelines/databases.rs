//! The same promises, held against a real PostgreSQL, MariaDB and SQLite.

use serde_json::{Value, json};

use super::web::{assert_secret_is_kept, run_with_variable};
use crate::support::databases::{Database, Kind};
use crate::support::{TestLake, assert_mentions};

#[test]
fn postgres_keeps_every_promise() {
    check_promises(&Database::postgres());
}

#[test]
fn mariadb_keeps_every_promise() {
    check_promises(&Database::mariadb());
}

#[test]
fn sqlite_keeps_every_promise() {
    check_promises(&Database::sqlite());
}

type Promise = fn(&Database, &TestLake);

macro_rules! named {
    ($($promise:ident,)*) => { &[$((stringify!($promise), $promise),)*] };
}

/// They share a database, which is slow to start, so each has table names of its own.
const PROMISES: &[(&str, Promise)] = named![
    common_types_are_read,
    types_of_its_own_are_read,
    common_types_are_written,
    overwrite_replaces_append_adds_and_merge_updates,
    a_history_and_the_newest_versions_are_kept,
    awkward_names_and_values_survive,
    columns_match_in_any_case_and_order,
    columns_evolve_only_when_allowed,
    hooks_run_in_order_and_a_refused_row_undoes_the_write,
    a_query_stands_in_for_a_table,
    virtual_partitions_cut_reads_and_overwrites,
    only_new_rows_are_fetched,
    a_failed_constraint_leaves_the_table_as_it_was,
    filters_go_to_the_database,
    one_statement_joins_a_file_and_a_table,
    a_missing_table_is_found_before_anything_is_written,
    a_wrong_password_fails_early_and_is_never_shown,
];

/// A thread for each, so that a broken one is named and does not hide the rest.
fn check_promises(database: &Database) {
    let mut broken = Vec::new();
    for &(name, promise) in PROMISES {
        let check = move || {
            let lake = TestLake::new();
            lake.write("config/connection.conf", database.connection());
            promise(database, &lake);
        };
        let is_kept = std::thread::scope(|scope| {
            std::thread::Builder::new().name(name.to_owned()).spawn_scoped(scope, check).unwrap().join().is_ok()
        });
        if !is_kept {
            broken.push(name);
        }
    }
    assert!(broken.is_empty(), "broken: {broken:?}");
}

/// Each action of the last run that has this metric, with its value.
#[track_caller]
fn metric(lake: &TestLake, name: &str) -> Value {
    lake.rows(&format!(
        "SELECT action, CAST(value AS bigint) FROM system.metrics
         WHERE name = '{name}' AND run_id = (SELECT max(run_id) FROM system.runs) ORDER BY action"
    ))
}

fn common_types_are_read(database: &Database, lake: &TestLake) {
    let (float, time, binary, bytes) = match database.kind {
        Kind::Postgres => ("real", "timestamp", "bytea", r"'\x00ff'"),
        Kind::MariaDb => ("float", "datetime(6)", "blob", "x'00ff'"),
        Kind::Sqlite => ("real", "datetime", "blob", "x'00ff'"),
    };
    database.execute(&format!(
        "CREATE TABLE kinds (id integer, small smallint, big bigint, narrow {float}, wide double precision,
           price decimal(10,2), word varchar(20), note text, ok boolean, day date, seen {time}, bytes {binary});
         INSERT INTO kinds VALUES (1, -32768, 9007199254740993, 1.5, 0.1, -1234.56, 'Tromsø', '', true, '2020-02-29',
           '2020-06-04 10:00:00.123456', {bytes});
         INSERT INTO kinds (id) VALUES (2)"
    ));
    lake.configure(
        "dataObjects {
           kinds { type = JdbcTableDataObject, connectionId = db }
           copied { type = DeltaLakeTableDataObject }
         }
         actions.copy { type = CopyAction, inputId = kinds, outputId = copied }",
    );
    lake.succeed(&[]);

    // SQLite has no exact decimals.
    let price = if database.kind == Kind::Sqlite { "CAST(price AS decimal(10,2))" } else { "price" };
    for table in ["kinds", "copied"] {
        assert_eq!(
            lake.rows(&format!("SELECT id, small, big, narrow, wide, {price} FROM {table} ORDER BY id")),
            json!([[1, -32768, 9_007_199_254_740_993_i64, 1.5, 0.1, "-1234.56"], [2, null, null, null, null, null]]),
            "{table}"
        );
        assert_eq!(
            lake.rows(&format!("SELECT word, note, ok, day, seen, encode(bytes, 'hex') FROM {table} ORDER BY id")),
            json!([
                ["Tromsø", "", true, "2020-02-29", "2020-06-04T10:00:00.123456Z", "00ff"],
                [null, null, null, null, null, null],
            ]),
            "{table}"
        );
    }
}

fn types_of_its_own_are_read(database: &Database, lake: &TestLake) {
    let (statements, expected) = match database.kind {
        Kind::Postgres => (
            r#"CREATE TYPE rig AS ENUM ('sloop', 'ketch');
               CREATE TABLE own_kinds (a timestamptz, b numeric, c point, d jsonb, e rig);
               INSERT INTO own_kinds VALUES ('2020-06-04 12:00:00+02', 1.5, '(1,2)', '{"a": 1}', 'ketch')"#,
            json!([["2020-06-04T10:00:00Z", "1.500000000000000000", "(1,2)", "{\"a\": 1}", "ketch"]]),
        ),
        Kind::MariaDb => (
            r#"CREATE TABLE own_kinds (a timestamp NULL, b int unsigned, c tinyint, d json, e enum('sloop', 'ketch'));
               INSERT INTO own_kinds VALUES ('2020-06-04 10:00:00', 4294967295, -5, '{"a": 1}', 'ketch')"#,
            json!([["2020-06-04T10:00:00Z", 4_294_967_295_u32, -5, "{\"a\": 1}", "ketch"]]),
        ),
        // Any integer column of SQLite holds 64 bits.
        Kind::Sqlite => (
            "CREATE TABLE own_kinds (a int, b rig); INSERT INTO own_kinds VALUES (5000000000, 'ketch')",
            json!([[5_000_000_000_i64, "ketch"]]),
        ),
    };
    database.execute(statements);
    lake.configure("dataObjects.own_kinds { type = JdbcTableDataObject, connectionId = db }");
    assert_eq!(lake.rows("SELECT * FROM own_kinds"), expected);
}

fn common_types_are_written(database: &Database, lake: &TestLake) {
    lake.write(
        "incoming/a.csv",
        "id,big,wide,price,ok,day,seen\n\
         1,9007199254740993,0.1,-1234.56,true,2020-02-29,2020-06-04T10:00:00.123456Z\n\
         2,,,,,,\n",
    );
    lake.configure(
        r#"dataObjects {
             delivery {
               type = CsvFileDataObject, path = incoming
               schema = "id int, big bigint, wide double, price decimal(10,2), ok boolean, day date, seen timestamp"
             }
             written { type = JdbcTableDataObject, connectionId = db }
           }
           actions.copy { type = CopyAction, inputId = delivery, outputId = written }"#,
    );
    lake.succeed(&[]);

    assert_eq!(
        database.rows(&format!(
            "SELECT id, big, wide, price, day, {} FROM written WHERE ok OR ok IS NULL ORDER BY id",
            database.time_as_text("seen")
        )),
        json!([
            ["1", "9007199254740993", "0.1", "-1234.56", "2020-02-29", "2020-06-04 10:00:00.123"],
            ["2", null, null, null, null, null],
        ])
    );
    assert_eq!(
        lake.rows("SELECT ok, day, seen FROM written ORDER BY id"),
        json!([[true, "2020-02-29", "2020-06-04T10:00:00.123456Z"], [null, null, null]])
    );
}

fn overwrite_replaces_append_adds_and_merge_updates(database: &Database, lake: &TestLake) {
    lake.configure(
        r#"dataObjects {
             delivery { type = CsvFileDataObject, path = incoming, schema = "code string, name string" }
             replaced { type = JdbcTableDataObject, connectionId = db }
             appended { type = JdbcTableDataObject, connectionId = db, saveMode = Append }
             merged { type = JdbcTableDataObject, connectionId = db, saveMode = Merge, table.primaryKey = [code] }
           }
           actions {
             overwrite { type = CopyAction, inputId = delivery, outputId = replaced }
             append { type = CopyAction, inputId = delivery, outputId = appended }
             merge { type = CopyAction, inputId = delivery, outputId = merged }
           }"#,
    );
    for rows in ["a,Auk\nb,Brant\n", "b,Bittern\nc,Coot\n"] {
        lake.write("incoming/a.csv", format!("code,name\n{rows}"));
        lake.succeed(&["--parallelism", "3"]);
    }

    let rows = |table: &str| database.rows(&format!("SELECT * FROM {table} ORDER BY code, name"));
    assert_eq!(rows("replaced"), json!([["b", "Bittern"], ["c", "Coot"]]));
    assert_eq!(rows("appended"), json!([["a", "Auk"], ["b", "Bittern"], ["b", "Brant"], ["c", "Coot"]]));
    assert_eq!(rows("merged"), json!([["a", "Auk"], ["b", "Bittern"], ["c", "Coot"]]));
    assert_eq!(metric(lake, "count"), json!([["append", 2], ["merge", 2], ["overwrite", 2]]));
}

fn a_history_and_the_newest_versions_are_kept(database: &Database, lake: &TestLake) {
    lake.configure(
        r#"dataObjects {
             delivery { type = CsvFileDataObject, path = incoming, schema = "id int, name string" }
             versions { type = JdbcTableDataObject, connectionId = db, table.primaryKey = [id] }
             newest { type = JdbcTableDataObject, connectionId = db, table.primaryKey = [id] }
           }
           actions {
             historize { type = HistorizeAction, inputId = delivery, outputId = versions }
             deduplicate { type = DeduplicateAction, inputId = delivery, outputId = newest }
           }"#,
    );
    // 1 stays null, 2 changes, 3 leaves and 4 comes. The last snapshot changes nothing.
    let later = "1,\n2,Bittern\n4,Dunlin\n";
    for (month, rows) in [(1, "1,\n2,Brant\n3,Coot\n"), (2, later), (3, later)] {
        lake.write("incoming/a.csv", format!("id,name\n{rows}"));
        lake.succeed(&["--reference-time", &format!("2021-0{month}-01T00:00:00Z")]);
    }

    let (captured, delimited) = (database.time_as_text("dl_ts_captured"), database.time_as_text("dl_ts_delimited"));
    let [january, february, march] = [1, 2, 3].map(|month| format!("2021-0{month}-01 00:00:00.000"));
    let (closed, open) = ("2021-01-31 23:59:59.999", "9999-12-31 00:00:00.000");
    assert_eq!(
        database.rows(&format!("SELECT id, name, {captured}, {delimited} FROM versions ORDER BY id, dl_ts_captured")),
        json!([
            ["1", null, january, open],
            ["2", "Brant", january, closed],
            ["2", "Bittern", february, open],
            ["3", "Coot", january, closed],
            ["4", "Dunlin", february, open],
        ])
    );
    assert_eq!(
        lake.rows("SELECT id FROM versions WHERE now() BETWEEN dl_ts_captured AND dl_ts_delimited ORDER BY id"),
        json!([[1], [2], [4]])
    );
    assert_eq!(
        database.rows(&format!("SELECT id, name, {captured} FROM newest ORDER BY id")),
        json!([["1", null, march], ["2", "Bittern", march], ["3", "Coot", january], ["4", "Dunlin", march]])
    );
}

fn awkward_names_and_values_survive(database: &Database, lake: &TestLake) {
    let texts = [
        Some("O'Brien"),
        Some(r"back\slash\"),
        Some("o'brien"),
        Some("O'Brien "),
        Some("say \"when\""),
        Some("'); -- 50% ? $1"),
        Some("tab\tand\nline"),
        Some(r"\N"),
        Some("Tromsø 🚢"),
        Some(""),
        None,
    ];
    lake.configure(
        r#"dataObjects {
             delivery { type = JsonFileDataObject, path = incoming }
             entries {
               type = JdbcTableDataObject, connectionId = db, saveMode = Merge
               table { name = "Ship's Log", primaryKey = ["entry no"] }
             }
           }
           actions.copy { type = CopyAction, inputId = delivery, outputId = entries }"#,
    );
    // The first run inserts, and the second updates.
    for order in ["first", "second"] {
        let row = |n: usize| json!({ "Entry No": n, "Say \"when\"": texts[n], "back`tick": texts[n], "order": order });
        lake.write("incoming/a.json", (0..texts.len()).map(row).collect::<Value>().to_string());
        lake.succeed(&[]);
        assert_eq!(
            database.rows(r#"SELECT "Say ""when""", "back`tick", "order" FROM "Ship's Log" ORDER BY "Entry No""#),
            texts.iter().map(|text| json!([text, text, order])).collect::<Value>()
        );
    }

    assert_eq!(
        lake.sql(r#"SELECT "Say ""when""" FROM entries ORDER BY "Entry No""#),
        texts.iter().map(|text| json!({ "Say \"when\"": text })).collect::<Value>()
    );
    // Equality is exact, even where the database ignores case and trailing spaces.
    for (number, text) in ["'O''Brien'", r"'back\slash\'"].into_iter().enumerate() {
        let query = format!(r#"SELECT "Entry No" FROM entries WHERE "back`tick" = {text}"#);
        assert_eq!(lake.rows(&query), json!([[number]]), "{text}");
    }
    assert_eq!(lake.rows(r#"SELECT count(*) FROM entries WHERE "back`tick" <> 'O''Brien'"#), json!([[9]]));
}

fn columns_match_in_any_case_and_order(database: &Database, lake: &TestLake) {
    database.execute(
        r#"CREATE TABLE pilots ("PilotId" integer PRIMARY KEY, "HomePort" varchar(20));
           INSERT INTO pilots VALUES (1, 'Oslo'), (2, 'Bergen')"#,
    );
    lake.write("incoming/a.csv", "homeport,pilotid\nBodø,2\nNarvik,3\n");
    lake.configure(
        r#"dataObjects {
             delivery { type = CsvFileDataObject, path = incoming, schema = "homeport string, pilotid int" }
             pilots { type = JdbcTableDataObject, connectionId = db, saveMode = Merge, table.primaryKey = [PILOTID] }
           }
           actions.copy { type = CopyAction, inputId = delivery, outputId = pilots }"#,
    );
    lake.succeed(&[]);

    assert_eq!(
        database.rows("SELECT * FROM pilots ORDER BY 1"),
        json!([["1", "Oslo"], ["2", "Bodø"], ["3", "Narvik"]])
    );
    assert_eq!(lake.sql("SELECT * FROM pilots WHERE pilotid = 3"), json!([{ "PilotId": 3, "HomePort": "Narvik" }]));
}

fn columns_evolve_only_when_allowed(database: &Database, lake: &TestLake) {
    let configure = |schema: &str, is_allowed: bool| {
        lake.configure(&format!(
            r#"dataObjects {{
                 delivery {{ type = CsvFileDataObject, path = incoming, schema = "{schema}" }}
                 evolving {{
                   type = JdbcTableDataObject, connectionId = db, saveMode = Append
                   allowSchemaEvolution = {is_allowed}
                 }}
               }}
               actions.copy {{ type = CopyAction, inputId = delivery, outputId = evolving }}"#
        ));
    };
    let rows = || database.rows("SELECT * FROM evolving ORDER BY id");
    lake.write("incoming/a.csv", "id,name\n1,Auk\n");
    configure("id int, name string", false);
    lake.succeed(&[]);

    // One column widens, one leaves and one comes.
    lake.write("incoming/a.csv", "id,ensign\n5000000000,NO\n");
    configure("id bigint, ensign string", false);
    assert_mentions(&lake.fail(&[]), &["ensign", "allowSchemaEvolution"]);
    configure("id bigint, ensign string", true);
    lake.succeed(&["--test", "dry-run"]);
    assert_eq!(rows(), json!([["1", "Auk"]]));

    lake.succeed(&[]);
    assert_eq!(rows(), json!([["1", "Auk", null], ["5000000000", null, "NO"]]));
}

fn hooks_run_in_order_and_a_refused_row_undoes_the_write(database: &Database, lake: &TestLake) {
    database.execute(
        "CREATE TABLE inbox (id integer, metres integer);
         CREATE TABLE journal (step varchar(20), n integer);
         INSERT INTO inbox VALUES (1, 80)",
    );
    lake.configure(
        r#"dataObjects {
             inbox {
               type = JdbcTableDataObject, connectionId = db
               preReadSql = "INSERT INTO ~{id} VALUES (2, 120)"
               postReadSql = "DELETE FROM ~{id}"
             }
             berths {
               type = JdbcTableDataObject, connectionId = db, saveMode = Append
               createSql = "CREATE TABLE ~{id} (id integer, metres integer, CONSTRAINT has_room CHECK (metres > 0))"
               preWriteSql = "INSERT INTO journal SELECT 'before', count(*) FROM ~{id}"
               postWriteSql = "INSERT INTO journal SELECT 'after', count(*) FROM ~{id}"
             }
           }
           actions.copy { type = CopyAction, inputId = inbox, outputId = berths }"#,
    );
    lake.succeed(&["--test", "dry-run"]);
    assert!(!database.has_table("berths"));

    let assert_written_once = || {
        assert_eq!(database.rows("SELECT * FROM berths ORDER BY id"), json!([["1", "80"], ["2", "120"]]));
        assert_eq!(database.rows("SELECT * FROM journal ORDER BY n"), json!([["before", "0"], ["after", "2"]]));
    };
    lake.succeed(&[]);
    assert_written_once();
    assert_eq!(database.rows("SELECT * FROM inbox"), json!([]));

    database.execute("INSERT INTO inbox VALUES (3, 60), (4, -1)");
    assert_mentions(&lake.fail(&[]), &["has_room"]);
    assert_written_once();
    assert_eq!(database.rows("SELECT id FROM inbox WHERE id > 2 ORDER BY id"), json!([["3"], ["4"]]));
}

fn a_query_stands_in_for_a_table(database: &Database, lake: &TestLake) {
    database.execute(
        "CREATE TABLE moorings (port varchar(20), hours integer);
         INSERT INTO moorings VALUES ('Oslo', 3), ('Oslo', 9), ('Bergen', 4), ('Narvik', 0)",
    );
    lake.configure(
        r#"dataObjects {
             by-port {
               type = JdbcTableDataObject, connectionId = db
               table.query = "SELECT port, count(*) n, max(hours) most FROM moorings WHERE hours > 0 GROUP BY port"
             }
             copied { type = DeltaLakeTableDataObject }
           }
           actions.copy { type = CopyAction, inputId = by-port, outputId = copied }"#,
    );
    lake.succeed(&[]);

    assert_eq!(lake.rows("SELECT * FROM copied ORDER BY port"), json!([["Bergen", 1, 4], ["Oslo", 2, 9]]));
    assert_eq!(lake.rows("SELECT port FROM by_port WHERE n > 1"), json!([["Oslo"]]));
}

fn virtual_partitions_cut_reads_and_overwrites(database: &Database, lake: &TestLake) {
    database.execute(
        "CREATE TABLE landings (port varchar(20), tonnes integer);
         CREATE TABLE reported (port varchar(20), tonnes integer);
         INSERT INTO landings VALUES ('Oslo', 1), ('Oslo', 2), ('Bergen', 3), ('Narvik', 4);
         INSERT INTO reported VALUES ('Oslo', 10), ('Bergen', 30)",
    );
    lake.configure(
        "dataObjects {
           landings { type = JdbcTableDataObject, connectionId = db, virtualPartitions = [port] }
           reported { type = JdbcTableDataObject, connectionId = db, virtualPartitions = [port] }
         }
         actions.copy {
           type = CopyAction, inputId = landings, outputId = reported
           executionMode.type = PartitionDiffMode
         }",
    );
    let rows = || database.rows("SELECT * FROM reported ORDER BY tonnes");

    lake.succeed(&["--partition-values", "port=Oslo"]);
    assert_eq!(rows(), json!([["Oslo", "1"], ["Oslo", "2"], ["Bergen", "30"]]));
    assert_eq!(metric(lake, "count#landings"), json!([["copy", 2]]));

    // With no values given, the mode finds the one partition that is lacking.
    lake.succeed(&[]);
    assert_eq!(rows(), json!([["Oslo", "1"], ["Oslo", "2"], ["Narvik", "4"], ["Bergen", "30"]]));
}

fn only_new_rows_are_fetched(database: &Database, lake: &TestLake) {
    database.execute("CREATE TABLE signals (id integer); INSERT INTO signals VALUES (8), (9)");
    lake.configure(
        r#"dataObjects {
             signals { type = JdbcTableDataObject, connectionId = db, incrementalOutputExpr = "id + 0" }
             gathered { type = DeltaLakeTableDataObject, saveMode = Append }
           }
           actions.copy {
             type = CopyAction, inputId = signals, outputId = gathered
             executionMode.type = DataObjectStateIncrementalMode
           }"#,
    );
    lake.succeed(&[]);
    // As text, 10 would come before 9.
    database.execute("INSERT INTO signals VALUES (10)");
    lake.succeed(&[]);
    assert_eq!(metric(lake, "count#signals"), json!([["copy", 1]]));
    lake.succeed(&[]);

    assert_eq!(lake.rows("SELECT id FROM gathered ORDER BY id"), json!([[8], [9], [10]]));
    assert_eq!(
        lake.rows("SELECT state FROM system.action_runs ORDER BY run_id"),
        json!([["succeeded"], ["succeeded"], ["skipped"]])
    );
}

fn a_failed_constraint_leaves_the_table_as_it_was(database: &Database, lake: &TestLake) {
    database.execute("CREATE TABLE hulls (id integer, metres integer); INSERT INTO hulls VALUES (1, 80)");
    // The bad row comes after several batches of good ones.
    let good: String = (0..20_000).map(|id| format!("{id},5\n")).collect();
    lake.write("incoming/a.csv", format!("id,metres\n{good}777777,-42\n"));
    lake.configure(
        r#"dataObjects {
             delivery { type = CsvFileDataObject, path = incoming, schema = "id int, metres int" }
             hulls {
               type = JdbcTableDataObject, connectionId = db
               constraints = [{ name = has-length, expression = "metres > 0" }]
             }
           }
           actions.copy { type = CopyAction, inputId = delivery, outputId = hulls }"#,
    );

    assert_mentions(&lake.fail(&[]), &["has-length", "777777", "-42"]);
    assert_eq!(database.rows("SELECT * FROM hulls"), json!([["1", "80"]]));
}

fn filters_go_to_the_database(database: &Database, lake: &TestLake) {
    let row = |id: u32| {
        let (port, day, hour) = (id % 4, id % 10 + 1, id % 20);
        format!("({id}, 'port {port}', '2020-06-{day:02}', '2020-06-04 {hour:02}:00:00', {})", id < 3)
    };
    let time = if database.kind == Kind::Postgres { "timestamp" } else { "datetime" };
    database.execute(&format!(
        "CREATE TABLE visits (id integer, port varchar(20), day date, seen {time}, ok boolean);
         INSERT INTO visits VALUES {}",
        (0..100).map(row).collect::<Vec<_>>().join(", ")
    ));
    let filters = [
        ("by_date", "day >= date '2020-06-09'", 20),
        ("by_number", "id > 92", 7),
        ("by_text", "port = 'port 1'", 25),
        ("by_time", "seen >= timestamp '2020-06-04 17:00:00'", 15),
        ("by_truth", "ok", 3),
    ];
    let mut hocon = "dataObjects.visits { type = JdbcTableDataObject, connectionId = db }\n".to_owned();
    for (name, filter, _) in filters {
        hocon += &format!(
            "dataObjects.visits_{name} {{ type = DeltaLakeTableDataObject }}
             actions.{name} {{
               type = CopyAction, inputId = visits, outputId = visits_{name}
               transformer.sqlCode = \"select id from visits where {filter}\"
             }}\n"
        );
    }
    lake.configure(&hocon);
    lake.succeed(&[]);

    let expected: Value = filters.iter().map(|(name, _, rows)| json!([name, rows])).collect();
    assert_eq!(metric(lake, "count"), expected);
    assert_eq!(metric(lake, "count#visits"), expected);
}

fn one_statement_joins_a_file_and_a_table(database: &Database, lake: &TestLake) {
    database.execute(
        "CREATE TABLE countries (code varchar(2), country varchar(20));
         INSERT INTO countries VALUES ('NO', 'Norway'), ('SE', 'Sweden')",
    );
    lake.write("incoming/a.csv", "name,ensign\nAuk,NO\nBrant,DK\nCoot,NO\n");
    lake.configure(
        "dataObjects {
           ships-csv { type = CsvFileDataObject, path = incoming }
           countries { type = JdbcTableDataObject, connectionId = db }
         }",
    );
    assert_eq!(
        lake.rows("SELECT name, country FROM ships_csv LEFT JOIN countries ON ensign = code ORDER BY name"),
        json!([["Auk", "Norway"], ["Brant", null], ["Coot", "Norway"]])
    );
}

/// An action that reads `table`, beside one that needs no database and so shows whether exec began.
fn configure_with_bystander(lake: &TestLake, table: &str) {
    lake.write("incoming/a.csv", "id\n1\n");
    lake.configure(&format!(
        "dataObjects {{
           remote {{ type = JdbcTableDataObject, connectionId = db, table.name = {table} }}
           copied {{ type = DeltaLakeTableDataObject }}
           delivery {{ type = CsvFileDataObject, path = incoming }}
           bystander {{ type = CsvFileDataObject, path = outgoing }}
         }}
         actions {{
           copy {{ type = CopyAction, inputId = remote, outputId = copied }}
           pass-on {{ type = CopyAction, inputId = delivery, outputId = bystander }}
         }}"
    ));
}

fn a_missing_table_is_found_before_anything_is_written(_: &Database, lake: &TestLake) {
    configure_with_bystander(lake, "never_made");
    assert_mentions(&lake.fail(&[]), &["pipeline.conf", "line 2", "never_made"]);
    assert!(!lake.path().join("outgoing").exists());
}

fn a_wrong_password_fails_early_and_is_never_shown(database: &Database, lake: &TestLake) {
    if database.kind == Kind::Sqlite {
        return;
    }
    database.execute("CREATE TABLE guarded (id integer); INSERT INTO guarded VALUES (7)");
    lake.write("config/connection.conf", database.connection_with_password("###ENV#DB_PASSWORD###"));
    configure_with_bystander(lake, "guarded");
    assert_mentions(&lake.fail(&[]), &["connection.conf", "DB_PASSWORD"]);

    let wrong = "not-the-password-5521";
    let refused = run_with_variable(lake, "DB_PASSWORD", wrong);
    assert_eq!(refused.status, 1);
    let reason = if database.kind == Kind::Postgres { "authentication failed" } else { "Access denied" };
    assert_mentions(&refused.stderr, &["connection.conf", "connections.db", reason]);
    assert!(!lake.path().join("outgoing").exists());
    assert_secret_is_kept(lake, &refused, wrong);

    let accepted = run_with_variable(lake, "DB_PASSWORD", &database.password);
    assert_eq!(accepted.status, 0, "{}", accepted.stderr);
    assert_eq!(lake.rows("SELECT * FROM copied"), json!([[7]]));
    assert_secret_is_kept(lake, &accepted, &database.password);
}
