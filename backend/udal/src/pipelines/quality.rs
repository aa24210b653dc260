//! An action's expectations and metrics.

use limna_model::settings::{Expectation, Measure, Scope, Severity};
use limna_model::wire::{ActionMetric, Check, FailedConstraint, Outcome, RunEvent};
use limna_model::{Context, DataObject, Error, Result};
use limna_query::spark::Frame;
use limna_transform::Variables;
use limna_transform::quality::{Figure, judge, measure, ratio};

use super::ledger::Ledger;
use super::planning::Step;

/// Whether it is about the rows of one write, which have to be measured before they are mixed with others.
pub(super) fn is_of_write(expectation: &Expectation) -> bool {
    expectation.scope != Scope::All
        && !matches!(expectation.measure, Measure::TransferRate(_) | Measure::Completeness(_))
}

impl<'a> Step<'a> {
    /// Each with its path in the configuration.
    pub(super) fn expectations(&self, output: &'a DataObject) -> Vec<(String, &'a Expectation)> {
        let listed = |owner: String, list: &'a [Expectation]| {
            list.iter().enumerate().map(move |(index, own)| (format!("{owner}.expectations[{index}]"), own))
        };
        let of_action = self.action.settings.kind.transforming().filter(|_| output.id == self.main_output.id);
        let of_action =
            listed(format!("actions.{}", self.action.id), of_action.map_or(&[], |settings| &settings.expectations));
        listed(format!("dataObjects.{}", output.id), &output.settings.expectations).chain(of_action).collect()
    }

    pub(super) fn needs_exact_count(&self) -> bool {
        self.expectations(self.main_output)
            .iter()
            .any(|(_, expectation)| matches!(expectation.measure, Measure::TransferRate(_)))
    }

    /// The init phase's part, on frames without rows: those that come in, and those that are stored.
    pub(super) async fn check_expectations(
        &self,
        output: &'a DataObject,
        written: &Frame,
        stored: &Frame,
    ) -> Vec<Error> {
        let mut errors = Vec::new();
        for (path, expectation) in self.expectations(output) {
            let checking = async {
                let figures =
                    measure(&self.spark, expectation, output, if is_of_write(expectation) { written } else { stored })
                        .await?;
                let is_number = !matches!(expectation.measure, Measure::Aggregate(_) | Measure::Query(_));
                let figure = figures.into_iter().next().or_else(|| is_number.then(|| ratio(1, 1, 0)));
                figure.map(|figure| judge(&self.spark, expectation, &figure)).transpose()
            };
            errors.extend(checking.await.err().map(|error| error.in_setting(path)));
        }
        errors
    }

    /// As one of a constraint.
    fn check(&self, output: &DataObject, name: &str, requirement: &str, outcome: Outcome) -> Check {
        Check {
            run_id: self.run.id.run_id,
            attempt: self.run.id.attempt,
            action: self.action.id.clone(),
            object: output.id.clone(),
            name: name.to_owned(),
            is_constraint: true,
            requirement: requirement.to_owned(),
            value: None,
            outcome,
            at: limna_storage::now_micros(),
        }
    }

    /// Keeps the rows that broke a constraint with the run.
    pub(super) async fn record_failure(&self, output: &DataObject, failed: FailedConstraint) -> Result<()> {
        self.run
            .lake
            .0
            .repository
            .add_checks(&[self.check(output, &failed.name, &failed.expression, Outcome::Failed)])
            .await?;
        let (action, data_object) = (self.action.id.clone(), output.id.clone());
        let detail =
            serde_json::to_string(&FailedConstraint { attempt: self.run.id.attempt, action, data_object, ..failed });
        self.run.lake.0.repository.add_failed_constraint(self.run.id.run_id, &detail.or_bug()?).await
    }

    async fn whole(&self, object: &DataObject) -> Result<Option<Frame>> {
        match self.objects.rows(object, &[], None).await? {
            Some(rows) => rows.frame(&self.spark).await.map(Some),
            None => Ok(None),
        }
    }

    async fn count_all(&self, object: &DataObject) -> Result<u64> {
        match self.whole(object).await? {
            Some(frame) => self.count(&frame).await,
            None => Ok(0),
        }
    }

    /// All the action's metrics, and the checks on them that fail it.
    pub(super) async fn judge(&self, ledger: &Ledger) -> Result<(Vec<ActionMetric>, Vec<Error>)> {
        let (mut metrics, mut misses, mut checks) = (Vec::new(), Vec::new(), Vec::new());
        for entry in &ledger.entries {
            let Some(output) = self.run.project().data_object(&entry.output_id) else { continue };
            metrics.extend(entry.metrics.iter().cloned());
            let constraints = output.settings.constraints.iter();
            checks.extend(constraints.map(|own| self.check(output, &own.name, &own.expression, Outcome::Passed)));
            let counted = |name: &str| {
                entry.metrics.iter().find(|metric| metric.name == name).and_then(|metric| metric.value).unwrap_or(0.0)
                    as u64
            };
            for (path, expectation) in self.expectations(output) {
                let measuring = async {
                    Ok::<Vec<Figure>, Error>(match &expectation.measure {
                        Measure::TransferRate(rounding) => {
                            vec![ratio(counted("count"), counted("count#mainInput"), rounding.precision)]
                        }
                        Measure::Completeness(rounding) => vec![ratio(
                            self.count_all(output).await?,
                            self.count_all(self.main_input).await?,
                            rounding.precision,
                        )],
                        _ if is_of_write(expectation) => entry
                            .figures
                            .iter()
                            .filter(|(own, _)| *own == path)
                            .flat_map(|(_, figures)| figures)
                            .cloned()
                            .collect(),
                        _ => match self.whole(output).await? {
                            Some(rows) => measure(&self.spark, expectation, output, &rows).await?,
                            None => Vec::new(),
                        },
                    })
                };
                for figure in measuring.await.map_err(|error| error.in_setting(&path))? {
                    let mut name = expectation.metric_name().to_owned();
                    name += if expectation.scope == Scope::All && name == "count" { "All" } else { "" };
                    name.extend((!figure.partition.0.is_empty()).then(|| format!("#{}", figure.partition)));
                    metrics.retain(|known| known.data_object != output.id || known.name != name);
                    let miss = judge(&self.spark, expectation, &figure).map_err(|error| error.in_setting(&path))?;
                    let outcome = match (&miss, expectation.failed_severity) {
                        (None, _) => Outcome::Passed,
                        (_, Severity::Warn) => Outcome::Warned,
                        (_, Severity::Error) => Outcome::Failed,
                    };
                    let check =
                        expectation.requirement().map(|requirement| self.check(output, &name, requirement, outcome));
                    checks.extend(check.map(|check| Check { is_constraint: false, value: figure.number(), ..check }));
                    metrics.push(ActionMetric { data_object: output.id.clone(), name, value: figure.number() });
                    let Some(miss) = miss else { continue };
                    match expectation.failed_severity {
                        Severity::Warn => {
                            self.run.tell(RunEvent::Warning(self.run.locate(Error::invalid(miss).in_setting(&path))))
                        }
                        Severity::Error => {
                            misses.push(Error::invalid(format!("{miss} The rows are written.")).in_setting(&path))
                        }
                    }
                }
            }
        }
        self.run.lake.0.repository.add_checks(&checks).await?;
        for metric in &metrics {
            if self.fails_action(metric)? {
                let value = metric.value.map_or_else(|| "null".to_owned(), |value| value.to_string());
                let message = format!(
                    "It holds of {}'s {}, which is {value}. The rows are written.",
                    metric.data_object, metric.name
                );
                misses.push(Error::invalid(message).in_setting("metricsFailCondition"));
            }
        }
        Ok((metrics, misses))
    }

    pub(super) fn fails_action(&self, metric: &ActionMetric) -> Result<bool> {
        let Some(condition) = &self.action.settings.metrics_fail_condition else { return Ok(false) };
        let variables = Variables::default()
            .text("dataObjectId", Some(&metric.data_object))
            .text("key", Some(&metric.name))
            .number("value", metric.value);
        variables.holds(&self.spark, condition).map_err(|error| error.in_setting("metricsFailCondition"))
    }
}
