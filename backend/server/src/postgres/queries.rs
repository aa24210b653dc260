//! Simple and prepared statements.

use std::fmt::Debug;
use std::sync::Arc;

use arrow::datatypes::Schema;
use arrow_pg::datatypes::{arrow_schema_to_pg_fields, encode_recordbatch};
use async_trait::async_trait;
use futures::{Sink, StreamExt, TryStreamExt, stream};
use limna_udal::postgres_sql;
use pgwire::api::portal::{Format, Portal};
use pgwire::api::query::{ExtendedQueryHandler, SimpleQueryHandler};
use pgwire::api::results::{
    DescribePortalResponse, DescribeResponse, DescribeStatementResponse, FieldInfo, QueryResponse, Response,
};
use pgwire::api::stmt::{QueryParser, StoredStatement};
use pgwire::api::store::PortalStore;
use pgwire::api::{ClientInfo, ClientPortalStore, Type};
use pgwire::error::{PgWireError, PgWireResult};
use pgwire::messages::PgWireBackendMessage;

use super::housekeeping::Statement;
use super::sessions::Session;
use super::{Connection, failed, parameters, refusal};

fn statements(text: &str) -> PgWireResult<Vec<Statement>> {
    postgres_sql::statements(text)
        .map_err(failed)?
        .into_iter()
        .map(|(text, words)| Statement::of(text, &words))
        .collect()
}

fn fields(schema: &Schema, format: &Format) -> PgWireResult<Vec<FieldInfo>> {
    if matches!(format, Format::Individual(codes) if codes.len() < schema.fields().len()) {
        return Err(refusal(
            "ERROR",
            "08P01",
            "There are fewer formats than columns. Send one for each, or one for all.".to_owned(),
        ));
    }
    arrow_schema_to_pg_fields(schema, format, None)
}

impl Connection {
    fn session(&self) -> PgWireResult<&dyn Session> {
        self.session.get().map(Box::as_ref).ok_or_else(|| refusal("FATAL", "28000", "Sign in first.".to_owned()))
    }

    /// Unless it `is_last`, it is run to its end now, so that it does not keep those after it from their turn.
    async fn rows(&self, sql: &str, format: &Format, is_last: bool) -> PgWireResult<Response> {
        const HELD_BATCHES: usize = 128;
        let result = self.session()?.query(sql).await.map_err(failed)?;
        let (fields, mut batches, mut held) = (Arc::new(fields(&result.schema, format)?), result.batches, Vec::new());
        // The first is waited for here, where the query can be cancelled.
        while held.len() < if is_last { 1 } else { HELD_BATCHES } {
            let Some(batch) = batches.try_next().await.map_err(failed)? else {
                batches = stream::empty().boxed();
                break;
            };
            held.push(Ok(batch));
        }
        let own = Arc::clone(&fields);
        let rows = stream::iter(held)
            .chain(batches)
            .map_err(failed)
            .map_ok(move |batch| stream::iter(encode_recordbatch(Arc::clone(&own), batch)));
        Ok(Response::Query(QueryResponse::new(fields, rows.try_flatten())))
    }

    /// As the client gave them, and else as the query suggests.
    async fn parameter_types(&self, sql: &str, given: &[Option<Type>]) -> PgWireResult<Vec<Type>> {
        let given = |at: usize| given.get(at).cloned().flatten().filter(|own| *own != Type::UNKNOWN);
        let (count, mut inferred) = (postgres_sql::parameter_count(sql), Vec::new());
        if (0..count).any(|at| given(at).is_none()) {
            // A table function cannot be planned without its values.
            inferred = self.session()?.describe(sql).await.map(|(_, types)| types).unwrap_or_default();
        }
        Ok((0..count)
            .map(|at| given(at).unwrap_or_else(|| parameters::type_of(inferred.get(at).and_then(Option::as_ref))))
            .collect())
    }

    async fn bound(&self, sql: &str, portal: &Portal<Statement>) -> PgWireResult<String> {
        let types = self.parameter_types(sql, &portal.statement.parameter_types).await?;
        if portal.parameters.len() < types.len()
            || matches!(&portal.parameter_format, Format::Individual(codes) if codes.len() < types.len())
        {
            return Err(refusal(
                "ERROR",
                "08P01",
                format!("The statement has {} parameters. Send a value for each.", types.len()),
            ));
        }
        let constants = types.iter().enumerate().map(|(at, kind)| parameters::spelt(portal, at, kind));
        postgres_sql::with_constants(sql, &constants.collect::<PgWireResult<Vec<_>>>()?).map_err(failed)
    }

