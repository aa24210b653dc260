use std::fs;
use std::sync::Arc;

use limna_model::Zone;
use limna_model::wire::{Block, ColumnSummary, Page, PageKind, SearchRequest, ShownAs};
use tempfile::TempDir;

use super::*;

fn table(id: &str, columns: &str) -> Subject {
    let column = |name: &str| ColumnSummary {
        name: name.to_owned(),
        type_name: "string".to_owned(),
        original_name: name.to_owned(),
    };
    Subject {
        columns: Some(columns.split(' ').map(column).collect()),
        ..Subject::new(PageKind::DataObject, id, Some(Zone::Adjusted))
    }
}

fn book(files: &[(&str, &str)]) -> (TempDir, Book) {
    let lake = tempfile::tempdir().unwrap();
    for (name, text) in files {
        fs::create_dir_all(lake.path().join(name).parent().unwrap()).unwrap();
        fs::write(lake.path().join(name), text).unwrap();
    }
    let empty = Library::empty(&lake.path().canonicalize().unwrap());
    let subjects = vec![
        table("ships", "mmsi name draught"),
        table("port-calls", "mmsi port arrivedAt"),
        table("ship_owners", "owner"),
    ];
    let book = Book::new(1, Arc::new(empty.rescan().unwrap_or(empty)), Declared { subjects, ..Declared::default() });
    (lake, book)
}

fn ships(text: &str) -> Page {
    book(&[("catalog-docs/dataObjects/ships.md", text)]).1.page("dataObjects/ships", Addresses::Workbench).unwrap()
}

fn html(page: &Page) -> String {
    let of_blocks = page
        .blocks
        .iter()
        .filter_map(|block| if let Block::Html { html } = block { Some(html.as_str()) } else { None });
    of_blocks.chain(page.columns.iter().map(|column| column.html.as_str())).collect()
}

