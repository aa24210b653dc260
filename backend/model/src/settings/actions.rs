use super::{
    Condition, ContinuousSettings, Either, Entries, ExecutionMode, Expectation, Options, ReplicateSettings, SaveMode,
    Schedule, Sql, Transformer,
};

family! {
    pub enum ActionType: "Actions" + super::AddedAction {
        /// Copies rows from one data object to another, through its transformers.
        Copy(CopySettings) = "CopyAction",
        /// Makes any number of outputs from any number of inputs.
        Custom(CustomSettings) = "CustomDataFrameAction",
        /// Copies files byte for byte, between folders and web services or into a stream.
        Transfer(TransferSettings) = "FileTransferAction",
        /// Keeps every version of each key, with the period in which it held.
        Historize(HistorizeSettings) = "HistorizeAction",
        /// Keeps the newest version of each key, also of those that leave the input. `UpsertAction` is the same.
        Deduplicate(DeduplicateSettings) = "DeduplicateAction",
        /// Runs a query on each record as it arrives, and passes the results on.
        Continuous(ContinuousSettings) = "ContinuousQueryAction",
        /// Applies a stream of database changes to a table, or to a set of tables, as they arrive.
        Replicate(ReplicateSettings) = "ReplicateAction",
    }
}

family! {
    pub enum SaveModeOptions: "Save mode options" {
        /// Another save mode than the output's own.
        Generic(GenericOptions) = "SaveModeGenericOptions",
        /// Merges by primary key. Conditions name the stored row `existing` and the incoming one `new`.
        Merge(MergeOptions) = "SaveModeMergeOptions",
    }
}

