use std::fs;

use super::{APPENDS, BY_STATE, test_connection};
use crate::pipelines::kit::{
    assert_error, assert_tables, copy, declare, filled, has_commits, mode, object, select, step,
};
use crate::support::real_parts::ObjectStore;
use crate::support::ssh::Sshd;
use crate::support::{TestLake, assert_mentions};

/// A server's files, as its own tools see them.
trait Far {
    fn put(&self, path: &str, text: &str);
    fn get(&self, path: &str) -> String;
    /// Sorted, and from that folder.
    fn below(&self, folder: &str) -> Vec<String>;
}

impl Far for Sshd {
    fn put(&self, path: &str, text: &str) {
        let path = self.files().join(path);
        fs::create_dir_all(path.parent().unwrap()).and_then(|()| fs::write(path, text)).unwrap();
    }

    fn get(&self, path: &str) -> String {
        fs::read_to_string(self.files().join(path)).unwrap()
    }

    fn below(&self, folder: &str) -> Vec<String> {
        let root = self.files().join(folder);
        let files = glob::glob(&format!("{}/**/*", root.display())).unwrap().flatten().filter(|own| own.is_file());
        files.map(|own| own.strip_prefix(&root).unwrap().to_str().unwrap().to_owned()).collect()
    }
}

impl Far for ObjectStore {
    fn put(&self, path: &str, text: &str) {
        self.write(path, text);
    }

    fn get(&self, path: &str) -> String {
        self.read(path)
    }

    fn below(&self, folder: &str) -> Vec<String> {
        self.keys_below(folder)
    }
}

fn far(format: &str, id: &str, settings: &str) -> String {
    object(format, id, &format!("connectionId = far, path = {id}\n{settings}"))
}

fn is_source_and_sink(server: &impl Far, connection: &str) {
    let lake = TestLake::new();
    let parts = [
        connection.to_owned(),
        far(
            "CsvFile",
            "calls",
            "partitions = [day], schema = \"ship string, n bigint, day string\", filenameColumn = file",
        ),
        filled("calls", "all", APPENDS, BY_STATE),
        far("CsvFile", "sums", "partitions = [day], constraints = [{ name = small, expression = \"n < 100\" }]"),
        copy("all", "sums", &select("select day, sum(n) n from `all` group by day")),
        far("ParquetFile", "packed", ""),
        copy("all", "packed", &select("select ship, n from `all`")),
        far("SFtpFileRef", "inbox", ""),
        object("RawFile", "here", "path = here"),
        step("FileTransfer", "inbox", "here", &mode("FileIncrementalMove", "archivePath = \"../done\"")),
    ];
    declare(&lake, &parts);
    server.put("calls/day=1/a.csv", "ship,n\nAuk,1\nBrant,2\n");
    server.put("inbox/note.txt", "first");
    lake.succeed(&[]);
    server.put("calls/day=2/b.csv", "ship,n\nCoot,4\n");
    server.put("inbox/note.txt", "second");
    lake.succeed(&[]);
    lake.succeed(&[]);

    let rows = "Auk 1 calls/day=1/a.csv; Brant 2 calls/day=1/a.csv; Coot 4 calls/day=2/b.csv";
    assert_tables(&lake, &[("ship, n, file FROM \"all\"", rows), ("ship, n FROM packed", "Auk 1; Brant 2; Coot 4")]);
    let sums = || {
        Vec::from_iter(
            server
                .below("sums")
                .iter()
                .map(|own| format!("{} {}", &own[..5], server.get(&format!("sums/{own}")).trim())),
        )
    };
    assert_eq!(sums(), ["day=1 n\n3", "day=2 n\n4"]);
    assert_eq!(server.below("packed").len(), 1);
    assert_eq!((server.below("inbox").len(), lake.read("here/note.txt")), (0, "second".to_owned()));
    let mut archived = Vec::from_iter(server.below("done").iter().map(|own| server.get(&format!("done/{own}"))));
    archived.sort();
    assert_eq!(archived, ["first", "second"]);

    server.put("calls/day=3/c.csv", "ship,n\nDove,500\n");
    assert_error(&lake.fail(&[]), &["to-sums", "small"]);
    assert_eq!(sums(), ["day=1 n\n3", "day=2 n\n4"]);
    assert_eq!(
        fs::read_dir(lake.path().join("data/tmp")).unwrap().flatten().filter(|own| own.path().is_file()).count(),
        0
    );
}

#[test]
fn files_on_sftp_are_read_once_each_moved_and_written_whole() {
    let server = Sshd::start();
    // Not the key that it shows first.
    is_source_and_sink(&server, &server.connection(Some("ecdsa"), "user"));
}

#[test]
fn files_on_s3_are_read_once_each_moved_and_written_whole() {
    let server = ObjectStore::start();
    is_source_and_sink(&server, &server.connection(None));

    let lake = TestLake::new();
    declare(
        &lake,
        &[server.connection(Some("a guessed key")), far("CsvFile", "calls", ""), filled("calls", "all", "", "")],
    );
    let errors = lake.fail(&[]);
    assert_error(&errors, &["calls", "403", "Check the connection's endpoint, bucket and key"]);
    assert!(!errors.contains("guessed") && !has_commits(&lake, "all"), "{errors}");
}

#[tokio::test]
async fn a_wrong_or_missing_host_key_is_refused_before_signing_in_and_the_state_is_kept() {
    let (server, lake) = (Sshd::start(), TestLake::new());
    let connect = |host_key, own_key| {
        declare(
            &lake,
            &[
                server.connection(host_key, own_key),
                far("CsvFile", "calls", ""),
                filled("calls", "all", APPENDS, BY_STATE),
            ],
        );
    };
    server.put("calls/a.csv", "ship\nAuk\n");
    connect(Some("ed25519"), "user");
    lake.succeed(&[]);
    server.put("calls/b.csv", "ship\nBrant\n");

    let (real, sign_ins) = (server.fingerprint("ed25519"), || server.log().matches(" publickey for ").count());
    let before = sign_ins();
    connect(Some("stranger"), "user");
    assert_error(&lake.fail(&[]), &["calls", &real, "not the connection's hostKey"]);
    connect(None, "user");
    assert_error(&lake.fail(&[]), &[&real, "set it as the connection's hostKey"]);
    assert!(before > 0 && sign_ins() == before, "{}", server.log());
    connect(Some("ed25519"), "stranger");
    assert_error(&lake.fail(&[]), &["does not let", "authMode"]);

    connect(Some("ed25519"), "user");
    lake.succeed(&[]);
    assert_tables(&lake, &[("ship FROM \"all\"", "Auk; Brant")]);
    let served = lake.serve();
    assert_mentions(&test_connection(&served, "connections", "far").await, &["works", "has that key"]);
    assert_mentions(&test_connection(&served, "dataObjects", "calls").await, &["works", "2 files with 1 column"]);
}
