use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use axum::body::Body;
use axum::http::Method;
use futures::TryStreamExt;
use limna_model::names::file_ending;
use limna_model::units::{count, counted, duration};
use limna_model::wire::{Bundle, ImportEvent, ImportReport, ImportRequest, OverlapRule, Upload};
use limna_model::{Decoding, Format, MovingPoint};
use tokio_util::io::ReaderStream;

use super::files::gather;
use crate::arguments::{Import, Overlap};
use crate::client::{Client, Refused};
use crate::output::{print, printable, progress_bar, warn};

pub(super) async fn run(client: &Client, options: Import) -> Result<()> {
    let overlap = match options.overlap {
        Overlap::Skip => OverlapRule::Skip,
        Overlap::Append => OverlapRule::Append,
        Overlap::Replace => OverlapRule::Replace,
    };
    let request = ImportRequest {
        upload: String::new(),
        name: options.name,
        overrides: options.roles.into(),
        overlap,
        key: options.key,
    };
    let decoding = Decoding::default().with(&request.overrides);
    let items = tokio::task::spawn_blocking(move || gather(&options.files, &decoding)).await??;
    let (mut failures, mut told) = (0, HashSet::new());
    for item in &items {
        let request = ImportRequest { name: request.name.clone().or(item.name.clone()), ..request.clone() };
        if item.is_stray && file_ending(&item.paths[0].to_string_lossy()) == "txt" {
            warn(&format!("{} is left out, since it is no table.", item.paths[0].display()));
            continue;
        }
        match import(client, &item.paths, request).await {
            Ok(report) => {
                std::iter::once(&report).chain(&report.others).try_for_each(|table| tell(table, overlap, &mut told))?
            }
            Err(error) if items.len() == 1 => return Err(error),
            Err(error) => {
                failures += 1;
                eprintln!("error: {}", printable(&format!("{error:#}")));
            }
        }
    }
    ensure!(failures == 0, "{failures} of {} files could not be imported.", items.len());
    Ok(())
}

async fn upload(client: &Client, path: &Path) -> Result<Upload> {
    let cannot_read = || format!("Could not read {}", path.display());
    let file = tokio::fs::File::open(path).await.with_context(cannot_read)?;
    let metadata = file.metadata().await.with_context(cannot_read)?;
    let file_name = path.file_name().unwrap_or_default().to_string_lossy();

    let bar = progress_bar(metadata.len()).with_message(format!("Copying {}", printable(&file_name)));
    let copied = bar.clone();
    let content = ReaderStream::with_capacity(file, 1 << 20).inspect_ok(move |part| copied.inc(part.len() as u64));
    let route = format!("/api/v1/uploads?{}", serde_urlencoded::to_string([("fileName", &file_name)])?);
    client.send(client.request(Method::POST, &route), Body::from_stream(content)).await?.json().await
}

async fn import(client: &Client, paths: &[PathBuf], request: ImportRequest) -> Result<ImportReport> {
    let (path, mut whole) = (&paths[0], upload(client, &paths[0]).await?);
    if paths.len() > 1 {
        let mut uploads = vec![whole.id];
        for companion in &paths[1..] {
            uploads.push(upload(client, companion).await?.id);
        }
        whole = client.post("/api/v1/bundles", Format::Json.media_type(), &Bundle { uploads }).await?.json().await?;
    }
    let (bar, request) = (progress_bar(whole.bytes), ImportRequest { upload: whole.id, ..request });
    let mut lines = client.post("/api/v1/imports", Format::JsonLines.media_type(), &request).await?.lines();
    while let Some(line) = lines.try_next().await? {
        match serde_json::from_slice(&line)? {
            ImportEvent::Progress(progress) => {
                bar.set_position(progress.bytes_read);
                bar.set_message(format!("{}: {}", progress.step, counted(progress.rows, "row")));
            }
            ImportEvent::Done(report) => return Ok(*report),
            ImportEvent::Failed(problem) => {
                // The server keeps an upload whose options were wrong, for a second try that this command never makes.
                let discard = client.request(Method::DELETE, &format!("/api/v1/uploads/{}", request.upload));
                client.send(discard, Body::empty()).await.ok();
                return Err(Refused(problem).into());
            }
        }
    }
    bail!("The server stopped during the import of {}. Import it again: nothing is added twice.", path.display())
}

/// What holds of a table as a whole is `told` for only the first of many files.
fn tell(report: &ImportReport, rule: OverlapRule, told: &mut HashSet<(String, String)>) -> Result<()> {
    let (name, part) = (&report.name, report.part.as_ref().map(|part| format!(" ({part})")).unwrap_or_default());
    let file = printable(&format!("{}{part}", report.file_name)).to_string();
    if report.only_kept && !report.already_imported {
        report.warnings.iter().for_each(|warning| warn(warning));
        return print(format!("Kept {file} in raw.{name}.\n"));
    }
    if report.already_imported {
        return print(format!("{file} is already in {name}. Nothing was added.\n"));
    }
    let mut text = format!("Added {} to {name} from {file}", counted(report.added, "row"));
    for (number, what) in [(report.rejected, "rejected"), (report.skipped, "skipped"), (report.replaced, "replaced")] {
        if number > 0 {
            text += &format!(", {what} {}", count(number));
        }
    }
    text += ".\n";
    if let Some(MovingPoint { id, time, lon, lat, max_gap_seconds, .. }) = &report.moving_point {
        let max_gap = max_gap_seconds.map(|seconds| format!(", maxGap = {}", duration(seconds))).unwrap_or_default();
        let roles = format!("  Moving point: id = {id}, time = {time}, lon = {lon}, lat = {lat}{max_gap}\n");
        text += if told.insert((name.clone(), roles.clone())) { &roles } else { "" };
    }
    let (repeats, changed) = (report.overlap.repeats, report.overlap.changed);
    if repeats > 0 {
        text += &format!("  Already in the table: {}.", counted(repeats, "row"));
        text +=
            if rule == OverlapRule::Skip { " To keep them too, import again with --overlap append.\n" } else { "\n" };
    }
    if changed > 0 && rule != OverlapRule::Replace {
        let rows = counted(changed, "row");
        text += &format!(
            "  Same key as a stored row but other values: {rows}. To keep only the new, use --overlap replace.\n"
        );
    }
    let is_a_count = |warning: &str| warning.starts_with(|first: char| first.is_ascii_digit());
    let news = report.warnings.iter().filter(|&own| is_a_count(own) || told.insert((name.clone(), own.clone())));
    news.for_each(|warning| warn(warning));
    print(text)
}
