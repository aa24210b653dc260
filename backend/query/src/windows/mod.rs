//! Windows after a table, and the table functions of events. Each is planned as a table, which a one-off query scans and a
//! continuous one keeps up.

mod call;
mod events;
mod planner;
mod syntax;
mod table;

use arrow::datatypes::DataType;
use datafusion::common::{DFSchema, plan_datafusion_err};
use datafusion::error::Result;
use datafusion::logical_expr::{Expr, ident, try_cast};
use limna_model::names::column_name;

pub(crate) use self::call::Call;
pub(crate) use self::events::EventTable;
pub(crate) use self::planner::Windows;
pub(crate) use self::syntax::parse;
pub(crate) use self::table::{Timeline, WindowEnd, WindowTable, instant};

/// What a continuous query gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Results {
    /// The result as it is, and then the rows that leave and enter it.
    Changes,
    Inserts,
    Deletes,
    Snapshots,
}

/// Times and their spans are microseconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Extent {
    /// Later than now less the range. With a slide, now is its last multiple.
    Past {
        range: i64,
        slide: Option<i64>,
    },
    Last(usize),
    /// From the first up to, not including, the second.
    Between(Option<i64>, Option<i64>),
}

/// The last multiple of the slide.
pub(crate) fn slid(now: i64, slide: Option<i64>) -> i64 {
    now.saturating_sub(now.rem_euclid(slide.unwrap_or(1)))
}

/// The column that has a role, as the type that the role needs.
fn role(schema: &DFSchema, column: &str, wanted: DataType) -> Result<Expr> {
    let field = schema.fields().iter().find(|field| column_name(field.name()) == column).ok_or_else(|| {
        plan_datafusion_err!("The configuration names the column {column}, which the table does not have. Correct it")
    })?;
    Ok(if *field.data_type() == wanted { ident(field.name()) } else { try_cast(ident(field.name()), wanted) })
}
