use std::time::Duration;

use super::{
    AuthMode, AvroOptions, Constraint, CsvOptions, Entries, EventTimeSettings, ExcelOptions, Expectation, JsonOptions,
    KafkaTopic, ParquetOptions, Reading, ReplicaOf, Secret, Sql, StreamSource, TableSet, Topic, ViewSettings,
    WithSecrets, XmlOptions,
};
use crate::{ColumnType, Decoding, Format, Take, Zone};

family! {
    pub enum ObjectType: "Data objects" + super::AddedObject {
        /// Keeps imported files and pushed messages as they came. An action reads it as rows.
        Stream(StreamSettings) = "StreamDataObject",
        /// A Delta Lake table.
        Delta(DeltaSettings) = "DeltaLakeTableDataObject",
        /// The tables that a ReplicateAction keeps for a whole database. Each is declared as it appears. Its rows list them.
        TableSet(TableSet) = "TableSetDataObject",
        /// A table through row filters and masks, which may differ by reader. By default it is in the zone `access`.
        View(ViewSettings) = "ViewDataObject",
        /// A folder of `*.csv*` files.
        Csv(CsvFiles) = "CsvFileDataObject",
        /// A folder of `*.csv*` files, in which a file may lack columns and a row may lack fields.
        RelaxedCsv(CsvFiles) = "RelaxedCsvFileDataObject",
        /// A folder of `*.json*` files, each an array of objects or one object after another.
        Json(JsonFiles) = "JsonFileDataObject",
        /// A folder of `*.parquet*` files.
        Parquet(ParquetFiles) = "ParquetFileDataObject",
        /// A folder of `*.avro` files.
        Avro(AvroFiles) = "AvroFileDataObject",
        /// A folder of workbooks: `*.xlsx`, `*.xls`, `*.xlsb` or `*.ods`. It is written as `*.xlsx`.
        Excel(ExcelFiles) = "ExcelFileDataObject",
        /// A folder of `*.xml` files. The innermost elements and attributes of a record become its columns.
        Xml(XmlFiles) = "XmlFileDataObject",
        /// A folder of `*.gpx` files, to read.
        Gpx(DetectedFiles) = "GpxFileDataObject",
        /// A folder of `*.kml` and `*.kmz` files, to read.
        Kml(DetectedFiles) = "KmlFileDataObject",
        /// A folder of `*.tcx` files, to read.
        Tcx(DetectedFiles) = "TcxFileDataObject",
        /// A folder of `*.geojson` files, to read.
        GeoJson(DetectedFiles) = "GeoJsonFileDataObject",
        /// A folder of Moving Features in `*.json` files, to read.
        MovingFeatures(DetectedFiles) = "MovingFeaturesFileDataObject",
        /// A folder of `*.parquet` files whose geometry is in any encoding or projection, to read.
        GeoParquet(DetectedFiles) = "GeoParquetFileDataObject",
        /// A folder of `*.shp` files with their companions, or of `*.zip` files that hold them, to read.
        Shapefile(DetectedFiles) = "ShapefileDataObject",
        /// A folder of `*.gpkg` files, to read.
        GeoPackage(DetectedFiles) = "GeoPackageFileDataObject",
        /// A folder of AIS or GPS logs, to read: `*.nmea`, `*.aivdm`, `*.ais`, `*.nm4`, `*.log` or `*.txt`.
        Nmea(DetectedFiles) = "NmeaFileDataObject",
        /// A folder of GTFS feeds in `*.zip` files, to read. `part` names the table.
        Gtfs(DetectedFiles) = "GtfsFileDataObject",
        /// A folder of GTFS Realtime messages in `*.pb`, `*.pbf` or `*.bin` files, to read.
        GtfsRealtime(DetectedFiles) = "GtfsRealtimeFileDataObject",
        /// A folder of whatever an import can read, such as photos or zip files, to read.
        Detected(DetectedFiles) = "DetectedFileDataObject",
        /// A folder of any files. As rows it has `path`, `modificationTime`, `length` and `content`.
        Raw(RawFiles) = "RawFileDataObject",
        /// A table or query in PostgreSQL, MySQL, MariaDB or SQLite.
        Database(DatabaseTable) = "JdbcTableDataObject",
        /// A URL that a FileTransferAction downloads from or uploads to, or that a ContinuousQueryAction posts rows to.
        Web(WebService) = "WebserviceFileDataObject",
        /// An MQTT topic to which a ContinuousQueryAction publishes each row as JSON.
        Mqtt(Topic) = "MqttTopicDataObject",
        /// A Kafka topic. As rows it has `key`, `value`, `partition`, `offset` and `timestamp`. An action publishes each row as JSON.
        Kafka(KafkaTopic) = "KafkaTopicDataObject",
        /// One stream of an Airbyte source, which runs as a child process, to read.
        Airbyte(AirbyteStream) = "AirbyteDataObject",
    }
}

