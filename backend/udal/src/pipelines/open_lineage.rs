//! Tells of each action's start and end as OpenLineage events. A receiver that fails never fails a run.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use limna_connectors::web::Service;
use limna_model::names::sql_name;
use limna_model::settings::{OpenLineage, Timeouts, WebService, WriteMethod};
use limna_model::wire::{ActionMetric, RunEvent, RunState};
use limna_model::{Action, Context, Error, Result};
use limna_storage::{blocking, now_micros};
use serde_json::{Value, json};

use super::checks::Learnt;
use super::run::Run;
use crate::summary;

const SETTING: &str = "global.openLineage";
const PRODUCER: &str = concat!("urn:limna:", env!("CARGO_PKG_VERSION"));
const SPECIFICATION: &str = "https://openlineage.io/spec";

pub(super) struct Reporter {
    namespace: String,
    file: Option<PathBuf>,
    service: Option<Service>,
    learnt: Learnt,
    /// Of the file and of the URL. One that has failed is not tried again in this run.
    has_failed: [AtomicBool; 2],
}

fn service_settings(settings: &OpenLineage) -> Option<WebService> {
    Some(WebService {
        url: settings.url.clone()?,
        additional_headers: Default::default(),
        timeouts: Timeouts { connection_timeout_ms: 5_000, read_timeout_ms: 10_000 },
        auth_mode: settings.auth_mode.clone(),
        mime_type: None,
        write_method: WriteMethod::Post,
        proxy: None,
        follow_redirects: false,
        partition_defs: Vec::new(),
        partition_layout: None,
        paging_link_regex: None,
        max_pages: 1,
        retries: 2,
        retry_delay: Duration::from_millis(250),
    })
}

impl Reporter {
    pub(super) fn attach(run: &Run, learnt: Learnt) -> Result<()> {
        let Some(settings) = &run.project().global.open_lineage else { return Ok(()) };
        let lake = &run.lake.0;
        let file = settings.file.as_ref().map(|file| lake.root.join(file));
        let allowed = file.iter().try_for_each(|file| {
            limna_connectors::files::check_path(&lake.root, file)
                .and_then(|()| lake.pipelines.secrets.confinement.check_path(file))
        });
        allowed.map_err(|error| error.in_setting("file").in_setting(SETTING))?;
        let service = service_settings(settings).map(|own| Service::new(&own, &lake.pipelines.secrets)).transpose();
        let service = service.map_err(|error| error.in_setting(SETTING))?;
        if file.is_none() && service.is_none() {
            return Err(Error::invalid("The events have nowhere to go. Give it a file or a url.").in_setting(SETTING));
        }
        run.reporter.get_or_init(|| Self {
            namespace: settings.namespace.clone(),
            file,
            service,
            learnt,
            has_failed: Default::default(),
        });
        Ok(())
    }

    fn dataset(&self, run: &Run, id: &str) -> Value {
        let id = run.project().data_object(id).map_or(id, |object| &object.id);
        let mut dataset = json!({"namespace": self.namespace, "name": id, "facets": {}});
        if let Some(Some(schema)) = self.learnt.schemas.get(&sql_name(id)) {
            let fields: Vec<Value> =
                summary::columns(schema).iter().map(|own| json!({"name": own.name, "type": own.type_name})).collect();
            dataset["facets"]["schema"] = facet("1-2-0", "SchemaDatasetFacet", json!({"fields": fields}));
        }
        dataset
    }

    fn output(&self, run: &Run, action: &Action, id: &str, metrics: &[ActionMetric]) -> Value {
        let mut dataset = self.dataset(run, id);
        let mut columns: BTreeMap<&str, Vec<Value>> = BTreeMap::new();
        for link in
            self.learnt.links.iter().filter(|link| link.action == action.id && dataset["name"] == link.to_object)
        {
            let how =
                json!({"type": "DIRECT", "subtype": if link.is_unchanged { "IDENTITY" } else { "TRANSFORMATION" }});
            let from = json!({"namespace": self.namespace, "name": link.from_object, "field": link.from_column, "transformations": [how]});
            columns.entry(&link.to_column).or_default().push(from);
        }
        if !columns.is_empty() {
            let fields: BTreeMap<_, _> =
                columns.into_iter().map(|(name, from)| (name, json!({"inputFields": from}))).collect();
            dataset["facets"]["columnLineage"] = facet("1-2-0", "ColumnLineageDatasetFacet", json!({"fields": fields}));
        }
        let measured =
            |name: &str| metrics.iter().find(|own| dataset["name"] == own.data_object && own.name == name)?.value;
        let names = [("rowCount", "records_written"), ("size", "bytes_written"), ("fileCount", "files_written")];
        let figures: BTreeMap<_, _> =
            names.into_iter().filter_map(|(key, name)| Some((key, measured(name)? as u64))).collect();
        if !figures.is_empty() {
            dataset["outputFacets"]["outputStatistics"] =
                facet("1-0-2", "OutputStatisticsOutputDatasetFacet", json!(figures));
        }
        dataset
    }

