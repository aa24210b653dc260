//! The SQL of drawn questions and of layers, on tracks whose answers can be read off them.

use limna_motion::Camera;
use limna_research::{Column, Kind, LayerSettings, Narrowing, Question, Shape, Source, Subject, WORLD};
use serde_json::json;

use super::{MINUTE, START, lake_of};
use crate::support::TestLake;

/// Around `middle`: `east` sails through and `west` back, 110 m to its north. `moored` lies still, and `far` stays away.
fn harbour(middle: f64) -> TestLake {
    let lon = move |offset: f64| limna_motion::wgs84::wrapped(middle + offset);
    let sailing = (0..=4).flat_map(|n| {
        let along = -0.2 + 0.1 * n as f64;
        [
            ("east", 10 * n, lon(along), 0.0),
            ("west", 10 * n, lon(-along), 0.001),
            ("moored", 10 * n, lon(0.02), 0.03),
            ("far", 10 * n, lon(along), 1.0),
        ]
    });
    lake_of(sailing)
}

fn source(sql: &str, columns: &[(&str, &str)]) -> Source {
    Source::new(
        sql.to_owned(),
        columns.iter().map(|&(name, type_name)| Column { name: name.into(), type_name: type_name.into() }).collect(),
    )
}

fn ships() -> Source {
    source(
        "SELECT * FROM valid_fixes('ships')",
        &[("id", "string"), ("t", "timestamp"), ("lon", "double"), ("lat", "double"), ("knots", "bigint")],
    )
}

#[tokio::test]
async fn each_question_has_the_same_answer_for_each_shape_and_across_180_degrees() {
    for middle in [10.0, 180.0] {
        let lake = harbour(middle);
        let server = lake.serve();
        let at = |east: f64, lat: f64| [middle + east, lat];
        let areas = [
            Shape::Box([at(-0.05, -0.05), at(0.05, 0.05)]),
            Shape::Circle([at(0.0, 0.0), at(0.05, 0.0)]),
            Shape::Polygon(vec![at(-0.05, -0.05), at(0.05, -0.05), at(0.05, 0.05), at(-0.05, 0.05)]),
        ];
        for subject in
            [Subject::Table("ships".into()), Subject::Fixes { fixes: ships().fixes().unwrap(), max_gap_secs: 3_600 }]
        {
            let ask = async |columns: &str, question: Question, shape: &Shape, minutes: Option<(i64, i64)>| {
                let sql = question.sql(
                    &subject,
                    shape,
                    minutes.map(|(from, to)| (START + from * MINUTE, START + to * MINUTE)),
                );
                server.rows(&format!("SELECT {columns} FROM ({sql}) ORDER BY 1")).await
            };
            for area in &areas {
                assert_eq!(
                    ask("id", Question::Who, area, None).await,
                    json!([["east"], ["moored"], ["west"]]),
                    "{area:?}"
                );
                assert_eq!(ask("id", Question::Who, area, Some((0, 14))).await, json!([["moored"]]), "{area:?}");
                assert_eq!(
                    ask("id, minutes, visits", Question::HowLong, area, Some((18, 30))).await,
                    json!([["east", 7.0, 1], ["moored", 12.0, 1], ["west", 7.0, 1]]),
                    "{area:?}"
                );
                assert_eq!(
                    ask("id, minutes", Question::Stopped, area, None).await,
                    json!([["moored", 40.0]]),
                    "{area:?}"
                );
                assert_eq!(
                    ask("id, other, t, metres", Question::Met, area, None).await,
                    json!([["east", "west", "2024-05-17T08:20:00Z", 111.0]]),
                    "{area:?}"
                );
            }
            // Northwards, with a corner on one ship's way. Each ship also has a fix on the other line.
            for east in [0.05, 0.0] {
                let line = Shape::Line(vec![at(east, -0.5), at(east, 0.0), at(east, 0.5)]);
                let [first, second] =
                    if east > 0.0 { [25, 15] } else { [20, 20] }.map(|minute| format!("2024-05-17T08:{minute}:00Z"));
                let expected =
                    json!([["east", "left to right", 90.0, first], ["west", "right to left", 270.0, second]]);
                let columns = "id, direction, course, date_trunc('second', t + INTERVAL '0.1 seconds')";
                assert_eq!(ask(columns, Question::Crossed, &line, None).await, expected, "{line:?}");
            }
        }
    }
}