family! {
    pub enum Housekeeping: "Housekeeping" {
        /// After each write, deletes the partitions that are not to be kept.
        Retention(Retention) = "PartitionRetentionMode",
    }
}

choice! {
    pub enum SaveMode { Overwrite, Append, Error, Ignore, OverwritePreserveDirectories, OverwriteOptimized, Merge }
}

choice! {
    pub enum WriteMethod { Post, Put }
}

impl SaveMode {
    pub fn overwrites(self) -> bool {
        matches!(self, Self::Overwrite | Self::OverwritePreserveDirectories | Self::OverwriteOptimized)
    }
}

blocks! {
    pub struct ObjectSettings [kind: ObjectType] {
        /// Data may not flow upstream between objects that state a zone.
        zone: Option<Zone>,
        /// What the catalog shows.
        metadata: ObjectMetadata,
        /// Makes the rows the fixes of moving objects.
        moving_point: Option<Roles>,
        /// How windows and events tell the time.
        event_time: EventTimeSettings,
        /// Columns that must be there when it is read or written, as in `schema`.
        schema_min: Option<String>,
        /// Conditions on each row that an action writes.
        constraints: Vec<Constraint>,
        /// Figures that are recorded, and checked after each write.
        expectations: Vec<Expectation>,
        /// Which of the partitions that a run names must exist, over `elements['column']`. Without it, all must.
        expected_partitions_condition: Option<Sql>,
        /// Clears away old partitions.
        housekeeping_mode: Option<Housekeeping>,
    }

    pub struct ObjectMetadata {
        /// A title.
        name: Option<String>,
        /// What it holds.
        description: Option<String>,
        /// Only for an object with no zone, as from Smart Data Lake Builder. Its extern, staging, integration and btl are landing, raw, adjusted and application. A zone's own name does too.
        layer: Option<String>,
        /// The field that it belongs to.
        subject_area: Option<String>,
        /// Words to find it by.
        tags: Vec<String>,
    }

    pub struct Roles {
        /// The column that names the moving object.
        id: String => Column,
        /// The column with the time of a fix.
        time: String => Column,
        /// The column with the longitude.
        lon: String => Column,
        /// The column with the latitude.
        lat: String => Column,
        /// The column with the altitude.
        alt: Option<String> => Column,
        /// A condition that is false for outliers.
        valid: Option<Sql>,
        /// The longest silence to draw or measure across.
        max_gap: Option<Duration>,
    }

    pub struct Retention {
        /// True for a partition to keep, over `elements['column']` and `now`.
        retention_condition: Sql,
    }

    pub struct StreamSettings [reading: Reading] {
        /// Where a running server fetches its messages. It takes pushes and files either way.
        source: Option<StreamSource>,
        /// The agent that runs the source, with its own connections and secrets.
        agent_id: Option<String> => Agent,
        /// The usual format. Content that is plainly of another format is read as that.
        format: Option<Format>,
        /// How delimited text is split.
        csv_options: Option<StreamCsvOptions>,
        /// Each file is one moving object, named after the file.
        id_from_file_name: bool,
        /// The columns, by their names in Limna.
        columns: Entries<StreamColumn>,
    }

    pub struct StreamCsvOptions {
        /// The usual separator, used whenever the first lines contain it.
        delimiter: char,
    }

    pub struct StreamColumn {
        /// The name in the source, where it differs.
        from: Option<String>,
        /// The column's type.
        r#type: Option<ColumnType>,
        /// A value that does not fit widens the type. Without this, its record is rejected.
        widen: bool,
        /// Makes it of these columns, joined with a space, for an input that lacks it.
        of: Vec<String>,
        /// Takes a part of that: a path into a document such as `position.lat`, or `[1]` or `[2]` of a pair.
        path: Option<String>,
        /// Reads that as WKT or hexadecimal WKB, as an x and a y in `projection`, as degrees in another form, or as a date
        /// and a clock that is a number.
        take: Option<Take>,
        /// Numbers that mean "not available".
        nulls: Vec<f64>,
    }

    pub struct Table {
        /// The table's name. By default it is the data object's id.
        name: Option<String>,
        /// The database or schema.
        db: Option<String>,
        /// Only shown.
        catalog: Option<String>,
        /// The columns that identify a row.
        primary_key: Vec<String> => Column,
        /// For a database: a query in its own SQL, read in place of the table.
        query: Option<Sql>,
        /// Shown in the catalog, and not enforced.
        foreign_keys: Vec<ForeignKey>,
    }

    pub struct ForeignKey {
        /// The other table's database.
        db: Option<String>,
        /// The other table.
        table: String,
        /// Columns of this table, each with the other table's.
        columns: Entries<String>,
        /// A name for the relation.
        name: Option<String>,
    }

    pub struct TableWriting {
        /// The table's name and key.
        table: Table,
        /// What a write does with the rows that are there.
        save_mode: SaveMode = "Overwrite",
        /// Lets an append, a merge or an overwrite of some partitions add, lack and widen columns.
        allow_schema_evolution: bool,
    }

    pub struct DeltaSettings [writing: TableWriting] {
        /// The table's folder, if it is not to be kept under `data/tables`.
        path: Option<String>,
        /// A DeltaLakeTableConnection.
        connection_id: Option<String> => Connection,
        /// The columns that it is partitioned by.
        partitions: Vec<String> => Column,
        /// For how many hours the files of earlier versions are kept. By default as `global.retention` says, or else for a
        /// week, but only up to ten times the table's size or 1 GiB, whichever is more. A replica keeps them for 10 minutes.
        retention_period: Option<u32>,
        /// Makes it one of a replicated database's tables.
        replica_of: Option<ReplicaOf>,
    }

    pub struct DatabaseTable [writing: TableWriting] {
        /// A JdbcTableConnection.
        connection_id: String => Connection,
        /// Makes the table if it is missing. Without it, the first write makes one that fits its rows.
        create_sql: Option<Sql>,
        /// Run before an action reads it.
        pre_read_sql: Option<Sql>,
        /// Run once an action that read it has written its outputs.
        post_read_sql: Option<Sql>,
        /// Run first in the transaction that writes.
        pre_write_sql: Option<Sql>,
        /// Run last in the transaction that writes.
        post_write_sql: Option<Sql>,
        /// Columns whose values count as partitions.
        virtual_partitions: Vec<String> => Column,
        /// A rising value in the database's SQL, by which DataObjectStateIncrementalMode finds new rows.
        incremental_output_expr: Option<Sql>,
    }

    pub struct Files {
        /// The folder. To read, it may also be one file, or end in a pattern such as `ais-*.txt`.
        path: String,
        /// A HadoopFileConnection, an SFtpFileRefConnection or an S3Connection.
        connection_id: Option<String> => Connection,
        /// The columns that name its subfolders, as in `day=2020-06-30/`.
        partitions: Vec<String> => Column,
        /// The columns, as `a string, b bigint`, `ddlFile#PATH` or `jsonSchemaFile#PATH`.
        schema: Option<String>,
        /// What a write does with the files that are there. Merge needs a table.
        save_mode: SaveMode = "Overwrite",
        /// Adds a column of this name with the path of each row's file.
        filename_column: Option<String>,
    }

    pub struct CsvFiles [files: Files] {
        /// How the text is laid out.
        csv_options: CsvOptions,
        /// Whether dates are written as dates or as text makes no difference in a CSV file.
        date_column_type: Option<String>,
    }

    pub struct JsonFiles [files: Files] {
        /// How the text is laid out.
        json_options: JsonOptions,
    }

    pub struct ParquetFiles [files: Files] {
        /// How the files are written.
        parquet_options: ParquetOptions,
    }

    pub struct AvroFiles [files: Files] {
        /// How the files are written.
        avro_options: AvroOptions,
    }

    pub struct ExcelFiles [detected: DetectedFiles] {
        /// Which sheet.
        excel_options: ExcelOptions,
    }

    pub struct XmlFiles [detected: DetectedFiles] {
        /// Which elements.
        xml_options: XmlOptions,
    }

    pub struct DetectedFiles [files: Files] [reading: Reading] {}

    pub struct RawFiles [files: Files] {
        /// Which files count.
        file_name: String = "*",
    }

    pub struct AirbyteStream {
        /// The program, and the arguments that go before `spec`, `check`, `discover` or `read`. `%{folder}` is that of the files it is given.
        command: Vec<String>,
        /// The stream to read.
        stream_name: String,
        /// The source's own settings. Each gets the type that the source's specification gives it, so write a list as JSON text.
        config: Entries<WithSecrets>,
        /// The path of the field that tells new records, for a source that does not choose it.
        incremental_cursor_fields: Vec<String>,
        /// The source is stopped once it has printed nothing for this long.
        timeout: Duration = "10 minutes",
    }

    pub struct WebService {
        /// Where to call.
        url: WithSecrets,
        /// Sent with each request.
        additional_headers: Entries<Secret>,
        /// How long to wait.
        timeouts: Timeouts,
        /// How to sign in.
        auth_mode: Option<AuthMode>,
        /// The `Content-Type` of an upload.
        mime_type: Option<String>,
        /// The method of an upload.
        write_method: WriteMethod = "Post",
        /// A proxy to go through.
        proxy: Option<Proxy>,
        /// Follows up to 10 redirects. Another host gets none of the headers, and no upload.
        follow_redirects: bool,
        /// The partitions to download. Each combination of values is one request.
        partition_defs: Vec<PartitionDefinition>,
        /// Added to the URL, with `%name%` for a partition's value.
        partition_layout: Option<String>,
        /// Finds the next page's link in an answer or its `Link` header: the first group, or else the whole match.
        paging_link_regex: Option<String>,
        /// The most pages of one download. More is an error.
        max_pages: u32 = "10000",
        /// How often to try again after a broken connection, a timeout or the status 408, 429 or 5xx.
        retries: u32 = "3",
        /// The wait before the first retry. It doubles each time, and gives way to a `Retry-After` of up to 5 minutes.
        retry_delay: Duration = "1s",
    }

    pub struct Timeouts {
        /// Milliseconds to wait for a connection.
        connection_timeout_ms: u32 = "10000",
        /// Milliseconds to wait for each part of the answer.
        read_timeout_ms: u32 = "60000",
    }

    pub struct Proxy {
        /// Its host.
        host: String,
        /// Its port.
        port: u32,
        /// The user's name.
        user: Option<WithSecrets>,
        /// The password.
        password: Option<Secret>,
    }

    pub struct PartitionDefinition {
        /// The partition column.
        name: String,
        /// Its values, unless the run names some.
        values: Vec<String>,
    }
}

