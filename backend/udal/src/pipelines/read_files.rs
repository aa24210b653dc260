//! A folder's files as rows.

use std::sync::Arc;

use arrow::array::{ArrayRef, BinaryArray, Int64Array, RecordBatch, StringArray, TimestampMicrosecondArray};
use arrow::datatypes::{DataType, Field, FieldRef, Schema, SchemaRef};
use limna_connectors::files::{Folder, ListedFile};
use limna_connectors::object::{self, Part, Reading, Scan, Scanned};
use limna_extensions::host;
use limna_formats::declared::{CsvLayout, CsvPart, DetectedFiles, JsonColumns, Misfits, read_json};
use limna_formats::time_type;
use limna_model::names::{file_ending, same_column, shapefile_of};
use limna_model::settings::ObjectType;
use limna_model::{Context, DataObject, Error, Partition, Result};
use limna_storage::with_partition;
use limna_transform::Rows as BatchIterator;
use limna_transform::evolution::find;

use super::Objects;
use super::objects::Rows;
use super::parquet_files::{self, ParquetFile};

/// Arrow holds a binary value of up to 2 GiB.
const MAX_CONTENT_BYTES: u64 = 1 << 30;

/// The columns that come from a file's path: the partitions, and `filenameColumn`.
pub(super) fn path_columns(object: &DataObject, declared: Option<&SchemaRef>) -> Vec<FieldRef> {
    let names = object.files().into_iter().flat_map(|files| files.partitions.iter().chain(&files.filename_column));
    let typed = |name: &String| {
        declared
            .and_then(|declared| find(declared.fields(), name))
            .map_or(DataType::Utf8, |field| field.data_type().clone())
    };
    names.map(|name| Arc::new(Field::new(name, typed(name), true))).collect()
}

/// The schema less the columns that come from the path.
pub(super) fn in_files(schema: &Schema, from_path: &[FieldRef]) -> SchemaRef {
    let own =
        schema.fields().iter().filter(|field| !from_path.iter().any(|other| same_column(other.name(), field.name())));
    Arc::new(Schema::new(own.cloned().collect::<Vec<_>>()))
}

#[derive(Clone)]
enum Reader {
    Csv(Box<CsvLayout>),
    Json,
    Detected(Box<DetectedFiles>),
    Raw,
}

/// A file, or a part of one.
#[derive(Clone)]
struct Piece {
    file: ListedFile,
    shown: String,
    constants: Partition,
    lines: Option<CsvPart>,
}

/// A Shapefile's reader finds its other files by itself.
fn without_companions(object: &DataObject, mut files: Vec<ListedFile>) -> Vec<ListedFile> {
    let paths = files.iter().map(|file| file.path.to_string_lossy().into_owned());
    let shapefiles: Vec<String> =
        paths.filter(|path| file_ending(path) == "shp" && object.settings.kind.is_only_read()).collect();
    files.retain(|file| {
        shapefile_of(&file.path.to_string_lossy(), shapefiles.iter().map(String::as_str))
            .is_none_or(|main| file.path == std::path::Path::new(main))
    });
    files
}

/// Reads files as `object` says. The folder is on this machine, and is another object's only while a copy is yet to be made.
pub(super) async fn rows(
    objects: Objects<'_>,
    object: &DataObject,
    folder: Folder,
    files: Vec<ListedFile>,
) -> Result<Option<Rows>> {
    let declared = objects.schema_setting(object, object.files().and_then(|own| own.schema.as_ref()))?;
    let (files, misfits) = (without_companions(object, files), Arc::<Misfits>::default());
    let own = FolderRows { object: object.clone(), folder, files, declared, misfits: Arc::clone(&misfits) };
    Ok(objects.calling(Arc::new(own)).rows(&object.id).await?.map(|rows| Rows { misfits, ..rows }))
}

struct FolderRows {
    object: DataObject,
    folder: Folder,
    files: Vec<ListedFile>,
    declared: Option<SchemaRef>,
    misfits: Arc<Misfits>,
}

