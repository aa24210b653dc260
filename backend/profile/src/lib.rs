//! Profiles of tables. Each file is read once into a [`Sketch`], and sketches add up to that of the table.

mod counts;
mod coverage;
mod distinct;
mod documents;
mod histogram;
mod joins;
mod values;

use arrow::array::{Array, RecordBatch};
use arrow::datatypes::{Field, Schema};
use limna_formats::documents::Structure;
use limna_model::wire::{ColumnProfile, Profile};
use limna_model::{Context, Result, stored};
use serde::{Deserialize, Serialize};

use self::counts::Counts;
pub use self::coverage::{Coverage, Locator};
use self::documents::{add_documents, paths};
use self::histogram::Histogram;
pub use self::joins::{JoinColumn, Signature, suggest_joins};
use self::values::Kind;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Sketch {
    rows: u64,
    columns: Vec<Column>,
    coverage: Coverage,
}

/// What the search for areas and joins keeps of a table.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Traits {
    pub coverage: Coverage,
    pub signatures: Vec<Signature>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Column {
    name: String,
    kind: Kind,
    /// Those that are not null.
    values: u64,
    counts: Counts,
    histogram: Option<Histogram>,
    /// Of the values that are JSON objects or arrays.
    documents: Structure,
}

impl Sketch {
    /// Reading a column takes up to 5 MiB, so a wide table is read in parts of so many.
    pub const COLUMNS_AT_ONCE: usize = 32;

    /// Takes the columns that these batches have, of rows that [`Self::add_rows`] counts.
    pub fn add_columns(&mut self, batches: impl Iterator<Item = Result<RecordBatch>>) -> Result<()> {
        let mut reading = Self::default();
        for batch in batches {
            reading.add_values(&batch?)?;
        }
        self.merge(reading.finish());
        Ok(())
    }

    /// Takes the number, places and times of rows.
    pub fn add_rows(&mut self, batch: &RecordBatch, locator: &Locator) -> Result<()> {
        self.rows += batch.num_rows() as u64;
        self.coverage.add(batch, locator)
    }

    /// End with [`Self::finish`].
    pub fn add_values(&mut self, batch: &RecordBatch) -> Result<()> {
        let columns = batch.schema_ref().fields().iter().zip(batch.columns());
        for (field, array) in columns.filter(|(field, _)| !stored::is_hidden(field.name())) {
            let column = self.column(field.name(), Kind::of(field.data_type()));
            column.values += (array.len() - array.logical_null_count()) as u64;
            add_documents(&mut column.documents, array)?;
            let values = column.kind.read(array)?;
            values.for_each(|value| column.counts.add(value));
            if let Some(histogram) = &mut column.histogram {
                histogram.add(&values.positions(column.kind));
            }
        }
        Ok(())
    }

    /// Lets go of all but the most frequent values.
    #[must_use]
    pub fn finish(mut self) -> Self {
        self.columns.retain(|column| column.values > 0);
        self.columns.iter_mut().for_each(|column| column.counts.shrink());
        self
    }

    fn column(&mut self, name: &str, kind: Kind) -> &mut Column {
        let at = self.columns.iter().position(|own| own.name == name && own.kind == kind).unwrap_or_else(|| {
            let histogram = Histogram::of(kind);
            self.columns.push(Column {
                name: name.to_owned(),
                kind,
                values: 0,
                counts: Counts::default(),
                histogram,
                documents: Structure::default(),
            });
            self.columns.len() - 1
        });
        &mut self.columns[at]
    }

    /// A column that one of them lacks is null in its rows.
    pub fn merge(&mut self, other: Self) {
        self.rows += other.rows;
        self.coverage.merge(other.coverage);
        for theirs in other.columns {
            let own = self.column(&theirs.name, theirs.kind);
            own.values += theirs.values;
            own.counts.merge(theirs.counts);
            own.documents.merge(theirs.documents);
            own.histogram.iter_mut().zip(theirs.histogram).for_each(|(own, theirs)| own.merge(theirs));
        }
    }

    /// False if a column has come to be read as another type.
    pub fn fits(&self, schema: &Schema) -> bool {
        let is_alike =
            |own: &Column| schema.field_with_name(&own.name).map_or(true, |now| Kind::of(now.data_type()) == own.kind);
        self.columns.iter().all(is_alike)
    }

    fn of_field(&self, field: &Field) -> Option<&Column> {
        self.columns.iter().find(|own| own.name == *field.name())
    }

    pub fn profile(&self, schema: &Schema) -> Profile {
        let column = |field: &Field| {
            let name = field.name().clone();
            let Some(Column { kind, values, counts, histogram, documents, .. }) = self.of_field(field) else {
                return ColumnProfile { name, nulls: self.rows, distinct: Some(0), ..ColumnProfile::default() };
            };
            let (distinct, distinct_is_estimate) = counts.distinct();
            let [min, max] = counts.range().map(|value| kind.text(value?));
            ColumnProfile {
                paths: paths(documents, &name, self.rows),
                name,
                nulls: self.rows - values,
                distinct: (*kind != Kind::Nested).then_some(distinct.min(*values)),
                distinct_is_estimate,
                min,
                max,
                histogram: histogram.as_ref().filter(|_| distinct > 1).map(Histogram::bins).unwrap_or_default(),
                top_values: counts.top(*kind),
            }
        };
        let visible = schema.fields().iter().filter(|field| !stored::is_hidden(field.name()));
        let (area, period) = self.coverage.extent();
        Profile {
            rows: self.rows,
            area,
            period,
            columns: visible.map(|field| column(field)).collect(),
            ..Profile::default()
        }
    }

    pub fn traits(&self, schema: &Schema) -> Traits {
        let signatures = schema.fields().iter().filter_map(|field| Signature::of(self.of_field(field)?));
        Traits { coverage: self.coverage.clone(), signatures: signatures.collect() }
    }

    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        zstd::encode_all(serde_json::to_vec(self).or_bug()?.as_slice(), 1).or_bug()
    }

    /// None for one that another version of Limna wrote, which is then made again.
    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        serde_json::from_slice(&zstd::decode_all(bytes).ok()?).ok()
    }
}

#[cfg(test)]
mod tests;
