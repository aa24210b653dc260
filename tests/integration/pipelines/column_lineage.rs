//! `system.column_lineage`. Each expectation is read off its query.

use super::kit::{action, assert_tables, csv, declare, filled, select, step, table};
use crate::support::TestLake;

#[test]
fn columns_are_traced_through_joins_aggregates_windows_and_subqueries() {
    let cases = [
        (
            "select f.ship, s.name, f.knots * s.factor fast from fixes f join ships s on f.ship = s.ship where f.t > 0",
            "ship fixes.ship; name ships.name; fast fixes.knots; fast ships.factor",
        ),
        (
            "select ship, count(*) n, max_by(knots, t) last from fixes group by ship having sum(lon) > 0",
            "ship fixes.ship; last fixes.knots; last fixes.t",
        ),
        (
            "select ship, t, sum(knots) total from fixes group by rollup(ship, t)",
            "ship fixes.ship; t fixes.t; total fixes.knots",
        ),
        (
            "select lag(knots) over (partition by ship order by t) before from fixes",
            "before fixes.knots; before fixes.ship; before fixes.t",
        ),
        (
            "select (select max(factor) from ships s where s.ship = f.ship) + lon v from fixes f",
            "v ships.factor; v fixes.lon",
        ),
        (
            "with a as (select knots k, ship from fixes) select k ship from (select * from a) where ship in (select ship from ships)",
            "ship fixes.knots",
        ),
        ("select knots v from fixes union select factor from ships", "v fixes.knots; v ships.factor"),
        (
            "select ship, name from fixes full join ships using (ship)",
            "ship fixes.ship; ship ships.ship; name ships.name",
        ),
        (
            "select a.knots, b.lon from fixes a join fixes b on a.t = b.t left anti join ships c on a.ship = c.ship",
            "knots fixes.knots; lon fixes.lon",
        ),
        ("select explode(array(lon, knots)) Item, 1 one from fixes", "Item fixes.lon; Item fixes.knots"),
    ];
    let lake = TestLake::new();
    let mut parts = vec![
        csv("fixes", "ship string, t bigint, knots double, lon double"),
        csv("ships", "ship string, name string, factor double"),
    ];
    for (index, (sql, _)) in cases.iter().enumerate() {
        let ends = format!("inputIds = [fixes, ships]\noutputIds = [t{index}]\n{}", select(sql));
        parts.extend([table(&format!("t{index}"), ""), action("CustomDataFrame", &format!("a{index}"), &ends)]);
    }
    declare(&lake, &parts);

    let query = |index| {
        format!(
            "to_column, from_object || '.' || from_column FROM system.column_lineage WHERE to_object = 't{index}' AND action = 'a{index}'"
        )
    };
    assert_tables(
        &lake,
        &cases.iter().enumerate().map(|(index, (_, links))| (query(index), links)).collect::<Vec<_>>(),
    );
}

#[test]
fn columns_are_traced_from_a_stream_through_tables_that_do_not_exist_yet() {
    let lake = TestLake::new();
    lake.import("ports.csv", "port,depth\nOslo,11\n", &[]);
    let steps = r#"transformers = [
        { type = EncryptColumnsTransformer, key = "0123456789abcdef", encryptColumns = [port] }
        { type = PythonTransformer, code = "def transform(table, options): return table", schema = "port string, score double" }
    ]"#;
    declare(
        &lake,
        &[
            filled("ports", "scored", "", steps),
            table("past", "table.primaryKey = [port]"),
            step("Historize", "scored", "past", ""),
        ],
    );

    let links = "ports-source.port ports.port; ports-source.depth ports.depth; ports.port scored.port; ports.port scored.score; \
                 ports.depth scored.score; scored.port past.port; scored.score past.score";
    assert_tables(
        &lake,
        &[("from_object || '.' || from_column, to_object || '.' || to_column FROM system.column_lineage", links)],
    );
}
