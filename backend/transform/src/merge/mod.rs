//! Writes by key: pairs the incoming rows with the stored ones, and lets a rule say what becomes of each.
//!
//! The incoming rows are indexed in memory by a 128-bit hash of their key, and the stored ones stream past. Where they
//! are too many, the keys are dealt into parts, and each part takes one pass.

mod deduplicate;
mod historize;
mod index;
mod save_mode;

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, RecordBatch, UInt64Array, make_comparator};
use arrow::buffer::BooleanBuffer;
use arrow::compute::kernels::cmp::distinct;
use arrow::compute::{SortOptions, filter, filter_record_batch};
use arrow::datatypes::{Field, Schema, SchemaRef, UInt64Type};
use arrow::row::{RowConverter, SortField};
use limna_model::names::{same_column, suggest};
use limna_model::settings::ActionType;
use limna_model::{Action, Context, Error, Partition, Result};
use limna_query::spark::{RowExpression, Spark};
use limna_storage::{DataFile, ValueRange};

use self::index::Index;
use crate::Spooled;
use crate::evolution::find;
use crate::spool::MEMORY_BYTES;

/// Stored rows, each with its place among all that were offered.
pub struct StoredRows {
    pub batch: RecordBatch,
    pub places: UInt64Array,
}

impl StoredRows {
    fn only(&self, mask: &BooleanArray) -> Result<Self> {
        Ok(Self {
            batch: only(&self.batch, mask)?,
            places: filter(&self.places, mask).or_bug()?.as_primitive::<UInt64Type>().clone(),
        })
    }

    fn becoming(self, batch: RecordBatch) -> Self {
        Self { batch, ..self }
    }
}

/// Takes what a merge decides. All rows have the table's new columns.
pub trait Edits {
    fn delete(&mut self, rows: &StoredRows) -> Result<()>;
    /// The rows as they are to be.
    fn update(&mut self, rows: &StoredRows) -> Result<()>;
    fn insert(&mut self, rows: &RecordBatch) -> Result<()>;
}

trait Rule: Send + Sync {
    /// The stored rows that take part, if not all do.
    fn taking_part(&self, _stored: &RecordBatch) -> Result<Option<BooleanArray>> {
        Ok(None)
    }

    /// Whether the file can have any such rows.
    fn may_take_part(&self, _file: &DataFile) -> bool {
        true
    }

    /// Whether a key's absence from the input means anything.
    fn minds_missing(&self) -> bool {
        false
    }

    /// Row for row.
    fn matched(&self, stored: StoredRows, new: &RecordBatch, edits: &mut dyn Edits) -> Result<()>;

    fn missing(&self, _stored: StoredRows, _edits: &mut dyn Edits) -> Result<()> {
        Ok(())
    }

    fn unmatched(&self, new: &RecordBatch, edits: &mut dyn Edits) -> Result<()>;

    /// Whether a second stored row with a matched key goes to [`Self::surplus`]. A narrower key leaves such rows.
    fn keeps_one_row_a_key(&self) -> bool {
        true
    }

    fn surplus(&self, stored: StoredRows, edits: &mut dyn Edits) -> Result<()> {
        edits.delete(&stored)
    }
}

/// What a merge is planned from.
pub struct Request<'a> {
    pub spark: &'a Spark,
    pub action: &'a Action,
    pub key: &'a [String],
    /// None if there is no table yet.
    pub stored: Option<&'a SchemaRef>,
    pub incoming: &'a SchemaRef,
    /// Gives the table's columns for rows that need leave to change them.
    pub evolve_if_allowed: &'a (dyn Fn(&Schema, &Schema, crate::evolution::Dropping) -> Result<SchemaRef> + Sync),
    /// In microseconds since 1970.
    pub reference_time: i64,
    /// The partitions that the input is cut to. Empty for all.
    pub partitions: &'a [Partition],
    /// The input has only the rows that are new.
    pub is_incremental: bool,
}

