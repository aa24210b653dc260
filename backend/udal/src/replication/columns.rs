//! A replica's columns and key. Copies, exports and changes all become rows here, and so by the same rules.

use std::collections::HashMap;

use arrow::datatypes::{Field, Schema, SchemaRef};
use limna_formats::changes::{Description, Times, ValueType, bytes_from_text, decimal_from_text};
use limna_formats::documents::{Member, as_text, members};
use limna_formats::{MAX_COLUMNS, is_untyped, original_name};
use limna_model::names::{column_name, free_name, suggest};
use limna_model::settings::{ReplicateSettings, TableChoice, WithoutKey};
use limna_model::{DataObject, Error, Result, stored};
use limna_storage::{Cell, with_origin_columns};

/// Field property: its type was found from its values, and widens with them.
const INFERRED: &str = "limna.inferred";
/// Field property: the settings that its values were read by.
const RULE: &str = "limna.rule";
/// A double keeps no more.
const MOST_DIGITS: usize = 17;

/// For each column: its value, unless the row does not mention it.
pub(super) type Values = Vec<Option<Cell>>;

/// What the configuration says of one table.
#[derive(Clone, Debug)]
pub(super) struct Rules {
    times: Times,
    zone: String,
    types: Vec<(String, ValueType)>,
    /// For a source that states none. Empty if a row is known by all its values.
    pub(super) key: Option<Vec<String>>,
}

impl Rules {
    pub(super) fn of(settings: &ReplicateSettings, object: Option<&DataObject>, source_table: &str) -> Result<Self> {
        let mut types = Vec::new();
        for (name, written) in &settings.types {
            let kind =
                ValueType::try_from(written.clone()).map_err(|error| error.in_setting(format_args!("types.{name}")))?;
            match name.rsplit_once('.') {
                None => types.push((column_name(name), kind)),
                Some((table, column)) => {
                    let choice = TableChoice { tables: vec![table.to_owned()], excluded_tables: Vec::new() };
                    // One for this very table goes before one for all.
                    types.splice(..0, choice.takes(source_table).then(|| (column_name(column), kind)));
                }
            }
        }
        let keys = [object.map_or(&[][..], DataObject::primary_key), &settings.primary_key];
        let named = keys.into_iter().find(|key| !key.is_empty()).map(<[String]>::to_vec);
        Ok(Self {
            times: Times::in_zone(&settings.time_zone).map_err(|error| error.in_setting("timeZone"))?,
            zone: settings.time_zone.clone(),
            types,
            key: named.or_else(|| (settings.without_key == WithoutKey::WholeRow).then(Vec::new)),
        })
    }

    /// Differs whenever they do.
    pub(super) fn fingerprint(&self) -> u64 {
        xxhash_rust::xxh3::xxh3_64(format!("{:?}", (&self.zone, &self.types, &self.key)).as_bytes())
    }

    fn declared(&self, column: &str) -> Option<ValueType> {
        self.types.iter().find(|(name, _)| name == column).map(|own| own.1)
    }

    fn rule(&self, column: &str, kind: ValueType) -> Option<String> {
        let zone = (kind == ValueType::Timestamp).then(|| self.zone.clone());
        Some(Vec::from_iter(self.declared(column).map(String::from).into_iter().chain(zone)).join(" "))
            .filter(|own| !own.is_empty())
    }

    /// Whether a table's values are as they would be read now.
    pub(super) fn have_made(&self, schema: &Schema) -> bool {
        let mut fields = schema.fields().iter().filter(|own| !stored::is_hidden(own.name()));
        fields.all(|own| own.metadata().get(RULE) == self.rule(own.name(), ValueType::of(own.data_type())).as_ref())
    }

    fn parse(&self, kind: ValueType, text: &str) -> Option<Cell> {
        Some(match kind {
            ValueType::Boolean => Cell::Integer(match text {
                "true" | "1" => 1,
                "false" | "0" => 0,
                _ => return None,
            }),
            ValueType::Bigint => {
                Cell::Integer(text.parse().ok().or_else(|| decimal_from_text(text, 19, 0)?.try_into().ok())?)
            }
            ValueType::Double => Cell::Double(text.parse().ok()?),
            ValueType::Decimal(precision, scale) => Cell::Decimal(decimal_from_text(text, precision, scale)?.into()),
            ValueType::Date => Cell::Integer(Times::date(text.strip_suffix(" 00:00:00").unwrap_or(text))?),
            ValueType::Timestamp => Cell::Integer(self.times.time(text)?),
            ValueType::String => Cell::Bytes(text.as_bytes().into()),
            ValueType::Binary => Cell::Bytes(bytes_from_text(text)?.into()),
        })
    }
}

