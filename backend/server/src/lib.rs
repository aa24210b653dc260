//! HTTP routes and a PostgreSQL port over a [`Lake`]. They hold no logic of their own, and are handed the front end's files.

mod address;
mod answers;
mod assets;
mod author;
mod cookies;
mod extract;
mod guard;
mod listening;
mod postgres;
mod private;
mod problem;
mod routes;
mod sign_in;
mod site;
mod tls;

use std::sync::Arc;

use axum::Router;
use limna_udal::Lake;
use tokio_util::sync::CancellationToken;

pub use address::Address;
pub use assets::{Assets, media_type};
pub use listening::{Listener, Server};
pub use private::Private;
pub use sign_in::escaped;

#[derive(Clone)]
struct App {
    lake: Lake,
    assets: Assets,
    site: Arc<site::Site>,
    /// Tells a command that it has reached the server of its own lake.
    token: Option<String>,
    private: Option<Arc<Private>>,
    stopping: CancellationToken,
}

/// The same routes as a server has, for a command that finds none running.
pub fn routes_in_process(lake: Lake) -> Router {
    routes::router(App {
        lake,
        assets: |_| None,
        site: Arc::default(),
        token: None,
        private: None,
        stopping: CancellationToken::new(),
    })
}

/// Ends at Ctrl-C or a request to terminate. Both are caught from this call on.
pub fn stop_signal() -> impl Future<Output = ()> + Send {
    #[cfg(unix)]
    let mut signals: Vec<_> = {
        use tokio::signal::unix::{SignalKind, signal};
        [SignalKind::interrupt(), SignalKind::terminate()].into_iter().filter_map(|kind| signal(kind).ok()).collect()
    };
    #[cfg(windows)]
    let mut signals: Vec<_> = tokio::signal::windows::ctrl_c().into_iter().collect();
    std::future::poll_fn(move |context| {
        let has_come = signals.iter_mut().any(|signal| signal.poll_recv(context).is_ready());
        if has_come { std::task::Poll::Ready(()) } else { std::task::Poll::Pending }
    })
}
