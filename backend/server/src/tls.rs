//! TLS with a certificate that may be renewed while the server runs.

use std::io;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, SystemTime};

use axum::serve::Listener;
use limna_model::settings::{HOSTING_FILE, Tls};
use limna_model::{Context, Error, Result};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::crypto::aws_lc_rs::default_provider;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::rustls::server::{ClientHello, ResolvesServerCert};
use tokio_rustls::rustls::sign::CertifiedKey;
use tokio_rustls::server::TlsStream;

const HANDSHAKE_WITHIN: Duration = Duration::from_secs(10);
const HANDSHAKES_AT_ONCE: usize = 512;

type Stamps = [Option<SystemTime>; 2];

#[derive(Debug)]
pub(crate) struct Certificate {
    /// The chain's and the key's.
    files: [PathBuf; 2],
    latest: Mutex<(Stamps, Arc<CertifiedKey>)>,
}

fn stamps(files: &[PathBuf; 2]) -> Stamps {
    files.each_ref().map(|file| file.metadata().and_then(|own| own.modified()).ok())
}

fn read([chain, key]: &[PathBuf; 2]) -> Result<Arc<CertifiedKey>> {
    let unfit = |file: &Path, cause: &dyn std::fmt::Display| {
        Error::invalid(format!(
            "{} cannot serve for TLS: {cause}. Correct it, or tls in {HOSTING_FILE}.",
            file.display()
        ))
    };
    let certificates =
        CertificateDer::pem_file_iter(chain).and_then(Iterator::collect).map_err(|cause| unfit(chain, &cause))?;
    let private = PrivateKeyDer::from_pem_file(key).map_err(|cause| unfit(key, &cause))?;
    CertifiedKey::from_der(certificates, private, &default_provider())
        .map(Arc::new)
        .map_err(|cause| unfit(chain, &cause))
}

impl Certificate {
    pub(crate) fn of(settings: &Tls, lake: &Path) -> Result<Arc<Self>> {
        let files = [&settings.certificate, &settings.key].map(|file| lake.join(file));
        Ok(Arc::new(Self { latest: Mutex::new((stamps(&files), read(&files)?)), files }))
    }

    pub(crate) fn acceptor(self: &Arc<Self>, protocol: &str) -> Result<TlsAcceptor> {
        let builder =
            ServerConfig::builder_with_provider(default_provider().into()).with_safe_default_protocol_versions();
        let mut config = builder.or_bug()?.with_no_client_auth().with_cert_resolver(Arc::clone(self) as _);
        config.alpn_protocols = vec![protocol.into()];
        Ok(Arc::new(config).into())
    }
}

impl ResolvesServerCert for Certificate {
    /// Between the writing of the two files they do not match, and the pair from before serves.
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        let (mut latest, now) = (self.latest.lock().unwrap_or_else(PoisonError::into_inner), stamps(&self.files));
        if std::mem::replace(&mut latest.0, now) != now {
            read(&self.files).map_or_else(|error| tracing::warn!("{error}"), |renewed| latest.1 = renewed);
        }
        Some(Arc::clone(&latest.1))
    }
}

/// One client that is slow to shake hands holds up no other.
pub(crate) struct TlsListener {
    socket: TcpListener,
    acceptor: TlsAcceptor,
    shaking: JoinSet<Option<(TlsStream<TcpStream>, SocketAddr)>>,
}

impl TlsListener {
    pub(crate) fn new(socket: TcpListener, acceptor: TlsAcceptor) -> Self {
        Self { socket, acceptor, shaking: JoinSet::new() }
    }
}

impl Listener for TlsListener {
    type Io = TlsStream<TcpStream>;
    type Addr = SocketAddr;

    async fn accept(&mut self) -> (Self::Io, SocketAddr) {
        loop {
            tokio::select! {
                Some(shaken) = self.shaking.join_next() => if let Ok(Some(connection)) = shaken { return connection },
                (stream, from) = Listener::accept(&mut self.socket), if self.shaking.len() < HANDSHAKES_AT_ONCE => {
                    stream.set_nodelay(true).ok();
                    let handshake = tokio::time::timeout(HANDSHAKE_WITHIN, self.acceptor.accept(stream));
                    self.shaking.spawn(async move { Some((handshake.await.ok()?.ok()?, from)) });
                }
            }
        }
    }

    fn local_addr(&self) -> io::Result<SocketAddr> {
        self.socket.local_addr()
    }
}
