use std::fmt::{self, Display};

use serde::{Deserialize, Serialize};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Whose move it is: the caller's, the operator's, or ours.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// The request or its data is wrong.
    Invalid,
    NotFound,
    /// The request is well formed but clashes with what the lake holds.
    Conflict,
    /// An idempotency key came back with another body.
    KeyReused,
    TooLarge,
    UnsupportedType,
    /// The caller has to sign in, or to do so again.
    Unidentified,
    Forbidden,
    /// The same request will succeed later.
    Busy,
    /// A disk or database failed.
    Storage,
    /// A bug in Limna.
    Internal,
}

/// A place in a query or file. Both numbers start at 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct TextPosition {
    pub line: u64,
    pub column: u64,
}

/// A failure, in words that can be shown to the user as they are.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    pub kind: ErrorKind,
    pub message: String,
    pub position: Option<TextPosition>,
    pub setting: Option<Box<Setting>>,
}

/// The place in the configuration that an error is about.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Setting {
    /// Such as `transformers[0].code`, until a caller puts `actions.clean` before it.
    pub path: String,
    /// The line of SQL at [`Error::position`].
    pub text: Option<String>,
}

impl Setting {
    pub fn is_whole(&self) -> bool {
        ["actions.", "dataObjects.", "connections.", "global."].iter().any(|section| self.path.starts_with(section))
    }
}

impl Error {
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), position: None, setting: None }
    }

    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Invalid, message)
    }

    pub fn not_found(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::NotFound, message)
    }

    pub fn internal(cause: impl Display) -> Self {
        Self::new(ErrorKind::Internal, format!("Internal error: {cause}. This is a bug in Limna; please report it."))
    }

    /// Names the setting at fault, or the block around the one named so far.
    #[must_use]
    pub fn in_setting(mut self, path: impl Display) -> Self {
        let setting = self.setting.get_or_insert_default();
        if !setting.is_whole() {
            setting.path = if setting.path.is_empty() { path.to_string() } else { format!("{path}.{}", setting.path) };
        }
        self
    }

    /// Keeps the line of `sql` that the position points at.
    #[must_use]
    pub fn in_sql(mut self, sql: &str) -> Self {
        const LONGEST: usize = 200;
        let only_line = || Some(sql.trim()).filter(|sql| !sql.contains('\n'));
        let line = self.position.and_then(|at| sql.lines().nth((at.line as usize).checked_sub(1)?)).or_else(only_line);
        self.setting.get_or_insert_default().text = line.map(|line| line.trim().chars().take(LONGEST).collect());
        self
    }

    /// Names the file or object at fault.
    #[must_use]
    pub fn within(mut self, place: impl Display) -> Self {
        self.message = format!("{place}: {}", self.message);
        self
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

/// Turns another library's error into ours.
pub trait Context<T> {
    /// A disk or database failed. `attempt` completes "Could not …".
    fn could_not(self, attempt: impl Display) -> Result<T>;

    /// Only a bug of ours can make this fail.
    fn or_bug(self) -> Result<T>;
}

impl<T, E: Display> Context<T> for Result<T, E> {
    fn could_not(self, attempt: impl Display) -> Result<T> {
        self.map_err(|cause| Error::new(ErrorKind::Storage, format!("Could not {attempt}: {cause}")))
    }

    fn or_bug(self) -> Result<T> {
        self.map_err(Error::internal)
    }
}
