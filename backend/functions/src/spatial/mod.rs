//! Geometry that stands still. Where PostGIS has a function, it has the same name.

mod cells;
mod earth;
mod extent;
mod library;
mod making;
mod overlay;
mod planar;
mod predicates;
mod projection;

pub(crate) use self::earth::onto_earth;
pub(crate) use self::overlay::union;
use crate::definition::Section;

pub(crate) fn sections() -> Vec<Section> {
    let sections = [
        ("Making and writing geometry", vec![making::functions(), library::constructors()]),
        ("Parts of a geometry", vec![making::accessors(), library::accessors()]),
        ("Tests on two geometries", vec![predicates::functions()]),
        ("Measuring geometry", vec![earth::measures(), planar::measures()]),
        (
            "Geometry from geometry",
            vec![
                earth::buffer(),
                overlay::functions(),
                extent::functions(),
                library::derived(),
                planar::simplifications(),
                projection::functions(),
            ],
        ),
        ("Cells", vec![cells::functions(), library::geohashes()]),
    ];
    sections
        .into_iter()
        .map(|(title, parts)| Section { title, is_spatial: true, functions: parts.into_iter().flatten().collect() })
        .collect()
}
