//! Editing the configuration. Each call brings its draft, and nothing is kept of it until it is saved.

use std::sync::Arc;

use limna_config::{Editor, Parsed, Sources};
use limna_model::wire::{
    Checked, ConnectionTest, Draft, Edit, Edited, Entry, EntrySettings, Finding, Flow, Preview, PreviewRequest, Role,
};
use limna_model::{DataObject, Error, ErrorKind, Result};
use limna_storage::blocking;
use parking_lot::Mutex;

use crate::access::Need;
use crate::{Caller, Lake, pipelines};

/// An editor asks several things of each draft, and one parse serves them all.
#[derive(Default)]
pub(crate) struct LatestDraft(Mutex<Option<(Sources, String, Arc<Parsed>)>>);

impl Lake {
    async fn saved(&self) -> Arc<Parsed> {
        self.0.configuration.refresh(&self.0.tables).await;
        self.0.configuration.latest()
    }

    fn editing(&self, caller: &Caller, need: fn(Role) -> Need<'static>) -> Result<Self> {
        let acting = self.acting_for(caller, need(Role::Analyst))?;
        caller.check_may_edit().map(|()| acting)
    }

    async fn open_draft(&self, draft: Draft, edits: Vec<Edit>) -> Result<(Editor, Arc<Parsed>)> {
        let (own, saved) = (self.0.configuration.sources(), self.saved().await);
        let (opened, owner) = (Arc::clone(&saved), self.owner().map(str::to_owned));
        let editor = blocking(move || {
            let mut editor = Editor::open_for(owner.as_deref(), &own, opened, &draft)?;
            edits.iter().try_for_each(|edit| editor.apply(edit)).map(|()| editor)
        })
        .await
        .map_err(|error| if error.kind == ErrorKind::Forbidden { self.refusing(error) } else { error })?;
        let sources = editor.sources();
        if sources == self.0.configuration.sources() {
            return Ok((editor, saved));
        }
        let is_same = |(known, version, _): &&(Sources, String, _)| *known == sources && *version == saved.version;
        let known = self.0.latest_draft.0.lock().as_ref().filter(is_same).map(|(.., parsed)| Arc::clone(parsed));
        let parsed = match known {
            Some(parsed) => parsed,
            None => Arc::new(self.0.configuration.parse(&sources).await?),
        };
        *self.0.latest_draft.0.lock() = Some((sources, saved.version.clone(), Arc::clone(&parsed)));
        let is_new_stream = |own: &&DataObject| own.is_stream() && saved.project.data_object(&own.id).is_none();
        for stream in parsed.project.data_objects().iter().filter(|own| self.is_restricted() && is_new_stream(own)) {
            if self.has_anothers_originals(&stream.id).await? {
                return Err(self.forbidden(format!("The id {} was another's stream. Choose another.", stream.id)));
            }
        }
        Ok((editor, parsed))
    }

    fn flow_of(&self, parsed: &Parsed, saved: &Parsed, files: Vec<String>) -> Flow {
        let nodes = self.seen_nodes(parsed);
        Flow {
            is_readable: nodes.is_some(),
            nodes: nodes.or_else(|| self.seen_nodes(&self.0.configuration.current())).unwrap_or_default(),
            errors: self.seen_errors(&parsed.errors),
            warnings: parsed.warnings.iter().filter(|own| self.is_own_finding(own)).cloned().collect(),
            files,
            version: saved.version.clone(),
            may_edit: self.may_edit(),
        }
    }

    fn may_edit(&self) -> bool {
        self.caller().check_may_edit().and(self.caller().check(Need::Change(Role::Analyst))).is_ok()
    }

    /// The graph of the saved files.
    pub async fn flow(&self, caller: &Caller) -> Result<Flow> {
        let acting = self.acting_for(caller, Need::Read(Role::Viewer))?;
        if acting.may_edit() {
            return Ok(self.edit(caller, Draft::default(), Vec::new()).await?.flow);
        }
        let saved = self.saved().await;
        Ok(acting.flow_of(&saved, &saved, Vec::new()))
    }

