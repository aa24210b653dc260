//! The kinds of value that a setting can have.

use std::fmt;
use std::ops::Deref;
use std::time::Duration;

use serde::Deserialize;

use super::{Described, Shape};
use crate::{ColumnType, Format, MissingHour, RepeatedHour, Take, Zone};

/// Names with their values, in the order written.
pub type Entries<T> = Vec<(String, T)>;

#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
pub struct Sql(pub String);

impl Deref for Sql {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

/// A password or key as it was written: itself, or where to find it. It cannot be printed.
#[derive(Clone, PartialEq, Eq, Deserialize)]
pub struct Secret(String);

impl Secret {
    pub fn as_written(&self) -> &str {
        &self.0
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("***")
    }
}

/// Text, such as a URL, of which only the parts that a provider fills in are secret.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
pub struct WithSecrets(pub Secret);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
pub struct Bytes(pub u64);

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(untagged)]
pub enum Either<A, B> {
    Single(A),
    Block(B),
}

macro_rules! described {
    ($($kind:ty => $shape:expr,)*) => {$(
        impl Described for $kind {
            fn shape() -> Shape {
                $shape
            }
        }
    )*};
}

described! {
    String => Shape::Text,
    char => Shape::Character,
    Sql => Shape::Sql,
    Secret => Shape::Secret,
    WithSecrets => Shape::Secret,
    bool => Shape::Flag,
    u32 => Shape::Count,
    f64 => Shape::Number,
    Duration => Shape::Duration,
    Bytes => Shape::Size,
    Zone => Shape::Choice(Zone::ALL.map(Zone::name).into()),
    Format => Shape::Choice(Format::ALL.map(Format::name).into()),
    ColumnType => Shape::Choice(ColumnType::ALL.map(ColumnType::name).into()),
    RepeatedHour => Shape::Choice(RepeatedHour::ALL.map(RepeatedHour::name).into()),
    MissingHour => Shape::Choice(MissingHour::ALL.map(MissingHour::name).into()),
    Take => Shape::Choice(Take::ALL.map(Take::name).into()),
}

impl<T: Described> Described for Option<T> {
    fn shape() -> Shape {
        Shape::Optional(Box::new(T::shape()))
    }
}

impl<T: Described> Described for Vec<T> {
    fn shape() -> Shape {
        Shape::List(Box::new(T::shape()))
    }
}

impl<T: Described> Described for Entries<T> {
    fn shape() -> Shape {
        Shape::Entries(Box::new(T::shape()))
    }
}

impl<A: Described, B: Described> Described for Either<A, B> {
    fn shape() -> Shape {
        Shape::Either(Box::new(A::shape()), Box::new(B::shape()))
    }
}

blocks! {
    /// For a type that has no settings of its own.
    pub struct Nothing {}

    pub struct Condition {
        /// The condition.
        expression: Sql,
        /// Shown when the condition decides something.
        description: Option<String>,
    }
}
