//! Formats that have no real sample, in files that other programs' libraries write.

use serde_json::{Value, json};

use super::{import, written};
use crate::pipelines::kit::{
    assert_error, assert_tables, copy, csv, declare, files_in, filled, folder, object, python,
};
use crate::support::{TestLake, assert_mentions};

/// Each number is exact as a float, which is all that GTFS Realtime has.
const FIXES: [(&str, &str, f64, f64); 5] = [
    ("B2", "2024-06-03T10:00:07Z", 11.5, 59.25),
    ("B2", "2024-06-03T23:59:59Z", 11.515625, 59.265625),
    ("Ærø", "2024-06-03T10:00:07Z", 8.5, 54.75),
    ("Ærø", "2024-06-04T00:00:00Z", 8.53125, 54.8125),
    ("Ærø", "2024-06-04T00:01:00Z", 8.5625, 54.875),
];

fn as_items(fixes: &[(&str, &str, f64, f64)]) -> Value {
    fixes.iter().map(|(id, time, lon, lat)| json!({ "vehicle_id": id, "time": time, "lon": lon, "lat": lat })).collect()
}

/// KML's tracks have their file's name before their own.
fn fixes_of(table: &str) -> String {
    format!(
        "SELECT replace(id, 'earth: ', '') AS name, t, round(lon, 7), round(lat, 7) FROM fixes('{table}') ORDER BY name, t"
    )
}

#[tokio::test]
async fn one_track_is_the_same_in_each_format_and_projection() {
    let lake = TestLake::new();
    let (server, files) = (lake.serve(), written(&lake, "tracks", as_items(&FIXES)));
    assert_eq!(files.len(), 30);
    for (index, file) in files.iter().enumerate() {
        import(&lake, file, &["--name", &format!("t{index}")]);
        assert_eq!(server.rows(&fixes_of(&format!("t{index}"))).await, json!(FIXES), "{}", file.display());
    }
}

#[test]
fn a_loggers_track_is_the_same_as_gpsbabel_writes_it_in_each_format() {
    let lake = TestLake::new();
    let files = written(&lake, "track_of_a_logger", as_items(&FIXES[2..]));
    assert_eq!(files.len(), 6);
    for (index, file) in files.iter().enumerate() {
        import(&lake, file, &["--name", &format!("t{index}")]);
        let found = lake.rows(&format!("SELECT 'Ærø', t, lon, lat FROM fixes('t{index}') ORDER BY t"));
        assert_eq!(found, json!(FIXES[2..]), "{}", file.display());
    }
}

#[tokio::test]
async fn each_kind_of_shape_comes_whole_out_of_each_format() {
    let shapes = [
        "POINT(1.5 -2)",
        "LINESTRING(0 0,1 1,2 0)",
        "POLYGON((0 0,0 4,4 4,4 0,0 0),(1 1,2 1,2 2,1 1))",
        "MULTIPOINT((0 0),(1 1))",
        "MULTILINESTRING((0 0,1 1),(5 5,6 7))",
        "MULTIPOLYGON(((0 0,0 4,4 4,4 0,0 0),(1 1,2 1,2 2,1 1)),((10 10,10 11,11 11,10 10)))",
    ];
    let lake = TestLake::new();
    let items =
        shapes.iter().enumerate().map(|(index, wkt)| json!({ "name": index.to_string(), "wkt": wkt })).collect();
    let (server, files) = (lake.serve(), written(&lake, "shapes", items));
    assert_eq!(files.len(), shapes.len() * 4);
    for (index, file) in files.iter().enumerate() {
        import(&lake, file, &["--name", &format!("t{index}")]);
        let found = server.rows(&format!("SELECT label, ST_AsText(geometry) FROM t{index}")).await;
        assert_eq!(found, json!([["Ærø", shapes[index / 4]]]), "{}", file.display());
    }
}

