//! The address of every view and selection, such as `#/lake/ais/schema` or `#/map/ais?t=…`.

use leptos::prelude::window;
use web_sys::UrlSearchParams;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum View {
    Lake,
    Flow,
    Map,
    Sql,
    Docs,
    Runs,
    Replication,
    Import,
    Proposals,
    Admin,
    Account,
}

impl View {
    fn name(self) -> &'static str {
        match self {
            Self::Lake => "lake",
            Self::Flow => "flow",
            Self::Runs => "runs",
            Self::Replication => "replication",
            Self::Map => "map",
            Self::Sql => "sql",
            Self::Docs => "docs",
            Self::Import => "import",
            Self::Proposals => "proposals",
            Self::Admin => "admin",
            Self::Account => "account",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Route {
    pub view: View,
    /// A data object, node or run, and then a tab. Or the parts of a page's path.
    path: Vec<String>,
    parameters: Vec<(String, String)>,
}

impl Route {
    pub fn to(view: View) -> Self {
        Self { view, path: Vec::new(), parameters: Vec::new() }
    }

    pub fn current() -> Self {
        let hash = window().location().hash().unwrap_or_default();
        let (path, query) = hash.split_once('?').unwrap_or((&hash, ""));
        let mut parts = path.split('/').skip(1).filter(|part| !part.is_empty());
        let name = parts.next();
        let view = [
            View::Flow,
            View::Map,
            View::Sql,
            View::Docs,
            View::Runs,
            View::Replication,
            View::Import,
            View::Proposals,
            View::Admin,
            View::Account,
        ]
        .into_iter()
        .find(|view| Some(view.name()) == name)
        .unwrap_or(View::Lake);
        let parsed = UrlSearchParams::new_with_str(query).ok();
        let names = query.split('&').filter_map(|pair| pair.split('=').next());
        let parameters = names.filter_map(|name| Some((name.to_owned(), parsed.as_ref()?.get(name)?))).collect();
        let unescape = |part: &str| js_sys::decode_uri_component(part).map_or_else(|_| part.to_owned(), String::from);
        Self { view, path: parts.map(unescape).collect(), parameters }
    }

    pub fn to_page(path: &str) -> Self {
        path.split('/').fold(Self::to(View::Docs), Self::at)
    }

    pub fn page(&self) -> String {
        self.path.join("/")
    }

    #[must_use]
    pub fn at(mut self, part: &str) -> Self {
        self.path.push(part.to_owned());
        self
    }

    #[must_use]
    pub fn with(mut self, name: &str, value: Option<String>) -> Self {
        self.parameters.extend(value.map(|value| (name.to_owned(), value)));
        self
    }

    pub fn object(&self) -> Option<String> {
        self.path.first().cloned()
    }

    pub fn tab(&self) -> Option<String> {
        self.path.get(1).cloned()
    }

    pub fn parameter(&self, name: &str) -> Option<String> {
        self.parameters.iter().find(|(known, _)| known == name).map(|(_, value)| value.clone())
    }

    pub fn href(&self) -> String {
        let readable = |value: &str| escape(value).replace("%3A", ":").replace("%2C", ",");
        let path: String = self.path.iter().map(|part| format!("/{}", readable(part))).collect();
        let pairs: Vec<String> =
            self.parameters.iter().map(|(name, value)| format!("{name}={}", readable(value))).collect();
        format!("#/{}{path}{}{}", self.view.name(), if pairs.is_empty() { "" } else { "?" }, pairs.join("&"))
    }

    pub fn go(&self) {
        window().location().set_hash(&self.href()).ok();
    }
}

pub fn escape(text: &str) -> String {
    js_sys::encode_uri_component(text).into()
}
