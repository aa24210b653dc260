pub(crate) mod access;
#[cfg(feature = "cluster")]
pub(crate) mod cluster;

use std::collections::BTreeMap;
use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, Parser, Subcommand, ValueEnum};
use limna_model::Overrides;
use limna_model::{MissingHour, RepeatedHour};

/// A visual data lake workbench for data that moves.
#[derive(Debug, Parser)]
#[command(name = "limna", version)]
pub(crate) enum Command {
    /// Make an empty lake
    Init(Init),
    /// Serve the workbench and the HTTP API
    Serve(Serve),
    /// Take in files, folders or patterns: tables, workbooks, JSON, XML, GIS files, tracks, AIS logs, photos or any other
    Import(Import),
    /// Run a query
    Sql(Sql),
    /// Run the declared actions, or resume the last run if it did not succeed
    Run(Run),
    /// Remake a data object and what follows it from raw, after its settings are corrected
    Rebuild(Rebuild),
    /// Cancel a run in a running server
    Cancel(Cancel),
    /// Play a recorded file into a stream, at the pace of its times
    Replay(Replay),
    /// Print a continuous query's results as JSON Lines, as they come
    Subscribe(Subscribe),
    /// Read data for a server that cannot reach it. The folder needs an agent.conf
    Agent(Agent),
    /// Check the catalog's pages, or export them
    #[command(subcommand)]
    Catalog(Catalog),
    /// See how replicated tables are doing, or pause, resume, reload, rebuild or verify them
    #[command(subcommand)]
    Replication(Replication),
    /// Add, list, change or remove users. Once a lake has one, everyone has to sign in
    #[command(subcommand)]
    User(access::User),
    /// Make, list or revoke the tokens that programs sign in with
    #[command(subcommand)]
    Token(access::Token),
    /// Widen what a user or a group may do
    #[command(subcommand)]
    Grant(access::Grant),
    /// Copy the lake as it is at one instant, also while it is served
    Backup {
        /// A new or empty folder
        dir: PathBuf,
        #[command(flatten)]
        lake: LakeOption,
    },
    /// Make a lake of a backup, in a new folder
    Restore {
        /// The backup's folder
        dir: PathBuf,
        #[command(flatten)]
        lake: LakeOption,
    },
    /// Read the originals, the tables and the metadata, and fail if anything is damaged
    Check(LakeOption),
    /// Run a process of a cluster, to which a lake can send its large queries and actions
    #[cfg(feature = "cluster")]
    #[command(subcommand)]
    Cluster(cluster::Cluster),
    /// Print the script with which a shell completes these commands
    Completions { shell: clap_complete::Shell },
}

#[derive(Debug, Subcommand)]
pub(crate) enum Replication {
    /// List each table with its state, its counts and its delay
    Status(LakeOption),
    /// Let changes gather in raw, and leave the tables as they are
    Pause(Replicated),
    /// Go on after a pause, or try a failed table again
    Resume(Replicated),
    /// Copy tables from PostgreSQL anew. For a stream, with a new replication slot
    Reload(Replicated),
    /// Apply all that raw has anew
    Rebuild(Replicated),
    /// Compare tables with PostgreSQL by checksum, and fail if any differs
    Verify(Replicated),
    /// Drop a stream's replication slot and publication, before the stream is removed
    Detach(Replicated),
}

#[derive(Debug, Args)]
pub(crate) struct Replicated {
    /// A table, or for all its tables a set, a ReplicateAction or a stream of changes
    pub(crate) id: String,
    #[command(flatten)]
    pub(crate) lake: LakeOption,
}

#[derive(Debug, Subcommand)]
pub(crate) enum Catalog {
    /// Report broken links, described columns that do not exist, and undocumented data objects
    Check {
        /// Only warn of data objects that nothing describes
        #[arg(long)]
        allow_undocumented: bool,
        #[command(flatten)]
        lake: LakeOption,
    },
    /// Write the catalog as a static site
    Export {
        /// A new or empty folder, or that of an earlier export
        dir: PathBuf,
        #[command(flatten)]
        lake: LakeOption,
    },
}

#[derive(Debug, Args)]
pub(crate) struct LakeOption {
    /// The lake's folder [default: the current folder]
    #[arg(long, value_name = "DIR", env = "LIMNA_LAKE")]
    pub(crate) lake: Option<PathBuf>,
}

impl LakeOption {
    pub(crate) fn folder(&self) -> PathBuf {
        self.lake.clone().unwrap_or_else(|| ".".into())
    }
}

