//! One aggregate function, kept up for each group.

use std::collections::BTreeMap;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch, UInt32Array};
use arrow::compute::{SortOptions, take_arrays};
use arrow::datatypes::{DataType, Float64Type, Int64Type, SchemaRef};
use datafusion::common::{HashMap, ScalarValue};
use datafusion::error::Result;
use datafusion::logical_expr::Accumulator;
use datafusion::physical_expr::aggregate::{AggregateFunctionExpr, LoweredAggregate};

use super::exact_sum::ExactSum;
use super::operator::{Expression, evaluate};
use super::rows::{Codec, Counts, ENTRY_BYTES};

/// These hold no more as rows keep coming, though they cannot give one back.
const SKETCHES: [&str; 8] = ["sum", "avg", "approx_distinct", "bit_and", "bit_or", "bit_xor", "corr", "covar_samp"];

#[derive(Clone, Copy, PartialEq)]
enum Method {
    Count,
    WholeSum,
    Sum,
    Mean,
    Spread {
        is_sample: bool,
        is_root: bool,
    },
    /// The value of the row that sorts first, or last.
    Extreme {
        is_last: bool,
        skips_nulls: bool,
    },
    Sketch,
    /// It keeps the rows, and works out anew each group that changes.
    Anew,
}

#[derive(Default)]
struct Sums {
    count: i64,
    whole: i64,
    values: ExactSum,
    squares: ExactSum,
}

enum State {
    Sums(Sums),
    Sorted(BTreeMap<Box<[u8]>, i64>),
    Sketch(Box<dyn Accumulator>),
    Rows(Counts),
}

pub(super) struct Tally {
    function: std::sync::Arc<AggregateFunctionExpr>,
    filter: Option<Expression>,
    /// What it is ordered by, and then its arguments.
    columns: Vec<Expression>,
    order_count: usize,
    codec: Codec,
    method: Method,
    input_retracts: bool,
    /// By the group's number.
    states: Vec<State>,
    pub(super) bytes: usize,
}

impl Tally {
    pub(super) fn new(lowered: LoweredAggregate, input: &SchemaRef, input_retracts: bool) -> Result<Self> {
        let LoweredAggregate { aggregate: function, filter, order_bys } = lowered;
        let arguments = function.expressions();
        let types: Vec<DataType> = arguments.iter().map(|own| own.data_type(input)).collect::<Result<_>>()?;
        let (name, is_distinct) = (function.fun().name(), function.is_distinct());
        let method = match (name, &types[..]) {
            ("min" | "bool_and" | "max" | "bool_or", [_]) if order_bys.is_empty() => {
                Method::Extreme { is_last: matches!(name, "max" | "bool_or"), skips_nulls: true }
            }
            _ if is_distinct => Method::Anew,
            ("count", [_]) => Method::Count,
            ("sum", [DataType::Int64]) => Method::WholeSum,
            ("sum", [DataType::Float64]) => Method::Sum,
            ("avg", [DataType::Float64]) => Method::Mean,
            ("var" | "var_pop" | "stddev" | "stddev_pop", [DataType::Float64]) => {
                Method::Spread { is_sample: !name.ends_with("pop"), is_root: name.starts_with("stddev") }
            }
            ("first_value" | "last_value", [_]) => {
                Method::Extreme { is_last: name == "last_value", skips_nulls: function.ignore_nulls() }
            }
            _ if !input_retracts && order_bys.is_empty() && SKETCHES.contains(&name) => Method::Sketch,
            _ => Method::Anew,
        };
        let order =
            order_bys.iter().map(|own| Ok((own.expr.data_type(input)?, own.options))).collect::<Result<Vec<_>>>()?;
        let codec =
            Codec::sorting(order.into_iter().chain(types.into_iter().map(|own| (own, SortOptions::default()))))?;
        let (order_count, columns) =
            (order_bys.len(), order_bys.into_iter().map(|own| own.expr).chain(arguments).collect());
        Ok(Self { function, filter, columns, order_count, codec, method, input_retracts, states: Vec::new(), bytes: 0 })
    }

    /// Its name, if it must keep every row of its input.
    pub(super) fn hoards(&self) -> Option<&str> {
        let hoards =
            self.method == Method::Anew || (self.input_retracts && matches!(self.method, Method::Extreme { .. }));
        hoards.then(|| self.function.fun().name())
    }

    /// For a new group, which may have the number of one that has gone.
    pub(super) fn start(&mut self, group: usize) -> Result<()> {
        let state = match self.method {
            Method::Extreme { .. } => State::Sorted(BTreeMap::new()),
            Method::Sketch => State::Sketch(self.function.create_accumulator()?),
            Method::Anew => State::Rows(Counts::default()),
            _ => State::Sums(Sums::default()),
        };
        match self.states.get_mut(group) {
            Some(old) => *old = state,
            None => {
                self.bytes +=
                    size_of::<State>() + if let State::Sketch(sketch) = &state { sketch.size() } else { ENTRY_BYTES };
                self.states.push(state);
            }
        }
        Ok(())
    }

