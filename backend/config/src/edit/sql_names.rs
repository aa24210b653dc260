//! Renames a table in Spark SQL, and leaves the rest of the text as it is.

use limna_model::Zone;
use limna_model::names::{is_plain_name, same_id, sql_name};

const VIEW_SUFFIX: &str = "_sdltemp";
const VIEW_TOKEN: &str = "%{inputviewname_";
const TABLE_FUNCTIONS: [&str; 6] =
    ["fixes", "valid_fixes", "tracks", "fence_events", "proximity_events", "silence_events"];
const ENDS_FROM: [&str; 9] = ["where", "group", "having", "order", "limit", "window", "qualify", "lateral", "values"];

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

/// Of a query, or of a bracket in it.
#[derive(Clone, Copy, Default)]
struct Level {
    is_query: bool,
    is_in_from: bool,
    /// The bracket holds a `WITH` query of the table's name, which hides the table from there on.
    hides_table: bool,
}

/// A column, alias or string that is spelt the same stays.
pub(super) fn rename_table(sql: &str, old: &str, new: &str) -> String {
    let mut texts: Vec<String> = tokens(sql).into_iter().map(str::to_owned).collect();
    let is_blank = |text: &str| text.trim().is_empty() || text.starts_with("--") || text.starts_with("/*");
    let words = texts.iter().enumerate().filter(|(_, text)| !is_blank(text));
    let words: Vec<(usize, String)> = words.map(|(place, text)| (place, text.to_lowercase())).collect();
    let word = |at: usize, back: usize| {
        at.checked_sub(back).and_then(|at| words.get(at)).map_or("", |(_, word)| word.as_str())
    };
    let renamed = |word: &str| {
        let name = word.trim_matches('`');
        let (id, suffix) = name.strip_suffix(VIEW_SUFFIX).map_or((name, ""), |id| (id, VIEW_SUFFIX));
        let name = sql_name(new) + suffix;
        same_id(id, old)
            .then(|| if word.starts_with('`') || !is_plain_name(&name) { format!("`{name}`") } else { name })
    };
    let (mut level, mut outer, mut qualifiers) = (Level::default(), Vec::new(), Vec::new());
    let (mut is_read, mut is_alias, mut is_hidden) = (false, false, false);
    for (at, (place, own)) in words.iter().enumerate() {
        let has_zone = word(at, 1) == "." && Zone::from_name(word(at, 2)).is_some();
        let is_table = level.is_in_from && ["from", "join", ",", "("].contains(&word(at, if has_zone { 3 } else { 1 }));
        match own.as_str() {
            "(" => {
                let hides_table = word(at, 1) == "as" && renamed(word(at, 2)).is_some();
                outer.push(std::mem::replace(&mut level, Level { is_query: false, is_in_from: is_table, hides_table }));
            }
            ")" => is_hidden |= std::mem::replace(&mut level, outer.pop().unwrap_or_default()).hides_table,
            "select" => (level.is_query, level.is_in_from) = (true, false),
            "from" if word(at, 1) != "distinct" => level.is_in_from = level.is_query,
            "join" => level.is_in_from = true,
            _ if ENDS_FROM.contains(&own.as_str()) => level.is_in_from = false,
            _ => {}
        }
        let is_argument = (TABLE_FUNCTIONS.contains(&word(at, 2)) && word(at, 1) == "(")
            || (word(at, 2), word(at, 1)) == ("inputsubfeeds", "[")
            || (word(at, 4), word(at, 1)) == ("fence_events", ",");
        if own.strip_prefix(VIEW_TOKEN).is_some_and(|id| same_id(id.trim_end_matches('}'), old)) {
            texts[*place] = format!("%{{inputViewName_{new}}}");
        } else if is_argument && same_id(own.trim_matches(['\'', '"']), old) {
            texts[*place] = format!("'{new}'");
        } else if let Some(name) = renamed(own) {
            let after_table =
                |back: usize| word(at, back) == ")" || ["from", "join", ","].contains(&word(at, back + 1));
            match (word(at, 1), word(at + 1, 0)) {
                (".", _) if word(at, 2) == "inputsubfeeds" => texts[*place] = name,
                _ if is_table && !is_hidden => (texts[*place], is_read) = (name, true),
                (before, ".") if before != "." => qualifiers.push((*place, name)),
                (before, _) => {
                    is_alias |= is_table || (level.is_in_from && after_table(if before == "as" { 2 } else { 1 }))
                }
            }
        }
    }
    if is_read && !is_alias {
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
                "select * from fence_events('speed', 'speed') [now], speed [last 1]",
                "select * from fence_events('new-pace', 'new-pace') [now], new_pace [last 1]",
            ),
            (
                "!inputSubFeeds['speed'].isSkipped or inputSubFeeds.speed.isSkipped",
                "!inputSubFeeds['new-pace'].isSkipped or inputSubFeeds.new_pace.isSkipped",
            ),
            (
                "with speed as (select * from speed) select speed.a from speed",
                "with speed as (select * from new_pace) select speed.a from speed",
            ),
            ("select speed.a from (select * from speed) speed", "select speed.a from (select * from new_pace) speed"),
            (
                "select coalesce(speed, 1) from (speed a join speed b using (speed))",
                "select coalesce(speed, 1) from (new_pace a join new_pace b using (speed))",
            ),
        ];
        for (sql, expected) in cases {
            assert_eq!(rename_table(sql, "speed", "new-pace"), expected);
        }
    }
}