#[derive(Debug, Args)]
pub(crate) struct ConfigOption {
    /// Files and folders to read in place of the lake's config/
    #[arg(short, long, value_name = "PATH,…", value_delimiter = ',')]
    config: Vec<PathBuf>,
}

impl ConfigOption {
    /// From the current folder, or from the lake's if they are only there.
    pub(crate) fn paths(&self) -> Vec<String> {
        let found =
            |path: &PathBuf| path.canonicalize().unwrap_or_else(|_| path.clone()).to_string_lossy().into_owned();
        self.config.iter().map(found).collect()
    }
}

#[derive(Debug, Args)]
pub(crate) struct Run {
    /// Which actions to run, as in "daily,-ids:export-.*" [default: all]
    #[arg(short, long, visible_alias = "feed", value_name = "SELECTOR", allow_hyphen_values = true)]
    pub(crate) feed_sel: Option<String>,
    /// Stop after a phase, with nothing written
    #[arg(long, value_enum)]
    pub(crate) test: Option<Test>,
    /// Work on these partitions, as in day=2026-01-01,2026-01-02
    #[arg(long, value_name = "COLUMN=VALUE,…", value_parser = partitions_of_column)]
    pub(crate) partition_values: Option<Partitions>,
    /// The same for several columns, as in "day=1,port=a;day=2,port=b"
    #[arg(long, value_name = "COLUMN=VALUE,…;…", value_parser = partitions, conflicts_with = "partition_values")]
    pub(crate) multi_partition_values: Option<Partitions>,
    /// How many actions may run at once [default: the number of cores]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    pub(crate) parallelism: Option<u16>,
    /// Start a new run, even if the last did not succeed
    #[arg(long)]
    pub(crate) restart: bool,
    /// The time that histories record [default: now]
    #[arg(long, value_name = "TIME")]
    pub(crate) reference_time: Option<String>,
    /// Tells apart runs that are otherwise the same
    #[arg(short, long)]
    pub(crate) name: Option<String>,
    /// Taken so that Smart Data Lake Builder's commands work. The lake keeps the state of runs itself
    #[arg(long, hide = true)]
    state_path: Option<PathBuf>,
    #[arg(short, long, hide = true)]
    pub(crate) streaming: bool,
    #[command(flatten)]
    pub(crate) config: ConfigOption,
    #[command(flatten)]
    pub(crate) lake: LakeOption,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
pub(crate) enum Test {
    /// Only read the configuration
    Config,
    /// Also check connections, inputs, and every action's columns
    DryRun,
}

#[derive(Clone, Debug)]
pub(crate) struct Partitions(pub(crate) Vec<BTreeMap<String, String>>);

fn pair(text: &str) -> Result<(String, String), &'static str> {
    let (column, value) = text
        .split_once('=')
        .filter(|(column, value)| !column.trim().is_empty() && !value.is_empty())
        .ok_or("write COLUMN=VALUE")?;
    Ok((column.trim().to_owned(), value.to_owned()))
}

fn partitions_of_column(text: &str) -> Result<Partitions, &'static str> {
    let (column, values) = pair(text)?;
    let partition = |value: &str| match value.contains('=') {
        true => Err("name one column here, or several with --multi-partition-values"),
        false => pair(&format!("{column}={value}")).map(|pair| [pair].into()),
    };
    values.split(',').map(partition).collect::<Result<_, _>>().map(Partitions)
}

fn partitions(text: &str) -> Result<Partitions, &'static str> {
    text.split(';').map(|partition| partition.split(',').map(pair).collect()).collect::<Result<_, _>>().map(Partitions)
}

#[derive(Debug, Args)]
pub(crate) struct Rebuild {
    /// The data object
    #[arg(value_parser = id)]
    pub(crate) name: String,
    #[command(flatten)]
    pub(crate) lake: LakeOption,
}

#[derive(Debug, Args)]
pub(crate) struct Cancel {
    /// Its run_id in system.runs
    pub(crate) run: u64,
    #[command(flatten)]
    pub(crate) lake: LakeOption,
}

#[derive(Debug, Args)]
pub(crate) struct Init {
    /// The folder, which need not exist [default: as --lake]
    pub(crate) dir: Option<PathBuf>,
    #[command(flatten)]
    pub(crate) lake: LakeOption,
}

