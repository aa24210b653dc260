//! Where and when a table has rows, as boxes in space and time. One box around all would claim the seas between two ports.

use std::collections::{HashMap, HashSet};

use arrow::array::{AsArray, RecordBatch};
use arrow::compute::cast;
use arrow::datatypes::{Schema, TimestampMicrosecondType};
use limna_formats::Position;
use limna_model::names::column_name;
use limna_model::{Context, MovingPoint, Result};
use serde::{Deserialize, Serialize};

use crate::values::Kind;

const MOST_BOXES: usize = 256;
/// The finest grid has cells of about 100 m and a minute.
const CELLS_PER_DEGREE: f64 = 1_024.0;
const FINEST_TIME_BITS: u32 = 26;

/// The columns that give a row its place and time.
#[derive(Clone, Debug)]
pub struct Locator {
    position: Option<Position>,
    time: Option<String>,
}

impl Locator {
    /// Without roles, the time is the first column of times, or else of dates.
    pub fn of(schema: &Schema, roles: Option<&MovingPoint>) -> Self {
        let first = |kind| schema.fields().iter().find(|field| Kind::of(field.data_type()) == kind);
        let named =
            roles.and_then(|roles| schema.fields().iter().find(|field| column_name(field.name()) == roles.time));
        let time = named.or_else(|| first(Kind::Time)).or_else(|| first(Kind::Date));
        Self { position: Position::find(schema, roles), time: time.map(|field| field.name().clone()) }
    }

    pub fn columns(&self) -> Vec<&str> {
        self.position.iter().flat_map(Position::columns).chain(self.time.as_deref()).collect()
    }
}

/// Around some rows, and no larger.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
struct Patch(Option<[f64; 4]>, Option<[i64; 2]>);

type Cell = (Option<[i32; 2]>, Option<i64>);

impl Patch {
    fn joined(self, other: Self) -> Self {
        let area = self
            .0
            .into_iter()
            .chain(other.0)
            .reduce(|a, b| [a[0].min(b[0]), a[1].min(b[1]), a[2].max(b[2]), a[3].max(b[3])]);
        Self(area, self.1.into_iter().chain(other.1).reduce(|a, b| [a[0].min(b[0]), a[1].max(b[1])]))
    }

    fn cell(self, [space, time]: [u32; 2]) -> Cell {
        let across = |degrees: f64| ((degrees + 180.0) * CELLS_PER_DEGREE) as i32 >> space.min(31);
        (
            self.0.map(|area| [across(area[0]), across(area[1])]),
            self.1.map(|period| period[0] >> (FINEST_TIME_BITS + time).min(63)),
        )
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Coverage {
    /// How often the cells have been doubled, in space and in time.
    doublings: [u32; 2],
    patches: Vec<Patch>,
}

impl Coverage {
    pub(crate) fn add(&mut self, batch: &RecordBatch, locator: &Locator) -> Result<()> {
        let areas = locator.position.as_ref().map(|position| position.bounds(batch)).transpose()?.unwrap_or_default();
        let times = locator.time.as_ref().and_then(|name| batch.column_by_name(name));
        let times = times.map(|times| cast(times, &limna_formats::time_type())).transpose().or_bug()?;
        let mut times = times.iter().flat_map(|times| times.as_primitive::<TimestampMicrosecondType>());
        let mut areas = areas.into_iter();
        let rows =
            (0..batch.num_rows()).map(|_| Patch(areas.next().flatten(), times.next().flatten().map(|time| [time; 2])));
        self.gather(rows.filter(|patch| patch.0.is_some() || patch.1.is_some()));
        Ok(())
    }

    pub(crate) fn merge(&mut self, other: Self) {
        self.doublings = [0, 1].map(|axis| self.doublings[axis].max(other.doublings[axis]));
        self.gather(other.patches.into_iter());
    }

    fn gather(&mut self, more: impl Iterator<Item = Patch>) {
        let put = |cells: &mut HashMap<Cell, Patch>, patch: Patch, doublings| {
            cells.entry(patch.cell(doublings)).and_modify(|known| *known = known.joined(patch)).or_insert(patch);
        };
        let mut cells = HashMap::new();
        for patch in std::mem::take(&mut self.patches).into_iter().chain(more) {
            put(&mut cells, patch, self.doublings);
            while cells.len() > MOST_BOXES {
                let places = cells.keys().map(|cell| cell.0).collect::<HashSet<_>>().len();
                let times = cells.keys().map(|cell| cell.1).collect::<HashSet<_>>().len();
                self.doublings[usize::from(times > places)] += 1;
                std::mem::take(&mut cells).into_values().for_each(|patch| put(&mut cells, patch, self.doublings));
            }
        }
        self.patches = cells.into_values().collect();
    }

    pub fn extent(&self) -> (Option<[f64; 4]>, Option<[i64; 2]>) {
        let all = self.patches.iter().fold(Patch::default(), |all, patch| all.joined(*patch));
        (all.0, all.1)
    }

    /// Never false if a row is in both. An area whose west is east of its east spans 180°.
    pub fn meets(&self, area: Option<[f64; 4]>, period: Option<[i64; 2]>) -> bool {
        let is_there = |own: [f64; 4], [west, south, east, north]: [f64; 4]| {
            let (reaches_west, reaches_east) = (own[2] >= west, own[0] <= east);
            own[1] <= north
                && own[3] >= south
                && if west <= east { reaches_west && reaches_east } else { reaches_west || reaches_east }
        };
        self.patches.iter().any(|Patch(own_area, own_period)| {
            area.is_none_or(|area| own_area.is_some_and(|own| is_there(own, area)))
                && period.is_none_or(|[from, to]| own_period.is_some_and(|own| own[0] <= to && own[1] >= from))
        })
    }
}
