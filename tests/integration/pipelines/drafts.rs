//! Editing over the API: checks, previews and tests of what is not saved, and saving.

use serde_json::{Value, json};

use super::kit::{assert_tables, copy, csv, declare, files_in, filled, mode, object, select};
use crate::support::databases::Database;
use crate::support::{Reply, Server, TestLake, assert_mentions};

async fn post(server: &Server, route: &str, body: Value) -> Reply {
    server.send("POST", &format!("/api/v1/flow/{route}"), &[], body.to_string()).await
}

async fn edited(server: &Server, edits: Value) -> Value {
    post(server, "edit", json!({ "edits": edits })).await.json()
}

fn entry(path: &str) -> Value {
    let (section, id) = path.split_once('.').unwrap();
    json!({ "section": section, "id": id })
}

fn numbers(more: String) -> TestLake {
    let lake = TestLake::new();
    lake.write("files/src/a.csv", "n\n1\n2\n3\n");
    declare(&lake, &[csv("src", "n bigint"), more]);
    lake
}

#[tokio::test]
async fn each_step_of_an_unfinished_draft_is_previewed_and_nothing_is_written() {
    let lake = numbers(filled("src", "twice", "", &select("select n * 2 n from src")));
    lake.succeed(&[]);
    let (server, stored) = (lake.serve(), files_in(&lake, "data/tables"));
    let steps = json!([{"type": "FilterTransformer", "filterClause": "n > 10"}, {"type": "SQLDfTransformer", "code": "select sum(n) total from twice"}, {"type": "Unknown"}]);
    let add = json!({"edit": "add", "entry": entry("actions.sum"), "settings": {"type": "CopyAction", "inputId": "twice", "transformers": steps}});
    let change = json!({"edit": "set", "entry": entry("actions.to-twice"), "path": ["transformer", "sqlCode"], "value": "select n * 10 n from src"});
    let answer = edited(&server, json!([add, change])).await;
    let preview = async |steps: usize| {
        post(
            &server,
            "preview",
            json!({"draft": answer["draft"], "entry": entry("actions.sum"), "steps": steps, "rows": 10}),
        )
        .await
        .json()
    };

    assert_mentions(
        &answer["flow"]["errors"].to_string(),
        &["It needs the setting outputId", "There is no type Unknown"],
    );
    assert_eq!(preview(0).await["rows"], json!([["10"], ["20"], ["30"]]));
    assert_eq!(preview(1).await["rows"], json!([["20"], ["30"]]));
    let summed = preview(2).await;
    assert_eq!((&summed["rows"], &summed["columns"][0]["name"]), (&json!([["50"]]), &json!("total")));
    assert_mentions(preview(3).await["obstacle"].as_str().unwrap(), &["There is no type Unknown"]);
    assert_mentions(&post(&server, "save", answer["draft"].clone()).await.problem(400), &["Nothing was saved"]);
    assert_eq!((files_in(&lake, "data/tables"), files_in(&lake, "config").len()), (stored, 2));
}

#[tokio::test]
async fn init_finds_a_misspelt_column_beside_an_entry_that_does_not_parse() {
    let lake = numbers(filled("src", "copy", "", ""));
    let server = lake.serve();
    let misspell = json!({"edit": "push", "entry": entry("actions.to-copy"), "path": ["transformers"], "value": {"type": "FilterTransformer", "filterClause": "nn > 1"}});
    let stray = json!({"edit": "add", "entry": entry("actions.stray"), "settings": {"type": "CopyAction", "inputId": "copy", "outputId": "nowhere"}});

    let checked = post(&server, "check", edited(&server, json!([misspell, stray])).await["draft"].clone()).await.json();

    let [error] = &checked["errors"].as_array().unwrap()[..] else { panic!("{checked}") };
    assert_eq!(error["path"], "actions.to-copy.transformers[0].filterClause");
    assert_mentions(error["message"].as_str().unwrap(), &["no column nn"]);
}

#[tokio::test]
async fn renaming_everything_around_incremental_actions_neither_loses_nor_repeats_rows() {
    let (database, incremental) = (Database::sqlite(), mode("DataObjectStateIncremental", ""));
    let middle = object("JdbcTable", "in-between", "connectionId = db\nsaveMode = Append\nincrementalOutputExpr = n");
    let chain = [
        filled("src", "first", "saveMode = Append", &incremental),
        copy("first", "in-between", &incremental),
        filled("in-between", "kept", "saveMode = Append", &incremental),
    ];
    let lake = numbers([database.connection(), middle, chain.concat()].concat());
    lake.succeed(&[]);
    let server = lake.serve();
    let paths = [
        "actions.to-kept",
        "actions.to-first",
        "connections.db",
        "dataObjects.src",
        "dataObjects.first",
        "dataObjects.in-between",
        "dataObjects.kept",
    ];
    let renames = paths.map(|path| json!({"edit": "rename", "entry": entry(path), "id": format!("new-{}", path.split_once('.').unwrap().1)}));

    assert_eq!(post(&server, "save", edited(&server, json!(renames)).await["draft"].clone()).await.status, 204);

    lake.write("files/src/b.csv", "n\n4\n");
    lake.succeed(&[]);
    assert_tables(
        &lake,
        &["new_first", "new_in_between", "new_kept"].map(|table| (format!("n FROM {table}"), "1; 2; 3; 4")),
    );
}

#[tokio::test]
async fn a_save_over_a_change_that_the_author_has_not_seen_is_refused() {
    let lake = numbers(filled("src", "copy", "", ""));
    let server = lake.serve();
    let answer = edited(
        &server,
        json!([{"edit": "set", "entry": entry("dataObjects.copy"), "path": ["zone"], "value": "access"}]),
    )
    .await;
    let theirs = format!("# A note.\n{}", lake.read("config/pipeline.conf"));
    lake.configure(&theirs);

    assert_mentions(&post(&server, "save", answer["draft"].clone()).await.problem(409), &["config/pipeline.conf"]);
    assert_eq!(lake.read("config/pipeline.conf"), theirs);

    let merged = post(&server, "edit", json!({"draft": answer["draft"]})).await.json();
    assert_eq!(post(&server, "save", merged["draft"].clone()).await.status, 204);
    assert_eq!(
        lake.read("config/pipeline.conf"),
        theirs.replace("TableDataObject\n", "TableDataObject\nzone = access\n")
    );
}

#[tokio::test]
async fn a_connection_test_says_what_is_wrong_and_tells_no_secret() {
    let (database, lake) = (Database::postgres(), TestLake::new());
    database.execute("CREATE TABLE ships (id int, name text)");
    declare(
        &lake,
        &[
            database.connection(),
            object("JdbcTable", "ships", "connectionId = db"),
            object("JdbcTable", "boats", "connectionId = db"),
        ],
    );
    let server = lake.serve();
    let test = async |path: &str| post(&server, "test", json!({"entry": entry(path)})).await.json();

    assert_eq!(test("connections.db").await["works"], true);
    assert_eq!(
        test("dataObjects.ships").await,
        json!({"works": true, "message": "The table is there, and has 2 columns."})
    );
    assert_mentions(&test("dataObjects.boats").await.to_string(), &["\"works\":false", "has no table boats"]);

    declare(&lake, &[database.connection_with_password("wrong-sesame")]);
    let (refused, text) =
        (test("connections.db").await, post(&server, "text", json!({"file": "config/pipeline.conf"})).await.json());
    assert_mentions(&refused.to_string(), &["\"works\":false", "password"]);
    assert!(!format!("{refused}{text}").contains("wrong-sesame"), "{refused}{text}");
}
