mod random_edits;

use std::fs;

use limna_model::wire::Section;
use serde_json::json;

use super::*;

struct Lake(tempfile::TempDir);

impl Lake {
    fn with(files: &[(&str, &str)]) -> Self {
        let lake = Self(tempfile::tempdir().unwrap());
        files.iter().for_each(|(name, text)| lake.write(name, text));
        lake
    }

    fn write(&self, name: &str, text: &str) {
        let path = self.0.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.0.path().join(name)).unwrap()
    }

    fn open(&self, draft: &Draft) -> Editor {
        let sources = Sources::of_lake(self.0.path());
        Editor::open(&sources, Arc::new(load(&sources).unwrap()), draft).unwrap()
    }

    fn edit(&self, edits: Json) -> Result<Editor> {
        let mut editor = self.open(&Draft::default());
        serde_json::from_value::<Vec<Edit>>(edits)
            .unwrap()
            .iter()
            .try_for_each(|edit| editor.apply(edit))
            .map(|()| editor)
    }
}

const FILE: &str = "config/a.conf";
const TEMPLATED: &str = r#"limit = "speed < 40"
table { type = DeltaLakeTableDataObject, saveMode = Append, partitions = [day] }
dataObjects {
  fixes = ${table}
  slow = ${table} { zone = access }   # For readers.
}
actions.keep {
  type = CopyAction, inputId = fixes, outputId = slow
  transformers = [{ type = FilterTransformer, filterClause = ${limit} }]
}
"#;

#[test]
fn a_value_from_elsewhere_says_where_and_is_changed_only_on_demand() {
    let (lake, slow, keep) = (Lake::with(&[(FILE, TEMPLATED)]), Entry::object("slow"), Entry::action("keep"));
    let editor = lake.open(&Draft::default());
    let origins = |entry| {
        let origins = editor.settings(&editor.parse().unwrap(), entry).unwrap().origins;
        origins
            .into_iter()
            .map(|own| format!("{} {} {}", Key::joined(&own.path), own.written, own.line))
            .collect::<Vec<_>>()
    };
    assert_eq!(origins(&slow), ["type ${table} 2", "saveMode ${table} 2", "partitions ${table} 2"]);
    assert_eq!(origins(&keep), ["transformers[0].filterClause ${limit} 1"]);

    let set = |overrides| json!([{"edit": "set", "entry": keep, "path": ["transformers", 0, "filterClause"], "value": "a > 1", "overrides": overrides}]);
    assert!(lake.edit(set(false)).err().unwrap().message.contains("comes from ${limit}, in config/a.conf, line 1"));
    assert_eq!(lake.edit(set(true)).unwrap().text(FILE).unwrap(), TEMPLATED.replace("${limit}", "\"a > 1\""));

    let extended =
        lake.edit(json!([{"edit": "push", "entry": Entry::object("fixes"), "path": ["partitions"], "value": "hour"}]));
    let expected =
        TEMPLATED.replace("fixes = ${table}", "fixes = ${table} { partitions = ${table.partitions} [hour] }");
    assert_eq!(extended.unwrap().text(FILE).unwrap(), expected);
}

#[test]
fn a_rename_reaches_queries_and_substitutions_and_leaves_the_data_where_it_is() {
    let text = r#"main = ships
dataObjects {
  ships { type = DeltaLakeTableDataObject, metadata.description = ships }
  daily { type = CsvFileDataObject, path = "out/~{id}", metadata = ${dataObjects.ships.metadata} }
}
actions.sum {
  type = CustomDataFrameAction, inputIds = [${main}], outputIds = [daily]
  transformers = [{ type = SQLDfsTransformer, code { daily = "select ships.ships from ships" } }]
}
"#;
    let rename = |old: &str, id: &str| json!({"edit": "rename", "entry": Entry::object(old), "id": id});

    let editor =
        Lake::with(&[(FILE, text)]).edit(json!([rename("ships", "fleet"), rename("daily", "by-day")])).unwrap();

    let expected = r#"main = fleet
dataObjects {
  fleet { type = DeltaLakeTableDataObject, metadata.description = ships, table.name = ships }
  by-day { type = CsvFileDataObject, path = "out/daily", metadata = ${dataObjects.fleet.metadata} }
}
actions.sum {
  type = CustomDataFrameAction, inputIds = [${main}], outputIds = [by-day]
  transformers = [{ type = SQLDfsTransformer, code { by-day = "select fleet.ships from fleet" } }]
}
"#;
    assert_eq!(editor.text(FILE).unwrap(), expected);
}

