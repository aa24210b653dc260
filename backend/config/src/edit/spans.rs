//! Where each key and value of a HOCON text stands, by byte. The parser keeps no such positions.
//!
//! It passes over what it cannot read, so that the secrets in a broken file are found too.

use std::ops::Range;

pub(super) type Span = Range<usize>;

const MAX_DEPTH: usize = 100;

#[derive(Debug, Default)]
pub(super) struct Block {
    /// Between the braces, or all of a file that has none.
    pub(super) inside: Span,
    pub(super) fields: Vec<Field>,
}

#[derive(Debug)]
pub(super) struct Field {
    /// Empty for an `include`, whose value is its path.
    pub(super) key: Vec<Word>,
    pub(super) appends: bool,
    pub(super) value: Value,
    pub(super) start: usize,
}

#[derive(Debug)]
pub(super) struct Word {
    pub(super) span: Span,
    pub(super) text: String,
}

#[derive(Debug)]
pub(super) struct Value {
    pub(super) span: Span,
    /// More than one are concatenated.
    pub(super) parts: Vec<Part>,
    /// The comma that follows it.
    pub(super) comma: Option<usize>,
}

#[derive(Debug)]
pub(super) enum Part {
    Text(Word),
    Substitution(Span, Vec<Word>),
    Block(Block),
    List(List),
}

#[derive(Debug)]
pub(super) struct List {
    pub(super) inside: Span,
    pub(super) items: Vec<Value>,
}

impl Value {
    pub(super) fn substitutions(&self) -> impl Iterator<Item = (&Span, &[Word])> {
        self.parts.iter().filter_map(|part| match part {
            Part::Substitution(span, path) => Some((span, &path[..])),
            _ => None,
        })
    }
}

pub(super) fn scan(text: &str) -> Block {
    let mut scanner = Scanner { text, at: 0, depth: 0 };
    scanner.skip_blanks();
    if scanner.take("{") {
        let mut root = scanner.block(true);
        root.fields.extend(scanner.block(false).fields);
        return root;
    }
    Block { inside: 0..text.len(), ..scanner.block(false) }
}

struct Scanner<'a> {
    text: &'a str,
    at: usize,
    depth: usize,
}

pub(super) fn is_space(c: char) -> bool {
    c != '\n' && (c.is_whitespace() || c == '\u{feff}')
}

