use std::fmt::{self, Display};

use serde::{Deserialize, Serialize};

/// A stage of refinement, and a SQL schema. Data flows in the order of the variants.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "lowercase")]
pub enum Zone {
    Landing,
    Raw,
    Adjusted,
    Access,
    Research,
    Application,
}

impl Zone {
    pub const ALL: [Self; 6] =
        [Self::Landing, Self::Raw, Self::Adjusted, Self::Access, Self::Research, Self::Application];

    pub fn name(self) -> &'static str {
        match self {
            Self::Landing => "landing",
            Self::Raw => "raw",
            Self::Adjusted => "adjusted",
            Self::Access => "access",
            Self::Research => "research",
            Self::Application => "application",
        }
    }

    /// The rule that data would break by flowing from here to there.
    pub fn rule_against(self, to: Self) -> Option<&'static str> {
        match (self, to) {
            (_, Self::Research) => None,
            (Self::Research, _) => Some("Only research may depend on research"),
            _ => (to < self).then_some("Data flows down the zones"),
        }
    }

    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|zone| zone.name().eq_ignore_ascii_case(name))
    }
}

impl Display for Zone {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
