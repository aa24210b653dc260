//! A transformer, an action in code and one in SQL, and a SQL function.

use std::sync::Arc;

use limna::arrow::array::{ArrayRef, AsArray, BooleanArray, Int32Array, RecordBatch, RecordBatchIterator, StringArray};
use limna::arrow::compute::filter_record_batch;
use limna::arrow::datatypes::{DataType, Float64Type};
use limna::{Action, Arguments, Function, Plan, Result, Rows, Transformer, in_setting, quote_name};

const POINTS: [&str; 8] = ["N", "NE", "E", "SE", "S", "SW", "W", "NW"];
/// The knots at which each force from 1 on begins.
const FORCES: [f64; 12] = [1.0, 4.0, 7.0, 11.0, 17.0, 22.0, 28.0, 34.0, 41.0, 48.0, 56.0, 64.0];

limna::settings! {
    pub struct Compass {
        /// The course, in degrees.
        column: String => Column,
    }

    pub struct Sample {
        /// One row in so many is kept.
        every: u32 = "10",
    }

    pub struct Sort {
        /// True of the rows for the first output.
        condition: String,
    }
}

impl Transformer for Compass {
    fn apply(&self, plan: &mut Plan<'_>) -> Result<()> {
        let course = plan.column(&self.column).map_err(in_setting("column"))?;
        // One step in SQL, and one in code.
        plan.set_column("compass", &format!("CAST({} AS double)", quote_name(&course)))?;
        plan.map(|rows| {
            let point = |degrees: f64| POINTS[(degrees / 45.0).round().rem_euclid(8.0) as usize];
            let degrees = rows["compass"].as_primitive::<Float64Type>();
            let points: ArrayRef = Arc::new(StringArray::from_iter(degrees.iter().map(|own| own.map(point))));
            let names = rows.schema_ref().fields().iter().map(|field| field.name());
            let columns = names.map(|name| (name, Arc::clone(if name == "compass" { &points } else { &rows[name] })));
            Ok(RecordBatch::try_from_iter(columns)?)
        })
    }
}

impl Action for Sample {
    fn plan(&self, plan: &mut Plan<'_>) -> Result<()> {
        if self.every == 0 {
            return Err("every must be 1 or more.".into());
        }
        let sample = |rows: Rows| -> Rows {
            let (columns, mut is_kept) = (rows.schema(), (0..self.every).map(|place| place == 0).cycle());
            let batches = rows.map(move |batch| {
                let batch = batch?;
                filter_record_batch(
                    &batch,
                    &BooleanArray::from(Vec::from_iter(is_kept.by_ref().take(batch.num_rows()))),
                )
            });
            Box::new(RecordBatchIterator::new(batches, columns))
        };
        plan.map_inputs(|inputs| Ok(inputs.into_iter().map(sample).collect()))
    }
}

impl Action for Sort {
    fn plan(&self, plan: &mut Plan<'_>) -> Result<()> {
        if plan.input_ids().len() > 1 {
            return Err(in_setting("inputIds")("List one.".into()));
        }
        let [passing, others] = plan.output_ids() else { return Err(in_setting("outputIds")("List two.".into())) };
        let condition = plan.condition(&self.condition).map_err(in_setting("condition"))?;
        let mut results = Vec::new();
        for (id, test) in [(passing, "IS TRUE"), (others, "IS NOT TRUE")] {
            let mut branch = plan.branch();
            branch.query(&format!("SELECT * FROM {} WHERE {condition} {test}", Plan::ROWS))?;
            results.push((id.clone(), branch));
        }
        plan.set_results(results);
        Ok(())
    }
}

pub(crate) struct Beaufort;

impl Function for Beaufort {
    fn usage(&self) -> String {
        "beaufort(knots)".to_owned()
    }

    fn about(&self) -> String {
        "The force of a wind, from its speed.".to_owned()
    }

    fn takes(&self, given: &[DataType]) -> Option<Vec<DataType>> {
        matches!(given, [knots] if knots.is_numeric() || knots.is_null()).then(|| vec![DataType::Float64])
    }

    fn gives(&self) -> DataType {
        DataType::Int32
    }

    fn call(&self, arguments: Arguments<'_>) -> Result<ArrayRef> {
        let force = |knots: f64| FORCES.partition_point(|least| *least <= knots.round()) as i32;
        let speeds = arguments.column(0)?;
        Ok(Arc::new(Int32Array::from_iter(speeds.as_primitive::<Float64Type>().iter().map(|own| own.map(force)))))
    }
}
