//! The functions that replace values. No query can call them, or see what they hold.

use std::sync::{Arc, Mutex, PoisonError};

use arrow::array::{AsArray, Float64Array, StringBuilder};
use arrow::datatypes::{DataType, Float64Type};
use datafusion::common::HashMap;
use datafusion::logical_expr::{ColumnarValue, Expr, Volatility, create_udf};
use sha2::{Digest, Sha256};

const METRES_PER_DEGREE: f64 = 111_320.0;
const HASH_BYTES: usize = 16;
/// An id comes again in batch after batch. So many short ones are remembered for each partition of a scan.
const MOST_KNOWN: usize = 50_000;
const LONGEST_KNOWN: usize = 64;

/// Without the key, the few values that an id can have could all be tried.
pub(super) fn hashed(text: Expr, key: &str) -> Expr {
    let (keyed, spare) = (Sha256::new_with_prefix(key), Mutex::new(Vec::<HashMap<String, String>>::new()));
    let hash = move |arguments: &[ColumnarValue]| {
        let (texts, spare) =
            (ColumnarValue::values_to_arrays(arguments)?, || spare.lock().unwrap_or_else(PoisonError::into_inner));
        let mut known = spare().pop().unwrap_or_default();
        let mut hashes = StringBuilder::with_capacity(texts[0].len(), 2 * HASH_BYTES * texts[0].len());
        for text in texts[0].as_string::<i32>() {
            match text.map(|text| known.get(text).ok_or(text)) {
                None => hashes.append_null(),
                Some(Ok(digits)) => hashes.append_value(digits),
                Some(Err(text)) => {
                    let digits = limna_storage::hex(&keyed.clone().chain_update(text).finalize()[..HASH_BYTES]);
                    hashes.append_value(&digits);
                    if known.len() < MOST_KNOWN && text.len() <= LONGEST_KNOWN {
                        known.insert(text.to_owned(), digits);
                    }
                }
            }
        }
        spare().push(known);
        Ok(ColumnarValue::Array(Arc::new(hashes.finish())))
    };
    create_udf("hashed", vec![DataType::Utf8], DataType::Utf8, Volatility::Immutable, Arc::new(hash)).call(vec![text])
}

/// Each row of cells is cut into as many as are at least so wide.
fn middle_of_cell([lon, lat]: [f64; 2], metres: f64, axis: usize) -> Option<f64> {
    let middle = |degrees: f64, span: f64, cells: f64| {
        let (cells, from_edge) = (cells.floor().max(1.0), degrees + span / 2.0);
        ((from_edge / span * cells).floor().min(cells - 1.0) + 0.5) * span / cells - span / 2.0
    };
    let row = middle(lat, 180.0, 180.0 * METRES_PER_DEGREE / metres);
    let column = || middle(lon, 360.0, 360.0 * METRES_PER_DEGREE * row.to_radians().cos() / metres);
    (lon.abs() <= 180.0 && lat.abs() <= 90.0).then(|| if axis == 0 { column() } else { row })
}

pub(super) fn coarsened(position: [Expr; 2], metres: f64) -> [Expr; 2] {
    [("coarse_lon", 0), ("coarse_lat", 1)].map(|(name, axis)| {
        let coarsen = move |arguments: &[ColumnarValue]| {
            let arrays = ColumnarValue::values_to_arrays(arguments)?;
            let [lons, lats] = [0, 1].map(|at| arrays[at].as_primitive::<Float64Type>());
            let middles = lons.iter().zip(lats).map(|(lon, lat)| middle_of_cell([lon?, lat?], metres, axis));
            Ok(ColumnarValue::Array(Arc::new(middles.collect::<Float64Array>())))
        };
        let types = vec![DataType::Float64; 2];
        create_udf(name, types, DataType::Float64, Volatility::Immutable, Arc::new(coarsen)).call(position.to_vec())
    })
}
