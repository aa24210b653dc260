//! Where a row is: by its geometry, its moving point, or its columns `lon` and `lat`.

use arrow_array::cast::AsArray;
use arrow_array::types::Float64Type;
use arrow_array::{Array, ArrayRef, RecordBatch};
use limna_motion::wgs84::Place;

const MOST_DEPTH: u32 = 8;

pub(super) fn paths(batch: &RecordBatch, row: usize) -> Vec<Vec<Place>> {
    let shape = |column: &ArrayRef| of_geometry(column, row).or_else(|| of_trip(column, row));
    let number = |names: &[&str]| {
        let at = batch
            .schema_ref()
            .fields()
            .iter()
            .position(|field| names.contains(&field.name().to_lowercase().as_str()))?;
        crate::rows::text(batch.column(at), row)?.parse().ok()
    };
    let point = || Some(vec![vec![[number(&["lon", "longitude", "lng"])?, number(&["lat", "latitude"])?]]]);
    batch.columns().iter().filter(|column| column.is_valid(row)).find_map(shape).or_else(point).unwrap_or_default()
}

fn of_trip(column: &ArrayRef, row: usize) -> Option<Vec<Vec<Place>>> {
    let list = |name: &str| Some(column.as_struct_opt()?.column_by_name(name)?.as_list_opt::<i32>()?.value(row));
    let (lon, lat, gaps) = (list("lon")?, list("lat")?, list("gaps")?);
    let (lon, lat) = (lon.as_primitive_opt::<Float64Type>()?.values(), lat.as_primitive_opt::<Float64Type>()?.values());
    let mut rest: Vec<Place> = lon.iter().zip(lat).map(|(&lon, &lat)| [lon, lat]).collect();
    let starts = gaps.as_primitive_opt::<arrow_array::types::Int32Type>()?.values().iter().rev().chain(&[0]);
    Some(starts.map(|&start| rest.split_off((start as usize).min(rest.len()))).collect())
}

fn of_geometry(column: &ArrayRef, row: usize) -> Option<Vec<Vec<Place>>> {
    let mut paths = Vec::new();
    read_wkb(&mut column.as_binary_opt::<i32>()?.value(row), 0, &mut paths).map(|()| paths)
}

fn take<const N: usize>(bytes: &mut &[u8], is_little: bool) -> Option<[u8; N]> {
    let mut own: [u8; N] = bytes.split_off(..N)?.try_into().ok()?;
    if !is_little {
        own.reverse();
    }
    Some(own)
}

fn read_wkb(bytes: &mut &[u8], depth: u32, paths: &mut Vec<Vec<Place>>) -> Option<()> {
    let is_little = *bytes.split_off_first()? == 1;
    let count = |bytes: &mut &[u8]| take(bytes, is_little).map(u32::from_le_bytes);
    let kind = count(bytes)?;
    let further_axes = *[0, 1, 1, 2].get(kind as usize / 1_000)?;
    let place = |bytes: &mut &[u8]| {
        let place = [take(bytes, is_little)?, take(bytes, is_little)?].map(f64::from_le_bytes);
        bytes.split_off(..8 * further_axes).map(|_| place)
    };
    let line = |bytes: &mut &[u8]| (0..count(bytes)?).map(|_| place(bytes)).collect::<Option<Vec<Place>>>();
    match kind % 1_000 {
        1 => paths.push(vec![place(bytes)?]),
        2 => paths.push(line(bytes)?),
        3 => (0..count(bytes)?).try_for_each(|_| line(bytes).map(|ring| paths.push(ring)))?,
        4..=7 if depth < MOST_DEPTH => (0..count(bytes)?).try_for_each(|_| read_wkb(bytes, depth + 1, paths))?,
        _ => return None,
    }
    Some(())
}
