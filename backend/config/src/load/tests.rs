use limna_model::Zone;

use super::*;

pub(crate) fn parse_named(files: &[(&str, &str)]) -> Parsed {
    let lake = tempfile::tempdir().unwrap();
    for (name, text) in files {
        let path = lake.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    }
    load(&Sources::of_lake(lake.path())).unwrap()
}

#[track_caller]
pub(crate) fn parse(text: &str) -> Project {
    let parsed = parse_named(&[("config/a.conf", text)]);
    assert_eq!(parsed.errors, []);
    parsed.project
}

fn errors(files: &[(&str, &str)]) -> Vec<String> {
    parse_named(files).errors.iter().map(Finding::to_string).collect()
}

#[test]
fn substitutions_cross_files_of_every_kind_and_conf_wins() {
    let parsed = parse_named(&[
        (
            "config/a.conf",
            "dataObjects.ships { type = deltalaketabledataobject, zone = ${env.zone}, path = ${env.at}\"/~{id}\" }",
        ),
        ("config/b.conf", "env.zone = research\nglobal.intake.flush-after = 250ms"),
        ("config/c.json", r#"{"env": {"zone": "raw", "at": "json"}}"#),
        ("config/d.properties", "env.at=properties\nglobal.intake.flushSize=2 KiB"),
        ("config/log4j.properties", "global.nonsense=1"),
    ]);
    assert_eq!(parsed.errors, []);
    let (ships, intake) = (&parsed.project.data_objects()[0], &parsed.project.global.intake);
    assert_eq!((ships.zone, ships.table_name().unwrap()), (Zone::Research, "json/ships/".to_owned()));
    assert_eq!((intake.flush_after, intake.flush_size.0), (Duration::from_millis(250), 2_048));
}

#[test]
fn a_fault_in_a_template_is_found_where_it_was_written() {
    let found = errors(&[
        ("config/a.conf", "dataObjects.ships = ${table} {\n  metadata.layr = btl\n}"),
        ("config/b.conf", "table {\n  type = DeltaLakeTableDataObject\n  zome = raw\n}"),
    ]);
    assert_eq!(
        found,
        [
            "config/a.conf, line 2: dataObjects.ships.metadata.layr: layr is not a setting. Did you mean layer?",
            "config/b.conf, line 3: dataObjects.ships.zome: zome is not a setting. Did you mean zone?",
        ]
    );
}

#[test]
fn no_stray_mark_ends_a_file_unnoticed() {
    for mark in ["}", "]", "b { c = 1 }}", "b = [1]]", "= 2", "b = [}"] {
        let found = errors(&[("config/a.conf", &format!("a = 1\n{mark}\nz = 3\n"))]);
        assert!(found.first().is_some_and(|error| error.starts_with("config/a.conf, line 2: ")), "{mark}: {found:?}");
    }
}

#[test]
fn every_broken_file_and_every_missing_value_is_named() {
    let found = errors(&[("config/a.conf", "a = 1\nb = \"open"), ("config/b.conf", "\n\nc = [")]);
    assert!(
        found[0].starts_with("config/a.conf, line 2: ") && found[1].starts_with("config/b.conf, line 3: "),
        "{found:?}"
    );
    let found = errors(&[("config/a.conf", "env.port = 1\na = ${env.prot}"), ("config/b.conf", "\n\nb = x${missing}")]);
    assert!(
        found[0].starts_with("config/a.conf, line 2: ${env.prot} has no value. Did you mean ${env.port}?"),
        "{found:?}"
    );
    assert!(found[1].starts_with("config/b.conf, line 3: ${missing} has no value."), "{found:?}");
}

#[test]
fn a_broken_line_with_a_secret_is_not_shown() {
    let found = errors(&[("config/a.conf", "connections.db.authMode.password = \"hunter2")]);
    assert!(found[0].contains("authMode.password") && !found[0].contains("hunter2"), "{found:?}");
}

#[test]
fn an_include_stays_in_the_lake() {
    let parsed = parse_named(&[
        ("config/a.conf", "dataObjects.ships { include \"../parts/table\" }\ninclude \"absent.conf\""),
        ("parts/table.conf", "type = DeltaLakeTableDataObject\nzone = access\nmetadata.name = ${zone}"),
    ]);
    assert_eq!(parsed.errors, []);
    assert_eq!(parsed.project.data_objects()[0].settings.metadata.name.as_deref(), Some("access"));

    let outside = tempfile::Builder::new().suffix(".conf").tempfile().unwrap();
    let include = format!("\ninclude {:?}", outside.path());
    assert!(errors(&[("config/a.conf", &include)])[0].contains("line 2"));
    assert!(errors(&[("config/a.conf", "include required(\"absent.conf\")")])[0].contains("does not exist"));
    assert!(errors(&[("config/a.conf", "include \"a.conf\"\ninclude \"a.conf\"")])[0].contains("includes itself"));
}

#[test]
fn an_id_is_declared_once() {
    let found =
        errors(&[("config/a.conf", "dataObjects { a-b.type = StreamDataObject\nA_b.type = StreamDataObject }")]);
    assert!(found[0].contains("the same id as a-b"), "{found:?}");
    let found = errors(&[
        ("config/a.conf", "\ndataObjects.a.type = StreamDataObject"),
        ("config/b.conf", "dataObjects { a { zone = raw } }"),
    ]);
    assert_eq!(
        found,
        [
            "config/b.conf, line 1: dataObjects.a: It is also defined in config/a.conf, line 2. Keep each id in one file."
        ]
    );
}

#[test]
fn zones_bind_only_where_they_are_stated() {
    let chain = |first: &str, last: &str| {
        format!(
            "t.type = DeltaLakeTableDataObject\ndataObjects {{ a = ${{t}} {{ {first} }}, b = ${{t}}, c = ${{t}} {{ {last} }} }}\n\
             actions {{ x {{ type = CopyAction, inputId = a, outputId = b }}, y {{ type = CopyAction, inputId = b, outputId = c }} }}"
        )
    };
    for (first, last) in [("zone = application", "zone = raw"), ("zone = research", "zone = application")] {
        let found = errors(&[("config/a.conf", &chain(first, last))]);
        assert!(found[0].contains("a → x → b → y → c"), "{found:?}");
    }
    parse(&chain("zone = application", "zone = research"));
    let project = parse(&chain("metadata.layer = btl", "metadata.layer = staging"));
    let zones: Vec<Zone> = project.data_objects().iter().map(|object| object.zone).collect();
    assert_eq!(zones, [Zone::Application, Zone::Application, Zone::Raw]);
}

#[test]
fn substitutions_follow_the_hocon_specification() {
    let cases = [
        ("a = 12\na = ${?LIMNA_UNSET}\nv = ${a}", "12"),
        ("e { port = 12, port = ${?e.other} }\nv = x${e.port}", "x12"),
        ("e.port = 12\ne.port = ${?LIMNA_UNSET}\ne.port = ${?LIMNA_UNSET_TOO}\nv = ${e.port}", "12"),
        ("a = 1\na = ${?b}\nb = 2\nv = ${a}", "2"),
        ("a = x\na = ${a}y\nv = ${a}z", "xyz"),
        ("v = a${?LIMNA_UNSET}b", "ab"),
        ("v = ${a}  ${b}\na = 1.50\nb = true", "1.50  true"),
        ("t { x = 1, y = 2 }\nu = ${t} { y = 3 }\nv = ${u.x}${u.y}${t.y}", "132"),
        ("t { x = 1 }\nu = ${t}\nu.y = 3\nv = ${u.x}${u.y}", "13"),
        ("t { n { x = 1, y = 2 } }\nu = ${t} { n.y = 3 }\nw = ${u} { n.x = 4 }\nv = ${w.n.x}${w.n.y}", "43"),
        ("t { x = 1 }\nu = ${t}\nv = 0\nv = ${?u.x}", "1"),
        ("e { a = 1, b = ${e.a}2 }\ne.a = 3\nv = ${e.b}", "32"),
        ("a { x = 1 }\na = null\na { y = 2 }\nv = z${?a.x}${a.y}", "z2"),
        ("\"a.b\" = 1\na.b = 2\nv = ${\"a.b\"}${a.b}", "12"),
    ];
    for (text, expected) in cases {
        let project = parse(&format!("{text}\ndataObjects.o {{ type = StreamDataObject, metadata.name = ${{v}} }}"));
        assert_eq!(project.data_objects()[0].settings.metadata.name.as_deref(), Some(expected), "{text}");
    }
    let project =
        parse("l = [a]\nl += b\nl = ${l} [c]\ndataObjects.o { type = StreamDataObject, metadata.tags = ${l} [d] }");
    assert_eq!(project.data_objects()[0].settings.metadata.tags, ["a", "b", "c", "d"]);
}

#[test]
fn a_value_that_a_comment_cuts_off_is_named_on_its_own_line() {
    let found = errors(&[("config/a.conf", "a { password = ###ENV#X### }\nb = 1\n")]);
    assert!(found[0].starts_with("config/a.conf, line 1: A value with #"), "{found:?}");
}
