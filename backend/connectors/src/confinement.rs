//! What the configuration of a hosted lake may reach. Each connector asks just before it does.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use limna_model::names::matches_pattern;
use limna_model::settings::{AGENT_FILE, Allowed, HOSTING_FILE};
use limna_model::{Error, ErrorKind, Result};

use crate::files::{check_path, resolve};

/// It allows all until it is imposed, and that cannot be undone.
#[derive(Clone, Debug)]
pub struct Confinement {
    lake: PathBuf,
    /// With whether it is an agent's.
    allowed: Arc<OnceLock<(Allowed, bool)>>,
}

impl Confinement {
    pub(crate) fn new(lake: &Path) -> Self {
        Self { lake: lake.to_owned(), allowed: Arc::default() }
    }

    pub fn impose(&self, allowed: &Allowed) {
        self.allowed.get_or_init(|| (allowed.clone(), false));
    }

    /// It then holds for what the server sends, and not for the connections, which are the agent's own.
    pub fn impose_on_agent(&self, allowed: &Allowed) {
        self.allowed.get_or_init(|| (allowed.clone(), true));
    }

    fn is_of_agent(&self) -> bool {
        self.allowed.get().is_some_and(|(_, is_of_agent)| *is_of_agent)
    }

    pub(crate) fn for_connection(&self) -> Self {
        if self.is_of_agent() { Self::new(&self.lake) } else { self.clone() }
    }

    pub fn refusal(&self, what: impl std::fmt::Display, setting: &str) -> Error {
        let (place, file) =
            if self.is_of_agent() { ("on this agent", AGENT_FILE) } else { ("in this hosted lake", HOSTING_FILE) };
        let is_place = !self.is_of_agent() && ["folders", "hosts"].contains(&setting);
        let other_way =
            if is_place { " If it lies with an agent, give the action that reads it an agentId." } else { "" };
        let message =
            format!("{what} {place}. Ask its administrator to allow that: allow.{setting} in {file}.{other_way}");
        Error::new(ErrorKind::Forbidden, message)
    }

    /// None while it is not imposed.
    pub fn allowed(&self) -> Option<&Allowed> {
        self.allowed.get().map(|(allowed, _)| allowed)
    }

    fn check(
        &self,
        is_allowed: impl FnOnce(&Allowed) -> bool,
        what: impl std::fmt::Display,
        setting: &str,
    ) -> Result<()> {
        if self.allowed().is_none_or(is_allowed) { Ok(()) } else { Err(self.refusal(what, setting)) }
    }

    /// The lake's own files are in no folder, whatever is allowed.
    fn is_within(&self, path: &Path, folders: &[String]) -> bool {
        let path = resolve(&self.lake.join(path));
        let is_own = path == self.lake
            || [HOSTING_FILE, AGENT_FILE].iter().any(|own| path == resolve(&self.lake.join(own)))
            || path.starts_with(self.lake.join("research"))
            || check_path(&self.lake, &path).is_err();
        !is_own && folders.iter().any(|folder| path.starts_with(resolve(&self.lake.join(folder))))
    }

    /// A file or folder of data, from the lake's folder.
    pub fn check_path(&self, path: impl AsRef<Path>) -> Result<()> {
        let path = path.as_ref();
        let shown = path.strip_prefix(&self.lake).unwrap_or(path).display();
        self.check(|own| self.is_within(path, &own.folders), format_args!("\"{shown}\" is out of reach"), "folders")
    }

    /// A schema, a program or a certificate, which may also be beside the configuration.
    pub fn check_named_file(&self, path: &str) -> Result<()> {
        let is_beside = resolve(&self.lake.join(path)).starts_with(self.lake.join("config"));
        if is_beside { Ok(()) } else { self.check_path(path) }
    }

    /// The setting of a schema, which may name a file.
    pub fn check_schema(&self, schema: &str) -> Result<()> {
        limna_formats::declared::file_of_schema(schema).map_or(Ok(()), |file| self.check_named_file(file))
    }

    pub(crate) fn check_host(&self, host: &str, port: u16) -> Result<()> {
        let with_port = format!("{host}:{port}");
        let fits = |pattern: &String| matches_pattern(pattern, host) || matches_pattern(pattern, &with_port);
        self.check(|own| own.hosts.iter().any(fits), format_args!("{with_port} is out of reach"), "hosts")
    }

    pub(crate) fn check_url(&self, url: &url::Url) -> Result<()> {
        self.check_host(url.host_str().unwrap_or_default(), url.port_or_known_default().unwrap_or_default())
    }

    /// `HOST:PORT`, or `HOST` for the usual port.
    pub(crate) fn check_address(&self, address: &str, usual_port: u16) -> Result<()> {
        let split = address.trim().rsplit_once(':').and_then(|(host, port)| Some((host, port.parse().ok()?)));
        let (host, port) = split.unwrap_or((address.trim(), usual_port));
        self.check_host(host, port)
    }

    pub fn check_python(&self) -> Result<()> {
        self.check(|own| own.python, "Python is off", "python")
    }

    pub(crate) fn check_program(&self, command: &[String]) -> Result<()> {
        let line = command.join(" ");
        // A space within a word would make another command look like one that is allowed.
        let is_allowed = |own: &Allowed| {
            command.iter().skip(1).all(|word| !word.contains(' '))
                && own.programs.iter().any(|pattern| matches_pattern(pattern, &line))
        };
        self.check(is_allowed, format_args!("\"{line}\" cannot be run"), "programs")
    }

    pub(crate) fn check_sqlite(&self, file: &Path) -> Result<()> {
        self.check(|own| own.sqlite, "SQLite is off", "sqlite").and_then(|()| self.check_path(file))
    }

    pub(crate) fn check_variable(&self, name: &str) -> Result<()> {
        let is_allowed = |own: &Allowed| own.variables.iter().any(|pattern| matches_pattern(pattern, name));
        self.check(is_allowed, format_args!("The variable {name} cannot be read"), "variables")
    }

    pub(crate) fn check_secret_file(&self, path: &str) -> Result<()> {
        let is_allowed = |own: &Allowed| self.is_within(Path::new(path), &own.secret_folders);
        self.check(is_allowed, format_args!("The secret's file {path} cannot be read"), "secretFolders")
    }
}
