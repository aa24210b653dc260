//! Geometry is stored as WKB. These are the ways in and out.

use geo_traits::{
    CoordTrait, Dimensions, GeometryCollectionTrait, GeometryTrait, GeometryType, LineStringTrait,
    MultiLineStringTrait, MultiPointTrait, MultiPolygonTrait, PointTrait, PolygonTrait,
};
use geojson::{GeometryValue, Position};
use wkb::reader::Wkb;

const MAX_COLLECTIONS: usize = 64;

pub fn read(bytes: &[u8]) -> Option<Wkb<'_>> {
    // The reader recurses into collections without a limit of its own.
    let is_collection = |header: &[u8]| match *header {
        [1, low, high, 0, _] | [0, _, 0, high, low] => u16::from_le_bytes([low, high]) % 1_000 == 7,
        _ => false,
    };
    if is_collection(bytes.get(..5)?) && bytes.windows(9).filter(|w| is_collection(&w[..5])).count() > MAX_COLLECTIONS {
        return None;
    }
    wkb::reader::read_wkb(bytes).ok().filter(|geometry| geometry.buf().len() == bytes.len())
}

pub(crate) fn point(bytes: &[u8]) -> Option<[f64; 2]> {
    match read(bytes)?.as_type() {
        GeometryType::Point(point) => point.coord().map(|coord| [coord.x(), coord.y()]),
        _ => None,
    }
}

pub(crate) fn is_wkb(bytes: &[u8]) -> bool {
    read(bytes).is_some()
}

/// West, south, east and north. None for an empty shape.
pub(crate) fn bounds(bytes: &[u8]) -> Option<[f64; 4]> {
    let mut shape = to_geojson(bytes)?;
    let corners = positions(&mut shape).into_iter().filter(|corner| corner.len() >= 2);
    let boxes = corners.map(|corner| [corner[0], corner[1], corner[0], corner[1]]);
    boxes.reduce(|a, b| [a[0].min(b[0]), a[1].min(b[1]), a[2].max(b[2]), a[3].max(b[3])])
}

pub(crate) fn positions(shape: &mut GeometryValue) -> Vec<&mut Position> {
    match shape {
        GeometryValue::Point { coordinates } => vec![coordinates],
        GeometryValue::MultiPoint { coordinates } | GeometryValue::LineString { coordinates } => {
            coordinates.iter_mut().collect()
        }
        GeometryValue::MultiLineString { coordinates } | GeometryValue::Polygon { coordinates } => {
            coordinates.iter_mut().flatten().collect()
        }
        GeometryValue::MultiPolygon { coordinates } => coordinates.iter_mut().flatten().flatten().collect(),
        GeometryValue::GeometryCollection { geometries } => {
            geometries.iter_mut().flat_map(|part| positions(&mut part.value)).collect()
        }
    }
}

/// Of WKT, PostGIS's `SRID=4326;POINT(…)` or its hexadecimal WKB, with the EPSG code that those two may state.
pub(crate) fn from_text(text: &[u8]) -> Option<(GeometryValue, Option<String>)> {
    const HAS_SRID: u8 = 0x20;
    let text = std::str::from_utf8(text).ok()?.trim();
    if text.starts_with('0') {
        let digits = |at: usize| u8::from_str_radix(text.get(at..at + 2)?, 16).ok();
        let wkb: Vec<u8> = (0..text.len()).step_by(2).map(digits).collect::<Option<_>>()?;
        let code = match wkb[..] {
            [1, _, _, _, flags, a, b, c, d, ..] if flags & HAS_SRID != 0 => Some(u32::from_le_bytes([a, b, c, d])),
            _ => None,
        };
        return Some((to_geojson(&wkb)?, code.map(|code| code.to_string())));
    }
    let (code, wkt) = text
        .strip_prefix("SRID=")
        .and_then(|rest| rest.split_once(';'))
        .map_or((None, text), |(code, wkt)| (Some(code), wkt));
    // The parser recurses into collections without a limit of its own.
    (wkt.matches(['C', 'c']).count() <= 2 * MAX_COLLECTIONS).then_some(())?;
    Some((geojson_value(&wkt.parse::<wkt::Wkt<f64>>().ok()?)?, code.map(str::to_owned)))
}

