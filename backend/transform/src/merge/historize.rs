use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BooleanArray, Int32Array, RecordBatch, Scalar};
use arrow::compute::kernels::cmp::{distinct, gt, not_distinct};
use arrow::compute::{and, max, nullif, or};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef, TimestampMicrosecondType};
use limna_formats::{rfc3339, time_type};
use limna_model::settings::HistorizeSettings;
use limna_model::{Context, Error, Partition, Result};
use limna_query::spark::RowExpression;
use limna_storage::{DataFile, ValueRange, conform, typed_value};

use super::{
    Edits, Request, Rule, Shape, StoredRows, column, differing, hash_rows, keyed_schema, names, only, times, typed_as,
    with_column, without,
};

/// 9999-12-31 00:00:00.
const END_OF_TIME: i64 = 253_402_214_400_000_000;
/// A history that Spark wrote has that date in its local zone.
const NEAR_END_OF_TIME: i64 = END_OF_TIME - 2 * 86_400_000_000;
const ONE_MILLISECOND: i64 = 1_000;
const HASH_COLUMN: &str = "dl_hash";
const CDC_MARK_COLUMN: &str = "dl_dummy";

struct Historize {
    schema: SchemaRef,
    captured: String,
    delimited: String,
    /// The column that SDLB's merge mode or CDC mode has.
    extra: Option<String>,
    reference_time: i64,
    compared: Vec<String>,
    filter: Option<RowExpression>,
    /// The column with the kind of change, and the value for a deletion.
    deletions: Option<(String, ArrayRef)>,
    closes_missing: bool,
    /// Keys outside these are not missing, but unseen. Empty for all.
    partitions: Vec<Partition>,
}

pub(super) fn plan(request: &Request<'_>, settings: &HistorizeSettings) -> Result<Shape> {
    let keyed = &settings.keyed;
    let in_setting = |key: &'static str| move |error: Error| error.in_setting(key);
    let kind_column = settings
        .merge_mode_cdc_column
        .as_ref()
        .map(|name| column(request.incoming, name))
        .transpose()
        .map_err(in_setting("mergeModeCDCColumn"))?;
    let extra = match kind_column {
        Some(_) => Some(Field::new(CDC_MARK_COLUMN, DataType::Boolean, true)),
        None => keyed.merge_mode_enable.then(|| Field::new(HASH_COLUMN, DataType::Int32, true)),
    };
    let period = [&keyed.captured_column, &settings.delimited_column].map(|name| Field::new(name, time_type(), true));
    let technical: Vec<Field> = extra.clone().into_iter().chain(period).collect();
    let not_data =
        [names(&Schema::new(technical.clone())), vec![HASH_COLUMN.to_owned(), CDC_MARK_COLUMN.to_owned()]].concat();
    let data = without(request.incoming, &[&not_data[..], kind_column.as_slice()].concat());
    let schema = keyed_schema(request, keyed, &data, technical)?;

    let listed = |names: &[String], key| {
        names.iter().map(|name| column(&schema, name).map_err(in_setting(key))).collect::<Result<Vec<_>>>()
    };
    let (whitelist, blacklist) = (
        listed(&settings.historize_whitelist, "historizeWhitelist")?,
        listed(&settings.historize_blacklist, "historizeBlacklist")?,
    );
    let compared = if whitelist.is_empty() {
        names(&without(&schema, &[not_data, blacklist, request.key.to_vec()].concat()))
    } else {
        whitelist
    };
    let filter =
        settings.filter_clause.as_ref().map(|sql| request.spark.compile_condition(sql, &[("existing", &schema)]));
    let deletions = kind_column.zip(settings.merge_mode_cdc_deleted_value.as_deref()).map(|(name, value)| {
        let incoming = typed_as(request.incoming, &schema);
        let field = incoming.field_with_name(&column(&incoming, &name)?).or_bug()?;
        Ok((field.name().clone(), typed_value(&name, Some(value), field.data_type())?))
    });
    let (captured, delimited) =
        (column(&schema, &keyed.captured_column)?, column(&schema, &settings.delimited_column)?);
    let rule = Historize {
        schema: Arc::clone(&schema),
        captured: captured.clone(),
        delimited: delimited.clone(),
        extra: extra.map(|field| column(&schema, field.name())).transpose()?,
        reference_time: request.reference_time,
        compared,
        filter: filter.transpose().map_err(in_setting("filterClause"))?,
        closes_missing: deletions.is_none() && !request.is_incremental,
        deletions: deletions.transpose().map_err(in_setting("mergeModeCDCDeletedValue"))?,
        partitions: request.partitions.to_vec(),
    };
    Ok(Shape {
        rule: Box::new(rule),
        predicate: keyed
            .merge_mode_additional_join_predicate
            .as_ref()
            .map(|sql| ("mergeModeAdditionalJoinPredicate", sql.0.clone())),
        version_column: Some(captured),
        updated_columns: vec![delimited],
        inserted_columns: names(&schema),
        schema,
    })
}

