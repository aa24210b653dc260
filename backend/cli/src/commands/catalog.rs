use std::collections::BTreeSet;
use std::fs;
use std::io::Write;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, bail};
use futures::TryStreamExt;
use limna_model::units::counted;
use limna_model::wire::{CatalogReport, SiteFile};

use crate::client::Client;
use crate::output::{print, printable_lines};

/// Names each file that an export has written, so that the next can remove the pages that are gone.
const MANIFEST: &str = ".limna-site";

pub(super) async fn check(client: &Client, allows_undocumented: bool) -> Result<()> {
    let CatalogReport { pages, faults, undocumented } = client.get("/api/v1/catalog/check").await?.json().await?;
    let severity = if allows_undocumented { "warning" } else { "error" };
    let findings =
        faults.iter().map(|fault| ("error", fault)).chain(undocumented.iter().map(|object| (severity, object)));
    for (severity, finding) in findings {
        print(format!("{severity}: {}\n", printable_lines(&finding.to_string())))?;
    }
    let summary = format!(
        "The catalog has {}, {} and {}.",
        counted(pages, "page"),
        counted(faults.len() as u64, "fault"),
        counted(undocumented.len() as u64, "undocumented data object")
    );
    if !faults.is_empty() || !(undocumented.is_empty() || allows_undocumented) {
        bail!(summary);
    }
    print(summary + "\n")
}

fn within(folder: &Path, name: &str) -> Result<PathBuf> {
    if !Path::new(name).components().all(|part| matches!(part, Component::Normal(_))) {
        bail!("{name} would lie outside {}.", folder.display());
    }
    Ok(folder.join(name))
}

pub(super) async fn export(client: &Client, folder: &Path) -> Result<()> {
    let (manifest, attempt) = (folder.join(MANIFEST), || format!("Could not write to {}", folder.display()));
    let earlier = fs::read_to_string(&manifest).ok();
    if earlier.is_none()
        && folder
            .read_dir()
            .is_ok_and(|mut entries| entries.any(|entry| entry.is_ok_and(|entry| entry.file_name() != ".git")))
    {
        bail!("{} has other files in it. Name a new or empty folder.", folder.display());
    }
    let mut lines = client.get("/api/v1/catalog/site").await?.lines();
    fs::create_dir_all(folder).with_context(attempt)?;
    let (mut listing, mut written) =
        (fs::File::options().create(true).append(true).open(&manifest).with_context(attempt)?, BTreeSet::new());
    while let Some(line) = lines.try_next().await? {
        let SiteFile { path, content } = serde_json::from_slice(&line)?;
        let file = within(folder, &path)?;
        writeln!(listing, "{path}")
            .and_then(|()| fs::create_dir_all(file.parent().unwrap_or(folder)))
            .with_context(attempt)?;
        fs::write(file, content).with_context(attempt)?;
        written.insert(path);
    }
    for gone in earlier.iter().flat_map(|names| names.lines()).filter(|name| !written.contains(*name)) {
        fs::remove_file(within(folder, gone)?).ok();
    }
    fs::write(manifest, written.iter().flat_map(|name| [name, "\n"]).collect::<String>()).with_context(attempt)?;
    print(format!("Wrote {}. Open {}\n", counted(written.len() as u64, "file"), folder.join("index.html").display()))
}
