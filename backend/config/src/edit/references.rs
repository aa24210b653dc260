//! Where settings mention a data object or connection.

use limna_model::settings::{Holds, Shape};
use limna_model::wire::{Key, Section};
use serde_json::Value as Json;

use crate::outline::fitting;

pub(super) enum Mention<'a> {
    Id(Section, &'a str),
    Sql(&'a str),
    /// The key of a query, which names its result.
    Result(&'a str),
}

/// Each with its path in `value`, in the order written.
pub(super) fn mentions<'a>(value: &'a Json, shape: &Shape) -> Vec<(Vec<Key>, Mention<'a>)> {
    fn collect<'a>(
        value: &'a Json,
        shape: &Shape,
        holds: Option<Holds>,
        path: &[Key],
        found: &mut Vec<(Vec<Key>, Mention<'a>)>,
    ) {
        let below = |key: Key| [path, &[key]].concat();
        match (value, fitting(shape, value.is_object()), holds) {
            (Json::String(sql), Shape::Sql, _) => found.push((path.to_vec(), Mention::Sql(sql))),
            (Json::String(id), _, Some(Holds::Object)) => {
                found.push((path.to_vec(), Mention::Id(Section::DataObjects, id)))
            }
            (Json::String(id), _, Some(Holds::Connection)) => {
                found.push((path.to_vec(), Mention::Id(Section::Connections, id)))
            }
            (Json::Array(items), Shape::List(item), _) => {
                items
                    .iter()
                    .enumerate()
                    .for_each(|(index, value)| collect(value, item, holds, &below(index.into()), found));
            }
            (Json::Object(fields), Shape::Entries(item), _) => {
                for (key, value) in fields {
                    collect(value, item, None, &below(key.as_str().into()), found);
                    let names_results =
                        path.last().is_some_and(|last| ["code".into(), "sqlCode".into()].contains(last));
                    found.extend(names_results.then(|| (below(key.as_str().into()), Mention::Result(key))));
                }
            }
            (Json::Object(_), Shape::Block(block), _) => {
                for setting in block.settings_of(value["type"].as_str().unwrap_or_default()) {
                    collect(
                        &value[&setting.key],
                        &setting.shape,
                        setting.holds,
                        &below(setting.key.as_str().into()),
                        found,
                    );
                }
            }
            _ => {}
        }
    }
    let mut found = Vec::new();
    collect(value, shape, None, &[], &mut found);
    found
}
