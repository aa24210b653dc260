//! The types and keys of Smart Data Lake Builder that Limna does not have.

/// Their own classes may be named in full.
pub(crate) const PACKAGE: &str = "io.smartdatalake.";

const OWN_CODE: &str = "Write it in SQL, as a PythonTransformer, or as an extension in Rust.";

/// How a type's name starts, and the nearest way to do the same.
const TYPES: &[(&[&str], &str)] = &[
    (&["HiveTable", "TickTockHive", "IcebergTable"], "Use a DeltaLakeTableDataObject."),
    (
        &["Snowflake"],
        "Read it with an AirbyteDataObject, or unload it as Parquet to a bucket, and use an S3Connection.",
    ),
    (&["AccessTable"], "Export the table as CSV or a workbook, and use a file object."),
    (&["Splunk"], "Call its export route with a WebserviceFileDataObject, or push the events to a StreamDataObject."),
    (&["Jms"], "Push the messages to a StreamDataObject."),
    (&["OData"], "Call the service with a WebserviceFileDataObject."),
    (&["PKViolators"], "Use a UniqueKeyExpectation."),
    (&["ActionsExporter", "DataObjectsExporter"], "Query information_schema and the system tables."),
    (&["CustomDf", "CustomFile", "CustomScript", "CustomSnowpark", "Scala"], OWN_CODE),
    (&["PythonCode"], "It needs PySpark. Use a PythonTransformer, which gets a pyarrow.Table."),
    (
        &["SparkStreamingMode"],
        "Use a ContinuousQueryAction, or DataObjectStateIncrementalMode with schedule.onInputChange.",
    ),
    (&["CustomMode", "CustomPartitionMode"], "Use PartitionDiffMode with a selectExpression."),
    (&["PartitionArchiveCompactionMode"], "Use PartitionRetentionMode, and an action that copies old partitions."),
    (&["OAuth", "Keycloak", "CustomHttpAuth", "SSLCerts", "SASLSCRAM"], "Use TokenAuthMode or BasicAuthMode."),
];

/// These cannot change a result.
const TUNING_KEYS: &[&str] = &[
    "breakDataFrameLineage",
    "breakDataFrameOutputLineage",
    "breakFileRefLineage",
    "connectionPoolMaxIdleTimeSec",
    "enableHive",
    "environment",
    "jdbcFetchSize",
    "jdbcOptions",
    "kryoClasses",
    "maxParallelConnections",
    "maxParallelism",
    "memoryLogTimer",
    "options",
    "persist",
    "pluginOptions",
    "shutdownHookLogger",
    "sparkRepartition",
    "stateListeners",
    "statusInfo",
    "synchronousStreamingTriggerIntervalSec",
    "uiBackend",
];

/// Within such a key's block, these would.
const RESULT_KEYS: &[&str] = &[
    "caseSensitive",
    "customSchema",
    "dbtable",
    "query",
    "replaceWhere",
    "sessionInitStatement",
    "timestampAsOf",
    "versionAsOf",
];

const REFUSED_KEYS: &[(&[&str], &str)] = &[
    (&["acl"], "Set the rights of the folder in the file system."),
    (&["ignoreHostKeyVerification"], "The server's key is always checked. Set hostKey; Test connection tells it."),
    (&["partitionLayout"], "Partitions are folders such as day=2026-01-31. For other names, end path in a pattern."),
    (&["selectCols", "keySchema", "valueSchema"], "Choose and parse the columns of a topic in a transformer."),
    (&["cmd"], "List the program and its arguments in command."),
    (&["className", "scalaCode", "scalaFile", "pythonCode", "pythonFile", "sparkUDFs", "pythonUDFs"], OWN_CODE),
    (&["secretProviders"], "Use ###ENV#NAME### or ###FILE#PATH###."),
    (
        &["userVariable", "passwordVariable", "tokenVariable", "secretVariable", "keyVariable"],
        "Drop Variable from the key, and write the value as \"###ENV#NAME###\".",
    ),
    (
        &["preReadSql", "postReadSql", "preWriteSql", "postWriteSql"],
        "Only a JdbcTableDataObject runs statements. Use a transformer, or saveModeOptions.",
    ),
    (&["selectAdditionalInputExpression"], "List the input in inputIdsToIgnoreFilter, and filter it in the query."),
    (&["customFormat"], "Use a CsvFileDataObject, or decode the column content."),
];

/// Other names for a type, or for a key in a block that has the second.
pub(crate) const OTHER_NAMES: &[(&str, &str)] = &[
    ("UpsertAction", "DeduplicateAction"),
    ("KafkaStateIncrementalMode", "DataObjectStateIncrementalMode"),
    ("SFtpFileRefDataObject", "RawFileDataObject"),
    ("sep", "delimiter"),
    ("charset", "encoding"),
    ("codec", "compression"),
];

/// Keys may be written in camel case or with hyphens.
pub(crate) fn same_key(written: &str, key: &str) -> bool {
    written
        .bytes()
        .filter(|&byte| byte != b'-')
        .map(|byte| byte.to_ascii_lowercase())
        .eq(key.bytes().map(|byte| byte.to_ascii_lowercase()))
}

pub(crate) fn instead_of_type(written: &str) -> Option<&'static str> {
    let starts_so = |start: &&str| written.to_lowercase().starts_with(&start.to_lowercase());
    let known = TYPES.iter().find(|(starts, _)| starts.iter().any(starts_so)).map(|(_, advice)| *advice);
    known.or(written.contains('.').then_some(
        "It is a JVM class. Use one of Limna's types, with a PythonTransformer or an extension in Rust for own code.",
    ))
}

pub(crate) fn instead_of_key(written: &str) -> Option<&'static str> {
    REFUSED_KEYS.iter().find(|(keys, _)| keys.iter().any(|key| same_key(written, key))).map(|(_, advice)| *advice)
}

pub(crate) fn only_tunes(written: &str) -> bool {
    TUNING_KEYS.iter().any(|key| same_key(written, key))
}

pub(crate) fn changes_results(written: &str) -> bool {
    RESULT_KEYS.iter().any(|key| same_key(written, key))
}
