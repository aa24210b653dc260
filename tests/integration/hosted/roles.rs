//! What each role reads and makes, and what widens it.

use serde_json::{Value, json};

use super::{BY_FLEET, grant, lake_of_ships, view};
use crate::support::{Http, assert_mentions};

async fn objects(reader: &Http) -> String {
    let lake = reader.ask("lake", &[]).await.json();
    let mut ids: Vec<_> = lake["objects"]
        .as_array()
        .unwrap()
        .iter()
        .map(|own| format!("{}.{}", own["zone"], own["id"]).replace('"', ""))
        .collect();
    ids.sort();
    ids.join(" ")
}

#[tokio::test]
async fn a_role_reads_its_zones_and_grants_to_users_and_groups_widen_it() {
    let lake = lake_of_ships(&[view("ours", BY_FLEET), view("public", "zone = application\ncolumns = [n]")]);
    let server = lake.serve();
    let viewer = lake.user(&server, "viewer --role viewer --group crew");
    let analyst = lake.user(&server, "analyst --role analyst");
    let engineer = lake.user(&server, "engineer --role engineer");
    assert_eq!(objects(&viewer).await, "application.public");
    assert_eq!(objects(&analyst).await, "access.ours application.public");
    assert_eq!(objects(&engineer).await, "access.ours adjusted.ships application.public raw.ships-source");

    lake.admin("grant add --group crew --zone access");
    lake.admin("grant add --user analyst --object ships");
    assert_eq!(objects(&viewer).await, "access.ours application.public");
    assert_eq!(analyst.rows("SELECT count(*) FROM ships").await, json!([[4]]));
    analyst.try_push("ships", None, r#"{"n": 5}"#).await.unwrap().problem(403);
    lake.admin("grant add --user analyst --object ships --write");
    analyst.push("ships", r#"{"n": 5}"#).await;
    analyst.call("POST", "grants", grant("viewer", "object", "ships")).await.problem(403);
    engineer.call("POST", "grants", grant("viewer", "zone", "raw")).await.problem(403);

    server.stop();
    assert_eq!(
        lake.admin("grant list").lines().filter(|line| line.contains("crew") || line.contains("analyst")).count(),
        2
    );
}

#[tokio::test]
async fn an_analyst_builds_in_research_with_their_own_rights_and_shares_what_they_choose() {
    let lake = lake_of_ships(&[view("ours", BY_FLEET)]);
    let server = lake.serve();
    let north = lake.user(&server, "north --role analyst --attribute fleet=north");
    let south = lake.user(&server, "south --role analyst --attribute fleet=south");
    let engineer = lake.user(&server, "engineer --role engineer");

    let upload = north.send("POST", "/api/v1/uploads?fileName=notes.csv", &[], "n,note\n1,first\n").await.json();
    assert_ne!(south.call("POST", "imports/preview", json!({ "upload": upload["id"] })).await.status, 200);
    assert_mentions(&north.call("POST", "imports", json!({ "upload": upload["id"] })).await.text(), &["\"done\""]);
    north.rows("CREATE TABLE research.kept AS SELECT n FROM ours").await;
    let promotion = json!({ "sql": "SELECT sum(n) AS total FROM ours", "name": "totals", "zone": "research" });
    north.call("POST", "flow/promote", promotion).await.json();
    // It would else read with an engineer's rights.
    assert_eq!(engineer.run_all().await["state"], "succeeded");
    assert_eq!(north.rows("SELECT * FROM totals").await, json!([]));
    assert_eq!(north.run_all().await["state"], "succeeded");

    assert_eq!(north.rows("SELECT * FROM totals").await, json!([[3]]));
    assert_eq!(objects(&north).await, "access.ours research.kept research.notes research.notes-source research.totals");
    assert_eq!(objects(&south).await, "access.ours");
    south.refusal("CREATE OR REPLACE TABLE research.kept AS SELECT 1 AS n", 409).await;
    north.call("POST", "grants", grant("south", "object", "kept")).await.json();
    assert_eq!(south.rows("SELECT sum(n) FROM kept").await, json!([[3]]));
    assert_ne!(south.query("DROP TABLE research.kept", "application/json").await.status, 200);

    let save = async |name: &str, text: &str| {
        let draft = north
            .call(
                "POST",
                "flow/edit",
                json!({ "draft": { "files": [] }, "edits": [{ "edit": "write", "file": name, "text": text }] }),
            )
            .await;
        if draft.status == 200 { north.call("POST", "flow/save", draft.json()["draft"].clone()).await } else { draft }
    };
    save("config/views.conf", "").await.problem(403);
    let own = lake.read("config/users/north.conf");
    for (more, cause) in [
        ("dataObjects.ours.filters = []", "clashes with another"),
        ("dataObjects.files { type = CsvFileDataObject, path = data }", "An analyst has tables"),
        ("dataObjects.wide { type = ViewDataObject, inputId = ships }", "An analyst has tables"),
        ("dataObjects.moved { type = DeltaLakeTableDataObject, zone = application }", "are in research"),
        ("global.upkeepInterval = 1s", "only blocks of dataObjects and actions"),
        ("include \"../lake.conf\"", "no include"),
    ] {
        let reply = save("config/users/north.conf", &format!("{own}\n{more}")).await;
        assert!(reply.status >= 400, "{more}");
        assert_mentions(&reply.text(), &[cause]);
    }
    let copy = "dataObjects.loot.type = DeltaLakeTableDataObject\nactions.take { type = CopyAction, inputId = ships, outputId = loot }";
    assert_eq!(save("config/users/north.conf", &format!("{own}\n{copy}")).await.status, 204);
    assert_mentions(&north.run_all().await["errors"].to_string(), &["no data object ships"]);
    assert_eq!(north.rows("SELECT * FROM loot").await, json!([]));
}

#[tokio::test]
async fn what_an_analyst_promotes_waits_as_a_diff_until_an_engineer_approves() {
    let lake = lake_of_ships(&[view("plain", "columns = [n]")]);
    let server = lake.serve();
    let (analyst, engineer) =
        (lake.user(&server, "analyst --role analyst"), lake.user(&server, "engineer --role engineer"));
    let propose = async |name: &str| {
        let reply = analyst
            .call(
                "POST",
                "flow/promote",
                json!({ "sql": "SELECT sum(n) AS total FROM plain", "name": name, "zone": "application" }),
            )
            .await;
        assert_eq!(reply.status, 202, "{}", reply.text());
        serde_json::from_slice::<Value>(&reply.body).unwrap()
    };
    let (wanted, unwanted) = (propose("totals").await, propose("others").await);
    let decide = async |proposal: &Value, approves: bool| {
        engineer
            .call("POST", &format!("proposals/{}", proposal["id"]), json!({ "approves": approves, "note": "Seen" }))
            .await
    };
    assert!(!lake.path().join("config/totals.conf").exists());

    decide(&wanted, true).await.json();
    decide(&unwanted, false).await.json();
    decide(&unwanted, true).await.problem(404);

    let shown: Vec<_> = wanted["changes"][0]["patch"].as_str().unwrap().lines().map(|line| &line[1..]).collect();
    assert_eq!(lake.read("config/totals.conf").lines().collect::<Vec<_>>(), shown);
    assert!(!lake.path().join("config/others.conf").exists());
    assert_eq!(engineer.run_all().await["state"], "succeeded");
    assert_eq!(analyst.rows("SELECT * FROM application.totals").await, json!([[10]]));
    assert_eq!(analyst.ask("proposals", &[]).await.json()[0]["verdict"], json!({ "approves": false, "note": "Seen" }));
}

#[tokio::test]
async fn an_admin_views_as_another_changes_nothing_and_the_audit_log_has_it_all() {
    let lake = lake_of_ships(&[view("ours", BY_FLEET)]);
    let server = lake.serve();
    lake.add_user("admin --role admin");
    lake.add_user("analyst --role analyst --attribute fleet=south");
    server.try_sign_in("analyst", "a wrong password").await;
    let session = server.try_sign_in("admin", super::PASSWORD).await.cookies();
    let admin = server.with_cookies(session.clone());
    let viewing = admin.call("POST", "session/view-as", json!({ "user": "analyst" })).await.cookies();
    let as_analyst = server.with_cookies(format!("{session}; {viewing}"));

    assert_eq!(as_analyst.rows("SELECT sum(n) FROM ours").await, json!([[7]]));
    assert_mentions(
        &as_analyst.refusal("CREATE TABLE research.a AS SELECT 1 AS n", 403).await,
        &["while viewing as analyst"],
    );
    admin.get("/api/v1/objects/ships/rows?format=csv").await;
    admin.call("POST", "grants", grant("analyst", "zone", "raw")).await.json();
    // The cookie does nothing for one who is no admin.
    let forged = server.with_cookies(format!(
        "{}; limna_view_as=admin",
        server.try_sign_in("analyst", super::PASSWORD).await.cookies()
    ));
    assert_eq!(forged.ask("session", &[]).await.json()["role"], "analyst");
    forged.refusal("SELECT * FROM system.audit", 404).await;
    admin.call("DELETE", "users/admin", Value::Null).await.problem(409);
    server.stop();

    let log = lake.rows("SELECT concat_ws(' ', user_name, viewed_by, event, left(detail, 20)) FROM system.audit WHERE address = '127.0.0.1' AND user_name <> 'owner' ORDER BY id");
    let expected = [
        "analyst failed sign-in wrong name or passwo",
        "admin sign-in by password",
        "analyst admin view as",
        "analyst admin query SELECT sum(n) FROM o",
        "analyst admin refused Nothing can be chang",
        "admin export ships",
        "admin grant read on zone raw to ",
        "analyst sign-in by password",
        "analyst query SELECT * FROM system",
    ];
    assert_eq!(log, json!(expected.map(|line| [line])));
}
