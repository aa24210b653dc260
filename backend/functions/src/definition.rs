//! How a function is declared.

use arrow::array::ArrayRef;
use arrow::datatypes::{DataType, IntervalUnit, TimeUnit};
use limna_formats::moving::MovingType;
use limna_formats::{list_of, time_type};
use limna_model::Result;

use crate::arguments::{Arguments, NoValue, Outcome, Row, normalized};
use crate::output::Output;
use crate::relation::Relation;
use crate::udf::Aggregation;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Number,
    Integer,
    /// A number of them, or an interval.
    Seconds,
    Time,
    Text,
    /// An EPSG code, as a number or as text.
    Projection,
    /// WKB, or WKT.
    Geometry,
    Geometries,
    Of(MovingType),
    /// A moving point or a moving number.
    Moving,
    /// JSON text, or a struct, list or map, which is made that.
    Document,
    /// Of any type, made JSON text.
    Value,
}

impl Kind {
    fn takes(self, given: &DataType) -> bool {
        match (self, given) {
            (_, DataType::Null) => true,
            (_, DataType::Dictionary(_, values)) => self.takes(values),
            (Self::Number, _) => given.is_numeric(),
            (Self::Integer, _) => given.is_integer(),
            (Self::Seconds, _) => given.is_numeric() || matches!(given, DataType::Interval(_) | DataType::Duration(_)),
            (Self::Time, _) => {
                given.is_string() || matches!(given, DataType::Timestamp(..) | DataType::Date32 | DataType::Date64)
            }
            (Self::Text, _) => given.is_string(),
            (Self::Document, _) => given.is_string() || given.is_nested(),
            (Self::Value, _) => true,
            (Self::Projection, _) => given.is_string() || given.is_integer(),
            (Self::Geometry, _) => {
                given.is_string() || matches!(given, DataType::Binary | DataType::LargeBinary | DataType::BinaryView)
            }
            (Self::Geometries, DataType::List(item) | DataType::LargeList(item)) => {
                Self::Geometry.takes(item.data_type())
            }
            (Self::Geometries, _) => false,
            (Self::Of(kind), _) => MovingType::of(given) == Some(kind),
            (Self::Moving, _) => matches!(MovingType::of(given), Some(MovingType::Point | MovingType::Number)),
        }
    }

    /// What an argument of a type that it takes is cast to.
    pub(crate) fn cast_of(self, given: &DataType) -> DataType {
        match (self, given) {
            (_, DataType::Dictionary(_, values)) => self.cast_of(values),
            (Self::Seconds, DataType::Interval(_)) => DataType::Interval(IntervalUnit::MonthDayNano),
            (Self::Seconds, DataType::Duration(_)) => DataType::Duration(TimeUnit::Microsecond),
            (Self::Number | Self::Seconds, _) => DataType::Float64,
            (Self::Integer, _) => DataType::Int64,
            (Self::Time, _) => time_type(),
            (Self::Text | Self::Projection, _) => DataType::Utf8,
            (Self::Geometry, _) if given.is_string() => DataType::Utf8,
            (Self::Geometry, _) => DataType::Binary,
            (Self::Geometries, DataType::List(item) | DataType::LargeList(item)) => {
                list_of(Self::Geometry.cast_of(item.data_type()))
            }
            (Self::Geometries, _) => list_of(DataType::Binary),
            (Self::Of(kind), DataType::Null) => kind.data_type(),
            (Self::Moving, DataType::Null) => MovingType::Point.data_type(),
            (Self::Document, _) if !given.is_nested() => DataType::Utf8,
            (Self::Of(_) | Self::Moving | Self::Document | Self::Value, _) => given.clone(),
        }
    }

