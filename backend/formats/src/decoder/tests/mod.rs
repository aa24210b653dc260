mod readings;
mod variants;

use std::io::Write;

use arrow::datatypes::Schema;
use limna_model::{Decoding, Error, ErrorKind, Format, MovingPoint, Overrides, Result};
use serde_json::{Value, json};

use crate::{Decoder, Input, ResultWriter, Sample};

struct Read {
    rows: Value,
    /// Line and reason.
    rejects: Vec<(u64, String)>,
    roles: Option<MovingPoint>,
    question: Option<String>,
    warnings: String,
}

impl Read {
    /// Time, longitude and latitude of each row. Null if it has no roles.
    fn places(&self) -> Value {
        let of = |roles: &MovingPoint| {
            let place = |row: &Value| json!([row[&roles.time], row[&roles.lon], row[&roles.lat]]);
            self.rows.as_array().unwrap().iter().map(place).collect()
        };
        self.roles.as_ref().map_or(Value::Null, of)
    }

    fn column(&self, name: &str) -> Value {
        self.rows.as_array().unwrap().iter().map(|row| row[name].clone()).collect()
    }
}

fn read(file_name: &str, content: impl AsRef<[u8]>) -> Result<Read> {
    read_with(file_name, content, json!({}))
}

/// What no reader knows is refused here, and kept by the lake.
fn is_refusal(error: &Error) -> bool {
    matches!(error.kind, ErrorKind::Invalid | ErrorKind::UnsupportedType)
}

/// The options are as the API has them.
fn read_with(file_name: &str, content: impl AsRef<[u8]>, options: Value) -> Result<Read> {
    let options: Overrides = serde_json::from_value(options).unwrap();
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(content.as_ref()).unwrap();
    let input = Input::file(file_name, file.path().to_owned());
    let detection = Sample::read(&input, &Decoding::default().with(&options))?.detect(&options)?;
    let mut decoder = Decoder::new(&input, &detection.settings, &Schema::empty())?;
    let (mut rows, mut rejects) = (Vec::new(), Vec::new());
    while let Some(part) = decoder.next_batch()? {
        rows.extend(serde_json::from_slice::<Vec<Value>>(&ResultWriter::encode(Format::Json, &part.batch)?).unwrap());
        rejects.extend(part.rejects.into_iter().map(|reject| (reject.line.unwrap_or(0), reject.reason)));
    }
    let warnings = [detection.warnings, decoder.notes()].concat().join("\n");
    Ok(Read { rows: rows.into(), rejects, roles: detection.settings.roles, question: detection.question, warnings })
}

#[test]
fn one_track_reads_the_same_however_it_was_saved() {
    let expected = json!([
        { "ship": "007", "time": "2020-06-24T10:00:00Z", "lon": -76.5, "lat": 36.0 },
        { "ship": "a, \"b\"", "time": "2020-06-24T10:01:00Z", "lon": 10.0, "lat": -0.125 },
    ]);
    let files = [
        "ship,time,lon,lat\n007,2020-06-24 10:00:00,-76.5,36\n\"a, \"\"b\"\"\",2020-06-24 10:01:00,10,-0.125",
        "\u{feff}Ship;Time;LON;LAT\r\n007;24.06.2020 10:00;-76,5;36\r\n\r\n;;;\r\n\"a, \"\"b\"\"\";24.06.2020 10:01;10;-0,125\r\n",
        "Export of 24 June, all ships\n\n#ship\ttime\tlon\tlat\r007\t1592992800\t -76.5 \t+36.0\ra, \"b\"\t1592992860\t1e1\t-.125\r",
        "Report|||\nship|time|lon|lat\n007|6/24/2020 10:00 AM|-76.5|36|\n\"a, \"\"b\"\"\"|6/24/2020 10:01 AM|10|-0.125|\n",
        "{\"ship\":\"007\",\"time\":1592992800000,\"lon\":-76.5,\"lat\":36}\r\n\n{\"lat\":\"-0.125\",\"lon\":10,\"time\":1592992860000,\"ship\":\"a, \\\"\\u0062\\\"\"}",
        "[\n {\"ship\": \"007\", \"time\": \"2020-06-24T12:00:00+02:00\",\n  \"lon\": -76.5, \"lat\": 36},\n {\"ship\": \"a, \\\"b\\\"\", \"time\": \"2020-06-24T10:01Z\", \"lon\": 10, \"lat\": -0.125}\n]",
        "{\n\"ship\": \"007\", \"time\": \"2020-06-24T10:00Z\", \"lon\": -76.5, \"lat\": 36\n}\n{\n\"ship\": \"a, \\\"b\\\"\", \"time\": \"2020-06-24T10:01Z\", \"lon\": 10, \"lat\": -0.125\n}",
    ];
    for text in files {
        let read = read("track.dat", text).unwrap();
        assert_eq!((&read.rows, &read.rejects[..]), (&expected, &[][..]), "{text}");
        assert_eq!(read.roles.unwrap().columns(), ["ship", "time", "lon", "lat"], "{text}");
    }
}