    async fn columns(&self, sql: &str, format: &Format) -> PgWireResult<Vec<FieldInfo>> {
        fields(&self.session()?.describe(sql).await.map_err(failed)?.0, format)
    }
}

#[async_trait]
impl SimpleQueryHandler for Connection {
    async fn do_query<C>(&self, _: &mut C, text: &str) -> PgWireResult<Vec<Response>>
    where
        C: ClientInfo + ClientPortalStore + Sink<PgWireBackendMessage> + Unpin + Send + Sync,
        C::PortalStore: PortalStore,
        C::Error: Debug,
        PgWireError: From<<C as Sink<PgWireBackendMessage>>::Error>,
    {
        let (statements, mut answers) = (statements(text)?, Vec::new());
        for (statement, number) in statements.iter().zip(1..) {
            answers.extend(match statement {
                Statement::Query(sql) => Some(self.rows(sql, &Format::UnifiedText, number == statements.len()).await?),
                other => other.answer(),
            });
        }
        Ok(if answers.is_empty() { vec![Response::EmptyQuery] } else { answers })
    }
}

pub(super) struct Parser;

#[async_trait]
impl QueryParser for Parser {
    type Statement = Statement;

    async fn parse_sql<C>(&self, _: &C, text: &str, _: &[Option<Type>]) -> PgWireResult<Option<Statement>>
    where
        C: ClientInfo + Unpin + Send + Sync,
    {
        let mut statements = statements(text)?;
        match statements.len() {
            0 | 1 => Ok(statements.pop()),
            _ => {
                Err(refusal("ERROR", "42601", "A prepared statement is only one. Send them one at a time.".to_owned()))
            }
        }
    }

    /// Describing needs the lake, so the connection does it, and neither of these is called.
    fn get_parameter_types(&self, _: &Statement) -> PgWireResult<Vec<Type>> {
        Ok(Vec::new())
    }

    fn get_result_schema(&self, _: &Statement, _: Option<&Format>) -> PgWireResult<Vec<FieldInfo>> {
        Ok(Vec::new())
    }
}

#[async_trait]
impl ExtendedQueryHandler for Connection {
    type Statement = Statement;
    type QueryParser = Parser;

    fn query_parser(&self) -> Arc<Parser> {
        Arc::new(Parser)
    }

    async fn do_describe_statement<C>(
        &self,
        _: &mut C,
        stored: &StoredStatement<Statement>,
    ) -> PgWireResult<DescribeStatementResponse>
    where
        C: ClientInfo + Unpin + Send + Sync,
    {
        let Statement::Query(sql) = &stored.statement else { return Ok(DescribeStatementResponse::no_data()) };
        let types = self.parameter_types(sql, &stored.parameter_types).await?;
        let sql = postgres_sql::with_constants(sql, &Vec::from_iter(types.iter().map(parameters::stand_in)))
            .map_err(failed)?;
        Ok(DescribeStatementResponse::new(types, self.columns(&sql, &Format::UnifiedText).await?))
    }

    async fn do_describe_portal<C>(&self, _: &mut C, portal: &Portal<Statement>) -> PgWireResult<DescribePortalResponse>
    where
        C: ClientInfo + Unpin + Send + Sync,
    {
        let Statement::Query(sql) = &portal.statement.statement else { return Ok(DescribePortalResponse::no_data()) };
        Ok(DescribePortalResponse::new(
            self.columns(&self.bound(sql, portal).await?, &portal.result_column_format).await?,
        ))
    }

    async fn do_query<C>(&self, _: &mut C, portal: &Portal<Statement>, _: usize) -> PgWireResult<Response>
    where
        C: ClientInfo + Unpin + Send + Sync,
    {
        match &portal.statement.statement {
            Statement::Query(sql) => {
                self.rows(&self.bound(sql, portal).await?, &portal.result_column_format, true).await
            }
            other => Ok(other.answer().unwrap_or(Response::EmptyQuery)),
        }
    }
}
