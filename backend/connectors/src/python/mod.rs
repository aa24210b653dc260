//! Runs a person's Python on rows, in a child process. Arrow goes back and forth in files.

use std::fs::{self, File};
use std::io::{BufReader, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use arrow::ipc::reader::StreamReader;
use arrow::ipc::writer::StreamWriter;
use futures::{Stream, TryStreamExt};
use limna_model::{Context, Error, Result};
use serde_json::{Map, Value, json};

const EXCHANGE: &str = "exchange rows with Python";
const SHOWN_OUTPUT_BYTES: u64 = 8 << 10;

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
}

pub struct Returned {
    pub schema: SchemaRef,
    pub rows: Box<dyn Iterator<Item = Result<RecordBatch>> + Send>,
}

impl Script {
    /// Dropping the future kills the process.
    pub async fn run(
        &self,
        scratch: &Path,
        schema: &SchemaRef,
        mut rows: impl Stream<Item = Result<RecordBatch>> + Unpin,
    ) -> Result<Returned> {
        let exchange = tempfile::tempdir_in(scratch).could_not(EXCHANGE)?;
        let [host, call, input, output, said] = ["host.py", "call.json", "input.arrows", "output.arrows", "said.txt"]
            .map(|name| exchange.path().join(name));
        let options: Map<String, Value> =
            self.options.iter().map(|(key, value)| (key.clone(), value.as_str().into())).collect();
        fs::write(&host, include_str!("host.py")).could_not(EXCHANGE)?;
        fs::write(&call, json!({ "name": self.name, "code": unindent(&self.code), "options": options }).to_string())
            .could_not(EXCHANGE)?;
        let mut writer =
            StreamWriter::try_new_buffered(File::create(&input).could_not(EXCHANGE)?, schema).could_not(EXCHANGE)?;
        while let Some(batch) = rows.try_next().await? {
            writer.write(&batch).could_not(EXCHANGE)?;
        }
        writer.finish().and_then(|()| writer.flush()).could_not(EXCHANGE)?;

        let log = File::create(&said).could_not(EXCHANGE)?;
        let mut command = tokio::process::Command::new(&self.python);
        command.arg("-u").args([&host, &call, &input, &output]).current_dir(&self.folder).kill_on_drop(true);
        command.stdin(Stdio::piped()).stdout(log.try_clone().could_not(EXCHANGE)?).stderr(log);
        let mut child = command.spawn().map_err(|cause| {
            Error::invalid(format!(
                "{} could not be started ({cause}). Install Python with pyarrow, or name it in global.python.",
                self.python
            ))
        })?;
        // Waiting would close it, which tells the child that Limna is gone.
        let _lifeline = child.stdin.take();
        let Ok(status) = tokio::time::timeout(self.timeout, child.wait()).await else {
            return Err(Error::invalid(format!(
                "Python was stopped after {:?}. Make the code faster, or raise its timeout.",
                self.timeout
            )));
        };
        let status = status.could_not("wait for Python")?;
        if !status.success() || !output.exists() {
            return Err(Error::invalid(format!(
                "Python failed ({status}):\n{}",
                last_words(&said).could_not(EXCHANGE)?.trim_end()
            )));
        }
        let reader = StreamReader::try_new(BufReader::new(File::open(&output).could_not(EXCHANGE)?), None)
            .could_not(EXCHANGE)?;
        let schema = reader.schema();
        let rows =
            reader.map(move |batch| batch.could_not(format_args!("read the rows in {}", exchange.path().display())));
        Ok(Returned { schema, rows: Box::new(rows) })
    }
}

fn last_words(path: &Path) -> std::io::Result<String> {
    let (mut file, mut bytes) = (File::open(path)?, Vec::new());
    file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(SHOWN_OUTPUT_BYTES)))?;
    file.take(SHOWN_OUTPUT_BYTES).read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

/// Code in a configuration is indented with the block around it.
fn unindent(code: &str) -> String {
    let indent = |line: &str| line.len() - line.trim_start_matches([' ', '\t']).len();
    let common = code.lines().filter(|line| !line.trim().is_empty()).map(indent).min().unwrap_or(0);
    code.lines().map(|line| format!("{}\n", &line[common.min(indent(line))..])).collect()
}
