//! Who may do what.

use std::collections::BTreeMap;
use std::fmt::{self, Display};

use serde::{Deserialize, Serialize};

use super::{FileChange, Promotion};

wire_types! {
    /// Each may do all that those before it may.
    #[derive(Copy, Default, Eq, PartialOrd, Ord, Hash)]
    pub enum Role {
        #[default]
        Viewer,
        Analyst,
        Engineer,
        Admin,
    }

    /// Who is asking.
    #[derive(Default)]
    pub struct Identity {
        /// Null in a lake that has no users.
        pub user: Option<String>,
        pub role: Role,
        /// The admin who is viewing the lake as this user.
        pub viewed_by: Option<String>,
        /// Whether they sign in with a password, which they can then change.
        pub has_password: bool,
        /// By their role, or by a grant to write.
        pub may_import: bool,
    }

    #[derive(Default)]
    pub struct User {
        pub name: String,
        pub role: Role,
        pub groups: Vec<String>,
        /// What row filters compare with.
        pub attributes: BTreeMap<String, Vec<String>>,
        /// The provider sets their role, groups and attributes at each sign-in.
        pub is_from_provider: bool,
    }

    /// What is left out stays as it is.
    #[derive(Default)]
    #[serde(default, deny_unknown_fields)]
    pub struct UserChange {
        pub role: Option<Role>,
        pub password: Option<String>,
        pub groups: Option<Vec<String>>,
        pub attributes: Option<BTreeMap<String, Vec<String>>>,
    }

    #[serde(deny_unknown_fields)]
    pub struct NewUser {
        pub name: String,
        pub role: Role,
        /// Without one, they can only use tokens.
        #[serde(default)]
        pub password: Option<String>,
        #[serde(default)]
        pub groups: Vec<String>,
        #[serde(default)]
        pub attributes: BTreeMap<String, Vec<String>>,
    }

    #[serde(deny_unknown_fields)]
    pub struct PasswordChange {
        pub current: String,
        pub new: String,
    }

    #[derive(Default)]
    #[serde(default, deny_unknown_fields)]
    pub struct ViewAs {
        /// Null ends it.
        pub user: Option<String>,
    }

    #[derive(Default)]
    #[serde(default, deny_unknown_fields)]
    pub struct NewToken {
        /// By default, the caller.
        pub user: Option<String>,
        pub label: String,
        /// Each is `read`, `metrics`, `push:NAME` or `agent:NAME`. Without any, it can do all that its user can.
        pub scopes: Vec<String>,
        /// Such as `30 days`. By default 90 days.
        pub expires_in: Option<String>,
    }

    pub struct Token {
        pub id: String,
        pub user: String,
        pub label: String,
        pub scopes: Vec<String>,
        /// Microseconds since 1970.
        pub created_at: i64,
        pub expires_at: i64,
        /// What to send as `Authorization: Bearer`. It is told once, when the token is made.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub secret: Option<String>,
    }

    #[derive(Copy, Eq, PartialOrd, Ord, Hash)]
    pub enum HolderKind {
        User,
        Group,
    }

    #[derive(Copy, Eq, PartialOrd, Ord, Hash)]
    pub enum ResourceKind {
        Zone,
        Object,
        Map,
        Query,
    }

    /// Each includes those before it.
    #[derive(Copy, Eq, PartialOrd, Ord, Hash)]
    pub enum Right {
        Read,
        /// To import into or push to a data object, or to change and share a map or query.
        Write,
    }

    #[derive(Eq, PartialOrd, Ord, Hash)]
    #[serde(deny_unknown_fields)]
    pub struct Grant {
        pub holder_kind: HolderKind,
        pub holder: String,
        pub resource_kind: ResourceKind,
        pub resource: String,
        pub right: Right,
    }

    /// A query that an analyst wants to become a pipeline outside `research`.
    pub struct Proposal {
        pub id: i64,
        pub author: String,
        /// Microseconds since 1970.
        pub made_at: i64,
        pub promotion: Promotion,
        /// What approving it adds to the configuration.
        pub changes: Vec<FileChange>,
        /// Null while it is open.
        pub verdict: Option<Verdict>,
        pub decided_by: Option<String>,
    }

    #[serde(deny_unknown_fields)]
    pub struct Verdict {
        pub approves: bool,
        #[serde(default)]
        pub note: String,
    }

    #[serde(deny_unknown_fields)]
    pub struct BackupRequest {
        /// A new or empty folder on the server's machine.
        pub folder: String,
    }

    #[derive(Default)]
    pub struct BackupReport {
        pub files: u64,
        pub bytes: u64,
    }

    #[derive(Default)]
    pub struct CheckReport {
        pub originals: u64,
        pub tables: u64,
        pub data_files: u64,
        pub rows: u64,
        /// Each names what is damaged, and the way to mend it.
        pub faults: Vec<String>,
    }
}

macro_rules! named {
    ($($kind:ident {$($variant:ident = $name:literal),*})*) => {$(
        impl $kind {
            pub const ALL: [Self; [$($name),*].len()] = [$(Self::$variant),*];

            pub fn name(self) -> &'static str {
                match self {$(Self::$variant => $name),*}
            }

            pub fn from_name(name: &str) -> Option<Self> {
                Self::ALL.into_iter().find(|own| own.name() == name)
            }
        }

        impl Display for $kind {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(self.name())
            }
        }
    )*};
}

named! {
    Role { Viewer = "viewer", Analyst = "analyst", Engineer = "engineer", Admin = "admin" }
    HolderKind { User = "user", Group = "group" }
    ResourceKind { Zone = "zone", Object = "object", Map = "map", Query = "query" }
    Right { Read = "read", Write = "write" }
}

impl Role {
    /// Without any grant. An analyst also has their own part of `research`.
    pub fn reads(self, zone: crate::Zone) -> bool {
        match zone {
            crate::Zone::Application => true,
            crate::Zone::Access => self >= Self::Analyst,
            _ => self >= Self::Engineer,
        }
    }
}

impl Display for Grant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} on {} {} to {} {}", self.right, self.resource_kind, self.resource, self.holder_kind, self.holder)
    }
}
