use super::Sql;

family! {
    pub enum Measure: "Expectations" {
        /// Any aggregate over the rows.
        Aggregate(AggregateMeasure) = "SQLExpectation",
        /// The number of rows.
        Count(super::Nothing) = "CountExpectation",
        /// The share of rows for which a condition holds.
        Fraction(FractionMeasure) = "SQLFractionExpectation",
        /// The first column of a query's first row.
        Query(QueryMeasure) = "SQLQueryExpectation",
        /// Distinct keys divided by rows. Expects `= 1` unless told otherwise.
        UniqueKey(UniqueKeyMeasure) = "UniqueKeyExpectation",
        /// Rows divided by partitions.
        RowsPerPartition(super::Nothing) = "AvgCountPerPartitionExpectation",
        /// On an action: rows written divided by rows read from the main input. Expects `= 1` unless told otherwise.
        TransferRate(Rounding) = "TransferRateExpectation",
        /// On an action: all rows of the main output divided by all of the main input. Expects `= 1` unless told otherwise.
        Completeness(Rounding) = "CompletenessExpectation",
    }
}

choice! {
    pub enum Scope { Job, JobPartition, All }
}

choice! {
    pub enum Severity { Error, Warn }
}

blocks! {
    pub struct Constraint {
        /// Named in the error.
        name: String,
        /// A row for which this is false fails the action before anything is written. Null passes.
        expression: Sql,
        /// Shown in the error.
        description: Option<String>,
        /// The columns to show beside the key. Without any, the whole row is shown.
        error_msg_cols: Vec<String> => Column,
    }

    pub struct Expectation [measure: Measure] {
        /// The metric's name.
        name: Option<String>,
        /// Shown when it fails.
        description: Option<String>,
        /// What must hold of the figure, such as `< 0.1`. Without it, the figure is only recorded.
        expectation: Option<Sql>,
        /// The rows of this write, those of each partition in it, or all that the object has afterwards.
        scope: Scope = "Job",
        /// Whether a miss fails the action. The rows stay written either way.
        failed_severity: Severity = "Error",
    }

    pub struct AggregateMeasure {
        /// Such as `max(speed)`.
        agg_expression: Sql,
    }

    pub struct Rounding {
        /// The decimals that count. The figure is rounded down to them.
        precision: u32 = "4",
    }

    pub struct FractionMeasure [rounding: Rounding] {
        /// The rows to count.
        count_condition_expression: Sql,
        /// The rows to count among. By default, all.
        global_condition_expression: Option<Sql>,
    }

    pub struct QueryMeasure {
        /// A query on `%{inputViewName}`.
        code: Sql,
    }

    pub struct UniqueKeyMeasure {
        /// The columns. By default, the table's primary key.
        key: Vec<String> => Column,
        /// Makes no difference: the count is always exact.
        approximate: bool,
    }
}

impl Expectation {
    pub fn metric_name(&self) -> &str {
        self.name.as_deref().unwrap_or(match self.measure {
            Measure::Count(_) => "count",
            Measure::RowsPerPartition(_) => "avgCount",
            Measure::TransferRate(_) => "pctTransfer",
            Measure::Completeness(_) => "pctComplete",
            _ => self.measure.type_name(),
        })
    }

    /// The text after the figure in the condition that must hold.
    pub fn requirement(&self) -> Option<&str> {
        let expects_all =
            matches!(self.measure, Measure::UniqueKey(_) | Measure::TransferRate(_) | Measure::Completeness(_));
        self.expectation.as_deref().or(expects_all.then_some("= 1"))
    }
}
