//! Debezium and GoldenGate.

use serde_json::{Value, json};

use super::{KEYED, events, feed, insert};
use crate::live::wait_for_rows;
use crate::open_storage::assert_python_agrees;
use crate::pipelines::kit::{assert_error, columns_of};
use crate::support::brokers::Kafka;
use crate::support::{TestLake, assert_mentions, eventually, shared_data};

const ALL: &str = "SELECT * FROM products ORDER BY 1";
const NONE: Value = Value::Null;
const FILES_OF_DELTA: &str = "import deltalake, sys; print(len(deltalake.DeltaTable(sys.argv[1]).file_uris()))";

#[tokio::test]
async fn the_real_files_give_their_final_rows_by_import_by_push_and_when_replayed() {
    let Some(data) = shared_data() else { return };
    for (format, file) in [("debezium", "debezium_mysql_no_schema"), ("goldengate", "goldengate_products")] {
        let text = std::fs::read_to_string(data.join(format!("cdc/{file}.jsonl"))).unwrap();
        let (imported, pushed) = (TestLake::new(), TestLake::new());
        [&imported, &pushed].iter().for_each(|lake| lake.configure(&feed(format, KEYED, "")));
        imported.import("events.jsonl", &text, &["--name", "changes"]);
        let server = pushed.serve();
        assert_eq!(server.push("changes", text.clone()).await, json!({"accepted": 16, "rejected": 0}));
        server.kill();
        // Only the first events come again, which would bring back the old hammer and the scooter.
        pushed.serve().push("changes", text.lines().take(13).collect::<Vec<_>>().join("\n")).await;

        for lake in [imported, pushed] {
            assert_eq!(
                lake.rows("SELECT array_agg(id ORDER BY id) FROM products"),
                json!([[Vec::from_iter(101..=110)]])
            );
            assert_eq!(
                lake.rows(
                    "SELECT id, description, round(weight, 5) FROM products WHERE id IN (106, 107, 110) ORDER BY id"
                ),
                json!([
                    [106, "18oz carpenter hammer", 1.0],
                    [107, "box of assorted rocks", 5.1],
                    [110, "new water resistent white wind breaker", 0.5]
                ])
            );
            assert_python_agrees(&lake, "products");
        }
    }
}

#[test]
fn the_real_file_with_a_schema_has_its_types() {
    let Some(data) = shared_data() else { return };
    let lake = TestLake::new();
    lake.configure(&feed("debezium", KEYED, "timeZone = Asia/Shanghai"));
    lake.import(
        "events.jsonl",
        std::fs::read(data.join("cdc/debezium_mysql_with_schema.jsonl")).unwrap(),
        &["--name", "changes"],
    );
    let columns = "f_date, f_datetime, f_timestamp, f_time, f_decimal, f_bigint_unsigned, f_bit1, CAST(f_blob AS VARCHAR), f_year, f_json.key";
    assert_eq!(
        lake.rows(&format!("SELECT (SELECT count(*) FROM products), {columns} FROM products WHERE id = 1")),
        json!([[
            3,
            "2022-04-27",
            "2022-04-27T06:30:00Z",
            "2023-04-27T03:08:40Z",
            "14:30:00",
            "789",
            "987654321",
            true,
            "hello",
            2022,
            "value"
        ]])
    );
}

#[tokio::test]
async fn keys_change_repeat_and_go_within_one_batch_and_across_stored_rows() {
    const TOAST: &str = "__debezium_unavailable_value";
    let row = |id: u32, part: &str, essay: &str| json!({"id": id, "part": part, "essay": essay});
    let changes = [
        insert(row(1, "a", "first")),
        insert(row(1, "b", "second")),
        insert(row(2, "a", "third")),
        insert(row(3, "a", "fourth")),
        ("u", NONE, row(1, "a", TOAST)),
        ("u", row(1, "b", TOAST), row(9, "z", TOAST)),
        ("d", json!({"id": 2, "part": "a"}), NONE),
        insert(row(2, "a", "again")),
        insert(row(2, "a", "once more")),
        ("d", row(3, "a", ""), NONE),
    ];
    for cut in [0, 4, 7] {
        let lake = TestLake::new();
        lake.configure(&feed("debezium", "table.primaryKey = [id, part]", ""));
        if cut > 0 {
            lake.import("first.jsonl", events("t", 0, &changes[..cut]), &["--name", "changes"]);
        }
        let server = lake.serve();
        server.push("changes", events("t", cut as u32, &changes[cut..]) + "null\n").await;
        assert_eq!(
            server.rows(ALL).await,
            json!([[1, "a", "first"], [2, "a", "once more"], [9, "z", "second"]]),
            "{cut}"
        );
        assert_eq!(server.rows("SELECT count(*), max(id) FROM products").await, json!([[3, 9]]));
        server.push("changes", events("t", 20, &[("t", NONE, NONE), insert(row(5, "a", "alone"))])).await;
        assert_eq!(server.rows(ALL).await, json!([[5, "a", "alone"]]));
    }
}

