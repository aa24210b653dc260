//! The whole `limna` program, with one extension of each kind. `tests/all.rs` has a configuration that uses them.

mod files;
mod logbook;
mod steps;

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
            .with_transformer::<steps::Compass>(
                "CompassTransformer",
                "Adds the point of the compass that is nearest to a course.",
            )
            .with_action::<steps::Sample>(
                "SampleAction",
                "Keeps every so many rows of each input, in the output at its place.",
            )
            .with_function("beaufort", steps::Beaufort)
            .with_format(files::Plotter)
            .with_extractor(files::Recording),
    )
}
