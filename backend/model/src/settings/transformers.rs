use std::time::Duration;

use super::{Entries, Nothing, Options, Secret, Sql};

family! {
    pub enum TransformerType: "Transformers" + super::Added {
        /// A query on the rows so far, which go by the input's id, the step before, and `%{inputViewName}`.
        Sql(SqlStep) = "SQLDfTransformer",
        /// Named queries on all inputs and earlier results.
        SqlMany(SqlSteps) = "SQLDfsTransformer",
        /// Keeps the rows for which a condition holds.
        Filter(FilterStep) = "FilterTransformer",
        /// Keeps some columns.
        Whitelist(WhitelistStep) = "WhitelistTransformer",
        /// Drops some columns.
        Blacklist(BlacklistStep) = "BlacklistTransformer",
        /// Adds or replaces columns.
        AdditionalColumns(AdditionalColumnsStep) = "AdditionalColumnsTransformer",
        /// Keeps one row of each key.
        Deduplicate(DeduplicateStep) = "DeduplicateTransformer",
        /// Adds a column that lists the rules that each row breaks.
        Validation(ValidationStep) = "DataValidationTransformer",
        /// Makes column names plain and lower case.
        StandardizeNames(StandardizeNamesStep) = "StandardizeColNamesTransformer",
        /// Replaces nulls in text and number columns.
        ConvertNulls(ConvertNullsStep) = "ConvertNullValuesTransformer",
        /// Replaces values by their AES encryption, in Base64.
        Encrypt(EncryptStep) = "EncryptColumnsTransformer",
        /// Gives encrypted values back, as text.
        Decrypt(DecryptStep) = "DecryptColumnsTransformer",
        /// Applies a transformer of one input to some inputs or results of an action with many.
        Wrapper(WrapperStep) = "DfTransformerWrapperDfsTransformer",
        /// Turns the fields of structs into columns named `outer_inner`, and the items of lists into rows.
        Flatten(FlattenStep) = "SparkFlattenDfTransformer",
        /// Turns each row into one JSON document.
        ToDocuments(ToDocumentsStep) = "RowsToDocumentsTransformer",
        /// Turns a column of JSON documents into columns named `outer_inner`, and keeps one row for each document.
        FromDocuments(FromDocumentsStep) = "DocumentsToRowsTransformer",
        /// Turns nested rows or documents into a parent table and a table for each list, with the keys that join them.
        ToTables(ToTablesStep) = "DocumentsToTablesTransformer",
        /// Turns decimals into integers or floating-point numbers.
        StandardizeTypes(Nothing) = "StandardizeSparkDatatypesTransformer",
        /// Changes nothing: Limna divides the work by itself.
        Repartition(RepartitionStep) = "SparkRepartitionTransformer",
        /// Changes nothing, and reports on the rows so far.
        Debug(DebugStep) = "DebugTransformer",
        /// Calls `transform(table, options)` in a Python process, with all rows as a `pyarrow.Table`.
        Python(PythonStep) = "PythonTransformer",
    }
}

family! {
    pub enum Rule: "Validation rules" {
        /// A condition on one row.
        Row(RowRule) = "RowLevelValidationRule",
    }
}

choice! {
    pub enum Cipher { Gcm, Ecb }
}

choice! {
    pub enum Dialect { Spark, Limna }
}

