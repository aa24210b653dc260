//! Which actions a rebuild runs, and which results it could not make again.

use std::collections::{BTreeSet, HashMap};

use limna_model::names::{same_id, suggest};
use limna_model::settings::{ActionType, ExecutionMode, ObjectType, SaveMode};
use limna_model::{Action, DataObject, Error, ErrorKind, Project, Result, Zone};

use super::run::Run;

pub(super) fn select(run: &Run, id: &str) -> Result<BTreeSet<usize>> {
    let project = run.project();
    let object = project.data_object(id).ok_or_else(|| {
        Error::not_found(format!(
            "There is no data object {id}. {}",
            suggest(id, project.data_objects().iter().map(|object| object.id.as_str()))
        ))
    })?;
    let refuse =
        |cause: &str| Err(Error::new(ErrorKind::Conflict, format!("{} cannot be rebuilt: {cause}.", object.id)));
    let starts = if object.is_stream() { project.readers(id) } else { project.writers(id) };
    if starts.is_empty() {
        return refuse(if object.is_stream() { "no action reads it" } else { "no action writes it" });
    }
    let (mut verdicts, mut selected) = (Verdicts { project, whole: HashMap::new() }, BTreeSet::new());
    let order = run.lineage.order();
    let mut obstacles: HashMap<usize, String> =
        order.iter().filter_map(|&index| Some((index, verdicts.judge(index)?))).collect();
    // Rows that are made again lose the numbers by which a follower that stays knows them.
    for &index in order.iter().rev() {
        let action = &project.actions()[index];
        let is_by_state = |reader: &usize| {
            matches!(project.actions()[*reader].settings.execution_mode, Some(ExecutionMode::State(_)))
        };
        let staying = run.lineage.after(index).filter(is_by_state).find(|reader| obstacles.contains_key(reader));
        if let Some(reader) = staying.filter(|_| !project.is_intake(action) && action.settings.execution_mode.is_some())
        {
            obstacles.entry(index).or_insert(format!(
                "{} follows its new rows, and would miss or repeat some",
                project.actions()[reader].id
            ));
        }
    }
    for index in order {
        let (action, obstacle) = (&project.actions()[index], obstacles.remove(&index));
        let reads_stream_again =
            |id: &String| project.intake(&object.id).is_some_and(|intake| same_id(&intake.input_ids()[0], id));
        let follows = run.lineage.before(index).any(|earlier| selected.contains(&earlier))
            || action.input_ids().iter().any(reads_stream_again);
        match obstacle {
            Some(cause) if starts.contains(&index) && !object.is_stream() => return refuse(&cause),
            Some(cause) if follows || starts.contains(&index) => {
                run.warn(action, format!("{} is left as it is: {cause}.", action.output_ids().join(", ")))
            }
            None if follows || starts.contains(&index) => _ = selected.insert(index),
            _ => {}
        }
    }
    if selected.is_empty() { refuse("nothing that reads it can be made again") } else { Ok(selected) }
}

/// Whether this action of a rebuild is the one to decode that input's stream again.
pub(super) fn decodes_again(run: &Run, action: &Action, input: &DataObject) -> bool {
    let project = run.project();
    let first_reader =
        || run.pending_actions().find(|action| action.input_ids().iter().any(|id| same_id(id, &input.id)));
    input.is_stream() && project.intake(&input.id).or_else(first_reader).is_some_and(|first| first.id == action.id)
}

struct Verdicts<'a> {
    project: &'a Project,
    /// By the index of an action that has been judged: whether its outputs follow from all that `raw` has ever had.
    whole: HashMap<usize, bool>,
}

impl Verdicts<'_> {
    /// Whether it still has every row that was ever read from it.
    fn keeps_all(&self, object: &DataObject) -> bool {
        let (writers, actions) = (self.project.writers(&object.id), self.project.actions());
        let is_consumed = self.project.readers(&object.id).iter().any(|&reader| actions[reader].consumes_input());
        let only_grows = |&writer: &usize| actions[writer].save_mode(object) == SaveMode::Append;
        object.is_stream()
            || (!is_consumed && object.settings.housekeeping_mode.is_none())
                && match writers {
                    [only] if self.whole.get(only) == Some(&true) => true,
                    _ => object.zone == Zone::Raw && object.files().is_some() && writers.iter().all(only_grows),
                }
    }

    /// Says why the action's outputs cannot be made again. Those before it must have been judged.
    fn judge(&mut self, index: usize) -> Option<String> {
        let (project, action) = (self.project, &self.project.actions()[index]);
        let input = project.main_input(action)?;
        let obstacle = match &action.settings.kind {
            _ if project.is_intake(action) => None,
            ActionType::Historize(_) => Some("it is a history, and raw does not tell what each run saw".to_owned()),
            ActionType::Deduplicate(_) => {
                Some("it gathers snapshots with their times, which raw does not keep".to_owned())
            }
            ActionType::Continuous(_) => {
                Some("it is written as records arrive. Give the action a new output".to_owned())
            }
            ActionType::Replicate(_) => Some("it is replicated. Use `limna replication rebuild`".to_owned()),
            ActionType::Transfer(_) => Some("its files would be delivered again".to_owned()),
            _ if !action.recursive_input_ids().is_empty() => Some("it builds on its own earlier rows".to_owned()),
            _ => action
                .output_ids()
                .iter()
                .filter_map(|id| project.data_object(id))
                .find_map(|output| self.obstacle(action, input, output)),
        };
        self.whole.insert(index, obstacle.is_none() && self.keeps_all(input));
        obstacle
    }

    fn obstacle(&self, action: &Action, input: &DataObject, output: &DataObject) -> Option<String> {
        let is_outside = |object: &DataObject| {
            matches!(object.settings.kind, ObjectType::Database(_))
                || object.settings.kind.is_outside()
                || object.agent.is_some()
        };
        let mode = action.save_mode(output);
        let takes_each_row_once =
            action.is_incremental() || matches!(action.settings.execution_mode, Some(ExecutionMode::PartitionDiff(_)));
        let is_remade_each_run = mode.overwrites() && output.partitions().is_empty() && !takes_each_row_once;
        Some(match mode {
            _ if self.project.writers(&output.id).len() > 1 => format!("several actions write {}", output.id),
            _ if action.input_ids().iter().filter_map(|id| self.project.data_object(id)).all(is_outside) => {
                "its rows come from a database or another source outside, and not from raw".to_owned()
            }
            _ if is_remade_each_run => return None,
            SaveMode::Append | SaveMode::Error | SaveMode::Ignore if !takes_each_row_once => {
                "it gathers snapshots, which raw does not keep".to_owned()
            }
            SaveMode::Merge if action.merge_options().is_some() => {
                "its merge depends on what each run found".to_owned()
            }
            _ if is_outside(output) => "it gathers rows in a database, which may have others too".to_owned(),
            _ if !self.keeps_all(input) => {
                format!(
                    "it gathers rows from {}, which may have lost some. If it keeps all, state zone = raw for it",
                    input.id
                )
            }
            _ => return None,
        })
    }
}
