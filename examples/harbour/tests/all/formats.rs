use std::fs;

use crate::Lake;

#[test]
fn a_format_gives_fixes_and_a_function_answers_in_sql() {
    let fixes = [[1_600_000_000, 105_000_000, 595_000_000], [1_600_000_060, 106_000_000, 595_000_000]];
    let track = [&b"PLOT1"[..], fixes.map(|fix| fix.map(i32::to_le_bytes)).as_flattened().as_flattened()].concat();
    let lake = Lake::with(&[("yawl.plt", &track), ("cut.plt", &track[..20])]);

    let said = lake.said(&["import", "yawl.plt"], "");
    let rows = "id,t,lon,lat\nyawl,2020-09-13T12:26:40Z,10.5,59.5\nyawl,2020-09-13T12:27:40Z,10.6,59.5\n";
    assert_eq!(lake.csv("SELECT id, t, lon, lat FROM fixes('yawl') ORDER BY t"), rows, "{said}");
    let refusal = lake.said(&["import", "cut.plt"], "");
    assert!(refusal.contains("its last fix is cut short"), "{refusal}");
    assert_eq!(
        lake.csv("SELECT beaufort(0.2) a, beaufort(18) b, beaufort(90) c, beaufort(NULL) d"),
        "a,b,c,d\n0,5,12,\n"
    );
    let refusal = lake.csv("SELECT beaufort('calm')");
    assert!(refusal.contains("beaufort does not take (string)") && refusal.contains("beaufort(knots)"), "{refusal}");
}

#[test]
fn a_format_of_text_has_its_tables_typed_and_its_wrong_records_rejected() {
    let diary = b"DIARY\ncalls vessel=007 berth=4\ntides metres=1.5\ncalls vessel=12 astray\ncalls berth=11 vessel=8\n";
    let lake = Lake::with(&[("office.diary", diary)]);
    let said = lake.said(&["import", "office.diary"], "");
    let calls = "SELECT vessel, berth + 1 AS next FROM office_calls ORDER BY berth";
    assert_eq!(lake.csv(calls), "vessel,next\n007,5\n8,12\n", "{said}");
    assert_eq!(lake.csv("SELECT metres * 2 AS twice FROM office_tides"), "twice\n3.0\n");
    assert_eq!(lake.csv("SELECT line, reason FROM system.rejects"), "line,reason\n4,it has a word without =\n");
}

#[test]
fn a_format_s_tables_go_by_their_names_whichever_files_have_them() {
    let diaries = [
        ("days/1.diary", &b"DIARY\ncalls vessel=J\xe4ger\n"[..]),
        ("days/2.diary", b"DIARY\ntides metres=2\ncalls vessel=Bo\n"),
        ("days/3.diary", b"DIARY\ntides metres=3\n"),
    ];
    let lake = Lake::with(&diaries);
    let mut zip = zip::ZipWriter::new(fs::File::create(lake.0.path().join("zipped.zip")).unwrap());
    for (name, content) in diaries {
        zip.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
        std::io::Write::write_all(&mut zip, content).unwrap();
    }
    zip.finish().unwrap();
    let part =
        |name| format!("dataObjects.read_{name} {{ type = DetectedFileDataObject, path = days, part = {name} }}\n");
    lake.write("config/a.conf", (part("calls") + &part("tides")).as_bytes());
    let said = ["days", "zipped.zip"].map(|path| lake.said(&["import", path], ""));
    for base in ["days", "zipped", "read"] {
        assert_eq!(lake.csv(&format!("SELECT * FROM {base}_calls ORDER BY 1")), "vessel\nBo\nJäger\n", "{said:?}");
        assert_eq!(lake.csv(&format!("SELECT * FROM {base}_tides ORDER BY 1")), "metres\n2\n3\n", "{said:?}");
    }

    lake.write("wrong.diary", b"DIARY\ncalls vessel=Cy\ntides astray\n");
    let said = lake.said(&["import", "wrong.diary"], "");
    assert!(said.contains("line 3: it has a word without ="), "{said}");
}

#[test]
fn an_extractor_makes_a_row_of_its_kind_of_file() {
    // One channel of 8,000 bytes a second.
    let header = b"RIFF\xc4\x0f\0\0WAVEfmt \x10\0\0\0\x01\0\x01\0\x40\x1f\0\0\x40\x1f\0\0\x01\0\x08\0data\xa0\x0f\0\0";
    let lake = Lake::with(&[("owl.wav", &[&header[..], &[128; 4_000]].concat())]);
    lake.said(&["import", "owl.wav"], "");
    assert_eq!(lake.csv("SELECT file, seconds, bytes FROM owl"), "file,seconds,bytes\nowl.wav,0.5,4044\n");
}
