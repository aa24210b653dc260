use std::collections::BTreeMap;

use arrow::datatypes::{DataType, Field};

use super::*;
use crate::{Stored, with_origin_columns};

fn contents(view: KeyedView) -> Vec<(i64, i64)> {
    let (schema, mut rows) = (Arc::clone(&view.schema), Vec::new());
    for batch in view.read(&schema) {
        let batch = batch.unwrap();
        let number = |name: &str, row| cell_at(batch.column_by_name(name).unwrap(), row).as_integer().unwrap();
        rows.extend((0..batch.num_rows()).map(|row| (number("id", row), number("_seq", row))));
    }
    rows.sort_unstable();
    rows
}

fn schema(id: DataType, note: DataType) -> SchemaRef {
    with_origin_columns(&Schema::new(vec![Field::new("id", id, true), Field::new("note", note, true)]))
}

#[test]
fn any_changes_between_spills_and_stores_give_the_rows_of_a_map() {
    for (seed, keys) in [(1, 30), (2, 500), (3, 20_000)] {
        let (mut random, scratch, stored) =
            (fastrand::Rng::with_seed(seed), tempfile::tempdir().unwrap(), Stored::empty());
        let mut rows = KeyedRows::new(KeyedView::of(&stored), Vec::new(), scratch.path());
        rows.reshape(schema(DataType::Int64, DataType::Utf8), vec![0]).unwrap();
        let (mut expected, mut storing) = (BTreeMap::new(), None);
        let mut earlier = (rows.view().clone(), expected.clone());
        for step in 0..25_000 {
            let id = random.i64(0..keys);
            let row = vec![Cell::Integer(id), Cell::Null, Cell::Integer(step), Cell::Integer(1)];
            match random.u32(0..5_000) {
                0 if keys < 1_000 => (rows.clear(), expected.clear()).0,
                1 => {
                    let note = if random.bool() { DataType::Utf8 } else { DataType::Int64 };
                    rows.reshape(schema(DataType::Int64, note), vec![0]).unwrap();
                }
                2..6 => rows.spill().unwrap(),
                6..16 => match storing.take() {
                    None => storing = Some(rows.begin_storing().unwrap()),
                    Some(own) => rows.settle(Some(own.write(&stored).unwrap().0), &stored),
                },
                16..24 => {
                    let lacking = |own: &BTreeMap<i64, i64>, other: &BTreeMap<i64, i64>| {
                        Vec::from_iter(
                            own.iter().filter(|(id, step)| other.get(id) != Some(step)).map(|(a, b)| (*a, *b)),
                        )
                    };
                    let changes = rows.view().changes_since(&earlier.0).unwrap().map(contents);
                    assert_eq!(
                        changes,
                        [lacking(&earlier.1, &expected), lacking(&expected, &earlier.1)],
                        "{seed}: {step}"
                    );
                    earlier = (rows.view().clone(), expected.clone());
                }
                24..60 => {
                    if random.bool() {
                        rows.fetch(std::slice::from_ref(&row)).unwrap();
                    }
                    let found = rows.get(&row).unwrap().map(|own| own[2].as_integer().unwrap());
                    assert_eq!(found, expected.get(&id).copied(), "{seed}: {step}");
                }
                60..1_000 => assert_eq!(rows.remove(&row).unwrap(), expected.remove(&id).is_some(), "{seed}: {step}"),
                _ => {
                    assert_eq!(rows.remove(&row).unwrap(), expected.insert(id, step).is_some(), "{seed}: {step}");
                    rows.add(row).unwrap();
                }
            }
        }
        assert_eq!(contents(rows.view().clone()), Vec::from_iter(expected));
        drop((rows, storing, earlier));
        assert_eq!(scratch.path().read_dir().unwrap().count(), 0, "scratch files go with their last reader");
    }
}

#[test]
fn equal_rows_are_removed_one_by_one_across_the_blocks_of_an_index() {
    let scratch = tempfile::tempdir().unwrap();
    let mut rows = KeyedRows::new(KeyedView::of(&Stored::empty()), Vec::new(), scratch.path());
    rows.reshape(schema(DataType::Int64, DataType::Utf8), vec![0, 1]).unwrap();
    let row = |id| vec![Cell::Integer(id), Cell::Null, Cell::Integer(0), Cell::Integer(0)];
    (0..6_000).for_each(|step| rows.add(row(step % 30)).unwrap());
    rows.spill().unwrap();
    for id in 0..30 {
        assert_eq!((0..300).filter(|_| rows.remove(&row(id)).unwrap()).count(), 200);
    }
}
