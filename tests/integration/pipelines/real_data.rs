//! A pipeline over real files and a real database, against what DuckDB makes of the same files.

use serde_json::json;

use crate::support::databases::{Database, duckdb_rows};
use crate::support::{TestLake, shared_data};

/// The first three digits of an MMSI tell the flag. Some that the file has are left out, for the outer join.
const FLAGS: &str = "(316, 'Canada'), (338, 'USA'), (366, 'USA'), (367, 'USA'), (368, 'USA'), (257, 'Norway')";
const SHIFTS: &str = "('afternoon', 12, 16), ('evening', 17, 23), ('morning', 5, 11)";

const PIPELINE: &str = r#"
dataObjects {
  flags { type = JdbcTableDataObject, connectionId = db }
  shifts { type = JdbcTableDataObject, connectionId = db }
  ship-days {
    type = DeltaLakeTableDataObject, zone = adjusted, partitions = [day]
    table.primaryKey = [mmsi, day]
    constraints = [{ name = on-earth, expression = "north between -90 and 90" }]
    expectations = [{ type = UniqueKeyExpectation, name = one-row-a-day }]
  }
  bus-headings { type = DeltaLakeTableDataObject, zone = adjusted }
  flag-days { type = DeltaLakeTableDataObject, zone = application }
  bus-shifts { type = DeltaLakeTableDataObject, zone = application }
  fleet-sizes { type = JdbcTableDataObject, connectionId = db, zone = application, table.name = fleet_sizes }
}
actions {
  sum-up-ships {
    type = CopyAction, inputId = ais, outputId = ship-days, metadata.feed = traffic
    transformer.sqlCode = """
      select mmsi, date_format(`timestamp`, 'yyyyMMdd') as day, count(*) fixes, max(latitude) north
      from ais group by mmsi, date_format(`timestamp`, 'yyyyMMdd')
    """
  }
  clean-buses {
    type = CopyAction, inputId = buses-source, outputId = bus-headings, metadata.feed = traffic
    transformers = [
      { type = FilterTransformer, filterClause = "bearing is not null" }
      { type = AdditionalColumnsTransformer, additionalDerivedColumns.clock = "hour(`timestamp`)" }
      { type = WhitelistTransformer, columnWhitelist = [vehicle_id, trip_id, bearing, clock] }
    ]
  }
  report {
    type = CustomDataFrameAction, metadata.feed = traffic
    inputIds = [ship-days, bus-headings, flags, shifts]
    outputIds = [flag-days, bus-shifts, fleet-sizes]
    transformers = [{
      type = SQLDfsTransformer
      code {
        flag-days = """
          select coalesce(f.country, 'other') country, s.day, count(*) ships, sum(s.fixes) fixes, max(s.north) north
          from ship_days s left join flags f on f.digits = floor(s.mmsi / 1000000)
          group by coalesce(f.country, 'other'), s.day
        """
        bus-shifts = """
          select s.shift, b.vehicle_id, count(distinct b.trip_id) trips, count(*) fixes, sum(b.bearing) bearings
          from bus_headings b join shifts s on b.clock between s.first_hour and s.last_hour
          group by s.shift, b.vehicle_id
        """
        fleet-sizes = """
          select 'ships' fleet, count(distinct mmsi) members from ship_days
          union all select 'buses' fleet, count(distinct vehicle_id) members from bus_headings
        """
      }
    }]
  }
}
"#;

#[test]
fn real_tracks_flow_from_raw_to_application_through_a_join_with_postgres() {
    let Some(data) = shared_data() else { return };
    let ais = data.join("csv/ais_virginia_beach_2020-06-04_to_06.csv");
    let buses = data.join("csv/liverpool_bus_route14.csv");
    let database = Database::postgres();
    database.execute(&format!(
        "CREATE TABLE flags (digits integer PRIMARY KEY, country text);
         CREATE TABLE shifts (shift text, first_hour integer, last_hour integer);
         INSERT INTO flags VALUES {FLAGS};
         INSERT INTO shifts VALUES {SHIFTS}"
    ));
    let lake = TestLake::new();
    for (file, name) in [(&ais, "ais"), (&buses, "buses")] {
        let ran = lake.run(&["import", file.to_str().unwrap(), "--name", name]);
        assert_eq!(ran.status, 0, "{}", ran.stderr);
    }
    lake.write("config/connection.conf", database.connection());
    lake.configure(PIPELINE);

    let [ais, buses] = [ais, buses].map(|file| format!("read_csv('{}')", file.to_str().unwrap().replace('\'', "''")));
    let flag_days = duckdb_rows(&format!(
        "SELECT coalesce(country, 'other'), strftime(a.timestamp, '%Y%m%d'), count(DISTINCT mmsi), count(*),
           max(latitude)
         FROM {ais} a LEFT JOIN (VALUES {FLAGS}) f(digits, country) ON digits = mmsi // 1000000
         GROUP BY 1, 2 ORDER BY 1, 2"
    ));
    let bus_shifts = duckdb_rows(&format!(
        "SELECT shift, vehicle_id::bigint, count(DISTINCT trip_id), count(*), sum(bearing::bigint)
         FROM {buses} b JOIN (VALUES {SHIFTS}) s(shift, low, high) ON hour(b.timestamp) BETWEEN low AND high
         WHERE bearing IS NOT NULL GROUP BY 1, 2 ORDER BY 1, 2"
    ));
    let fleet_sizes = duckdb_rows(&format!(
        "SELECT 'buses', count(DISTINCT vehicle_id)::text FROM {buses} WHERE bearing IS NOT NULL
         UNION ALL SELECT 'ships', count(DISTINCT mmsi)::text FROM {ais} ORDER BY 1"
    ));
    assert!([&flag_days, &bus_shifts].iter().all(|rows| rows.as_array().unwrap().len() > 5));
    let assert_results = || {
        assert_eq!(lake.rows("SELECT * FROM application.flag_days ORDER BY country, day"), flag_days);
        assert_eq!(lake.rows("SELECT * FROM application.bus_shifts ORDER BY shift, vehicle_id"), bus_shifts);
        assert_eq!(database.rows("SELECT * FROM fleet_sizes ORDER BY fleet"), fleet_sizes);
    };

    lake.succeed(&["--feed-sel", "traffic"]);
    assert_results();

    // A run of everything takes in the actions that the imports declared, which must not load their files again.
    lake.succeed(&[]);
    assert_results();
    let imported = duckdb_rows(&format!("SELECT (SELECT count(*) FROM {ais}), count(*) FROM {buses}"));
    assert_eq!(lake.rows("SELECT (SELECT count(*) FROM ais) AS ships, count(*) FROM buses"), imported);
    assert_eq!(
        lake.rows("SELECT state FROM system.action_runs WHERE action = 'report'"),
        json!([["succeeded"], ["succeeded"]])
    );
}
