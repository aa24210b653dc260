//! `limna catalog check` and `limna catalog export`, and the pages that come with Limna.

use serde_json::json;

use super::each;
use crate::pipelines::kit::{csv, declare, files_in, filled, select};
use crate::support::{Server, TestLake, assert_mentions, eventually};

fn project() -> TestLake {
    let lake = TestLake::new();
    let speeds = filled(
        "fixes",
        "speeds",
        "metadata.description = \"In <b>km/h</b>.\"",
        &select("select ship, knots * 1.852 kmh from fixes"),
    );
    declare(&lake, &[csv("fixes", "ship string, knots double"), speeds]);
    lake
}

#[test]
fn a_check_needs_no_data_and_fails_until_the_pages_are_right() {
    let lake = project();
    lake.write("catalog-docs/dataObjects/speeds.md", "See [the rules](../rules.md).\n\n@column knots How fast.\n");
    lake.write("catalog-docs/dataObjects/gone.md", "It was here once.\n");
    let ran = lake.run(&["catalog", "check"]);
    assert_eq!(ran.status, 1);
    assert_mentions(
        &ran.stdout,
        &[
            "speeds.md, line 1",
            "no catalog-docs/rules.md",
            "speeds.md, line 3",
            "no column knots",
            "no data object gone",
            "Nothing says what fixes holds",
        ],
    );
    assert_mentions(&ran.stderr, &["3 faults and 1 undocumented data object"]);

    lake.write("catalog-docs/dataObjects/speeds.md", "@column kmh How fast.\n");
    std::fs::remove_file(lake.path().join("catalog-docs/dataObjects/gone.md")).unwrap();
    assert_eq!(
        (lake.run(&["catalog", "check"]).status, lake.run(&["catalog", "check", "--allow-undocumented"]).status),
        (1, 0)
    );
    lake.write("description/dataObjects/fixes.md", "As received, for @dataObject speeds.\n");
    let server = lake.serve();
    assert_eq!(lake.run(&["catalog", "check"]).status, 0);
    lake.write("config/broken.conf", "dataObjects {");
    assert_mentions(&lake.run(&["catalog", "check"]).stderr, &["broken.conf"]);
    server.stop();
}

#[test]
fn an_export_is_a_whole_site_and_touches_only_its_own_files() {
    let lake = project();
    lake.write("catalog-docs/glossary/knot.md", "See [[speeds]]. <script>alert(1)</script>\n");
    lake.write("catalog-docs/old.md", "Soon gone.\n");
    let site = lake.path().join("site");
    let export = || lake.run(&["catalog", "export", site.to_str().unwrap()]);
    assert_eq!(export().status, 0);
    lake.write("site/CNAME", "docs.example");
    std::fs::remove_file(lake.path().join("catalog-docs/old.md")).unwrap();
    assert_eq!(export().status, 0);
    assert!(site.join("CNAME").exists() && !site.join("old.html").exists());

    assert_mentions(
        &lake.read("site/dataObjects/speeds.html"),
        &["In &lt;b&gt;km/h", "<code>kmh</code>", "<svg", "glossary/knot.html"],
    );
    let mut links = 0;
    for name in files_in(&lake, "site").into_iter().filter(|name| name.ends_with(".html")) {
        let html = lake.read(&format!("site/{name}"));
        assert!(!html.contains("<script"), "{name}");
        for target in html
            .split("href=\"")
            .skip(1)
            .filter_map(|rest| rest.split(['"', '#']).next())
            .filter(|target| !target.is_empty() && !target.starts_with("https:"))
        {
            assert!(site.join(&name).with_file_name(target).is_file(), "{name} links to {target}");
            links += 1;
        }
    }
    assert!(links > 100);
    assert_mentions(&lake.run(&["catalog", "export", lake.path().to_str().unwrap()]).stderr, &["has other files"]);
}

#[tokio::test]
async fn the_demos_catalog_is_sound_describes_every_column_and_all_its_queries_run() {
    let lake = TestLake::new();
    let server = Server::start(lake.command(&["serve", "--demo", "--listen", "127.0.0.1:0"]));
    eventually("the pipeline has run", async || {
        server.rows("SELECT version FROM system.objects WHERE object = 'port-traffic'").await != json!([[null]])
    })
    .await;
    eventually("the continuous actions have started", async || {
        server.rows("SELECT count(backlog) FROM system.feeds WHERE kind = 'action'").await == json!([[2]])
    })
    .await;
    let report = server.ask("catalog/check", &[]).await.json();
    assert_eq!((&report["faults"], &report["undocumented"]), (&json!([]), &json!([])));
    let mut queries = 0;
    for path in each(&server.ask("catalog", &[]).await.json()["pages"], "/path").as_array().unwrap() {
        let page = server.ask(&format!("catalog/pages/{}", path.as_str().unwrap()), &[]).await.json();
        assert!(page["text"].is_string(), "{path} has no file");
        page["columns"]
            .as_array()
            .unwrap()
            .iter()
            .for_each(|column| assert_ne!(column["html"], "", "{path} {}", column["name"]));
        for sql in page["blocks"].as_array().unwrap().iter().filter_map(|block| block["sql"].as_str()) {
            let answer = server.query(sql, "application/json").await;
            assert_eq!(answer.status, 200, "{path}: {}", answer.text());
            queries += 1;
        }
    }
    assert!(queries > 20);
}
