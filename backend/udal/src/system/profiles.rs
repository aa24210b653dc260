//! The parts of each object's profile.

use limna_model::Result;
use limna_model::wire::{Bin, ColumnProfile, PathProfile, Profile, TopValue, TypeCount};
use limna_query::Source;

use super::listing::Column::{Flag, Integer, Number, Text, Time};
use super::listing::{Asked, Columns, by_object};
use crate::Lake;

async fn parts<T>(asked: Asked, of: fn(Profile) -> Vec<T>) -> Result<Vec<T>> {
    Ok(asked.lake.profile_of(asked.project(), asked.object(), asked.is_named).await?.map(of).unwrap_or_default())
}

/// Each with its column's name.
fn of_columns<T>(profile: Profile, of: fn(ColumnProfile) -> Vec<T>) -> Vec<(String, T)> {
    profile.columns.into_iter().flat_map(|column| std::iter::repeat(column.name.clone()).zip(of(column))).collect()
}

pub(super) fn extents(lake: &Lake) -> Source {
    const COLUMNS: Columns<(String, Profile)> = &[
        ("object", Text(|(id, _)| Some(id))),
        ("row_count", Integer(|(_, own)| Some(own.rows.cast_signed()))),
        ("first_time", Time(|(_, own)| Some(own.period?[0]))),
        ("last_time", Time(|(_, own)| Some(own.period?[1]))),
        ("west", Number(|(_, own)| Some(own.area?[0]))),
        ("south", Number(|(_, own)| Some(own.area?[1]))),
        ("east", Number(|(_, own)| Some(own.area?[2]))),
        ("north", Number(|(_, own)| Some(own.area?[3]))),
        ("version", Integer(|(_, own)| own.version)),
        ("profiled_at", Time(|(_, own)| Some(own.profiled_at))),
    ];
    by_object(lake, COLUMNS, |asked| parts(asked, |profile| vec![profile]))
}

pub(super) fn profiles(lake: &Lake) -> Source {
    const COLUMNS: Columns<(String, (u64, ColumnProfile))> = &[
        ("object", Text(|(id, _)| Some(id))),
        ("column_name", Text(|(_, (_, own))| Some(&own.name))),
        ("row_count", Integer(|(_, (rows, _))| Some(rows.cast_signed()))),
        ("null_count", Integer(|(_, (_, own))| Some(own.nulls.cast_signed()))),
        ("distinct_count", Integer(|(_, (_, own))| own.distinct.map(u64::cast_signed))),
        ("is_estimate", Flag(|(_, (_, own))| Some(own.distinct_is_estimate))),
        ("min", Text(|(_, (_, own))| own.min.as_deref())),
        ("max", Text(|(_, (_, own))| own.max.as_deref())),
    ];
    by_object(lake, COLUMNS, |asked| {
        parts(asked, |profile| std::iter::repeat(profile.rows).zip(profile.columns).collect())
    })
}

pub(super) fn histograms(lake: &Lake) -> Source {
    type Numbered = (i64, Bin);
    const COLUMNS: Columns<(String, (String, Numbered))> = &[
        ("object", Text(|(id, _)| Some(id))),
        ("column_name", Text(|(_, (column, _))| Some(column))),
        ("bin", Integer(|(_, (_, (place, _)))| Some(*place))),
        ("low", Text(|(_, (_, (_, bin)))| Some(&bin.low))),
        ("high", Text(|(_, (_, (_, bin)))| Some(&bin.high))),
        ("row_count", Integer(|(_, (_, (_, bin)))| Some(bin.rows.cast_signed()))),
    ];
    by_object(lake, COLUMNS, |asked| {
        parts(asked, |profile| of_columns(profile, |column| (1..).zip(column.histogram).collect()))
    })
}

pub(super) fn top_values(lake: &Lake) -> Source {
    const COLUMNS: Columns<(String, (String, TopValue))> = &[
        ("object", Text(|(id, _)| Some(id))),
        ("column_name", Text(|(_, (column, _))| Some(column))),
        ("value", Text(|(_, (_, top))| Some(&top.value))),
        ("row_count", Integer(|(_, (_, top))| Some(top.rows.cast_signed()))),
        ("is_estimate", Flag(|(_, (_, top))| Some(top.is_estimate))),
    ];
    by_object(lake, COLUMNS, |asked| parts(asked, |profile| of_columns(profile, |column| column.top_values)))
}

pub(super) fn paths(lake: &Lake) -> Source {
    type OfType = (PathProfile, TypeCount);
    const COLUMNS: Columns<(String, (String, OfType))> = &[
        ("object", Text(|(id, _)| Some(id))),
        ("column_name", Text(|(_, (column, _))| Some(column))),
        ("path", Text(|(_, (_, (own, _)))| Some(&own.path))),
        ("type", Text(|(_, (_, (_, kind)))| Some(&kind.name))),
        ("value_count", Integer(|(_, (_, (_, kind)))| Some(kind.values.cast_signed()))),
        ("parent_count", Integer(|(_, (_, (own, _)))| Some(own.chances.cast_signed()))),
    ];
    fn by_type(column: ColumnProfile) -> Vec<OfType> {
        column.paths.into_iter().flat_map(|own| std::iter::repeat(own.clone()).zip(own.types)).collect()
    }
    by_object(lake, COLUMNS, |asked| parts(asked, |profile| of_columns(profile, by_type)))
}