blocks! {
    pub struct ActionSettings [kind: ActionType] {
        /// What the catalog shows, and the feed.
        metadata: ActionMetadata,
        /// Which part of the input to take.
        execution_mode: Option<ExecutionMode>,
        /// Whether to run, over `inputSubFeeds['id'].isSkipped`. By default it is skipped if any input was.
        execution_condition: Option<Either<Sql, Condition>>,
        /// Fails the action if true of any of its metrics, over `dataObjectId`, `key` and `value`.
        metrics_fail_condition: Option<Sql>,
        /// When a running server starts it.
        schedule: Option<Schedule>,
        /// The agent that reads its inputs and applies its transformers, with its own connections and secrets.
        agent_id: Option<String> => Agent,
    }

    pub struct ActionMetadata {
        /// A title.
        name: Option<String>,
        /// What it does.
        description: Option<String>,
        /// The group that `--feed-sel` picks it by.
        feed: Option<String>,
        /// Words to find it by.
        tags: Vec<String>,
    }

    pub struct OneToOne {
        /// The data object to read.
        input_id: String => Object,
        /// The data object to write.
        output_id: String => Object,
    }

    pub struct Transforming {
        /// Applied in order, as one plan.
        transformers: Vec<Transformer>,
        /// A short form for one SQL step, applied before `transformers`.
        transformer: Option<ShortTransformer>,
        /// Figures about the main output.
        expectations: Vec<Expectation>,
    }

    pub struct ShortTransformer [options: Options] {
        /// A query, or a block with a query for each output.
        sql_code: Either<Sql, Entries<Sql>>,
    }

    pub struct CopySettings [ends: OneToOne] [transforming: Transforming] {
        /// Deletes the input's files once they are copied.
        delete_data_after_read: bool,
        /// How to write, in place of the output's `saveMode`.
        save_mode_options: Option<SaveModeOptions>,
    }

    pub struct CustomSettings [transforming: Transforming] {
        /// The data objects to read.
        input_ids: Vec<String> => Object,
        /// The data objects to write. Each needs a result of its name.
        output_ids: Vec<String> => Object,
        /// The input that an execution mode looks at. By default, the one with the most partition columns, or the first.
        main_input_id: Option<String> => Object,
        /// The output that an execution mode looks at, chosen likewise.
        main_output_id: Option<String> => Object,
        /// Outputs of this or a later action that it also reads, as they were before.
        recursive_input_ids: Vec<String> => Object,
        /// Inputs that are read whole, whatever the partition values and the execution mode.
        input_ids_to_ignore_filter: Vec<String> => Object,
    }

    pub struct TransferSettings [ends: OneToOne] {
        /// Replaces a file of the same name. Without it, such a file is an error.
        overwrite: bool = "true",
        /// Names each copy by the first group, or else the match, in the source's path.
        filename_extractor_regex: Option<String>,
    }

    pub struct Keyed [ends: OneToOne] [transforming: Transforming] {
        /// A change of columns then needs the table's `allowSchemaEvolution`. Only changed files are rewritten either way.
        merge_mode_enable: bool,
        /// A further condition for `existing` and `new` to count as one key.
        merge_mode_additional_join_predicate: Option<Sql>,
        /// Drops the columns that the input no longer has. Otherwise they are null in new rows.
        ignore_old_deleted_columns: bool,
        /// The same for the fields of structs.
        ignore_old_deleted_nested_columns: bool = "true",
        /// The column with the time at which a version came.
        captured_column: String = "dl_ts_captured",
    }

    pub struct HistorizeSettings [keyed: Keyed] {
        /// The column with the last instant at which a version held.
        delimited_column: String = "dl_ts_delimited",
        /// Only the stored rows for which this holds take part.
        filter_clause: Option<Sql>,
        /// Only a change in these columns makes a new version.
        historize_whitelist: Vec<String> => Column,
        /// A change in these columns makes no new version.
        historize_blacklist: Vec<String> => Column,
        /// Makes the input a feed of changes, whose kind is in this column.
        merge_mode_cdc_column: Option<String> => Column,
        /// The value in that column that marks a deletion.
        merge_mode_cdc_deleted_value: Option<String>,
    }

    pub struct DeduplicateSettings [keyed: Keyed] {
        /// A row that comes again unchanged keeps its time.
        update_captured_column_only_when_changed: bool,
    }

    pub struct GenericOptions {
        /// The save mode.
        save_mode: SaveMode,
    }

    pub struct MergeOptions {
        /// Deletes a matched row.
        delete_condition: Option<Sql>,
        /// Updates a matched row only if this holds.
        update_condition: Option<Sql>,
        /// The columns that an update sets. By default, all that come in.
        update_columns: Vec<String> => Column,
        /// Sets all columns of a matched row that was neither deleted nor updated.
        update_existing_condition: Option<Sql>,
        /// Inserts a new key only if this holds.
        insert_condition: Option<Sql>,
        /// Incoming columns that serve the conditions and are not stored.
        insert_columns_to_ignore: Vec<String> => Column,
        /// Columns with the values that they get in an insert.
        insert_values_override: Entries<Sql>,
        /// A further condition for two rows to match.
        additional_merge_predicate: Option<Sql>,
    }
}

impl ActionType {
    pub fn ends(&self) -> Option<&OneToOne> {
        match self {
            Self::Copy(copy) => Some(&copy.ends),
            Self::Transfer(transfer) => Some(&transfer.ends),
            Self::Replicate(replicate) => Some(&replicate.ends),
            _ => self.keyed().map(|keyed| &keyed.ends),
        }
    }

    pub fn custom(&self) -> Option<&CustomSettings> {
        match self {
            Self::Custom(custom) => Some(custom),
            Self::Added(added) => Some(&added.custom),
            _ => None,
        }
    }

    pub fn continuous(&self) -> Option<&ContinuousSettings> {
        if let Self::Continuous(continuous) = self { Some(continuous) } else { None }
    }

    pub fn replicating(&self) -> Option<&ReplicateSettings> {
        if let Self::Replicate(replicate) = self { Some(replicate) } else { None }
    }

    pub fn keyed(&self) -> Option<&Keyed> {
        match self {
            Self::Historize(historize) => Some(&historize.keyed),
            Self::Deduplicate(deduplicate) => Some(&deduplicate.keyed),
            _ => None,
        }
    }

    pub fn transforming(&self) -> Option<&Transforming> {
        match self {
            Self::Copy(copy) => Some(&copy.transforming),
            _ if let Some(custom) = self.custom() => Some(&custom.transforming),
            _ => self.keyed().map(|keyed| &keyed.transforming),
        }
    }
}
