//! OpenSSH's server, for SFTP as the user who runs the tests.

use std::fs::{self, File};
use std::net::TcpStream;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use tempfile::TempDir;

use super::databases::{output, program};
use super::free_port;
use crate::pipelines::kit::wait_until;

/// Stopped and deleted when dropped.
pub struct Sshd {
    port: u16,
    server: Child,
    home: TempDir,
}

impl Sshd {
    /// It has the host keys `ed25519` and `ecdsa`, and lets in the key `user`, but not `stranger`.
    pub fn start() -> Self {
        let (home, port) = (tempfile::tempdir().unwrap(), free_port());
        for (name, kind) in [("ed25519", "ed25519"), ("ecdsa", "ecdsa"), ("user", "ed25519"), ("stranger", "ed25519")] {
            output(Command::new("ssh-keygen").args(["-q", "-N", "", "-t", kind, "-f"]).arg(home.path().join(name)))
                .unwrap();
        }
        fs::create_dir(home.path().join("files")).unwrap();
        // Only as root does it need this, and only root can make it.
        fs::create_dir_all("/run/sshd").ok();
        let at = home.path().display();
        let settings = format!(
            "ListenAddress 127.0.0.1:{port}\nHostKey {at}/ed25519\nHostKey {at}/ecdsa\nAuthorizedKeysFile {at}/user.pub\nPidFile none\n\
             StrictModes no\nUsePAM yes\nPasswordAuthentication no\nKbdInteractiveAuthentication no\nLogLevel VERBOSE\n\
             Subsystem sftp internal-sftp -d {at}/files\n"
        );
        fs::write(home.path().join("config"), settings).unwrap();
        let (mut server, log) = (Command::new(program("sshd")), File::create(home.path().join("log")).unwrap());
        let server = server
            .args(["-D", "-e", "-f"])
            .arg(home.path().join("config"))
            .stdin(Stdio::null())
            .stderr(log)
            .spawn()
            .unwrap();
        let mut sshd = Self { port, server, home };
        wait_until("sshd listens", || {
            assert!(sshd.server.try_wait().unwrap().is_none(), "{}", sshd.log());
            TcpStream::connect(("127.0.0.1", port)).is_ok()
        });
        sshd
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.home.path().join("log")).unwrap()
    }

    /// Where a relative path starts.
    pub fn files(&self) -> PathBuf {
        self.home.path().join("files")
    }

    pub fn fingerprint(&self, key: &str) -> String {
        let listed =
            output(Command::new("ssh-keygen").arg("-lf").arg(self.home.path().join(format!("{key}.pub")))).unwrap();
        listed.split(' ').nth(1).unwrap().to_owned()
    }

    /// Configuration that declares it as the connection `far`.
    pub fn connection(&self, host_key: Option<&str>, own_key: &str) -> String {
        let (user, key) = (output(Command::new("id").arg("-un")).unwrap(), self.home.path().join(own_key));
        format!(
            "connections.far {{\ntype = SFtpFileRefConnection, host = 127.0.0.1, port = {}\n{}\n\
             authMode {{ type = PublicKeyAuthMode, user = \"{}\", privateKey = \"###FILE#{}###\" }}\n}}\n",
            self.port,
            host_key.map(|own| format!("hostKey = \"{}\"", self.fingerprint(own))).unwrap_or_default(),
            user.trim(),
            key.display()
        )
    }
}

impl Drop for Sshd {
    fn drop(&mut self) {
        self.server.kill().ok();
        self.server.wait().ok();
    }
}
