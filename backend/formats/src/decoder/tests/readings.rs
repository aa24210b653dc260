//! What the values of a file are taken to mean, and what is asked or told where that is open.

use serde_json::{Value, json};

use super::{read, read_with};

#[track_caller]
fn assert_has(text: &str, parts: &[&str]) {
    assert!(parts.iter().all(|part| text.contains(part)), "{parts:?} are not all in: {text}");
}

#[test]
fn a_time_is_put_together_from_its_columns() {
    for (header, values) in [
        ("date,time", "2020-06-24,10:30:00"),
        ("Time,Date", "10:30,24/06/2020"),
        ("Date,Time,UTC offset", "24.06.2020,12:30,+02:00"),
        ("timestamp,timezone", "2020-06-24 12:30:00,Europe/Oslo"),
        ("local_date,local_time,utc_date,utc_time", "2020-06-24,12:30:00,2020-06-24,10:30:00"),
        ("year,month,day,hour,minute", "2020,6,24,10,30"),
        ("date,time", "24.6.2020,10.30.00"),
        ("date,time", "20200624,103000"),
        ("Date,Time", "20200624,1030"),
        ("Date,Heure", "24/06/2020,10h30"),
        ("Datum,Uhrzeit", "24.06.2020,10:30 Uhr"),
        ("date,hour,minute", "2020-06-24,10,30"),
        ("date,time", "2020-06-24,0.4375"),
        ("acq_date,acq_time,daynight", "2020-06-24,1030,D"),
        ("Date,Time,AM/PM,UTC offset", "6/24/2020,1:30:00,PM,+3"),
        ("Date Time (GMT-08:00)", "2020-06-24 02:30:00"),
        ("Datum,Zeit (MESZ)", "24.06.2020,12:30"),
        ("Date", "10:30:00 24-Jun-2020"),
        ("RTC-date,RTC-time,FIX-date,FIX-time", "2020-06-24,10:29:58,2020-06-24,10:30:00"),
        ("time", "44006.4375"),
        ("time", "1592994600.0"),
        ("time", "1592994600000000"),
    ] {
        let read = read("a.csv", format!("id,{header},lon,lat\nA,{values},1.5,2.5\n")).unwrap();
        assert_eq!(read.places(), json!([["2020-06-24T10:30:00Z", 1.5, 2.5]]), "{header}: {values}");
    }
}

#[test]
fn day_or_month_is_settled_by_the_whole_file_or_else_asked() {
    let start = format!("id,time,lon,lat\n{}", "A,04/06/2020 10:00,1,2\n".repeat(40_000));
    for (last, first) in [("13/06/2020", "2020-06-04T10:00:00Z"), ("06/13/2020", "2020-04-06T10:00:00Z")] {
        assert_eq!(read("a.csv", format!("{start}A,{last} 10:00,1,2\n")).unwrap().rows[0]["time"], first);
    }
    let open = "id,time,lon,lat\nA,01/01/2020 10:00,1,2\nA,04/06/2020 10:00,1,2\n";
    assert_has(&read("a.csv", open).unwrap().question.unwrap(), &["2020-06-04", "2020-04-06", "--time-format"]);
    let answered = read_with("a.csv", open, json!({ "timeFormat": "month_first" })).unwrap();
    assert_eq!(answered.rows[1]["time"], "2020-04-06T10:00:00Z");
}

#[test]
fn a_clock_that_is_a_number_is_read_by_its_column_or_else_told_of() {
    let with = |clocks: [&str; 2]| {
        read(
            "a.csv",
            format!("id,date,time,lon,lat\n{}", clocks.map(|own| format!("A,2020-06-24,{own},1,2\n")).concat()),
        )
        .unwrap()
    };
    for (clocks, times) in [
        (["5", "1830"], ["00:05:00", "18:30:00"]),
        (["5", "18"], ["05:00:00", "18:00:00"]),
        (["130", "93000"], ["00:01:30", "09:30:00"]),
    ] {
        assert_eq!(with(clocks).column("timestamp"), json!(times.map(|own| format!("2020-06-24T{own}Z"))));
    }
    assert_has(&with(["1875", "noon"]).warnings, &["midnight", "--time date,time"]);
}