#[test]
fn zstd_is_unpacked() {
    let packed = zstd::encode_all(&b"a,b\nx,1\n"[..], 0).unwrap();
    assert_eq!(read("a.csv.zst", packed).unwrap().rows, json!([{ "a": "x", "b": 1 }]));
}

#[test]
fn clashing_and_empty_names_each_get_a_column() {
    let rows = read("a.csv", "Speed,speed,speed_2,,%,speed\nv,w,x,y,z,u\n").unwrap().rows;
    assert_eq!(
        rows,
        json!([{ "speed": "v", "speed_3": "w", "speed_2": "x", "column_4": "y", "column_5": "z", "speed_4": "u" }])
    );
}

#[test]
fn a_first_line_of_data_is_not_taken_for_a_header() {
    let rows = read("a.csv", "x,1.5,2.5\ny,3.5,4.5\n").unwrap().rows;
    assert_eq!(rows[0], json!({ "column_1": "x", "column_2": 1.5, "column_3": 2.5 }));
}

#[test]
fn rejects_know_their_line_past_blank_lines_and_quoted_breaks() {
    let text = b"a,b\r\n\"two\r\nlines\",1\r\n\r\nshort\r\n\xff,2\r\nok,3\r\ncut,\"off";
    let csv = read_with("a.csv", text, json!({ "encoding": "utf-8" })).unwrap();
    let lines: Vec<u64> = csv.rejects.iter().map(|(line, _)| *line).collect();
    assert_eq!((csv.rows, lines), (json!([{ "a": "two\r\nlines", "b": 1 }, { "a": "ok", "b": 3 }]), vec![5, 6, 8]));

    let json =
        read("a.json", "[{\"a\": 1},\n7,\n{\"a\": 2, \"new\": 1, \"a\": 3},\n{\"a\": tru},\n{\"a\": 4}]").unwrap();
    assert_eq!(json.rows, json!([{ "a": 1 }, { "a": 4 }]));
    assert_eq!(json.rejects[..2], [(2, "it is not a JSON object".into()), (3, "it has the member \"a\" twice".into())]);
    assert_eq!(json.rejects[2].0, 4);
}

#[test]
fn geojson_streams_its_features_wherever_they_stand() {
    let text = r#"{"name": "a \"features\" list", "features": [
        {"type": "Feature", "id": 1, "properties": {"id": "x"}, "geometry": {"type": "Point", "coordinates": [1, 2]}},
        {"properties": null, "geometry": null},
        {"type": "Feature", "properties": {}, "geometry": {"type": "Point", "coordinates": [1]}}
    ], "type": "FeatureCollection"}"#;
    let features = read("a.json", text).unwrap();
    let point = json!({ "type": "Point", "coordinates": [1.0, 2.0] });
    assert_eq!(
        features.rows,
        json!([{ "id": "x", "feature_id": 1, "geometry": point }, { "id": null, "feature_id": null, "geometry": null }])
    );
    assert_eq!(features.rejects.len(), 1);

    let unknown = text.replacen('{', r#"{"crs": {"properties": {"name": "EPSG:1"}},"#, 1);
    assert!(read("a.geojson", unknown).err().unwrap().message.contains("EPSG:1"));
}

#[test]
fn the_id_is_the_objects_and_not_the_rows() {
    let id_of = |header: &str, row: fn(usize) -> String| {
        let lines: Vec<String> = [header.to_owned()].into_iter().chain((0..60).map(row)).collect();
        read("walk.csv", lines.join("\n")).unwrap().roles.unwrap().id
    };
    assert_eq!(id_of("id,time,lon,lat", |n| format!("{n},{},1,2", 1_600_000_000 + n)), "object");
    assert_eq!(id_of("id,time,lon,lat", |n| format!("{n},1600000000,1,2")), "id");
    assert_eq!(
        id_of("id,sex,bird,time,lon,lat", |n| format!("{n},{},b{},{},1,2", n / 30, n / 15, 1_600_000_000 + n % 15)),
        "bird"
    );
}

#[test]
fn ids_are_whole_numbers_or_text_but_never_doubles() {
    let ids = |ids: [&str; 2]| {
        let rows =
            read("a.csv", format!("mmsi,time,lon,lat\n{},2020-01-01,\u{2212}1,2\n{},2020-01-01,1,2", ids[0], ids[1]))
                .unwrap()
                .rows;
        assert_eq!(rows[0]["lon"], -1.0);
        json!([rows[0]["mmsi"], rows[1]["mmsi"]])
    };
    assert_eq!(ids(["12.0", "12"]), json!([12, 12]));
    assert_eq!(ids(["1.1", "1.10"]), json!(["1.1", "1.10"]));
}

