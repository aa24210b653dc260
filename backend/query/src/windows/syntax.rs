//! Takes `[PAST 10 MINUTES]`, `ISTREAM` and `window_end()` out of a query's tokens, before the parser sees them.

use datafusion::common::{ScalarValue, not_impl_err, plan_err};
use datafusion::error::{DataFusionError, Result};
use datafusion::sql::parser::{DFParserBuilder, Statement};
use datafusion::sql::sqlparser::ast;
use datafusion::sql::sqlparser::dialect::GenericDialect;
use datafusion::sql::sqlparser::keywords::Keyword;
use datafusion::sql::sqlparser::parser::{Parser, ParserError};
use datafusion::sql::sqlparser::tokenizer::{Location, Span, Token, TokenWithSpan, Tokenizer};
use limna_model::{Error, TextPosition};

use super::{Extent, Results};
use crate::errors::pass_on;

pub(super) const WINDOW_END: &str = "window_end";
const FORMS: &str = "Write [NOW], [LAST 100], [PAST 10 MINUTES], [SINCE 'time'], [RANGE 'time' TO 'time'], \
                     [RANGE 10 MINUTES SLIDE 1 MINUTE] or [UNBOUNDED], perhaps with PARTITION BY keys first and \
                     WITHIN 'POLYGON((…))' last.";
const UNITS: [(&str, f64); 6] =
    [("millisecond", 1e3), ("second", 1e6), ("minute", 6e7), ("hour", 3.6e9), ("day", 8.64e10), ("week", 6.048e11)];
/// About 30,000 years, so that no sum of times overflows.
const LONGEST_MICROS: f64 = 1e18;

#[derive(Clone, Debug)]
pub(crate) struct Window {
    /// Where the name of its table starts.
    pub(super) table: Location,
    pub(super) keys: Vec<ast::Expr>,
    pub(super) extent: Extent,
    /// As WKB.
    pub(super) area: Option<Vec<u8>>,
}

