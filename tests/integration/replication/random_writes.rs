//! Every table ends equal to its source, whatever is written, altered or killed meanwhile.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use serde_json::json;

use super::database;
use crate::support::databases::Database;
use crate::support::{TestLake, eventually};

const TABLES: u32 = 6;

fn create(table: u32, rows: u32) -> String {
    let key = ["PRIMARY KEY (id)", "PRIMARY KEY (part, id)", "CHECK (true)"][table as usize % 3];
    let identity = if table % 3 == 2 { "FULL" } else { "DEFAULT" };
    format!(
        "CREATE TABLE t{table} (id int, part text DEFAULT 'p', n int, essay text, {key});
         ALTER TABLE t{table} REPLICA IDENTITY {identity}, ALTER essay SET STORAGE EXTERNAL;
         INSERT INTO t{table} (id, n, essay) SELECT id, 0, repeat(md5(id::text), CASE id % 20 WHEN 0 THEN 100 ELSE 1 END) FROM generate_series(1, {rows}) id;\n"
    )
}

/// Each is a transaction of its own, and some of them fail.
fn statement(random: &mut fastrand::Rng) -> String {
    let (table, id, n) = (format!("t{}", random.u32(0..TABLES + 1)), random.u32(1..700), random.u32(0..1_000));
    let [column, other] = [(); 2].map(|()| format!("c{}", random.u32(0..3)));
    match random.u32(0..400) {
        0 => format!("TRUNCATE {table}; INSERT INTO {table} (id, n) SELECT id, {n} FROM generate_series(1, 300) id"),
        1 | 2 => format!("ALTER TABLE {table} ADD {column} int"),
        3 => format!("ALTER TABLE {table} ADD {column} int DEFAULT {n}"),
        4 => format!("ALTER TABLE {table} DROP {column}"),
        5 => format!("ALTER TABLE {table} RENAME {column} TO {other}"),
        6 => {
            format!("ALTER TABLE {table} ALTER {column} TYPE {}", ["bigint", "text", "numeric(12, 2)"][n as usize % 3])
        }
        7 => create(TABLES, 50),
        8..12 => format!("UPDATE {table} SET n = n + 1"),
        12..60 => format!("UPDATE {table} SET {column} = '{n}' WHERE id BETWEEN {id} AND {id} + 20"),
        60..100 => format!("UPDATE {table} SET id = {} WHERE id = {id}", random.u32(1..900)),
        100..160 => format!("DELETE FROM {table} WHERE id = {id}"),
        160..250 => format!(
            "INSERT INTO {table} (id, n, essay) VALUES ({id}, {n}, repeat('{n}', 1500)); UPDATE {table} SET n = -n WHERE id = {id}"
        ),
        250..270 => format!("DELETE FROM {table} WHERE id < {id}; SELECT 1 / 0"),
        _ => format!(
            "UPDATE {table} SET n = {n} WHERE id BETWEEN {id} AND {id} + 3; UPDATE t0 SET n = {n} WHERE id = {id}"
        ),
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn every_table_ends_equal_to_its_source() {
    let seed = std::env::var("LIMNA_SEED").map_or(1, |own| own.parse().unwrap());
    let (mut random, source) = (fastrand::Rng::with_seed(seed), Database::postgres_for_replication());
    source.execute(&(0..TABLES).map(|table| create(table, 600)).collect::<String>());
    let lake = TestLake::with_intake("flushAfter = 200ms, flushSize = 64KiB");
    lake.configure(&(source.connection() + &database("copyRowsPerSecond = 3000", "")));
    let (source, is_over) = (std::sync::RwLock::new(source), AtomicBool::new(false));

    let server = std::thread::scope(|scope| {
        for mut random in [random.fork(), random.fork()] {
            let (source, is_over) = (&source, &is_over);
            scope.spawn(move || {
                while !is_over.load(Ordering::Relaxed) {
                    let script =
                        (0..20).map(|_| format!("BEGIN; {}; COMMIT;\n", statement(&mut random))).collect::<String>();
                    source.read().unwrap().try_each(&script);
                    std::thread::sleep(Duration::from_millis(150));
                }
            });
        }
        let _ends = Ends(&is_over);
        let mut server = lake.serve();
        for round in 0..10 {
            std::thread::sleep(Duration::from_millis(random.u64(300..1_500)));
            match round % 5 {
                2 => source.write().unwrap().crash_and_recover(),
                3 => drop(lake.run(&["replication", "pause", "t1"])),
                _ => {
                    server.kill();
                    server = lake.serve();
                }
            }
        }
        // It may be cut off by the last crash, or meet a table that is being altered.
        lake.run(&["replication", "resume", "db"]);
        server
    });

    eventually("a run gets through", async || lake.run(&["run", "--restart"]).status == 0).await;
    let source = source.into_inner().unwrap();
    let assert_equal = |lake: &TestLake| {
        for table in source.rows("SELECT tablename FROM pg_tables WHERE schemaname = 'public'").as_array().unwrap() {
            let table = table[0].as_str().unwrap();
            let names = source.rows(&format!(
                "SELECT column_name FROM information_schema.columns WHERE table_name = '{table}' ORDER BY 1"
            ));
            let names = Vec::from_iter(names.as_array().unwrap().iter().map(|own| own[0].as_str().unwrap()));
            let texts = Vec::from_iter(names.iter().map(|name| {
                format!("left(CAST({name} AS TEXT), 12) || ' ' || CAST(length(CAST({name} AS TEXT)) AS TEXT) AS {name}")
            }));
            let sql = format!("SELECT {} FROM {table}", texts.join(", "));
            let [ours, theirs] = [lake.rows(&sql), source.rows(&sql)].map(|rows| {
                let mut lines = Vec::from_iter(rows.as_array().unwrap().iter().map(ToString::to_string));
                lines.sort();
                lines
            });
            let first = ours.iter().zip(&theirs).find(|(a, b)| a != b);
            assert!(
                ours == theirs,
                "seed {seed}, {table} {names:?}: {} and {} rows, first {first:?}",
                ours.len(),
                theirs.len()
            );
            assert_eq!(
                lake.rows(&format!("SELECT count(*) FROM system.columns WHERE object = '{table}'")),
                json!([[names.len()]])
            );
        }
    };
    assert_equal(&lake);
    lake.order("verify", "db");
    lake.order("rebuild", "db");
    server.stop();
    assert_equal(&lake);
}

#[tokio::test(flavor = "multi_thread")]
async fn verifying_compares_at_one_instant_while_the_source_is_written() {
    let source = Database::postgres_for_replication();
    source.execute(&create(0, 500));
    let (lake, is_over) = (TestLake::with_intake("flushAfter = 100ms"), AtomicBool::new(false));
    lake.configure(&(source.connection() + &database("", "")));
    let _server = lake.serve();
    std::thread::scope(|scope| {
        let _ends = Ends(&is_over);
        scope.spawn(|| {
            while !is_over.load(Ordering::Relaxed) {
                source.try_each(&"UPDATE t0 SET n = n + 1 WHERE id = 7; SELECT pg_sleep(0.002);\n".repeat(100));
            }
        });
        (0..3).for_each(|_| assert_eq!(lake.order("verify", "db").stdout, "t0: It equals its source, in 500 rows.\n"));
    });
}

/// Stops the writers, also when an assertion fails.
struct Ends<'a>(&'a AtomicBool);

impl Drop for Ends<'_> {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}
