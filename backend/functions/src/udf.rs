//! Functions as DataFusion has them, be they Limna's own or added.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::datatypes::{DataType, Field, FieldRef};
use datafusion::common::ScalarValue;
use datafusion::error::{DataFusionError, Result};
use datafusion::logical_expr::function::{AccumulatorArgs, StateFieldsArgs};
use datafusion::logical_expr::scalar_doc_sections::DOC_SECTION_OTHER;
use datafusion::logical_expr::type_coercion::functions::fields_with_udf;
use datafusion::logical_expr::utils::{AggregateOrderSensitivity, format_state_name};
use datafusion::logical_expr::{
    Accumulator, AggregateUDFImpl, ColumnarValue, Documentation, EmitTo, GroupsAccumulator, ReturnFieldArgs,
    ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility,
};
use limna_extensions::{Function as Form, host};
use limna_model::Error;

use crate::definition::{Function, own};
use crate::{pass_on, reference};

/// The forms of one name.
struct Forms {
    all: Vec<&'static dyn Form>,
    as_written: &'static str,
    name: String,
    aliases: Vec<String>,
    signature: Signature,
    documentation: Documentation,
}

impl Forms {
    fn new(name: &'static str, all: Vec<&'static dyn Form>) -> Self {
        let calls: Vec<String> = all.iter().map(|form| form.usage()).collect();
        let about: Vec<String> = all.iter().map(|form| form.about()).collect();
        let aliases = all.iter().filter_map(|form| own(*form)).flat_map(|form| form.aliases);
        Self {
            as_written: name,
            name: name.to_lowercase(),
            aliases: aliases.map(|alias| alias.to_lowercase()).collect(),
            signature: Signature::user_defined(Volatility::Immutable),
            documentation: Documentation::builder(DOC_SECTION_OTHER, about.join("\n"), calls.join("\n")).build(),
            all,
        }
    }

    fn find(&self, given: &[DataType]) -> Option<&'static dyn Form> {
        self.all.iter().copied().find(|form| form.takes(given).is_some())
    }

    fn require(&self, given: &[DataType]) -> Result<&'static dyn Form> {
        self.find(given).ok_or_else(|| pass_on(reference::wrong_call(self.as_written, &self.all, given)))
    }

    /// It leaves a wrong call to `return_type`, since DataFusion would bury an error from here in words of its own.
    fn casts(&self, given: &[DataType]) -> Vec<DataType> {
        self.all.iter().find_map(|form| form.takes(given)).unwrap_or_else(|| given.to_vec())
    }
}

impl std::fmt::Debug for Forms {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.name)
    }
}

impl PartialEq for Forms {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Eq for Forms {}

impl Hash for Forms {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name.hash(state);
    }
}

/// Says which function it was that failed on a value.
pub(crate) fn failed_in(form: &dyn Form, error: Error) -> DataFusionError {
    pass_on(Error { message: format!("In {}: {}", form.usage(), error.message), ..error })
}

#[derive(Debug, PartialEq, Eq, Hash)]
pub(crate) struct Scalar {
    forms: Forms,
    /// What had the name before.
    other: Option<Arc<ScalarUDF>>,
}

impl Scalar {
    pub(crate) fn new(name: &'static str, forms: Vec<&'static dyn Form>, other: Option<Arc<ScalarUDF>>) -> Self {
        Self { forms: Forms::new(name, forms), other }
    }

    /// The form that a call means, if it is to one of our functions.
    pub(crate) fn form_of(function: &ScalarUDF, given: &[DataType]) -> Option<&'static Function> {
        own(function.inner().downcast_ref::<Self>()?.forms.find(given)?)
    }

    fn other_for(&self, given: &[DataType]) -> Option<&ScalarUDF> {
        self.other.as_deref().filter(|other| match given.first() {
            Some(DataType::Struct(_)) => false,
            // It would read a geometry's bytes as text. Spark's own is meant for bytes.
            Some(DataType::Binary | DataType::BinaryView | DataType::LargeBinary) => other.name() != "character_length",
            _ => true,
        })
    }
}

fn types(fields: &[FieldRef]) -> Vec<DataType> {
    fields.iter().map(|field| field.data_type().clone()).collect()
}

impl ScalarUDFImpl for Scalar {
    fn name(&self) -> &str {
        &self.forms.name
    }

    fn aliases(&self) -> &[String] {
        &self.forms.aliases
    }

    fn signature(&self) -> &Signature {
        &self.forms.signature
    }

    fn documentation(&self) -> Option<&Documentation> {
        Some(&self.forms.documentation)
    }

    fn coerce_types(&self, given: &[DataType]) -> Result<Vec<DataType>> {
        let Some(other) = self.other_for(given) else { return Ok(self.forms.casts(given)) };
        let fields: Vec<FieldRef> = given.iter().map(|given| Arc::new(Field::new("", given.clone(), true))).collect();
        Ok(types(&fields_with_udf(&fields, other)?))
    }

    fn return_type(&self, given: &[DataType]) -> Result<DataType> {
        Ok(self.forms.require(given)?.gives())
    }

    fn return_field_from_args(&self, args: ReturnFieldArgs<'_>) -> Result<FieldRef> {
        let given = types(args.arg_fields);
        match self.other_for(&given) {
            Some(other) => other.return_field_from_args(args),
            None => Ok(Arc::new(Field::new(self.name(), self.return_type(&given)?, true))),
        }
    }

