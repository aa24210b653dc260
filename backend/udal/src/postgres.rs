//! One connection to the PostgreSQL port.

use std::sync::Arc;

use arrow::datatypes::{DataType, SchemaRef};
use limna_model::Result;
use limna_model::wire::Role;
use limna_query::{Catalog, QueryResult, postgres};

use crate::access::Need;
use crate::{Caller, Lake};

/// Each statement runs with the rights that its user has at that moment.
pub struct PostgresSession {
    lake: Lake,
    session: Arc<postgres::Session>,
}

impl Lake {
    pub async fn postgres_session(&self, caller: &Caller) -> Result<PostgresSession> {
        let lake = self.acting_for(caller, Need::Read(Role::Viewer))?;
        let opening = move || {
            Ok(PostgresSession { session: Arc::new(lake.0.engine.postgres_session(&lake.caller().name)?), lake })
        };
        self.0.engine.compute(opening).await
    }
}

impl PostgresSession {
    async fn catalog(&self) -> Result<(Lake, Catalog)> {
        let acting = self.lake.acting_for(&self.lake.renewed(self.lake.caller())?, Need::Read(Role::Viewer))?;
        let catalog = acting.catalog(&acting.0.configuration.refresh(&acting.0.tables).await)?;
        Ok((acting, catalog.for_postgres(Arc::clone(&self.session))))
    }

    pub async fn query(&self, sql: &str) -> Result<QueryResult> {
        let (acting, catalog) = self.catalog().await?;
        acting.audit("query", sql);
        acting.query_on(catalog, sql).await
    }

    /// The columns of its result, and the types of its parameters as far as they can be told.
    pub async fn describe(&self, sql: &str) -> Result<(SchemaRef, Vec<Option<DataType>>)> {
        let (acting, catalog) = self.catalog().await?;
        acting.0.engine.describe(catalog, sql).await.map_err(|error| acting.0.pipelines.secrets.mask_error(error))
    }
}
