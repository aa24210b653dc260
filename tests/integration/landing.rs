use std::io::Write;

use serde_json::json;

use crate::support::{TestLake, eventually, fixes};

#[tokio::test]
async fn a_file_is_taken_in_once_it_is_whole_and_then_removed() {
    let lake = TestLake::new();
    let server = lake.serve();
    let slow = lake.write("landing/ships/slow.jsonl", fixes(0..10));
    let mut writer = std::fs::File::options().append(true).open(&slow).unwrap();
    let unfinished = lake.write("landing/ships/download.jsonl.part", fixes(100..110));

    // These come later and are taken first, which shows that the others were passed over and not just not reached.
    let taken = [lake.write("landing/tables.csv", "a,b\nx,2\n"), lake.write("landing/unreadable.csv", "a,b\n\"x\n2\n")];
    eventually("the whole files are gone", async || taken.iter().all(|path| !path.exists())).await;
    assert_eq!(server.rows("SELECT * FROM tables").await, json!([["x", 2]]));
    assert_eq!(server.rows("SELECT source, status FROM raw.unreadable_source").await, json!([["landing", "failed"]]));
    if cfg!(target_os = "linux") {
        let waiting = server.rows("SELECT path FROM landing.files ORDER BY path").await;
        assert_eq!(waiting, json!([["ships/download.jsonl.part"], ["ships/slow.jsonl"]]));
        writer.write_all(fixes(10..20).as_bytes()).unwrap();
        drop(writer);
        eventually("the slow file is gone", async || !slow.exists()).await;
        assert_eq!(
            server.rows("SELECT (SELECT count(*) FROM ships) AS ships, count(*) FROM ships_source").await,
            json!([[20, 1]])
        );
    }
    assert!(unfinished.exists());
}
