//! Fixes for a map: what one view needs of a table or query of any size.

use std::sync::Arc;

use arrow::array::{
    ArrayRef, AsArray, BooleanArray, Float32Array, Float64Array, ListArray, RecordBatch, StringArray,
    TimestampMicrosecondArray,
};
use arrow::buffer::OffsetBuffer;
use arrow::datatypes::{Field, Float32Type, Float64Type, TimestampMicrosecondType};
use futures::TryStreamExt;
use limna_formats::{rfc3339, time_type};
use limna_model::names::column_name;
use limna_model::wire::{Detail, FixesRequest, Role, RoughExtent};
use limna_model::{Context, Error, Result};
use limna_motion::{Fix, Fleet, Gatherer, Link, MICROS_PER_SECOND, Reading, Window, is_possible_position, world_px_at};
use limna_storage::{ValueRange, blocking};

use crate::access::Need;
use crate::pipelines::{Objects, on_engine};
use crate::{Caller, Lake, versions};

const MOST_FIXES: usize = 2_000_000;
/// A period with more is gone through in parts. They take 32 bytes each.
const MOST_GATHERED: usize = 2_000_000;
/// The years 1 and 9999.
const POSSIBLE_TIMES: std::ops::RangeInclusive<i64> = -62_135_596_800_000_000..=253_402_300_799_000_000;

fn check(request: &FixesRequest) -> Result<()> {
    let ([from, to], [west, south, east, north]) = (request.period, request.area);
    let fault = if from >= to {
        "period must end after it starts"
    } else if !is_possible_position(west, south) || !is_possible_position(east, north) || south > north {
        "area must be west, south, east and north, in degrees"
    } else if request.most_fixes > MOST_FIXES {
        "mostFixes may be 2 million at most"
    } else {
        return Ok(());
    };
    Err(Error::invalid(format!("The {fault}. Correct the request.")))
}

fn add_rows(gatherer: &mut Gatherer, batch: &RecordBatch) {
    let [ids, labels] = [0, 6].map(|column| batch.column(column).as_string::<i32>());
    let times = batch.column(1).as_primitive::<TimestampMicrosecondType>();
    let place = [2, 3].map(|column| batch.column(column).as_primitive::<Float64Type>());
    let [colors, sizes] = [4, 5].map(|column| batch.column(column).as_primitive::<Float32Type>().iter());
    for (row, ((color, size), label)) in colors.zip(sizes).zip(labels).enumerate() {
        let values = [color, size].map(|value| value.unwrap_or(f32::NAN));
        gatherer.add(
            ids.value(row),
            Reading { t: times.value(row), place: place.map(|axis| axis.value(row)), values },
            label,
        );
    }
}

/// A row for each object, with its fixes in lists.
fn as_rows(fleet: &Fleet) -> Result<RecordBatch> {
    let offsets = OffsetBuffer::from_lengths(fleet.tracks().iter().map(|track| track.fixes().len()));
    let lists = |values: ArrayRef| -> ArrayRef {
        let item = Arc::new(Field::new("element", values.data_type().clone(), true));
        Arc::new(ListArray::new(item, offsets.clone(), values, None))
    };
    let (lons, lats): (Vec<f64>, Vec<f64>) = fleet.fixes().map(|fix| fix.lonlat().into()).unzip();
    let times = TimestampMicrosecondArray::from_iter_values(fleet.fixes().map(|fix| fix.t)).with_data_type(time_type());
    let numbers = |of: fn(&Fix) -> f32| lists(Arc::new(Float32Array::from_iter_values(fleet.fixes().map(of))));
    RecordBatch::try_from_iter([
        ("id", Arc::new(StringArray::from_iter_values(fleet.tracks().iter().map(|track| &track.id))) as ArrayRef),
        ("label", Arc::new(fleet.tracks().iter().map(|track| track.label.as_ref()).collect::<StringArray>())),
        ("t", lists(Arc::new(times))),
        ("lon", lists(Arc::new(Float64Array::from(lons)))),
        ("lat", lists(Arc::new(Float64Array::from(lats)))),
        ("color", numbers(|fix| fix.value)),
        ("size", numbers(|fix| fix.size)),
        (
            "joined",
            lists(Arc::new(BooleanArray::from(fleet.fixes().map(|fix| fix.link == Link::Joined).collect::<Vec<_>>()))),
        ),
    ])
    .or_bug()
}

impl Lake {
    /// Both ends of each step that meets the area and the period, however far outside those the ends are.
    pub async fn fixes(&self, caller: &Caller, request: FixesRequest) -> Result<(Detail, RecordBatch)> {
        check(&request)?;
        let lake = self.acting_for(caller, Need::Read(Role::Viewer))?;
        lake.audit_seldom("map", &request.sql);
        on_engine(self, async move {
            let (detail, fleet) = lake.gather_in_parts(&request).await?;
            Ok((detail, blocking(move || as_rows(&fleet)).await?))
        })
        .await
    }

