//! Views, and the actions of analysts.

use limna_model::settings::{FilterType, MaskType, ObjectType, ViewSettings};
use limna_model::{Action, DataObject};

use super::Rules;

pub(super) fn view(rules: &mut Rules<'_>, object: &DataObject, view: &ViewSettings) {
    rules.declared("inputId", "data object", &view.input_id, rules.object_ids);
    let Some(table) = rules.project.data_object(&view.input_id) else { return };
    if table.view().is_some() || table.is_stream() || table.is_table_set() || table.has_no_rows() {
        return rules
            .refuse("inputId", format!("{} is a {}. Name a table.", table.id, table.settings.kind.type_name()));
    }
    if let Some(rule) = table.settings.zone.zip(object.settings.zone).and_then(|(from, to)| from.rule_against(to)) {
        rules.refuse("inputId", format!("{rule}, so change the zone of {} or of this view.", table.id));
    }
    let (has_position, has_time) = (table.moving_point().is_some(), rules.project.event_time(table).is_some());
    rules.refuse_if(
        view.columns.as_ref().is_some_and(Vec::is_empty),
        "columns",
        "It would show nothing. List some, or remove it to show all.",
    );
    let needs_position = format!("It needs positions. Add movingPoint to {}.", table.id);
    let needs_time = format!("It needs a time. Add movingPoint or eventTime.column to {}.", table.id);
    for (index, filter) in view.filters.iter().enumerate() {
        let key = format!("filters[{index}]");
        match &filter.kind {
            FilterType::Area(_) => rules.refuse_if(!has_position, &key, &needs_position),
            FilterType::Period(own) => {
                rules.refuse_if(!has_time, &key, &needs_time);
                let is_open = own.from.is_none() && own.until.is_none() && own.last.is_none();
                rules.refuse_if(is_open, &key, "It lets all rows pass. Give it from, until or last.");
            }
            FilterType::Attribute(_) | FilterType::Condition(_) => {}
        }
    }
    for (index, mask) in view.masks.iter().enumerate() {
        let key = format!("masks[{index}]");
        match &mask.kind {
            MaskType::Hide(own) | MaskType::Hash(own) => {
                rules.refuse_if(own.columns.is_empty(), &key, "It masks nothing. Give it columns.");
            }
            MaskType::Coarsen(own) => {
                rules.refuse_if(!has_position, &key, &needs_position);
                rules.refuse_if(!(1.0..=1e6).contains(&own.metres), &key, "metres must be from 1 to a million.");
            }
            MaskType::Delay(own) => {
                rules.refuse_if(!has_time, &key, &needs_time);
                rules.refuse_if(own.by.as_secs() == 0, &key, &format!("by {}", crate::hosting::TOO_SHORT));
            }
        }
    }
}

pub(super) fn action(rules: &mut Rules<'_>, action: &Action) {
    let project = rules.project;
    for output in action.output_ids().iter().filter_map(|id| project.data_object(id)) {
        if output.view().is_some() {
            rules.refuse("", format!("{} is a view, and cannot be written. Write its table.", output.id));
        } else if action.owner.is_some() && output.owner != action.owner {
            rules.refuse("", format!("An analyst's action writes their own tables, and {} is none.", output.id));
        }
    }
    for input in action.input_ids().iter().chain(action.recursive_input_ids()).filter_map(|id| project.data_object(id))
    {
        let cause = match &input.settings.kind {
            // Its first reader decides where its rows go.
            ObjectType::Stream(_) if action.owner.is_some() && input.owner != action.owner => "is another's stream",
            ObjectType::View(_) if action.settings.kind.transforming().is_none() || action.is_incremental() => {
                "is a view, which an action can only read whole"
            }
            ObjectType::View(view)
                if action.owner.is_none()
                    && view.filters.iter().any(|own| matches!(own.kind, FilterType::Attribute(_))) =>
            {
                "shows each reader other rows, and this action is nobody's"
            }
            _ => continue,
        };
        rules.refuse("", format!("{} {cause}. Read its table instead.", input.id));
    }
}