/// One list serves both kinds of reference.
macro_rules! files_of {
    ($kind:expr, $($reference:tt)+) => {
        match $kind {
            Self::Csv(own) | Self::RelaxedCsv(own) => Some($($reference)+ own.files),
            Self::Json(own) => Some($($reference)+ own.files),
            Self::Parquet(own) => Some($($reference)+ own.files),
            Self::Avro(own) => Some($($reference)+ own.files),
            Self::Raw(own) => Some($($reference)+ own.files),
            Self::Excel(own) => Some($($reference)+ own.detected.files),
            Self::Xml(own) => Some($($reference)+ own.detected.files),
            Self::Gpx(own) | Self::Kml(own) | Self::Tcx(own) | Self::GeoJson(own) | Self::MovingFeatures(own)
            | Self::GeoParquet(own) | Self::Shapefile(own) | Self::GeoPackage(own) | Self::Nmea(own) | Self::Gtfs(own)
            | Self::GtfsRealtime(own) | Self::Detected(own) => Some($($reference)+ own.files),
            Self::Stream(_) | Self::Delta(_) | Self::TableSet(_) | Self::Database(_) | Self::Web(_) | Self::Mqtt(_)
            | Self::Kafka(_) | Self::View(_) | Self::Airbyte(_) | Self::Added(_) => None,
        }
    };
}

