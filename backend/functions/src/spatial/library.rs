//! The functions of geodatafusion, made to take and give plain WKB.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, UInt32Array, new_null_array};
use arrow::compute::{cast, filter, take};
use arrow::datatypes::{DataType, Field, FieldRef, Float64Type};
use datafusion::logical_expr::{ColumnarValue, ReturnFieldArgs, ScalarFunctionArgs, ScalarUDF};
use geo_traits::{Dimensions, GeometryTrait};
use geoarrow_array::GeoArrowArray;
use geoarrow_array::builder::PointBuilder;
use geoarrow_schema::{Dimension, PointType};
use geodatafusion::udf::geo::{processing, validation};
use geodatafusion::udf::geohash;
use geodatafusion::udf::native::{accessors, bounding_box, constructors};
use limna_model::{Context, Error, Result};

use crate::arguments::{Arguments, NoValue, Outcome, Row, or_null};
use crate::definition::{Draft, Function, GEOMETRY, Kind, Parameter, function, number};
use crate::geometry::{Geometry, Wkb, checked};
use crate::output::Output;

/// What the library is given. Its results for other rows are null, since it would panic or fail on them.
#[derive(Clone, Copy)]
enum Takes {
    Values,
    AnyGeometry,
    NotEmpty,
    WithHeights,
    /// In GeoArrow's own form.
    Point,
}

impl Takes {
    fn check(self, row: Row<'_>) -> Outcome<()> {
        match self {
            Self::Values => Ok(()),
            Self::AnyGeometry => Ok(checked(row.wkb(0)?).map(drop)?),
            Self::NotEmpty => or_null(row.geometry(0)?.extent()).map(drop),
            Self::WithHeights => {
                let has_heights = matches!(checked(row.wkb(0)?)?.dim(), Dimensions::Xyz | Dimensions::Xyzm);
                or_null(row.geometry(0)?.extent().filter(|_| has_heights)).map(drop)
            }
            Self::Point => or_null(row.geography(0)?.place()?).map(drop),
        }
    }
}

fn call(library: &ScalarUDF, takes: Takes, returns: &DataType, arguments: &Arguments<'_>) -> Result<ArrayRef> {
    let arrays = arguments.arrays()?;
    let is_taken = |(index, row)| {
        Ok(arrays.iter().all(|array| array.is_valid(index)) && NoValue::into_option(takes.check(row))?.is_some())
    };
    let taken = BooleanArray::from(arguments.rows().enumerate().map(is_taken).collect::<Result<Vec<bool>>>()?);
    if taken.true_count() == 0 {
        return Ok(new_null_array(returns, taken.len()));
    }
    let mut arrays = arrays.iter().map(|array| filter(array, &taken).or_bug()).collect::<Result<Vec<_>>>()?;
    let mut fields: Vec<FieldRef> =
        arrays.iter().map(|array| Arc::new(Field::new("", array.data_type().clone(), true))).collect();
    if matches!(takes, Takes::Point) {
        let mut points = PointBuilder::new(PointType::new(Dimension::XY, Arc::default()));
        for wkb in arrays[0].as_binary::<i32>().iter().flatten() {
            points.push_point(Geometry::read(wkb)?.place()?.map(geo::Point::from).as_ref());
        }
        let points = points.finish();
        (fields[0], arrays[0]) = (Arc::new(points.data_type().to_field("", true)), points.into_array_ref());
    }
    let refused = |cause: datafusion::error::DataFusionError| {
        Error::invalid(format!("{}.", cause.message().trim_end_matches('.')))
    };
    let return_field = library
        .return_field_from_args(ReturnFieldArgs { arg_fields: &fields, scalar_arguments: &vec![None; fields.len()] })
        .map_err(refused)?;
    let args = ScalarFunctionArgs {
        args: arrays.into_iter().map(ColumnarValue::Array).collect(),
        arg_fields: fields,
        number_rows: taken.true_count(),
        return_field: Arc::clone(&return_field),
        config_options: Arc::default(),
    };
    let results =
        library.invoke_with_args(args).and_then(|results| results.into_array(taken.true_count())).map_err(refused)?;
    let results = match returns {
        // The library's WKB of a box lacks its number of points.
        DataType::Binary
            if let Some(boxes) = results.as_struct_opt().filter(|all| all.column_by_name("xmin").is_some()) =>
        {
            let edges = |row| [0, 1, 2, 3].map(|edge| boxes.column(edge).as_primitive::<Float64Type>().value(row));
            Wkb::column((0..boxes.len()).map(|row| Wkb::rectangle(edges(row)).map(Some)).collect::<Result<_>>()?)?
        }
        DataType::Binary => geoarrow_array::array::from_arrow_array(&results, &return_field)
            .and_then(|all| geoarrow_array::cast::to_wkb::<i32>(&all))
            .or_bug()?
            .into_array_ref(),
        _ => cast(&results, returns).or_bug()?,
    };
    let mut places = 0..;
    take(
        &results,
        &taken.values().iter().map(|is_taken| if is_taken { places.next() } else { None }).collect::<UInt32Array>(),
        None,
    )
    .or_bug()
}

