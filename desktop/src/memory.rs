//! What the app remembers between starts.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

const MOST_RECENT: usize = 8;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Place {
    Folder(PathBuf),
    Demo(PathBuf),
    Hosted(String),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Visit {
    pub(crate) place: Place,
    /// A page keeps its unsaved work under its address, so a lake gets the same port each time.
    pub(crate) port: u16,
    /// What followed the `#` when it was left.
    pub(crate) view: Option<String>,
    pub(crate) is_listed: bool,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Memory {
    /// The latest first.
    visits: Vec<Visit>,
    pub(crate) mutes_fences: bool,
}

fn file() -> Option<PathBuf> {
    Some(dirs::config_dir()?.join("limna").join("desktop.json"))
}

impl Memory {
    pub(crate) fn load() -> Self {
        file().and_then(|own| serde_json::from_slice(&std::fs::read(own).ok()?).ok()).unwrap_or_default()
    }

    pub(crate) fn save(&self) {
        let Some(file) = file() else { return };
        let saving = serde_json::to_vec_pretty(self).map_err(Into::into);
        if let Err(cause) = saving.and_then(|json| limna_storage::durable::write(&file, &json, true)) {
            tracing::warn!("Could not write {}: {cause}", file.display());
        }
    }

    pub(crate) fn recent(&self) -> impl Iterator<Item = &Place> {
        self.visits.iter().filter(|own| own.is_listed).take(MOST_RECENT).map(|own| &own.place)
    }

    pub(crate) fn of(&mut self, place: &Place) -> Option<&mut Visit> {
        self.visits.iter_mut().find(|own| own.place == *place)
    }

    pub(crate) fn visit(&mut self, place: &Place, port: u16) {
        let view = self.of(place).and_then(|own| own.view.take());
        self.visits.retain(|own| own.place != *place);
        self.visits.insert(0, Visit { place: place.clone(), port, view, is_listed: true });
        self.save();
    }
}
