//! Passwords, cookies, tokens, and the ways to the server.

use std::process::Command;

use serde_json::{Value, json};

use super::{PASSWORD, lake_of_ships, with_input};
use crate::pipelines::kit::files_in;
use crate::support::databases::output;
use crate::support::{Server, TestLake, assert_mentions, eventually};

#[tokio::test]
async fn a_session_outlasts_a_restart_and_ends_with_sign_out_or_a_new_password() {
    let lake = TestLake::new();
    assert_mentions(
        &with_input(lake.command(&["user", "add", "short", "--role", "viewer", "--password-stdin"]), "1234\n").stderr,
        &["8 to"],
    );
    let notice = |name| lake.run(&["user", "add", name, "--role", "admin"]).stderr;
    assert_mentions(&notice("first"), &["Everyone now signs in", "hosting.conf"]);
    assert_eq!(notice("second"), "");
    lake.add_user("viewer --role viewer");
    let token = lake.admin("token create --user viewer");
    let server = lake.serve();
    let reply = server.try_sign_in("Viewer", PASSWORD).await;
    assert_mentions(reply.headers["set-cookie"].to_str().unwrap(), &["limna_session=", "HttpOnly", "SameSite=Lax"]);
    server.stop();
    assert_eq!(std::os::unix::fs::MetadataExt::mode(&lake.path().join("data").metadata().unwrap()) & 0o007, 0);
    for file in files_in(&lake, "data") {
        let text = String::from_utf8_lossy(&std::fs::read(lake.path().join("data").join(&file)).unwrap()).into_owned();
        assert!(
            [PASSWORD, &token, &reply.cookies()["limna_session=".len()..]].iter().all(|secret| !text.contains(secret)),
            "{file}"
        );
    }

    let server = lake.serve();
    let (first, second) = (server.with_cookies(reply.cookies()), server.sign_in("viewer").await);
    assert_eq!(first.ask("session", &[]).await.json()["user"], "viewer");
    assert_eq!(
        second.call("POST", "session/password", json!({ "current": PASSWORD, "new": "another long one" })).await.status,
        204
    );
    first.ask("session", &[]).await.problem(401);
    second.ask("session", &[]).await.json();
    second.call("DELETE", "session", Value::Null).await;
    second.ask("session", &[]).await.problem(401);
    assert_eq!(server.try_sign_in("viewer", PASSWORD).await.status, 401);
    lake.admin("user remove viewer");
    server.with_token(&token).ask("session", &[]).await.problem(401);
    server.ask("lake", &[]).await.problem(401);
}

#[tokio::test]
async fn guesses_are_limited_and_nothing_tells_whether_a_name_is_known() {
    let lake = TestLake::new();
    lake.add_user("viewer --role viewer");
    lake.add_user("other --role viewer");
    let server = lake.serve();
    let hostile = "\"><script>{problem}";
    let (known, unknown) = (server.try_sign_in("viewer", "wrong").await, server.try_sign_in("nobody", "wrong").await);
    assert_eq!((known.status, known.text().replace("viewer", "nobody")), (unknown.status, unknown.text()));
    assert!(!server.try_sign_in(hostile, "wrong").await.text().contains("\"><script>"));

    for _ in 0..4 {
        assert_eq!(server.try_sign_in("viewer", "wrong").await.status, 401);
    }

    let refused = server.try_sign_in("viewer", PASSWORD).await;
    assert_eq!((refused.status, refused.cookies()), (429, String::new()));
    server.sign_in("other").await;
}

