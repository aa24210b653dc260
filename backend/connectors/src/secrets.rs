//! Fills in secrets when they are used, and remembers them so as to keep them out of all that is shown.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use limna_model::settings::{Secret, WithSecrets};
use limna_model::{Context, Error, Result};
use parking_lot::Mutex;
use regex::Regex;

use crate::Confinement;

/// Masking anything shorter would give it away, by the gaps in ordinary words.
const SHORTEST_MASKED: usize = 3;
static REFERENCE: LazyLock<Result<Regex, regex::Error>> =
    LazyLock::new(|| Regex::new(r"(?s)###([A-Za-z]+)#(.*?#*)###"));

#[derive(Clone)]
pub struct Secrets {
    lake: PathBuf,
    /// Here, since all that reaches out is handed the secrets.
    pub confinement: Confinement,
    known: Arc<Mutex<BTreeSet<String>>>,
}

impl Secrets {
    pub fn new(lake: &Path) -> Self {
        Self { lake: lake.to_owned(), confinement: Confinement::new(lake), known: Arc::default() }
    }

    /// For the settings of a connection.
    pub(crate) fn for_connection(&self) -> Self {
        Self { confinement: self.confinement.for_connection(), ..self.clone() }
    }

    pub fn lake(&self) -> &Path {
        &self.lake
    }

    pub fn reveal(&self, secret: &Secret) -> Result<String> {
        self.filled(secret.as_written()).inspect(|value| self.remember(value))
    }

    pub fn fill(&self, text: &WithSecrets) -> Result<String> {
        self.filled(text.0.as_written())
    }

    fn filled(&self, written: &str) -> Result<String> {
        let (mut text, mut done) = (String::new(), 0);
        for reference in REFERENCE.as_ref().or_bug()?.captures_iter(written) {
            let (whole, value) = (reference.get_match().range(), self.look_up(&reference[1], &reference[2])?);
            self.remember(&value);
            text = text + &written[done..whole.start] + &value;
            done = whole.end;
        }
        Ok(text + &written[done..])
    }

    fn look_up(&self, provider: &str, name: &str) -> Result<String> {
        match provider.to_uppercase().as_str() {
            "CLEAR" => Ok(name.to_owned()),
            "ENV" => self.confinement.check_variable(name).map(|()| std::env::var(name))?.map_err(|_| {
                Error::invalid(format!(
                    "The environment variable {name} is not set. Set it for the Limna process that has the lake open."
                ))
            }),
            "FILE" => {
                let (path, key) = name.split_once(';').map_or((name, None), |(path, key)| (path, Some(key)));
                self.confinement.check_secret_file(path)?;
                let text = std::fs::read_to_string(self.lake.join(path))
                    .map_err(|cause| Error::invalid(format!("The secret's file {path} cannot be read: {cause}.")))?;
                let Some(key) = key else { return Ok(text.trim_end_matches(['\r', '\n']).to_owned()) };
                let entry = text.lines().filter_map(|line| line.split_once('=')).find(|(own, _)| own.trim() == key);
                entry
                    .map(|(_, value)| value.trim().to_owned())
                    .ok_or_else(|| Error::invalid(format!("{path} has no line {key}=…. Add one.")))
            }
            _ => Err(Error::invalid(format!("There is no secret provider {provider}. Use ENV, FILE or CLEAR."))),
        }
    }

    /// Also as a URL would spell it.
    pub(crate) fn remember(&self, value: &str) {
        let in_form: String = url::form_urlencoded::byte_serialize(value.as_bytes()).collect();
        let spellings = [in_form.replace('+', "%20"), in_form, value.to_owned()];
        self.known.lock().extend(spellings.into_iter().filter(|_| value.len() >= SHORTEST_MASKED));
    }

    pub fn mask(&self, text: &str) -> String {
        let known = self.known.lock();
        let mut present: Vec<&String> = known.iter().filter(|secret| text.contains(*secret)).collect();
        present.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        present.into_iter().fold(text.to_owned(), |text, secret| text.replace(secret, "***"))
    }

    pub fn mask_error(&self, error: Error) -> Error {
        Error { message: self.mask(&error.message), ..error }
    }
}

#[test]
fn a_secret_comes_from_a_file_or_a_line_of_one_and_is_then_masked() {
    let lake = tempfile::tempdir().unwrap();
    std::fs::write(lake.path().join("token"), "tide 7&8\n").unwrap();
    std::fs::write(lake.path().join("all"), "db = ebb#\nweb=flood").unwrap();
    let secrets = Secrets::new(lake.path());

    assert_eq!(
        secrets.filled("a=###FILE#token###&b=###FILE#all;db###&c=###CLEAR#neap####").unwrap(),
        "a=tide 7&8&b=ebb#&c=neap#"
    );
    assert_eq!(secrets.mask("tide+7%268, tide 7&8, ebb#, neap#, flood"), "***, ***, ***, ***, flood");
    assert!(secrets.filled("###FILE#all;other###").unwrap_err().message.contains("no line other="));
}