    pub async fn edit(&self, caller: &Caller, draft: Draft, edits: Vec<Edit>) -> Result<Edited> {
        let acting = self.editing(caller, Need::Change)?;
        let (editor, parsed) = acting.open_draft(draft, edits).await?;
        blocking(move || {
            let flow = acting.flow_of(&parsed, editor.saved(), editor.files());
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
        let (editor, parsed) = self.editing(caller, Need::Read)?.open_draft(draft, Vec::new()).await?;
        editor.settings(&parsed, entry)
    }

    pub async fn draft_text(&self, caller: &Caller, draft: Draft, file: &str) -> Result<String> {
        let (editor, _) = self.editing(caller, Need::Read)?.open_draft(draft, Vec::new()).await?;
        editor
            .text(file)
            .map(str::to_owned)
            .ok_or_else(|| Error::not_found(format!("The configuration has no file {file}.")))
    }

    /// Anyone may check what they see of the saved files.
    pub async fn check_draft(&self, caller: &Caller, draft: Draft) -> Result<Checked> {
        if draft.files.is_empty() {
            return pipelines::check(self.acting_for(caller, Need::Read(Role::Viewer))?, self.saved().await).await;
        }
        let acting = self.editing(caller, Need::Change)?;
        let (_, parsed) = acting.open_draft(draft, Vec::new()).await?;
        pipelines::check(acting, parsed).await
    }

    pub async fn preview_draft(&self, caller: &Caller, request: PreviewRequest) -> Result<Preview> {
        let acting = self.editing(caller, if request.draft.files.is_empty() { Need::Read } else { Need::Change })?;
        let (_, parsed) = acting.open_draft(request.draft, Vec::new()).await?;
        acting.audit_seldom("preview", &request.entry.to_string());
        pipelines::preview(acting, parsed, request.entry, request.steps, request.rows).await
    }

    pub async fn test_connection(&self, caller: &Caller, draft: Draft, entry: Entry) -> Result<ConnectionTest> {
        let acting = self.editing(caller, |_| Need::Change(Role::Engineer))?;
        let (_, parsed) = acting.open_draft(draft, Vec::new()).await?;
        pipelines::test_connection(acting, parsed, entry).await
    }

    /// Makes an edit whose settings are Limna's own, so that the caller needs no right to edit, and sees that it could be saved.
    pub(crate) async fn try_change(
        &self,
        edit: impl FnOnce(&mut Editor) -> Result<()> + Send + 'static,
    ) -> Result<Editor> {
        let system = self.as_system();
        let (mut editor, _) = system.open_draft(Draft::default(), Vec::new()).await?;
        let draft = blocking(move || edit(&mut editor).map(|()| editor.draft())).await;
        // The other files may have faults, which its error would quote.
        let is_broken = self.0.configuration.problem().is_some();
        let checking = async { system.savable(draft?).await.map(|(editor, _)| editor) };
        checking.await.map_err(|error| if is_broken { self.tactful(error) } else { error })
    }

    pub(crate) async fn change_configuration(
        &self,
        edit: impl FnOnce(&mut Editor) -> Result<()> + Send + 'static,
    ) -> Result<()> {
        self.as_system().save(self.try_change(edit).await?.draft()).await
    }

    /// Refused if a file has been saved since the draft was made or last edited, and if the draft brings a new error.
    pub async fn save_draft(&self, caller: &Caller, draft: Draft) -> Result<()> {
        let (acting, files) =
            (self.editing(caller, Need::Change)?, Vec::from_iter(draft.files.iter().map(|file| file.name.clone())));
        acting.save(draft).await.map(|()| acting.audit("save configuration", &files.join(", ")))
    }

    async fn save(&self, draft: Draft) -> Result<()> {
        let (editor, parsed) = self.savable(draft).await?;
        pipelines::carry_state_over(&self.as_system(), &self.0.configuration.current().project, &parsed.project)
            .await?;
        self.0.configuration.save(&self.0.tables, editor).await
    }

    async fn savable(&self, draft: Draft) -> Result<(Editor, Arc<Parsed>)> {
        let (editor, parsed) = self.open_draft(draft.clone(), Vec::new()).await?;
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
        let is_known = |error: &&Finding| {
            saved.errors.iter().any(|known| (&known.path, &known.message) == (&error.path, &error.message))
        };
        let new: Vec<Finding> =
            parsed.errors.iter().filter(|error| was_readable && !is_known(error)).cloned().collect();
        let Some(error) = new.iter().find(|error| self.is_own_finding(error)).or(new.first()) else {
            return Ok((editor, parsed));
        };
        let cause = if self.is_own_finding(error) {
            error.to_string()
        } else {
            "It clashes with another's entry, or takes away what one needs.".to_owned()
        };
        Err(Error::invalid(format!("Nothing was saved, since the configuration would have an error. {cause}")))
    }
}
