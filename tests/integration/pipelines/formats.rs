//! Reading and writing files, and tables that other programs wrote.

use std::fs;
use std::io::{Read, Write};

use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use serde_json::json;

use super::kit::{
    assert_error, assert_tables, columns_of, copy, csv, declare, files_in, filled, folder, has_commits, object, python,
    select, step, table,
};
use crate::support::{TestLake, assert_mentions};

#[track_caller]
fn only_file(lake: &TestLake, id: &str) -> std::path::PathBuf {
    let files = files_in(lake, &format!("files/{id}"));
    assert_eq!(files.len(), 1, "{files:?}");
    lake.path().join("files").join(id).join(&files[0])
}

#[test]
fn values_of_each_type_come_back_from_each_format() {
    const SCHEMA: &str = "n bigint, `Ship Name` string, x double, ok boolean, day date, t timestamp, fee decimal(10,2)";
    let lake = TestLake::new();
    lake.write(
        "files/src/a.csv",
        "n,Ship Name,x,ok,day,t,fee\n\
         9007199254740993,\"Ærø, \"\"the\"\"\nferry\",0.1,true,2024-02-29,2024-02-29T23:59:59.000001Z,12.50\n\
         -1,,,,,,\n\
         7,007,-1e300,false,1969-12-31,9999-12-31 00:00:00,-0.01\n",
    );
    let mut parts = vec![csv("src", SCHEMA)];
    for format in ["Csv", "Json", "Parquet"] {
        let id = format!("as_{}", format.to_lowercase());
        let settings = if format == "Parquet" { String::new() } else { format!("schema = \"{SCHEMA}\"") };
        parts.extend([
            folder(format, &id, &settings),
            copy("src", &id, ""),
            filled(&id, &format!("{id}_back"), "", ""),
        ]);
    }
    declare(&lake, &parts);
    lake.succeed(&[]);

    let expected = json!([
        [-1, null, null, null, null, null, null],
        [7, "007", -1e300, false, "1969-12-31", "9999-12-31T00:00:00Z", "-0.01"],
        [
            9_007_199_254_740_993_i64,
            "Ærø, \"the\"\nferry",
            0.1,
            true,
            "2024-02-29",
            "2024-02-29T23:59:59.000001Z",
            "12.50"
        ],
    ]);
    for id in ["as_csv_back", "as_json_back", "as_parquet_back"] {
        assert_eq!(lake.rows(&format!("SELECT * FROM {id} ORDER BY n")), expected, "{id}");
    }
}