impl ObjectType {
    pub fn files(&self) -> Option<&Files> {
        files_of!(self, &)
    }

    pub fn files_mut(&mut self) -> Option<&mut Files> {
        files_of!(self, &mut)
    }

    /// Of a folder whose files are read as an import reads them.
    pub fn detected(&self) -> Option<Decoding> {
        let (format, own) = match self {
            Self::Avro(_) => return Some(Decoding { format: Some(Format::Avro), ..Decoding::default() }),
            Self::Excel(own) => (Some(Format::Excel), &own.detected),
            Self::Xml(own) => (Some(Format::Xml), &own.detected),
            Self::Gpx(own) => (Some(Format::Gpx), &**own),
            Self::Kml(own) => (Some(Format::Kml), &**own),
            Self::Tcx(own) => (Some(Format::Tcx), &**own),
            Self::GeoJson(own) => (Some(Format::GeoJson), &**own),
            Self::MovingFeatures(own) => (Some(Format::MovingFeatures), &**own),
            Self::GeoParquet(own) => (Some(Format::Parquet), &**own),
            Self::Shapefile(own) => (Some(Format::Shapefile), &**own),
            Self::GeoPackage(own) => (Some(Format::GeoPackage), &**own),
            Self::Nmea(own) => (Some(Format::Nmea), &**own),
            Self::Gtfs(own) => (Some(Format::Gtfs), &**own),
            Self::GtfsRealtime(own) => (Some(Format::GtfsRealtime), &**own),
            Self::Detected(own) => (None, &**own),
            _ => return None,
        };
        let decoding = Decoding { format, ..own.reading.clone().into() };
        Some(match self {
            Self::Excel(own) => Decoding { part: own.excel_options.sheet_name.clone().or(decoding.part), ..decoding },
            Self::Xml(own) => Decoding { records: own.xml_options.row_tag.clone().or(decoding.records), ..decoding },
            _ => decoding,
        })
    }

    /// Whether it is a source that may keep a state of its own, and give other rows each time.
    pub fn is_outside(&self) -> bool {
        matches!(self, Self::Kafka(_) | Self::Airbyte(_) | Self::Added(_))
    }

    pub fn connection_id(&self) -> Option<&String> {
        match self {
            Self::Delta(delta) => delta.connection_id.as_ref(),
            Self::Database(database) => Some(&database.connection_id),
            Self::Mqtt(topic) => Some(&topic.connection_id),
            Self::Kafka(kafka) => Some(&kafka.topic.connection_id),
            Self::Stream(stream) => stream.source.as_ref()?.connection_id(),
            _ => self.files()?.connection_id.as_ref(),
        }
    }

    /// Whether it is a folder in a format that Limna does not write.
    pub fn is_only_read(&self) -> bool {
        self.detected().is_some() && !matches!(self, Self::Avro(_) | Self::Excel(_) | Self::Xml(_))
    }
}
