//! A file as one row: what it is, and what an extractor finds in it.

use std::fs::File;
use std::io::Read;

use limna_extensions::host;
use limna_model::{Context, Error, Result};
use serde_json::{Map, Value};
use sha2::{Digest, Sha256};

use super::rows::Sink;
use super::{Task, json, sniff};
use crate::chunk::Tag;
use crate::documents::{Member, members};
use crate::{Original, Records, extract, time};

pub(crate) const FILE: &str = "file";

pub(super) struct Blob;

impl crate::Format for Blob {
    fn takes(&self, name: &str, start: &[u8]) -> bool {
        extract::find(name, sniff::guess(name, start)).is_some()
    }

    fn read(&self, _: &mut Original<'_>) -> limna_extensions::Result<Records> {
        Ok(Records::one_by_one(|original, records| Ok(read(original.task, &mut records.sink)?)))
    }
}

fn read(task: Task<'_>, sink: &mut Sink) -> Result<()> {
    let (name, on_disk) = (&task.input.name, task.input.on_disk()?);
    let (mut file, mut piece) = (File::open(&on_disk.path).could_not("open the file")?, vec![0; 64 << 10]);
    let (mut checksum, mut bytes, mut media_type) = (Sha256::new(), 0, None);
    while let length @ 1.. = file.read(&mut piece).could_not("read the file")? {
        media_type.get_or_insert_with(|| sniff::guess(name, &piece[..length]));
        checksum.update(&piece[..length]);
        bytes += length;
    }
    let (media_type, checksum) = (
        media_type.unwrap_or_default(),
        checksum.finalize().iter().map(|byte| format!("{byte:02x}")).collect::<String>(),
    );
    let mut about: Map<String, Value> =
        task.input.about.as_deref().map(serde_json::from_str).transpose().or_bug()?.unwrap_or_default();
    // A message has no name of its own, unless its sender gives one.
    let name = match about.remove(FILE) {
        Some(Value::String(given)) => given,
        _ if task.input.is_message() => checksum[..16].to_owned(),
        _ => name.clone(),
    };
    sink.set(FILE, &name, Tag::Text);
    let failed =
        |cause: &dyn std::fmt::Display| Error::invalid(format!("its extractor failed: {cause}. Check the file."));
    let mut document = match extract::find(&name, media_type) {
        Some(extractor) => host::guarded(|| extractor.extract(&host::blob(&name, media_type, &on_disk.path)))
            .map_err(|cause| failed(&cause))?,
        None if task.input.about.is_some() => "{}".to_owned(),
        None => {
            let remedy = "Say when and where it is from in Limna-Time, Limna-Lon and Limna-Lat, or import it as a file";
            return Err(Error::invalid(format!("no extractor takes {media_type}. {remedy}.")));
        }
    };
    if !about.is_empty() {
        let mut found: Map<String, Value> = serde_json::from_str(&document).map_err(|cause| failed(&cause))?;
        found.extend(about);
        document = Value::Object(found).to_string();
    }
    if document.len() > crate::MAX_RECORD_BYTES {
        return Err(super::record_too_large(1, "Have its extractor give less."));
    }
    json::put_members(sink, document.trim()).map_err(|cause| failed(&cause))?;
    let is_zoneless = |(name, value): &Member<'_>| {
        name == "time" && time::form_of(value.trim_matches('"').as_bytes()).is_some_and(|form| !form.has_zone)
    };
    if task.decoding.time_zone.as_deref().is_none_or(|zone| zone == "UTC")
        && members(&document).is_ok_and(|own| own.iter().any(is_zoneless))
    {
        task.notes
            .add("A time that states no zone was read as UTC. If the clock was set to another, give --time-zone.");
    }
    let own = serde_json::json!({ "media_type": media_type, "bytes": bytes, "sha256": checksum });
    json::put_members(sink, &own.to_string()).or_bug()?;
    sink.end(0, name.as_bytes())
}
