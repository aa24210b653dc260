//! Finds out who sends each request, and keeps other sites' pages from sending any in a user's name.
//!
//! With no users, a server trusts the programs on its machine, and a browser is one of them.

use std::net::IpAddr;
use std::time::Instant;

use axum::extract::{ConnectInfo, Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderValue, Method, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Redirect, Response};
use limna_udal::Caller;

use crate::author::Ends;
use crate::problem::Failure;
use crate::{App, cookies, sign_in};

/// Where the request comes from, as far as that can be told.
#[derive(Clone, Copy)]
pub(crate) struct Sender(pub(crate) Option<IpAddr>);

fn header<'a>(request: &'a Request, name: &str) -> Option<&'a str> {
    request.headers().get(name).map(|value| value.to_str().unwrap_or_default())
}

pub(crate) async fn admit(State(app): State<App>, mut request: Request, next: Next) -> Response {
    let (started, method, path) = (Instant::now(), request.method().clone(), request.uri().path().to_owned());
    let (sender, mut user) = (sender(&app, &request), String::new());
    request.extensions_mut().insert(sender);
    let is_open = path == "/healthz" || sign_in::is_part_of_page(&path);
    let private = app.private.as_ref().filter(|_| path != "/healthz" && !has_servers_token(&app, &request));
    let mut response = match check_site(&app, &request).map(|()| identify(&app, &request)) {
        Ok(_) if let Some(answer) = private.and_then(|own| own.intercept(&request, &app.site)) => answer,
        Ok(Ok(caller)) => {
            caller.name().clone_into(&mut user);
            request.extensions_mut().insert(caller.at(sender.0));
            next.run(request).await
        }
        Ok(Err(_)) if is_open => next.run(request).await,
        Ok(Err(_)) if path == "/" && app.lake.is_hosted() => {
            Redirect::to(&app.site.path(sign_in::PATH)).into_response()
        }
        Err(failure) | Ok(Err(failure)) => {
            if let Some(agent) = path.strip_prefix("/api/v1/agents/") {
                app.lake
                    .note_refused_agent(agent, "its token is missing, unknown, expired or revoked. Give it a new one");
            }
            failure.into_response()
        }
    };
    let (status, millis) = (response.status().as_u16(), started.elapsed().as_millis() as u64);
    tracing::debug!(%method, path, status, millis, user, address = sender.0.map(tracing::field::display), "request");
    let headers = response.headers_mut();
    headers.insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    headers.entry(header::CACHE_CONTROL).or_insert(HeaderValue::from_static("no-store"));
    // A browser would put it in place of the policy that it has stored with the page.
    if status != StatusCode::NOT_MODIFIED {
        headers
            .entry(header::CONTENT_SECURITY_POLICY)
            .or_insert(HeaderValue::from_static("default-src 'none'; frame-ancestors 'none'"));
    }
    response
}

/// Only a proxy on this machine or its own network is believed, and of its list only the entry that it added.
fn sender(app: &App, request: &Request) -> Sender {
    let peer = request.extensions().get::<ConnectInfo<Ends>>().map(|ends| ends.client.ip().to_canonical());
    let is_near = |address: &IpAddr| match address {
        IpAddr::V4(own) => own.is_loopback() || own.is_private(),
        IpAddr::V6(own) => own.is_loopback() || own.is_unique_local(),
    };
    let last_hop = || {
        request
            .headers()
            .get_all("x-forwarded-for")
            .iter()
            .next_back()?
            .to_str()
            .ok()?
            .rsplit(',')
            .next()?
            .trim()
            .parse()
            .ok()
    };
    Sender(peer.filter(|peer| app.site.is_behind_proxy && is_near(peer)).and_then(|_| last_hop()).or(peer))
}

/// A WebSocket's first request has an `Origin` too.
fn check_site(app: &App, request: &Request) -> Result<(), Failure> {
    let (host, refuse) = (header(request, "host").unwrap_or_default(), |detail: &str| {
        Err(Failure::new(StatusCode::FORBIDDEN, detail.to_owned()))
    });
    // A page can make its own host name resolve to this machine, but cannot change the name it sends.
    if !app.lake.is_hosted() && !is_loopback(host) {
        return refuse("This lake has no users, so it answers only as localhost or 127.0.0.1. Use one of those names.");
    }
    let is_foreign_origin = header(request, "origin").is_some_and(|origin| !app.site.is_own(origin, host));
    let is_foreign_site = header(request, "sec-fetch-site").is_some_and(|site| site != "same-origin" && site != "none");
    let is_way_in = request.method() == Method::GET
        && ["/", sign_in::PATH, limna_udal::RETURN_PATH].contains(&request.uri().path());
    if is_foreign_origin || (is_foreign_site && !is_way_in) {
        return refuse("A web page from elsewhere may not use this lake. Open the workbench at its own address.");
    }
    Ok(())
}

/// It takes as long whatever the two have in common.
pub(crate) fn is_same_secret(given: &str, own: &str) -> bool {
    given.len() == own.len() && given.bytes().zip(own.bytes()).fold(0, |differences, (a, b)| differences | (a ^ b)) == 0
}

fn bearer(request: &Request) -> Option<&str> {
    let (scheme, token) = header(request, "authorization")?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim())
}

/// With no token there is no socket: the caller has opened the lake itself.
fn has_servers_token(app: &App, request: &Request) -> bool {
    app.token.as_ref().is_none_or(|own| bearer(request).is_some_and(|given| is_same_secret(given, own)))
}

fn identify(app: &App, request: &Request) -> Result<Caller, Failure> {
    if has_servers_token(app, request) {
        return Ok(Caller::owner_of_files());
    }
    let (lake, cookie) = (&app.lake, |name| cookies::read(request.headers(), name));
    match bearer(request) {
        None if !lake.is_hosted() => Ok(Caller::owner()),
        Some(_) if !lake.is_hosted() => {
            let detail = "That token is not this server's. Use the one in its lake's data/server.json, or none.";
            Err(Failure::new(StatusCode::UNAUTHORIZED, detail.to_owned()))
        }
        Some(token) => Ok(lake.caller_of_token(token)?),
        None => {
            let caller = lake.caller_of_session(cookie(cookies::SESSION).unwrap_or_default())?;
            // The cookie may outlive that user, or the right to view as them.
            Ok(cookie(cookies::VIEW_AS).and_then(|user| lake.viewing_as(&caller, user).ok()).unwrap_or(caller))
        }
    }
}

fn is_loopback(host: &str) -> bool {
    host.parse::<Authority>().is_ok_and(|authority| {
        let name = authority.host().trim_matches(['[', ']']);
        name.eq_ignore_ascii_case("localhost") || name.parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
    })
}
