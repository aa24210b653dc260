//! Runs a person's Python on rows, in a child process. Arrow goes back and forth in files.

use std::fs::{self, File};
use std::io::BufReader;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Duration;

use arrow::array::RecordBatchIterator;
use arrow::ipc::reader::StreamReader;
use arrow::ipc::writer::StreamWriter;
use limna_extensions::{Context, Result, Rows};
use limna_model::Context as _;
use serde_json::{Map, Value, json};

use crate::child::{Running, last_words};

const EXCHANGE: &str = "exchange rows with Python";

#[derive(Clone, Debug)]
pub struct Script {
    pub python: String,
    /// What a traceback calls the code.
    pub name: String,
    pub code: String,
    pub options: Vec<(String, String)>,
    pub timeout: Duration,
    /// Where it runs.
    pub folder: PathBuf,
    pub scratch: PathBuf,
}

impl Script {
    pub fn run(&self, context: &Context, rows: Rows) -> Result<Rows> {
        let exchange = tempfile::tempdir_in(&self.scratch).could_not(EXCHANGE)?;
        let [host, call, input, output, said] = ["host.py", "call.json", "input.arrows", "output.arrows", "said.txt"]
            .map(|name| exchange.path().join(name));
        let options: Map<String, Value> =
            self.options.iter().map(|(key, value)| (key.clone(), value.as_str().into())).collect();
        fs::write(&host, include_str!("host.py")).could_not(EXCHANGE)?;
        fs::write(&call, json!({ "name": self.name, "code": unindent(&self.code), "options": options }).to_string())
            .could_not(EXCHANGE)?;
        let file = File::create(&input).could_not(EXCHANGE)?;
        let mut writer = StreamWriter::try_new_buffered(file, &rows.schema()).could_not(EXCHANGE)?;
        for batch in rows {
            writer.write(&batch?).could_not(EXCHANGE)?;
        }
        writer.finish().and_then(|()| writer.flush()).could_not(EXCHANGE)?;

        let log = File::create(&said).could_not(EXCHANGE)?;
        let mut command = Command::new(&self.python);
        command.arg("-u").args([&host, &call, &input, &output]).current_dir(&self.folder);
        // Its standard input closes if Limna dies, which tells it to end too.
        command.stdin(Stdio::piped()).stdout(log.try_clone().could_not(EXCHANGE)?).stderr(log);
        let mut child = Running(command.spawn().map_err(|cause| {
            format!(
                "{} could not be started ({cause}). Install Python with pyarrow, or name it in global.python.",
                self.python
            )
        })?);
        let status = child.wait(context, self.timeout)?.ok_or_else(|| {
            format!("Python was stopped after {:?}. Make the code faster, or raise its timeout.", self.timeout)
        })?;
        if !status.success() || !output.exists() {
            return Err(format!("Python failed ({status}):\n{}", last_words(&said).could_not(EXCHANGE)?).into());
        }
        let reader = StreamReader::try_new(BufReader::new(File::open(&output).could_not(EXCHANGE)?), None)
            .could_not(EXCHANGE)?;
        let schema = reader.schema();
        Ok(Box::new(RecordBatchIterator::new(reader.inspect(move |_| _ = exchange.path()), schema)))
    }
}

/// Code in a configuration is indented with the block around it.
fn unindent(code: &str) -> String {
    let indent = |line: &str| line.len() - line.trim_start_matches([' ', '\t']).len();
    let common = code.lines().filter(|line| !line.trim().is_empty()).map(indent).min().unwrap_or(0);
    code.lines().map(|line| format!("{}\n", &line[common.min(indent(line))..])).collect()
}
