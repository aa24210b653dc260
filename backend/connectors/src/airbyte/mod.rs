//! An Airbyte source as a child process, by that project's protocol.

mod process;
mod records;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use arrow::datatypes::SchemaRef;
use limna_extensions::{Context, Result};
use limna_model::names::suggest;
use limna_model::settings::AirbyteStream;
use parking_lot::Mutex;
use serde_json::{Value, json};

use self::records::{Records, schema_of, type_of};
use crate::Secrets;
use crate::object::{DataObject, Output, Reading};

/// The editor asks for an object's columns after each change, and a source takes seconds to start.
const KNOWN_FOR: Duration = Duration::from_secs(60);

/// By a hash of the command and the configuration.
static KNOWN: Mutex<Vec<(u128, Instant, Arc<Discovered>)>> = Mutex::new(Vec::new());

pub(crate) struct Stream {
    settings: AirbyteStream,
    /// With the secrets filled in.
    config: Vec<(String, String)>,
    secrets: Secrets,
    scratch: PathBuf,
}

struct Discovered {
    /// With the types that the source wants.
    config: Value,
    streams: Vec<Value>,
}

/// The schema of a member, in whichever of the alternatives has it.
fn member<'a>(schema: &'a Value, name: &str) -> Option<&'a Value> {
    let others = || schema["oneOf"].as_array()?.iter().find_map(|own| member(own, name));
    schema["properties"].get(name).or_else(others)
}

impl Stream {
    pub(crate) fn new(settings: &AirbyteStream, secrets: &Secrets, scratch: &Path) -> limna_model::Result<Self> {
        secrets.confinement.check_program(&settings.command).map_err(|error| error.in_setting("command"))?;
        let config = settings.config.iter().map(|(key, value)| {
            Ok((key.clone(), secrets.fill(value).map_err(|error| error.in_setting(format_args!("config.{key}")))?))
        });
        let config = config.collect::<limna_model::Result<_>>()?;
        Ok(Self { settings: settings.clone(), config, secrets: secrets.clone(), scratch: scratch.to_owned() })
    }

    fn typed_config(&self, specification: &Value) -> Result<Value> {
        let mut config = json!({});
        for (key, text) in &self.config {
            let wrong = |cause: String| limna_model::Error::invalid(cause).in_setting(format_args!("config.{key}"));
            let (mut schema, mut place) = (Some(specification), &mut config);
            for name in key.split('.') {
                let known = schema.and_then(|own| own["properties"].as_object()).filter(|own| !own.is_empty());
                let is_open = schema.is_some_and(|own| own["additionalProperties"].is_object());
                schema = schema.and_then(|own| member(own, name));
                if let Some(known) = known.filter(|_| schema.is_none() && !is_open) {
                    let advice = suggest(name, known.keys().map(String::as_str));
                    return Err(wrong(format!("The source has no setting {name}. {advice}")).into());
                }
                let members =
                    place.as_object_mut().ok_or_else(|| wrong("It is within a single value. Keep one.".into()))?;
                place = members.entry(name).or_insert_with(|| json!({}));
            }
            let schema = schema.unwrap_or(&Value::Null);
            if schema["airbyte_secret"] == true {
                self.secrets.remember(text);
            }
            *place = match type_of(schema).filter(|own| *own != "string") {
                None => text.as_str().into(),
                Some(kind) => serde_json::from_str(text)
                    .map_err(|_| wrong(format!("The source wants a JSON {kind} here. Correct it.")))?,
            };
        }
        Ok(config)
    }

    fn discovered(&self, context: &Context) -> Result<Arc<Discovered>> {
        let key = json!([self.secrets.lake(), self.settings.command, self.config]).to_string();
        let key = xxhash_rust::xxh3::xxh3_128(key.as_bytes());
        KNOWN.lock().retain(|(_, since, _)| since.elapsed() < KNOWN_FOR);
        if let Some((.., known)) = KNOWN.lock().iter().find(|(own, ..)| *own == key) {
            return Ok(Arc::clone(known));
        }
        let config = self.typed_config(&self.ask(context, "spec", &[], "spec")?["connectionSpecification"])?;
        let status = self.ask(context, "check", &[("config", &config)], "connectionStatus")?;
        if status["status"] != "SUCCEEDED" {
            let cause = status["message"].as_str().unwrap_or("It does not say why");
            return Err(
                format!("The source's check failed: {}. Correct its config.", cause.trim_end_matches('.')).into()
            );
        }
        let catalog = self.ask(context, "discover", &[("config", &config)], "catalog")?;
        let found =
            Arc::new(Discovered { config, streams: catalog["streams"].as_array().cloned().unwrap_or_default() });
        KNOWN.lock().push((key, Instant::now(), Arc::clone(&found)));
        Ok(found)
    }

