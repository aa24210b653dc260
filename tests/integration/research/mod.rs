//! The research zone, the map's fixes, and the SQL that the map writes.

mod fixes;
mod keeping;
mod layers;

use crate::support::TestLake;

/// 2024-05-17 08:00 UTC, in microseconds.
const START: i64 = 1_715_932_800_000_000;
const MINUTE: i64 = 60_000_000;

/// `(id, minute, lon, lat)` as the table `ships`, whose longest gap is an hour.
fn lake_of(fixes: impl IntoIterator<Item = (&'static str, i64, f64, f64)>) -> TestLake {
    let (lake, line) = (TestLake::new(), |(id, minute, lon, lat)| {
        format!("{id},{},{lon:?},{lat:?},{minute}\n", (START + minute * MINUTE) / 1_000_000)
    });
    lake.import(
        "ships.csv",
        format!("id,time,lon,lat,knots\n{}", fixes.into_iter().map(line).collect::<String>()),
        &[],
    );
    lake.write("config/ships.conf", lake.read("config/ships.conf") + "dataObjects.ships.movingPoint.maxGap = 1 hour");
    lake
}