    fn event(
        &self,
        run: &Run,
        action: &Action,
        state: RunState,
        message: Option<&str>,
        metrics: &[ActionMetric],
    ) -> Value {
        let whole = json!({"namespace": self.namespace, "name": run.order.request.name.as_deref().unwrap_or("limna")});
        let mut facets = json!({"parent": facet("1-2-0", "ParentRunFacet", json!({"run": {"runId": run_uuid(run, "")}, "job": whole}))});
        if state == RunState::Failed {
            facets["errorMessage"] =
                facet("1-0-1", "ErrorMessageRunFacet", json!({"message": message, "programmingLanguage": "Rust"}));
        }
        let inputs = action.input_ids().iter().chain(action.recursive_input_ids()).map(|id| self.dataset(run, id));
        let outputs = action.output_ids().iter().filter(|_| state != RunState::Skipped);
        json!({
            "eventType": match state {
                RunState::Running => "START",
                RunState::Succeeded | RunState::Skipped => "COMPLETE",
                RunState::Failed => "FAIL",
                RunState::Cancelled => "ABORT",
            },
            "eventTime": limna_formats::rfc3339(now_micros()),
            "producer": PRODUCER,
            "schemaURL": format!("{SPECIFICATION}/2-0-2/OpenLineage.json#/$defs/RunEvent"),
            "run": {"runId": run_uuid(run, &action.id), "facets": facets},
            "job": {"namespace": self.namespace, "name": action.id},
            "inputs": inputs.collect::<Vec<_>>(),
            "outputs": outputs.map(|id| self.output(run, action, id, metrics)).collect::<Vec<_>>(),
        })
    }
}

fn facet(version: &str, name: &str, mut content: Value) -> Value {
    content["_producer"] = PRODUCER.into();
    content["_schemaURL"] = format!("{SPECIFICATION}/facets/{version}/{name}.json#/$defs/{name}").into();
    content
}

/// The same for each event of one action in one attempt.
fn run_uuid(run: &Run, action: &str) -> String {
    let identity = format!("{} {} {} {action}", run.lake.0.root.display(), run.id.run_id, run.id.attempt);
    let hash = xxhash_rust::xxh3::xxh3_128(identity.as_bytes()).to_le_bytes();
    let millis = run.started_at.unsigned_abs() / 1_000;
    uuid::Builder::from_unix_timestamp_millis(millis, &std::array::from_fn(|at| hash[at])).into_uuid().to_string()
}

async fn append(file: PathBuf, line: String) -> Result<()> {
    let attempt = format!("write {}", file.display());
    let append = move || {
        file.parent().map_or(Ok(()), std::fs::create_dir_all)?;
        std::fs::File::options().create(true).append(true).open(file)?.write_all(line.as_bytes())
    };
    blocking(move || append().could_not(attempt)).await
}

pub(super) async fn send(run: &Run, action: &Action, state: RunState, message: Option<&str>, metrics: &[ActionMetric]) {
    let Some(reporter) = run.reporter.get() else { return };
    let event = reporter.event(run, action, state, message, metrics).to_string();
    for (receiver, has_failed) in
        reporter.has_failed.iter().enumerate().filter(|(_, has_failed)| !has_failed.load(Ordering::Relaxed))
    {
        let outcome = match (receiver, &reporter.file, &reporter.service) {
            (0, Some(file), _) => append(file.clone(), format!("{event}\n")).await,
            (1, _, Some(service)) => service.post_json(&event).await,
            _ => Ok(()),
        };
        if let Err(error) = outcome
            && !has_failed.swap(true, Ordering::Relaxed)
        {
            let error = error.within("The run goes on, and sends no more events there");
            run.tell(RunEvent::Warning(run.locate(Error { setting: None, ..error }.in_setting(SETTING))));
        }
    }
}
