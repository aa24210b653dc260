//! A limit for the functions whose result is as large as an argument says.
//!
//! The memory pool does not count a function's result, and an allocation that fails ends the process.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::compute::cast;
use arrow::datatypes::{DataType, FieldRef, Float64Type, IntervalMonthDayNanoType, TimeUnit};
use datafusion::error::Result;
use datafusion::execution::{FunctionRegistry, SessionState};
use datafusion::logical_expr::simplify::{ExprSimplifyResult, SimplifyContext};
use datafusion::logical_expr::{
    ColumnarValue, Documentation, Expr, ReturnFieldArgs, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature,
};
use limna_model::{Error, ErrorKind, units};

use crate::errors::pass_on;

/// For one batch of rows.
const MOST_BYTES: u64 = 256 << 20;
const DAY_SECONDS: f64 = 86_400.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Size {
    /// The second argument says how many of the first.
    Copies,
    /// The argument at this place says how many, of so many bytes each.
    Count(usize, u8),
    /// From, to and a step.
    Steps,
}

const SIZES: [(&str, Size); 8] = [
    ("repeat", Size::Copies),
    ("array_repeat", Size::Copies),
    ("array_resize", Size::Count(1, 8)),
    ("lpad", Size::Count(1, 1)),
    ("rpad", Size::Count(1, 1)),
    ("space", Size::Count(0, 1)),
    ("range", Size::Steps),
    ("generate_series", Size::Steps),
];

#[derive(Debug, PartialEq, Eq, Hash)]
struct Bounded(Arc<ScalarUDF>, Size);

pub(crate) fn register(state: &mut SessionState) -> Result<()> {
    for (name, size) in SIZES {
        if let Some(function) = state.udf(name).ok().filter(|own| !own.inner().is::<Bounded>()) {
            state.register_udf(Arc::new(Bounded(function, size).into()))?;
        }
    }
    Ok(())
}

/// Times and intervals as seconds, and a null as 0.
fn numbers(values: &ArrayRef) -> Result<Vec<f64>> {
    if let Some(spans) = values.as_primitive_opt::<IntervalMonthDayNanoType>() {
        let seconds = spans.iter().map(Option::unwrap_or_default);
        return Ok(seconds
            .map(|own| {
                (f64::from(own.months) * 28.0 + f64::from(own.days)) * DAY_SECONDS + own.nanoseconds as f64 / 1e9
            })
            .collect());
    }
    let values = match values.data_type().is_temporal() {
        true => cast(&cast(values, &DataType::Timestamp(TimeUnit::Second, None))?, &DataType::Int64)?,
        false => Arc::clone(values),
    };
    Ok(cast(&values, &DataType::Float64)?.as_primitive::<Float64Type>().iter().map(Option::unwrap_or_default).collect())
}

impl Size {
    fn bytes(self, arguments: &ScalarFunctionArgs) -> Result<f64> {
        let (values, rows) = (&arguments.args, arguments.number_rows.max(1));
        let each = |at: usize| values.get(at).map(|own| numbers(&own.to_array(rows)?)).transpose();
        let total = |at: usize| Ok(each(at)?.into_iter().flatten().map(|count| count.max(0.0)).sum::<f64>());
        match self {
            Self::Count(at, bytes) => total(at).map(|count| count * f64::from(bytes)),
            Self::Copies => {
                let copied = match &values[0] {
                    ColumnarValue::Scalar(one) => one.to_array()?,
                    ColumnarValue::Array(all) => Arc::clone(all),
                };
                let bytes = copied.to_data().get_slice_memory_size()? as f64 / copied.len().max(1) as f64;
                total(1).map(|count| count * bytes.max(1.0))
            }
            Self::Steps => {
                let (first, second, steps) = (each(0)?.unwrap_or_default(), each(1)?, each(2)?);
                let count = |row: usize| {
                    let span = second.as_ref().map_or(first[row], |last| last[row] - first[row]);
                    span / steps.as_ref().map_or(1.0, |own| own[row])
                };
                Ok((0..first.len()).map(count).filter(|own| own.is_finite() && *own > 0.0).sum::<f64>() * 8.0)
            }
        }
    }
}

impl ScalarUDFImpl for Bounded {
    fn name(&self) -> &str {
        self.0.name()
    }

    fn aliases(&self) -> &[String] {
        self.0.aliases()
    }

    fn signature(&self) -> &Signature {
        self.0.signature()
    }

    fn documentation(&self) -> Option<&Documentation> {
        self.0.documentation()
    }

    fn coerce_types(&self, types: &[DataType]) -> Result<Vec<DataType>> {
        self.0.coerce_types(types)
    }

    fn return_type(&self, types: &[DataType]) -> Result<DataType> {
        self.0.return_type(types)
    }

    fn return_field_from_args(&self, arguments: ReturnFieldArgs) -> Result<FieldRef> {
        self.0.return_field_from_args(arguments)
    }

    fn simplify(&self, arguments: Vec<Expr>, context: &SimplifyContext) -> Result<ExprSimplifyResult> {
        self.0.simplify(arguments, context)
    }

    fn invoke_with_args(&self, arguments: ScalarFunctionArgs) -> Result<ColumnarValue> {
        if self.1.bytes(&arguments)? > MOST_BYTES as f64 {
            let (name, most) = (self.name(), units::bytes(MOST_BYTES));
            let message =
                format!("The results of {name} would take more than {most} of memory at once. Ask for smaller ones.");
            return Err(pass_on(Error::new(ErrorKind::TooLarge, message)));
        }
        self.0.invoke_with_args(arguments)
    }
}
