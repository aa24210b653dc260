//! Geometry between WKB and the forms that functions work on.

use std::borrow::Cow;
use std::str::FromStr;
use std::sync::{Arc, OnceLock};

use arrow::array::{ArrayRef, StringArray};
use geo::{BoundingRect, Coord, CoordsIter, LineString, MultiLineString, MultiPoint, MultiPolygon};
use geo_traits::to_geo::ToGeoGeometry;
use geo_traits::{GeometryTrait, GeometryType};
use limna_model::{Context, Error, Result};
use limna_motion::trips::{Position, Shape, ShapeBuilder};
use limna_motion::wgs84::{Extent, Place};

use crate::output::Output;

/// The parser recurses for each.
const MOST_COLLECTIONS: usize = 64;
/// Published maps overshoot the antimeridian by rounding.
const OVERSHOOT_DEGREES: f64 = 1e-6;
pub(crate) const POINT_HEADER: [u8; 5] = [1, 1, 0, 0, 0];

pub(crate) struct Wkb(pub(crate) Vec<u8>);

impl Wkb {
    pub(crate) fn of(geometry: &impl GeometryTrait<T = f64>) -> Result<Self> {
        let (mut bytes, options) =
            (Vec::new(), wkb::writer::WriteOptions { endianness: wkb::Endianness::LittleEndian });
        wkb::writer::write_geometry(&mut bytes, geometry, &options).or_bug()?;
        Ok(Self(bytes))
    }

    pub(crate) fn point([x, y]: Place) -> Self {
        Self([&POINT_HEADER[..], &x.to_le_bytes(), &y.to_le_bytes()].concat())
    }

    pub(crate) fn position([lon, lat, alt]: Position) -> Self {
        if alt.is_nan() {
            return Self::point([lon, lat]);
        }
        Self([&[1][..], &1_001_u32.to_le_bytes(), &lon.to_le_bytes(), &lat.to_le_bytes(), &alt.to_le_bytes()].concat())
    }

    pub(crate) fn rectangle([west, south, east, north]: Extent) -> Result<Self> {
        let ring = vec![[west, south], [east, south], [east, north], [west, north], [west, south]];
        Self::of(&geo::Polygon::new(ring.into(), Vec::new()))
    }

    fn from_text(text: &str) -> Result<Self> {
        let start: String = text.chars().take(60).collect();
        let unfit = |cause: &str| {
            Error::invalid(format!("'{start}' is not WKT ({cause}). Write a geometry as 'POINT(8.5 47.4)'."))
        };
        let text = text.trim();
        let text = text.strip_prefix("SRID=4326;").unwrap_or(text);
        if text.as_bytes().windows(10).filter(|word| word.eq_ignore_ascii_case(b"COLLECTION")).count()
            > MOST_COLLECTIONS
        {
            return Err(unfit("it has too many collections"));
        }
        // The parser stops at the end of the first geometry, and would pass over the rest.
        let mut depths = text.bytes().scan(0_i64, |depth, byte| {
            *depth += i64::from(byte == b'(') - i64::from(byte == b')');
            Some((byte, *depth))
        });
        if depths.any(|(byte, depth)| byte == b')' && depth == 0) && depths.next().is_some() {
            return Err(unfit("more follows its last bracket"));
        }
        let parsed = wkt::Wkt::<f64>::from_str(text).map_err(unfit)?;
        let wkb = Self::of(&parsed)?;
        checked(&wkb.0).map_err(|_| unfit("its parts differ in their dimensions"))?;
        Ok(wkb)
    }
}

pub fn wkb_of_text(text: &str) -> Result<Vec<u8>> {
    Wkb::from_text(text).map(|wkb| wkb.0)
}

pub(crate) fn from_texts(texts: &StringArray) -> Result<ArrayRef> {
    Wkb::column(texts.iter().map(|text| text.map(Wkb::from_text).transpose()).collect::<Result<_>>()?)
}