#[test]
fn ais_messages_give_back_what_pyais_put_into_them() {
    let lake = TestLake::new();
    let messages = json!([
        { "type": 1, "mmsi": 257_000_001, "lon": -122.5, "lat": -33.25, "speed": 12.3, "course": 359.9, "heading": 0, "status": 5 },
        { "type": 3, "mmsi": 2, "lon": 181, "lat": 91, "speed": 102.3, "course": 360, "heading": 511, "status": 15 },
        { "type": 18, "mmsi": 3, "lon": 179.75, "lat": 0.5, "speed": 0.1, "course": 7.5, "heading": 359 },
        { "type": 19, "mmsi": 4, "lon": 1, "lat": 2, "speed": 3, "course": 4, "heading": 5, "shipname": "LITTLE AUK", "to_bow": 9 },
        { "type": 27, "mmsi": 5, "lon": -10.5, "lat": -20.5, "speed": 14, "course": 270, "status": 0 },
        { "type": 5, "mmsi": 257_000_001, "shipname": "NORDLYS", "callsign": "LHCW", "imo": 9_048_914, "destination": "BERGEN", "draught": 4.9, "to_bow": 121 },
        { "type": 24, "mmsi": 3, "partno": 0, "shipname": "TERN" },
        { "type": 21, "mmsi": 992_570_001, "name": "NORTH BUOY", "lon": 5.25, "lat": 60.5 },
        { "type": 14, "mmsi": 6, "text": "SART TEST" },
    ]);
    import(&lake, &written(&lake, "ais", messages)[0], &[]);
    assert_tables(
        &lake,
        &[
            (
                "mmsi, lon, lat, sog, cog, heading, status FROM ais",
                "257000001 -122.5 -33.25 12.3 359.9 0 5; 2 null null null null null null; 3 179.75 0.5 0.1 7.5 359 null; \
                 4 1.0 2.0 3.0 4.0 5 null; 5 -10.5 -20.5 14.0 270.0 null 0",
            ),
            (
                "mmsi, name, callsign, imo, destination, draught, to_bow FROM ais_vessels",
                "257000001 NORDLYS LHCW 9048914 BERGEN 4.9 121; 3 TERN null null null null null; 4 LITTLE AUK null null null null 9",
            ),
            ("type, name, lon, lat, text FROM ais_other", "21 NORTH BUOY 5.25 60.5 null; 14 null null null SART TEST"),
        ],
    );
}

#[test]
fn a_transit_feed_gives_a_table_for_each_of_its_kinds() {
    let lake = TestLake::new();
    let timetable = json!([{ "name": "bus.zip", "files": {
        "agency.txt": "\u{feff}agency_id,agency_name,agency_url,agency_timezone\n1,Bus,https://example.org,Europe/Oslo\n",
        "routes.txt": "route_id,route_short_name,route_type\n14,14,3\n",
        "trips.txt": "route_id,service_id,trip_id\n14,daily,7\n",
        "stops.txt": "stop_id,stop_name,stop_lat,stop_lon\n1,Pier,59.5,10.25\n",
        "stop_times.txt": "trip_id,arrival_time,departure_time,stop_id,stop_sequence\n7,25:10:00,25:10:00,1,1\n",
    }}]);
    import(&lake, &written(&lake, "archives", timetable)[0], &[]);
    let entities = json!([
        { "id": "a", "vehicle": { "trip": { "trip_id": "7" }, "vehicle": { "id": "V" }, "position": { "longitude": 10.1, "latitude": 59.9 } } },
        { "id": "b", "trip_update": { "trip": { "trip_id": "7" }, "stop_time_update": [{ "stop_id": "1", "arrival": { "delay": -30 } }] } },
        { "id": "c", "alert": { "header_text": { "translation": [{ "text": "Pier closed" }] } } },
    ]);
    import(&lake, &written(&lake, "transit", entities)[0], &[]);
    let at_stops = "JOIN bus_stops s ON s.stop_id = x.stop_id";
    assert_tables(
        &lake,
        &[
            (format!("stop_name, stop_lon, arrival_time FROM bus_stop_times x {at_stops}"), "Pier 10.25 25:10:00"),
            (format!("stop_name, arrival_delay FROM feed_trip_updates x {at_stops}"), "Pier -30"),
            (
                "vehicle_id, time, lon, lat, service_id FROM feed JOIN bus_trips USING (trip_id)".into(),
                "V 2023-11-14T22:13:20Z 10.1 59.9 daily",
            ),
            ("header FROM feed_alerts".into(), "Pier closed"),
        ],
    );
}

