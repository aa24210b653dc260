//! What a connection asks of the lake.
//!
//! These traits hide the lake's types from pgwire's handlers. In each of those, rustc would prove anew that the whole
//! lake is `Sync`, which would be most of this crate's build.

use std::net::IpAddr;

use arrow::datatypes::{DataType, SchemaRef};
use futures::future::BoxFuture;
use limna_model::Result;
use limna_udal::{Lake, PostgresSession, QueryResult};

type Answer<'a, T> = BoxFuture<'a, Result<T>>;

pub(super) trait Sessions: Send + Sync {
    fn sign_in<'a>(&'a self, user: &'a str, password: String, from: IpAddr) -> Answer<'a, Box<dyn Session>>;
}

pub(super) trait Session: Send + Sync {
    fn query<'a>(&'a self, sql: &'a str) -> Answer<'a, QueryResult>;

    /// Its columns, and the types of its parameters.
    fn describe<'a>(&'a self, sql: &'a str) -> Answer<'a, (SchemaRef, Vec<Option<DataType>>)>;
}

impl Sessions for Lake {
    fn sign_in<'a>(&'a self, user: &'a str, password: String, from: IpAddr) -> Answer<'a, Box<dyn Session>> {
        Box::pin(async move {
            let caller = self.caller_of_password(user, password, Some(from)).await?;
            Ok(Box::new(self.postgres_session(&caller).await?) as _)
        })
    }
}

impl Session for PostgresSession {
    fn query<'a>(&'a self, sql: &'a str) -> Answer<'a, QueryResult> {
        Box::pin(PostgresSession::query(self, sql))
    }

    fn describe<'a>(&'a self, sql: &'a str) -> Answer<'a, (SchemaRef, Vec<Option<DataType>>)> {
        Box::pin(PostgresSession::describe(self, sql))
    }
}
