//! What each filter and mask lets through.

use serde_json::json;

use super::{BY_FLEET, grant, lake_of_ships, view};
use crate::support::{Http, assert_mentions, eventually};

async fn numbers(reader: &Http, view: &str) -> Vec<i64> {
    let rows = reader.rows(&format!("SELECT n FROM {view} ORDER BY n")).await;
    rows.as_array().unwrap().iter().map(|row| row[0].as_i64().unwrap()).collect()
}

fn fix(n: i64, micros: i64) -> String {
    json!({ "mmsi": 1, "time": limna_formats::rfc3339(micros), "lon": 10.5, "lat": 59.5, "fleet": "north", "n": n })
        .to_string()
}

#[tokio::test]
async fn filters_go_by_attribute_area_period_and_condition_and_spare_the_groups_excepted() {
    let norway = "area = \"POLYGON((0 55, 20 55, 20 65, 0 65, 0 55))\"";
    let filter = |id, settings: &str| view(id, &format!("filters = [{{ type = {settings} }}]"));
    let lake = lake_of_ships(&[
        filter("by_fleet", "AttributeFilter, column = fleet, attribute = fleet, exceptGroups = [harbour]"),
        filter("by_number", "AttributeFilter, column = mmsi, attribute = ship"),
        filter("inside", &format!("AreaFilter, {norway}")),
        filter("outside", &format!("AreaFilter, {norway}, outside = true")),
        filter("early", "PeriodFilter, from = \"2020-06-04\", until = \"2020-06-04T10:01:00Z\""),
        filter("recent", "PeriodFilter, last = 1 day"),
        filter("even", "ConditionFilter, condition = \"n % 2 = 0\""),
    ]);
    let server = lake.serve();
    let north =
        lake.user(&server, "north --role analyst --attribute fleet=north --attribute ship=2 --attribute ship=none");
    let both = lake.user(&server, "both --role analyst --attribute fleet=north --attribute fleet=south");
    let harbour = lake.user(&server, "harbour --role analyst --group harbour");
    let neither = lake.user(&server, "neither --role engineer");

    for (reader, expected) in
        [(&north, &[1, 2][..]), (&both, &[1, 2, 3, 4]), (&harbour, &[1, 2, 3, 4]), (&neither, &[])]
    {
        assert_eq!(numbers(reader, "access.by_fleet").await, expected);
    }
    let others = [
        ("by_number", &[3, 4][..]),
        ("inside", &[1, 2]),
        ("outside", &[3, 4]),
        ("early", &[1, 3]),
        ("recent", &[]),
        ("even", &[2, 4]),
    ];
    for (view, expected) in others {
        assert_eq!(numbers(&north, view).await, expected, "{view}");
    }
    assert_eq!(north.rows("SELECT id FROM tracks('by_fleet')").await, json!([["1"]]));
    assert_eq!(
        neither.rows("SELECT from_object FROM system.lineage WHERE to_object = 'even'").await,
        json!([["ships"]])
    );
}

