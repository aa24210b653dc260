//! The files in `config/users/`. Each is one analyst's, and holds only what cannot reach beyond their rights.

use std::collections::HashMap;

use hocon::parser::{AstField, AstNode};
use limna_model::Zone;
use limna_model::settings::{ActionSettings, ActionType, ExecutionMode, ObjectSettings, ObjectType, TransformerType};
use limna_model::wire::Section;

use crate::FOLDER;
use crate::foreign::same_key;

const USERS: &str = "users";
const ASK: &str = "Ask an engineer to add it outside config/users.";

/// By section and id as written.
pub(crate) type Owners = HashMap<(Section, String), String>;

/// `owner` is as [`limna_model::names::owner_name`] spells a user.
pub fn file_of_owner(owner: &str) -> String {
    format!("{FOLDER}/{USERS}/{owner}.conf")
}

pub(crate) fn owner_of_file(name: &str) -> Option<&str> {
    name.strip_prefix(FOLDER)?.strip_prefix('/')?.strip_prefix(USERS)?.strip_prefix('/')?.strip_suffix(".conf")
}

/// Gives the file's entries, or else the line of what it may not have, and why.
pub(crate) fn entries(fields: &[AstField]) -> Result<Vec<(Section, String)>, (usize, String)> {
    let mut found = Vec::new();
    for field in fields {
        let line = field.pos.line;
        stands_alone(&field.value)
            .map_err(|line| (line, "An analyst's file has no include and no ${…}. Write the value.".to_owned()))?;
        let is_it = |section: &Section| field.key.first().is_some_and(|key| same_key(key, section.key()));
        let unfit = || (line, format!("An analyst's file has only blocks of dataObjects and actions. {ASK}"));
        let section = [Section::DataObjects, Section::Actions].into_iter().find(is_it).ok_or_else(unfit)?;
        match (field.key.get(1), &field.value) {
            (Some(id), _) => found.push((section, id.clone())),
            (None, AstNode::Object { fields, .. }) => {
                found.extend(fields.iter().filter_map(|own| Some((section, own.key.first()?.clone()))));
            }
            (None, _) => return Err(unfit()),
        }
    }
    Ok(found)
}

fn stands_alone(node: &AstNode) -> Result<(), usize> {
    match node {
        AstNode::Object { fields, .. } => fields.iter().try_for_each(|field| stands_alone(&field.value)),
        AstNode::Array { items: nodes, .. } | AstNode::Concat { nodes, .. } => nodes.iter().try_for_each(stands_alone),
        AstNode::Scalar { .. } => Ok(()),
        AstNode::Substitution { pos, .. } | AstNode::Include { pos, .. } => Err(pos.line),
    }
}

/// As in `ddlFile#PATH`.
fn names_a_file(schema: &str) -> bool {
    schema.to_lowercase().contains("file#")
}

/// Puts it in `research`, and its table where no other user's can be. An error is the setting at fault, and why.
pub(crate) fn confine_object(settings: &mut ObjectSettings, owner: &str) -> Result<(), (&'static str, String)> {
    if settings.zone.is_some_and(|zone| zone != Zone::Research) {
        return Err((
            "zone",
            "An analyst's data objects are in research. Promote a query to have it elsewhere.".into(),
        ));
    }
    if settings.schema_min.as_deref().is_some_and(names_a_file) {
        return Err(("schemaMin", "An analyst's file cannot name another. Write the columns.".into()));
    }
    settings.zone = Some(Zone::Research);
    match &mut settings.kind {
        ObjectType::Delta(own) if own.path.is_none() && own.connection_id.is_none() && own.replica_of.is_none() => {
            own.writing.table.db = Some(limna_model::names::database_of_owner(owner));
            Ok(())
        }
        ObjectType::Stream(own) if own.source.is_none() && !own.format.is_some_and(|own| own.is_of_changes()) => Ok(()),
        _ => Err((
            "type",
            format!("An analyst has tables with no path or connection, and streams with no source. {ASK}"),
        )),
    }
}

pub(crate) fn confine_action(settings: &ActionSettings) -> Result<(), (&'static str, String)> {
    let steps =
        settings.kind.transforming().ok_or_else(|| ("type", format!("An analyst's actions transform rows. {ASK}")))?;
    if settings.agent_id.is_some() || matches!(settings.kind, ActionType::Added(_)) {
        return Err(("type", format!("An analyst's actions are of Limna's own types, and run on no agent. {ASK}")));
    }
    if !steps.transformers.iter().all(|step| stays_within(&step.kind)) {
        return Err(("transformers", format!("An analyst's steps use no Python, added type, key or file. {ASK}")));
    }
    let deletes = matches!(&settings.kind, ActionType::Copy(copy) if copy.delete_data_after_read);
    if deletes || matches!(settings.execution_mode, Some(ExecutionMode::Move(_))) {
        return Err((
            "type",
            "An analyst's action leaves its input as it is. Remove the setting that takes files away.".into(),
        ));
    }
    Ok(())
}

fn stays_within(step: &TransformerType) -> bool {
    use TransformerType as Step;
    match step {
        Step::Wrapper(wrapper) => stays_within(&wrapper.transformer.kind),
        Step::FromDocuments(own) => !names_a_file(&own.schema),
        Step::Sql(_)
        | Step::SqlMany(_)
        | Step::Filter(_)
        | Step::Whitelist(_)
        | Step::Blacklist(_)
        | Step::AdditionalColumns(_)
        | Step::Deduplicate(_)
        | Step::Validation(_)
        | Step::StandardizeNames(_)
        | Step::ConvertNulls(_)
        | Step::Flatten(_)
        | Step::ToDocuments(_)
        | Step::ToTables(_)
        | Step::StandardizeTypes(_)
        | Step::Repartition(_)
        | Step::Debug(_) => true,
        Step::Encrypt(_) | Step::Decrypt(_) | Step::Python(_) | Step::Added(_) => false,
    }
}
