//! A join whose two sides both change. It looks only at the keys that the changes have.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use datafusion::common::{HashMap, HashSet, JoinType};
use datafusion::error::Result;

use super::matching::Matcher;
use super::operator::{Delta, Operator, Turn};
use super::rows::{Bag, Codec, Counts};

type Keys = HashSet<Vec<u8>>;

struct Side {
    schema: SchemaRef,
    codec: Codec,
    by_key: HashMap<Vec<u8>, Counts>,
}

pub(super) struct Join {
    matcher: Matcher,
    sides: [Side; 2],
    bytes: usize,
}

impl Join {
    pub(super) fn new(matcher: Matcher, inputs: [&SchemaRef; 2]) -> Result<Self> {
        let [left, right] = inputs.map(|schema| {
            Codec::of(schema).map(|codec| Side { schema: Arc::clone(schema), codec, by_key: HashMap::new() })
        });
        Ok(Self { matcher, sides: [left?, right?], bytes: 0 })
    }

    fn keys(&self, side: usize, delta: &Delta, keys: &mut Keys) -> Result<()> {
        for (rows, _) in delta.parts() {
            keys.extend(self.matcher.keys_of(side, rows)?.0.iter().map(Vec::from));
        }
        Ok(())
    }

    fn rows(&self, side: usize, keys: &Keys) -> Result<RecordBatch> {
        let Side { schema, codec, by_key } = &self.sides[side];
        codec.batch(schema, keys.iter().filter_map(|key| by_key.get(key)).flat_map(|rows| rows.sorted(1)))
    }

    fn store(&mut self, side: usize, delta: &Delta) -> Result<()> {
        for (rows, sign) in delta.parts() {
            let ((keys, _), Side { codec, by_key, .. }) = (self.matcher.keys_of(side, rows)?, &mut self.sides[side]);
            for (key, row) in keys.iter().zip(codec.encode(rows.columns(), rows.num_rows())?.iter()) {
                let own = by_key.entry_ref(key).or_default();
                self.bytes = self.bytes.saturating_add_signed(own.add(row, sign));
                if own.is_empty() {
                    by_key.remove(key);
                }
            }
        }
        Ok(())
    }

    fn join(&self, [left, right]: [RecordBatch; 2]) -> Result<RecordBatch> {
        let (side, indexed, others) =
            if left.num_rows() < right.num_rows() { (0, left, right) } else { (1, right, left) };
        self.matcher.join(&mut self.matcher.index(side, indexed)?, &others)
    }

    /// Each side's changes meet the other side as it is by then.
    fn inner(&mut self, inputs: Vec<Delta>) -> Result<Delta> {
        let (mut added, mut removed) = (Vec::new(), Vec::new());
        for (side, delta) in inputs.into_iter().enumerate().filter(|(_, delta)| !delta.is_empty()) {
            let mut keys = Keys::new();
            self.keys(side, &delta, &mut keys)?;
            self.store(side, &delta)?;
            let other = self.rows(1 - side, &keys)?;
            let own = delta.map(|rows| {
                let mut sides = [rows.clone(), other.clone()];
                sides.rotate_left(side);
                self.join(sides)
            })?;
            added.extend(own.added);
            removed.extend(own.removed);
        }
        Delta::of_parts(&self.matcher.schema, added, removed)
    }

    /// A row's lack of a partner depends on all rows of its key, so those are joined before and after.
    fn outer(&mut self, inputs: &[Delta]) -> Result<Delta> {
        let mut keys = Keys::new();
        inputs.iter().enumerate().try_for_each(|(side, delta)| self.keys(side, delta, &mut keys))?;
        let before = self.join([self.rows(0, &keys)?, self.rows(1, &keys)?])?;
        inputs.iter().enumerate().try_for_each(|(side, delta)| self.store(side, delta))?;
        Bag::net(&self.matcher.schema, &Delta::new(self.join([self.rows(0, &keys)?, self.rows(1, &keys)?])?, before))
    }
}

impl Operator for Join {
    fn step(&mut self, _: &Turn<'_>, inputs: Vec<Delta>) -> Result<Delta> {
        match self.matcher.join_type {
            _ if inputs.iter().all(Delta::is_empty) => Ok(Delta::default()),
            JoinType::Inner => self.inner(inputs),
            _ => self.outer(&inputs),
        }
    }

    fn bytes(&self) -> usize {
        self.bytes
    }
}
