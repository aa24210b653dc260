//! The `limna` program, for a `main` of your own that adds to it. Each command is written once, against the HTTP routes.

mod arguments;
mod client;
mod commands;
mod extensions;
mod output;

use std::io::IsTerminal;
use std::process::ExitCode;

/// The version of Arrow that the traits speak.
pub use arrow;
use clap::Parser;
pub use limna_connectors::object::{
    DataObject, Edits, Output, Part, Reading, Replace, Scan, Transaction, Writing, value_text,
};
pub use limna_extensions::{
    Arguments, Blob, Connection, Context, Error, Extractor, Function, Result, Rows, Settings, in_setting, rows,
};
pub use limna_formats::{Format, Original, RecordWriter, Records};
/// Declares the settings of a type: its struct, and from that the checks and the form. The crate must depend on `serde`, with `derive`.
///
/// Each field needs a doc comment, which the user reads. It may be a `String`, `bool`, `u32`, `f64`, `Duration` or [`Secret`], or an
/// `Option` or `Vec` of one. `= "…"` gives its default, and `=> Column` or `=> Connection` has the form offer those.
pub use limna_model::blocks as settings;
pub use limna_model::settings::Secret;
pub use limna_model::{Comparison, Partition, Predicate};
pub use limna_transform::{Action, Plan, Transformer, quote_name, quote_text};
use tracing_subscriber::EnvFilter;

use crate::arguments::{Command, LogFormat};
pub use crate::extensions::Extensions;
use crate::output::{ReaderLeft, printable_lines};

/// Reads the command line, and does what it says.
#[tokio::main]
pub async fn main_with(extensions: Extensions) -> ExitCode {
    let command = Command::parse();
    let filter = EnvFilter::try_from_env("LIMNA_LOG").unwrap_or_else(|_| EnvFilter::new("limna=info"));
    let log = tracing_subscriber::fmt().with_env_filter(filter).with_target(false).with_writer(std::io::stderr);
    // It would else report a line that a full disk refuses to that same disk, and panic.
    let log = log.log_internal_errors(false);
    let is_json = matches!(&command, Command::Serve(options) if options.log_format == LogFormat::Json);
    if is_json {
        log.json().flatten_event(true).init();
    } else {
        log.with_ansi(std::io::stderr().is_terminal()).init();
    }
    let running = async { commands::run(extensions.install().map(|()| command)?).await };
    match running.await {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) if error.is::<ReaderLeft>() => ExitCode::SUCCESS,
        Err(error) if is_json => {
            tracing::error!("{error:#}");
            ExitCode::FAILURE
        }
        Err(error) => {
            eprintln!("error: {}", printable_lines(&format!("{error:#}")));
            ExitCode::FAILURE
        }
    }
}
