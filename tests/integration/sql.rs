//! Runs `tests/sql/*.slt` against a server, over rows that are partly in Delta and partly in memory.

use serde_json::Value;
use sqllogictest::{AsyncDB, DBOutput, DefaultColumnType, Runner};

use crate::support::{Http, TestLake, repository};

struct OverHttp(Http);

#[async_trait::async_trait]
impl AsyncDB for OverHttp {
    type Error = limna_model::Error;
    type ColumnType = DefaultColumnType;

    async fn run(&mut self, sql: &str) -> Result<DBOutput<DefaultColumnType>, Self::Error> {
        let reply = self.0.query(sql, "application/json").await;
        if reply.status != 200 {
            return Err(limna_model::Error::invalid(reply.problem(reply.status)));
        }
        let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        let rows = reply
            .json()
            .as_array()
            .unwrap()
            .iter()
            .map(|row| row.as_object().unwrap().values().map(text).collect())
            .collect();
        Ok(DBOutput::Rows { types: Vec::new(), rows })
    }

    async fn shutdown(&mut self) {}
}

#[tokio::test]
async fn sql_logic() {
    let lake = TestLake::with_intake("flushAfter = 1h");
    let folder = repository().join("tests/sql");
    let read = |name: &str| std::fs::read(folder.join(name)).unwrap();
    lake.import("first.csv", read("first.csv"), &["--name", "Harbour-Ships"]);
    lake.import("second.csv", read("second.csv"), &["--name", "harbour_ships"]);
    lake.import("flags.csv", "code,country\nNO,Norway\n", &[]);
    let server = lake.serve();
    server.push("harbour-ships", read("pushed.jsonl")).await;

    let scripts: Vec<_> = folder
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.extension().is_some_and(|ending| ending == "slt"))
        .collect();
    assert!(!scripts.is_empty());
    for script in scripts {
        let mut runner = Runner::new(|| async { Ok(OverHttp(server.clone())) });
        runner.run_file_async(script).await.unwrap_or_else(|error| panic!("{}", error.display(false)));
    }
}