/// What JSON itself says of a value.
fn kind_of(value: &str) -> ValueType {
    let significant =
        || value.split(['e', 'E']).next().unwrap_or(value).trim_matches(['-', '0', '.']).replace('.', "").len();
    match value.as_bytes() {
        [b't' | b'f', ..] => ValueType::Boolean,
        [b'"' | b'{' | b'[', ..] => ValueType::String,
        _ if value.parse::<i64>().is_ok() => ValueType::Bigint,
        _ if !value.contains(['.', 'e', 'E']) && decimal_from_text(value, 38, 0).is_some() => ValueType::Decimal(38, 0),
        _ if significant() <= MOST_DIGITS => ValueType::Double,
        _ => ValueType::String,
    }
}

#[derive(Clone, Debug, PartialEq)]
struct Column {
    name: String,
    original: String,
    /// None while it has had only nulls.
    kind: Option<ValueType>,
    is_inferred: bool,
}

#[derive(Clone)]
pub(super) struct Columns {
    rules: Rules,
    list: Vec<Column>,
    by_source_name: HashMap<String, usize>,
    /// As the source has it. Empty if a row is known by all its values.
    pub(super) stated_key: Option<Vec<String>>,
    /// The schema or the key is not as it was when this was last cleared.
    pub(super) has_changed: bool,
}

impl Columns {
    pub(super) fn new(schema: &Schema, rules: Rules, stated_key: Option<Vec<String>>) -> Self {
        let list = schema.fields().iter().filter(|own| !stored::is_hidden(own.name())).map(|field| Column {
            name: field.name().clone(),
            original: original_name(field).to_owned(),
            kind: (!is_untyped(field)).then(|| ValueType::of(field.data_type())),
            is_inferred: field.metadata().contains_key(INFERRED),
        });
        Self { rules, list: list.collect(), by_source_name: HashMap::new(), stated_key, has_changed: false }
    }

    pub(super) fn len(&self) -> usize {
        self.list.len()
    }

