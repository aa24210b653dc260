use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use limna_model::{Context, Result};
use serde::{Deserialize, Serialize};

/// What a server leaves in `data/server.json`, readable by the lake's owner only. It outlives a server that is killed.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Address {
    pub url: String,
    pub token: String,
}

fn path(lake: &Path) -> PathBuf {
    lake.join("data/server.json")
}

impl Address {
    pub fn read(lake: &Path) -> Option<Self> {
        serde_json::from_slice(&fs::read(path(lake)).ok()?).ok()
    }

    pub(crate) fn write(&self, lake: &Path) -> Result<()> {
        Self::remove(lake);
        let mut options = fs::File::options();
        options.write(true).create_new(true);
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        let json = serde_json::to_vec(self).or_bug()?;
        options.open(path(lake)).and_then(|mut file| file.write_all(&json)).could_not("write data/server.json")
    }

    pub(crate) fn remove(lake: &Path) {
        fs::remove_file(path(lake)).ok();
    }
}
