use std::fs;

use crate::Lake;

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
fn a_table_finds_partitions_of_times_and_is_given_no_edit_of_a_repeated_key() {
    let pipeline = br#"
        dataObjects {
          calls { type = CsvFileDataObject, path = calls, schema = "ship string, berth int, hour timestamp" }
          hourly { type = RegisterDataObject, path = hourly.arrows, partitions = [hour], table.primaryKey = [ship] }
        }
        actions.a { type = CopyAction, inputId = calls, outputId = hourly }"#;
    let calls = b"ship,berth,hour\nAda,1,2026-01-01 10:00:00\nAda,9,2026-01-01 11:00:00\n";
    let lake = Lake::with(&[("config/a.conf", pipeline), ("calls/a.csv", calls)]);
    let said = [(); 2].map(|()| lake.said(&["run"], ""));
    assert_eq!(lake.csv("SELECT berth FROM hourly ORDER BY 1"), "berth\n1\n9\n", "{said:?}");

    lake.write("calls/a.csv", b"ship,berth,hour\nAda,5,2026-01-01 12:00:00\n");
    lake.set(
        r#"actions.a.saveModeOptions { type = SaveModeMergeOptions, updateCondition = "new.berth > existing.berth" }"#,
    );
    let refusal = lake.said(&["run"], "");
    assert!(refusal.contains("Several rows of the table have the same ship"), "{refusal}");
    assert_eq!(lake.csv("SELECT berth FROM hourly ORDER BY 1"), "berth\n1\n9\n");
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
fn a_state_stays_with_its_place() {
    let lake = lake_with_logbooks();
    lake.said(&["run"], "course");
    let renamed = fs::read_to_string(lake.0.path().join("config/a.conf")).unwrap().replace("deck", "bridge");
    lake.write("config/a.conf", renamed.replace("archive", "shelf").as_bytes());
    let mut said = lake.said(&["run"], "course");
    lake.write("books/other.txt", b"moored\n");
    lake.set("dataObjects.bridge.book = other.txt");
    said += &lake.said(&["run"], "course");
    assert_eq!(lake.csv("SELECT entry FROM fair"), "entry\n1: CAST OFF\n1: MOORED\n", "{said}");
}

#[test]
fn a_first_state_is_kept_even_without_rows() {
    let lake = lake_with_logbooks();
    lake.write("books/log.txt", b"");
    let [first, second] = [(); 2].map(|()| lake.said(&["run"], "course"));
    assert!(!first.contains("nothing new") && second.contains("deck has nothing new"), "{first}{second}");
}

#[test]
fn rows_whose_commit_is_in_doubt_are_written_once() {
    for took_effect in [false, true] {
        let lake = lake_with_logbooks();
        let (in_the_way, fair) = (lake.0.path().join("books/fair.old"), lake.0.path().join("books/fair.txt"));
        fs::create_dir(&in_the_way).unwrap();
        let said = lake.said(&["run"], "course");
        assert!(said.contains("directory") && !fair.exists(), "{said}");

        fs::remove_dir(in_the_way).unwrap();
        if took_effect {
            let mut files = fs::read_dir(lake.0.path().join("books")).unwrap().map(|file| file.unwrap().path());
            fs::rename(files.find(|path| path.extension().is_some_and(|own| own == "draft")).unwrap(), &fair).unwrap();
        }
        // Another write comes in between.
        fs::write(&fair, fs::read_to_string(&fair).unwrap_or_default() + "fog\n").unwrap();
        let said = [(); 2].map(|()| lake.said(&["run"], "course"));
        let lines = if took_effect { "1: CAST OFF\nfog\n" } else { "fog\n1: CAST OFF\n" };
        assert_eq!(fs::read_to_string(&fair).unwrap(), lines, "{said:?}");
        assert!(said.iter().all(|own| !own.contains("directory")), "{said:?}");
    }
}
