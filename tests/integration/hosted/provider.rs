//! OpenID Connect, against a provider on loopback whose tokens OpenSSL signs.

use std::collections::HashMap;
use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use super::{BY_FLEET, lake_of_ships, view};
use crate::pipelines::web::{Answer, Call, Service};
use crate::support::{Http, Reply, assert_mentions};

fn openssl(folder: &Path, arguments: &str, input: &[u8]) -> Vec<u8> {
    let mut command = Command::new("openssl");
    let mut running = command
        .current_dir(folder)
        .args(arguments.split(' '))
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    running.stdin.take().unwrap().write_all(input).unwrap();
    let output = running.wait_with_output().unwrap();
    assert!(output.status.success(), "openssl {arguments}");
    output.stdout
}

fn base64url(bytes: &[u8]) -> String {
    String::from_utf8(openssl(Path::new("."), "base64 -A", bytes))
        .unwrap()
        .replace('+', "-")
        .replace('/', "_")
        .replace(['=', '\n'], "")
}

fn fields(text: &str) -> HashMap<String, String> {
    serde_urlencoded::from_str(text).unwrap()
}

/// What the provider is to vouch for next: the request of the sign-in, claims that replace the usual ones, and the key's file.
type Next = Arc<Mutex<(HashMap<String, String>, Value, &'static str)>>;

fn answer(call: &Call, keys: &Path, next: &Next) -> Answer {
    let issuer = format!("http://{}", call.header("host"));
    let body = match call.target.as_str() {
        "/.well-known/openid-configuration" => json!({
            "issuer": issuer, "authorization_endpoint": format!("{issuer}/authorize"), "token_endpoint": format!("{issuer}/token"),
            "jwks_uri": format!("{issuer}/keys"), "response_types_supported": ["code"], "subject_types_supported": ["public"],
            "id_token_signing_alg_values_supported": ["RS256"],
        }),
        "/keys" => {
            let digits = String::from_utf8(openssl(keys, "rsa -in own.pem -noout -modulus", b""))
                .unwrap()
                .replace("Modulus=", "");
            let modulus: Vec<u8> =
                (0..256).map(|at| u8::from_str_radix(&digits[2 * at..2 * at + 2], 16).unwrap()).collect();
            json!({ "keys": [{ "kty": "RSA", "use": "sig", "kid": "1", "n": base64url(&modulus), "e": "AQAB" }] })
        }
        _ => {
            let ((asked, more, key), form) = (next.lock().unwrap().clone(), fields(&call.body));
            let proof = base64url(&openssl(keys, "dgst -sha256 -binary", form["code_verifier"].as_bytes()));
            // `lake:hush` in Base64.
            if proof != asked["code_challenge"]
                || form["code"] != "granted"
                || call.header("authorization") != "Basic bGFrZTpodXNo"
            {
                return Answer::status(400);
            }
            let now = limna_storage::now_micros() / 1_000_000;
            let mut claims = json!({
                "iss": issuer, "aud": "lake", "sub": "1", "iat": now, "exp": now + 600, "nonce": asked["nonce"],
                "preferred_username": "pilot", "realm": { "groups": ["staff", "science"] }, "fleet": "south",
            });
            claims.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
            let signed = [json!({ "alg": "RS256", "kid": "1" }), claims]
                .map(|part| base64url(part.to_string().as_bytes()))
                .join(".");
            let signature = base64url(&openssl(keys, &format!("dgst -sha256 -sign {key}"), signed.as_bytes()));
            json!({ "access_token": "unused", "token_type": "Bearer", "id_token": format!("{signed}.{signature}") })
        }
    };
    Answer::ok(&body.to_string()).with_header("content-type", "application/json")
}

async fn sign_in(server: &Http, next: &Next, claims: Value, key: &'static str, state: Option<&str>) -> Reply {
    let departure = server.get("/sign-in/provider").await;
    let asked = fields(departure.location().split_once("/authorize?").unwrap().1);
    assert_eq!(
        (&*asked["redirect_uri"], &*asked["code_challenge_method"]),
        ("https://lake.example/sign-in/return", "S256")
    );
    let path = format!("/sign-in/return?code=granted&state={}", state.unwrap_or(&asked["state"]));
    *next.lock().unwrap() = (asked, claims, key);
    server.with_cookies(departure.cookies()).send("GET", &path, &[("sec-fetch-site", "cross-site")], "").await
}

#[test]
fn a_provider_signs_users_in_with_the_role_of_their_groups_and_no_false_token_passes() {
    let (keys, next) = (tempfile::tempdir().unwrap(), Next::default());
    for name in ["own.pem", "other.pem"] {
        openssl(keys.path(), &format!("genrsa -out {name} 2048"), b"");
    }
    let (folder, own) = (keys.path().to_owned(), Arc::clone(&next));
    let provider = Service::start(move |call| answer(call, &folder, &own));
    let lake = lake_of_ships(&[view("ours", BY_FLEET)]);
    lake.add_user("local --role admin");
    lake.host(&format!(
        r#"url = "https://lake.example"
        oidc {{
          issuer = "{}", clientId = lake, clientSecret = hush, groupsClaim = realm.groups, attributes = [fleet]
          roles {{ viewer = [staff], analyst = [science], admin = [it] }}
        }}"#,
        provider.url
    ));
    let server = lake.serve();

    tokio::runtime::Runtime::new().unwrap().block_on(async {
        assert_mentions(&server.get("/sign-in").await.text(), &["Sign in with single sign-on"]);
        let pilot = server.with_cookies(sign_in(&server, &next, json!({}), "own.pem", None).await.cookies());
        assert_eq!(pilot.ask("session", &[]).await.json()["role"], "analyst");
        assert_eq!(pilot.rows("SELECT sum(n) FROM ours").await, json!([[7]]));

        for (claims, key, state, cause) in [
            (json!({}), "other.pem", None, "not valid"),
            (json!({ "aud": "another" }), "own.pem", None, "not valid"),
            (json!({ "iss": "https://other.example" }), "own.pem", None, "not valid"),
            (json!({ "nonce": "replayed" }), "own.pem", None, "not valid"),
            (json!({ "exp": 1_000 }), "own.pem", None, "not valid"),
            (json!({}), "own.pem", Some("forged"), "not begun here"),
            (json!({ "sub": "2", "preferred_username": "guest", "realm": {} }), "own.pem", None, "in no group"),
            (json!({ "sub": "2", "preferred_username": "local" }), "own.pem", None, "Another user here"),
            (json!({ "sub": "2" }), "own.pem", None, "Another user here"),
        ] {
            let reply = sign_in(&server, &next, claims.clone(), key, state).await;
            assert_eq!(reply.cookies(), "", "{claims}");
            assert_mentions(&reply.text(), &[cause]);
        }

        sign_in(
            &server,
            &next,
            json!({ "realm": { "groups": ["staff"] }, "preferred_username": "renamed" }),
            "own.pem",
            None,
        )
        .await
        .location();
        let identity = pilot.ask("session", &[]).await.json();
        assert_eq!((&identity["user"], &identity["role"]), (&json!("pilot"), &json!("viewer")));
        assert_eq!(server.try_sign_in("pilot", "").await.status, 401);
    });
}
