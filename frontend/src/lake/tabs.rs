//! The tabs that only list something. All but the schema are answers to ordinary queries.

use leptos::prelude::*;
use limna_model::names::quote_text;
use limna_model::wire::{ColumnSummary, ObjectSummary};

use crate::rows::Rows;
use crate::widgets::{Grid, Listing};

#[component]
pub(super) fn SchemaTab(object: Memo<ObjectSummary>) -> impl IntoView {
    let schema = Memo::new(move |_| object.with(|object| (object.columns.clone(), object.moving_point.clone())));
    move || {
        let (columns, roles) = schema.get();
        let role_of = |name: &str| {
            let roles = roles.as_ref()?;
            let named = roles.columns().into_iter().chain(roles.alt.as_deref()).zip([
                "id",
                "time",
                "longitude",
                "latitude",
                "altitude",
            ]);
            named.into_iter().find(|(column, _)| *column == name).map(|(_, role)| role.to_owned())
        };
        let row = |column: ColumnSummary| {
            let role = role_of(&column.name).unwrap_or_default();
            [column.name, column.type_name, role, column.original_name].map(Some).to_vec()
        };
        let heading = |name: &str| ColumnSummary {
            name: name.to_owned(),
            type_name: String::new(),
            original_name: String::new(),
        };
        let rows = Rows::from_text(
            &["Column", "Type", "Role", "Name in the source"].map(heading),
            columns.into_iter().map(row).collect(),
        );
        view! { <Grid label="Columns" rows=rows /> }
    }
}

#[component]
pub(super) fn RejectsTab(object: Memo<ObjectSummary>) -> impl IntoView {
    let id = object.with_untracked(|object| quote_text(&object.id));
    view! {
        <Listing
            label="Rejects"
            sql=format!("SELECT file, line, reason, record, arrived_at FROM system.rejects WHERE object = {id} ORDER BY seq DESC, place")
            changes=Signal::derive(move || object.with(|object| object.rejected))
            empty=("No rejects", "A record that cannot be read is listed here, with its place and the reason.")
        />
    }
}

#[component]
pub(super) fn PartitionsTab(object: Memo<ObjectSummary>) -> impl IntoView {
    let id = object.with_untracked(|object| quote_text(&object.id));
    view! {
        <Listing
            label="Partitions"
            sql=format!("SELECT * EXCEPT (object) FROM system.partitions WHERE object = {id}")
            changes=Signal::derive(move || object.with(|object| object.rows))
            empty=("No partitions yet", "Each is listed here once it has rows.")
        />
    }
}
