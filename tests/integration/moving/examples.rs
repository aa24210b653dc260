//! The example in each function's reference.

use crate::support::TestLake;

/// Numbers, and the text between them.
fn pieces(text: &str) -> Vec<&str> {
    let is_numeric = |byte: &u8| byte.is_ascii_digit() || b".-".contains(byte);
    text.as_bytes()
        .chunk_by(|a, b| is_numeric(a) == is_numeric(b))
        .map(|piece| str::from_utf8(piece).unwrap())
        .collect()
}

/// A number that is shown with decimals stands for any that rounds to it.
fn is_shown_as(found: &str, shown: &str) -> bool {
    let is_alike = |(found, shown): (&&str, &&str)| match (found.parse::<f64>(), shown.parse::<f64>()) {
        (Ok(own), Ok(rounded)) => {
            let decimals = shown.split_once('.').map_or(9, |(_, decimals)| decimals.len());
            (own - rounded).abs() <= 0.5 * 10_f64.powi(-(decimals as i32))
        }
        _ => found == shown,
    };
    let (found, shown) = (pieces(found), pieces(shown));
    found.len() == shown.len() && found.iter().zip(&shown).all(is_alike)
}

#[tokio::test]
async fn each_example_gives_what_the_reference_says() {
    let lake = TestLake::new();
    let server = lake.serve();
    let mut faults = Vec::new();
    for (sql, shown) in limna_functions::examples() {
        let text = server.query(&sql, "text/csv").await.text();
        let field = text.lines().last().unwrap();
        let found = field.strip_prefix('"').and_then(|field| field.strip_suffix('"')).unwrap_or(field);
        if !is_shown_as(&found.replace("\"\"", "\""), shown) {
            faults.push(format!("{} gives {found}, not {shown}", &sql[limna_functions::SAMPLE.len()..]));
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
    assert!(limna_functions::examples().count() > 100);
}