pub fn to_wkt(bytes: &[u8]) -> Option<String> {
    let (geometry, mut text) = (read(bytes)?, String::new());
    if has_empty_member(&geometry) {
        let (mut shape, mut rest) = (geojson_value(&geometry)?, Vec::new());
        drop_empty_members(&mut shape);
        write_wkb(&shape, &mut rest).ok()?;
        return to_wkt(&rest);
    }
    wkt::to_wkt::write_geometry(&mut text, &geometry).ok()?;
    Some(text)
}

/// The writer of WKT panics on those.
fn has_empty_member(geometry: &impl GeometryTrait<T = f64>) -> bool {
    match geometry.as_type() {
        GeometryType::MultiPoint(many) => many.points().any(|point| point.coord().is_none()),
        GeometryType::MultiPolygon(many) => many.polygons().any(|polygon| polygon.exterior().is_none()),
        GeometryType::GeometryCollection(many) => many.geometries().any(|member| has_empty_member(&member)),
        _ => false,
    }
}

fn drop_empty_members(shape: &mut GeometryValue) {
    match shape {
        GeometryValue::MultiPolygon { coordinates } => coordinates.retain(|rings| !rings.is_empty()),
        GeometryValue::GeometryCollection { geometries } => {
            geometries.retain(
                |member| !matches!(&member.value, GeometryValue::Point { coordinates } if coordinates.is_empty()),
            );
            geometries.iter_mut().for_each(|member| drop_empty_members(&mut member.value));
        }
        _ => {}
    }
}

pub fn to_geojson(bytes: &[u8]) -> Option<GeometryValue> {
    geojson_value(&read(bytes)?)
}

fn geojson_value(geometry: &impl GeometryTrait<T = f64>) -> Option<GeometryValue> {
    fn position(coord: impl CoordTrait<T = f64>) -> Position {
        match coord.nth(2).filter(|_| matches!(coord.dim(), Dimensions::Xyz | Dimensions::Xyzm)) {
            Some(height) => [coord.x(), coord.y(), height].into(),
            None => [coord.x(), coord.y()].into(),
        }
    }
    fn line(line: &impl LineStringTrait<T = f64>) -> Vec<Position> {
        line.coords().map(position).collect()
    }
    fn rings(polygon: &impl PolygonTrait<T = f64>) -> Vec<Vec<Position>> {
        polygon.exterior().into_iter().chain(polygon.interiors()).map(|ring| line(&ring)).collect()
    }
    Some(match geometry.as_type() {
        GeometryType::Point(point) => {
            GeometryValue::Point { coordinates: point.coord().map_or_else(|| Vec::new().into(), position) }
        }
        GeometryType::LineString(points) => GeometryValue::LineString { coordinates: line(points) },
        GeometryType::Polygon(polygon) => GeometryValue::Polygon { coordinates: rings(polygon) },
        GeometryType::MultiPoint(many) => {
            GeometryValue::MultiPoint { coordinates: many.points().filter_map(|p| p.coord().map(position)).collect() }
        }
        GeometryType::MultiLineString(many) => {
            GeometryValue::MultiLineString { coordinates: many.line_strings().map(|points| line(&points)).collect() }
        }
        GeometryType::MultiPolygon(many) => {
            GeometryValue::MultiPolygon { coordinates: many.polygons().map(|polygon| rings(&polygon)).collect() }
        }
        GeometryType::GeometryCollection(many) => {
            let members = many.geometries().map(|member| geojson_value(&member).map(geojson::Geometry::new));
            GeometryValue::GeometryCollection { geometries: members.collect::<Option<_>>()? }
        }
        _ => return None,
    })
}

/// Written here because the usual way, through `geo-types`, drops heights.
pub fn from_geojson(json: &str, out: &mut Vec<u8>) -> Result<(), String> {
    let geometry: geojson::Geometry = serde_json::from_str(json).map_err(|cause| cause.to_string())?;
    write_wkb(&geometry.value, out)
}

pub(crate) fn write_wkb(shape: &GeometryValue, out: &mut Vec<u8>) -> Result<(), String> {
    // WKB has no other way to say that a point is empty.
    if matches!(shape, GeometryValue::Point { coordinates } if coordinates.is_empty()) {
        return write_wkb(&GeometryValue::Point { coordinates: [f64::NAN; 2].into() }, out);
    }
    let start = out.len();
    let mut writer = WkbWriter { out, axes: 3, fewest_axes: 3, has_positions: false };
    writer.geometry(shape);
    match writer.fewest_axes {
        0 | 1 => return Err("a position has fewer than two numbers".to_owned()),
        3 if writer.has_positions => {}
        _ => {
            writer.out.truncate(start);
            writer.axes = 2;
            writer.geometry(shape);
        }
    }
    Ok(())
}

