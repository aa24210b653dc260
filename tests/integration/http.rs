use arrow::ipc::reader::StreamReader;
use serde_json::json;

use crate::support::{TestLake, assert_mentions, fixes};

#[tokio::test]
async fn json_keeps_order_nulls_and_exact_values() {
    let lake = TestLake::new();
    let server = lake.serve();
    let sql =
        "SELECT 9007199254740993 AS z, CAST(1.5 AS DECIMAL(5, 2)) AS a, CAST('NaN' AS DOUBLE) AS nan, NULL AS nothing,
               arrow_cast('2020-06-04T12:00:00+02:00', 'Timestamp(Second, Some(\"+02:00\"))') AS t, a.x, b.x
               FROM (SELECT 1 AS x) a, (SELECT 2 AS x) b";
    assert_eq!(
        server.query(sql, "*/*").await.text(),
        r#"[{"z":9007199254740993,"a":"1.50","nan":null,"nothing":null,"t":"2020-06-04T10:00:00Z","x":1,"x_2":2}]"#
    );
    assert_eq!(server.query("SELECT 1 WHERE false", "application/json").await.text(), "[]");
}

#[tokio::test]
async fn accept_chooses_csv_geojson_or_arrow() {
    let lake = TestLake::new();
    let server = lake.serve();
    server.push("ships", fixes([0])).await;
    let sql = "SELECT t, lon, lat, 'a,\"b\"' AS text, '' AS empty, NULL AS nothing FROM fixes('ships')";

    assert_eq!(
        server.query(sql, "application/json;q=0.5, text/csv").await.text(),
        "t,lon,lat,text,empty,nothing\n2020-09-13T12:26:40Z,10.5,59.5,\"a,\"\"b\"\"\",\"\",\n"
    );
    let geojson = server.query(sql, "application/geo+json").await.json();
    assert_eq!(geojson["features"][0]["geometry"], json!({ "type": "Point", "coordinates": [10.5, 59.5] }));
    assert_eq!(geojson["features"][0]["properties"]["t"], "2020-09-13T12:26:40Z");
    let arrow = server.query(sql, "application/vnd.apache.arrow.stream").await;
    assert_eq!(
        StreamReader::try_new(&arrow.body[..], None).unwrap().map(|batch| batch.unwrap().num_rows()).sum::<usize>(),
        1
    );

    assert_mentions(&server.query("SELECT 1", "application/geo+json").await.problem(400), &["lon and lat"]);
    assert_mentions(&server.query("SELECT 1", "image/png").await.problem(406), &["text/csv"]);
}

#[tokio::test]
async fn a_web_page_cannot_reach_the_server() {
    let lake = TestLake::new();
    let server = lake.serve();
    let with = async |header| server.send("POST", "/api/v1/sql", &[header], r#"{"sql": "SELECT 1"}"#).await;

    for header in [
        ("host", "rebound.example"),
        ("host", "127.0.0.1.example"),
        ("origin", "http://example.com"),
        ("origin", "null"),
        ("origin", "http://127.0.0.1:1"),
        ("sec-fetch-site", "cross-site"),
    ] {
        with(header).await.problem(403);
    }
    with(("authorization", "Bearer of-another-server")).await.problem(401);
    assert_eq!(with(("origin", &server.url)).await.status, 200);
    assert_eq!(with(("host", "localhost:9")).await.status, 200);

    let ran = TestLake::new().run(&["serve", "--listen", "0.0.0.0:0"]);
    assert_eq!(ran.status, 1);
    assert_mentions(&ran.stderr, &["no users"]);
}

#[tokio::test]
async fn the_openapi_document_lists_routes_that_answer_and_refers_to_nothing_missing() {
    let lake = TestLake::new();
    let server = lake.serve();
    let reply = server.get("/api/v1/openapi.json").await;
    let document = reply.json();
    let paths = document["paths"].as_object().unwrap();
    for path in ["/api/v1/sql", "/api/v1/streams/{name}", "/api/v1/subscribe", "/healthz", "/metrics"] {
        assert!(paths.contains_key(path), "{path}");
    }
    for (path, methods) in paths {
        for method in methods.as_object().unwrap().keys() {
            let reply = server.send(&method.to_uppercase(), &path.replace(['{', '}'], ""), &[], "").await;
            assert!(
                [200, 204].contains(&reply.status) || !reply.problem(reply.status).contains("openapi.json lists"),
                "{method} {path}"
            );
        }
    }
    for reference in reply.text().split("#/components/schemas/").skip(1) {
        let name = reference.split('"').next().unwrap();
        assert!(document["components"]["schemas"][name].is_object(), "{name}");
    }
}

#[tokio::test]
async fn a_missing_asset_is_a_404_and_not_the_index_page() {
    let lake = TestLake::new();
    let server = lake.serve();
    let index = server.get("/").await;
    assert_mentions(&index.text(), &["<title>Limna</title>"]);
    let unchanged = server.send("GET", "/", &[("if-none-match", index.headers["etag"].to_str().unwrap())], "").await;
    assert_eq!((unchanged.status, unchanged.headers.get("content-security-policy")), (304, None));
    assert_eq!(server.get("/limna_bg.wasm").await.headers["content-type"], "application/wasm");
    for path in ["/basemap/none.pbf", "/js/../index.html", "/api/v1/none"] {
        server.get(path).await.problem(404);
    }
    server.get("/api/v1/sql").await.problem(405);
}

#[tokio::test]
async fn a_query_that_is_too_long_too_deep_or_too_hungry_leaves_the_server_standing() {
    let lake = TestLake::new();
    lake.write("config/lake.conf", "global.query.memoryLimit = 32MiB");
    let server = lake.serve();
    assert_mentions(&server.query(&format!("SELECT 1{}", " ".repeat(300_000)), "*/*").await.problem(413), &["256 KiB"]);
    server.query(&format!("SELECT {}1{}", "(".repeat(5_000), ")".repeat(5_000)), "*/*").await.problem(400);
    let hungry = "SELECT count(*) FROM range(3000000) a JOIN range(3000000) b ON CAST(a.value AS VARCHAR) = CAST(b.value AS VARCHAR)";
    assert_mentions(&server.query(hungry, "*/*").await.problem(413), &["global.query.memoryLimit"]);
    assert_eq!(server.rows("SELECT 1").await, json!([[1]]));
}
