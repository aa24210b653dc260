//! The data objects and connections that are reached through the traits of extensions, Limna's own among them.

use std::path::Path;
use std::sync::Arc;

use limna_extensions::{Connection, DataObject, host};
use limna_model::settings::{ConnectionType, ObjectType};
use limna_model::{Error, Result};

use crate::feeds::{self, Surroundings};
use crate::{airbyte, files};

/// Fills in the secrets of Limna's own types, and makes no connection.
pub fn object(kind: &ObjectType, around: Surroundings<'_>, scratch: &Path) -> Result<Arc<dyn DataObject>> {
    Ok(match kind {
        ObjectType::Kafka(settings) => Arc::new(feeds::KafkaRows::new(settings, around)?),
        ObjectType::Airbyte(settings) => Arc::new(airbyte::Stream::new(settings, around.secrets, scratch)?),
        ObjectType::Added(settings) => host::data_object(settings)?.into(),
        _ => return Err(Error::internal(format_args!("a {} is not outside", kind.type_name()))),
    })
}

/// As [`object`]. None for a type that is tested in another way.
pub fn connection(id: &str, around: Surroundings<'_>) -> Result<Option<Arc<dyn Connection>>> {
    Ok(match around.connection(id) {
        Some(ConnectionType::Added(settings)) => Some(host::connection(settings)?.into()),
        _ => files::remote(id, around)?.map(|own| own as _),
    })
}
