//! Places the objects that state no zone, and keeps data from flowing upstream between those that do.

use std::collections::{BTreeMap, HashMap};

use limna_model::names::sql_name;
use limna_model::settings::ObjectType;
use limna_model::{DataObject, Lineage, Project, Zone};

use crate::validate::Validation;

fn given_zone(object: &DataObject) -> Option<Zone> {
    object.settings.zone.or_else(|| match object.settings.metadata.layer.as_ref()?.to_lowercase().as_str() {
        "extern" => Some(Zone::Landing),
        "staging" => Some(Zone::Raw),
        "integration" => Some(Zone::Adjusted),
        "btl" => Some(Zone::Application),
        other => Zone::from_name(other),
    })
}

/// For each stated zone whose data reaches an object that states none: the input and action that it last came by.
type Reaching<'a> = HashMap<String, BTreeMap<Zone, (&'a str, &'a str)>>;

pub(super) fn place_and_check(project: &mut Project, lineage: &Lineage, validation: &mut Validation) {
    let usual = |object: &DataObject| match object.settings.kind {
        ObjectType::Stream(_) => Zone::Raw,
        ObjectType::View(_) => Zone::Access,
        ObjectType::Delta(_) | ObjectType::TableSet(_) => Zone::Adjusted,
        _ if project.writers(&object.id).is_empty() => Zone::Landing,
        _ => Zone::Adjusted,
    };
    let of_set = |object: &DataObject| given_zone(project.data_object(&object.replica_of()?.set_id)?);
    let start = |object: &DataObject| {
        (sql_name(&object.id), given_zone(object).or_else(|| of_set(object)).unwrap_or_else(|| usual(object)))
    };
    let mut zones: HashMap<String, Zone> = project.data_objects().iter().map(start).collect();
    let mut reaching = Reaching::new();
    for action in lineage.order().into_iter().map(|index| &project.actions()[index]) {
        let declared = |ids: &[String]| ids.iter().filter_map(|id| project.data_object(id)).collect::<Vec<_>>();
        for output in declared(action.output_ids()) {
            for input in declared(action.input_ids()) {
                if given_zone(output).is_none() && !output.is_stream() {
                    let from = zones[&sql_name(&input.id)];
                    zones.entry(sql_name(&output.id)).and_modify(|zone| *zone = from.max(*zone));
                }
                let passed_on = reaching.get(&sql_name(&input.id)).into_iter().flat_map(BTreeMap::keys).copied();
                for from in passed_on.chain(input.settings.zone).collect::<Vec<_>>() {
                    let Some(to) = output.settings.zone else {
                        reaching
                            .entry(sql_name(&output.id))
                            .or_default()
                            .entry(from)
                            .or_insert((&input.id, &action.id));
                        continue;
                    };
                    let Some(rule) = from.rule_against(to) else { continue };
                    let path = path_to(&reaching, from, vec![&output.id, &action.id, &input.id]);
                    let message = format!("It writes from {from} back to {to}: {path}. {rule}, so change a zone.");
                    validation.fail::<()>(&format!("actions.{}", action.id), message);
                }
            }
        }
    }
    zones.into_iter().for_each(|(id, zone)| project.place(&id, zone));
}

fn path_to<'a>(reaching: &Reaching<'a>, zone: Zone, mut backwards: Vec<&'a str>) -> String {
    while let Some(&(input, action)) = backwards.last().and_then(|id| reaching.get(&sql_name(id))?.get(&zone)) {
        backwards.extend([action, input]);
    }
    backwards.reverse();
    backwards.join(" → ")
}
