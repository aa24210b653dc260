//! Checks what was written against a [`Shape`], and gives it in the form that the settings' structs are read from.

use hocon::{Config, HoconValue, ScalarType, ScalarValue};
use limna_model::Error;
use limna_model::names::{closest, suggest};
use limna_model::settings::{Block, Family, Setting, Shape, Type};
use serde_json::{Map, Value, json};

use crate::foreign::{self, same_key};

/// Goes on after a fault, so that all are found.
#[derive(Default)]
pub(crate) struct Validation {
    pub(crate) errors: Vec<Error>,
    pub(crate) warnings: Vec<Error>,
}

type Fields<'a> = Vec<(&'a str, &'a HoconValue)>;

/// A null counts as absent.
pub(crate) fn fields(value: &HoconValue) -> Option<Fields<'_>> {
    let is_null =
        |value: &HoconValue| matches!(value, HoconValue::Scalar(scalar) if scalar.value_type == ScalarType::Null);
    Some(
        value
            .as_object()?
            .iter()
            .filter(|(_, value)| !is_null(value))
            .map(|(key, value)| (key.as_str(), value))
            .collect(),
    )
}

pub(crate) fn empty_block() -> HoconValue {
    HoconValue::Object(Default::default())
}

/// The parser reads units only through a path, so the value is given one.
pub(crate) fn as_config(text: &str) -> Config {
    Config::new([("value".to_owned(), HoconValue::Scalar(ScalarValue::string(text.to_owned())))].into_iter().collect())
}

pub(crate) fn names(written: &str, name: &str) -> bool {
    same_key(written, name) || foreign::OTHER_NAMES.iter().any(|(other, own)| *own == name && same_key(written, other))
}

impl Validation {
    pub(crate) fn fail<T>(&mut self, path: &str, message: impl Into<String>) -> Option<T> {
        self.errors.push(Error::invalid(message).in_setting(path));
        None
    }

    pub(crate) fn warn(&mut self, path: &str, message: impl Into<String>) {
        self.warnings.push(Error::invalid(message).in_setting(path));
    }

    /// The errors, where the block that was checked is a file's top, which has no name to go before the dot.
    pub(crate) fn of_whole_file(self, places: &crate::Places) -> impl Iterator<Item = String> {
        self.errors.into_iter().map(|mut error| {
            error.setting.iter_mut().for_each(|own| own.path = own.path.trim_start_matches('.').to_owned());
            places.locate(error).to_string()
        })
    }

    /// None if the value is of no use.
    pub(crate) fn check(&mut self, value: &HoconValue, shape: &Shape, path: &str) -> Option<Value> {
        match (shape, value) {
            (Shape::Optional(inner), _) => self.check(value, inner, path),
            (Shape::Either(single, block), _) => {
                self.check(value, if value.is_object() { block } else { single }, path)
            }
            (Shape::List(item), HoconValue::Array(items)) => {
                let checked =
                    items.iter().enumerate().map(|(index, value)| self.check(value, item, &format!("{path}[{index}]")));
                checked.collect::<Vec<_>>().into_iter().collect()
            }
            (Shape::List(_), _) => self.fail(path, "It must be a list, such as [a, b]."),
            (Shape::Entries(item), HoconValue::Object(_)) => {
                let mut pairs = Vec::new();
                self.entries(value, item, path, "", &mut pairs);
                pairs.into_iter().collect()
            }
            (Shape::Block(block), HoconValue::Object(_)) => self.block(fields(value)?, block, path),
            (Shape::Entries(_) | Shape::Block(_), _) => self.fail(path, "It must be a block in braces."),
            (_, HoconValue::Scalar(scalar)) => match single(&scalar.raw, shape) {
                Ok(value) => Some(value),
                Err(message) => self.fail(path, message),
            },
            _ => self.fail(path, "It must be a single value."),
        }
    }

    /// Where the values are no blocks, `a.b = 1` means the key `a.b`.
    fn entries(&mut self, value: &HoconValue, item: &Shape, path: &str, prefix: &str, pairs: &mut Vec<Option<Value>>) {
        for (key, value) in fields(value).unwrap_or_default() {
            let key = format!("{prefix}{key}");
            if value.is_object() && !matches!(item, Shape::Block(_)) {
                self.entries(value, item, path, &format!("{key}."), pairs);
            } else {
                pairs.push(self.check(value, item, &format!("{path}.{key}")).map(|value| json!([key, value])));
            }
        }
    }