#[tokio::test]
async fn a_feed_starts_from_an_export_whose_rows_goldengate_patches_by_the_same_rules() {
    let lake = TestLake::new();
    lake.import(
        "export.csv",
        "id,name,price,seen\n1,bolt,0.1,2026-01-01 12:00:00\n2,nut,0.25,2026-07-01 12:00:00\n3,pin,1,\n",
        &[],
    );
    let rules = |price: &str| format!("exportId = export, types {{ price = \"{price}\", seen = timestamp }}");
    lake.configure(&feed("goldengate", "", &rules("decimal(6,2)")));
    let patch = |id: u32, after: Value| {
        json!({"table": "S.T", "op_type": "U", "pos": id, "primary_keys": ["ID"], "before": {"ID": id}, "after": after})
            .to_string()
            + "\n"
    };
    assert_eq!(lake.rows("SELECT count(*) FROM products"), json!([[3]]));
    let server = lake.serve();
    let patches = [
        patch(1, json!({"PRICE": 7})),
        patch(2, json!({"ID": 20, "NAME": null})),
        patch(3, json!({"SEEN": "2026-03-01:08:30:00"})),
        patch(4, json!({"NAME": "stray"})),
    ];
    server.push("changes", patches.concat()).await;
    assert_eq!(
        server.rows(ALL).await,
        json!([
            [1, "bolt", "7.00", "2026-01-01T12:00:00Z"],
            [3, "pin", "1.00", "2026-03-01T08:30:00Z"],
            [4, "stray", null, null],
            [20, null, "0.25", "2026-07-01T12:00:00Z"]
        ])
    );
    assert_eq!(server.rows("SELECT updates, unmatched FROM system.replicas").await, json!([[4, 1]]));

    lake.configure(&feed("goldengate", "", &rules("double")));
    wait_for_rows(&server, "SELECT price FROM products ORDER BY id", json!([[7.0], [1.0], [null], [0.25]])).await;
    let refusal = lake.try_import("more.csv", "id,name\n7,tack\n", &["--name", "products"]);
    assert_error(&refusal.stderr, &["takes GoldenGate events", "exportId"]);
}

#[tokio::test]
async fn rows_that_shift_or_swap_their_keys_in_one_statement_all_stay() {
    let lake = TestLake::with_intake("flushAfter = 1ms");
    lake.configure(&feed("goldengate", KEYED, ""));
    let mut position = 0..;
    let mut event = |op: &str, before: Value, after: Value| {
        json!({"table": "S.T", "op_type": op, "pos": position.next(), "before": before, "after": after}).to_string()
            + "\n"
    };
    let mut server = lake.serve();
    for (id, name) in [(1, "a"), (2, "b"), (3, "c")] {
        server.push("changes", event("I", NONE, json!({"ID": id, "NAME": name}))).await;
    }
    for (moves, expected) in [
        (&[[1, 2], [2, 3], [3, 4]][..], json!([[2, "a"], [3, "b"], [4, "c"]])),
        (&[[2, 4], [4, 2]], json!([[2, "c"], [3, "b"], [4, "a"]])),
    ] {
        for [from, to] in moves {
            server.push("changes", event("U", json!({"ID": from}), json!({"ID": to}))).await;
            server.stop();
            server = lake.serve();
        }
        assert_eq!(server.rows(ALL).await, expected);
    }
}

