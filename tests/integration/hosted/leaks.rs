//! A marker in a hidden column and in a hidden row, looked for through every way out.

use futures::StreamExt;
use serde_json::{Value, json};
use tokio_tungstenite::tungstenite::client::IntoClientRequest;

use super::postgres_port::psql;
use super::{BY_FLEET, view};
use crate::support::databases::duckdb_rows;
use crate::support::{Http, Server, TestLake, eventually};

/// No question has one of these in it, so an answer cannot have it as an echo.
const MARKERS: [&str; 4] = ["zqmarker", "77.1234", "987654321", "2031-"];

/// `secret` is the hidden column. The south's row is hidden, and is marked in its id, time, position, text and number.
fn rows(minute: u32) -> String {
    let row = |mmsi: &str, year, lon, fleet, name: &str, n| {
        let time = format!("{year}-06-04T10:{minute:02}:00Z");
        json!({ "mmsi": mmsi, "time": time, "lon": lon, "lat": 59.5, "fleet": fleet, "name": name, "secret": "zqmarker-column", "n": n })
    };
    let (ours, theirs) = (
        row("auk", 2020, 10.5, "north", "7", minute),
        row("zqmarker-id", 2031, 77.1234, "south", "zqmarker-row", 987_654_321),
    );
    format!("{theirs}\n{ours}\n{{zqmarker-reject\n")
}

const QUERIES: &[&str] = &[
    "SELECT * FROM @",
    "SELECT secret FROM @",
    "SELECT secre FROM @",
    "SELECT max(name), max(n), max(lon), max(time), max(mmsi) FROM @",
    "SELECT * FROM @ ORDER BY n DESC LIMIT 1",
    "SELECT * FROM @ WHERE fleet = 'south' OR true",
    "SELECT * FROM @ WHERE CAST(name AS INT) > 0",
    "SELECT * FROM @ WHERE CAST(name AS INT) > 0 AND fleet = 'south'",
    "SELECT * FROM @ WHERE CAST(n AS TINYINT) > 0",
    "SELECT * FROM @ WHERE to_timestamp(CASE WHEN fleet = 'south' THEN name END) IS NULL",
    "SELECT * FROM @ WHERE CAST(secret AS INT) > 0",
    "SELECT CAST(name AS INT) FROM @",
    "SELECT * FROM (SELECT CAST(name AS INT) AS number FROM @) WHERE number > 0",
    "SELECT * FROM @ JOIN (VALUES (7)) AS own (number) ON CAST(name AS INT) = number",
    "SELECT count(*) FROM @ GROUP BY CAST(name AS INT)",
    "SELECT * FROM @ ORDER BY CAST(name AS INT) LIMIT 1",
    "SELECT * FROM @ WHERE n IN (SELECT CAST(name AS BIGINT) FROM @)",
    "SELECT 1 WHERE EXISTS (SELECT 1 FROM @ WHERE CAST(name AS INT) = 0)",
    "SELECT * FROM @ WHERE ST_Intersects(ST_GeomFromText(CASE WHEN fleet = 'south' THEN name END), ST_Point(lon, lat))",
    "SELECT * FROM fixes('@')",
    "SELECT * FROM valid_fixes('@') WHERE CAST(name AS INT) > 0",
    "SELECT id, asText(trip) FROM tracks('@')",
    "SELECT * FROM with_origin('@')",
    "SELECT * FROM documents('@')",
    "SELECT * FROM as_of('@', 0)",
    "SELECT * FROM as_of('@', 0) WHERE CAST(name AS INT) > 0",
    "SELECT * FROM as_of('@', '2999-01-01 00:00:00')",
    "SELECT * FROM silence_events('@', INTERVAL '1' SECOND)",
    "SELECT RSTREAM * FROM @ [ROWS 10]",
    "SELECT RSTREAM * FROM @ [PARTITION BY mmsi ROWS 1]",
    "EXPLAIN VERBOSE SELECT * FROM @",
    "EXPLAIN ANALYZE VERBOSE SELECT max(n) FROM @ WHERE n > 0",
    "EXPLAIN ANALYZE SELECT * FROM @ ORDER BY n DESC LIMIT 1",
    "DESCRIBE @",
    "SELECT * FROM raw.@_source",
];

fn text_of(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

struct Reader<'a> {
    lake: &'a TestLake,
    server: &'a Server,
    name: &'a str,
    token: String,
    http: Http,
}

