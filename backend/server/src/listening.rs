//! The server's ports.

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use limna_model::settings::HOSTING_FILE;
use limna_model::{Context, Error, ErrorKind, Result};
use limna_udal::Lake;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use crate::author::Ends;
use crate::site::Site;
use crate::tls::{Certificate, TlsListener};
use crate::{Address, App, Assets, Private, postgres, routes};

/// How long requests that are under way may take to finish at shutdown.
const GRACE: Duration = Duration::from_secs(5);
const ADD_A_USER: &str = "Add one with `limna user add NAME --role admin --password-stdin`";

/// A port that is taken but not served yet, so that a clash shows before any lake is opened.
pub struct Listener {
    socket: TcpListener,
    address: SocketAddr,
}

impl Listener {
    /// `address` is `HOST:PORT`. Port 0 picks a free one.
    pub async fn bind(address: &str) -> Result<Self> {
        let wrong = || Error::invalid(format!("\"{address}\" is not an address. Write it as 127.0.0.1:7878."));
        let literal =
            address.strip_prefix("localhost:").map_or_else(|| address.to_owned(), |port| format!("127.0.0.1:{port}"));
        let wanted: SocketAddr = literal.parse().map_err(|_| wrong())?;
        let socket = TcpListener::bind(wanted).await.map_err(|cause| {
            Error::new(
                ErrorKind::Conflict,
                format!("Could not listen on {address}: {cause}. Choose another port with --listen."),
            )
        })?;
        Ok(Self { address: socket.local_addr().could_not("find the port")?, socket })
    }

    fn is_on_loopback(&self) -> bool {
        self.address.ip().is_loopback()
    }

    /// Leaves the address in the lake for commands to find, and starts watching `landing/` and the configuration.
    pub async fn attach(self, lake: Lake, assets: Assets, postgres: Option<Self>) -> Result<Server> {
        let (hosting, site) = (lake.hosting(), Site::of(lake.hosting())?);
        let way_in = Some(self.address.to_string()).filter(|_| !self.is_on_loopback()).or_else(|| hosting.url.clone());
        match way_in {
            _ if lake.is_hosted() => {}
            Some(place) => {
                let message = format!(
                    "This lake has no users, so anyone who reached {place} would own it. {ADD_A_USER}, or listen on 127.0.0.1."
                );
                return Err(Error::new(ErrorKind::Forbidden, message));
            }
            None if postgres.is_some() => {
                return Err(Error::invalid(format!(
                    "This lake has no users, so nobody could sign in on the PostgreSQL port. {ADD_A_USER}."
                )));
            }
            None => {}
        }
        let certificate = hosting.tls.as_ref().map(|tls| Certificate::of(tls, lake.folder())).transpose()?;
        let in_clear = Some(&self).filter(|_| !site.is_secure).into_iter().chain(&postgres);
        for port in in_clear.filter(|port| certificate.is_none() && !port.is_on_loopback()) {
            tracing::warn!("Passwords cross the network to {} as they are. Set tls in {HOSTING_FILE}.", port.address);
        }
        // The certificate is not for 127.0.0.1, and the server's token is not to leave the machine.
        let for_commands = match certificate.is_none() && self.is_on_loopback() {
            true => None,
            false => Some(Self::bind(&format!("{}:0", Ipv4Addr::LOCALHOST)).await?),
        };
        let url = format!("http://{}", for_commands.as_ref().unwrap_or(&self).address);
        let address = Address { url, token: uuid::Uuid::new_v4().simple().to_string() };
        address.write(lake.folder())?;
        lake.watch();
        let url = format!("http{}://{}", if certificate.is_some() { "s" } else { "" }, self.address);
        let app = App {
            lake,
            assets,
            site: Arc::new(site),
            token: Some(address.token),
            private: None,
            stopping: CancellationToken::new(),
        };
        Ok(Server { main: self, for_commands, postgres, certificate, url, app })
    }
}

pub struct Server {
    main: Listener,
    for_commands: Option<Listener>,
    postgres: Option<Listener>,
    certificate: Option<Arc<Certificate>>,
    url: String,
    app: App,
}

impl Server {
    pub fn url(&self) -> &str {
        &self.url
    }

    /// From now on it answers only to the lake's commands, and to those that the result lets in.
    pub fn make_private(&mut self) -> Arc<Private> {
        self.url = format!("http://{}", self.for_commands.as_ref().unwrap_or(&self.main).address);
        Arc::clone(self.app.private.insert(Arc::new(Private::new(&self.url))))
    }

    pub fn postgres_address(&self) -> Option<SocketAddr> {
        self.postgres.as_ref().map(|port| port.address)
    }

    /// Serves until `stop`, and then closes the lake.
    pub async fn serve_until(self, stop: impl Future<Output = ()>) -> Result<()> {
        let App { lake, stopping, .. } = self.app.clone();
        let acceptor = |protocol| self.certificate.as_ref().map(|own| own.acceptor(protocol)).transpose();
        let (router, stopped) = (routes::router(self.app.clone()), || stopping.clone().cancelled_owned());
        let service = || router.clone().into_make_service_with_connect_info::<Ends>();
        let plain = |port: Listener| {
            axum::serve(port.socket, service()).with_graceful_shutdown(stopped()).into_future().boxed()
        };
        let main = match acceptor("http/1.1")? {
            Some(tls) => axum::serve(TlsListener::new(self.main.socket, tls), service())
                .with_graceful_shutdown(stopped())
                .into_future()
                .boxed(),
            None => plain(self.main),
        };
        let tls = acceptor("postgresql")?;
        let postgres = self.postgres.map(|port| postgres::serve(port.socket, tls, self.app).map(Ok).boxed());
        let serving =
            futures::future::try_join_all([main].into_iter().chain(self.for_commands.map(plain)).chain(postgres));
        let served = tokio::select! {
            outcome = serving => outcome.map(drop).could_not("serve"),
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
