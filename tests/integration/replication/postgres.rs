//! One thing at a time, against a real PostgreSQL.

use serde_json::{Value, json};

use super::database;
use crate::live::wait_for_rows;
use crate::open_storage::assert_python_agrees;
use crate::pipelines::kit::assert_error;
use crate::support::databases::Database;
use crate::support::{Http, TestLake, assert_mentions, eventually};

fn lake_of(source: &Database, intake: &str, of_source: &str, of_action: &str) -> TestLake {
    let lake = TestLake::with_intake(intake);
    lake.configure(&(source.connection() + &database(of_source, of_action)));
    lake
}

async fn test_connection(server: &Http) -> Value {
    let entry = json!({"section": "dataObjects", "id": "changes"});
    server.call("POST", "flow/test", json!({"draft": {"files": []}, "entry": entry})).await.json()
}

#[test]
fn a_value_is_the_same_whether_it_was_copied_or_streamed() {
    let source = Database::postgres_for_replication();
    source.execute(
        "CREATE DOMAIN money2 AS numeric(8, 2);
         CREATE TABLE \"All Types\" (id smallint PRIMARY KEY, flag boolean, big bigint, small real, wide float8, price money2, any_size numeric,
           day date, local timestamp, zoned timestamptz, until timestamptz, \"Note\" text, bytes bytea, doc jsonb, list int[], span interval,
           twice int GENERATED ALWAYS AS (id * 2) STORED)",
    );
    let add = |id: u32| {
        source.execute(&format!(
            "INSERT INTO \"All Types\" VALUES ({id}, true, -9223372036854775808, 5.1, 0.30000000000000004, -12.5, 0.000000000000000001,
               '1969-12-31', '2026-07-01 12:00:00.000001', '2026-07-01 12:00+05', 'infinity', E'a\\tb\\n\"å\\\\N', '\\x4869', '{{\"a\": [1]}}', '{{1,NULL}}', '1 day 2 hours');
             INSERT INTO \"All Types\" (id, wide) VALUES ({id} + 10, 'NaN')"
        ));
    };
    add(1);
    let lake = lake_of(&source, "", "", "timeZone = Europe/Oslo");
    lake.succeed(&[]);
    add(2);
    lake.succeed(&[]);

    let expected = json!([
        true,
        i64::MIN,
        5.1,
        0.30000000000000004,
        "-12.50",
        "0.000000000000000001",
        "1969-12-31",
        "2026-07-01T10:00:00.000001Z",
        "2026-07-01T07:00:00Z",
        "9999-12-31T23:59:59.999999Z",
        "a\tb\n\"å\\N",
        "Hi",
        "{\"a\": [1]}",
        "{1,NULL}",
        "1 day 02:00:00"
    ]);
    let columns = "* EXCEPT (id) REPLACE (CAST(bytes AS VARCHAR) AS bytes)";
    assert_eq!(lake.rows(&format!("SELECT {columns} FROM all_types WHERE id < 10")), json!([expected, expected]));
    assert_eq!(lake.rows("SELECT count(*) FROM all_types WHERE isnan(wide) AND flag IS NULL"), json!([[2]]));
    assert_mentions(&lake.order("verify", "db").stdout, &["all_types: It equals its source, in 4 rows."]);
}

#[tokio::test]
async fn unchanged_large_values_stay_and_a_changed_key_leaves_no_row_behind() {
    let source = Database::postgres_for_replication();
    let essay = |id: u32| format!("(SELECT string_agg(md5((n * {id})::text), '') FROM generate_series(1, 500) n)");
    source.execute(&format!(
        "CREATE TABLE t (a int, b text, n int, essay text, PRIMARY KEY (b, a)); INSERT INTO t VALUES (1, 'x', 0, {}), (2, 'x', 0, {})",
        essay(1),
        essay(2)
    ));
    let lake = lake_of(&source, "", "", "");
    lake.succeed(&[]);
    let server = lake.serve();
    source.execute(&format!("INSERT INTO t VALUES (3, 'x', 0, {}); UPDATE t SET n = 1; UPDATE t SET a = 7, b = 'y' WHERE a = 2; UPDATE t SET n = 2", essay(3)));
    let sql = "SELECT CAST(a AS TEXT) AS a, b, CAST(n AS TEXT) AS n, md5(essay) FROM t ORDER BY 1";
    wait_for_rows(&server, sql, source.rows(sql)).await;
    assert_eq!(
        server.rows("SELECT inserts, updates, unmatched, delay_seconds >= 0 FROM system.replicas").await,
        json!([[1, 7, 0, true]])
    );
    server.stop();
    assert_python_agrees(&lake, "t");
}

