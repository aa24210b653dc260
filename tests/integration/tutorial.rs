//! Runs the commands of the manual's tutorial as they stand there, but for the port.

use std::process::Command;

use crate::support::{Ran, Server, limna, repository};

const ADDRESS: &str = "127.0.0.1:7878";

#[test]
fn each_command_of_the_tutorial_works_and_prints_what_it_says() {
    let (page, home) =
        (std::fs::read_to_string(repository().join("docs/tutorial.md")).unwrap(), tempfile::tempdir().unwrap());
    let programs = std::path::Path::new(limna().get_program()).parent().unwrap().display().to_string();
    let (mut server, mut printed, mut compared) = (None::<Server>, String::new(), 0);
    for block in page.split("```").skip(1).step_by(2) {
        let (language, text) = block.split_once('\n').unwrap();
        if language == "text" {
            assert!(printed.trim_end().ends_with(text.trim_end()), "{printed}");
            compared += 1;
            continue;
        }
        let address = server.as_ref().map_or("127.0.0.1:0", |own| own.url.trim_start_matches("http://"));
        let (is_server, lake) = (text.starts_with("limna serve"), home.path().join("harbour"));
        let mut shell = Command::new("bash");
        shell.args([
            "-e",
            "-o",
            "pipefail",
            "-c",
            &format!("{}{}", if is_server { "exec " } else { "" }, text.replace(ADDRESS, address)),
        ]);
        shell.current_dir(if lake.exists() { &lake } else { home.path() }).env_remove("LIMNA_LAKE");
        shell.env("PATH", format!("{programs}:{}", std::env::var("PATH").unwrap())).env("no_proxy", "127.0.0.1");
        if is_server {
            server = Some(Server::start(shell));
            continue;
        }
        let ran = Ran::from(shell.output().unwrap());
        assert_eq!(ran.status, 0, "{text}{}", ran.stderr);
        printed = ran.stdout;
    }
    assert_eq!((compared, server.is_some()), (4, true));
}

#[test]
fn bash_completes_commands_and_their_options_by_the_script() {
    let script = Ran::from(limna().args(["completions", "bash"]).output().unwrap()).stdout;
    let asking = "COMP_WORDS=(limna serve --li); COMP_CWORD=2; _limna limna --li serve; echo \"${COMPREPLY[@]}\"";
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, format!("{script}\n{asking}")).unwrap();
    assert_eq!(Ran::from(Command::new("bash").arg(file.path()).output().unwrap()).stdout, "--listen\n");
}
