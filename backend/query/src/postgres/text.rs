//! A client's text: its statements, and their parameters.

use datafusion::sql::sqlparser::dialect::GenericDialect;
use datafusion::sql::sqlparser::tokenizer::{Token, Tokenizer};

use crate::errors::syntax;

/// They print as they were written.
pub(super) fn tokens(sql: &str) -> limna_model::Result<Vec<Token>> {
    Tokenizer::new(&GenericDialect, sql).with_unescape(false).tokenize().map_err(|cause| syntax(&cause.to_string()))
}

/// `to_char` and its inverses take the patterns of `strftime` here. It would give PostgreSQL's back as they are.
fn respell_time_patterns(tokens: &mut [Token]) {
    const PATTERNS: &str = "YYYY %Y IYYY %G YY %y Month %B Mon %b MM %m DDD %j DD %d Day %A Dy %a IW %V ID %u Q %q \
                            HH24 %H HH12 %I HH %I MI %M SS %S MS %3f US %6f AM %p PM %p TZ %Z OF %:::z";
    let patterns: Vec<&str> = PATTERNS.split(' ').collect();
    let respelt = |mut rest: &str| {
        let (mut text, mut is_quoted) = (String::new(), false);
        while let Some(first) = rest.chars().next() {
            let starts =
                |pair: &&[&str]| rest.get(..pair[0].len()).is_some_and(|own| own.eq_ignore_ascii_case(pair[0]));
            let found = patterns.chunks(2).find(starts).filter(|_| !is_quoted);
            is_quoted ^= first == '"';
            text.extend(
                found.map_or_else(|| (first != '"').then(|| first.to_string()), |pair| Some(pair[1].to_owned())),
            );
            rest = &rest[found.map_or(first.len_utf8(), |pair| pair[0].len())..];
        }
        text
    };
    // For each open bracket, whether it is that of such a call.
    let (mut open, mut before) = (Vec::new(), String::new());
    for token in tokens.iter_mut().filter(|own| !matches!(own, Token::Whitespace(_))) {
        match token {
            Token::LParen => open.push(["to_char", "to_timestamp", "to_date"].contains(&&*before.to_lowercase())),
            Token::RParen => drop(open.pop()),
            Token::SingleQuotedString(text) if before == "," && open.last() == Some(&true) && !text.contains('%') => {
                *text = respelt(text)
            }
            _ => {}
        }
        before = token.to_string();
    }
}

/// Each statement of a text, with its words in lower case.
pub fn statements(sql: &str) -> limna_model::Result<Vec<(String, Vec<String>)>> {
    crate::engine::check_length(sql)?;
    let statement = |tokens: &[Token]| {
        let words =
            tokens.iter().filter(|own| !matches!(own, Token::Whitespace(_))).map(|own| own.to_string().to_lowercase());
        Some((tokens.iter().map(ToString::to_string).collect(), Vec::from_iter(words)))
            .filter(|(_, words)| !words.is_empty())
    };
    let mut tokens = tokens(sql)?;
    respell_time_patterns(&mut tokens);
    Ok(tokens.split(|own| *own == Token::SemiColon).filter_map(statement).collect())
}

/// Puts a constant in place of each `$n`. A table function or a window could not take a parameter.
pub fn with_constants(sql: &str, constants: &[String]) -> limna_model::Result<String> {
    let spell = |token: Token| match &token {
        Token::Placeholder(name) if let Some(Ok(number)) = name.strip_prefix('$').map(str::parse::<usize>) => {
            let missing = || limna_model::Error::invalid(format!("{name} has no value. Send one for each parameter."));
            constants.get(number.wrapping_sub(1)).map(|own| format!(" {own} ")).ok_or_else(missing)
        }
        _ => Ok(token.to_string()),
    };
    tokens(sql)?.into_iter().map(spell).collect()
}

/// The highest `$n`.
pub fn parameter_count(sql: &str) -> usize {
    let number = |token: Token| {
        if let Token::Placeholder(name) = token { name.strip_prefix('$')?.parse::<u16>().ok() } else { None }
    };
    tokens(sql).into_iter().flatten().filter_map(number).max().unwrap_or(0).into()
}