#[test]
fn a_short_year_that_may_be_first_is_asked_about_or_told() {
    let with = |dates: [&str; 2]| {
        read("a.csv", format!("id,time,lon,lat\n{}", dates.map(|own| format!("A,{own} 10:00,1,2\n")).concat())).unwrap()
    };
    assert_has(&with(["21/05/13", "21/05/14"]).question.unwrap(), &["2013-05-21", "2021-05-13", "year_first"]);
    assert_has(&with(["21/05/13", "21/05/13"]).warnings, &["2013-05-21", "year_first"]);
    let plain = with(["21/05/13", "22/05/13"]);
    assert_eq!((plain.column("time")[1].as_str(), plain.warnings.as_str()), (Some("2013-05-22T10:00:00Z"), ""));
}

#[test]
fn fixes_at_zero_and_rows_without_an_object_are_told() {
    let read = read("a.csv", "animal,time,lon,lat\nA,2020-06-24,0,0\n,2020-06-25,1,2\n").unwrap();
    assert_has(&read.warnings, &["(0, 0)", "no animal"]);
}

#[test]
fn the_repeated_and_the_missing_hour_follow_their_rules() {
    let text = "id,time,lon,lat\nA,2020-10-25 02:30,1,2\nA,2020-03-29 02:30,1,2\nA,2020-07-01 02:30,1,2\n";
    let (early, late, forward) = ("2020-10-25T00:30:00Z", "2020-10-25T01:30:00Z", "2020-03-29T01:30:00Z");
    for (mut options, times) in [
        (json!({}), vec![early]),
        (json!({ "repeatedHour": "second", "missingHour": "forward" }), vec![late, forward]),
        (json!({ "repeatedHour": "reject" }), vec![]),
    ] {
        options["timeZone"] = "Europe/Oslo".into();
        let read = read_with("a.csv", text, options).unwrap();
        assert_eq!(read.rejects.len(), 2 - times.len());
        assert_eq!(read.column("time"), json!([times, vec!["2020-07-01T00:30:00Z"]].concat()));
    }
}

#[test]
fn a_position_is_read_in_each_of_its_forms() {
    for (header, values) in [
        ("location-long;location-lat", "-110.5;59.25"),
        ("gps_latitude;gps_longitude", "59,25;-110,5"),
        ("Latitude (°);Longitude (°)", "59.25°;-110.5°"),
        ("position", "59.25, -110.5"),
        ("lonlat", "(-110.5 59.25)"),
        ("coordinates", "[-110.5, 59.25]"),
        ("geom", "POINT(-110.5 59.25)"),
        ("geom", "SRID=4326;POINT Z (-110.5 59.25 3)"),
        ("the_geom", "01010000000000000000A05BC00000000000A04D40"),
        ("lat;lon", "59°15'N;110°30'W"),
        ("lat;lon", "N 59 15.000;W 110 30.000"),
        ("lat;lon", "59° 15′ 00″ N;110° 30′ 00″ W"),
        ("lat;N/S;lon;E/W", "59.25;N;110.5;W"),
        ("lat;ns;lon;ew", "5915.000;N;11030.000;W"),
        ("latitudeE7;longitudeE7", "592500000;-1105000000"),
        ("lat;lon", "59.25;249.5"),
        ("Latitude (N);Longitude (W)", "59.25;110.5"),
        ("Breite;Länge", "59,2500;-110,5000"),
        ("coordonnées", "59.25, -110.5"),
    ] {
        let values = if values.starts_with("SRID") { format!("\"{values}\"") } else { values.to_owned() };
        let text = format!("id;time;{header}\n{}", format!("A;2020-06-24T10:30:00Z;{values}\n").repeat(2));
        assert_eq!(
            read("a.csv", text).unwrap().places()[0],
            json!(["2020-06-24T10:30:00Z", -110.5, 59.25]),
            "{values}"
        );
    }
}

#[test]
fn semicircles_are_degrees_and_the_size_of_a_ship_is_no_position() {
    let garmin = read("a.csv", "timestamp,position_lat,position_long\n2020-06-24,536870912,-1073741824\n").unwrap();
    assert_eq!(garmin.places(), json!([["2020-06-24T00:00:00Z", -90.0, 45.0]]));
    assert!(read("a.csv", "Schiff;Datum;Länge;Breite\nA;24.06.2020;120,5;20\n").unwrap().roles.is_none());
}