    pub(super) fn update(&mut self, rows: &RecordBatch, groups: &[usize], sign: i64) -> Result<()> {
        let (columns, passes) = (evaluate(&self.columns, rows)?, evaluate(self.filter.as_slice(), rows)?);
        let skips_nulls =
            !matches!(self.method, Method::Anew | Method::Sketch | Method::Extreme { skips_nulls: false, .. });
        let last = &columns[columns.len() - 1];
        let (passes, nulls) = (passes.first().map(AsArray::as_boolean), last.logical_nulls().filter(|_| skips_nulls));
        let counted = groups.iter().copied().enumerate().filter(|&(row, _)| {
            passes.is_none_or(|passes| passes.is_valid(row) && passes.value(row))
                && nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row))
        });
        match self.method {
            Method::Extreme { .. } | Method::Anew => {
                let encoded = self.codec.encode(&columns, rows.num_rows())?;
                counted.for_each(|(row, group)| self.keep(group, encoded.get(row), sign));
            }
            Method::Sketch => {
                let mut by_group: HashMap<usize, Vec<u32>> = HashMap::new();
                counted.for_each(|(row, group)| by_group.entry(group).or_default().push(row as u32));
                for (group, own) in by_group {
                    if let State::Sketch(sketch) = &mut self.states[group] {
                        sketch.update_batch(&take_arrays(&columns, &UInt32Array::from(own), None)?)?;
                    }
                }
            }
            method => {
                let wholes = last.as_primitive_opt::<Int64Type>().filter(|_| method != Method::Count);
                let doubles = last.as_primitive_opt::<Float64Type>().filter(|_| method != Method::Count);
                for (row, group) in counted {
                    let State::Sums(sums) = &mut self.states[group] else { continue };
                    sums.count += sign;
                    sums.whole = sums.whole.wrapping_add(wholes.map_or(0, |all| all.value(row).wrapping_mul(sign)));
                    let Some(value) = doubles.map(|all| all.value(row)) else { continue };
                    sums.values.add(value, sign);
                    if let Method::Spread { .. } = method {
                        sums.squares.add_product(value, value, sign);
                    }
                }
            }
        }
        Ok(())
    }

    fn keep(&mut self, group: usize, row: &[u8], sign: i64) {
        let size = |row: &[u8]| (row.len() + ENTRY_BYTES).cast_signed();
        let grown = match (&mut self.states[group], self.method) {
            (State::Rows(rows), _) => rows.add(row, sign),
            (State::Sorted(sorted), Method::Extreme { is_last, .. }) if !self.input_retracts => {
                match sorted.first_key_value() {
                    Some((best, _)) if if is_last { row <= &best[..] } else { row >= &best[..] } => 0,
                    _ => {
                        let freed = sorted.pop_first().map_or(0, |(best, _)| size(&best));
                        sorted.insert(row.into(), 1).map_or(size(row) - freed, |_| 0)
                    }
                }
            }
            (State::Sorted(sorted), _) => match sorted.get_mut(row) {
                None => sorted.insert(row.into(), sign).map_or(size(row), |_| 0),
                Some(count) if *count + sign == 0 => sorted.remove(row).map_or(0, |_| -size(row)),
                Some(count) => {
                    *count += sign;
                    0
                }
            },
            _ => 0,
        };
        self.bytes = self.bytes.saturating_add_signed(grown);
    }

    /// There is at least one group.
    pub(super) fn values(&mut self, groups: &[usize]) -> Result<ArrayRef> {
        ScalarValue::iter_to_array(groups.iter().map(|&group| self.value(group)).collect::<Result<Vec<_>>>()?)
    }

    fn value(&mut self, group: usize) -> Result<ScalarValue> {
        match &mut self.states[group] {
            State::Sums(sums) => Ok(sums.value(self.method)),
            State::Sketch(sketch) => sketch.evaluate(),
            State::Sorted(sorted) => {
                let is_last = matches!(self.method, Method::Extreme { is_last: true, .. });
                match if is_last { sorted.keys().next_back() } else { sorted.keys().next() } {
                    Some(row) => ScalarValue::try_from_array(&self.codec.decode([&row[..]])?[self.order_count], 0),
                    None => ScalarValue::try_from(self.function.field().data_type()),
                }
            }
            State::Rows(rows) => {
                let (mut accumulator, mut columns) =
                    (self.function.create_accumulator()?, self.codec.decode(rows.sorted(1))?);
                columns.rotate_left(self.order_count);
                columns.truncate(self.function.expressions().len() + self.function.order_bys().len());
                accumulator.update_batch(&columns)?;
                accumulator.evaluate()
            }
        }
    }
}

impl Sums {
    fn value(&self, method: Method) -> ScalarValue {
        let (count, has_any) = (self.count as f64, self.count > 0);
        match method {
            Method::WholeSum => has_any.then_some(self.whole).into(),
            Method::Sum => has_any.then(|| self.values.value()).into(),
            Method::Mean => has_any.then(|| self.values.value() / count).into(),
            Method::Spread { is_sample, is_root } => {
                let (mut scaled, parts) = (ExactSum::default(), self.values.parts());
                self.squares.parts().into_iter().for_each(|part| scaled.add_product(part, count, 1));
                parts.iter().for_each(|a| parts.iter().for_each(|b| scaled.add_product(*a, *b, -1)));
                let variance = scaled.value() / (count * (count - f64::from(is_sample)));
                (self.count > i64::from(is_sample)).then(|| if is_root { variance.sqrt() } else { variance }).into()
            }
            _ => self.count.into(),
        }
    }
}