    pub(crate) fn description(self) -> String {
        match self {
            Self::Number => "a number".to_owned(),
            Self::Integer => "a whole number".to_owned(),
            Self::Seconds => "a number or an interval".to_owned(),
            Self::Time => "a time".to_owned(),
            Self::Text => "text".to_owned(),
            Self::Projection => "an EPSG code".to_owned(),
            Self::Geometry => "a geometry or its WKT".to_owned(),
            Self::Geometries => "a list of geometries, such as array_agg(geometry)".to_owned(),
            Self::Of(kind) => format!("a {}", kind.name()),
            Self::Document => "JSON text, a struct or a list".to_owned(),
            Self::Value => "any value".to_owned(),
            Self::Moving => "a moving point or number".to_owned(),
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Parameter(pub(crate) &'static str, pub(crate) Kind);

pub(crate) const TRIP: Parameter = Parameter("trip", Kind::Of(MovingType::Point));
pub(crate) const GEOMETRY: Parameter = Parameter("geometry", Kind::Geometry);
pub(crate) const A: Parameter = Parameter("a", Kind::Geometry);
pub(crate) const B: Parameter = Parameter("b", Kind::Geometry);
pub(crate) const METRES: Parameter = number("metres");

pub(crate) const fn number(name: &'static str) -> Parameter {
    Parameter(name, Kind::Number)
}

type Evaluate = Box<dyn Fn(&Arguments<'_>) -> Result<ArrayRef> + Send + Sync>;

pub(crate) enum Body {
    Scalar(Evaluate),
    Aggregate(&'static dyn Aggregation),
}

/// One form of a function. Those of one name are tried in their order.
pub(crate) struct Function {
    pub(crate) name: &'static str,
    pub(crate) aliases: &'static [&'static str],
    pub(crate) parameters: Vec<Parameter>,
    /// The number of the first parameters that must be given.
    pub(crate) required: usize,
    pub(crate) returns: DataType,
    pub(crate) about: &'static str,
    /// An expression on [`crate::SAMPLE`], and its result.
    pub(crate) example: [&'static str; 2],
    /// It takes coordinates for those of a flat sheet.
    pub(crate) is_planar: bool,
    /// What it tests of its first two arguments, if a join can look that up in an index.
    pub(crate) relation: Option<Relation>,
    pub(crate) body: Body,
}

pub(crate) struct Section {
    pub(crate) title: &'static str,
    pub(crate) is_spatial: bool,
    pub(crate) functions: Vec<Function>,
}

/// A function but for its body.
pub(crate) struct Draft(Function);

pub(crate) fn function(name: &'static str, parameters: &[Parameter], about: &'static str) -> Draft {
    Draft(Function {
        name,
        aliases: &[],
        parameters: parameters.to_vec(),
        required: parameters.len(),
        returns: DataType::Null,
        about,
        example: [""; 2],
        is_planar: false,
        relation: None,
        body: Body::Scalar(Box::new(|_| Err(limna_model::Error::internal("a function without a body")))),
    })
}

impl Draft {
    pub(crate) fn optional(mut self, parameters: &[Parameter]) -> Self {
        self.0.parameters.extend(parameters);
        self
    }

    pub(crate) fn also(self, aliases: &'static [&'static str]) -> Self {
        Self(Function { aliases, ..self.0 })
    }

    pub(crate) fn planar(self) -> Self {
        Self(Function { is_planar: true, ..self.0 })
    }

    pub(crate) fn example(self, expression: &'static str, result: &'static str) -> Self {
        Self(Function { example: [expression, result], ..self.0 })
    }

    pub(crate) fn by_row<T: Output>(self, of_row: impl Fn(Row<'_>) -> Outcome<T> + Send + Sync + 'static) -> Function {
        fn collect<T: Output>(arguments: &Arguments<'_>, of_row: &dyn Fn(Row<'_>) -> Outcome<T>) -> Result<ArrayRef> {
            let values = arguments.rows().map(|row| NoValue::into_option(of_row(row)));
            T::column(values.collect::<Result<_>>()?)
        }
        self.by_batch(T::data_type(), move |arguments| collect(arguments, &of_row))
    }

    pub(crate) fn by_batch(
        self,
        returns: DataType,
        evaluate: impl Fn(&Arguments<'_>) -> Result<ArrayRef> + Send + Sync + 'static,
    ) -> Function {
        Function { returns, body: Body::Scalar(Box::new(evaluate)), ..self.0 }
    }

    pub(crate) fn testing(self, relation: Relation) -> Function {
        Function { relation: Some(relation), ..self.by_row(move |row| relation.of_row(row)) }
    }

    pub(crate) fn aggregate(self, returns: DataType, aggregation: &'static dyn Aggregation) -> Function {
        Function { returns, body: Body::Aggregate(aggregation), ..self.0 }
    }
}

impl limna_extensions::Function for Function {
    /// Such as `splitGaps(trip, seconds[, metres])`.
    fn usage(&self) -> String {
        let names: Vec<&str> = self.parameters.iter().map(|parameter| parameter.0).collect();
        let (required, optional) = names.split_at(self.required);
        let opened: String = optional.iter().flat_map(|name| ["[, ", name]).collect();
        format!("{}({}{opened}{})", self.name, required.join(", "), "]".repeat(optional.len()))
    }

    fn about(&self) -> String {
        format!("{}{}", self.about, if self.is_planar { " Planar." } else { "" })
    }

    fn takes(&self, given: &[DataType]) -> Option<Vec<DataType>> {
        let cast = |(Parameter(_, kind), given): (&Parameter, _)| kind.takes(given).then(|| kind.cast_of(given));
        let has_enough = (self.required..=self.parameters.len()).contains(&given.len());
        self.parameters.iter().zip(given).map(cast).collect::<Option<_>>().filter(|_| has_enough)
    }

    fn gives(&self) -> DataType {
        self.returns.clone()
    }

    fn call(&self, arguments: limna_extensions::Arguments<'_>) -> limna_extensions::Result<ArrayRef> {
        let Body::Scalar(evaluate) = &self.body else { return Err("An aggregate has no value for one row.".into()) };
        let arrays = arguments.as_given().iter().zip(&self.parameters).map(|(array, &own)| normalized(array, own));
        Ok(evaluate(&Arguments::new(&self.parameters, &arrays.collect::<Result<Vec<_>>>()?, arguments.rows()))?)
    }
}

/// The definition behind a form, if it is one of this crate's.
pub(crate) fn own(form: &dyn limna_extensions::Function) -> Option<&Function> {
    (form as &dyn std::any::Any).downcast_ref()
}
