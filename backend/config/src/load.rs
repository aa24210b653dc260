//! Finds, parses and merges the configuration files.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use hocon::{Config, HoconError, ParseOptions, ResolveOptions, TokenKind};
use limna_model::{Context, Error, Project, Result};

use crate::{FOLDER, settings};

const MAX_FOLDER_DEPTH: usize = 16;

/// One parsed file, kept so that errors can point into it.
pub(crate) struct SourceFile {
    /// Relative to the lake.
    pub(crate) name: String,
    pub(crate) tokens: Vec<hocon::Token>,
}

/// Changes whenever a configuration file does.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Fingerprint(Vec<(PathBuf, u64, Option<SystemTime>)>);

pub fn fingerprint(lake: &Path) -> Result<Fingerprint> {
    let stamp = |path: PathBuf| {
        let metadata = fs::metadata(&path).ok()?;
        Some((path, metadata.len(), metadata.modified().ok()))
    };
    Ok(Fingerprint(conf_files(&lake.join(FOLDER), 0)?.into_iter().filter_map(stamp).collect()))
}

/// Reads `config/**/*.conf`. Substitutions are resolved after merging, so they cross files.
pub fn load(lake: &Path) -> Result<Project> {
    let mut texts = Vec::new();
    for path in conf_files(&lake.join(FOLDER), 0)? {
        let name = path.strip_prefix(lake).unwrap_or(&path).to_string_lossy().replace('\\', "/");
        let text = fs::read_to_string(&path).could_not(format_args!("read {name}"))?;
        texts.push((name, text));
    }
    parse(&texts)
}

pub(crate) fn parse(texts: &[(String, String)]) -> Result<Project> {
    let mut files = Vec::new();
    let mut merged: Option<Config> = None;
    for (name, text) in texts {
        let tokens = hocon::tokenize(text).map_err(|error| syntax_error(name, &HoconError::Parse(error)))?;
        refuse_includes(name, &tokens)?;
        let options = ParseOptions::defaults().with_resolve_substitutions(false);
        let config = hocon::parse_string_with_options(text, options).map_err(|error| syntax_error(name, &error))?;
        merged = Some(match merged {
            Some(earlier) => config.with_fallback(&earlier),
            None => config,
        });
        files.push(SourceFile { name: name.clone(), tokens });
    }
    let Some(merged) = merged else { return Ok(Project::default()) };
    let resolved = merged.resolve(ResolveOptions::defaults()).map_err(|error| {
        let uses_it = |file: &&SourceFile| match &error {
            HoconError::Resolve(cause) => {
                file.tokens.iter().any(|token| token.kind == TokenKind::Substitution && token.line == cause.line)
            }
            _ => false,
        };
        syntax_error(files.iter().find(uses_it).map_or(FOLDER, |file| &file.name), &error)
    })?;
    settings::project(&resolved, &files)
}

fn syntax_error(file: &str, error: &HoconError) -> Error {
    Error::invalid(match error {
        HoconError::Parse(cause) => format!("{file}, line {}: {}. Correct the HOCON there.", cause.line, cause.message),
        HoconError::Resolve(cause) => {
            format!("{file}, line {}: {}. Define the value, or write ${{?…}}.", cause.line, cause.message)
        }
        other => format!("{file}: {other}"),
    })
}

/// The parser would follow an `include` to any path on the machine.
fn refuse_includes(file: &str, tokens: &[hocon::Token]) -> Result<()> {
    let mut starts_field = true;
    for token in tokens {
        if starts_field && token.kind == TokenKind::Unquoted && token.value == "include" {
            return Err(Error::invalid(format!(
                "{file}, line {}: include is not supported. Every .conf file under {FOLDER}/ is read, so put the file there.",
                token.line
            )));
        }
        starts_field = matches!(token.kind, TokenKind::Newline | TokenKind::Comma | TokenKind::LBrace);
    }
    Ok(())
}

fn conf_files(folder: &Path, depth: usize) -> Result<Vec<PathBuf>> {
    if depth > MAX_FOLDER_DEPTH || !folder.is_dir() {
        return Ok(Vec::new());
    }
    let listing = fs::read_dir(folder).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut paths: Vec<PathBuf> = listing.could_not(format_args!("list {}", folder.display()))?;
    paths.retain(|path| !path.file_name().is_some_and(|name| name.to_string_lossy().starts_with('.')));
    paths.sort();
    let mut files = Vec::new();
    for path in paths {
        if path.is_dir() {
            files.extend(conf_files(&path, depth + 1)?);
        } else if path.extension().is_some_and(|ending| ending == "conf") {
            files.push(path);
        }
    }
    Ok(files)
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use limna_model::Zone;

    use super::*;

    fn parse_files(files: &[&str]) -> Result<Project> {
        let named = files.iter().zip('a'..).map(|(text, name)| (format!("config/{name}.conf"), (*text).to_owned()));
        parse(&named.collect::<Vec<_>>())
    }

    fn message(files: &[&str]) -> String {
        parse_files(files).unwrap_err().message
    }

    #[test]
    fn substitutions_cross_files_and_keys_may_be_hyphenated() {
        let project = parse_files(&[
            "dataObjects.ships { type = deltalaketabledataobject, zone = ${env.zone} }",
            "env.zone = research\nglobal.intake.flush-after = 250ms",
        ])
        .unwrap();
        assert_eq!(project.data_objects[0].zone, Zone::Research);
        assert_eq!(project.limits.flush_after, Duration::from_millis(250));
    }

    #[test]
    fn a_misspelt_key_is_named_with_file_line_and_suggestion() {
        let text = "dataObjects {\n  ships {\n    type = DeltaLakeTableDataObject\n    zome = raw\n  }\n}";
        assert_eq!(
            message(&["x = 1", text]),
            "config/b.conf, line 4: dataObjects.ships.zome is not a setting. Did you mean zone?"
        );
    }

    #[test]
    fn broken_syntax_and_includes_name_their_line() {
        assert!(message(&["a = 1\nb = \"open"]).starts_with("config/a.conf, line 2: "));
        assert!(message(&["a = 1", "\n\nb = ${missing}"]).starts_with("config/b.conf, line 3: "));
        assert!(message(&["\ninclude \"other.conf\""]).starts_with("config/a.conf, line 2: include is not supported"));
    }

    #[test]
    fn data_may_not_flow_upstream() {
        let text = "dataObjects { a { type = StreamDataObject, zone = raw }\n\
                    b { type = DeltaLakeTableDataObject, zone = landing } }\n\
                    actions.copy { type = CopyAction, inputId = a, outputId = b }";
        assert!(message(&[text]).contains("writes from raw back to landing"));
    }

    #[test]
    fn ids_differ_in_more_than_case_and_hyphens() {
        let text = "dataObjects { a-b.type = StreamDataObject\nA_b.type = StreamDataObject }";
        assert!(message(&[text]).contains("the same id as a-b"));
    }
}
