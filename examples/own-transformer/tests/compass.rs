use std::fs;
use std::process::Command;

const PIPELINE: &str = r#"
dataObjects {
  courses { type = CsvFileDataObject, path = courses }
  headings.type = DeltaLakeTableDataObject
}
actions.point {
  type = CopyAction, inputId = courses, outputId = headings
  transformers = [
    { type = RustTransformer, registeredAs = compass, options.column = ${COLUMN} }
    { type = FilterTransformer, filterClause = "compass <> 'S'" }
  ]
}"#;

#[test]
fn a_registered_transformer_is_checked_and_run_like_any_other() {
    let lake = tempfile::tempdir().unwrap();
    for (folder, name, text) in [("config", "a.conf", PIPELINE), ("courses", "a.csv", "course\n350\n100\n181\n230\n")] {
        fs::create_dir(lake.path().join(folder)).unwrap();
        fs::write(lake.path().join(folder).join(name), text).unwrap();
    }
    let said = |column: &str, arguments: &[&str]| {
        let mut command = Command::new(env!("CARGO_BIN_EXE_own-transformer"));
        let output = command.args(arguments).arg("--lake").arg(lake.path()).env("COLUMN", column).output().unwrap();
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
    };

    let refusal = said("curse", &["run", "--test", "dry-run"]);
    assert!(refusal.contains("line 9") && refusal.contains("there is no column curse"), "{refusal}");
    said("course", &["run"]);
    let rows = said("course", &["sql", "SELECT * FROM headings ORDER BY course", "--format", "csv"]);
    assert_eq!(rows, "course,compass\n100,E\n230,SW\n350,N\n");
}

#[test]
fn a_registered_extractor_makes_a_row_of_its_kind_of_file() {
    let folder = tempfile::tempdir().unwrap();
    // One channel of 8,000 bytes a second.
    let header = b"RIFF\xc4\x0f\0\0WAVEfmt \x10\0\0\0\x01\0\x01\0\x40\x1f\0\0\x40\x1f\0\0\x01\0\x08\0data\xa0\x0f\0\0";
    fs::write(folder.path().join("owl.wav"), [&header[..], &[128; 4_000]].concat()).unwrap();
    let printed = |arguments: &[&str]| {
        let mut command = Command::new(env!("CARGO_BIN_EXE_own-transformer"));
        command.current_dir(&folder).args(arguments).args(["--lake", "lake"]).output().unwrap().stdout
    };
    printed(&["import", "owl.wav"]);
    assert_eq!(
        printed(&["sql", "SELECT file, seconds, bytes FROM owl", "--format", "csv"]),
        b"file,seconds,bytes\nowl.wav,0.5,4044\n"
    );
}
