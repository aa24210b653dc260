//! The lake's folder `research/`.

use std::fs;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use limna_model::names::check_id;
use limna_model::wire::{Research, Right, Role, SavedKind, SavedText};
use limna_model::{Context, Error, ErrorKind, Result};
use limna_storage::blocking;

use crate::access::Need;
use crate::{Caller, Lake};

const FOLDER: &str = "research";
const MAX_TEXT_BYTES: u64 = 1 << 20;
const BASEMAPS: &str = "basemaps";
const BASEMAP_ENDING: &str = "pmtiles";

fn names_in(folder: &Path, ending: &str) -> Result<Vec<String>> {
    let entries = match fs::read_dir(folder) {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
        entries => entries.could_not(format_args!("list {}", folder.display()))?,
    };
    let name = |entry: io::Result<fs::DirEntry>| {
        Some(entry.ok()?.file_name().to_str()?.strip_suffix(ending)?.strip_suffix('.')?.to_owned())
    };
    let mut names: Vec<String> = entries.filter_map(name).filter(|name| check_id(name).is_ok()).collect();
    names.sort_by_key(|name| name.to_lowercase());
    Ok(names)
}

impl Lake {
    fn research_file(&self, folder: &str, name: &str, ending: &str) -> Result<PathBuf> {
        check_id(name).map(|()| self.0.root.join(FOLDER).join(folder).join(format!("{name}.{ending}")))
    }

    fn saved_file(&self, kind: SavedKind, name: &str) -> Result<PathBuf> {
        let path = self.research_file(kind.name(), name, kind.file_ending())?;
        // A link, as a cloned lake may bring, would give away or overwrite a file elsewhere.
        if path.ancestors().take(3).any(Path::is_symlink) {
            return Err(Error::invalid(format!(
                "The {} {name} is behind a link. Put the file itself in {FOLDER}/.",
                kind.noun()
            )));
        }
        Ok(path)
    }

    pub async fn research(&self, caller: &Caller) -> Result<Research> {
        let acting = self.acting_for(caller, Need::Read(Role::Viewer))?;
        let folder = acting.0.root.join(FOLDER);
        blocking(move || {
            let saved = |kind: SavedKind| {
                let names = names_in(&folder.join(kind.name()), kind.file_ending())?.into_iter();
                Ok(names.filter(|name| acting.may_use_saved(kind, name, Right::Read)).collect())
            };
            let basemaps = names_in(&folder.join(BASEMAPS), BASEMAP_ENDING)?;
            Ok(Research { queries: saved(SavedKind::Queries)?, maps: saved(SavedKind::Maps)?, basemaps })
        })
        .await
    }

    pub async fn saved_text(&self, caller: &Caller, kind: SavedKind, name: &str) -> Result<String> {
        if !self.acting_for(caller, Need::Read(Role::Viewer))?.may_use_saved(kind, name, Right::Read) {
            return Err(missing(kind, name));
        }
        let (path, missing) = (self.saved_file(kind, name)?, missing(kind, name));
        blocking(move || match fs::metadata(&path) {
            Err(_) => Err(missing),
            Ok(file) if file.len() > MAX_TEXT_BYTES => Err(too_large(kind)),
            Ok(_) => fs::read_to_string(&path).could_not(format_args!("read {}", path.display())),
        })
        .await
    }

    pub async fn save_text(&self, caller: &Caller, kind: SavedKind, name: &str, saved: SavedText) -> Result<()> {
        let acting = self.acting_for(caller, Need::Change(Role::Analyst))?;
        if saved.text.len() as u64 > MAX_TEXT_BYTES {
            return Err(too_large(kind));
        }
        let _one_at_a_time = self.0.pages.saving.lock().await;
        let (path, taken) = (
            self.saved_file(kind, name)?,
            format!("There is a {} {name} already. Replace it, or choose another name.", kind.noun()),
        );
        match path.exists() {
            true if !acting.may_use_saved(kind, name, Right::Write) => {
                return Err(acting
                    .forbidden(format!("The {} {name} is another's. Save yours under another name.", kind.noun())));
            }
            true if !saved.replaces => return Err(Error::new(ErrorKind::Conflict, taken)),
            true => {}
            false => acting.reset_saved(kind, name, true).await?,
        }
        blocking(move || {
            limna_config::replace_file(&path, &saved.text).could_not(format_args!("write {}", path.display()))
        })
        .await?;
        acting.audit(&format!("save {}", kind.noun()), name);
        Ok(())
    }

    pub async fn delete_text(&self, caller: &Caller, kind: SavedKind, name: &str) -> Result<()> {
        let (acting, path) = (self.acting_for(caller, Need::Change(Role::Analyst))?, self.saved_file(kind, name)?);
        let _one_at_a_time = self.0.pages.saving.lock().await;
        if !path.exists() || !acting.may_use_saved(kind, name, Right::Read) {
            return Err(missing(kind, name));
        }
        if !acting.may_use_saved(kind, name, Right::Write) {
            return Err(acting.forbidden(format!("The {} {name} is another's. Ask them to delete it.", kind.noun())));
        }
        blocking(move || fs::remove_file(&path).could_not(format_args!("delete {}", path.display()))).await?;
        acting.audit(&format!("delete {}", kind.noun()), name);
        acting.reset_saved(kind, name, false).await
    }

    /// The file may be a link, since a basemap can be large. Nothing is given that is not PMTiles.
    pub async fn basemap(&self, caller: &Caller, name: &str) -> Result<fs::File> {
        let acting = self.acting_for(caller, Need::Read(Role::Viewer))?;
        let (path, shown) = (
            acting.research_file(BASEMAPS, name, BASEMAP_ENDING)?,
            format!("{FOLDER}/{BASEMAPS}/{name}.{BASEMAP_ENDING}"),
        );
        blocking(move || {
            let mut file = fs::File::open(path)
                .map_err(|_| Error::not_found(format!("The lake has no {shown}. Put a PMTiles file there.")))?;
            let mut start = [0; 8];
            match file.read_exact(&mut start) {
                Ok(()) if start == *b"PMTiles\x03" => Ok(file),
                _ => Err(Error::invalid(format!(
                    "{shown} is not PMTiles of version 3. Convert it with `pmtiles convert`."
                ))),
            }
        })
        .await
    }
}

fn missing(kind: SavedKind, name: &str) -> Error {
    Error::not_found(format!(
        "There is no saved {} {name}. The lake's folder {FOLDER}/{}/ has those that there are.",
        kind.noun(),
        kind.name()
    ))
}

fn too_large(kind: SavedKind) -> Error {
    Error::new(
        ErrorKind::TooLarge,
        format!("A saved {} may be 1 MiB at most. Keep long lists in a table.", kind.noun()),
    )
}
