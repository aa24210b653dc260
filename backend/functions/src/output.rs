//! The values that functions give, as columns.

use std::sync::Arc;

use arrow::array::{
    ArrayRef, BinaryArray, BooleanArray, Float64Array, Int64Array, StringArray, TimestampMicrosecondArray,
};
use arrow::datatypes::DataType;
use limna_formats::moving::{MovingType, lists, number_column, offsets, point_column};
use limna_formats::{list_of, time_type};
use limna_model::Result;
use limna_motion::trips::{Built, Position};

use crate::geometry::Wkb;

pub(crate) trait Output: Sized {
    fn data_type() -> DataType;
    fn column(values: Vec<Option<Self>>) -> Result<ArrayRef>;
}

/// Microseconds since 1970.
#[derive(Clone, Copy)]
pub(crate) struct Time(pub(crate) i64);

macro_rules! output {
    ($type:ty, $data_type:expr, $column:expr) => {
        impl Output for $type {
            fn data_type() -> DataType {
                $data_type
            }

            fn column(values: Vec<Option<Self>>) -> Result<ArrayRef> {
                let column: fn(Vec<Option<Self>>) -> Result<ArrayRef> = $column;
                column(values)
            }
        }
    };
}

output!(f64, DataType::Float64, |values| Ok(Arc::new(Float64Array::from(values))));
output!(i64, DataType::Int64, |values| Ok(Arc::new(Int64Array::from(values))));
output!(bool, DataType::Boolean, |values| Ok(Arc::new(BooleanArray::from(values))));
output!(String, DataType::Utf8, |values| {
    check_bytes(values.iter().flatten().map(String::len).sum())?;
    Ok(Arc::new(StringArray::from(values)))
});
output!(Wkb, DataType::Binary, |values| {
    check_bytes(values.iter().flatten().map(|wkb| wkb.0.len()).sum())?;
    Ok(Arc::new(values.into_iter().map(|wkb| Some(wkb?.0)).collect::<BinaryArray>()))
});
output!(Time, time_type(), |values| {
    let times: TimestampMicrosecondArray = values.into_iter().map(|time| Some(time?.0)).collect();
    Ok(Arc::new(times.with_data_type(time_type())))
});
output!(Built<Position>, MovingType::Point.data_type(), |values| point_column(&or_empty(values)));
output!(Built<f64>, MovingType::Number.data_type(), |values| number_column(&or_empty(values)));

fn check_bytes(bytes: usize) -> Result<()> {
    let too_many =
        |_| limna_model::Error::invalid("One batch of its results is over 2 GiB. Ask for fewer rows at a time.");
    i32::try_from(bytes).map(drop).map_err(too_many)
}

fn or_empty<T: Default>(values: Vec<Option<T>>) -> Vec<T> {
    values.into_iter().map(Option::unwrap_or_default).collect()
}

impl<T: Output> Output for Option<T> {
    fn data_type() -> DataType {
        T::data_type()
    }

    fn column(values: Vec<Option<Self>>) -> Result<ArrayRef> {
        T::column(values.into_iter().map(Option::flatten).collect())
    }
}

impl<T: Output> Output for Vec<T> {
    fn data_type() -> DataType {
        list_of(T::data_type())
    }

    fn column(values: Vec<Option<Self>>) -> Result<ArrayRef> {
        let (offsets, nulls) = (
            offsets(values.iter().map(|list| list.as_ref().map_or(0, Vec::len)))?,
            values.iter().map(Option::is_some).collect(),
        );
        lists(&offsets, T::column(values.into_iter().flatten().flatten().map(Some).collect())?, Some(nulls))
    }
}

/// Declares a struct that SQL sees with the same members.
macro_rules! record {
    ($name:ident { $($member:ident: $type:ty),+ $(,)? }) => {
        struct $name { $($member: $type),+ }

        impl $name {
            fn fields() -> arrow::datatypes::Fields {
                vec![$(arrow::datatypes::Field::new(stringify!($member), <$type as $crate::output::Output>::data_type(), true)),+].into()
            }
        }

        impl $crate::output::Output for $name {
            fn data_type() -> arrow::datatypes::DataType {
                arrow::datatypes::DataType::Struct(Self::fields())
            }

            fn column(values: Vec<Option<Self>>) -> limna_model::Result<arrow::array::ArrayRef> {
                let nulls = values.iter().map(Option::is_some).collect();
                $(let mut $member = Vec::with_capacity(values.len());)+
                for value in values {
                    match value {
                        Some(value) => { $($member.push(Some(value.$member));)+ }
                        None => { $($member.push(None);)+ }
                    }
                }
                let members = vec![$(<$type as $crate::output::Output>::column($member)?),+];
                let array = arrow::array::StructArray::try_new(Self::fields(), members, Some(nulls));
                Ok(std::sync::Arc::new(limna_model::Context::or_bug(array)?))
            }
        }
    };
}
pub(crate) use record;
