//! A data file on its way from a worker to the process that commits it.

use std::path::Path;

use arrow::datatypes::Schema;
use limna_model::{Context, Error, Partition, Result};
use serde::{Deserialize, Serialize};

use super::StagedFile;
use super::statistics::Statistics;
use crate::Exchange;

#[derive(Debug, Serialize, Deserialize)]
pub struct Parcel {
    name: String,
    bytes: u64,
    /// As in Delta's log.
    statistics: String,
    partition: Partition,
}

impl Parcel {
    pub async fn send(file: StagedFile, exchange: &Exchange) -> Result<Self> {
        let name = Exchange::new_name();
        exchange.put(&name, file.path()).await?;
        Ok(Self { name, bytes: file.bytes, statistics: file.statistics.to_json(), partition: file.partition })
    }

    pub async fn receive(self, exchange: &Exchange, schema: &Schema, scratch: &Path) -> Result<StagedFile> {
        let path = exchange.take(&self.name, scratch).await?;
        let is_whole = path.metadata().could_not("read a worker's file")?.len() == self.bytes;
        let statistics = Statistics::from_json(&self.statistics, schema).filter(|_| is_whole);
        let statistics = statistics.ok_or_else(|| Error::internal("a worker's file is not as the worker said"))?;
        Ok(StagedFile { path, bytes: self.bytes, statistics, partition: self.partition, origin: None, name: None })
    }
}