/// What one depth of brackets is in the middle of.
#[derive(Clone, Copy, Default)]
struct Level {
    /// `extract(… FROM …)` has none, and names no table.
    has_select: bool,
    clause: Clause,
    /// Where the latest table starts, and whether it is a subquery.
    table: Option<(Location, bool)>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Clause {
    #[default]
    Other,
    Columns,
    Tables,
    Condition,
}

pub(super) fn fault_at(place: Location, message: String) -> DataFusionError {
    let position = Some(TextPosition { line: place.line, column: place.column }).filter(|at| at.line > 0);
    pass_on(Error { position, ..Error::invalid(message) })
}

fn is_word(token: Option<&TokenWithSpan>, text: &str) -> bool {
    matches!(token.map(|own| &own.token), Some(Token::Word(word)) if word.quote_style.is_none() && word.value.eq_ignore_ascii_case(text))
}

fn is(token: Option<&TokenWithSpan>, wanted: &Token) -> bool {
    token.is_some_and(|own| own.token == *wanted)
}

/// The place of the bracket that closes the one at `open`.
fn closing(tokens: &[TokenWithSpan], open: usize) -> Option<usize> {
    let mut depth = 0;
    (open..tokens.len()).find(|&at| {
        depth += i32::from(matches!(tokens[at].token, Token::LParen | Token::LBracket));
        depth -= i32::from(matches!(tokens[at].token, Token::RParen | Token::RBracket));
        depth == 0
    })
}

fn tokens_of(sql: &str) -> Result<Vec<TokenWithSpan>, ParserError> {
    Ok(Tokenizer::new(&GenericDialect, sql).tokenize_with_location()?)
}

pub(crate) fn parse(sql: &str, recursion_limit: usize) -> Result<(Statement, Vec<Window>, Results)> {
    let all = tokens_of(sql)?;
    let mut tokens: Vec<_> = all.iter().filter(|own| !matches!(own.token, Token::Whitespace(_))).cloned().collect();
    let before = tokens.clone();
    let results = take_results(&mut tokens);
    let windows = take_windows(&mut tokens)?;
    // The parser looks at white space in a few places, so what is plain SQL keeps it.
    let tokens = if tokens == before { all } else { tokens };
    let mut statements =
        DFParserBuilder::new(tokens).with_recursion_limit(recursion_limit).build()?.parse_statements()?;
    match (statements.pop_front(), statements.is_empty()) {
        (Some(statement), true) => Ok((statement, windows, results)),
        (Some(_), false) => not_impl_err!("more than a single SQL statement. Send them one at a time"),
        (None, _) => plan_err!("There is no SQL statement. Write one"),
    }
}

/// `ISTREAM (SELECT …)`, `SELECT ISTREAM (a, b) …` and `SELECT ISTREAM a, b …` are all in use.
fn take_results(tokens: &mut Vec<TokenWithSpan>) -> Results {
    let mut depth = 0;
    let outer_select = tokens.iter().position(|token| {
        depth += i32::from(token.token == Token::LParen) - i32::from(token.token == Token::RParen);
        depth == 0 && is_word(Some(token), "select")
    });
    let words = [("istream", Results::Inserts), ("dstream", Results::Deletes), ("rstream", Results::Snapshots)];
    for at in [0].into_iter().chain(outer_select.map(|select| select + 1)) {
        let Some(&(_, results)) = words.iter().find(|(word, _)| is_word(tokens.get(at), word)) else { continue };
        if is(tokens.get(at + 1), &Token::Comma) || ["from", "as"].iter().any(|word| is_word(tokens.get(at + 1), word))
        {
            continue;
        }
        let end = is(tokens.get(at + 1), &Token::LParen).then(|| closing(tokens, at + 1)).flatten();
        if let Some(end) = end.filter(|&end| at > 0 && is_word(tokens.get(end + 1), "from")) {
            tokens.remove(end);
            tokens.remove(at + 1);
        }
        tokens.remove(at);
        return results;
    }
    Results::Changes
}

/// Whether the name at `table` is that of a `name AS (…)` which ends among these tokens.
fn names_a_subquery(tokens: &[TokenWithSpan], table: Location) -> bool {
    let Some(used) = tokens.iter().position(|own| own.span.start == table) else { return false };
    let Token::Word(name) = &tokens[used].token else { return false };
    let is_defined_at = |at: usize| {
        is_word(tokens.get(at), &name.value)
            && is_word(tokens.get(at + 1), "as")
            && is(tokens.get(at + 2), &Token::LParen)
            && closing(tokens, at + 2).is_some()
    };
    !is(tokens.get(used + 1), &Token::Period) && (0..used).any(is_defined_at)
}

fn take_windows(tokens: &mut Vec<TokenWithSpan>) -> Result<Vec<Window>> {
    let (mut windows, mut outer, mut level) =
        (Vec::<Window>::new(), Vec::new(), Level { has_select: true, ..Level::default() });
    let (mut at, mut awaits_table) = (0, false);
    while let Some(token) = tokens.get(at).cloned() {
        let (place, previous) = (token.span.start, at.checked_sub(1).and_then(|at| tokens.get(at)));
        let starts_table = std::mem::take(&mut awaits_table);
        if starts_table {
            level.table = Some((place, token.token == Token::LParen));
        }
        match &token.token {
            Token::LBracket
                if level.clause == Clause::Tables
                    && let Some((table, is_subquery)) = level.table =>
            {
                if is_subquery || windows.last().is_some_and(|last| last.table == table) {
                    return Err(fault_at(
                        place,
                        "A window stands right after the name of a table, and once.".to_owned(),
                    ));
                }
                if names_a_subquery(&tokens[..at], table) {
                    let message =
                        "A window cannot follow a name from WITH. Put it after the table within that subquery.";
                    return Err(fault_at(place, message.to_owned()));
                }
                let end = closing(tokens, at).ok_or_else(|| fault_at(place, "This window has no ].".to_owned()))?;
                windows.push(window(table, tokens.drain(at..=end).skip(1).collect())?);
                continue;
            }
            Token::LParen | Token::LBracket => {
                let clause = if starts_table { Clause::Tables } else { Clause::Other };
                outer.push(std::mem::replace(&mut level, Level { clause, ..Level::default() }));
                awaits_table = starts_table;
            }
            Token::RParen | Token::RBracket => level = outer.pop().unwrap_or(level),
            Token::Comma if matches!(level.clause, Clause::Tables | Clause::Condition) => {
                (level.clause, awaits_table) = (Clause::Tables, true);
            }
            Token::Word(_)
                if is_word(Some(&token), WINDOW_END)
                    && is(tokens.get(at + 1), &Token::LParen)
                    && is(tokens.get(at + 2), &Token::RParen)
                    && level.clause != Clause::Tables =>
            {
                let is_column = level.clause == Clause::Columns
                    && (is(previous, &Token::Comma) || is_word(previous, "select"))
                    && (is(tokens.get(at + 3), &Token::Comma) || is_word(tokens.get(at + 3), "from"));
                let name = if is_column { format!(" AS {WINDOW_END}") } else { String::new() };
                let mut subquery = tokens_of(&format!("(SELECT max(t) FROM {WINDOW_END}()){name}"))?;
                subquery.iter_mut().for_each(|own| own.span = Span::new(place, token.span.end));
                let length = subquery.len();
                tokens.splice(at..at + 3, subquery);
                at += length;
                continue;
            }
            Token::Word(word) if !is(previous, &Token::Period) => match word.keyword {
                Keyword::SELECT => (level.has_select, level.clause) = (true, Clause::Columns),
                Keyword::FROM if is_word(previous, "distinct") => {}
                Keyword::FROM if level.has_select || starts_table => {
                    (level.clause, awaits_table) = (Clause::Tables, true)
                }
                Keyword::JOIN => (level.clause, awaits_table) = (Clause::Tables, true),
                Keyword::ON | Keyword::USING if level.clause == Clause::Tables => level.clause = Clause::Condition,
                Keyword::WHERE
                | Keyword::GROUP
                | Keyword::HAVING
                | Keyword::ORDER
                | Keyword::LIMIT
                | Keyword::QUALIFY
                | Keyword::WINDOW
                | Keyword::VALUES
                | Keyword::UNION
                | Keyword::EXCEPT
                | Keyword::INTERSECT
                    if level.clause != Clause::Columns =>
                {
                    level.clause = Clause::Other;
                }
                _ => {}
            },
            _ => {}
        }
        at += 1;
    }
    Ok(windows)
}

/// `tokens` end with the `]`.
fn window(table: Location, tokens: Vec<TokenWithSpan>) -> Result<Window> {
    let mut reader = Reader(Parser::new(&GenericDialect).with_tokens_with_locations(tokens));
    let keys = match reader.0.parse_keywords(&[Keyword::PARTITION, Keyword::BY]) {
        true => reader.0.parse_comma_separated(Parser::parse_expr)?,
        false => Vec::new(),
    };
    let extent = reader.extent()?;
    let area = reader.takes("within").then(|| reader.area()).transpose()?;
    if reader.0.peek_token().token != Token::RBracket {
        return Err(reader.unexpected("its end"));
    }
    Ok(Window { table, keys, extent, area })
}

struct Reader<'a>(Parser<'a>);