/// What a rule makes of a request.
struct Shape {
    schema: SchemaRef,
    rule: Box<dyn Rule>,
    /// The key and the text of a further condition for a match.
    predicate: Option<(&'static str, String)>,
    /// Beside the key, what tells one stored row from another.
    version_column: Option<String>,
    updated_columns: Vec<String>,
    inserted_columns: Vec<String>,
}

pub struct Merge {
    /// The table's columns from this write on.
    pub schema: SchemaRef,
    /// The incoming columns, with the table's types and spelling.
    pub incoming: SchemaRef,
    /// The columns by which a stored row can be found again.
    pub identity: Vec<String>,
    pub updated_columns: Vec<String>,
    pub inserted_columns: Vec<String>,
    key: Vec<String>,
    /// Of two rows with one key, the one with the greater value here wins.
    ranking: Option<String>,
    predicate: Option<RowExpression>,
    rule: Box<dyn Rule>,
}

impl Merge {
    pub fn plan(request: &Request<'_>) -> Result<Self> {
        for name in request.key {
            column(request.incoming, name).map_err(|error| error.within("The output's primaryKey"))?;
        }
        let shape = match &request.action.settings.kind {
            ActionType::Historize(settings) => historize::plan(request, settings)?,
            ActionType::Deduplicate(settings) => deduplicate::plan(request, settings)?,
            _ => save_mode::plan(request).map_err(|error| error.in_setting("saveModeOptions"))?,
        };
        let incoming = typed_as(request.incoming, &shape.schema);
        let key = request.key.iter().map(|name| column(&shape.schema, name)).collect::<Result<Vec<_>>>()?;
        let predicate = shape.predicate.map(|(setting, sql)| {
            request
                .spark
                .compile_condition(&sql, &[("existing", &shape.schema), ("new", &incoming)])
                .map_err(|error| error.in_setting(setting))
        });
        let ranking = match &request.action.settings.execution_mode {
            Some(limna_model::settings::ExecutionMode::Compare(mode)) => column(&incoming, &mode.compare_col).ok(),
            _ => None,
        };
        let identity: Vec<String> = key.iter().cloned().chain(shape.version_column).collect();
        Ok(Self {
            updated_columns: shape.updated_columns.into_iter().filter(|name| !identity.contains(name)).collect(),
            inserted_columns: shape.inserted_columns,
            predicate: predicate.transpose()?,
            schema: shape.schema,
            rule: shape.rule,
            incoming,
            identity,
            key,
            ranking,
        })
    }

    /// The files that the bounds in Delta's log do not rule out. Blocks.
    pub fn files_concerned(&self, files: &[Arc<DataFile>], incoming: &Spooled) -> Result<Vec<Arc<DataFile>>> {
        let mut files: Vec<_> = files.iter().filter(|file| self.rule.may_take_part(file)).cloned().collect();
        if self.rule.minds_missing() || files.len() < 2 {
            return Ok(files);
        }
        let mut is_concerned = vec![false; files.len()];
        for batch in incoming.read() {
            let batch = batch?;
            let bounds = self.key.iter().filter_map(|name| {
                Some((name, ValueRange::of(batch.column_by_name(name).filter(|key| key.null_count() == 0)?)?))
            });
            let bounds: Vec<_> = bounds.collect();
            for (is_concerned, file) in is_concerned.iter_mut().zip(&files) {
                *is_concerned |=
                    bounds.iter().all(|(name, range)| file.range(name).is_none_or(|own| own.may_meet(*range)));
            }
        }
        let mut marks = is_concerned.into_iter();
        files.retain(|_| marks.next() == Some(true));
        Ok(files)
    }

    /// `stored` must give the same rows each time, with [`Self::schema`]. Blocks.
    pub fn run<Rows: Iterator<Item = Result<RecordBatch>>>(
        &self,
        incoming: &Spooled,
        stored: impl Fn() -> Rows,
        edits: &mut dyn Edits,
    ) -> Result<()> {
        let parts = incoming.bytes().div_ceil(MEMORY_BYTES).max(1) as u64;
        (0..parts).try_for_each(|part| self.pass(incoming, stored(), |hash| (hash >> 64) as u64 % parts == part, edits))
    }

