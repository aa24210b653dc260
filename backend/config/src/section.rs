//! Typed access to one HOCON object, with errors that name file and line.

use std::cell::RefCell;
use std::time::Duration;

use hocon::{Config, HoconValue, ScalarType, TokenKind};
use limna_model::{Error, Result};

use crate::load::SourceFile;

pub(crate) struct Section<'a> {
    files: &'a [SourceFile],
    path: Vec<String>,
    entries: Vec<(&'a str, &'a HoconValue)>,
    /// The keys asked for so far: any other key is unknown.
    known: RefCell<Vec<&'static str>>,
}

/// Keys may be written in camel case or with hyphens.
fn same_key(written: &str, key: &str) -> bool {
    written.replace('-', "").eq_ignore_ascii_case(key)
}

fn is_null(value: &HoconValue) -> bool {
    matches!(value, HoconValue::Scalar(scalar) if scalar.value_type == ScalarType::Null)
}

fn advice(written: &str, choices: &[&str]) -> String {
    let closeness = |choice: &&&str| strsim::jaro_winkler(&written.to_lowercase(), &choice.to_lowercase());
    match choices.iter().max_by(|a, b| closeness(a).total_cmp(&closeness(b))).filter(|best| closeness(best) > 0.85) {
        Some(best) => format!("Did you mean {best}?"),
        None => format!("Use one of: {}.", choices.join(", ")),
    }
}

impl<'a> Section<'a> {
    pub(crate) fn root(config: &'a Config, files: &'a [SourceFile]) -> Self {
        let entries = config.keys().into_iter().filter_map(|key| Some((key, config.get(key)?))).collect();
        Self { files, path: Vec::new(), entries, known: RefCell::default() }
    }

    /// The key that this section stands under.
    pub(crate) fn name(&self) -> &str {
        self.path.last().map_or("", String::as_str)
    }

    fn entry(&self, key: &'static str) -> Option<(&'a str, &'a HoconValue)> {
        self.known.borrow_mut().push(key);
        self.entries.iter().copied().find(|(written, value)| same_key(written, key) && !is_null(value))
    }

    fn child(&self, written: &str, value: &'a HoconValue) -> Result<Self> {
        let HoconValue::Object(fields) = value else {
            return Err(self.error_at(written, "must be a block in braces."));
        };
        Ok(Self {
            files: self.files,
            path: self.path.iter().cloned().chain([written.to_owned()]).collect(),
            entries: fields.iter().map(|(key, value)| (key.as_str(), value)).collect(),
            known: RefCell::default(),
        })
    }

    /// Reads the block under `key`, if there is one, and refuses the keys in it that `read` did not ask for.
    pub(crate) fn block<T>(&self, key: &'static str, read: impl FnOnce(&Self) -> Result<T>) -> Result<Option<T>> {
        self.entry(key).map(|(written, value)| self.child(written, value)?.read_whole(read)).transpose()
    }

