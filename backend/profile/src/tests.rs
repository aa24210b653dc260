use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::{ArrayRef, Float64Array, Int64Array, StringArray, TimestampMicrosecondArray};

use super::*;

fn batch<const N: usize>(columns: [(&str, ArrayRef); N]) -> RecordBatch {
    RecordBatch::try_from_iter(columns).unwrap()
}

/// Each part as a file of its own, stored and read back.
fn sketch(rows: &RecordBatch, parts: usize) -> Sketch {
    let (mut whole, size) = (Sketch::default(), rows.num_rows().div_ceil(parts));
    for start in (0..rows.num_rows()).step_by(size) {
        let (part, mut own) = (rows.slice(start, size.min(rows.num_rows() - start)), Sketch::default());
        own.add_rows(&part, &Locator::of(rows.schema_ref(), None)).unwrap();
        own.add_columns([Ok(part)].into_iter()).unwrap();
        whole.merge(Sketch::from_bytes(&own.to_bytes().unwrap()).unwrap());
    }
    whole
}

#[test]
fn parts_add_up_to_what_counting_all_rows_gives() {
    for seed in 0..24 {
        let mut random = fastrand::Rng::with_seed(seed);
        let (spread, scale) = ([3, 900, 40_000, 5_000_000][seed as usize % 4], [1.0, 100.0, 1e7][seed as usize % 3]);
        let mut number = || match random.u8(..20) {
            0 => None,
            1..4 => Some(random.i64(0..3)),
            _ => Some(random.i64(-spread..spread)),
        };
        let numbers: Vec<Option<i64>> = (0..if seed < 4 { 120_000 } else { 9_000 }).map(|_| number()).collect();
        let reals: Float64Array = numbers.iter().map(|number| number.map(|number| number as f64 / scale)).collect();
        let rows = batch([("x", Arc::new(reals.clone()))]);
        let profile = sketch(&rows, 1 + seed as usize % 7).profile(rows.schema_ref()).columns.remove(0);

        let mut counts = BTreeMap::new();
        numbers.iter().flatten().for_each(|number| *counts.entry(*number).or_insert(0_u64) += 1);
        let parsed = |text: &str| text.parse::<f64>().unwrap();
        let is_close =
            |found: u64, wanted: u64, is_estimate| found.abs_diff(wanted) * 50 <= if is_estimate { wanted } else { 0 };
        assert_eq!(profile.nulls, reals.null_count() as u64);
        assert!(is_close(profile.distinct.unwrap(), counts.len() as u64, profile.distinct_is_estimate), "{seed}");
        assert_eq!(parsed(&profile.min.unwrap()), *counts.keys().next().unwrap() as f64 / scale);
        assert_eq!(parsed(&profile.max.unwrap()), *counts.keys().last().unwrap() as f64 / scale);
        assert!(profile.top_values.len() >= 3, "{seed}");
        for top in profile.top_values {
            assert!(
                is_close(top.rows, counts[&((parsed(&top.value) * scale).round() as i64)], top.is_estimate),
                "{seed}"
            );
        }
        assert!((5..=40).contains(&profile.histogram.len()), "{seed}");
        assert_eq!(profile.histogram.iter().map(|bin| bin.rows).sum::<u64>(), counts.values().sum::<u64>());
        for bin in profile.histogram {
            let range = parsed(&bin.low)..parsed(&bin.high);
            assert_eq!(bin.rows, reals.iter().flatten().filter(|real| range.contains(real)).count() as u64, "{seed}");
        }
    }
}