impl Reader<'_> {
    fn takes(&mut self, word: &str) -> bool {
        let is_next = is_word(Some(&self.0.peek_token()), word);
        is_next.then(|| self.0.advance_token()).is_some()
    }

    fn unexpected(&self, wanted: &str) -> DataFusionError {
        let found = self.0.peek_token();
        fault_at(found.span.start, format!("The window has {found} in place of {wanted}. {FORMS}"))
    }

    /// Moves past the next token if `read` makes something of it.
    fn next<T>(&mut self, wanted: &str, read: impl FnOnce(&Token) -> Option<T>) -> Result<T> {
        let value = read(&self.0.peek_token().token).ok_or_else(|| self.unexpected(wanted))?;
        self.0.advance_token();
        Ok(value)
    }

    fn extent(&mut self) -> Result<Extent> {
        let place = self.0.peek_token().span.start;
        Ok(match () {
            () if self.takes("now") => Extent::Past { range: 1, slide: None },
            () if self.takes("unbounded") => Extent::Between(None, None),
            () if self.takes("since") => Extent::Between(Some(self.time()?), None),
            () if self.takes("last") || self.takes("rows") => {
                Extent::Last(self.next("a number of rows, 1 or more", |token| number(token).filter(|&rows| rows > 0))?)
            }
            () if !self.takes("past") && !self.takes("range") => return Err(self.unexpected("its kind")),
            () if matches!(self.0.peek_token().token, Token::SingleQuotedString(_)) => {
                let from = self.time()?;
                let to = if self.takes("to") { self.time()? } else { return Err(self.unexpected("TO")) };
                if to < from {
                    return Err(fault_at(place, "The window ends before it starts. Swap its times.".to_owned()));
                }
                Extent::Between(Some(from), Some(to))
            }
            () => Extent::Past { range: self.span()?, slide: self.takes("slide").then(|| self.span()).transpose()? },
        })
    }

    fn span(&mut self) -> Result<i64> {
        let place = self.0.peek_token().span.start;
        let count: f64 = self.next("a number", number)?;
        let unit = self.next("MILLISECONDS, SECONDS, MINUTES, HOURS, DAYS or WEEKS", |token| {
            let word = token.to_string().to_lowercase();
            UNITS.iter().find(|(name, _)| *name == word.strip_suffix('s').unwrap_or(&word)).map(|(_, micros)| micros)
        })?;
        Some((count * unit).round())
            .filter(|micros| (1.0..=LONGEST_MICROS).contains(micros))
            .map(|micros| micros as i64)
            .ok_or_else(|| {
                let message =
                    "A window's span must be above 0 and under 30,000 years. For all time, write [UNBOUNDED].";
                fault_at(place, message.to_owned())
            })
    }

    fn time(&mut self) -> Result<i64> {
        self.next("a time such as '2026-01-31T12:00:00Z'", |token| {
            let Token::SingleQuotedString(text) = token else { return None };
            match ScalarValue::from(text.as_str()).cast_to(&limna_formats::time_type()) {
                Ok(ScalarValue::TimestampMicrosecond(micros, _)) => micros,
                _ => None,
            }
        })
    }

    fn area(&mut self) -> Result<Vec<u8>> {
        let place = self.0.peek_token().span.start;
        let text = self.next("an area such as 'POLYGON((…))'", |token| {
            if let Token::SingleQuotedString(text) = token { Some(text.clone()) } else { None }
        })?;
        limna_functions::wkb_of_text(&text).map_err(|error| fault_at(place, error.message))
    }
}

fn number<T: std::str::FromStr>(token: &Token) -> Option<T> {
    if let Token::Number(digits, _) = token { digits.parse().ok() } else { None }
}