fn array<'a>(batch: &'a RecordBatch, name: &str) -> Result<&'a ArrayRef> {
    batch.column_by_name(name).ok_or_else(|| Error::internal("a history lacks a column"))
}

impl Historize {
    fn close(&self, stored: StoredRows, edits: &mut dyn Edits) -> Result<()> {
        let closed = with_column(
            &stored.batch,
            &self.delimited,
            times(self.reference_time - ONE_MILLISECOND, stored.places.len()),
        )?;
        edits.update(&stored.becoming(closed))
    }

    fn open(&self, new: &RecordBatch, edits: &mut dyn Edits) -> Result<()> {
        let new = match &self.deletions {
            Some((kind, deleted)) => only(new, &distinct(array(new, kind)?, &Scalar::new(deleted)).or_bug()?)?,
            None => new.clone(),
        };
        let count = new.num_rows();
        let mut rows = with_column(&conform(&new, &self.schema)?, &self.captured, times(self.reference_time, count))?;
        rows = with_column(&rows, &self.delimited, times(END_OF_TIME, count))?;
        if let Some(extra) = &self.extra {
            // Nothing reads the hash, so one that cannot be made does no harm.
            let hashes = || {
                hash_rows(&rows, &self.compared)
                    .ok()
                    .filter(|hashes| hashes.len() == count)
                    .unwrap_or_else(|| vec![0; count])
            };
            let values: ArrayRef = match self.deletions {
                Some(_) => Arc::new(BooleanArray::from(vec![true; count])),
                None => Arc::new(Int32Array::from_iter_values(hashes().into_iter().map(|hash| hash as i32))),
            };
            rows = with_column(&rows, extra, values)?;
        }
        edits.insert(&rows)
    }

    fn is_in_partitions(&self, batch: &RecordBatch) -> Result<BooleanArray> {
        let all = |value| BooleanArray::from(vec![value; batch.num_rows()]);
        self.partitions.iter().try_fold(all(self.partitions.is_empty()), |in_any, partition| {
            let mut in_this = all(true);
            for (name, text) in &partition.0 {
                // Without the column there is no telling which rows the input stood for.
                let Ok(own) = column(batch.schema_ref(), name) else { return Ok(in_any) };
                let values = array(batch, &own)?;
                let value = Scalar::new(typed_value(name, text.as_deref(), values.data_type())?);
                in_this = not_distinct(values, &value).and_then(|is_equal| and(&in_this, &is_equal)).or_bug()?;
            }
            or(&in_any, &in_this).or_bug()
        })
    }
}

impl Rule for Historize {
    fn taking_part(&self, stored: &RecordBatch) -> Result<Option<BooleanArray>> {
        let is_open = gt(array(stored, &self.delimited)?, &Scalar::new(times(NEAR_END_OF_TIME, 1))).or_bug()?;
        let ends = nullif(array(stored, &self.delimited)?, &is_open).or_bug()?;
        for (name, values) in [(&self.captured, array(stored, &self.captured)?), (&self.delimited, &ends)] {
            if let Some(newest) =
                max(values.as_primitive::<TimestampMicrosecondType>()).filter(|&newest| newest > self.reference_time)
            {
                return Err(Error::invalid(format!(
                    "The history has a {name} of {}, which is later than this run's {}. Check the clock, or --reference-time.",
                    rfc3339(newest),
                    rfc3339(self.reference_time)
                )));
            }
        }
        let filtered = self.filter.as_ref().map(|filter| and(&is_open, &filter.truth(&[stored])?).or_bug());
        filtered.unwrap_or(Ok(is_open)).map(Some)
    }

    fn may_take_part(&self, file: &DataFile) -> bool {
        !matches!(file.range(&self.delimited), Some(ValueRange::Time(_, last)) if last < self.reference_time)
    }

    fn surplus(&self, stored: StoredRows, edits: &mut dyn Edits) -> Result<()> {
        self.close(stored, edits)
    }

    fn minds_missing(&self) -> bool {
        self.closes_missing
    }

    fn matched(&self, stored: StoredRows, new: &RecordBatch, edits: &mut dyn Edits) -> Result<()> {
        if self.deletions.is_some() {
            return self.close(stored, edits).and_then(|()| self.open(new, edits));
        }
        let changed = differing(&stored.batch, new, &self.compared)?;
        self.close(stored.only(&changed)?, edits)?;
        self.open(&only(new, &changed)?, edits)
    }

    fn missing(&self, stored: StoredRows, edits: &mut dyn Edits) -> Result<()> {
        self.close(stored.only(&self.is_in_partitions(&stored.batch)?)?, edits)
    }

    fn unmatched(&self, new: &RecordBatch, edits: &mut dyn Edits) -> Result<()> {
        self.open(new, edits)
    }
}
