//! Puts stand-ins for the secrets in the files, so that their texts can be shown, and the secrets back again.
//!
//! A secret is known by its key, by the look of its value, or by being substituted into another.

use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

use limna_model::wire::HIDDEN;
use regex::Regex;
use serde_json::Value as Json;

use super::lookup::Documents;
use super::spans::{Part, Value};

/// By stand-in, the text that it stands for. Both have their quotes.
#[derive(Default)]
pub(super) struct Secrets(HashMap<String, String>);

fn pattern(text: &str) -> Regex {
    Regex::new(text).unwrap_or_else(|fault| unreachable!("a fixed pattern is sound: {fault}"))
}

fn is_secret_key(path: &[&str]) -> bool {
    static KEY: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"(?i)^key$|(password|passwd|pwd|passphrase|secret|token|(api|access|secret|private)[-_]?key)$")
    });
    let is_header = |key: &&str| crate::foreign::same_key(key, "additionalHeaders");
    path.split_last().is_some_and(|(key, outer)| KEY.is_match(key) || outer.iter().any(is_header))
}

/// Whether the text gives a secret away, and does not just say where one is.
fn tells(text: &str, has_secret_key: bool) -> bool {
    static REFERENCE: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i:(bearer|basic) )?###(ENV|FILE|HIDDEN)#.*?###"));
    static CREDENTIAL: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"(?i)###CLEAR#|://[^/\s]*:[^/\s]+@|://\S*[?&;]\w*(password|pwd|secret|token|key|sig)=[^&;\s]")
    });
    if !has_secret_key && !text.contains("://") && !text.contains("###") {
        return false;
    }
    let rest = REFERENCE.replace_all(text, "");
    (has_secret_key && !rest.trim().is_empty()) || CREDENTIAL.is_match(&rest)
}

/// Whether a substitution after this text is the password in a URL.
fn leads_to_secret(text: &str) -> bool {
    static OPEN: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)[?&;]\w*(password|pwd|secret|token|key|sig)=$"));
    OPEN.is_match(text)
}

/// A missing comma or quote makes a secret's key a part of the value before it.
fn follows_key(before: &str) -> bool {
    static KEY: LazyLock<Regex> = LazyLock::new(|| pattern(r#"(?i)(password|passwd|pwd|secret|token)\s*[=:]\s*"?$"#));
    !before.is_empty() && KEY.is_match(before)
}

/// The paths that are substituted into secrets, however indirectly.
fn secret_variables(documents: &Documents) -> HashSet<String> {
    let mut variables = HashSet::new();
    loop {
        let known = variables.len();
        documents.each_value(|_, path, value| {
            let text = |at: Option<usize>| match at.and_then(|at| value.parts.get(at)) {
                Some(Part::Text(word)) => word.text.as_str(),
                _ => "",
            };
            for (at, part) in value.parts.iter().enumerate() {
                if let Part::Substitution(_, target) = part
                    && (is_secret(path, &variables)
                        || leads_to_secret(text(at.checked_sub(1)))
                        || text(Some(at + 1)).starts_with('@'))
                {
                    variables.insert(target.iter().map(|word| word.text.as_str()).collect::<Vec<_>>().join("."));
                }
            }
        });
        if variables.len() == known {
            return variables;
        }
    }
}

/// A file may be included anywhere, so the end of a variable's path is enough.
fn is_secret(path: &[&str], variables: &HashSet<String>) -> bool {
    let is_variable = || {
        let own = path.join(".");
        variables
            .iter()
            .any(|name| format!(".{name}").ends_with(&format!(".{own}")) || own.starts_with(&format!("{name}.")))
    };
    is_secret_key(path) || (!variables.is_empty() && is_variable())
}

impl Secrets {
    /// A stand-in is named after its setting, so it stays the same while other things change, and tells nothing.
    pub(super) fn hide_in(documents: &mut Documents) -> Self {
        let (variables, mut secrets) = (secret_variables(documents), Self::default());
        let mut splices: HashMap<String, Vec<_>> = HashMap::new();
        documents.each_value(|document, path, value: &Value| {
            // `key = [a, b]` names columns.
            let is_item = document.text[..value.span.start].trim_end().ends_with(['[', ',']);
            for part in &value.parts {
                let Part::Text(word) = part else { continue };
                let written = &document.text[word.span.clone()];
                let is_secret = !is_item && is_secret(path, &variables)
                    || follows_key(&document.text[value.span.start..word.span.start]);
                if written != "null" && tells(&word.text, is_secret) {
                    let plain = |c: char| if c.is_alphanumeric() || "._-/:".contains(c) { c } else { '_' };
                    let name: String = format!("{}:{}", document.name, path.join(".")).chars().map(plain).collect();
                    let quoted = |name: &str| format!("\"{HIDDEN}{name}###\"");
                    let stand_in =
                        quoted(&limna_model::names::free_name(&name, |name| secrets.0.contains_key(&quoted(name))));
                    secrets.0.insert(stand_in.clone(), written.to_owned());
                    splices.entry(document.name.clone()).or_default().push((word.span.clone(), stand_in));
                }
            }
        });
        for (name, splices) in splices {
            documents
                .all
                .get_mut(&name)
                .into_iter()
                .zip([splices])
                .for_each(|(document, splices)| document.splice(splices));
        }
        secrets
    }

    pub(super) fn reveal(&self, text: &str) -> String {
        let known = self.0.iter().filter(|(stand_in, _)| text.contains(*stand_in));
        known.fold(text.to_owned(), |text, (stand_in, secret)| text.replace(stand_in, secret))
    }
}

/// For resolved settings, which have no text to go back to.
pub(super) fn hide_values(value: &mut Json, path: &[&str]) {
    match value {
        Json::String(text) if tells(text, is_secret_key(path)) => *text = format!("{HIDDEN}###"),
        Json::Array(items) => items.iter_mut().for_each(|item| hide_values(item, &[])),
        Json::Object(fields) => {
            fields.iter_mut().for_each(|(key, value)| hide_values(value, &[path, &[key.as_str()]].concat()));
        }
        _ => {}
    }
}
