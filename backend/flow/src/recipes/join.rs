use limna_model::names::sql_name;

use super::{ROWS_SO_FAR, Recipe, name, split, split_once, unquoted};

/// All columns of the left side, and some of the right.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Join {
    /// SQL names, or [`ROWS_SO_FAR`].
    pub left: String,
    pub right: String,
    pub kind: JoinKind,
    /// A column of each side.
    pub keys: Vec<(String, String)>,
    /// Of the right side, each with the name that it gets.
    pub columns: Vec<(String, String)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum JoinKind {
    Inner,
    Left,
    Anti,
}

impl JoinKind {
    pub const ALL: [Self; 3] = [Self::Inner, Self::Left, Self::Anti];

    pub fn label(self) -> &'static str {
        match self {
            Self::Inner => "Rows that match",
            Self::Left => "All rows, matched or not",
            Self::Anti => "Rows with no match",
        }
    }

    fn sql(self) -> &'static str {
        match self {
            Self::Inner => "JOIN",
            Self::Left => "LEFT JOIN",
            Self::Anti => "LEFT ANTI JOIN",
        }
    }
}

impl Recipe for Join {
    fn sql(&self) -> String {
        let table = |id: &str| if id == ROWS_SO_FAR { id.to_owned() } else { name(&sql_name(id)) };
        let column = |(own, new): &(String, String)| {
            format!(",\n  b.{}{}", name(own), if own == new { String::new() } else { format!(" AS {}", name(new)) })
        };
        let columns: String = self.columns.iter().filter(|_| self.kind != JoinKind::Anti).map(column).collect();
        let keys: Vec<String> =
            self.keys.iter().map(|(left, right)| format!("a.{} = b.{}", name(left), name(right))).collect();
        let (left, right) = (table(&self.left), table(&self.right));
        format!("SELECT\n  a.*{columns}\nFROM {left} AS a\n{} {right} AS b ON {}", self.kind.sql(), keys.join(" AND "))
    }

    fn guess(sql: &str) -> Option<Self> {
        let (columns, rest) = split_once(sql.strip_prefix("SELECT ")?, " FROM ")?;
        let (left, rest) = split_once(rest, " AS a ")?;
        let (kind, rest) =
            JoinKind::ALL.into_iter().find_map(|kind| Some((kind, rest.strip_prefix(kind.sql())?.trim_start())))?;
        let (right, keys) = split_once(rest, " AS b ON ")?;
        let key = |key: &str| {
            split_once(key.strip_prefix("a.")?, " = b.").map(|(left, right)| (unquoted(left), unquoted(right)))
        };
        let column = |item: &str| {
            let item = item.strip_prefix("b.")?;
            let (own, new) = split_once(item, " AS ").unwrap_or((item, item));
            Some((unquoted(own), unquoted(new)))
        };
        Some(Self {
            left: unquoted(left),
            right: unquoted(right),
            kind,
            keys: split(keys, " AND ").into_iter().map(key).collect::<Option<_>>()?,
            columns: split(columns, ", ").into_iter().skip(1).map(column).collect::<Option<_>>()?,
        })
    }
}