    /// It may be named with its namespace before a dot.
    fn stream<'a>(&self, Discovered { streams, .. }: &'a Discovered) -> Result<&'a Value> {
        let (wanted, name) = (&self.settings.stream_name, |own: &'a Value| own["name"].as_str().unwrap_or_default());
        let in_full = |own: &'a Value| own["namespace"].as_str().map(|space| format!("{space}.{}", name(own)));
        let mut found = streams.iter().filter(|own| name(own) == wanted || in_full(own).as_ref() == Some(wanted));
        let cause = match (found.next(), found.next().and_then(in_full)) {
            (Some(only), None) => return Ok(only),
            (_, Some(other)) => format!("The source has several streams of that name. Write one such as {other}."),
            _ => format!("The source has no stream {wanted}. {}", suggest(wanted, streams.iter().map(name))),
        };
        Err(limna_model::Error::invalid(cause).in_setting("streamName").into())
    }
}

impl DataObject for Stream {
    fn columns(&self, context: &Context) -> Result<Option<SchemaRef>> {
        Ok(Some(schema_of(self.stream(&*self.discovered(context)?)?)))
    }

    fn test(&self, _: &Context) -> Result<()> {
        KNOWN.lock().clear();
        Ok(())
    }

    fn read(&self, context: &Context, reading: &Reading, output: &mut Output<'_>) -> Result<Option<String>> {
        let discovered = self.discovered(context)?;
        let stream = self.stream(&discovered)?;
        let is_incremental =
            stream["supported_sync_modes"].as_array().is_some_and(|own| own.contains(&"incremental".into()));
        let cursor = Some(json!(self.settings.incremental_cursor_fields)).filter(|own| *own != json!([]));
        let cursor = cursor
            .or_else(|| stream.get("default_cursor_field").filter(|own| own.is_array() && **own != json!([])).cloned());
        let is_incremental = is_incremental && (cursor.is_some() || stream["source_defined_cursor"] == true);
        let catalog = json!({ "streams": [{
            "stream": stream,
            "sync_mode": if is_incremental { "incremental" } else { "full_refresh" },
            "cursor_field": cursor.unwrap_or_else(|| json!([])),
            "destination_sync_mode": "append",
        }] });
        let mut state: Option<Value> =
            reading.state.as_deref().map(serde_json::from_str).transpose()?.filter(|own: &Value| !own.is_null());
        let given = state.clone();
        let mut files = vec![("config", &discovered.config), ("catalog", &catalog)];
        files.extend(given.iter().map(|own| ("state", own)));
        let is_own = |named: &Value| {
            named["name"] == stream["name"]
                && (named["namespace"].is_null() || named["namespace"] == stream["namespace"])
        };
        let mut records = Records::new(schema_of(stream));
        self.call(context, "read", &files, &mut |kind, mut message| {
            let (record, told) = (&message["record"], &message["state"]);
            match (kind, told["type"].as_str()) {
                ("RECORD", _) if is_own(&json!({ "name": record["stream"], "namespace": record["namespace"] })) => {
                    records.add(context, message["record"]["data"].take())?.map_or(Ok(()), &mut *output)?;
                }
                ("STATE", Some("STREAM")) if !is_own(&told["stream"]["stream_descriptor"]) => {}
                ("STATE", Some("STREAM" | "GLOBAL")) => state = Some(json!([told])),
                ("STATE", _) => state = Some(told["data"].clone()),
                _ => {}
            }
            Ok(())
        })?;
        output(records.take()?)?;
        Ok(state.filter(|_| is_incremental).map(|own| own.to_string()))
    }
}
