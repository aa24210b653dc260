//! The fixes of many groups on their way to being moving points. They are copied seldom, since most of the time goes there.

use std::sync::Arc;

use arrow::array::ArrayRef;
use datafusion::logical_expr::EmitTo;
use limna_formats::moving::{Fixes, MovingColumn, gap_lists};
use limna_model::{Error, Result};
use limna_motion::trips::{Temporal, Trip};

/// A group's blocks double in size up to this.
const MOST_BLOCK_FIXES: usize = 128;
/// A shorter trip is copied, and a longer one kept where it is.
const FEWEST_SHARED_FIXES: usize = 256;

#[derive(Clone, Copy)]
pub(super) struct Fix<const AXES: usize> {
    pub(super) time: i64,
    pub(super) position: [f64; AXES],
}

/// Never empty.
enum Piece<const AXES: usize> {
    Block(Vec<Fix<AXES>>),
    Shared { trips: ArrayRef, row: usize, fixes: usize, start: i64 },
}

impl<const AXES: usize> Piece<AXES> {
    fn len(&self) -> usize {
        match self {
            Self::Block(fixes) => fixes.len(),
            Self::Shared { fixes, .. } => *fixes,
        }
    }

    fn start(&self) -> i64 {
        match self {
            Self::Block(fixes) => fixes[0].time,
            Self::Shared { start, .. } => *start,
        }
    }
}

#[derive(Default)]
pub(super) struct Groups<const AXES: usize> {
    /// The block of each group that is being filled.
    open: Vec<Vec<Fix<AXES>>>,
    closed: Vec<Vec<Piece<AXES>>>,
    /// The fixes that all blocks have room for, and those that are shared.
    room: usize,
}

fn column_of(trips: &ArrayRef) -> Result<MovingColumn<'_>> {
    MovingColumn::new(trips).ok_or_else(|| Error::internal("a state that is no moving point"))
}

impl<const AXES: usize> Groups<AXES> {
    pub(super) fn grow_to(&mut self, groups: usize) {
        self.open.resize_with(groups, Vec::new);
        self.closed.resize_with(groups, Vec::new);
    }

    pub(super) fn bytes(&self) -> usize {
        self.room * size_of::<Fix<AXES>>() + 2 * self.open.capacity() * size_of::<Vec<()>>()
    }

    #[inline]
    pub(super) fn push(&mut self, group: usize, fix: Fix<AXES>) {
        if self.open[group].len() == self.open[group].capacity() {
            self.make_room(group);
        }
        self.open[group].push(fix);
    }

    #[cold]
    fn make_room(&mut self, group: usize) {
        let block = &mut self.open[group];
        if block.len() >= MOST_BLOCK_FIXES {
            self.closed[group].push(Piece::Block(std::mem::take(block)));
            block.reserve_exact(MOST_BLOCK_FIXES);
        } else {
            block.reserve(1);
        }
        self.room += block.capacity() - block.len();
    }

    pub(super) fn add_trips(&mut self, trips: &ArrayRef, groups: &[usize]) -> Result<()> {
        let column = column_of(trips)?;
        for (row, &group) in groups.iter().enumerate() {
            let Some(trip) = column.trip(row)? else { continue };
            let (fixes, start) = (trip.lon.len(), trip.times.all[0]);
            if fixes >= FEWEST_SHARED_FIXES {
                self.closed[group].push(Piece::Shared { trips: Arc::clone(trips), row, fixes, start });
                self.room += fixes;
                continue;
            }
            for (index, &time) in trip.times.all.iter().enumerate() {
                let position = trip.get(index);
                self.push(group, Fix { time, position: std::array::from_fn(|axis| position[axis]) });
            }
        }
        Ok(())
    }

    /// Out of order, the result serves only as state.
    pub(super) fn emit(&mut self, emit_to: EmitTo, puts_in_order: bool) -> Result<ArrayRef> {
        let (open, closed) = (emit_to.take_needed(&mut self.open), emit_to.take_needed(&mut self.closed));
        let in_closed: usize = closed.iter().flatten().map(Piece::len).sum();
        let total = in_closed + open.iter().map(Vec::len).sum::<usize>();
        self.room -= in_closed + open.iter().map(Vec::capacity).sum::<usize>();
        let room = || Vec::with_capacity(total);
        let alt = if AXES == 3 { room() } else { Vec::new() };
        let (mut all, mut lengths) =
            (Fixes { t: Vec::with_capacity(total), lon: room(), lat: room(), alt }, Vec::new());
        for (block, mut pieces) in open.into_iter().zip(closed) {
            let first = all.t.len();
            pieces.extend((!block.is_empty()).then_some(Piece::Block(block)));
            pieces.sort_by_key(Piece::start);
            for piece in pieces {
                match piece {
                    Piece::Block(fixes) => append(&mut all, &fixes),
                    Piece::Shared { trips, row, .. } => {
                        column_of(&trips)?.trip(row)?.into_iter().for_each(|trip| append_trip::<AXES>(&mut all, trip));
                    }
                }
            }
            if puts_in_order && !all.t[first..].is_sorted_by(|a, b| a < b) {
                put_in_order::<AXES>(&mut all, first);
            }
            lengths.push(all.t.len() - first);
        }
        all.into_points(&lengths, gap_lists(lengths.iter().map(|_| &[][..]))?)
    }
}

fn append<const AXES: usize>(all: &mut Fixes, fixes: &[Fix<AXES>]) {
    all.t.extend(fixes.iter().map(|fix| fix.time));
    all.lon.extend(fixes.iter().map(|fix| fix.position[0]));
    all.lat.extend(fixes.iter().map(|fix| fix.position[1]));
    if AXES == 3 {
        all.alt.extend(fixes.iter().map(|fix| fix.position[AXES - 1]));
    }
}

fn append_trip<const AXES: usize>(all: &mut Fixes, trip: Trip<'_>) {
    all.t.extend_from_slice(trip.times.all);
    all.lon.extend_from_slice(trip.lon);
    all.lat.extend_from_slice(trip.lat);
    if AXES == 3 {
        all.alt.extend_from_slice(trip.alt.unwrap_or_default());
        all.alt.resize(all.t.len(), f64::NAN);
    }
}

/// Sorts the fixes from `first` on, and keeps one for each instant.
fn put_in_order<const AXES: usize>(all: &mut Fixes, first: usize) {
    let axes = [&all.lon, &all.lat, &all.alt];
    let fix =
        |index: usize| Fix::<AXES> { time: all.t[index], position: std::array::from_fn(|axis| axes[axis][index]) };
    let mut fixes: Vec<_> = (first..all.t.len()).map(fix).collect();
    // This sort merges the runs that it finds.
    fixes.sort_by_key(|fix| fix.time);
    fixes.dedup_by(|next, kept| {
        let mut orders = next.position.iter().zip(&kept.position).map(|(a, b)| a.total_cmp(b));
        if next.time == kept.time && orders.find(|order| order.is_ne()).is_some_and(|order| order.is_lt()) {
            *kept = *next;
        }
        next.time == kept.time
    });
    all.t.truncate(first);
    [&mut all.lon, &mut all.lat, &mut all.alt].into_iter().for_each(|values| values.truncate(first));
    append(all, &fixes);
}
