//! A GeoPackage: a SQLite database with a table for each layer.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use limna_model::names::quote_identifier;
use limna_model::{Error, Format, Result};
use rusqlite::types::ValueRef;
use rusqlite::{Connection, OpenFlags, OptionalExtension};

use crate::chunk::Tag;
use crate::input::{Input, OnDisk, damaged};
use crate::projection::Projection;
use crate::read::Task;
use crate::read::parts::choose;
use crate::read::rows::Sink;
use crate::{Original, Records};

fn broken(cause: rusqlite::Error) -> Error {
    damaged(Format::GeoPackage, "its tables", cause)
}

/// Only plain tables are read: a view is a query, which might never end.
fn open(input: &Input) -> Result<(Connection, OnDisk, Vec<String>)> {
    let file = input.on_disk()?;
    let path: String = file.path.to_string_lossy().bytes().map(|byte| format!("%{byte:02X}")).collect();
    // As immutable, it gets no lock or journal beside it.
    let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI;
    let database = Connection::open_with_flags(format!("file:{path}?immutable=1"), flags).map_err(broken)?;
    let list = || {
        database.pragma_update(None, "trusted_schema", false)?;
        database.set_db_config(rusqlite::config::DbConfig::SQLITE_DBCONFIG_ENABLE_VIEW, false)?;
        let mut layers = database.prepare(
            "SELECT table_name FROM gpkg_contents JOIN sqlite_master ON name = table_name
             WHERE data_type IN ('features', 'attributes') AND type = 'table' AND rootpage > 0 ORDER BY gpkg_contents.rowid",
        )?;
        layers.query_map([], |row| row.get(0))?.collect::<rusqlite::Result<Vec<String>>>()
    };
    let layers = list().map_err(broken)?;
    Ok((database, file, layers))
}

/// The geometry's column, and its system unless that is undefined.
fn geometry_of(database: &Connection, layer: &str) -> Option<(String, Option<String>)> {
    let query = "SELECT column_name, CASE WHEN upper(organization) = 'EPSG' THEN 'EPSG:' || organization_coordsys_id
                   WHEN definition LIKE '%[%' AND srs_id > 0 AND definition NOT LIKE 'LOCAL_CS%' AND definition NOT LIKE 'ENGCRS%' THEN definition END
                 FROM gpkg_geometry_columns LEFT JOIN gpkg_spatial_ref_sys USING (srs_id) WHERE table_name = ?1";
    database.query_row(query, [layer], |row| Ok((row.get(0)?, row.get(1)?))).optional().ok()?
}

pub(crate) struct GeoPackage;

impl crate::Format for GeoPackage {
    fn takes(&self, _: &str, start: &[u8]) -> bool {
        start.starts_with(b"SQLite format 3\0") && start.get(68..70) == Some(b"GP")
    }

    fn tables(&self, original: &mut Original<'_>) -> limna_extensions::Result<Vec<String>> {
        Ok(open(original.task.input)?.2)
    }

    fn read(&self, _: &mut Original<'_>) -> limna_extensions::Result<Records> {
        Ok(Records::one_by_one(|original, records| Ok(read(original.task, &mut records.sink)?)))
    }
}

fn read(task: Task<'_>, sink: &mut Sink) -> Result<()> {
    let (database, _file, layers) = open(task.input)?;
    let layer = choose(task, &layers, "layer")?.first();
    let layer = layer.ok_or_else(|| Error::invalid("it has no table of features. Tiles and rasters are not read."))?;
    let (geometry, system) = geometry_of(&database, layer).unwrap_or_default();
    let projection = Projection::new(system.as_deref(), task.decoding.projection.as_deref(), task.notes)?;
    let mut columns =
        database.prepare("SELECT name, upper(type) = 'BOOLEAN' FROM pragma_table_info(?1)").map_err(broken)?;
    let columns: Vec<(String, bool)> =
        columns.query_map([layer], |row| Ok((row.get(0)?, row.get(1)?))).and_then(Iterator::collect).map_err(broken)?;
    let is_shape = |name: &String| name.eq_ignore_ascii_case(&geometry);
    let shape_name =
        if columns.iter().any(|(name, _)| name == "geometry" && !is_shape(name)) { &geometry } else { "geometry" };
    sink.declare(columns.iter().map(|(name, _)| if is_shape(name) { shape_name } else { name }));
    let list: Vec<String> = columns.iter().map(|(name, _)| quote_identifier(name)).collect();
    let mut query =
        database.prepare(&format!("SELECT {} FROM {}", list.join(", "), quote_identifier(layer))).map_err(broken)?;
    let mut rows = query.query([]).map_err(broken)?;
    while let Some(row) = rows.next().map_err(broken)? {
        for (index, (name, is_boolean)) in columns.iter().enumerate() {
            match row.get_ref(index).map_err(broken)? {
                ValueRef::Null => {}
                ValueRef::Blob(bytes) | ValueRef::Text(bytes) if bytes.len() > crate::MAX_RECORD_BYTES => {
                    sink.fail(format!("its {name} is over the limit of {} MiB", crate::MAX_RECORD_BYTES >> 20));
                }
                ValueRef::Blob(bytes) if is_shape(name) => {
                    sink.geometry(shape_name, |out| {
                        projection.rewrite(wkb(bytes).ok_or("its header is not a GeoPackage's")?, out)
                    });
                }
                ValueRef::Blob(bytes) => sink.set_at(index, BASE64_STANDARD.encode(bytes), Tag::Text),
                ValueRef::Integer(number) if *is_boolean => sink.set_at(index, number != 0, Tag::Literal),
                ValueRef::Integer(number) => sink.set_at(index, number, Tag::Literal),
                ValueRef::Real(number) => sink.set_at(index, format_args!("{number:?}"), Tag::Literal),
                ValueRef::Text(text) => sink.set_at(index, String::from_utf8_lossy(text), Tag::Text),
            }
        }
        sink.end(0, b"")?;
    }
    Ok(())
}

/// What follows the header and its bounding box.
fn wkb(blob: &[u8]) -> Option<&[u8]> {
    let [b'G', b'P', _, flags, ..] = blob else { return None };
    blob.get(8 + [0, 32, 48, 48, 64].get(usize::from(flags >> 1 & 7))?..)
}
