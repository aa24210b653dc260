//! The files that were dropped, taken one at a time. This goes on whichever view is showing.

use std::collections::VecDeque;
use std::sync::Arc;

use leptos::prelude::*;
use limna_model::Format;
use limna_model::names::{file_ending, shapefile_of};
use limna_model::wire::{ImportPreview, ImportProgress, ImportReport, ImportRequest, Problem, Upload};
use web_sys::{File, FileList};

use crate::api;
use crate::route::{Route, View};
use crate::tasks::Task;
use crate::workbench::Workbench;

#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    Idle,
    /// Uploading, reading for the first preview, or importing.
    Working(ImportProgress),
    /// Waits for the user. A correction brings a new preview.
    Reviewing,
    Failed(String),
}

#[derive(Clone, Copy)]
pub struct Imports {
    workbench: Workbench,
    /// Each is one file, or the several of a Shapefile.
    pub(super) waiting: RwSignal<VecDeque<Vec<File>>, LocalStorage>,
    /// The waiting files with the current one's ending are to go where it goes, unseen.
    pub(super) takes_the_like: RwSignal<bool>,
    pub(super) file_name: RwSignal<String>,
    pub(super) step: RwSignal<Step>,
    pub(super) request: RwSignal<ImportRequest>,
    pub(super) preview: RwSignal<Option<Arc<ImportPreview>>>,
    pub(super) is_previewing: RwSignal<bool>,
    /// Why the latest correction cannot be used.
    pub(super) objection: RwSignal<Option<Problem>>,
    pub(super) reports: RwSignal<Vec<Arc<ImportReport>>>,
    task: StoredValue<Option<Task>>,
}

async fn upload(files: Vec<File>, on_progress: impl Fn(u64) + Copy + 'static) -> api::Answer<Upload> {
    let (mut uploads, mut before) = (Vec::new(), 0);
    for file in files {
        uploads.push(api::upload(&file, move |sent| on_progress(before + sent)).await?);
        before += file.size() as u64;
    }
    if uploads.len() == 1 {
        Ok(uploads.remove(0))
    } else {
        api::bundle(uploads.into_iter().map(|own| own.id).collect()).await
    }
}

/// One report for many files that went into one table.
fn added_up(earlier: &ImportReport, next: ImportReport) -> ImportReport {
    let mut warnings = earlier.warnings.clone();
    for warning in &next.warnings {
        let files_with_it = |known: &str| match known.strip_suffix(warning.as_str())? {
            "" => Some(1),
            start => start.strip_prefix("In each of ")?.strip_suffix(" files: ")?.parse::<u32>().ok(),
        };
        match warnings.iter_mut().find_map(|known| Some((files_with_it(known)?, known))) {
            Some((files, known)) => *known = format!("In each of {} files: {warning}", files + 1),
            None => warnings.push(warning.clone()),
        }
    }
    warnings.truncate(10);
    ImportReport {
        already_imported: earlier.already_imported && next.already_imported,
        added: earlier.added + next.added,
        rejected: earlier.rejected + next.rejected,
        skipped: earlier.skipped + next.skipped,
        replaced: earlier.replaced + next.replaced,
        warnings,
        others: earlier.others.iter().chain(&next.others).take(10).cloned().collect(),
        ..next
    }
}

impl Imports {
    pub fn provide(workbench: Workbench) {
        provide_context(Self {
            workbench,
            waiting: RwSignal::new_local(VecDeque::new()),
            takes_the_like: RwSignal::new(false),
            file_name: RwSignal::default(),
            step: RwSignal::new(Step::Idle),
            request: RwSignal::default(),
            preview: RwSignal::new(None),
            is_previewing: RwSignal::new(false),
            objection: RwSignal::new(None),
            reports: RwSignal::default(),
            task: StoredValue::new(None),
        });
    }

    pub(super) fn get() -> Self {
        expect_context()
    }

    pub(super) fn add(self, files: &FileList) {
        let all: Vec<(String, File)> =
            (0..files.length()).filter_map(|index| files.get(index)).map(|file| (file.name(), file)).collect();
        let main_of = |name: &str| shapefile_of(name, all.iter().map(|(own, _)| own.as_str()));
        let with_companions = |(name, file): &(String, File)| {
            let companions = all.iter().filter(|(other, _)| other != name && main_of(other) == Some(name));
            main_of(name)
                .is_none_or(|main| main == name)
                .then(|| [file.clone()].into_iter().chain(companions.map(|(_, own)| own.clone())).collect())
        };
        self.waiting.update(|waiting| waiting.extend(all.iter().filter_map(with_companions)));
        if matches!(self.step.get_untracked(), Step::Idle | Step::Failed(_)) {
            self.start_next();
        }
        if files.length() > 0 {
            Route::to(View::Import).go();
        }
    }

    /// Replaces the task that is running, which cancels its request.
    fn run(self, work: impl Future<Output = ()> + 'static) {
        self.task.set_value(Some(Task::spawn(work)));
    }

