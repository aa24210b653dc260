//! Filters, joins and aggregates as forms. Each is stored as plain SQL, and read back from it.
//!
//! SQL counts as a form's only if the form would write it again, so that a form never drops what a person has added.

mod aggregate;
mod filter;
mod join;

use limna_model::names::is_plain_name;

pub use self::aggregate::{Aggregate, Function, Group, Measure, PERIODS};
pub use self::filter::{Condition, Filter, Test};
pub use self::join::{Join, JoinKind};

/// The names that the palette gives such steps.
pub const JOIN: &str = "join";
pub const AGGREGATE: &str = "aggregate";
/// Names the input, or the result of the step before.
pub const ROWS_SO_FAR: &str = "%{inputViewName}";
/// That of a transformer's query in an action's block.
const USUAL_MARGIN: &str = "          ";

pub trait Recipe: Sized {
    fn sql(&self) -> String;

    /// `sql` is on one line. It may give something for SQL that is not its own.
    fn guess(sql: &str) -> Option<Self>;

    fn read(sql: &str) -> Option<Self> {
        let one_line =
            |sql: &str| sql.lines().map(str::trim).filter(|line| !line.is_empty()).collect::<Vec<_>>().join(" ");
        Self::guess(&one_line(sql)).filter(|recipe| one_line(&recipe.sql()) == one_line(sql))
    }
}

fn name(name: &str) -> String {
    if is_plain_name(&name.to_ascii_lowercase()) { name.to_owned() } else { format!("`{}`", name.replace('`', "``")) }
}

fn unquoted(name: &str) -> String {
    name.strip_prefix('`')
        .and_then(|name| name.strip_suffix('`'))
        .map_or_else(|| name.to_owned(), |name| name.replace("``", "`"))
}

/// Splits where the separator is in no quotes or brackets.
fn split<'a>(sql: &'a str, separator: &str) -> Vec<&'a str> {
    let (mut parts, mut start, mut quote, mut depth, mut is_escaped) = (Vec::new(), 0, None, 0, false);
    for (at, c) in sql.char_indices() {
        match (quote, c) {
            _ if at < start || std::mem::take(&mut is_escaped) => {}
            (Some('\''), '\\') => is_escaped = true,
            (Some(open), _) => quote = quote.filter(|_| c != open),
            (None, _) if depth == 0 && sql[at..].starts_with(separator) => {
                parts.push(&sql[start..at]);
                start = at + separator.len();
            }
            (None, '\'' | '`') => quote = Some(c),
            (None, '(') => depth += 1,
            (None, ')') => depth -= 1,
            _ => {}
        }
    }
    parts.push(&sql[start..]);
    parts
}

fn split_once<'a>(sql: &'a str, separator: &str) -> Option<(&'a str, &'a str)> {
    let first = split(sql, separator)[0];
    Some((first, sql.get(first.len() + separator.len()..)?))
}

/// Within a string, spaces at the start of a line count.
fn has_spread_string(sql: &str) -> bool {
    sql.lines().any(|line| line.split("--").next().unwrap_or_default().matches('\'').count() % 2 == 1)
}

fn margin_of(written: &str) -> Option<&str> {
    let margins = written
        .lines()
        .filter(|line| !line.trim().is_empty())
        .map(|line| &line[..line.len() - line.trim_start_matches([' ', '\t']).len()]);
    margins
        .min_by_key(|margin| margin.len())
        .filter(|_| written.starts_with(['\n', '\r']) && !has_spread_string(written))
}

/// A query as an editor shows it, without the indentation that it has in its file.
pub fn without_margin(written: &str) -> String {
    let Some(margin) = margin_of(written) else { return written.to_owned() };
    let lines: Vec<&str> =
        written.trim_end().lines().skip(1).map(|line| line.get(margin.len()..).unwrap_or_default()).collect();
    lines.join("\n")
}

/// Indented as it was `before`, so that its diff has only the lines that changed.
pub fn with_margin(sql: &str, before: Option<&str>) -> String {
    let known = before.and_then(|before| {
        Some((margin_of(before)?, before.rsplit('\n').next().filter(|last| last.trim().is_empty())?))
    });
    let is_as_it_is = known.is_none() && (!sql.contains('\n') || before.is_some_and(|before| before.contains('\n')));
    if is_as_it_is || has_spread_string(sql) {
        return sql.to_owned();
    }
    let (margin, last) = known.unwrap_or((USUAL_MARGIN, &USUAL_MARGIN[2..]));
    let lines: String = sql
        .trim_end()
        .lines()
        .map(|line| if line.is_empty() { "\n".to_owned() } else { format!("\n{margin}{line}") })
        .collect();
    format!("{lines}\n{last}")
}

#[cfg(test)]
mod tests {
    use super::*;

    const AWKWARD: [&str; 5] = ["speed", "Order", "a, b` AS (c", "x AND y", "höhe"];

    #[test]
    fn each_form_is_read_back_from_its_sql_whatever_the_names() {
        for (column, value) in AWKWARD.into_iter().zip(["-1.5", "it's \\ AND 'so'", "", "%_", "1; drop"]) {
            let own = || column.to_owned();
            let condition = |test| Condition::new(column, test, value, column == "speed");
            let filter = Filter { conditions: Test::ALL.map(condition).into(), needs_all: value.is_empty() };
            assert_eq!(Filter::read(&filter.sql()), Some(filter));

            let (keys, columns) = (vec![(own(), own()); 2], vec![(own(), own()), (own(), "other".into())]);
            let join = Join { left: ROWS_SO_FAR.into(), right: "select".into(), kind: JoinKind::Left, keys, columns };
            assert_eq!(Join::read(&with_margin(&join.sql(), None)), Some(join));

            let groups = [None, Some("day")].map(|period| Group { column: own(), period }).into();
            let measures = Function::ALL.map(|function| Measure::new(function, column)).into();
            let aggregate = Aggregate { groups, measures };
            assert_eq!(Aggregate::read(&aggregate.sql()), Some(aggregate));
        }
    }

    #[test]
    fn sql_that_says_more_than_a_form_can_is_left_alone() {
        assert_eq!(Filter::read("speed > 2 * limit"), None);
        assert_eq!(Filter::read("a = 1 AND b = 2 OR c = 3"), None);
        assert_eq!(Aggregate::read("SELECT count(*) AS n FROM %{inputViewName} WHERE a > 1"), None);
        assert_eq!(Join::read("SELECT a.* FROM x AS a JOIN y AS b ON a.k = b.k AND a.t > b.t"), None);
    }

    #[test]
    fn an_edit_of_a_query_keeps_its_other_lines() {
        let written = "\n      select a\n\n        from b\n    ";
        assert_eq!(without_margin(written), "select a\n\n  from b");
        assert_eq!(with_margin("select c\n\n  from b", Some(written)), written.replace('a', "c"));
        assert_eq!(with_margin("select 'a\nb'", Some(written)), "select 'a\nb'");
    }
}
