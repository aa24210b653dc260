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
}

impl Error {
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), position: None }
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
