//! Exact counts in bins with round edges. Each width divides the next, so bins can be widened without the rows.

use limna_model::wire::Bin;
use serde::{Deserialize, Serialize};

use crate::values::{Kind, Value};

const KEPT_BINS: i64 = 400;
const SHOWN_BINS: i64 = 40;
/// Up to here a double holds the number of a bin exactly.
const LAST_BIN: f64 = 1e15;
/// Microseconds: from a millisecond to a day, after which each is ten times the last.
const TIME_WIDTHS: [f64; 10] = [1e3, 1e4, 1e5, 1e6, 1e7, 6e7, 6e8, 3.6e9, 2.16e10, 8.64e10];
const MINUTE: i32 = 5;
const DAY: i32 = 9;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Histogram {
    kind: Kind,
    /// For numbers the width's power of ten.
    level: i32,
    /// Bin 0 starts at zero.
    first: i64,
    rows: Vec<u64>,
}

/// As a fraction, so that 0.3 is the double nearest to it and not 3 times 0.1.
#[derive(Clone, Copy)]
struct Width(f64, f64);

impl Width {
    fn edge(self, bin: i64) -> f64 {
        bin as f64 * self.0 / self.1
    }

    fn bin(self, position: f64) -> i64 {
        let near = (position / self.0 * self.1).floor() as i64;
        near + i64::from(position >= self.edge(near + 1)) - i64::from(position < self.edge(near))
    }
}

fn power_of_ten(exponent: i32) -> f64 {
    format!("1e{exponent}").parse().unwrap_or(f64::MAX)
}

impl Histogram {
    pub(crate) fn of(kind: Kind) -> Option<Self> {
        let level = match kind {
            Kind::Integer | Kind::Time => 0,
            Kind::Decimal(scale) => (-i32::from(scale)).max(-12),
            Kind::Float | Kind::Double => -12,
            Kind::Date => DAY,
            _ => return None,
        };
        Some(Self { kind, level, first: 0, rows: Vec::new() })
    }

    fn is_time(&self) -> bool {
        matches!(self.kind, Kind::Date | Kind::Time)
    }

    fn width(&self) -> Width {
        match self.level {
            level if self.is_time() => {
                Width(TIME_WIDTHS[level.min(DAY) as usize] * power_of_ten((level - DAY).max(0)), 1.0)
            }
            level => Width(power_of_ten(level.max(0)), power_of_ten((-level).max(0))),
        }
    }

    fn last(&self) -> i64 {
        self.first + self.rows.len() as i64 - 1
    }

    fn grouped(&self, size: i64) -> (i64, Vec<u64>) {
        let (first, mut rows) = (self.first.div_euclid(size), Vec::new());
        for (bin, count) in (self.first..).zip(&self.rows) {
            let at = (bin.div_euclid(size) - first) as usize;
            rows.resize(at + 1, 0);
            rows[at] += count;
        }
        (first, rows)
    }

    fn widen(&mut self) {
        let before = self.width();
        self.level += 1;
        let after = self.width();
        (self.first, self.rows) = self.grouped((after.0 / before.0 * before.1 / after.1).round() as i64);
    }

    /// Makes room for these bins, unless that would be too many.
    fn span(&mut self, first: i64, last: i64) -> bool {
        let (first, last) =
            if self.rows.is_empty() { (first, last) } else { (first.min(self.first), last.max(self.last())) };
        if last - first >= KEPT_BINS {
            return false;
        }
        let before = if self.rows.is_empty() { 0 } else { self.first - first };
        self.rows.splice(..0, (0..before).map(|_| 0));
        self.rows.resize((last - first + 1) as usize, 0);
        self.first = first;
        true
    }

    pub(crate) fn add(&mut self, positions: &[f64]) {
        let Some(&any) = positions.first() else { return };
        let (low, high) = positions.iter().fold((any, any), |(low, high), &own| (low.min(own), high.max(own)));
        let mut width = self.width();
        while low.abs().max(high.abs()) > width.edge(1) * LAST_BIN || !self.span(width.bin(low), width.bin(high)) {
            self.widen();
            width = self.width();
        }
        positions.iter().for_each(|&position| self.rows[(width.bin(position) - self.first) as usize] += 1);
    }

    pub(crate) fn merge(&mut self, mut other: Self) {
        if other.rows.is_empty() {
            return;
        }
        while self.level != other.level || !self.span(other.first, other.last()) {
            if self.level <= other.level { self.widen() } else { other.widen() }
        }
        self.rows[(other.first - self.first) as usize..]
            .iter_mut()
            .zip(other.rows)
            .for_each(|(own, other)| *own += other);
    }

    pub(crate) fn bins(&self) -> Vec<Bin> {
        let sizes =
            if self.is_time() && (MINUTE..DAY).contains(&self.level) { [1, 2, 3, 6, 12] } else { [1, 2, 5, 10, 20] };
        let fits = |size: &i64| self.last().div_euclid(*size) - self.first.div_euclid(*size) < SHOWN_BINS;
        let (size, width) = (sizes.into_iter().find(fits).unwrap_or(sizes[4]), self.width());
        let edge = |bin: i64| match width.edge(bin * size) {
            micros if self.is_time() => self.kind.text(&Value::Integer(micros as i128)).unwrap_or_default(),
            number if number.abs() < 1e21 => number.to_string(),
            number => format!("{number:e}"),
        };
        let (first, rows) = self.grouped(size);
        (first..).zip(rows).map(|(bin, rows)| Bin { low: edge(bin), high: edge(bin + 1), rows }).collect()
    }
}
