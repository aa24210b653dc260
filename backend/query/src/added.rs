//! SQL functions that are written to the trait of extensions.

use std::sync::Arc;

use arrow::compute::cast;
use datafusion::error::Result;
use datafusion::execution::{FunctionRegistry, SessionState};
use datafusion::logical_expr::{ColumnarValue, ScalarUDF, Volatility, create_udf};
use limna_extensions::{Function, host};
use limna_model::Error;

use crate::errors::pass_on;

pub(crate) fn register(state: &mut SessionState) -> Result<()> {
    host::functions()
        .iter()
        .try_for_each(|(name, own)| state.register_udf(Arc::new(udf(name, Arc::clone(own)))).map(drop))
}

pub(crate) fn udf(name: &'static str, function: Arc<dyn Function>) -> ScalarUDF {
    let (takes, gives) = (function.takes(), function.gives());
    let each = move |arguments: &[ColumnarValue]| {
        let arrays = ColumnarValue::values_to_arrays(arguments)?;
        let result = host::guarded(|| {
            let result = function.call(&arrays)?;
            match arrays.first().map_or(1, |own| own.len()) == result.len() {
                true => Ok(cast(&result, &function.gives())?),
                false => Err("It must give one value for each row.".into()),
            }
        });
        let result = result.map_err(|error: Error| pass_on(error.within(name)))?;
        Ok(match arrays.is_empty() {
            true => ColumnarValue::Scalar(datafusion::common::ScalarValue::try_from_array(&result, 0)?),
            false => ColumnarValue::Array(result),
        })
    };
    create_udf(&name.to_lowercase(), takes, gives, Volatility::Immutable, Arc::new(each))
}
