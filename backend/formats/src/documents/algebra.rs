//! Documents from documents. Values that are passed on keep their spelling, so no long number is rounded.

use std::borrow::Cow;
use std::collections::HashMap;

use serde_json::Value;

use super::{Member, Path, items, members};
use crate::limits::MAX_NESTING;

pub(crate) fn object<'a, V: AsRef<str>>(members: impl IntoIterator<Item = (&'a str, V)>) -> String {
    let member = |(name, value): (&str, V)| format!("{}:{}", Value::from(name), value.as_ref());
    format!("{{{}}}", members.into_iter().map(member).collect::<Vec<_>>().join(","))
}

fn by_name<'a>(members: &'a [Member<'a>]) -> HashMap<&'a str, &'a str> {
    members.iter().map(|(name, value)| (name.as_ref(), *value)).collect()
}

/// The members of both, with objects merged in turn. Wherever else both have a value, the second's stands.
pub fn merge(first: &str, second: &str) -> String {
    merge_within(first, second, MAX_NESTING)
}

fn merge_within(first: &str, second: &str, levels: usize) -> String {
    let (Ok(ours), Ok(theirs), 1..) = (members(first), members(second), levels) else {
        return second.trim().to_owned();
    };
    let (known, others) = (by_name(&ours), by_name(&theirs));
    let merged = ours.iter().map(|(name, value)| match others.get(name.as_ref()) {
        Some(other) => (name.as_ref(), Cow::Owned(merge_within(value, other, levels - 1))),
        None => (name.as_ref(), Cow::Borrowed(*value)),
    });
    let new = theirs.iter().filter(|(name, _)| !known.contains_key(name.as_ref()));
    object(merged.chain(new.map(|(name, value)| (name.as_ref(), Cow::Borrowed(*value)))))
}

/// `inner` in place of what `outer` has at the path. None if something other than an object is in the way.
pub fn nest(outer: &str, path: &Path, inner: &str) -> Option<String> {
    fn at(outer: &str, names: &[&str], inner: &str) -> Option<String> {
        let Some((&name, rest)) = names.split_first() else { return Some(inner.trim().to_owned()) };
        let mut own = members(if outer == "null" { "{}" } else { outer }).ok()?;
        let place = own.iter().position(|(known, _)| known == name).unwrap_or_else(|| {
            own.push((name.into(), "{}"));
            own.len() - 1
        });
        let nested = at(own[place].1, rest, inner)?;
        Some(object(
            own.iter()
                .enumerate()
                .map(|(index, (name, value))| (name.as_ref(), if index == place { &nested } else { *value })),
        ))
    }
    let names: Vec<&str> = path.names().collect();
    (names.len() == path.0.len() && names.len() <= MAX_NESTING).then(|| at(outer, &names, inner))?
}

/// Whether `whole` has each member of `part`, and for each item of a list one that includes it.
pub fn includes(whole: &str, part: &str) -> bool {
    includes_within(whole.trim(), part.trim(), MAX_NESTING)
}

fn includes_within(whole: &str, part: &str, levels: usize) -> bool {
    let inner = |whole: &str, part: &str| levels > 0 && includes_within(whole, part, levels - 1);
    if let (Ok(ours), Ok(theirs)) = (members(whole), members(part)) {
        let known = by_name(&ours);
        return theirs.iter().all(|(name, part)| known.get(name.as_ref()).is_some_and(|whole| inner(whole, part)));
    }
    if let (Some(ours), Some(theirs)) = (items(whole), items(part)) {
        return theirs.iter().all(|part| ours.iter().any(|whole| inner(whole, part)));
    }
    match (serde_json::from_str(whole), serde_json::from_str(part)) {
        // `1` is `1.0`, but two long ids are not the same because one double stands for both.
        (Ok(Value::Number(a)), Ok(Value::Number(b))) => {
            let has_fraction = [whole, part].iter().any(|own| own.contains(['.', 'e', 'E']));
            if has_fraction { a.as_f64() == b.as_f64() } else { whole == part }
        }
        (Ok(a), Ok(b)) => a == b,
        _ => false,
    }
}
