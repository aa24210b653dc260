//! The rules that hold between settings.

mod access;
mod actions;
mod agents;
mod objects;
mod replication;
mod streaming;
mod zones;

use limna_model::names::{sql_name, suggest};
use limna_model::settings::{STRICT_CASTS_OPTION, Schedule};
use limna_model::{Error, Lineage, Project, Result};

use crate::load::DeclaredIds;
use crate::validate::Validation;

/// Checks one data object or action.
struct Rules<'a> {
    project: &'a Project,
    object_ids: &'a DeclaredIds,
    validation: &'a mut Validation,
    path: String,
    /// The entry is an analyst's, who is not to learn what others there are.
    is_owned: bool,
}

impl Rules<'_> {
    fn refuse(&mut self, key: &str, message: impl Into<String>) {
        self.validation.fail::<()>(format!("{}.{key}", self.path).trim_end_matches('.'), message);
    }

    fn refuse_if(&mut self, is_broken: bool, key: &str, message: &str) {
        if is_broken {
            self.refuse(key, message);
        }
    }

    fn declared(&mut self, key: &str, what: &str, id: &str, ids: &DeclaredIds) {
        if !ids.0.contains_key(&sql_name(id)) {
            let mut known: Vec<&str> = ids.0.values().map(String::as_str).collect();
            known.sort_unstable();
            let advice = if self.is_owned { "Correct the name.".to_owned() } else { suggest(id, known) };
            self.refuse(key, format!("There is no {what} {id}. {advice}"));
        }
    }

    fn regex(&mut self, key: &str, pattern: Option<&String>) {
        if let Some(Err(fault)) = pattern.map(|pattern| regex::Regex::new(pattern)) {
            let cause = fault.to_string();
            self.refuse(
                key,
                format!(
                    "It is not a regular expression that Limna has ({}).",
                    cause.lines().last().unwrap_or_default()
                ),
            );
        }
    }
}

/// Also places the objects that state no zone.
pub(crate) fn check(
    project: &mut Project,
    connection_ids: &DeclaredIds,
    object_ids: &DeclaredIds,
    validation: &mut Validation,
) {
    let mut rules = Rules { project, object_ids, validation, path: "global".to_owned(), is_owned: false };
    global(&mut rules);
    objects::check(&mut rules, connection_ids);
    for action in rules.project.actions() {
        (rules.path, rules.is_owned) = (format!("actions.{}", action.id), action.owner.is_some());
        actions::check(&mut rules, action);
        access::action(&mut rules, action);
        agents::action(&mut rules, action);
    }
    let lineage = Lineage::of(project);
    for cycle in lineage.cycles() {
        let actions: Vec<_> = cycle.iter().map(|&index| &project.actions()[index]).collect();
        let steps = actions.iter().zip(cycle.iter().cycle().skip(1)).flat_map(|(action, next)| {
            let between = action.output_ids().iter().find(|id| project.readers(id).contains(next));
            [action.id.as_str(), between.map_or("", String::as_str)]
        });
        let mut steps: Vec<&str> = steps.collect();
        steps.insert(0, steps[steps.len() - 1]);
        let message = format!(
            "The actions form a cycle: {}. Break it, or read one of them by recursiveInputIds.",
            steps.join(" → ")
        );
        validation.fail::<()>(&format!("actions.{}", actions[0].id), message);
    }
    zones::place_and_check(project, &lineage, validation);
}

fn global(rules: &mut Rules<'_>) {
    let global = &rules.project.global;
    for id in &global.allow_overwrite_all_partitions_without_partition_values {
        rules.declared("allowOverwriteAllPartitionsWithoutPartitionValues", "data object", id, rules.object_ids);
    }
    for (key, value) in global.spark_options.iter().filter(|(key, _)| key != STRICT_CASTS_OPTION) {
        let setting = format!("sparkOptions.{key}");
        match (key.as_str(), value.to_uppercase().as_str()) {
            ("spark.sql.session.timeZone", zone) if !["UTC", "GMT", "Z", "ETC/UTC"].contains(&zone) => {
                rules
                    .refuse(&setting, "Another zone than UTC is not supported. Use from_utc_timestamp in the queries.");
            }
            ("spark.sql.caseSensitive", "TRUE") => {
                rules.refuse(&setting, "It is not supported: names match in any case.")
            }
            _ => rules.validation.warn(&format!("global.{setting}"), "It only tunes Spark, and has no effect here."),
        }
    }
}

/// The times of a schedule, if it has any.
pub fn timetable(schedule: &Schedule) -> Result<Option<(croner::Cron, chrono_tz::Tz)>> {
    let Some(pattern) = &schedule.cron else { return Ok(None) };
    let cron = pattern.parse().map_err(|cause| {
        Error::invalid(format!("\"{pattern}\" is not a cron pattern ({cause}). Write one such as \"*/15 * * * *\"."))
    });
    let zone = schedule.time_zone.parse().map_err(|_| {
        Error::invalid(format!(
            "\"{}\" is not a time zone. Use UTC, or a name such as Europe/Oslo.",
            schedule.time_zone
        ))
    });
    Ok(Some((cron.map_err(|error| error.in_setting("cron"))?, zone.map_err(|error| error.in_setting("timeZone"))?)))
}
