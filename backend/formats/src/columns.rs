//! A table's columns as the decoder sees them, and which of an input's columns is which.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use limna_model::names::{column_name, free_name};
use limna_model::{ColumnSetting, DecodeSettings, Error, Result, Take, stored};

use crate::kind::Kind;
use crate::limits::MAX_COLUMNS;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    Id,
    Time,
    Lon,
    Lat,
}

impl Role {
    /// In the order of [`limna_model::MovingPoint::columns`].
    pub(crate) const ALL: [Self; 4] = [Self::Id, Self::Time, Self::Lon, Self::Lat];

    fn kind(self) -> Option<Kind> {
        match self {
            Self::Id => None,
            Self::Time => Some(Kind::Timestamp),
            Self::Lon | Self::Lat => Some(Kind::Double),
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Column {
    pub(crate) name: String,
    original: String,
    pub(crate) kind: Kind,
    pub(crate) role: Option<Role>,
    is_fixed: bool,
    /// Numbers that mean "not available".
    pub(crate) nulls: Vec<f64>,
}

impl Column {
    fn from_field(field: &Field) -> Self {
        let is_untyped = field.metadata().contains_key(stored::UNTYPED);
        let kind = if is_untyped { Kind::Unknown } else { Kind::of(field.data_type()) };
        Self {
            name: field.name().clone(),
            original: original_name(field).to_owned(),
            kind,
            role: None,
            is_fixed: false,
            nulls: Vec::new(),
        }
    }

    pub(crate) fn field(&self) -> Field {
        let mut properties = HashMap::new();
        if self.original != self.name {
            properties.insert(stored::ORIGINAL_NAME.to_owned(), self.original.clone());
        }
        if self.kind == Kind::Unknown {
            properties.insert(stored::UNTYPED.to_owned(), "true".to_owned());
        }
        Field::new(&self.name, self.kind.data_type(), true).with_metadata(properties)
    }

    /// Whether a value that does not fit costs its record rather than widening the column.
    pub(crate) fn is_strict(&self) -> bool {
        self.is_fixed || self.kind == Kind::Text || !self.kind.can_widen()
    }

    /// Moves on to a wider type, since a value of `other` did not fit.
    pub(crate) fn widen_for(&mut self, other: &Kind) {
        let joined = self.kind.join(other);
        // As doubles, the ids 1.1 and 1.10 would be one object.
        let is_usable = joined != self.kind && !(self.role == Some(Role::Id) && joined == Kind::Double);
        self.kind = if is_usable { joined } else { Kind::Text };
    }

    /// A stored type is kept even where the settings now differ: only a rebuild could honour them.
    fn apply(&mut self, settings: &DecodeSettings) {
        let setting = settings.decoding.columns.iter().find(|setting| setting.name == self.name);
        let roles = settings.roles.iter().flat_map(|roles| Role::ALL.into_iter().zip(roles.columns()));
        self.role = roles.filter(|(_, name)| *name == self.name).map(|(role, _)| role).next_back();
        self.nulls = setting.map(|setting| setting.nulls.clone()).unwrap_or_default();
        if self.kind.is_open() && setting.and_then(|own| own.making.as_ref()?.take) == Some(Take::Geometry) {
            self.kind = Kind::Other(DataType::Binary);
        }
        let by_role = self.role.and_then(Role::kind);
        let is_firm = by_role.is_some() || setting.is_some_and(|setting| !setting.widen);
        if let Some(wanted) = by_role.or_else(|| Some(setting?.column_type?.into())) {
            if self.kind.join(&wanted) == wanted && (self.kind.is_open() || self.role.is_some()) {
                self.kind = wanted.clone();
            }
            self.is_fixed = is_firm && self.kind == wanted;
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Columns {
    pub(crate) list: Vec<Column>,
    pub(crate) settings: DecodeSettings,
}

impl Columns {
    pub(crate) fn new(table: &Schema, settings: &DecodeSettings) -> Self {
        let visible = table.fields().iter().filter(|field| !stored::is_hidden(field.name()));
        let mut list: Vec<Column> = visible.map(|field| Column::from_field(field)).collect();
        list.iter_mut().for_each(|column| column.apply(settings));
        Self { list, settings: settings.clone() }
    }

    pub(crate) fn schema(&self) -> SchemaRef {
        Arc::new(Schema::new(self.list.iter().map(Column::field).collect::<Vec<_>>()))
    }

    /// The column of that name, added if it is new.
    pub(crate) fn slot(&mut self, name: &str, original: &str) -> usize {
        self.list.iter().position(|column| column.name == name).unwrap_or_else(|| {
            let (name, original) = (name.to_owned(), original.to_owned());
            let mut column =
                Column { name, original, kind: Kind::Unknown, role: None, is_fixed: false, nulls: Vec::new() };
            column.apply(&self.settings);
            self.list.push(column);
            self.list.len() - 1
        })
    }

    /// Extends `slots` so that it gives a column of its own for each of the input's `originals`.
    pub(crate) fn resolve(&mut self, originals: &[String], slots: &mut Vec<usize>) -> Result<()> {
        let known = slots.len();
        if known == originals.len() {
            return Ok(());
        }
        let declared =
            self.settings.decoding.columns.iter().map(|s| (s.name.as_str(), s.from.as_deref().unwrap_or(&s.name)));
        let spellings: Vec<(&str, &str)> =
            declared.chain(self.list.iter().map(|column| (column.name.as_str(), column.original.as_str()))).collect();
        let plain_spellings: Vec<String> = spellings.iter().map(|(_, spelled)| column_name(spelled)).collect();
        let plain: Vec<String> =
            originals.iter().zip(1..).map(|(original, number)| plain_name(original, number)).collect();

        let mut names: Vec<Option<String>> = slots.iter().map(|&slot| Some(self.list[slot].name.clone())).collect();
        names.resize(originals.len(), None);
        // The surest matches go first, so that a looser one cannot take their column.
        for rule in 0..4 {
            for index in known..originals.len() {
                if names[index].is_some() {
                    continue;
                }
                let is_taken = |name: &str| names.iter().flatten().any(|taken| taken == name);
                let spelled_as = |matches: &dyn Fn(usize) -> bool| {
                    (0..spellings.len())
                        .find(|&at| matches(at) && !is_taken(spellings[at].0))
                        .map(|at| spellings[at].0.to_owned())
                };
                // The `Name` of a destination is not the `Name` of an origin, whichever of them an input has.
                let is_of_another_path =
                    |name: &str| spellings.iter().any(|(own, spelled)| *own == name && is_path(spelled));
                names[index] = match rule {
                    0 => spelled_as(&|at| spellings[at].1 == originals[index]),
                    _ if is_path(&originals[index]) => {
                        let is_free = |name: &String| !is_taken(name) && !is_of_another_path(name);
                        let free = || free_name(&plain[index], |name| !is_free(&name.to_owned()));
                        Some(path_names(&originals[index]).find(is_free).unwrap_or_else(free))
                    }
                    1 => spelled_as(&|at| plain_spellings[at] == plain[index]),
                    2 => Some(plain[index].clone()).filter(|name| !is_taken(name)),
                    _ => Some(free_name(&plain[index], is_taken)),
                };
            }
        }
        for (name, original) in names.iter().flatten().zip(originals).skip(known) {
            slots.push(self.slot(name, original));
        }
        if self.list.len() > MAX_COLUMNS {
            return Err(Error::invalid(format!(
                "the table would have more than {MAX_COLUMNS} columns. Leave some out, or use another name."
            )));
        }
        Ok(())
    }
}

/// As a reader of nested elements names its columns.
fn is_path(original: &str) -> bool {
    original.starts_with('/')
}

/// Its last step, then its last two, and so on. A step such as `id` says too little by itself.
fn path_names(path: &str) -> impl Iterator<Item = String> {
    let steps: Vec<&str> = path[1..].split('/').collect();
    let is_vague =
        ["id", "name", "type", "value", "ref", "code"].contains(&column_name(steps[steps.len() - 1]).as_str());
    let shortest = if is_vague { 2.min(steps.len()) } else { 1 };
    (shortest..=steps.len())
        .map(move |length| column_name(&steps[steps.len() - length..].join("_")))
        .filter(|name| !name.is_empty())
}

fn plain_name(original: &str, number: usize) -> String {
    Some(column_name(original)).filter(|name| !name.is_empty()).unwrap_or_else(|| format!("column_{number}"))
}

pub fn original_name(field: &Field) -> &str {
    field.metadata().get(stored::ORIGINAL_NAME).unwrap_or(field.name())
}

/// A column's type in the words of SQL and the configuration.
pub fn type_name(field: &Field) -> String {
    match Column::from_field(field).kind {
        Kind::Unknown => "empty".to_owned(),
        Kind::Other(DataType::Binary) => "binary".to_owned(),
        Kind::Other(DataType::Decimal128(precision, scale)) => format!("decimal({precision},{scale})"),
        Kind::Other(DataType::List(item)) => format!("list of {}", type_name(&item)),
        Kind::Other(own @ DataType::Struct(_)) => {
            crate::moving::MovingType::of(&own).map_or("struct", |kind| kind.name()).to_owned()
        }
        Kind::Other(DataType::Map(..)) => "map".to_owned(),
        Kind::Other(number) if number.is_numeric() => crate::ddl_name(&number),
        kind => kind.column_type().map_or_else(|| kind.data_type().to_string().to_lowercase(), |t| t.name().to_owned()),
    }
}

/// Spells out the columns that were found, for the configuration.
pub fn column_settings(schema: &Schema, settings: &DecodeSettings) -> Vec<ColumnSetting> {
    let setting = |column: Column| ColumnSetting {
        widen: !column.is_fixed,
        column_type: column.kind.column_type(),
        from: Some(column.original).filter(|original| *original != column.name),
        making: settings.decoding.columns.iter().find(|own| own.name == column.name).and_then(|own| own.making.clone()),
        nulls: column.nulls,
        name: column.name,
    };
    Columns::new(schema, settings).list.into_iter().map(setting).collect()
}

/// The columns that the settings declare, for a table that has no rows yet.
pub fn declared_schema(settings: &DecodeSettings) -> SchemaRef {
    let mut columns = Columns::new(&Schema::empty(), settings);
    let roles = settings.roles.iter().flat_map(|roles| roles.columns());
    for name in settings.decoding.columns.iter().map(|setting| setting.name.as_str()).chain(roles) {
        columns.slot(name, name);
    }
    columns.schema()
}

/// The visible columns of both schemas, each with a type that holds the values of both.
pub fn merge_schemas(first: &Schema, second: &Schema) -> Result<SchemaRef> {
    let mut merged = Columns::new(first, &DecodeSettings::default());
    for other in Columns::new(second, &DecodeSettings::default()).list {
        let slot = merged.slot(&other.name, &other.original);
        let column = &mut merged.list[slot];
        let joined = column.kind.join(&other.kind);
        if [&column.kind, &other.kind].into_iter().any(|kind| *kind != joined && !kind.can_widen()) {
            return Err(mismatch(column, &other.kind));
        }
        column.kind = joined;
    }
    Ok(merged.schema())
}

pub(crate) fn mismatch(column: &Column, other: &Kind) -> Error {
    let (has, gets) = (type_name(&column.field()), type_name(&Field::new("", other.data_type(), true)));
    Error::invalid(format!(
        "the column {} is {has} in the table but {gets} here, and neither can become the other. Use another name.",
        column.name
    ))
}
