//! An SFTP server, through libssh2.

use std::fmt;
use std::fs::File;
use std::io::{self, BufReader, Write};
use std::net::{TcpStream, ToSocketAddrs};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use limna_extensions::{Connection, Context};
use limna_model::settings::{AuthMode, SftpConnection};
use limna_model::{Error, Result};
use ssh2::{ErrorCode, FileStat, HashType, MethodType, Session};

use super::disk::{Disk, Remote, Stamp, parent, remote_text};
use crate::Secrets;

/// A server has a key of each, and shows the one that it is asked for.
const KEY_TYPES: [&str; 3] =
    ["ssh-ed25519", "ecdsa-sha2-nistp256,ecdsa-sha2-nistp384,ecdsa-sha2-nistp521", "rsa-sha2-512,rsa-sha2-256,ssh-rsa"];
/// libssh2 keeps as many requests under way as fit its caller's buffer.
const BUFFER_BYTES: usize = 1 << 20;
/// "No such file" and "no such path".
const MISSING: [ErrorCode; 2] = [ErrorCode::SFTP(2), ErrorCode::SFTP(10)];

enum Proof {
    Password(String),
    Key { text: String, passphrase: Option<String> },
}

pub(super) struct Sftp {
    host: String,
    port: u16,
    host_key: Option<String>,
    user: String,
    proof: Proof,
    timeout: Duration,
    open: OnceLock<ssh2::Sftp>,
}

impl fmt::Debug for Sftp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.host, self.port)
    }
}

fn stamp_of(found: &FileStat) -> Option<Stamp> {
    let modified = found.mtime.unwrap_or(0).saturating_mul(1_000_000_000);
    found.is_file().then(|| Stamp { bytes: found.size.unwrap_or(0), modified })
}

fn unless_missing<T>(outcome: Result<T, ssh2::Error>) -> io::Result<Option<T>> {
    outcome.map(Some).or_else(|cause| if MISSING.contains(&cause.code()) { Ok(None) } else { Err(cause.into()) })
}

/// A relative path starts at the user's home.
fn place(path: &Path) -> PathBuf {
    if path.as_os_str().is_empty() { ".".into() } else { remote_text(path).into() }
}

impl Sftp {
    /// Makes no connection.
    pub(super) fn new(settings: &SftpConnection, secrets: &Secrets) -> Result<Self> {
        let port =
            u16::try_from(settings.port).map_err(|_| Error::invalid("It must be 65535 or less.").in_setting("port"))?;
        secrets.confinement.check_host(&settings.host, port).map_err(|error| error.in_setting("host"))?;
        let signing_in = || match &settings.auth_mode {
            AuthMode::Basic(own) => Ok((secrets.fill(&own.user)?, Proof::Password(secrets.reveal(&own.password)?))),
            AuthMode::PublicKey(own) => {
                let passphrase = own.passphrase.as_ref().map(|own| secrets.reveal(own)).transpose()?;
                Ok((
                    secrets.fill(&own.user)?,
                    Proof::Key { text: secrets.reveal(&own.private_key)? + "\n", passphrase },
                ))
            }
            _ => Err(Error::invalid("SFTP takes a password or a key. Use a BasicAuthMode or a PublicKeyAuthMode.")),
        };
        let (user, proof) = signing_in().map_err(|error| error.in_setting("authMode"))?;
        let (host, host_key) = (settings.host.clone(), settings.host_key.clone());
        Ok(Self { host, port, host_key, user, proof, timeout: settings.timeout, open: OnceLock::new() })
    }

    /// With the fingerprint of the server's key.
    fn greet(&self, key_types: &str) -> io::Result<(Session, String)> {
        let mut socket = Err(io::ErrorKind::AddrNotAvailable.into());
        for address in (self.host.as_str(), self.port).to_socket_addrs()? {
            socket = socket.or_else(|_| TcpStream::connect_timeout(&address, self.timeout));
        }
        let (socket, mut session) = (socket?, Session::new()?);
        socket.set_nodelay(true)?;
        session.set_tcp_stream(socket);
        session.set_timeout(u32::try_from(self.timeout.as_millis()).unwrap_or(u32::MAX));
        session.method_pref(MethodType::HostKey, key_types)?;
        session.handshake()?;
        let fingerprint = STANDARD_NO_PAD.encode(session.host_key_hash(HashType::Sha256).unwrap_or_default());
        Ok((session, format!("SHA256:{fingerprint}")))
    }

