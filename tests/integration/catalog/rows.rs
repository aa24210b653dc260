//! An object's rows in pages and as files, and previews of originals.

use serde_json::{Value, json};

use super::each;
use crate::pipelines::kit::{declare, folder, python};
use crate::support::{Server, TestLake, assert_mentions};

async fn numbers(server: &Server, parameters: &[(&str, &str)]) -> Vec<u64> {
    serde_json::from_value(each(&server.ask("objects/t/rows", parameters).await.json(), "/n")).unwrap()
}

#[tokio::test]
async fn pages_fit_together_however_they_are_sorted_and_filtered() {
    let lake = TestLake::new();
    let server = lake.serve();
    let kind = |n: u64| [Some("it's"), Some("Big \"one\""), None][(n % 3) as usize];
    for part in [0..7, 7..8, 8..20] {
        let lines: String = part
            .map(|n| {
                json!({"n": n, "kind": kind(n), "at": format!("2024-05-{:02}T12:00:00Z", n + 1)}).to_string() + "\n"
            })
            .collect();
        lake.import("part.jsonl", lines, &["--name", "t"]);
    }
    let (all, by_kind): (Vec<u64>, _) = ((0..20).collect(), |remainder| (0..20).filter(move |n| n % 3 == remainder));
    let filter = |column, test, value| json!([{"column": column, "test": test, "value": value}]).to_string();
    let cases: [(&str, String, Vec<u64>); 9] = [
        ("descending", "false".into(), all.clone()),
        ("descending", "true".into(), (8..20).chain(7..8).chain(0..7).collect()),
        ("sort", "kind".into(), by_kind(1).chain(by_kind(0)).chain(by_kind(2)).collect()),
        ("version", "1".into(), (0..8).collect()),
        ("filters", filter("kind", "is", "it's"), by_kind(0).collect()),
        ("filters", filter("kind", "contains", "G \"O"), by_kind(1).collect()),
        ("filters", filter("kind", "isNot", "it's"), all.iter().copied().filter(|n| n % 3 != 0).collect()),
        ("filters", filter("n", "above", "16.5"), vec![17, 18, 19]),
        ("filters", filter("at", "below", "2024-05-03 12:00"), vec![0, 1]),
    ];
    for (name, value, expected) in cases {
        assert_eq!(numbers(&server, &[(name, &value), ("limit", "99")]).await, expected, "{name} {value}");
        let mut paged = Vec::new();
        for offset in (0..24).step_by(3) {
            paged.extend(numbers(&server, &[(name, &value), ("limit", "3"), ("offset", &offset.to_string())]).await);
        }
        assert_eq!(paged, expected, "{name} {value}, in pages");
    }
    assert_eq!(server.ask("objects/t/rows", &[("offset", &u64::MAX.to_string())]).await.headers["limna-version"], "2");
    for (name, value, words) in [
        ("sort", "knid".to_owned(), "Did you mean kind?"),
        ("filters", filter("n", "is", "1 OR true"), "a number"),
        ("filters", filter("at", "is", "2024-13-45"), "2024-13-45"),
        ("filters", "{".to_owned(), "JSON array"),
    ] {
        assert_mentions(&server.ask("objects/t/rows", &[(name, &value)]).await.problem(400), &[words]);
    }
    assert_mentions(&server.ask("objects/tt/rows", &[]).await.problem(404), &["no data object tt"]);
}

#[tokio::test]
async fn exports_are_read_by_other_programs_and_hold_no_formula() {
    let lake = TestLake::new();
    lake.import(
        "t.csv",
        "ship,time,lon,lat,note\nAlma,2024-05-17 08:00:00,-3.5,56.25,=1+2\nBirte,2024-05-17 08:00:00,4,,@cmd\n",
        &[],
    );
    lake.import("plain.csv", "n\n1\n", &[]);
    let server = lake.serve();
    let export = async |format| server.ask("objects/t/rows", &[("format", format)]).await;
    let (plain, safe) = (export("csv").await, export("spreadsheet").await);
    assert_mentions(&plain.text(), &["-3.5,56.25,=1+2\n", ",@cmd"]);
    assert_mentions(&safe.text(), &["\u{feff}ship,", "-3.5,56.25,'=1+2\n", ",'@cmd"]);
    assert_eq!(safe.headers["content-disposition"], "attachment; filename*=UTF-8''t.csv");
    assert_eq!(
        each(&export("geojson").await.json()["features"], "/geometry/coordinates"),
        json!([[-3.5, 56.25], null])
    );

    let read = |select: &str| {
        format!(
            "import sys, duckdb; print(duckdb.execute('SELECT {select} FROM read_parquet(?)', [sys.argv[1]]).fetchall())"
        )
    };
    let file = lake.write("t.parquet", export("parquet").await.body);
    assert_eq!(python(&read("ship, lat, note"), &file).trim(), "[('Alma', 56.25, '=1+2'), ('Birte', None, '@cmd')]");
    // DuckDB only takes the column for a geometry if the file's GeoParquet metadata says so.
    let file = lake.write("geo.parquet", export("geoparquet").await.body);
    assert_eq!(python(&read("geometry::VARCHAR"), &file).trim(), "[('POINT (-3.5 56.25)',), (None,)]");
    assert_mentions(&server.ask("objects/plain/rows", &[("format", "geojson")]).await.problem(400), &["no place"]);
}

#[tokio::test]
async fn a_blob_gets_the_preview_that_suits_it_and_is_never_a_page() {
    let lake = TestLake::new();
    declare(&lake, &[folder("Raw", "blobs", "")]);
    let (png, script): (&[u8], &[u8]) =
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", b"<svg xmlns='http://www.w3.org/2000/svg'><script>alert(1)</script></svg>");
    let files = [
        ("real.png", png, "image", "image/png"),
        ("fake.png", script, "text", "application/octet-stream"),
        ("page.html", b"<html>a,b\n1,2\n", "text", "application/octet-stream"),
        ("rows.txt", b"a,b\n1,2\n", "table", "application/octet-stream"),
        ("other.bin", b"\0\x01\x02", "binary", "application/octet-stream"),
    ];
    files.iter().for_each(|(name, bytes, ..)| drop(lake.write(&format!("files/blobs/{name}"), bytes)));
    let server = lake.serve();
    for (name, bytes, kind, media_type) in files {
        let path = format!("objects/blobs/files/files%2Fblobs%2F{name}");
        let (preview, file): (Value, _) =
            (server.ask(&format!("{path}/preview"), &[]).await.json(), server.ask(&path, &[]).await);
        let header = |name: &str| file.headers[name].to_str().unwrap().split(';').next().unwrap().to_owned();
        assert_eq!((&preview["kind"], &file.body[..]), (&json!(kind), bytes), "{name}");
        assert_eq!(
            ["content-type", "content-disposition", "content-security-policy"].map(header),
            [media_type, "attachment", "sandbox"]
        );
    }
    server.ask("objects/blobs/files/files%2Fblobs%2F..%2F..%2Fdata%2Fserver.json", &[]).await.problem(404);
}
