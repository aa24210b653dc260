//! Every route, as nobody and as each role.

use std::collections::BTreeSet;

use self::Rule::{Admin, Analyst, Anyone, Engineer, ServersToken, Viewer};
use super::lake_of_ships;

/// The least that a caller must be.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
enum Rule {
    Anyone,
    Viewer,
    Analyst,
    Engineer,
    Admin,
    ServersToken,
}

const ENTRY: &str = r#"{"entry": {"section": "dataObjects", "id": "mine"}}"#;
const SHARE: &str =
    r#"{"holderKind": "group", "holder": "crew", "resourceKind": "query", "resource": "kept", "right": "read"}"#;
const FIXES: &str =
    r#"{"sql": "SELECT 1", "period": [0, 1], "area": [0, 0, 1, 1], "maxGapSeconds": 1, "mostFixes": 1, "zoom": 1}"#;

/// A route below `/api/v1/` unless it starts with `/`, what to put in its gaps and after its `?`, a body, and its rule.
/// The analyst owns the table `mine` and the query `kept`.
#[rustfmt::skip]
const RULES: &[(&str, &str, &str, Rule)] = &[
    ("GET /healthz", "", "", Anyone),
    ("GET /metrics", "", "", Engineer),
    ("GET openapi.json", "", "", Viewer),
    ("GET lake", "", "", Viewer),
    ("POST sql", "", r#"{"sql": "SELECT 1"}"#, Viewer),
    ("GET subscribe", "?sql=nonsense", "", Viewer),
    ("POST streams/{name}", "mine", r#"{"n": 1}"#, Analyst),
    ("POST uploads", "?fileName=a.csv", "n\n1\n", Analyst),
    ("DELETE uploads/{id}", "none", "", Analyst),
    ("POST bundles", "", r#"{"uploads": ["none"]}"#, Analyst),
    ("POST imports/preview", "", r#"{"upload": "none"}"#, Analyst),
    ("POST imports", "", r#"{"upload": "none"}"#, Analyst),
    ("GET flow", "", "", Viewer),
    ("GET flow/status", "", "", Viewer),
    ("POST flow/check", "", r#"{"files": []}"#, Viewer),
    ("POST flow/edit", "", r#"{"draft": {"files": []}, "edits": []}"#, Analyst),
    ("POST flow/settings", "", ENTRY, Analyst),
    ("POST flow/text", "", r#"{"file": "config/none.conf"}"#, Analyst),
    ("POST flow/preview", "", r#"{"entry": {"section": "dataObjects", "id": "mine"}, "rows": 1}"#, Analyst),
    ("POST flow/test", "", ENTRY, Engineer),
    ("POST flow/save", "", r#"{"files": []}"#, Analyst),
    ("POST flow/promote", "", r#"{"sql": "SELECT 1", "name": "new", "zone": "application"}"#, Analyst),
    ("GET proposals", "", "", Analyst),
    ("POST proposals/{id}", "99", r#"{"approves": true}"#, Engineer),
    ("POST runs", "", "{}", Analyst),
    ("GET runs", "", "", Analyst),
    ("GET runs/{id}", "99", "", Analyst),
    ("POST runs/{id}/cancel", "99", "", Analyst),
    ("POST runs/{id}/resume", "99", "", Analyst),
    ("GET actions/{id}/metrics", "none", "", Analyst),
    ("POST agents/{name}", "quay", r#"{"version": "", "instance": "", "tickets": [], "feeds": []}"#, Engineer),
    ("POST agents/{name}/orders/{ticket}", "quay none", r#"{"warnings": [], "outputs": [], "inputs": []}"#, Engineer),
    ("POST agents/{name}/orders/{ticket}/rows", "quay none ?checksum=0&offset=0", "", Engineer),
    ("POST agents/{name}/streams/{stream}", "quay none ?spool=0&first=1", "", Engineer),
    ("GET replication", "", "", Engineer),
    ("POST replication/{id}", "none", r#"{"command": "pause"}"#, Engineer),
    ("GET objects/{id}/rows", "none", "", Viewer),
    ("GET objects/{id}/profile", "none", "", Viewer),
    ("GET objects/{id}/joins", "none", "", Viewer),
    ("GET objects/{id}/extent", "none", "", Viewer),
    ("GET objects/{id}/files/{key}", "none a", "", Viewer),
    ("GET objects/{id}/files/{key}/preview", "none a", "", Viewer),
    ("GET objects/{id}/versions/{version}/sources", "mine 0", "", Engineer),
    ("POST objects/{id}/versions/{version}/restore", "none 0", "", Analyst),
    ("POST objects/{id}/rebuild", "none", "{}", Analyst),
    ("POST map/fixes", "", FIXES, Viewer),
    ("GET basemaps/{name}", "none", "", Viewer),
    ("GET research", "", "", Viewer),
    ("GET research/{kind}/{name}", "queries kept", "", Viewer),
    ("PUT research/{kind}/{name}", "queries kept", r#"{"text": "SELECT 2", "replaces": true}"#, Analyst),
    ("DELETE research/{kind}/{name}", "queries none", "", Analyst),
    ("GET application", "", "", Viewer),
    ("GET application/{id}", "none", "", Viewer),
    ("GET catalog", "", "", Viewer),
    ("GET catalog/revision", "", "", Viewer),
    ("GET catalog/search", "?q=ships", "", Viewer),
    ("GET catalog/files/{file}", "none.png", "", Viewer),
    ("GET catalog/pages/{path}", "dataObjects/mine", "", Viewer),
    ("PUT catalog/pages/{path}", "dataObjects/mine", r#"{"text": "Mine."}"#, Analyst),
    ("POST catalog/preview/{path}", "dataObjects/mine", r#"{"text": "Mine."}"#, Analyst),
    ("POST catalog/columns/{path}", "dataObjects/mine", r#"{"column": "n", "text": "A number."}"#, Analyst),
    ("GET catalog/check", "", "", Engineer),
    ("GET catalog/site", "", "", Engineer),
    ("GET session", "", "", Viewer),
    ("DELETE session", "", "", Viewer),
    ("POST session/password", "", r#"{"current": "a wrong one", "new": "another long one"}"#, Viewer),
    ("POST session/view-as", "", r#"{"user": "viewer"}"#, Admin),
    ("GET users", "", "", Admin),
    ("POST users", "", r#"{"name": "new", "role": "viewer"}"#, Admin),
    ("PATCH users/{name}", "none", "{}", Admin),
    ("DELETE users/{name}", "none", "", Admin),
    ("GET tokens", "", "", Viewer),
    ("POST tokens", "", "{}", Viewer),
    ("DELETE tokens/{id}", "none", "", Viewer),
    ("GET grants", "", "", Viewer),
    ("POST grants", "", SHARE, Analyst),
    ("POST grants/revoke", "", SHARE, Analyst),
    ("POST check", "", "", Admin),
    ("POST backups", "", r#"{"folder": "not/whole"}"#, ServersToken),
];

fn whole(route: &str) -> String {
    let (method, path) = route.split_once(' ').unwrap();
    format!("{method} {}{path}", if path.starts_with('/') { "" } else { "/api/v1/" })
}

#[tokio::test]
async fn each_route_has_a_rule_and_holds_to_it_for_nobody_and_for_each_role() {
    let lake = lake_of_ships(&[]);
    let server = lake.serve();
    let mut callers = vec![(Anyone, server.clone()), (Anyone, server.with_token("no such token"))];
    for (rank, role) in [(Viewer, "viewer"), (Analyst, "analyst"), (Engineer, "engineer"), (Admin, "admin")] {
        lake.add_user(&format!("{role} --role {role}"));
        callers.push((rank, server.sign_in(role).await));
    }
    let address: serde_json::Value = serde_json::from_str(&lake.read("data/server.json")).unwrap();
    callers.push((ServersToken, server.with_token(address["token"].as_str().unwrap())));
    let analyst = &callers[3].1;
    analyst.push("mine", r#"{"n": 0}"#).await;
    assert_eq!(
        analyst.call("PUT", "research/queries/kept", serde_json::json!({ "text": "SELECT 1" })).await.status,
        204
    );

    let document = analyst.get("/api/v1/openapi.json").await.json();
    let paths = document["paths"].as_object().unwrap().iter();
    let declared = paths.flat_map(|(path, item)| {
        item.as_object().unwrap().keys().map(move |method| format!("{} {path}", method.to_uppercase()))
    });
    let (declared, stated): (BTreeSet<_>, BTreeSet<_>) =
        (declared.collect(), RULES.iter().map(|own| whole(own.0)).collect());
    assert_eq!(Vec::from_iter(declared.symmetric_difference(&stated)), [""; 0], "each route needs one rule");

    let mut misses = Vec::new();
    // Signing out ends the sessions, so it comes last.
    let (last, first): (Vec<_>, Vec<_>) = RULES.iter().partition(|own| own.0 == "DELETE session");
    for &(route, gaps, body, rule) in first.into_iter().chain(last) {
        let route = whole(route);
        let (method, mut path) = route.split_once(' ').map(|(method, path)| (method, path.to_owned())).unwrap();
        for filling in gaps.split_whitespace() {
            match path.find('{').zip(path.find('}')) {
                Some((start, end)) => path.replace_range(start..=end, filling),
                None => path += filling,
            }
        }
        for (rank, caller) in &callers {
            let reply = caller.send(method, &path, &[("content-type", "application/json")], body).await;
            let is_as_stated = match reply.status {
                401 => *rank == Anyone && rule != Anyone,
                403 => *rank != Anyone && *rank < rule,
                status => *rank >= rule && status < 500 && status != 405,
            };
            misses.extend(
                (!is_as_stated).then(|| format!("{route} as {rank:?}: {} {:.200}", reply.status, reply.text())),
            );
        }
    }
    assert!(misses.is_empty(), "{}", misses.join("\n"));
}

#[tokio::test]
async fn nobody_gets_any_file_but_those_of_the_sign_in_page() {
    let lake = lake_of_ships(&[]);
    let server = lake.serve();
    assert_eq!(server.get("/index.html").await.status, 200);
    lake.add_user("admin --role admin");

    assert_eq!(server.get("/").await.location(), "/sign-in");
    for path in ["/index.html", "/limna.js", "/limna_bg.wasm", "/js/bridge.js", "/icons.svg", "/none"] {
        server.get(path).await.problem(401);
    }
    let page = server.get("/sign-in").await.text();
    let linked: Vec<_> = page.split('"').filter(|part| part.starts_with('/') && part.contains('.')).collect();
    assert_eq!(linked.len(), 5, "{page}");
    for path in linked {
        assert_eq!(server.get(path).await.status, 200, "{path}");
    }
}
