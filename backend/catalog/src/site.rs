//! The catalog as a static site, with no script and nothing from another host.

use limna_formats::rfc3339;
use limna_model::units::{bytes, count};
use limna_model::wire::{
    Block, ColumnProfile, Facts, ObjectKind, Page, PageColumn, PageKind, PageLink, Profile, SiteFile,
};

use crate::book::Book;
use crate::library::HOME;
use crate::links::Addresses;
use crate::markdown::escape;

const POLICY: &str = "default-src 'none'; style-src 'self' file:; img-src data:";
const CONTENTS: &str = "_site/contents";
const LINEAGE: &str = "_site/lineage";
const STYLE: &str = "_site/style.css";

fn time(micros: i64) -> String {
    rfc3339(micros - micros.rem_euclid(1_000_000)).replace('T', " ").replace('Z', " UTC")
}

fn file(lake: &str, path: &str, title: &str, body: &str) -> SiteFile {
    let addresses = Addresses::of_site_page(path);
    let (up, [home, contents, lineage]) =
        ("../".repeat(path.matches('/').count()), [HOME, CONTENTS, LINEAGE].map(|to| addresses.page(to, None)));
    let (lake, title) = (escape(lake), escape(title));
    let content = format!(
        r#"<!doctype html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="{POLICY}">
<title>{title} · {lake}</title><link rel="stylesheet" href="{up}{STYLE}"></head>
<body><nav><h1><a href="{home}">{lake}</a></h1><a href="{contents}">All pages</a><a href="{lineage}">Lineage</a></nav>
<main><h2>{title}</h2>
{body}</main></body></html>
"#
    );
    SiteFile { path: format!("{path}.html"), content }
}

