//! The functions that replace values. No query can call them, or see what they hold.

use std::borrow::Borrow;
use std::fmt::{self, Debug};
use std::hash::{Hash, Hasher};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use arrow::array::{Array, ArrayRef, AsArray, Float64Array, StringArray};
use arrow::buffer::{BooleanBuffer, NullBuffer, OffsetBuffer};
use arrow::datatypes::{DataType, Float64Type, Int64Type};
use datafusion::common::HashMap;
use datafusion::error::Result;
use datafusion::logical_expr::{
    ColumnarValue, Expr, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility, cast, ident,
};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

const METRES_PER_DEGREE: f64 = 111_320.0;
const HASH_DIGITS: usize = 32;
/// An id comes again in batch after batch. So many short ones are remembered for each partition of a scan.
const MOST_KNOWN: usize = 50_000;
const LONGEST_KNOWN: usize = 64;
/// With more rows of cells than this, working each out beforehand would cost a small query too much.
const MOST_LISTED_ROWS: f64 = 100_000.0;

type Digits = [u8; HASH_DIGITS];

#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Way {
    /// Without the key, the few values that an id can have could all be tried.
    Hash {
        key: String,
    },
    Longitude {
        metres: f64,
    },
    Latitude {
        metres: f64,
    },
}

#[derive(Default)]
struct Known {
    numbers: HashMap<i64, Digits>,
    texts: HashMap<String, Digits>,
}

pub(crate) struct Mask {
    pub(crate) way: Way,
    signature: Signature,
    known: Mutex<Vec<Known>>,
    rows: OnceLock<Vec<Cells>>,
}

pub(super) fn hashed(column: &str, kind: &DataType, key: &str) -> Expr {
    let value = if *kind == DataType::Int64 { ident(column) } else { cast(ident(column), DataType::Utf8) };
    Mask::function(Way::Hash { key: key.to_owned() }).call(vec![value])
}

pub(super) fn coarsened(position: [Expr; 2], metres: f64) -> [Expr; 2] {
    [Way::Longitude { metres }, Way::Latitude { metres }].map(|way| Mask::function(way).call(position.to_vec()))
}

/// A span of degrees around zero, cut into as many cells as are at least so wide.
#[derive(Clone, Copy)]
struct Cells {
    per_degree: f64,
    width: f64,
}

impl Cells {
    fn new(span: f64, narrowest: f64) -> Self {
        let count = (span / narrowest).floor().max(1.0);
        Self { per_degree: count / span, width: span / count }
    }

    /// The span's far edge belongs to its last cell. A cast is much quicker than `floor`.
    fn number(self, degrees: f64, span: f64) -> i32 {
        ((degrees + span / 2.0).min(span * (1.0 - 1e-12)) * self.per_degree) as i32
    }

    fn middle(self, number: i32, span: f64) -> f64 {
        (f64::from(number) + 0.5) * self.width - span / 2.0
    }
}

impl Mask {
    pub(crate) fn function(way: Way) -> ScalarUDF {
        let signature = Signature::variadic_any(Volatility::Immutable);
        Self { way, signature, known: Mutex::default(), rows: OnceLock::new() }.into()
    }

    fn hash(&self, values: &ArrayRef, key: &str) -> Result<ArrayRef> {
        fn remembered<K: Hash + Eq + ToString + ToOwned + ?Sized>(
            known: &mut HashMap<K::Owned, Digits>,
            value: &K,
            key: &str,
        ) -> Digits
        where
            K::Owned: Hash + Eq + Borrow<K>,
        {
            known.get(value).copied().unwrap_or_else(|| {
                let (text, mut digits) = (value.to_string(), [0; HASH_DIGITS]);
                let hash = Sha256::new_with_prefix(key).chain_update(&text).finalize();
                digits.copy_from_slice(limna_storage::hex(&hash[..HASH_DIGITS / 2]).as_bytes());
                if known.len() < MOST_KNOWN && text.len() <= LONGEST_KNOWN {
                    known.insert(value.to_owned(), digits);
                }
                digits
            })
        }

        let spare = || self.known.lock().unwrap_or_else(PoisonError::into_inner);
        let mut known = spare().pop().unwrap_or_default();
        let digits: Vec<Digits> = match values.as_primitive_opt::<Int64Type>() {
            Some(numbers) => numbers.values().iter().map(|own| remembered(&mut known.numbers, own, key)).collect(),
            None => {
                let texts = values.as_string::<i32>().iter();
                texts.map(|own| remembered(&mut known.texts, own.unwrap_or_default(), key)).collect()
            }
        };
        spare().push(known);
        let ends = OffsetBuffer::from_repeated_length(HASH_DIGITS, values.len());
        Ok(Arc::new(StringArray::try_new(ends, digits.into_flattened().into(), values.nulls().cloned())?))
    }

    fn coarsen(&self, position: &[ArrayRef], metres: f64) -> ArrayRef {
        let [lons, lats] = [0, 1].map(|at| position[at].as_primitive::<Float64Type>());
        let (degrees, pairs) = (metres / METRES_PER_DEGREE, lons.values().iter().zip(lats.values()));
        let rows = Cells::new(180.0, degrees);
        let middles: Vec<f64> = if matches!(self.way, Way::Latitude { .. }) {
            lats.values().iter().map(|lat| rows.middle(rows.number(*lat, 180.0), 180.0)).collect()
        } else {
            let cells_in = |row| Cells::new(360.0, degrees / rows.middle(row, 180.0).to_radians().cos());
            let count = Some(180.0 / degrees).filter(|own| *own <= MOST_LISTED_ROWS).unwrap_or(0.0);
            let listed = self.rows.get_or_init(|| (0..count as i32).map(cells_in).collect());
            let middle = |(lon, lat): (&f64, &f64)| {
                let row = rows.number(*lat, 180.0);
                let cells = listed.get(row as usize).copied().unwrap_or_else(|| cells_in(row));
                cells.middle(cells.number(*lon, 360.0), 360.0)
            };
            pairs.clone().map(middle).collect()
        };
        let is_possible = |(lon, lat): (&f64, &f64)| (lon.abs() <= 180.0) & (lat.abs() <= 90.0);
        let are_all_possible = pairs.clone().fold(true, |all, pair| all & is_possible(pair));
        let possible = (!are_all_possible).then(|| BooleanBuffer::from_iter(pairs.map(is_possible)).into());
        let nulls = NullBuffer::union(NullBuffer::union(lons.nulls(), lats.nulls()).as_ref(), possible.as_ref());
        Arc::new(Float64Array::new(middles.into(), nulls))
    }
}

impl ScalarUDFImpl for Mask {
    fn name(&self) -> &str {
        match self.way {
            Way::Hash { .. } => "hashed",
            Way::Longitude { .. } => "coarse_lon",
            Way::Latitude { .. } => "coarse_lat",
        }
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(if matches!(self.way, Way::Hash { .. }) { DataType::Utf8 } else { DataType::Float64 })
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let arrays = ColumnarValue::values_to_arrays(&call.args)?;
        Ok(ColumnarValue::Array(match &self.way {
            Way::Hash { key } => self.hash(&arrays[0], key)?,
            Way::Longitude { metres } | Way::Latitude { metres } => self.coarsen(&arrays, *metres),
        }))
    }
}

impl Debug for Mask {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl PartialEq for Mask {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

impl Eq for Mask {}

impl Hash for Mask {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name().hash(state);
    }
}
