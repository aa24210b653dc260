//! The aggregate that joins fixes into a moving point.

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray};
use arrow::buffer::NullBuffer;
use arrow::datatypes::{Float64Type, TimestampMicrosecondType};
use datafusion::error::Result;
use datafusion::logical_expr::{EmitTo, GroupsAccumulator};
use limna_formats::moving::{Fixes, MovingColumn, MovingType, gap_lists};
use limna_motion::trips::Temporal;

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

#[derive(Clone, Copy)]
struct Fix<const AXES: usize> {
    time: i64,
    position: [f64; AXES],
}

#[derive(Default)]
struct Groups<const AXES: usize> {
    fixes: Vec<Vec<Fix<AXES>>>,
    /// For how many fixes all groups have room.
    capacity: usize,
}

impl<const AXES: usize> Groups<AXES> {
    fn with_room(&mut self, group: usize, more: usize) -> &mut Vec<Fix<AXES>> {
        let fixes = &mut self.fixes[group];
        if fixes.capacity() - fixes.len() < more {
            self.capacity -= fixes.capacity();
            fixes.reserve(more);
            self.capacity += fixes.capacity();
        }
        fixes
    }

    /// Out of order, the result serves only as state.
    fn emit(&mut self, emit_to: EmitTo, puts_in_order: bool) -> Result<ArrayRef> {
        let groups = emit_to.take_needed(&mut self.fixes);
        let total = groups.iter().map(Vec::len).sum();
        let room = || Vec::with_capacity(total);
        let mut all = Fixes {
            t: Vec::with_capacity(total),
            lon: room(),
            lat: room(),
            alt: if AXES == 3 { room() } else { Vec::new() },
        };
        let mut lengths = Vec::with_capacity(groups.len());
        for mut fixes in groups {
            self.capacity -= fixes.capacity();
            if puts_in_order {
                put_in_order(&mut fixes);
            }
            lengths.push(fixes.len());
            all.t.extend(fixes.iter().map(|fix| fix.time));
            for (axis, values) in [&mut all.lon, &mut all.lat, &mut all.alt].into_iter().enumerate().take(AXES) {
                values.extend(fixes.iter().map(|fix| fix.position[axis]));
            }
        }
        let no_gaps = gap_lists(lengths.iter().map(|_| &[][..]));
        no_gaps.and_then(|gaps| all.into_points(&lengths, gaps)).map_err(pass_on)
    }
}

fn put_in_order<const AXES: usize>(fixes: &mut Vec<Fix<AXES>>) {
    if fixes.is_sorted_by(|a, b| a.time < b.time) {
        return;
    }
    // This sort merges the runs that it finds.
    fixes.sort_by_key(|fix| fix.time);
    fixes.dedup_by(|next, kept| {
        let is_less = |a: &Fix<AXES>, b: &Fix<AXES>| {
            a.position
                .iter()
                .zip(&b.position)
                .map(|(a, b)| a.total_cmp(b))
                .find(|order| order.is_ne())
                .is_some_and(|order| order.is_lt())
        };
        if next.time == kept.time && is_less(next, kept) {
            *kept = *next;
        }
        next.time == kept.time
    });
}

impl<const AXES: usize> GroupsAccumulator for Groups<AXES> {
    fn update_batch(
        &mut self,
        values: &[ArrayRef],
        groups: &[usize],
        filter: Option<&BooleanArray>,
        group_count: usize,
    ) -> Result<()> {
        self.fixes.resize_with(group_count, Vec::new);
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
                self.with_room(group, 1).push(Fix { time, position });
            }
        }
        Ok(())
    }

    fn merge_batch(&mut self, states: &[ArrayRef], groups: &[usize], group_count: usize) -> Result<()> {
        self.fixes.resize_with(group_count, Vec::new);
        let column = MovingColumn::new(&states[0])
            .ok_or_else(|| pass_on(limna_model::Error::internal("a state that is no moving point")))?;
        for (row, &group) in groups.iter().enumerate() {
            let Some(trip) = column.trip(row).map_err(pass_on)? else { continue };
            let fix = |(index, &time): (usize, &i64)| Fix {
                time,
                position: std::array::from_fn(|axis| trip.get(index)[axis]),
            };
            self.with_room(group, trip.lon.len()).extend(trip.times.all.iter().enumerate().map(fix));
        }
        Ok(())
    }

    fn evaluate(&mut self, emit_to: EmitTo) -> Result<ArrayRef> {
        self.emit(emit_to, true)
    }

    fn state(&mut self, emit_to: EmitTo) -> Result<Vec<ArrayRef>> {
        Ok(vec![self.emit(emit_to, false)?])
    }

    fn convert_to_state(&self, values: &[ArrayRef], filter: Option<&BooleanArray>) -> Result<Vec<ArrayRef>> {
        let (mut each, rows) = (Self::default(), values[0].len());
        each.update_batch(values, &(0..rows).collect::<Vec<_>>(), filter, rows)?;
        each.state(EmitTo::All)
    }

    fn size(&self) -> usize {
        self.capacity * size_of::<Fix<AXES>>() + self.fixes.capacity() * size_of::<Vec<Fix<AXES>>>()
    }
}
