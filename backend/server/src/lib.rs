//! HTTP routes over a [`Lake`]. They hold no logic of their own, and are handed the front end's files.

mod address;
mod answers;
mod assets;
mod author;
mod extract;
mod guard;
mod problem;
mod routes;

use std::net::SocketAddr;
use std::time::Duration;

use axum::Router;
use limna_model::{Context, Error, ErrorKind, Result};
use limna_udal::Lake;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

pub use address::Address;
pub use assets::Assets;

/// How long requests that are under way may take to finish at shutdown.
const GRACE: Duration = Duration::from_secs(5);

#[derive(Clone)]
struct App {
    lake: Lake,
    assets: Assets,
    /// Tells a command that it has reached the server of its own lake.
    token: Option<String>,
    stopping: CancellationToken,
}

/// The same routes as a server has, for a command that finds none running.
pub fn routes_in_process(lake: Lake) -> Router {
    routes::router(App { lake, assets: |_| None, token: None, stopping: CancellationToken::new() })
}

/// A port that is taken but not served yet, so that a clash shows before any lake is opened.
pub struct Listener {
    socket: TcpListener,
    address: SocketAddr,
}

impl Listener {
    /// `address` is `HOST:PORT`, on loopback. Port 0 picks a free one.
    pub async fn bind(address: &str) -> Result<Self> {
        let wrong = || Error::invalid(format!("\"{address}\" is not an address. Write it as 127.0.0.1:7878."));
        let literal =
            address.strip_prefix("localhost:").map_or_else(|| address.to_owned(), |port| format!("127.0.0.1:{port}"));
        let wanted: SocketAddr = literal.parse().map_err(|_| wrong())?;
        if !wanted.ip().is_loopback() {
            let message =
                format!("This lake has no users, so anyone who reached {address} would own it. Listen on 127.0.0.1.");
            return Err(Error::new(ErrorKind::Forbidden, message));
        }
        let socket = TcpListener::bind(wanted).await.map_err(|cause| {
            Error::new(
                ErrorKind::Conflict,
                format!("Could not listen on {address}: {cause}. Choose another port with --listen."),
            )
        })?;
        Ok(Self { address: socket.local_addr().could_not("find the port")?, socket })
    }

    /// Leaves the address in the lake for commands to find, and starts watching `landing/` and the configuration.
    pub fn attach(self, lake: Lake, assets: Assets) -> Result<Server> {
        let address =
            Address { url: format!("http://{}", self.address), token: uuid::Uuid::new_v4().simple().to_string() };
        address.write(lake.folder())?;
        lake.watch();
        let app = App { lake, assets, token: Some(address.token), stopping: CancellationToken::new() };
        Ok(Server { socket: self.socket, url: address.url, app })
    }
}

pub struct Server {
    socket: TcpListener,
    url: String,
    app: App,
}

impl Server {
    pub fn url(&self) -> &str {
        &self.url
    }

    /// Serves until `stop`, and then closes the lake.
    pub async fn serve_until(self, stop: impl Future<Output = ()>) -> Result<()> {
        let App { lake, stopping, .. } = self.app.clone();
        let service = routes::router(self.app).into_make_service_with_connect_info::<author::Ends>();
        let serving = axum::serve(self.socket, service).with_graceful_shutdown(stopping.clone().cancelled_owned());
        let served = tokio::select! {
            outcome = serving => outcome.could_not("serve"),
            () = async {
                stop.await;
                stopping.cancel();
                tokio::time::sleep(GRACE).await;
            } => Ok(()),
        };
        Address::remove(lake.folder());
        lake.close().await.and(served)
    }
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
