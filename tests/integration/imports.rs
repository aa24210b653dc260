use std::fmt::Write as _;
use std::io::Write as _;

use flate2::write::GzEncoder;
use serde_json::json;

use crate::support::{TestLake, assert_mentions, fixes};

const SHIPS: &str = "MMSI,Time,Lon,Lat,Speed (kn)\n\
    1,2020-06-04 10:00:00,10.5,59.5,3\n\
    1,2020-06-04 10:01:00,10.6,59.6,4\n\
    2,2020-06-04 10:00:00,-170,-5,5\n";
const LATER_SHIPS: &str = "MMSI,Time,Lon,Lat,Speed (kn)\n\
    1,2020-06-04 10:01:00,10.6,59.6,4\n\
    2,2020-06-04 10:00:00,-170,-5,50\n\
    2,2020-06-04 10:02:00,-171,-6,6\n";

fn gzip(text: &str) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn an_import_spells_out_what_it_detected() {
    let lake = TestLake::new();
    lake.import("Ships 2020.csv", SHIPS, &[]);

    assert_mentions(
        &lake.read("config/ships_2020.conf"),
        &[
            "ships_2020-source {\n    type = StreamDataObject\n    zone = raw\n    format = csv",
            "timeZone = UTC",
            "speed_kn { from = \"Speed (kn)\", type = bigint, widen = true }",
            "lon { from = Lon, type = double }",
            "movingPoint {\n      id = mmsi\n      time = time\n      lon = lon\n      lat = lat",
            "inputId = ships_2020-source",
        ],
    );
    assert_eq!(
        lake.sql("SELECT * FROM fixes('ships_2020') WHERE id = '2'"),
        json!([{ "id": "2", "t": "2020-06-04T10:00:00Z", "lon": -170.0, "lat": -5.0, "speed_kn": 5 }])
    );
}

#[test]
fn the_same_file_twice_adds_nothing() {
    let lake = TestLake::new();
    lake.import("a.csv", SHIPS, &["--name", "ships"]);
    assert_mentions(&lake.import("renamed.csv", SHIPS, &["--name", "ships"]).stdout, &["Nothing was added"]);
    assert_eq!(
        lake.rows("SELECT (SELECT count(*) FROM ships) AS ships, count(*) FROM raw.ships_source"),
        json!([[3, 1]])
    );
}

#[test]
fn a_further_file_appends_by_column_name_in_any_format() {
    let lake = TestLake::new();
    lake.import("a.csv", SHIPS, &["--name", "ships"]);
    lake.import(
        "b.tsv.gz",
        gzip("lat\tflag\tLON\ttime\tmmsi\n1\tNA\t2\t2020-06-05T00:00:00+02:00\t3\n"),
        &["--name", "ships"],
    );
    let feature = json!({ "type": "Feature", "geometry": { "type": "Point", "coordinates": [7, 8] }, "properties": { "mmsi": 4, "time": "2020-06-06" } });
    lake.import(
        "c.geojson",
        json!({ "type": "FeatureCollection", "features": [feature] }).to_string(),
        &["--name", "ships"],
    );
    let other_names = lake.import(
        "d.json",
        r#"[{"mmsi": 5, "timestamp": 1591488000, "longitude": 9, "latitude": 10}]"#,
        &["--name", "ships"],
    );

    assert_mentions(&other_names.stderr, &["no column lon, so its longitude was taken"]);
    assert_eq!(
        lake.rows("SELECT id, t, lon, lat, speed_kn, flag FROM fixes('ships') WHERE id > '1' ORDER BY id"),
        json!([
            ["2", "2020-06-04T10:00:00Z", -170.0, -5.0, 5, null],
            ["3", "2020-06-04T22:00:00Z", 2.0, 1.0, null, "NA"],
            ["4", "2020-06-06T00:00:00Z", 7.0, 8.0, null, null],
            ["5", "2020-06-07T00:00:00Z", 9.0, 10.0, null, null],
        ])
    );
}

#[test]
fn an_overlap_is_skipped_and_can_be_appended_or_replaced_afterwards() {
    let lake = TestLake::new();
    let speeds = || lake.rows("SELECT array_agg(speed_kn ORDER BY speed_kn) FROM ships")[0][0].take();
    lake.import("a.csv", SHIPS, &["--name", "ships"]);

    let skipped = lake.import("b.csv", LATER_SHIPS, &["--name", "ships"]);
    assert_mentions(
        &skipped.stdout,
        &["Already in the table: 1 row", "--overlap append", "other values: 1 row", "--overlap replace"],
    );
    assert_eq!(speeds(), json!([3, 4, 5, 6, 50]));

    for _ in 0..2 {
        lake.import("b.csv", LATER_SHIPS, &["--name", "ships", "--overlap", "append"]);
        assert_eq!(speeds(), json!([3, 4, 4, 5, 6, 50]));
    }
    assert_mentions(
        &lake.import("b.csv", LATER_SHIPS, &["--name", "ships", "--overlap", "replace"]).stdout,
        &["replaced 2"],
    );
    assert_eq!(speeds(), json!([3, 4, 6, 50]));
}

