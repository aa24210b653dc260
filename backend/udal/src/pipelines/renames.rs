//! Keeps what incremental actions know through a rename, without which they would take the same rows again.
//!
//! Their state goes by the places that they read and write. Only a connection, a web service and a source outside are known by their ids.

use std::collections::HashSet;

use limna_metadata::Memory;
use limna_model::names::sql_name;
use limna_model::settings::{ConnectionType, ObjectType};
use limna_model::{Action, Context, DataObject, Error, ErrorKind, Project, Result};

use super::Objects;
use super::objects::KEY_SEPARATOR;
use super::selection::Cursors;
use crate::Lake;

/// Pairs of the old and new SQL name, of what has kept its settings.
fn renamed<T: PartialEq>(old: &[(&String, &T)], new: &[(&String, &T)]) -> Vec<(String, String)> {
    let is_in = |all: &[(&String, &T)], id: &String| all.iter().any(|(own, _)| *own == id);
    let successor = |settings: &T| new.iter().find(|(id, own)| *own == settings && !is_in(old, id));
    let gone = old.iter().filter(|(id, _)| !is_in(new, id));
    gone.filter_map(|(id, settings)| Some((sql_name(id), sql_name(successor(settings)?.0)))).collect()
}

fn connections_in_use(project: &Project) -> Vec<(&String, &ConnectionType)> {
    let ids = project.data_objects().iter().filter_map(|object| object.settings.kind.connection_id());
    ids.collect::<HashSet<_>>().into_iter().filter_map(|id| Some((id, &project.connection(id)?.kind))).collect()
}

/// For just before `new` takes the place of `old`.
pub(crate) async fn carry_state_over(lake: &Lake, old: &Project, new: &Project) -> Result<()> {
    let is_web =
        |object: &&DataObject| matches!(object.settings.kind, ObjectType::Web(_)) || object.settings.kind.is_outside();
    let [old_web, new_web] = [old, new].map(|own| {
        own.data_objects().iter().filter(is_web).map(|web| (&web.id, &web.settings.kind)).collect::<Vec<_>>()
    });
    let [old_links, new_links] = [old, new].map(connections_in_use);
    let (services, connections) = (renamed(&old_web, &new_web), renamed(&old_links, &new_links));
    let address = |address: &str| {
        let of_service = services.iter().find(|(old, _)| old == address).map(|(_, new)| new.clone());
        let of_table = || {
            connections
                .iter()
                .find_map(|(old, new)| Some(format!("{new}:{}", address.strip_prefix(old)?.strip_prefix(':')?)))
        };
        of_service.or_else(of_table).unwrap_or_else(|| address.to_owned())
    };
    let places = |key: &str| key.split(KEY_SEPARATOR).skip(1).map(address).collect::<Vec<_>>().join(KEY_SEPARATOR);

    // The record of a write that is not concluded goes by ids.
    let (repository, key) =
        (&lake.0.repository, |project: &Project, action: &Action| Objects::new(lake, project).memory_key(action));
    let ledgers = repository.recall_all(Memory::Ledger).await?;
    let open: HashSet<&str> = ledgers.iter().filter_map(|(key, _)| key.split(KEY_SEPARATOR).next()).collect();
    for action in old
        .actions()
        .iter()
        .filter(|own| open.contains(sql_name(&own.id).as_str()) || lake.0.pipelines.statuses.is_running(&own.id))
    {
        let own = key(old, action);
        let is_same = |other: &Action| key(new, other) == own && other.output_ids() == action.output_ids();
        let is_alike = |other: &Action| {
            places(&key(new, other)) == places(&own)
                && (other.id == action.id || old.actions().iter().all(|known| known.id != other.id))
        };
        if !new.actions().iter().any(is_same) && new.actions().iter().any(is_alike) {
            let message = format!(
                "{} is in the middle of a run, so it and its outputs cannot be renamed. Let it finish, or resume it, first.",
                action.id
            );
            return Err(Error::new(ErrorKind::Conflict, message));
        }
    }

    for (key, json) in repository.recall_all(Memory::Cursor).await? {
        let cursors: Cursors = serde_json::from_str(&json).could_not("read an action's state")?;
        let cursors: Cursors = cursors.into_iter().map(|(place, cursor)| (address(&place), cursor)).collect();
        let action = key.split(KEY_SEPARATOR).next().unwrap_or_default();
        let now = (format!("{action}{KEY_SEPARATOR}{}", places(&key)), serde_json::to_string(&cursors).or_bug()?);
        if now != (key, json) {
            repository.remember(&now.0, &[(Memory::Cursor, Some(now.1))]).await?;
        }
    }
    Ok(())
}
