//! The files that `limna import` is given: by name, by a pattern, or as a folder.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use limna_formats::{Input, Shape};
use limna_model::Decoding;
use limna_model::names::{free_name, id_for_file, shapefile_of};

/// One file, or the several of one Shapefile with its `.shp` first.
pub(super) struct Item {
    pub(super) paths: Vec<PathBuf>,
    /// The table that its folder suggests.
    pub(super) name: Option<String>,
    /// It is in a folder, and is no data.
    pub(super) is_stray: bool,
}

fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

/// Blocks.
pub(super) fn gather(given: &[PathBuf], decoding: &Decoding) -> Result<Vec<Item>> {
    let (mut items, mut single) = (Vec::new(), Vec::new());
    for path in given {
        let text = path.to_string_lossy();
        // Windows leaves patterns to the program, and so does a shell if they are in quotes.
        if !path.exists() && text.contains(['*', '?', '[']) {
            let found = matches(&text)?;
            ensure!(!found.is_empty(), "No file matches {text}.");
            single.extend(found);
        } else if path.is_dir() {
            items.extend(in_folder(path, decoding)?);
        } else {
            single.push(path.clone());
        }
    }
    Ok(with_companions(single).into_iter().chain(items).collect())
}

fn matches(pattern: &str) -> Result<Vec<PathBuf>> {
    let options = glob::MatchOptions { require_literal_leading_dot: true, ..glob::MatchOptions::new() };
    let found = glob::glob_with(pattern, options).with_context(|| format!("{pattern} is not a pattern"))?;
    Ok(found.collect::<Result<Vec<_>, _>>()?.into_iter().filter(|path| path.is_file()).collect())
}

/// A Shapefile's companions go with it, whether or not they were named.
fn with_companions(paths: Vec<PathBuf>) -> Vec<Item> {
    let shapefiles: Vec<String> = paths
        .iter()
        .map(|path| path.to_string_lossy().into_owned())
        .filter(|own| own.to_lowercase().ends_with(".shp"))
        .collect();
    let item = |path: &PathBuf| {
        let own = path.to_string_lossy();
        let mut paths = vec![path.clone()];
        match shapefile_of(&own, shapefiles.iter().map(String::as_str)) {
            Some(main) if main != own => return None,
            Some(_) => {
                let (name, folder) = (
                    file_name(path),
                    path.parent().filter(|own| !own.as_os_str().is_empty()).unwrap_or(Path::new(".")),
                );
                let beside = std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
                paths.extend(beside.filter(|other| {
                    file_name(other) != name && shapefile_of(&file_name(other), [name.as_str()].into_iter()).is_some()
                }));
            }
            None => {}
        }
        Some(Item { paths, name: None, is_stray: false })
    };
    paths.iter().filter_map(item).collect()
}

/// Files of one shape go into one table, which is named after the folder.
fn in_folder(folder: &Path, decoding: &Decoding) -> Result<Vec<Item>> {
    let mut items = with_companions(matches(&format!(
        "{}/**/*",
        glob::Pattern::escape(folder.to_string_lossy().trim_end_matches('/'))
    ))?);
    ensure!(!items.is_empty(), "The folder {} has no files.", folder.display());
    let mut groups: Vec<(Shape, Vec<usize>)> = Vec::new();
    for (index, item) in items.iter_mut().enumerate() {
        // One that cannot be read is left to fail by itself, under its own name.
        let Ok(shape) = Shape::of(&Input::file(&file_name(&item.paths[0]), item.paths[0].clone()), decoding) else {
            continue;
        };
        match (shape.as_ref().and_then(|shape| groups.iter().position(|(own, _)| own.is_like(shape))), shape) {
            (Some(group), _) => groups[group].1.push(index),
            (None, Some(shape)) => groups.push((shape, vec![index])),
            (None, None) => item.is_stray = true,
        }
    }
    let base = id_for_file(&format!("{}.folder", file_name(&folder.canonicalize()?)));
    let mut taken: Vec<String> = Vec::new();
    for (shape, members) in &groups {
        let files: Vec<String> = members.iter().map(|&index| file_name(&items[index].paths[0])).collect();
        let own = || id_for_file(&format!("{base} {}.table", shape.name_for(files.iter().map(String::as_str))));
        let name = free_name(&if groups.len() == 1 { base.clone() } else { own() }, |name| {
            taken.iter().any(|own| own == name)
        });
        members.iter().for_each(|&index| items[index].name = Some(name.clone()));
        taken.push(name);
    }
    items.iter_mut().filter(|item| item.is_stray).for_each(|item| item.name = Some(format!("{base}_files")));
    Ok(items)
}
