//! The rules for naming data objects and columns.

use crate::{Error, Result};

const MAX_ID_LENGTH: usize = 100;

/// How an id is spelled in SQL. Two ids with the same SQL name are the same id.
pub fn sql_name(id: &str) -> String {
    id.to_lowercase().replace('-', "_")
}

/// How a user is spelled in the names of files and tables. No two users share one.
pub fn owner_name(user: &str) -> String {
    user.to_lowercase().replace(|c: char| !c.is_ascii_alphanumeric(), "_")
}

/// What the folders of an analyst's tables start with.
pub fn database_of_owner(owner: &str) -> String {
    format!("research_{owner}")
}

pub fn same_id(a: &str, b: &str) -> bool {
    sql_name(a) == sql_name(b)
}

pub fn same_column(a: &str, b: &str) -> bool {
    a == b || a.chars().flat_map(char::to_lowercase).eq(b.chars().flat_map(char::to_lowercase))
}

/// `*` stands for any characters and `?` for one. Case does not count.
pub fn matches_pattern(pattern: &str, name: &str) -> bool {
    let [pattern, name] = [pattern, name].map(|text| Vec::from_iter(text.to_lowercase().chars()));
    // For each length: whether the pattern so far matches that much of the name.
    let mut reaches = Vec::from_iter((0..=name.len()).map(|length| length == 0));
    for wanted in pattern {
        if wanted == '*' {
            (1..reaches.len()).for_each(|length| reaches[length] |= reaches[length - 1]);
        } else {
            reaches.rotate_right(1);
            reaches[0] = false;
            name.iter().zip(&mut reaches[1..]).for_each(|(&own, reach)| *reach &= wanted == '?' || wanted == own);
        }
    }
    reaches[name.len()]
}

/// The choice that `written` is most likely a misspelling of.
pub fn closest<'a>(written: &str, choices: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let written = written.to_lowercase();
    let scored = choices.into_iter().map(|choice| {
        let lower = choice.to_lowercase();
        let (likeness, edits) = (strsim::jaro_winkler(&written, &lower), strsim::damerau_levenshtein(&written, &lower));
        (choice, likeness, edits)
    });
    let near = scored.filter(|&(_, likeness, edits)| likeness > 0.85 || (edits == 1 && written.len() > 2));
    near.min_by(|a, b| a.2.cmp(&b.2).then(b.1.total_cmp(&a.1))).map(|(choice, ..)| choice)
}

/// A sentence that suggests the closest choice, or else lists them.
pub fn suggest<'a>(written: &str, choices: impl IntoIterator<Item = &'a str>) -> String {
    const LISTED: usize = 30;
    let choices: Vec<&str> = choices.into_iter().collect();
    match closest(written, choices.iter().copied()) {
        Some(best) => format!("Did you mean {best}?"),
        None if choices.is_empty() => "There are none to choose from.".to_owned(),
        None if choices.len() > LISTED => format!("Use one of: {}, …", choices[..LISTED].join(", ")),
        None => format!("Use one of: {}.", choices.join(", ")),
    }
}

/// Ids become file and folder names, so they are kept to what every file system takes.
pub fn check_id(id: &str) -> Result<()> {
    let allowed = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-';
    if id.is_empty() || id.len() > MAX_ID_LENGTH || !id.chars().all(allowed) {
        return Err(Error::invalid(format!(
            "\"{id}\" cannot be a name. Use 1 to {MAX_ID_LENGTH} of the letters a to z, digits, _ and -."
        )));
    }
    Ok(())
}

/// Lower case, with each run of other characters than letters and digits turned into one `_`. May be empty.
pub fn column_name(original: &str) -> String {
    let lower = original.to_lowercase();
    let words: Vec<&str> = lower.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
    words.join("_")
}

/// `name`, or the first of `name_2`, `name_3`, … that is free.
pub fn free_name(name: &str, is_taken: impl Fn(&str) -> bool) -> String {
    let mut candidate = name.to_owned();
    let mut suffix = 1;
    while is_taken(&candidate) {
        suffix += 1;
        candidate = format!("{name}_{suffix}");
    }
    candidate
}

/// `a.csv.gz` as `a.csv`.
pub fn without_packing(file_name: &str) -> &str {
    match file_name.rsplit_once('.') {
        Some((inner, ending)) if ["gz", "zst"].contains(&ending.to_lowercase().as_str()) => inner,
        _ => file_name,
    }
}

/// In lower case, and of what is inside if it is packed: `csv` for `a.CSV.gz`.
pub fn file_ending(file_name: &str) -> String {
    let name = without_packing(file_name.rsplit(['/', '\\']).next().unwrap_or(file_name));
    name.rsplit_once('.').map(|(_, ending)| ending.to_lowercase()).unwrap_or_default()
}

