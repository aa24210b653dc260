//! Distances and directions on a sphere: within 0.5% of the ellipsoid, which is enough to show or simulate.

pub const EARTH_RADIUS_METERS: f64 = 6_371_008.8;
pub const METERS_PER_SECOND_PER_KNOT: f64 = 1852.0 / 3600.0;

pub fn distance_meters([lon_a, lat_a]: [f64; 2], [lon_b, lat_b]: [f64; 2]) -> f64 {
    let haversine = |degrees: f64| (degrees.to_radians() / 2.0).sin().powi(2);
    let h = haversine(lat_b - lat_a) + lat_a.to_radians().cos() * lat_b.to_radians().cos() * haversine(lon_b - lon_a);
    2.0 * EARTH_RADIUS_METERS * h.sqrt().min(1.0).asin()
}

/// The direction in which to set out from the first point to the second, clockwise from north.
pub fn bearing_degrees([lon_a, lat_a]: [f64; 2], [lon_b, lat_b]: [f64; 2]) -> f64 {
    let (a, b, apart) = (lat_a.to_radians(), lat_b.to_radians(), (lon_b - lon_a).to_radians());
    let east = apart.sin() * b.cos();
    let north = a.cos() * b.sin() - a.sin() * b.cos() * apart.cos();
    east.atan2(north).to_degrees().rem_euclid(360.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_degree_of_the_equator_is_the_same_across_the_antimeridian() {
        let degree = EARTH_RADIUS_METERS * std::f64::consts::PI / 180.0;
        assert!((distance_meters([179.5, 0.0], [-179.5, 0.0]) - degree).abs() < 1e-6);
        assert!((bearing_degrees([179.5, 0.0], [-179.5, 0.0]) - 90.0).abs() < 1e-9);
        assert!((bearing_degrees([10.0, 50.0], [10.0, 49.0]) - 180.0).abs() < 1e-9);
    }
}
