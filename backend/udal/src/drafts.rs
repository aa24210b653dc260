//! Editing the configuration. Each call brings its draft, and nothing is kept of it until it is saved.

use std::sync::Arc;

use limna_config::{Editor, Parsed, Sources};
use limna_model::wire::{
    Checked, ConnectionTest, Draft, Edit, Edited, Entry, EntrySettings, Flow, Preview, PreviewRequest,
};
use limna_model::{Error, ErrorKind, Result};
use limna_storage::blocking;
use parking_lot::Mutex;

use crate::{Caller, Lake, configuration, pipelines};

/// An editor asks several things of each draft, and one parse serves them all.
#[derive(Default)]
pub(crate) struct LatestDraft(Mutex<Option<(Sources, String, Arc<Parsed>)>>);

pub(crate) fn check_may_edit(caller: &Caller) -> Result<()> {
    let message = "A configuration can read files and start programs, so editing it needs the server's token. \
                   It is in the lake's data/server.json.";
    if caller.has_files { Ok(()) } else { Err(Error::new(ErrorKind::Forbidden, message)) }
}

impl Lake {
    async fn saved(&self) -> Arc<Parsed> {
        self.0.configuration.refresh(&self.0.tables).await;
        self.0.configuration.latest()
    }

    async fn open_draft(&self, caller: &Caller, draft: Draft, edits: Vec<Edit>) -> Result<(Editor, Arc<Parsed>)> {
        check_may_edit(caller)?;
        let (own, saved) = (self.0.configuration.sources.clone(), self.saved().await);
        let opened = Arc::clone(&saved);
        let editor = blocking(move || {
            let mut editor = Editor::open(&own, opened, &draft)?;
            edits.iter().try_for_each(|edit| editor.apply(edit)).map(|()| editor)
        })
        .await?;
        let sources = editor.sources();
        if sources == self.0.configuration.sources {
            return Ok((editor, saved));
        }
        let is_same = |(known, version, _): &&(Sources, String, _)| *known == sources && *version == saved.version;
        let known = self.0.latest_draft.0.lock().as_ref().filter(is_same).map(|(.., parsed)| Arc::clone(parsed));
        let parsed = match known {
            Some(parsed) => parsed,
            None => Arc::new(configuration::parse(&self.0.root, &sources).await?),
        };
        *self.0.latest_draft.0.lock() = Some((sources, saved.version.clone(), Arc::clone(&parsed)));
        Ok((editor, parsed))
    }

    fn flow_of(&self, caller: &Caller, parsed: &Parsed, saved: &Parsed, files: Vec<String>) -> Flow {
        let nodes = parsed.nodes();
        Flow {
            is_readable: nodes.is_some(),
            nodes: nodes.or_else(|| self.0.configuration.current().nodes()).unwrap_or_default(),
            errors: parsed.errors.clone(),
            warnings: parsed.warnings.clone(),
            files,
            version: saved.version.clone(),
            may_edit: caller.has_files,
        }
    }

    /// The graph of the saved files.
    pub async fn flow(&self, caller: &Caller) -> Result<Flow> {
        if caller.has_files {
            return Ok(self.edit(caller, Draft::default(), Vec::new()).await?.flow);
        }
        let saved = self.saved().await;
        Ok(self.flow_of(caller, &saved, &saved, Vec::new()))
    }

    pub async fn edit(&self, caller: &Caller, draft: Draft, edits: Vec<Edit>) -> Result<Edited> {
        let ((editor, parsed), lake, caller) =
            (self.open_draft(caller, draft, edits).await?, self.clone(), caller.clone());
        blocking(move || {
            let flow = lake.flow_of(&caller, &parsed, editor.saved(), editor.files());
            Ok(Edited {
                draft: editor.draft(),
                flow,
                changes: editor.changes(),
                conflicts: editor.conflicts().to_vec(),
            })
        })
        .await
    }

    pub async fn draft_settings(&self, caller: &Caller, draft: Draft, entry: &Entry) -> Result<EntrySettings> {
        let (editor, parsed) = self.open_draft(caller, draft, Vec::new()).await?;
        editor.settings(&parsed, entry)
    }

    pub async fn draft_text(&self, caller: &Caller, draft: Draft, file: &str) -> Result<String> {
        let (editor, _) = self.open_draft(caller, draft, Vec::new()).await?;
        editor
            .text(file)
            .map(str::to_owned)
            .ok_or_else(|| Error::not_found(format!("The configuration has no file {file}.")))
    }

    /// Anyone may check the saved files, as anyone may run them.
    pub async fn check_draft(&self, caller: &Caller, draft: Draft) -> Result<Checked> {
        let parsed = if draft.files.is_empty() {
            self.saved().await
        } else {
            self.open_draft(caller, draft, Vec::new()).await?.1
        };
        pipelines::check(self.clone(), parsed).await
    }

    pub async fn preview_draft(&self, caller: &Caller, request: PreviewRequest) -> Result<Preview> {
        let (_, parsed) = self.open_draft(caller, request.draft, Vec::new()).await?;
        pipelines::preview(self.clone(), parsed, request.entry, request.steps, request.rows).await
    }

    pub async fn test_connection(&self, caller: &Caller, draft: Draft, entry: Entry) -> Result<ConnectionTest> {
        let (_, parsed) = self.open_draft(caller, draft, Vec::new()).await?;
        pipelines::test_connection(self.clone(), parsed, entry).await
    }

    /// Makes and saves an edit whose settings are Limna's own, so that the caller needs no right to edit.
    pub(crate) async fn change_configuration(
        &self,
        edit: impl FnOnce(&mut Editor) -> Result<()> + Send + 'static,
    ) -> Result<()> {
        let author = Caller::owner_of_files();
        let (mut editor, _) = self.open_draft(&author, Draft::default(), Vec::new()).await?;
        self.save_draft(&author, blocking(move || edit(&mut editor).map(|()| editor.draft())).await?).await
    }

    /// Refused if a file has been saved since the draft was made or last edited, and if the draft brings a new error.
    pub async fn save_draft(&self, caller: &Caller, draft: Draft) -> Result<()> {
        let (editor, parsed) = self.open_draft(caller, draft.clone(), Vec::new()).await?;
        let merged = editor.draft();
        let is_behind = |file: &&limna_model::wire::DraftFile| {
            editor.conflicts().iter().any(|conflict| conflict.keeping_draft.name == file.name)
                || merged.files.iter().any(|own| own.name == file.name && own.base != file.base)
        };
        if let Some(file) = draft.files.iter().find(is_behind) {
            let message = format!("Someone has changed {} since. Look at the changes again, and then save.", file.name);
            return Err(Error::new(ErrorKind::Conflict, message));
        }
        let saved = editor.saved();
        // While the files cannot be merged, their other errors are unknown.
        let was_readable = saved.nodes().is_some() || parsed.nodes().is_none();
        let is_known = |error: &&limna_model::wire::Finding| {
            saved.errors.iter().any(|known| (&known.path, &known.message) == (&error.path, &error.message))
        };
        if let Some(error) = parsed.errors.iter().find(|error| was_readable && !is_known(error)) {
            return Err(Error::invalid(format!(
                "Nothing was saved, since this would keep every pipeline from changing. {error}"
            )));
        }
        pipelines::carry_state_over(self, &self.0.configuration.current().project, &parsed.project).await?;
        self.0.configuration.save(&self.0.tables, editor).await
    }
}