#[tokio::test]
async fn a_transaction_larger_than_memory_is_seen_whole_or_not_at_all_across_a_kill() {
    let source = Database::postgres_for_replication();
    source.execute("CREATE TABLE t (id int PRIMARY KEY, n int, pad text); INSERT INTO t SELECT id, 0, repeat('x', 200) FROM generate_series(1, 8000) id");
    let lake = lake_of(&source, "flushSize = 32KiB, memoryLimit = 256KiB, flushAfter = 100ms", "", "");
    lake.succeed(&[]);
    let mut server = lake.serve();
    for n in 1..=2 {
        let before = server.metric("limna_pushed_messages_total").await;
        source.execute("UPDATE t SET n = n + 1");
        if n == 2 {
            eventually("it is under way", async || server.metric("limna_pushed_messages_total").await > before + 3)
                .await;
            server.kill();
            server = lake.serve();
        }
        eventually("it is there", async || {
            let seen = server.rows("SELECT count(*), min(n), max(n) FROM t").await;
            assert!([n - 1, n].map(|own| json!([[8_000, own, own]])).contains(&seen), "{seen}");
            seen[0][1] == n
        })
        .await;
    }
    assert!(server.metric("limna_pushed_messages_total").await > 3, "the kill came after the transaction");
    server.stop();
    assert_eq!(
        lake.rows("SELECT sum(added) - 3 * 8000 FROM changes"),
        json!([[4]]),
        "two marks of the copy, and two commits"
    );
}

#[tokio::test]
async fn the_test_says_what_the_source_lacks_and_a_table_without_a_key_stays_writable() {
    let unready = Database::postgres();
    let lake = lake_of(&unready, "", "", "");
    unready.execute(&format!(
        "CREATE ROLE reader LOGIN PASSWORD '{}'; CREATE TABLE a (id int PRIMARY KEY); CREATE TABLE b (n int)",
        unready.password
    ));
    lake.configure(&(unready.connection().replace("user = limna", "user = reader") + &database("", "")));
    let answer = test_connection(&lake.serve()).await;
    assert_eq!(answer["works"], false);
    assert_mentions(
        answer["message"].as_str().unwrap(),
        &[
            "wal_level is replica",
            "ALTER ROLE reader REPLICATION",
            "GRANT CREATE ON DATABASE",
            "GRANT SELECT ON public.a",
            "ALTER TABLE public.b REPLICA IDENTITY FULL",
        ],
    );

    let source = Database::postgres_for_replication();
    source.execute("CREATE TABLE a (id int PRIMARY KEY); CREATE TABLE b (n int); INSERT INTO b VALUES (1), (1), (1)");
    let lake = lake_of(&source, "", "", "");
    let server = lake.serve();
    wait_for_rows(&server, "SELECT object, state FROM system.replicas", json!([["a", "streaming"], ["b", "failed"]]))
        .await;
    source.execute("UPDATE b SET n = 2; ALTER TABLE b REPLICA IDENTITY FULL");
    wait_for_rows(&server, "SELECT n FROM b", json!([[2], [2], [2]])).await;
    source.execute("DELETE FROM b WHERE ctid = (SELECT min(ctid) FROM b); UPDATE b SET n = 3 WHERE ctid = (SELECT min(ctid) FROM b)");
    wait_for_rows(&server, "SELECT n FROM b ORDER BY n", json!([[2], [3]])).await;
    assert_eq!(test_connection(&server).await, json!({"works": true, "message": "It is ready to replicate 2 tables."}));
    assert_mentions(&server.try_push("changes", None, "{}").await.unwrap().problem(409), &["from PostgreSQL alone"]);
}

