use std::time::Duration;

use super::{Condition, Either, Nothing, Sql};

family! {
    pub enum ExecutionMode: "Execution modes" {
        /// Takes the main input's rows that are above the output's greatest value in a column.
        Compare(CompareMode) = "DataFrameIncrementalMode",
        /// Takes what is new since the action last ran: files, a table's commits, a topic's messages, a source's records, or
        /// rows by `incrementalOutputExpr`.
        State(Nothing) = "DataObjectStateIncrementalMode",
        /// Takes the main input's files, and then deletes or moves them.
        Move(MoveMode) = "FileIncrementalMoveMode",
        /// Takes the partitions that the main input has and the main output lacks.
        PartitionDiff(PartitionDiffMode) = "PartitionDiffMode",
        /// Takes everything, whatever partition values come in.
        All(Nothing) = "ProcessAllMode",
        /// Fails unless partition values come in.
        NeedsPartitionValues(Nothing) = "FailIfNoPartitionValuesMode",
    }
}

impl ExecutionMode {
    /// Whether it passes only some of the rows of a partition or table.
    pub fn is_incremental(&self) -> bool {
        matches!(self, Self::Compare(_) | Self::State(_) | Self::Move(_))
    }

    pub fn alternative_output_id(&self) -> Option<&str> {
        match self {
            Self::Compare(mode) => mode.alternative_output_id.as_deref(),
            Self::PartitionDiff(mode) => mode.alternative_output_id.as_deref(),
            _ => None,
        }
    }
}

blocks! {
    pub struct CompareMode {
        /// A column of both the input and the output.
        compare_col: String => Column,
        /// Also takes the rows this far below the greatest value: a duration for times, else a number.
        /// The output must be written by key.
        look_back: Option<String>,
        /// A data object to compare with, in place of the main output.
        alternative_output_id: Option<String> => Object,
        /// When this is false, everything is taken.
        apply_condition: Option<Either<Sql, Condition>>,
    }

    pub struct MoveMode {
        /// Where the files go, from the input's folder. Without it they are deleted.
        archive_path: Option<String>,
        /// Makes `archivePath` start at each file's partition.
        archive_inside_partition: bool,
    }

    pub struct PartitionDiffMode {
        /// How many of the leading partition columns to compare.
        partition_col_nb: Option<u32>,
        /// The most partitions in one run, lowest first.
        nb_of_partition_values_per_run: Option<u32>,
        /// A data object to compare with, in place of the main output.
        alternative_output_id: Option<String> => Object,
        /// When the mode applies. By default, when no partition values come in.
        apply_condition: Option<Either<Sql, Condition>>,
        /// Fails the action if true of the partitions chosen.
        fail_condition: Option<Either<Sql, Condition>>,
        /// More of the same.
        fail_conditions: Vec<Condition>,
        /// Chooses among `selectedPartitionValues`, a list of maps.
        select_expression: Option<Sql>,
        /// Makes no difference: no transformer changes partition values.
        apply_partition_values_transform: bool,
    }

    pub struct Schedule {
        /// Minute, hour, day, month and weekday, or with seconds first.
        cron: Option<String>,
        /// The zone of `cron`.
        time_zone: String = "UTC",
        /// Runs when a stream, table or folder that the action reads has changed.
        on_input_change: bool,
        /// The least time between the starts of two runs that changes set off.
        min_interval: Duration = "1s",
        /// A change sets off a run only once the main input has this many new rows, or `maxWait` is over.
        min_rows: Option<u32>,
        /// The longest that fewer rows than `minRows` wait.
        max_wait: Option<Duration>,
        /// How often a failed run is tried again.
        retries: u32 = "2",
        /// The wait before the first retry. It doubles each time.
        retry_delay: Duration = "10s",
    }
}

impl Either<Sql, Condition> {
    /// Its description in brackets, after a space.
    pub fn explanation(&self) -> String {
        match self {
            Self::Block(Condition { description: Some(description), .. }) => format!(" ({description})"),
            _ => String::new(),
        }
    }

    pub fn expression(&self) -> &str {
        match self {
            Self::Single(expression) => expression,
            Self::Block(condition) => &condition.expression,
        }
    }
}
