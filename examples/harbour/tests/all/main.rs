#![allow(clippy::unwrap_used)]

mod formats;
mod objects;
mod plans;

use std::fs;
use std::process::Command;

use tempfile::TempDir;

struct Lake(TempDir);

impl Lake {
    fn with(files: &[(&str, &[u8])]) -> Self {
        let lake = Self(tempfile::tempdir().unwrap());
        [("config/lake.conf", &b""[..])].iter().chain(files).for_each(|(name, content)| lake.write(name, content));
        lake
    }

    fn write(&self, name: &str, content: &[u8]) {
        let path = self.0.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    /// Adds a line to the configuration.
    fn set(&self, setting: &str) {
        let before = fs::read_to_string(self.0.path().join("config/a.conf")).unwrap();
        self.write("config/a.conf", format!("{before}\n{setting}").as_bytes());
    }

    /// What it prints, to either stream.
    fn said(&self, arguments: &[&str], variable: &str) -> String {
        let mut command = Command::new(env!("CARGO_BIN_EXE_harbour"));
        let output = command
            .args(arguments)
            .current_dir(&self.0)
            .env_remove("LIMNA_LAKE")
            .env("GIVEN", variable)
            .output()
            .unwrap();
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
    }

    fn csv(&self, sql: &str) -> String {
        self.said(&["sql", sql, "--format", "csv"], "course")
    }
}