impl Draft {
    fn by(self, library: impl Into<ScalarUDF>, takes: Takes, returns: DataType) -> Function {
        let library = library.into();
        self.by_batch(returns.clone(), move |arguments| call(&library, takes, &returns, arguments))
    }
}

fn of_one(name: &'static str, about: &'static str, example: &'static str, result: &'static str) -> Draft {
    function(name, &[GEOMETRY], about).example(example, result)
}

pub(super) fn constructors() -> Vec<Function> {
    let [x, y, z, m] = ["x", "y", "z", "m"].map(number);
    vec![
        function("ST_MakePoint", &[x, y], "A point with up to four coordinates.")
            .optional(&[z, m])
            .example("ST_MakePoint(1, 2, 3)", "POINT Z(1 2 3)")
            .by(constructors::MakePoint::default(), Takes::Values, DataType::Binary),
        function("ST_PointZ", &[x, y, z], "A point with a height.").example("ST_PointZ(1, 2, 3)", "POINT Z(1 2 3)").by(
            constructors::PointZ::default(),
            Takes::Values,
            DataType::Binary,
        ),
        function("ST_PointM", &[x, y, m], "A point with a measure.")
            .also(&["ST_MakePointM"])
            .example("ST_PointM(1, 2, 4)", "POINT M(1 2 4)")
            .by(constructors::PointM::default(), Takes::Values, DataType::Binary),
        function("ST_PointZM", &[x, y, z, m], "A point with both.")
            .example("ST_PointZM(1, 2, 3, 4)", "POINT ZM(1 2 3 4)")
            .by(constructors::PointZM::default(), Takes::Values, DataType::Binary),
    ]
}

