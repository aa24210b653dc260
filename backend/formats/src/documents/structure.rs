//! The structure that many documents have together: each path, its types, and how often it occurs.

use arrow::datatypes::{DataType, Field, Fields};
use limna_model::names::same_column;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::{Path, Step, items, members};
use crate::limits::{MAX_COLUMNS, MAX_NESTING};
use crate::time::{is_iso, iso_date};
use crate::{list_of, time_type};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum JsonType {
    Object,
    Array,
    String,
    Integer,
    Number,
    Boolean,
    Null,
}

impl JsonType {
    const ALL: [Self; 7] =
        [Self::Object, Self::Array, Self::String, Self::Integer, Self::Number, Self::Boolean, Self::Null];

    /// As JSON Schema has it.
    pub fn name(self) -> &'static str {
        ["object", "array", "string", "integer", "number", "boolean", "null"][self as usize]
    }

    fn of(value: &str) -> Self {
        match value.as_bytes() {
            [b'{', ..] => Self::Object,
            [b'[', ..] => Self::Array,
            [b'"', ..] => Self::String,
            [b't' | b'f', ..] => Self::Boolean,
            [b'n', ..] => Self::Null,
            _ if value.contains(['.', 'e', 'E']) => Self::Number,
            _ => Self::Integer,
        }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Structure {
    /// How many values there were of each [`JsonType`].
    counts: [u64; 7],
    /// How often it was there. Of a schema: once if it is required, and else never.
    values: u64,
    /// How many of the strings were dates, and how many times.
    dates: u64,
    times: u64,
    /// Some integer is beyond what a double, and some beyond what a `bigint`, holds.
    is_long: [bool; 2],
    members: Vec<(String, Structure)>,
    item: Option<Box<Structure>>,
    /// It has had more members than are listed, so their names are probably data.
    is_open: bool,
}

impl Structure {
    /// False, with nothing changed, if it is not JSON.
    pub fn add(&mut self, document: &str) -> bool {
        let is_json = serde_json::from_str::<serde::de::IgnoredAny>(document).is_ok();
        if is_json {
            self.add_within(document.trim(), MAX_NESTING / 4, &mut 0);
        }
        is_json
    }

    fn add_within(&mut self, value: &str, levels: usize, likely: &mut usize) {
        let own = JsonType::of(value);
        self.counts[own as usize] += 1;
        self.values += 1;
        match own {
            JsonType::Object | JsonType::Array if levels == 0 => self.is_open = true,
            JsonType::Object => {
                for (name, value) in members(value).unwrap_or_default() {
                    if let Some(member) = self.member(&name, likely) {
                        member.add_within(value, levels - 1, &mut 0);
                    }
                }
            }
            JsonType::Array => {
                for item in items(value).unwrap_or_default() {
                    self.item.get_or_insert_default().add_within(item, levels - 1, &mut 0);
                }
            }
            JsonType::String => {
                let text = value.trim_matches('"').as_bytes();
                self.dates += u64::from(iso_date(text).is_some());
                self.times += u64::from(text.len() > 10 && is_iso(text));
            }
            JsonType::Integer => {
                let number = value.parse::<i64>().ok();
                self.is_long[0] |= number.is_none_or(|number| number.unsigned_abs() > 1 << 53);
                self.is_long[1] |= number.is_none();
            }
            _ => {}
        }
    }

    /// Documents mostly list their members in one order, so `likely` saves the search.
    fn member(&mut self, name: &str, likely: &mut usize) -> Option<&mut Self> {
        let is_named = |(own, _): &(String, Self)| own == name;
        let known = self.members.get(*likely).is_some_and(is_named).then_some(*likely);
        let place = known.or_else(|| self.members.iter().position(is_named)).unwrap_or(self.members.len());
        if place == self.members.len() {
            self.is_open |= place == MAX_COLUMNS;
            self.members.extend((place < MAX_COLUMNS).then(|| (name.to_owned(), Self::default())));
        }
        *likely = place + 1;
        self.members.get_mut(place).map(|(_, member)| member)
    }

    pub fn merge(&mut self, other: Self) {
        self.counts.iter_mut().zip(other.counts).for_each(|(own, more)| *own += more);
        self.values += other.values;
        (self.dates, self.times) = (self.dates + other.dates, self.times + other.times);
        self.is_long = [0, 1].map(|at| self.is_long[at] || other.is_long[at]);
        self.is_open |= other.is_open;
        let mut likely = 0;
        for (name, theirs) in other.members {
            if let Some(own) = self.member(&name, &mut likely) {
                own.merge(theirs);
            }
        }
        if let Some(theirs) = other.item {
            self.item.get_or_insert_default().merge(*theirs);
        }
    }

    pub fn values(&self) -> u64 {
        self.values
    }

    fn count(&self, wanted: JsonType) -> u64 {
        self.counts[wanted as usize]
    }

    /// Those that occur, with how often.
    pub fn types(&self) -> impl Iterator<Item = (JsonType, u64)> {
        JsonType::ALL.into_iter().zip(self.counts).filter(|&(_, count)| count > 0)
    }

    /// The number of its paths.
    pub fn size(&self) -> usize {
        1 + self.members.iter().map(|(_, own)| own.size()).sum::<usize>()
            + self.item.as_ref().map_or(0, |own| own.size())
    }

    /// Calls `visit` for itself and all within it: with a path such as `legs[].port`, and how often it could have occurred.
    pub fn walk(&self, path: &str, chances: u64, visit: &mut dyn FnMut(&str, &Self, u64)) {
        visit(path, self, chances);
        for (name, member) in &self.members {
            member.walk(
                &format!("{path}.{}", Path(vec![Step::Name(name.clone())])),
                self.count(JsonType::Object),
                visit,
            );
        }
        if let Some(item) = &self.item {
            item.walk(&format!("{path}[]"), item.values(), visit);
        }
    }

    /// What is at the path, through any lists on the way.
    pub fn at(&self, names: &[&str]) -> Option<&Self> {
        let Some((name, rest)) = names.split_first() else { return Some(self) };
        let own = self.members.iter().find(|(own, _)| same_column(own, name));
        own.map_or_else(|| self.item.as_ref()?.at(names), |(_, member)| member.at(rest))
    }

    /// The narrowest type that holds every value. Where they differ in kind that is text, which keeps them as JSON.
    pub fn data_type(&self) -> DataType {
        let kinds: Vec<JsonType> = self.types().map(|(own, _)| own).filter(|&own| own != JsonType::Null).collect();
        match kinds[..] {
            [JsonType::Object] if !self.is_open && !self.members.is_empty() => DataType::Struct(self.fields()),
            [JsonType::Array] if !self.is_open => {
                list_of(self.item.as_ref().map_or(DataType::Utf8, |item| item.data_type()))
            }
            [JsonType::String] if self.dates == self.count(JsonType::String) => DataType::Date32,
            [JsonType::String] if self.times == self.count(JsonType::String) => time_type(),
            [JsonType::Integer] if !self.is_long[1] => DataType::Int64,
            [JsonType::Number] | [JsonType::Integer, JsonType::Number] if !self.is_long[0] => DataType::Float64,
            [JsonType::Boolean] => DataType::Boolean,
            _ => DataType::Utf8,
        }
    }

    /// Members that differ only in case are one, since a path finds either.
    fn fields(&self) -> Fields {
        let mut joined: Vec<(&String, Self)> = Vec::new();
        for (name, member) in &self.members {
            match joined.iter_mut().find(|(own, _)| same_column(own, name)) {
                Some((_, own)) => own.merge(member.clone()),
                None => joined.push((name, member.clone())),
            }
        }
        joined.into_iter().map(|(name, member)| Field::new(name, member.data_type(), true)).collect()
    }

    /// Members are in the order of their names, so that it does not depend on the order of the documents.
    pub fn to_json_schema(&self) -> Value {
        let is_covered = |own: JsonType| own == JsonType::Integer && self.count(JsonType::Number) > 0;
        let names: Vec<&str> = self.types().filter(|&(own, _)| !is_covered(own)).map(|(own, _)| own.name()).collect();
        let mut schema =
            Map::from_iter([("type".to_owned(), if let [one] = names[..] { json!(one) } else { json!(names) })]);
        let is_all = |count: u64| count > 0 && count == self.count(JsonType::String);
        let format = [(self.dates, "date"), (self.times, "date-time")].into_iter().find(|&(count, _)| is_all(count));
        schema.extend(format.map(|(_, name)| ("format".to_owned(), json!(name))));
        let mut members: Vec<&(String, Self)> = self.members.iter().collect();
        members.sort_by_key(|(name, _)| name);
        if !members.is_empty() {
            let properties = members.iter().map(|(name, member)| (name.clone(), member.to_json_schema()));
            schema.insert("properties".to_owned(), Value::Object(properties.collect()));
        }
        members.retain(|(_, member)| member.values() >= self.count(JsonType::Object));
        if !members.is_empty() {
            schema.insert("required".to_owned(), members.iter().map(|(name, _)| json!(name)).collect());
        }
        schema.extend(self.item.iter().map(|item| ("items".to_owned(), item.to_json_schema())));
        Value::Object(schema)
    }

    /// Reads `type`, `format`, `properties`, `required` and `items`. An error names what else would have mattered.
    pub fn from_json_schema(schema: &Value) -> Result<Self, String> {
        const UNREAD: [&str; 6] = ["$ref", "anyOf", "oneOf", "allOf", "not", "prefixItems"];
        let keys = schema.as_object().ok_or("it is not an object")?;
        if let Some(key) = UNREAD.into_iter().find(|key| keys.contains_key(*key)) {
            return Err(format!("{key} is not supported"));
        }
        let mut own = Self::default();
        let names = match keys.get("type") {
            Some(Value::Array(names)) => names.clone(),
            Some(name) => vec![name.clone()],
            None if keys.contains_key("properties") => vec![json!("object")],
            None => return Err("it has no type".to_owned()),
        };
        for name in names {
            let known = JsonType::ALL.into_iter().find(|known| name == known.name());
            own.counts[known.ok_or_else(|| format!("{name} is no type"))? as usize] = 1;
        }
        let strings = own.count(JsonType::String);
        own.dates = strings * u64::from(schema["format"] == "date");
        own.times = strings * u64::from(schema["format"] == "date-time");
        for (name, member) in schema["properties"].as_object().into_iter().flatten() {
            let is_required = schema["required"].as_array().is_some_and(|names| names.iter().any(|own| own == name));
            own.members.push((name.clone(), Self { values: is_required.into(), ..Self::from_json_schema(member)? }));
        }
        own.item = keys.get("items").map(Self::from_json_schema).transpose()?.map(Box::new);
        Ok(own)
    }

    /// Puts `inner` in place of what is at the path, as something that is always there.
    pub fn nest(&mut self, names: &[&str], inner: Self) {
        let Some((name, rest)) = names.split_first() else { return *self = inner };
        let objects = self.count(JsonType::Object).max(1);
        self.counts = JsonType::ALL.map(|own| if own == JsonType::Object { objects } else { 0 });
        if let Some(member) = self.member(name, &mut 0) {
            member.nest(rest, inner);
            member.values = objects;
        }
    }

    /// Whether it has each path of `part`, with each of its types.
    pub fn includes(&self, part: &Self) -> bool {
        let has = |wanted| self.count(wanted) > 0 || (wanted == JsonType::Integer && self.count(JsonType::Number) > 0);
        let member = |name: &String| self.members.iter().find(|(own, _)| own == name).map(|(_, member)| member);
        part.types().all(|(wanted, _)| has(wanted))
            && part.members.iter().all(|(name, part)| member(name).is_some_and(|own| own.includes(part)))
            && part.item.as_ref().is_none_or(|part| self.item.as_ref().is_some_and(|own| own.includes(part)))
    }
}