#[test]
fn a_workbook_gives_each_sheet_without_its_notes_or_the_one_that_is_named() {
    let lake = TestLake::new();
    let sheets = json!({
        "Crew": [["Who was aboard"], [], [null, "name", "born"], [null, "Deckhand", { "time": "1990-02-03T00:00:00Z" }], [null, "Cook", null], [], ["Source: the log"]],
        "Empty": [],
        "Ports 2024": [["port", "code"], ["Oslo", "007"]],
    });
    let file = &written(&lake, "workbooks", json!([{ "name": "ship.xlsx", "sheets": sheets }]))[0];
    assert_mentions(&import(&lake, file, &[]).stderr, &["Who was aboard", "Source: the log"]);
    assert_eq!(
        lake.sql("SELECT * FROM ship_crew"),
        json!([{ "name": "Deckhand", "born": "1990-02-03" }, { "name": "Cook", "born": null }])
    );
    import(&lake, file, &["--sheet", "Ports 2024", "--name", "ports"]);
    assert_eq!(
        lake.rows("SELECT * FROM ports UNION ALL SELECT * FROM ship_ports_2024"),
        json!([["Oslo", "007"], ["Oslo", "007"]])
    );
    assert_mentions(
        &super::try_import(&lake, file, &["--sheet", "Crow", "--name", "x"]).stderr,
        &["ship.xlsx", "Crow", "Crew"],
    );
    assert_eq!(lake.run(&["rebuild", "ports"]).status, 0);
    assert_eq!(lake.rows("SELECT * FROM ports"), json!([["Oslo", "007"]]));
}

#[test]
fn each_sheet_of_zipped_workbooks_is_read_from_those_that_have_it() {
    let (lake, sheet) = (TestLake::new(), |column: &str, value: &str| json!([[column], [value]]));
    let books = json!([
        { "name": "1.xlsx", "sheets": { "Ports": sheet("port", "Oslo") } },
        { "name": "2.xlsx", "sheets": { "Ports": sheet("port", "Kiel"), "Crew": sheet("name", "Cook") } },
    ]);
    written(&lake, "workbooks", books);
    let zip = "import shutil, sys; shutil.make_archive(sys.argv[1], 'zip', sys.argv[1])";
    python(zip, &lake.path().join("workbooks"));
    import(&lake, lake.path().join("workbooks.zip"), &[]);
    assert_tables(&lake, &[("port FROM workbooks_ports", "Kiel; Oslo"), ("name FROM workbooks_crew", "Cook")]);
}

#[test]
fn each_format_is_a_folder_that_a_pipeline_reads() {
    let lake = TestLake::new();
    written(&lake, "tracks", as_items(&FIXES));
    written(&lake, "track_of_a_logger", as_items(&FIXES));
    let cases = [
        ("AvroFile", "tracks/null.avro"),
        ("ExcelFile", "tracks/old.xls"),
        ("XmlFile", "tracks/wide.xml"),
        ("KmlFile", "tracks/earth.kmz"),
        ("GeoJsonFile", "tracks/3857.geojson"),
        ("GeoParquetFile", "tracks/25832_point.parquet"),
        ("Shapefile", "tracks/25832.shp"),
        ("GeoPackageFile", "tracks/3857.gpkg"),
        ("GtfsRealtimeFile", "tracks/vehicles.pb"),
        ("DetectedFile", "tracks/days.zip"),
        ("GpxFile", "track_of_a_logger/new.gpx"),
        ("TcxFile", "track_of_a_logger/activity.tcx"),
        ("NmeaFile", "track_of_a_logger/receiver.log"),
    ];
    let (mut parts, mut checks) = (Vec::new(), Vec::new());
    for (index, (kind, file)) in cases.into_iter().enumerate() {
        let source = lake.path().join(file);
        for own in [source.extension().unwrap().to_str().unwrap()]
            .into_iter()
            .chain(["dbf", "shx", "prj", "cpg"].into_iter().filter(|_| kind == "Shapefile"))
        {
            let own = source.with_extension(own);
            lake.write(&format!("files/{index}/{}", own.file_name().unwrap().display()), std::fs::read(&own).unwrap());
        }
        parts.push(
            object(kind, &format!("in{index}"), &format!("path = \"files/{index}\""))
                + &filled(&format!("in{index}"), &format!("t{index}"), "", ""),
        );
        checks
            .push((format!("count(*), max(time), round(max(lon) * 64) FROM t{index}"), "5 2024-06-04T00:01:00Z 737.0"));
    }
    declare(&lake, &parts);
    lake.succeed(&[]);
    assert_tables(&lake, &checks);

    declare(&lake, &[csv("src", "n int"), folder("Gpx", "out", ""), copy("src", "out", "")]);
    assert_error(&lake.run(&["run"]).stderr, &["out", "read"]);
}

