//! The versions of each table, with their columns and their inputs.

use limna_model::Result;
use limna_model::wire::ColumnSummary;
use limna_query::Source;

use super::listing::Column::{Integer, Text, Time};
use super::listing::{Asked, Columns, by_object};
use crate::Lake;
use crate::ancestry::id_of;
use crate::versions::{self, Version};

async fn versions_of(asked: &Asked) -> Result<Vec<Version>> {
    match asked.objects().own_table(asked.object()).await? {
        Some(table) => versions::of_table(&asked.lake.0, &table).await,
        None => Ok(Vec::new()),
    }
}

pub(super) fn versions(lake: &Lake) -> Source {
    const COLUMNS: Columns<(String, Version)> = &[
        ("object", Text(|(id, _)| Some(id))),
        ("version", Integer(|(_, own)| Some(own.number))),
        ("committed_at", Time(|(_, own)| Some(own.at))),
        ("cause", Text(|(_, own)| Some(own.provenance.cause.name()))),
        ("row_count", Integer(|(_, own)| Some(own.rows))),
        ("bytes", Integer(|(_, own)| Some(own.bytes))),
        ("run_id", Integer(|(_, own)| own.provenance.run_id)),
        ("action", Text(|(_, own)| own.provenance.action.as_deref())),
    ];
    by_object(lake, COLUMNS, |asked| async move { versions_of(&asked).await })
}

struct PastColumn {
    version: i64,
    at: i64,
    position: i64,
    column: ColumnSummary,
}

pub(super) fn schema_versions(lake: &Lake) -> Source {
    const COLUMNS: Columns<(String, PastColumn)> = &[
        ("object", Text(|(id, _)| Some(id))),
        ("version", Integer(|(_, own)| Some(own.version))),
        ("committed_at", Time(|(_, own)| Some(own.at))),
        ("position", Integer(|(_, own)| Some(own.position))),
        ("column_name", Text(|(_, own)| Some(&own.column.name))),
        ("type", Text(|(_, own)| Some(&own.column.type_name))),
        ("original_name", Text(|(_, own)| Some(&own.column.original_name))),
    ];
    by_object(lake, COLUMNS, |asked| async move {
        let columns = |Version { number: version, at, columns, .. }| {
            columns.into_iter().flatten().zip(1..).map(move |(column, position)| PastColumn {
                version,
                at,
                position,
                column,
            })
        };
        Ok(versions_of(&asked).await?.into_iter().flat_map(columns).collect())
    })
}

#[derive(Clone, Default)]
struct Input {
    version: i64,
    object: String,
    object_version: Option<i64>,
    file: Option<String>,
    sha256: Option<String>,
}

pub(super) fn version_inputs(lake: &Lake) -> Source {
    const COLUMNS: Columns<(String, Input)> = &[
        ("object", Text(|(id, _)| Some(id))),
        ("version", Integer(|(_, own)| Some(own.version))),
        ("input_object", Text(|(_, own)| Some(&own.object))),
        ("input_version", Integer(|(_, own)| own.object_version)),
        ("file", Text(|(_, own)| own.file.as_deref())),
        ("sha256", Text(|(_, own)| own.sha256.as_deref())),
    ];
    by_object(lake, COLUMNS, |asked| async move {
        let Some(table_name) = asked.object().table_name() else { return Ok(Vec::new()) };
        let (versions, mut inputs) = (versions_of(&asked).await?, Vec::new());
        let originals = asked.lake.0.repository.files_of_table(&table_name).await?;
        for own in versions {
            let version = own.number;
            inputs.extend(own.originals(&originals).map(|(stream, file)| Input {
                version,
                object: id_of(asked.project(), stream),
                object_version: None,
                file: Some(file.name.clone()),
                sha256: Some(file.sha256.clone()),
            }));
            for input in own.provenance.inputs {
                let whole = Input {
                    version,
                    object: input.object,
                    object_version: input.table.map(|(_, version)| version),
                    ..Input::default()
                };
                inputs.extend(input.files.is_empty().then(|| whole.clone()));
                inputs.extend(input.files.into_iter().map(|file| Input { file: Some(file), ..whole.clone() }));
            }
        }
        Ok(inputs)
    })
}
