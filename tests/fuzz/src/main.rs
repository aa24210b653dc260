//! The fuzz targets. `LIMNA_FUZZ` names the one to run; see `./dev fuzz`.

#![cfg_attr(not(test), no_main)]

use std::sync::LazyLock;

use arrow::datatypes::Schema;
use limna_formats::changes::Change;
use limna_formats::documents::{self, Path, Structure};
use limna_formats::{Decoder, Input, Sample};
use limna_model::{DecodeSettings, Decoding, ErrorKind, Format, Overrides, Result};

static FILE: LazyLock<std::path::PathBuf> =
    LazyLock::new(|| std::env::temp_dir().join(format!("limna-fuzz-{}", std::process::id())));

#[cfg(not(test))]
libfuzzer_sys::fuzz_target!(|bytes: &[u8]| run(&std::env::var("LIMNA_FUZZ").unwrap_or_default(), bytes));

/// What the fuzzer has found is among the seeds.
#[test]
fn each_seed_passes_its_target() {
    let listed = |folder: std::path::PathBuf| folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
    for folder in listed(std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("seeds")) {
        let target = folder.file_name().unwrap().to_str().unwrap();
        listed(folder.clone()).for_each(|seed| run(target, &std::fs::read(seed).unwrap()));
    }
    std::fs::remove_file(&*FILE).unwrap();
}

fn run(target: &str, bytes: &[u8]) {
    match target {
        "documents" => work_on_documents(&String::from_utf8_lossy(bytes)),
        "nmea" => import("log.nmea", &with_right_checksums(bytes)),
        "debezium" => read_changes(Format::Debezium, bytes),
        "goldengate" => read_changes(Format::GoldenGate, bytes),
        "pgoutput" => limna_connectors::database::capture::decode_all(bytes, is_readable),
        // The values of one cell are cut up far more than a whole file ever would be.
        "values" => import("values.csv", &in_each_role(bytes)),
        ending => import(&format!("input.{ending}"), bytes),
    }
}

/// Any input gives rows or a refusal. A panic aborts the fuzzer, even one that the product would have caught.
fn import(name: &str, bytes: &[u8]) {
    std::fs::write(&*FILE, bytes).expect("the temporary folder takes a file");
    let input = Input::file(name, FILE.clone());
    let read_all = || -> Result<()> {
        let parts = limna_formats::parts(&input, &Decoding::default())?;
        let names = parts.into_iter().map(|part| Some(part.name)).chain([None]);
        names.take(4).try_for_each(|part| read(&input, &Decoding { part, ..Decoding::default() }))
    };
    if let Err(error) = read_all() {
        assert!(matches!(error.kind, ErrorKind::Invalid | ErrorKind::UnsupportedType), "{error}");
    }
}

fn read(input: &Input, decoding: &Decoding) -> Result<()> {
    let sample = Sample::read(input, decoding)?;
    let settings = sample.detect(&Overrides::default())?.settings;
    let mut decoder = Decoder::new(input, &settings, &Schema::empty())?;
    while decoder.next_batch()?.is_some() {}
    sample.adapt(&decoder.schema(), &settings, &Overrides::default()).map(drop)
}

/// Whoever applies a change relies on this.
fn is_readable(change: Change<'_>) {
    [change.before, change.after].into_iter().flatten().for_each(|row| assert!(documents::is_document(row), "{row}"));
}

fn read_changes(format: Format, bytes: &[u8]) {
    let settings = DecodeSettings { decoding: Decoding::default().for_changes(format), roles: None };
    let read_all = || -> Result<()> {
        let input = Input::message("changes", Format::JsonLines, bytes.to_vec().into(), 0);
        let mut decoder = Decoder::new(&input, &settings, &Schema::empty())?;
        while let Some(part) = decoder.next_batch()? {
            let change = |row| Change::of(&part.batch, row).expect("each row is a change");
            (0..part.batch.num_rows()).map(change).for_each(is_readable);
        }
        Ok(())
    };
    read_all().unwrap_or_else(|error| assert!(matches!(error.kind, ErrorKind::Invalid), "{error}"));
}

/// Else nearly no changed sentence would get past its checksum.
fn with_right_checksums(bytes: &[u8]) -> Vec<u8> {
    let (mut log, mut sum, mut skipped) = (Vec::new(), 0, 0);
    for &byte in bytes {
        match byte {
            _ if skipped > 0 => skipped -= 1,
            b'*' => {
                log.extend(format!("*{sum:02X}").bytes());
                skipped = 2;
            }
            _ => {
                sum = if b"!$\\".contains(&byte) { 0 } else { sum ^ byte };
                log.push(byte);
            }
        }
    }
    log
}

fn in_each_role(bytes: &[u8]) -> Vec<u8> {
    const HEADERS: [&str; 4] = ["time|lon|lat|n", "date|time|tz|position", "time|wkt|n|m", "time|lat|ns|lon"];
    let (choice, row) = bytes.split_first().unwrap_or((&0, &[]));
    [HEADERS[usize::from(*choice) % HEADERS.len()].as_bytes(), row, row].join(&b'\n')
}

fn work_on_documents(text: &str) {
    let [first, second, path] = [0, 1, 2].map(|line| text.lines().nth(line).unwrap_or_default());
    let (mut structure, path) = (Structure::default(), Path::parse(path).unwrap_or_default());
    path.find(first);
    if !structure.add(first) || !structure.add(second) {
        return;
    }
    for made in [Some(documents::merge(first, second)), documents::nest(first, &path, second)].into_iter().flatten() {
        assert!(Structure::default().add(&made), "{made} is not JSON");
    }
    documents::includes(first, second);
    structure.data_type();
    let stated = Structure::from_json_schema(&structure.to_json_schema());
    assert!(stated.is_ok_and(|own| own.includes(&structure)), "its schema does not include it");
}
