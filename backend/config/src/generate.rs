//! Writes the configuration of a new stream and its table, laid out for a person to correct.

use std::fs;
use std::path::Path;

use limna_model::{Context, Decoding, MissingHour, MovingPoint, RepeatedHour, Result, Zone, units};

use crate::FOLDER;

/// Entries to add to the configuration, for a table and the stream that feeds it.
#[derive(Debug, Default)]
pub struct Declaration {
    pub stream_id: String,
    pub table_id: String,
    /// How the stream is read.
    pub stream: Option<Decoding>,
    /// The stream is declared already, and only gets its settings if it stands bare in this table's file.
    pub completes_stream: bool,
    /// The table's name and roles.
    pub table: Option<(String, Option<MovingPoint>)>,
    pub action_id: Option<String>,
    /// The analyst into whose file it goes.
    pub owner: Option<String>,
}

/// Adds entries to `config/NAME.conf`, durably. What a person wrote in that file stays.
pub fn declare(lake: &Path, mut declaration: Declaration) -> Result<()> {
    let usual = || format!("{FOLDER}/{}.conf", declaration.table_id);
    add_to_file(lake, &declaration.owner.as_deref().map_or_else(usual, crate::file_of_owner), |text| {
        // A stream that has only had unreadable files is declared bare, and is completed by its first good one.
        let bare =
            render(&Declaration { owner: declaration.owner.clone(), ..bare_stream(&declaration.stream_id) }) + "\n";
        if text.contains(&bare) && declaration.stream.is_some() {
            *text = text.replacen(&bare, "", 1);
        } else if declaration.completes_stream {
            declaration.stream = None;
        }
        text.push_str(&render(&declaration));
    })
}

/// Adds tables to `config/SET.tables.conf`, each given by its id and its name in the source.
pub fn declare_replicas(lake: &Path, set_id: &str, tables: &[(String, String)]) -> Result<()> {
    let line = |(id, table): &(String, String)| {
        let (kind, set, table) =
            (setting("type", "DeltaLakeTableDataObject"), setting("setId", set_id), setting("table", table));
        format!("{} {{ {kind}, replicaOf {{ {set}, {table} }} }}", word(id))
    };
    add_to_file(lake, &format!("{FOLDER}/{set_id}.tables.conf"), |text| {
        if text.is_empty() {
            text.push_str("# Limna adds each table of the source as it appears. What you add to one, such as a movingPoint, stays.\n");
        }
        text.push_str(&(block("dataObjects", tables.iter().map(line).collect()).join("\n") + "\n"));
    })
}

fn add_to_file(lake: &Path, name: &str, add: impl FnOnce(&mut String)) -> Result<()> {
    let path = lake.join(name);
    let write = || {
        let mut text = if path.exists() { fs::read_to_string(&path)? + "\n" } else { String::new() };
        add(&mut text);
        crate::replace_file(&path, &text)
    };
    write().could_not(format_args!("write {}", path.display()))
}

fn bare_stream(id: &str) -> Declaration {
    Declaration { stream_id: id.to_owned(), stream: Some(Decoding::default()), ..Declaration::default() }
}

fn render(declaration: &Declaration) -> String {
    let Declaration { stream_id, table_id, .. } = declaration;
    let zone = |usual| if declaration.owner.is_some() { Zone::Research } else { usual };
    let stream = declaration
        .stream
        .iter()
        .map(|decoding| data_object(stream_id, "StreamDataObject", zone(Zone::Raw), stream(decoding)));
    let table = declaration.table.iter().map(|(name, moving_point)| {
        let lines =
            [format!("table {{ {} }}", setting("name", name))].into_iter().chain(moving_point.iter().flat_map(roles));
        data_object(table_id, "DeltaLakeTableDataObject", zone(Zone::Adjusted), lines.collect())
    });
    let action = |id: &String| {
        block(id, vec![setting("type", "CopyAction"), setting("inputId", stream_id), setting("outputId", table_id)])
    };
    let objects: Vec<Vec<String>> = stream.chain(table).collect();
    let actions: Vec<Vec<String>> = declaration.action_id.iter().map(action).collect();
    let sections =
        [("dataObjects", objects), ("actions", actions)].into_iter().filter(|(_, blocks)| !blocks.is_empty());
    let texts = sections.map(|(name, blocks)| block(name, blocks.join(&String::new())).join("\n") + "\n");
    texts.collect::<Vec<_>>().join("\n")
}

fn block(name: &str, lines: Vec<String>) -> Vec<String> {
    let indented = lines.into_iter().map(|line| if line.is_empty() { line } else { format!("  {line}") });
    [format!("{} {{", word(name))].into_iter().chain(indented).chain(["}".to_owned()]).collect()
}

/// Bare where HOCON reads it back as the same text, else quoted.
pub(crate) fn word(text: &str) -> String {
    let is_plain = text.starts_with(|c: char| c.is_ascii_alphabetic())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_' || c == '-')
        && !["include", "null", "true", "false"].contains(&text);
    if is_plain { text.to_owned() } else { serde_json::Value::from(text).to_string() }
}

fn setting(key: &str, value: &str) -> String {
    format!("{key} = {}", word(value))
}

fn data_object(id: &str, type_name: &str, zone: Zone, own_lines: Vec<String>) -> Vec<String> {
    block(id, [setting("type", type_name), setting("zone", zone.name())].into_iter().chain(own_lines).collect())
}

