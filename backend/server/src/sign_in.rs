//! The sign-in page, which is all that a stranger gets.

use std::time::Duration;

use axum::body::Body;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{AppendHeaders, Html, IntoResponse, Redirect, Response};
use axum::routing::get;
use axum::{Extension, Router};
use limna_model::{Error, ErrorKind, Result};
use limna_udal::{RETURN_PATH, SignedIn};
use serde::Deserialize;

use crate::extract::{Parameters, whole_body};
use crate::guard::Sender;
use crate::problem::Failure;
use crate::{App, cookies};

pub(crate) const PATH: &str = "/sign-in";
const PROVIDER_PATH: &str = "/sign-in/provider";
const MAX_FORM_BYTES: usize = 1 << 20;
const TIME_AT_PROVIDER: Duration = Duration::from_secs(600);
const CONTENT_SECURITY_POLICY: &str = "default-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'";

pub(crate) fn is_part_of_page(path: &str) -> bool {
    [PATH, PROVIDER_PATH, RETURN_PATH, "/logo.svg", "/app.css", "/js/bridge.css", "/js/sign-in.js"].contains(&path)
        || (path.starts_with("/js/") && path.ends_with(".woff2"))
}

pub(crate) fn routes() -> Router<App> {
    Router::new()
        .route(PATH, get(show).post(by_password))
        .route(PROVIDER_PATH, get(depart))
        .route(RETURN_PATH, get(arrive))
}

/// Braces too, so that nothing that is filled in is taken for a further gap.
/// For the text or an attribute of a page, also one whose `{places}` are yet to be filled.
pub fn escaped(text: &str) -> String {
    text.chars().map(|c| if "<>&\"'{".contains(c) { format!("&#{};", u32::from(c)) } else { c.into() }).collect()
}

fn page(app: &App, name: &str, problem: Option<Error>) -> Response {
    let provider = app.lake.hosting().oidc.as_ref().map(|own| {
        let (path, title) = (escaped(&app.site.path(PROVIDER_PATH)), escaped(&own.title));
        format!(r#"<a class="button" href="{path}">Sign in with {title}</a><p class="or">or</p>"#)
    });
    let told = problem
        .as_ref()
        .map(|error| format!(r#"<p class="notice error" role="alert">{}</p>"#, escaped(&error.message)));
    let html = include_str!("sign_in.html")
        .replace("{root}", &escaped(&app.site.path("/")))
        .replace("{provider}", &provider.unwrap_or_default())
        .replace("{problem}", &told.unwrap_or_default())
        .replace(if name.is_empty() { "{at_name}" } else { "{at_password}" }, "autofocus")
        .replace("{at_name}", "")
        .replace("{at_password}", "")
        .replace("{name}", &escaped(name));
    let status =
        problem.and_then(|error| StatusCode::from_u16(Failure::from(error).0.status).ok()).unwrap_or(StatusCode::OK);
    (status, [(header::CONTENT_SECURITY_POLICY, CONTENT_SECURITY_POLICY)], Html(html)).into_response()
}

fn outcome(app: &App, name: &str, signed_in: Result<SignedIn>) -> Response {
    match signed_in {
        Ok(SignedIn { secret, lasts }) => {
            let cleared = [cookies::VIEW_AS, cookies::SIGNING_IN].map(|name| cookies::clear(&app.site, name));
            let session = cookies::set(&app.site, cookies::SESSION, &secret, lasts);
            (AppendHeaders([session].into_iter().chain(cleared)), Redirect::to(&app.site.path("/"))).into_response()
        }
        Err(error) => page(app, name, Some(error)),
    }
}

async fn show(State(app): State<App>) -> Response {
    if app.lake.is_hosted() { page(&app, "", None) } else { Redirect::to(&app.site.path("/")).into_response() }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Form {
    name: String,
    password: String,
}

async fn by_password(
    State(app): State<App>,
    Extension(Sender(from)): Extension<Sender>,
    body: Body,
) -> Result<Response, Failure> {
    let Form { name, password } =
        serde_urlencoded::from_bytes(&whole_body(body, MAX_FORM_BYTES).await?).unwrap_or_default();
    Ok(outcome(&app, &name, app.lake.sign_in(&name, password, from).await))
}

async fn depart(State(app): State<App>) -> Response {
    match app.lake.depart_for_provider().await {
        Ok(own) => {
            ([cookies::set(&app.site, cookies::SIGNING_IN, &own.memento, TIME_AT_PROVIDER)], Redirect::to(&own.url))
                .into_response()
        }
        Err(error) => page(&app, "", Some(error)),
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Answer {
    state: String,
    code: Option<String>,
}

async fn arrive(
    State(app): State<App>,
    Extension(Sender(from)): Extension<Sender>,
    Parameters(answer): Parameters<Answer>,
    headers: HeaderMap,
) -> Response {
    let memento = cookies::read(&headers, cookies::SIGNING_IN).unwrap_or_default();
    let signed_in = match &answer.code {
        Some(code) => app.lake.return_from_provider(memento, &answer.state, code, from).await,
        // Its reason is not shown, since anyone can write a link that has one.
        None => Err(Error::new(ErrorKind::Unidentified, "The provider did not sign you in. Try again.")),
    };
    outcome(&app, "", signed_in)
}