#[test]
fn metres_become_degrees_only_in_a_stated_projection() {
    let text = "id,time,easting,northing\nA,2020-06-24T10:30:00Z,500000,0\n";
    let unstated = read("a.csv", text).unwrap();
    assert!(unstated.roles.is_none());
    // By the definition of UTM, this is the zone's middle on the equator.
    let stated = read_with("a.csv", text, json!({ "projection": "EPSG:32633" })).unwrap();
    assert_eq!(stated.places(), json!([["2020-06-24T10:30:00Z", 15.0, 0.0]]));
    assert_has(&read("a.csv", text.replace(",0\n", ",6500000\n")).unwrap().warnings, &["--projection"]);
}

#[test]
fn swapped_coordinates_are_told_but_noise_is_not_taken_for_them() {
    let warnings = |rows: &[(f64, f64)]| {
        let rows: String = rows.iter().map(|(lon, lat)| format!("A,2020-06-24T10:30:00Z,{lon},{lat}\n")).collect();
        read("a.csv", format!("mmsi,time,lon,lat\n{rows}")).unwrap().warnings
    };
    assert_has(&warnings(&[(37.8, -122.4), (40.7, -74.0)]), &["look swapped", "--lon \"lat\" --lat \"lon\""]);
    assert_has(&warnings(&[(40.7, -74.0)]), &["look swapped"]);
    assert_eq!(warnings(&[(-74.0, 40.7), (181.0, 91.0), (200.2, -77.9), (-12.4, -101.5)]), "");
}

#[test]
fn what_ais_calls_not_available_is_null_and_only_in_ais() {
    let rows = "1,2020-06-24T10:30:00Z,1,2,102.3,360,511\n1,2020-06-24T10:31:00Z,1,2,102.2,359.9,0\n";
    let values = |id: &str| {
        let read = read("a.csv", format!("{id},time,lon,lat,SOG,COG,Heading\n{rows}")).unwrap();
        json!(["sog", "cog", "heading"].map(|name| read.column(name)))
    };
    assert_eq!(values("MMSI"), json!([[null, 102.2], [null, 359.9], [null, 0]]));
    assert_eq!(values("vehicle_id"), json!([[102.3, 102.2], [360.0, 359.9], [511, 0]]));
}

#[test]
fn the_marks_in_numbers_are_read_as_the_file_uses_them() {
    for (values, expected) in [
        ("1.234,5|12,25", json!([1234.5, 12.25])),
        ("1,234.5|12.25", json!([1234.5, 12.25])),
        ("1 234,5|1\u{a0}000\u{a0}000", json!([1234.5, 1e6])),
        ("1'234.5|-2", json!([1234.5, -2.0])),
        ("1,234,567|12", json!([1_234_567, 12])),
        ("1,2,3|4,5", json!(["1,2,3", "4,5"])),
    ] {
        let text = format!("name;n\n{}", values.split('|').map(|own| format!("x;{own}\n")).collect::<String>());
        assert_eq!(read("a.csv", text).unwrap().column("n"), expected, "{values}");
    }
    let open = "name\tn\nx\t1,234\ny\t5,678\n";
    assert_has(&read("a.csv", open).unwrap().warnings, &["--decimal-mark"]);
    assert_eq!(read_with("a.csv", open, json!({ "decimalMark": "," })).unwrap().column("n"), json!([1.234, 5.678]));
    assert_eq!(read_with("a.csv", open, json!({ "decimalMark": "." })).unwrap().column("n"), json!([1234, 5678]));
}

#[test]
fn ragged_rows_are_kept_only_where_no_value_can_land_in_a_wrong_column() {
    let text = "id,time,lon,lat,speed\nA,2020-06-24,1,2,3\nB,2020-06-24,1,2\n# paused\nC,2020-06-24,1,2,3,\nD,2020-06-24,1\nE,2020-06-24,1,5,2,3\n";
    let read = read("a.csv", text).unwrap();
    assert_eq!((read.column("id"), read.column("speed")), (json!(["A", "B", "C"]), json!([3, null, 3])));
    assert_eq!(read.rejects.iter().map(|(line, _)| *line).collect::<Vec<_>>(), [6, 7]);
    assert_has(&read.warnings, &["1 comment", "line 3"]);
}