blocks! {
    pub struct Transformer [kind: TransformerType] {
        /// The name by which the next query can read this step's rows.
        name: Option<String>,
        /// What it is for.
        description: Option<String>,
    }

    pub struct SqlStep [options: Options] {
        /// The query.
        code: Sql,
        /// With Limna it means what it does in `limna sql` and the SQL view.
        dialect: Dialect = "Spark",
    }

    pub struct SqlSteps [options: Options] {
        /// The results by name. They do not see each other.
        code: Entries<Sql>,
    }

    pub struct FilterStep {
        /// The condition.
        filter_clause: Sql,
    }

    pub struct WhitelistStep {
        /// The columns to keep. They stay in their order.
        column_whitelist: Vec<String> => Column,
    }

    pub struct BlacklistStep {
        /// The columns to drop.
        column_blacklist: Vec<String> => Column,
    }

    pub struct AdditionalColumnsStep {
        /// Columns with an expression over the run's context, such as `runId`.
        additional_columns: Entries<Sql>,
        /// Columns with an expression over each row.
        additional_derived_columns: Entries<Sql>,
    }

    pub struct DeduplicateStep {
        /// The row with the greatest value stays.
        ranking_expression: Sql,
        /// The key. By default, the output's primary key.
        primary_key_columns: Vec<String> => Column,
    }

    pub struct ValidationStep {
        /// The rules.
        rules: Vec<Rule>,
        /// The new column.
        errors_column: String = "errors",
    }

    pub struct RowRule {
        /// False for a row that breaks the rule.
        condition: Sql,
        /// What to list for such a row.
        error_msg: Option<String>,
    }

    pub struct StandardizeNamesStep {
        /// `firstSeen` becomes `first_seen`, and not `firstseen`.
        camel_case_to_lower: bool = "true",
        /// `Höhe` becomes `hoehe`, and `café` becomes `cafe`.
        normalize_to_ascii: bool = "true",
        /// Drops all but letters, digits and `_`.
        remove_non_standard_sql_name_chars: bool = "true",
        /// Writes `_` for those characters instead.
        replace_non_standard_sql_name_chars_with_underscores: bool,
    }

    pub struct ConvertNullsStep {
        /// Only these columns.
        include_columns: Vec<String> => Column,
        /// All but these columns.
        exclude_columns: Vec<String> => Column,
        /// For text.
        value_for_string: String = "na",
        /// For numbers.
        value_for_number: f64 = "-1",
    }

    pub struct Encryption {
        /// Text of 16, 24 or 32 bytes.
        key: Secret,
        /// With Ecb equal values stay equal, which allows joins and gives that much away.
        algorithm: Cipher = "Gcm",
    }

    pub struct EncryptStep [encryption: Encryption] {
        /// The columns.
        encrypt_columns: Vec<String> => Column,
    }

    pub struct DecryptStep [encryption: Encryption] {
        /// The columns.
        decrypt_columns: Vec<String> => Column,
    }

    pub struct WrapperStep {
        /// The transformer.
        transformer: Transformer,
        /// The inputs or results that it replaces.
        sub_feeds_to_apply: Vec<String> => Object,
    }

    pub struct FlattenStep {
        /// Whether lists become rows.
        enable_explode: bool = "true",
    }

    pub struct ToDocumentsStep {
        /// The new column.
        column: String = "document",
        /// Columns that also stay beside it, such as a key.
        keep: Vec<String> => Column,
    }

    pub struct FromDocumentsStep {
        /// The column with the documents.
        column: String = "document" => Column,
        /// Their members, as in an object's `schema`. `document_columns()` finds them.
        schema: String,
        /// Without it, nested objects stay structs.
        flatten: bool = "true",
    }

    pub struct ToTablesStep {
        /// Columns that hold JSON, each with the type of its documents, such as `array<struct<port: string>>`.
        documents: Entries<String>,
        /// The columns that identify a parent.
        key: Vec<String> => Column,
        /// The result with the parents.
        parent: String => Object,
        /// Further results, each with the path of its list, such as `legs` or `legs.stops`.
        children: Entries<String>,
    }

    pub struct RepartitionStep {
        /// Makes no difference.
        number_of_tasks_per_partition: Option<u32>,
        /// Makes no difference.
        key_cols: Vec<String> => Column,
    }

    pub struct DebugStep {
        /// Reports the columns.
        print_schema: bool = "true",
        /// Reports the first 20 rows.
        show: bool,
        /// Reports the plan.
        explain: bool,
    }

    pub struct PythonStep [options: Options] {
        /// The Python source.
        code: Option<String> => Code,
        /// A file with it, in place of `code`.
        file: Option<String>,
        /// The result's columns. Without it, they are found by a call with no rows.
        schema: Option<String>,
        /// The process is killed after this long.
        timeout: Duration = "10 minutes",
    }
}