impl<'a> Scanner<'a> {
    fn rest(&self) -> &'a str {
        &self.text[self.at..]
    }

    fn take(&mut self, start: &str) -> bool {
        let is_there = self.rest().starts_with(start);
        self.at += if is_there { start.len() } else { 0 };
        is_there
    }

    fn skip_one(&mut self) {
        self.at += self.rest().chars().next().map_or(0, char::len_utf8);
    }

    fn skip_spaces(&mut self) {
        self.at = self.text.len() - self.rest().trim_start_matches(is_space).len();
    }

    fn is_at_comment(&self) -> bool {
        self.rest().starts_with('#') || self.rest().starts_with("//")
    }

    /// Spaces, line ends and comments.
    fn skip_blanks(&mut self) {
        loop {
            self.skip_spaces();
            if self.is_at_comment() {
                self.at += self.rest().find('\n').unwrap_or(self.rest().len());
            }
            if !self.take("\n") {
                return;
            }
        }
    }

    /// Calls `read` for each member, up to and over `closer`. Gives the span before that.
    fn members(&mut self, closer: Option<&str>, mut read: impl FnMut(&mut Self)) -> Span {
        let start = self.at;
        self.depth += 1;
        let end = loop {
            self.skip_blanks();
            let before = self.at;
            if self.rest().is_empty() || closer.is_some_and(|closer| self.take(closer)) {
                break before;
            }
            read(self);
            if self.at == before {
                self.skip_one();
            }
        };
        self.depth -= 1;
        start..end
    }

    fn block(&mut self, has_braces: bool) -> Block {
        let mut fields = Vec::new();
        let inside = self.members(has_braces.then_some("}"), |scanner| fields.extend(scanner.field()));
        Block { inside, fields }
    }

    fn field(&mut self) -> Option<Field> {
        let start = self.at;
        let after = self.rest().strip_prefix("include").map(|after| after.trim_start_matches(is_space));
        if after.is_some_and(|after| {
            ["\"", "required(", "file(", "url(", "classpath("].iter().any(|own| after.starts_with(own))
        }) {
            let mut value = self.value();
            value
                .parts
                .retain(|part| matches!(part, Part::Text(word) if self.text[word.span.clone()].starts_with('"')));
            return Some(Field { key: Vec::new(), appends: false, value, start });
        }
        let key = self.path();
        if key.is_empty() {
            return None;
        }
        self.skip_blanks();
        let appends = self.take("+=");
        if appends || self.take("=") || self.take(":") {
            self.skip_blanks();
        }
        Some(Field { key, appends, value: self.value(), start })
    }

    /// Keys with dots between them. Spaces within one count.
    fn path(&mut self) -> Vec<Word> {
        let mut path: Vec<Word> = Vec::new();
        let mut starts_key = true;
        loop {
            let before = self.at;
            self.skip_spaces();
            if self.take(".") {
                starts_key = true;
                continue;
            }
            let Some(word) = self.word(true) else { return path };
            match path.last_mut().filter(|_| !starts_key) {
                Some(last) => {
                    last.text = format!("{}{}{}", last.text, &self.text[before..word.span.start], word.text);
                    last.span.end = word.span.end;
                }
                None => path.push(word),
            }
            starts_key = false;
        }
    }

    fn word(&mut self, is_key: bool) -> Option<Word> {
        let start = self.at;
        let text = if self.take("\"\"\"") {
            let rest = self.rest();
            let closed =
                rest.find("\"\"\"").map(|end| end + rest[end..].bytes().take_while(|&byte| byte == b'"').count());
            self.at += closed.unwrap_or(rest.len());
            rest[..closed.map_or(rest.len(), |end| end - 3)].to_owned()
        } else if self.take("\"") {
            while !self.rest().is_empty() && !self.rest().starts_with('\n') && !self.take("\"") {
                self.take("\\");
                self.skip_one();
            }
            let quoted = &self.text[start..self.at];
            serde_json::from_str(quoted).unwrap_or_else(|_| quoted.trim_matches('"').to_owned())
        } else {
            let ends = |c: char| c == '\n' || is_space(c) || "\"{}[],#".contains(c) || (is_key && ".:=".contains(c));
            let is_at_mark =
                |rest: &str| rest.starts_with("${") || rest.starts_with("//") || (is_key && rest.starts_with("+="));
            while self.rest().starts_with(|c| !ends(c)) && !is_at_mark(self.rest()) {
                self.skip_one();
            }
            self.text[start..self.at].to_owned()
        };
        (self.at > start).then_some(Word { span: start..self.at, text })
    }

    fn value(&mut self) -> Value {
        let mut value = Value { span: self.at..self.at, parts: Vec::new(), comma: None };
        while let Some(part) = self.part() {
            value.parts.push(part);
            value.span.end = self.at;
            self.skip_spaces();
        }
        self.skip_blanks();
        value.comma = self.take(",").then(|| self.at - 1);
        value
    }

    fn part(&mut self) -> Option<Part> {
        let start = self.at;
        if self.take("${") {
            self.take("?");
            let path = self.path();
            self.take("[]");
            self.take("}");
            Some(Part::Substitution(start..self.at, path))
        } else if self.depth < MAX_DEPTH && self.take("{") {
            Some(Part::Block(self.block(true)))
        } else if self.depth < MAX_DEPTH && self.take("[") {
            let mut items = Vec::new();
            let inside = self.members(Some("]"), |scanner| {
                items.extend(Some(scanner.value()).filter(|item| !item.parts.is_empty()))
            });
            Some(Part::List(List { inside, items }))
        } else {
            self.word(false).map(Part::Text)
        }
    }
}
