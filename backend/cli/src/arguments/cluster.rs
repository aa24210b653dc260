use std::path::PathBuf;

use clap::{Args, Subcommand};

use super::LakeOption;

const USUAL_SCHEDULER: &str = "127.0.0.1:50050";

#[derive(Debug, Subcommand)]
pub(crate) enum Cluster {
    /// Deal the tasks of large queries and actions out to workers
    Scheduler {
        /// Nothing guards this port, so give another address only on a network of the cluster's own
        #[arg(long, value_name = "HOST:PORT", default_value = USUAL_SCHEDULER)]
        listen: String,
        /// The name by which workers reach it [default: the host of --listen]
        #[arg(long, value_name = "HOST")]
        advertise: Option<String>,
    },
    /// Do a scheduler's tasks, on the lake's shared folder or bucket
    Worker(Worker),
}

#[derive(Debug, Args)]
pub(crate) struct Worker {
    /// The scheduler to work for
    #[arg(long, value_name = "HOST:PORT", default_value = USUAL_SCHEDULER)]
    pub(crate) scheduler: String,
    /// It takes this port and the next, or with 0 any two. Nothing guards them
    #[arg(long, value_name = "HOST:PORT", default_value = "127.0.0.1:0")]
    pub(crate) listen: String,
    /// The name by which the other processes reach it [default: the host of --listen]
    #[arg(long, value_name = "HOST")]
    pub(crate) advertise: Option<String>,
    /// How many tasks it does at once [default: the number of cores]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    pub(crate) cores: Option<u16>,
    /// What its tasks share before they spill to disk, or fail [default: most of the machine's]
    #[arg(long, value_name = "MIB", value_parser = clap::value_parser!(u32).range(1..))]
    pub(crate) memory: Option<u32>,
    /// The folder for rows on their way to other workers [default: the system's temporary one]
    #[arg(long, value_name = "DIR")]
    pub(crate) scratch: Option<PathBuf>,
    #[command(flatten)]
    pub(crate) lake: LakeOption,
}
