//! The box around one geometry, and around many.

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray};
use arrow::datatypes::DataType;
use datafusion::error::Result;
use datafusion::logical_expr::{EmitTo, GroupsAccumulator};
use limna_motion::wgs84::{self, Extent};

use crate::arguments::{normalized, or_null};
use crate::definition::{Function, GEOMETRY, function};
use crate::geometry::{Geometry, Wkb};
use crate::output::Output;
use crate::pass_on;
use crate::udf::Aggregation;

pub(super) fn functions() -> Vec<Function> {
    vec![
        function("ST_Envelope", &[GEOMETRY], "The box around it, as a polygon. Null if it is empty.")
            .also(&["Box2D"])
            .planar()
            .example("ST_Envelope(trajectory(trip))", "POLYGON((0 0,0.1 0,0.1 0.1,0 0.1,0 0))")
            .by_row(|row| Ok(Wkb::rectangle(or_null(row.geometry(0)?.extent())?)?)),
        function("ST_Extent", &[GEOMETRY], "Aggregate. The box around all of them.")
            .planar()
            .example("ST_Extent(ST_Point(lon, lat))", "POLYGON((0 0,0.1 0,0.1 0.1,0 0.1,0 0))")
            .aggregate(DataType::Binary, &Enclosing),
    ]
}

struct Enclosing;

impl Aggregation for Enclosing {
    fn start(&self, _: usize) -> Box<dyn GroupsAccumulator> {
        Box::new(Extents(Vec::new()))
    }
}

struct Extents(Vec<Option<Extent>>);

impl GroupsAccumulator for Extents {
    fn update_batch(
        &mut self,
        values: &[ArrayRef],
        groups: &[usize],
        filter: Option<&BooleanArray>,
        group_count: usize,
    ) -> Result<()> {
        self.0.resize(group_count, None);
        let geometries = normalized(&values[0], GEOMETRY).map_err(pass_on)?;
        for (row, (wkb, &group)) in geometries.as_binary::<i32>().iter().zip(groups).enumerate() {
            if let Some(wkb) = wkb.filter(|_| filter.is_none_or(|filter| filter.is_valid(row) && filter.value(row))) {
                let own = Geometry::read(wkb).map_err(pass_on)?.extent();
                self.0[group] = self.0[group].into_iter().chain(own).reduce(wgs84::joined);
            }
        }
        Ok(())
    }

    fn merge_batch(&mut self, states: &[ArrayRef], groups: &[usize], group_count: usize) -> Result<()> {
        self.update_batch(states, groups, None, group_count)
    }

    fn evaluate(&mut self, emit_to: EmitTo) -> Result<ArrayRef> {
        let boxes = emit_to.take_needed(&mut self.0).into_iter().map(|extent| extent.map(Wkb::rectangle).transpose());
        boxes.collect::<Result<_, _>>().and_then(Wkb::column).map_err(pass_on)
    }

    fn state(&mut self, emit_to: EmitTo) -> Result<Vec<ArrayRef>> {
        Ok(vec![self.evaluate(emit_to)?])
    }

    fn convert_to_state(&self, values: &[ArrayRef], filter: Option<&BooleanArray>) -> Result<Vec<ArrayRef>> {
        let (mut each, rows) = (Self(Vec::new()), values[0].len());
        each.update_batch(values, &(0..rows).collect::<Vec<_>>(), filter, rows)?;
        each.state(EmitTo::All)
    }

    fn size(&self) -> usize {
        self.0.capacity() * size_of::<Option<Extent>>()
    }
}
