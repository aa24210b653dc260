//! The demo lake: a simulated fleet with a day of history and a live feed. It goes in as any user's data would.

mod fleet;

use std::fmt::Write;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::Duration;

use futures::{StreamExt, TryStreamExt};
use limna_model::wire::ImportRequest;
use limna_model::{Context, Error, Format, Result};
use limna_udal::{Caller, ImportUpdate, Lake, Push};

use crate::fleet::{Report, SeaLanes, Vessel};

const HISTORY_SECS: i64 = 24 * 3_600;
const HISTORY_INTERVAL_SECS: i64 = 120;
const LIVE_INTERVAL_SECS: i64 = 10;

/// Where the demo lake lives unless another folder is named.
pub fn default_folder() -> PathBuf {
    dirs::data_local_dir().unwrap_or_else(std::env::temp_dir).join("limna").join("demo-lake")
}

/// Makes the demo lake, unless it is there. Refuses a lake that has other data, which the demo must not mix into.
pub fn prepare(folder: &Path) -> Result<()> {
    let configuration = folder.join("config/demo.conf");
    if configuration.exists() {
        return Ok(());
    }
    if folder.join("data/tables").exists() {
        return Err(Error::invalid(format!(
            "{} has data of its own. Give the demo an empty folder.",
            folder.display()
        )));
    }
    if !Lake::exists(folder) {
        Lake::init(folder)?;
    }
    for (name, text) in limna_catalog::demo_files() {
        let file = folder.join(limna_catalog::FOLDER).join(name);
        let write = || file.parent().map_or(Ok(()), std::fs::create_dir_all).and_then(|()| std::fs::write(&file, text));
        if !file.exists() {
            write().could_not("write the demo's catalog")?;
        }
    }
    std::fs::write(configuration, include_str!("../demo.conf")).could_not("write the demo's configuration")
}

/// Imports the history that is missing up to now, and gives the feed that carries on from there until it is dropped.
pub async fn start(lake: &Lake) -> Result<impl Future<Output = ()> + Send + use<>> {
    let lanes = SeaLanes::load()?;
    import(lake, "ports", "ports.json", serde_json::to_string(&lanes.ports).or_bug()?).await?;
    let (lake, vessels) = (lake.clone(), lanes.vessels());
    let newest = newest_report_secs(&lake).await?;
    let mut next_secs = catch_up(&lake, &vessels, newest.map_or(0, |newest| newest + 1)).await?;
    Ok(async move {
        let mut ticks = tokio::time::interval(Duration::from_millis(250));
        loop {
            ticks.tick().await;
            match catch_up(&lake, &vessels, next_secs).await {
                Ok(secs) => next_secs = secs,
                Err(error) => return tracing::warn!("The demo's feed has stopped: {error}"),
            }
        }
    })
}

/// Sends the reports from a second on until now: as a file after a long pause, else as a push. Gives the next second.
async fn catch_up(lake: &Lake, vessels: &[Vessel], from_secs: i64) -> Result<i64> {
    let end = chrono::DateTime::<chrono::Utc>::from(std::time::SystemTime::now()).timestamp();
    if end - from_secs > HISTORY_INTERVAL_SECS {
        let mut csv = "mmsi,timestamp,lon,lat,sog,cog,name,kind,destination\n".to_owned();
        for report in reports(vessels, from_secs.max(end - HISTORY_SECS)..end, HISTORY_INTERVAL_SECS) {
            let Report { mmsi, timestamp, lon, lat, sog, name, destination, .. } = &report;
            let (cog, kind) = (report.cog.map(|cog| format!("{cog:.1}")).unwrap_or_default(), report.kind.traits().0);
            writeln!(csv, "{mmsi},{timestamp},{lon},{lat},{sog:.1},{cog},{name},{kind},{destination}").or_bug()?;
        }
        let until = chrono::DateTime::from_timestamp(end, 0)
            .unwrap_or_default()
            .naive_utc()
            .to_string()
            .replace([' ', ':'], "-");
        import(lake, "vessels", &format!("simulated-history-until-{until}.csv"), csv).await?;
    } else if end > from_secs {
        let lines = reports(vessels, from_secs..end, LIVE_INTERVAL_SECS).map(|report| serde_json::to_string(&report));
        let body = (lines.collect::<Result<Vec<_>, _>>().or_bug()?.join("\n") + "\n").into();
        let push = Push::new(Format::JsonLines, body);
        lake.push(&Caller::system(), "vessels", push).await?;
    }
    Ok(end.max(from_secs))
}

/// Each vessel reports once in `interval_secs`, at a second of its own.
fn reports(vessels: &[Vessel], period: Range<i64>, interval_secs: i64) -> impl Iterator<Item = Report<'_>> {
    period.flat_map(move |secs| {
        let reporting = vessels.iter().skip(secs.rem_euclid(interval_secs) as usize).step_by(interval_secs as usize);
        reporting.map(move |vessel| vessel.report(secs))
    })
}

async fn newest_report_secs(lake: &Lake) -> Result<Option<i64>> {
    use arrow::array::AsArray;
    let sql = "SELECT CAST(extract(epoch FROM max(t)) AS BIGINT) FROM fixes('vessels') WHERE t < now()";
    let batch = lake.query(&Caller::system(), sql).await?.batches.try_next().await?;
    Ok(batch.and_then(|batch| batch.column(0).as_primitive_opt::<arrow::datatypes::Int64Type>()?.iter().next()?))
}

async fn import(lake: &Lake, name: &str, file_name: &str, text: String) -> Result<()> {
    let caller = Caller::system();
    let upload = lake.upload(&caller, file_name, futures::stream::iter([Ok(text.into())])).await?;
    let request = ImportRequest { upload: upload.id, name: Some(name.to_owned()), ..ImportRequest::default() };
    let mut updates = lake.import(&caller, request)?;
    while let Some(update) = updates.next().await {
        if let ImportUpdate::Ended(outcome) = update {
            (*outcome)?;
        }
    }
    Ok(())
}
