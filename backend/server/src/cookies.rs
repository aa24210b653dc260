//! No script can read these, and no other site's request has them, unless it is a link that is followed.

use std::time::Duration;

use axum::http::{HeaderMap, HeaderName, header};

use crate::site::Site;

pub(crate) const SESSION: &str = "limna_session";
pub(crate) const VIEW_AS: &str = "limna_view_as";
/// What ties the provider's answer to the browser that asked.
pub(crate) const SIGNING_IN: &str = "limna_signing_in";

pub(crate) fn read<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    let pairs =
        headers.get_all(header::COOKIE).iter().filter_map(|line| line.to_str().ok()).flat_map(|line| line.split(';'));
    pairs.filter_map(|pair| pair.trim().split_once('=')).find(|(own, _)| *own == name).map(|(_, value)| value)
}

/// The value must need no escapes.
pub(crate) fn set(site: &Site, name: &str, value: &str, lasts: Duration) -> (HeaderName, String) {
    let (path, secure) = (site.path("/"), if site.is_secure { "; Secure" } else { "" });
    (
        header::SET_COOKIE,
        format!("{name}={value}; Path={path}; Max-Age={}; HttpOnly; SameSite=Lax{secure}", lasts.as_secs()),
    )
}

pub(crate) fn clear(site: &Site, name: &str) -> (HeaderName, String) {
    set(site, name, "", Duration::ZERO)
}
