//! `GROUP BY`, which looks only at the groups that change.

use std::sync::Arc;

use arrow::compute::cast;
use arrow::datatypes::SchemaRef;
use datafusion::common::HashMap;
use datafusion::error::Result;

use super::operator::{Delta, Expression, Operator, Turn, batch, evaluate, only};
use super::rows::{Codec, ENTRY_BYTES};
use super::tally::Tally;

#[derive(Default)]
struct Group {
    key: Box<[u8]>,
    rows: i64,
    /// The values that the result has for it.
    shown: Option<Box<[u8]>>,
    is_touched: bool,
}

pub(super) struct Aggregate {
    keys: Vec<Expression>,
    tallies: Vec<Tally>,
    schema: SchemaRef,
    key_codec: Codec,
    value_codec: Codec,
    numbers: HashMap<Box<[u8]>, usize>,
    groups: Vec<Group>,
    unused: Vec<usize>,
    touched: Vec<usize>,
    key_bytes: usize,
}

impl Aggregate {
    pub(super) fn new(
        keys: Vec<Expression>,
        tallies: Vec<Tally>,
        input: &SchemaRef,
        schema: &SchemaRef,
    ) -> Result<Self> {
        let key_codec = Codec::new(keys.iter().map(|key| key.data_type(input)).collect::<Result<Vec<_>>>()?)?;
        let value_codec = Codec::new(schema.fields()[keys.len()..].iter().map(|field| field.data_type().clone()))?;
        let (schema, (numbers, groups, unused, touched, key_bytes)) = (Arc::clone(schema), Default::default());
        let mut aggregate =
            Self { keys, tallies, schema, key_codec, value_codec, numbers, groups, unused, touched, key_bytes };
        if aggregate.keys.is_empty() {
            // It has its one row even when there is no input.
            aggregate.touch(&[], 1)?;
        }
        Ok(aggregate)
    }

    fn touch(&mut self, key: &[u8], sign: i64) -> Result<usize> {
        let number = match self.numbers.get(key) {
            Some(&number) => number,
            None => {
                let number = self.unused.pop().unwrap_or(self.groups.len());
                self.groups.resize_with(self.groups.len().max(number + 1), Group::default);
                self.groups[number].key = key.into();
                self.numbers.insert(key.into(), number);
                self.key_bytes += 2 * (key.len() + ENTRY_BYTES);
                self.tallies.iter_mut().try_for_each(|tally| tally.start(number))?;
                number
            }
        };
        let group = &mut self.groups[number];
        group.rows += sign;
        self.touched.extend((!std::mem::replace(&mut group.is_touched, true)).then_some(number));
        Ok(number)
    }

    fn changes(&mut self) -> Result<Delta> {
        let (touched, types) = (std::mem::take(&mut self.touched), &self.schema.fields()[self.keys.len()..]);
        let values = self
            .tallies
            .iter_mut()
            .zip(types)
            .map(|(tally, field)| Ok(cast(&tally.values(&touched)?, field.data_type())?));
        let values = self.value_codec.encode(&values.collect::<Result<Vec<_>>>()?, touched.len())?;
        let (mut added, mut removed) = (Vec::new(), Vec::new());
        for (&number, values) in touched.iter().zip(values.iter()) {
            let group = &mut self.groups[number];
            let values = (group.rows > 0).then_some(values);
            group.is_touched = false;
            if group.shown.as_deref() != values {
                removed.extend(std::mem::replace(&mut group.shown, values.map(Box::from)).map(|old| (number, old)));
                added.extend(values.map(|values| (number, values)));
            }
        }
        let rows = |rows: Vec<(usize, &[u8])>| {
            let keys = self.key_codec.decode(rows.iter().map(|(number, _)| &self.groups[*number].key[..]))?;
            let values = self.value_codec.decode(rows.iter().map(|(_, values)| *values))?;
            batch(&self.schema, keys.into_iter().chain(values), rows.len())
        };
        let delta = Delta::new(rows(added)?, rows(removed.iter().map(|(number, old)| (*number, &old[..])).collect())?);
        for number in touched {
            if self.groups[number].rows == 0 {
                let key = std::mem::take(&mut self.groups[number].key);
                self.numbers.remove(&key);
                self.key_bytes -= 2 * (key.len() + ENTRY_BYTES);
                self.unused.push(number);
            }
        }
        Ok(delta)
    }
}

impl Operator for Aggregate {
    fn step(&mut self, turn: &Turn<'_>, inputs: Vec<Delta>) -> Result<Delta> {
        for (rows, sign) in only(inputs).parts() {
            let keys = self.key_codec.encode(&evaluate(&self.keys, rows)?, rows.num_rows())?;
            let groups = keys.iter().map(|key| self.touch(key, sign)).collect::<Result<Vec<_>>>()?;
            self.tallies.iter_mut().try_for_each(|tally| tally.update(rows, &groups, sign))?;
        }
        if turn.is_last && !self.touched.is_empty() { self.changes() } else { Ok(Delta::default()) }
    }

    fn bytes(&self) -> usize {
        self.key_bytes + self.tallies.iter().map(|tally| tally.bytes).sum::<usize>()
    }
}