#[test]
fn a_rename_or_copy_keeps_substitutions_and_moves_nothing_else() {
    let text = r#"env { name = ships, least = 3, store = here, folder = ${env.store}"/~{id}" }
connections.db { type = JdbcTableConnection, url = "sqlite:a.db" }
dataObjects {
  ships { type = DeltaLakeTableDataObject, path = ${env.folder} }
  other { type = CsvFileDataObject, path = "out/"${env.name} }
  sums { type = JdbcTableDataObject, connectionId = db, table.name = "~{id}", postWriteSql = "analyze ~{id}" }
}
actions.sum { type = CopyAction, inputId = ${env.name}, outputId = sums, transformer.sqlCode = "select * from ships where n > "${env.least} }
"#;
    let (lake, object) = (Lake::with(&[(FILE, text)]), Entry::object);
    let renames = json!([{"edit": "rename", "entry": object("ships"), "id": "fleet"}, {"edit": "rename", "entry": object("sums"), "id": "totals"}]);

    let expected = r#"env { name = ships, least = 3, store = here, folder = ${env.store}"/~{id}" }
connections.db { type = JdbcTableConnection, url = "sqlite:a.db" }
dataObjects {
  fleet { type = DeltaLakeTableDataObject, path = ${env.store}"/ships" }
  other { type = CsvFileDataObject, path = "out/"${env.name} }
  totals { type = JdbcTableDataObject, connectionId = db, table.name = "sums", postWriteSql = "analyze sums" }
}
actions.sum { type = CopyAction, inputId = fleet, outputId = totals, transformer.sqlCode = "select * from fleet where n > "${env.least} }
"#;
    assert_eq!(lake.edit(renames).unwrap().text(FILE).unwrap(), expected);

    lake.write(FILE, expected);
    let copies = json!([{"edit": "duplicate", "entries": [[object("fleet"), "f"], [object("totals"), "t"], [Entry::action("sum"), "s"]]}]);
    let added: Vec<String> = lake.edit(copies).unwrap().changes()[0]
        .patch
        .lines()
        .filter_map(|line| Some(line.strip_prefix('+')?.trim().to_owned()))
        .collect();
    assert_eq!(
        added,
        [
            "f { type = DeltaLakeTableDataObject }",
            r#"t { type = JdbcTableDataObject, connectionId = db, postWriteSql = "analyze sums" }"#,
            r#"actions.s { type = CopyAction, inputId = f, outputId = t, transformer.sqlCode = "select * from f where n > "${env.least} }"#,
        ]
    );
}

#[test]
fn secrets_are_in_no_text_and_come_back_when_saved() {
    let text = r####"vars { plain = hunter2, shown = harbour, part = tiger42 }
connections {
  a { type = JdbcTableConnection, url = "postgresql://u:swordfish@db/x", db = ${vars.shown} }
  b { type = JdbcTableConnection, url = "mysql://db/x?password="${vars.part} }
  c { type = JdbcTableConnection, url = "mysql://db/x", authMode { type = BasicAuthMode, user = u, password = ${vars.plain} } }
}
dataObjects.web {
  type = WebserviceFileDataObject, url = "https://example.org"
  additionalHeaders { X-Key = sesame99, Other = "###ENV#KEY###" }
}
"####;
    let (lake, connection) =
        (Lake::with(&[(FILE, text)]), |id: &str| Entry { section: Section::Connections, id: id.into() });
    let editor = lake.edit(json!([{"edit": "rename", "entry": connection("a"), "id": "main"}])).unwrap();

    let entries = [connection("main"), connection("b"), connection("c"), Entry::object("web")];
    let settings = entries.map(|entry| editor.settings(&editor.parse().unwrap(), &entry).unwrap());
    let shown = json!([editor.draft(), editor.changes(), settings]).to_string();
    for secret in ["hunter2", "swordfish", "tiger42", "sesame99"] {
        assert!(!shown.contains(secret), "{secret} in {shown}");
    }
    assert!(shown.contains("harbour") && shown.contains("###ENV#KEY###"));
    lake.open(&editor.draft()).save().unwrap();
    assert_eq!(lake.read(FILE), text.replace("  a {", "  main {"));

    for broken in
        ["a {{ [ password = swordfish", "user = u password = \"swordfish\"", "user = \"u, password = \"swordfish\""]
    {
        lake.write(FILE, broken);
        assert!(!lake.open(&Draft::default()).text(FILE).unwrap().contains("swordfish"), "{broken}");
    }
}

#[test]
fn what_another_has_saved_is_merged_or_is_a_conflict() {
    let lake = Lake::with(&[(FILE, TEMPLATED)]);
    let editor = lake
        .edit(json!([{"edit": "set", "entry": Entry::object("slow"), "path": ["zone"], "value": "research"}]))
        .unwrap();
    let theirs = TEMPLATED.replace("40", "50");

    lake.write(FILE, &theirs);
    assert_eq!(editor.save().unwrap_err().kind, ErrorKind::Conflict);
    assert_eq!(lake.open(&editor.draft()).text(FILE).unwrap(), theirs.replace("access", "research"));

    lake.write(FILE, &theirs.replace("access", "application"));
    let clashing = lake.open(&editor.draft());
    assert_eq!(clashing.save().unwrap_err().kind, ErrorKind::Conflict);
    let [conflict] = clashing.conflicts() else { panic!() };
    assert_eq!(conflict.keeping_saved.text, lake.read(FILE));
    lake.open(&Draft { files: vec![conflict.keeping_draft.clone()] }).save().unwrap();
    assert_eq!(lake.read(FILE), theirs.replace("access", "research"));
}

#[test]
fn a_draft_cannot_name_a_file_outside_the_configuration() {
    for name in ["config/../x.conf", "data/server.json", "/tmp/x.conf", "config/x.py", "config/.x.conf"] {
        let refused = Lake::with(&[(FILE, "")]).edit(json!([{"edit": "write", "file": name, "text": "a = 1"}]));
        assert!(refused.err().unwrap().message.contains("is no file of the configuration"), "{name}");
    }
}

#[test]
fn no_text_makes_the_scanner_panic() {
    let (mut random, pieces) = (
        fastrand::Rng::with_seed(7),
        ["{", "}", "[", "]", "\"", "\"\"\"", "${", "é", "\\", "a", ".", "=", "+=", ",", "#", "\n", " ", "include "],
    );
    for _ in 0..5_000 {
        let text: String = (0..random.usize(..24)).map(|_| random.choice(pieces).unwrap()).collect();
        assert!(
            spans::scan(&text).fields.iter().all(|field| text.get(field.start..field.value.span.end).is_some()),
            "{text:?}"
        );
    }
    assert_eq!(spans::scan(&"a{".repeat(100_000)).fields.len(), 1);
}
