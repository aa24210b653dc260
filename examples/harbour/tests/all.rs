#![allow(clippy::unwrap_used)]

use std::fs;
use std::process::Command;

use tempfile::TempDir;

struct Lake(TempDir);

impl Lake {
    fn with(files: &[(&str, &[u8])]) -> Self {
        let lake = Self(tempfile::tempdir().unwrap());
        [("config/lake.conf", &b""[..])].iter().chain(files).for_each(|(name, content)| lake.write(name, content));
        lake
    }

    fn write(&self, name: &str, content: &[u8]) {
        let path = self.0.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    /// Adds a line to the configuration.
    fn set(&self, setting: &str) {
        let before = fs::read_to_string(self.0.path().join("config/a.conf")).unwrap();
        self.write("config/a.conf", format!("{before}\n{setting}").as_bytes());
    }

    /// What it prints, to either stream.
    fn said(&self, arguments: &[&str], variable: &str) -> String {
        let mut command = Command::new(env!("CARGO_BIN_EXE_harbour"));
        let output = command
            .args(arguments)
            .current_dir(&self.0)
            .env_remove("LIMNA_LAKE")
            .env("GIVEN", variable)
            .output()
            .unwrap();
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
    }

    fn csv(&self, sql: &str) -> String {
        self.said(&["sql", sql, "--format", "csv"], "course")
    }
}

#[test]
fn a_transformer_and_an_action_are_checked_and_run_like_any_other() {
    let pipeline = br#"
        dataObjects {
          courses { type = CsvFileDataObject, path = courses }
          headings.type = DeltaLakeTableDataObject
          few.type = DeltaLakeTableDataObject
        }
        actions.point {
          type = CopyAction, inputId = courses, outputId = headings
          transformers = [
            { type = CompassTransformer, column = ${GIVEN} }
            { type = FilterTransformer, filterClause = "compass <> 'S'" }
          ]
        }
        actions.thin { type = SampleAction, inputIds = [headings], outputIds = [few], every = 2 }"#;
    let lake = Lake::with(&[("config/a.conf", pipeline), ("courses/a.csv", b"course\n350\n100\n181\n230\n")]);

    let refusal = lake.said(&["run", "--test", "dry-run"], "curse");
    assert!(refusal.contains("line 10") && refusal.contains("no column curse. Did you mean course?"), "{refusal}");
    let said = lake.said(&["run"], "course");
    assert_eq!(lake.csv("SELECT * FROM headings ORDER BY course"), "course,compass\n100,E\n230,SW\n350,N\n", "{said}");
    assert_eq!(lake.csv("SELECT * FROM few ORDER BY course"), "course,compass\n230,SW\n350,N\n");
    let lineage = "SELECT from_column FROM system.column_lineage WHERE to_object = 'few' AND to_column = 'compass'";
    assert_eq!(lake.csv(lineage), "from_column\ncompass\n");
    assert_eq!(lake.csv(&lineage.replace("few", "headings")), "from_column\ncourse\n");

    lake.write("config/a.conf", String::from_utf8_lossy(pipeline).replace("every = 2", "evry = 2").as_bytes());
    let refusal = lake.said(&["run"], "course");
    assert!(refusal.contains("evry is not a setting. Did you mean every?"), "{refusal}");
}

#[test]
fn an_action_that_is_said_in_sql_has_exact_lineage() {
    let pipeline = br#"
        dataObjects {
          ships { type = CsvFileDataObject, path = ships, schema = "name string, metres int" }
          long.type = DeltaLakeTableDataObject
          others.type = DeltaLakeTableDataObject
        }
        actions.sort { type = SortAction, inputIds = [ships], outputIds = [long, others], condition = "metres > 100" }"#;
    let lake = Lake::with(&[("config/a.conf", pipeline), ("ships/a.csv", b"name,metres\nAda,120\nBo,9\nCy,\n")]);

    let said = lake.said(&["run"], "");
    assert_eq!(lake.csv("SELECT name FROM long"), "name\nAda\n", "{said}");
    assert_eq!(lake.csv("SELECT name FROM others ORDER BY name"), "name\nBo\nCy\n");
    let lineage = "SELECT from_column FROM system.column_lineage WHERE to_object = 'long' AND to_column = 'name'";
    assert_eq!(lake.csv(lineage), "from_column\nname\n");

    lake.set("actions.sort.condition = \"meters > 100\"");
    let refusal = lake.said(&["run"], "");
    assert!(refusal.contains("The SortAction failed") && refusal.contains("Did you mean metres?"), "{refusal}");
}

#[test]
fn a_table_is_overwritten_merged_into_and_keeps_a_history() {
    let pipeline = br#"
        dataObjects {
          calls { type = CsvFileDataObject, path = calls, schema = "ship string, berth int, day string" }
          latest { type = RegisterDataObject, path = latest.arrows }
          daily { type = RegisterDataObject, path = daily.arrows, partitions = [day] }
          recent {
            type = RegisterDataObject, path = recent.arrows, partitions = [day], saveMode = Append
            housekeepingMode { type = PartitionRetentionMode, retentionCondition = "elements['day'] >= 'tue'" }
          }
          moored { type = RegisterDataObject, path = moored.arrows, table.primaryKey = [ship] }
          history { type = RegisterDataObject, path = history.arrows, table.primaryKey = [ship] }
        }
        actions {
          a { type = CopyAction, inputId = calls, outputId = latest }
          b { type = CopyAction, inputId = calls, outputId = daily }
          c { type = CopyAction, inputId = calls, outputId = recent }
          d {
            type = CopyAction, inputId = calls, outputId = moored
            saveModeOptions { type = SaveModeMergeOptions, deleteCondition = "new.berth is null" }
          }
          e { type = HistorizeAction, inputId = latest, outputId = history }
        }"#;
    let first = b"ship,berth,day\nAda,1,mon\nBo,2,mon\nCy,3,tue\n";
    let lake = Lake::with(&[("config/a.conf", pipeline), ("calls/a.csv", first)]);
    let mut said = lake.said(&["run"], "");
    lake.write("calls/a.csv", b"ship,berth,day\nAda,4,tue\nBo,,wed\nDi,5,wed\n");
    said += &lake.said(&["run"], "");

    let rows = |table: &str| {
        let all = lake.csv(&format!("SELECT concat(ship, berth) FROM {table} ORDER BY 1"));
        all.lines().skip(1).collect::<Vec<_>>().join(" ")
    };
    assert_eq!(rows("latest"), "Ada4 Bo Di5", "{said}");
    assert_eq!(rows("daily"), "Ada1 Ada4 Bo Bo2 Di5", "{said}");
    assert_eq!(rows("recent"), "Ada4 Bo Cy3 Di5", "{said}");
    assert_eq!(rows("moored"), "Ada4 Cy3 Di5", "{said}");
    assert_eq!(rows("history WHERE dl_ts_delimited > '9000-01-01'"), "Ada4 Bo Di5", "{said}");
    assert_eq!(rows("history WHERE dl_ts_delimited < '9000-01-01'"), "Ada1 Bo2 Cy3", "{said}");
}

#[test]
fn a_type_that_is_no_table_is_only_appended_to() {
    let lake = lake_with_logbooks();
    lake.set("actions.copy.saveModeOptions { type = SaveModeGenericOptions, saveMode = Overwrite }");
    let refusal = lake.said(&["run"], "course");
    assert!(refusal.contains("Rows can only be appended to fair"), "{refusal}");
    lake.set("dataObjects.fair.saveMode = Overwrite");
    let refusal = lake.said(&["run"], "course");
    assert!(refusal.contains("saveMode is not a setting"), "{refusal}");
}

#[test]
fn parquet_files_that_a_data_object_names_are_scanned() {
    let pipeline = br#"
        dataObjects {
          listed { type = ManifestDataObject, list = list.txt }
          copy.type = DeltaLakeTableDataObject
        }
        actions.take { type = CopyAction, inputId = listed, outputId = copy }"#;
    let making = br#"
        dataObjects {
          numbers { type = CsvFileDataObject, path = numbers, schema = "n int, kind string" }
          files { type = ParquetFileDataObject, path = files, partitions = [kind] }
        }
        actions.make { type = CopyAction, inputId = numbers, outputId = files }"#;
    let lake = Lake::with(&[("config/a.conf", making), ("numbers/a.csv", b"n,kind\n1,a\n2,b\n3,c\n")]);
    lake.said(&["run"], "");
    let files =
        ["a", "c"].iter().flat_map(|kind| fs::read_dir(lake.0.path().join(format!("files/kind={kind}"))).unwrap());
    lake.write(
        "list.txt",
        files.map(|file| format!("{}\n", file.unwrap().path().display())).collect::<String>().as_bytes(),
    );
    lake.write("config/a.conf", pipeline);
    assert_eq!(lake.csv("SELECT n FROM listed WHERE n > 1"), "n\n3\n");
    let said = lake.said(&["run"], "");
    assert_eq!(lake.csv("SELECT n FROM copy ORDER BY n"), "n\n1\n3\n", "{said}");

    lake.set("actions.take.executionMode.type = DataObjectStateIncrementalMode");
    let refusal = lake.said(&["run"], "");
    assert!(refusal.contains("listed gives no state"), "{refusal}");
    lake.write("list.txt", b"list.txt\n");
    let refusal = lake.csv("SELECT n FROM listed");
    assert!(refusal.contains("list.txt: it is not a whole Parquet file"), "{refusal}");
}

/// Copies what is new in one logbook to another.
fn lake_with_logbooks() -> Lake {
    let pipeline = br####"
        connections.archive { type = ArchiveConnection, folder = books, pass = "###ENV#GIVEN###" }
        dataObjects {
          deck { type = LogbookDataObject, connectionId = archive }
          fair { type = LogbookDataObject, connectionId = archive, book = fair.txt }
        }
        actions.copy {
          type = CopyAction, inputId = deck, outputId = fair
          executionMode.type = DataObjectStateIncrementalMode
          transformer.sqlCode = "select concat(line, ': ', upper(entry)) from deck"
        }"####;
    Lake::with(&[("config/a.conf", pipeline), ("books/pass", b"course"), ("books/log.txt", b"cast off\n")])
}

#[test]
fn a_data_object_is_read_from_its_state_and_written_through_its_connection() {
    let lake = lake_with_logbooks();
    lake.said(&["run"], "course");
    lake.write("books/log.txt", b"cast off\nanchored\n");
    let refusal = lake.said(&["run"], "guesswork");
    assert!(refusal.contains("The archive refuses ***. Correct pass."), "{refusal}");
    let said = [(); 2].map(|()| lake.said(&["run"], "course"));
    assert_eq!(
        fs::read_to_string(lake.0.path().join("books/fair.txt")).unwrap(),
        "1: CAST OFF\n2: ANCHORED\n",
        "{said:?}"
    );
    assert_eq!(lake.csv("SELECT entry FROM deck WHERE line = 2"), "entry\nanchored\n");
}

#[test]
fn rows_whose_commit_is_in_doubt_are_written_once() {
    for took_effect in [false, true] {
        let lake = lake_with_logbooks();
        let (in_the_way, fair) = (lake.0.path().join("books/fair.new"), lake.0.path().join("books/fair.txt"));
        fs::create_dir(&in_the_way).unwrap();
        let said = lake.said(&["run"], "course");
        assert!(said.contains("directory") && !fair.exists(), "{said}");

        fs::remove_dir(in_the_way).unwrap();
        if took_effect {
            fs::write(&fair, "1: CAST OFF\n").unwrap();
        }
        let said = [(); 2].map(|()| lake.said(&["run"], "course"));
        assert_eq!(fs::read_to_string(&fair).unwrap(), "1: CAST OFF\n", "{said:?}");
        assert!(said.iter().all(|own| !own.contains("directory")), "{said:?}");
    }
}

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
fn an_extractor_makes_a_row_of_its_kind_of_file() {
    // One channel of 8,000 bytes a second.
    let header = b"RIFF\xc4\x0f\0\0WAVEfmt \x10\0\0\0\x01\0\x01\0\x40\x1f\0\0\x40\x1f\0\0\x01\0\x08\0data\xa0\x0f\0\0";
    let lake = Lake::with(&[("owl.wav", &[&header[..], &[128; 4_000]].concat())]);
    lake.said(&["import", "owl.wav"], "");
    assert_eq!(lake.csv("SELECT file, seconds, bytes FROM owl"), "file,seconds,bytes\nowl.wav,0.5,4044\n");
}