#[tokio::test]
async fn a_table_is_copied_anew_only_when_its_rows_were_altered() {
    let source = Database::postgres_for_replication();
    source.execute(
        "CREATE TABLE t (id int PRIMARY KEY, a varchar(5), b numeric(4, 1)); INSERT INTO t VALUES (1, 'x', 1.5)",
    );
    let lake = lake_of(&source, "", "tables = [\"public.t*\"]", "");
    let server = lake.serve();
    wait_for_rows(&server, "SELECT * FROM t", json!([[1, "x", "1.5"]])).await;
    for (change, expected, copies) in [
        ("ALTER TABLE t ADD c int", json!({"id": 1, "a": "x", "b": "1.5", "c": null}), 1),
        ("ALTER TABLE t DROP a", json!({"id": 1, "b": "1.5", "c": null}), 1),
        (
            "ALTER TABLE t ALTER b TYPE numeric(9, 1); UPDATE t SET b = 12345.5",
            json!({"id": 1, "b": "12345.5", "c": null}),
            1,
        ),
        ("ALTER TABLE t ADD d text DEFAULT 'filled'", json!({"id": 1, "b": "12345.5", "c": null, "d": "filled"}), 2),
        ("ALTER TABLE t ALTER id TYPE int USING id + 1", json!({"id": 2, "b": "12345.5", "c": null, "d": "filled"}), 3),
        ("ALTER TABLE t RENAME d TO e", json!({"id": 2, "b": "12345.5", "c": null, "e": "filled"}), 4),
    ] {
        source.execute(change);
        lake.succeed(&[]);
        assert_eq!(lake.sql("SELECT * FROM t"), json!([expected]), "{change}");
        assert_eq!(server.rows("SELECT copied FROM system.replicas").await, json!([[copies]]), "{change}");
    }
    source.execute(
        "CREATE TABLE other (id int PRIMARY KEY); CREATE TABLE trips (id int PRIMARY KEY) PARTITION BY RANGE (id);
         CREATE TABLE trips_1 PARTITION OF trips FOR VALUES FROM (0) TO (10); CREATE TABLE trips_2 PARTITION OF trips DEFAULT;
         INSERT INTO trips VALUES (1), (11); DROP TABLE t",
    );
    wait_for_rows(
        &server,
        "SELECT object, state, row_count FROM system.replicas",
        json!([["t", "failed", 1], ["trips", "streaming", 2]]),
    )
    .await;
    source.execute("UPDATE trips SET id = 12 WHERE id = 1; INSERT INTO trips VALUES (2)");
    wait_for_rows(&server, "SELECT id FROM trips ORDER BY 1", json!([[2], [11], [12]])).await;
    source.execute("TRUNCATE trips_2");
    wait_for_rows(&server, "SELECT id FROM trips", json!([[2]])).await;
}

#[test]
fn what_was_altered_and_altered_back_between_two_looks_loses_no_change() {
    let source = Database::postgres_for_replication();
    source.execute(
        "CREATE SCHEMA away; CREATE TYPE mood AS ENUM ('calm');
         CREATE TABLE t (id int PRIMARY KEY, u int NOT NULL UNIQUE, m mood DEFAULT 'calm'); INSERT INTO t VALUES (1, 1)",
    );
    assert_error(&lake_of(&source, "", "tables = [\"pubilc.*\"]", "").fail(&[]), &["No table matches"]);
    let lake = lake_of(&source, "", "tables = [public.t]", "");
    assert_mentions(&lake.succeed(&[]).stdout, &["1 record"]);
    let assert_equal = |after: &str| {
        lake.succeed(&[]);
        let sql = "SELECT CAST(id AS TEXT) AS id, CAST(m AS TEXT) AS m FROM t ORDER BY 1";
        assert_eq!(lake.rows(sql), source.rows(sql), "{after}");
    };
    for change in [
        "ALTER TABLE t RENAME TO x; INSERT INTO x VALUES (2, 2); ALTER TABLE x RENAME TO t",
        "ALTER TABLE t SET SCHEMA away; INSERT INTO away.t VALUES (3, 3); ALTER TABLE away.t SET SCHEMA public",
        "ALTER TABLE t REPLICA IDENTITY USING INDEX t_u_key; UPDATE t SET id = 5 WHERE id = 1; ALTER TABLE t REPLICA IDENTITY DEFAULT",
        "ALTER TYPE mood RENAME VALUE 'calm' TO 'still'",
    ] {
        source.execute(change);
        assert_equal(change);
    }

    let own = source.rows("SELECT pubname FROM pg_publication_tables")[0][0].as_str().unwrap().to_owned();
    source.execute(&format!("ALTER PUBLICATION {own} SET (publish = 'insert'); DELETE FROM t WHERE id = 2"));
    let remedy = format!("ALTER PUBLICATION {own} SET (publish = 'insert, update, delete, truncate')");
    assert_error(&lake.fail(&[]), &[&remedy]);
    source.execute(&remedy);
    assert_equal("the publication is mended");
}

