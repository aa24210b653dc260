//! The structure of the documents in a column.

use arrow::array::{ArrayRef, AsArray};
use limna_formats::documents::{Structure, of_values};
use limna_formats::moving::MovingType;
use limna_model::Result;
use limna_model::wire::{PathProfile, TypeCount};

/// Of one column. Where names are data, there is no end of them.
const MAX_PATHS: usize = 1_000;

/// Of text that is a JSON object or array, and of structs and lists.
pub(crate) fn add_documents(structure: &mut Structure, array: &ArrayRef) -> Result<()> {
    let is_nested = array.data_type().is_nested() && MovingType::of(array.data_type()).is_none();
    let spelled = is_nested.then(|| of_values(array)).transpose()?;
    let texts = spelled.as_ref().or(array.as_string_opt::<i32>()).into_iter().flatten().flatten();
    texts.filter(|text| text.starts_with(['{', '['])).for_each(|text| _ = structure.add(text));
    Ok(())
}

pub(crate) fn paths(structure: &Structure, column: &str, rows: u64) -> Vec<PathProfile> {
    let mut paths = Vec::new();
    structure.walk(column, rows, &mut |path, own, chances| {
        let types = own.types().map(|(kind, values)| TypeCount { name: kind.name().to_owned(), values }).collect();
        if own.values() > 0 && paths.len() < MAX_PATHS {
            paths.push(PathProfile { path: path.to_owned(), values: own.values(), chances, types });
        }
    });
    paths
}
