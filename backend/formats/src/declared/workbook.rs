//! Writes rows as one sheet of an Excel workbook. Text is always text, and never a formula.

use std::fs::File;

use arrow::array::{AsArray, RecordBatch};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Schema, TimestampMicrosecondType};
use limna_model::{Context, Error, Result};
use rust_xlsxwriter::{Format, Workbook, XlsxError};

use crate::time::MICROS_PER_DAY;
use crate::{TextColumn, time_type};

/// Excel keeps 15 digits of a number.
const MAX_DIGITS: usize = 15;

pub(super) struct Sheet {
    workbook: Workbook,
    file: File,
    rows: u32,
}

fn refused(cause: XlsxError) -> Error {
    Error::invalid(format!(
        "A sheet cannot hold this: {cause} It has 1,048,576 rows, and 32,767 letters in a cell. Write CSV or Parquet."
    ))
}

impl Sheet {
    pub(super) fn new(file: File, name: Option<&str>, schema: &Schema) -> Result<Self> {
        let mut workbook = Workbook::new();
        let sheet = workbook.add_worksheet_with_constant_memory().could_not("write a workbook")?;
        name.map(|name| sheet.set_name(name).map(drop))
            .transpose()
            .map_err(|cause| Error::invalid(format!("sheetName: {cause}")))?;
        for (column, field) in (0..).zip(schema.fields()) {
            sheet.set_column_width(column, if field.data_type().is_temporal() { 20 } else { 14 }).map_err(refused)?;
            sheet.write_string_with_format(0, column, field.name(), &Format::new().set_bold()).map_err(refused)?;
        }
        Ok(Self { workbook, file, rows: 1 })
    }

    pub(super) fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        let sheet = self.workbook.worksheet_from_index(0).or_bug()?;
        let [date, time] = ["yyyy-mm-dd", "yyyy-mm-dd hh:mm:ss"].map(|pattern| Format::new().set_num_format(pattern));
        let texts = batch.columns().iter().map(|array| TextColumn::new(array)).collect::<Result<Vec<_>>>()?;
        let is_time = |own: &DataType| matches!(own, DataType::Date32 | DataType::Timestamp(..));
        let times: Vec<_> = batch
            .columns()
            .iter()
            .map(|own| cast(own, &time_type()).ok().filter(|_| is_time(own.data_type())))
            .collect();
        for row in 0..batch.num_rows() {
            for (index, text) in texts.iter().enumerate().filter_map(|(index, own)| Some((index, own.get(row)?))) {
                let (own, column) = (batch.column(index).data_type(), index as u16);
                let is_exact = own.is_floating() || text.bytes().filter(u8::is_ascii_digit).count() <= MAX_DIGITS;
                let days = times[index].as_ref().map(|own| {
                    own.as_primitive::<TimestampMicrosecondType>().value(row) as f64 / MICROS_PER_DAY as f64 + 25_569.0
                });
                let written = match (days, text.parse::<f64>()) {
                    (Some(days @ 61.0..), _) => sheet.write_number_with_format(
                        self.rows,
                        column,
                        days,
                        if *own == DataType::Date32 { &date } else { &time },
                    ),
                    (_, Ok(number)) if own.is_numeric() && is_exact && number.is_finite() => {
                        sheet.write_number(self.rows, column, number)
                    }
                    _ if *own == DataType::Boolean => sheet.write_boolean(self.rows, column, text == "true"),
                    _ => sheet.write_string(self.rows, column, text),
                };
                written.map_err(refused)?;
            }
            self.rows += 1;
        }
        Ok(())
    }

    pub(super) fn finish(mut self) -> Result<()> {
        self.workbook.save_to_writer(self.file).could_not("write a workbook")
    }
}