#[test]
fn touching_a_line_from_either_side_is_no_crossing() {
    let lake = lake_of([
        ("a", 0, -1.0, 0.0),
        ("a", 1, 0.0, 0.0),
        ("a", 2, 0.0, 0.0),
        ("a", 3, -1.0, 0.0),
        ("b", 0, 1.0, 0.0),
        ("b", 1, 0.0, 0.0),
        ("b", 2, 1.0, 0.0),
    ]);
    assert_eq!(
        lake.rows("SELECT cardinality(crossings(trip, 'LINESTRING(0 -1, 0 1)')) FROM tracks('ships')"),
        json!([[0], [0]])
    );
    assert!(
        lake.run(&["sql", "SELECT crossings(trip, ST_MakeEnvelope(0, 0, 1, 1)) FROM tracks('ships')"])
            .stderr
            .contains("not a line")
    );
}

#[test]
fn there_and_back_over_180_degrees_is_two_crossings_however_that_line_is_written() {
    let lake = lake_of([("a", 0, 179.0, 0.0), ("a", 10, -179.0, 0.0), ("a", 20, 179.0, 0.0)]);
    let [northwards, southwards] = [["left to right", "right to left"], ["right to left", "left to right"]];
    for (line, [first, second]) in
        [("180 -1, 180 1", northwards), ("-180 -1, -180 1", northwards), ("180 1, 180 -1", southwards)]
    {
        let sql = format!(
            "SELECT own.direction FROM (SELECT unnest(crossings(trip, 'LINESTRING({line})')) AS own FROM tracks('ships'))"
        );
        assert_eq!(lake.rows(&sql), json!([[first], [second]]), "{line}");
    }
}

#[tokio::test]
async fn summaries_count_each_row_once_whatever_gives_its_place() {
    let lake = harbour(180.0);
    let (server, camera) =
        (lake.serve(), Camera { lon: 180.0, zoom: 9.0, width_px: 800.0, height_px: 600.0, ..Camera::default() });
    let sized = LayerSettings { size: Some("knots".into()), ..LayerSettings::default() };
    let shapes = source(
        "SELECT knots, ST_Point(lon, lat) AS geometry FROM ships",
        &[("knots", "bigint"), ("geometry", "binary")],
    );
    let trips = source(
        "SELECT *, 20 AS knots FROM tracks('ships')",
        &[("id", "string"), ("trip", "moving point"), ("knots", "bigint")],
    );
    let near = Narrowing { area: Some([179.85, -0.5, -179.85, 0.5]), period: None };
    for source in [ships(), shapes, trips.clone()] {
        for sql in [source.heat(&sized, near, &camera), source.cells(&sized, near, &camera)] {
            assert_eq!(
                server.rows(&format!("SELECT sum(count), sum(total), count(*) > 2 FROM ({sql})")).await,
                json!([[11, 220, true]]),
                "{sql}"
            );
        }
        assert_eq!(
            server
                .rows(&format!(
                    "SELECT round(shifted_east - shifted_west, 3), north FROM ({})",
                    source.extent(Kind::Heat)
                ))
                .await,
            json!([[0.4, 1.0]])
        );
    }
    let counted = async |sql: String| server.rows(&format!("SELECT count(*) FROM ({sql})")).await[0][0].clone();
    assert_eq!([counted(ships().rows(near)).await, counted(trips.rows(near)).await], [11, 3]);

    let flows = ships().flows(&LayerSettings::default(), None, 3_600, &camera);
    let ends = server
        .rows(&format!("SELECT count, round(from_lon, 3), round(to_lon, 3) FROM ({flows}) ORDER BY from_lat"))
        .await;
    assert_eq!(ends, json!([[1, 179.8, -179.8], [1, -179.8, 179.8], [1, 179.8, -179.8]]));

    let (fixes, period) = (trips.fixes().unwrap(), (START, START + 40 * MINUTE));
    let bins = server.rows(&format!("SELECT * FROM ({}) ORDER BY 1", fixes.histogram(period, WORLD, 2))).await;
    assert_eq!(bins, json!([[0, 12], [1, 8]]));
}
