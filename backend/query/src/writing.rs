//! The two statements that write, both only in the research zone.

use datafusion::sql::sqlparser::dialect::GenericDialect;
use datafusion::sql::sqlparser::tokenizer::{Location, Token, Tokenizer};
use limna_model::Zone;

use crate::engine::check_length;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IfExists {
    Refuse,
    Replace,
    Keep,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Writing {
    /// `query` has blanks for all before it, so that an error points into the statement.
    Create {
        name: String,
        if_exists: IfExists,
        query: String,
    },
    Drop {
        name: String,
        may_be_missing: bool,
    },
}

fn blanked_before(sql: &str, start: Location) -> String {
    let rest =
        sql.split_inclusive('\n').skip(start.line as usize - 1).flat_map(str::chars).skip(start.column as usize - 1);
    "\n".repeat(start.line as usize - 1) + &" ".repeat(start.column as usize - 1) + &rest.collect::<String>()
}

impl Writing {
    /// None for any other text, which is then planned as a query, and so refused if it writes.
    pub fn of(sql: &str) -> Option<Self> {
        check_length(sql).ok()?;
        // A query may have a fault further on, which planning will report.
        let mut tokens = Vec::new();
        Tokenizer::new(&GenericDialect, sql).tokenize_with_location_into_buf(&mut tokens).ok();
        tokens.retain(|own| !matches!(own.token, Token::Whitespace(_)));
        let mut rest = &tokens[..];
        let mut take = |words: &str| {
            let (count, mut texts) = (words.split(' ').count(), rest.iter().map(|own| own.token.to_string()));
            let is_there = words
                .split(' ')
                .all(|word| texts.next().is_some_and(|own| own.trim_matches('"').eq_ignore_ascii_case(word)));
            rest = &rest[if is_there { count } else { 0 }..];
            is_there
        };
        let starts = [
            ("create or replace table", Some(IfExists::Replace), false),
            ("create table if not exists", Some(IfExists::Keep), false),
            ("create table", Some(IfExists::Refuse), false),
            ("drop table if exists", None, true),
            ("drop table", None, false),
        ];
        let (_, creates, may_be_missing) =
            starts.into_iter().find(|(words, ..)| take(&format!("{words} {} .", Zone::Research)))?;
        let (Token::Word(name), rest) = rest.split_first().map(|(first, rest)| (&first.token, rest))? else {
            return None;
        };
        let name = if name.quote_style.is_some() { name.value.clone() } else { name.value.to_lowercase() };
        match (creates, rest) {
            (None, _) if rest.iter().all(|own| own.token == Token::SemiColon) => {
                Some(Self::Drop { name, may_be_missing })
            }
            (Some(if_exists), [word, ..]) if word.token.to_string().eq_ignore_ascii_case("as") => {
                Some(Self::Create { name, if_exists, query: blanked_before(sql, word.span.end) })
            }
            _ => None,
        }
    }
}