#[test]
fn odd_numbers_are_counted_and_break_nothing() {
    let rows = batch([
        (
            "real",
            Arc::new(Float64Array::from(vec![
                f64::NAN,
                -f64::NAN,
                0.0,
                -0.0,
                f64::MAX,
                f64::MIN,
                f64::INFINITY,
                5e-324,
            ])),
        ),
        ("whole", Arc::new(Int64Array::from(vec![i64::MIN, i64::MAX, 0, 0, 0, 0, 0, 0]))),
        (
            "time",
            Arc::new(TimestampMicrosecondArray::from(vec![i64::MIN, i64::MAX, 0, 0, 0, 0, 0, 0]).with_timezone("UTC")),
        ),
    ]);
    for parts in [1, 8] {
        let columns = sketch(&rows, parts).profile(rows.schema_ref()).columns;
        let found: Vec<_> =
            columns.iter().map(|own| (own.distinct, own.histogram.iter().map(|bin| bin.rows).sum::<u64>())).collect();
        assert_eq!(found, [(Some(6), 5), (Some(3), 8), (Some(3), 8)]);
        assert_eq!(columns[0].max.as_deref(), Some("inf"));
        assert_eq!(columns[1].max.as_deref(), Some("9223372036854775807"));
    }
}

#[test]
fn two_ports_do_not_cover_the_sea_between_them_nor_each_others_days() {
    const DAY: i64 = 86_400_000_000;
    let mut random = fastrand::Rng::with_seed(1);
    let fixes: Vec<(f64, f64, i64)> = (0..20_000)
        .map(|row| [(-74.0, 40.0, 0), (179.0, -17.0, 100 * DAY)][row % 2])
        .map(|(lon, lat, start)| (lon + random.f64(), lat + random.f64(), start + random.i64(0..DAY)))
        .collect();
    let rows = batch([
        ("lon", Arc::new(fixes.iter().map(|fix| fix.0).collect::<Float64Array>())),
        ("lat", Arc::new(fixes.iter().map(|fix| fix.1).collect::<Float64Array>())),
        ("t", Arc::new(TimestampMicrosecondArray::from_iter_values(fixes.iter().map(|fix| fix.2)))),
    ]);
    let coverage = sketch(&rows, 5).coverage;

    assert!(fixes.iter().step_by(7).all(|&(lon, lat, t)| coverage.meets(Some([lon, lat, lon, lat]), Some([t, t]))));
    assert!(coverage.meets(Some([170.0, -20.0, -170.0, -10.0]), None));
    assert!(!coverage.meets(Some([-40.0, 0.0, 10.0, 30.0]), None));
    assert!(!coverage.meets(Some([-75.0, 39.0, -72.0, 42.0]), Some([99 * DAY, 102 * DAY])));
}

#[test]
fn ids_that_overlap_suggest_a_join_and_small_numbers_do_not() {
    let numbers = |values: Vec<i64>| Arc::new(Int64Array::from(values)) as ArrayRef;
    let ships = batch([
        ("id", numbers((0..2_000).collect())),
        ("mmsi", Arc::new((0..2_000).map(|n| Some((219_000_000 + n).to_string())).collect::<StringArray>())),
    ]);
    let calls = batch([
        ("vessel", numbers((0..9_000).map(|n| 219_000_000 + n % 1_000).collect())),
        ("ship_id", numbers((0..9_000).map(|n| n % 1_000).collect())),
        ("crew", numbers((0..9_000).map(|n| n % 300).collect())),
    ]);
    let traits =
        [("ships", ships), ("calls", calls)].map(|(id, rows)| (id, sketch(&rows, 3).traits(rows.schema_ref())));
    let all: Vec<_> = traits
        .iter()
        .flat_map(|(object, own)| {
            own.signatures.iter().map(|signature| JoinColumn { object, signature, is_key: false })
        })
        .collect();

    let joins = suggest_joins(&all[2..], &all);
    let pairs: Vec<_> =
        joins.iter().map(|join| (join.column.as_str(), join.other_column.as_str(), join.share)).collect();
    assert_eq!(pairs, [("ship_id", "id", 1.0), ("vessel", "mmsi", 1.0)]);
    assert!(joins.iter().all(|join| join.is_estimate && (0.4..0.6).contains(&join.other_share)));
}