    fn trusted(&self) -> io::Result<Session> {
        let (first, shown) = self.greet(&KEY_TYPES.join(",")).map_err(|cause| {
            io::Error::other(format!("{self:?} does not answer as an SSH server ({cause}). Check its host and port."))
        })?;
        let Some(wanted) = self.host_key.as_deref().map(|own| own.trim().trim_end_matches('=')) else {
            return Err(io::Error::other(format!(
                "{self:?} has the key {shown}. Ask its administrator whether that is right, and then set it as the connection's hostKey."
            )));
        };
        let others = KEY_TYPES[1..].iter().filter_map(|own| self.greet(own).ok());
        let found = [(first, shown.clone())].into_iter().chain(others).find(|(_, own)| own == wanted);
        found.map(|(session, _)| session).ok_or_else(|| {
            io::Error::other(format!(
                "{self:?} has the key {shown}, and not the connection's hostKey, so nothing was sent to it. Ask its administrator whether the key has changed."
            ))
        })
    }

    fn sftp(&self) -> io::Result<&ssh2::Sftp> {
        if let Some(open) = self.open.get() {
            return Ok(open);
        }
        let (session, user) = (self.trusted()?, &self.user);
        let signed_in = match &self.proof {
            Proof::Password(password) => session.userauth_password(user, password),
            Proof::Key { text, passphrase } => session.userauth_pubkey_memory(user, None, text, passphrase.as_deref()),
        };
        signed_in.map_err(|cause| {
            io::Error::other(format!(
                "{self:?} does not let {user} in ({}). Check the connection's authMode.",
                cause.message()
            ))
        })?;
        let sftp = session.sftp()?;
        Ok(self.open.get_or_init(|| sftp))
    }

    fn make_folder(&self, folder: &Path) -> io::Result<()> {
        let sftp = self.sftp()?;
        if unless_missing(sftp.stat(&place(folder)))?.is_none() {
            folder.parent().map_or(Ok(()), |above| self.make_folder(above))?;
            sftp.mkdir(&place(folder), 0o777)?;
        }
        Ok(())
    }
}

impl Connection for Sftp {
    fn test(&self, _: &Context) -> limna_extensions::Result<String> {
        self.sftp()?;
        Ok("The server has that key, and takes the sign-in.".to_owned())
    }
}

impl Disk for Sftp {
    fn entries(&self, folder: &Path) -> io::Result<Vec<(String, Option<Stamp>)>> {
        let entry = |(path, found): (PathBuf, FileStat)| {
            let stamp = if found.file_type().is_symlink() { self.stamp(&path)? } else { stamp_of(&found) };
            Ok((path.file_name().unwrap_or_default().to_string_lossy().into_owned(), stamp))
        };
        unless_missing(self.sftp()?.readdir(place(folder)))?.into_iter().flatten().map(entry).collect()
    }

    fn stamp(&self, path: &Path) -> io::Result<Option<Stamp>> {
        Ok(unless_missing(self.sftp()?.stat(&place(path)))?.as_ref().and_then(stamp_of))
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        self.make_folder(parent(to))?;
        // The version of the protocol that servers speak does not rename onto a file.
        unless_missing(self.sftp()?.unlink(&place(to)))?;
        Ok(self.sftp()?.rename(&place(from), &place(to), None)?)
    }

    fn remove(&self, file: &Path) -> io::Result<()> {
        Ok(self.sftp()?.unlink(&place(file))?)
    }

    fn remove_folder(&self, folder: &Path) -> io::Result<()> {
        Ok(self.sftp()?.rmdir(&place(folder))?)
    }
}

impl Remote for Sftp {
    fn download(&self, path: &Path, into: &mut dyn Write) -> io::Result<()> {
        io::copy(&mut BufReader::with_capacity(BUFFER_BYTES, self.sftp()?.open(place(path))?), into).map(drop)
    }

    fn upload(&self, copy: &Path, path: &Path) -> io::Result<()> {
        self.make_folder(parent(path))?;
        let mut file = self.sftp()?.create(&place(path))?;
        io::copy(&mut BufReader::with_capacity(BUFFER_BYTES, File::open(copy)?), &mut file)?;
        // It is an extension, which not every server has.
        file.fsync().ok();
        Ok(file.close()?)
    }
}
