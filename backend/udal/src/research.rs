//! The lake's folder `research/`, and the way from a query to a pipeline.

use std::fs;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use limna_model::names::{check_id, free_name, same_id};
use limna_model::wire::{Entry, Promotion, Research, SavedKind, SavedText};
use limna_model::{Context, Error, ErrorKind, Result};
use limna_storage::blocking;
use serde_json::json;

use crate::drafts::check_may_edit;
use crate::pipelines::roles_by_name;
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
        tracing::trace!(caller = caller.name, "research");
        let folder = self.0.root.join(FOLDER);
        blocking(move || {
            let saved = |kind: SavedKind| names_in(&folder.join(kind.name()), kind.file_ending());
            let basemaps = names_in(&folder.join(BASEMAPS), BASEMAP_ENDING)?;
            Ok(Research { queries: saved(SavedKind::Queries)?, maps: saved(SavedKind::Maps)?, basemaps })
        })
        .await
    }

    pub async fn saved_text(&self, caller: &Caller, kind: SavedKind, name: &str) -> Result<String> {
        tracing::debug!(caller = caller.name, name, "read a saved {}", kind.noun());
        let (path, missing) = (self.saved_file(kind, name)?, missing(kind, name));
        blocking(move || match fs::metadata(&path) {
            Err(_) => Err(missing),
            Ok(file) if file.len() > MAX_TEXT_BYTES => Err(too_large(kind)),
            Ok(_) => fs::read_to_string(&path).could_not(format_args!("read {}", path.display())),
        })
        .await
    }

    pub async fn save_text(&self, caller: &Caller, kind: SavedKind, name: &str, saved: SavedText) -> Result<()> {
        tracing::debug!(caller = caller.name, name, "save a {}", kind.noun());
        if saved.text.len() as u64 > MAX_TEXT_BYTES {
            return Err(too_large(kind));
        }
        let _one_at_a_time = self.0.pages.saving.lock().await;
        let (path, taken) = (
            self.saved_file(kind, name)?,
            format!("There is a {} {name} already. Replace it, or choose another name.", kind.noun()),
        );
        blocking(move || match path.exists() && !saved.replaces {
            true => Err(Error::new(ErrorKind::Conflict, taken)),
            false => limna_config::replace_file(&path, &saved.text).could_not(format_args!("write {}", path.display())),
        })
        .await
    }

    pub async fn delete_text(&self, caller: &Caller, kind: SavedKind, name: &str) -> Result<()> {
        tracing::debug!(caller = caller.name, name, "delete a saved {}", kind.noun());
        let (path, missing) = (self.saved_file(kind, name)?, missing(kind, name));
        blocking(move || {
            if path.exists() {
                fs::remove_file(&path).could_not(format_args!("delete {}", path.display()))
            } else {
                Err(missing)
            }
        })
        .await
    }

    /// The file may be a link, since a basemap can be large. Nothing is given that is not PMTiles.
    pub async fn basemap(&self, caller: &Caller, name: &str) -> Result<fs::File> {
        tracing::trace!(caller = caller.name, name, "basemap");
        let (path, shown) = (
            self.research_file(BASEMAPS, name, BASEMAP_ENDING)?,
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

    /// Declares a table and the action that writes the query's result to it. Gives the action, which has yet to run.
    pub async fn promote(&self, caller: &Caller, Promotion { sql, name, zone }: Promotion) -> Result<Entry> {
        check_may_edit(caller)?;
        check_id(&name)?;
        let (result, catalog) = self.query_reading(caller, &sql, None).await?;
        let (roles, loaded) = (roles_by_name(&result.schema), self.0.configuration.usable(&self.0.tables).await?);
        drop(result);
        let input = |(read, _): (String, _)| {
            let outside = || {
                Error::invalid(format!(
                    "An action cannot read {read}, which is no data object. Leave it out of the query."
                ))
            };
            let object = loaded.project.data_object(&read).ok_or_else(outside)?;
            match object.zone.rule_against(zone) {
                Some(rule) => Err(Error::invalid(format!(
                    "{rule}: {} is in {}, so it cannot feed {zone}. Choose another zone.",
                    object.id, object.zone
                ))),
                None => Ok(object.id.clone()),
            }
        };
        let inputs = catalog.read().into_iter().map(input).collect::<Result<Vec<_>>>()?;
        if inputs.is_empty() {
            return Err(Error::invalid(
                "An action needs an input, and this query reads no data object. Save it as a table instead.",
            ));
        }
        let is_taken = |id: &str| loaded.project.actions().iter().any(|action| same_id(&action.id, id));
        let action = Entry::action(free_name(&format!("make-{name}"), is_taken));
        let mut table = json!({ "type": "DeltaLakeTableDataObject", "zone": zone.name() });
        roles.into_iter().for_each(|roles| table["movingPoint"] = roles);
        let step = json!({ "type": "SQLDfTransformer", "dialect": "Limna", "code": sql.trim() });
        let settings = json!({
            "type": "CustomDataFrameAction", "inputIds": inputs, "outputIds": [name], "transformers": [step], "metadata": { "feed": name },
        });
        let (file, entry) = (format!("{}/{name}.conf", limna_config::FOLDER), action.clone());
        self.change_configuration(move |editor| {
            editor.add_to(file.clone(), &Entry::object(name), &table)?;
            editor.add_to(file, &entry, &settings)
        })
        .await
        .map(|()| action)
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
