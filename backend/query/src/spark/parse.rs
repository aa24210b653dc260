//! Spark SQL's text to a syntax tree with every name in lower case.

use std::collections::HashMap;

use datafusion::sql::sqlparser::ast::{BinaryOperator, Expr, Query};
use datafusion::sql::sqlparser::dialect::Dialect;
use datafusion::sql::sqlparser::keywords::Keyword;
use datafusion::sql::sqlparser::parser::{Parser, ParserError};
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan, Tokenizer};
use limna_model::Result;
use limna_model::names::same_column;

use crate::errors::syntax;

/// The parser's own dialect for Spark has no escapes in text, and lets `div` swallow all that follows it.
#[derive(Debug)]
struct SparkDialect;

macro_rules! supported {
    ($($feature:ident),*) => {$(
        fn $feature(&self) -> bool {
            true
        }
    )*};
}

impl Dialect for SparkDialect {
    supported!(
        supports_string_literal_backslash_escape,
        ignores_wildcard_escapes,
        supports_filter_during_aggregation,
        supports_group_by_expr,
        supports_group_by_with_modifier,
        supports_lambda_functions,
        supports_select_wildcard_except,
        supports_nested_comments,
        supports_long_type_as_bigint,
        supports_values_as_table_factor,
        supports_bang_not_operator,
        supports_window_function_null_treatment_arg
    );

    fn is_delimited_identifier_start(&self, c: char) -> bool {
        c == '`'
    }

    fn is_identifier_start(&self, c: char) -> bool {
        c.is_alphabetic() || c == '_'
    }

    fn is_identifier_part(&self, c: char) -> bool {
        c.is_alphanumeric() || c == '_'
    }

    fn parse_infix(&self, parser: &mut Parser<'_>, left: &Expr, precedence: u8) -> Option<Result<Expr, ParserError>> {
        let divide = |right| Expr::BinaryOp {
            left: Box::new(left.clone()),
            op: BinaryOperator::MyIntegerDivide,
            right: Box::new(right),
        };
        parser.parse_keyword(Keyword::DIV).then(|| parser.parse_subexpr(precedence).map(divide))
    }
}

pub(super) struct Text {
    tokens: Vec<TokenWithSpan>,
    /// By the name in lower case.
    spellings: HashMap<String, String>,
    pub(super) warnings: Vec<String>,
}

impl Text {
    /// `columns` are those that it can see.
    pub(super) fn new(sql: &str, columns: &[String]) -> Result<Self> {
        let mut tokens =
            Tokenizer::new(&SparkDialect, sql).tokenize_with_location().map_err(|cause| syntax(&cause.to_string()))?;
        let mut spellings: HashMap<_, _> =
            columns.iter().rev().map(|name| (name.to_lowercase(), name.clone())).collect();
        let (mut warnings, mut previous) = (Vec::new(), Token::EOF);
        for TokenWithSpan { token, .. } in
            tokens.iter_mut().filter(|token| !matches!(token.token, Token::Whitespace(_)))
        {
            let is_alias = matches!(&previous, Token::Word(word) if word.keyword == Keyword::AS);
            if let Token::DoubleQuotedString(text) = token {
                let is_name = is_alias || previous == Token::Period;
                let is_column =
                    !is_name && previous != Token::LBracket && columns.iter().any(|column| same_column(column, text));
                if is_column {
                    warnings.push(format!(
                        "\"{text}\" is read as the column. Write `{text}` for the column, or '{text}' for text."
                    ));
                }
                *token = if is_name || is_column {
                    Token::make_word(text, Some('`'))
                } else {
                    Token::SingleQuotedString(text.clone())
                };
            }
            if let Token::Word(word) = token {
                let lower = word.value.to_lowercase();
                let written = std::mem::replace(&mut word.value, lower.clone());
                if is_alias || !spellings.contains_key(&lower) {
                    spellings.insert(lower, written);
                }
            }
            previous = token.clone();
        }
        Ok(Self { tokens, spellings, warnings })
    }

    /// How the query or its inputs spell a column of the result.
    pub(super) fn spelling(&self, name: &str) -> String {
        self.spellings.get(name).map_or(name, String::as_str).to_owned()
    }

    fn whole<T>(&self, read: impl FnOnce(&mut Parser<'_>) -> Result<T, ParserError>) -> Result<T> {
        let mut parser = Parser::new(&SparkDialect).with_tokens_with_locations(self.tokens.clone());
        let parsed = read(&mut parser).and_then(|parsed| match parser.peek_token() {
            next if next == Token::EOF => Ok(parsed),
            next => parser.expected("the end", next),
        });
        parsed.map_err(|cause| {
            let mut error = syntax(&cause.to_string());
            if self.tokens.windows(2).any(|pair| pair[0].to_string() == "$" && pair[1].token == Token::LBrace) {
                error.message +=
                    " HOCON fills in ${…} only outside quotes: end the quotes around it, or use an option and %{…}.";
            }
            error
        })
    }

    pub(super) fn query(&self) -> Result<Box<Query>> {
        self.whole(|parser| parser.parse_query().inspect(|_| while parser.consume_token(&Token::SemiColon) {}))
    }

    pub(super) fn expression(&self) -> Result<Expr> {
        self.whole(|parser| parser.parse_expr())
    }
}
