//! GitHub's markdown as HTML. A page's own HTML stays text, and every link and picture is written here.

use std::ops::Range;

use comrak::nodes::{NodeLink, NodeValue};
use comrak::{Anchorizer, Arena, Node, Options};
use limna_model::wire::{Block, ShownAs};

/// Keeps the ids of headings apart from the workbench's own.
pub(crate) const ANCHOR_PREFIX: &str = "h-";
/// The parser lets no NUL through, so only this can put one in the HTML.
const CUT: &str = "\0";
const PLAIN_TAGS: [&str; 9] = ["<br>", "<br/>", "<br />", "<sub>", "</sub>", "<sup>", "</sup>", "<kbd>", "</kbd>"];
const MARKS: [(&str, &str); 2] = [("@dataObject ", "#/dataObjects/"), ("@action ", "#/actions/")];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Form {
    Link,
    /// `[[name]]`
    Name,
    Picture,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Reference {
    /// From 1.
    pub(crate) line: usize,
    pub(crate) form: Form,
    pub(crate) target: String,
}

/// What is written for a reference.
pub(crate) enum Shown {
    Link {
        href: String,
        hint: String,
    },
    Outside(String),
    Picture(String),
    /// Why it leads nowhere.
    Broken(String),
    Text,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Outline {
    pub(crate) plain: String,
    pub(crate) anchors: Vec<String>,
    pub(crate) references: Vec<Reference>,
}

pub(crate) fn escape(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    comrak::html::escape(&mut escaped, text).ok();
    escaped
}

fn options() -> Options<'static> {
    let mut options = Options::default();
    let on = &mut options.extension;
    [on.table, on.strikethrough, on.autolink, on.tasklist, on.footnotes, on.alerts, on.wikilinks_title_after_pipe] =
        [true; 7];
    on.header_id_prefix = Some(ANCHOR_PREFIX.to_owned());
    options.render.escape = true;
    options
}

/// From 0, with the fences.
pub(crate) fn fenced_lines(text: &str) -> Vec<Range<usize>> {
    if !text.contains("```") && !text.contains("~~~") {
        return Vec::new();
    }
    let arena = Arena::new();
    let lines = |node: Node<'_>| {
        let data = node.data();
        matches!(&data.value, NodeValue::CodeBlock(code) if code.fenced)
            .then(|| data.sourcepos.start.line - 1..data.sourcepos.end.line)
    };
    comrak::parse_document(&arena, text, &options()).descendants().filter_map(lines).collect()
}

fn parse<'a>(arena: &'a Arena<'a>, text: &str) -> Node<'a> {
    let root = comrak::parse_document(arena, text, &options());
    let mut texts: Vec<Node<'a>> = root
        .descendants()
        .filter(|node| matches!(&node.data().value, NodeValue::Text(text) if text.contains('@')))
        .collect();
    while let Some(node) = texts.pop() {
        texts.extend(link_first_mark(arena, node));
    }
    root
}

/// Turns `@dataObject id` into a link, and gives the text after it.
fn link_first_mark<'a>(arena: &'a Arena<'a>, node: Node<'a>) -> Option<Node<'a>> {
    let text = node.collect_text();
    let (at, mark, address) =
        MARKS.iter().filter_map(|(mark, address)| Some((text.find(mark)?, mark, address))).min()?;
    let rest = &text[at + mark.len()..];
    let (bare, rest) =
        rest.split_at(rest.find(|c: char| !c.is_ascii_alphanumeric() && c != '-' && c != '_').unwrap_or(rest.len()));
    let quoted = node
        .next_sibling()
        .filter(|next| bare.is_empty() && rest.is_empty() && matches!(next.data().value, NodeValue::Code(_)));
    let id = Some(quoted.map_or_else(|| bare.to_owned(), |code| code.collect_text())).filter(|id| !id.is_empty())?;
    quoted.inspect(|code| code.detach());
    let made = |value: NodeValue| {
        let new: Node<'a> = arena.alloc(value.into());
        new.data_mut().sourcepos = node.data().sourcepos;
        new
    };
    let mut target = NodeLink::default();
    target.url = format!("{address}{id}");
    let link = made(NodeValue::Link(Box::new(target)));
    link.append(made(NodeValue::Text(id.into())));
    let after = made(NodeValue::Text(rest.to_owned().into()));
    node.data_mut().value = NodeValue::Text(text[..at].to_owned().into());
    node.insert_after(link);
    link.insert_after(after);
    Some(after)
}

fn reference(node: Node<'_>) -> Option<Reference> {
    let data = node.data();
    let (form, target) = match &data.value {
        NodeValue::Link(link) => (Form::Link, &link.url),
        NodeValue::Image(link) => (Form::Picture, &link.url),
        NodeValue::WikiLink(link) => (Form::Name, &link.url),
        _ => return None,
    };
    Some(Reference { line: data.sourcepos.start.line, form, target: target.clone() })
}