pub(crate) fn not_geometry() -> Error {
    Error::invalid(
        "These bytes are not a geometry in WKB. Make one with ST_Point, ST_GeomFromText or ST_GeomFromGeoJSON.",
    )
}

pub(crate) fn checked(bytes: &[u8]) -> Result<wkb::reader::Wkb<'_>> {
    limna_formats::geometry::read(bytes).ok_or_else(not_geometry)
}

/// The place, if the bytes are such as `ST_Point` makes.
#[inline]
pub(crate) fn plain_point(bytes: &[u8]) -> Option<Place> {
    let (&POINT_HEADER, rest) = bytes.split_first_chunk()? else { return None };
    let (&[x, y], []) = rest.as_chunks() else { return None };
    let (x, y) = (f64::from_le_bytes(x), f64::from_le_bytes(y));
    (x.is_finite() && y.is_finite()).then_some([x, y])
}

/// Without heights. It is cheap to clone.
#[derive(Clone)]
pub(crate) enum Geometry {
    Point(Place),
    Other(Arc<Figure>),
}

pub(crate) struct Figure {
    geo: geo::Geometry,
    extent: Option<Extent>,
    shape: OnceLock<Shape>,
}

impl Geometry {
    #[inline]
    pub(crate) fn read(bytes: &[u8]) -> Result<Self> {
        plain_point(bytes).map_or_else(|| Self::read_any(bytes), |place| Ok(Self::Point(place)))
    }

    fn read_any(bytes: &[u8]) -> Result<Self> {
        let wkb = checked(bytes)?;
        let is_finite = |geo: &geo::Geometry| geo.coords_iter().all(|coord| coord.x.is_finite() && coord.y.is_finite());
        match wkb.try_to_geometry().filter(is_finite) {
            Some(geo) => Ok(geo.into()),
            None if matches!(wkb.as_type(), GeometryType::Point(_)) => Ok(Parts::default().into_geo().into()),
            None => {
                Err(Error::invalid("A geometry has a coordinate that is missing or not finite. Filter its row out."))
            }
        }
    }

    pub(crate) fn geo(&self) -> Cow<'_, geo::Geometry> {
        match self {
            Self::Point(place) => Cow::Owned(geo::Point::from(*place).into()),
            Self::Other(figure) => Cow::Borrowed(&figure.geo),
        }
    }

    /// None if it is empty.
    #[inline]
    pub(crate) fn extent(&self) -> Option<Extent> {
        match self {
            Self::Point([x, y]) => Some([*x, *y, *x, *y]),
            Self::Other(figure) => figure.extent,
        }
    }

    pub(crate) fn check_on_earth(&self) -> Result<()> {
        let corners = self.extent().into_iter().flat_map(|[west, south, east, north]| [[west, south], [east, north]]);
        match corners
            .into_iter()
            .find(|[x, y]| x.abs() > 180.0 + OVERSHOOT_DEGREES || y.abs() > 90.0 + OVERSHOOT_DEGREES)
        {
            Some([x, y]) => Err(Error::invalid(format!(
                "A geometry reaches to ({x} {y}), which is no longitude and latitude. Convert it with ST_Transform, or read \
                 through fixes(), which leaves impossible positions out."
            ))),
            None => Ok(()),
        }
    }

    /// The place of a point. None if it is empty.
    pub(crate) fn place(&self) -> Result<Option<Place>> {
        match self {
            Self::Point(place) => Ok(Some(*place)),
            Self::Other(figure) if figure.extent.is_none() => Ok(None),
            Self::Other(_) => {
                Err(Error::invalid("The geometry is not a point. Make it one with ST_Centroid or ST_PointOnSurface."))
            }
        }
    }

    #[inline]
    pub(crate) fn with_shape<T>(&self, ask: impl FnOnce(&Shape) -> T) -> T {
        match self {
            Self::Point(_) => ask(&self.parts().shape()),
            Self::Other(figure) => ask(figure.shape.get_or_init(|| self.parts().shape())),
        }
    }

    pub(crate) fn parts(&self) -> Parts {
        let mut parts = Parts::default();
        parts.add(self.geo().into_owned());
        parts
    }
}

