//! Where each setting was written. Merged values carry no positions, so these are noted from the syntax tree.

use std::collections::HashMap;

use limna_model::Error;
use limna_model::wire::Finding;

/// The parser knows only lines, so each file gets its own range of them.
pub(crate) const LINES_PER_FILE: usize = 1 << 22;
const MAX_TEMPLATE_DEPTH: usize = 16;

#[derive(Debug, Default)]
pub struct Places {
    /// Names and contents.
    pub(crate) files: Vec<(String, String)>,
    /// The names of the files that none includes, lowest precedence first.
    pub(crate) roots: Vec<String>,
    /// For a file and a path that it includes, the names of the files found.
    pub(crate) includes: HashMap<(String, String), Vec<String>>,
    pub(crate) owners: crate::owned::Owners,
    lines: HashMap<String, usize>,
    /// For a value that is built from substitutions, their paths.
    templates: HashMap<String, Vec<String>>,
}

fn plain(path: &str) -> String {
    path.to_lowercase().replace('-', "")
}

/// The path and each of its parents, longest first.
fn prefixes(path: &str) -> impl Iterator<Item = &str> {
    std::iter::once(path).chain(path.rmatch_indices(['.', '[']).map(|(end, _)| &path[..end]))
}

impl Places {
    pub(crate) fn note(&mut self, path: &str, line: usize) {
        self.lines.insert(plain(path), line);
    }

    pub(crate) fn note_template(&mut self, path: &str, template: &str) {
        self.templates.entry(plain(path)).or_default().push(plain(template));
    }

    fn exact(&self, path: &str, depth: usize) -> Option<usize> {
        let through = |prefix: &str| {
            let mut templates = self.templates.get(prefix).filter(|_| depth < MAX_TEMPLATE_DEPTH)?.iter().rev();
            templates.find_map(|template| self.exact(&format!("{template}{}", &path[prefix.len()..]), depth + 1))
        };
        self.lines.get(path).copied().or_else(|| prefixes(path).skip(1).find_map(through))
    }

    pub(crate) fn may_come_from_template(&self, path: &str) -> bool {
        let path = plain(path);
        prefixes(&path).skip(1).any(|prefix| self.templates.contains_key(prefix)) && self.exact(&path, 0).is_some()
    }

    /// The file's name, its lines from this one on, and this one's number.
    fn at(&self, line: usize) -> Option<(&str, impl Iterator<Item = &str>, usize)> {
        let (name, text) = self.files.get(line / LINES_PER_FILE)?;
        let number = line % LINES_PER_FILE;
        Some((name, text.lines().skip(number.saturating_sub(1)), number))
    }

    pub(crate) fn file_of(&self, line: usize) -> &str {
        self.at(line).map_or("", |(name, ..)| name)
    }

    /// An error in the HOCON itself, with its line shown unless that may hold a secret.
    pub(crate) fn at_line(&self, line: usize, message: String) -> Finding {
        const TELLTALES: [&str; 9] = ["pass", "pwd", "secret", "token", "key", "auth", "###", "://", "header"];
        let Some((name, mut lines, number)) = self.at(line) else { return Finding { message, ..Finding::default() } };
        let text = lines.next().map(str::trim).filter(|text| !text.is_empty()).map(|text| {
            let is_delicate = TELLTALES.iter().any(|word| text.to_lowercase().contains(word));
            let shown = if is_delicate { text.split(['=', ':', '"', '#']).next().unwrap_or_default() } else { text };
            shown.chars().take(200).chain(is_delicate.then_some('…')).collect()
        });
        Finding {
            file: Some(name.to_owned()),
            line: (number > 0).then_some(number as u64),
            path: String::new(),
            message,
            text,
        }
    }

    /// Gives an error the file and line of the setting that it names.
    pub fn locate(&self, error: Error) -> Finding {
        let setting = error.setting.map(|setting| *setting).unwrap_or_default();
        let mut finding = Finding { message: error.message, text: setting.text, ..Finding::default() };
        let line = prefixes(&plain(&setting.path)).find_map(|prefix| self.exact(prefix, 0));
        if let Some((name, mut lines, number)) = line.and_then(|line| self.at(line)) {
            // Only a triple-quoted string has the lines of its SQL in the file.
            let is_spread = lines.next().is_some_and(|first| first.contains("\"\"\""));
            let below = error.position.filter(|_| is_spread).map_or(0, |position| position.line.saturating_sub(1));
            (finding.file, finding.line) = (Some(name.to_owned()), (number > 0).then_some(number as u64 + below));
        }
        Finding { path: setting.path, ..finding }
    }
}