#[tokio::test]
async fn an_idle_slot_moves_on_and_a_lost_one_is_reported_with_the_way_back() {
    let source = Database::postgres_for_replication();
    source.execute("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1); CREATE TABLE busy (n int)");
    let lake = lake_of(&source, "", "excludedTables = [busy]", "");
    let server = lake.serve();
    wait_for_rows(
        &server,
        "SELECT slot_state, retained_bytes >= 0, tables FROM system.replication",
        json!([["reserved", true, 1]]),
    )
    .await;
    source.execute("INSERT INTO busy SELECT generate_series(1, 1000)");
    let written = source.rows("SELECT pg_current_wal_lsn()")[0][0].as_str().unwrap().to_owned();
    let is_past = format!("SELECT confirmed_flush_lsn >= '{written}' FROM pg_replication_slots");
    eventually("the slot has moved", async || source.rows(&is_past) == json!([["t"]])).await;
    server.kill();
    lake.succeed(&[]);

    let slots = || source.rows("SELECT active FROM pg_replication_slots");
    eventually("the slot is free", async || slots() == json!([["f"]])).await;
    source.execute("SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots");
    source.execute("INSERT INTO t VALUES (2)");
    assert_error(&lake.fail(&[]), &["is gone from the source", "limna replication reload changes"]);
    assert_eq!(lake.rows("SELECT id FROM t"), json!([[1]]));
    lake.order("reload", "changes");
    lake.succeed(&[]);
    assert_eq!(lake.rows("SELECT id FROM t ORDER BY 1"), json!([[1], [2]]));

    lake.order("detach", "changes");
    assert_eq!([slots(), source.rows("SELECT pubname FROM pg_publication")], [json!([]), json!([])]);
}

#[tokio::test]
async fn verifying_finds_a_change_that_was_never_sent_and_reloading_mends_it() {
    let source = Database::postgres_for_replication();
    source.execute("CREATE TABLE a (id int PRIMARY KEY, n int); CREATE TABLE b (LIKE a INCLUDING ALL); INSERT INTO a VALUES (1, 1), (2, 2); CREATE PUBLICATION own FOR ALL TABLES");
    let lake = lake_of(&source, "", "publication = own, copyRowsPerSecond = 1000", "");
    lake.succeed(&[]);
    source.execute("ALTER PUBLICATION own SET (publish = 'insert')");
    source.execute("UPDATE a SET n = 3 WHERE id = 2");
    source.execute(
        "ALTER PUBLICATION own SET (publish = 'insert, update, delete, truncate'); INSERT INTO a VALUES (3, 3)",
    );
    let server = lake.serve();

    let verdict = lake.run(&["replication", "verify", "mirror"]);
    assert_mentions(
        &verdict.stdout,
        &["a: It has the 3 rows of its source, but other values", "b: It equals its source"],
    );
    assert_eq!(verdict.status, 1);
    lake.order("rebuild", "a");
    assert_eq!(server.rows("SELECT n FROM a ORDER BY id").await, json!([[1], [2], [3]]));
    lake.order("reload", "a");
    assert_eq!(server.rows("SELECT n FROM a ORDER BY id").await, json!([[1], [3], [3]]));
    lake.order("verify", "mirror");
    lake.write("config/pipeline.conf", "");
    lake.write("config/db.tables.conf", "");
    eventually("its slot is told of", async || {
        server.get("/api/v1/lake").await.text().contains("No stream reads the replication slot")
    })
    .await;
}

#[test]
fn both_connections_go_by_tls_and_check_the_certificate() {
    let source = Database::postgres_for_replication();
    source.execute("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1)");
    let (lake, certificate) = (TestLake::new(), source.require_tls());
    let with = |parameters: &str| {
        source.connection().replace("/postgres\"", &format!("/postgres?{parameters}\"")) + &database("", "")
    };
    lake.configure(&with("sslmode=verify-full"));
    assert_error(&lake.fail(&[]), &["certificate"]);
    lake.configure(&with(&format!("sslmode=verify-full&sslrootcert={}", certificate.display())));
    lake.succeed(&[]);
    assert_eq!(lake.rows("SELECT id FROM t"), json!([[1]]));
}