#[test]
fn csv_is_read_as_its_options_say() {
    let patterns = r#"schema = "a date, b timestamp"
        csvOptions { dateFormat = "dd.MM.yyyy", timestampFormat = "dd.MM.yyyy HH:mm" }"#;
    let trimming = "csvOptions { ignoreLeadingWhiteSpace = true, ignoreTrailingWhiteSpace = true }";
    let cases: [(&str, &[u8], &str, &str); 10] = [
        ("", b"a,b\n007,1.50\n", "a, b", "007 1.50"),
        ("csvOptions.inferSchema = true", b"a,b\n1,1\n2,1.5\n", "a + 1, b", "2 1.0; 3 1.5"),
        ("csvOptions.header = false", b"a,b\n", "_c0, _c1", "a b"),
        (r#"csvOptions { delimiter = "|", quote = "'" }"#, b"a|b\n'x|y'|1,5\n", "a, b", "x|y 1,5"),
        (r#"csvOptions.escape = "\\""#, b"a,b\n\"x\\\"y\",z\n", "a, b", "x\"y z"),
        (r##"csvOptions { comment = "#", nullValue = NA }"##, b"# title\na,b\n# note\nNA,x\n", "a, b", "null x"),
        (r#"csvOptions.encoding = "ISO-8859-1""#, b"a\nTroms\xf8\n", "a", "Tromsø"),
        (trimming, b"a,b\n  x , y  \n", "a, b", "x y"),
        (patterns, b"a,b\n01.02.2024,03.04.2024 05:06\n", "a, b", "2024-02-01 2024-04-03T05:06:00Z"),
        ("filenameColumn = origin", b"a\nx\n", "a, origin LIKE '%/a.csv'", "x true"),
    ];
    let lake = TestLake::new();
    let (mut parts, mut checks) = (Vec::new(), Vec::new());
    for (index, (settings, content, columns, lines)) in cases.into_iter().enumerate() {
        lake.write(&format!("files/src{index}/a.csv"), content);
        parts.push(folder("Csv", &format!("src{index}"), settings));
        parts.push(filled(&format!("src{index}"), &format!("read{index}"), "", ""));
        checks.push((format!("{columns} FROM read{index}"), lines));
    }
    declare(&lake, &parts);
    lake.succeed(&[]);
    assert_tables(&lake, &checks);
}

#[test]
fn the_files_of_a_folder_are_matched_by_column_name_and_hidden_ones_are_passed_over() {
    let lake = TestLake::new();
    let mut packed = GzEncoder::new(Vec::new(), flate2::Compression::fast());
    packed.write_all(b"V,k\nb,2\n").unwrap();
    lake.write("files/src/b.csv.gz", packed.finish().unwrap());
    lake.write("files/src/a.csv", "k,v\n1,a\n");
    for name in ["_draft.csv", ".hidden.csv", "ais-1.txt"] {
        lake.write(&format!("files/src/{name}"), format!("k,v\n9,{name}\n"));
    }
    lake.write("files/relaxed/a.csv", "k,v\n1,a\n2\n");
    lake.write("files/relaxed/b.csv", "k\n3\n");
    declare(
        &lake,
        &[
            folder("Csv", "src", ""),
            object("CsvFile", "one_file", "path = \"files/src/a.csv\""),
            object("CsvFile", "matching", "path = \"files/src/ais-*.txt\""),
            folder("RelaxedCsv", "relaxed", "schema = \"k int, v string\""),
        ],
    );
    assert_tables(
        &lake,
        &[
            ("k, v FROM src", "1 a; 2 b"),
            ("k, v FROM one_file", "1 a"),
            ("k, v FROM matching", "9 ais-1.txt"),
            ("k, v FROM relaxed", "1 a; 2 null; 3 null"),
        ],
    );
}

#[test]
fn a_value_that_does_not_fit_fails_with_file_and_line_unless_the_mode_is_lenient() {
    let lake = TestLake::new();
    let mut parts =
        vec![folder("Json", "objects", "schema = \"k int, n int\""), filled("objects", "from_json", "", "")];
    lake.write("files/objects/depths.json", "{\"k\": 1, \"n\": 5}\n{\"k\": 2, \"n\": \"deep\"}\n");
    for mode in ["failfast", "permissive", "dropmalformed"] {
        lake.write(&format!("files/{mode}/depths.csv"), "k,n\n1,5\n2,deep\n3,7\n");
        parts.push(folder(
            "Csv",
            mode,
            &format!("schema = \"k int, n int\", csvOptions.mode = {}", mode.to_uppercase()),
        ));
        parts.push(filled(mode, &format!("from_{mode}"), "", ""));
    }
    declare(&lake, &parts);

    let errors = lake.fail(&[]);
    assert_error(&errors, &["depths.csv", "line 3", "deep"]);
    assert_error(&errors, &["depths.json", "line 2", "deep"]);
    assert_mentions(&errors, &["warning"]);
    assert!(!has_commits(&lake, "from_failfast") && !has_commits(&lake, "from_json"));
    assert_tables(
        &lake,
        &[("k, n FROM from_permissive", "1 5; 2 null; 3 7"), ("k, n FROM from_dropmalformed", "1 5; 3 7")],
    );
}

#[test]
fn json_is_read_in_both_layouts_with_its_fields_sorted_and_nested() {
    let lake = TestLake::new();
    lake.write(
        "files/src/a.json",
        "[\n  {\"tags\": [\"x\"], \"id\": 1,\n   \"pos\": {\"lon\": 10.5, \"lat\": 59}}\n]\n",
    );
    lake.write(
        "files/src/b.json",
        "{\"id\": 2, \"firstSeen\": true}\n{\"id\": 3, \"pos\": {\"lat\": 0.5}, \"tags\": []}\n",
    );
    declare(
        &lake,
        &[
            folder("Json", "src", ""),
            filled("src", "ships", "", ""),
            object("JsonFile", "texts", "path = \"files/src/b.json\", jsonOptions.primitivesAsString = true"),
        ],
    );
    lake.succeed(&[]);

    assert_eq!(columns_of(&lake, "ships"), ["firstSeen", "id", "pos", "tags"]);
    assert_eq!(
        lake.rows("SELECT * FROM ships ORDER BY id"),
        json!([
            [null, 1, { "lat": 59.0, "lon": 10.5 }, ["x"]],
            [true, 2, null, null],
            [null, 3, { "lat": 0.5, "lon": null }, []]
        ])
    );
    assert_eq!(lake.rows("SELECT id, firstseen FROM texts ORDER BY id"), json!([["2", "true"], ["3", null]]));
}

#[test]
fn files_are_written_as_their_options_say() {
    let lake = TestLake::new();
    lake.write("files/src/a.csv", "name,day,n\nx;y,2024-02-01,\n");
    let custom = r#"csvOptions { delimiter = ";", header = false, nullValue = NA, dateFormat = "dd.MM.yyyy" }"#;
    let name_only = select("select name from src");
    let output =
        |format: &str, id: &str, settings: &str, query: &str| folder(format, id, settings) + &copy("src", id, query);
    declare(
        &lake,
        &[
            csv("src", "name string, day date, n int"),
            output("Csv", "usual", "", ""),
            output("Csv", "custom", custom, ""),
            output("Csv", "quoted", "csvOptions { quoteAll = true, header = false }", &name_only),
            output("Csv", "packed_csv", "csvOptions.compression = gzip", &name_only),
            output("Json", "packed_json", "jsonOptions.compression = gzip", &name_only),
            output("Parquet", "packed_parquet", "parquetOptions.compression = zstd", &name_only),
        ],
    );
    lake.succeed(&[]);

    let text = |id: &str| fs::read_to_string(only_file(&lake, id)).unwrap();
    assert_eq!(text("usual"), "name,day,n\nx;y,2024-02-01,\n");
    assert_eq!(text("custom"), "\"x;y\";01.02.2024;NA\n");
    assert_eq!(text("quoted"), "\"x;y\"\n");
    let unpacked = |id: &str| {
        let mut text = String::new();
        GzDecoder::new(fs::File::open(only_file(&lake, id)).unwrap()).read_to_string(&mut text).unwrap();
        text
    };
    assert_eq!(unpacked("packed_csv"), "name\nx;y\n");
    assert_eq!(unpacked("packed_json"), "{\"name\":\"x;y\"}\n");
    let codec =
        "import sys, pyarrow.parquet as pq; print(pq.read_metadata(sys.argv[1]).row_group(0).column(0).compression)";
    assert_eq!(python(codec, &only_file(&lake, "packed_parquet")).trim(), "ZSTD");
}

#[test]
fn raw_files_are_transferred_byte_for_byte_and_can_be_read_as_rows() {
    let lake = TestLake::new();
    let bytes: Vec<u8> = (0..=255).collect();
    lake.write("files/src/cam1-photo.bin", &bytes);
    lake.write("files/src/notes.txt", "not wanted");
    let transfer =
        |id: &str, settings: &str| folder("Raw", id, "saveMode = Append") + &step("FileTransfer", "src", id, settings);
    declare(
        &lake,
        &[
            folder("Raw", "src", "fileName = \"*.bin\""),
            transfer("same", ""),
            transfer("renamed", r#"filenameExtractorRegex = "cam1-(.*)""#),
            transfer("guarded", "overwrite = false"),
            filled("src", "listed", "", ""),
        ],
    );
    lake.succeed(&[]);
    assert_eq!(files_in(&lake, "files/same"), ["cam1-photo.bin"]);
    assert_eq!(files_in(&lake, "files/renamed"), ["photo.bin"]);
    assert_eq!(columns_of(&lake, "listed"), ["path", "modificationTime", "length", "content"]);
    assert_tables(&lake, &[("path LIKE '%/cam1-photo.bin', length FROM listed", "true 256")]);

    lake.write("files/src/cam1-photo.bin", "later");
    assert_error(&lake.fail(&[]), &["guarded", "cam1-photo.bin"]);
    assert_eq!(lake.read("files/same/cam1-photo.bin"), "later");
    assert_eq!(fs::read(only_file(&lake, "guarded")).unwrap(), bytes);
}

#[test]
fn a_delta_table_that_python_wrote_is_an_input_in_its_latest_version() {
    const WRITE: &str = r#"
import sys, pyarrow as pa
from deltalake import DeltaTable, write_deltalake
rows = pa.table({"Name": list("abcd"), "port": ["oslo", "a b/c=d", None, "oslo"], "built": [2020, 2021, 2021, 2022]})
for name, partitions in [("plain", None), ("parted", ["port", "built"])]:
    write_deltalake(f"{sys.argv[1]}/{name}", rows, partition_by=partitions)
    DeltaTable(f"{sys.argv[1]}/{name}").delete("built = 2022")
"#;
    let lake = TestLake::new();
    python(WRITE, &lake.path().join("theirs"));
    let before = files_in(&lake, "theirs");
    declare(
        &lake,
        &[
            table("plain", "path = theirs/plain"),
            table("parted", "path = theirs/parted, partitions = [port, built]"),
            filled("plain", "from_plain", "", ""),
            filled("parted", "from_parted", "", ""),
        ],
    );
    lake.succeed(&[]);

    let all = "a oslo 2020; b a b/c=d 2021; c null 2021";
    assert_tables(
        &lake,
        &[
            ("name, port, built FROM from_plain", all),
            ("name, port, built FROM from_parted", all),
            ("name FROM parted WHERE built + 1 = 2022 AND port IS NOT NULL", "b"),
        ],
    );
    assert_eq!(files_in(&lake, "theirs"), before);
}
