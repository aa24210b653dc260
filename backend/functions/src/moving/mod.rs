//! Moving points and moving numbers. Where MobilityDB has a function, it has the same name.

mod analysis;
mod approach;
mod basics;
mod gathering;
mod home_range;
mod mfjson;
mod mpoint;
mod restriction;

use limna_formats::moving::MovingType;

use crate::definition::{Kind, Parameter, Section};

const MOVING: Parameter = Parameter("moving", Kind::Moving);
const NUMBER: Parameter = Parameter("number", Kind::Of(MovingType::Number));
const SECONDS: Parameter = Parameter("seconds", Kind::Seconds);

pub(crate) fn sections() -> Vec<Section> {
    let sections = [
        (
            "Making and writing moving points",
            [mpoint::functions(), mfjson::functions()].into_iter().flatten().collect(),
        ),
        ("Times and values", basics::accessors()),
        ("Measures", basics::measures()),
        ("A period or an area", restriction::functions()),
        ("Encounters", approach::functions()),
        ("Stops, trips and cleaning", analysis::functions()),
        ("Home ranges", home_range::functions()),
    ];
    sections.into_iter().map(|(title, functions)| Section { title, is_spatial: false, functions }).collect()
}
