//! Lists the pages in the repository's `catalog-docs/`, to be built into the program.

use std::path::Path;
use std::{env, fs, io};

fn list(folder: &Path, prefix: &str, entries: &mut Vec<String>) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let (path, name) = (entry.path(), format!("{prefix}{}", entry.file_name().to_string_lossy()));
        if path.is_dir() {
            list(&path, &format!("{name}/"), entries)?;
        } else {
            // Not by its whole path: a checkout that moves may keep its build folder.
            let inside = format!("/../../catalog-docs/{name}");
            entries.push(format!("({name:?}, include_str!(concat!(env!(\"CARGO_MANIFEST_DIR\"), {inside:?})))"));
        }
    }
    Ok(())
}

fn main() -> io::Result<()> {
    let (folder, mut entries) = (env::current_dir()?.join("../../catalog-docs"), Vec::new());
    println!("cargo::rerun-if-changed=../../catalog-docs");
    list(&folder, "", &mut entries)?;
    entries.sort();
    let out = env::var_os("OUT_DIR").ok_or_else(|| io::Error::other("OUT_DIR is not set"))?;
    fs::write(Path::new(&out).join("shipped.rs"), format!("&[{}]", entries.join(",")))
}