    /// As [`Self::block`], for each block of a block whose keys are the user's own names.
    pub(crate) fn named_blocks<T>(
        &self,
        key: &'static str,
        mut read: impl FnMut(&Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        let Some((written, value)) = self.entry(key) else { return Ok(Vec::new()) };
        let parent = self.child(written, value)?;
        let present = parent.entries.iter().filter(|(_, value)| !is_null(value));
        present.map(|(name, value)| parent.child(name, value)?.read_whole(&mut read)).collect()
    }

    fn read_whole<T>(&self, read: impl FnOnce(&Self) -> Result<T>) -> Result<T> {
        let value = read(self)?;
        let known = self.known.borrow();
        match self.entries.iter().find(|(written, _)| !known.iter().any(|key| same_key(written, key))) {
            Some((written, _)) => {
                Err(self.error_at(written, &format!("is not a setting. {}", advice(written, &known))))
            }
            None => Ok(value),
        }
    }

    pub(crate) fn text(&self, key: &'static str) -> Result<Option<String>> {
        match self.entry(key) {
            None => Ok(None),
            Some((_, HoconValue::Scalar(scalar))) => Ok(Some(scalar.raw.clone())),
            Some((written, _)) => Err(self.error_at(written, "must be a single value.")),
        }
    }

    pub(crate) fn required_text(&self, key: &'static str) -> Result<String> {
        self.text(key)?.ok_or_else(|| self.error(&format!("needs the setting {key}.")))
    }

    pub(crate) fn texts(&self, key: &'static str) -> Result<Vec<String>> {
        let Some((written, value)) = self.entry(key) else { return Ok(Vec::new()) };
        let text = |item: &HoconValue| match item {
            HoconValue::Scalar(scalar) => Some(scalar.raw.clone()),
            _ => None,
        };
        let texts = match value {
            HoconValue::Array(items) => items.iter().map(text).collect(),
            _ => None,
        };
        texts.ok_or_else(|| self.error_at(written, "must be a list such as [a, b]."))
    }

    /// One of a fixed set of words, in any letter case.
    pub(crate) fn choice<T: Copy>(&self, key: &'static str, choices: &[(&str, T)]) -> Result<Option<T>> {
        let Some(written) = self.text(key)? else { return Ok(None) };
        match choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(&written)) {
            Some(&(_, value)) => Ok(Some(value)),
            None => {
                let names: Vec<&str> = choices.iter().map(|(name, _)| *name).collect();
                Err(self.error_at(key, &format!("cannot be {written}. {}", advice(&written, &names))))
            }
        }
    }

    pub(crate) fn flag(&self, key: &'static str) -> Result<bool> {
        Ok(self.choice(key, &[("true", true), ("false", false)])?.unwrap_or(false))
    }

    pub(crate) fn duration(&self, key: &'static str) -> Result<Option<Duration>> {
        let read = |config: &Config| config.get_duration_option("value").filter(|duration| !duration.is_zero());
        self.quantity(key, read, "must be a duration above zero, such as \"30 minutes\".")
    }

    pub(crate) fn bytes(&self, key: &'static str) -> Result<Option<u64>> {
        let read = |config: &Config| u64::try_from(config.get_bytes_option("value")?).ok().filter(|&size| size > 0);
        self.quantity(key, read, "must be a size above zero, such as \"64 MiB\".")
    }

    /// The parser reads units only through a path, so the value is given one.
    fn quantity<T>(&self, key: &'static str, read: impl Fn(&Config) -> Option<T>, rule: &str) -> Result<Option<T>> {
        let Some((written, value)) = self.entry(key) else { return Ok(None) };
        let config = Config::new([("value".to_owned(), value.clone())].into_iter().collect());
        read(&config).map(Some).ok_or_else(|| self.error_at(written, rule))
    }

    pub(crate) fn error(&self, complaint: &str) -> Error {
        error_at_path(self.files, &self.path.iter().map(String::as_str).collect::<Vec<_>>(), complaint)
    }

    pub(crate) fn error_at(&self, key: &str, complaint: &str) -> Error {
        error_at_path(self.files, &self.path.iter().map(String::as_str).chain([key]).collect::<Vec<_>>(), complaint)
    }
}

/// Merged values carry no positions, so the keys of the path are looked for, in order, among each file's tokens.
pub(crate) fn error_at_path(files: &[SourceFile], path: &[&str], complaint: &str) -> Error {
    let follow = |file: &SourceFile| {
        let (mut depth, mut line) = (0, 0);
        let mut is_key = true;
        for token in &file.tokens {
            if is_key && matches!(token.kind, TokenKind::Unquoted | TokenKind::QuotedString) {
                for part in token.value.split('.') {
                    if path.get(depth).is_some_and(|key| part == *key || same_key(part, key)) {
                        (depth, line) = (depth + 1, token.line);
                    }
                }
            }
            is_key = matches!(token.kind, TokenKind::Newline | TokenKind::Comma | TokenKind::LBrace);
        }
        (depth, line)
    };
    let place = files.iter().map(|file| (follow(file), &file.name)).max_by_key(|((depth, _), _)| *depth);
    let error = Error::invalid(format!("{} {complaint}", path.join(".")));
    match place {
        Some(((1.., line), name)) => error.within(format_args!("{name}, line {line}")),
        _ => error,
    }
}