/// The `.shp` among `names` that a file is a part of, since a Shapefile is several files.
pub fn shapefile_of<'a>(name: &str, mut names: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    const ENDINGS: [&str; 11] = ["shp", "dbf", "shx", "prj", "cpg", "qix", "sbn", "sbx", "qpj", "qmd", "shp.xml"];
    let lower = name.to_lowercase();
    let stem = ENDINGS.iter().find_map(|ending| lower.strip_suffix(ending)?.strip_suffix('.'))?;
    names.find(|other| other.to_lowercase().strip_suffix(".shp") == Some(stem))
}

/// A file's name without folders and endings.
pub fn file_stem(file_name: &str) -> &str {
    let name = file_name.rsplit(['/', '\\']).next().unwrap_or(file_name);
    let name = without_packing(name);
    name.rsplit_once('.').map(|(stem, _)| stem).filter(|stem| !stem.is_empty()).unwrap_or(name)
}

/// The id that a file is imported under when none is given. SQL can use it without quotes.
pub fn id_for_file(file_name: &str) -> String {
    let ascii: String = file_stem(file_name).chars().map(|c| if c.is_ascii() { c } else { ' ' }).collect();
    // Else all files that are named in another script would end up in one table.
    let codes = file_stem(file_name).chars().filter(|c| c.is_alphabetic()).map(|c| format!(" {:x}", u32::from(c)));
    let has_letters = ascii.contains(|c: char| c.is_ascii_alphabetic());
    let mut id = column_name(&if has_letters { ascii } else { format!("data {ascii}{}", codes.collect::<String>()) });
    if !id.starts_with(|c: char| c.is_ascii_alphabetic()) {
        id = column_name(&format!("data {id}"));
    }
    id.truncate(MAX_ID_LENGTH - 20);
    id
}

/// Whether SQL would take this lower-case name for one of its own words.
fn is_reserved(name: &str) -> bool {
    const WORDS: &str = "all and as between by case cast cross current_date current_time current_timestamp distinct else \
        end except false for from full group having in inner intersect interval into is join lateral left like limit \
        natural not null offset on or order outer right select table then to top true union user using values when where \
        window with";
    WORDS.split(' ').any(|word| word == name)
}

/// Whether SQL takes the name without quotes.
pub fn is_plain_name(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_lowercase())
        && name.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '_')
        && !is_reserved(name)
}

pub fn quote_identifier(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

/// A name as SQL needs it, in quotes only if it must be.
pub fn sql_identifier(name: &str) -> String {
    if is_plain_name(name) { name.to_owned() } else { quote_identifier(name) }
}

pub fn quote_text(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}

/// The columns of `fixes()` that follow `id, t, lon, lat`, as pairs of their names in the table and in `fixes()`.
pub fn other_fix_columns<'a>(
    columns: impl IntoIterator<Item = &'a str>,
    roles: &crate::MovingPoint,
) -> Vec<(&'a str, String)> {
    const LEADING: [&str; 4] = ["id", "t", "lon", "lat"];
    let others: Vec<&str> =
        columns.into_iter().filter(|name| !roles.columns().contains(&column_name(name).as_str())).collect();
    let mut named: Vec<(&str, String)> = Vec::new();
    for &name in &others {
        let is_taken = |candidate: &str| {
            LEADING.contains(&candidate)
                || (candidate != name && others.contains(&candidate))
                || named.iter().any(|(_, given)| given == candidate)
        };
        named.push((name, free_name(name, is_taken)));
    }
    named
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn column_names_keep_only_letters_and_digits() {
        assert_eq!(column_name("bar:barometric-pressure"), "bar_barometric_pressure");
        assert_eq!(column_name("#object_id"), "object_id");
        assert_eq!(column_name(" Höhe (m) "), "höhe_m");
        assert_eq!(column_name("_seq"), "seq");
        assert_eq!(column_name("%"), "");
    }

    #[test]
    fn a_file_gives_an_id_that_sql_takes_unquoted() {
        assert_eq!(id_for_file("in/Ships 2020-06.CSV.gz"), "ships_2020_06");
        assert_eq!(id_for_file("2020.csv"), "data_2020");
        assert_eq!(id_for_file("船.csv"), "data_8239");
    }

    #[test]
    fn an_id_cannot_name_a_path() {
        for id in ["", "..", "a/b", "a b", "a\\b"] {
            assert!(check_id(id).is_err(), "{id}");
        }
        assert!(check_id("stg-Airports_2").is_ok());
    }
}
