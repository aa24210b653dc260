//! Data that lies elsewhere: behind an agent, on SFTP or S3, in a topic, or with an Airbyte source.

mod agent_streams;
mod agents;
mod airbyte;
mod remote_files;
mod topics;

use serde_json::json;

use crate::support::Http;

const BY_STATE: &str = "executionMode.type = DataObjectStateIncrementalMode\n";
const APPENDS: &str = "saveMode = Append\n";

/// What the button says, after "works: " or "fails: ".
async fn test_connection(server: &Http, section: &str, id: &str) -> String {
    let asked = json!({ "draft": { "files": [] }, "entry": { "section": section, "id": id } });
    let answer = server.call("POST", "flow/test", asked).await.json();
    format!("{}: {}", if answer["works"] == true { "works" } else { "fails" }, answer["message"].as_str().unwrap())
}
