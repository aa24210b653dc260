//! Each route is declared once, for the router and for the OpenAPI document.

mod agents;
mod application;
mod catalog;
mod flow;
mod grants;
mod imports;
mod lake;
mod map;
mod objects;
mod operations;
mod proposals;
mod replication;
mod research;
mod runs;
mod session;
mod sql;
mod streams;
mod subscribe;
mod users;

use std::sync::Arc;

use axum::http::{Method, StatusCode};
use axum::{Extension, Router, middleware};
use utoipa::OpenApi;
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityScheme};
use utoipa::openapi::{SecurityRequirement, Server};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::problem::Failure;
use crate::{App, assets, guard, sign_in, site};

#[derive(OpenApi)]
#[openapi(
    info(title = "Limna", description = "The HTTP API of a Limna lake. Every error is an `application/problem+json`."),
    components(schemas(
        limna_model::wire::SocketEvent,
        limna_model::wire::RowFilter,
        limna_model::wire::ExportFormat,
        limna_model::wire::SavedKind,
        limna_model::Zone
    ))
)]
struct Api;

pub(crate) fn router(app: App) -> Router {
    let (router, mut document) = OpenApiRouter::with_openapi(Api::openapi())
        .routes(routes!(sql::query))
        .routes(routes!(streams::push))
        .routes(routes!(subscribe::subscribe))
        .routes(routes!(imports::upload))
        .routes(routes!(imports::bundle))
        .routes(routes!(imports::discard))
        .routes(routes!(imports::preview))
        .routes(routes!(imports::import))
        .routes(routes!(flow::saved))
        .routes(routes!(flow::status))
        .routes(routes!(flow::edit))
        .routes(routes!(flow::settings))
        .routes(routes!(flow::text))
        .routes(routes!(flow::check))
        .routes(routes!(flow::preview))
        .routes(routes!(flow::test))
        .routes(routes!(flow::save))
        .routes(routes!(runs::run, runs::list))
        .routes(routes!(runs::detail))
        .routes(routes!(runs::resume))
        .routes(routes!(runs::action_metrics))
        .routes(routes!(runs::cancel))
        .routes(routes!(runs::rebuild))
        .routes(routes!(replication::status))
        .routes(routes!(replication::control))
        .routes(routes!(agents::call))
        .routes(routes!(agents::report))
        .routes(routes!(agents::deliver))
        .routes(routes!(agents::forward))
        .routes(routes!(lake::summary))
        .routes(routes!(objects::rows))
        .routes(routes!(objects::profile))
        .routes(routes!(objects::joins))
        .routes(routes!(objects::sources))
        .routes(routes!(objects::restore))
        .routes(routes!(objects::original))
        .routes(routes!(objects::preview))
        .routes(routes!(map::fixes))
        .routes(routes!(map::extent))
        .routes(routes!(map::basemap))
        .routes(routes!(research::list))
        .routes(routes!(research::read, research::save, research::delete))
        .routes(routes!(proposals::promote))
        .routes(routes!(proposals::list))
        .routes(routes!(proposals::decide))
        .routes(routes!(application::list))
        .routes(routes!(application::page))
        .routes(routes!(session::identity, session::end))
        .routes(routes!(session::view_as))
        .routes(routes!(session::change_password))
        .routes(routes!(users::list, users::add))
        .routes(routes!(users::change, users::remove))
        .routes(routes!(users::tokens, users::create_token))
        .routes(routes!(users::revoke_token))
        .routes(routes!(grants::list, grants::add))
        .routes(routes!(grants::revoke))
        .routes(routes!(operations::back_up))
        .routes(routes!(operations::check))
        .routes(routes!(catalog::contents))
        .routes(routes!(catalog::revision))
        .routes(routes!(catalog::page, catalog::save))
        .routes(routes!(catalog::preview))
        .routes(routes!(catalog::describe))
        .routes(routes!(catalog::search))
        .routes(routes!(catalog::attachment))
        .routes(routes!(catalog::check))
        .routes(routes!(catalog::site))
        .routes(routes!(operations::openapi))
        .routes(routes!(operations::health))
        .routes(routes!(operations::metrics))
        .split_for_parts();
    // OpenAPI has no mark for a parameter with slashes in it.
    document.paths.paths = std::mem::take(&mut document.paths.paths)
        .into_iter()
        .map(|(path, item)| (path.replace("{*", "{"), item))
        .collect();
    document.servers = Some(vec![Server::new(app.site.path("/"))]);
    document
        .components
        .get_or_insert_default()
        .add_security_scheme("token", SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer)));
    document.security = Some(vec![SecurityRequirement::new("token", [""; 0])]);
    let routes = router
        .merge(sign_in::routes())
        .fallback(assets::serve)
        .method_not_allowed_fallback(async |method: Method| {
            let detail = format!("This route does not take {method}. /api/v1/openapi.json lists the methods.");
            Failure::new(StatusCode::METHOD_NOT_ALLOWED, detail)
        })
        .layer(Extension(Arc::new(document)))
        .layer(middleware::from_fn_with_state(app.clone(), guard::admit))
        .with_state(app.clone());
    Router::new().fallback_service(routes).layer(middleware::from_fn_with_state(app, site::take_prefix_off))
}
