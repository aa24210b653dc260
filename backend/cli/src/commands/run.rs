use std::collections::BTreeMap;
use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};
use futures::TryStreamExt;
use limna_model::Format;
use limna_model::units::{count, counted};
use limna_model::wire::{ActionReport, Phase, RunEvent, RunReport, RunRequest, RunState, RunTest};

use crate::arguments::{Cancel, Rebuild, Run, Test};
use crate::client::{Answer, Client};
use crate::output::{print, printable, printable_lines, progress_bar};

pub(super) async fn run(client: &Client, options: Run) -> Result<()> {
    ensure!(
        !options.streaming,
        "--streaming is not supported. Give the actions schedule.onInputChange = true, and use `limna serve`."
    );
    let request = RunRequest {
        feed_sel: options.feed_sel,
        name: options.name,
        config: options.config.paths(),
        partition_values: options
            .partition_values
            .or(options.multi_partition_values)
            .map(|given| given.0)
            .unwrap_or_default(),
        parallelism: options.parallelism,
        test: options.test.map(|test| match test {
            Test::Config => RunTest::Config,
            Test::DryRun => RunTest::DryRun,
        }),
        restart: options.restart,
        reference_time: options.reference_time,
        detached: false,
    };
    follow(
        client.post("/api/v1/runs", Format::JsonLines.media_type(), &request).await?,
        " The same command resumes it; with --restart, finished actions run again too.",
    )
    .await
}

pub(super) async fn rebuild(client: &Client, options: Rebuild) -> Result<()> {
    follow(
        client.post(&format!("/api/v1/objects/{}/rebuild", options.name), Format::JsonLines.media_type(), &()).await?,
        "",
    )
    .await
}

pub(super) async fn cancel(options: Cancel) -> Result<()> {
    let client = Client::to_server(&options.lake.folder())
        .await
        .context("No server has this lake open. Stop a `limna run` with Ctrl-C.")?;
    client.post(&format!("/api/v1/runs/{}/cancel", options.run), Format::Json.media_type(), &()).await?;
    print(format!("Run {} is being cancelled.\n", options.run))
}

/// `way_on` says what to do about a run that stopped halfway.
async fn follow(answer: Answer, way_on: &str) -> Result<()> {
    let (mut lines, started, bar) = (answer.lines(), Instant::now(), progress_bar(0));
    let (mut rows_so_far, mut states) = (BTreeMap::new(), Vec::new());
    while let Some(line) = lines.try_next().await? {
        match serde_json::from_slice(&line)? {
            RunEvent::Note { text } => bar.suspend(|| eprintln!("{}", printable(&text))),
            RunEvent::Warning(finding) => {
                bar.suspend(|| eprintln!("warning: {}", printable_lines(&finding.to_string())))
            }
            RunEvent::Started { run_id, attempt, actions, finished_before } => {
                if attempt > 1 {
                    eprintln!(
                        "Resuming run {run_id}: attempt {attempt}, with {finished_before} of {} finished.",
                        counted(actions, "action")
                    );
                }
                bar.set_length(actions);
                bar.set_position(finished_before);
            }
            RunEvent::Progress { action, rows } => _ = rows_so_far.insert(action, rows),
            RunEvent::ActionEnded(report) => {
                rows_so_far.remove(&report.action);
                states.push(report.state);
                bar.suspend(|| print(describe(&report)))?;
                bar.inc(1);
            }
            RunEvent::Ended(report) => {
                bar.finish_and_clear();
                return conclude(&report, &states, started, way_on);
            }
        }
        bar.set_message(
            rows_so_far
                .iter()
                .map(|(action, &rows)| format!("{action}: {}", counted(rows, "row")))
                .collect::<Vec<_>>()
                .join(", "),
        );
    }
    bail!("The server stopped during the run.{way_on}")
}

fn describe(report: &ActionReport) -> String {
    let sum = |name: &str| {
        report
            .metrics
            .iter()
            .filter(|metric| metric.name == name)
            .filter_map(|metric| metric.value)
            .reduce(|a, b| a + b)
            .map(|sum| sum as u64)
    };
    let changes = [("rows_inserted", "inserted"), ("rows_updated", "updated"), ("rows_deleted", "deleted")];
    let changes = changes
        .into_iter()
        .filter_map(|(name, word)| Some(format!("{} {word}", count(sum(name).filter(|&rows| rows > 0)?))));
    let changes = changes.collect::<Vec<_>>().join(", ");
    let outcome = match (report.state, sum("records_written"), sum("files_written")) {
        (RunState::Failed, ..) => String::new(),
        (RunState::Skipped | RunState::Cancelled, ..) => printable(report.message.as_deref().unwrap_or_default()),
        (_, Some(records @ 1..), _) if sum("rows_inserted").is_none() => counted(records, "record"),
        (_, Some(_), _) if changes.is_empty() => "no row changed".to_owned(),
        (_, Some(_), _) => changes,
        (_, None, Some(files)) => counted(files, "file"),
        (_, None, None) => "up to date".to_owned(),
    };
    let line =
        format!("{:<9} {:>7.2} s  {}  {outcome}", report.state.name(), report.millis as f64 / 1e3, report.action);
    format!("{}\n", line.trim_end())
}

fn conclude(report: &RunReport, states: &[RunState], started: Instant, way_on: &str) -> Result<()> {
    report.errors.iter().for_each(|finding| eprintln!("error: {}", printable_lines(&finding.to_string())));
    let tally = RunState::ALL.into_iter().filter_map(|state| {
        let number = states.iter().filter(|own| **own == state).count();
        (number > 0).then(|| format!("{number} {}", state.name()))
    });
    let tally = Some(tally.collect::<Vec<_>>().join(", "))
        .filter(|tally| !tally.is_empty())
        .unwrap_or_else(|| "no action to run".to_owned());
    let (actions, run) = (
        counted(report.actions, "action"),
        report.run_id.map_or_else(|| "The run".to_owned(), |id| format!("Run {id}")),
    );
    match (report.state, report.phase) {
        (RunState::Succeeded, Phase::Parse) => print(format!("The configuration is sound: {actions}.\n")),
        (RunState::Succeeded, Phase::Exec) => {
            print(format!("{run} succeeded in {:.2} s: {tally}.\n", started.elapsed().as_secs_f64()))
        }
        (RunState::Succeeded, _) => print(format!("The dry run found no fault in {actions}. Nothing was written.\n")),
        (RunState::Cancelled, _) => bail!("{run} was cancelled.{way_on}"),
        (_, Phase::Exec) => bail!("{run} failed: {tally}.{way_on}"),
        (_, phase) => bail!(
            "{} in the {} phase. Nothing was written.",
            counted(report.errors.len() as u64, "error"),
            phase.name()
        ),
    }
}
