use axum::extract::State;
use axum::http::StatusCode;
use axum::{Extension, Json};
use limna_model::wire::{
    Checked, ConnectionTest, Draft, EditRequest, Edited, EntryRequest, EntrySettings, Flow, FlowStatus, Preview,
    PreviewRequest, Problem, TextRequest,
};
use limna_udal::Caller;

use crate::App;
use crate::author::Author;
use crate::extract::JsonBody;
use crate::problem::Failure;

/// A draft has each changed file twice.
type DraftBody<T> = JsonBody<T, { 32 << 20 }>;

/// Get the graph of the saved configuration
#[utoipa::path(get, path = "/api/v1/flow", responses((status = 200, description = "The graph", body = Flow)))]
pub(super) async fn saved(State(app): State<App>, Author(caller): Author) -> Result<Json<Flow>, Failure> {
    Ok(Json(app.lake.flow(&caller).await?))
}

/// Get the latest run of each action
#[utoipa::path(get, path = "/api/v1/flow/status", responses((status = 200, description = "The states now", body = FlowStatus)))]
pub(super) async fn status(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
) -> Result<Json<FlowStatus>, Failure> {
    Ok(Json(app.lake.flow_status(&caller).await?))
}

/// Edit a draft
///
/// Gives the next draft, and writes no file. With no edits, it only merges in what has been saved meanwhile.
#[utoipa::path(
    post,
    path = "/api/v1/flow/edit",
    request_body = EditRequest,
    responses(
        (status = 200, description = "The draft, its graph and its diff", body = Edited),
        (status = "default", description = "An edit was refused", body = Problem, content_type = "application/problem+json"),
    ),
)]
pub(super) async fn edit(
    State(app): State<App>,
    Author(caller): Author,
    JsonBody(request): DraftBody<EditRequest>,
) -> Result<Json<Edited>, Failure> {
    Ok(Json(app.lake.edit(&caller, request.draft, request.edits).await?))
}

/// Get the settings of an entry in a draft
#[utoipa::path(
    post,
    path = "/api/v1/flow/settings",
    request_body = EntryRequest,
    responses(
        (status = 200, description = "The settings, and where they come from", body = EntrySettings),
        (status = "default", description = "There is no such entry", body = Problem, content_type = "application/problem+json"),
    ),
)]
pub(super) async fn settings(
    State(app): State<App>,
    Author(caller): Author,
    JsonBody(request): DraftBody<EntryRequest>,
) -> Result<Json<EntrySettings>, Failure> {
    Ok(Json(app.lake.draft_settings(&caller, request.draft, &request.entry).await?))
}

/// Get the text of a file in a draft
#[utoipa::path(
    post,
    path = "/api/v1/flow/text",
    request_body = TextRequest,
    responses(
        (status = 200, description = "The text, with stand-ins for secrets", body = String, content_type = "application/json"),
        (status = "default", description = "There is no such file", body = Problem, content_type = "application/problem+json"),
    ),
)]
pub(super) async fn text(
    State(app): State<App>,
    Author(caller): Author,
    JsonBody(request): DraftBody<TextRequest>,
) -> Result<Json<String>, Failure> {
    Ok(Json(app.lake.draft_text(&caller, request.draft, &request.file).await?))
}

/// Run the init phase on a draft
#[utoipa::path(
    post,
    path = "/api/v1/flow/check",
    request_body = Draft,
    responses(
        (status = 200, description = "Its faults, columns and column lineage", body = Checked),
        (status = "default", description = "It could not be checked", body = Problem, content_type = "application/problem+json"),
    ),
)]
pub(super) async fn check(
    State(app): State<App>,
    Author(caller): Author,
    JsonBody(draft): DraftBody<Draft>,
) -> Result<Json<Checked>, Failure> {
    Ok(Json(app.lake.check_draft(&caller, draft).await?))
}

/// Preview a step or data object of a draft
#[utoipa::path(
    post,
    path = "/api/v1/flow/preview",
    request_body = PreviewRequest,
    responses(
        (status = 200, description = "Its columns and first rows, or why there are none", body = Preview),
        (status = "default", description = "The request is wrong", body = Problem, content_type = "application/problem+json"),
    ),
)]
pub(super) async fn preview(
    State(app): State<App>,
    Author(caller): Author,
    JsonBody(request): DraftBody<PreviewRequest>,
) -> Result<Json<Preview>, Failure> {
    Ok(Json(app.lake.preview_draft(&caller, request).await?))
}

/// Test a connection or data object of a draft
#[utoipa::path(
    post,
    path = "/api/v1/flow/test",
    request_body = EntryRequest,
    responses(
        (status = 200, description = "Whether it could be reached", body = ConnectionTest),
        (status = "default", description = "The request is wrong", body = Problem, content_type = "application/problem+json"),
    ),
)]
pub(super) async fn test(
    State(app): State<App>,
    Author(caller): Author,
    JsonBody(request): DraftBody<EntryRequest>,
) -> Result<Json<ConnectionTest>, Failure> {
    Ok(Json(app.lake.test_connection(&caller, request.draft, request.entry).await?))
}

/// Save a draft
#[utoipa::path(
    post,
    path = "/api/v1/flow/save",
    request_body = Draft,
    responses(
        (status = 204, description = "The files are written, and in force"),
        (status = "default", description = "None is written", body = Problem, content_type = "application/problem+json"),
    ),
)]
pub(super) async fn save(
    State(app): State<App>,
    Author(caller): Author,
    JsonBody(draft): DraftBody<Draft>,
) -> Result<StatusCode, Failure> {
    app.lake.save_draft(&caller, draft).await?;
    Ok(StatusCode::NO_CONTENT)
}