#[tokio::test]
async fn masks_hide_hash_and_coarsen_and_a_filter_sees_only_what_they_leave() {
    let lake = lake_of_ships(&[
        view(
            "masked",
            "masks = [{ type = HideMask, columns = [fleet] }, { type = HashMask, columns = [master, mmsi] }, { type = CoarsenMask, metres = 50000 }]",
        ),
        view("listed", "columns = [n]"),
        view("misspelt", "masks = [{ type = HideMask, columns = [mastr] }]"),
    ]);
    let server = lake.serve();
    let (analyst, engineer) =
        (lake.user(&server, "analyst --role analyst"), lake.user(&server, "engineer --role engineer"));

    assert_eq!(analyst.rows("SELECT * FROM listed WHERE n = 1").await, json!([[1]]));
    assert_mentions(&analyst.refusal("SELECT fleet FROM masked", 400).await, &["no column fleet"]);
    let hashes = "SELECT count(DISTINCT master), min(length(master)), count(DISTINCT mmsi), count(*) FILTER (WHERE master = 'Auk' OR master = left(md5('Auk'), 32)) FROM masked";
    assert_eq!(analyst.rows(hashes).await, json!([[2, 32, 2, 0]]));
    assert_eq!(
        analyst.rows("SELECT count(*) FROM masked WHERE master = 'Auk' OR lon = 10.5 OR mmsi = '1'").await,
        json!([[0]])
    );
    // 400 rows of cells 0.45° high. The one from 59.4° to 59.85° has 405 cells, and both fixes are in its 215th.
    let places = analyst.rows("SELECT DISTINCT round(lon, 4), round(lat, 4) FROM masked WHERE n <= 2").await;
    assert_eq!(places, json!([[10.6667, 59.625]]));

    assert!(!analyst.refusal("SELECT * FROM misspelt", 400).await.contains("mastr"));
    assert_mentions(&engineer.refusal("SELECT * FROM misspelt", 400).await, &["no column mastr"]);
    assert_mentions(&engineer.ask("lake", &[]).await.json()["problems"].to_string(), &["misspelt", "no column mastr"]);
}

#[tokio::test]
async fn a_delay_holds_a_row_back_from_queries_and_subscriptions_until_its_time_has_passed() {
    let delayed = |id, by| view(id, &format!("masks = [{{ type = DelayMask, by = {by} }}]"));
    let lake = lake_of_ships(&[delayed("late", "1 hour"), delayed("soon", "2 seconds")]);
    let server = lake.serve();
    let (analyst, engineer) =
        (lake.user(&server, "analyst --role analyst"), lake.user(&server, "engineer --role engineer"));
    let mut events = analyst.subscribe(&[("sql", "SELECT n FROM soon")], &[]).await;

    let sent_at = limna_storage::now_micros();
    engineer.push("ships", fix(5, sent_at)).await;

    assert_eq!(events.numbers(1).await.0, [5]);
    assert!(limna_storage::now_micros() >= sent_at + 2_000_000);
    assert_eq!(numbers(&analyst, "soon").await, [1, 2, 3, 4, 5]);
    assert_eq!(numbers(&analyst, "late").await, [1, 2, 3, 4]);
    let ahead = analyst
        .call("POST", "sql", json!({ "sql": "SELECT max(n) AS n FROM late", "now": "2999-01-01T00:00:00Z" }))
        .await;
    assert_eq!(ahead.json(), json!([{ "n": 4 }]));
}

#[tokio::test]
async fn a_subscription_ends_when_its_grant_token_attribute_or_rules_go() {
    let lake = lake_of_ships(&[view("ours", BY_FLEET)]);
    let server = lake.serve();
    let admin = lake.user(&server, "admin --role admin");
    let viewer = lake.user(&server, "viewer --role viewer --attribute fleet=north");
    let mut number = 4;
    for loss in ["grant", "attribute", "rules", "token"] {
        admin.call("POST", "grants", grant("viewer", "object", "ours")).await.json();
        let mut events = viewer.subscribe(&[("sql", "SELECT n FROM ours")], &[]).await;
        number += 1;
        admin.push("ships", fix(number, 1_600_000_000_000_000)).await;
        assert_eq!(events.numbers(1).await.0, [number.unsigned_abs()], "{loss}");

        match loss {
            "grant" => drop(lake.admin("grant remove --user viewer --object ours")),
            "attribute" => drop(lake.admin("user set viewer --attribute fleet=north --attribute fleet=west")),
            "rules" => drop(lake.write("config/views.conf", view("ours", &format!("{BY_FLEET}columns = [n]")))),
            _ => {
                drop(lake.admin(&format!(
                    "token revoke {}",
                    viewer.ask("tokens", &[]).await.json()[0]["id"].as_str().unwrap()
                )))
            }
        }

        assert_eq!(events.next().await.kind, "error", "{loss}");
        eventually("it has ended", async || admin.metric("limna_subscriptions").await == 0).await;
    }
}
