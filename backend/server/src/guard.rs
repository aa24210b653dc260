//! Keeps web pages out. With no users, a server trusts the programs on its machine, and a browser is one of them.

use std::net::IpAddr;

use axum::extract::{Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::Response;
use limna_udal::Caller;

use crate::App;
use crate::problem::Failure;

pub(crate) async fn admit(State(app): State<App>, mut request: Request, next: Next) -> Result<Response, Failure> {
    let caller = identify(&request, app.token.as_deref())?;
    request.extensions_mut().insert(caller);
    let mut response = next.run(request).await;
    response.headers_mut().insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    Ok(response)
}

fn identify(request: &Request, token: Option<&str>) -> Result<Caller, Failure> {
    let header = |name: &str| request.headers().get(name).map(|value| value.to_str().unwrap_or_default());
    let refuse = |detail: &str| Err(Failure::new(StatusCode::FORBIDDEN, detail.to_owned()));

    // A page can make its own host name resolve to this machine, but cannot change the name it sends.
    let host = header("host").unwrap_or_default();
    if !is_loopback(host) {
        return refuse("This lake has no users, so it answers only as localhost or 127.0.0.1. Use one of those names.");
    }
    let is_foreign_origin = header("origin").is_some_and(|origin| origin.strip_prefix("http://") != Some(host));
    let is_foreign_site = header("sec-fetch-site").is_some_and(|site| site != "same-origin" && site != "none");
    if is_foreign_origin || (is_foreign_site && request.uri().path() != "/") {
        return refuse("A web page from elsewhere may not use this lake. Open the workbench at its own address.");
    }
    let bearer = header("authorization").and_then(|value| value.strip_prefix("Bearer "));
    if bearer.is_some() && bearer != token {
        let detail = "That token is not this server's. Use the one in its lake's data/server.json, or none.";
        return Err(Failure::new(StatusCode::UNAUTHORIZED, detail.to_owned()));
    }
    // With no token there is no socket: the caller has opened the lake itself.
    Ok(if bearer.is_some() || token.is_none() { Caller::owner_of_files() } else { Caller::owner() })
}

fn is_loopback(host: &str) -> bool {
    host.parse::<Authority>().is_ok_and(|authority| {
        let name = authority.host().trim_matches(['[', ']']);
        name.eq_ignore_ascii_case("localhost") || name.parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
    })
}
