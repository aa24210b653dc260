//! Builds `frontend/`: the wasm with its bindings, the TypeScript bridge, the basemap and the static files.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};

const SOURCES: &[&str] = &[
    "frontend/.cargo/config.toml",
    "frontend/Cargo.toml",
    "frontend/Cargo.lock",
    "frontend/js",
    "frontend/src",
    "frontend/static",
    "backend/flow/src",
    "backend/model/src",
    "backend/motion/src",
    "backend/research/src",
    "package-lock.json",
];

fn main() -> Result<()> {
    let root = PathBuf::from(env::var("CARGO_MANIFEST_DIR")?).ancestors().nth(2).context("no workspace")?.to_owned();
    let out = PathBuf::from(env::var("OUT_DIR")?);
    let is_release = env::var("PROFILE")? == "release";
    let profile = if is_release { "release" } else { "debug" };
    // Beside the outer build's folders and not in one: cargo holds a lock on those, and the two would deadlock.
    let target = out.ancestors().nth(4).context("no target folder")?.join("frontend");
    let site = target.join(format!("site-{profile}"));
    println!("cargo::rustc-env=LIMNA_SITE={}", site.display());

    let mut files = Vec::new();
    // Clippy checks the front end in a run of its own, and needs no site.
    if env::var_os("CLIPPY_ARGS").is_none() {
        for source in SOURCES {
            println!("cargo::rerun-if-changed={}", root.join(source).display());
        }
        build_wasm(&root, &target, profile, &site)?;
        build_bridge(&root, &site)?;
        copy_static_files(&root.join("frontend/static"), &site)?;
        if is_release {
            list_files(&site, &mut files)?;
        }
    } else {
        println!("cargo::rerun-if-changed=build.rs");
    }
    let mut table = "&[\n".to_owned();
    for file in files {
        let name = file.strip_prefix(&site)?.to_string_lossy().replace('\\', "/");
        writeln!(table, "({name:?}, include_bytes!({file:?})),")?;
    }
    Ok(fs::write(out.join("embedded.rs"), table + "]")?)
}

fn run(command: &mut Command, needs: &str) -> Result<()> {
    let status = command.status().with_context(|| format!("could not start {command:?}. It needs {needs}"))?;
    ensure!(status.success(), "{command:?} failed. It needs {needs}");
    Ok(())
}

fn build_wasm(root: &Path, target: &Path, profile: &str, site: &Path) -> Result<()> {
    const WASM: &str = "wasm32-unknown-unknown";
    let mut cargo = Command::new(env::var("CARGO")?);
    cargo.current_dir(root.join("frontend")).args(["build", "--locked", "--target", WASM, "--target-dir"]).arg(target);
    cargo.args((profile == "release").then_some("--release"));
    // These are for the host's build.
    cargo.env_remove("CARGO_ENCODED_RUSTFLAGS").env_remove("RUSTFLAGS");
    run(&mut cargo, "the wasm target: rustup target add wasm32-unknown-unknown")?;
    let mut bindgen = wasm_bindgen_cli_support::Bindgen::new();
    bindgen.input_path(target.join(WASM).join(profile).join("limna_frontend.wasm")).out_name("limna").web(true)?;
    bindgen.typescript(false).omit_default_module_path(false).remove_name_section(true).generate(site)
}

fn build_bridge(root: &Path, site: &Path) -> Result<()> {
    const NEEDS: &str = "Node.js 20.19 or later, with npm";
    let npm = || {
        let mut npm = Command::new(if cfg!(windows) { "npm.cmd" } else { "npm" });
        npm.current_dir(root);
        npm
    };
    let changed_at = |file: &str| fs::metadata(root.join(file)).and_then(|metadata| metadata.modified()).ok();
    if changed_at("node_modules/.package-lock.json") < changed_at("package-lock.json") {
        run(npm().arg("ci"), NEEDS)?;
    }
    run(npm().args(["run", "--silent", "build", "--"]).arg(site), NEEDS)
}

/// The style sheets are joined into `app.css`, in the order of their names.
fn copy_static_files(folder: &Path, site: &Path) -> Result<()> {
    let (mut files, mut styles) = (Vec::new(), String::new());
    list_files(folder, &mut files)?;
    for file in files {
        if file.extension().is_some_and(|ending| ending == "css") {
            styles.push_str(&fs::read_to_string(file)?);
        } else {
            fs::write(site.join(file.strip_prefix(folder)?), fs::read(&file)?)?;
        }
    }
    Ok(fs::write(site.join("app.css"), styles)?)
}

fn list_files(folder: &Path, files: &mut Vec<PathBuf>) -> Result<()> {
    let mut paths = fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    paths.sort();
    for path in paths {
        if path.is_dir() { list_files(&path, files)? } else { files.push(path) }
    }
    Ok(())
}
