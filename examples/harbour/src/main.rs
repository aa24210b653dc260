//! The whole `limna` program, with extensions of each kind. `tests/` has configurations that use them.

mod files;
mod logbook;
mod steps;
mod tables;

use std::process::ExitCode;

use limna::Extensions;

fn main() -> ExitCode {
    limna::main_with(
        Extensions::default()
            .with_connection::<logbook::Archive>("ArchiveConnection", "A folder of logbooks.")
            .with_data_object::<logbook::Logbook>(
                "LogbookDataObject",
                "A text file with one entry to a line, to which lines are only added.",
            )
            .with_table::<tables::Register>("RegisterDataObject", "A small table in one Arrow file.")
            .with_data_object::<tables::Manifest>("ManifestDataObject", "The Parquet files that a list names.")
            .with_transformer::<steps::Compass>(
                "CompassTransformer",
                "Adds the point of the compass that is nearest to a course.",
            )
            .with_action::<steps::Sample>(
                "SampleAction",
                "Keeps every so many rows of each input, in the output at its place.",
            )
            .with_action::<steps::Sort>(
                "SortAction",
                "Parts its input into the rows that meet a condition, and the others.",
            )
            .with_function("beaufort", steps::Beaufort)
            .with_format(files::Plotter)
            .with_format(files::Diary)
            .with_extractor(files::Recording),
    )
}
