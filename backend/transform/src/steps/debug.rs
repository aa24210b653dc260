use limna_extensions::Result;
use limna_formats::ddl_name;
use limna_model::settings::DebugStep;

use crate::{Plan, Transformer};

const SHOWN_ROWS: usize = 20;

pub(super) struct Report<'a>(pub(super) &'a DebugStep);

impl Transformer for Report<'_> {
    fn apply(&self, plan: &mut Plan<'_>) -> Result<()> {
        if !plan.has_rows() {
            return Ok(());
        }
        if self.0.print_schema {
            let schema = plan.columns();
            let columns = schema.fields().iter().map(|own| format!("{} {}", own.name(), ddl_name(own.data_type())));
            plan.warn(format!("The columns so far: {}", Vec::from_iter(columns).join(", ")));
        }
        if self.0.show {
            let mut first = plan.branch();
            first.query(&format!("SELECT * FROM {} LIMIT {SHOWN_ROWS}", Plan::ROWS))?;
            let rows = plan.wait(plan.environment.spark.collect(first.rows()))?;
            plan.warn(format!("The first rows so far:\n{}", arrow::util::pretty::pretty_format_batches(&[rows])?));
        }
        if self.0.explain {
            plan.warn(format!("The plan so far:\n{}", plan.rows().explain()));
        }
        Ok(())
    }
}