#[tokio::test]
async fn a_token_does_only_what_its_scopes_say_and_only_until_it_expires() {
    let lake = lake_of_ships(&[]);
    let server = lake.serve();
    lake.add_user("engineer --role engineer");
    let token = |options: &str| server.with_token(&lake.admin(&format!("token create --user engineer {options}")));
    let (pusher, reader, watcher) = (token("--scope push:ships"), token("--scope read"), token("--scope metrics"));

    pusher.push("ships", r#"{"n": 5}"#).await;
    assert_mentions(
        &pusher.try_push("other", None, r#"{"n": 5}"#).await.unwrap().problem(403),
        &["only for push:ships"],
    );
    pusher.refusal("SELECT 1", 403).await;
    assert_eq!(reader.rows("SELECT count(*) FROM ships").await, json!([[5]]));
    reader.refusal("CREATE TABLE research.a AS SELECT 1 AS n", 403).await;
    reader.try_push("ships", None, r#"{"n": 6}"#).await.unwrap().problem(403);
    assert_eq!(watcher.get("/metrics").await.status, 200);
    watcher.ask("lake", &[]).await.problem(403);
    for scoped in [&pusher, &reader, &watcher] {
        scoped.call("POST", "tokens", json!({})).await.problem(403);
    }
    let brief = token("--expires 1s");
    eventually("it has expired", async || brief.ask("lake", &[]).await.status == 401).await;
}

#[test]
fn a_lake_without_users_is_not_served_beyond_loopback_or_behind_a_proxy() {
    let lake = TestLake::new();
    let ran = lake.run(&["serve", "--listen", "0.0.0.0:0"]);
    assert_eq!(ran.status, 1);
    assert_mentions(&ran.stderr, &["has no users", "limna user add"]);
    lake.host("url = \"https://lake.example\"");
    assert_mentions(&lake.run(&["serve", "--listen", "127.0.0.1:0"]).stderr, &["has no users"]);
}

#[tokio::test]
async fn behind_a_proxy_it_keeps_to_its_prefix_and_refuses_other_sites() {
    let lake = TestLake::new();
    lake.add_user("admin --role admin");
    lake.host("url = \"https://example.org/lake\"");
    let server = lake.serve();
    assert_eq!(server.get("/lake").await.location(), "/lake/");
    assert_eq!(server.get("/lake/").await.location(), "/lake/sign-in");
    assert_mentions(&server.get("/lake/sign-in").await.text(), &["action=\"/lake/sign-in\"", "href=\"/lake/app.css\""]);
    let form = serde_urlencoded::to_string([("name", "admin"), ("password", PASSWORD)]).unwrap();
    server.send("POST", "/lake/sign-in", &[("origin", "https://other.example")], form.clone()).await.problem(403);
    let reply = server
        .send(
            "POST",
            "/lake/sign-in",
            &[("origin", "https://example.org"), ("x-forwarded-for", "10.0.0.1, 192.0.2.7")],
            form,
        )
        .await;
    assert_mentions(reply.headers["set-cookie"].to_str().unwrap(), &["Path=/lake/", "Secure"]);
    let admin = server.with_cookies(reply.cookies());

    assert_mentions(
        admin.get("/lake/").await.headers["content-security-policy"].to_str().unwrap(),
        &["default-src 'self'", "frame-ancestors 'none'"],
    );
    assert_eq!(admin.rows("SELECT address FROM system.audit WHERE event = 'sign-in'").await, json!([["192.0.2.7"]]));
    let upgrade = [
        ("connection", "upgrade"),
        ("upgrade", "websocket"),
        ("sec-websocket-version", "13"),
        ("sec-websocket-key", "AAAAAAAAAAAAAAAAAAAAAA=="),
    ];
    for (header, is_own) in [
        (("origin", "https://example.org"), true),
        (("origin", "https://other.example"), false),
        (("origin", "http://example.org"), false),
        (("origin", "null"), false),
        (("sec-fetch-site", "same-site"), false),
    ] {
        let change = admin.send("POST", "/lake/api/v1/tokens", &[header], "{}").await;
        let socket =
            admin.send("GET", "/lake/api/v1/subscribe?sql=SELECT+1", &[&upgrade[..], &[header]].concat(), "").await;
        assert_eq!([change.status, socket.status], if is_own { [200, 101] } else { [403, 403] }, "{header:?}");
    }
}

#[test]
fn with_a_certificate_both_ports_speak_tls_and_commands_still_reach_the_server() {
    let lake = lake_of_ships(&[]);
    lake.add_user("admin --role admin");
    let request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost -addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out certificate.pem";
    output(Command::new("openssl").current_dir(lake.path()).args(request.split(' '))).unwrap();
    lake.host("tls { certificate = certificate.pem, key = key.pem }");
    let server = Server::start(lake.command(&["serve", "--listen", "127.0.0.1:0", "--postgres-listen", "127.0.0.1:0"]));
    let (token, query) = (lake.admin("token create --user admin"), "SELECT count(*) AS n FROM ships");

    let mut curl = Command::new("curl");
    curl.current_dir(lake.path()).args([
        "--silent",
        "--show-error",
        "--noproxy",
        "*",
        "--cacert",
        "certificate.pem",
        "--oauth2-bearer",
        &token,
    ]);
    let answer =
        output(curl.args(["--data", &json!({ "sql": query }).to_string(), &format!("{}/api/v1/sql", server.url)]));
    assert_eq!((server.url.starts_with("https://"), answer.unwrap().as_str()), (true, r#"[{"n":4}]"#));
    let mut psql = super::postgres_port::psql_command(&server, "admin", &token, query);
    assert_eq!(
        output(psql.env("PGSSLMODE", "verify-full").env("PGSSLROOTCERT", lake.path().join("certificate.pem"))).unwrap(),
        "4\n"
    );
}
