//! Files that have been received but not yet imported.

use std::collections::HashMap;
use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use futures::{Stream, StreamExt};
use limna_model::names::file_stem;
use limna_model::wire::{Bundle, Upload};
use limna_model::{Context, Error, ErrorKind, Result};
use limna_storage::{Blob, Blobs, blocking};
use parking_lot::Mutex;
use tokio::sync::mpsc;

use crate::{Caller, Lake};

const KEPT_FOR: Duration = Duration::from_secs(6 * 3_600);
const MAX_WAITING: usize = 1_000;
const MAX_NAME_BYTES: usize = 255;

pub(crate) struct Received {
    pub(crate) file_name: String,
    pub(crate) blob: Blob,
}

impl Received {
    /// Blocks.
    pub(crate) fn copy(file_name: String, path: &Path, blobs: &Blobs) -> Result<Self> {
        let (mut file, mut draft) = (File::open(path).could_not("read the file")?, blobs.draft()?);
        let mut buffer = vec![0; 1 << 20];
        loop {
            match file.read(&mut buffer).could_not("read the file")? {
                0 => return Ok(Self { file_name, blob: draft.finish()? }),
                length => draft.append(&buffer[..length])?,
            }
        }
    }

    /// Of names and paths. Blocks.
    pub(crate) fn bundle(files: &[(&str, &Path)], blobs: &Blobs, scratch: &Path) -> Result<Self> {
        let (first, _) = files.first().ok_or_else(|| Error::invalid("A bundle needs at least one upload."))?;
        let zip = tempfile::NamedTempFile::new_in(scratch).could_not("put the files together")?;
        limna_formats::bundle(files, zip.as_file())?;
        Self::copy(format!("{}.zip", file_stem(first)), zip.path(), blobs)
    }
}

#[derive(Default)]
pub(crate) struct Uploads(Mutex<HashMap<String, Waiting>>);

struct Waiting {
    owner: String,
    since: Instant,
    received: Arc<Received>,
}

impl Uploads {
    fn hold(&self, caller: &Caller, received: Received) -> Upload {
        let (id, Received { file_name, blob }) = (uuid::Uuid::new_v4().to_string(), &received);
        let upload =
            Upload { id: id.clone(), file_name: file_name.clone(), bytes: blob.bytes, sha256: blob.sha256.clone() };
        self.0
            .lock()
            .insert(id, Waiting { owner: caller.name.clone(), since: Instant::now(), received: Arc::new(received) });
        upload
    }

    pub(crate) fn get(&self, caller: &Caller, id: &str) -> Result<Arc<Received>> {
        let uploads = self.0.lock();
        let upload =
            uploads.get(id).filter(|upload| upload.owner == caller.name).map(|upload| Arc::clone(&upload.received));
        upload.ok_or_else(|| {
            Error::not_found("That upload is gone: it was imported, discarded or has expired. Send the file again.")
        })
    }
}

impl Lake {
    /// A viewer needs a grant to write something.
    pub(super) fn uploading(&self, caller: &Caller) -> Result<Self> {
        self.acting_for(caller, caller.need_to_import())
    }

    /// Holds a file, for six hours or until Limna stops, so that it can be previewed and imported.
    pub async fn upload(
        &self,
        caller: &Caller,
        file_name: &str,
        body: impl Stream<Item = Result<Bytes>>,
    ) -> Result<Upload> {
        self.uploading(caller)?;
        let file_name = file_name.rsplit(['/', '\\']).next().unwrap_or_default().to_owned();
        if file_name.is_empty() || file_name.len() > MAX_NAME_BYTES || file_name.contains(char::is_control) {
            return Err(Error::invalid(format!(
                "A file's name must have 1 to {MAX_NAME_BYTES} bytes, and no control characters."
            )));
        }
        let waiting = {
            let mut uploads = self.0.uploads.0.lock();
            uploads.retain(|_, upload| upload.since.elapsed() < KEPT_FOR);
            uploads.len()
        };
        if waiting >= MAX_WAITING {
            return Err(Error::new(
                ErrorKind::Busy,
                format!("{MAX_WAITING} uploads are waiting. Import or discard some first."),
            ));
        }

        let (sender, mut parts) = mpsc::channel::<Bytes>(4);
        let mut draft = self.0.blobs.draft()?;
        let writing = blocking(move || {
            while let Some(part) = parts.blocking_recv() {
                draft.append(&part)?;
            }
            draft.finish()
        });
        let receiving = async move {
            let mut body = std::pin::pin!(body);
            while let Some(part) = body.next().await {
                // The writer only hangs up with an error of its own to tell.
                if sender.send(part?).await.is_err() {
                    break;
                }
            }
            Ok(())
        };
        let (blob, ()) = tokio::try_join!(writing, receiving)?;
        Ok(self.0.uploads.hold(caller, Received { file_name, blob }))
    }

    /// Puts uploads that belong together into one, a zip that is named after the first. They are then gone.
    pub async fn bundle(&self, caller: &Caller, bundle: Bundle) -> Result<Upload> {
        self.uploading(caller)?;
        let files = bundle.uploads.iter().map(|id| self.0.uploads.get(caller, id)).collect::<Result<Vec<_>>>()?;
        let (blobs, scratch) = (self.0.blobs.clone(), self.0.data.scratch());
        let zipping = move || {
            Received::bundle(
                &files.iter().map(|own| (own.file_name.as_str(), own.blob.path())).collect::<Vec<_>>(),
                &blobs,
                &scratch,
            )
        };
        let upload = self.0.uploads.hold(caller, blocking(zipping).await?);
        self.0.uploads.0.lock().retain(|id, _| !bundle.uploads.contains(id));
        Ok(upload)
    }

    pub fn discard_upload(&self, caller: &Caller, id: &str) -> Result<()> {
        self.uploading(caller)?.0.uploads.get(caller, id)?;
        self.0.uploads.0.lock().remove(id);
        Ok(())
    }
}
