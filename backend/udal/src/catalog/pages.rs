//! Pages, joined with how their subjects are now.

use std::sync::Arc;
use std::time::Duration;

use futures::stream::BoxStream;
use futures::{StreamExt, stream};
use limna_catalog::{Addresses, Attachment, Book, site_extras, site_page};
use limna_model::names::same_id;
use limna_model::settings::ObjectType;
use limna_model::wire::{CatalogReport, Contents, DeclaredKey, Facts, Page, PageKind, Role, SiteFile};
use limna_model::{Action, DataObject, Error, Project, Result};
use limna_storage::blocking;

use crate::access::Need;
use crate::{Caller, Lake};

/// Where the data is, or comes from. A URL may hold a secret, so only its host is told.
pub(crate) fn source_of(project: &Project, object: &DataObject) -> Option<String> {
    match &object.settings.kind {
        ObjectType::Stream(_) | ObjectType::View(_) => None,
        ObjectType::Mqtt(_) | ObjectType::Kafka(_) => object.topic().map(|topic| topic.topic_name.clone()),
        ObjectType::Delta(delta) => {
            delta.path.clone().or_else(|| Some(format!("data/tables/{}", project.table_of(object)?)))
        }
        ObjectType::Database(database) => {
            let table = &database.writing.table;
            let name: Vec<&str> =
                table.db.as_deref().into_iter().chain([table.name.as_deref().unwrap_or(&object.id)]).collect();
            Some(format!(
                "{} in {}",
                if table.query.is_some() { "a query".to_owned() } else { name.join(".") },
                database.connection_id
            ))
        }
        ObjectType::Airbyte(own) => Some(format!("the stream {} of an Airbyte source", own.stream_name)),
        ObjectType::Added(own) => Some(format!("a {}", own.type_name())),
        ObjectType::Web(service) => limna_connectors::web::host_of(service.url.0.as_written()),
        _ => object.files().map(|files| match files.connection_id.as_ref().filter(|_| project.is_remote(object)) {
            Some(connection) => format!("{} in {connection}", files.path),
            None => files.path.clone(),
        }),
    }
}

pub(crate) fn foreign_keys(project: &Project, object: &DataObject) -> Vec<DeclaredKey> {
    let declared = object.table().into_iter().flat_map(|writing| &writing.table.foreign_keys);
    let keys = declared.map(|key| {
        let is_it = |other: &&DataObject| {
            other.table().is_some_and(|own| {
                same_id(own.table.name.as_ref().unwrap_or(&other.id), &key.table)
                    && (key.db.is_none() || key.db == own.table.db)
            })
        };
        let other = project.data_objects().iter().find(is_it).or_else(|| project.data_object(&key.table));
        let (columns, other_columns) = key.columns.iter().map(|(own, other)| (own.clone(), other.clone())).unzip();
        DeclaredKey { columns, other_object: other.map_or(&key.table, |other| &other.id).clone(), other_columns }
    });
    keys.collect()
}

impl Lake {
    pub async fn contents(&self, caller: &Caller) -> Result<Contents> {
        let acting = self.acting_for(caller, Need::Read(Role::Viewer))?;
        Ok(acting.book().await?.contents())
    }

    /// Changes whenever a page may have.
    pub async fn catalog_revision(&self, caller: &Caller) -> Result<u64> {
        let acting = self.acting_for(caller, Need::Read(Role::Viewer))?;
        Ok(acting.book().await?.revision)
    }

    /// With the page's own file as it is now.
    pub(super) async fn book_for(&self, path: &str) -> Result<Arc<Book>> {
        let book = self.book().await?;
        if book.file_of(path).is_ok_and(|(file, _)| book.library.is_current(&file)) {
            Ok(book)
        } else {
            self.fresh_book().await
        }
    }

    pub async fn page(&self, caller: &Caller, path: &str) -> Result<Page> {
        let acting = self.acting_for(caller, Need::Read(Role::Viewer))?;
        let addresses = if acting.may_write_page(path) { Addresses::Workbench } else { Addresses::ForReader };
        acting.page_in(acting.book_for(path).await?, path, addresses).await
    }

    pub(super) async fn page_in(&self, book: Arc<Book>, path: &str, addresses: Addresses) -> Result<Page> {
        let (own, path) = (Arc::clone(&book), path.to_owned());
        let page = blocking(move || own.page(&path, addresses)).await?;
        Ok(Page { facts: self.facts(&book, &page, addresses).await?, ..page })
    }

