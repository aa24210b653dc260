use serde_json::{Value, json};

use super::each;
use crate::support::{TestLake, assert_mentions};

#[tokio::test]
async fn filters_go_by_zone_tag_and_where_and_when_there_are_rows() {
    let lake = TestLake::new();
    let server = lake.serve();
    let found = async |parameters: &[(&str, &str)]| -> Value {
        let mut names = each(&server.ask("catalog/search", parameters).await.json()["hits"], "/link/name");
        names.as_array_mut().unwrap().sort_by_key(Value::to_string);
        names
    };
    assert_eq!(found(&[("q", "ferries")]).await, json!([]));
    lake.write("catalog-docs/dataObjects/ferries.md", "---\ntags: [Public]\n---\n");
    // Oslo in January and Piraeus in July, with nothing between.
    lake.import(
        "ferries.csv",
        "id,time,lon,lat,draught\n1,2024-01-10 08:00:00,10.7,59.9,5\n2,2024-07-10 23:30:00,23.6,37.9,6\n",
        &[],
    );
    lake.import(
        "whales.csv",
        "id,time,lon,lat\n1,2024-04-01 08:00:00,179.9,-17\n1,2024-04-01 09:00:00,-179.9,-17\n",
        &[],
    );

    let hits = server.ask("catalog/search", &[("q", "draugth")]).await.json()["hits"].take();
    assert_eq!(
        (each(&hits, "/link/path"), each(&hits, "/column")),
        (json!(["dataObjects/ferries"]), json!(["draught"]))
    );
    let (oslo, alps) = ("10,59,11,60", "10,45,15,48");
    let cases: [(&[(&str, &str)], Value); 9] = [
        (&[("q", "feries"), ("zone", "raw")], json!(["ferries-source"])),
        (&[("tag", "public")], json!(["ferries"])),
        (&[("area", oslo)], json!(["ferries"])),
        (&[("area", alps)], json!([])),
        (&[("area", "179,-18,-179,-16")], json!(["whales"])),
        (&[("from", "2024-03-01"), ("to", "2024-05-01")], json!(["whales"])),
        (&[("from", "2024-07-10"), ("to", "2024-07-10")], json!(["ferries"])),
        (&[("area", oslo), ("from", "2024-06-01")], json!([])),
        (&[("q", "whale"), ("area", oslo)], json!([])),
    ];
    for (parameters, expected) in cases {
        assert_eq!(found(parameters).await, expected, "{parameters:?}");
    }
    for (name, value) in [("area", "1,2,3"), ("area", "0,50,10,40"), ("from", "soon")] {
        assert_mentions(&server.ask("catalog/search", &[(name, value)]).await.problem(400), &[value, "such as"]);
    }
}
