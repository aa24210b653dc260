//! How each database spells names and values. All of a user's text passes through here on its way into a statement.

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::datatypes::DataType;
use limna_model::{Error, Result};
use limna_storage::value_text;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Dialect {
    Postgres,
    MySql,
    Sqlite,
}

fn hex(bytes: &[u8]) -> String {
    let digit = |half: u8| char::from(b"0123456789abcdef"[usize::from(half)]);
    bytes.iter().flat_map(|byte| [digit(byte >> 4), digit(byte & 15)]).collect()
}

impl Dialect {
    pub(super) fn name(self, name: &str) -> String {
        // SQLite reads an unknown name in double quotes as text.
        let quote = if self == Self::Postgres { "\"" } else { "`" };
        format!("{quote}{}{quote}", name.replace(quote, &quote.repeat(2)))
    }

    pub(super) fn names<'a>(self, names: impl IntoIterator<Item = &'a String>) -> String {
        names.into_iter().map(|name| self.name(name)).collect::<Vec<_>>().join(", ")
    }

    /// Means the same whatever the server's settings for backslashes are.
    pub(super) fn text(self, text: &str) -> Result<String> {
        Ok(match self {
            Self::Postgres if text.contains('\0') => {
                return Err(Error::invalid("PostgreSQL cannot hold the character 0 in text. Replace it in the query."));
            }
            Self::Postgres => format!("E'{}'", text.replace('\\', "\\\\").replace('\'', "''")),
            Self::MySql if text.contains(['\\', '\0']) => format!("_utf8mb4 X'{}'", hex(text.as_bytes())),
            Self::Sqlite if text.contains('\0') => format!("CAST(X'{}' AS TEXT)", hex(text.as_bytes())),
            Self::MySql | Self::Sqlite => format!("'{}'", text.replace('\'', "''")),
        })
    }

    pub(super) fn value(self, array: &ArrayRef, row: usize) -> Result<String> {
        if let Some(bytes) = array.as_binary_opt::<i32>().filter(|_| array.is_valid(row)) {
            let digits = hex(bytes.value(row));
            return Ok(if self == Self::Postgres { format!("E'\\\\x{digits}'") } else { format!("X'{digits}'") });
        }
        let Some(text) = value_text(array, row)? else { return Ok("NULL".to_owned()) };
        let is_finite = !["NaN", "inf", "-inf"].contains(&text.as_str());
        match array.data_type() {
            DataType::Boolean => Ok(text),
            DataType::Timestamp(..) if self == Self::Postgres => self.text(&format!("{text}+00")),
            number if number.is_numeric() && is_finite => Ok(text),
            number if number.is_numeric() && self != Self::Postgres => Err(Error::invalid(format!(
                "This database cannot hold the number {text}. Replace it in the query, as with nanvl."
            ))),
            _ => self.text(&text),
        }
    }

    /// Gives the name and type of each column, and no row if there is no such table.
    pub(super) fn columns_query(self, quoted_table: &str, db: Option<&str>, table: &str) -> Result<String> {
        Ok(match self {
            Self::Postgres => format!(
                "SELECT attname, format_type(atttypid, atttypmod) FROM pg_attribute \
                 WHERE attrelid = to_regclass({}) AND attnum > 0 AND NOT attisdropped ORDER BY attnum",
                self.text(quoted_table)?
            ),
            Self::MySql => format!(
                "SELECT column_name, column_type FROM information_schema.columns \
                 WHERE table_schema = {} AND table_name = {} ORDER BY ordinal_position",
                db.map_or_else(|| Ok("database()".to_owned()), |db| self.text(db))?,
                self.text(table)?
            ),
            Self::Sqlite => format!("SELECT name, type FROM pragma_table_xinfo({}) ORDER BY cid", self.text(table)?),
        })
    }
}