#[test]
fn what_a_pipeline_writes_as_avro_excel_or_xml_other_programs_read() {
    const SCHEMA: &str = "n bigint, name string, t timestamp";
    let lake = TestLake::new();
    lake.write("files/src/a.csv", "n,name,t\n1,=1+<Ærø>&,2024-02-29T23:59:59Z\n2,,\n");
    let outputs = ["Avro", "Excel", "Xml"].map(|format| {
        let (id, settings) =
            (format.to_lowercase(), if format == "Avro" { "avroOptions.compression = Deflate" } else { "" });
        folder(format, &id, settings) + &copy("src", &id, "") + &filled(&id, &format!("{id}_back"), "", "")
    });
    declare(&lake, &[&[csv("src", SCHEMA)], &outputs[..]].concat());
    lake.succeed(&[]);

    for (id, script, expected) in [
        (
            "avro",
            "import fastavro; row = next(fastavro.reader(open(sys.argv[1], 'rb'))).values()",
            "2024-02-29 23:59:59+00:00",
        ),
        (
            "excel",
            "import openpyxl; row = [cell.value for cell in openpyxl.load_workbook(sys.argv[1], data_only=True).active[2]]",
            "2024-02-29 23:59:59",
        ),
        (
            "xml",
            "import xml.etree.ElementTree as tree; row = [own.text for own in tree.parse(sys.argv[1]).getroot()[0]]",
            "2024-02-29T23:59:59Z",
        ),
    ] {
        let file = lake.path().join("files").join(id).join(&files_in(&lake, &format!("files/{id}"))[0]);
        assert_eq!(python(&format!("import sys; {script}; print(*row)"), &file), format!("1 =1+<Ærø>& {expected}\n"));
        let back = lake.rows(&format!("SELECT * FROM {id}_back ORDER BY n"));
        assert_eq!(back, json!([[1, "=1+<Ærø>&", "2024-02-29T23:59:59Z"], [2, null, null]]), "{id}");
    }
}

#[test]
fn a_second_file_has_the_zone_of_its_own_header_and_a_borrowed_date_order_is_told() {
    let lake = TestLake::new();
    lake.import("a.csv", "mmsi,Time (EDT),lon,lat\n1,23/02/2023 10:00,1,2\n", &["--name", "t"]);
    let second = lake.import("b.csv", "mmsi,Time (UTC),lon,lat\n1,03/04/2023 10:00,1,2\n", &["--name", "t"]);
    assert_mentions(&second.stderr, &["day_first", "--time-format"]);
    let expected = json!([["2023-02-23T14:00:00Z"], ["2023-04-03T10:00:00Z"]]);
    assert_eq!(lake.rows("SELECT t FROM fixes('t') ORDER BY t"), expected);
    assert_eq!(lake.run(&["rebuild", "t"]).status, 0);
    assert_eq!(lake.rows("SELECT t FROM fixes('t') ORDER BY t"), expected);
}
