//! The commands for users, tokens and grants.

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, Subcommand};
use limna_model::wire::Role;

use super::LakeOption;

#[derive(Debug, Subcommand)]
pub(crate) enum User {
    /// Add a user. One without a password can only use tokens
    Add {
        #[arg(long, value_parser = role())]
        role: Role,
        #[command(flatten)]
        details: UserDetails,
    },
    /// List the users
    List(LakeOption),
    /// Change what is given, and leave the rest. A new password ends the user's sessions
    Set {
        #[arg(long, value_parser = role())]
        role: Option<Role>,
        #[command(flatten)]
        details: UserDetails,
    },
    /// Remove a user with their sessions, tokens and grants. What they have made stays
    Remove {
        name: String,
        #[command(flatten)]
        lake: LakeOption,
    },
}

#[derive(Debug, Args)]
pub(crate) struct UserDetails {
    pub(crate) name: String,
    /// Read the password from the first line of standard input
    #[arg(long)]
    pub(crate) password_stdin: bool,
    /// Their groups, in place of any from before. "" for none
    #[arg(long = "group", value_name = "GROUP")]
    pub(crate) groups: Option<Vec<String>>,
    /// What row filters compare with, in place of all from before. Repeat a name for several values. "" for none
    #[arg(long = "attribute", value_name = "NAME=VALUE", value_parser = attribute)]
    pub(crate) attributes: Option<Vec<(String, String)>>,
    #[command(flatten)]
    pub(crate) lake: LakeOption,
}

#[derive(Debug, Subcommand)]
pub(crate) enum Token {
    /// Print a new token, to send as "Authorization: Bearer TOKEN"
    Create {
        /// Whose rights it has
        #[arg(long, value_name = "NAME")]
        user: String,
        /// Narrow it to read, metrics, push:STREAM or agent:ID [default: all that the user may do]
        #[arg(long = "scope", value_name = "SCOPE")]
        scopes: Vec<String>,
        /// Such as 12h or "30 days" [default: 90 days]
        #[arg(long, value_name = "SPAN")]
        expires: Option<String>,
        /// What it is for
        #[arg(long, default_value = "", hide_default_value = true)]
        label: String,
        #[command(flatten)]
        lake: LakeOption,
    },
    /// List the tokens, without their secrets
    List(LakeOption),
    /// Make a token useless at once
    Revoke {
        /// As `limna token list` shows it
        id: String,
        #[command(flatten)]
        lake: LakeOption,
    },
}

#[derive(Debug, Subcommand)]
pub(crate) enum Grant {
    /// Let them read a zone, a data object, a saved map or a saved query
    Add {
        #[command(flatten)]
        about: GrantAbout,
        /// Also let them import into it and push to it, or change and share a map or query
        #[arg(long)]
        write: bool,
    },
    /// List the grants
    List(LakeOption),
    /// Revoke a grant. Their subscriptions end
    Remove(GrantAbout),
}

#[derive(Debug, Args)]
pub(crate) struct GrantAbout {
    #[command(flatten)]
    pub(crate) holder: Holder,
    #[command(flatten)]
    pub(crate) resource: Resource,
    #[command(flatten)]
    pub(crate) lake: LakeOption,
}

#[derive(Debug, Args)]
#[group(required = true, multiple = false)]
pub(crate) struct Holder {
    /// To a user
    #[arg(long, value_name = "NAME")]
    pub(crate) user: Option<String>,
    /// To all in a group
    #[arg(long, value_name = "NAME")]
    pub(crate) group: Option<String>,
}

#[derive(Debug, Args)]
#[group(required = true, multiple = false)]
pub(crate) struct Resource {
    /// On all in a zone
    #[arg(long)]
    pub(crate) zone: Option<String>,
    /// On a data object
    #[arg(long, value_name = "ID")]
    pub(crate) object: Option<String>,
    /// On a saved map, which then runs with their own rights
    #[arg(long, value_name = "NAME")]
    pub(crate) map: Option<String>,
    /// On a saved query, which does too
    #[arg(long, value_name = "NAME")]
    pub(crate) query: Option<String>,
}

fn role() -> impl TypedValueParser<Value = Role> {
    PossibleValuesParser::new(Role::ALL.map(Role::name)).map(|name| Role::from_name(&name).unwrap_or_default())
}

fn attribute(text: &str) -> Result<(String, String), &'static str> {
    let pair = text.split_once('=').filter(|(name, _)| !name.is_empty()).or(text.is_empty().then_some(("", "")));
    pair.map(|(name, value)| (name.to_owned(), value.to_owned())).ok_or("write it as NAME=VALUE")
}
