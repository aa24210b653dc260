//! One command of a source: its files, its messages, and the ways in which it can fail.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read};
use std::process::{ChildStdout, Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use limna_extensions::{Context, Result};
use serde_json::Value;

use super::Stream;
use crate::child::{Running, last_words};

const MOST_LINE_BYTES: u64 = 64 << 20;
const LOOK_EVERY: Duration = Duration::from_millis(100);
const SHOWN_CHARS: usize = 200;

/// On a thread of their own, since a read from a pipe cannot be given a time limit.
fn lines_of(output: ChildStdout) -> io::Result<Receiver<io::Result<Vec<u8>>>> {
    let ((sender, lines), mut output) = (mpsc::sync_channel(4), BufReader::new(output));
    std::thread::Builder::new().name("limna-airbyte".into()).spawn(move || {
        loop {
            let mut line = Vec::new();
            let outcome = output.by_ref().take(MOST_LINE_BYTES).read_until(b'\n', &mut line);
            if matches!(outcome, Ok(0)) || sender.send(outcome.map(|_| line)).is_err() {
                return;
            }
        }
    })?;
    Ok(lines)
}

impl Stream {
    /// The member of that name, of the first message that has one.
    pub(super) fn ask(&self, context: &Context, verb: &str, files: &[(&str, &Value)], member: &str) -> Result<Value> {
        let mut answer = None;
        self.call(context, verb, files, &mut |_, mut message| {
            answer = answer.take().or_else(|| message.get_mut(member).map(Value::take).filter(Value::is_object));
            Ok(())
        })?;
        Ok(answer.ok_or_else(|| {
            format!("The source gave no {member} at `{verb}`. Check that the command is an Airbyte source.")
        })?)
    }

    /// Hands over each message with its type. Each file is given as the option of its name.
    pub(super) fn call(
        &self,
        context: &Context,
        verb: &str,
        files: &[(&str, &Value)],
        take: &mut dyn FnMut(&str, Value) -> Result<()>,
    ) -> Result<()> {
        // Only its owner can look into it.
        let mut folder = tempfile::Builder::new();
        #[cfg(unix)]
        folder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
        let folder = folder.tempdir_in(&self.scratch)?;
        let (said, lake) = (folder.path().join("said.txt"), self.secrets.lake());
        let mut words =
            self.settings.command.iter().map(|word| word.replace("%{folder}", &folder.path().to_string_lossy()));
        let program = words.next().unwrap_or_default();
        let mut command =
            Command::new(if program.contains('/') { lake.join(&program) } else { program.clone().into() });
        command.args(words).arg(verb).current_dir(lake);
        for (name, content) in files {
            let path = folder.path().join(format!("{name}.json"));
            fs::write(&path, content.to_string())?;
            command.arg(format!("--{name}")).arg(path);
        }
        let started = command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(File::create(&said)?).spawn();
        let mut child =
            Running(started.map_err(|cause| {
                format!("{program} could not be started ({cause}). Install it, or correct command.")
            })?);
        let (lines, patience) = (lines_of(child.0.stdout.take().ok_or("it has no output")?)?, self.settings.timeout);
        let silent = || {
            format!(
                "The source was stopped at `{verb}`, after {patience:?} of silence. Check it, or raise its timeout."
            )
        };
        let (mut heard_at, mut complaint, mut has_failed) = (Instant::now(), None, false);
        loop {
            context.check_wanted()?;
            let line = match lines.recv_timeout(LOOK_EVERY) {
                Ok(line) if line.as_ref().is_ok_and(|own| own.trim_ascii().is_empty()) => continue,
                Ok(line) => line?,
                Err(RecvTimeoutError::Disconnected) => break,
                Err(RecvTimeoutError::Timeout) if heard_at.elapsed() > patience => return Err(silent().into()),
                Err(RecvTimeoutError::Timeout) => continue,
            };
            let message: Value = serde_json::from_slice(&line).unwrap_or_default();
            let Some(kind) = message["type"].as_str().map(str::to_owned) else {
                let shown: String =
                    self.secrets.mask(String::from_utf8_lossy(&line).trim()).chars().take(SHOWN_CHARS).collect();
                let cause = if line.len() as u64 == MOST_LINE_BYTES {
                    "is over 64 MiB"
                } else {
                    "is no message of Airbyte's protocol"
                };
                return Err(format!("At `{verb}` the source printed a line that {cause}: {shown:?}. Check the command, or update the source.").into());
            };
            let (trace, log) = (&message["trace"], &message["log"]);
            if trace["type"] == "ERROR" {
                let parts = ["message", "internal_message"].into_iter().filter_map(|own| trace["error"][own].as_str());
                // The first is the cause, and later ones only sum up.
                complaint = complaint.filter(|_| has_failed).or(Some(Vec::from_iter(parts).join(" ")));
                has_failed = true;
            } else if !has_failed && (log["level"] == "ERROR" || log["level"] == "FATAL") {
                complaint = log["message"].as_str().map(str::to_owned);
            }
            has_failed |= trace["stream_status"]["status"] == "INCOMPLETE";
            take(&kind, message)?;
            heard_at = Instant::now();
        }
        let status = child.wait(context, patience)?.ok_or_else(silent)?;
        if status.success() && !has_failed {
            return Ok(());
        }
        let cause = complaint.map_or_else(|| last_words(&said), Ok)?;
        Err(format!("The source failed at `{verb}` ({status}). Check its config, and what it said:\n{cause}").into())
    }
}
