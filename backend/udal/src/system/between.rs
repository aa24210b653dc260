//! What ties data objects to each other.

use limna_model::DataObject;
use limna_model::wire::{ColumnLink, SuggestedJoin};
use limna_query::Source;

use super::listing::Column::{Flag, Integer, Number, Text};
use super::listing::{Asked, Columns, by_object, whole};
use crate::ancestry::id_of;
use crate::catalog::foreign_keys;
use crate::{Lake, pipelines};

pub(super) fn lineage(lake: &Lake) -> Source {
    const COLUMNS: Columns<[String; 3]> = &[
        ("from_object", Text(|step| Some(&step[0]))),
        ("action", Text(|step| Some(step[1].as_str()).filter(|id| !id.is_empty()))),
        ("to_object", Text(|step| Some(&step[2]))),
    ];
    whole(lake, COLUMNS, |lake, _| async move {
        let (loaded, mut steps) = (lake.0.configuration.current(), Vec::new());
        let id = |name: &String| id_of(&loaded.project, name);
        for action in loaded.project.actions() {
            for input in action.input_ids().iter().chain(action.recursive_input_ids()) {
                steps.extend(action.output_ids().iter().map(|output| [id(input), action.id.clone(), id(output)]));
            }
        }
        let of_view = |object: &DataObject| Some([id(&object.view()?.input_id), String::new(), object.id.clone()]);
        steps.extend(loaded.project.data_objects().iter().filter_map(of_view));
        Ok(steps)
    })
}

/// Planned anew for each query.
pub(super) fn column_lineage(lake: &Lake) -> Source {
    const COLUMNS: Columns<ColumnLink> = &[
        ("from_object", Text(|link| Some(&link.from_object))),
        ("from_column", Text(|link| Some(&link.from_column))),
        ("to_object", Text(|link| Some(&link.to_object))),
        ("to_column", Text(|link| Some(&link.to_column))),
        ("action", Text(|link| Some(&link.action))),
        ("is_unchanged", Flag(|link| Some(link.is_unchanged))),
    ];
    whole(lake, COLUMNS, |lake, _| async move {
        let parsed = lake.0.configuration.current().parsed();
        Ok(pipelines::check(lake, parsed).await?.column_lineage)
    })
}

struct KeyColumn {
    key: i64,
    column: String,
    /// The object and the column that a foreign key leads to.
    other: Option<(String, String)>,
}

pub(super) fn keys(lake: &Lake) -> Source {
    const COLUMNS: Columns<(String, KeyColumn)> = &[
        ("object", Text(|(id, _)| Some(id))),
        ("kind", Text(|(_, own)| Some(if own.other.is_some() { "foreign" } else { "primary" }))),
        ("key_number", Integer(|(_, own)| Some(own.key))),
        ("column_name", Text(|(_, own)| Some(&own.column))),
        ("other_object", Text(|(_, own)| Some(&own.other.as_ref()?.0))),
        ("other_column", Text(|(_, own)| Some(&own.other.as_ref()?.1))),
    ];
    by_object(lake, COLUMNS, |asked| async move {
        let primary =
            asked.object().primary_key().iter().map(|column| KeyColumn { key: 0, column: column.clone(), other: None });
        let foreign = foreign_keys(asked.project(), asked.object()).into_iter().zip(1..).flat_map(|(declared, key)| {
            let pairs = declared.columns.into_iter().zip(declared.other_columns);
            pairs.map(move |(column, other)| KeyColumn {
                key,
                column,
                other: Some((declared.other_object.clone(), other)),
            })
        });
        Ok(primary.chain(foreign).collect())
    })
}

pub(super) fn joins(lake: &Lake) -> Source {
    const COLUMNS: Columns<SuggestedJoin> = &[
        ("object", Text(|join| Some(&join.object))),
        ("column_name", Text(|join| Some(&join.column))),
        ("other_object", Text(|join| Some(&join.other_object))),
        ("other_column", Text(|join| Some(&join.other_column))),
        ("share", Number(|join| Some(join.share))),
        ("other_share", Number(|join| Some(join.other_share))),
        ("is_estimate", Flag(|join| Some(join.is_estimate))),
    ];
    whole(lake, COLUMNS, |lake, named| async move {
        let asked = Asked::all(&lake, named);
        let only = asked.first().filter(|_| asked.len() == 1).map(|only| only.object().id.as_str());
        lake.joins(lake.caller(), only).await
    })
}
