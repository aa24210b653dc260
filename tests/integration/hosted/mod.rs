//! A lake with users.

mod confinement;
mod leaks;
mod operations;
mod postgres_port;
mod provider;
mod roles;
mod routes;
mod served;
mod sign_in;
mod views;

use std::io::Write;
use std::process::{Command, Stdio};

use serde_json::{Value, json};

use crate::support::{Http, Ran, Reply, Server, TestLake};

const PASSWORD: &str = "a long enough password";

/// Two fleets of one ship each, with fixes a minute apart.
const SHIPS: &str = "mmsi,time,lon,lat,fleet,master,n
1,2020-06-04T10:00:00Z,10.5,59.5,north,Auk,1
1,2020-06-04T10:01:00Z,10.6,59.6,north,Auk,2
2,2020-06-04T10:00:00Z,12.5,45.5,south,Brant,3
2,2020-06-04T10:01:00Z,12.6,45.6,south,Brant,4
";

fn view(id: &str, rules: &str) -> String {
    format!("dataObjects.{id} {{\ntype = ViewDataObject\ninputId = ships\n{rules}\n}}\n")
}

const BY_FLEET: &str = "filters = [{ type = AttributeFilter, column = fleet, attribute = fleet }]\n";

fn lake_of_ships(views: &[String]) -> TestLake {
    let lake = TestLake::new();
    lake.import("ships.csv", SHIPS, &["--name", "ships"]);
    lake.write("config/views.conf", views.concat());
    lake
}

fn with_input(mut command: Command, input: &str) -> Ran {
    let mut running = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    running.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    running.wait_with_output().unwrap().into()
}

impl TestLake {
    /// Gives what it prints.
    #[track_caller]
    pub(crate) fn admin(&self, words: &str) -> String {
        let ran = self.run(&words.split(' ').collect::<Vec<_>>());
        assert_eq!(ran.status, 0, "{}{}", ran.stdout, ran.stderr);
        ran.stdout.trim().to_owned()
    }

    /// `details` are the name and any options.
    #[track_caller]
    pub(crate) fn add_user(&self, details: &str) {
        let words: Vec<_> = ["user", "add", "--password-stdin"].into_iter().chain(details.split(' ')).collect();
        let ran = with_input(self.command(&words), &format!("{PASSWORD}\n"));
        assert_eq!(ran.status, 0, "{}", ran.stderr);
    }

    /// A new user, by their token.
    #[track_caller]
    pub(crate) fn user(&self, server: &Server, details: &str) -> Http {
        self.add_user(details);
        server.with_token(&self.admin(&format!("token create --user {}", details.split(' ').next().unwrap())))
    }
}

impl Reply {
    /// As a browser would send back those that it sets.
    fn cookies(&self) -> String {
        let all = self.headers.get_all("set-cookie").iter().map(|own| own.to_str().unwrap().split(';').next().unwrap());
        all.filter(|pair| !pair.ends_with('=')).collect::<Vec<_>>().join("; ")
    }

    fn location(&self) -> &str {
        assert!((300..400).contains(&self.status), "{} {}", self.status, self.text());
        self.headers["location"].to_str().unwrap()
    }
}

impl Http {
    pub(crate) async fn try_sign_in(&self, name: &str, password: &str) -> Reply {
        self.send(
            "POST",
            "/sign-in",
            &[],
            serde_urlencoded::to_string([("name", name), ("password", password)]).unwrap(),
        )
        .await
    }

    async fn sign_in(&self, name: &str) -> Self {
        let reply = self.try_sign_in(name, PASSWORD).await;
        assert_eq!(reply.status, 303, "{}", reply.text());
        self.with_cookies(reply.cookies())
    }

    pub(crate) async fn refusal(&self, sql: &str, status: u16) -> String {
        self.query(sql, "application/json").await.problem(status)
    }

    /// The last event of the run.
    pub(crate) async fn run_all(&self) -> Value {
        let events = self.call("POST", "runs", json!({})).await.text();
        serde_json::from_str(events.lines().last().unwrap()).unwrap()
    }
}

fn grant(holder: &str, kind: &str, resource: &str) -> Value {
    json!({ "holderKind": "user", "holder": holder, "resourceKind": kind, "resource": resource, "right": "read" })
}
