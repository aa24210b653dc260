//! What reads a replica: subscriptions, the grid and actions.

use serde_json::{Value, json};

use super::{KEYED, events, feed, insert};
use crate::live::wait_for_rows;
use crate::pipelines::kit::{mode, select, step, table};
use crate::support::{Event, TestLake, assert_mentions, without_keys};

fn told(event: &Event) -> Value {
    json!([event.kind, without_keys(&event.data)])
}

fn product(id: u32, n: u32) -> Value {
    json!({"id": id, "n": n})
}

#[tokio::test]
async fn a_subscriber_hears_what_leaves_and_comes_and_nothing_of_files_being_written() {
    let lake = TestLake::with_intake("flushAfter = 20ms");
    lake.configure(&feed("debezium", KEYED, ""));
    lake.import("names.csv", "id,name\n1,bolt\n2,nut\n3,pin\n", &[]);
    let server = lake.serve();
    server
        .push("changes", events("t", 0, &[insert(product(1, 10)), insert(product(2, 20)), insert(product(3, 0))]))
        .await;
    let sql = ("sql", "SELECT name, n FROM products JOIN names USING (id) WHERE n > 0");
    let mut rows = server.subscribe(&[sql, ("from", "start")], &[]).await;
    let mut total = server.subscribe(&[("sql", "SELECT count(*), sum(n) FROM products")], &[]).await;
    let (first, position) = rows.until_caught_up().await;
    assert_eq!(Vec::from_iter(first.iter().map(told)), [json!(["insert", [["bolt", 10], ["nut", 20]]])]);
    assert_eq!(told(&total.until_caught_up().await.0[0]), json!(["snapshot", [[3, 30]]]));

    for (round, n) in (1..).zip([11, 12]) {
        wait_for_rows(&server, "SELECT count(*) FROM system.versions WHERE object = 'products'", json!([[round]]))
            .await;
        server.push("changes", events("t", n, &[("u", Value::Null, product(1, n))])).await;
        assert_eq!(
            [told(&rows.next().await), told(&rows.next().await)],
            [json!(["delete", [["bolt", n - 1]]]), json!(["insert", [["bolt", n]]])]
        );
        assert_eq!(
            [told(&total.next().await), told(&total.next().await)],
            [json!(["delete", [[3, n + 19]]]), json!(["insert", [[3, n + 20]]])]
        );
    }
    server.push("changes", events("t", 30, &[("d", product(2, 20), Value::Null)])).await;
    let last = rows.next().await;
    assert_eq!(told(&last), json!(["delete", [["nut", 20]]]));

    assert!(server.subscribe(&[sql], &[("last-event-id", &last.id)]).await.until_caught_up().await.0.is_empty());
    let (missed, _) = server.subscribe(&[sql], &[("last-event-id", &position)]).await.until_caught_up().await;
    assert_eq!((missed[0].kind.as_str(), told(&missed[1])), ("reset", json!(["insert", [["bolt", 12]]])));
    let refusal = server.ask("subscribe", &[sql, ("from", "2026-01-01T00:00:00Z")]).await;
    assert_mentions(&refusal.problem(400), &["keeps only its present rows"]);
}

#[tokio::test]
async fn rows_in_memory_reach_the_grid_a_history_of_the_table_and_one_of_its_changes() {
    let lake = TestLake::with_intake("flushAfter = 1 hour");
    let changes = "select cast(get_json_object(coalesce(after, before), '$.id') as bigint) id, get_json_object(after, '$.n') n, operation from %{inputViewName}";
    let of_changes = [
        select(changes),
        mode("DataObjectStateIncremental", ""),
        "mergeModeCDCColumn = operation, mergeModeCDCDeletedValue = delete".to_owned(),
    ];
    lake.configure(
        &[
            feed("debezium", KEYED, ""),
            table("of_table", "table.primaryKey = [id]"),
            step("Historize", "products", "of_table", ""),
            table("of_changes", "table.primaryKey = [id]"),
            step("Historize", "changes", "of_changes", &of_changes.join("\n")),
        ]
        .concat(),
    );
    lake.import(
        "first.jsonl",
        events("t", 0, &[insert(product(1, 10)), insert(product(2, 20)), insert(product(3, 30))]),
        &["--name", "changes"],
    );
    lake.succeed(&[]);
    let server = lake.serve();
    server
        .push("changes", events("t", 3, &[("u", Value::Null, product(1, 11)), ("d", product(2, 20), Value::Null)]))
        .await;
    lake.succeed(&[]);

    for history in ["of_table", "of_changes"] {
        let versions =
            format!("SELECT id, CAST(n AS INT), dl_ts_delimited > '3000-01-01' FROM {history} ORDER BY 1, 2");
        assert_eq!(
            server.rows(&versions).await,
            json!([[1, 10, false], [1, 11, true], [2, 20, false], [3, 30, true]]),
            "{history}"
        );
    }
    let page = async |offset: &str| {
        without_keys(&server.ask("objects/products/rows", &[("offset", offset), ("limit", "1")]).await.json())
    };
    assert_eq!([page("0").await, page("1").await, page("2").await], [json!([[3, 30]]), json!([[1, 11]]), json!([])]);
    assert_eq!(server.rows("SELECT count(*) FROM system.versions WHERE object = 'products'").await, json!([[1]]));
    assert_mentions(
        &server.call("POST", "objects/products/versions/0/restore", json!({})).await.problem(409),
        &["mirrors its source"],
    );
}