#[test]
fn a_page_is_parted_into_front_matter_text_queries_and_columns() {
    let page = ships(
        "\u{feff}---\r\nowner: Harbour office\r\ntags: ais, 2020\r\nsubject_area: Traffic\r\nlayout: wide\r\n---\r\n# The fleet\r\n\r\n\
         See @dataObject port-calls and @dataObject `ship_owners`.\r\n\r\n```sql chart\r\nSELECT 1\r\n# not a heading\r\n@column x no\r\n```\r\n\r\n\
         ## Columns\r\n@column `MMSI` The radio's\r\nnumber.\r\n@column \"name\" Painted *on* it.\r\n@endColumn\r\n## After\r\n",
    );
    assert_eq!((page.title.as_deref(), page.owner.as_deref()), (Some("The fleet"), Some("Harbour office")));
    assert_eq!((page.tags.join("|").as_str(), page.subject_area.as_deref()), ("ais|2020", Some("Traffic")));
    assert_eq!(
        page.blocks[1],
        Block::Sql { sql: "SELECT 1\n# not a heading\n@column x no".to_owned(), shown_as: ShownAs::Chart }
    );
    assert_eq!(
        page.columns.iter().map(|own| own.text.as_str()).collect::<Vec<_>>(),
        ["The radio's\nnumber.", "Painted *on* it.", ""]
    );
    let html = html(&page);
    assert!(html.contains(r##"See <a href="#/docs/dataObjects/port-calls">port-calls</a> and <a href="#/docs/dataObjects/ship_owners">"##), "{html}");
    assert!(html.contains("After") && !html.contains("Columns") && !html.contains('@'), "{html}");
    assert_eq!(page.problems, []);
}

#[test]
fn broken_front_matter_is_reported_at_its_line_and_the_page_still_shows() {
    for (text, line) in [
        ("---\nowner: a\nowner: b\n---\nBody", 3),
        ("---\nowner: a\n\nBody", 1),
        ("---\ntitle: x\ntags: {a: b}\n---\nBody", 3),
    ] {
        let page = ships(text);
        assert_eq!(page.problems.iter().map(|own| own.line).collect::<Vec<_>>(), [Some(line)], "{text}");
        assert!(html(&page).contains("Body"));
    }
}

#[test]
fn nothing_in_a_page_can_run_or_fetch() {
    let attempts = [
        "<script>alert(1)</script>",
        "<!-- --><img src=x onerror=alert(1)><!-- -->",
        "a <img src=x onerror=alert(1)> <br onclick=alert(1)> <iframe src=//example.invalid>",
        "[a](javascript:alert(1)) [b]( JaVaScRiPt:alert(1)) [c](java&#9;script:alert(1)) [d](&#106;avascript:alert(1))",
        "<javascript:alert(1)> [e](data:text/html,x) ![f](data:image/svg+xml,x) [[javascript:alert(1)]] [g](//example.invalid)",
        "[h](https://example.invalid/\"onmouseover=\"alert(1)) ![i\"onerror=\"alert(1)](https://example.invalid/a.png)",
        "[j](#/sql?q=\"><script>) [k]: javascript:alert(1)\n\n[k]",
        "```\"><script>\nx\n```\n\n# \"><script>\n\nx[^\"><script>]\n\n[^\"><script>]: &#0; y",
    ];
    for attempt in attempts {
        let html = html(&ships(&format!("x\n\n{attempt}\n\n@column name {attempt}")));
        for tag in html.split('<').skip(1).map(|rest| rest.split('>').next().unwrap()) {
            let name = tag.trim_start_matches('/').split(' ').next().unwrap();
            assert!(["p", "a", "span", "pre", "code", "h3", "sup", "section", "ol", "li"].contains(&name), "{tag}");
            assert!(tag.split('"').step_by(2).all(|names| !names.contains(" on") && !names.starts_with("on")), "{tag}");
            assert!(
                tag.split("href=\"").skip(1).all(|href| href.starts_with('#') || href.starts_with("https://")),
                "{tag}"
            );
        }
    }
}

#[test]
fn links_stay_within_the_catalog_and_are_followed_back() {
    let text = "[[Deep Draft]] [a](../glossary/draught.md#why) [b](#/dataObjects/port_calls) ![c](description/images/a%20b.svg)\n\n\
                [d](../../config/lake.conf)\n\n![e](/../../etc/passwd)\n\n[f](%2e%2e/%2e%2e/data/server.json)\n\n[g](../glossary/draught.md#how)\n\n[[nothing]]";
    let (_lake, book) = book(&[
        ("description/dataObjects/Ships.md", text),
        ("description/images/a b.svg", "<svg/>"),
        ("catalog-docs/glossary/draught.md", "---\naliases: [deep draft]\n---\nDepth.\n## Why"),
        ("config/lake.conf", ""),
        ("data/server.json", ""),
    ]);
    let page = book.page("dataobjects/SHIPS", Addresses::Workbench).unwrap();
    assert_eq!(page.problems.iter().map(|own| own.line.unwrap()).collect::<Vec<_>>(), [3, 5, 7, 9, 11]);
    assert!(html(&page).contains(r#"<img src="api/v1/catalog/files/description/images/a%20b.svg" alt="c">"#));
    assert_eq!(book.page("glossary/draught", Addresses::Workbench).unwrap().backlinks, [page.link]);
    for file in ["config/lake.conf", "catalog-docs/../config/lake.conf", "/etc/passwd"] {
        assert!(book.library.attachment(file).is_err(), "{file}");
    }
    for path in ["../config/x", "a/../../b", "/x", ".git/hooks/x", "dataObjects/none", "a\\b"] {
        assert!(book.file_of(path).is_err(), "{path}");
    }
}

#[cfg(unix)]
#[test]
fn a_link_in_the_file_system_is_not_followed_out() {
    let (lake, book) = book(&[("config/secret.md", "hush"), ("catalog-docs/README.md", "")]);
    std::os::unix::fs::symlink("../config/secret.md", lake.path().join("catalog-docs/a.md")).unwrap();
    std::os::unix::fs::symlink("../config", lake.path().join("catalog-docs/glossary")).unwrap();
    let library = book.library.rescan().unwrap();
    assert_eq!((library.documents().count(), library.faults.len()), (1, 2));
    assert!(library.read("catalog-docs/a.md").is_err() && library.place_for("catalog-docs/glossary/new.md").is_err());
}

#[test]
fn describing_a_column_changes_nothing_else() {
    let page = "Intro\n\n@column `a` One\nmore\n\n@column b Two\n@endColumn\nOutro\n";
    let edits = [
        ("A", "New", "Intro\n\n@column `A` New\n\n@column b Two\n@endColumn\nOutro\n"),
        ("a", "", "Intro\n\n@column b Two\n@endColumn\nOutro\n"),
        ("b", "", "Intro\n\n@column `a` One\nmore\n\n@endColumn\nOutro\n"),
        (
            "c`d",
            "x\n# y\n@column b z",
            "Intro\n\n@column `a` One\nmore\n\n@column b Two\n\n@column \"c`d\" x\n\\# y\n\\@column b z\n@endColumn\nOutro\n",
        ),
    ];
    for (column, description, expected) in edits {
        assert_eq!(describe_column(page, column, description).unwrap(), expected);
    }
    assert_eq!(describe_column("", "a", "One").unwrap(), "@column `a` One\n");
    assert!(describe_column(page, "a", "x\n```\nopen").is_err());
}

#[test]
fn search_ranks_names_first_and_forgives_a_typo() {
    let (_lake, book) = book(&[
        ("catalog-docs/dataObjects/port-calls.md", "---\ntags: [daily]\n---\nWhen ships came to Ærøskøbing or Málaga."),
        ("catalog-docs/dataObjects/ships.md", "@column draught Depth of the keel."),
    ]);
    let found = |q: &str, tag: Option<&str>| {
        let hits = book
            .search(
                &SearchRequest { q: q.to_owned(), tag: tag.map(str::to_owned), ..SearchRequest::default() },
                |link| link.kind == PageKind::DataObject,
            )
            .hits;
        hits.into_iter()
            .map(|hit| hit.link.name + &hit.column.map(|name| format!(".{name}")).unwrap_or_default())
            .collect::<Vec<_>>()
    };
    assert_eq!(found("ship", None), ["ships", "ship_owners", "port-calls"]);
    assert_eq!(found("shpis", None), ["ships", "port-calls"]);
    assert_eq!(found("draugth", None), ["ships.draught"]);
    assert_eq!(found("keel", None), ["ships.draught"]);
    assert_eq!(found("arrived", None), ["port-calls.arrivedAt"]);
    assert_eq!(found("malaga mmsi", None), ["port-calls.mmsi"]);
    assert_eq!(found("mmsi", Some("Daily")), ["port-calls.mmsi"]);
    assert!(found("ships zebra", None).is_empty());
}