#[test]
fn replacing_in_a_plain_table_needs_a_key_and_null_keys_match_nothing() {
    let lake = TestLake::new();
    lake.import("a.csv", "Code,name\nNO,Norge\n,nowhere\nSE,Sverige\n", &["--name", "flags"]);
    let update = "Code,name\nNO,Norway\n,elsewhere\n";
    assert_mentions(&lake.try_import("b.csv", update, &["--name", "flags", "--overlap", "replace"]).stderr, &["--key"]);
    lake.import("b.csv", update, &["--name", "flags", "--overlap", "replace", "--key", "Code"]);
    assert_eq!(
        lake.rows("SELECT name FROM flags ORDER BY name"),
        json!([["Norway"], ["Sverige"], ["elsewhere"], ["nowhere"]])
    );
}

#[test]
fn a_type_that_changes_late_widens_and_keeps_every_spelling() {
    let mut csv = "code,long_id,price,sparse,words\n".to_owned();
    (0..70_000).for_each(|n| writeln!(csv, "{n},123456789012345678,1.50,,NA").unwrap());
    csv.push_str("007,0.5,on request,2.5,7\n");
    let lake = TestLake::new();
    lake.import("late.csv", csv, &[]);

    assert_eq!(lake.rows("SELECT count(*) FROM late"), json!([[70_001]]));
    assert_eq!(
        lake.rows("SELECT * FROM late WHERE code IN ('7', '007') ORDER BY code DESC"),
        json!([["7", "123456789012345678", "1.50", null, null], ["007", "0.5", "on request", 2.5, 7]])
    );
}

#[test]
fn a_later_file_widens_the_stored_rows_without_rounding_long_ids() {
    let lake = TestLake::new();
    lake.import("a.csv", "ref,size,day\n123456789012345678,1,2020-01-02\n", &["--name", "t"]);
    assert_eq!(lake.rows("SELECT * FROM t"), json!([[123_456_789_012_345_678_i64, 1, "2020-01-02"]]));
    lake.import("b.csv", "ref,size,day\n1.5,2.5,2020-01-03 04:05\n", &["--name", "t"]);
    assert_eq!(
        lake.rows("SELECT * FROM t ORDER BY size"),
        json!([["123456789012345678", 1.0, "2020-01-02T00:00:00Z"], ["1.5", 2.5, "2020-01-03T04:05:00Z"]])
    );
}

#[test]
fn bad_records_are_rejected_and_counted_and_the_rest_go_in() {
    let csv = format!(
        "{SHIPS}3,yesterday,1,1,1\n\n4,2020-06-04 10:00:00,1\nMMSI,Time,Lon,Lat,Speed (kn)\n5,n/a,1,1,1\n6,2020-06-04 10:00:00,181,91,1\n"
    );
    let lake = TestLake::new();
    let ran = lake.import("ships.csv", csv, &[]);

    assert_mentions(&ran.stdout, &["Added 5 rows", "rejected 3"]);
    assert_mentions(&ran.stderr, &["line 5", "2 rows without a time or a possible position"]);
    assert_eq!(
        lake.rows("SELECT object, file, line, reason, record FROM system.rejects WHERE line < 8 ORDER BY line"),
        json!([
            [
                "ships",
                "ships.csv",
                5,
                "\"yesterday\" in time is not a time in the expected format and zone",
                "3,yesterday,1,1,1"
            ],
            ["ships", "ships.csv", 7, "it has 3 fields where the header has 5", "4,2020-06-04 10:00:00,1"],
        ])
    );
    assert_eq!(lake.rows("SELECT count(*), sum(speed_kn) FROM fixes('ships')"), json!([[3, 12]]));
}

#[tokio::test]
async fn an_unreadable_file_names_file_line_and_cause_and_stays_in_raw() {
    let lake = TestLake::new();
    let server = lake.serve();
    let packed = gzip(&fixes(0..20_000));
    let files: [(&str, &[u8], &[&str]); 6] = [
        ("quote.csv", b"a,b\n1,2\n3,\"open\n4,5\n", &["line 3", "never closed"]),
        ("cut.json", b"[\n{\"a\": 1},\n{\"a\": 2", &["line 3", "ends before"]),
        ("cut.jsonl.gz", &packed[..packed.len() / 2], &["line ", "cut off"]),
        ("fake.parquet", b"PAR1\0\0\0\0 and no more", &["not valid Parquet"]),
        ("photo.jpg", b"\xff\xd8\xff\xe0\0\x10JFIF\0", &["picture is damaged"]),
        ("empty.csv", b"", &["line 1", "empty"]),
    ];
    for (name, bytes, causes) in files {
        let ran = lake.try_import(name, bytes, &["--name", "ships"]);
        assert_eq!((ran.status, ran.stdout.as_str()), (1, ""), "{name}");
        assert_mentions(&ran.stderr, &[&[name, "kept in raw.ships_source"], causes].concat());

        let listed = server.rows(&format!("SELECT status, sha256 FROM raw.ships_source WHERE name = '{name}'")).await;
        assert_eq!(listed[0][0], "failed");
        let download =
            server.get(&format!("/api/v1/objects/ships-source/files/{}", listed[0][1].as_str().unwrap())).await;
        assert_eq!(download.body, bytes, "{name}");
    }
    lake.import("good.csv", SHIPS, &["--name", "ships"]);
    assert_eq!(server.rows("SELECT count(*) FROM fixes('ships')").await, json!([[3]]));
    assert_eq!(lake.read("config/ships.conf").matches("StreamDataObject").count(), 1);
}

