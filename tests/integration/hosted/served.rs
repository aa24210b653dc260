//! The application zone as JSON and GeoJSON.

use serde_json::{Value, json};

use super::{BY_FLEET, lake_of_ships, view};
use crate::support::{Reply, assert_mentions};

fn numbers(page: &Reply) -> Vec<Value> {
    page.json().as_array().unwrap().iter().map(|row| row["n"].clone()).collect()
}

#[tokio::test]
async fn pages_are_filtered_sorted_and_of_one_version_and_the_rules_hold() {
    let lake =
        lake_of_ships(&[view("all", "zone = application"), view("ours", &format!("{BY_FLEET}zone = application"))]);
    let server = lake.serve();
    let viewer = lake.user(&server, "viewer --role viewer --attribute fleet=south");
    let get = async |rest: &str| viewer.get(&format!("/api/v1/application/{rest}")).await;

    for (rest, expected) in [
        ("all?fleet=north&sort=-n", json!([2, 1])),
        ("all?n.gt=1&n.lte=3&sort=n", json!([2, 3])),
        ("all?master.contains=ran&n.ne=3&master.null=false", json!([4])),
        ("all?bbox=12,45,13,46&from=2020-06-04T10:01:00Z", json!([4])),
        ("all?master=x%27%20OR%20%271%27=%271", json!([])),
        ("ours?sort=n", json!([3, 4])),
    ] {
        assert_eq!(json!(numbers(&get(rest).await)), expected, "{rest}");
    }
    let features = get("ours?format=geojson&n=3").await.json();
    assert_eq!(features["features"][0]["geometry"], json!({ "type": "Point", "coordinates": [12.5, 45.5] }));
    for (rest, status, cause) in [
        ("all?flet=a", 400, "fleet"),
        ("all?n.gtt=1", 400, "gt"),
        ("all?limit=0", 400, "from 1 to"),
        ("all?n=x", 400, "x"),
        ("ships", 404, "has no ships"),
    ] {
        assert_mentions(&get(rest).await.problem(status), &[cause]);
    }

    let first = get("all?limit=3&sort=-n").await;
    lake.import(
        "more.csv",
        "mmsi,time,lon,lat,fleet,master,n\n1,2020-06-05T10:00:00Z,10.5,59.5,north,Auk,9\n",
        &["--name", "ships"],
    );
    let link = first.headers["link"].to_str().unwrap().split(['<', '>']).nth(1).unwrap();
    let last = viewer.get(link.strip_prefix(&server.url).unwrap()).await;
    assert_eq!((json!([numbers(&first), numbers(&last)]), last.headers.get("link")), (json!([[4, 3, 2], [1]]), None));
}