fn links(links: &[PageLink], addresses: Addresses) -> String {
    let link =
        |link: &PageLink| format!(r#"<a href="{}">{}</a>"#, addresses.page(&link.path, None), escape(&link.name));
    links.iter().map(link).collect::<Vec<_>>().join(", ")
}

/// Nothing if there is no content.
fn section(heading: &str, content: String) -> String {
    if content.is_empty() { content } else { format!("<h3>{heading}</h3>\n{content}\n") }
}

fn table<const N: usize>(headings: [&str; N], rows: impl Iterator<Item = [String; N]>) -> String {
    let rows: String = rows.map(|cells| format!("<tr><td>{}</td></tr>\n", cells.join("</td><td>"))).collect();
    if rows.is_empty() {
        rows
    } else {
        format!("<table><tr><th>{}</th></tr>\n{rows}</table>", headings.join("</th><th>"))
    }
}

fn fact_list(page: &Page, profile: Option<&Profile>, addresses: Addresses) -> String {
    let (facts, text) = (page.facts.as_ref(), |text: &Option<String>| text.as_deref().map(escape));
    let object = facts.and_then(|facts| facts.object.as_ref());
    let stored = object.filter(|object| matches!(object.kind, ObjectKind::Table | ObjectKind::Stream));
    let run = facts.and_then(|facts| facts.last_run.as_ref());
    let rows = [
        ("Zone", page.link.zone.filter(|_| object.is_some()).map(|zone| zone.to_string())),
        ("Type", facts.map(|facts| escape(&facts.type_name))),
        ("Owner", text(&page.owner)),
        ("Subject area", text(&page.subject_area)),
        ("Tags", Some(escape(&page.tags.join(", ")))),
        ("Source", facts.and_then(|facts| text(&facts.source))),
        (
            if object.is_some_and(|own| own.kind == ObjectKind::Stream) { "Files" } else { "Rows" },
            stored.map(|own| count(own.rows)),
        ),
        ("On disk", stored.map(|own| bytes(own.stored_bytes))),
        ("Updated", object.and_then(|own| own.updated_at).map(time)),
        ("Rejects", object.filter(|own| own.rejected > 0).map(|own| count(own.rejected))),
        (
            "Last run",
            run.map(|run| {
                [run.state.name().to_owned()].into_iter().chain(run.ended_at.map(time)).collect::<Vec<_>>().join(", ")
            }),
        ),
        ("Period", profile.and_then(|own| own.period).map(|period| period.map(time).join(" to "))),
        (
            "Area",
            profile
                .and_then(|own| own.area)
                .map(|[west, south, east, north]| format!("{west:.3}, {south:.3} to {east:.3}, {north:.3}")),
        ),
        ("Upstream", facts.map(|facts| links(&facts.before, addresses))),
        ("Downstream", facts.map(|facts| links(&facts.after, addresses))),
    ];
    let rows: String = rows
        .into_iter()
        .filter_map(|(name, value)| Some(format!("<dt>{name}</dt><dd>{}</dd>", value.filter(|own| !own.is_empty())?)))
        .collect();
    if rows.is_empty() { rows } else { format!("<dl>{rows}</dl>\n") }
}

/// No value of a row is shown, since a site is often read more widely than its lake.
fn column_row(column: &PageColumn, profile: Option<&ColumnProfile>) -> [String; 4] {
    let small = |text: String| format!("<small>{}</small>", escape(&text));
    let notes =
        column.roles.iter().cloned().chain(column.original_name.iter().map(|name| format!("{name} in the source")));
    let inherited = column.inherited_from.as_ref().map(|(object, name)| small(format!("From {object}.{name}")));
    let counts = profile.map(|own| {
        let distinct = own.distinct.map(|distinct| {
            format!("{}{} distinct, ", if own.distinct_is_estimate { "about " } else { "" }, count(distinct))
        });
        format!("{}{} null", distinct.unwrap_or_default(), count(own.nulls))
    });
    [
        format!("<code>{}</code>{}", escape(&column.name), notes.map(small).collect::<String>()),
        escape(column.type_name.as_deref().unwrap_or_default()),
        column.html.clone() + &inherited.unwrap_or_default(),
        counts.unwrap_or_default(),
    ]
}

fn structure(profile: &Profile) -> String {
    let rows = profile.columns.iter().flat_map(|column| &column.paths).map(|own| {
        let types: Vec<&str> = own.types.iter().map(|kind| kind.name.as_str()).collect();
        [
            format!("<code>{}</code>", escape(&own.path)),
            types.join(", "),
            format!("{} of {}", count(own.values), count(own.chances)),
        ]
    });
    table(["Path", "Types", "Occurs"], rows)
}

fn checks(facts: &Facts) -> String {
    let rows = facts.checks.iter().map(|own| {
        [
            escape(&own.name),
            format!("<code>{}</code>", escape(&own.requirement)),
            own.outcome.name().to_owned(),
            time(own.at),
        ]
    });
    table(["Check", "Requirement", "Outcome", "When"], rows)
}

/// `page` must have been made with [`Addresses::of_site_page`].
pub fn site_page(lake: &str, book: &Book, page: &Page, profile: Option<&Profile>) -> SiteFile {
    let addresses = Addresses::of_site_page(&page.link.path);
    let problems =
        page.problems.iter().map(|problem| format!("<p class=\"problem\">{}</p>\n", escape(&problem.to_string())));
    let leads = page.title.iter().chain(&page.summary).map(|text| format!("<p class=\"lead\">{}</p>\n", escape(text)));
    let blocks = page.blocks.iter().map(|block| match block {
        Block::Html { html } => html.clone(),
        Block::Sql { sql, .. } => format!("<pre><code>{}</code></pre>\n", escape(sql)),
    });
    let of_column = |name: &str| profile?.columns.iter().find(|own| own.name == name);
    let columns = table(
        ["Column", "Type", "Description", "Values"],
        page.columns.iter().map(|own| column_row(own, of_column(&own.name))),
    );
    let lineage = page
        .facts
        .as_ref()
        .filter(|facts| !facts.lineage.is_empty())
        .map(|facts| format!("<figure>{}</figure>", facts.lineage));
    let rest = [
        section("Columns", columns),
        section("Structure", profile.map(structure).unwrap_or_default()),
        section("Checks", page.facts.as_ref().map(checks).unwrap_or_default()),
        section("Lineage", lineage.unwrap_or_default()),
        section("Linked from", links(&page.backlinks, addresses)),
        if page.link.path == HOME { contents(book, addresses, &[PageKind::DataObject]) } else { String::new() },
    ];
    let body: String =
        problems.chain(leads).chain([fact_list(page, profile, addresses)]).chain(blocks).chain(rest).collect();
    file(lake, &page.link.path, &page.link.name, &body)
}

fn contents(book: &Book, addresses: Addresses, kinds: &[PageKind]) -> String {
    let pages = book.contents().pages;
    let row = |link: &PageLink| {
        let gist = book.find(&link.path).map_or("", |at| book.entries[at].gist());
        [
            links(std::slice::from_ref(link), addresses),
            link.zone.map(|zone| zone.to_string()).unwrap_or_default(),
            escape(gist),
        ]
    };
    let of_kind = |&kind: &PageKind| {
        section(
            kind.heading(),
            table(["Name", "Zone", "About"], pages.iter().filter(|link| link.kind == kind).map(row)),
        )
    };
    kinds.iter().map(of_kind).collect()
}

/// The files that are no page's.
pub fn site_extras(lake: &str, book: &Book) -> [SiteFile; 3] {
    let addresses = Addresses::of_site_page(CONTENTS);
    let kinds: Vec<PageKind> = [PageKind::Topic].into_iter().chain(PageKind::FOLDERS.map(|(kind, _)| kind)).collect();
    [
        file(lake, CONTENTS, "All pages", &contents(book, addresses, &kinds)),
        file(lake, LINEAGE, "Lineage", &format!("<figure class=\"whole\">{}</figure>", book.whole_lineage(addresses))),
        SiteFile { path: STYLE.to_owned(), content: include_str!("site.css").to_owned() },
    ]
}
