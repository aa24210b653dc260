use super::{Recipe, name, split, split_once, unquoted};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Filter {
    pub conditions: Vec<Condition>,
    /// Or else any.
    pub needs_all: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Condition {
    pub column: String,
    pub test: Test,
    pub value: String,
    is_quoted: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Test {
    pub label: &'static str,
    /// What stands before the column, after it, and after the value if there is one.
    sql: (&'static str, &'static str, Option<&'static str>),
}

impl Test {
    pub const ALL: [Self; 10] = [
        Self { label: "is", sql: ("", " = ", Some("")) },
        Self { label: "is not", sql: ("", " <> ", Some("")) },
        Self { label: "is over", sql: ("", " > ", Some("")) },
        Self { label: "is at least", sql: ("", " >= ", Some("")) },
        Self { label: "is under", sql: ("", " < ", Some("")) },
        Self { label: "is at most", sql: ("", " <= ", Some("")) },
        Self { label: "contains", sql: ("contains(", ", ", Some(")")) },
        Self { label: "starts with", sql: ("startswith(", ", ", Some(")")) },
        Self { label: "is null", sql: ("", " IS NULL", None) },
        Self { label: "is not null", sql: ("", " IS NOT NULL", None) },
    ];

    pub fn has_value(self) -> bool {
        self.sql.2.is_some()
    }
}

fn is_literal(value: &str) -> bool {
    ["true", "false"].contains(&value) || value.parse::<f64>().is_ok_and(f64::is_finite)
}

impl Condition {
    /// `is_numeric` is also for a column of true and false. Any other value is text, and never SQL.
    pub fn new(column: &str, test: Test, value: &str, is_numeric: bool) -> Self {
        let value = if test.has_value() { value } else { "" };
        let is_quoted = test.has_value() && !(is_numeric && is_literal(value) && test.sql.0.is_empty());
        Self { column: column.to_owned(), test, value: value.to_owned(), is_quoted }
    }

    fn sql(&self) -> String {
        let (before, between, after) = self.test.sql;
        let quoted = || format!("'{}'", self.value.replace('\\', "\\\\").replace('\'', "\\'"));
        let value = if self.is_quoted { quoted() } else { self.value.clone() };
        format!("{before}{}{between}{value}{}", name(&self.column), after.unwrap_or_default())
    }

    fn guess(sql: &str) -> Option<Self> {
        let read = |test: Test| {
            let (before, between, after) = test.sql;
            let (column, value) =
                split_once(sql.strip_prefix(before)?.strip_suffix(after.unwrap_or_default())?, between)?;
            let text = value.strip_prefix('\'').and_then(|value| value.strip_suffix('\''));
            let plain =
                text.map(|text| text.split("\\\\").map(|part| part.replace("\\'", "'")).collect::<Vec<_>>().join("\\"));
            Some(Self::new(&unquoted(column), test, plain.as_deref().unwrap_or(value), text.is_none()))
        };
        Test::ALL.into_iter().filter_map(read).find(|condition| condition.sql() == sql)
    }
}

impl Recipe for Filter {
    fn sql(&self) -> String {
        let conditions: Vec<String> = self.conditions.iter().map(Condition::sql).collect();
        if conditions.is_empty() {
            "true".to_owned()
        } else {
            conditions.join(if self.needs_all { " AND " } else { " OR " })
        }
    }

    fn guess(sql: &str) -> Option<Self> {
        let needs_all = split(sql, " OR ").len() == 1;
        let parts = split(sql, if needs_all { " AND " } else { " OR " }).into_iter().filter(|part| *part != "true");
        Some(Self { conditions: parts.map(Condition::guess).collect::<Option<_>>()?, needs_all })
    }
}
