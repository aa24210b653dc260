//! Every setting of the configuration, declared once.
//!
//! A declaration gives both the struct that the engine reads and a [`Shape`], from which come validation, the
//! editor's forms and the reference page. A field's doc comment is its description for users.

/// Declares blocks of settings. `[name: Type]` after a struct's name takes in the settings of another block, and
/// `=> Column` after a field says what its text [`Holds`].
#[macro_export]
macro_rules! blocks {
    ($(
        $(#[doc = $about:literal])*
        pub struct $name:ident $([$shared:ident: $shared_type:ty])* {$(
            $(#[doc = $doc:literal])+
            $field:ident: $kind:ty $(= $default:literal)? $(=> $holds:ident)?,
        )*}
    )*) => {$(
        $(#[doc = $about])*
        #[derive(Clone, Debug, PartialEq, serde::Deserialize)]
        #[allow(unreachable_pub)]
        pub struct $name {
            $(#[serde(flatten)] pub $shared: $shared_type,)*
            $($(#[doc = $doc])+ pub $field: $kind,)*
        }

        impl $crate::settings::Described for $name {
            fn shape() -> $crate::settings::Shape {
                let own = vec![$($crate::settings::Setting::new::<$kind>(
                    stringify!($field),
                    concat!($($doc),+),
                    None$(.or(Some($default)))?,
                    None$(.or(Some($crate::settings::Holds::$holds)))?,
                )),*];
                let shared = vec![$(<$shared_type as $crate::settings::Described>::shape()),*];
                $crate::settings::Shape::block(stringify!($name), own, shared)
            }
        }
    )*};
}

/// Declares a block whose `type` picks its other settings. `+ Type` after its title holds those that a program adds.
macro_rules! family {
    (pub enum $name:ident: $title:literal $(+ $added:ty)? {
        $($(#[doc = $doc:literal])+ $variant:ident($kind:ty) = $written:literal,)*
    }) => {
        #[derive(Clone, Debug, PartialEq, serde::Deserialize)]
        #[serde(tag = "type")]
        pub enum $name {
            $($(#[doc = $doc])+ #[serde(rename = $written)] $variant(Box<$kind>),)*
            $(Added(Box<$added>),)?
        }

        impl $name {
            pub const TITLE: &'static str = $title;

            pub fn type_name(&self) -> &str {
                match self {
                    $(Self::$variant(_) => $written,)*
                    $(Self::Added(own) => <$added>::type_name(own),)?
                }
            }
        }

        impl $crate::settings::Described for $name {
            fn shape() -> $crate::settings::Shape {
                let types = || vec![$($crate::settings::Type::new::<$kind>($written, concat!($($doc),+))),*];
                $crate::settings::Shape::family($title, types)
            }
        }
    };
}

/// Declares a choice among fixed words.
macro_rules! choice {
    (pub enum $name:ident {$($variant:ident),*}) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Deserialize)]
        pub enum $name {$($variant),*}

        impl $crate::settings::Described for $name {
            fn shape() -> $crate::settings::Shape {
                $crate::settings::Shape::Choice(vec![$(stringify!($variant)),*])
            }
        }
    };
}

mod actions;
mod added;
mod connections;
mod file_options;
mod global;
mod hosting;
mod modes;
mod objects;
mod quality;
mod replication;
mod shape;
mod streaming;
mod transformers;
mod values;
mod views;

pub use actions::*;
pub use added::{Added, AddedAction, AddedEnds, AddedObject, AddedTable, add_types, added_types, learn_types};
pub use connections::*;
pub use file_options::*;
pub use global::*;
pub use hosting::*;
pub use modes::*;
pub use objects::*;
pub use quality::*;
pub use replication::*;
pub use shape::{Block, Described, Family, Holds, Setting, Shape, Type};
pub use streaming::*;
pub use transformers::*;
pub use values::*;
pub use views::*;
