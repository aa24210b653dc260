//! A port that speaks PostgreSQL's protocol, and only reads.

mod housekeeping;
mod parameters;
mod queries;
mod sessions;
mod startup;

use std::sync::{Arc, OnceLock};

use limna_model::{Error, ErrorKind};
use pgwire::api::auth::StartupHandler;
use pgwire::api::cancel::{CancelHandler, DefaultCancelHandler};
use pgwire::api::query::{ExtendedQueryHandler, SimpleQueryHandler};
use pgwire::api::{ConnectionManager, PgWireServerHandlers};
use pgwire::error::{ErrorInfo, PgWireError};
use tokio::net::TcpListener;
use tokio::task::JoinSet;
use tokio_rustls::TlsAcceptor;

use self::sessions::{Session, Sessions};
use crate::App;

/// Any more wait to be accepted.
const MOST_CONNECTIONS: usize = 500;

struct Connection {
    lake: Box<dyn Sessions>,
    needs_tls: bool,
    cancelling: Arc<ConnectionManager>,
    /// Once its user has signed in.
    session: OnceLock<Box<dyn Session>>,
}

struct Handlers(Arc<Connection>);

impl PgWireServerHandlers for Handlers {
    fn simple_query_handler(&self) -> Arc<impl SimpleQueryHandler> {
        Arc::clone(&self.0)
    }

    fn extended_query_handler(&self) -> Arc<impl ExtendedQueryHandler> {
        Arc::clone(&self.0)
    }

    fn startup_handler(&self) -> Arc<impl StartupHandler> {
        Arc::clone(&self.0)
    }

    fn cancel_handler(&self) -> Arc<impl CancelHandler> {
        Arc::new(DefaultCancelHandler::new(Arc::clone(&self.0.cancelling)))
    }
}

fn refusal(severity: &str, state: &str, message: String) -> PgWireError {
    PgWireError::UserError(Box::new(ErrorInfo::new(severity.to_owned(), state.to_owned(), message)))
}

fn failed(error: Error) -> PgWireError {
    let (severity, state) = match error.kind {
        ErrorKind::Unidentified => ("FATAL", "28P01"),
        ErrorKind::Forbidden => ("ERROR", "42501"),
        ErrorKind::NotFound => ("ERROR", "42P01"),
        ErrorKind::TooLarge => ("ERROR", "54000"),
        ErrorKind::Busy => ("ERROR", "53000"),
        ErrorKind::Storage => ("ERROR", "58030"),
        ErrorKind::Internal => ("ERROR", "XX000"),
        _ => ("ERROR", "42000"),
    };
    refusal(severity, state, error.message)
}

pub(crate) async fn serve(mut socket: TcpListener, tls: Option<TlsAcceptor>, app: App) {
    let (mut open, cancelling) = (JoinSet::new(), Arc::new(ConnectionManager::new()));
    loop {
        tokio::select! {
            () = app.stopping.cancelled() => return,
            Some(_) = open.join_next() => {}
            (stream, from) = axum::serve::Listener::accept(&mut socket), if open.len() < MOST_CONNECTIONS => {
                let (lake, cancelling, needs_tls) = (Box::new(app.lake.clone()), Arc::clone(&cancelling), tls.is_some() && !from.ip().is_loopback());
                let connection = Connection { lake, needs_tls, cancelling, session: OnceLock::new() };
                open.spawn(pgwire::tokio::process_socket(stream, tls.clone(), Handlers(Arc::new(connection))));
            }
        }
    }
}
