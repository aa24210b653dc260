//! Ballista carries an error as text, and so ours travel packed in that.

use arrow::error::ArrowError;
use ballista_core::error::BallistaError;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use datafusion::error::DataFusionError;
use limna_model::{Error, ErrorKind};
use limna_query::cluster::explained;

const TOO_LARGE: &str = "limna-too-large<";
const INVALID: &str = "limna-invalid<";

/// None for a failure of Ballista's own, which the scheduler may answer by running tasks again. Else ours, and whether it is a lack of memory.
fn unwrapped(error: &DataFusionError) -> Option<(Error, bool)> {
    let root = error.find_root();
    match if let DataFusionError::External(cause) = root { cause.downcast_ref() } else { None } {
        Some(BallistaError::DataFusionError(inner)) => unwrapped(inner),
        Some(BallistaError::ArrowError(inner)) => unwrapped(&match inner.as_ref() {
            ArrowError::CastError(cause) => ArrowError::CastError(cause.clone()).into(),
            ArrowError::ParseError(cause) => ArrowError::ParseError(cause.clone()).into(),
            ArrowError::IoError(..) => return None,
            ArrowError::ExternalError(cause) => return unwrapped(cause.downcast_ref()?),
            other => DataFusionError::Execution(other.to_string()),
        }),
        Some(_) => None,
        None => Some((explained(root), matches!(root, DataFusionError::ResourcesExhausted(_)))),
    }
}

pub(crate) fn packed(error: DataFusionError) -> DataFusionError {
    let Some((own, lacks_memory)) = unwrapped(&error).filter(|(own, _)| own.kind != ErrorKind::Storage) else {
        return error;
    };
    let (mark, message) = match own.kind {
        _ if lacks_memory => (
            TOO_LARGE,
            "A task needs more memory than its worker has. Raise cluster.partitions, or the worker's --memory.",
        ),
        ErrorKind::TooLarge => (TOO_LARGE, own.message.as_str()),
        _ => (INVALID, own.message.as_str()),
    };
    DataFusionError::Execution(format!("{mark}{}>", BASE64_STANDARD.encode(message)))
}

pub(crate) fn unpacked(text: &str) -> Error {
    let own = [(TOO_LARGE, ErrorKind::TooLarge), (INVALID, ErrorKind::Invalid)].into_iter().find_map(|(mark, kind)| {
        let message = BASE64_STANDARD.decode(text.split_once(mark)?.1.split_once('>')?.0).ok()?;
        Some(Error::new(kind, String::from_utf8_lossy(&message)))
    });
    own.unwrap_or_else(|| {
        // It may quote a plan, and so a view's rules.
        tracing::warn!("A job of the cluster failed: {text}");
        let cause = match text {
            _ if text.contains("NotFound") => {
                "A worker did not find the table's files. See that its --lake is this lake."
            }
            _ if text.to_lowercase().contains("no executors") => {
                "It has lost all its workers. Start one, and try again."
            }
            _ => "The log of the lake's process has the cause.",
        };
        Error::new(ErrorKind::Storage, format!("The cluster could not do the work. {cause}"))
    })
}
