//! Where browsers see the lake, which behind a proxy is not where it listens.

use axum::extract::{Request, State};
use axum::middleware::Next;
use axum::response::{IntoResponse, Redirect, Response};
use limna_model::settings::{HOSTING_FILE, Hosting};
use limna_model::{Error, Result};
use url::Url;

use crate::App;

#[derive(Clone, Debug, Default)]
pub(crate) struct Site {
    origin: Option<String>,
    /// Empty, or such as `/lake`.
    prefix: String,
    pub(crate) is_secure: bool,
    pub(crate) is_behind_proxy: bool,
}

impl Site {
    pub(crate) fn of(hosting: &Hosting) -> Result<Self> {
        let has_tls = hosting.tls.is_some();
        let Some(text) = &hosting.url else { return Ok(Self { is_secure: has_tls, ..Self::default() }) };
        let is_plain = |url: &Url| {
            ["http", "https"].contains(&url.scheme())
                && url.query().or(url.fragment()).is_none()
                && !url.path().contains(';')
        };
        let unfit = || {
            Error::invalid(format!(
                "{HOSTING_FILE}: url is not one to open in a browser. Write one such as https://example.org/lake."
            ))
        };
        let url = Url::parse(text).ok().filter(is_plain).ok_or_else(unfit)?;
        Ok(Self {
            origin: Some(url.origin().ascii_serialization()),
            prefix: url.path().trim_end_matches('/').to_owned(),
            is_secure: url.scheme() == "https",
            is_behind_proxy: !has_tls,
        })
    }

    /// Of a route, for a browser.
    pub(crate) fn path(&self, route: &str) -> String {
        format!("{}{route}", self.prefix)
    }

    /// `host` is the one that the request names.
    pub(crate) fn url(&self, host: &str, route: &str) -> String {
        let asked = || format!("http{}://{host}", if self.is_secure { "s" } else { "" });
        self.origin.clone().unwrap_or_else(asked) + &self.path(route)
    }

    /// A proxy that ends TLS may not have been declared.
    pub(crate) fn is_own(&self, origin: &str, host: &str) -> bool {
        let plain = origin.strip_prefix("http://").filter(|_| !self.is_secure);
        self.origin.as_deref() == Some(origin) || origin.strip_prefix("https://").or(plain) == Some(host)
    }
}

/// A proxy may pass the prefix on, or take it off itself.
pub(crate) async fn take_prefix_off(State(app): State<App>, mut request: Request, next: Next) -> Response {
    let whole = request.uri().path_and_query().map_or("", |own| own.as_str());
    match whole.strip_prefix(&app.site.prefix).filter(|_| !app.site.prefix.is_empty()) {
        Some("") => return Redirect::permanent(&app.site.path("/")).into_response(),
        Some(rest)
            if rest.starts_with('/')
                && let Ok(uri) = rest.parse() =>
        {
            *request.uri_mut() = uri
        }
        _ => {}
    }
    next.run(request).await
}
