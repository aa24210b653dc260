use limna_formats::ddl_name;
use limna_model::settings::DebugStep;
use limna_model::{Context, Result};
use limna_query::spark::{Frame, ROWS, Spark};

const SHOWN_ROWS: usize = 20;

pub(super) async fn show(spark: &Spark, step: &DebugStep, frame: &Frame) -> Result<()> {
    if step.print_schema {
        let columns: Vec<String> = frame
            .schema()
            .fields()
            .iter()
            .map(|field| format!("{} {}", field.name(), ddl_name(field.data_type())))
            .collect();
        spark.warn(format!("The columns so far: {}", columns.join(", ")));
    }
    if step.show {
        let first = spark.collect(&spark.on(frame, &format!("SELECT * FROM {ROWS} LIMIT {SHOWN_ROWS}")).await?).await?;
        spark.warn(format!(
            "The first rows so far:\n{}",
            arrow::util::pretty::pretty_format_batches(&[first]).or_bug()?
        ));
    }
    if step.explain {
        spark.warn(format!("The plan so far:\n{}", frame.explain()));
    }
    Ok(())
}
