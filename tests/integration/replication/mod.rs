//! Replicated tables: from Debezium and GoldenGate, and from a real PostgreSQL.

mod feeds;
mod following;
mod postgres;
mod random_writes;

use serde_json::{Value, json};

use crate::support::{Ran, TestLake};

/// The stream `changes`, the table `products` and the action `mirror`, each with further settings.
fn feed(format: &str, of_table: &str, of_action: &str) -> String {
    format!(
        "dataObjects.changes {{ type = StreamDataObject, zone = raw, format = {format} }}
         dataObjects.products {{ type = DeltaLakeTableDataObject\n{of_table}\n}}
         actions.mirror {{ type = ReplicateAction, inputId = changes, outputId = products\n{of_action}\n}}\n"
    )
}

const KEYED: &str = "table { name = products, primaryKey = [id] }";

/// The tables of the connection `db` as the set `db`, whose tables have no prefix.
fn database(of_source: &str, of_action: &str) -> String {
    format!(
        "dataObjects.changes {{ type = StreamDataObject, source {{ type = PostgresSource, connectionId = db, lookEvery = 200ms\n{of_source}\n}} }}
         dataObjects.db {{ type = TableSetDataObject, prefix = \"\" }}
         actions.mirror {{ type = ReplicateAction, inputId = changes, outputId = db\n{of_action}\n}}\n"
    )
}

/// Debezium's events, each of its operation, its old row and its new one. They are numbered from `first`.
fn events(table: &str, first: u32, changes: &[(&str, Value, Value)]) -> String {
    let line = |((op, before, after), pos): (&(&str, Value, Value), u32)| {
        json!({"op": op, "before": before, "after": after, "source": {"db": "shop", "table": table, "pos": pos}})
            .to_string()
            + "\n"
    };
    changes.iter().zip(first..).map(line).collect()
}

fn insert(row: Value) -> (&'static str, Value, Value) {
    ("c", Value::Null, row)
}

impl TestLake {
    /// `limna replication`, which must succeed.
    #[track_caller]
    fn order(&self, command: &str, id: &str) -> Ran {
        let ran = self.run(&["replication", command, id]);
        assert_eq!(ran.status, 0, "{}{}", ran.stdout, ran.stderr);
        ran
    }
}
