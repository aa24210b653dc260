//! The number of distinct values, with a standard error of 0.4%.

use serde::{Deserialize, Serialize};

const INDEX_BITS: u32 = 16;
const RANK_BITS: usize = 64 - INDEX_BITS as usize;
/// Registers are letters from this one on, which JSON takes as they are.
const ZERO: u8 = b'(';

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub(crate) struct HyperLogLog(Vec<u8>);

impl HyperLogLog {
    pub(crate) fn of(hashes: impl Iterator<Item = u64>) -> Self {
        let mut all = Self(vec![0; 1 << INDEX_BITS]);
        hashes.for_each(|hash| all.add(hash));
        all
    }

    pub(crate) fn add(&mut self, hash: u64) {
        let register = &mut self.0[(hash >> RANK_BITS) as usize];
        *register = (*register).max((hash | 1 << RANK_BITS).trailing_zeros() as u8 + 1);
    }

    pub(crate) fn merge(&mut self, other: &Self) {
        self.0.iter_mut().zip(&other.0).for_each(|(own, other)| *own = (*own).max(*other));
    }

    /// Ertl's estimator (2017), which has no bias at small counts. Its term for counts near 2⁶⁴ is left out.
    pub(crate) fn estimate(&self) -> u64 {
        let size = self.0.len() as f64;
        let filled: f64 = self.0.iter().filter(|&&rank| rank > 0).map(|&rank| (-f64::from(rank)).exp2()).sum();
        let mut power = self.0.iter().filter(|&&rank| rank == 0).count() as f64 / size;
        let mut empty = power;
        for doubling in 0..64 {
            power *= power;
            empty += power * f64::from(doubling).exp2();
        }
        (size * size / (2.0 * std::f64::consts::LN_2 * (size * empty + filled))).round() as u64
    }
}

impl From<HyperLogLog> for String {
    fn from(all: HyperLogLog) -> Self {
        all.0.iter().map(|rank| char::from(ZERO + rank)).collect()
    }
}

impl TryFrom<String> for HyperLogLog {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let registers = text.bytes().map(|letter| letter.saturating_sub(ZERO)).collect();
        (text.len() == 1 << INDEX_BITS).then_some(Self(registers)).ok_or("it has another number of registers")
    }
}
