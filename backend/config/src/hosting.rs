//! Reads `hosting.conf`.

use std::path::Path;

use limna_model::settings::{Described, HOSTING_FILE, Hosting};
use limna_model::{Context, Error, Result};

use crate::Sources;
use crate::syntax::Reader;
use crate::validate::{Validation, empty_block};

pub(crate) const TOO_SHORT: &str =
    "is under a second. A bare number is milliseconds, so give it a unit, as in 15 minutes.";

fn check_sense(hosting: Hosting) -> Result<Hosting> {
    let Hosting { limits, session_length, audit_retention, allow, .. } = &hosting;
    let spans = [
        ("limits.queryTime", limits.query_time),
        ("sessionLength", *session_length),
        ("auditRetention", *audit_retention),
    ];
    let short = spans.into_iter().filter(|(_, span)| span.as_secs() == 0).map(|(key, _)| format!("{key} {TOO_SHORT}"));
    let urls = allow
        .hosts
        .iter()
        .filter(|own| own.contains('/'))
        .map(|own| format!("allow.hosts has {own}. Write only HOST or HOST:PORT."));
    let idle = (limits.concurrent_queries == 0)
        .then(|| "limits.concurrentQueries is 0, so no query could run. Raise it.".to_owned());
    let uncut = hosting.cluster.iter().filter(|own| !(1..=4096).contains(&own.partitions));
    let uncut = uncut.map(|own| format!("cluster.partitions is {}. Give a number from 1 to 4096.", own.partitions));
    let fault = short.chain(urls).chain(idle).chain(uncut).next();
    fault.map_or(Ok(hosting), |fault| Err(Error::invalid(fault).within(HOSTING_FILE)))
}

/// A lake without the file has the defaults. Any fault in it is an error, since it might lift a limit.
pub fn hosting(lake: &Path) -> Result<Hosting> {
    let sources = Sources::of_lake(lake);
    let (file, mut reader) = (sources.lake.join(HOSTING_FILE), Reader::new(&sources));
    let root = reader.read(&Vec::from_iter(file.symlink_metadata().is_ok().then_some(file)));
    let mut validation = Validation::default();
    let checked = validation.check(root.as_ref().unwrap_or(&empty_block()), &Hosting::shape(), "");
    let faults =
        Vec::from_iter(reader.errors.iter().map(ToString::to_string).chain(validation.of_whole_file(&reader.places)));
    match checked.filter(|_| faults.is_empty()) {
        Some(checked) => check_sense(serde_json::from_value(checked).or_bug()?),
        None => Err(Error::invalid(faults.join("\n"))),
    }
}
