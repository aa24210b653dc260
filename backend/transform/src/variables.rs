//! What conditions and `runtimeOptions` can say about a run.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, BooleanArray, Int64Array, ListArray, MapBuilder, RecordBatch, StringArray, StringBuilder,
    StructArray, TimestampMicrosecondArray,
};
use arrow::buffer::OffsetBuffer;
use arrow::datatypes::Field;
use limna_model::{Context, Error, Partition, Result};
use limna_query::spark::Spark;
use limna_storage::value_text;

/// One row of named values.
#[derive(Clone, Default)]
pub struct Variables(Vec<(String, ArrayRef)>);

fn maps(partitions: &[Partition]) -> Result<ArrayRef> {
    let mut builder = MapBuilder::new(None, StringBuilder::new(), StringBuilder::new());
    for partition in partitions {
        for (column, value) in &partition.0 {
            builder.keys().append_value(column);
            builder.values().append_option(value.as_deref());
        }
        builder.append(true).or_bug()?;
    }
    Ok(Arc::new(builder.finish()))
}

impl Variables {
    fn with(mut self, name: &str, value: ArrayRef) -> Self {
        self.0.retain(|(own, _)| own != name);
        self.0.push((name.to_owned(), value));
        self
    }

    #[must_use]
    pub fn text(self, name: &str, value: Option<&str>) -> Self {
        self.with(name, Arc::new(StringArray::from(vec![value])))
    }

    #[must_use]
    pub fn integer(self, name: &str, value: i64) -> Self {
        self.with(name, Arc::new(Int64Array::from(vec![value])))
    }

    #[must_use]
    pub fn number(self, name: &str, value: Option<f64>) -> Self {
        self.with(name, Arc::new(arrow::array::Float64Array::from(vec![value])))
    }

    #[must_use]
    pub fn flag(self, name: &str, value: bool) -> Self {
        self.with(name, Arc::new(BooleanArray::from(vec![value])))
    }

    #[must_use]
    pub fn time(self, name: &str, micros: i64) -> Self {
        self.with(name, Arc::new(TimestampMicrosecondArray::from(vec![micros]).with_timezone("UTC")))
    }

    /// As a map.
    pub fn partition(self, name: &str, partition: &Partition) -> Result<Self> {
        Ok(self.with(name, maps(std::slice::from_ref(partition))?))
    }

    /// As a list of maps.
    pub fn partitions(self, name: &str, partitions: &[Partition]) -> Result<Self> {
        let maps = maps(partitions)?;
        let (item, offsets) =
            (Field::new_list_field(maps.data_type().clone(), true), OffsetBuffer::from_lengths([maps.len()]));
        Ok(self.with(name, Arc::new(ListArray::try_new(item.into(), offsets, maps, None).or_bug()?)))
    }

    /// As a struct.
    pub fn group(self, name: &str, members: &Self) -> Result<Self> {
        Ok(self.with(name, Arc::new(StructArray::from(members.row()?))))
    }

    fn row(&self) -> Result<RecordBatch> {
        let own = self.0.iter().map(|(name, value)| (name.as_str(), Arc::clone(value), true));
        let filler = self.0.is_empty().then(|| ("nothing", Arc::new(BooleanArray::new_null(1)) as ArrayRef, true));
        RecordBatch::try_from_iter_with_nullable(own.chain(filler)).or_bug()
    }

    /// An array of one value.
    pub fn evaluate(&self, spark: &Spark, expression: &str) -> Result<ArrayRef> {
        let row = self.row()?;
        spark
            .compile(expression, &[("context", row.schema_ref())])?
            .apply(&[&row])
            .map_err(|error| error.in_sql(expression))
    }

    pub fn evaluate_text(&self, spark: &Spark, expression: &str) -> Result<Option<String>> {
        value_text(&self.evaluate(spark, expression)?, 0)
    }

    /// False for null.
    pub fn holds(&self, spark: &Spark, condition: &str) -> Result<bool> {
        Ok(self.truth(spark, condition)? == Some(true))
    }

    pub fn truth(&self, spark: &Spark, condition: &str) -> Result<Option<bool>> {
        let row = self.row()?;
        let truth = spark.compile_condition(condition, &[("context", row.schema_ref())])?.truth(&[&row]);
        Ok(truth.map_err(|error| error.in_sql(condition))?.iter().next().flatten())
    }

    pub fn evaluate_partitions(&self, spark: &Spark, expression: &str) -> Result<Vec<Partition>> {
        let value = self.evaluate(spark, expression)?;
        let items = value.as_list_opt::<i32>().map(|list| list.value(0));
        let maps = items.as_ref().and_then(|items| items.as_map_opt()).ok_or_else(|| {
            Error::invalid("It must give a list of maps, as slice(selectedPartitionValues, -1, 1) does.")
                .in_sql(expression)
        })?;
        let partition = |entries: StructArray| {
            let pair = |row| {
                Ok((value_text(entries.column(0), row)?.unwrap_or_default(), value_text(entries.column(1), row)?))
            };
            (0..entries.len()).map(pair).collect::<Result<_>>().map(Partition)
        };
        maps.iter().flatten().map(partition).collect()
    }
}
