mod examples;
mod joins;
mod odd_values;
mod peers;
mod real_data;
mod skipping;
mod stored;

use serde_json::Value;

use crate::support::Http;

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap_or_else(|| panic!("{value} is not a number"))
}

/// The physical plan, with its metrics.
async fn analyzed(server: &Http, sql: &str) -> String {
    server.rows(&format!("EXPLAIN ANALYZE {sql}")).await[0][1].as_str().unwrap().to_owned()
}

/// The first value of that name in a plan, which writes 1,500 as `1.50 K`.
#[track_caller]
fn metric(plan: &str, name: &str) -> f64 {
    let (_, rest) = plan.split_once(&format!("{name}=")).unwrap_or_else(|| panic!("no {name} in {plan}"));
    let mut words = rest.split([' ', ',', ']']);
    let (figure, unit) = (words.next().unwrap().parse::<f64>().unwrap(), words.next().unwrap());
    figure * [("K", 1e3), ("M", 1e6)].iter().find(|known| unit.starts_with(known.0)).map_or(1.0, |known| known.1)
}
