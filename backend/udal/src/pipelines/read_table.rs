//! A table of the lake as rows: all, or those of some commits.

use std::sync::Arc;

use limna_connectors::object::{self, Scan, Scanned};
use limna_extensions::Context;
use limna_model::{DataObject, Result, stored};
use limna_storage::{Sequence, TableView, VersionInput};

use super::Objects;
use super::objects::{Cut, Rows};
use crate::container::{Position, Table};
use crate::sql::schema_before_rows;

pub(super) async fn rows(objects: Objects<'_>, object: &DataObject, cut: Option<&Cut>) -> Result<Option<Rows>> {
    let Some((table, mut stored)) = objects.table(object).await?.zip(objects.stored(object).await?) else {
        return Ok(None);
    };
    let mut batches = Vec::new();
    if objects.project.replicator(&object.id).is_some() {
        TableView { stored, batches, .. } = table.state.lock().view();
    }
    let schema =
        schema_before_rows(objects.project, object, &stored.schema).unwrap_or_else(|| Arc::clone(&stored.schema));
    let taken = VersionInput { table: stored.version.clone(), ..VersionInput::default() };
    let commits = if let Some(&Cut::Commits { after, through }) = cut { Some((after, through)) } else { None };
    let own = TableRows { table, view: TableView { schema, stored, batches }, commits };
    Ok(objects.calling(Arc::new(own)).rows(&object.id).await?.map(|rows| Rows { taken, ..rows }))
}

struct TableRows {
    table: Arc<Table>,
    view: TableView,
    /// After the one, and through the other.
    commits: Option<(Position, Position)>,
}

impl object::DataObject for TableRows {
    fn scan(&self, _: &Context) -> limna_extensions::Result<Option<Scan>> {
        if self.view.schema.fields().iter().all(|field| stored::is_hidden(field.name())) {
            return Ok(None);
        }
        let all = || Scanned::Table(self.view.clone());
        Ok(Some(self.commits.map_or_else(all, |(after, through)| self.between(after, through)).into()))
    }
}

impl TableRows {
    fn between(&self, after: Position, through: Position) -> Scanned {
        let (table, schema, mut stored) = (&self.table, Arc::clone(&self.view.schema), Arc::clone(&self.view.stored));
        let imports = Arc::clone(&table.state.lock().imports);
        let is_new_import = |sequence: &Sequence| *sequence > after.imported && *sequence <= through.imported;
        Arc::make_mut(&mut stored).files.retain(|file| match file.sequences() {
            (first, _) if imports.contains_key(&first) => is_new_import(&first),
            (first, last) => last > after.pushed && first <= through.pushed,
        });
        // A rebuild may have put messages from both sides of the cursor into one file.
        let straddles = stored
            .files
            .iter()
            .map(|file| file.sequences())
            .any(|(first, last)| !imports.contains_key(&first) && (first <= after.pushed || last > through.pushed));
        let view = TableView { schema, stored, batches: Vec::new() };
        if !straddles {
            return Scanned::Table(view);
        }
        let imported: Vec<String> = imports
            .keys()
            .filter(|sequence| is_new_import(sequence))
            .map(|sequence| sequence.0.to_string())
            .chain(["-1".to_owned()])
            .collect();
        let filter = format!(
            "{0} > {1} AND {0} <= {2} OR {0} IN ({3})",
            stored::SEQUENCE_COLUMN,
            after.pushed.0,
            through.pushed.0,
            imported.join(", ")
        );
        Scanned::Files(view, Some(filter))
    }
}
