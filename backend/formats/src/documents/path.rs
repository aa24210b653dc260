//! Reaches into JSON text without building its values, so that numbers keep their spelling.

use std::borrow::Cow;
use std::fmt;

use limna_model::{Error, Result};
use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

/// A name, and the text that spells its value.
pub type Member<'a> = (Cow<'a, str>, &'a str);

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Step {
    /// In any case, if no member is spelled so.
    Name(String),
    /// From 1, or from the end if negative, as in a list.
    Place(i64),
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Path(pub Vec<Step>);

impl Step {
    pub fn find<'a>(&self, document: &'a str) -> Option<&'a str> {
        match self {
            Self::Name(name) => {
                let members = members(document).ok()?;
                let in_any_case = || members.iter().find(|(own, _)| own.eq_ignore_ascii_case(name));
                members.iter().rfind(|(own, _)| own == name).or_else(in_any_case).map(|(_, value)| *value)
            }
            &Self::Place(place) => {
                let (items, distance) = (items(document)?, usize::try_from(place.unsigned_abs()).ok()?);
                items.get(if place < 0 { items.len().checked_sub(distance) } else { distance.checked_sub(1) }?).copied()
            }
        }
    }
}

impl Path {
    /// Such as `legs[1].port` or `"max speed".value`.
    pub fn parse(text: &str) -> Result<Self> {
        let (mut steps, mut rest) = (Vec::new(), text);
        while !rest.is_empty() {
            let next = if let Some(inner) = rest.strip_prefix('[') {
                inner.split_once(']').and_then(|(place, after)| Some((Step::Place(place.parse().ok()?), after)))
            } else if let Some(inner) = rest.strip_prefix('"') {
                inner.split_once('"').map(|(name, after)| (Step::Name(name.to_owned()), after))
            } else {
                let (name, after) = rest.split_at(rest.find(['.', '[']).unwrap_or(rest.len()));
                (!name.is_empty()).then(|| (Step::Name(name.to_owned()), after))
            };
            let (step, after) = next.ok_or_else(|| {
                Error::invalid(format!("\"{text}\" is not a path. Write it as vessel.flag or legs[1].port."))
            })?;
            steps.push(step);
            rest = after.strip_prefix('.').unwrap_or(after);
        }
        Ok(Self(steps))
    }

    pub fn of_names(names: &[String]) -> Self {
        Self(names.iter().cloned().map(Step::Name).collect())
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.iter().filter_map(|step| if let Step::Name(name) = step { Some(name.as_str()) } else { None })
    }

    pub fn find<'a>(&self, document: &'a str) -> Option<&'a str> {
        self.0.iter().try_fold(document, |inner, step| step.find(inner))
    }
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, step) in self.0.iter().enumerate() {
            let dot = if index > 0 { "." } else { "" };
            match step {
                Step::Place(place) => write!(f, "[{place}]")?,
                Step::Name(name) if name.is_empty() || name.contains(['.', '[']) => write!(f, "{dot}\"{name}\"")?,
                Step::Name(name) => write!(f, "{dot}{name}")?,
            }
        }
        Ok(())
    }
}

/// A string without its quotes, and any other value as it is written.
pub fn as_text(value: &str) -> Option<Cow<'_, str>> {
    match value {
        "null" => None,
        quoted if quoted.starts_with('"') => serde_json::from_str(quoted).ok().map(Cow::Owned),
        other => Some(Cow::Borrowed(other)),
    }
}

pub fn items(array: &str) -> Option<Vec<&str>> {
    Some(serde_json::from_str::<Vec<&RawValue>>(array).ok()?.into_iter().map(RawValue::get).collect())
}

/// In their order, and with those that are there twice.
pub fn members(object: &str) -> serde_json::Result<Vec<Member<'_>>> {
    #[derive(serde::Deserialize)]
    struct Name<'a>(#[serde(borrow)] Cow<'a, str>);

    struct Members<'a>(Vec<Member<'a>>);

    impl<'a> Deserialize<'a> for Members<'a> {
        fn deserialize<D: Deserializer<'a>>(deserializer: D) -> Result<Self, D::Error> {
            deserializer.deserialize_map(Self(Vec::with_capacity(16)))
        }
    }

    impl<'a> Visitor<'a> for Members<'a> {
        type Value = Self;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("an object")
        }

        fn visit_map<A: MapAccess<'a>>(mut self, mut map: A) -> Result<Self, A::Error> {
            while let Some((Name(name), value)) = map.next_entry::<Name<'a>, &'a RawValue>()? {
                self.0.push((name, value.get()));
            }
            Ok(self)
        }
    }

    serde_json::from_str(object).map(|Members(members)| members)
}
