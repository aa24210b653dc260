//! From a view's settings to the rules for one reader.

use limna_model::names::sql_name;
use limna_model::settings::{FilterType, MaskType, Readers, ViewSettings};
use limna_model::wire::User;
use limna_model::{DataObject, MovingPoint, Project, Result};
use limna_query::{Rules, Source};

use super::sessions::micros;
use crate::Lake;
use crate::sql::micros_of;

fn attribute(user: Option<&User>, name: &str) -> Vec<String> {
    user.map_or_else(Vec::new, |user| match name {
        "name" => vec![user.name.clone()],
        "groups" => user.groups.clone(),
        _ => user.attributes.get(name).cloned().unwrap_or_default(),
    })
}

impl Lake {
    /// One who is no user is in no group, and has no attribute.
    pub(crate) fn rules(&self, project: &Project, object: &DataObject, view: &ViewSettings) -> Result<Rules> {
        let (table, user) = (project.behind(object), self.caller().rights().map(|rights| &rights.account.user));
        let applies = |readers: &Readers| {
            !user.is_some_and(|user| readers.except_groups.iter().any(|own| user.groups.contains(own)))
        };
        let mut rules = Rules {
            view: object.id.clone(),
            table: sql_name(&table.id),
            time: project.event_time(table).map(|time| time.column),
            position: table.moving_point().as_ref().map(MovingPoint::position_columns),
            listed: view.columns.clone().unwrap_or_default(),
            ..Rules::default()
        };
        for filter in view.filters.iter().filter(|own| applies(&own.readers)) {
            match &filter.kind {
                FilterType::Attribute(own) => rules.among.push((own.column.clone(), attribute(user, &own.attribute))),
                FilterType::Area(own) => rules.areas.push((own.area.clone(), own.outside)),
                FilterType::Condition(own) => rules.conditions.push(own.condition.0.clone()),
                FilterType::Period(own) => {
                    let [from, until] = [&own.from, &own.until].map(|time| time.as_deref().map(micros_of).transpose());
                    rules.from = rules.from.max(from?);
                    rules.until = rules.until.into_iter().chain(until?).min();
                    rules.last = rules.last.into_iter().chain(own.last.map(micros)).min();
                }
            }
        }
        for mask in view.masks.iter().filter(|own| applies(&own.readers)) {
            match &mask.kind {
                MaskType::Hide(own) => rules.hidden.extend_from_slice(&own.columns),
                MaskType::Hash(own) => rules.hashed.extend_from_slice(&own.columns),
                MaskType::Coarsen(own) => rules.cell_metres = Some(own.metres.max(rules.cell_metres.unwrap_or(0.0))),
                MaskType::Delay(own) => rules.delay = rules.delay.max(Some(micros(own.by))),
            }
        }
        Ok(rules)
    }

    /// What makes the object's rows of those of the table behind it. For any but a view, those are the same.
    pub(crate) fn guard(
        &self,
        project: &Project,
        object: &DataObject,
    ) -> impl Fn(Source) -> Result<Source> + Clone + use<> {
        self.guard_telling(project, object, !self.is_restricted())
    }

    /// For whoever passes over its error, and would else fill the log with it.
    pub(crate) fn quiet_guard(
        &self,
        project: &Project,
        object: &DataObject,
    ) -> impl Fn(Source) -> Result<Source> + use<> {
        self.guard_telling(project, object, true)
    }

    fn guard_telling(
        &self,
        project: &Project,
        object: &DataObject,
        tells_why: bool,
    ) -> impl Fn(Source) -> Result<Source> + Clone + use<> {
        let (lake, rules) = (self.clone(), object.view().map(|view| self.rules(project, object, view)));
        move |source| match rules.clone() {
            Some(rules) => lake.0.engine.guard(source, rules?, &lake.0.access.hash_key, tells_why),
            None => Ok(source),
        }
    }
}
