//! PostgreSQL's own clients on the wire port.

use std::process::Command;

use serde_json::json;

use super::{BY_FLEET, PASSWORD, lake_of_ships, view};
use crate::support::databases::{Database, program};
use crate::support::{Ran, Server, TestLake, assert_mentions, peer};

pub(super) fn psql_command(server: &Server, user: &str, password: &str, sql: &str) -> Command {
    let mut command = Command::new(program("psql"));
    let url = format!("postgres://{user}@{}/limna", server.postgres.as_ref().unwrap());
    command.env("PGPASSWORD", password).args([
        "--no-psqlrc",
        "--no-password",
        "--no-align",
        "--tuples-only",
        &url,
        "--command",
        sql,
    ]);
    command
}

pub(super) fn psql(server: &Server, user: &str, password: &str, sql: &str) -> Ran {
    psql_command(server, user, password, sql).output().unwrap().into()
}

fn served() -> (TestLake, Server) {
    let lake = lake_of_ships(&[view("ours", &format!("{BY_FLEET}zone = application"))]);
    lake.add_user("viewer --role viewer --attribute fleet=north");
    let server = Server::start(lake.command(&["serve", "--listen", "127.0.0.1:0", "--postgres-listen", "127.0.0.1:0"]));
    (lake, server)
}

#[test]
fn psql_lists_describes_and_reads_what_its_user_may_and_changes_nothing() {
    let (lake, server) = served();
    let ask = |sql: &str| psql(&server, "viewer", PASSWORD, sql);
    let answer = |sql: &str| {
        let ran = ask(sql);
        assert_eq!((ran.status, ran.stderr.as_str()), (0, ""), "{sql}");
        ran.stdout
    };

    assert_eq!(
        answer("SELECT mmsi, time, lon, master FROM application.ours ORDER BY n"),
        "1|2020-06-04 10:00:00.000000+00|10.5|Auk\n1|2020-06-04 10:01:00.000000+00|10.6|Auk\n"
    );
    assert_eq!(answer("SELECT 1; SELECT count(*) FROM ours"), "1\n2\n");
    assert_eq!(
        answer("SELECT 1, 1, time::date, to_char(time, 'Dy DD Mon YYYY \"at\" HH24:MI') FROM ours WHERE n = 2"),
        "1|1|2020-06-04|Thu 04 Jun 2020 at 10:01\n"
    );
    let listed = answer("\\d *.*");
    assert!(!listed.contains("ships"), "{listed}");
    assert_mentions(&answer("\\dt application.*"), &["application|ours|"]);
    assert_mentions(&answer("\\d application.ours"), &["mmsi|bigint", "time|timestamp with time zone", "master|text"]);
    assert_mentions(&answer("\\d+ application.ours"), &["mmsi|bigint"]);
    assert_mentions(&answer("\\dn"), &["application"]);
    assert_mentions(&ask("SELECT * FROM ships").stderr, &["no data object ships"]);
    for change in ["CREATE TABLE research.a AS SELECT 1", "DELETE FROM ours", "COPY ours TO 'out.csv'"] {
        assert_mentions(&ask(change).stderr, &["only reads"]);
    }
    assert_mentions(&psql(&server, "viewer", "a wrong one", "SELECT 1").stderr, &["password is wrong"]);
    let pusher = lake.admin("token create --user viewer --scope push:ships");
    assert_mentions(&psql(&server, "viewer", &pusher, "SELECT 1").stderr, &["only for push:ships"]);
}

#[test]
fn psycopg_binds_parameters_and_gets_typed_values_as_text_and_as_binary() {
    let (lake, server) = served();
    let url = format!(
        "postgres://viewer:{}@{}/limna",
        lake.admin("token create --user viewer --scope read"),
        server.postgres.as_ref().unwrap()
    );
    let queries = json!([
        [
            "SELECT n, time, lon, master, n > 1, NULL, CAST(time AS DATE) AS day, CAST(1.5 AS DECIMAL(5, 2)), [n, 7] FROM ours WHERE n = %s",
            [2]
        ],
        ["SELECT count(*) FROM ours WHERE master = %s OR lon > %s", ["x' OR '1' = '1", 10.55]],
        ["SELECT id FROM tracks(%s) LIMIT %s", ["ours", 5]],
        ["SELECT nothing FROM ours", []],
        [
            "SELECT column_name FROM information_schema.columns WHERE table_name = %s ORDER BY ordinal_position LIMIT 2",
            ["ours"]
        ],
    ]);
    let expected = json!([
        [[
            "2",
            "datetime.datetime(2020, 6, 4, 10, 1, tzinfo=datetime.timezone.utc)",
            "10.6",
            "'Auk'",
            "True",
            "None",
            "datetime.date(2020, 6, 4)",
            "Decimal('1.50')",
            "[2, 7]"
        ]],
        [["1"]],
        [["'1'"]],
        "42000",
        [["'mmsi'"], ["'time'"]],
    ]);
    for is_binary in [false, true] {
        assert_eq!(
            peer("ask_wire_port.py", &lake, &json!({ "url": url, "binary": is_binary, "queries": queries })),
            expected
        );
    }
}

#[test]
fn sqlalchemy_finds_of_a_view_what_it_finds_of_the_same_table_in_postgresql() {
    let ((lake, server), real) = (served(), Database::postgres());
    real.execute(
        "CREATE SCHEMA application;
         CREATE TABLE application.ours (mmsi bigint, time timestamptz, lon float8, lat float8, fleet text, master text, n bigint);
         INSERT INTO application.ours (master) VALUES ('Auk'), ('Auk')",
    );
    let token = lake.admin("token create --user viewer");
    let [own, expected] =
        [format!("postgres://viewer:{token}@{}/limna", server.postgres.as_ref().unwrap()), real.url_at(real.port())]
            .map(|url| peer("reflect.py", &lake, &json!({ "url": url, "schema": "application" })));
    assert_eq!(expected["matches"], json!([2, 0, 0, 0]));
    assert_eq!(own, expected);
}

#[test]
fn times_are_rounded_and_read_as_postgresql_does_it_for_a_bi_tool() {
    let ((_lake, server), real) = (served(), Database::postgres());
    let time = "TO_TIMESTAMP('2020-06-30 10:47:05.250000', 'YYYY-MM-DD HH24:MI:SS.US')";
    let values = [
        time.to_owned(),
        format!("DATE_TRUNC('hour', {time}) + INTERVAL '15 minutes' * FLOOR(EXTRACT(MINUTE FROM {time}) / 15)"),
        format!("{time} + 1.25 * INTERVAL '1 month 3 days'"),
        format!("{time} + INTERVAL '1 day' * -2"),
        "TO_DATE('04/06/2020', 'DD/MM/YYYY') + INTERVAL '0 days'".to_owned(),
    ];
    for value in values {
        let sql = format!("SELECT to_char({value}, 'YYYY-MM-DD HH24:MI:SS') AS spelt");
        let own = psql(&server, "viewer", PASSWORD, &sql);
        assert_eq!(json!([[own.stdout.trim()]]), real.rows(&sql), "{sql} {}", own.stderr);
    }
}
