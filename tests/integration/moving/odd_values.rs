//! No function panics on a value that is empty, degenerate or broken.

use crate::support::{Reply, TestLake};

const GEOMETRIES: [&str; 16] = [
    "'POINT EMPTY'",
    "'POLYGON EMPTY'",
    "'GEOMETRYCOLLECTION EMPTY'",
    "'POINT ZM(180 90 1 2)'",
    "'POINT(1e308 -1e308)'",
    "'LINESTRING(0 0)'",
    "'LINESTRING(0 0,0 0)'",
    "'LINESTRING(-180 -90,180 90)'",
    "'LINESTRING(-1e308 0,1e308 1e308,0 1)'",
    "'POLYGON((0 0,0 0))'",
    "'POLYGON((0 0,1 0,2 0,0 0))'",
    "'POLYGON((0 0,1 1,1 0,0 1,0 0))'",
    "'MULTIPOLYGON(((0 0,1 0,1 1,0 0)),((0 0,1 0,0 1,0 0)),EMPTY)'",
    "'GEOMETRYCOLLECTION(POLYGON((0 0,1 0,1 1,0 0)),POLYGON((0 0,1 0,0 1,0 0)),POINT(0 0),LINESTRING EMPTY)'",
    "ST_Point('NaN'::DOUBLE, 0)",
    "decode('0102000000ffffffff', 'hex')",
];

const TRIPS: [&str; 4] = [
    "('2026-01-01 10:00:00', 0.1, 0.0)",
    "('2026-01-01 10:00:00', 0.0, 90.0), ('2026-01-01 10:00:00.000001', 180.0, -90.0)",
    "('0001-01-01 00:00:00', -180.0, 0.0), ('9999-01-01 00:00:00', 180.0, 0.0), ('9999-01-02 00:00:00', 0.0, 0.0)",
    "('2026-01-01 10:00:00', 181.0, 0.0)",
];

fn is_fault(reply: &Reply) -> bool {
    ![200, 400].contains(&reply.status) || reply.text().contains("Internal error")
}

#[tokio::test]
async fn odd_trips_give_an_answer_or_an_error() {
    let sample = |fixes: &str| {
        format!(
            "SELECT trip, trip AS other, trip AS flight, ST_MakeEnvelope(0, -1, 180, 90) AS bay
             FROM (SELECT mpoint(t, lon, lat) AS trip FROM (VALUES {fixes}) AS fix(t, lon, lat))"
        )
    };
    // Anyone can write a struct with these members: here time runs back, and a longitude is no number.
    let forged = "SELECT trip, trip AS other, trip AS flight, 'POINT(0 0)' AS bay FROM (SELECT named_struct(
        't', [TIMESTAMP '2026-01-02', TIMESTAMP '2026-01-01', TIMESTAMP '2026-01-01'], 'lon', [0.0, 'NaN'::DOUBLE, 1e300],
        'lat', [0.0, 1.0, 2.0], 'alt', [1.0, 2.0, 3.0], 'gaps', [2::INT]) AS trip)";
    let lake = TestLake::new();
    let server = lake.serve();
    let (mut faults, mut count) = (Vec::new(), 0);
    for (sql, _) in limna_functions::examples() {
        let select = sql[limna_functions::SAMPLE.len()..].strip_suffix("sample");
        let Some(select) = select.filter(|select| select.contains("trip") || select.contains("other")) else {
            continue;
        };
        for sample in TRIPS.map(sample).into_iter().chain([forged.to_owned()]) {
            let reply = server.query(&format!("{select} ({sample})"), "text/csv").await;
            faults.extend(is_fault(&reply).then(|| format!("{select} ({sample}): {}", reply.text())));
            count += usize::from(reply.status == 200);
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
    assert!(count > 200, "{count}");
}

#[tokio::test]
async fn odd_geometries_give_an_answer_or_an_error() {
    let lake = TestLake::new();
    let server = lake.serve();
    let page = limna_functions::reference_page();
    let calls =
        page.lines().filter_map(|line| line.strip_prefix("| `")?.split_once('`')?.0.strip_suffix(')')?.split_once('('));
    let trip = "fromMFJSON('{\"coordinates\": [[-1, 0], [1, 1]], \"datetimes\": [0, 60000]}')";
    let (mut faults, mut count) = (Vec::new(), 0);
    for (name, parameters) in calls.filter(|(name, _)| *name != "ST_Extent") {
        let argument = |parameter: &str| match parameter {
            "geometry" | "a" | "point" | "route" => Some("$"),
            "b" => Some("other"),
            "geometries" => Some("[ST_GeomFromWKB($), other]"),
            "trip" => Some(trip),
            "metres" | "tolerance" | "resolution" => Some("5"),
            "from" => Some("4326"),
            "to" => Some("3857"),
            _ => None,
        };
        let arguments: Option<Vec<&str>> = parameters.split(", ").map(argument).collect();
        let Some(arguments) = arguments.map(|all| all.join(", ")).filter(|all| all.contains('$')) else { continue };
        for geometry in GEOMETRIES {
            let others = format!(
                "[ST_GeomFromWKB({geometry}), ST_MakeEnvelope(0, 0, 0.5, 2), ST_GeomFromText('LINESTRING(-1 0,1 1)')]"
            );
            let sql =
                format!("SELECT {name}({}) FROM (SELECT unnest({others}) AS other)", arguments.replace('$', geometry));
            let reply = server.query(&sql, "text/csv").await;
            faults.extend(is_fault(&reply).then(|| format!("{name} of {geometry}: {}", reply.text())));
            count += usize::from(reply.status == 200);
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
    assert!(count > 500, "{count}");
}
