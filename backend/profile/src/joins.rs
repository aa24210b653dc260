//! Finds columns of different tables that have the same values, from a sample of each.

use std::collections::HashMap;

use limna_model::names::column_name;
use limna_model::wire::SuggestedJoin;
use serde::{Deserialize, Serialize};

use crate::Column;
use crate::counts::SAMPLED;
use crate::values::{Kind, Value};

const LEAST_SHARED: usize = 3;
const LEAST_SHARE: f64 = 0.5;
/// Fewer values than this are a category, unless they are a key.
const MANY: usize = 20;
/// Counts and codes below this are in any table.
const TELLING_NUMBER: i128 = 100_000;
const PER_OBJECT: usize = 20;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Signature {
    pub column: String,
    /// Ascending.
    sample: Vec<u32>,
    distinct: u64,
    is_unique: bool,
    is_small_number: bool,
}

impl Signature {
    pub(crate) fn of(column: &Column) -> Option<Self> {
        let (distinct, sample) = (column.counts.distinct().0, &column.counts.sample);
        (matches!(column.kind, Kind::Integer | Kind::Text) && sample.len() >= LEAST_SHARED).then(|| Self {
            column: column.name.clone(),
            sample: sample.iter().copied().collect(),
            distinct,
            is_unique: distinct * 100 >= column.values * 97,
            is_small_number: matches!(column.counts.range()[0], Some(Value::Integer(least)) if *least < TELLING_NUMBER),
        })
    }

    /// Up to this hash, the sample has all its values.
    fn known_through(&self) -> u32 {
        self.sample.get(SAMPLED - 1).copied().unwrap_or(u32::MAX)
    }
}

#[derive(Clone, Copy)]
pub struct JoinColumn<'a> {
    pub object: &'a str,
    pub signature: &'a Signature,
    /// It is declared to identify something.
    pub is_key: bool,
}

impl JoinColumn<'_> {
    /// As `ship_id` names `ships`, or their `id`.
    fn names(&self, other: &Self) -> bool {
        let (own, theirs) = (column_name(&self.signature.column), column_name(&other.signature.column));
        let table = column_name(other.object);
        let thing = table.rsplit('_').next().unwrap_or_default().trim_end_matches('s');
        (own == theirs && own != "id") || (thing.len() > 2 && own.contains(thing) && own.ends_with(&theirs))
    }
}

/// For each of `wanted` the others that it could be joined to, the best of each object first.
pub fn suggest_joins(wanted: &[JoinColumn<'_>], all: &[JoinColumn<'_>]) -> Vec<SuggestedJoin> {
    let mut holders: HashMap<u32, Vec<usize>> = HashMap::new();
    for (index, column) in wanted.iter().enumerate() {
        column.signature.sample.iter().for_each(|&hash| holders.entry(hash).or_default().push(index));
    }
    let mut by_object: HashMap<&str, Vec<(f64, SuggestedJoin)>> = HashMap::new();
    let best_first = |joins: &mut Vec<(f64, SuggestedJoin)>| {
        joins.sort_by(|a, b| {
            b.0.total_cmp(&a.0).then_with(|| (&a.1.column, &a.1.other_object).cmp(&(&b.1.column, &b.1.other_object)))
        });
        joins.truncate(PER_OBJECT);
    };
    let (mut shared, mut met) = (vec![0; wanted.len()], Vec::new());
    for other in all {
        for &index in other.signature.sample.iter().filter_map(|hash| holders.get(hash)).flatten() {
            met.extend((shared[index] == 0).then_some(index));
            shared[index] += 1;
        }
        for index in met.drain(..) {
            let Some(join) = judge(&wanted[index], other, std::mem::take(&mut shared[index])) else { continue };
            let joins = by_object.entry(wanted[index].object).or_default();
            joins.push(join);
            if joins.len() > 4 * PER_OBJECT {
                best_first(joins);
            }
        }
    }
    let mut by_object: Vec<_> = by_object.into_iter().collect();
    by_object.sort_by_key(|(object, _)| *object);
    by_object.iter_mut().for_each(|(_, joins)| best_first(joins));
    by_object.into_iter().flat_map(|(_, joins)| joins).map(|(_, join)| join).collect()
}

fn judge(own: &JoinColumn<'_>, other: &JoinColumn<'_>, shared: usize) -> Option<(f64, SuggestedJoin)> {
    let through = own.signature.known_through().min(other.signature.known_through());
    let [share, other_share] =
        [own, other].map(|side| shared as f64 / side.signature.sample.partition_point(|&hash| hash <= through) as f64);
    let has_key = [own, other].iter().any(|side| side.is_key || side.signature.is_unique);
    let is_sound = own.object != other.object
        && shared >= LEAST_SHARED
        && share.max(other_share) >= LEAST_SHARE
        && (has_key || own.signature.distinct.min(other.signature.distinct) >= MANY as u64);
    let is_named_alike = is_sound && (own.names(other) || other.names(own));
    let may_be_chance = own.signature.is_small_number || other.signature.is_small_number;
    (is_sound && (!may_be_chance || (is_named_alike && has_key))).then(|| {
        let join = SuggestedJoin {
            object: own.object.to_owned(),
            column: own.signature.column.clone(),
            other_object: other.object.to_owned(),
            other_column: other.signature.column.clone(),
            share,
            other_share,
            is_estimate: through < u32::MAX,
        };
        (share + other_share + f64::from(u8::from(has_key) + u8::from(is_named_alike)), join)
    })
}
