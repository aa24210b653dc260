//! The description of a setting.

use std::sync::{Arc, LazyLock, OnceLock};

use serde::{Deserialize, Serialize};

use super::{ActionSettings, ConnectionSettings, ObjectSettings, added_types};
use crate::wire::Section;

pub trait Described {
    fn shape() -> Shape;
}

/// What may be written for a setting.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(bound(deserialize = "'de: 'static"))]
pub enum Shape {
    Text,
    /// One ASCII character.
    Character,
    Sql,
    /// Text in which `###ENV#NAME###` and the like are filled in when it is used.
    Secret,
    Flag,
    /// A whole number from zero up.
    Count,
    Number,
    Duration,
    Size,
    Choice(Vec<&'static str>),
    Optional(Box<Shape>),
    List(Box<Shape>),
    /// A block whose keys are the user's own.
    Entries(Box<Shape>),
    /// A single value, or else a block.
    Either(Box<Shape>, Box<Shape>),
    Block(Block),
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Block {
    pub name: &'static str,
    pub settings: Vec<Setting>,
    /// An added type has none within it.
    #[serde(skip)]
    pub family: Option<Family>,
}

/// The types among which a block's `type` chooses.
#[derive(Clone, Debug)]
pub struct Family {
    pub title: &'static str,
    /// Made on demand, since a transformer may hold a transformer.
    own: Arc<LazyLock<Vec<Type>>>,
    with_added: Arc<OnceLock<Vec<Type>>>,
}

impl Family {
    pub fn types(&self) -> &[Type] {
        let Some(added) = added_types() else { return &self.own };
        let added = added.iter().filter(|(title, _)| *title == self.title).map(|(_, own)| own);
        self.with_added.get_or_init(|| self.own.iter().chain(added).cloned().collect())
    }

    pub fn is_added(&self, type_name: &str) -> bool {
        self.own.iter().all(|own| own.name != type_name)
    }
}

impl Block {
    /// Those of the type, and then those that all types have.
    pub fn settings_of(&self, type_name: &str) -> impl Iterator<Item = &Setting> {
        let types = self.family.as_ref().map_or(&[][..], Family::types);
        let chosen = types.iter().find(|own| own.name == type_name || types.len() == 1);
        chosen.into_iter().flat_map(|chosen| &chosen.settings).chain(&self.settings)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Type {
    pub name: &'static str,
    pub description: &'static str,
    pub settings: Vec<Setting>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Setting {
    /// Of the struct that it is read into.
    pub field: &'static str,
    /// In camel case.
    pub key: String,
    pub description: &'static str,
    pub shape: Shape,
    /// As it would be written.
    pub default: Option<&'static str>,
    pub holds: Option<Holds>,
}

/// What a setting's text, or each text in its list, stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Holds {
    /// The id of a data object.
    Object,
    /// The id of a connection.
    Connection,
    Column,
    /// The name of an agent.
    Agent,
    /// The source of a program.
    Code,
}

impl Setting {
    pub fn new<T: Described>(
        field: &'static str,
        description: &'static str,
        default: Option<&'static str>,
        holds: Option<Holds>,
    ) -> Self {
        let field = field.trim_start_matches("r#");
        let mut words = field.split('_');
        let first = words.next().unwrap_or_default().to_owned();
        let key = words.fold(first, |key, word| {
            let (initial, rest) = word.split_at_checked(1).unwrap_or(("", word));
            key + &initial.to_uppercase() + rest
        });
        let key = key.replace("Cdc", "CDC").replace("SqlName", "SQLName");
        Self { field, key, description: description.trim(), shape: T::shape(), default, holds }
    }

    pub fn is_required(&self) -> bool {
        self.default.is_none()
            && match &self.shape {
                Shape::Optional(_) | Shape::Flag | Shape::List(_) | Shape::Entries(_) => false,
                Shape::Block(block) => block.family.is_some() || block.settings.iter().any(Self::is_required),
                _ => true,
            }
    }
}

impl Type {
    pub fn new<T: Described>(name: &'static str, description: &'static str) -> Self {
        let settings = if let Shape::Block(block) = T::shape() { block.settings } else { Vec::new() };
        Self { name, description: description.trim(), settings }
    }
}

impl Shape {
    /// Of each entry in a section.
    pub fn of(section: Section) -> &'static Self {
        static SHAPES: LazyLock<[Shape; 3]> =
            LazyLock::new(|| [ConnectionSettings::shape(), ObjectSettings::shape(), ActionSettings::shape()]);
        &SHAPES[section as usize]
    }

    pub fn block(name: &'static str, own: Vec<Setting>, shared: Vec<Self>) -> Self {
        let mut block = Block { name, ..Block::default() };
        for shape in shared {
            if let Self::Block(other) = shape {
                block.settings.extend(other.settings);
                block.family = block.family.or(other.family);
            }
        }
        block.settings.extend(own);
        Self::Block(block)
    }

    pub(super) fn family(title: &'static str, types: fn() -> Vec<Type>) -> Self {
        let family = Family { title, own: Arc::new(LazyLock::new(types)), with_added: Arc::default() };
        Self::Block(Block { name: title, settings: Vec::new(), family: Some(family) })
    }
}
