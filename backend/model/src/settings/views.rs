use std::time::Duration;

use super::Sql;

family! {
    pub enum FilterType: "Row filters" {
        /// Rows whose column has one of the values of the reader's attribute. One who lacks it gets none.
        Attribute(AttributeFilter) = "AttributeFilter",
        /// Rows whose position is in an area.
        Area(AreaFilter) = "AreaFilter",
        /// Rows whose time is in a period.
        Period(PeriodFilter) = "PeriodFilter",
        /// Rows for which a condition is true.
        Condition(ConditionFilter) = "ConditionFilter",
    }
}

family! {
    pub enum MaskType: "Masks" {
        /// Leaves columns out.
        Hide(MaskedColumns) = "HideMask",
        /// Replaces each value by 32 hexadecimal digits, which are the same for equal values throughout this lake.
        Hash(MaskedColumns) = "HashMask",
        /// Moves each position to the middle of its cell in a grid. Columns of geometry or other bytes are left out.
        Coarsen(CoarsenMask) = "CoarsenMask",
        /// Holds each row back until its time is so long ago.
        Delay(DelayMask) = "DelayMask",
    }
}

blocks! {
    pub struct ViewSettings {
        /// The table whose rows it shows.
        input_id: String => Object,
        /// The only columns to show. Without this, a column that the table gains is shown too.
        columns: Option<Vec<String>> => Column,
        /// A row must pass all of them. They see the values before any mask.
        filters: Vec<ViewFilter>,
        /// What is done to the rows that pass.
        masks: Vec<ViewMask>,
    }

    pub struct ViewFilter [kind: FilterType] [readers: Readers] {}

    pub struct ViewMask [kind: MaskType] [readers: Readers] {}

    pub struct Readers {
        /// It does not apply to members of these groups.
        except_groups: Vec<String>,
    }

    pub struct AttributeFilter {
        /// The column to compare, as text.
        column: String => Column,
        /// An attribute of the user, or `name` or `groups`.
        attribute: String,
    }

    pub struct AreaFilter {
        /// A polygon as WKT, longitude first.
        area: String,
        /// Keeps the rows outside it instead. A row without a position passes neither way.
        outside: bool,
    }

    pub struct PeriodFilter {
        /// The first time, such as `2026-01-01` or `2026-01-01T12:00:00Z`.
        from: Option<String>,
        /// The first time after it.
        until: Option<String>,
        /// Only so far back from the present.
        last: Option<Duration>,
    }

    pub struct ConditionFilter {
        /// In the SQL of queries, over the table's columns.
        condition: Sql,
    }

    pub struct MaskedColumns {
        /// The view cannot be read if its table lacks one, so that a misspelling shows nothing.
        columns: Vec<String> => Column,
    }

    pub struct CoarsenMask {
        /// The side of a cell.
        metres: f64,
    }

    pub struct DelayMask {
        /// Such as `15 minutes`.
        by: Duration,
    }
}

impl ViewSettings {
    /// Whether the column is left out for all readers, or its values are replaced.
    pub fn withholds(&self, column: &str) -> bool {
        let is_it = |name: &String| crate::names::column_name(name) == column;
        let hides = |mask: &ViewMask| matches!(&mask.kind, MaskType::Hide(own) if own.columns.iter().any(is_it));
        self.masks.iter().any(hides) || self.columns.as_ref().is_some_and(|own| !own.iter().any(is_it))
    }
}
