//! Folders, patterns and archives.

use serde_json::json;

use super::{import, try_import, written};
use crate::pipelines::kit::{assert_tables, files_in};
use crate::support::{TestLake, assert_mentions, eventually, fixes};

#[test]
fn a_folder_gives_a_table_for_each_shape_of_file_and_a_pattern_picks_files() {
    let lake = TestLake::new();
    lake.write("survey/2023/fixes_1.jsonl", fixes(0..2));
    lake.write("survey/2024/fixes_2.jsonl", fixes(2..5));
    lake.write("survey/ports.csv", "port,berths\nOslo,4\n");
    lake.write("survey/README.txt", "What we saw, and where we saw it.\n");
    lake.write("survey/permit.pdf", "%PDF-1.7\n");
    lake.write("survey/.hidden.csv", "port,berths\nNowhere,0\n");
    assert_mentions(&import(&lake, lake.path().join("survey"), &[]).stderr, &["README.txt is left out"]);
    import(&lake, lake.path().join("survey/**/*_2.jsonl"), &["--name", "late"]);
    assert_tables(
        &lake,
        &[
            ("n FROM survey_fixes", "0; 1; 2; 3; 4"),
            ("port FROM survey_ports", "Oslo"),
            ("name, status FROM raw.survey_files_source", "permit.pdf kept"),
            ("n FROM late", "2; 3; 4"),
        ],
    );
    assert_mentions(&try_import(&lake, lake.path().join("survey/*.gpx"), &[]).stderr, &["No file matches"]);
}

#[test]
fn an_archive_reaches_nothing_outside_and_a_bomb_is_refused_by_name() {
    let lake = TestLake::new();
    let outside = tempfile::Builder::new().prefix("outside").tempdir().unwrap();
    let absolute = outside.path().join("escaped.csv");
    let archives = json!([
        { "name": "bomb.zip", "files": { "a.csv": ["a,1\n", 70_000_000] } },
        { "name": "paths.zip", "files": { "../../escaped.csv": "a,n\nx,1\n", absolute.to_str().unwrap(): "a,n\ny,2\n" } },
    ]);
    let files = written(&lake, "archives", archives);
    let refusal = try_import(&lake, &files[0], &[]);
    assert_eq!(refusal.status, 1);
    assert_mentions(&refusal.stderr, &["bomb.zip", "256 MiB", "limit"]);

    import(&lake, &files[1], &[]);
    assert_eq!(lake.rows("SELECT * FROM paths ORDER BY n"), json!([["x", 1], ["y", 2]]));
    assert!(!absolute.exists() && !files_in(&lake, "..").iter().any(|file| file.ends_with("escaped.csv")));
}

#[tokio::test]
async fn a_shapefile_in_landing_waits_for_its_companions_and_is_kept_with_them() {
    let lake = TestLake::new();
    let shapefile = written(&lake, "shapes", json!([{ "name": "pier", "wkt": "POINT(1 2)" }])).pop().unwrap();
    let server = lake.serve();
    let land = |ending: &str| {
        lake.write(&format!("landing/pier.{ending}"), std::fs::read(shapefile.with_extension(ending)).unwrap())
    };
    let (first, later) = (land("shp"), lake.write("landing/other.csv", "a,n\nx,1\n"));
    eventually("a later file is taken", async || !later.exists()).await;
    assert!(first.exists());

    let rest = ["cpg", "prj", "shx", "dbf"].map(land);
    eventually("all of it is taken", async || rest.iter().chain([&first]).all(|path| !path.exists())).await;
    server.stop();
    assert_eq!(lake.run(&["rebuild", "pier"]).status, 0);
    assert_eq!(lake.rows("SELECT label, ST_AsText(geometry) FROM pier"), json!([["Ærø", "POINT(1 2)"]]));
}