    /// How many of the waiting files have the current one's ending.
    pub(super) fn alike(self) -> usize {
        let ending = self.file_name.with(|name| file_ending(name));
        self.waiting.with(|waiting| waiting.iter().filter(|files| file_ending(&files[0].name()) == ending).count())
    }

    /// False if no file is waiting.
    fn start_next(self) -> bool {
        let ending = self.file_name.with_untracked(|name| file_ending(name));
        let next_alike = self
            .waiting
            .with_untracked(|waiting| waiting.iter().position(|files| file_ending(&files[0].name()) == ending));
        let next_alike = next_alike.filter(|_| self.takes_the_like.get_untracked());
        self.preview.set(None);
        self.objection.set(None);
        if next_alike.is_none() {
            self.takes_the_like.set(false);
            self.request.set(ImportRequest::default());
        }
        let Some(files) = self.waiting.try_update(|waiting| waiting.remove(next_alike.unwrap_or(0))).flatten() else {
            self.step.set(Step::Idle);
            return false;
        };
        let bytes = files.iter().map(|file| file.size() as u64).sum();
        let working = move |step: &str, bytes_read| {
            self.step.set(Step::Working(ImportProgress { step: step.into(), bytes_read, bytes, rows: 0 }))
        };
        self.file_name.set(files[0].name());
        working("Uploading", 0);
        self.run(async move {
            match upload(files, move |sent| working("Uploading", sent)).await {
                Ok(upload) => self.request.update(|request| request.upload = upload.id),
                Err(problem) => return self.step.set(Step::Failed(problem.detail)),
            }
            if next_alike.is_some() {
                return self.import().await;
            }
            working("Reading", 0);
            match api::preview_import(&self.request.get_untracked()).await {
                Ok(preview) => {
                    self.takes_the_like.set(preview.format == Format::Blob);
                    self.show(preview);
                }
                // One that names an option can be mended in the form.
                Err(problem) if problem.status == 409 || problem.detail.contains(" --") => self.object(problem),
                // The import gives no rows either, but keeps the original and lists it with the reason.
                Err(problem) if [400, 415].contains(&problem.status) => self.import().await,
                Err(problem) => self.step.set(Step::Failed(problem.detail)),
            }
        });
        true
    }

    fn show(self, preview: ImportPreview) {
        self.preview.set(Some(Arc::new(preview)));
        self.objection.set(None);
        self.is_previewing.set(false);
        self.step.set(Step::Reviewing);
    }

    fn object(self, problem: Problem) {
        self.objection.set(Some(problem));
        self.is_previewing.set(false);
        self.step.set(Step::Reviewing);
    }

    pub(super) fn correct(self, change: impl FnOnce(&mut ImportRequest)) {
        self.request.update(change);
        self.is_previewing.set(true);
        self.run(async move {
            match api::preview_import(&self.request.get_untracked()).await {
                Ok(preview) => self.show(preview),
                Err(problem) => self.object(problem),
            }
        });
    }

    pub(super) fn confirm(self) {
        // Else each of the like would be named after itself.
        if self.takes_the_like.get_untracked() {
            self.request
                .update(|request| request.name = self.preview.get_untracked().map(|preview| preview.name.clone()));
        }
        self.run(self.import());
    }

    async fn import(self) {
        self.step.set(Step::Working(ImportProgress { step: "Importing".into(), ..ImportProgress::default() }));
        let outcome =
            api::import(&self.request.get_untracked(), |progress| self.step.set(Step::Working(progress))).await;
        self.workbench.refresh().await;
        match outcome {
            Ok(report) => {
                let result =
                    Route::to(if report.moving_point.is_some() { View::Map } else { View::Lake }).at(&report.name);
                let is_one_of_many = self.takes_the_like.get_untracked();
                self.reports.update(|reports| {
                    let earlier = reports.pop_if(|last| is_one_of_many && last.name == report.name && !last.only_kept);
                    reports.push(Arc::new(earlier.iter().fold(report, |report, earlier| added_up(earlier, report))));
                });
                self.move_on(&result);
            }
            Err(problem) => self.step.set(Step::Failed(problem.detail)),
        }
    }

    /// Drops the current file, at whatever step it is.
    pub(super) fn cancel(self) {
        self.task.set_value(None);
        if !matches!(self.step.get_untracked(), Step::Failed(_)) {
            self.takes_the_like.set(false);
        }
        let upload = self.request.get_untracked().upload;
        if !upload.is_empty() && !matches!(self.step.get_untracked(), Step::Failed(_)) {
            leptos::task::spawn_local(async move { api::discard_upload(&upload).await.unwrap_or_default() });
        }
        self.move_on(&Route::to(View::Lake));
    }

    /// Leaves the user where they are if they have gone to another view meanwhile.
    fn move_on(self, when_done: &Route) {
        if !self.start_next() && Route::current().view == View::Import {
            when_done.go();
        }
    }
}
