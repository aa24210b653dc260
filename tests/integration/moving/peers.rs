//! Seeded tracks and geometries against the libraries under MobilityDB and PostGIS.

use serde_json::{Value, json};

use super::number;
use crate::support::{TestLake, peer, without_keys};

async fn agrees_with(script: &str) {
    let lake = TestLake::new();
    let folder = lake.path().join("incoming");
    let questions = peer(script, &lake, &json!({ "folder": folder }));
    let server = lake.serve();
    for file in folder.read_dir().unwrap() {
        assert_eq!(lake.run(&["import", file.unwrap().path().to_str().unwrap()]).status, 0);
    }
    let mut faults = Vec::new();
    for question in questions.as_array().unwrap() {
        let (sql, expected) = (question["sql"].as_str().unwrap(), question["rows"].as_array().unwrap());
        assert!(!expected.is_empty(), "{sql}");
        let reply = server.query(sql, "application/json").await;
        if reply.status != 200 {
            faults.push(format!("{sql:.400}\n  {}", reply.text()));
            continue;
        }
        let is_near = |(found, expected): (&Value, &Value)| match (found.as_f64(), expected.as_f64()) {
            (Some(found), Some(expected)) => {
                (found - expected).abs() <= number(&question["within"]) + number(&question["share"]) * expected.abs()
            }
            _ => found == expected,
        };
        let agrees = |found: &[Value], expected: &[Value]| {
            found.len() == expected.len() && found.iter().zip(expected).all(is_near)
        };
        let found = without_keys(&reply.json());
        let found = found.as_array().unwrap();
        let differing: Vec<String> = (found.iter().zip(expected))
            .filter(|(found, expected)| !agrees(found.as_array().unwrap(), expected.as_array().unwrap()))
            .map(|(found, expected)| format!("\n  {found}, not\n  {expected}"))
            .collect();
        if !differing.is_empty() || found.len() != expected.len() {
            let (first, counts) = (differing[..differing.len().min(4)].concat(), [found.len(), expected.len()]);
            faults.push(format!("{sql:.400}\n  of {counts:?} rows, {} differ:{first}", differing.len()));
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[tokio::test]
async fn moving_points_agree_with_meos() {
    agrees_with("ask_meos.py").await;
}

#[tokio::test]
async fn geometry_agrees_with_geos_proj_and_h3() {
    agrees_with("ask_geos.py").await;
}