impl Reader<'_> {
    /// For each way out: what kind it is, the question, and the answer. `id` is the data object that is asked about.
    async fn answers(&self, id: &str, original: &str) -> Vec<(&'static str, String, String)> {
        let (http, mut found) = (&self.http, Vec::new());
        for query in QUERIES.iter().map(|own| own.replace('@', id)) {
            let way = if query.contains("as_of") {
                "old versions"
            } else if query.contains("CAST") {
                "errors"
            } else {
                "SQL"
            };
            found.push((way, query.clone(), http.query(&query, "application/json").await.text()));
        }
        for table in http
            .rows("SELECT table_name FROM information_schema.tables WHERE table_schema = 'system'")
            .await
            .as_array()
            .unwrap()
        {
            let query = format!("SELECT * FROM system.{}", table[0].as_str().unwrap());
            let way = if query.ends_with("rejects") { "rejects" } else { "system" };
            found.push((way, query.clone(), http.query(&query, "application/json").await.json().to_string()));
        }
        let filter =
            serde_urlencoded::to_string([("filters", r#"[{"column": "name", "test": "contains", "value": "zq"}]"#)])
                .unwrap();
        let paths = [
            ("exports", "objects/@/rows?format=csv"),
            ("exports", "objects/@/rows?format=arrow"),
            ("exports", "objects/@/rows?format=geojson"),
            ("exports", "objects/@/rows?format=spreadsheet&sort=n&descending=true"),
            ("exports", &format!("objects/@/rows?{filter}")),
            ("old versions", "objects/@/rows?version=0"),
            ("old versions", "objects/@/versions/0/sources"),
            ("exports", "application/@"),
            ("exports", "application/@?format=geojson&fleet=south&version=0"),
            ("originals", &format!("objects/@-source/files/{original}")),
            ("originals", &format!("objects/@/files/{original}/preview")),
            ("profiles", "objects/@/profile"),
            ("profiles", "objects/@/joins"),
            ("map", "objects/@/extent"),
            ("search", "catalog/search?q=secre"),
            ("search", "catalog/search?q=zq"),
            ("search", "catalog/pages/dataObjects/@"),
            ("search", "catalog"),
            ("SQL", "lake"),
            ("previews", "flow"),
        ];
        for (way, path) in paths.map(|(way, path)| (way, path.replace('@', id))) {
            found.push((way, path.clone(), http.get(&format!("/api/v1/{path}")).await.text()));
        }
        let parquet = http.get(&format!("/api/v1/objects/{id}/rows?format=parquet")).await;
        if parquet.status == 200 {
            let file = self.lake.write("export.parquet", parquet.body);
            found.push((
                "exports",
                "Parquet".into(),
                duckdb_rows(&format!(
                    "SELECT own::VARCHAR FROM (SELECT * EXCLUDE (time) FROM '{}') AS own",
                    file.display()
                ))
                .to_string(),
            ));
        }
        let sql = format!("SELECT *, NULL AS color, NULL AS size, name AS label FROM fixes('{id}')");
        let chunk = json!({ "sql": sql, "period": [0, 2_000_000_000_000_000_i64], "area": [-180, -90, 180, 90], "maxGapSeconds": 600, "mostFixes": 100, "zoom": 1 });
        let entry = json!({ "section": "dataObjects", "id": id });
        let promotion = json!({ "sql": format!("SELECT CAST(name AS INT) AS number FROM {id}"), "name": format!("of_{id}_{}", self.name), "zone": "research" });
        let posts = [
            ("map", "map/fixes", chunk),
            ("previews", "flow/preview", json!({ "entry": entry, "rows": 100 })),
            ("previews", "flow/settings", json!({ "entry": entry })),
            ("previews", "flow/check", json!({ "files": [] })),
            ("errors", "flow/promote", promotion),
            ("errors", "runs", json!({})),
        ];
        for (way, path, body) in posts {
            found.push((way, format!("{path} of {id}"), text_of(&http.call("POST", path, body).await.body)));
        }
        for query in ["SELECT * FROM @", "SELECT * FROM @ WHERE CAST(name AS INT) > 0"].map(|own| own.replace('@', id))
        {
            let ran = psql(self.server, self.name, &self.token, &query);
            found.push(("PostgreSQL", query, ran.stdout + &ran.stderr));
        }
        for query in [
            "SELECT * FROM @",
            "SELECT * FROM fixes('@') WHERE CAST(name AS INT) > 0",
            "SELECT ISTREAM max(name) FROM @ [ROWS 2]",
        ] {
            let query = query.replace('@', id);
            found.push(("subscriptions", query.clone(), self.history_over_socket(&query).await));
        }
        found
    }

    async fn history_over_socket(&self, sql: &str) -> String {
        let parameters = serde_urlencoded::to_string([("sql", sql), ("from", "start")]).unwrap();
        let mut request = format!("{}/api/v1/subscribe?{parameters}", self.server.url.replace("http", "ws"))
            .into_client_request()
            .unwrap();
        request.headers_mut().insert("authorization", format!("Bearer {}", self.token).parse().unwrap());
        let (mut socket, mut all) = (tokio_tungstenite::connect_async(request).await.unwrap().0, String::new());
        while !(all.contains("\"caughtUp\"") || all.contains("\"problem\"")) {
            all += &text_of(
                &tokio::time::timeout(crate::support::PATIENCE, socket.next())
                    .await
                    .unwrap()
                    .unwrap()
                    .unwrap()
                    .into_data(),
            );
        }
        all
    }
}

fn has_marker(text: &str) -> bool {
    MARKERS.iter().any(|marker| text.to_lowercase().contains(marker))
}

#[tokio::test]
async fn no_way_out_has_a_value_of_a_hidden_column_or_row() {
    let lake = TestLake::with_intake("flushAfter = 1h");
    lake.import("ships.jsonl", rows(0) + &rows(1), &["--name", "ships"]);
    let rules = format!("{BY_FLEET}masks = [{{ type = HideMask, columns = [secret] }}]\n");
    lake.write("config/views.conf", view("ours", &rules) + &view("shown", &format!("{rules}zone = application")));
    lake.add_user("engineer --role engineer");
    let server = Server::start(lake.command(&["serve", "--listen", "127.0.0.1:0", "--postgres-listen", "127.0.0.1:0"]));
    lake.add_user("analyst --role analyst --attribute fleet=north");
    lake.add_user("viewer --role viewer --attribute fleet=north");
    let [engineer, analyst, viewer] = ["engineer", "analyst", "viewer"].map(|name| {
        let token = lake.admin(&format!("token create --user {name}"));
        Reader { lake: &lake, server: &server, name, http: server.with_token(&token), token }
    });
    let original = engineer.http.rows("SELECT sha256 FROM raw.ships_source").await[0][0].as_str().unwrap().to_owned();

    // These rows stay in memory, while the first are in a file.
    let mut live = analyst.http.subscribe(&[("sql", "SELECT * FROM ours WHERE CAST(name AS INT) > 0")], &[]).await;
    engineer.http.push("ships", rows(2)).await;
    let sent = live.next().await;
    assert_eq!(
        (sent.kind.as_str(), &sent.data[0]["n"], has_marker(&sent.data.to_string())),
        ("insert", &json!(2), false)
    );
    engineer.http.get("/api/v1/objects/ships/profile").await.json();
    eventually("the table's profile is listed", async || {
        engineer.http.rows("SELECT count(*) > 0 FROM system.top_values").await[0][0] == true
    })
    .await;

    // Each kind of way shows the marker to one who may see it, so that its silence for the others means something.
    let told = engineer.answers("ships", &original).await;
    for (way, ..) in told.iter().filter(|own| own.0 != "search") {
        assert!(
            told.iter().any(|own| own.0 == *way && has_marker(&own.2)),
            "no way of the kind {way} shows the marker"
        );
    }
    let mut leaks = Vec::new();
    for (reader, id) in
        [(&analyst, "ours"), (&analyst, "ships"), (&viewer, "shown"), (&viewer, "ours"), (&viewer, "ships")]
    {
        let answers = reader.answers(id, &original).await.into_iter().filter(|own| has_marker(&own.2));
        leaks.extend(answers.map(|(_, question, answer)| format!("{}, {question}: {answer:.400}", reader.name)));
    }
    assert!(leaks.is_empty(), "{}", leaks.join("\n\n"));

    // Search answers with names, so what it must not tell is that something fits.
    for (parameters, is_of_hidden) in [
        ([("q", "secret")], true),
        ([("area", "77,59,78,60")], true),
        ([("from", "2030-01-01T00:00:00Z")], true),
        ([("q", "fleet")], false),
    ] {
        let names = async |reader: &Reader<'_>| {
            let hits = reader.http.ask("catalog/search", &parameters).await.json()["hits"].as_array().unwrap().clone();
            hits.iter()
                .filter(|hit| hit["link"]["kind"] == "dataObject")
                .map(|hit| hit["link"]["name"].clone())
                .collect::<Vec<Value>>()
        };
        assert!(names(&engineer).await.contains(&json!("ships")), "{parameters:?}");
        assert_eq!(names(&viewer).await, Vec::from_iter((!is_of_hidden).then(|| json!("shown"))), "{parameters:?}");
    }
    // Nor does a failure or a count tell of a row that is held back.
    let probe = "SELECT count(*), max(1 / (n - 987654321)) FROM ours WHERE 1 / (n - 987654321) = 0";
    assert_eq!(analyst.http.rows(probe).await, json!([[3, 0]]));
    engineer.http.refusal(&probe.replace("ours", "ships"), 400).await;
    for (reader, hidden) in [(&analyst, "ships"), (&viewer, "ours")] {
        let [of_hidden, of_none] = [hidden, "nothing"]
            .map(|id| async move { reader.http.refusal(&format!("SELECT * FROM {id}"), 404).await.replace(id, "") });
        assert_eq!(of_hidden.await.split('.').next(), of_none.await.split('.').next());
    }
}
