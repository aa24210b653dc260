//! Gathers what a program adds, and hands each kind to the crate that calls it.

use std::collections::HashSet;

use limna_extensions::host::{self, Registered};
use limna_model::settings::{
    self, ActionSettings, AddedEnds, AddedTable, ConnectionSettings, Described, ObjectSettings, Shape, Type, add_types,
};
use limna_model::{Error, Result};

use crate::{Action, Connection, DataObject, Extractor, Format, Function, Settings, Transformer};

/// All that a program adds. A type's `name` is what its `type` is written as, and `description` is shown in the forms.
#[derive(Default)]
pub struct Extensions {
    connections: Vec<Registered<dyn Connection>>,
    data_objects: Vec<Registered<dyn DataObject>>,
    actions: Vec<Registered<dyn Action>>,
    transformers: Vec<Registered<dyn Transformer>>,
    formats: Vec<Box<dyn Format>>,
    functions: Vec<(&'static str, Box<dyn Function>)>,
    extractors: Vec<Box<dyn Extractor>>,
}

impl Extensions {
    #[must_use]
    pub fn with_connection<T: Connection + Settings>(mut self, name: &'static str, description: &'static str) -> Self {
        self.connections.push(Registered::new::<T>(name, description, |own| Box::new(own)));
        self
    }

    /// If it is written at all, rows are only appended to it.
    #[must_use]
    pub fn with_data_object<T: DataObject + Settings>(mut self, name: &'static str, description: &'static str) -> Self {
        self.data_objects.push(Registered::new::<T>(name, description, |own| Box::new(own)));
        self
    }

    /// A data object that does all that a [`crate::Writing`] can ask, and so can be overwritten, merged into and keep a history.
    ///
    /// It also has the settings `table.primaryKey`, `saveMode`, `partitions` and `allowSchemaEvolution`.
    #[must_use]
    pub fn with_table<T: DataObject + Settings>(mut self, name: &'static str, description: &'static str) -> Self {
        let table = Registered::<dyn DataObject>::new::<T>(name, description, |own| Box::new(own));
        self.data_objects.push(table.with::<AddedTable>());
        self
    }

    /// It also has the settings `inputIds` and `outputIds`.
    #[must_use]
    pub fn with_action<T: Action + Settings>(mut self, name: &'static str, description: &'static str) -> Self {
        let action = Registered::<dyn Action>::new::<T>(name, description, |own| Box::new(own));
        self.actions.push(action.with::<AddedEnds>());
        self
    }

    #[must_use]
    pub fn with_transformer<T: Transformer + Settings>(
        mut self,
        name: &'static str,
        description: &'static str,
    ) -> Self {
        self.transformers.push(Registered::new::<T>(name, description, |own| Box::new(own)));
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

    /// For the whole process, before a lake is opened.
    pub(crate) fn install(self) -> Result<()> {
        let types = [
            described::<ConnectionSettings, _>(&self.connections)?,
            described::<ObjectSettings, _>(&self.data_objects)?,
            described::<ActionSettings, _>(&self.actions)?,
            described::<settings::Transformer, _>(&self.transformers)?,
        ];
        add_types(types.concat());
        host::CONNECTIONS.set(self.connections)?;
        host::FUNCTIONS.set(self.functions)?;
        host::EXTRACTORS.set(self.extractors)?;
        limna_formats::ADDED_FORMATS.set(self.formats)?;
        limna_connectors::object::ADDED_OBJECTS.set(self.data_objects)?;
        limna_transform::ADDED_ACTIONS.set(self.actions)?;
        limna_transform::ADDED_TRANSFORMERS.set(self.transformers)
    }
}

/// Each with the title of the family that `Around` has. Fails for a name that would mean two things.
fn described<Around: Described, T: ?Sized>(added: &[Registered<T>]) -> Result<Vec<(&'static str, Type)>> {
    let Shape::Block(settings::Block { settings: shared, family: Some(family), .. }) = Around::shape() else {
        return Err(Error::internal("a block has no types"));
    };
    let mut names: HashSet<String> = family.types().iter().map(|own| own.name.to_lowercase()).collect();
    let check = |own: &Registered<T>| {
        let Type { name, settings, .. } = &own.described;
        let mut keys: HashSet<&str> = shared.iter().map(|own| own.key.as_str()).chain(["type"]).collect();
        let fault = match settings.iter().find(|own| !keys.insert(&own.key)) {
            Some(taken) => format!("has the setting {}, which Limna gives it too", taken.key),
            None if name.is_empty() || !name.chars().all(|own| own.is_ascii_alphanumeric()) => {
                "has more than letters and digits in its name".to_owned()
            }
            None if !names.insert(name.to_lowercase()) => "has the name of another".to_owned(),
            None => return Ok((family.title, own.described.clone())),
        };
        Err(Error::invalid(format!("The added type \"{name}\" {fault}. Rename that.")))
    };
    added.iter().map(check).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Context, Plan};

    limna_model::blocks! {
        pub struct Named {
            /// A step has this already.
            name: String,
        }
    }

    impl Transformer for Named {
        fn apply(&self, _: &mut Plan<'_>) -> crate::Result<()> {
            Ok(())
        }
    }

    impl Connection for Named {
        fn test(&self, _: &Context) -> crate::Result<String> {
            Ok(self.name.clone())
        }
    }

    #[test]
    fn a_name_that_would_mean_two_things_is_refused() {
        let refusal = |extensions: Extensions| extensions.install().unwrap_err().message;
        let none = Extensions::default;
        assert!(refusal(none().with_transformer::<Named>("Own", "")).contains("has the setting name"));
        assert!(refusal(none().with_connection::<Named>("kafkaConnection", "")).contains("the name of another"));
        assert!(refusal(none().with_connection::<Named>("my.Own", "")).contains("letters and digits"));
    }
}