impl From<geo::Geometry> for Geometry {
    fn from(geo: geo::Geometry) -> Self {
        if let geo::Geometry::Point(point) = geo {
            return Self::Point(point.0.into());
        }
        let extent = geo.bounding_rect().map(|rect| [rect.min().x, rect.min().y, rect.max().x, rect.max().y]);
        Self::Other(Arc::new(Figure { geo, extent, shape: OnceLock::new() }))
    }
}

/// A geometry's members by their dimension. None of them is empty.
#[derive(Default)]
pub(crate) struct Parts {
    pub(crate) points: Vec<geo::Point>,
    pub(crate) lines: Vec<LineString>,
    pub(crate) areas: Vec<geo::Polygon>,
}

impl Parts {
    pub(crate) fn add(&mut self, geometry: geo::Geometry) {
        use geo::Geometry as Geo;
        match geometry {
            Geo::Point(point) => self.points.push(point),
            Geo::MultiPoint(points) => self.points.extend(points),
            Geo::Line(line) => self.lines.push(line.into()),
            Geo::LineString(line) if line.0.len() < 2 => self.points.extend(line.points()),
            Geo::LineString(line) => self.lines.push(line),
            Geo::MultiLineString(lines) => lines.into_iter().for_each(|line| self.add(line.into())),
            Geo::Polygon(area) => self.areas.extend((!area.exterior().0.is_empty()).then_some(area)),
            Geo::MultiPolygon(areas) => areas.into_iter().for_each(|area| self.add(area.into())),
            Geo::Rect(rect) => self.areas.push(rect.to_polygon()),
            Geo::Triangle(triangle) => self.areas.push(triangle.to_polygon()),
            Geo::GeometryCollection(members) => members.into_iter().for_each(|member| self.add(member)),
        }
    }

    pub(crate) fn shape(&self) -> Shape {
        let (mut shape, places) = (ShapeBuilder::default(), |line: &LineString| {
            line.0.iter().map(|&coord| coord.into()).collect::<Vec<Place>>()
        });
        self.points.iter().for_each(|point| shape.line(&[point.0.into()]));
        self.lines.iter().for_each(|line| shape.line(&places(line)));
        for area in &self.areas {
            shape.ring(&places(area.exterior()), false);
            area.interiors().iter().for_each(|hole| shape.ring(&places(hole), true));
        }
        shape.build()
    }

    /// A point is an edge of no length.
    pub(crate) fn edges(&self) -> impl Iterator<Item = [Place; 2]> {
        let rings = self.areas.iter().flat_map(|area| [area.exterior()].into_iter().chain(area.interiors()));
        let lines = self.lines.iter().chain(rings).flat_map(LineString::lines).map(|own| [own.start, own.end]);
        lines.chain(self.points.iter().map(|point| [point.0; 2])).map(|ends| ends.map(Into::into))
    }

    /// The simplest type that holds them.
    pub(crate) fn into_geo(self) -> geo::Geometry {
        let Self { mut points, mut lines, mut areas } = self;
        match (points.len(), lines.len(), areas.len()) {
            (1, 0, 0) => points.remove(0).into(),
            (0, 1, 0) => lines.remove(0).into(),
            (0, 0, 1) => areas.remove(0).into(),
            (2.., 0, 0) => MultiPoint(points).into(),
            (0, 2.., 0) => MultiLineString(lines).into(),
            (0, 0, 2..) => MultiPolygon(areas).into(),
            _ => {
                let members = points
                    .into_iter()
                    .map(geo::Geometry::from)
                    .chain(lines.into_iter().map(Into::into))
                    .chain(areas.into_iter().map(Into::into));
                geo::Geometry::GeometryCollection(members.collect())
            }
        }
    }

    pub(crate) fn into_wkb(self) -> Result<Wkb> {
        Wkb::of(&self.into_geo())
    }
}

pub(crate) fn line_through(places: impl IntoIterator<Item = Place>) -> LineString {
    places.into_iter().map(Coord::from).collect()
}
