use std::any::TypeId;

use limna_model::settings::{AddedEnds, Described, Type};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{Action, Connection, DataObject, Extractor, Format, Function, Transformer};

/// A struct that `limna::settings!` has declared.
pub trait Settings: Described + DeserializeOwned {}

impl<T: Described + DeserializeOwned> Settings for T {}

pub(crate) struct Registered<T: ?Sized> {
    pub(crate) described: Type,
    pub(crate) of: TypeId,
    pub(crate) make: fn(&Value) -> serde_json::Result<Box<T>>,
}

/// All that a program adds. A type's `name` is what its `type` is written as, and `description` is shown in the forms.
#[derive(Default)]
pub struct Extensions {
    pub(crate) connections: Vec<Registered<dyn Connection>>,
    pub(crate) data_objects: Vec<Registered<dyn DataObject>>,
    pub(crate) actions: Vec<Registered<dyn Action>>,
    pub(crate) transformers: Vec<Registered<dyn Transformer>>,
    pub(crate) formats: Vec<Box<dyn Format>>,
    pub(crate) functions: Vec<(&'static str, Box<dyn Function>)>,
    pub(crate) extractors: Vec<Box<dyn Extractor>>,
}

impl Extensions {
    #[must_use]
    pub fn with_connection<T: Connection + Settings>(mut self, name: &'static str, description: &'static str) -> Self {
        let (described, of) = (Type::new::<T>(name, description), TypeId::of::<T>());
        self.connections.push(Registered { described, of, make: |values| Ok(Box::new(T::deserialize(values)?)) });
        self
    }

    #[must_use]
    pub fn with_data_object<T: DataObject + Settings>(mut self, name: &'static str, description: &'static str) -> Self {
        let (described, of) = (Type::new::<T>(name, description), TypeId::of::<T>());
        self.data_objects.push(Registered { described, of, make: |values| Ok(Box::new(T::deserialize(values)?)) });
        self
    }

    /// It also has the settings `inputIds` and `outputIds`.
    #[must_use]
    pub fn with_action<T: Action + Settings>(mut self, name: &'static str, description: &'static str) -> Self {
        let (mut described, of) = (Type::new::<T>(name, description), TypeId::of::<T>());
        described.settings.splice(..0, Type::new::<AddedEnds>("", "").settings);
        self.actions.push(Registered { described, of, make: |values| Ok(Box::new(T::deserialize(values)?)) });
        self
    }

    #[must_use]
    pub fn with_transformer<T: Transformer + Settings + 'static>(
        mut self,
        name: &'static str,
        description: &'static str,
    ) -> Self {
        let (described, of) = (Type::new::<T>(name, description), TypeId::of::<T>());
        self.transformers.push(Registered { described, of, make: |values| Ok(Box::new(T::deserialize(values)?)) });
        self
    }

    /// It is asked before those that are added later.
    #[must_use]
    pub fn with_format(mut self, format: impl Format) -> Self {
        self.formats.push(Box::new(format));
        self
    }

    /// It takes the place of Limna's function of that name. Several of one name are tried in the order that they are added.
    #[must_use]
    pub fn with_function(mut self, name: &'static str, function: impl Function) -> Self {
        self.functions.push((name, Box::new(function)));
        self
    }

    /// It is asked before those that are added later.
    #[must_use]
    pub fn with_extractor(mut self, extractor: impl Extractor) -> Self {
        self.extractors.push(Box::new(extractor));
        self
    }
}
