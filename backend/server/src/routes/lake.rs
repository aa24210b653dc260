use axum::extract::State;
use axum::{Extension, Json};
use limna_model::wire::LakeSummary;
use limna_udal::Caller;

use crate::App;
use crate::problem::Failure;

/// List the lake's data objects and their state
#[utoipa::path(get, path = "/api/v1/lake", responses((status = 200, description = "The lake now", body = LakeSummary)))]
pub(super) async fn summary(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
) -> Result<Json<LakeSummary>, Failure> {
    Ok(Json(app.lake.summary(&caller).await?))
}
