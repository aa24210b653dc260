use axum::extract::State;
use axum::{Extension, Json};
use limna_model::wire::{Problem, Replication, ReplicationOutcome, ReplicationRequest};
use limna_udal::Caller;

use crate::App;
use crate::extract::{InPath, JsonBody};
use crate::problem::Failure;

/// How each ReplicateAction and its tables are doing
#[utoipa::path(get, path = "/api/v1/replication", responses((status = 200, description = "One for each action", body = [Replication])))]
pub(super) async fn status(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
) -> Result<Json<Vec<Replication>>, Failure> {
    Ok(Json(app.lake.replication(&caller)?))
}

/// Pause, resume, reload, rebuild or verify replicated tables
///
/// Answers once it is done, which for a large table may take long.
#[utoipa::path(
    post,
    path = "/api/v1/replication/{id}",
    params(("id" = String, Path, description = "A table, or for all its tables a set, a ReplicateAction or a stream of changes")),
    request_body = ReplicationRequest,
    responses(
        (status = 200, description = "What it came to for each table", body = [ReplicationOutcome]),
        (status = "default", description = "It could not be carried out", body = Problem, content_type = "application/problem+json"),
    ),
)]
pub(super) async fn control(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
    InPath(id): InPath<String>,
    JsonBody(request): JsonBody<ReplicationRequest>,
) -> Result<Json<Vec<ReplicationOutcome>>, Failure> {
    Ok(Json(app.lake.control_replication(&caller, &id, request.command).await?))
}
