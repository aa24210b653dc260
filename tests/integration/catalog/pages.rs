//! Reading and writing pages over HTTP.

use serde_json::{Value, json};

use super::each;
use crate::support::{Server, TestLake, assert_mentions, eventually};

const FILE: &str = "catalog-docs/dataObjects/ships.md";

fn lake_with(page: &str) -> (TestLake, Server) {
    let lake = TestLake::new();
    lake.import("ships.csv", "mmsi,knots\n1,2.5\n", &[]);
    lake.write(FILE, page);
    let server = lake.serve();
    (lake, server)
}

async fn page(server: &Server, path: &str) -> Value {
    server.ask(&format!("catalog/pages/{path}"), &[]).await.json()
}

async fn save(server: &Server, path: &str, base: Option<&str>, text: &str) -> Value {
    server.call("PUT", &format!("catalog/pages/{path}"), json!({"base": base, "text": text})).await.json()
}

#[tokio::test]
async fn an_edit_is_merged_with_one_from_outside_and_never_overwrites_it() {
    let base = "One.\n\nTwo.\n\nThree.\n";
    let (lake, server) = lake_with(&base.replace('\n', "\r\n"));
    assert_eq!(page(&server, "dataObjects/ships").await["text"], base);
    lake.write(FILE, "One.\r\n\r\nTwo.\r\n\r\nTheirs.\r\n");
    assert_eq!(page(&server, "dataObjects/ships").await["text"], "One.\n\nTwo.\n\nTheirs.\n");

    assert_eq!(
        save(&server, "dataObjects/ships", Some(base), "Mine.\n\nTwo.\n\nThree.\n").await["conflict"],
        Value::Null
    );
    let merged = "Mine.\r\n\r\nTwo.\r\n\r\nTheirs.\r\n";
    assert_eq!(lake.read(FILE), merged);
    let clash = save(&server, "dataObjects/ships", Some(base), "One.\n\nTwo.\n\nMine too.\n").await;
    assert_eq!(clash["conflict"]["places"], json!([["Mine too.\n", "Theirs.\n"]]));
    assert_ne!(save(&server, "dataObjects/ships", None, "I thought that it was new.\n").await["conflict"], Value::Null);
    assert_eq!(lake.read(FILE), merged);
}

#[tokio::test]
async fn a_columns_description_changes_only_its_own_lines() {
    let (lake, server) = lake_with("About ships.\n\n@column mmsi The id.\n\n## More\n");
    let describe = async |column: &str, base: &str, text: &str| {
        server
            .call("POST", "catalog/columns/dataObjects/ships", json!({"column": column, "base": base, "text": text}))
            .await
            .json()
    };
    assert_eq!(
        each(&describe("knots", "", "Over *ground*.").await["page"]["columns"], "/html")[1],
        "<p>Over <em>ground</em>.</p>\n"
    );
    let written = "About ships.\n\n@column mmsi The id.\n\n@column `knots` Over *ground*.\n\n## More\n";
    assert_eq!(lake.read(FILE), written);
    assert_eq!(describe("mmsi", "An older text.", "Mine.").await["conflict"]["places"], json!([["Mine.", "The id."]]));
    assert_eq!(lake.read(FILE), written);
}

#[tokio::test]
async fn a_page_has_its_facts_and_its_faults_and_follows_other_files() {
    let (lake, server) = lake_with("---\ntags: [a\n---\nIn [[knot]]s.\n\n```sql chart\nSELECT 1\n```\n");
    let found = page(&server, "dataObjects/ships").await;
    assert_eq!(
        (each(&found["blocks"], "/block"), each(&found["problems"], "/file")),
        (json!(["html", "sql"]), json!([FILE, FILE]))
    );
    assert_mentions(&found["problems"].to_string(), &["front matter", "Nothing is called knot"]);
    let facts = &found["facts"];
    assert_eq!(
        (&facts["object"]["rows"], &facts["version"], each(&facts["before"], "/name")),
        (&json!(1), &json!(0), json!(["load-ships"]))
    );

    let revision = server.ask("catalog/revision", &[]).await.json();
    lake.write("catalog-docs/glossary/knot.md", "A nautical mile an hour.\n");
    eventually("the new term is seen", async || server.ask("catalog/revision", &[]).await.json() != revision).await;
    assert_eq!(each(&page(&server, "glossary/knot").await["backlinks"], "/name"), json!(["ships"]));
    assert_eq!(page(&server, "dataObjects/ships").await["problems"].as_array().unwrap().len(), 1);
    assert_mentions(&server.ask("catalog/pages/dataObjects/shps", &[]).await.problem(404), &["Did you mean ships?"]);
}

#[tokio::test]
async fn nothing_outside_the_catalog_is_read_or_written() {
    let (lake, server) = lake_with("![](../logo.svg)\n");
    lake.write("catalog-docs/logo.svg", "<svg xmlns='http://www.w3.org/2000/svg' onload='alert(1)'/>");
    lake.write("catalog-docs/page.html", "<script>alert(1)</script>");
    lake.write("secret.md", "Not for the catalog.");
    #[cfg(unix)]
    for (target, link) in [("../secret.md", "leak.md"), ("../data/server.json", "leak.png"), ("../config", "out")] {
        std::os::unix::fs::symlink(target, lake.path().join("catalog-docs").join(link)).unwrap();
    }
    for (file, media_type) in [("logo.svg", "image/svg+xml"), ("page.html", "application/octet-stream")] {
        let headers = server.ask(&format!("catalog/files/catalog-docs/{file}"), &[]).await.headers;
        assert_eq!(headers["content-type"], media_type);
        assert_mentions(&format!("{headers:?}"), &["attachment;", "sandbox;", "nosniff"]);
    }
    for path in [
        "files/data/server.json",
        "files/catalog-docs/%2E%2E/data/server.json",
        "files/catalog-docs/leak.png",
        "pages/leak",
        "pages/..%2Fsecret",
    ] {
        server.ask(&format!("catalog/{path}"), &[]).await.problem(404);
    }
    let linked = ["leak", "out/new"].into_iter().filter(|_| cfg!(unix));
    for path in ["..%2Fsecret", "%2Ftmp%2Fnew", "a%5C..%5Cb", "dataObjects/nothing"].into_iter().chain(linked) {
        let status = server.call("PUT", &format!("catalog/pages/{path}"), json!({"text": "Overwritten."})).await.status;
        assert!((400..500).contains(&status), "{path}: {status}");
    }
    assert_eq!(lake.read("secret.md"), "Not for the catalog.");
    assert!(!lake.path().join("config/new.md").exists());
    server.call("PUT", "catalog/pages/long", json!({"text": "a".repeat((1 << 20) + 1)})).await.problem(413);
}