#[derive(Debug, Args)]
pub(crate) struct Serve {
    /// Where to listen. Port 0 picks a free one
    #[arg(long, value_name = "HOST:PORT", default_value = "127.0.0.1:7878")]
    pub(crate) listen: String,
    /// Also serve PostgreSQL's protocol there, for psql and BI tools
    #[arg(long, value_name = "HOST:PORT")]
    pub(crate) postgres_listen: Option<String>,
    /// How to write the log
    #[arg(long, value_enum, env = "LIMNA_LOG_FORMAT", default_value = "text")]
    pub(crate) log_format: LogFormat,
    /// Serve a simulated fleet with a live feed, from a lake of its own unless --lake names an empty one
    #[arg(long)]
    pub(crate) demo: bool,
    /// Open the workbench in the browser
    #[arg(long)]
    pub(crate) open: bool,
    #[command(flatten)]
    pub(crate) config: ConfigOption,
    #[command(flatten)]
    pub(crate) lake: LakeOption,
}

#[derive(Debug, Args)]
#[command(next_help_heading = "Corrections to what is detected")]
pub(crate) struct ReadingOptions {
    /// The column that names the moving object, or "" if the file is of one object
    #[arg(long, value_name = "COLUMN")]
    id: Option<String>,
    /// The column with the time of a fix, or several such as date,time,offset, or "" if the rows are not fixes
    #[arg(long, value_name = "COLUMN")]
    time: Option<String>,
    /// The column with the longitude, or a path such as position.lon or position[2]
    #[arg(long, value_name = "COLUMN")]
    lon: Option<String>,
    /// The column with the latitude
    #[arg(long, value_name = "COLUMN")]
    lat: Option<String>,
    /// iso, day_first, month_first, year_first, excel, epoch_s, epoch_ms, epoch_us, epoch_ns, or a pattern such as "%d/%m/%Y %H:%M" or "dd/MM/yyyy HH:mm"
    #[arg(long, value_name = "FORMAT")]
    time_format: Option<String>,
    /// The zone of times that state none, such as Europe/Oslo or +02:00 [default: UTC]
    #[arg(long, value_name = "ZONE", allow_hyphen_values = true)]
    time_zone: Option<String>,
    /// For a time in the hour that the clocks show twice [default: first]
    #[arg(long, value_name = "RULE", value_parser = one_of(&RepeatedHour::ALL, RepeatedHour::name))]
    repeated_hour: Option<RepeatedHour>,
    /// For a time in the hour that the clocks skip [default: reject]
    #[arg(long, value_name = "RULE", value_parser = one_of(&MissingHour::ALL, MissingHour::name))]
    missing_hour: Option<MissingHour>,
    /// The system of the coordinates, such as EPSG:25832, unless the file states one
    #[arg(long, value_name = "SYSTEM")]
    projection: Option<String>,
    /// Whether longitudes from 180 to 360 are west [default: if the first ones look so]
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    wrap_longitudes: Option<bool>,
    /// The one sheet, layer or other table to take from a file that has several [default: all]
    #[arg(long, visible_alias = "sheet", alias = "layer", value_name = "NAME")]
    part: Option<String>,
    /// The path of the JSON array, or the name of the XML element, that has the records, or "" for none
    #[arg(long, value_name = "PATH")]
    records: Option<String>,
    /// Keep each JSON or XML record whole, in a column named document
    #[arg(long)]
    documents: bool,
    /// Of text that is not UTF-8, such as windows-1251 [default: windows-1252]
    #[arg(long, value_name = "NAME")]
    encoding: Option<String>,
    /// "." or "," [default: as the file's numbers tell]
    #[arg(long, value_name = "MARK")]
    decimal_mark: Option<char>,
}

fn one_of<T: Copy + Send + Sync + 'static>(
    all: &'static [T],
    name: fn(T) -> &'static str,
) -> impl TypedValueParser<Value = T> {
    PossibleValuesParser::new(all.iter().map(|&own| name(own)))
        .map(move |given| all.iter().copied().find(|&own| name(own) == given).unwrap_or(all[0]))
}

impl From<ReadingOptions> for Overrides {
    fn from(own: ReadingOptions) -> Self {
        Self {
            id: own.id,
            time: own.time,
            lon: own.lon,
            lat: own.lat,
            time_format: own.time_format,
            time_zone: own.time_zone,
            repeated_hour: own.repeated_hour,
            missing_hour: own.missing_hour,
            part: own.part,
            records: own.records,
            documents: own.documents.then_some(true),
            encoding: own.encoding,
            decimal_mark: own.decimal_mark,
            projection: own.projection,
            wrap_longitudes: own.wrap_longitudes,
        }
    }
}

