//! The entries as they were written, whether or not they are sound. An editor has to show those with faults too.

use hocon::HoconValue;
use limna_model::Zone;
use limna_model::settings::{Block, Shape};
use limna_model::wire::{Entry, FlowNode, Section};
use serde_json::{Map, Value};

use crate::foreign::{self, same_key};
use crate::validate::{fields, names};
use crate::{Parsed, positions};

impl Parsed {
    /// None if the files cannot be merged.
    pub fn nodes(&self) -> Option<Vec<FlowNode>> {
        self.root.as_ref()?;
        let positions = positions::read(self.positions.as_deref()).unwrap_or_default();
        let node = |(entry, written): (Entry, &HoconValue)| FlowNode {
            position: positions.get(&entry.to_string()).copied(),
            ..self.node(entry, &in_own_words(written, None))
        };
        let mut nodes: Vec<FlowNode> = self.entries().map(node).collect();
        let actions = self.project.actions().iter().filter(|action| {
            action.settings.kind.continuous().is_some()
                || action.settings.kind.replicating().is_some()
                || action
                    .input_ids()
                    .iter()
                    .any(|id| self.project.data_object(id).is_some_and(|input| input.is_stream()))
                    && (self.project.is_intake(action) || action.is_incremental())
        });
        let streaming: std::collections::HashSet<Entry> = actions.map(|action| Entry::action(&action.id)).collect();
        nodes.iter_mut().for_each(|node| node.is_streaming = streaming.contains(&node.entry));
        Some(nodes)
    }

    pub(crate) fn entries(&self) -> impl Iterator<Item = (Entry, &HoconValue)> {
        let root = self.root.as_ref().and_then(fields).unwrap_or_default();
        root.into_iter().flat_map(|(key, block)| {
            let section = Section::ALL.into_iter().find(|section| same_key(key, section.key()));
            let entries = section.and_then(|_| fields(block)).unwrap_or_default();
            entries
                .into_iter()
                .filter_map(move |(id, value)| Some((Entry { section: section?, id: id.to_owned() }, value)))
        })
    }

    /// With keys and types spelt as the reference has them.
    pub(crate) fn settings(&self, entry: &Entry) -> Option<Value> {
        let (_, written) = self.entries().find(|(own, _)| own == entry)?;
        Some(in_own_words(written, Some(Shape::of(entry.section))))
    }

    fn node(&self, entry: Entry, written: &Value) -> FlowNode {
        fn get<'a>(block: &'a Value, key: &str) -> &'a Value {
            let found = block.as_object().and_then(|block| block.iter().find(|(own, _)| same_key(own, key)));
            found.map_or(&Value::Null, |(_, value)| value)
        }
        let text = |value: &Value| value.as_str().map(str::to_owned);
        let items = |key: &str| get(written, key).as_array().into_iter().flatten();
        let ids =
            |key: &str| text(get(written, key)).into_iter().chain(items(&format!("{key}s")).filter_map(text)).collect();
        let Shape::Block(block) = Shape::of(entry.section) else { unreachable!("an entry is a block") };
        let type_name = type_name(block, get(written, "type").as_str().unwrap_or_default());
        let stated = get(written, "zone").as_str().and_then(Zone::from_name);
        let usual = match type_name.as_str() {
            "StreamDataObject" => Zone::Raw,
            "ViewDataObject" => Zone::Access,
            "DeltaLakeTableDataObject" | "TableSetDataObject" => Zone::Adjusted,
            _ => Zone::Landing,
        };
        let placed = || self.project.data_object(&entry.id).map(|object| object.zone).or(stated).unwrap_or(usual);
        let short = get(written, "transformer").is_object().then(|| "SQLDfTransformer".to_owned());
        let listed = ["transformers", "filters", "masks"]
            .into_iter()
            .flat_map(items)
            .map(|step| text(get(step, "name")).or(text(get(step, "type"))).unwrap_or_default());
        FlowNode {
            zone: (entry.section == Section::DataObjects).then(placed),
            states_zone: stated.is_some(),
            inputs: ids("inputId"),
            recursive_inputs: ids("recursiveInputId"),
            outputs: ids("outputId"),
            connection: text(get(written, "connectionId"))
                .or_else(|| text(get(get(written, "source"), "connectionId"))),
            steps: short.into_iter().chain(listed).collect(),
            is_streaming: false,
            set: text(get(get(written, "replicaOf"), "setId")),
            feed: text(get(get(written, "metadata"), "feed")),
            position: None,
            type_name,
            entry,
        }
    }
}

fn type_name(block: &Block, written: &str) -> String {
    let short = written.rsplit('.').next().filter(|_| written.starts_with(foreign::PACKAGE)).unwrap_or(written);
    let known = block.family.iter().flat_map(|family| family.types()).find(|own| names(short, own.name));
    known.map_or(written, |known| known.name).to_owned()
}

/// The shape that applies to a block, or to a single value.
pub(crate) fn fitting(shape: &Shape, is_block: bool) -> &Shape {
    match shape {
        Shape::Optional(inner) => fitting(inner, is_block),
        Shape::Either(single, block) => fitting(if is_block { block } else { single }, is_block),
        other => other,
    }
}

/// Each single value as text. What the shape does not know stays as written.
pub(crate) fn in_own_words(value: &HoconValue, shape: Option<&Shape>) -> Value {
    match (value, shape.map(|shape| fitting(shape, value.is_object()))) {
        (HoconValue::Scalar(scalar), Some(Shape::Choice(choices))) => choices
            .iter()
            .find(|choice| same_key(&scalar.raw, choice))
            .map_or(scalar.raw.as_str(), |choice| choice)
            .into(),
        (HoconValue::Scalar(scalar), _) => scalar.raw.as_str().into(),
        (HoconValue::Array(items), shape) => {
            let item = if let Some(Shape::List(item)) = shape { Some(&**item) } else { None };
            items.iter().map(|value| in_own_words(value, item)).collect()
        }
        (_, Some(Shape::Block(block))) => {
            let mut written = fields(value).unwrap_or_default();
            let at = written.iter().position(|(key, _)| block.family.is_some() && same_key(key, "type"));
            let chosen = at.map(|at| type_name(block, written.remove(at).1.as_str().unwrap_or_default()));
            let mut own: Map<String, Value> =
                chosen.iter().map(|name| ("type".to_owned(), name.as_str().into())).collect();
            for (key, value) in written {
                let setting = block.settings_of(chosen.as_deref().unwrap_or_default()).find(|own| names(key, &own.key));
                let key = setting.map_or(key, |setting| &setting.key);
                own.insert(key.to_owned(), in_own_words(value, setting.map(|setting| &setting.shape)));
            }
            Value::Object(own)
        }
        (_, shape) => {
            let item = if let Some(Shape::Entries(item)) = shape { Some(&**item) } else { None };
            fields(value).unwrap_or_default().into_iter().map(|(key, value)| (key, in_own_words(value, item))).collect()
        }
    }
}