#[test]
fn mangled_input_gives_rows_or_an_error_but_never_a_panic() {
    let seeds: [&[u8]; 3] = [
        b"id,time,lon,lat,note\n1,2020-06-04 10:00:00,1.5,2.5,\"a\nb\"\n2,2020-06-04T10:00:01Z,3,4,\xc3\xa5\n",
        b"{\"id\":1,\"time\":1600000000,\"lon\":1,\"lat\":2,\"x\":{\"y\":[\"\\u00e5\"]}}\n{\"id\":2,\"time\":null}\n",
        br#"{"type":"FeatureCollection","features":[{"type":"Feature","properties":{"t":"2020-01-01"},"geometry":{"type":"Point","coordinates":[1,2]}}]}"#,
    ];
    let mut random = fastrand::Rng::with_seed(3);
    let mut outcomes = [0; 2];
    for _ in 0..3_000 {
        let mut bytes = seeds[random.usize(..seeds.len())].to_vec();
        for _ in 0..random.usize(1..4) {
            let (at, byte) = (random.usize(..bytes.len()), *random.choice(b"\"\\{}[],:\n\r-9e.\xff\xc3 \0").unwrap());
            match random.u8(..3) {
                0 => bytes[at] = byte,
                1 => bytes.insert(at, byte),
                _ => bytes.truncate(at + 1),
            }
        }
        let outcome = read("a.dat", &bytes);
        assert!(outcome.as_ref().err().is_none_or(is_refusal), "{}", bytes.escape_ascii());
        outcomes[usize::from(outcome.is_ok())] += 1;
    }
    assert!(outcomes.iter().all(|&count| count > 300), "{outcomes:?}");
}

#[test]
fn a_damaged_arrow_stream_gives_rows_or_an_error() {
    let columns: [(&str, arrow::array::ArrayRef); 2] = [
        ("n", std::sync::Arc::new(arrow::array::Int64Array::from_iter_values(0..3))),
        ("text", std::sync::Arc::new(arrow::array::StringArray::from(vec!["a", "b", "c"]))),
    ];
    let whole =
        ResultWriter::encode(Format::Arrow, &arrow::array::RecordBatch::try_from_iter(columns).unwrap()).unwrap();
    assert_eq!(read("a.arrow", &whole).unwrap().rows[2], json!({ "n": 2, "text": "c" }));
    let is_refused = |at: &usize| {
        let mut damaged = whole.clone();
        damaged[*at] ^= 0x20;
        read("a.arrow", damaged).inspect_err(|error| assert!(is_refusal(error), "{error}")).is_err()
    };
    assert!((0..whole.len()).filter(is_refused).count() > 50);
}

#[test]
fn spellings_of_a_member_share_a_column_unless_one_record_has_both() {
    let rows = read("a.jsonl", "{\"a\": 1}\n{\"A\": 2}\n{\"b\": 3, \"B\": 4}").unwrap().rows;
    assert_eq!(
        (&rows[1], &rows[2]),
        (&json!({ "a": 2, "b": null, "b_2": null }), &json!({ "a": null, "b": 3, "b_2": 4 }))
    );
}

#[test]
fn a_stray_quote_swallows_no_rows_and_a_second_header_is_no_row() {
    for text in ["a,b\n1,\"open\n2,x\n4,\"z\"\n5,w\n", "a\tb\n1\t\"big\n2\tx\n3\t5\" pipe\n4\ty\n"] {
        assert!(read("a.csv", text).err().unwrap().message.starts_with("line 2: a quote opens here"), "{text}");
    }
    let joined = read("a.csv", "a,b\n1,\"say \"\"x\"\"\nthen\"\na,b\n3,5\" pipe\n").unwrap();
    assert_eq!(joined.rows, json!([{ "a": 1, "b": "say \"x\"\nthen" }, { "a": 3, "b": "5\" pipe" }]));
    assert_eq!(joined.rejects, [(4, "it repeats the header".to_owned())]);
}

#[test]
fn roles_go_to_named_columns_that_are_still_empty_and_never_to_a_geometry() {
    let roles = read("a.jsonl", r#"{"id": null, "time": null, "lon": 1, "lat": 2}"#).unwrap().roles.unwrap();
    assert_eq!(roles.columns(), ["id", "time", "lon", "lat"]);
    let feature = |id, geometry| json!({ "id": id, "properties": { "time": "2020-01-01" }, "geometry": geometry });
    let features =
        json!([feature("a", json!({ "type": "Point", "coordinates": [1, 2, 3] })), feature("b", Value::Null)]);
    assert_eq!(read("a.json", features.to_string()).unwrap().roles.unwrap().id, "id");
}
