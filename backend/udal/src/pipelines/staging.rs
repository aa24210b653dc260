//! From an action's chosen input to writes that only have to commit.

use std::sync::atomic::Ordering;

use limna_model::names::{same_id, sql_name};
use limna_model::units::counted;
use limna_model::wire::{ActionMetric, WORKER_TASKS};
use limna_model::{Context, DataObject, Result};
use limna_query::Source;
use limna_query::spark::{Frame, ROWS};
use limna_storage::VersionInput;

use super::action::metric;
use super::ledger::{Entry, Ledger};
use super::objects::{Rows, about};
use super::planning::{Step, cut_to};
use super::selection::Selection;
use super::write::Staged;

type Inputs<'a> = Vec<(&'a DataObject, Rows, Frame)>;

impl<'a> Step<'a> {
    /// Says why, if there is nothing to read.
    pub(super) async fn stage_rows(&self, ledger: &Ledger) -> Result<Result<Vec<(Staged, Entry)>, String>> {
        let selection = &ledger.selection;
        let inputs = match self.open_inputs(selection).await? {
            Ok(inputs) => inputs,
            Err(reason) => return Ok(Err(reason)),
        };
        let mut stored = Vec::new();
        for output in self.outputs()? {
            stored.push(self.stored_schema(output).await?);
        }
        let frames = match &selection.delivered {
            Some(own) => {
                own.results.iter().map(|kept| Frame::of(&kept.source(&self.run.lake)?)).collect::<Result<_>>()?
            }
            None => {
                self.transformed(
                    inputs.iter().map(|(input, _, frame)| (*input, frame.clone())).collect(),
                    &selection.partitions,
                )
                .await?
            }
        };
        let taken = |input: &DataObject| {
            let opened = inputs.iter().find(|(own, ..)| own.id == input.id);
            VersionInput {
                object: input.id.clone(),
                ..opened.map(|(_, rows, _)| rows.taken.clone()).unwrap_or_default()
            }
        };
        let (taken, mut staged) = (Vec::from_iter(self.inputs()?.into_iter().map(taken)), Vec::new());
        for output in self.plan(frames, &selection.partitions, stored).await? {
            if !ledger.has_written(&output.object.id) {
                staged.push(self.stage(&output, &taken).await?);
            }
        }
        let mut counts = self.metrics_of_inputs(&self.count_inputs(&inputs).await?);
        counts.extend(selection.delivered.iter().flat_map(|own| own.metrics.clone()));
        let work = self.spark.work_of_cluster();
        let tasks = work.tasks.into_iter().map(|(worker, tasks)| (format!("{WORKER_TASKS}{worker}"), tasks));
        let shuffled = (work.jobs > 0).then(|| ("bytes_shuffled".to_owned(), work.shuffled_bytes));
        counts.extend(tasks.chain(shuffled).map(|(name, value)| metric(self.main_output, &name, value)));
        staged
            .iter_mut()
            .filter(|(_, entry)| entry.output_id == self.main_output.id)
            .for_each(|(_, entry)| entry.metrics.append(&mut counts));
        Ok(Ok(staged))
    }

    /// There are none where an agent has read them. Says why, if there is nothing to read.
    pub(super) async fn open_inputs(&self, selection: &Selection) -> Result<Result<Inputs<'a>, String>> {
        let mut inputs = Vec::new();
        for input in self.inputs()?.into_iter().filter(|_| selection.delivered.is_none()) {
            match self.open_input(input, selection).await? {
                Some((rows, frame)) => inputs.push((input, rows, frame)),
                None => return Ok(Err(format!("{} has nothing to read.", input.id))),
            }
        }
        Ok(Ok(inputs))
    }

    /// For once they have been read. It also warns of rows that did not fit.
    pub(super) async fn count_inputs(&self, inputs: &Inputs<'_>) -> Result<Vec<(String, u64)>> {
        let mut counts = Vec::new();
        for (input, rows, frame) in inputs {
            if let Some((count, first)) = rows.misfits.take() {
                self.run.warn(
                    self.action,
                    format!("{} of {} did not fit. The first: {first}.", counted(count, "row"), input.id),
                );
            }
            let count = match &rows.fetched {
                Some(fetched) if !(input.id == self.main_input.id && self.needs_exact_count()) => {
                    fetched.load(Ordering::Relaxed)
                }
                _ => self.count(frame).await?,
            };
            counts.push((input.id.clone(), count));
        }
        Ok(counts)
    }

    pub(super) fn metrics_of_inputs(&self, counts: &[(String, u64)]) -> Vec<ActionMetric> {
        let of_input = |(id, count): &(String, u64)| {
            let names = [format!("count#{id}")]
                .into_iter()
                .chain(same_id(id, &self.main_input.id).then(|| "count#mainInput".to_owned()));
            Vec::from_iter(names.map(|name| metric(self.main_output, &name, *count)))
        };
        counts.iter().flat_map(of_input).collect()
    }

    async fn open_input(&self, input: &DataObject, selection: &Selection) -> Result<Option<(Rows, Frame)>> {
        let partitions = self.partitions_of(input, &selection.partitions);
        let rows = self.objects.rows(input, &partitions, selection.cuts.get(&sql_name(&input.id))).await?;
        let least = self.objects.schema_setting(input, input.settings.schema_min.as_ref())?;
        let Some(rows) = rows
            .or_else(|| least.filter(|_| input.id != self.main_input.id).map(|least| Rows::of(Source::empty(least))))
        else {
            return Ok(None);
        };
        let mut frame = rows.frame(&self.spark).await.map_err(about(input))?;
        if input.files().is_none() {
            frame = cut_to(&self.spark, frame, &partitions).await.map_err(about(input))?;
        }
        if let Some(filter) = selection.filter.as_ref().filter(|_| input.id == self.main_input.id) {
            frame = self.spark.on(&frame, &format!("SELECT * FROM {ROWS} WHERE {filter}")).await?;
        }
        Ok(Some((rows, frame)))
    }

    pub(super) async fn count(&self, frame: &Frame) -> Result<u64> {
        let result = self.spark.collect(&self.spark.on(frame, &format!("SELECT count(*) FROM {ROWS}")).await?).await?;
        limna_storage::value_text(result.column(0), 0)?.unwrap_or_default().parse().or_bug()
    }
}
