//! Turns conditions on `ST_Point(lon, lat)` into ranges of the two, by which a scan can skip.

use arrow::datatypes::DataType;
use datafusion::common::ScalarValue;
use datafusion::logical_expr::{BinaryExpr, Expr, Operator, lit};
use limna_motion::wgs84::{self, Extent};

use crate::arguments::normalized;
use crate::definition::GEOMETRY;
use crate::geometry::Geometry;
use crate::udf::Scalar;

/// A condition on plain columns that holds for each row for which the filter does.
pub fn implied_ranges(filter: &Expr) -> Option<Expr> {
    match filter {
        Expr::BinaryExpr(BinaryExpr { left, op, right }) => match (op, implied_ranges(left), implied_ranges(right)) {
            (Operator::And, Some(left), Some(right)) => Some(left.and(right)),
            (Operator::And, left, right) => left.or(right),
            (Operator::Or, Some(left), Some(right)) => Some(left.or(right)),
            _ => None,
        },
        Expr::ScalarFunction(call) => {
            let types = [DataType::Binary, DataType::Binary, DataType::Float64];
            Scalar::form_of(&call.func, types.get(..call.args.len())?)?.relation?;
            let metres = match call.args.get(2).map(Expr::as_literal) {
                None => 0.0,
                Some(Some(ScalarValue::Float64(Some(metres)))) => *metres,
                Some(_) => return None,
            };
            let of = |point: &Expr, area: &Expr| match point {
                Expr::ScalarFunction(point) if point.name() == "st_point" => {
                    ranges_around(point.args.first()?, point.args.get(1)?, area.as_literal()?, metres)
                }
                _ => None,
            };
            of(&call.args[0], &call.args[1]).or_else(|| of(&call.args[1], &call.args[0]))
        }
        _ => None,
    }
}

/// Holds for all positions within so many metres of the geometry. None if it is no geometry, or empty.
pub fn ranges_around(lon: &Expr, lat: &Expr, geometry: &ScalarValue, metres: f64) -> Option<Expr> {
    let wkb = ScalarValue::try_from_array(&normalized(&geometry.to_array().ok()?, GEOMETRY).ok()?, 0).ok()?;
    let ScalarValue::Binary(Some(wkb)) = wkb else { return None };
    let (near, beyond) = wgs84::around(Geometry::read(&wkb).ok()?.extent()?, metres);
    // To Arrow, -0 is less than 0.
    let within = |value: &Expr, low: f64, high: f64| {
        value.clone().gt_eq(lit(low.next_down())).and(value.clone().lt_eq(lit(high.next_up())))
    };
    let inside = |[west, south, east, north]: Extent| within(lon, west, east).and(within(lat, south, north));
    [near].into_iter().chain(beyond).map(inside).reduce(Expr::or)
}
