//! Encrypted columns, and the key that nothing shows.

use super::kit::{assert_error, assert_tables, csv, declare, filled, has_commits};
use crate::support::{Ran, TestLake};

const KEY: &str = "0123456789abcdef";
const LONG_KEY: &str = "0123456789abcdef0123456789ABCDEF";
const WRONG_KEY: &str = "fedcba9876543210";

/// `verb` is `Encrypt` or `Decrypt`. It is all on one line, so that an error that quoted the line would show the key.
fn cipher(verb: &str, key: &str, settings: &str) -> String {
    let columns = format!("{}Columns = [NAME, n]", verb.to_lowercase());
    format!("transformers = [{{ type = {verb}ColumnsTransformer, {columns}, key = \"{key}\", {settings}}}]")
}

fn lake_with_names(parts: &[String]) -> TestLake {
    let lake = TestLake::new();
    lake.write("files/src/a.csv", "k,name,n\n1,Aurora,42\n2,Aurora,\n3,exactly 16 bytes,\n4,,\n");
    declare(&lake, &[csv("src", "k int, name string, n int"), parts.concat()]);
    lake
}

#[test]
fn encrypted_values_come_back_and_equal_ones_differ_under_gcm() {
    let key = "###ENV#LIMNA_TEST_KEY###";
    let lake = lake_with_names(&[
        filled("src", "sealed", "", &cipher("Encrypt", key, "")),
        filled("sealed", "opened", "", &cipher("Decrypt", key, "algorithm = GCM")),
    ]);
    let ran = Ran::from(lake.command(&["run"]).env("LIMNA_TEST_KEY", LONG_KEY).output().unwrap());
    assert_eq!(ran.status, 0, "{}", ran.stderr);

    assert_tables(
        &lake,
        &[
            ("k, name, n FROM opened", "1 Aurora 42; 2 Aurora null; 3 exactly 16 bytes null; 4 null null"),
            // A nonce of 12 bytes, 6 of text and a tag of 16 take 48 characters.
            ("count(DISTINCT name), min(length(name)) FROM sealed WHERE k < 3", "2 48"),
        ],
    );
}

#[test]
fn the_cipher_text_is_that_of_other_programs() {
    let lake = lake_with_names(&[
        filled("src", "short_key", "", &cipher("Encrypt", KEY, "algorithm = ECB")),
        filled("src", "long_key", "", &cipher("Encrypt", LONG_KEY, "algorithm = ECB")),
        filled("short_key", "opened", "", &cipher("Decrypt", KEY, "algorithm = ECB")),
        csv("theirs", "name string, n string"),
        filled("theirs", "from_python", "", &cipher("Decrypt", KEY, "")),
    ]);
    // By AESGCM of Python's cryptography, with the bytes 0 to 11 as the nonce.
    lake.write("files/theirs/a.csv", "name,n\nAAECAwQFBgcICQoLvEq2cmwVVeblcrf2IPNqQKqJzf12AQ==,\n");
    lake.succeed(&[]);

    // By `openssl enc -aes-128-ecb -base64` and `-aes-256-ecb`.
    assert_tables(
        &lake,
        &[
            ("name, n FROM short_key WHERE k = 1", "BAZcEV3xEWhnHQJenwcYZg== rMO9EdvXEdOlVFS/JDxKrg=="),
            ("name FROM short_key WHERE k = 3", "bVkNGs0mq2CeFr4IQqd+YzdyIuBhqSTFkc2cJ+oWPtQ="),
            ("name FROM long_key WHERE k = 1", "650gPE34/vfaWIB+6DKqEg=="),
            ("name FROM opened", "Aurora; Aurora; exactly 16 bytes; null"),
            ("name FROM from_python", "Aurora"),
        ],
    );
}

#[test]
fn a_wrong_key_fails_and_no_error_shows_a_key() {
    let sealed = filled("src", "sealed", "", &cipher("Encrypt", KEY, ""));
    let cases = [
        (cipher("Decrypt", WRONG_KEY, ""), "key"),
        (cipher("Decrypt", &format!("{WRONG_KEY}+"), ""), "32"),
        (cipher("Decrypt", WRONG_KEY, "algoritm = ECB"), "Did you mean algorithm?"),
        (cipher("Decrypt", WRONG_KEY, "").replace("NAME", "nmae"), "Did you mean name?"),
    ];
    for (transformers, cause) in cases {
        let lake = lake_with_names(&[sealed.clone(), filled("sealed", "opened", "", &transformers)]);
        let ran = lake.run(&["run"]);
        assert_eq!(ran.status, 1);
        assert_error(&ran.stderr, &["to-opened", cause]);
        assert!(!has_commits(&lake, "opened"));

        let recorded = "SELECT error FROM system.runs UNION ALL SELECT error FROM system.attempts
                        UNION ALL SELECT message FROM system.action_runs";
        let shown = format!("{}{}{}", ran.stdout, ran.stderr, lake.run(&["sql", recorded, "--format", "json"]).stdout);
        assert!(!shown.contains(KEY) && !shown.contains(WRONG_KEY), "{shown}");
    }
}

#[test]
fn a_plan_that_is_reported_does_not_show_the_key() {
    let explained = cipher("Encrypt", KEY, "").replace("}]", "}, { type = DebugTransformer, explain = true }]");
    let ran = lake_with_names(&[filled("src", "sealed", "", &explained)]).succeed(&[]);
    assert!(!ran.stdout.contains(KEY) && !ran.stderr.contains(KEY), "{}{}", ran.stdout, ran.stderr);
}