#[test]
fn columns_are_added_and_widened_and_never_guessed() {
    let lake = TestLake::new();
    lake.configure(&feed("debezium", KEYED, ""));
    let first = json!({"id": 1, "weight": 1, "code": 7, "day": 19_109, "price": "MDk=", "later": null, "Name": "a", "name": "b"});
    lake.import("a.jsonl", events("t", 0, &[insert(first)]), &["--name", "changes"]);
    lake.import(
        "b.jsonl",
        events("t", 1, &[insert(json!({"id": 2, "weight": 0.5, "code": "x", "later": true, "new": {"a": 1}}))]),
        &["--name", "changes"],
    );
    assert_eq!(
        lake.rows(ALL),
        json!([
            [1, 1.0, "7", 19_109, "MDk=", null, "a", "b", null],
            [2, 0.5, "x", null, null, true, null, null, "{\"a\":1}"]
        ])
    );
    assert_eq!(columns_of(&lake, "products").len(), 9);
    assert_python_agrees(&lake, "products");
}

#[test]
fn a_table_without_a_key_waits_for_a_choice_and_loses_nothing() {
    let (lake, row) = (TestLake::new(), |n: u32| json!({"n": n}));
    lake.configure(&feed("debezium", "", ""));
    let changes = [insert(row(1)), insert(row(1)), insert(row(1)), ("d", row(1), NONE), ("u", row(1), row(2))];
    let refused = lake.try_import("a.jsonl", events("t", 0, &changes), &["--name", "changes"]);
    assert_error(&refused.stderr, &["products", "table.primaryKey", "withoutKey = WholeRow"]);
    lake.configure(&feed("debezium", "", "withoutKey = WholeRow"));
    assert_eq!(lake.rows(ALL), json!([[1], [2]]));
    lake.configure(&feed("debezium", "table.primaryKey = [n]", ""));
    assert_eq!(lake.rows(ALL), json!([[2]]));
}

