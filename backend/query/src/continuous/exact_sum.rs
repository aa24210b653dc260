//! A sum of doubles from which any can be taken away again without a trace.
//!
//! A plain sum would drift as a window slides, and differ between a query that has run for a week and one just restarted.

const LIMB_BITS: i32 = 32;
/// The exponent of the lowest bit that a double can have.
const LOWEST: i32 = -1_074;

#[derive(Default)]
pub(super) struct ExactSum {
    /// Each counts units of 2 to the power of 32 times its number. They are in order, and have room for 2^42 terms.
    limbs: Vec<(i32, i128)>,
    /// How many are NaN, and infinite either way.
    others: [i64; 3],
}

fn power_of_two(exponent: i32) -> f64 {
    // In two steps, since `powi` gives 0 below the normal range.
    2_f64.powi(exponent / 2) * 2_f64.powi(exponent - exponent / 2)
}

impl ExactSum {
    pub(super) fn add(&mut self, value: f64, sign: i64) {
        if !value.is_finite() {
            self.others[if value.is_nan() { 0 } else { 1 + usize::from(value < 0.0) }] += sign;
            return;
        }
        let (exponent, fraction) = ((value.to_bits() >> 52 & 0x7ff) as i32, value.to_bits() & ((1 << 52) - 1));
        let (bit, digits) = if exponent == 0 { (0, fraction) } else { (exponent - 1, fraction | 1 << 52) };
        let term = (i128::from(digits) << (bit % LIMB_BITS)) * i128::from(if value < 0.0 { -sign } else { sign });
        match self.limbs.binary_search_by_key(&(bit / LIMB_BITS), |(number, _)| *number) {
            Ok(at) => self.limbs[at].1 += term,
            Err(at) => self.limbs.insert(at, (bit / LIMB_BITS, term)),
        }
    }

    pub(super) fn add_product(&mut self, a: f64, b: f64, sign: i64) {
        self.add(a * b, sign);
        self.add(Some(a.mul_add(b, -a * b)).filter(|rest| rest.is_finite()).unwrap_or(0.0), sign);
    }

    /// Doubles that add up to it exactly, smallest first. None cancels much of the next.
    pub(super) fn parts(&self) -> Vec<f64> {
        let (mut parts, mut limbs, mut carry, mut number) = (Vec::new(), self.limbs.iter().peekable(), 0_i128, 0);
        while carry != 0 || limbs.peek().is_some() {
            number = limbs.peek().filter(|_| carry == 0).map_or(number, |(next, _)| *next);
            carry += limbs.next_if(|(own, _)| *own == number).map_or(0, |(_, units)| *units);
            let digit = carry as i32;
            parts.extend((digit != 0).then(|| f64::from(digit) * power_of_two(LOWEST + LIMB_BITS * number)));
            (carry, number) = ((carry - i128::from(digit)) >> LIMB_BITS, number + 1);
        }
        let others = [f64::NAN, f64::INFINITY, f64::NEG_INFINITY].into_iter().zip(self.others);
        parts.extend(others.filter(|(_, count)| *count > 0).map(|(value, _)| value));
        parts
    }

    pub(super) fn value(&self) -> f64 {
        self.parts().into_iter().fold(0.0, |sum, part| sum + part)
    }
}

#[test]
fn what_is_taken_away_leaves_no_trace() {
    let mut sum = ExactSum::default();
    let passing = [1e300, -3.3e-200, f64::NAN, 0.1, f64::INFINITY, 5e-324, -7e15];
    passing.into_iter().chain([0.25, -1.5, 1e-3]).for_each(|value| sum.add(value, 1));
    assert!(sum.value().is_nan());
    passing.into_iter().for_each(|value| sum.add(value, -1));
    assert_eq!(sum.value(), -1.249);
}
