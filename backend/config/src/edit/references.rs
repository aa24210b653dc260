//! Where settings mention a data object or connection, and how they read once it has another id.

use limna_model::names::{is_plain_name, same_id, sql_name};
use limna_model::settings::{Holds, Shape};
use limna_model::wire::{Key, Section};
use serde_json::Value as Json;

use crate::outline::fitting;

const VIEW_SUFFIX: &str = "_sdltemp";
const VIEW_TOKEN: &str = "inputviewname_";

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

/// Words, quoted names, strings, comments and single marks, which together are all of the text.
fn tokens(sql: &str) -> Vec<&str> {
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    let (mut tokens, mut rest) = (Vec::new(), sql);
    while let Some(first) = rest.chars().next() {
        let through =
            |from: usize, closer: &str| rest[from..].find(closer).map_or(rest.len(), |at| from + at + closer.len());
        let length = match first {
            '-' if rest.starts_with("--") => through(2, "\n"),
            '/' if rest.starts_with("/*") => through(2, "*/"),
            '%' if rest.starts_with("%{") => through(2, "}"),
            '`' => through(1, "`"),
            '\'' | '"' => {
                let mut is_escaped = false;
                let closes = |c: char| !std::mem::replace(&mut is_escaped, c == '\\') && c == first;
                rest[1..].find(closes).map_or(rest.len(), |at| at + 2)
            }
            _ if is_word(first) => rest.find(|c| !is_word(c)).unwrap_or(rest.len()),
            _ => first.len_utf8(),
        };
        tokens.push(&rest[..length]);
        rest = &rest[length..];
    }
    tokens
}

/// Renames a table in Spark SQL. A column, alias or string that is spelt the same stays.
pub(super) fn rename_table(sql: &str, old: &str, new: &str) -> String {
    const ENDS_FROM: [&str; 10] =
        ["where", "group", "having", "order", "limit", "select", "window", "qualify", "lateral", "values"];
    let mut texts: Vec<String> = tokens(sql).into_iter().map(str::to_owned).collect();
    let is_blank = |text: &str| text.trim().is_empty() || text.starts_with("--") || text.starts_with("/*");
    let words: Vec<(usize, String)> = texts
        .iter()
        .enumerate()
        .filter(|(_, text)| !is_blank(text))
        .map(|(at, text)| (at, text.to_lowercase()))
        .collect();
    let word = |at: usize, back: usize| {
        at.checked_sub(back).and_then(|at| words.get(at)).map_or("", |(_, word)| word.as_str())
    };
    let renamed = |word: &str| {
        let name = word.trim_matches('`');
        let (id, suffix) = name.strip_suffix(VIEW_SUFFIX).map_or((name, ""), |id| (id, VIEW_SUFFIX));
        let name = sql_name(new) + suffix;
        let needs_quotes = word.starts_with('`') || !is_plain_name(&name);
        same_id(id, old).then(|| if needs_quotes { format!("`{name}`") } else { name })
    };
    // For each open bracket: whether its query has begun, and is in its FROM.
    let (mut levels, mut qualifiers, mut is_read) = (vec![(false, false)], Vec::new(), false);
    for (at, (place, own)) in words.iter().enumerate() {
        let (is_query, is_in_from) = levels.last().copied().unwrap_or_default();
        let mut set_level = |level| levels.last_mut().into_iter().for_each(|last| *last = level);
        match own.as_str() {
            "(" => levels.push((false, false)),
            ")" => drop(levels.pop()),
            "from" if word(at, 1) != "distinct" => set_level((is_query, is_query)),
            _ if ENDS_FROM.contains(&own.as_str()) => set_level((is_query || own == "select", false)),
            _ => {}
        }
        let has_zone = word(at, 1) == "." && limna_model::Zone::from_name(word(at, 2)).is_some();
        let lead = word(at, if has_zone { 3 } else { 1 });
        let in_token = own.strip_prefix("%{").and_then(|token| token.strip_prefix(VIEW_TOKEN)?.strip_suffix('}'));
        let is_argument = matches!((word(at, 2), word(at, 1)), ("fixes" | "valid_fixes", "(") | ("inputsubfeeds", "["));
        if in_token.is_some_and(|id| same_id(id, old)) {
            texts[*place] = format!("%{{inputViewName_{new}}}");
        } else if is_argument && same_id(own.trim_matches(['\'', '"']), old) {
            texts[*place] = format!("'{new}'");
        } else if let Some(name) = renamed(own) {
            if (word(at, 2), word(at, 1)) == ("inputsubfeeds", ".") {
                texts[*place] = name;
            } else if lead == "join" || (is_in_from && ["from", ","].contains(&lead)) {
                (texts[*place], is_read) = (name, true);
            } else if word(at + 1, 0) == "." && word(at, 1) != "." {
                qualifiers.push((*place, name));
            }
        }
    }
    // As an alias or the name of a WITH query it hides the table.
    let is_alias = |(at, (place, own)): (usize, &(usize, String))| {
        let follows_table =
            word(at, 1) == "as" && ["from", "join"].contains(&word(at, 3)) || ["from", "join"].contains(&word(at, 2));
        renamed(own).is_some() && texts[*place].to_lowercase() == *own && follows_table && word(at + 1, 0) != "."
    };
    let is_own_query = |at: usize| renamed(word(at, 0)).is_some() && (word(at + 1, 0), word(at + 2, 0)) == ("as", "(");
    if (0..words.len()).any(is_own_query) {
        return sql.to_owned();
    }
    if is_read && !words.iter().enumerate().any(is_alias) {
        qualifiers.into_iter().for_each(|(place, name)| texts[place] = name);
    }
    texts.concat()
}

#[cfg(test)]
mod tests {
    use super::rename_table;

    #[test]
    fn only_the_table_is_renamed() {
        let cases = [
            ("select speed from speed", "select speed from new_pace"),
            (
                "SELECT Speed.speed, 'speed' FROM Speed -- speed",
                "SELECT new_pace.speed, 'speed' FROM new_pace -- speed",
            ),
            (
                "select 1 from a, `speed` s join adjusted.speed_sdltemp",
                "select 1 from a, `new_pace` s join adjusted.new_pace_sdltemp",
            ),
            (
                "select a, speed from (select * from speed) group by a, speed",
                "select a, speed from (select * from new_pace) group by a, speed",
            ),
            (
                "select extract(day from speed) from b where c is distinct from speed",
                "select extract(day from speed) from b where c is distinct from speed",
            ),
            ("select speed.knots from ships", "select speed.knots from ships"),
            ("select speed.a from speed speed", "select speed.a from new_pace speed"),
            ("with speed as (select 1) select * from speed", "with speed as (select 1) select * from speed"),
            (
                "select * from fixes('speed'), %{inputViewName_speed}",
                "select * from fixes('new-pace'), %{inputViewName_new-pace}",
            ),
            (
                "!inputSubFeeds['speed'].isSkipped or inputSubFeeds.speed.isSkipped",
                "!inputSubFeeds['new-pace'].isSkipped or inputSubFeeds.new_pace.isSkipped",
            ),
        ];
        for (sql, expected) in cases {
            assert_eq!(rename_table(sql, "speed", "new-pace"), expected);
        }
    }
}
