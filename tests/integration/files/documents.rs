//! Records of differing shapes: asked by path, described, and mapped to rows and back.

use fastrand::Rng;
use serde_json::{Value, json};

use crate::pipelines::kit::{action, assert_tables, declare, filled, folder, table};
use crate::support::{TestLake, assert_mentions};

const VOYAGES: &str = r#"{"id":1,"ship":{"name":"Tern","size":{"m":90}},"legs":[{"port":"OSL","stops":[{"min":5},{"min":7}]},{"port":"KEL"}]}
{"id":2,"ship":"unknown","legs":[],"note":null}
{"id":3,"ship":{"name":"Auk"},"legs":[{"port":"OSL","stops":[{"min":1.5}]}],"tags":["ice","night"]}
"#;

fn lake_with_voyages() -> TestLake {
    let lake = TestLake::new();
    lake.import("voyages.jsonl", VOYAGES, &["--documents"]);
    lake.import("ports.csv", "code,city\nOSL,Oslo\nKEL,Kiel\n", &[]);
    lake
}

#[test]
fn documents_are_kept_whole_and_selected_projected_joined_and_unnested_by_path() {
    let lake = lake_with_voyages();
    assert_eq!(lake.rows("SELECT document FROM voyages"), VOYAGES.lines().map(|line| json!([line])).collect::<Value>());
    let legs = "(SELECT document, unnest(document.legs) AS leg FROM voyages) v";
    for (query, expected) in [
        ("SELECT document.ship.name FROM voyages WHERE document.ship.size.m > 50".to_owned(), json!([["Tern"]])),
        ("SELECT document.legs[2].port, document.tags[1] FROM voyages".into(), json!([["KEL", null], [null, null], [null, "ice"]])),
        (
            format!("SELECT city, count(*) FROM {legs} JOIN ports ON v.leg.port = code GROUP BY city ORDER BY city"),
            json!([["Kiel", 1], ["Oslo", 2]]),
        ),
        (
            "SELECT a.document.ship.name AS a, b.document.ship.name AS b FROM voyages a
             JOIN voyages b ON a.document.legs[1].port = b.document.legs[1].port AND a.document.id::int < b.document.id"
                .into(),
            json!([["Tern", "Auk"]]),
        ),
        ("SELECT count(*) FROM voyages WHERE document_includes(document, '{\"legs\":[{\"port\":\"OSL\"}]}')".into(), json!([[2]])),
        (
            "SELECT document_columns(document.ship) FROM voyages WHERE document.id <> 2".into(),
            json!([["name string, size struct<m: bigint>"]]),
        ),
        (
            "SELECT document_columns(document.ship) OVER (ORDER BY document.id DESC) FROM voyages WHERE document.id <> 2".into(),
            json!([["name string"], ["name string, size struct<m: bigint>"]]),
        ),
        ("SELECT ship, note FROM flat_rows('voyages') WHERE id = 2".into(), json!([["unknown", null]])),
        ("SELECT * FROM documents('ports') LIMIT 1".into(), json!([[r#"{"code":"OSL","city":"Oslo"}"#]])),
        (
            "SELECT id, legs_index, stops_index, min FROM child_rows('voyages', 'legs.stops', 'id') ORDER BY 1, 2, 3".into(),
            json!([[1, 1, 1, 5.0], [1, 1, 2, 7.0], [3, 1, 1, 1.5]]),
        ),
        (
            "SELECT type, value_count, parent_count FROM system.paths WHERE object = 'voyages' AND path IN ('document.ship', 'document.legs[].stops') ORDER BY type".into(),
            json!([["array", 2, 3], ["object", 2, 3], ["string", 1, 3]]),
        ),
    ] {
        assert_eq!(lake.rows(&query), expected, "{query}");
    }
    assert_eq!(lake.rows("SELECT document.ship.size.m - document.id FROM voyages LIMIT 1"), json!([[89.0]]));
    assert_mentions(
        &lake.run(&["sql", "SELECT document.id > document.ship.size.m FROM voyages"]).stderr,
        &["::double"],
    );
    assert_mentions(&lake.run(&["sql", "SELECT * FROM child_rows('voyages', 'logs', 'id')"]).stderr, &["logs", "legs"]);
}

#[tokio::test]
async fn a_window_of_documents_is_asked_by_path() {
    let lake = TestLake::new();
    let settings = "documents = true\ncolumns.t { of = [document], path = sent.at, type = timestamp }";
    lake.configure(&crate::live::stream("events", settings, "eventTime.column = t"));
    let server = lake.serve();
    let event = |(second, kind): (u32, Value)| {
        json!({ "sent": { "at": format!("2024-06-03T10:00:{second}Z") }, "what": kind }).to_string() + "\n"
    };
    let events = [
        (10, json!({ "port": "KEL" })),
        (40, json!({ "port": "OSL" })),
        (45, json!("ping")),
        (50, json!({ "port": "OSL", "late": true })),
    ];
    server.push("events", events.map(event).concat()).await;
    let recent = "SELECT document.what.port AS port, count(*) FROM events [PAST 30 SECONDS] GROUP BY 1 ORDER BY 1";
    assert_eq!(server.rows(recent).await, json!([["OSL", 2], [null, 1]]));
}

#[test]
fn transformers_make_parent_and_child_tables_flat_rows_and_documents() {
    let lake = TestLake::new();
    lake.write("files/src/a.jsonl", VOYAGES.replace("\"unknown\"", "null"));
    let legs = "array<struct<port: string, stops: array<struct<min: double>>>>";
    let to_tables = format!(
        "inputIds = [src], outputIds = [voyages, legs, stops]
         transformers = [{{
           type = DocumentsToTablesTransformer, key = [id], parent = voyages, children {{ legs = legs, stops = \"legs.stops\" }}
           documents {{ legs = \"{legs}\", ship = \"struct<name: string, size: struct<m: int>>\" }}
         }}]"
    );
    let to_documents = "transformers = [{ type = RowsToDocumentsTransformer, keep = [id] }]";
    let to_rows = "transformers = [{ type = DocumentsToRowsTransformer, schema = \"port string\" }]";
    declare(
        &lake,
        &[
            folder("Detected", "src", ""),
            ["voyages", "legs", "stops"].map(|id| table(id, "")).concat(),
            action("CustomDataFrame", "split", &to_tables),
            filled("legs", "packed", "", to_documents),
            filled("packed", "unpacked", "", to_rows),
        ],
    );
    lake.succeed(&[]);
    assert_tables(
        &lake,
        &[
            ("id, ship_name, ship_size_m FROM voyages", "1 Tern 90; 2 null null; 3 Auk null"),
            ("id, legs_index, port FROM legs", "1 1 OSL; 1 2 KEL; 3 1 OSL"),
            ("id, legs_index, stops_index, min FROM stops", "1 1 1 5.0; 1 1 2 7.0; 3 1 1 1.5"),
            ("document FROM packed WHERE id = 3", r#"{"id":3,"legs_index":1,"port":"OSL"}"#),
            ("id, port FROM unpacked", "1 OSL; 1 KEL; 3 OSL"),
        ],
    );
}

/// A type as a `schema` has it, and a maker of its values as SQL.
type Column = (String, Box<dyn Fn(&mut Rng) -> String>);

fn any_column(random: &mut Rng, depth: u32) -> Column {
    let one_of = |name: &str, sql_type: &'static str, values: &'static [&'static str]| -> Column {
        let value = move |random: &mut Rng| match random.choice(values).filter(|_| random.u8(..6) > 0) {
            Some(value) => format!("CAST('{}' AS {sql_type})", value.replace('\'', "''")),
            None => format!("CAST(NULL AS {sql_type})"),
        };
        (name.to_owned(), Box::new(value))
    };
    match random.u8(..if depth == 0 { 7 } else { 10 }) {
        0 => one_of("bigint", "BIGINT", &["0", "-9223372036854775808", "9007199254740993"]),
        1 => one_of("double", "DOUBLE", &["0.1", "1", "-1e300", "5e-324", "0.30000000000000004", "NaN", "-inf"]),
        2 => one_of(
            "string",
            "VARCHAR",
            &["", " ", "007", "null", "a \"b\"\\\n'", "Ærø 🚢", "{\"a\": 1}", "[1", "true", "2020-01-01"],
        ),
        3 => one_of("boolean", "BOOLEAN", &["true", "false"]),
        4 => one_of("date", "DATE", &["1969-12-31", "2024-02-29"]),
        5 => one_of("timestamp", "TIMESTAMP WITH TIME ZONE", &["1901-12-13T20:45:52.207343Z", "2024-02-29T00:00:00Z"]),
        6 => one_of("decimal(30,4)", "DECIMAL(30,4)", &["-0.0001", "12345678901234567890123456.7891"]),
        7 => {
            let (item, value) = any_column(random, depth - 1);
            let list = move |random: &mut Rng| {
                format!("array_slice([{}, {}], 1, {})", value(random), value(random), random.u8(..3))
            };
            (format!("array<{item}>"), Box::new(list))
        }
        _ => {
            let [(a, first), (b, second)] = [(); 2].map(|()| any_column(random, depth - 1));
            (
                format!("struct<a: {a}, b: {b}>"),
                Box::new(move |random| format!("named_struct('a', {}, 'b', {})", first(random), second(random))),
            )
        }
    }
}

#[tokio::test]
async fn rows_to_documents_and_back_is_the_identity() {
    let (lake, mut random) = (TestLake::new(), Rng::with_seed(9));
    let server = lake.serve();
    for _ in 0..40 {
        let columns: Vec<Column> = (0..random.usize(1..5)).map(|_| any_column(&mut random, 2)).collect();
        let listed = |item: &mut dyn FnMut(usize, &Column) -> String| {
            columns.iter().enumerate().map(|(index, column)| item(index, column)).collect::<Vec<_>>().join(", ")
        };
        let mut row = |n| {
            format!(
                "SELECT {n} AS n, named_struct({}) AS r",
                listed(&mut |index, (_, value)| format!("'c{index}', {}", value(&mut random)))
            )
        };
        let rows = (0..4).map(&mut row).collect::<Vec<_>>().join(" UNION ALL ");
        let schema = listed(&mut |index, (name, _)| format!("c{index} {name}"));
        let back = format!(
            "from_document(to_document(r), 'struct<{}>')",
            listed(&mut |index, (name, _)| format!("c{index}: {name}"))
        );
        // As CSV too, which tells NaN from null where JSON does not.
        for media_type in ["application/json", "text/csv"] {
            let mut answers = Vec::new();
            for value in [&back, "r"] {
                let columns = listed(&mut |index, _| format!("v['c{index}'] AS c{index}"));
                let query = format!("SELECT {columns} FROM (SELECT n, {value} AS v FROM ({rows})) ORDER BY n");
                let reply = server.query(&query, media_type).await;
                assert_eq!(reply.status, 200, "{query}: {}", reply.text());
                answers.push(reply.text());
            }
            assert_eq!(answers[0], answers[1], "{schema}");
        }
    }
}
