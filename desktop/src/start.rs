//! The start screen. Its links and its form are orders to the app.

use std::borrow::Cow;

use limna_server::escaped;
use tauri::Url;
use tauri::http::{Request, Response, StatusCode, header};

use crate::app::{App, Order, Showing};
use crate::memory::Place;

pub(crate) const SCHEME: &str = "limna";
/// The page that is shown while an order is carried out.
pub(crate) const WAITING: &str = "waiting";
const ROOT: &str = if cfg!(windows) { "http://limna.localhost/" } else { "limna://localhost/" };
const POLICY: &str = "default-src 'self'; base-uri 'none'; frame-ancestors 'none'";

pub(crate) fn address(app: &App, page: &str) -> Url {
    format!("{ROOT}{}/{page}", app.secret).parse().expect("all its parts are our own")
}

pub(crate) fn is_own(address: &Url) -> bool {
    address.as_str().starts_with(ROOT)
}

/// Its name, and where it is.
pub(crate) fn describe(place: &Place) -> (String, String) {
    match place {
        Place::Demo(folder) => ("The demo".to_owned(), folder.display().to_string()),
        Place::Folder(folder) => {
            (folder.file_name().unwrap_or_default().to_string_lossy().into_owned(), folder.display().to_string())
        }
        Place::Hosted(address) => (
            Url::parse(address).ok().and_then(|own| Some(own.host_str()?.to_owned())).unwrap_or_default(),
            address.clone(),
        ),
    }
}

fn order_of(app: &App, page: &str, value: &str) -> Option<Order> {
    let recent = || app.memory.lock().recent().nth(value.parse().ok()?).cloned();
    Some(match page {
        "new" => Order::AskForNew,
        "open" => Order::AskToOpen,
        "demo" => Order::Demo(limna_demo::default_folder()),
        "connect" => Order::Connect(value.to_owned()),
        "unlist" => Order::Unlist(recent()?),
        "recent" => match recent()? {
            Place::Folder(folder) => Order::Open(folder),
            Place::Demo(folder) => Order::Demo(folder),
            Place::Hosted(address) => Order::Connect(address),
        },
        _ => return None,
    })
}

fn page(app: &App, is_waiting: bool) -> String {
    let item = |(at, place)| {
        let [name, place] = <[String; 2]>::from(describe(place)).map(|own| escaped(&own));
        format!(
            r#"<li><a class="lake" href="recent?at={at}" title="{place}"><strong>{name}</strong><small>{place}</small></a>
            <a class="icon-button" href="unlist?at={at}" aria-label="Take {name} off this list" title="Take off this list">
            <svg class="icon" aria-hidden="true"><use href="icons.svg#x" /></svg></a></li>"#
        )
    };
    let recent: String = app.memory.lock().recent().enumerate().map(item).collect();
    let recent = match recent.is_empty() {
        true => r#"<p class="hint">The lakes that you open are listed here. A lake is a folder, with your data and its pipelines.</p>"#.to_owned(),
        false => format!("<ul>{recent}</ul>"),
    };
    let notice = match &*app.showing.lock() {
        _ if is_waiting => r#"<p class="notice" role="status">One moment…</p>"#.to_owned(),
        Showing::Start(Some(problem)) => format!(r#"<p class="notice error" role="alert">{}</p>"#, escaped(problem)),
        _ => String::new(),
    };
    include_str!("start.html")
        .replace("{version}", env!("CARGO_PKG_VERSION"))
        .replace("{inert}", if is_waiting { "inert" } else { "" })
        .replace("{notice}", &notice)
        .replace("{recent}", &recent)
}

pub(crate) fn answer(app: &App, request: &Request<Vec<u8>>) -> Response<Cow<'static, [u8]>> {
    let path = request.uri().path().strip_prefix(&format!("/{}/", app.secret));
    let found = path.and_then(|path| match limna_assets::get(path).filter(|_| !path.is_empty()) {
        Some(content) => Some((limna_server::media_type(path), content)),
        None => {
            let asked = Url::parse(&request.uri().to_string()).ok()?;
            let order = order_of(app, path, &asked.query_pairs().next().unwrap_or_default().1);
            let html = page(app, order.is_some() || path == WAITING);
            order.into_iter().for_each(|own| app.give(own));
            Some((limna_server::media_type("start.html"), html.into_bytes().into()))
        }
    });
    let Some((media_type, content)) = found else {
        let mut missing = Response::default();
        *missing.status_mut() = StatusCode::NOT_FOUND;
        return missing;
    };
    let response =
        Response::builder().header(header::CONTENT_TYPE, media_type).header(header::CACHE_CONTROL, "no-store");
    response
        .header(header::CONTENT_SECURITY_POLICY, POLICY)
        .header(header::REFERRER_POLICY, "no-referrer")
        .body(content)
        .unwrap_or_default()
}