#[test]
fn an_ambiguous_date_is_asked_about_and_options_correct_all_that_is_detected() {
    let csv = "bird;when;east;north\nx;04/06/2020 12:00;6,5;53,25\n";
    let lake = TestLake::new();
    let roles = ["--id", "bird", "--time", "when", "--lon", "east", "--lat", "north"];
    let asked = lake.try_import("birds.csv", csv, &roles);
    assert_eq!(asked.status, 1);
    assert_mentions(&asked.stderr, &["04/06/2020 12:00", "2020-06-04", "2020-04-06", "--time-format"]);
    assert_mentions(
        &lake.try_import("birds.csv", csv, &["--lon", "eest"]).stderr,
        &["no column \"eest\"", "bird, when, east, north"],
    );

    lake.import(
        "birds.csv",
        csv,
        &[&roles[..], &["--time-format", "dd/MM/yyyy HH:mm", "--time-zone", "Europe/Amsterdam"]].concat(),
    );
    assert_eq!(lake.rows("SELECT * FROM fixes('birds')"), json!([["x", "2020-06-04T10:00:00Z", 6.5, 53.25]]));
}

#[test]
fn a_file_without_an_id_is_one_object_named_after_it() {
    let lake = TestLake::new();
    for (file, day) in [("Monday ride.csv", 1), ("Tuesday ride.csv", 2)] {
        lake.import(
            file,
            format!("time,lon,lat\n2020-06-0{day} 10:00:00,1,2\n2020-06-0{day} 10:00:05,1.1,2\n"),
            &["--name", "rides"],
        );
    }
    assert_eq!(
        lake.rows("SELECT id, count(*) FROM fixes('rides') GROUP BY id ORDER BY id"),
        json!([["Monday ride", 2], ["Tuesday ride", 2]])
    );
}

#[test]
fn a_type_that_a_person_set_never_widens() {
    let lake = TestLake::new();
    lake.write(
        "config/depths.conf",
        "dataObjects {
           soundings { type = StreamDataObject, columns.depth { from = \"Depth/m\", type = bigint } }
           depths { type = DeltaLakeTableDataObject, zone = research }
         }
         actions.load { type = CopyAction, inputId = soundings, outputId = depths }",
    );
    lake.import("a.csv", "Depth/m,place\n007,a\nn/a,b\ndeep,c\n", &["--name", "depths"]);
    assert_eq!(lake.rows("SELECT * FROM research.depths ORDER BY place"), json!([[7, "a"], [null, "b"]]));
    assert_eq!(lake.rows("SELECT reason FROM system.rejects"), json!([["\"deep\" in depth is not of type bigint"]]));
}

#[tokio::test]
async fn a_preview_tells_the_overlap_and_changes_nothing() {
    let lake = TestLake::new();
    lake.import("a.csv", SHIPS, &["--name", "ships"]);
    let server = lake.serve();
    let upload = server.send("POST", "/api/v1/uploads?fileName=..%2F..%2Fb.csv", &[], LATER_SHIPS).await.json();
    assert_eq!(upload["fileName"], "b.csv");
    let request = json!({ "upload": upload["id"], "name": "ships" }).to_string();

    let preview = server.send("POST", "/api/v1/imports/preview", &[], request.clone()).await.json();
    assert_eq!(preview["overlap"], json!({ "repeats": 1, "changed": 1 }));
    assert_eq!(preview["fixes"][2], json!({ "id": "2", "t": 1_591_264_920_000_000_i64, "lon": -171.0, "lat": -6.0 }));
    assert_eq!(
        server.rows("SELECT (SELECT count(*) FROM ships) AS ships, count(*) FROM ships_source").await,
        json!([[3, 1]])
    );

    assert_eq!(
        server.send("DELETE", &format!("/api/v1/uploads/{}", upload["id"].as_str().unwrap()), &[], "").await.status,
        204
    );
    assert_mentions(&server.send("POST", "/api/v1/imports", &[], request).await.problem(404), &["Send the file again"]);
}

#[test]
fn repeats_are_recognized_in_a_file_that_widens_their_column() {
    let lake = TestLake::new();
    lake.import("a.csv", "k,price,code\na,1.50,7\nb,NA,7\nc,,7\n", &["--name", "t"]);
    let ran = lake.import("b.csv", "k,price,code\na,1.50,7\nb,NA,7\nc,free,7\na,1.50,007\n", &["--name", "t"]);
    assert_mentions(&ran.stdout, &["Added 2 rows", "skipped 2"]);
}
