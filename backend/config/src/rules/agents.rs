//! What can run on an agent. Rows go one way, from its network into the lake.

use limna_model::names::{check_id, same_id};
use limna_model::settings::{ActionType, ExecutionMode, ObjectType};
use limna_model::{Action, DataObject};

use super::Rules;

const KEY: &str = "agentId";

fn named(rules: &mut Rules<'_>, agent: &str) {
    check_id(agent).unwrap_or_else(|error| rules.refuse(KEY, error.message));
}

pub(super) fn object(rules: &mut Rules<'_>, object: &DataObject) {
    if let Some(agent) = object.source_agent() {
        named(rules, agent);
        rules.refuse_if(object.source().is_none(), KEY, "An agent runs a stream's source. Give it one.");
        let message =
            "An agent takes no changes from PostgreSQL. Use an action there, with DataObjectStateIncrementalMode.";
        rules.refuse_if(object.postgres_source().is_some(), KEY, message);
    }
    if let (Some(_), ObjectType::Database(table)) = (&object.agent, &object.settings.kind) {
        let message = "An agent is not told when rows have been written. Use incrementalOutputExpr.";
        rules.refuse_if(table.post_read_sql.is_some(), "postReadSql", message);
    }
}

pub(super) fn action(rules: &mut Rules<'_>, action: &Action) {
    let (project, agent) = (rules.project, action.settings.agent_id.as_ref());
    let declared = |ids: &[String]| Vec::from_iter(ids.iter().filter_map(|id| project.data_object(id)));
    for output in declared(action.output_ids()) {
        if let Some(other) = &output.agent {
            rules
                .refuse("", format!("{} lies with the agent {other}, which only reads. Write to the lake.", output.id));
        }
    }
    for input in [declared(action.input_ids()), declared(action.recursive_input_ids())].concat() {
        let id = &input.id;
        match (agent, &input.agent) {
            (Some(own), Some(other)) if same_id(own, other) => {}
            (_, Some(other)) => rules.refuse(KEY, format!("{id} lies with the agent {other}. Set agentId = {other}.")),
            (Some(_), None) if input.is_stream() => {
                rules.refuse(KEY, format!("To run the source of {id} on an agent, set agentId on that stream."))
            }
            (Some(_), None) => rules
                .refuse(KEY, format!("An agent cannot read {id}, which is in the lake. Join it in a later action.")),
            (None, None) => {}
        }
    }
    let Some(agent) = agent else { return };
    named(rules, agent);
    let cause = match (&action.settings.kind, &action.settings.execution_mode) {
        (ActionType::Transfer(_), _) => {
            "An agent sends rows. Use a CopyAction; a RawFileDataObject gives each file as a row."
        }
        (kind, _) if kind.transforming().is_none() || matches!(kind, ActionType::Added(_)) => {
            "An agent runs actions that copy, join, historize or deduplicate. Use one, and this action after it."
        }
        _ if action.consumes_input() => "An agent moves and deletes no files. Use DataObjectStateIncrementalMode.",
        (_, Some(ExecutionMode::PartitionDiff(_))) => {
            "An agent cannot see the lake's partitions. Use DataObjectStateIncrementalMode."
        }
        _ => return,
    };
    rules.refuse(KEY, cause);
}
