use crate::Lake;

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
fn an_action_follows_each_of_its_inputs() {
    let pipeline = br#"
        dataObjects {
          a { type = CsvFileDataObject, path = a }
          b { type = CsvFileDataObject, path = b }
          of_a { type = DeltaLakeTableDataObject, saveMode = Append }
          of_b { type = DeltaLakeTableDataObject, saveMode = Append }
        }
        actions.all {
          type = SampleAction, inputIds = [a, b], outputIds = [of_a, of_b], every = 1
          executionMode.type = DataObjectStateIncrementalMode
        }"#;
    let lake = Lake::with(&[("config/a.conf", pipeline), ("a/1.csv", b"n\n1\n"), ("b/1.csv", b"n\n10\n")]);
    let mut said = lake.said(&["run"], "");
    for (file, rows) in [("a/2.csv", "n\n2\n"), ("b/2.csv", "n\n20\n")] {
        lake.write(file, rows.as_bytes());
        said += &lake.said(&["run"], "");
    }
    assert_eq!(lake.csv("SELECT n FROM of_a ORDER BY n"), "n\n1\n2\n", "{said}");
    assert_eq!(lake.csv("SELECT n FROM of_b ORDER BY n"), "n\n10\n20\n", "{said}");
}
