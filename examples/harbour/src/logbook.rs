//! A connection, and a data object that is read incrementally and written.

use std::fs;
use std::io::ErrorKind;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::UNIX_EPOCH;

use limna::arrow::array::{AsArray, Int64Array, RecordBatch, StringArray};
use limna::arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use limna::{Connection, Context, DataObject, Output, Reading, Result, Secret, Transaction, Writing};

limna::settings! {
    pub struct Archive {
        /// The folder.
        folder: String,
        /// What the folder's file `pass` must say.
        pass: Secret,
    }

    pub struct Logbook {
        /// An ArchiveConnection.
        connection_id: String => Connection,
        /// The file's name.
        book: String = "log.txt",
    }
}

impl Archive {
    fn open(&self, context: &Context) -> Result<PathBuf> {
        let (folder, pass) = (context.path(&self.folder)?, context.reveal(&self.pass)?);
        let wanted = fs::read_to_string(folder.join("pass"))
            .map_err(|cause| format!("{} is no archive ({cause}). Correct folder.", self.folder))?;
        if wanted.trim() == pass {
            Ok(folder)
        } else {
            Err(format!("The archive refuses {pass}. Correct pass.").into())
        }
    }
}

impl Connection for Archive {
    fn test(&self, context: &Context) -> Result<String> {
        self.open(context).map(|_| "The archive takes the pass.".to_owned())
    }
}

impl Logbook {
    /// Its path and its text.
    fn open(&self, context: &Context) -> Result<(PathBuf, String)> {
        let folder = context.connection::<Archive>(&self.connection_id)?.open(context)?;
        let path = context.path(&folder.join(&self.book).to_string_lossy())?;
        match fs::read_to_string(&path) {
            Err(cause) if cause.kind() == ErrorKind::NotFound => Ok((path, String::new())),
            text => Ok((path, text?)),
        }
    }
}

fn columns() -> SchemaRef {
    Arc::new(Schema::new(vec![Field::new("line", DataType::Int64, true), Field::new("entry", DataType::Utf8, true)]))
}

impl DataObject for Logbook {
    fn place(&self, context: &Context) -> Result<Option<String>> {
        Ok(Some(format!("{}/{}", context.connection::<Archive>(&self.connection_id)?.folder, self.book)))
    }

    fn columns(&self, _: &Context) -> Result<Option<SchemaRef>> {
        Ok(Some(columns()))
    }

    fn test(&self, context: &Context) -> Result<()> {
        self.open(context).map(drop)
    }

    /// The state is the number of lines that have been read.
    fn read(&self, context: &Context, reading: &Reading, output: &mut Output<'_>) -> Result<Option<String>> {
        let (read, (_, text)) = (reading.state.as_deref().map_or(Ok(0), str::parse)?, self.open(context)?);
        let lines = (1..).zip(text.lines()).skip(read).take(reading.limit.unwrap_or(usize::MAX));
        let (numbers, entries): (Vec<i64>, Vec<&str>) = lines.unzip();
        output(RecordBatch::try_new(
            columns(),
            vec![Arc::new(Int64Array::from(numbers)), Arc::new(StringArray::from(entries))],
        )?)?;
        Ok(Some(text.lines().count().to_string()))
    }

    fn check_write(&self, columns: &SchemaRef) -> Result<()> {
        match &columns.fields()[..] {
            [only] if *only.data_type() == DataType::Utf8 => Ok(()),
            _ => Err("A logbook takes one column of text. Select one.".into()),
        }
    }

    fn write(&self, context: &Context, writing: Writing<'_>) -> Result<Transaction> {
        let (path, before) = self.open(context)?;
        let mut text = before.clone();
        for batch in writing.rows {
            for entry in batch?.column(0).as_string::<i32>() {
                text += &(entry.unwrap_or_default().replace('\n', " ") + "\n");
            }
        }
        let receipt = format!("{}.draft", UNIX_EPOCH.elapsed()?.as_nanos());
        let draft = path.with_extension(&receipt);
        fs::write(&draft, text)?;
        let commit = move |_: &Context| {
            fs::write(path.with_extension("old"), before)?;
            // By a rename, so that it has all of them or none.
            Ok(fs::rename(draft, path)?)
        };
        Ok(Transaction::new(commit).with_receipt(receipt))
    }

    /// The receipt names the write's own draft, which only its commit takes away.
    fn has_committed(&self, context: &Context, receipt: &str) -> Result<bool> {
        Ok(!self.open(context)?.0.with_extension(receipt).try_exists()?)
    }
}