fn stream(decoding: &Decoding) -> Vec<String> {
    let mut lines = Vec::new();
    lines.extend(decoding.format.map(|format| setting("format", format.name())));
    lines.extend(decoding.delimiter.map(|c| format!("csvOptions {{ {} }}", setting("delimiter", &c.to_string()))));
    let mark = decoding.decimal_mark.map(String::from);
    let texts = [
        ("part", decoding.part.as_deref()),
        ("records", decoding.records.as_deref()),
        ("encoding", decoding.encoding.as_deref()),
        ("decimalMark", mark.as_deref()),
        ("timeFormat", decoding.time_format.as_deref()),
        ("timeZone", decoding.time_zone.as_deref()),
        ("repeatedHour", decoding.repeated_hour.map(RepeatedHour::name)),
        ("missingHour", decoding.missing_hour.map(MissingHour::name)),
        ("projection", decoding.projection.as_deref()),
    ];
    lines.extend(texts.into_iter().filter_map(|(key, value)| Some(setting(key, value?))));
    let flags = [
        ("documents", decoding.documents),
        ("wrapLongitudes", decoding.wrap_longitudes),
        ("idFromFileName", decoding.id_from_file_name),
    ];
    lines.extend(flags.into_iter().filter(|(_, is_set)| *is_set).map(|(key, _)| format!("{key} = true")));
    if !decoding.columns.is_empty() {
        lines.push(
            "# With widen, a value that does not fit widens the type. Without, its record is rejected.".to_owned(),
        );
        let columns = decoding.columns.iter().map(|column| {
            let list =
                |key: &str, items: Vec<String>| (!items.is_empty()).then(|| format!("{key} = [{}]", items.join(", ")));
            let making = column.making.clone().unwrap_or_default();
            let settings = [
                column.from.as_deref().map(|from| setting("from", from)),
                list("of", making.of.iter().map(|name| word(name)).collect()),
                making.path.map(|path| setting("path", &path)),
                making.take.map(|take| setting("take", take.name())),
                column.column_type.map(|kind| setting("type", kind.name())),
                column.widen.then(|| "widen = true".to_owned()),
                list("nulls", column.nulls.iter().map(f64::to_string).collect()),
            ];
            format!("{} {{ {} }}", word(&column.name), settings.into_iter().flatten().collect::<Vec<_>>().join(", "))
        });
        lines.extend(block("columns", columns.collect()));
    }
    lines
}

fn roles(roles: &MovingPoint) -> Vec<String> {
    let named = ["id", "time", "lon", "lat"].into_iter().zip(roles.columns());
    let mut lines: Vec<String> = named.map(|(role, column)| setting(role, column)).collect();
    lines.extend(roles.alt.as_deref().map(|alt| setting("alt", alt)));
    lines.extend(roles.valid.as_deref().map(|valid| setting("valid", valid)));
    lines.push(match roles.max_gap_seconds {
        Some(seconds) => setting("maxGap", &units::duration(seconds)),
        None => "# Too few fixes to propose the longest silence to draw across: maxGap = \"30 minutes\"".to_owned(),
    });
    block("movingPoint", lines)
}

#[cfg(test)]
mod tests {
    use limna_model::{ColumnSetting, ColumnType, Format, Making, Take};

    use super::*;
    use crate::load::tests::parse;

    #[test]
    fn awkward_names_are_read_back_as_written() {
        let awkward = ["include", "null", "007", "1e5", "höhe", "true"];
        let originals = ["${HOME}", "a \"b\"\n} c {", "# d", "e.f\\", "// g", "\"\"\""];
        let columns = awkward.iter().zip(originals).map(|(name, from)| ColumnSetting {
            name: (*name).to_owned(),
            from: Some(from.to_owned()),
            column_type: Some(ColumnType::Bigint),
            widen: true,
            making: Some(Making {
                of: vec![from.to_owned()],
                path: Some("a[1]".to_owned()),
                take: Some(Take::DegreesE7),
            }),
            nulls: vec![102.3, -128.0],
        });
        let decoding = Decoding {
            format: Some(Format::Csv),
            delimiter: Some('\t'),
            time_format: Some("%d/%m/%Y %H:%M".to_owned()),
            time_zone: Some("+02:00".to_owned()),
            id_from_file_name: true,
            part: Some("Sheet 1".to_owned()),
            records: Some(String::new()),
            documents: true,
            encoding: Some("windows-1251".to_owned()),
            decimal_mark: Some(','),
            repeated_hour: Some(RepeatedHour::Second),
            missing_hour: Some(MissingHour::Forward),
            projection: Some("EPSG:25832".to_owned()),
            wrap_longitudes: true,
            columns: columns.collect(),
        };
        let [id, time, lon, lat] = [0, 1, 2, 4].map(|index| awkward[index].to_owned());
        let valid = Some("visible AND \"a\" <> 'b'".to_owned());
        let roles = MovingPoint { id, time, lon, lat, alt: None, valid, max_gap_seconds: Some(5_400) };
        let declaration = Declaration {
            stream_id: "2020-source".to_owned(),
            table_id: "2020".to_owned(),
            stream: Some(decoding.clone()),
            completes_stream: false,
            table: Some(("2020".to_owned(), Some(roles.clone()))),
            action_id: Some("load-2020".to_owned()),
            owner: None,
        };

        let project = parse(&render(&declaration));

        let [stream, table] = project.data_objects() else { panic!() };
        assert_eq!((stream.decoding(), table.moving_point()), (Some(decoding), Some(roles)));
        assert_eq!(project.intake("2020").unwrap().id, "load-2020");
    }
}
