//! Starting runs, and reading what they did. A run goes on when its page is closed.

use limna_model::Format;
use limna_model::wire::{MetricsSample, RunDetail, RunEvent, RunReport, RunRequest, RunSummary};

use super::{Answer, Body, get, parameters};
use crate::route::escape;

/// Ends when the run does.
pub async fn run(selector: Option<String>) -> Answer<RunReport> {
    let request = RunRequest { feed_sel: selector, restart: true, detached: true, ..RunRequest::default() };
    let body = Body::fetch("POST", "api/v1/runs", Format::JsonLines, Some(&request)).await?;
    body.lines(|event| if let RunEvent::Ended(report) = event { Some(report) } else { None }).await
}

/// Ends once the attempt has begun, with its report if it could not.
pub async fn resume(run_id: i64) -> Answer<Option<RunReport>> {
    let body = Body::fetch("POST", &format!("api/v1/runs/{run_id}/resume"), Format::JsonLines, None::<&()>).await?;
    body.lines(|event| match event {
        RunEvent::Started { .. } => Some(None),
        RunEvent::Ended(report) => Some(Some(report)),
        _ => None,
    })
    .await
}

pub async fn cancel(run_id: i64) -> Answer<()> {
    Body::fetch("POST", &format!("api/v1/runs/{run_id}/cancel"), Format::Json, None::<&()>).await.map(drop)
}

pub async fn list(before: Option<i64>, actions: Option<String>, state: Option<String>) -> Answer<Vec<RunSummary>> {
    get(&format!(
        "api/v1/runs?{}",
        parameters(&serde_json::json!({"before": before, "actions": actions, "state": state}))
    ))
    .await
}

pub async fn detail(run_id: i64) -> Answer<RunDetail> {
    get(&format!("api/v1/runs/{run_id}")).await
}

pub async fn metrics(action: String) -> Answer<Vec<MetricsSample>> {
    get(&format!("api/v1/actions/{}/metrics", escape(&action))).await
}
