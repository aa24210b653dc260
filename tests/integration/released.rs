//! Lakes that released versions have stored open whole. `tests/lakes/make` tells what is in them.

use std::process::Command;

use serde_json::json;

use crate::support::{TestLake, limna, repository};

fn unpacked(format: u32) -> TestLake {
    let (lake, packed) = (TestLake::vacant(), repository().join(format!("tests/lakes/format-{format}.tar.gz")));
    std::fs::remove_file(lake.path().join("hosting.conf")).ok();
    std::fs::create_dir_all(lake.path()).unwrap();
    assert!(Command::new("tar").arg("-xzf").arg(packed).arg("-C").arg(lake.path()).status().unwrap().success());
    lake
}

#[tokio::test]
async fn a_lake_of_each_released_format_has_its_rows_originals_states_and_users() {
    let new = tempfile::tempdir().unwrap();
    assert!(limna().arg("init").arg(new.path()).output().unwrap().status.success());
    let newest: u32 = std::fs::read_to_string(new.path().join("data/format-version")).unwrap().trim().parse().unwrap();
    for lake in (1..=newest).map(unpacked) {
        let fixes = json!([["1", 59.0], ["1", 59.1], ["2", 60.0]]);
        assert_eq!(lake.rows("SELECT id, lat FROM fixes('ships') ORDER BY t"), fixes);
        assert_eq!(lake.rows("SELECT record FROM system.rejects"), json!([["{\"mmsi\": 3,"]]));
        assert_eq!(lake.rows("SELECT count(*) FROM shown JOIN research.hashes USING (mmsi)"), json!([[2]]));

        lake.write("crew/all.csv", "name,rank\nAuk,master\n");
        lake.succeed(&[]);
        assert_eq!(lake.rows("SELECT lat FROM copied ORDER BY 1"), json!([[59.0], [59.1], [60.0]]));
        let ranks = json!([["cadet"], ["mate"], ["master"]]);
        assert_eq!(lake.rows("SELECT rank FROM careers ORDER BY dl_ts_captured"), ranks);
        lake.admin("rebuild ships");
        assert_eq!(lake.rows("SELECT id, lat FROM fixes('ships') ORDER BY t"), fixes);

        let server = lake.serve();
        assert!(server.try_sign_in("guest", "a guest of old").await.headers.contains_key("set-cookie"));
        let guest = server.with_token(&lake.admin("token create --user guest"));
        assert_eq!(guest.rows("SELECT count(*) FROM shown").await, json!([[3]]));
    }
}
