//! The statements that a client sends around its queries.

use limna_model::names::{quote_identifier, quote_text};
use limna_udal::postgres_sql::SETTINGS;
use pgwire::api::results::{Response, Tag};
use pgwire::error::PgWireResult;

use super::refusal;

#[derive(Clone)]
pub(super) enum Statement {
    Query(String),
    /// Each statement sees the lake as it is then, so a transaction changes nothing.
    Begin,
    End(&'static str),
    /// It would only tune PostgreSQL.
    Ignored(String),
}

impl Statement {
    /// `words` are its tokens in lower case.
    pub(super) fn of(text: String, words: &[String]) -> PgWireResult<Self> {
        let words: Vec<&str> = words.iter().map(|word| word.trim_matches(['"', '\''])).collect();
        let is_utc = |zone: &str| ["utc", "gmt", "etc/utc", "z", "default", "local"].contains(&zone);
        let unsupported = |message: &str| Err(refusal("ERROR", "0A000", message.to_owned()));
        Ok(match words[..] {
            ["begin" | "start", ..] => Self::Begin,
            ["rollback", "to", ..] => Self::Begin,
            ["commit" | "end", ..] => Self::End("COMMIT"),
            ["rollback" | "abort", ..] => Self::End("ROLLBACK"),
            ["set", .., zone] if (words.contains(&"timezone") || words.contains(&"zone")) && !is_utc(zone) => {
                return unsupported("Times are UTC here. Convert one with AT TIME ZONE.");
            }
            ["set", "role" | "authorization", ..] | ["set", _, "role" | "authorization", ..] => {
                return unsupported("A connection keeps the rights of its user. Sign in as the other.");
            }
            [first @ ("set" | "reset" | "discard" | "deallocate" | "savepoint" | "release" | "unlisten"), ..] => {
                Self::Ignored(first.to_uppercase())
            }
            ["show", "transaction", "isolation", "level"] => {
                return Self::of(text, &["show".into(), "transaction_isolation".into()]);
            }
            ["show", "time", "zone"] => return Self::of(text, &["show".into(), "timezone".into()]),
            ["show", name] if let Some((_, value)) = SETTINGS.iter().find(|(own, _)| *own == name) => {
                Self::Query(format!("SELECT {} AS {}", quote_text(value), quote_identifier(name)))
            }
            [
                "insert" | "update" | "delete" | "merge" | "create" | "drop" | "alter" | "truncate" | "copy" | "grant"
                | "revoke",
                ..,
            ] => {
                return Err(refusal(
                    "ERROR",
                    "25006",
                    "This port only reads. Use the workbench or the HTTP API to change the lake.".to_owned(),
                ));
            }
            ["declare" | "fetch", ..] => {
                return unsupported("There are no named cursors here. Run the query itself: its rows are streamed.");
            }
            _ => Self::Query(text),
        })
    }

    /// None for a query.
    pub(super) fn answer(&self) -> Option<Response> {
        match self {
            Self::Query(_) => None,
            Self::Begin => Some(Response::TransactionStart(Tag::new("BEGIN"))),
            Self::End(tag) => Some(Response::TransactionEnd(Tag::new(tag))),
            Self::Ignored(tag) => Some(Response::Execution(Tag::new(tag))),
        }
    }
}
