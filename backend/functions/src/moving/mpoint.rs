//! The aggregate that joins fixes into a moving point.

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray};
use arrow::buffer::NullBuffer;
use arrow::datatypes::{Float64Type, TimestampMicrosecondType};
use datafusion::error::Result;
use datafusion::logical_expr::{EmitTo, GroupsAccumulator};
use limna_formats::moving::MovingType;

use super::gathering::{Fix, Groups};
use crate::definition::{Function, Kind, Parameter, function, number};
use crate::pass_on;
use crate::udf::Aggregation;

pub(super) fn functions() -> Vec<Function> {
    let about = "Aggregate. Joins the rows, in any order, into a moving point without gaps. It passes over those with no \
                 time or no possible position. Of fixes at one instant it keeps the westmost, then the southmost, then \
                 the lowest.";
    let mpoint = function("mpoint", &[Parameter("t", Kind::Time), number("lon"), number("lat")], about)
        .optional(&[number("alt")])
        .example(
            "mpoint(t, lon, lat) FILTER (WHERE id = 'b')",
            "[POINT(0.1 0.01)@2026-01-01T10:00:00Z, POINT(0 0.01)@2026-01-01T10:10:00Z]",
        );
    vec![mpoint.aggregate(MovingType::Point.data_type(), &Joining)]
}

struct Joining;

impl Aggregation for Joining {
    fn start(&self, arguments: usize) -> Box<dyn GroupsAccumulator> {
        if arguments == 4 { Box::<Groups<3>>::default() } else { Box::<Groups<2>>::default() }
    }
}

impl<const AXES: usize> GroupsAccumulator for Groups<AXES> {
    fn update_batch(
        &mut self,
        values: &[ArrayRef],
        groups: &[usize],
        filter: Option<&BooleanArray>,
        group_count: usize,
    ) -> Result<()> {
        self.grow_to(group_count);
        let times = values[0].as_primitive::<TimestampMicrosecondType>().values();
        let axes: [&[f64]; AXES] =
            std::array::from_fn(|axis| &values[axis + 1].as_primitive::<Float64Type>().values()[..]);
        let passed = filter.map(|filter| NullBuffer::new(filter.values().clone()));
        let masks =
            values[..3].iter().map(|array| array.nulls()).chain([passed.as_ref(), filter.and_then(Array::nulls)]);
        let given = masks.fold(None, |all, own| NullBuffer::union(all.as_ref(), own));
        for (row, (&group, &time)) in groups.iter().zip(times).enumerate() {
            let mut position = axes.map(|values| values[row]);
            if AXES == 3 && (values[3].is_null(row) || !position[AXES - 1].is_finite()) {
                position[AXES - 1] = f64::NAN;
            }
            if position[0].abs() <= 180.0
                && position[1].abs() <= 90.0
                && given.as_ref().is_none_or(|given| given.is_valid(row))
            {
                self.push(group, Fix { time, position });
            }
        }
        Ok(())
    }

    fn merge_batch(&mut self, states: &[ArrayRef], groups: &[usize], group_count: usize) -> Result<()> {
        self.grow_to(group_count);
        self.add_trips(&states[0], groups).map_err(pass_on)
    }

    fn evaluate(&mut self, emit_to: EmitTo) -> Result<ArrayRef> {
        self.emit(emit_to, true).map_err(pass_on)
    }

    fn state(&mut self, emit_to: EmitTo) -> Result<Vec<ArrayRef>> {
        Ok(vec![self.emit(emit_to, false).map_err(pass_on)?])
    }

    fn convert_to_state(&self, values: &[ArrayRef], filter: Option<&BooleanArray>) -> Result<Vec<ArrayRef>> {
        let (mut each, rows) = (Self::default(), values[0].len());
        each.update_batch(values, &(0..rows).collect::<Vec<_>>(), filter, rows)?;
        each.state(EmitTo::All)
    }

    fn size(&self) -> usize {
        self.bytes()
    }
}
