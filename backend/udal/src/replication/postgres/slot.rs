//! A stream's replication slot: making it, finding it lost, and giving it up.

use std::sync::Arc;
use std::time::Duration;

use limna_connectors::database::capture::{Admin, ChangeStream, Domains, Source, StreamPosition, new_slot_name};
use limna_model::names::sql_name;
use limna_model::wire::SlotStatus;
use limna_model::{Context, DataObject, Error, Project, Result};
use serde::{Deserialize, Serialize};

use super::{Capture, source_of};
use crate::Lake;
use crate::intake::route;
use crate::live::{recall, remember};

const OWNER: &str = "postgres slot of ";

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Stage {
    /// It is noted before it is made, so that no crash leaves one behind that nobody knows of.
    Planned,
    Made,
    Detached,
}

#[derive(Serialize, Deserialize)]
struct Noted {
    name: String,
    stage: Stage,
}

async fn noted(lake: &Lake, stream_id: &str) -> Result<Option<Noted>> {
    let json = lake.0.repository.cursor(&format!("{OWNER}{}", sql_name(stream_id))).await?;
    json.map(|(_, json)| serde_json::from_str(&json).could_not("read the name of a slot")).transpose()
}

async fn note(lake: &Lake, stream_id: &str, name: &str, stage: Stage) -> Result<()> {
    let json = serde_json::to_string(&Noted { name: name.to_owned(), stage }).or_bug()?;
    remember(lake, &format!("{OWNER}{}", sql_name(stream_id)), &json).await
}

pub(super) async fn name(lake: &Lake, stream: &DataObject) -> Result<Option<String>> {
    Ok(noted(lake, &stream.id).await?.map(|own| own.name))
}

/// Of the position that comes with each message, and of the one that moves without any. A flush may store the first late.
pub(super) fn position_owners(slot: &str) -> [String; 2] {
    ["position", "idle position"].map(|kind| format!("postgres {slot} {kind}"))
}

/// Gives its name, and from where to read it.
pub(super) async fn open(
    lake: &Lake,
    stream: &DataObject,
    admin: &mut Admin,
    capture: &Capture,
) -> Result<(String, StreamPosition)> {
    let id = &stream.id;
    let remedy = format!(
        "`limna replication reload {id}` makes a new one, and copies all tables anew. They keep their rows until then."
    );
    let planned = || Noted { name: new_slot_name(&sql_name(id)), stage: Stage::Planned };
    let Noted { name, stage } = noted(lake, id).await?.unwrap_or_else(planned);
    let owners = position_owners(&name);
    match stage {
        Stage::Detached => {
            capture.status.lock().0 = None;
            return Err(Error::invalid(format!("Its slot has been given up. {remedy}")));
        }
        Stage::Planned => {
            let lacks = admin.lacks(true).await?;
            if !lacks.is_empty() {
                return Err(Error::invalid(lacks.join("\n")));
            }
            note(lake, id, &name, Stage::Planned).await?;
            let start = StreamPosition { lsn: admin.make_slot(&name).await?.as_u64(), within: None };
            remember(lake, &owners[1], &serde_json::to_string(&start).or_bug()?).await?;
            note(lake, id, &name, Stage::Made).await?;
        }
        Stage::Made => {}
    }
    let (log, mut position) = (Arc::clone(&route(&lake.0, id, None).await?.table), StreamPosition::default());
    for owner in owners {
        let known = recall(lake, &owner, Some(&log)).await?.map(|json| serde_json::from_str(&json));
        position = position.max(known.transpose().could_not("read a slot's position")?.unwrap_or_default());
    }
    let cause = match look_at(admin, &name, capture).await? {
        None => "is gone from the source, as after a failover or a restore",
        Some(slot) if slot.state == "lost" => {
            "has fallen behind max_slot_wal_keep_size, and PostgreSQL has deleted its log"
        }
        Some(slot) if slot.confirmed.as_u64() > position.lsn => {
            "has been read past what this lake has, as by a copy of the lake"
        }
        Some(_) => return Ok((name, position)),
    };
    Err(Error::invalid(format!("The replication slot {name} {cause}. Changes are missing. {remedy}")))
}

pub(super) async fn look_at(
    admin: &mut Admin,
    name: &str,
    capture: &Capture,
) -> Result<Option<limna_connectors::database::capture::Slot>> {
    let slot = admin.slot(name).await?;
    let (retained_bytes, state) =
        slot.clone().map_or((None, "missing".to_owned()), |own| (own.retained_bytes, own.state));
    capture.status.lock().0 = Some(SlotStatus { name: name.to_owned(), retained_bytes, state });
    Ok(slot)
}

/// PostgreSQL takes a moment to notice that the reader before has left.
pub(super) async fn read(
    source: &Source,
    slot: &str,
    from: StreamPosition,
    domains: &Arc<Domains>,
    bytes: usize,
) -> Result<ChangeStream> {
    const OBJECT_IN_USE: &str = "55006";
    let mut tries = 0..50;
    loop {
        match source.stream(slot, from, Arc::clone(domains), bytes).await {
            Err(error) if error.message.contains(OBJECT_IN_USE) && tries.next().is_some() => {
                tokio::time::sleep(Duration::from_millis(100)).await
            }
            outcome => return outcome,
        }
    }
}

/// `stream` is None once it has left the configuration, and with it the way to its source.
pub(in crate::replication) async fn detach(lake: &Lake, id: &str, stream: Option<&DataObject>) -> Result<String> {
    let slot = noted(lake, id).await?.ok_or_else(|| {
        Error::not_found(format!("{id} is no stream that has a replication slot. system.replication lists them."))
    })?;
    let Some(stream) = stream else {
        note(lake, id, &slot.name, Stage::Detached).await?;
        find_orphans(lake, &lake.0.configuration.current().project).await;
        return Ok(format!("The slot {} is forgotten. Limna has not dropped it.", slot.name));
    };
    let mut admin = source_of(lake, stream)?.admin().await?;
    note(lake, id, &slot.name, Stage::Detached).await?;
    admin.drop_slot(&slot.name).await.map(|()| format!("The slot {} and its publication are dropped.", slot.name))
}

pub(in crate::replication) async fn start_anew(lake: &Lake, stream: &DataObject) -> Result<()> {
    if let Some(slot) = name(lake, stream).await? {
        detach(lake, &stream.id, Some(stream)).await?;
        lake.0.repository.forget_cursors(&format!("postgres {slot} ")).await?;
    }
    note(lake, &stream.id, &new_slot_name(&sql_name(&stream.id)), Stage::Planned).await
}

/// A slot that nobody reads fills its server's disk.
pub(in crate::replication) async fn find_orphans(lake: &Lake, project: &Project) {
    let noted = lake.0.repository.cursors_under(OWNER).await.unwrap_or_default().into_iter();
    let warnings = noted.filter_map(|(stream, json)| {
        let Noted { name, stage } = serde_json::from_str(&json).ok()?;
        (stage != Stage::Detached && project.data_object(&stream).and_then(DataObject::postgres_source).is_none()).then(|| {
            format!(
                "No stream reads the replication slot {name} any more, so PostgreSQL keeps ever more of its log. Run \
                 SELECT pg_drop_replication_slot('{name}') and DROP PUBLICATION {name} there, and then `limna replication detach {stream}`."
            )
        })
    });
    *lake.0.replication.warnings.lock() = warnings.collect();
}
