//! `system.column_lineage`, which is planned anew for each query that reads it.

use futures::{StreamExt, stream};
use limna_model::wire::ColumnLink;
use limna_query::Relation;

use super::trial;
use crate::Lake;
use crate::listings::Column::{self, Text};
use crate::listings::listing;

const COLUMNS: &[(&str, Column<ColumnLink>)] = &[
    ("from_object", Text(|link| Some(&link.from_object))),
    ("from_column", Text(|link| Some(&link.from_column))),
    ("to_object", Text(|link| Some(&link.to_object))),
    ("to_column", Text(|link| Some(&link.to_column))),
    ("action", Text(|link| Some(&link.action))),
];

pub(crate) fn column_lineage(lake: &Lake) -> Relation {
    let lake = lake.clone();
    let links = move || {
        let (lake, parsed) = (lake.clone(), lake.0.configuration.current().parsed());
        stream::once(async move { Ok(trial::check(lake, parsed).await?.column_lineage) }).boxed()
    };
    Relation::system("column_lineage", listing(COLUMNS, links))
}