    /// For a table that finds a row by [`Self::identity`] alone: fails if an edit would then reach another row too. Blocks.
    pub fn check_identity(&self, edited: &[&Spooled], stored: &Spooled) -> Result<()> {
        let mut is_met = HashMap::new();
        for batch in edited.iter().flat_map(|rows| rows.read()) {
            is_met.extend(hash_rows(&batch?, &self.identity)?.into_iter().map(|hash| (hash, false)));
        }
        for batch in stored.read().take(if is_met.is_empty() { 0 } else { usize::MAX }) {
            let is_second = |hash| is_met.get_mut(&hash).is_some_and(|own| std::mem::replace(own, true));
            if hash_rows(&batch?, &self.identity)?.into_iter().any(is_second) {
                return Err(limna_connectors::object::repeated_key(&self.identity));
            }
        }
        Ok(())
    }

    fn pass(
        &self,
        incoming: &Spooled,
        stored: impl Iterator<Item = Result<RecordBatch>>,
        is_mine: impl Fn(u128) -> bool,
        edits: &mut dyn Edits,
    ) -> Result<()> {
        let index = Index::new(incoming, &self.key, self.ranking.as_ref(), &is_mine)?;
        let (mut is_unmatched, mut next_place) = (index.is_winner.clone(), 0);
        for batch in stored {
            let batch = batch?;
            let places = UInt64Array::from_iter_values(next_place..next_place + batch.num_rows() as u64);
            next_place += batch.num_rows() as u64;
            let mut rows = StoredRows { batch, places };
            if let Some(mask) = self.rule.taking_part(&rows.batch)? {
                rows = rows.only(&mask)?;
            }
            let hashes = hash_rows(&rows.batch, &self.key)?;
            let those = |is_picked: &dyn Fn(usize) -> bool| {
                rows.only(&BooleanBuffer::collect_bool(hashes.len(), is_picked).into())
            };
            let pair = |partners: &[Option<u32>]| {
                Ok::<_, Error>((
                    those(&|row| partners[row].is_some())?,
                    index.take(partners.iter().flatten().copied())?,
                ))
            };
            let mut partners = index.find(&hashes);
            if let Some(predicate) = &self.predicate {
                let (ours, theirs) = pair(&partners)?;
                let holds = predicate.truth(&[&ours.batch, &theirs])?;
                for (partner, holds) in partners.iter_mut().filter(|partner| partner.is_some()).zip(&holds) {
                    partner.take_if(|_| holds != Some(true));
                }
            }
            if self.rule.minds_missing() {
                self.rule.missing(those(&|row| partners[row].is_none() && is_mine(hashes[row]))?, edits)?;
            }
            let is_second = |row: &mut u32| {
                !std::mem::replace(&mut is_unmatched[*row as usize], false) && self.rule.keeps_one_row_a_key()
            };
            let is_surplus: Vec<bool> = partners
                .iter_mut()
                .scan(is_second, |is_second, partner| Some(partner.take_if(is_second).is_some()))
                .collect();
            self.rule.surplus(those(&|row| is_surplus[row])?, edits)?;
            let (ours, theirs) = pair(&partners)?;
            self.rule.matched(ours, &theirs, edits)?;
        }
        let mut marks = is_unmatched.into_iter();
        index.batches.iter().try_for_each(|batch| {
            let own: Vec<bool> = marks.by_ref().take(batch.num_rows()).collect();
            if own.contains(&true) { self.rule.unmatched(&only(batch, &own.into())?, edits) } else { Ok(()) }
        })
    }
}

/// Nulls are equal.
fn hash_rows(batch: &RecordBatch, names: &[String]) -> Result<Vec<u128>> {
    let columns: Vec<ArrayRef> = names.iter().filter_map(|name| batch.column_by_name(name)).cloned().collect();
    let converter = RowConverter::new(columns.iter().map(|array| SortField::new(array.data_type().clone())).collect());
    let rows = converter.and_then(|converter| converter.convert_columns(&columns));
    let rows = rows.map_err(|cause| {
        Error::invalid(format!("The columns {} cannot be compared ({cause}). Cast them to text.", names.join(", ")))
    })?;
    Ok(rows.iter().map(|row| xxhash_rust::xxh3::xxh3_128(row.as_ref())).collect())
}

fn only(batch: &RecordBatch, mask: &BooleanArray) -> Result<RecordBatch> {
    if mask.true_count() == mask.len() { Ok(batch.clone()) } else { filter_record_batch(batch, mask).or_bug() }
}

/// The schema's own spelling of a name.
fn column(schema: &Schema, name: &str) -> Result<String> {
    find(schema.fields(), name).map(|field| field.name().clone()).ok_or_else(|| {
        Error::invalid(format!(
            "There is no column {name}. {}",
            suggest(name, schema.fields().iter().map(|field| field.name().as_str()))
        ))
    })
}

fn names(schema: &Schema) -> Vec<String> {
    schema.fields().iter().map(|field| field.name().clone()).collect()
}

fn without(schema: &Schema, names: &[String]) -> Schema {
    Schema::new(
        schema
            .fields()
            .iter()
            .filter(|field| !names.iter().any(|name| same_column(name, field.name())))
            .cloned()
            .collect::<Vec<_>>(),
    )
}

fn typed_as(incoming: &Schema, table: &Schema) -> SchemaRef {
    let fields = incoming
        .fields()
        .iter()
        .map(|field| find(table.fields(), field.name()).unwrap_or(field).as_ref().clone().with_nullable(true));
    Arc::new(Schema::new(fields.collect::<Vec<Field>>()))
}

fn with_column(batch: &RecordBatch, name: &str, values: ArrayRef) -> Result<RecordBatch> {
    let mut columns = batch.columns().to_vec();
    columns[batch.schema_ref().index_of(name).or_bug()?] = values;
    RecordBatch::try_new(batch.schema(), columns).or_bug()
}

/// For each pair of rows, whether any of these columns differs. A column that `new` lacks counts as null.
fn differing(stored: &RecordBatch, new: &RecordBatch, columns: &[String]) -> Result<BooleanArray> {
    let mut differs = BooleanBuffer::new_unset(stored.num_rows());
    for (name, ours) in columns.iter().filter_map(|name| Some((name, stored.column_by_name(name)?))) {
        let own = match new.column_by_name(name) {
            None => arrow::compute::is_not_null(ours).or_bug()?.values().clone(),
            Some(theirs) if ours.data_type().is_nested() => {
                let compare = make_comparator(ours, theirs, SortOptions::default()).or_bug()?;
                BooleanBuffer::collect_bool(ours.len(), |row| compare(row, row).is_ne())
            }
            Some(theirs) => distinct(ours, theirs).or_bug()?.values().clone(),
        };
        differs = &differs | &own;
    }
    Ok(differs.into())
}

/// The columns of a table that Historize or Deduplicate writes: the data's, and then the technical ones.
fn keyed_schema(
    request: &Request<'_>,
    settings: &limna_model::settings::Keyed,
    data: &Schema,
    technical: Vec<Field>,
) -> Result<SchemaRef> {
    let stored_data = request.stored.map(|stored| without(stored, &names(&Schema::new(technical.clone()))));
    let dropping = crate::evolution::Dropping {
        columns: settings.ignore_old_deleted_columns,
        nested_fields: settings.ignore_old_deleted_nested_columns,
    };
    let data = match stored_data {
        None => Arc::new(data.clone()),
        Some(stored) if settings.merge_mode_enable => (request.evolve_if_allowed)(&stored, data, dropping)?,
        Some(stored) => crate::evolution::evolve(&stored, data, dropping)?,
    };
    let as_stored = |field: Field| match request.stored.map(|stored| find(stored.fields(), field.name())) {
        Some(Some(own)) if own.data_type() == field.data_type() || !field.data_type().is_temporal() => {
            Ok(field.with_name(own.name()))
        }
        Some(_) if field.data_type().is_temporal() => Err(Error::invalid(format!(
            "The table has no time column {}, so this kind of action did not make it. Write to a new table.",
            field.name()
        ))),
        _ => Ok(field),
    };
    let fields =
        data.fields().iter().map(|field| Ok(field.as_ref().clone())).chain(technical.into_iter().map(as_stored));
    Ok(Arc::new(Schema::new(fields.collect::<Result<Vec<_>>>()?)))
}

fn times(micros: i64, rows: usize) -> ArrayRef {
    Arc::new(arrow::array::TimestampMicrosecondArray::from_value(micros, rows).with_timezone("UTC"))
}
