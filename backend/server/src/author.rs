//! Who may edit the configuration of a lake without users: whoever has the token, or is the user that the server runs as, and so could read it.

use std::convert::Infallible;
use std::net::{IpAddr, SocketAddr};

use axum::extract::connect_info::Connected;
use axum::extract::{ConnectInfo, FromRequestParts};
use axum::http::request::Parts;
use axum::serve::IncomingStream;
use limna_udal::Caller;
use tokio::net::TcpListener;

use crate::App;
use crate::tls::TlsListener;

#[derive(Clone, Copy)]
pub(crate) struct Ends {
    server: Option<SocketAddr>,
    pub(crate) client: SocketAddr,
}

impl Connected<IncomingStream<'_, TcpListener>> for Ends {
    fn connect_info(stream: IncomingStream<'_, TcpListener>) -> Self {
        // Without this, a small event waits for the acknowledgement of the one before.
        stream.io().set_nodelay(true).ok();
        Self { server: stream.io().local_addr().ok(), client: *stream.remote_addr() }
    }
}

impl Connected<IncomingStream<'_, TlsListener>> for Ends {
    fn connect_info(stream: IncomingStream<'_, TlsListener>) -> Self {
        Self { server: stream.io().get_ref().0.local_addr().ok(), client: *stream.remote_addr() }
    }
}

impl Ends {
    /// Only Linux tells, in its table of sockets.
    fn have_one_user(self) -> bool {
        let read = |table: &str| std::fs::read_to_string(format!("/proc/net/{table}")).unwrap_or_default();
        self.server.is_some_and(|server| have_one_user(&(read("tcp") + &read("tcp6")), server, self.client))
    }
}

fn have_one_user(table: &str, server: SocketAddr, client: SocketAddr) -> bool {
    const ESTABLISHED: &str = "01";
    let spellings = |address: SocketAddr| {
        let hex = |bytes: &[u8]| {
            let words: String =
                bytes.as_chunks().0.iter().map(|word| format!("{:08X}", u32::from_ne_bytes(*word))).collect();
            format!("{words}:{:04X}", address.port())
        };
        match address.ip() {
            IpAddr::V4(ip) => vec![hex(&ip.octets()), hex(&ip.to_ipv6_mapped().octets())],
            IpAddr::V6(ip) => vec![hex(&ip.octets())],
        }
    };
    // A socket that has been closed is listed as root's, so only one that is open counts.
    let owner = |own: Vec<String>, other: Vec<String>| {
        table.lines().find_map(|line| match line.split_whitespace().collect::<Vec<_>>()[..] {
            [_, local, remote, ESTABLISHED, _, _, _, user, ..]
                if own.iter().any(|own| own == local) && other.iter().any(|other| other == remote) =>
            {
                Some(user)
            }
            _ => None,
        })
    };
    let of_client = owner(spellings(client), spellings(server));
    of_client.is_some() && of_client == owner(spellings(server), spellings(client))
}

pub(crate) struct Author(pub(crate) Caller);

impl FromRequestParts<App> for Author {
    type Rejection = Infallible;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Result<Self, Infallible> {
        // Behind a proxy, that may well be the same user.
        let ends = parts.extensions.get::<ConnectInfo<Ends>>().map(|info| info.0).filter(|_| !app.lake.is_hosted());
        let is_same_user =
            tokio::task::spawn_blocking(move || ends.is_some_and(Ends::have_one_user)).await.unwrap_or(false);
        let admitted = parts.extensions.get::<Caller>().cloned().unwrap_or_else(Caller::owner);
        Ok(Self(if is_same_user { Caller::owner_of_files() } else { admitted }))
    }
}

#[cfg(all(test, target_endian = "little"))]
mod tests {
    use super::have_one_user;

    #[test]
    fn only_an_open_socket_of_the_same_user_counts() {
        let (server, client) = ("127.0.0.1:7878".parse().unwrap(), "127.0.0.1:50000".parse().unwrap());
        let table = |state: &str, user: u32| {
            format!(
                "0: 0100007F:1EC6 0100007F:C350 01 0:0 00:0 0 1000 0 11\n1: 0100007F:C350 0100007F:1EC6 {state} 0:0 00:0 0 {user} 0 12\n"
            )
        };
        assert!(have_one_user(&table("01", 1000), server, client));
        assert!(!have_one_user(&table("01", 1001), server, client));
        assert!(!have_one_user(&table("06", 1000), server, client));
        assert!(!have_one_user("", server, client));
    }
}