#[tokio::test]
async fn many_tables_are_declared_as_they_come_and_one_that_fails_or_is_paused_stops_no_other() {
    let lake = TestLake::with_intake("flushAfter = 100ms");
    let set = |kind: &str| {
        format!(
            "dataObjects.changes {{ type = StreamDataObject, format = debezium }}
             dataObjects.shop {{ type = TableSetDataObject, zone = application }}
             actions.mirror {{ type = ReplicateAction, inputId = changes, outputId = shop, primaryKey = [id]
               excludedTables = [\"tmp_*\"], types {{ \"orders.n\" = {kind} }} }}"
        )
    };
    lake.configure(&set("bigint"));
    let mut server = lake.serve();
    let round = |id: u32, n: Value| {
        ["orders", "Items", "a.items", "tmp_x"]
            .map(|table| events(table, id, &[insert(json!({"id": id, "n": n}))]))
            .concat()
    };
    server.push("changes", round(1, json!(1))).await;
    lake.order("pause", "shop_items");
    server.push("changes", round(2, json!("two"))).await;
    const STATES: &str = "SELECT object, state, row_count FROM application.shop ORDER BY 1";
    let expected =
        json!([["shop_items", "paused", 1], ["shop_orders", "failed", 1], ["shop_shop_a_items", "streaming", 2]]);
    assert_eq!(server.rows(STATES).await, expected);
    assert_mentions(&server.get("/api/v1/lake").await.text(), &["shop_orders", "two", "is no bigint"]);
    assert_mentions(
        &server.get("/metrics").await.text(),
        &["limna_replica_state{table=\"shop_orders\",state=\"failed\"} 1"],
    );

    server.stop();
    server = lake.serve();
    assert_eq!(
        server.rows("SELECT state FROM shop ORDER BY object").await,
        json!([["paused"], ["failed"], ["streaming"]])
    );
    lake.order("resume", "shop_items");
    lake.configure(&set("string"));
    for table in ["application.shop_items", "shop_orders"] {
        wait_for_rows(&server, &format!("SELECT * FROM {table} ORDER BY id"), json!([[1, "1"], [2, "two"]])).await;
    }
    assert_eq!(lake.read("config/shop.tables.conf").matches("replicaOf").count(), 3);
    assert_mentions(
        &lake.run(&["replication", "status"]).stdout,
        &["3 tables from changes", "shop_orders", "streaming  2 rows"],
    );
}

#[tokio::test]
async fn a_second_table_is_never_mixed_into_a_single_output() {
    let lake = TestLake::new();
    lake.configure(&feed("debezium", KEYED, ""));
    lake.import("a.jsonl", events("a", 0, &[insert(json!({"id": 1}))]), &["--name", "changes"]);
    let refused = lake.try_import("b.jsonl", events("b", 1, &[insert(json!({"id": 2}))]), &["--name", "changes"]);
    assert_error(&refused.stderr, &["shop.a and shop.b", "TableSetDataObject"]);
    lake.configure(&feed("debezium", KEYED, "tables = [b]"));
    assert_eq!(lake.rows(ALL), json!([[2]]));
}

#[tokio::test]
async fn kafka_feeds_a_table_through_kills_and_spills() {
    let (lake, broker) =
        (TestLake::with_intake("flushAfter = 50ms, flushSize = 20KiB"), Kafka::with_topics(&[("shop", 1)]));
    let source = "dataObjects.changes.source { type = KafkaSource, connectionId = broker, topicName = shop }";
    lake.configure(&(broker.connection() + &feed("debezium", KEYED, "") + source));
    let (mut random, mut expected) = (fastrand::Rng::with_seed(7), std::collections::BTreeMap::new());
    for round in 0..4 {
        let mut change = |n: u32| match random.u32(0..600) {
            id if random.u8(0..4) == 0 => (expected.remove(&id), ("d", json!({"id": id}), NONE)).1,
            id => (expected.insert(id, n), ("u", NONE, json!({"id": id, "n": n}))).1,
        };
        broker.publish(
            "shop",
            1,
            &events("t", round * 1_000, &Vec::from_iter((round * 1_000..).take(1_000).map(&mut change))),
            "none",
        );
        let server = lake.serve();
        eventually("some have come", async || server.metric("limna_pushed_rows_total").await > 0).await;
        tokio::time::sleep(std::time::Duration::from_millis(random.u64(0..200))).await;
    }
    wait_for_rows(&lake.serve(), ALL, json!(Vec::from_iter(expected))).await;
}

#[tokio::test]
async fn raw_is_kept_unless_its_retention_is_stated_and_then_a_paused_table_keeps_its_changes() {
    let lake = TestLake::with_intake("flushAfter = 10ms").without_bucket();
    lake.configure(&feed("debezium", KEYED, ""));
    let server = lake.serve();
    server.push("changes", events("t", 0, &[insert(json!({"id": 1}))])).await;
    wait_for_rows(&server, "SELECT count(*) FROM system.versions WHERE object = 'products'", json!([[1]])).await;
    lake.order("pause", "products");
    server.push("changes", events("t", 1, &[insert(json!({"id": 2}))])).await;
    wait_for_rows(&server, "SELECT status FROM changes", json!([["loaded"], ["loaded"]])).await;
    let checksum = server.rows("SELECT sha256 FROM changes").await[0][0].as_str().unwrap().to_owned();
    let blob = lake.path().join(format!("data/blobs/{}/{checksum}", &checksum[..2]));
    assert!(blob.exists());

    lake.write("config/retention.conf", "global.retention.raw = 1ms");
    wait_for_rows(&server, "SELECT status FROM changes", json!([["expired"], ["expired"]])).await;
    let is_trimmed = || crate::pipelines::kit::python(FILES_OF_DELTA, &lake.table_place("raw-changes")).trim() == "1";
    eventually("the log has only what the paused table lacks", async || is_trimmed()).await;
    assert!(!blob.exists());
    assert_mentions(
        &server.get(&format!("/api/v1/objects/changes/files/{checksum}")).await.problem(404),
        &["global.retention.raw"],
    );
    assert_error(&lake.run(&["replication", "rebuild", "products"]).stderr, &["has deleted its first changes"]);
    lake.order("resume", "products");
    assert_eq!(server.rows(ALL).await, json!([[1], [2]]));
}

#[test]
fn what_cannot_work_is_refused_before_it_runs() {
    let lake = TestLake::new();
    let copy = "dataObjects.other { type = DeltaLakeTableDataObject }\nactions.more { type = CopyAction";
    for (hocon, mentioned) in [
        (feed("jsonl", KEYED, ""), "changes is no stream of changes"),
        (feed("debezium", "partitions = [day]", ""), "mirrors its source"),
        (feed("debezium", KEYED, "types.n = integer"), "is not a type of a replica"),
        (feed("debezium", KEYED, "timeZone = Mars"), "is not a time zone"),
        (feed("debezium", KEYED, "") + copy + ", inputId = other, outputId = products }", "products is kept by mirror"),
        (
            feed("debezium", KEYED, "")
                + copy
                + ", inputId = products, outputId = other, executionMode.type = DataObjectStateIncrementalMode }",
            "also change and leave",
        ),
    ] {
        lake.configure(&hocon);
        assert_mentions(&lake.fail(&["--test", "config"]), &[mentioned]);
    }
}