impl object::DataObject for FolderRows {
    fn scan(&self, _: &limna_extensions::Context) -> limna_extensions::Result<Option<Scan>> {
        let Self { object, folder, files, declared, misfits } = self;
        let settings = object.files().ok_or_else(|| Error::internal("no files"))?;
        let from_path = path_columns(object, declared.as_ref());
        let declared = declared.as_ref().map(|declared| in_files(declared, &from_path));
        // With nothing to read, the other files can still tell the columns.
        let samples = if files.is_empty() && declared.is_none() {
            without_companions(object, folder.list()?)
        } else {
            files.clone()
        };
        let each_sample = |visit: &mut dyn FnMut(&ListedFile) -> Result<()>| {
            samples
                .iter()
                .filter(|_| declared.is_none())
                .try_for_each(|file| visit(file).map_err(|error| error.within(folder.show(file))))
        };
        let piece = |file: ListedFile| {
            let (shown, mut constants) = (folder.show(&file), file.partition.clone());
            constants.0.extend(settings.filename_column.iter().map(|name| (name.clone(), Some(shown.clone()))));
            Piece { file, shown, constants, lines: None }
        };
        let mut found = Schema::empty();
        let reader = match &object.settings.kind {
            ObjectType::Parquet(_) => {
                let listed =
                    samples.iter().cloned().map(piece).map(|Piece { file, shown, constants, .. }| ParquetFile {
                        path: file.path,
                        bytes: file.bytes,
                        shown,
                        constants: (!files.is_empty()).then_some(constants),
                    });
                let view = parquet_files::view(listed.collect(), declared, from_path, &folder.in_use)?;
                return Ok(view.map(|view| Scanned::Files(view, None).into()));
            }
            ObjectType::Csv(csv) | ObjectType::RelaxedCsv(csv) => {
                let layout = CsvLayout::new(
                    &csv.csv_options,
                    matches!(object.settings.kind, ObjectType::RelaxedCsv(_)),
                    declared.clone(),
                )?;
                each_sample(&mut |file| layout.find_columns(&file.path, &found).map(|schema| found = schema))?;
                Reader::Csv(Box::new(layout))
            }
            ObjectType::Json(json) => {
                let mut columns = JsonColumns::default();
                each_sample(&mut |file| columns.add_file(&file.path))?;
                found = columns.schema(json.json_options.primitives_as_string);
                Reader::Json
            }
            kind if let Some(decoding) = kind.detected() => {
                let mut detected = DetectedFiles::new(decoding);
                each_sample(&mut |file| detected.add_file(&file.path))?;
                found = detected.schema();
                Reader::Detected(Box::new(detected))
            }
            _ => {
                found = raw_columns();
                Reader::Raw
            }
        };
        let own = declared.filter(|_| !matches!(reader, Reader::Raw)).unwrap_or_else(|| in_files(&found, &from_path));
        if own.fields().is_empty() {
            return Ok(None);
        }
        let schema = Arc::new(Schema::new([own.fields().to_vec(), from_path.clone()].concat()));
        let (pieces, misfits) = (files.iter().cloned().map(piece).collect(), Arc::clone(misfits));
        let pieces = Arc::new(Pieces { reader, pieces, from_path, misfits, _in_use: folder.in_use.clone() });
        Ok(Some(Scan::in_parts(schema, move |reading, most| Ok(pieces.parts(reading, most)?))))
    }
}

struct Pieces {
    reader: Reader,
    pieces: Vec<Piece>,
    from_path: Vec<FieldRef>,
    misfits: Arc<Misfits>,
    _in_use: limna_storage::InUse,
}

impl Pieces {
    fn parts(self: &Arc<Self>, wanted: &Reading, at_once: usize) -> Result<Vec<Part>> {
        self.misfits.take();
        let mut pieces = Vec::new();
        for piece in &self.pieces {
            let Reader::Csv(layout) = &self.reader else {
                pieces.push(piece.clone());
                continue;
            };
            let most = if wanted.limit.is_some() { 1 } else { at_once };
            let parts =
                layout.split(&piece.file.path, piece.file.bytes, most).map_err(|error| error.within(&piece.shown))?;
            pieces.extend(parts.into_iter().map(|lines| Piece { lines: Some(lines), ..piece.clone() }));
        }
        let part = |pieces: &[Piece]| -> Part {
            let (scan, pieces, columns) = (Arc::clone(self), pieces.to_vec(), Arc::clone(&wanted.columns));
            Box::new(move || {
                let (reading, own) = (Arc::clone(&scan), Arc::clone(&columns));
                let batches = pieces.clone().into_iter().flat_map(move |piece| reading.read(piece, &own));
                Ok(host::reader(Arc::clone(&columns), batches))
            })
        };
        Ok(pieces.chunks(pieces.len().div_ceil(at_once).max(1)).map(part).collect())
    }

    fn read(&self, piece: Piece, columns: &SchemaRef) -> BatchIterator {
        let own = in_files(columns, &self.from_path);
        let batches: Result<BatchIterator> = match (&self.reader, &piece.lines) {
            (Reader::Csv(layout), Some(lines)) => {
                layout.read(lines, &own, Arc::clone(&self.misfits)).map(|rows| Box::new(rows) as _)
            }
            (Reader::Detected(detected), _) => {
                detected.read(&piece.file.path, &own, Arc::clone(&self.misfits)).map(|rows| Box::new(rows) as _)
            }
            (Reader::Json, _) => read_json(&piece.file.path, &own).map(|rows| Box::new(rows) as _),
            _ => Ok(Box::new(std::iter::once(raw_row(&piece, own.field_with_name("content").is_ok())))),
        };
        let (batches, columns) =
            (batches.unwrap_or_else(|error| Box::new(std::iter::once(Err(error)))), Arc::clone(columns));
        Box::new(batches.map(move |batch| {
            batch
                .and_then(|batch| with_partition(&batch, &piece.constants, &columns))
                .map_err(|error| error.within(&piece.shown))
        }))
    }
}

fn raw_columns() -> Schema {
    let columns = [
        ("path", DataType::Utf8),
        ("modificationTime", time_type()),
        ("length", DataType::Int64),
        ("content", DataType::Binary),
    ];
    Schema::new(columns.map(|(name, data_type)| Field::new(name, data_type, true)).to_vec())
}

fn raw_row(Piece { file, shown, .. }: &Piece, wants_content: bool) -> Result<RecordBatch> {
    if wants_content && file.bytes > MAX_CONTENT_BYTES {
        return Err(Error::invalid("it is over 1 GiB, which is too much for one value. Leave the column content out."));
    }
    let content = wants_content.then(|| std::fs::read(&file.path)).transpose().could_not("read the file")?;
    let columns: Vec<ArrayRef> = vec![
        Arc::new(StringArray::from(vec![shown.as_str()])),
        Arc::new(TimestampMicrosecondArray::from(vec![(file.modified / 1_000).cast_signed()]).with_timezone("UTC")),
        Arc::new(Int64Array::from(vec![file.bytes.cast_signed()])),
        Arc::new(BinaryArray::from(vec![content.as_deref()])),
    ];
    RecordBatch::try_new(Arc::new(raw_columns()), columns).or_bug()
}
