//! A server that belongs to one window. It answers only to a key that is made at its start.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use axum::extract::Request;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Redirect, Response};

use crate::cookies;
use crate::guard::is_same_secret;
use crate::problem::Failure;
use crate::site::Site;

/// An upload of this type has an offer's ticket in place of the file's bytes.
pub(crate) const OFFER_TYPE: &str = "application/x-limna-offer";
const COOKIE_LASTS: Duration = Duration::from_secs(400 * 24 * 3_600);

fn secret() -> String {
    uuid::Uuid::new_v4().simple().to_string()
}

fn locked<T>(own: &Mutex<T>) -> MutexGuard<'_, T> {
    own.lock().unwrap_or_else(PoisonError::into_inner)
}

pub struct Private {
    url: String,
    /// A browser shares its cookies between the ports of one host.
    cookie: String,
    key: String,
    tickets: Mutex<HashSet<String>>,
    offers: Mutex<HashMap<String, PathBuf>>,
}

impl Private {
    pub(crate) fn new(url: &str) -> Self {
        let cookie = format!("limna_key_{}", url.rsplit(':').next().unwrap_or_default());
        Self { url: url.to_owned(), cookie, key: secret(), tickets: Mutex::default(), offers: Mutex::default() }
    }

    /// An address that gives one browser the key. It works once, since other users can see what a browser was started with.
    pub fn way_in(&self) -> String {
        let ticket = secret();
        locked(&self.tickets).insert(ticket.clone());
        format!("{}/?ticket={ticket}", self.url)
    }

    /// Lets the page import a file of this machine, once, by the ticket that this gives.
    pub fn offer(&self, file: PathBuf) -> String {
        let ticket = secret();
        locked(&self.offers).insert(ticket.clone(), file);
        ticket
    }

    pub(crate) fn take_offer(&self, ticket: &str) -> Option<PathBuf> {
        locked(&self.offers).remove(ticket)
    }

    /// None for a request that has the key.
    pub(crate) fn intercept(&self, request: &Request, site: &Site) -> Option<Response> {
        let ticket = request.uri().query().and_then(|own| own.strip_prefix("ticket="));
        if ticket.is_some_and(|own| locked(&self.tickets).remove(own)) {
            let cookie = cookies::set(&Site::default(), &self.cookie, &self.key, COOKIE_LASTS);
            return Some(([cookie], Redirect::to(&site.path("/"))).into_response());
        }
        let has_key = cookies::read(request.headers(), &self.cookie).is_some_and(|own| is_same_secret(own, &self.key));
        let detail = "This lake is open in the desktop app. Choose Open in Browser there, or send the token in its data/server.json.";
        (!has_key).then(|| Failure::new(StatusCode::UNAUTHORIZED, detail.to_owned()).into_response())
    }
}
