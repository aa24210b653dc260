//! Writes pages. An edit is merged with what has been saved since it began, and never overwrites that.

use limna_catalog::{Addresses, MAX_PAGE_BYTES, column_description, describe_column};
use limna_model::names::same_id;
use limna_model::wire::{ColumnEdit, Conflict, DraftFile, Page, PageEdit, PageKind, Role, SavedPage};
use limna_model::{Context, Error, ErrorKind, Result};
use limna_storage::blocking;

use crate::access::Need;
use crate::{Caller, Lake};

const BYTE_ORDER_MARK: char = '\u{feff}';

fn check_text(text: &str) -> Result<()> {
    if text.len() as u64 > MAX_PAGE_BYTES {
        return Err(Error::new(
            ErrorKind::TooLarge,
            format!("A page may be {} MiB at most. Split it.", MAX_PAGE_BYTES >> 20),
        ));
    }
    if text.contains('\0') { Err(Error::invalid("A page cannot hold the character 0. Remove it.")) } else { Ok(()) }
}

fn with_line_feeds(text: &str) -> String {
    text.trim_start_matches(BYTE_ORDER_MARK).replace("\r\n", "\n")
}

type Edited = Result<Result<String, Box<Conflict>>>;

impl Lake {
    pub async fn preview_page(&self, caller: &Caller, path: &str, text: String) -> Result<Page> {
        let acting = self.acting_for(caller, Need::Read(Role::Analyst))?;
        let (book, path) = (check_text(&text).and(acting.book().await)?, path.to_owned());
        blocking(move || book.preview(&path, &text)).await
    }

    pub async fn save_page(&self, caller: &Caller, path: &str, edit: PageEdit) -> Result<SavedPage> {
        self.acting_for(caller, Need::Change(Role::Analyst))?
            .rewrite(path, move |name, saved| {
                let draft = DraftFile {
                    name,
                    base: edit.base.as_deref().map(with_line_feeds),
                    text: with_line_feeds(&edit.text),
                };
                Ok(limna_config::merge(&draft, saved))
            })
            .await
    }

    pub async fn describe_column(&self, caller: &Caller, path: &str, edit: ColumnEdit) -> Result<SavedPage> {
        self.acting_for(caller, Need::Change(Role::Analyst))?
            .rewrite(path, move |name, saved| {
                let (page, text) = (saved.unwrap_or_default(), with_line_feeds(&edit.text));
                let (theirs, changed) =
                    (column_description(page, &edit.column), describe_column(page, &edit.column, &text)?);
                if theirs == with_line_feeds(&edit.base).trim() || theirs == text.trim() {
                    return Ok(Ok(changed));
                }
                let [keeping_draft, keeping_saved] = [changed, page.to_owned()].map(|text| DraftFile {
                    name: name.clone(),
                    base: saved.map(str::to_owned),
                    text,
                });
                Ok(Err(Box::new(Conflict { places: vec![(text, theirs)], keeping_draft, keeping_saved })))
            })
            .await
    }

    pub(super) fn may_write_page(&self, path: &str) -> bool {
        let loaded = self.0.configuration.current();
        let is_it = |kind: PageKind, id: &str| same_id(&kind.path_of(id), path);
        let of_object =
            || Some(&loaded.project.data_objects().iter().find(|own| is_it(PageKind::DataObject, &own.id))?.owner);
        let of_action = || Some(&loaded.project.actions().iter().find(|own| is_it(PageKind::Action, &own.id))?.owner);
        !self.is_restricted() || self.may_manage(of_object().or_else(of_action).and_then(Option::as_deref))
    }

    /// `edit` is given the file's name and its present text.
    async fn rewrite(
        &self,
        path: &str,
        edit: impl FnOnce(String, Option<&str>) -> Edited + Send + 'static,
    ) -> Result<SavedPage> {
        if !self.may_write_page(path) {
            return Err(self.forbidden("An analyst writes the pages of their own tables and actions. Ask an engineer."));
        }
        self.audit("save page", path);
        let _one_at_a_time = self.0.pages.saving.lock().await;
        let book = self.fresh_book().await?;
        let (file, built_in) = book.file_of(path)?;
        let conflict = blocking(move || {
            let on_disk = book.library.read(&file).map_err(|error| error.within(&file))?;
            let saved = on_disk.as_deref().map(with_line_feeds).or(built_in);
            let text = match edit(file.clone(), saved.as_deref())? {
                Ok(text) if Some(&text) == saved.as_ref() => return Ok(None),
                Ok(text) => text,
                Err(conflict) => return Ok(Some(*conflict)),
            };
            // A file keeps its line ends, so that git shows only the edit.
            let text = if on_disk.is_some_and(|own| own.contains("\r\n")) { text.replace('\n', "\r\n") } else { text };
            check_text(&text)?;
            limna_config::replace_file(&book.library.place_for(&file)?, &text)
                .could_not(format_args!("write {file}"))
                .map(|()| None)
        })
        .await?;
        let book = self.fresh_book().await?;
        let page = match self.page_in(std::sync::Arc::clone(&book), path, Addresses::Workbench).await {
            // Its file was deleted meanwhile.
            Err(error) if error.kind == ErrorKind::NotFound => book.preview(path, "")?,
            page => page?,
        };
        Ok(SavedPage { conflict, page })
    }
}
