//! The calls of `limna agent`, which must be of the server's version. They are no interface for other programs.

use axum::body::Body;
use axum::extract::State;
use axum::{Extension, Json};
use limna_model::wire::{AgentCall, AgentHeld, AgentOrder, AgentReport, Problem};
use limna_model::{Error, ErrorKind};
use limna_udal::{Caller, MAX_MESSAGE_BYTES};
use serde::Deserialize;
use utoipa::IntoParams;

use crate::App;
use crate::extract::{InPath, JsonBody, Parameters, whole_body};
use crate::problem::Failure;

/// One message of the largest size, behind those that fill a request.
const MOST_BYTES: usize = MAX_MESSAGE_BYTES + (8 << 20);

/// Wait for an agent's orders
///
/// Only for `limna agent` of the server's version, as are the routes below it.
#[utoipa::path(
    post,
    path = "/api/v1/agents/{name}",
    params(("name" = String, Path, description = "The agent")),
    request_body = AgentCall,
    responses((status = 200, description = "All orders that stand", body = Vec<AgentOrder>), (status = "default", description = "Nothing was taken", body = Problem, content_type = "application/problem+json")),
)]
pub(super) async fn call(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
    InPath(name): InPath<String>,
    JsonBody(call): JsonBody<AgentCall>,
) -> Result<Json<Vec<AgentOrder>>, Failure> {
    let orders = app.stopping.run_until_cancelled(app.lake.answer_agent(&caller, &name, call)).await;
    let orders = orders.ok_or_else(|| Error::new(ErrorKind::Busy, "The server is stopping."))?;
    Ok(Json(orders.inspect_err(|error| app.lake.note_refused_agent(&name, &error.message))?))
}

/// End an agent's order
#[utoipa::path(
    post,
    path = "/api/v1/agents/{name}/orders/{ticket}",
    params(("name" = String, Path, description = "The agent"), ("ticket" = String, Path, description = "The order")),
    request_body = AgentReport,
    responses((status = 200, description = "Its action has the report"), (status = "default", description = "Nothing was taken", body = Problem, content_type = "application/problem+json")),
)]
pub(super) async fn report(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
    InPath((name, ticket)): InPath<(String, String)>,
    JsonBody(report): JsonBody<AgentReport>,
) -> Result<Json<()>, Failure> {
    Ok(Json(app.lake.take_report(&caller, (&name, &ticket), report).await?))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct Part {
    /// Of all the rows.
    checksum: String,
    /// Where this part starts.
    offset: u64,
}

/// Deliver a part of an order's rows
#[utoipa::path(
    post,
    path = "/api/v1/agents/{name}/orders/{ticket}/rows",
    params(("name" = String, Path, description = "The agent"), ("ticket" = String, Path, description = "The order"), Part),
    request_body(content = String, content_type = "application/octet-stream"),
    responses((status = 200, description = "How many bytes the server has", body = AgentHeld), (status = "default", description = "Nothing was taken", body = Problem, content_type = "application/problem+json")),
)]
pub(super) async fn deliver(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
    InPath((name, ticket)): InPath<(String, String)>,
    Parameters(Part { checksum, offset }): Parameters<Part>,
    body: Body,
) -> Result<Json<AgentHeld>, Failure> {
    let part = whole_body(body, MOST_BYTES).await?;
    Ok(Json(AgentHeld { held: app.lake.take_delivery(&caller, (&name, &ticket), &checksum, offset, part).await? }))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct Spooled {
    /// The id of the agent's spool.
    spool: String,
    /// The number of the first message in it.
    first: u64,
}

/// Forward a stream's messages from an agent
#[utoipa::path(
    post,
    path = "/api/v1/agents/{name}/streams/{stream}",
    params(("name" = String, Path, description = "The agent"), ("stream" = String, Path, description = "The stream"), Spooled),
    request_body(content = String, content_type = "application/octet-stream"),
    responses((status = 200, description = "The number of the last message that is stored", body = AgentHeld), (status = "default", description = "Nothing was taken", body = Problem, content_type = "application/problem+json")),
)]
pub(super) async fn forward(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
    InPath((name, stream)): InPath<(String, String)>,
    Parameters(Spooled { spool, first }): Parameters<Spooled>,
    body: Body,
) -> Result<Json<AgentHeld>, Failure> {
    let messages = whole_body(body, MOST_BYTES).await?;
    Ok(Json(AgentHeld { held: app.lake.take_spooled(&caller, (&name, &stream), &spool, first, messages).await? }))
}