    pub(super) fn schema(&self) -> SchemaRef {
        let field = |column: &Column| {
            let kind = column.kind.unwrap_or(ValueType::String);
            let properties = [
                (stored::ORIGINAL_NAME, Some(column.original.clone()).filter(|own| *own != column.name)),
                (stored::UNTYPED, column.kind.is_none().then(|| "true".to_owned())),
                (INFERRED, column.is_inferred.then(|| "true".to_owned())),
                (RULE, self.rules.rule(&column.name, kind)),
            ];
            let properties = properties.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?)));
            Field::new(&column.name, kind.data_type(), true).with_metadata(properties.collect())
        };
        with_origin_columns(&Schema::new(Vec::from_iter(self.list.iter().map(field))))
    }

    fn key_names(&self) -> Option<&Vec<String>> {
        self.stated_key.as_ref().or(self.rules.key.as_ref())
    }

    pub(super) fn is_known_by_all_values(&self) -> bool {
        self.key_names().is_some_and(Vec::is_empty)
    }

    pub(super) fn key(&self) -> Result<Vec<usize>> {
        let names = self.key_names().ok_or_else(|| {
            Error::invalid(
                "Its changes do not say which columns are its key. Give it a table.primaryKey, or give the action a \
                 primaryKey or withoutKey = WholeRow.",
            )
        })?;
        let find = |name: &String| {
            let exact = self.list.iter().position(|own| own.original == *name);
            exact.or_else(|| self.list.iter().position(|own| own.name == column_name(name))).ok_or_else(|| {
                let choices = suggest(name, self.list.iter().map(|own| own.name.as_str()));
                Error::invalid(format!("Its key names the column {name}, which its rows do not have. {choices}"))
            })
        };
        if names.is_empty() { Ok(Vec::from_iter(0..self.list.len())) } else { names.iter().map(find).collect() }
    }

    pub(super) fn name(&self, column: usize) -> &str {
        &self.list[column].name
    }

    /// `ID` in a change is the `id` of an export, unless `is_beside` says that the same row has both.
    fn slot(&mut self, source_name: &str, is_beside: impl Fn(&str) -> bool) -> Result<usize> {
        if let Some(&slot) = self.by_source_name.get(source_name) {
            return Ok(slot);
        }
        let plain = Some(column_name(source_name)).filter(|own| !own.is_empty()).unwrap_or_else(|| "column".to_owned());
        let exact = self.list.iter().position(|own| own.original == source_name);
        let slot = exact.or_else(|| self.list.iter().position(|own| own.name == plain && !is_beside(&own.original)));
        let slot = slot.unwrap_or(self.list.len());
        if slot >= MAX_COLUMNS {
            return Err(Error::invalid(format!("It would have more than {MAX_COLUMNS} columns. Leave the table out.")));
        }
        if slot == self.list.len() {
            let name = free_name(&plain, |name| self.list.iter().any(|own| own.name == name));
            let kind = self.rules.declared(&name);
            self.list.push(Column { original: source_name.to_owned(), is_inferred: kind.is_none(), name, kind });
            self.has_changed = true;
        }
        self.by_source_name.insert(source_name.to_owned(), slot);
        Ok(slot)
    }

    /// An export's types are only where inference starts. Says whether one column went as another came, as by renaming.
    pub(super) fn describe(&mut self, description: &Description, is_export: bool) -> Result<bool> {
        let is_described = |name: &str| description.columns.iter().any(|(own, _)| own == name);
        let before = (self.list.clone(), self.stated_key.clone());
        if description.is_complete {
            self.list.retain(|own| is_described(&own.original));
            self.by_source_name.clear();
        }
        let kept = self.list.len();
        for (name, kind) in &description.columns {
            let slot = self.slot(name, is_described)?;
            let column = &mut self.list[slot];
            if self.rules.declared(&column.name).is_none() {
                column.kind = Some(column.kind.filter(|_| !column.is_inferred).map_or(*kind, |own| own.join(*kind)));
                column.is_inferred = is_export;
            }
        }
        self.stated_key = description.key.clone().or(self.stated_key.take());
        self.has_changed |= (&self.list, &self.stated_key) != (&before.0, &before.1);
        Ok(kept < before.0.len() && self.list.len() > kept)
    }

    /// It adds and widens columns as it must. Values that were read before that are then out of date.
    pub(super) fn read(&mut self, row: &str) -> Result<Values> {
        let members: Vec<Member<'_>> =
            members(row).map_err(|cause| Error::invalid(format!("A row is no JSON object: {cause}.")))?;
        let mut values = vec![None; self.list.len()];
        for (at, (name, value)) in members.iter().enumerate() {
            let slot = match self.list.get(at) {
                Some(column) if column.original == *name => at,
                _ => self.slot(name, |other| members.iter().any(|(own, _)| own == other))?,
            };
            values.resize(self.list.len(), None);
            values[slot] = Some(self.cell(slot, value)?);
        }
        Ok(values)
    }

    fn cell(&mut self, slot: usize, value: &str) -> Result<Cell> {
        let column = &mut self.list[slot];
        let text = match value.strip_prefix('"').and_then(|own| own.strip_suffix('"')).filter(|own| !own.contains('\\'))
        {
            Some(plain) => plain.into(),
            None if value == "null" => return Ok(Cell::Null),
            None => as_text(value).ok_or_else(|| {
                Error::invalid(format!("A value of {} is not Unicode text. Mend it in the source.", column.name))
            })?,
        };
        if column.is_inferred {
            let seen = kind_of(value);
            // An export may know better than JSON can tell, for as long as the values bear it out.
            let is_borne_out = |known: &ValueType| match known {
                ValueType::Date | ValueType::Timestamp | ValueType::Binary | ValueType::Decimal(..) => {
                    self.rules.parse(*known, &text).is_some()
                }
                _ => false,
            };
            let kind = column.kind.filter(is_borne_out).or(column.kind.map(|known| match (known.join(seen), &text) {
                (ValueType::Double, long) if long.parse::<i64>().is_ok_and(|own| own.unsigned_abs() > 1 << 53) => {
                    ValueType::String
                }
                (ValueType::Date | ValueType::Timestamp | ValueType::Binary, _) => ValueType::String,
                (joined, _) => joined,
            }));
            self.has_changed |= kind != column.kind || kind.is_none();
            column.kind = kind.or(Some(seen));
        }
        let kind = column.kind.unwrap_or(ValueType::String);
        self.rules.parse(kind, &text).ok_or_else(|| {
            Error::invalid(format!(
                "The value \"{text:.60}\" of its column {name} is no {kind}. Give the action a type that holds it, as in types {{ {name} = {other} }}.",
                other = if text.parse::<f64>().is_ok() && kind != ValueType::Double { "double" } else { "string" },
                name = column.name
            ))
        })
    }
}
