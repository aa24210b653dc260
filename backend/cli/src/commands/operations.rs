use std::path::Path;

use anyhow::{Context, Result, ensure};
use limna_model::Format;
use limna_model::units::{bytes, counted};
use limna_model::wire::{BackupReport, BackupRequest, CheckReport};
use limna_udal::Lake;

use crate::client::Client;
use crate::output::{print, printable_lines};

fn size(report: &BackupReport) -> String {
    format!("{}, {}", counted(report.files, "file"), bytes(report.bytes))
}

pub(super) async fn back_up(client: &Client, dir: &Path) -> Result<()> {
    let folder = std::path::absolute(dir)?.to_str().context("Choose a folder whose path is UTF-8")?.to_owned();
    let report =
        client.post("/api/v1/backups", Format::Json.media_type(), &BackupRequest { folder }).await?.json().await?;
    print(format!("Backed up to {}: {}\n", dir.display(), size(&report)))
}

pub(super) async fn restore(backup: &Path, folder: &Path) -> Result<()> {
    let report = Lake::restore_backup(backup, folder).await?;
    print(format!("Restored to {}: {}\n", folder.display(), size(&report)))
}

pub(super) async fn check(client: &Client) -> Result<()> {
    let report: CheckReport = client.post("/api/v1/check", Format::Json.media_type(), &()).await?.json().await?;
    report.faults.iter().try_for_each(|fault| print(printable_lines(fault) + "\n"))?;
    let counts = [
        (report.originals, "original"),
        (report.tables, "table"),
        (report.data_files, "data file"),
        (report.rows, "row"),
    ];
    let read = counts.map(|(number, noun)| counted(number, noun)).join(", ");
    ensure!(report.faults.is_empty(), "Found {} in {read}.", counted(report.faults.len() as u64, "fault"));
    print(format!("All is sound: {read}\n"))
}
