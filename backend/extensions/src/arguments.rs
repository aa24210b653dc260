use std::sync::Arc;

use arrow::array::{ArrayRef, UInt32Array};
use arrow::compute::take;

use crate::Result;

/// What a function is called with, for a batch of rows.
#[derive(Clone, Copy, Debug)]
pub struct Arguments<'a> {
    pub(crate) values: &'a [ArrayRef],
    pub(crate) rows: usize,
}

impl<'a> Arguments<'a> {
    /// How many values the result must have.
    pub fn rows(self) -> usize {
        self.rows
    }

    /// The argument at that place, from 0, with a value for each row.
    pub fn column(self, place: usize) -> Result<ArrayRef> {
        let values = self.values.get(place).ok_or("It asks for an argument that it was not given.")?;
        let repeated = || Ok(take(values, &UInt32Array::from_value(0, self.rows), None)?);
        if values.len() == self.rows { Ok(Arc::clone(values)) } else { repeated() }
    }

    /// All of them. A constant has only one value here, so that a large one need be prepared only once.
    pub fn as_given(self) -> &'a [ArrayRef] {
        self.values
    }
}
