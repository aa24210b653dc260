//! The area that an animal uses. Each fix counts once, so resample a track whose fixes come unevenly.

use contour::ContourBuilder;
use geo::{ConvexHull, MultiPoint, MultiPolygon};
use limna_model::Context;
use limna_motion::wgs84::{self, Plane};

use crate::arguments::{NoValue, Outcome, Row, or_null, refuse};
use crate::definition::{Function, TRIP, function, number};
use crate::geometry::Wkb;
use crate::spatial::onto_earth;

/// A kernel ends at so many bandwidths.
const REACH: f64 = 4.0;
const CELLS_PER_BANDWIDTH: f64 = 8.0;
const MOST_CELLS_ACROSS: f64 = 1_024.0;

pub(super) fn functions() -> Vec<Function> {
    vec![
        function("convexHomeRange", &[TRIP], "The smallest convex polygon around that share of its fixes which is nearest to their mean: 100 per cent if not given. Null if they lie on one line.")
            .optional(&[number("percent")])
            .example("ST_AreaSpheroid(convexHomeRange(trip)) / 1e6", "61.5")
            .by_row(convex),
        function("kernelHomeRange", &[TRIP], "The smallest area with that share of a Gaussian kernel density of its fixes: 95 per cent if not given. The bandwidth is in metres, and by default the reference bandwidth (href).")
            .optional(&[number("percent"), number("bandwidth")])
            .example("round(ST_AreaSpheroid(kernelHomeRange(other, 95, 1000)) / 1e6)", "38")
            .by_row(kernel),
    ]
}

/// In metres from their mean.
fn projected(row: Row<'_>) -> Outcome<(Plane, Vec<[f64; 2]>)> {
    let trip = row.trip(0)?;
    if !trip.places().all(|[lon, lat]| lon.abs() <= 180.0 && lat.abs() <= 90.0) {
        return refuse("A fix has no possible position. Make the trip anew with mpoint().");
    }
    let plane = Plane(wgs84::mean(trip.places()));
    Ok((plane, trip.places().map(|place| plane.project(place)).collect()))
}

fn share(row: Row<'_>, default_percent: f64) -> Outcome<f64> {
    match row.optional(1, Row::number)?.unwrap_or(default_percent) {
        percent if percent > 0.0 && percent <= 100.0 => Ok(percent / 100.0),
        percent => row.out_of_range(1, percent, "over 0 and at most 100"),
    }
}

fn convex(row: Row<'_>) -> Outcome<Wkb> {
    let ((plane, mut points), share) = (projected(row)?, share(row, 100.0)?);
    points.sort_by(|a, b| a[0].hypot(a[1]).total_cmp(&b[0].hypot(b[1])));
    points.truncate((share * points.len() as f64 - 1e-9).ceil() as usize);
    let hull = MultiPoint::from(points).convex_hull();
    // Fixes on one line make a sliver by rounding.
    or_null(
        (geo::Area::unsigned_area(&hull) > 1e-3 * geo::Length::length(&geo::Euclidean, hull.exterior())).then_some(()),
    )?;
    Ok(onto_earth(plane, &MultiPolygon(vec![hull]))?)
}

fn kernel(row: Row<'_>) -> Outcome<Wkb> {
    let ((plane, points), share) = (projected(row)?, share(row, 95.0)?);
    let count = points.len() as f64;
    let variance = points.iter().map(|[x, y]| x * x + y * y).sum::<f64>() / (2.0 * (count - 1.0));
    let bandwidth = match row.optional(2, Row::number)? {
        Some(metres) if !(1e-3..=1e6).contains(&metres) => return row.out_of_range(2, metres, "from 0.001 to 1000000"),
        Some(metres) => metres,
        None if count > 1.0 && variance > 1e-6 => variance.sqrt() * count.powf(-1.0 / 6.0),
        None => return Err(NoValue::Null),
    };
    let extent = points.iter().map(|&point| wgs84::extent_of(point, point)).fold([0.0; 4], wgs84::joined);
    let margin = (REACH + 2.0) * bandwidth;
    let (origin, size) =
        ([extent[0] - margin, extent[1] - margin], [0, 1].map(|axis| extent[axis + 2] - extent[axis] + 2.0 * margin));
    let cell = (bandwidth / CELLS_PER_BANDWIDTH).max(size[0].max(size[1]) / MOST_CELLS_ACROSS);
    if cell > bandwidth {
        return refuse(format!(
            "A bandwidth of {bandwidth:.0} m is too fine for so wide a range. Give {:.0} or more, or take a part of the trip.",
            cell.ceil()
        ));
    }
    let [width, height] = size.map(|metres| (metres / cell).ceil() as usize + 1);
    let mut density = vec![0.0; width * height];
    for point in points {
        // Shared among the four cells whose centres are nearest.
        let [x, y] = [0, 1].map(|axis| (point[axis] - origin[axis]) / cell - 0.5);
        for (row, weight) in [(y as usize, 1.0 - y.fract()), (y as usize + 1, y.fract())] {
            density[row * width + x as usize] += weight * (1.0 - x.fract());
            density[row * width + x as usize + 1] += weight * x.fract();
        }
    }
    let density = blurred_and_turned(&blurred_and_turned(&density, width, bandwidth / cell), height, bandwidth / cell);

    let mut levels = density.clone();
    levels.sort_by(|a, b| b.total_cmp(a));
    let mut left = share.min(0.999) * levels.iter().sum::<f64>();
    let level = or_null(levels.into_iter().find(|level| {
        left -= level;
        left <= 0.0
    }))?;
    let grid =
        ContourBuilder::new(width, height, true).x_origin(origin[0]).y_origin(origin[1]).x_step(cell).y_step(cell);
    let contours = grid.contours(&density, &[level]).or_bug()?;
    Ok(onto_earth(plane, or_null(contours.first())?.geometry())?)
}

/// Blurs each row, and makes it a column.
fn blurred_and_turned(values: &[f64], width: usize, bandwidth: f64) -> Vec<f64> {
    let (height, reach) = (values.len() / width, (REACH * bandwidth).ceil() as usize);
    let weights: Vec<f64> = (0..=reach).map(|cells| (-0.5 * (cells as f64 / bandwidth).powi(2)).exp()).collect();
    let mut turned = vec![0.0; values.len()];
    for (index, value) in values.iter().enumerate().filter(|(_, value)| **value > 0.0) {
        let (y, x) = (index / width, index % width);
        for to in x.saturating_sub(reach)..width.min(x + reach + 1) {
            turned[to * height + y] += value * weights[to.abs_diff(x)];
        }
    }
    turned
}