    fn block(&mut self, mut written: Fields<'_>, block: &Block, path: &str) -> Option<Value> {
        let mut checked = Map::new();
        let (mut settings, mut added) = (Vec::from_iter(&block.settings), None);
        if let Some(family) = &block.family {
            let chosen = self.chosen_type(&mut written, family, path)?;
            checked.insert("type".to_owned(), chosen.name.into());
            settings.extend(&chosen.settings);
            added = family.is_added(chosen.name).then_some(chosen);
        }
        let mut misspelt = Vec::new();
        for &(key, value) in written.iter().filter(|(key, _)| !settings.iter().any(|setting| names(key, &setting.key)))
        {
            let (path, keys) = (format!("{path}.{key}"), || settings.iter().map(|setting| setting.key.as_str()));
            let changing =
                fields(value).unwrap_or_default().into_iter().find(|(inner, _)| foreign::changes_results(inner));
            if let Some((inner, _)) = changing.filter(|_| foreign::only_tunes(key)) {
                let message = format!(
                    "{inner} is not supported. Use partitions, table.query, connectionInitSql or a transformer."
                );
                self.fail::<()>(&format!("{path}.{inner}"), message);
            } else if foreign::only_tunes(key) {
                self.warn(&path, "It only tunes Spark, and has no effect here.");
            } else if let Some(advice) = foreign::instead_of_key(key) {
                misspelt.extend(keys());
                self.fail::<()>(&path, format!("{key} is not supported. {advice}"));
            } else {
                misspelt.extend(closest(key, keys()));
                self.fail::<()>(&path, format!("{key} is not a setting. {}", suggest(key, keys())));
            }
        }
        let mut is_whole = true;
        for setting in settings {
            let mut spellings = written.iter().filter(|(key, _)| names(key, &setting.key));
            let value = match (spellings.next(), spellings.next()) {
                (Some((first, _)), Some((second, _))) => {
                    self.fail(&format!("{path}.{second}"), format!("{first} is the same setting. Keep one."))
                }
                (Some((key, value)), None) => self.check(value, &setting.shape, &format!("{path}.{key}")),
                _ if !setting.is_required() => self.absent(setting, path),
                _ if misspelt.contains(&setting.key.as_str()) => None,
                _ => self.fail(
                    path,
                    format!("It needs the setting {}. {}", setting.key, setting.description.replace('`', "")),
                ),
            };
            is_whole &= value.map(|value| checked.insert(setting.field.to_owned(), value)).is_some();
        }
        if let Some(Type { name, settings, .. }) = added {
            let own = settings.iter().filter_map(|own| Some((own.field.to_owned(), checked.get(own.field)?.clone())));
            let whole = [("type", "Added".into()), ("@type", json!(name)), ("@values", Value::Object(own.collect()))];
            checked.extend(whole.map(|(key, value)| (key.to_owned(), value)));
        }
        is_whole.then_some(Value::Object(checked))
    }

    fn absent(&mut self, setting: &Setting, path: &str) -> Option<Value> {
        match (setting.default, &setting.shape) {
            (Some(default), shape) => {
                single(default, shape).map_err(|fault| self.errors.push(Error::internal(fault))).ok()
            }
            (None, Shape::Flag) => Some(false.into()),
            (None, Shape::List(_) | Shape::Entries(_)) => Some(json!([])),
            (None, Shape::Block(block)) => self.block(Vec::new(), block, path),
            (None, _) => Some(Value::Null),
        }
    }

    /// Takes `type` out of the fields.
    fn chosen_type<'f>(&mut self, written: &mut Fields<'_>, family: &'f Family, path: &str) -> Option<&'f Type> {
        let choices = || family.types().iter().map(|kind| kind.name);
        let Some(index) = written.iter().position(|(key, _)| same_key(key, "type")) else {
            return match (family.types(), written.iter().find(|(key, _)| closest(key, ["type"]).is_some())) {
                ([only], _) => Some(only),
                (_, Some((key, _))) => {
                    self.fail(&format!("{path}.{key}"), format!("{key} is not a setting. Did you mean type?"))
                }
                _ => self.fail(path, format!("It needs the setting type. {}", suggest("", choices()))),
            };
        };
        let path = format!("{path}.type");
        let name = self.check(written.remove(index).1, &Shape::Text, &path)?;
        let name = name.as_str()?;
        let short = if name.starts_with(foreign::PACKAGE) { name.rsplit('.').next()? } else { name };
        let own = family.types().iter().find(|kind| names(short, kind.name));
        own.or_else(|| match foreign::instead_of_type(short) {
            Some(advice) => self.fail(&path, format!("{name} is not supported. {advice}")),
            None => self.fail(&path, format!("There is no type {name}. {}", suggest(short, choices()))),
        })
    }
}

fn single(text: &str, shape: &Shape) -> Result<Value, String> {
    if !matches!(shape, Shape::Secret) && ["###ENV#", "###FILE#", "###CLEAR#"].iter().any(|start| text.contains(start))
    {
        return Err(
            "A secret cannot be used here, where it would be shown. For a plain value write ${NAME}.".to_owned()
        );
    }
    let (value, wanted) = match shape {
        Shape::Choice(choices) => {
            let choice = choices.iter().find(|choice| same_key(text, choice));
            return choice
                .map(|&choice| choice.into())
                .ok_or_else(|| format!("It cannot be {text}. {}", suggest(text, choices.iter().copied())));
        }
        Shape::Character => {
            let text = if text == "\\t" { "\t" } else { text };
            let is_usable = text.len() == 1 && !text.contains(['\r', '\n']);
            (is_usable.then(|| text.into()), "one ASCII character, such as \";\" or \"\\t\"")
        }
        Shape::Flag => (as_config(&text.to_lowercase()).get_bool_option("value").map(Value::from), "true or false"),
        Shape::Count => (text.parse::<u32>().ok().map(Value::from), "a whole number from 0 up"),
        Shape::Number => (text.parse::<f64>().ok().filter(|number| number.is_finite()).map(Value::from), "a number"),
        Shape::Duration => {
            (crate::duration(text).map(|duration| json!(duration)), "a duration above zero, such as \"30 minutes\"")
        }
        Shape::Size => {
            let size = as_config(text).get_bytes_option("value").filter(|&size| size > 0);
            (size.map(Value::from), "a size above zero, such as \"64 MiB\"")
        }
        _ => return Ok(text.into()),
    };
    value.ok_or_else(|| format!("It must be {wanted}, and not \"{text}\"."))
}