    fn invoke_with_args(&self, args: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let given = types(&args.arg_fields);
        if let Some(other) = self.other_for(&given) {
            return other.invoke_with_args(args);
        }
        let form = self.forms.require(&given)?;
        let is_constant = args.args.iter().all(|value| matches!(value, ColumnarValue::Scalar(_)));
        let as_array = |value: ColumnarValue| match value {
            ColumnarValue::Array(array) => Ok(array),
            ColumnarValue::Scalar(value) => value.to_array(),
        };
        let arrays: Vec<ArrayRef> = args.args.into_iter().map(as_array).collect::<Result<_>>()?;
        let results = host::call(form, &arrays, if is_constant { 1 } else { args.number_rows });
        let results = results.map_err(|error| failed_in(form, error))?;
        Ok(if is_constant {
            ColumnarValue::Scalar(ScalarValue::try_from_array(&results, 0)?)
        } else {
            ColumnarValue::Array(results)
        })
    }
}

/// An aggregate whose state has the type of its result, and to which the order of rows means nothing.
pub(crate) trait Aggregation: Send + Sync {
    fn start(&self, arguments: usize) -> Box<dyn GroupsAccumulator>;
}

pub(crate) struct Aggregate(Forms, &'static dyn Aggregation);

impl Aggregate {
    pub(crate) fn new(
        name: &'static str,
        forms: Vec<&'static dyn Form>,
        aggregation: &'static dyn Aggregation,
    ) -> Self {
        Self(Forms::new(name, forms), aggregation)
    }
}

impl std::fmt::Debug for Aggregate {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.fmt(f)
    }
}

impl PartialEq for Aggregate {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

impl Eq for Aggregate {}

impl Hash for Aggregate {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.hash(state);
    }
}

impl AggregateUDFImpl for Aggregate {
    fn name(&self) -> &str {
        &self.0.name
    }

    fn signature(&self) -> &Signature {
        &self.0.signature
    }

    fn documentation(&self) -> Option<&Documentation> {
        Some(&self.0.documentation)
    }

    fn coerce_types(&self, given: &[DataType]) -> Result<Vec<DataType>> {
        Ok(self.0.casts(given))
    }

    fn return_type(&self, given: &[DataType]) -> Result<DataType> {
        Ok(self.0.require(given)?.gives())
    }

    /// The default adds the keys of an `ORDER BY`.
    fn state_fields(&self, args: StateFieldsArgs<'_>) -> Result<Vec<FieldRef>> {
        Ok(vec![Arc::new(Field::new(format_state_name(args.name, "value"), args.return_type().clone(), true))])
    }

    fn order_sensitivity(&self) -> AggregateOrderSensitivity {
        AggregateOrderSensitivity::Insensitive
    }

    fn accumulator(&self, args: AccumulatorArgs<'_>) -> Result<Box<dyn Accumulator>> {
        Ok(Box::new(OneGroup(parking_lot::Mutex::new(self.1.start(args.exprs.len())))))
    }

    fn create_sliding_accumulator(&self, _: AccumulatorArgs<'_>) -> Result<Box<dyn Accumulator>> {
        Err(pass_on(Error::invalid(format!(
            "{} takes no frame that slides. Use GROUP BY, or OVER (PARTITION BY …).",
            self.0.as_written
        ))))
    }

    fn groups_accumulator_supported(&self, _: AccumulatorArgs<'_>) -> bool {
        true
    }

    fn create_groups_accumulator(&self, args: AccumulatorArgs<'_>) -> Result<Box<dyn GroupsAccumulator>> {
        Ok(self.1.start(args.exprs.len()))
    }
}

/// The lock only makes it `Sync`.
struct OneGroup(parking_lot::Mutex<Box<dyn GroupsAccumulator>>);

impl std::fmt::Debug for OneGroup {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("OneGroup")
    }
}

impl Accumulator for OneGroup {
    fn update_batch(&mut self, values: &[ArrayRef]) -> Result<()> {
        self.0.get_mut().update_batch(values, &vec![0; values[0].len()], None, 1)
    }

    fn merge_batch(&mut self, states: &[ArrayRef]) -> Result<()> {
        self.0.get_mut().merge_batch(states, &vec![0; states[0].len()], 1)
    }

    fn state(&mut self) -> Result<Vec<ScalarValue>> {
        self.0.get_mut().state(EmitTo::All)?.iter().map(only_value).collect()
    }

    fn evaluate(&mut self) -> Result<ScalarValue> {
        let groups = self.0.get_mut();
        let state = groups.state(EmitTo::All)?;
        let only_group = vec![0; state[0].len()];
        groups.merge_batch(&state, &only_group, only_group.len())?;
        let result = groups.evaluate(EmitTo::All)?;
        // A window asks again after more rows.
        groups.merge_batch(&state, &only_group, only_group.len())?;
        only_value(&result)
    }

    fn size(&self) -> usize {
        self.0.lock().size()
    }
}

/// Null for a group that has had no rows.
fn only_value(array: &ArrayRef) -> Result<ScalarValue> {
    if array.is_empty() { array.data_type().try_into() } else { ScalarValue::try_from_array(array, 0) }
}