#[test]
fn padding_is_no_part_of_an_id_and_a_stray_zero_leaves_text_text() {
    let text = "callsign,time,lon,lat,note\nSAS12   ,2020-06-24,1,2, a\nSAS12,2020-06-25,1,2,b\0\n";
    let read = read("a.csv", text).unwrap();
    assert_eq!((read.column("callsign"), read.column("note")), (json!(["SAS12", "SAS12"]), json!([" a", "b\0"])));
}

#[test]
fn a_fault_in_a_record_of_many_lines_is_told_with_its_own() {
    assert_has(&read("a.json", "[{\"a\": 1},\n{\"a\": 2,\n\"b\": NaN}]").unwrap().rejects[0].1, &["its line 2"]);
}

#[test]
fn text_in_another_encoding_is_read_as_it_is_named() {
    let cyrillic = b"name,n\n\xca\xe8\xbf\xe2,1\n";
    assert_has(&read("a.csv", cyrillic).unwrap().warnings, &["--encoding"]);
    assert_eq!(read_with("a.csv", cyrillic, json!({ "encoding": "windows-1251" })).unwrap().rows[0]["name"], "Київ");
    let declared =
        [b"<?xml version='1.0' encoding='windows-1251'?><a><b n='".as_slice(), &cyrillic[7..11], b"'/><b n='x'/></a>"];
    assert_eq!(read("a.xml", declared.concat()).unwrap().column("n"), json!(["Київ", "x"]));
}

#[test]
fn records_are_found_inside_a_wrapper_and_roles_inside_a_record() {
    let fix = |n: u32| json!({ "vehicle": { "id": "A" }, "position": { "latitude": 2.5, "longitude": n }, "timestamp": 1_592_994_600 + n });
    let wrapped =
        json!({ "status": "ok", "tags": ["a", "b", "c"], "response": { "page": 1, "items": [fix(0), fix(1)] } });
    let expected = json!([["2020-06-24T10:30:00Z", 0.0, 2.5], ["2020-06-24T10:30:01Z", 1.0, 2.5]]);
    assert_eq!(read("a.json", wrapped.to_string()).unwrap().places(), expected);

    assert_eq!(read("a.json", json!([[fix(0)], [fix(1)]]).to_string()).unwrap().places(), expected);
    let days = json!({ "days": [{ "path": [{ "point": "2.5°, 1.5°" }] }] });
    assert_has(&read("a.json", days.to_string()).unwrap().warnings, &["--records days.path"]);

    let whole = read_with("a.json", wrapped.to_string(), json!({ "documents": true })).unwrap();
    assert_eq!(serde_json::from_str::<Value>(whole.rows[1]["document"].as_str().unwrap()).unwrap(), fix(1));
    assert_eq!(whole.places(), expected);
    assert_eq!(
        read_with("a.json", wrapped.to_string(), json!({ "records": "" })).unwrap().column("status"),
        json!(["ok"])
    );
}

#[test]
fn each_limit_is_named_and_no_entity_is_expanded() {
    let refusal =
        |name: &str, text: String| read(name, text).map_or_else(|error| error.message, |own| own.rejects[0].1.clone());
    let wide = (0..2_001).map(|n| format!("c{n}")).collect::<Vec<_>>().join(",");
    assert_has(&refusal("a.csv", format!("{wide}\n{wide}\n")), &["2000 columns"]);
    assert_has(
        &refusal("a.jsonl", format!("{{\"a\":1}}\n{{\"a\":{}{}}}\n", "[".repeat(101), "]".repeat(101))),
        &["100"],
    );
    assert_has(&refusal("a.xml", "<a>".repeat(100_000)), &["100"]);

    let secret = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(secret.path(), "hidden").unwrap();
    for entity in [format!("SYSTEM \"file://{}\"", secret.path().display()), "\"hidden\"".to_owned()] {
        let message =
            refusal("a.xml", format!("<!DOCTYPE a [<!ENTITY e {entity}>]>\n<a><b><c>&e;</c></b><b><c>1</c></b></a>"));
        assert_has(&message, &["line 2", "&e;"]);
        assert!(!message.contains("hidden"));
    }
}
