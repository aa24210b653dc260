//! The feed selector.

use std::collections::BTreeSet;

use limna_model::names::suggest;
use limna_model::{Action, Error, Lineage, Project, Result};
use regex::{Regex, RegexBuilder};

const PREFIXES: [&str; 8] = [
    "feeds",
    "names",
    "ids",
    "layers",
    "startFromActionIds",
    "endWithActionIds",
    "startFromDataObjectIds",
    "endWithDataObjectIds",
];

/// The indexes of the actions that a selector picks. It is an error if there are none.
pub fn select(project: &Project, lineage: &Lineage, selector: &str) -> Result<BTreeSet<usize>> {
    let mut selected = BTreeSet::new();
    for term in selector.split(',').map(str::trim) {
        let (operator, term) = term.split_at(usize::from(term.starts_with(['|', '&', '-'])));
        let is_prefix = |(prefix, _): &(&str, &str)| prefix.chars().all(|c| c.is_ascii_alphabetic());
        let (prefix, pattern) = term.split_once(':').filter(is_prefix).unwrap_or(("feeds", term));
        let regex = RegexBuilder::new(&format!("^(?:{pattern})$")).case_insensitive(true).build().map_err(|_| {
            Error::invalid(format!("\"{pattern}\" in the selector is not a regular expression. For any text, write .*"))
        })?;
        let picked = pick(project, lineage, prefix, &regex)?;
        selected = match operator {
            "&" => &selected & &picked,
            "-" => &selected - &picked,
            _ => &selected | &picked,
        };
    }
    if selected.is_empty() {
        let feeds: BTreeSet<&str> =
            project.actions().iter().filter_map(|action| action.settings.metadata.feed.as_deref()).collect();
        let advice = match selector.split_once(':') {
            Some((_, pattern)) => suggest(pattern, project.actions().iter().map(|action| action.id.as_str())),
            None if feeds.is_empty() => {
                "No action has a metadata.feed. Pick by id with ids:NAME, or leave the selector out.".to_owned()
            }
            None => suggest(selector, feeds),
        };
        return Err(Error::invalid(format!("The selector {selector} picks no action. {advice}")));
    }
    Ok(selected)
}

fn pick(project: &Project, lineage: &Lineage, prefix: &str, regex: &Regex) -> Result<BTreeSet<usize>> {
    let those = |is_picked: &dyn Fn(&Action) -> bool| -> BTreeSet<usize> {
        (0..project.actions().len()).filter(|&index| is_picked(&project.actions()[index])).collect()
    };
    let is_match = |text: &Option<String>| text.as_ref().is_some_and(|text| regex.is_match(text));
    let any_match = |ids: &[String]| ids.iter().any(|id| regex.is_match(id));
    let is_in_layer = |id: &String| {
        let object = project.data_object(id);
        object.is_some_and(|object| is_match(&object.settings.metadata.layer) || regex.is_match(object.zone.name()))
    };
    let by_id = || those(&|action| regex.is_match(&action.id));
    Ok(match prefix.to_lowercase().as_str() {
        "feeds" => those(&|action| is_match(&action.settings.metadata.feed)),
        "names" => those(&|action| is_match(&action.settings.metadata.name)),
        "ids" => by_id(),
        "layers" => those(&|action| action.output_ids().iter().all(is_in_layer)),
        "startfromactionids" => lineage.downstream(by_id()),
        "endwithactionids" => lineage.upstream(by_id()),
        "startfromdataobjectids" => lineage.downstream(those(&|action| any_match(action.input_ids()))),
        "endwithdataobjectids" => lineage.upstream(those(&|action| any_match(action.output_ids()))),
        _ => return Err(Error::invalid(format!("The selector has no prefix {prefix}. {}", suggest(prefix, PREFIXES)))),
    })
}