pub(super) fn accessors() -> Vec<Function> {
    use DataType::{Binary, Boolean, Float64, Int64, Utf8};
    use Takes::{AnyGeometry, NotEmpty, WithHeights};
    vec![
        of_one("ST_Z", "A point's height.", "ST_Z(valueAtTimestamp(flight, '2026-01-01 10:20:00'))", "50").by(
            accessors::Z::default(),
            NotEmpty,
            Float64,
        ),
        of_one("ST_M", "A point's measure.", "ST_M(ST_PointM(1, 2, 4))", "4").by(
            accessors::M::default(),
            NotEmpty,
            Float64,
        ),
        of_one("ST_XMin", "Its least x.", "ST_XMin(bay)", "0.05").by(bounding_box::XMin, NotEmpty, Float64),
        of_one("ST_XMax", "Its greatest x.", "ST_XMax(bay)", "0.15").by(bounding_box::XMax, NotEmpty, Float64),
        of_one("ST_YMin", "Its least y.", "ST_YMin(bay)", "-0.05").by(bounding_box::YMin, NotEmpty, Float64),
        of_one("ST_YMax", "Its greatest y.", "ST_YMax(bay)", "0.05").by(bounding_box::YMax, NotEmpty, Float64),
        of_one("ST_ZMin", "Its least height.", "ST_ZMin('LINESTRING Z(0 0 5,1 1 9)')", "5").by(
            bounding_box::ZMin,
            WithHeights,
            Float64,
        ),
        of_one("ST_ZMax", "Its greatest height.", "ST_ZMax('LINESTRING Z(0 0 5,1 1 9)')", "9").by(
            bounding_box::ZMax,
            WithHeights,
            Float64,
        ),
        of_one("ST_StartPoint", "A line's first point.", "ST_StartPoint(trajectory(trip))", "POINT(0 0)").by(
            accessors::StartPoint::default(),
            NotEmpty,
            Binary,
        ),
        of_one("ST_EndPoint", "A line's last point.", "ST_EndPoint(trajectory(trip))", "POINT(0.1 0.1)").by(
            accessors::EndPoint::default(),
            NotEmpty,
            Binary,
        ),
        of_one("ST_NPoints", "The number of its points.", "ST_NPoints(bay)", "5").by(
            accessors::NPoints,
            AnyGeometry,
            Int64,
        ),
        of_one("ST_NumInteriorRings", "The number of a polygon's holes.", "ST_NumInteriorRings(bay)", "0").by(
            accessors::NumInteriorRings,
            AnyGeometry,
            Int64,
        ),
        of_one("ST_CoordDim", "The number of coordinates of each point.", "ST_CoordDim(endValue(flight))", "3")
            .also(&["ST_NDims"])
            .by(accessors::CoordDim, AnyGeometry, Int64),
        of_one("GeometryType", "Its type.", "GeometryType(bay)", "POLYGON").by(
            accessors::GeometryType,
            AnyGeometry,
            Utf8,
        ),
        of_one("ST_GeometryType", "Its type as SQL/MM names it.", "ST_GeometryType(bay)", "ST_Polygon").by(
            accessors::ST_GeometryType,
            AnyGeometry,
            Utf8,
        ),
        of_one("ST_IsEmpty", "Whether it has no point.", "ST_IsEmpty('POLYGON EMPTY')", "true").by(
            accessors::IsEmpty,
            AnyGeometry,
            Boolean,
        ),
        of_one("ST_IsClosed", "Whether a line ends where it starts.", "ST_IsClosed(trajectory(trip))", "false").by(
            accessors::IsClosed,
            NotEmpty,
            Boolean,
        ),
        of_one(
            "ST_IsValid",
            "Whether it keeps OGC's rules, such as that a ring does not cross itself.",
            "ST_IsValid(bay)",
            "true",
        )
        .planar()
        .by(validation::IsValid, NotEmpty, Boolean),
        of_one("ST_IsValidReason", "Which rule it breaks.", "ST_IsValidReason(bay)", "Valid Geometry").planar().by(
            validation::IsValidReason,
            NotEmpty,
            Utf8,
        ),
    ]
}

pub(super) fn derived() -> Vec<Function> {
    use Takes::NotEmpty;
    vec![
        of_one("ST_Centroid", "Its centre of mass.", "ST_Centroid(bay)", "POINT(0.100 0.000)").planar().by(
            processing::Centroid::default(),
            NotEmpty,
            DataType::Binary,
        ),
        of_one("ST_PointOnSurface", "A point that lies on it.", "ST_Contains(bay, ST_PointOnSurface(bay))", "true")
            .planar()
            .by(processing::PointOnSurface::default(), NotEmpty, DataType::Binary),
        of_one(
            "ST_ConvexHull",
            "The smallest convex polygon around it, which has no area if it lies on one line.",
            "ST_Area(ST_ConvexHull(trajectory(trip)))",
            "0.0050",
        )
        .planar()
        .by(processing::ConvexHull::default(), NotEmpty, DataType::Binary),
        of_one(
            "ST_OrientedEnvelope",
            "The smallest box around it, at any angle.",
            "ST_Area(ST_OrientedEnvelope(bay))",
            "0.010",
        )
        .planar()
        .by(processing::OrientedEnvelope::default(), NotEmpty, DataType::Binary),
    ]
}

pub(super) fn geohashes() -> Vec<Function> {
    let hash = Parameter("geohash", Kind::Text);
    vec![
        function("ST_GeoHash", &[Parameter("point", Kind::Geometry)], "Its geohash of 12 characters.")
            .example("left(ST_GeoHash('POINT(-5.603 42.605)'), 5)", "ezs42")
            .by(geohash::GeoHash, Takes::Point, DataType::Utf8),
        function("ST_PointFromGeoHash", &[hash], "Its centre.")
            .example("ST_PointFromGeoHash('ezs42')", "POINT(-5.603 42.605)")
            .by(geohash::PointFromGeoHash::default(), Takes::Values, DataType::Binary),
        function("ST_Box2dFromGeoHash", &[hash], "Its box.")
            .example("ST_XMin(ST_Box2dFromGeoHash('ezs42'))", "-5.625")
            .by(geohash::Box2DFromGeoHash, Takes::Values, DataType::Binary),
    ]
}
