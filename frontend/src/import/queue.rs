//! The files that were dropped, taken one at a time. This goes on whichever view is showing.

use std::collections::VecDeque;
use std::sync::Arc;

use leptos::prelude::*;
use limna_model::wire::{ImportPreview, ImportProgress, ImportReport, ImportRequest, Problem};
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
    pub(super) waiting: RwSignal<VecDeque<File>, LocalStorage>,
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

impl Imports {
    pub fn provide(workbench: Workbench) {
        provide_context(Self {
            workbench,
            waiting: RwSignal::new_local(VecDeque::new()),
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
        self.waiting.update(|waiting| waiting.extend((0..files.length()).filter_map(|index| files.get(index))));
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

    /// False if no file is waiting.
    fn start_next(self) -> bool {
        self.preview.set(None);
        self.objection.set(None);
        self.request.set(ImportRequest::default());
        let Some(file) = self.waiting.try_update(VecDeque::pop_front).flatten() else {
            self.step.set(Step::Idle);
            return false;
        };
        let bytes = file.size() as u64;
        let working = move |step: &str, bytes_read| {
            self.step.set(Step::Working(ImportProgress { step: step.into(), bytes_read, bytes, rows: 0 }))
        };
        self.file_name.set(file.name());
        working("Uploading", 0);
        self.run(async move {
            match api::upload(&file, move |sent| working("Uploading", sent)).await {
                Ok(upload) => self.request.update(|request| request.upload = upload.id),
                Err(problem) => return self.step.set(Step::Failed(problem.detail)),
            }
            working("Reading", 0);
            match api::preview_import(&self.request.get_untracked()).await {
                Ok(preview) => self.show(preview),
                // The import will fail too, but keeps the original and lists it with the reason.
                Err(problem) if problem.status == 400 => self.import().await,
                Err(problem) if problem.status == 409 => self.object(problem),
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
                self.reports.update(|reports| reports.push(Arc::new(report)));
                self.move_on(&result);
            }
            Err(problem) => self.step.set(Step::Failed(problem.detail)),
        }
    }

    /// Drops the current file, at whatever step it is.
    pub(super) fn cancel(self) {
        self.task.set_value(None);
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