pub(crate) fn outline(text: &str) -> Outline {
    let (arena, mut outline, mut anchors) = (Arena::new(), Outline::default(), Anchorizer::new());
    for node in parse(&arena, text).descendants() {
        outline.references.extend(reference(node));
        let data = node.data();
        if let NodeValue::Heading(_) = data.value {
            outline.anchors.push(anchors.anchorize(&node.collect_text()));
        }
        if let NodeValue::Heading(_) | NodeValue::Paragraph | NodeValue::TableCell = data.value {
            outline.plain.extend([node.collect_text().as_str(), " "]);
        }
    }
    outline.plain.truncate(outline.plain.trim_end().len());
    outline
}

/// `sql`, `sql chart` or `sql map`.
fn query_block(node: Node<'_>) -> Option<Block> {
    let NodeValue::CodeBlock(code) = &node.data().value else { return None };
    let shown_as = match code.info.to_lowercase().split_whitespace().collect::<Vec<_>>()[..] {
        ["sql"] | ["sql", "table"] => ShownAs::Table,
        ["sql", "chart"] => ShownAs::Chart,
        ["sql", "map"] => ShownAs::Map,
        _ => return None,
    };
    Some(Block::Sql { sql: code.literal.trim_end().to_owned(), shown_as })
}

/// With `has_queries`, each `sql` block that is not within a list or a quote is a block of its own.
pub(crate) fn render(text: &str, has_queries: bool, show: &dyn Fn(&Reference) -> Shown) -> Vec<Block> {
    let arena = Arena::new();
    let (root, mut queries) = (parse(&arena, text), Vec::new());
    for node in root.children().filter(|_| has_queries) {
        if let Some(block) = query_block(node) {
            queries.push(block);
            node.data_mut().value = NodeValue::Raw(CUT.to_owned());
        }
    }
    for node in root.descendants().collect::<Vec<_>>() {
        if let Some(reference) = reference(node) {
            write_reference(&arena, node, show(&reference));
            continue;
        }
        let value = &mut node.data_mut().value;
        let is_comment =
            |html: &str| html.starts_with("<!--") && html.find("-->") == html.trim_end().len().checked_sub(3);
        match value {
            // The page's name is the heading above them all.
            NodeValue::Heading(heading) => heading.level = (heading.level + 1).clamp(3, 6),
            NodeValue::HtmlInline(html) if PLAIN_TAGS.contains(&html.as_str()) => *value = NodeValue::Raw(html.clone()),
            NodeValue::HtmlInline(html) if is_comment(html) => *value = NodeValue::Raw(String::new()),
            NodeValue::HtmlBlock(block) if is_comment(&block.literal) => *value = NodeValue::Raw(String::new()),
            NodeValue::HtmlBlock(block) => *value = NodeValue::Raw(format!("<p>{}</p>", escape(&block.literal))),
            _ => {}
        }
    }
    let mut html = String::new();
    comrak::format_html(root, &options(), &mut html).ok();
    let html = html.replace("<input type=\"checkbox\"", "<input type=\"checkbox\" aria-label=\"Done\"");
    let mut queries = queries.into_iter();
    let blocks = html
        .split(CUT)
        .flat_map(|html| [(!html.trim().is_empty()).then(|| Block::Html { html: html.to_owned() }), queries.next()]);
    blocks.flatten().collect()
}

pub(crate) fn html(text: &str, show: &dyn Fn(&Reference) -> Shown) -> String {
    let Some(Block::Html { html }) = render(text, false, show).pop() else { return String::new() };
    html
}

fn write_reference<'a>(arena: &'a Arena<'a>, node: Node<'a>, shown: Shown) {
    let put = |html: String| node.insert_before(arena.alloc(NodeValue::Raw(html).into()));
    let (opening, closing) = match shown {
        Shown::Picture(source) => {
            put(format!(r#"<img src="{}" alt="{}">"#, escape(&source), escape(&node.collect_text())));
            return node.detach();
        }
        Shown::Link { href, hint } if hint.is_empty() => (format!(r#"<a href="{}">"#, escape(&href)), "</a>"),
        Shown::Link { href, hint } => (format!(r#"<a href="{}" title="{}">"#, escape(&href), escape(&hint)), "</a>"),
        Shown::Outside(href) => {
            (format!(r#"<a href="{}" target="_blank" rel="noopener noreferrer">"#, escape(&href)), "</a>")
        }
        Shown::Broken(reason) => (format!(r#"<span class="broken-link" title="{}">"#, escape(&reason)), "</span>"),
        Shown::Text => (String::new(), ""),
    };
    put(opening);
    if let Some(unnamed) = reference(node).filter(|_| node.first_child().is_none()) {
        put(escape(&unnamed.target));
    }
    while let Some(child) = node.first_child() {
        node.insert_before(child);
    }
    put(closing.to_owned());
    node.detach();
}
