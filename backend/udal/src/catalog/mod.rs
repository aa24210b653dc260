//! Keeps the catalog's book in step with its files, the configuration and the tables.
//!
//! A served lake does so in the background while anyone reads, so that a request costs the same in a lake of any size.

mod editing;
mod pages;
mod search;
mod subjects;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use limna_catalog::{Book, Library};
use limna_model::Result;
use limna_model::wire::Checked;
use limna_storage::blocking;
use parking_lot::Mutex;
use tokio::sync::Mutex as AsyncMutex;

pub(crate) use self::pages::{foreign_keys, source_of};
pub(crate) use self::search::area;
use crate::access::Sight;
use crate::configuration::Loaded;
use crate::lake::WATCH_INTERVAL;
use crate::{Lake, pipelines};

/// A request in a served lake takes a book that was compared with the files this lately.
const TRUSTED_FOR: Duration = Duration::from_secs(3);
const KEPT_UP_FOR: Duration = Duration::from_secs(300);
/// Files and databases change their columns without telling.
const SURVEY_HOLDS_FOR: Duration = Duration::from_secs(120);

#[derive(Default)]
pub(crate) struct Pages {
    latest: Mutex<Latest>,
    /// Of the latest book: the shape of the lake, and the survey. Held while a book is made.
    binding: AsyncMutex<(u64, Arc<Checked>)>,
    /// The shape of the lake at the latest survey, and its time. Held during one.
    surveying: AsyncMutex<Option<(u64, Instant)>>,
    pub(crate) saving: AsyncMutex<()>,
    /// By user: a hash of what they see, and their part of the book of that revision.
    narrowed: Mutex<HashMap<String, (u64, Arc<Book>)>>,
}

#[derive(Default)]
struct Latest {
    book: Option<(Arc<Book>, Arc<Loaded>)>,
    survey: Arc<Checked>,
    compared_at: Option<Instant>,
    outdated_at: Option<Instant>,
    read_at: Option<Instant>,
}

impl Pages {
    /// So that whoever has just changed a table finds that in the catalog.
    pub(crate) fn outdate(&self) {
        self.latest.lock().outdated_at = Some(Instant::now());
    }
}

impl Lake {
    /// In a served lake, what only a dry run can tell may come a moment later.
    async fn book(&self) -> Result<Arc<Book>> {
        if !self.0.is_watched() {
            return self.whole_book().await;
        }
        let trusted = {
            let mut latest = self.0.pages.latest.lock();
            latest.read_at = Some(Instant::now());
            let is_fresh = latest.compared_at.is_some_and(|at| at.elapsed() < TRUSTED_FOR)
                && latest.compared_at > latest.outdated_at;
            latest.book.clone().filter(|(_, loaded)| is_fresh && Arc::ptr_eq(loaded, &self.0.configuration.current()))
        };
        match trusted {
            Some((book, _)) => self.narrowed(book).await,
            None => self.fresh_book().await,
        }
    }

    /// The part of the whole book that the caller sees.
    async fn narrowed(&self, book: Arc<Book>) -> Result<Arc<Book>> {
        if !self.is_restricted() {
            return Ok(book);
        }
        let (lake, loaded, survey) =
            (self.clone(), self.0.configuration.current(), Arc::clone(&self.0.pages.latest.lock().survey));
        let (name, seen) = (&self.caller().name, xxhash_rust::xxh3::xxh3_64(Sight::of(self, "").key().as_bytes()));
        let known = self.0.pages.narrowed.lock().get(name).cloned();
        if let Some((_, own)) = known.filter(|(known, own)| (*known, own.revision) == (seen, book.revision)) {
            return Ok(own);
        }
        let own = blocking(move || Ok(Arc::new(book.narrowed(subjects::declared(&lake, &loaded, &survey))))).await?;
        self.0.pages.narrowed.lock().insert(name.clone(), (seen, Arc::clone(&own)));
        Ok(own)
    }

    pub(crate) async fn whole_book(&self) -> Result<Arc<Book>> {
        self.survey(SURVEY_HOLDS_FOR).await?;
        self.fresh_book().await
    }

    /// Learns by a dry run the columns that no table has yet, and where each comes from.
    async fn survey(&self, holds_for: Duration) -> Result<()> {
        let mut last = self.0.pages.surveying.lock().await;
        let loaded = self.loaded().await?;
        let shape = subjects::shape(self, &loaded);
        if last.is_none_or(|(known, at)| known != shape || at.elapsed() >= holds_for) {
            let survey = pipelines::survey(self.as_system(), loaded.parsed()).await?;
            let mut latest = self.0.pages.latest.lock();
            if (&survey.columns, &survey.column_lineage) != (&latest.survey.columns, &latest.survey.column_lineage) {
                latest.survey = Arc::new(survey);
            }
            *last = Some((shape, Instant::now()));
        }
        Ok(())
    }

    pub(crate) async fn fresh_book(&self) -> Result<Arc<Book>> {
        self.narrowed(self.bind().await?).await
    }

    async fn bind(&self) -> Result<Arc<Book>> {
        let mut made_of = self.0.pages.binding.lock().await;
        let (began, loaded) = (Instant::now(), self.loaded().await?);
        let (before, survey) = {
            let latest = self.0.pages.latest.lock();
            (latest.book.clone().map(|(book, _)| book), Arc::clone(&latest.survey))
        };
        let (lake, own_loaded, own_survey, (known_shape, known_survey)) =
            (self.as_system(), Arc::clone(&loaded), Arc::clone(&survey), made_of.clone());
        let (book, shape) = blocking(move || {
            let known = before
                .as_ref()
                .map_or_else(|| Arc::new(Library::empty(&lake.0.root)), |book| Arc::clone(&book.library));
            let (rescanned, shape) = (known.rescan(), subjects::shape(&lake, &own_loaded));
            // By the clock, so that a page that is open across a restart sees a change.
            let revision = (limna_storage::now_micros().unsigned_abs() / 1_000)
                .max(before.as_ref().map_or(0, |book| book.revision + 1));
            let is_same = rescanned.is_none() && shape == known_shape && Arc::ptr_eq(&own_survey, &known_survey);
            let bind = || {
                Arc::new(Book::new(
                    revision,
                    rescanned.map_or(known, Arc::new),
                    subjects::declared(&lake, &own_loaded, &own_survey),
                ))
            };
            Ok((before.filter(|_| is_same).unwrap_or_else(bind), shape))
        })
        .await?;
        *made_of = (shape, survey);
        let mut latest = self.0.pages.latest.lock();
        (latest.book, latest.compared_at) = (Some((Arc::clone(&book), loaded)), Some(began));
        Ok(book)
    }
}

/// A request meets the same errors, and tells them.
pub(crate) async fn keep_up(lake: Lake) {
    let is_read = || lake.0.pages.latest.lock().read_at.is_some_and(|at| at.elapsed() < KEPT_UP_FOR);
    let binding = async {
        while lake.0.pause(WATCH_INTERVAL).await {
            if is_read() {
                lake.fresh_book().await.ok();
            }
        }
    };
    let surveying = async {
        while lake.0.pause(WATCH_INTERVAL).await {
            if is_read() {
                lake.survey(SURVEY_HOLDS_FOR).await.ok();
            }
        }
    };
    lake.0.closing.run_until_cancelled(futures::future::join(binding, surveying)).await;
}
