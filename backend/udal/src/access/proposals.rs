//! The way from a query to a pipeline. Outside `research`, an analyst's needs an engineer's approval.

use limna_config::Editor;
use limna_model::names::{check_id, free_name, same_id};
use limna_model::wire::{Entry, FileChange, Promotion, Proposal, Role, Verdict};
use limna_model::{Error, ErrorKind, Result, Zone};
use limna_storage::now_micros;
use serde_json::{Value, json};

use super::{Caller, Need};
use crate::Lake;
use crate::pipelines::roles_by_name;

const MOST_OPEN: usize = 50;
const MOST_NOTE_BYTES: usize = 2_000;

pub enum Promoted {
    /// It has yet to run.
    Action(Entry),
    Proposed(Box<Proposal>),
}

/// A table, and the action that writes it.
#[derive(Clone)]
struct Addition {
    file: String,
    entries: [(Entry, Value); 2],
}

impl Addition {
    fn edit(self) -> impl FnOnce(&mut Editor) -> Result<()> + Send + 'static {
        move |editor| {
            self.entries.iter().try_for_each(|(entry, settings)| editor.add_to(self.file.clone(), entry, settings))
        }
    }
}

impl Lake {
    async fn addition_for(&self, Promotion { sql, name, zone }: &Promotion) -> Result<Addition> {
        check_id(name)?;
        let (result, catalog) = self.query_reading(sql, None).await?;
        let (roles, loaded) = (roles_by_name(&result.schema), self.loaded().await?);
        drop(result);
        let input = |(read, _): (String, _)| {
            let outside = || {
                Error::invalid(format!(
                    "An action cannot read {read}, which is no data object. Leave it out of the query."
                ))
            };
            let object = loaded.project.data_object(&read).ok_or_else(outside)?;
            match object.zone.rule_against(*zone) {
                Some(rule) => Err(Error::invalid(format!(
                    "{rule}: {} is in {}, so it cannot feed {zone}. Choose another zone.",
                    object.id, object.zone
                ))),
                None => Ok(object.id.clone()),
            }
        };
        let inputs = catalog.read().into_iter().map(input).collect::<Result<Vec<_>>>()?;
        if inputs.is_empty() {
            return Err(Error::invalid(
                "An action needs an input, and this query reads no data object. Save it as a table instead.",
            ));
        }
        let is_taken = |id: &str| loaded.project.actions().iter().any(|action| same_id(&action.id, id));
        let action = Entry::action(free_name(&format!("make-{name}"), is_taken));
        let mut table = json!({ "type": "DeltaLakeTableDataObject", "zone": zone.name() });
        roles.into_iter().for_each(|roles| table["movingPoint"] = roles);
        let step = json!({ "type": "SQLDfTransformer", "dialect": "Limna", "code": sql.trim() });
        let settings = json!({
            "type": "CustomDataFrameAction", "inputIds": inputs, "outputIds": [name], "transformers": [step], "metadata": { "feed": name },
        });
        let own_file = self.owner().filter(|_| *zone == Zone::Research).map(limna_config::file_of_owner);
        let file = own_file.unwrap_or_else(|| format!("{}/{name}.conf", limna_config::FOLDER));
        Ok(Addition { file, entries: [(Entry::object(name), table), (action, settings)] })
    }

    /// Without the lines around, which may be of a file that the author cannot read.
    async fn changes_of(&self, addition: Addition) -> Result<Vec<FileChange>> {
        let added = |own: FileChange| FileChange {
            patch: own.patch.split_inclusive('\n').filter(|line| line.starts_with('+')).collect(),
            ..own
        };
        Ok(self.try_change(addition.edit()).await?.changes().into_iter().map(added).collect())
    }

    async fn add(&self, addition: Addition) -> Result<Entry> {
        let [(table, _), (action, _)] = addition.entries.clone();
        self.change_configuration(addition.edit()).await?;
        self.audit("promote", &table.id);
        Ok(action)
    }

    /// Declares a table and the action that writes the query's result to it, or else asks for that.
    pub async fn promote(&self, caller: &Caller, promotion: Promotion) -> Result<Promoted> {
        let lake = self.acting_for(caller, Need::Change(Role::Analyst))?;
        caller.check_may_edit()?;
        let addition = lake.addition_for(&promotion).await?;
        if !lake.is_restricted() || promotion.zone == Zone::Research {
            return lake.add(addition).await.map(Promoted::Action);
        }
        if lake.proposals(caller).await?.iter().filter(|own| own.verdict.is_none()).count() >= MOST_OPEN {
            return Err(Error::new(
                ErrorKind::Conflict,
                format!("{MOST_OPEN} of your proposals are open. Wait for an engineer."),
            ));
        }
        let (author, changes) = (caller.name.clone(), lake.changes_of(addition).await?);
        let proposal =
            Proposal { id: 0, author, made_at: now_micros(), promotion, changes, verdict: None, decided_by: None };
        let proposal = lake.0.repository.add_proposal(proposal).await?;
        lake.audit("propose", &format!("{}: {}", proposal.id, proposal.promotion.name));
        Ok(Promoted::Proposed(Box::new(proposal)))
    }

    /// The open ones, and then the newest. An analyst gets their own.
    pub async fn proposals(&self, caller: &Caller) -> Result<Vec<Proposal>> {
        let lake = self.acting_for(caller, Need::Read(Role::Analyst))?;
        lake.0.repository.proposals(lake.is_restricted().then_some(&caller.name)).await
    }

    pub async fn decide(&self, caller: &Caller, id: i64, verdict: Verdict) -> Result<Proposal> {
        let lake = self.acting_for(caller, Need::Change(Role::Engineer))?;
        caller.check_may_edit()?;
        if verdict.note.len() > MOST_NOTE_BYTES {
            return Err(Error::invalid(format!("A note may have {MOST_NOTE_BYTES} bytes. Shorten it.")));
        }
        let _one_at_a_time = lake.0.pages.saving.lock().await;
        let open = lake.proposals(caller).await?.into_iter().find(|own| own.id == id && own.verdict.is_none());
        let proposal = open
            .ok_or_else(|| Error::not_found(format!("There is no open proposal {id}. Another may have decided it.")))?;
        if verdict.approves {
            let addition = lake.addition_for(&proposal.promotion).await?;
            if lake.changes_of(addition.clone()).await? != proposal.changes {
                let message = "The lake has changed, so this would no longer add what it shows. Decline it, and have it proposed anew.";
                return Err(Error::new(ErrorKind::Conflict, message));
            }
            lake.add(addition).await?;
        }
        lake.audit(if verdict.approves { "approve" } else { "decline" }, &format!("{id}: {}", proposal.promotion.name));
        let proposal = Proposal { verdict: Some(verdict), decided_by: Some(caller.name.clone()), ..proposal };
        lake.0.repository.close_proposal(&proposal).await.map(|()| proposal)
    }
}
