//! Finds the code of a connection, or of a data object that another system keeps.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use limna_extensions::{Connection, Context, host};
use limna_model::settings::{ConnectionType, ObjectType};
use limna_model::{Context as _, Error, Result};

use crate::feeds::{self, Surroundings};
use crate::object::{ADDED_OBJECTS, DataObject};
use crate::{Calls, airbyte, database, files};

/// Fills in the secrets of Limna's own types, and makes no connection.
pub fn object(
    object: &limna_model::DataObject,
    around: Surroundings<'_>,
    scratch: &Path,
) -> Result<Arc<dyn DataObject>> {
    let kind = &object.settings.kind;
    Ok(match kind {
        ObjectType::Database(_) => {
            Arc::new(database::Table::of(object, around.project, around.secrets, around.lake)?.rows(None))
        }
        ObjectType::Kafka(settings) => Arc::new(feeds::KafkaRows::new(settings, around)?),
        ObjectType::Airbyte(settings) => Arc::new(airbyte::Stream::new(settings, around.secrets, scratch)?),
        ObjectType::Added(settings) => ADDED_OBJECTS.make(&settings.own)?.into(),
        _ => return Err(Error::internal(format_args!("a {} is not outside", kind.type_name()))),
    })
}

/// Signs in, and changes nothing.
pub async fn test_connection(id: &str, around: Surroundings<'_>) -> Result<String> {
    let unknown = || Error::not_found(format!("There is no connection {id}."));
    let connection: Arc<dyn Connection> = match around.connection(id).ok_or_else(unknown)? {
        ConnectionType::Database(settings) => database::connection(id, settings, around)?,
        ConnectionType::Files(files) => Arc::new(Folder::new(&files.path_prefix, around)?),
        ConnectionType::Delta(delta) => Arc::new(Folder::new(delta.path_prefix.as_deref().unwrap_or("data"), around)?),
        ConnectionType::Mqtt(_) => Arc::new(feeds::Broker::new(id, around)?),
        ConnectionType::Kafka(_) => Arc::new(feeds::KafkaCluster::new(id, around)?),
        ConnectionType::Sftp(_) | ConnectionType::S3(_) => files::remote(id, around)?.ok_or_else(unknown)?,
        ConnectionType::Added(settings) => host::CONNECTIONS.make(settings)?.into(),
    };
    Calls::new(around.project, around.secrets).run(move |context, _| connection.test(context)).await
}

struct Folder {
    as_written: String,
    path: PathBuf,
}

impl Folder {
    fn new(prefix: &str, around: Surroundings<'_>) -> Result<Self> {
        let path = around.lake.join(prefix.trim_start_matches("file://").trim_start_matches("file:"));
        if prefix != "data" {
            around.secrets.confinement.check_path(&path)?;
        }
        Ok(Self { as_written: prefix.to_owned(), path })
    }
}

impl Connection for Folder {
    fn test(&self, _: &Context) -> limna_extensions::Result<String> {
        std::fs::read_dir(&self.path).could_not(format_args!("open the folder {}", self.as_written))?;
        Ok(format!("The folder {} can be read.", self.as_written))
    }
}