#[derive(Debug, Args)]
pub(crate) struct Import {
    /// Files, folders, or patterns such as "logs/**/*.nmea"
    #[arg(required = true, value_name = "FILE")]
    pub(crate) files: Vec<PathBuf>,
    /// The table to make or append to [default: named after each file or folder]
    #[arg(long, value_parser = id)]
    pub(crate) name: Option<String>,
    /// What to do with rows that the table has already
    #[arg(long, value_enum, default_value_t)]
    pub(crate) overlap: Overlap,
    /// The columns that identify a row [default: the id and the time]
    #[arg(long, value_name = "COLUMN,…", value_delimiter = ',')]
    pub(crate) key: Vec<String>,
    #[command(flatten)]
    pub(crate) lake: LakeOption,
    #[command(flatten)]
    pub(crate) roles: ReadingOptions,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum)]
pub(crate) enum Overlap {
    /// Leave out rows that repeat a stored row in every column
    #[default]
    Skip,
    /// Add every row
    Append,
    /// Remove the stored rows whose key is in the file, and add every row
    Replace,
}

#[derive(Debug, Args)]
pub(crate) struct Sql {
    #[arg(allow_hyphen_values = true)]
    pub(crate) query: String,
    #[arg(long, value_enum, default_value_t)]
    pub(crate) format: OutputFormat,
    /// The time that windows take as now, in place of each stream's newest
    #[arg(long, value_name = "TIME")]
    pub(crate) now: Option<String>,
    #[command(flatten)]
    pub(crate) lake: LakeOption,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum)]
pub(crate) enum OutputFormat {
    #[default]
    Table,
    Csv,
    Json,
    Jsonl,
    Geojson,
    Arrow,
}

#[derive(Debug, Args)]
pub(crate) struct Replay {
    pub(crate) file: PathBuf,
    /// The stream, which is made if it does not exist
    #[arg(long, value_name = "STREAM", value_parser = id)]
    pub(crate) to: String,
    /// How many times faster than it was recorded, or "max"
    #[arg(long, default_value = "60", value_parser = speed)]
    pub(crate) speed: f64,
    #[command(flatten)]
    pub(crate) lake: LakeOption,
    #[command(flatten)]
    pub(crate) roles: ReadingOptions,
}

fn id(text: &str) -> limna_model::Result<String> {
    limna_model::names::check_id(text).map(|()| text.to_owned())
}

fn speed(text: &str) -> Result<f64, &'static str> {
    let speed = if text == "max" { Some(f64::INFINITY) } else { text.parse().ok() };
    speed.filter(|speed| *speed >= 0.001).ok_or("give a number from 0.001 up, or max")
}

#[derive(Debug, Args)]
pub(crate) struct Subscribe {
    /// A continuous query, such as "SELECT count(*) FROM ships [PAST 10 MINUTES]"
    pub(crate) query: String,
    /// Begin with the rows that the table already has
    #[arg(long)]
    pub(crate) from_start: bool,
    /// Replay what has arrived since this time
    #[arg(long, value_name = "TIME", conflicts_with = "from_start")]
    pub(crate) from: Option<String>,
    /// End once all that was there at the start has been printed
    #[arg(long)]
    pub(crate) until_now: bool,
    /// Print each event as {"event": …, "id": …, "rows": […]}, and not just its rows
    #[arg(long)]
    pub(crate) events: bool,
    #[command(flatten)]
    pub(crate) lake: LakeOption,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub(crate) enum LogFormat {
    Text,
    /// One object to a line
    Json,
}

#[derive(Debug, Args)]
pub(crate) struct Agent {
    /// Where the lake is served. The agent connects to it, and listens nowhere
    #[arg(long, value_name = "URL")]
    pub(crate) server: String,
    /// What `agentId` calls it
    #[arg(long, value_name = "ID")]
    pub(crate) name: String,
    /// A file with its token, whose scope is agent:ID [default: the token in $LIMNA_TOKEN]
    #[arg(long, value_name = "FILE")]
    pub(crate) token_file: Option<PathBuf>,
    /// A PEM file of more certificates to trust
    #[arg(long, value_name = "FILE")]
    pub(crate) ca_file: Option<PathBuf>,
    #[command(flatten)]
    pub(crate) lake: LakeOption,
}