    async fn gather_in_parts(&self, request: &FixesRequest) -> Result<(Detail, Fleet)> {
        let [mut from, to] = request.period.map(|t| t.clamp(*POSSIBLE_TIMES.start(), *POSSIBLE_TIMES.end()));
        let max_gap = i64::try_from(request.max_gap_seconds).unwrap_or(i64::MAX).saturating_mul(MICROS_PER_SECOND);
        let (mut fleet, mut detail, mut counted, mut length) = (Fleet::default(), Detail::Every, 0_usize, to - from);
        // Each simplifying adds its error to that of those before, so these sum to half a pixel.
        let mut tolerance = 0.25 / world_px_at(request.zoom);
        while from < to {
            let window = Window { period: (from, to.min(from + length)), area: request.area, max_gap };
            let Some(gatherer) = self.gather(&request.sql, window).await? else {
                length /= 8;
                if length == 0 {
                    return Ok((Detail::TooMany, Fleet::default()));
                }
                continue;
            };
            from = window.period.1;
            length = if gatherer.held() < MOST_GATHERED / 3 { length.saturating_mul(2).min(to - from) } else { length };
            tokio::task::block_in_place(|| {
                counted += gatherer.finish(&mut fleet);
                if counted > request.most_fixes {
                    let before = fleet.fix_count();
                    fleet.simplify(tolerance, request.color_step);
                    (detail, tolerance) = (Detail::Simplified, tolerance / 2.0);
                    counted = counted.saturating_sub(before - fleet.fix_count());
                }
            });
            if counted > request.most_fixes {
                return Ok((Detail::TooMany, Fleet::default()));
            }
        }
        Ok((detail, fleet))
    }

    /// None if the window has too many fixes to hold at once.
    async fn gather(&self, sql: &str, window: Window) -> Result<Option<Gatherer>> {
        let [first, last] =
            [window.period.0.saturating_sub(window.max_gap), window.period.1.saturating_add(window.max_gap)]
                .map(|t| rfc3339(t.clamp(*POSSIBLE_TIMES.start(), *POSSIBLE_TIMES.end())));
        let sql = format!(
            "SELECT * FROM (SELECT CAST(id AS VARCHAR) AS id, CAST(t AS TIMESTAMP) AS t, CAST(lon AS DOUBLE) AS lon, \
             CAST(lat AS DOUBLE) AS lat, CAST(color AS REAL), CAST(size AS REAL), CAST(label AS VARCHAR) FROM (\n{sql}\n)) \
             WHERE id IS NOT NULL AND t BETWEEN '{first}' AND '{last}' AND lon BETWEEN -180 AND 180 AND lat BETWEEN -90 AND 90"
        );
        let (mut rows, _) = self.query_reading(&sql, None).await.map_err(|error| Error { position: None, ..error })?;
        let mut gatherer = Gatherer::new(window);
        while let Some(batch) = rows.batches.try_next().await? {
            add_rows(&mut gatherer, &batch);
            if gatherer.held() > MOST_GATHERED {
                return Ok(None);
            }
        }
        Ok(Some(gatherer))
    }

    /// It reads no file, so it takes no longer for a larger table.
    pub async fn rough_extent(&self, caller: &Caller, id: &str) -> Result<RoughExtent> {
        let acting = self.acting_for(caller, Need::Read(Role::Viewer))?;
        let loaded = acting.loaded().await?;
        let objects = Objects::new(&acting, &loaded.project);
        let object = objects.named(id)?;
        // Its table's bounds take in the rows that it holds back.
        if object.view().is_some() {
            return Ok(RoughExtent::default());
        }
        let view = versions::table_of(objects, object).await?.state.lock().view();
        let Some(roles) = object.moving_point() else { return Ok(RoughExtent::default()) };
        let range = |role: &String| {
            let name = view.schema.fields().iter().find(|field| column_name(field.name()) == *role)?.name();
            let in_memory = view.batches.iter().filter_map(|batch| ValueRange::of(batch.column_by_name(name)?));
            let stored: Option<Vec<_>> = view.stored.files.iter().map(|file| file.range(name)).collect();
            stored?.into_iter().chain(in_memory).reduce(ValueRange::join)
        };
        let area = match [range(&roles.lon), range(&roles.lat)] {
            [Some(ValueRange::Double(west, east)), Some(ValueRange::Double(south, north))] => {
                Some([west, south, east, north])
            }
            _ => None,
        };
        Ok(RoughExtent {
            period: if let Some(ValueRange::Time(first, last)) = range(&roles.time) {
                Some([first, last])
            } else {
                None
            },
            area: area.filter(|&[west, south, east, north]| {
                is_possible_position(west, south) && is_possible_position(east, north)
            }),
        })
    }
}