struct WkbWriter<'a> {
    out: &'a mut Vec<u8>,
    axes: usize,
    fewest_axes: usize,
    has_positions: bool,
}

impl WkbWriter<'_> {
    fn geometry(&mut self, geometry: &GeometryValue) {
        match geometry {
            GeometryValue::Point { coordinates } => self.point(coordinates),
            GeometryValue::LineString { coordinates } => self.line(coordinates),
            GeometryValue::Polygon { coordinates } => self.polygon(coordinates),
            GeometryValue::MultiPoint { coordinates } => self.header(4).each(coordinates, Self::point),
            GeometryValue::MultiLineString { coordinates } => self.header(5).each(coordinates, |w, line| w.line(line)),
            GeometryValue::MultiPolygon { coordinates } => {
                self.header(6).each(coordinates, |w, rings| w.polygon(rings))
            }
            GeometryValue::GeometryCollection { geometries } => {
                self.header(7).each(geometries, |w, g| w.geometry(&g.value))
            }
        }
    }

    fn point(&mut self, position: &Position) {
        self.header(1).position(position);
    }

    fn line(&mut self, positions: &[Position]) {
        self.header(2).each(positions, Self::position);
    }

    fn polygon(&mut self, rings: &[Vec<Position>]) {
        self.header(3).each(rings, |writer, ring| writer.each(ring, Self::position));
    }

    fn header(&mut self, code: u32) -> &mut Self {
        self.out.push(1);
        self.out.extend((if self.axes == 3 { code + 1_000 } else { code }).to_le_bytes());
        self
    }

    fn each<T>(&mut self, items: &[T], write: impl Fn(&mut Self, &T)) {
        self.out.extend((items.len() as u32).to_le_bytes());
        items.iter().for_each(|item| write(self, item));
    }

    fn position(&mut self, position: &Position) {
        self.has_positions = true;
        self.fewest_axes = self.fewest_axes.min(position.len());
        for axis in 0..self.axes {
            self.out.extend(position.as_slice().get(axis).copied().unwrap_or(f64::NAN).to_le_bytes());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn geojson_keeps_holes_and_heights() {
        let shapes = [
            (r#"{"type":"Point","coordinates":[1.5,2.0,30.0]}"#, "POINT Z(1.5 2 30)"),
            (
                r#"{"type":"MultiPolygon","coordinates":[[[[0.0,0.0],[9.0,0.0],[0.0,9.0],[0.0,0.0]],[[1.0,1.0],[1.0,2.0],[2.0,1.0],[1.0,1.0]]]]}"#,
                "MULTIPOLYGON(((0 0,9 0,0 9,0 0),(1 1,1 2,2 1,1 1)))",
            ),
        ];
        for (json, wkt) in shapes {
            let mut wkb = Vec::new();
            from_geojson(json, &mut wkb).unwrap();
            assert_eq!(to_wkt(&wkb).unwrap(), wkt);
            assert_eq!(serde_json::to_string(&to_geojson(&wkb).unwrap()).unwrap(), json);
        }
    }

    #[test]
    fn wkt_leaves_empty_members_out() {
        let mut wkb = Vec::new();
        let ring = [[0.0, 0.0], [9.0, 0.0], [0.0, 9.0], [0.0, 0.0]].map(Position::from).into();
        write_wkb(&GeometryValue::MultiPolygon { coordinates: vec![vec![], vec![ring]] }, &mut wkb).unwrap();
        assert_eq!(to_wkt(&wkb).unwrap(), "MULTIPOLYGON(((0 0,9 0,0 9,0 0)))");
    }

    #[test]
    fn other_bytes_are_not_geometry() {
        let nested = [1, 7, 0, 0, 0, 1, 0, 0, 0].repeat(100_000);
        for bytes in [&b""[..], b"\x01\x03\0\0\0\xff\xff\xff\xff", b"hello, world", &nested] {
            assert_eq!(to_wkt(bytes), None);
        }
    }
}