    async fn facts(&self, book: &Book, Page { link, .. }: &Page, addresses: Addresses) -> Result<Option<Facts>> {
        let loaded = self.0.configuration.current();
        let project = &loaded.project;
        let object = project.data_object(&link.name).filter(|_| link.kind == PageKind::DataObject);
        let action =
            (link.kind == PageKind::Action).then(|| project.actions().iter().find(|own| own.id == link.name)).flatten();
        let (type_name, writers): (_, Vec<&Action>) = match (object, action) {
            (Some(own), _) => (
                own.settings.kind.type_name(),
                project.writers(&own.id).iter().map(|&at| &project.actions()[at]).collect(),
            ),
            (_, Some(own)) => (own.settings.kind.type_name(), vec![own]),
            _ => return Ok(None),
        };
        let (mut runs, mut checks) = (Vec::new(), Vec::new());
        for writer in writers.into_iter().filter(|action| self.sees_action(action)) {
            runs.extend(self.status_of(&writer.id).await?);
            checks.extend(self.0.repository.latest_checks(&writer.id).await?);
        }
        checks.retain(|check| object.is_none_or(|own| same_id(&own.id, &check.object)));
        let table = object.and_then(DataObject::table_name).and_then(|name| self.0.tables.get(&name));
        let [before, after] = book.neighbours(link);
        Ok(Some(Facts {
            type_name: type_name.to_owned(),
            object: match object {
                Some(object) => Some(self.summary_of(project, object).await?),
                None => None,
            },
            source: object.filter(|_| !self.is_restricted()).and_then(|object| source_of(project, object)),
            version: table.and_then(|table| Some(table.stored().version.as_ref()?.1)),
            feed: action.and_then(|own| own.settings.metadata.feed.clone()),
            before,
            after,
            lineage: book.lineage(link, addresses),
            foreign_keys: object.map(|object| foreign_keys(project, object)).unwrap_or_default(),
            last_run: runs.into_iter().max_by_key(|run| run.run_id),
            checks,
        }))
    }

    /// `file` is named from the lake's folder.
    pub async fn attachment(&self, caller: &Caller, file: &str) -> Result<Attachment> {
        let acting = self.acting_for(caller, Need::Read(Role::Viewer))?;
        let (book, file) = (acting.book().await?, file.to_owned());
        if acting.is_restricted() && !book.library.has_attachment(&file) {
            return Err(Error::not_found(format!("No page shows {file}. Correct the name.")));
        }
        blocking(move || book.library.attachment(&file)).await
    }

    /// A broken configuration must not pass a check as the one from before.
    async fn book_to_judge(&self) -> Result<Arc<Book>> {
        self.survey(Duration::ZERO).await?;
        self.0.configuration.problem().map_or(Ok(()), Err)?;
        self.fresh_book().await
    }

    pub async fn check_catalog(&self, caller: &Caller) -> Result<CatalogReport> {
        let acting = self.acting_for(caller, Need::Read(Role::Engineer))?;
        let book = acting.book_to_judge().await?;
        blocking(move || Ok(book.check())).await
    }

    /// The files of a static site.
    pub async fn site(&self, caller: &Caller) -> Result<BoxStream<'static, Result<SiteFile>>> {
        let acting = self.acting_for(caller, Need::Read(Role::Engineer))?;
        acting.audit("export", "the catalog");
        let (lake, book) = (acting.clone(), acting.book_to_judge().await?);
        let (own, name) = (Arc::clone(&book), acting.name());
        let extras = blocking(move || Ok(site_extras(&name, &own))).await?;
        let pages = stream::iter(book.contents().pages).then(move |link| {
            let (lake, book) = (lake.clone(), Arc::clone(&book));
            async move {
                let page = lake.page_in(Arc::clone(&book), &link.path, Addresses::of_site_page(&link.path)).await?;
                let loaded = lake.0.configuration.current();
                let profile = match loaded.project.data_object(&link.name).filter(|_| link.kind == PageKind::DataObject)
                {
                    Some(object) => lake.profile_of(&loaded.project, object, false).await?,
                    None => None,
                };
                Ok(site_page(&lake.name(), &book, &page, profile.as_ref()))
            }
        });
        Ok(pages.chain(stream::iter(extras.map(Ok))).boxed())
    }
}
